"""Layers and models that give PyG's numbers and load its weights."""

from edgewise.nn.models import GraphSAGE
from edgewise.nn.sage import SAGEConv

__all__ = ["GraphSAGE", "SAGEConv"]
