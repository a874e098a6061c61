"""Stacks of layers, with the arguments and parameter names of PyG's BasicGNN family."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from edgewise.graph import Graph
from edgewise.nn.attention import GATConv, GATv2Conv
from edgewise.nn.base import Conv, is_hooked, linear, reset
from edgewise.nn.gcn import GCNConv
from edgewise.nn.gin import GINConv
from edgewise.nn.inputs import Block, TableRows, block_of, features_of, leading
from edgewise.nn.sage import SAGEConv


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
        self._make_norm = functools.partial(
            _norm, norm if isinstance(norm, str) else None, arguments=norm_kwargs or {}
        )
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
        for module in self.children():
            reset(module)

    def forward(
        self,
        x: Tensor | Graph,
        edge_index: Any = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        num_sampled_nodes_per_hop: Sequence[int] | None = None,
        num_sampled_edges_per_hop: Sequence[int] | None = None,
    ) -> Tensor:
        graph = x if isinstance(x, Graph) else edge_index
        if graph is None:
            raise TypeError("expected a Graph, or features and a Graph or an edge_index")
        h = features_of(x) if isinstance(x, Graph) else x
        count = h.shape[0] if isinstance(h, Tensor) else h.rows.shape[0]
        whole = block_of(graph, count, count)
        if count != whole.edges.num_src:
            raise ValueError(f"expected features for {whole.edges.num_src} nodes, not {count}")
        per_edge = (
            edge_weight
            if self.supports_edge_weight
            else edge_attr
            if self.supports_edge_attr
            else None
        )
        if per_edge is not None and per_edge.shape[0] != whole.edges.num_edges:
            raise ValueError(
                f"expected a row for each of {whole.edges.num_edges} edges, not {per_edge.shape[0]}"
            )
        hops = _hops_of(graph, num_sampled_nodes_per_hop, num_sampled_edges_per_hop)
        outputs = []
        for layer, block in enumerate(self._blocks(whole, hops)):
            h = self._layer(
                layer,
                h,
                block,
                None if per_edge is None else leading(per_edge, block.edges.num_edges),
            )
            outputs.append(h)
        return self._join(outputs)

    def _layer(
        self, layer: int, x: Tensor | TableRows, block: Block, per_edge: Tensor | None
    ) -> Tensor:
        """One layer with what follows it. The destinations are the leading sources."""
        conv, norm = self.convs[layer], self.norms[layer]
        activated = layer < self.num_layers - 1 or self.jk_mode is not None
        dropout = self.dropout.p if activated and self.dropout.training else 0.0
        plain = type(self.act) is torch.nn.ReLU and type(norm) is torch.nn.Identity and dropout < 1
        plain = plain and not any(is_hooked(module) for module in (norm, self.dropout, self.act))
        out = None
        # A subclass of a layer may have its own forward.
        if isinstance(conv, Conv) and type(conv) in (SAGEConv, GCNConv) and per_edge is None:
            finishes = activated and plain
            out = conv.forward_fused(x, block, finishes, dropout if finishes else 0.0)
            activated = activated and not (finishes and out is not None)
        if out is None:
            out = conv(
                x if isinstance(x, Tensor) else x.gather(),
                block,
                *([] if per_edge is None else [per_edge]),
            )
        if activated:
            for step in (self.act, norm) if self.act_first else (norm, self.act):
                out = step(out)
            out = self.dropout(out)
        return out

    def _join(self, outputs: list[Tensor]) -> Tensor:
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
        self, whole: Block, hops: tuple[Sequence[int], Sequence[int]] | None
    ) -> list[Block]:
        if hops is None:
            return [whole] * self.num_layers
        node_counts, edge_counts = hops
        if len(edge_counts) != self.num_layers:
            raise ValueError(
                f"the model has {self.num_layers} layers, but the batch has {len(edge_counts)} "
                "hops: give the loader one fan-out for each layer"
            )
        sizes = [
            (sum(node_counts[: hop + 1]), sum(node_counts[:hop]), sum(edge_counts[:hop]))
            for hop in range(self.num_layers, 0, -1)
        ]
        return [Block(whole.edges.prefix(*size), whole.sampled) for size in sizes]


class GraphSAGE(BasicGNN):
    """A stack of `SAGEConv`, to which further keyword arguments go."""

    def init_conv(self, in_channels: int, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        return SAGEConv(in_channels, out_channels, **kwargs)


class GCN(BasicGNN):
    """A stack of `GCNConv`, to which further keyword arguments go."""

    supports_edge_weight = True

    def init_conv(self, in_channels: int, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        return GCNConv(in_channels, out_channels, **kwargs)


class GAT(BasicGNN):
    """A stack of `GATConv`, or with `v2=True` of `GATv2Conv`. The heads share each hidden layer's
    width, and are averaged in a layer that gives `out_channels`."""

    supports_edge_attr = True

    def init_conv(self, in_channels: int, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        layer = GATv2Conv if kwargs.pop("v2", False) else GATConv
        heads = kwargs.pop("heads", 1)
        concat = kwargs.pop("concat", True) and not self._is_conv_to_out
        if concat and out_channels % heads:
            raise ValueError(f"{heads} heads cannot share a width of {out_channels}")
        width = out_channels // heads if concat else out_channels
        return layer(in_channels, width, heads, concat, dropout=self.dropout.p, **kwargs)


class GIN(BasicGNN):
    """A stack of `GINConv`, each with a perceptron of two layers."""

    def init_conv(self, in_channels: int, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        between = self._make_norm(out_channels)
        return GINConv(
            _Perceptron(in_channels, out_channels, self.act, self.act_first, between), **kwargs
        )


class _Perceptron(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int, act: Any, act_first: bool, norm: torch.nn.Module):
        super().__init__()
        self.act, self.act_first = act, act_first
        self.lins = torch.nn.ModuleList([linear(inputs, outputs), linear(outputs, outputs)])
        self.norms = torch.nn.ModuleList([norm])

    def forward(self, x: Tensor) -> Tensor:
        between = (self.act, self.norms[0]) if self.act_first else (self.norms[0], self.act)
        for step in (self.lins[0], *between, self.lins[1]):
            x = step(x)
        return x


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
    if isinstance(graph, Graph) and graph.relation().drawn_from is not None:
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
