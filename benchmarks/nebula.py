"""What fetching vertices from NebulaGraph costs the client: ours, and nebula3-python alone.

    python nebula.py [--rows 100000] [--columns 128] [--sides SIDE...]

Each side turns shuffled string ids into a float32 matrix in their order, which is then checked. The
properties are doubles, and the rows of each reply are shuffled. Another process serves replies
that it encoded during a warm-up. CPU time is the client's alone, with the kernel's work for it.
"""

import argparse
import contextlib
import gc
import statistics
import tempfile
import time
import warnings

import numpy as np
from nebula3.gclient.net.Connection import Connection

import edgewise as ew
import nebula_server
from edgewise.nebula import replies
from nebula_server import TAG

IDS_PER_FETCH = 8192
SECONDS_PER_SIDE = 3


def pieces(ids):
    return ((at, ids[at : at + IDS_PER_FETCH]) for at in range(0, len(ids), IDS_PER_FETCH))


def statement(ids, columns):
    vids, terms = '","'.join(ids), ",".join(f"`{TAG}`.`{column}`" for column in columns)
    return f'FETCH PROP ON `{TAG}` "{vids}" YIELD id(vertex),{terms}'.encode()


@contextlib.contextmanager
def logged_in(port):
    with contextlib.closing(Connection()) as connection:
        connection.open("127.0.0.1", port, 60_000)
        yield connection, connection.authenticate("root", "").get_session_id()


@contextlib.contextmanager
def client_alone(port, ids, columns):
    """At its fastest: the raw Thrift objects with no ValueWrapper, and no garbage collection."""

    def fetch():
        x = np.empty((len(ids), len(columns)), np.float32)
        for start, some in pieces(ids):
            places = {vid.encode(): place for place, vid in enumerate(some, start)}
            for row in connection.execute(login, statement(some, columns)).data.rows:
                vid, *values = [cell.value for cell in row.values]
                x[places[vid]] = values
        return x

    with logged_in(port) as (connection, login):
        for _, some in pieces(ids):  # warms the server up, without a minute of decoding
            replies.execute(
                connection, login, statement(some, columns), [None] * (1 + len(columns))
            )
        gc.disable()
        yield fetch
        gc.enable()


@contextlib.contextmanager
def remote_features(port, ids, columns):
    """As a batch reads them from a snapshot, with the cache turned off."""
    source = ew.nebula.Source(f"nebula://127.0.0.1:{port}/papers?route=graphd", password="")
    with source, tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        graph = source.snapshot(f"{folder}/g.ew", "remote", cache_size=0, progress=False)

        def fetch():
            return graph.subgraph(graph.index_of(ids)).x.numpy()

        fetch()
        yield fetch


SIDES = {"edgewise": remote_features, "nebula3-python": client_alone}


def cpu_and_wall_ms(fetch, expected):
    cpu, wall = [], []
    while sum(wall) < SECONDS_PER_SIDE:
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        x = fetch()
        cpu.append(time.process_time() - cpu_start)
        wall.append(time.perf_counter() - wall_start)
        if not np.array_equal(x, expected):
            raise SystemExit("the fetched matrix is wrong")
    return 1e3 * statistics.median(cpu), 1e3 * statistics.median(wall)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=128)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    args = parser.parse_args()
    order = np.random.default_rng(1).permutation(args.rows)
    ids = [nebula_server.vid(number) for number in order]
    columns = [f"f{at}" for at in range(args.columns)]
    expected = nebula_server.features(args.rows, args.columns)[order].astype(np.float32)
    first = None
    with nebula_server.running(args.rows, args.columns) as port:
        for side in args.sides:
            with SIDES[side](port, ids, columns) as fetch:
                cpu, wall = cpu_and_wall_ms(fetch, expected)
            first = first or (cpu, wall)
            print(
                f"{side:<16} CPU {cpu:9.2f} ms ({cpu / first[0]:.1f}x)  "
                f"wall {wall:9.2f} ms ({wall / first[1]:.1f}x)"
            )


if __name__ == "__main__":
    main()
