"""The CPU kernels' cases on the device, and what only a GPU's kernels can get wrong."""

import functools

import pytest
import torch

import edgewise as ew
import test_ops
from edgewise import ops
from edgewise.ops import cuda, reference
from edgewise.ops.edges import edges_of
from edgewise.ops.rooted import beside_roots
from helpers import assert_near, assert_same_gradients, bipartite, random_edges

_FOR_THE_CPU = (
    "test_results_are_identical_at_any_thread_count",
    "test_mistakes_are_named",
    "test_tables_too_large_for_the_cache",
)
globals().update(
    (name, test)
    for name, test in vars(test_ops).items()
    if name.startswith("test_") and name not in _FOR_THE_CPU
)


class Moved:
    """`ew.ops`, whose float operands go to the device and whose results come back."""

    def __init__(self, device):
        self._device = device

    def __getattr__(self, name):
        found = getattr(ops, name)
        return functools.partial(self._run, found) if callable(found) else found

    def _run(self, operator, *args, **kwargs):
        is_float = [isinstance(arg, torch.Tensor) and arg.is_floating_point() for arg in args]
        moved = (
            a.to(self._device) if moves else a for a, moves in zip(args, is_float, strict=True)
        )
        out = operator(*moved, **kwargs)
        assert out.device == self._device
        return out.cpu()


@pytest.fixture(autouse=True)
def moved(device, monkeypatch):
    monkeypatch.setattr(test_ops, "ops", Moved(device))
    return test_ops.ops


@pytest.fixture
def instruction_set():
    """A GPU has no choice of them."""


def with_degrees(degrees, num_src):
    dst = torch.repeat_interleave(torch.tensor(degrees))
    edges = torch.stack([torch.randint(num_src, dst.shape), dst])[:, torch.randperm(len(dst))]
    return ew.Graph({("u", "to", "v"): edges}, {"u": num_src, "v": len(degrees)})


@pytest.mark.parametrize("dtype", test_ops.TOLERANCES)
def test_degrees_around_each_cut(dtype):
    g = with_degrees([0, 1, 3, 4, 5, 127, 128, 129, 256, 257, 0, 700], 9)
    for reduce in "sum", "max":
        test_ops.check_gspmm(g, "mul", reduce, ((2, 8), (2, 1)), dtype)
    test_ops.check_gsddmm(g, "dot", "uv", ((3, 16), (3, 16)), dtype)
    test_ops.check_softmax(g, (8,), dtype)
    test_ops.check_attention(g, 3, 16, loops=False, dtype=dtype)


@pytest.mark.parametrize("dtype", test_ops.TOLERANCES)
@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize("width", [3, 40])
def test_reductions_beside_roots(device, dtype, reduce, width):
    spokes = torch.stack([torch.tensor([2, 25]).repeat(150), torch.randint(1, 11, (300,))])
    ends = torch.cat([random_edges(30, 11, 400, hub=True), spokes], 1)
    edges = edges_of(ends, 30, 12)

    def defined(x, reduce=reduce):
        return torch.cat([reference.gspmm(*ends, 12, "copy_lhs", reduce, x, None), x[:12]], 1)

    x = test_ops.operand(30, (width,), dtype)
    test_ops.compare(lambda x: beside_roots(edges, x.to(device), None, reduce).cpu(), defined, x)
    table, rows = torch.randn(50, width).to(dtype), torch.randperm(50)[:33]
    found = beside_roots(edges, table.to(device), rows.to(device), "max")
    assert found.cpu().equal(defined(table[rows], "max"))


def test_reductions_beside_roots_have_a_second_derivative(device):
    edges, x = edges_of(random_edges(6, 4, 14), 6, 4), test_ops.operand(6, (2,))
    assert torch.autograd.gradgradcheck(
        lambda x: beside_roots(edges, x.to(device), None, "mean").cpu().square(), x
    )


def test_a_hub_whose_pieces_grow_with_it():
    g = with_degrees([2, 70_000], 50)
    test_ops.check_gspmm(g, "copy_lhs", "mean", ((2,), ()))
    test_ops.check_softmax(g, ())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_operands_that_start_between_two_vectors(device, dtype):
    g = ew.Graph(random_edges(20, 20, 70), 20)

    def results(shift):
        torch.manual_seed(0)
        x, w = (torch.randn(rows, 2, 8).to(device, dtype) for rows in (20, 70))
        x, w = (
            torch.cat([t.new_zeros(shift), t.flatten()])[shift:].view(t.shape).requires_grad_()
            for t in (x, w)
        )
        nodes = ops.u_mul_e_max(g, x, w), ops.dot_attention(g, x, x, x)
        outs = *nodes, ops.u_dot_v(g, x, x), ops.edge_softmax(g, w)
        grads = torch.autograd.grad(outs, (x, w), [x, x, w[..., :1], w])
        return [found.cpu() for found in (*outs, *grads)]

    for shift in 1, 2:
        for found, expected in zip(results(shift), results(0), strict=True):
            assert_near(found, expected, test_ops.TOLERANCES[dtype])


def test_dropout_draws_what_the_cpu_draws(moved):
    g = ew.Graph(random_edges(40, 40, 600, hub=True), 40)
    operands = [test_ops.operand(40, (3, 4)) for _ in range(3)]
    outs = []
    for module in moved, ops:
        torch.manual_seed(1)
        outs.append(module.dot_attention(g, *operands, dropout=0.4, self_loops=True))
    assert_same_gradients(outs[0], operands, outs[1], operands, 1e-11)


def test_no_result_changes_when_rows_are_ordered_by_community(moved, monkeypatch):
    monkeypatch.setattr(cuda, "_LEAST_ORDERED_ROWS", 1)
    monkeypatch.setattr(cuda, "_CALLS_BEFORE_ORDERING", 3)
    g, x = ew.Graph(random_edges(2500, 2500, 6000, hub=True), 2500), torch.randn(2500, 2, 2)
    weights = x[:1].clone().requires_grad_()
    results = []
    for _ in range(4):
        out = moved.gatv2_attention(g, x.requires_grad_(), x, weights)
        results.append([out, *torch.autograd.grad(out.square().sum(), [x, weights])])
    torch.testing.assert_close(results[1:], results[:-1], rtol=0, atol=0)


@pytest.mark.shim
def test_columns_go_in_narrow_blocks_when_those_fit_the_cache(driver, monkeypatch):
    monkeypatch.setattr(driver, "cache_bytes", 2 * 30 * 128)
    test_ops.check_gspmm(
        bipartite(30, 20, 400, hub=True), "copy_lhs", "max", ((100,), ()), torch.float32
    )


def test_no_nodes(moved):
    g, x = ew.Graph([[], []], 0), torch.zeros(0, 2, 4, requires_grad=True)
    weights = torch.ones(1, 2, 4, requires_grad=True)
    (moved.gatv2_attention(g, x, x, weights) + moved.copy_u_max(g, x)).sum().backward()
    assert weights.grad.equal(torch.zeros(1, 2, 4))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda g, x: ops.copy_u_sum(g, x[:2]), "3 rows, one for each source node, not 2"),
        (lambda g, x: ops.u_dot_v(g, x, x[:, :1]), "lengths 4 and 1"),
        (lambda g, x: ops.edge_softmax(g, x), "1 rows, one for each edge, not 3"),
        (lambda g, x: ops.gat_attention(g, *[x[:, None]] * 3), "length 1, not 4"),
        (lambda g, x: ops.u_add_v(g, x, x.cpu()), "expected one device"),
    ],
)
def test_mistakes_get_the_cpus_messages(device, call, words):
    with pytest.raises(ValueError, match=words):
        call(ew.Graph([[0], [1]], 3), torch.ones(3, 4, device=device))
