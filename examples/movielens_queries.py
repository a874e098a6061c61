"""Queries MovieLens by its own ids through Graph-Learn's interface, with no PyTorch.

    python movielens_queries.py FOLDER [--user 15]

FOLDER holds ml-latest-small, from grouplens.org. The script looks up a user's best-rated films,
recommends those that their other fans rate best, and makes a training batch of fixed shapes.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import edgewise as ew
import edgewise.graphlearn as gl


def load(folder):
    warnings.filterwarnings("ignore", "node type 'user' has no table")
    graph = ew.from_tables(
        {"movie": folder / "movies.csv"},
        {("user", "rates", "movie"): folder / "ratings.csv"},
        time=["timestamp"],
    )
    ratings = graph["rates"]
    ratings.edge_weight = ratings.data.column("edge_attr").numpy()[:, 0]
    del ratings.data["timestamp"]  # so that "topk" means the best rated, and not the oldest
    return gl.Graph(graph.to_undirected())


def show(title, movies):
    print(title)
    for movie, (name, genres) in zip(
        movies.ids.ravel(), movies.string_attrs.reshape(-1, 2), strict=True
    ):
        print(f"  {movie:>6}  {name}  [{genres}]")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--user", type=int, default=15)
    args = parser.parse_args()
    gl.set_seed(0)
    g, user = load(args.folder), np.array([args.user])
    g.get_topology().print_all()
    print(g.get_stats())

    show(
        f"User {args.user} liked:", g.neighbor_sampler("rates", 5, "topk").get(user).layer_nodes(1)
    )
    path = ["rates", "rates_reverse", "rates"]
    reached = g.neighbor_sampler(path, [20, 20, 20], "edge_weight").get(user).layer_nodes(3).ids
    rated = g.neighbor_sampler("rates", 0, "full").get(user).layer_nodes(1).ids
    movies, visits = np.unique(reached[~np.isin(reached, rated)], return_counts=True)
    show("Recommended:", g.get_nodes("movie", movies[np.argsort(-visits, kind="stable")[:5]]))

    links = g.edge_sampler("rates", 512, "shuffle").get()
    layers = g.neighbor_sampler(path[:2], [10, 5]).get(links.src_ids)
    negatives = g.negative_sampler("rates", 4, "in_degree").get(links.src_ids)
    print(
        "A batch:", links.weights.shape, layers.layer_size(1), layers.layer_size(2), negatives.shape
    )


if __name__ == "__main__":
    main()
