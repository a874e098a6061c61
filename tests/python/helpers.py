"""What the tests of operators and layers share."""

import torch
import torch_geometric.nn as pyg

import edgewise as ew

BIPARTITE = ("u", "to", "v")


def random_edges(num_src, num_dst, count, hub=False):
    torch.manual_seed(count)
    edge_index = torch.stack([torch.randint(num_src, (count,)), torch.randint(num_dst, (count,))])
    if hub:
        edge_index[1, ::2] = 0
        edge_index[0, 1::2] = 1
    return edge_index


def bipartite(num_src, num_dst, count, hub=False):
    edge_index = random_edges(num_src, num_dst, count, hub)
    return ew.Graph({BIPARTITE: edge_index}, {"u": num_src, "v": num_dst})


def twins(name, *args, **kwargs):
    """One of our modules and PyG's of that name, with the same random weights."""
    theirs, ours = getattr(pyg, name)(*args, **kwargs), getattr(ew.nn, name)(*args, **kwargs)
    for parameter in theirs.parameters():
        if not parameter.any():
            torch.nn.init.uniform_(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_near(found, expected, tolerance):
    scale = 1 + float(expected.detach().abs().max()) if expected.numel() else 1
    torch.testing.assert_close(found.to(expected), expected, rtol=0, atol=tolerance * scale)


def assert_same_gradients(found, our_inputs, expected, their_inputs, tolerance=1e-4):
    assert_near(found, expected, tolerance)
    weights = torch.randn(found.shape).to(found)
    ours = torch.autograd.grad(found, our_inputs, weights, materialize_grads=True)
    theirs = torch.autograd.grad(
        expected, their_inputs, weights.to(expected), materialize_grads=True
    )
    for one, other in zip(ours, theirs, strict=True):
        assert_near(one, other, tolerance)


def assert_same_with_gradients(ours, our_out, theirs, their_out, *inputs):
    mine, others = ([*inputs, *dict(sorted(m.named_parameters())).values()] for m in (ours, theirs))
    assert_same_gradients(our_out, mine, their_out, others)
