"""The node types at the ends of each edge type."""

from __future__ import annotations

from typing import NamedTuple


class EdgeInfo(NamedTuple):
    src_type: str
    dst_type: str


class Topology:
    def __init__(self, edge_types: dict[str, EdgeInfo], aliases: dict[str, str] | None = None):
        self._edge_types, self._aliases = edge_types, aliases or {}

    def listed_name(self, edge_type: str) -> str:
        return (
            edge_type if edge_type in self._edge_types else self._aliases.get(edge_type, edge_type)
        )

    def is_exist(self, edge_type: str) -> bool:
        return self.listed_name(edge_type) in self._edge_types

    def get_edge_info(self, edge_type: str) -> EdgeInfo:
        if not self.is_exist(edge_type):
            raise ValueError(f"there is no edge type {edge_type!r}, only {list(self._edge_types)}")
        return self._edge_types[self.listed_name(edge_type)]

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
