"""Stacks of layers, with the arguments and parameter names of PyG's BasicGNN family."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from edgewise.graph import Graph
from edgewise.nn.inputs import TableRows, features_of
from edgewise.nn.sage import SAGEConv, is_hooked
from edgewise.ops.edges import Edges, edges_of


class BasicGNN(torch.nn.Module):
    """`num_layers` layers with `norm`, `act` and `dropout` between them.

    Call it with a graph or a batch, or with features and a graph, a batch or an `edge_index`. On a
    neighbour batch each layer computes only the rows that later ones read, and the result has one
    row for each seed.
    """

    supports_edge_weight: ClassVar[bool] = False
    supports_edge_attr: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        dropout: float = 0.0,
        act: str | Callable[[Tensor], Tensor] | None = "relu",
        act_first: bool = False,
        act_kwargs: dict[str, Any] | None = None,
        norm: str | torch.nn.Module | None = None,
        norm_kwargs: dict[str, Any] | None = None,
        jk: str | None = None,
        **kwargs: Any,
    ):
        super().__init__()
        if num_layers < 1:
            raise ValueError(f"num_layers must be at least 1, not {num_layers}")
        if jk not in (None, "last", "cat", "max"):
            raise ValueError(f"jk must be None, 'last', 'cat' or 'max', not {jk!r}")
        self.in_channels, self.hidden_channels = in_channels, hidden_channels
        self.out_channels = hidden_channels if out_channels is None else out_channels
        self.num_layers, self.act_first, self.jk_mode = num_layers, act_first, jk
        self.dropout = torch.nn.Dropout(dropout)
        self.act = _activation(act, act_kwargs or {})
        self.convs, self.norms = torch.nn.ModuleList(), torch.nn.ModuleList()
        for layer in range(num_layers):
            ends_model = layer == num_layers - 1 and jk is None
            self._is_conv_to_out = ends_model and out_channels is not None
            inputs = hidden_channels if layer else in_channels
            outputs = self.out_channels if ends_model else hidden_channels
            self.convs.append(self.init_conv(inputs, outputs, **kwargs))
            self.norms.append(_norm(None if ends_model else norm, outputs, norm_kwargs or {}))
        if jk is not None:
            width = hidden_channels * (num_layers if jk == "cat" else 1)
            self.lin = torch.nn.Linear(width, self.out_channels)

    def init_conv(self, in_channels: int, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        raise NotImplementedError

    def reset_parameters(self) -> None:
        for module in (*self.convs, *self.norms, getattr(self, "lin", None)):
            if reset := getattr(module, "reset_parameters", None):
                reset()

    def forward(
        self,
        x: Tensor | Graph,
        edge_index: Any = None,
        *,
        num_sampled_nodes_per_hop: Sequence[int] | None = None,
        num_sampled_edges_per_hop: Sequence[int] | None = None,
    ) -> Tensor:
        graph = x if isinstance(x, Graph) else edge_index
        if graph is None:
            raise TypeError("expected a Graph, or features and a Graph or an edge_index")
        h = features_of(x, lazily=True) if isinstance(x, Graph) else x
        count = h.shape[0] if isinstance(h, Tensor) else h.rows.shape[0]
        edges = edges_of(graph, count, count)
        if count != edges.num_src:
            raise ValueError(f"expected features for {edges.num_src} nodes, not {count}")
        hops = _hops_of(graph, num_sampled_nodes_per_hop, num_sampled_edges_per_hop)
        outputs = []
        for layer, block in enumerate(self._blocks(edges, hops)):
            h = self.forward_layer(layer, h, block)
            outputs.append(h)
        return self.join_layers(outputs)

    def forward_layer(self, layer: int, x: Tensor | TableRows, edges: Edges) -> Tensor:
        """One layer with what follows it. The destinations are the leading sources."""
        conv, norm = self.convs[layer], self.norms[layer]
        activated = layer < self.num_layers - 1 or self.jk_mode is not None
        dropout = self.dropout.p if activated and self.dropout.training else 0.0
        plain = type(self.act) is torch.nn.ReLU and type(norm) is torch.nn.Identity and dropout < 1
        plain = plain and not any(is_hooked(module) for module in (norm, self.dropout, self.act))  # type: ignore[arg-type]
        out = None
        if type(conv) is SAGEConv:
            finishes = activated and plain
            out = conv.forward_fused(x, edges, finishes, dropout if finishes else 0.0)
            activated = activated and not (finishes and out is not None)
        if out is None:
            out = conv(x if isinstance(x, Tensor) else x.gather(), edges)
        if activated:
            for step in (self.act, norm) if self.act_first else (norm, self.act):
                out = step(out)
            out = self.dropout(out)
        return out

    def join_layers(self, outputs: list[Tensor]) -> Tensor:
        """The model's result from each layer's, which differs from the last only with `jk`."""
        if self.jk_mode is None:
            return outputs[-1]
        outputs = [out[: outputs[-1].shape[0]] for out in outputs]
        if self.jk_mode == "cat":
            joined = torch.cat(outputs, -1)
        else:
            joined = torch.stack(outputs, -1).max(-1)[0] if self.jk_mode == "max" else outputs[-1]
        result: Tensor = self.lin(joined)
        return result

    def _blocks(
        self, edges: Edges, hops: tuple[Sequence[int], Sequence[int]] | None
    ) -> list[Edges]:
        if hops is None:
            return [edges] * self.num_layers
        node_counts, edge_counts = hops
        if len(edge_counts) != self.num_layers:
            raise ValueError(
                f"the model has {self.num_layers} layers, but the batch has {len(edge_counts)} "
                "hops: give the loader one fan-out for each layer"
            )
        return [
            edges.prefix(
                sum(node_counts[: hop + 1]), sum(node_counts[:hop]), sum(edge_counts[:hop])
            )
            for hop in range(self.num_layers, 0, -1)
        ]


class GraphSAGE(BasicGNN):
    """A stack of `SAGEConv`, to which further keyword arguments go."""

    def init_conv(self, in_channels: int, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        return SAGEConv(in_channels, out_channels, **kwargs)


class BatchNorm(torch.nn.Module):
    """PyTorch's, under the parameter names that PyG gives it."""

    def __init__(self, in_channels: int, **kwargs: Any):
        super().__init__()
        self.module = torch.nn.BatchNorm1d(in_channels, **kwargs)

    def reset_parameters(self) -> None:
        self.module.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.module(x)
        return out


def _hops_of(
    graph: Any, node_counts: Sequence[int] | None, edge_counts: Sequence[int] | None
) -> tuple[Sequence[int], Sequence[int]] | None:
    if node_counts is not None and edge_counts is not None:
        return node_counts, edge_counts
    if node_counts is not None or edge_counts is not None:
        raise TypeError("give the counts of both nodes and edges for each hop")
    if isinstance(graph, Graph) and "num_sampled_edges" in vars(graph.relation()):
        return graph.node_set().num_sampled_nodes, graph.relation().num_sampled_edges
    return None


def _activation(act: Any, arguments: dict[str, Any]) -> Callable[[Tensor], Tensor]:
    if not isinstance(act, str):
        return act or torch.nn.Identity()
    classes = {name.lower(): name for name in torch.nn.modules.activation.__all__}
    if (name := classes.get(act.lower().replace("_", ""))) is None:
        raise ValueError(f"PyTorch has no activation {act!r}")
    module: torch.nn.Module = getattr(torch.nn, name)(**arguments)
    return module


def _norm(norm: Any, channels: int, arguments: dict[str, Any]) -> torch.nn.Module:
    if norm is None:
        return torch.nn.Identity()
    if isinstance(norm, torch.nn.Module):
        return copy.deepcopy(norm)
    if str(norm).lower().replace("_", "") in ("batch", "batchnorm"):
        return BatchNorm(channels, **arguments)
    raise ValueError(f"norm must be None, 'batch_norm' or a module, not {norm!r}")
