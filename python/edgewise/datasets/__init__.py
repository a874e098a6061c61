"""Datasets of many graphs: their life cycle, downloads, and readers for public formats."""

from edgewise.datasets.base import Dataset
from edgewise.datasets.download import download_url, extract
from edgewise.datasets.ogb import read_ogb, read_ogb_split
from edgewise.datasets.tu import TUDataset, read_tu

__all__ = [
    "Dataset",
    "TUDataset",
    "download_url",
    "extract",
    "read_ogb",
    "read_ogb_split",
    "read_tu",
]
