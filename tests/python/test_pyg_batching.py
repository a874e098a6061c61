"""edgewise.pyg.DataLoader against PyG's own, field by field."""

import numpy as np
import pytest
import torch
import torch_geometric.loader as theirs
import torch_geometric.transforms as T
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData, InMemoryDataset

import edgewise as ew
import edgewise.pyg as ours
from pyg_cases import BUYS, KNOWS, assert_same, cora


def molecule(number):
    nodes, edges = number % 5, number % 5 * (number % 3)
    return Data(
        x=torch.rand(nodes, 3),
        edge_index=torch.randint(max(nodes, 1), (2, edges)),
        edge_attr=torch.rand(edges, 2).bfloat16(),
        y=torch.tensor([number]),
    )


def with_everything(number):
    data = molecule(number % 4 + 5 * number + 1)
    return data.update(
        {
            "name": f"graph {number}",
            "year": 2000 + number,
            "mass": number / 3,
            "is_even": number % 2 == 0,
            "energy": torch.tensor(number / 7),
            "root_index": 0,
            "face": torch.randint(data.num_nodes, (3, number % 2)).int(),
            "image_index": torch.tensor([-1, 99]),
            "part_batch": torch.arange(data.num_nodes) // 2,
            "words": ["a"] * number,
            "array": np.arange(number),
            "table": {"a": torch.rand(2), "b": "text"},
            "levels": [torch.rand(number), torch.rand(1, 2)],
            "phase": torch.rand(2, dtype=torch.complex64),
            "sorted_index": EdgeIndex([[0], [0]]),
            "mixed": torch.ones(1, dtype=torch.int32 if number < 9 else torch.int64),
        }
    )


def counted(number):
    return Data(edge_index=torch.randint(number + 1, (2, 4)), num_nodes=number + 2, t=torch.rand(2))


def uncounted(number):
    return Data(edge_index=torch.randint(number + 1, (2, 4)))


def nodeless(number):
    return Data(y=torch.rand(number))


class Pair(Data):
    def __inc__(self, key, value, *args):
        if key == "edge_index":
            return torch.tensor([[len(self.x_s)], [len(self.x_t)]])
        return {"edge_index_s": len(self.x_s), "step": 10, "free_index": 0, "shift": 0.5}.get(
            key, 0
        )

    def __cat_dim__(self, key, value, *args):
        return {"stacked": None, "wide": 1}.get(key, super().__cat_dim__(key, value, *args))


def pair(number):
    left, right = number % 3 + 1, number % 4 + 1
    return Pair(
        x_s=torch.rand(left, 2),
        x_t=torch.rand(right, 2),
        edge_index=torch.stack([torch.randint(left, (3,)), torch.randint(right, (3,))]),
        edge_index_s=torch.randint(left, (2, number)),
        free_index=torch.randint(9, (2, number)),
        step=torch.randint(10, (2,)),
        shift=torch.rand(2),
        stacked=torch.rand(2, 3),
        wide=torch.rand(2, number),
        num_nodes=left + right,
    )


def typed(number):
    data, users, items = HeteroData(), number % 3 + 1, number % 4 + 1
    data["user"].x, data["item"].num_nodes = torch.rand(users, 2), items
    data[BUYS].edge_index = torch.stack(
        [torch.randint(users, (number,)), torch.randint(items, (number,))]
    )
    data[BUYS].edge_attr, data[KNOWS].edge_index = torch.rand(number), torch.randint(users, (2, 2))
    data["user"].best_index, data["user"].name = torch.randint(users, (1,)), "someone"
    data["item"].z = torch.rand(items)
    data["user"].table, data.y = {"a": torch.rand(1)}, torch.tensor([number])
    return data


def in_memory(items, transform=None):
    dataset = InMemoryDataset(transform=transform)
    dataset.data, dataset.slices = dataset.collate(items)
    return dataset


class Lazy(list):
    """Not a plain list, so it is read item by item."""


def assert_same_batches(dataset, *args, **options):
    passes = []
    for module in ours, theirs:
        torch.manual_seed(0)
        loader = module.DataLoader(dataset, *args, **options)
        passes.append([*loader, *loader])
    assert_same(*passes)
    for batch, expected in zip(*passes, strict=True):
        if hasattr(expected, "to_data_list"):
            assert batch.num_graphs == expected.num_graphs
            assert_same(batch._slice_dict, expected._slice_dict)
            assert_same(batch._inc_dict, expected._inc_dict)
            assert_same(batch.to_data_list(), expected.to_data_list())


@pytest.mark.filterwarnings("ignore:Unable to accurately infer")
@pytest.mark.parametrize("hold", [list, Lazy, in_memory])
@pytest.mark.parametrize(
    "make", [molecule, with_everything, counted, uncounted, nodeless, pair, typed]
)
def test_batches_are_pygs(make, hold):
    dataset = hold([make(number) for number in range(13)])
    follow = ["x", "x_s", "edge_index", "name", "table", "levels", "year"]
    assert_same_batches(dataset, 4, True, follow_batch=follow)
    assert_same_batches(dataset, 13, exclude_keys=["x", "y", "table", "num_nodes"])


def test_subsets_samplers_and_workers():
    dataset = in_memory([molecule(number) for number in range(20)])
    assert_same_batches(dataset.shuffle()[3:17], 4, drop_last=True)
    assert_same_batches(dataset[[-1, 4, 4]], 2)
    assert_same_batches(in_memory([molecule(4)]), 2)
    assert_same_batches(dataset, batch_sampler=[[3, 1, 1], [19]])
    assert_same_batches(dataset, 3, sampler=torch.utils.data.RandomSampler(dataset, True, 7))
    assert_same_batches(dataset, 8, True, num_workers=1)
    assert list(ours.DataLoader([])) == []


@pytest.mark.parametrize("workers", [0, 1])
def test_a_transform_runs_at_each_reading(workers):
    items = [Data(pos=torch.rand(number + 1, 2)) for number in range(6)]
    assert_same_batches(in_memory(items, T.RandomJitter(0.1)), 3, num_workers=workers)


def test_items_that_are_not_one_graph():
    graphs = [molecule(number) for number in range(6)]
    assert_same_batches([(graph, {"twin": graph, "n": 3}, "text") for graph in graphs], 4)
    assert_same_batches(list(theirs.DataLoader(graphs[1:5], 2)), 2)
    (batch,) = ours.DataLoader(ew.GraphSet(graphs), 6)
    assert_same(batch, next(iter(theirs.DataLoader(graphs, 6))))


def test_changes_show_in_the_next_epoch():
    items = [molecule(number) for number in range(1, 5)]
    dataset = in_memory(items)
    listed, stored = ours.DataLoader(items, 4), ours.DataLoader(dataset, 4)
    changes = [
        lambda: None,
        lambda: items[1].x.add_(1),
        lambda: items[2].update({"y": torch.tensor([7])}),
        lambda: items.reverse(),
        lambda: items.pop(),
        lambda: dataset._data.share_memory_(),
        lambda: dataset[3].edge_index.fill_(1),
    ]
    for change in changes:
        change()
        for loader in listed, stored:
            assert_same(list(loader), list(theirs.DataLoader(loader.dataset, 4)))
    next(iter(listed)).x.zero_()
    assert next(iter(listed)).x.all()


def test_an_attribute_that_some_graphs_lack_is_an_error():
    items = [molecule(1), molecule(2).update({"extra": torch.ones(1)})]
    with pytest.raises(ValueError, match="graph 1 has the attribute 'extra'"):
        list(ours.DataLoader(items, 2))
    assert_same_batches(items, 1)
    assert_same_batches(items, 2, exclude_keys=["extra"])
    items[1] = Data(**molecule(2).update({"x": torch.rand(2, 5)}).to_dict())
    assert_same_batches(items, 1)


def test_a_type_without_attributes_comes_apart():
    items = [HeteroData(user={"num_nodes": count}) for count in (2, 3)]
    assert_same(next(iter(ours.DataLoader(items, 2))).to_data_list(), items)


def test_cora_is_one_batch(tmp_path):
    assert_same_batches(cora(tmp_path), 1)


def test_a_collate_fn_that_is_set_later_is_used():
    loader = ours.DataLoader([Data(x=torch.ones(1, 1))] * 3, batch_size=2)
    loader.collate_fn = len
    assert list(loader) == [2, 1]
