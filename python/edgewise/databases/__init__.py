"""Graphs that live in databases."""

from edgewise.databases.addresses import connect
from edgewise.databases.source import OWN_PREFIX, EdgeTable, NodeTable, Schema, Source

__all__ = ["OWN_PREFIX", "EdgeTable", "NodeTable", "Schema", "Source", "connect"]
