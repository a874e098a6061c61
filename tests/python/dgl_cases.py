"""Programs that run on DGL and on Edgewise with only their imports changed.

dgl_results.npz holds a digest of each result from DGL 2.3.0. To make it again, under a Python that
has DGL: python dgl_cases.py dgl_results.npz
"""

import itertools
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F

# The grid of DGL's own tests.
SPMM_SHAPES = [
    ((1, 2, 1, 3, 1), (4, 1, 3, 1, 1)),
    ((3, 3), (1, 3)),
    ((1,), (3,)),
    ((3,), (1,)),
    ((1,), (1,)),
    ((), ()),
]
SDDMM_SHAPES = [
    ((1, 2, 1, 3, 1), (4, 1, 3, 1, 1)),
    ((5, 3, 1, 7), (1, 3, 7, 7)),
    ((1, 3, 3), (4, 1, 3)),
    ((3,), (3,)),
    ((1,), (1,)),
]
BINARY = ["add", "sub", "mul", "div"]
EDGES = 60


def edges(rng, num_src, num_dst):
    """Distinct, so that no messages tie, and reaching every node, where DGL's max has no answer."""
    first = rng.integers(0, num_src, num_dst) * num_dst + np.arange(num_dst)
    rest = rng.permutation(np.setdiff1d(np.arange(num_src * num_dst), first))[: EDGES - num_dst]
    return tuple(map(torch.from_numpy, np.divmod(rng.permutation([*first, *rest]), num_dst)))


def gat_layer(lib, graph, ft, el, er):
    fn = lib.fn
    with graph.local_scope():
        graph.srcdata.update({"ft": ft, "el": el})
        graph.dstdata.update({"er": er})
        graph.apply_edges(fn.u_add_v("el", "er", "e"))
        e = F.leaky_relu(graph.edata.pop("e"), 0.2)
        graph.edata["a"] = lib.ops.edge_softmax(graph, e)
        graph.update_all(fn.u_mul_e("ft", "a", "m"), fn.sum("m", "ft"))
        return graph.dstdata["ft"]


def own_functions(lib, graph, x, w):
    def message(edges):
        return {"m": edges.src["x"] * edges.data["w"]}

    def reduce(nodes):
        return {"h": nodes.mailbox["m"].square().mean(1) + nodes.mailbox["m"][:, 0]}

    with graph.local_scope():
        graph.srcdata["x"], graph.edata["w"] = x, w
        graph.update_all(message, reduce, lambda nodes: {"h": nodes.data["h"].tanh()})
        graph.update_all(lib.fn.e_sub_u("w", "x", "m"), lib.fn.max("m", "k"))
        graph.apply_edges(lambda edges: {"w": edges.dst["h"] * edges.dst["k"]}, [5, 2, 9])
        graph.apply_edges(lib.fn.v_add_e("h", "w", "z"), torch.tensor([2, 30]))
        return graph.edata["w"] + graph.edata["z"]


def several_relations(lib, graph, cross_reducer, x, y):
    with graph.local_scope():
        lib.columns(graph, "a")["x"], lib.columns(graph, "b")["x"] = x, y
        steps = {
            "s": (lib.fn.copy_u("x", "m"), lib.fn.mean("m", "h")),
            "r": (lib.fn.copy_u("x", "m"), lib.fn.sum("m", "h"), lambda n: {"h": n.data["h"] * 2}),
        }
        graph.multi_update_all(steps, cross_reducer, lambda nodes: {"h": nodes.data["h"] + 1})
        return lib.columns(graph, "b")["h"]


def results(lib):
    """Each case's output and gradients, by name."""
    rng, found = np.random.default_rng(0), {}

    def record(name, dtype, shapes, function, *leading):
        operands = [
            torch.tensor(rng.random(shape) + 1, dtype=dtype, requires_grad=True) for shape in shapes
        ]
        out = function(*leading, *operands)
        weights = torch.tensor(rng.standard_normal(out.shape), dtype=dtype)
        grads = torch.autograd.grad(out, operands, weights, allow_unused=True)
        for part, values in enumerate([out, *grads]):
            if values is not None and values.any():
                found[f"{name} {dtype} {part}"] = values.detach().numpy()

    for (src, dst), dtype in itertools.product(
        [("a", "a"), ("a", "b")], [torch.float32, torch.float64]
    ):
        counts = {dst: 13, src: 10}
        g = lib.graph({(src, "r", dst): edges(rng, counts[src], counts[dst])}, counts)
        rows = {"u": counts[src], "v": counts[dst], "e": EDGES}
        for op, reduce, (left, right) in itertools.product(
            [*BINARY, "copy_lhs", "copy_rhs"], ["sum", "mean", "max", "min"], SPMM_SHAPES
        ):
            shapes = (rows["u"], *left), (EDGES, *right)
            record(f"{dst} {op} {reduce} {shapes}", dtype, shapes, lib.ops.gspmm, g, op, reduce)
        for op, (one, other), (left, right) in itertools.product(
            [*BINARY, "dot"], itertools.permutations("uve", 2), SDDMM_SHAPES
        ):
            name, shapes = f"{one}_{op}_{other}", ((rows[one], *left), (rows[other], *right))
            record(f"{dst} {name} {shapes}", dtype, shapes, getattr(lib.ops, name), g)
        for target in "uv":
            record(
                f"{dst} copy {target}",
                dtype,
                [(rows[target], 3)],
                getattr(lib.ops, f"copy_{target}"),
                g,
            )
        for by in "src", "dst":
            record(
                f"{dst} softmax {by}",
                dtype,
                [(EDGES, 2, 1)],
                lambda x, g=g, by=by: lib.ops.edge_softmax(g, x, norm_by=by),
            )
        record(
            f"{dst} gat",
            dtype,
            [(rows["u"], 2, 4), (rows["u"], 2, 1), (rows["v"], 2, 1)],
            gat_layer,
            lib,
            g,
        )
        record(f"{dst} own", dtype, [(rows["u"], 3), (EDGES, 3)], own_functions, lib, g)
    typed = lib.graph(
        {("b", "s", "b"): edges(rng, 13, 13), ("a", "r", "b"): edges(rng, 10, 13)},
        {"a": 10, "b": 13},
    )
    for cross in "sum", "mean", "max", "min", "stack":
        record(cross, torch.float64, [(10, 3), (13, 3)], several_relations, lib, typed, cross)
    return found


def digests(found):
    """A row for each result in order of name: a hash of that and its shape, its norm, and two
    random projections, which any wrong element changes."""
    rng, rows = np.random.default_rng(1), []
    for name, values in sorted(found.items()):
        flat = values.ravel().astype(float)
        projections = rng.standard_normal((2, flat.size)) @ flat
        rows.append(
            [zlib.crc32(f"{name} {values.shape}".encode()), np.linalg.norm(flat), *projections]
        )
    return np.array(rows)


if __name__ == "__main__":
    import dgl
    import dgl.function

    real = SimpleNamespace(
        ops=dgl.ops, fn=dgl.function, graph=dgl.heterograph, columns=lambda g, t: g.nodes[t].data
    )
    np.savez_compressed(sys.argv[1], digests=digests(results(real)))
