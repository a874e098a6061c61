"""Times the CUDA kernels and a sampled epoch beside their peers, on one card in one run.

A floor is the time to read each operand and write each result once, at the speed of a copy.
`--device cpu` tries this script without a GPU.
"""

import argparse
import functools
import gc
import sys
import time
import traceback

import torch
import torch.nn.functional as F

import edgewise.pyg  # before PyG, which cannot import itself on every PyTorch

# isort: split
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import scatter, softmax

import edgewise as ew
import graphs
import workloads
from timing import per_call

WIDTHS = 32, 64, 128, 256
WARM_UP_CALLS = 40  # by then kernels are compiled, and a graph's rows are ordered


class Bench:
    def __init__(self, name, device, calls):
        self.name, self.device, self.calls = name, device, calls
        self.module = torch.get_device_module(device)
        self.g = workloads.tensors(graphs.load(name))
        self.n, self.e = len(self.g["x"]), self.g["edge_index"].shape[1]
        self.graph = ew.Graph(self.g["edge_index"], self.n, {n: self.g[n] for n in ("x", "y")})
        self.src, self.dst = self.g["edge_index"].to(device, torch.int64)
        self.x = self.g["x"].to(device)
        block = torch.empty(1 << 27, device=device)
        copy = functools.partial(torch.empty_like(block).copy_, block)
        self.bytes_per_ms = 2 * block.nbytes / self.time(copy)[0]

    def time(self, call, calls=None):
        """Milliseconds for a call, and on a GPU the megabytes that it adds at its peak."""
        calls, has_peak = calls or self.calls, self.device.type == "cuda"

        def group():
            for _ in range(calls):
                call()
            self.module.synchronize()

        gc.collect()
        if has_peak:
            call()
            torch.cuda.reset_peak_memory_stats()
        before = has_peak and torch.cuda.memory_allocated()
        ms = per_call(group, 3) / calls
        return ms, has_peak and (torch.cuda.max_memory_allocated() - before) // 10**6

    def report(self, task, goal, moved_bytes, ours, peers, calls=None, as_ours=lambda found: found):
        """`as_ours` turns a peer's result into what ours must be close to."""
        ew.ops.use_cuda_kernels(True)
        start, result = time.perf_counter(), ours()
        self.module.synchronize()
        first = 1e3 * (time.perf_counter() - start)
        for _ in range(1 if calls else min(WARM_UP_CALLS, 4 * self.calls)):
            result = ours()
        (ms, added), times = self.time(ours, calls), {}
        ew.ops.use_cuda_kernels(False)
        for name, peer in peers.items():
            try:
                torch.testing.assert_close(result, as_ours(peer()), rtol=1e-2, atol=1e-2)
                times[name] = self.time(peer, calls)
            except RuntimeError as error:  # such as running out of memory
                print(f"{name} fails at {task}: {str(error).splitlines()[0]}", file=sys.stderr)
        row = [
            task,
            self.name,
            f"{ms:.3f}",
            f"{first:.0f}",
            f"{moved_bytes / self.bytes_per_ms:.3f}",
        ]
        if times:
            name = min(times, key=times.get)
            row += f"{name} {times[name][0]:.3f}", f"{times[name][0] / ms:.2f}", str(goal)
            row += [f"{added:d} / {times[name][1]:d}"]
        print(f"| {' | '.join(row)} |", flush=True)

    @functools.cached_property
    def _sorted(self):
        order = (self.dst * self.n + self.src).argsort()
        offsets = torch._convert_indices_from_coo_to_csr(self.dst[order], self.n, out_int32=True)
        ones = torch.ones(self.e, device=self.device)
        return order, torch.sparse_csr_tensor(offsets, self.src[order].int(), ones, (self.n,) * 2)

    def _table_bytes(self, width):
        return 4 * self.n * width

    def spmm_sum(self):
        for width in WIDTHS:
            x = torch.randn(self.n, width, device=self.device)
            self.report(
                f"spmm_sum {width}",
                1.5,
                4 * self.e + 2 * self._table_bytes(width),
                functools.partial(ew.ops.copy_u_sum, self.graph, x),
                {"cuSPARSE": functools.partial(torch.matmul, self._sorted[1], x)},
            )

    def sddmm_dot(self):
        (order, csr), x, y = self._sorted, self.x, torch.randn_like(self.x)
        self.report(
            "sddmm_dot",
            2,
            12 * self.e + 2 * self._table_bytes(x.shape[1]),
            lambda: ew.ops.u_dot_v(self.graph, x, y),
            {"sampled_addmm": lambda: torch.sparse.sampled_addmm(csr, y, x.T, beta=0)},
            as_ours=lambda found: found.values()[order.argsort(), None],
        )

    def spmm_max(self):
        self.report(
            "spmm_max",
            3,
            4 * self.e + 2 * self._table_bytes(self.x.shape[1]),
            lambda: ew.ops.copy_u_max(self.graph, self.x),
            {"PyG": lambda: scatter(self.x.index_select(0, self.src), self.dst, 0, self.n, "max")},
        )

    def attention(self):
        if self.name != "arxiv":
            return
        made = workloads.attention_inputs(self.n)
        operands = [x.detach().to(self.device).requires_grad_() for x in made]
        grad = torch.randn_like(operands[0])

        def theirs(h, left, right):
            scores = left.index_select(0, self.src) + right.index_select(0, self.dst)
            weights = softmax(F.leaky_relu(scores, 0.2), self.dst, num_nodes=self.n)
            return scatter(h.index_select(0, self.src) * weights, self.dst, 0, self.n)

        def both_ways(attend):
            return lambda: torch.autograd.grad(attend(*operands), operands, grad)

        self.report(
            "attention",
            4,
            8 * self.e + 6 * grad.nbytes,
            both_ways(functools.partial(ew.ops.gat_attention, self.graph)),
            {"PyG": both_ways(theirs), "PyG compiled": both_ways(torch.compile(theirs))},
        )

    def _epoch(self, layers, output_of):
        """Both sides have the fastest loader that runs here, with `x` on the device."""
        seeds = self.g["train"]
        loader = ew.NeighborLoader(
            self.graph, workloads.FANOUT, seeds, workloads.BATCH, shuffle=True, device=self.device
        )
        step = workloads.trainer(
            layers.to(self.device),
            lambda batch: F.cross_entropy(output_of(batch), batch.y[: batch.batch_size]),
        )

        def epoch():
            for batch in loader:
                step(batch)

        return epoch, len(loader) * next(iter(loader)).num_nodes

    def sage_epoch(self):
        sizes = workloads.widths(self.g)
        model = ew.nn.GraphSAGE(sizes[0][0], workloads.HIDDEN, len(sizes), sizes[-1][1])
        layers = torch.nn.ModuleList(SAGEConv(*size) for size in sizes)
        ours, rows = self._epoch(model, model)
        peers = {
            name: self._epoch(layers, functools.partial(workloads.trimmed_pyg, layers, sparse=csr))[
                0
            ]
            for name, csr in (("PyG trimmed", False), ("PyG trimmed csr", True))
        }
        moved = 4 * rows * self.x.shape[1]
        self.report("sage_epoch", 2, moved, ours, peers, calls=1)


def main():
    tasks = ["spmm_sum", "sddmm_dot", "spmm_max", "attention", "sage_epoch"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["arxiv", "products"])
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--calls", type=int, default=10, help="in each timed group")
    options = parser.parse_args()
    if options.device.type == "cuda":
        print(f"{torch.cuda.get_device_name(options.device)}, PyTorch {torch.__version__}\n")
    print("| Task | Graph | ms | First call | Floor | Fastest peer | Ratio | Goal | MB added |")
    print("|---" * 9 + "|")
    failures = 0
    for name in options.graphs:
        bench = Bench(name, options.device, options.calls)
        for task in options.tasks:
            try:
                getattr(bench, task)()
            except Exception:  # the other tasks still have something to tell
                traceback.print_exc()
                failures += 1
    sys.exit(failures)


if __name__ == "__main__":
    main()
