"""Stacks of layers, with the arguments and parameter names of PyG's BasicGNN family."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from edgewise.errors import NotFoundError
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph
from edgewise.nn.attention import GATConv, GATv2Conv
from edgewise.nn.base import is_hooked, reset
from edgewise.nn.blocks import Blocks, Hops, cut_by_layer, hops_of
from edgewise.nn.gcn import GCNConv
from edgewise.nn.gin import GINConv, Perceptron, run_steps
from edgewise.nn.hetero import ByType, check_relation, join_by_destination, of_type, share_of
from edgewise.nn.inputs import TableRows, block_of, features_of, widened
from edgewise.nn.sage import SAGEConv
from edgewise.ops.bridge import is_eager
from edgewise.parts import EdgeType

type Metadata = tuple[Sequence[str], Sequence[EdgeType]]
type _Rows = Mapping[str, Tensor | TableRows]

_RELATION_AGGRS = ("sum", "mean", "min", "max")


class BasicGNN(torch.nn.Module):
    """`num_layers` layers with `norm`, `act` and `dropout` between them.

    Call it with a graph or a batch, or with features and a graph, a batch or an `edge_index`. On a
    neighbour batch each layer computes only the rows that later ones read, and the result has one
    row for each seed.

    With a graph's `metadata()` it is what PyG's `to_hetero` makes of the model: each relation has
    its own layers, whose results `relation_aggr` joins, and each node type its own `norm`. Tensors
    are then dicts by type, in and out, and `in_channels` may be one too.
    """

    supports_edge_weight: ClassVar[bool] = False
    supports_edge_attr: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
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
        *,
        metadata: Metadata | None = None,
        relation_aggr: str = "sum",
        **kwargs: Any,
    ):
        super().__init__()
        if num_layers < 1:
            raise ValueError(f"num_layers must be at least 1, not {num_layers}")
        if jk not in (None, "last", "cat", "max"):
            raise ValueError(f"jk must be None, 'last', 'cat' or 'max', not {jk!r}")
        if relation_aggr not in _RELATION_AGGRS:
            raise ValueError(f"relation_aggr must be in {_RELATION_AGGRS}, not {relation_aggr!r}")
        self.is_typed, self.relation_aggr = metadata is not None, relation_aggr
        self.edge_types = [EDGE_TYPE] if metadata is None else _relations(metadata, num_layers)
        self.node_types = list(dict.fromkeys(n for key in self.edge_types for n in key[::2]))
        self.in_channels: Any = in_channels
        self.hidden_channels = hidden_channels
        self.out_channels = hidden_channels if out_channels is None else out_channels
        self.num_layers, self.act_first, self.jk_mode = num_layers, act_first, jk
        self.dropout = torch.nn.Dropout(dropout)
        self._make_norm = functools.partial(
            _norm, norm if isinstance(norm, str) else None, arguments=norm_kwargs or {}
        )
        activation = _activation(act, act_kwargs or {})
        self.act: Any = activation
        if self.is_typed and isinstance(activation, torch.nn.Module):
            self.act = self._for_each_node_type(copy.deepcopy, activation)
        self.convs, self.norms = torch.nn.ModuleList(), torch.nn.ModuleList()
        for layer in range(num_layers):
            ends_model = layer == num_layers - 1 and jk is None
            self._is_conv_to_out = ends_model and out_channels is not None
            inputs = hidden_channels if layer else in_channels
            outputs = self.out_channels if ends_model else hidden_channels
            self.convs.append(
                self._by_type({t: self._conv(t, inputs, outputs, kwargs) for t in self.edge_types})
            )
            self.norms.append(
                self._for_each_node_type(
                    _norm, None if ends_model else norm, outputs, norm_kwargs or {}
                )
            )
        if jk is not None:
            width = hidden_channels * (num_layers if jk == "cat" else 1)
            self.lin = self._for_each_node_type(torch.nn.Linear, width, self.out_channels)

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        """`in_channels` is a pair if a relation's two node types differ in width."""
        raise NotImplementedError

    def _conv(
        self, key: EdgeType, inputs: int | Mapping[str, int], outputs: int, kwargs: dict[str, Any]
    ) -> torch.nn.Module:
        widths: Any = inputs
        if isinstance(inputs, Mapping):
            src, dst = (_entry(inputs, name, "in_channels") for name in key[::2])
            widths = src if src == dst else (src, dst)
        conv = self.init_conv(widths, outputs, **kwargs)
        check_relation(key, conv)
        return conv

    def _by_type(self, modules: Mapping[Any, torch.nn.Module]) -> torch.nn.Module:
        if self.is_typed:
            return ByType(modules, _as_to_hetero_spells)
        return next(iter(modules.values()))

    def _for_each_node_type(self, make: Callable[..., Any], *arguments: Any) -> torch.nn.Module:
        return self._by_type({name: make(*arguments) for name in self.node_types})

    def reset_parameters(self) -> None:
        for module in self.children():
            reset(module)

    def forward(
        self,
        x: Tensor | Mapping[str, Tensor] | Graph,
        edge_index: Any = None,
        edge_weight: Any = None,
        edge_attr: Any = None,
        *,
        num_sampled_nodes_per_hop: Any = None,
        num_sampled_edges_per_hop: Any = None,
    ) -> Any:
        graph = x if isinstance(x, Graph) else edge_index
        if graph is None:
            raise TypeError("expected a Graph, or features and a Graph or an edge_index")
        h: _Rows = {name: widened(own, self) for name, own in self._features(x).items()}
        per_edge = (
            edge_weight
            if self.supports_edge_weight
            else edge_attr
            if self.supports_edge_attr
            else None
        )
        per_edge = {} if per_edge is None else self._keyed(per_edge, EDGE_TYPE)
        wholes = self._whole_blocks(graph, h, per_edge)
        hops = self._hops(graph, num_sampled_nodes_per_hop, num_sampled_edges_per_hop)
        if hops is None and (out := self._at_once(h, wholes)) is not None:
            return out
        outputs = []
        for layer, blocks in enumerate(cut_by_layer(wholes, hops, self.num_layers)):
            outputs.append(self._layer(layer, h, blocks, per_edge))
            h = outputs[-1]
        result = {name: self._join(name, [out[name] for out in outputs]) for name in h}
        return result if self.is_typed else result[NODE_TYPE]

    def _at_once(self, x: _Rows, blocks: Blocks) -> Tensor | None:
        """The model's result on a whole graph, if it has a quicker way than layer by layer."""
        return None

    def _keyed(self, value: Any, sole_key: Any) -> Mapping[Any, Any]:
        """An argument as a dict by type, which it is already for a typed model."""
        if self.is_typed != isinstance(value, Mapping):
            wanted = "a dict by type" if self.is_typed else "no dict: it was made without metadata"
            raise TypeError(f"the model takes {wanted}, but was given a {type(value).__name__}")
        return value if self.is_typed else {sole_key: value}

    def _features(self, x: Any) -> _Rows:
        if not isinstance(x, Graph):
            given = self._keyed(x, NODE_TYPE)
            return {name: _entry(given, name, "the features") for name in self.node_types}
        if self.is_typed:
            return {name: x.node_set(name).data["x"] for name in self.node_types}
        return {NODE_TYPE: features_of(x)}

    def _whole_blocks(self, graph: Any, h: _Rows, per_edge: Mapping[EdgeType, Tensor]) -> Blocks:
        typed_graph = self.is_typed and isinstance(graph, Graph)
        relations = graph.relations if typed_graph else self._keyed(graph, EDGE_TYPE)
        counts = {n: (x if isinstance(x, Tensor) else x.rows).shape[0] for n, x in h.items()}
        wholes = {}
        for key in self.edge_types:
            src, _, dst = key
            wholes[key] = block_of(_entry(relations, key, "the edges"), counts[src], counts[dst])
            edges = wholes[key].edges
            for name, count in [(src, edges.num_src())] + [(dst, edges.num_dst())] * (src != dst):
                if counts[name] != count:
                    kind = f" {name!r}" * self.is_typed
                    raise ValueError(
                        f"expected features for {count}{kind} nodes, not {counts[name]}"
                    )
            if key in per_edge and (rows := per_edge[key].shape[0]) != edges.num_edges():
                raise ValueError(
                    f"expected a row for each of {edges.num_edges()} edges, not {rows}"
                )
        return wholes

    def _hops(self, graph: Any, node_counts: Any, edge_counts: Any) -> Hops | None:
        if (node_counts is None) != (edge_counts is None):
            raise TypeError("give the counts of both nodes and edges for each hop")
        if node_counts is not None:
            return Hops(self._keyed(node_counts, NODE_TYPE), self._keyed(edge_counts, EDGE_TYPE))
        hops = hops_of(graph)
        if hops is None or self.is_typed:
            return hops
        nodes, edges = graph.node_set().node_type, graph.relation().edge_type
        return Hops({NODE_TYPE: hops.nodes[nodes]}, {EDGE_TYPE: hops.edges[edges]})

    def _layer(
        self, layer: int, x: _Rows, blocks: Blocks, per_edge: Mapping[EdgeType, Tensor]
    ) -> dict[str, Tensor]:
        """One layer with what follows it. A type's destinations are its leading sources."""
        activated = layer < self.num_layers - 1 or self.jk_mode is not None
        results = []
        for key, block in blocks.items():
            conv, out = of_type(self.convs[layer], key), None
            # A subclass of a layer may have its own forward.
            fusable = type(conv) in (SAGEConv, GCNConv) and key not in per_edge
            if fusable and key[0] == key[2]:
                finishes = activated and len(blocks) == 1 and self._is_plain_relu(layer, key[2])
                dropout = self.dropout.p if finishes and self.dropout.training else 0.0
                out = conv.forward_fused(x[key[0]], block, finishes, dropout)
                activated = activated and not (finishes and out is not None)
            if out is None:
                features = share_of(key, x, block)
                out = conv(
                    features.gather() if isinstance(features, TableRows) else features,
                    block,
                    *([share_of(key, per_edge, block)] if key in per_edge else []),
                )
            results.append((key, out))
        joined = join_by_destination(results, self.relation_aggr)
        if not activated:
            return joined
        return {name: self._activate(layer, name, out) for name, out in joined.items()}

    def _is_plain_relu(self, layer: int, node_type: str) -> bool:
        """Whether a kernel can stand for what follows the layer."""
        act, norm = of_type(self.act, node_type), of_type(self.norms[layer], node_type)
        return (
            type(act) is torch.nn.ReLU
            and type(norm) is torch.nn.Identity
            and not (self.dropout.training and self.dropout.p == 1)
            and not any(is_hooked(module) for module in (norm, self.dropout, act))
        )

    def _steps_after(self, layer: int, node_type: str) -> tuple[Any, ...]:
        act, norm = of_type(self.act, node_type), of_type(self.norms[layer], node_type)
        return (act, norm, self.dropout) if self.act_first else (norm, act, self.dropout)

    def _activate(self, layer: int, node_type: str, out: Tensor) -> Tensor:
        for step in self._steps_after(layer, node_type):
            out = step(out)
        return out

    def _join(self, node_type: str, outputs: list[Tensor]) -> Tensor:
        """The model's result from each layer's, which differs from the last only with `jk`."""
        if self.jk_mode is None:
            return outputs[-1]
        outputs = [out[: outputs[-1].shape[0]] for out in outputs]
        if self.jk_mode == "cat":
            joined = torch.cat(outputs, -1)
        else:
            joined = torch.stack(outputs, -1).max(-1)[0] if self.jk_mode == "max" else outputs[-1]
        result: Tensor = of_type(self.lin, node_type)(joined)
        return result


class GraphSAGE(BasicGNN):
    """A stack of `SAGEConv`, to which further keyword arguments go."""

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        return SAGEConv(in_channels, out_channels, **kwargs)


class GCN(BasicGNN):
    """A stack of `GCNConv`, to which further keyword arguments go."""

    supports_edge_weight = True

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        return GCNConv(_one_width(in_channels), out_channels, **kwargs)


class GAT(BasicGNN):
    """A stack of `GATConv`, or with `v2=True` of `GATv2Conv`. The heads share each hidden layer's
    width, and are averaged in a layer that gives `out_channels`."""

    supports_edge_attr = True

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        layer = GATv2Conv if kwargs.pop("v2", False) else GATConv
        heads = kwargs.pop("heads", 1)
        concat = kwargs.pop("concat", True) and not self._is_conv_to_out
        if concat and out_channels % heads:
            raise ValueError(f"{heads} heads cannot share a width of {out_channels}")
        width = out_channels // heads if concat else out_channels
        return layer(in_channels, width, heads, concat, dropout=self.dropout.p, **kwargs)


class GIN(BasicGNN):
    """A stack of `GINConv`, each with a perceptron of two layers."""

    def init_conv(self, in_channels: Any, out_channels: int, **kwargs: Any) -> torch.nn.Module:
        between = self._make_norm(out_channels)
        return GINConv(
            Perceptron(_one_width(in_channels), out_channels, self.act, self.act_first, between),
            **kwargs,
        )

    def _at_once(self, x: _Rows, blocks: Blocks) -> Tensor | None:
        h = None if self.is_typed or self.jk_mode else x[NODE_TYPE]
        if not (isinstance(h, Tensor) and is_eager(h)):
            return None
        steps: list[Any] = []
        for layer, conv in enumerate(self.convs):
            if type(conv) is not GINConv or is_hooked(conv):
                return None
            steps += self._steps_after(layer - 1, NODE_TYPE) if layer else ()
            steps += conv.steps()
        return run_steps(steps, h, blocks[EDGE_TYPE])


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


def _relations(metadata: Metadata, num_layers: int) -> list[EdgeType]:
    edge_types: list[EdgeType] = [(src, name, dst) for src, name, dst in metadata[1]]
    if not edge_types:
        raise ValueError("the metadata has no relation")
    reached = {dst for _, _, dst in edge_types}
    for src, _, _ in edge_types:
        if num_layers > 1 and src not in reached:
            raise ValueError(
                f"no relation leads to {src!r}, so it has no input for a second layer: "
                "use the metadata of graph.to_undirected()"
            )
    return edge_types


def _one_width(in_channels: int | tuple[int, int]) -> int:
    if isinstance(in_channels, tuple):
        raise ValueError(f"this model needs one width at both ends of an edge, not {in_channels}")
    return in_channels


def _as_to_hetero_spells(key: str | EdgeType) -> str:
    return re.sub("[ :-]", "_", key if isinstance(key, str) else "__".join(key))


def _entry(values: Mapping[Any, Any], key: Any, what: str) -> Any:
    if key not in values:
        raise NotFoundError(f"the model needs {key!r} in {what}, which has only {list(values)}")
    return values[key]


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
