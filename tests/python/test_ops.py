"""The kernels against their plain-PyTorch definitions, which test_dgl.py holds to the real DGL."""

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from edgewise import ops
from edgewise.ops import reference
from edgewise.ops.edges import remembered
from helpers import assert_same_gradients, bipartite, random_edges

TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 6e-3, torch.bfloat16: 4e-2}
WIDTHS = [1, 2, 3, 4, 7, 8, 13, 16, 33, 47, 100, 270]
BINARY = ["add", "sub", "mul", "div"]
SHAPES = [
    ((), ()), ((), (3,)), ((5,), ()), ((1,), (9,)), ((4, 9), (4, 1)), ((4, 1), (4, 9)),
    ((2, 2), (2,)), ((3, 1), (1, 5)), ((1, 2, 1, 3, 1), (4, 1, 3, 1, 1)), ((2, 0), (2, 1)),
]  # fmt: skip


def operand(rows, shape, dtype=torch.float64):
    """Away from 0, for division, and exact in every type, so that all agree on the winners."""
    signs = torch.randint(2, (rows, *shape)) * 2 - 1
    return (signs * torch.randint(16, 64, (rows, *shape)) / 32).to(dtype).requires_grad_()


def compare(kernel, definition, *operands):
    wide = [x if x is None else x.detach().double().requires_grad_() for x in operands]
    given = [[x for x in xs if x is not None] for xs in (operands, wide)]
    out = kernel(*operands)
    assert out.dtype == given[0][0].dtype
    assert_same_gradients(out, given[0], definition(*wide), given[1], TOLERANCES[out.dtype])


def check_gspmm(g, op, reduce, shapes, dtype=torch.float64):
    lhs = None if op == "copy_rhs" else operand(g.num_src_nodes(), shapes[0], dtype)
    rhs = None if op == "copy_lhs" else operand(g.num_edges, shapes[1], dtype)
    compare(
        lambda *xs: ops.gspmm(g, op, reduce, *xs),
        lambda *xs: reference.gspmm(*g.edge_index, g.num_dst_nodes(), op, reduce, *xs),
        lhs,
        rhs,
    )
    with torch.no_grad():
        unranked = ops.gspmm(g, op, reduce, lhs, rhs)
    assert unranked.equal(ops.gspmm(g, op, reduce, lhs, rhs))


def check_gsddmm(g, op, targets, shapes, dtype=torch.float64):
    rows = {"u": g.num_src_nodes(), "v": g.num_dst_nodes(), "e": g.num_edges}
    lhs = None if op == "copy_rhs" else operand(rows[targets[0]], shapes[0], dtype)
    rhs = None if op == "copy_lhs" else operand(rows[targets[1]], shapes[1], dtype)
    compare(
        lambda *xs: ops.gsddmm(g, op, *xs, *targets),
        lambda *xs: reference.gsddmm(*g.edge_index, op, *xs, targets),
        lhs,
        rhs,
    )


def check_softmax(g, shape, dtype=torch.float64):
    for norm_by, side, count in ("src", 0, g.num_src_nodes()), ("dst", 1, g.num_dst_nodes()):
        compare(
            lambda x, norm_by=norm_by: ops.edge_softmax(g, x, norm_by=norm_by),
            lambda x, side=side, count=count: reference.edge_softmax(g.edge_index[side], count, x),
            operand(g.num_edges, shape, dtype),
        )


def check_attention(g, heads, width, loops, dtype=torch.float64):
    sources, targets = g.num_src_nodes(), g.num_dst_nodes()

    def defined(kind, factor, *xs):
        return reference.attention(*g.edge_index, kind, *xs, factor, loops)

    def made(*rows_and_widths):
        return [operand(rows, (heads, columns), dtype) for rows, columns in rows_and_widths]

    compare(
        lambda *xs: ops.gat_attention(g, *xs, 0.3, self_loops=loops),
        lambda *xs: defined("gat", 0.3, *xs, None),
        *made((sources, width), (sources, 1), (targets, 1)),
    )
    compare(
        lambda *xs: ops.gatv2_attention(g, *xs, 0.3, self_loops=loops),
        lambda left, *xs: defined("gatv2", 0.3, left, left, *xs),
        *made((sources, width), (targets, width), (1, width)),
    )
    compare(
        lambda *xs: ops.dot_attention(g, *xs, self_loops=loops),
        lambda q, k, v: defined("scaled_dot", (width + 1) ** -0.5, v, k, q, None),
        *made((targets, width + 1), (sources, width + 1), (sources, width)),
    )


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("op", [*BINARY, "copy_lhs", "copy_rhs"])
def test_gspmm_broadcasts(op, reduce):
    for shapes, edges in itertools.product(SHAPES, [0, 60]):
        check_gspmm(bipartite(11, 30, edges), op, reduce, shapes)


@pytest.mark.parametrize("targets", ["".join(pair) for pair in itertools.product("uve", repeat=2)])
@pytest.mark.parametrize("op", [*BINARY, "dot", "copy_lhs", "copy_rhs"])
def test_gsddmm_broadcasts(op, targets):
    dots = [((), ()), ((1,), ()), ((5,), (5,)), ((3, 1, 7), (4, 7)), ((2, 0), (0,)), ((3, 1), (1,))]
    for shapes, edges in itertools.product(dots if op == "dot" else SHAPES, [0, 60]):
        check_gsddmm(bipartite(11, 30, edges), op, targets, shapes)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_every_width_in_every_type(dtype):
    g = bipartite(40, 50, 150)
    for width in WIDTHS:
        both = (width,), (width,)
        check_gspmm(g, "copy_lhs", "mean", both, dtype)
        check_gspmm(g, "copy_lhs", "max", both, dtype)
        check_gspmm(g, "mul", "sum", ((width,), (1,)), dtype)
        check_gspmm(g, "sub", "min", both, dtype)
        for op in "dot", "div", "copy_lhs":
            check_gsddmm(g, op, "uv", both, dtype)
        check_softmax(g, (width,), dtype)
    for heads, width in (
        (1, 1),
        (1, 47),
        (3, 5),
        (4, 32),
        (9, 1),
        (17, 2),
        (15, 8),
        (7, 12),
        (2, 150),
    ):
        check_attention(g, heads, width, loops=heads % 2 == 1, dtype=dtype)


@pytest.mark.parametrize("width", [1, 5, 37])
def test_hubs(width):
    g = bipartite(300, 200, 9000, hub=True)
    for reduce in "mean", "max", "min":
        check_gspmm(g, "mul", reduce, ((2, width), (2, 1)))
    check_gsddmm(g, "dot", "uv", ((width,), (width,)))
    check_softmax(g, (width,))
    check_attention(g, 2, width, loops=width == 5)


def test_tables_too_large_for_the_cache():
    g = ew.Graph(random_edges(17_000, 17_000, 20_000, hub=True), 17_000)
    for _ in range(2):  # the second time, rows go by community
        check_gspmm(g, "mul", "sum", ((130,), ()))
        check_gsddmm(g, "dot", "vu", ((130,), (130,)))
    check_gsddmm(g, "sub", "uv", ((130,), (130,)))
    check_attention(g, 2, 65, loops=False)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 40), st.integers(1, 3), st.booleans())
def test_small_graphs(num_src, num_dst, edges, width, loops):
    g = bipartite(num_src, num_dst, edges)
    check_softmax(g, (width, 2))
    check_attention(g, width, 4 - width, loops)


def test_results_are_identical_at_any_thread_count(threads):
    g = ew.Graph(random_edges(3000, 3000, 40_000, hub=True), 3000)
    x, w = (
        torch.randn(3000, 4, 9, requires_grad=True),
        torch.randn(40_000, 4, 1, requires_grad=True),
    )
    results = []
    for count in 1, 2, 7:
        threads(count)
        torch.manual_seed(0)
        weights = ops.edge_softmax(g, w + ops.u_dot_v(g, x, x))
        out = ops.u_mul_e_sum(g, x, weights) + ops.copy_u_max(g, x)
        out = out + ops.gatv2_attention(g, x, x, x[:1], dropout=0.2)
        results.append([out, *torch.autograd.grad(out.square().sum(), [x, w])])
    torch.testing.assert_close(results[1:], results[:-1], rtol=0, atol=0)


@pytest.mark.parametrize("reduce", ["max", "min"])
@pytest.mark.parametrize("degree", [3, 5000])
def test_ties_nan_infinity_and_no_edges(reduce, degree):
    g = ew.Graph([[0] * degree, [1] * degree], 3)
    losing = -math.inf if reduce == "max" else math.inf
    values = torch.zeros(degree, 4)
    values[:, 1], values[-2:, 2], values[-2:, 3] = losing, math.nan, -losing
    out = ops.gspmm(g, "copy_rhs", reduce, None, values.requires_grad_())
    expected = torch.tensor([[0.0] * 4, [0, losing, math.nan, -losing], [0] * 4])
    for found in out, ops.gspmm(g, "copy_rhs", reduce, None, values.detach()):
        torch.testing.assert_close(found, expected, equal_nan=True)
    out.backward(torch.ones(3, 4))
    assert values.grad.nonzero().tolist() == [[0, 0], [0, 1], [degree - 2, 2], [degree - 2, 3]]


def test_a_node_with_no_edges_may_have_the_divisor_zero():
    g, divisors = ew.Graph([[0], [1]], 3), torch.tensor([0.0, 2, 0], requires_grad=True)
    ops.e_div_v(g, torch.ones(1), divisors).sum().backward()
    assert divisors.grad.tolist() == [0, -0.25, 0]


@pytest.mark.parametrize("size", [2.0**-13, 2.0**9])
def test_a_divisors_gradient_needs_no_square_that_float16_lacks(size):
    g, divisor = ew.Graph([[0], [0]]), torch.tensor([size]).half().requires_grad_()
    for divide in ops.u_div_v, ops.u_div_e_sum, ops.u_div_e_max:
        (grad,) = torch.autograd.grad(divide(g, divisor.detach(), divisor), divisor)
        assert grad.item() == -1 / size


def test_graphs_over_the_same_arrays_keep_what_was_worked_out():
    for survivor in 0, 1:
        adjacencies = [ew.Graph([[0], [1]]).relation().adjacency.by_position()]
        adjacencies.append(adjacencies[0].by_position())
        made = remembered(adjacencies[0].edges, "key", object)
        del adjacencies[1 - survivor]
        assert remembered(adjacencies[0].edges, "key", object) is made


def test_softmax_of_large_and_infinite_scores():
    g = ew.Graph([[0] * 5002, [1] * 5002])
    scores = torch.tensor([-math.inf] * 5000 + [1000, 1001])
    assert ops.edge_softmax(g, scores).tolist() == pytest.approx(
        [0] * 5000 + [0.269, 0.731], abs=1e-3
    )
    pair = ops.edge_softmax(g, scores[-2:], eids=torch.tensor([7, 3]))
    assert pair.tolist() == pytest.approx([0.269, 0.731], abs=1e-3)
    assert ops.edge_softmax(g, scores.index_fill(0, torch.tensor(9), math.nan)).isnan().all()


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("width", [1, 4, 16])
def test_half_types_accumulate_in_float32_and_round_as_torch_does(dtype, width):
    star = ew.Graph([list(range(1000)), [0] * 1000])
    assert (ops.copy_u_mean(star, torch.ones(1000, width, dtype=dtype))[0] == 1).all()
    every = torch.arange(-(2**15), 2**15).short().view(dtype).view(-1, width)
    factors = torch.rand(every.shape).mul(3).to(dtype)
    g = ew.Graph([[0] * len(every)] * 2)
    found = ops.gsddmm(g, "mul", every, factors, "e", "e")
    torch.testing.assert_close(found, every * factors, rtol=0, atol=0, equal_nan=True)


def test_attention_dropout():
    count = 4000
    g = ew.Graph([list(range(count)), [0] * count])
    h = torch.randn(count, 2, 1, dtype=torch.float64, requires_grad=True)
    scores = torch.zeros(count, 2, 1, dtype=torch.float64, requires_grad=True)
    torch.manual_seed(0)
    out = ops.gat_attention(g, h, scores, scores, dropout=0.25)
    factors = count * torch.autograd.grad(out.sum(), h)[0]
    kept = factors[..., 0] > 0
    torch.testing.assert_close(factors[..., 0], kept.double() / 0.75)
    torch.testing.assert_close(out[0], (factors * h).mean(0))
    assert abs(kept.double().mean() - 0.75) < 0.02
    assert abs(kept.all(1).double().mean() - 0.75**2) < 0.03


def test_named_forms():
    g, x, w = ew.Graph([[0, 1], [1, 1]]), torch.tensor([2.0, 3.0]), torch.tensor([10.0, 20.0])
    assert len(ops.FORMS) == 24 + 33
    assert ops.u_sub_e_min(g, x, w).tolist() == [0, -17]
    assert ops.copy_e_mean(g, w).tolist() == [0, 15]
    assert ops.e_div_u(g, w, x).tolist() == pytest.approx([5, 20 / 3])
    assert ops.copy_v(g, x).tolist() == [3, 3]


def test_strided_operands_and_other_ways_to_give_a_graph():
    matrix = (torch.rand(6, 6) < 0.5).float().index_fill(0, torch.tensor(5), 1)
    csr, csc, x = matrix.to_sparse_csr(), matrix.to_sparse_csc(), torch.randn(8, 6).T[:, ::2]
    edge_index = matrix.nonzero().T
    graphs = [
        edge_index,
        ew.Graph(("coo", tuple(edge_index))),
        ew.Graph(("csr", (csr.crow_indices(), csr.col_indices(), []))),
        ew.Graph(("csc", (csc.ccol_indices(), csc.row_indices()))),
        ew.Graph({("a", "r", "a"): edge_index, ("a", "s", "b"): [[0], [0]]})["r"],
    ]
    for g in graphs:
        torch.testing.assert_close(ops.copy_u_sum(g, x), matrix.T @ x)
    assert ew.Graph(("csr", ([0, 2, 3], [1, 0, 1], [2, 0, 1]))).edge_index.tolist() == [
        [0, 1, 0],
        [0, 1, 1],
    ]


def test_segments_and_pools():
    x = torch.tensor([[1.0], [-4], [-2], [5]], requires_grad=True)
    assert ops.segment_reduce(torch.tensor([1, 0, 3]), x, "min").tolist() == [[1], [0], [-4]]
    batch = torch.tensor([2, 0, 0, 2])
    assert ew.nn.global_add_pool(x, batch).tolist() == [[-6], [0], [6]]
    assert ew.nn.global_max_pool(x, batch, size=4).tolist() == [[-2], [0], [5], [0]]
    assert ew.nn.global_mean_pool(x, None).tolist() == [[0]]
    ew.nn.global_mean_pool(x, batch).sum().backward()
    assert x.grad.tolist() == [[0.5]] * 4
    with pytest.raises(ValueError, match="offsets must rise from 0 to the 4"):
        ops.segment_reduce(torch.tensor([1, 1]), x)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda g, x: ops.copy_u_sum(g, x[:2]),
            ValueError,
            "3 rows, one for each source node, not 2",
        ),
        (lambda g, x: ops.u_add_e_sum(g, x, x), ValueError, "1 rows, one for each edge, not 3"),
        (lambda g, x: ops.u_add_v(g, x, x[:, :3]), ValueError, "lengths 4 and 3"),
        (lambda g, x: ops.u_dot_v(g, x, x[:, :1]), ValueError, "lengths 4 and 1"),
        (lambda g, x: ops.u_add_v(g, x, x.double()), TypeError, "float32 and torch.float64"),
        (lambda g, x: ops.u_add_v(g, x, x.to("meta")), ValueError, "cpu and meta"),
        (lambda g, x: ops.copy_u_sum(g, x.long()), TypeError, "floats, not torch.int64"),
        (lambda g, x: ops.gspmm(g, "dot", "sum", x, x), ValueError, "not 'dot'"),
        (lambda g, x: ops.gspmm(g, "mul", "sum", x, None), TypeError, "each operand"),
        (lambda g, x: ops.gat_attention(g, x, x, x), ValueError, "nodes, heads, width"),
        (lambda g, x: ops.gat_attention(g, *[x[:, None]] * 3), ValueError, "length 1, not 4"),
        (lambda g, x: ops.copy_u_sum([[0], [1]], x), TypeError, "expected a Graph"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(ew.Graph([[0], [1]], 3), torch.ones(3, 4))
