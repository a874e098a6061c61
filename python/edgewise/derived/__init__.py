"""Graphs that are made from other graphs, and share what they can with them."""
