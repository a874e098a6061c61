"""Recommends films from MovieLens's earlier ratings, and is scored on the latest tenth.

    python movielens.py FOLDER [--epochs 8] [--seed 0]

FOLDER holds the ratings.csv of ml-latest-small, from grouplens.org. Neither users nor
films have features, so each gets a learned vector. The rival is the list of the most rated films.
"""

import argparse
import copy
from pathlib import Path

import torch
import torch.nn.functional as F

import edgewise as ew

RATES = ("user", "rates", "movie")
WIDTH, TOP = 64, 10


class Recommender(torch.nn.Module):
    def __init__(self, g):
        super().__init__()
        self.vectors = torch.nn.ParameterDict(
            {name: 0.1 * torch.randn(g[name].num_nodes, WIDTH) for name in g.node_types}
        )
        self.sage = ew.nn.GraphSAGE(WIDTH, WIDTH, num_layers=2, metadata=g.metadata())
        # Whoever has no rating in training is known by the ratings that come later.
        self.known = {"user": g[RATES].out_degrees() > 0, "movie": g[RATES].in_degrees() > 0}

    def forward(self, g):
        """Vectors whose dot product is 8 times a cosine: for a batch's seeds, or for everyone."""
        x = {}
        for name, vectors in self.vectors.items():
            nodes = g[name].n_id if self.training else torch.arange(len(vectors))
            shown = F.dropout(self.known[name][nodes, None].float(), 0.1, self.training)
            x[name] = F.embedding(nodes, vectors) * shown
        out = self.sage(x, g)
        return 8 * F.normalize(out["user"]), F.normalize(out["movie"])


def train_epoch(model, optimizer, loader, counts):
    for batch in loader:
        users, movies = model.train()(batch)
        choices = torch.column_stack([batch["movie"].dst_pos_index, batch["movie"].dst_neg_index])
        seen_by = counts[batch["movie"].n_id[choices]]
        seen_by[:, 0] -= 1  # the batch's own ratings are hidden
        own = F.embedding(batch["user"].src_index, users)
        scores = F.embedding(choices, movies).bmm(own[:, :, None])[:, :, 0] + seen_by.log1p()
        optimizer.zero_grad()
        (-scores.log_softmax(1)[:, 0].mean()).backward()
        optimizer.step()


@torch.no_grad()
def hits(model, split, g):
    """For the model and for popularity: whether each held-out rating's film is among the best of
    those that its user never rated. Then whether that user had rated before."""
    past, (user, movie) = split.graph[RATES], split.edge_label_index
    users, movies = model.eval()(split.graph)
    returning = past.out_degrees() > 0
    popularity = past.in_degrees().log1p().expand(len(users), -1)
    found = []
    for scores in ((users * returning[:, None]) @ movies.T + popularity, popularity):
        unrated = scores.index_put(tuple(g[RATES].edge_index), torch.tensor(-torch.inf))
        found.append((scores[user, movie] > unrated.topk(TOP).values[user, -1]).float())
    return *found, returning[user]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)

    g = ew.from_tables(edges={RATES: args.folder / "ratings.csv"}, undirected=True)
    train, val, test = ew.split_links(g, RATES, time_attr="timestamp")
    loader = ew.LinkNeighborLoader(
        train.graph,
        [10, 10],
        edge_label_index=(RATES, train.edge_label_index),
        neg_sampling={"mode": "triplet", "amount": 20},
        batch_size=2048,
        shuffle=True,
    )
    model = Recommender(train.graph)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    outcomes = []
    for epoch in range(1, args.epochs + 1):
        train_epoch(model, optimizer, loader, train.graph[RATES].in_degrees())
        outcomes.append((float(hits(model, val, g)[0].mean()), copy.deepcopy(model.state_dict())))
        print(f"Epoch {epoch}: validation hits@{TOP} {outcomes[-1][0]:.1%}")
    model.load_state_dict(max(outcomes, key=lambda outcome: outcome[0])[1])

    ours, popular, returning = hits(model, test, g)
    for title, chosen in (("all users", slice(None)), ("returning users", returning)):
        print(
            f"Test hits@{TOP} on {len(ours[chosen]):,} ratings by {title}: "
            f"model {ours[chosen].mean():.1%}, popularity {popular[chosen].mean():.1%}"
        )


if __name__ == "__main__":
    main()
