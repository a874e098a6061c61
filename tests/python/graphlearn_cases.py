"""One script for both Graph-Learn and Edgewise, whose results involve no random draw.

With graph-learn 1.1.0 installed, `python graphlearn_cases.py` writes graphlearn_results.json.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np

RESULTS = Path(__file__).resolve().with_name("graphlearn_results.json")
WORDS = ["", "a", "seven77", "exactly8", "Zürich 東京", "a longer one, with 2 blocks and a tail"]
BIG = 2**62 + 5


def write(folder, name, header, rows):
    path = Path(folder) / name
    lines = ["\t".join(header.split()), *("\t".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return str(path)


def shop(gl, folder):
    users = [
        (n * 7, n / 4, n % 3, f"{word}:{n - 2}:{n / 8}:{word[:1]}:{-n}")
        for n, word in enumerate(WORDS)
    ]
    items = [(BIG, "1.5|x,y;2.5"), (-4, "-3|z;0.25"), (0, "7|;8")]
    buys = [(7, BIG, 0.5, 1), (7, -4, 0.75, 0), (14, -4, 0.25, 2), (7, 99, 0.125, 3), (21, 0, 2, 4)]
    user_types = [("string", 1000003), "int", "float", "string", ("int", 2)]
    item_types = ["float", ("string", 9, True), "float"]
    g = gl.Graph()
    g.node(
        write(folder, "u", "id:int64 w:float l:int32 a:string", users),
        "user",
        gl.Decoder(weighted=True, labeled=True, attr_types=user_types),
    )
    g.node(
        write(folder, "i", "id:int64 a:string", items),
        "item",
        gl.Decoder(attr_types=item_types, attr_delimiter="|;"),
    )
    g.edge(
        write(folder, "b", "s:int64 d:int64 w:float l:int32", buys),
        ("user", "item", "buy"),
        gl.Decoder(weighted=True, labeled=True),
        directed=False,
    )
    g.edge(
        write(folder, "k", "s:int64 d:int64", [(7, 14), (14, 14), (7, 0)]),
        ("user", "user", "know"),
        gl.Decoder(),
    )
    return g.init()


def read(values, name):
    try:
        return getattr(values, name)
    except NotImplementedError:  # Graph-Learn, for some properties that the decoder lacks
        return None


def described(values, *names):
    arrays = {
        name: read(values, name)
        for name in (*names, "weights", "labels", "int_attrs", "float_attrs", "string_attrs")
    }
    return {
        name: None
        if array is None
        else [array.dtype.kind, array.dtype.itemsize * (array.dtype.kind != "U"), array.tolist()]
        for name, array in arrays.items()
    }


def results(gl, folder):
    g, seeds, found = shop(gl, folder), np.array([7, 14, 28, 555]), {}
    found["users"] = described(g.get_nodes("user", np.arange(0, 56, 7).reshape(2, 4)), "ids")
    found["items"] = described(g.get_nodes("item", np.array([BIG, 99, -4, 0])), "ids")
    found["degrees"] = [g.out_degrees(seeds, name).tolist() for name in ("buy", "know")]
    found["in order"] = described(g.edge_sampler("buy", 4).get(), "src_ids", "dst_ids", "edge_ids")
    found["sources"] = g.node_sampler("buy", 9, node_from=gl.EDGE_SRC).get().ids.tolist()
    for strategy, path in ("topk", ["buy", "buy_reverse"]), ("full", ["know", "buy"]):
        layers = g.neighbor_sampler(path, [4, 2], strategy).get(seeds)
        for hop in 1, 2:
            nodes, edges = layers.layer_nodes(hop), layers.layer_edges(hop)
            found[f"{strategy} {hop}"] = [
                described(nodes, "ids"),
                described(edges, "src_ids", "dst_ids", "edge_ids"),
                list(edges.type),
            ]
            if strategy == "full":
                found[f"sparse {hop}"] = [
                    np.array(part).tolist() for part in (nodes.offsets, nodes.indices)
                ]
    return found


if __name__ == "__main__":
    import graphlearn

    graphlearn.set_inter_threadnum(1)  # or its edge ids vary from run to run
    graphlearn.set_intra_threadnum(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        rows = (
            f"{json.dumps(k)}: {json.dumps(v)}" for k, v in results(graphlearn, scratch).items()
        )
        RESULTS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    os._exit(0)  # its threads would keep it waiting
