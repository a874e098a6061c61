"""The operators under PyTorch's own checkers, autocast, other devices and the compiler."""

import pytest
import torch
import torch._dynamo.testing
from torch.utils._python_dispatch import TorchDispatchMode

import edgewise as ew
import edgewise.function as fn
from edgewise import ops
from helpers import assert_near, assert_same_gradients, random_edges

G = ew.Graph(random_edges(6, 6, 14), 6)
NODES, EDGES, SCORES = (6, 2, 3), (14, 2, 1), (6, 2, 1)


def with_dropout(*operands):
    torch.manual_seed(0)
    return ops.dot_attention(G, *operands, dropout=0.3)


LINEAR = {
    "mean": (lambda x: ops.copy_u_mean(G, x), [NODES]),
    "weighted": (lambda x, w: ops.u_mul_e_sum(G, x, w), [NODES, EDGES]),
    "divided": (lambda x, w: ops.u_div_e_mean(G, x, w), [NODES, EDGES]),
    "dot": (lambda x, y: ops.u_dot_v(G, x, y), [NODES, NODES]),
    "difference": (lambda w, x: ops.e_sub_v(G, w, x), [EDGES, NODES]),
    "pool": (lambda x: ops.global_mean_pool(x, torch.tensor([0, 0, 1, 1, 1, 3]), 4), [NODES]),
}
OTHERS = {
    "max": (lambda x, w: ops.u_mul_e_max(G, x, w), [NODES, EDGES]),
    "softmax": (lambda w: ops.edge_softmax(G, w), [EDGES]),
    "gat": (lambda *xs: ops.gat_attention(G, *xs, self_loops=True), [NODES, SCORES, SCORES]),
    "gatv2": (lambda *xs: ops.gatv2_attention(G, *xs), [NODES, NODES, (1, 2, 3)]),
    "dropout": (with_dropout, [NODES, NODES, NODES]),
}
CASES = LINEAR | OTHERS


def case(name, dtype=torch.float64, device="cpu"):
    torch.manual_seed(1)
    function, shapes = CASES[name]
    made = [torch.randn(shape, dtype=dtype) for shape in shapes]
    return function, [(x + x.sign() / 4).to(device).requires_grad_() for x in made]


@pytest.mark.parametrize("name", CASES)
def test_gradcheck(name):
    assert torch.autograd.gradcheck(*case(name))


@pytest.mark.parametrize("name", LINEAR)
def test_second_derivatives_of_linear_operators(name):
    assert torch.autograd.gradgradcheck(*case(name))


@pytest.mark.parametrize("name", OTHERS)
def test_second_derivatives_of_the_rest_raise(name):
    function, operands = case(name)
    (grad, *_) = torch.autograd.grad(
        function(*operands).square().sum(), operands, create_graph=True
    )
    with pytest.raises(RuntimeError, match="no second derivative"):
        grad.sum().backward()


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "edgewise":
            self.seen.setdefault(op, args)
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("name", [*CASES, "sage"])
def test_opcheck(name):
    if name == "sage":
        function, operands = (
            lambda x: ew.nn.SAGEConv(3, 4)(x, G),
            [torch.randn(6, 3).requires_grad_()],
        )
    else:
        function, operands = case(name, torch.float32)
    with Calls() as calls:
        function(*operands).sum().backward()
    assert calls.seen
    for op, args in calls.seen.items():
        differentiable = "backward" not in op.name() and "gradients" not in op.name()
        fresh = [
            a.detach().clone().requires_grad_(differentiable and a.is_floating_point())
            if isinstance(a, torch.Tensor)
            else a
            for a in args
        ]
        if op.name() == "edgewise::gspmm":
            fresh[-1] = fresh[-2] in ("max", "min")
        torch.library.opcheck(op, fresh)


@pytest.mark.parametrize("name", CASES)
def test_autocast_takes_mixed_types(name):
    function, operands = case(name, torch.float32)
    with torch.autocast("cpu"):
        out = function(operands[0].bfloat16(), *operands[1:])
    assert_near(out, function(*operands), 0.05)


@pytest.mark.parametrize("name", sorted(set(CASES) - {"gat"}))
def test_a_device_with_no_kernel(name):
    function, operands = case(name, device="meta")
    out = function(*operands)
    out.sum().backward()
    assert (out.device.type, out.shape) == ("meta", function(*case(name)[1]).shape)
    assert operands[0].grad.shape == operands[0].shape


class DGLStyle(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lin = torch.nn.Linear(5, 3)

    def forward(self, x, g):
        g.ndata["h"] = self.lin(x)
        g.apply_edges(fn.u_dot_v("h", "h", "score"))
        g.edata["a"] = ops.edge_softmax(g, g.edata["score"])
        g.update_all(fn.u_mul_e("h", "a", "m"), fn.max("m", "out"))
        return g.ndata["out"]


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (lambda: ew.nn.GraphSAGE(5, 8, 2, 3), lambda b: [b]),
        (lambda: ew.nn.GCN(5, 8, 2, 3), lambda b: [b]),
        (lambda: ew.nn.GIN(5, 8, 2, 3), lambda b: [b.x, b]),
        (lambda: ew.nn.GAT(5, 8, 2, 3, heads=2), lambda b: [b.x, b.edge_index]),
        (DGLStyle, lambda b: [b.x, b]),
    ],
)
def test_a_compiled_model_does_not_recompile_for_each_batch(make, arguments, tmp_path):
    torch.compiler.reset()
    ew.Graph(random_edges(900, 900, 4000), ndata={"x": torch.randn(900, 5)}).save(tmp_path / "g.ew")
    model, counter = make(), torch._dynamo.testing.CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model, fullgraph=True, backend=counter)
    for batch in ew.NeighborLoader(ew.open(tmp_path / "g.ew"), [4, 4], batch_size=100, seed=0):
        outs = [run(*arguments(batch)) for run in (compiled, model)]
        grads = [torch.autograd.grad(out.square().sum(), list(model.parameters())) for out in outs]
        torch.testing.assert_close((outs[0], grads[0]), (outs[1], grads[1]), rtol=1e-3, atol=1e-3)
    assert counter.frame_count <= 3  # of 9: a size becomes dynamic when it first changes


def test_a_column_that_was_not_read_breaks_a_compiled_model_and_says_so():
    torch.compiler.reset()
    g = ew.Graph(random_edges(9, 9, 40), ndata={"x": torch.randn(9, 5).numpy()})
    model = ew.nn.GraphSAGE(5, 8, 2, 3)
    with pytest.raises(RuntimeError, match="read a graph's columns"):
        torch.compile(model, fullgraph=True, backend="eager")(g)
    torch.testing.assert_close(torch.compile(model, backend="eager")(g), model(g))


def test_large_dense_results_in_the_pool_are_pytorchs():
    layer, x = ew.nn.GCNConv(300, 7).lin, torch.randn(4000, 300, requires_grad=True)
    results = []
    for out in layer(x), torch.nn.functional.linear(x, layer.weight):
        grads = torch.autograd.grad(out.square().sum(), [x, layer.weight], create_graph=True)
        results.append([out, *grads, *torch.autograd.grad(grads[0].square().sum(), layer.weight)])
    for found, expected in zip(*results, strict=True):
        assert_near(found, expected, 1e-5)
    g = ew.Graph(random_edges(4000, 4000, 9000), 4000)
    expected = ops.copy_u_sum(g, x) / g.in_degrees().clamp(min=1)[:, None]
    assert_same_gradients(ops.copy_u_mean(g, x), [x], expected, [x])
