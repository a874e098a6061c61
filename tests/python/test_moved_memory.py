"""Tensors whose memory moves while a loader reads it."""

import gc

import pytest
import torch

import edgewise as ew
from edgewise import arrays
from helpers import random_edges

pytestmark = pytest.mark.skipif(
    not hasattr(torch.UntypedStorage, "_swap_data_ptr_"), reason="this PyTorch cannot lend memory"
)

NODES = 2000


def features():
    """So large that freeing it unmaps it."""
    return torch.arange(float(NODES))[:, None].repeat(1, 5000)


@pytest.mark.parametrize("made", [lambda x: x, lambda x: x[:], lambda x: x.numpy().copy()])
@pytest.mark.parametrize("move", [torch.Tensor.share_memory_, torch.Tensor.set_])
def test_an_epoch_goes_on_with_the_old_memory(made, move):
    graph = ew.Graph(random_edges(NODES, NODES, 100), NODES, {"x": made(features())})
    x, model = graph.x, ew.nn.GraphSAGE(5000, 2, num_layers=1)
    epoch = iter(ew.NeighborLoader(graph, [1], batch_size=50, columns=["x"]))
    batch = next(iter(ew.NeighborLoader(graph, [1], batch_size=50)))
    expected = model(batch)
    move(x)
    assert torch.equal(model(batch), expected)
    assert all(torch.equal(own.x[:, -1], own.n_id.float()) for own in epoch)


def test_a_set_s_loader_does_too():
    edges = torch.zeros(2, 1, dtype=torch.long)
    graphs = ew.GraphSet([ew.Graph(edges, 100, {"x": x}) for x in features().split(100)])
    x, loader = graphs.x, ew.DataLoader(graphs, 2)
    next(iter(loader))
    x.share_memory_()
    ew.trim_memory()
    assert torch.equal(torch.cat([batch.x for batch in loader]), x)


def test_the_memory_stays_the_tensor_s_and_does_not_leak():
    gc.collect()
    before, x = len(arrays._keepers), torch.zeros(4, 3)
    first, second = arrays.to_lasting_array(x), arrays.to_lasting_array(x[1:])
    x += 1
    assert (arrays.to_numpy(first).sum(), arrays.to_numpy(second).sum()) == (12, 9)
    assert len(arrays._keepers) == before + 1
    with pytest.raises(RuntimeError, match="not resizable"):
        x.untyped_storage().resize_(4000)
    assert x.share_memory_().sum() == arrays.to_numpy(first).sum() == 12
    del first, second
    assert len(arrays._keepers) == before
