"""Graphs that live in databases."""

from edgewise.databases.source import EdgeTable, NodeTable, Schema, Source

__all__ = ["EdgeTable", "NodeTable", "Schema", "Source"]
