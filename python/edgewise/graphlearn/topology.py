"""The node types at the ends of each edge type."""

from __future__ import annotations

from typing import NamedTuple


class EdgeInfo(NamedTuple):
    src_type: str
    dst_type: str


class Topology:
    def __init__(self, edge_types: dict[str, EdgeInfo]):
        self._edge_types = edge_types

    def is_exist(self, edge_type: str) -> bool:
        return edge_type in self._edge_types

    def get_edge_info(self, edge_type: str) -> EdgeInfo:
        if edge_type not in self._edge_types:
            raise ValueError(f"there is no edge type {edge_type!r}, only {list(self._edge_types)}")
        return self._edge_types[edge_type]

    def get_src_type(self, edge_type: str) -> str:
        return self.get_edge_info(edge_type).src_type

    def get_dst_type(self, edge_type: str) -> str:
        return self.get_edge_info(edge_type).dst_type

    def print_one(self, edge_type: str) -> None:
        src, dst = self.get_edge_info(edge_type)
        print(f"edge_type:{edge_type}, src_type:{src}, dst_type:{dst}\n")

    def print_all(self) -> None:
        for edge_type in self._edge_types:
            self.print_one(edge_type)
