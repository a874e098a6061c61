"""Writes the demo's tables: `python examples/demo_tables.py FOLDER`.

Customers of an invented shop refer their friends. Some have told the shop what their main interest
is, and the task is to find the others'. A customer's own spending says little about it, but
friends tend to share an interest, so the referrals say much more.
"""

import argparse
from pathlib import Path

import duckdb
import numpy as np

CUSTOMERS = 20_000
REFERRALS = 120_000
INTERESTS = np.array(["books", "cooking", "gaming", "garden", "sports"], object)
LABELLED_SHARE = 0.3
LIKE_MINDED_SHARE = 0.8


def customers(rng: np.random.Generator, ids: np.ndarray, interest: np.ndarray) -> dict:
    labelled = rng.random(CUSTOMERS) < LABELLED_SHARE
    table = {
        "id": ids,
        "label": np.where(labelled, INTERESTS[interest], None),
        "city": rng.choice(np.array(["Lagos", "Lima", "Lyon", "Osaka", "Pune"], object), CUSTOMERS),
        "age": rng.normal(np.array([44, 41, 33, 48, 36])[interest], 13).clip(18, 90).astype(int),
        "orders": rng.poisson(6, CUSTOMERS),
        "newsletter": rng.integers(0, 2, CUSTOMERS),
    }
    for number, name in enumerate(INTERESTS):
        table[f"spent_on_{name}"] = rng.lognormal(3.5 + 0.45 * (interest == number), 0.5).round(2)
    return table


def referrals(rng: np.random.Generator, ids: np.ndarray, interest: np.ndarray) -> dict:
    activity = rng.lognormal(0, 0.8, CUSTOMERS)
    referrer = rng.choice(CUSTOMERS, REFERRALS, p=activity / activity.sum())
    like_minded = rng.random(REFERRALS) < LIKE_MINDED_SHARE
    group = np.where(like_minded, interest[referrer], rng.integers(0, len(INTERESTS), REFERRALS))
    sizes = np.bincount(interest)
    starts = np.cumsum(sizes) - sizes
    friend = np.argsort(interest, kind="stable")[starts[group] + rng.integers(0, sizes[group])]
    pairs = np.unique(np.stack([referrer, friend])[:, referrer != friend], axis=1)
    return {"src": ids[pairs[0]], "dst": ids[pairs[1]]}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the demo's nodes.csv and edges.csv.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    numbers = rng.choice(1_000_000, CUSTOMERS, replace=False)
    ids = np.char.mod("C%06d", numbers).astype(object)
    interest = rng.integers(0, len(INTERESTS), CUSTOMERS)
    for name, make in (("nodes.csv", customers), ("edges.csv", referrals)):
        duckdb.register("generated", make(rng, ids, interest))
        duckdb.table("generated").write_csv(str(folder.resolve() / name))
        print(f"Wrote {folder / name}")


if __name__ == "__main__":
    main()
