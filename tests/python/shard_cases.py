"""What the tests of shards share. Most need no Ray: they call the shards in this process."""

import pickle

import numpy as np
import pyarrow as pa
import torch

import edgewise as ew
import edgewise.graphlearn as gl
from edgewise.distributed.cluster import Cluster
from edgewise.distributed.graph import assemble
from edgewise.distributed.shard import Shard

RATES, FOLLOWS = ("user", "rates", "item"), ("user", "follows", "user")


class InProcess:
    """In place of the actors. Messages are copied, as they would be on their way."""

    def __init__(self, folder, layout):
        self._start = lambda number: Shard(str(folder), number, layout.stamp)
        self.handles = [self._start(number) for number in range(layout.num_shards)]
        self.log = []

    def restart(self, number):
        self.handles[number] = self._start(number)

    def send(self, calls):
        self.log.append({shard: [method for method, _ in own] for shard, own in calls.items()})
        return {
            shard: copied(self.handles[shard].serve(copied(own))) for shard, own in calls.items()
        }


def copied(message):
    return pickle.loads(pickle.dumps(message))


def in_shards(graph, folder, count, method="hash"):
    layout = ew.distributed.partition(graph, folder, count, method)
    return assemble(Cluster(folder, layout, InProcess(folder, layout)))


def shop(seed=0, users=90, items=40):
    """With a hub, parallel edges, loops, weights of 0, tied times and every kind of column."""
    rng = np.random.default_rng(seed)

    def edges(sources, destinations, count):
        src, dst = rng.integers(0, sources, count), rng.integers(0, destinations, count)
        dst[::4] = 1
        weights = rng.random(count) * (rng.random(count) > 0.1)
        return {"src": src, "dst": dst, "weight": weights, "time": rng.integers(0, 30, count)}

    rates, follows = edges(users, items, 500), edges(users, users, 400)
    rates["dst"], follows["dst"] = rates["dst"] * 1000 - 7, [f"u{n}" for n in follows["dst"]]
    for table in (rates, follows):
        table["src"] = [f"u{n}" for n in table["src"]]
    nodes = {
        "user": {
            "id": [f"u{n}" for n in range(users)],
            "age": rng.random(users),
            "label": rng.choice(["a", "b", "c"], users),
            "city": rng.choice(["Oslo", "北京", None], users),
            "time": rng.integers(0, 20, users),
        },
        "item": {
            "id": np.arange(items) * 1000 - 7,
            "price": rng.random(items),
            "size": rng.random(items),
        },
    }
    graph = ew.from_tables(
        {name: pa.table(table) for name, table in nodes.items()},
        {RATES: pa.table(rates), FOLLOWS: pa.table(follows)},
        time="time",
        undirected=True,
    )
    graph["item"].picture = torch.randn(items, 2, 3).bfloat16()
    return graph


def plain(seed=0, nodes=200, edges=1500):
    generator = torch.Generator().manual_seed(seed)
    columns = {"x": torch.randn(nodes, 5, generator=generator), "y": torch.arange(nodes) % 3}
    edge_index = torch.randint(nodes - 5, (2, edges), generator=generator)
    return ew.Graph(
        edge_index,
        nodes,
        columns,
        {"w": torch.rand(edges, generator=generator) * (torch.arange(edges) % 7 > 0)},
    )


def contents(batch):
    """All that a user can read."""
    found = {}
    for key, part in (batch.node_sets | batch.relations).items():
        attached = {name: value for name, value in vars(part).items() if name not in part._FIELDS}
        for name, value in {**part.data, **attached}.items():
            found[key, name] = value.tolist() if hasattr(value, "tolist") else value
    for key, relation in batch.relations.items():
        found[key, "edge_index"] = relation.edge_index.tolist()
    return found


def assert_identical(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        assert contents(one) == contents(other)


def graph_learn_results(graph):
    gl.set_seed(3)
    g, found = gl.Graph(graph), []

    def note(values):
        names = "weights", "labels", "timestamps", "int_attrs", "float_attrs", "string_attrs"
        names += ("ids", "edge_ids", "src_ids", "dst_ids", "offsets")
        found.append([np.asarray(getattr(values, name, None)).tolist() for name in names])

    users = [f"u{n % 95}" for n in range(600)]
    for strategy in (
        "random",
        "random_without_replacement",
        "topk",
        "edge_weight",
        "in_degree",
        "full",
    ):
        layers = g.neighbor_sampler(["rates", "rev_rates"], [3, 1], strategy).get(users)
        for hop in (1, 2):
            note(layers.layer_nodes(hop))
            note(layers.layer_edges(hop))
    for strategy in ("random", "in_degree"):
        note(g.negative_sampler("rates", 2, strategy).get(users[:90]))
    note(g.get_edges("follows", users[:90], ["u1"] * 90))
    note(g.edge_sampler("rates", 50, "shuffle").get())
    note(g.node_sampler("rates", 30, node_from=gl.EDGE_DST).get())
    return found, g.out_degrees(users, "rates").tolist()
