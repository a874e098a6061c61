"""Times each kind of operator, forward and backward, over widths and graphs, beside the peers.

    python sweep.py --peers FOLDER --data FOLDER [--graphs NAME...] [--instruction-set NAME]

--data holds cora/ and soc-Slashdot0902/. The peers run with the tuned allocator. A cell is the
fastest peer's time over ours; one whose edge tensors would exceed --most-gb is left out.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import graphs

WIDTHS = [1, 7, 16, 47, 100, 256, 602]
# The rows of each operand; "w" is one weight for each edge, "s" one score for each node and "a" one
# row. The other named forms run the same loops.
OPERATORS = {
    "copy_u_sum": "u",
    "copy_u_mean": "u",
    "copy_u_max": "u",
    "u_mul_e_sum": "uw",
    "u_add_e_max": "ue",
    "copy_e_sum": "e",
    "u_add_v": "uu",
    "u_dot_v": "uu",
    "edge_softmax": "e",
    "copy_e_max": "e",
    "copy_u": "u",
    "e_div_v": "eu",
    "segment_sum": "u",
    "gat_attention": "uss",
    "gatv2_attention": "uua",
    "dot_attention": "uuu",
}
SEGMENT = 25  # nodes
NEED_NO_EDGE_TENSOR = ("copy_u_sum", "copy_u_mean", "copy_u_max", "segment_sum")
NEED_ONE_ONLY_BACKWARD = ("u_mul_e_sum", "u_dot_v")  # in the peers


def load_edges(name, data):
    if name == "arxiv":
        return graphs.load(name)["edge_index"]
    if name == "cora":
        ids = np.loadtxt(data / "cora/edges.csv", np.int64, delimiter=",", skiprows=1)
    else:
        ids = np.loadtxt(data / "soc-Slashdot0902/soc-Slashdot0902.txt.gz", np.int64)
    return np.unique(ids, return_inverse=True)[1].reshape(-1, 2).T.copy()


def segment_lengths(count):
    return torch.arange(count).div(SEGMENT, rounding_mode="floor").bincount()


def with_one_head(attention):
    return lambda *operands: attention(*(x[:, None] for x in operands))[:, 0]


def attentions(add, dot, weigh):
    """A peer's three attentions, from its edge sum, edge dot product and softmax-weighted sum."""
    return {
        "gat_attention": lambda h, left, right: weigh(h, F.leaky_relu(add(left, right), 0.2)),
        "gatv2_attention": lambda x, y, att: weigh(x, F.leaky_relu(add(x, y), 0.2) @ att.T),
        "dot_attention": lambda q, k, v: weigh(v, dot(k, q) * q.shape[1] ** -0.5),
    }


def named(ops, g):
    return {
        name: functools.partial(getattr(ops, name), g) for name in OPERATORS if hasattr(ops, name)
    }


def edgewise_operators(edges, count):
    import edgewise as ew

    g = ew.Graph(edges, count)
    operators = named(ew.ops, g)
    operators |= {name: with_one_head(f) for name, f in operators.items() if "attention" in name}
    return operators | {
        "segment_sum": functools.partial(ew.ops.segment_reduce, segment_lengths(count))
    }


def dgl_operators(edges, count):
    import dgl

    g = dgl.graph(tuple(edges.int()), num_nodes=count)
    g.create_formats_()
    dgl.utils.set_num_threads(len(os.sched_getaffinity(0)))
    ops = named(dgl.ops, g)
    ops["segment_sum"] = functools.partial(dgl.ops.segment_reduce, segment_lengths(count))
    return ops | attentions(
        ops["u_add_v"], ops["u_dot_v"], lambda h, s: ops["u_mul_e_sum"](h, ops["edge_softmax"](s))
    )


def pyg_operators(edges, count):
    """PyTorch's CSR kernels where they apply, and otherwise a tensor for each edge, as in PyG."""
    from torch_geometric.utils import scatter, softmax

    (src, dst), order = edges, (edges[1] * count + edges[0]).argsort()
    offsets = torch._convert_indices_from_coo_to_csr(dst[order], count, out_int32=True)
    columns = src[order].int()

    def csr(values):
        return torch.sparse_csr_tensor(offsets, columns, values, (count, count))

    def add(x, y):
        return x.index_select(0, src) + y.index_select(0, dst)

    def dot(x, y):
        return (x.index_select(0, src) * y.index_select(0, dst)).sum(1, keepdim=True)

    def weigh(h, scores):
        return scatter(
            h.index_select(0, src) * softmax(scores, dst, num_nodes=count), dst, 0, count
        )

    ones, segments = csr(torch.ones(len(src))), torch.arange(count) // SEGMENT
    return attentions(add, dot, weigh) | {
        "copy_e_max": lambda e: scatter(e, dst, 0, count, "max"),
        "copy_u": lambda x: x.index_select(0, src),
        "e_div_v": lambda e, y: e / y.index_select(0, dst),
        "segment_sum": lambda x: scatter(x, segments, 0, -(-count // SEGMENT)),
        "copy_u_sum": lambda x: torch.sparse.mm(ones, x, "sum"),
        "copy_u_mean": lambda x: torch.sparse.mm(ones, x, "mean"),
        "copy_u_max": lambda x: torch.sparse.mm(ones, x, "amax"),
        "u_add_e_max": lambda x, e: scatter(x.index_select(0, src) + e, dst, 0, count, "max"),
        "copy_e_sum": lambda e: scatter(e, dst, 0, count),
        "u_add_v": add,
        "edge_softmax": lambda e: softmax(e, dst, num_nodes=count),
        "forward u_mul_e_sum": lambda x, w: torch.sparse.mm(csr(w[:, 0]), x, "sum"),
        "forward u_dot_v": lambda x, y: torch.sparse.sampled_addmm(ones, y, x.T, beta=0),
    }


SIDES = {"edgewise": edgewise_operators, "dgl": dgl_operators, "pyg": pyg_operators}


def best_time(call):
    """The best of at least three calls, and of as many more as fit in 50 ms."""
    times = []
    while len(times) < 3 or sum(times) < 0.05:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_side(args):
    warnings.simplefilter("ignore")
    cells = {}
    for graph in args.graphs:
        edges = torch.from_numpy(load_edges(graph, args.data))
        count = int(edges.max()) + 1
        operators = SIDES[args.side](edges, count)
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        for width in args.widths:
            shapes = {"u": (count, width), "e": (edges.shape[1], width), "w": (edges.shape[1], 1)}
            shapes |= {"s": (count, 1), "a": (1, width)}
            fits = 4e-9 * width * edges.shape[1] <= args.most_gb
            for label, operator in operators.items():
                name = label.removeprefix("forward ")
                both_fit = fits or name in NEED_NO_EDGE_TENSOR
                if name not in args.operators or not (both_fit or name in NEED_ONE_ONLY_BACKWARD):
                    continue
                operands = [torch.rand(shapes[rows]) for rows in OPERATORS[name]]
                cells[f"{graph} {name} forward {width}"] = best_time(
                    lambda f=operator, xs=operands: f(*xs)
                )
                if name == label and both_fit:
                    cells[f"{graph} {name} both {width}"] = both_ways(operator, operands)
    print(json.dumps(cells))


def both_ways(operator, operands):
    grad = torch.ones_like(operator(*operands))
    operands = [x.requires_grad_() for x in operands]

    def call():
        torch.autograd.grad(operator(*operands), operands, grad)

    call()  # the first imports parts of PyTorch
    return best_time(call)


def compare(args):
    from run import MODES

    times = {}
    for side in SIDES:
        ours = side == "edgewise"
        python = sys.executable if ours else args.peers / side / "bin/python"
        environment = {**os.environ, "DGLBACKEND": "pytorch", **({} if ours else MODES["tuned"])}
        output = subprocess.check_output([python, *sys.argv, "--side", side], env=environment)
        times[side] = json.loads(output.splitlines()[-1])
    rows = {}
    for cell, seconds in times.pop("edgewise").items():
        best = min(peer[cell] for peer in times.values() if cell in peer)
        if best < seconds:
            print(f"{cell}: {1e6 * seconds:,.0f} us against {1e6 * best:,.0f}", file=sys.stderr)
        rows.setdefault(cell.rpartition(" ")[0], []).append(best / seconds)
    print(" " * 34 + "".join(f"{width:>7}" for width in args.widths))
    for name, ratios in rows.items():
        print(f"{name:<34}" + "".join(f"{ratio:>7.2f}" for ratio in ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--graphs", nargs="+", default=["cora", "slashdot", "arxiv"])
    parser.add_argument("--widths", nargs="+", type=int, default=WIDTHS)
    parser.add_argument("--operators", nargs="+", choices=OPERATORS, default=list(OPERATORS))
    parser.add_argument("--most-gb", type=float, default=1.0)
    parser.add_argument("--instruction-set")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side == "edgewise" and args.instruction_set:
        import edgewise as ew

        ew.ops.set_instruction_set(args.instruction_set)
    (time_side if args.side else compare)(args)


if __name__ == "__main__":
    main()
