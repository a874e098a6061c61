"""A layer for each relation, with their results joined for each node type."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise.graph import Graph
from edgewise.nn.base import reset
from edgewise.nn.inputs import Block, leading
from edgewise.parts import EdgeType

_JOINS: dict[str | None, Callable[[list[Tensor]], Tensor]] = {
    "sum": lambda parts: functools.reduce(torch.add, parts),
    "mean": lambda parts: functools.reduce(torch.add, parts) / len(parts),
    "min": lambda parts: torch.stack(parts).min(0)[0],
    "max": lambda parts: torch.stack(parts).max(0)[0],
    "cat": lambda parts: torch.cat(parts, -1),
    None: lambda parts: torch.stack(parts, 1),
}


class ByType(torch.nn.Module):
    """Modules by node type or relation, each under the name that `spell` gives its parameters."""

    def __init__(self, modules: Mapping[Any, torch.nn.Module], spell: Callable[[Any], str]):
        super().__init__()
        self._names: dict[Any, str] = {}
        for key, module in modules.items():
            name = spell(key).replace(".", "#")
            while name in self._modules:  # two types may be spelled alike
                name += "_"
            self._names[key] = name
            self._modules[name] = module  # add_module refuses a type named `train` or `type`

    def __getitem__(self, key: Any) -> Any:
        return self._modules[self._names[key]]

    def __contains__(self, key: Any) -> bool:
        return key in self._names

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Any:
        return iter(self._names)

    def keys(self) -> list[Any]:
        return list(self._names)

    def values(self) -> list[Any]:
        return [self[key] for key in self._names]

    def items(self) -> list[tuple[Any, Any]]:
        return [(key, self[key]) for key in self._names]


def of_type(modules: Any, key: str | EdgeType) -> Any:
    """That type's module, or the one that serves a model without types."""
    return modules[key] if isinstance(modules, ByType) else modules


class HeteroConv(torch.nn.Module):
    """Runs each relation's layer, and joins those with one destination type by `aggr`: "sum",
    "mean", "min", "max", "cat", or None to stack them.

    Every argument is a dict by node type or by relation, and keywords end in `_dict`. A graph or a
    batch stands for the dict of its relations. A relation that no dict has is left out.
    """

    def __init__(self, convs: Mapping[EdgeType, torch.nn.Module], aggr: str | None = "sum"):
        super().__init__()
        if aggr not in _JOINS:
            raise ValueError(f"aggr must be one of {list(_JOINS)}, not {aggr!r}")
        for edge_type, conv in convs.items():
            check_relation(edge_type, conv)
        self.convs = ByType(convs, lambda edge_type: f"<{'___'.join(edge_type)}>")
        self.aggr = aggr

    def reset_parameters(self) -> None:
        reset(self.convs)

    def forward(self, *args_dict: Any, **kwargs_dict: Any) -> dict[str, Tensor]:
        for name in kwargs_dict:
            if not name.endswith("_dict"):
                raise ValueError(f"a keyword of HeteroConv must end in '_dict', unlike {name!r}")
        for graph in (*args_dict, *kwargs_dict.values()):
            if isinstance(graph, Graph):
                for edge_type in self.convs:
                    graph.relation(edge_type)  # which names one that it lacks
        listed = [_by_type(argument) for argument in args_dict]
        named = {name[: -len("_dict")]: _by_type(value) for name, value in kwargs_dict.items()}
        everything = [*listed, *named.values()]
        results = []
        for edge_type, conv in self.convs.items():
            if own := [values[edge_type] for values in everything if edge_type in values]:
                block = next((value for value in own if isinstance(value, Block)), None)
                args = [share_of(edge_type, v, block) for v in listed if _has(edge_type, v)]
                kwargs = {
                    n: share_of(edge_type, v, block) for n, v in named.items() if _has(edge_type, v)
                }
                results.append((edge_type, conv(*args, **kwargs)))
        if self.convs and not results:
            raise ValueError(f"no argument has any of the relations {self.convs.keys()}")
        return join_by_destination(results, self.aggr)

    def extra_repr(self) -> str:
        return f"aggr={self.aggr}"


def check_relation(edge_type: EdgeType, conv: torch.nn.Module) -> None:
    if not (isinstance(edge_type, tuple) and len(edge_type) == 3):
        raise TypeError(f"a relation is (source type, name, destination type), not {edge_type!r}")
    if edge_type[0] != edge_type[2] and getattr(conv, "add_self_loops", False):
        raise ValueError(
            f"the {type(conv).__name__} of {edge_type} would add self-loops between two node "
            "types: give it add_self_loops=False"
        )


def share_of(edge_type: EdgeType, values: Mapping[Any, Any], block: Block | None) -> Any:
    """What a relation's layer gets of a dict by relation or node type, cut to its block."""
    src, _, dst = edge_type
    if edge_type in values:
        own = values[edge_type]
        return leading(own, block.edges.num_edges()) if block and isinstance(own, Tensor) else own
    if src == dst:
        return values[src]
    targets = values.get(dst)
    if block and isinstance(targets, Tensor):
        targets = leading(targets, block.edges.num_dst())
    return values.get(src), targets


def join_by_destination(
    results: Iterable[tuple[EdgeType, Tensor]], aggr: str | None
) -> dict[str, Tensor]:
    by_type: dict[str, list[Tensor]] = {}
    for edge_type, out in results:
        by_type.setdefault(edge_type[2], []).append(out)
    return {
        name: parts[0] if len(parts) == 1 and aggr is not None else _JOINS[aggr](parts)
        for name, parts in by_type.items()
    }


def _has(edge_type: EdgeType, values: Mapping[Any, Any]) -> bool:
    return edge_type in values or edge_type[0] in values or edge_type[2] in values


def _by_type(argument: Any) -> Mapping[Any, Any]:
    if isinstance(argument, Graph):
        return argument.relations
    if not isinstance(argument, Mapping):
        raise TypeError(f"expected a dict by type or a Graph, not {type(argument).__name__}")
    return argument
