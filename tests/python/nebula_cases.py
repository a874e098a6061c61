"""What the NebulaGraph tests share: spaces that are filled and read with the plain client."""

import csv
import json
import re
import time
import uuid
from urllib.parse import quote, urlsplit

import pyarrow as pa
from nebula3.Config import Config
from nebula3.gclient.net import ConnectionPool

from edgewise.nebula import Source
from real_data import data_folder

ROUTES = ["storaged", "graphd"]
MISSES = "ignore:reading through graphd"
SPREAD_SECONDS = 90
_NOT_SPREAD = re.compile("not ?found|no schema found|unknown column", re.IGNORECASE)


def literal(value):
    """JSON's strings, numbers, booleans and null are nGQL's too."""
    return json.dumps(value, ensure_ascii=False)


def listed(values):
    return ", ".join(map(literal, values))


def quoted(name):
    return "`" + literal(name)[1:-1].replace("`", "\\`") + "`"


class Cluster:
    """A real one or the stand-in, at an address with no space."""

    def __init__(self, address, password, standin=None):
        self.url, self.password, self.standin = urlsplit(address), password, standin
        self.pool, config = ConnectionPool(), Config()
        config.timeout = 60_000
        self.pool.init([(self.url.hostname, self.url.port or 9669)], config)
        self.client = self.pool.get_session(self.url.username or "root", password)
        self.spaces = []

    def run(self, statement):
        """The rows as tuples. It waits for a new schema to spread."""
        deadline = time.monotonic() + SPREAD_SECONDS
        while not (result := self.client.execute(statement)).is_succeeded():
            assert _NOT_SPREAD.search(result.error_msg()), result.error_msg()
            assert time.monotonic() < deadline, result.error_msg()
            time.sleep(0 if self.standin else 1)
        rows = map(result.row_values, range(result.row_size()))
        return [tuple(None if value.is_null() else value.cast() for value in row) for row in rows]

    def create(self, schema, vid_type="FIXED_STRING(32)", suffix=""):
        space = Space(self, f"test_{uuid.uuid4().hex}{suffix}")
        options = f"partition_num=4, replica_factor=1, vid_type={vid_type}"
        self.run(f"CREATE SPACE {quoted(space.name)}({options})")
        self.spaces.append(space)
        space.run(schema)
        return space

    def close(self):
        for space in self.spaces:
            self.run(f"DROP SPACE IF EXISTS {quoted(space.name)}")
        self.client.release()
        self.pool.close()


class Space:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        self.address = cluster.url._replace(path=quote(name, safe="")).geturl()

    def source(self, **options):
        return Source(self.address, **options)

    def run(self, statement):
        self.cluster.run(f"USE {quoted(self.name)}")
        return self.cluster.run(statement)

    def insert(self, tag, columns, rows):
        """Each row is a vid and its values."""
        values = ", ".join(f"{literal(vid)}:({listed(rest)})" for vid, *rest in rows)
        self.run(f"INSERT VERTEX {quoted(tag)}({', '.join(map(quoted, columns))}) VALUES {values}")

    def connect(self, edge, columns, rows):
        """Each row is two vids, a rank and its values."""
        values = ", ".join(
            f"{literal(src)}->{literal(dst)}@{rank}:({listed(rest)})"
            for src, dst, rank, *rest in rows
        )
        self.run(f"INSERT EDGE {quoted(edge)}({', '.join(map(quoted, columns))}) VALUES {values}")

    def properties(self, tag, vids):
        """By vid and name, for those that have the tag."""
        names = [row[0] for row in self.run(f"DESCRIBE TAG {quoted(tag)}")]
        terms = [f"{literal(tag)} IN tags(vertex) AS has", "id(vertex) AS v"]
        terms += [f"{quoted(tag)}.{quoted(name)} AS p{n}" for n, name in enumerate(names)]
        rows = self.run(f"FETCH PROP ON {quoted(tag)} {listed(vids)} YIELD {', '.join(terms)}")
        return {vid: dict(zip(names, rest, strict=True)) for has, vid, *rest in rows if has}


def table_of(source, name):
    schema = source.schema()
    return next(table for table in (*schema.nodes, *schema.edges) if table.name == name)


def rows_of(batches):
    """Sorted by their ids, which are distinct."""
    columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
    return sorted(row for batch in columns for row in zip(*batch, strict=True))


def fetched(source, table, ids, columns):
    return rows_of(source.fetch(table, pa.array(ids, table.id_type), columns))


def nba_file(name):
    """The properties' names and the rows. An edge has a rank, whether or not its file does."""
    with open(data_folder("nba") / f"{name}.csv", newline="") as file:
        header, *lines = filter(None, csv.reader(file))
    kinds = [int if title.endswith((":int", ":RANK")) else str for title in header]
    rows = [[kind(text) for kind, text in zip(kinds, line, strict=True)] for line in lines]
    if header[0].startswith(":SRC") and ":RANK" not in header:
        rows = [[*row[:2], 0, *row[2:]] for row in rows]
    return [re.split("[.:]", title)[1] for title in header if "." in title], list(map(tuple, rows))


# A made-up space. A third of the people are also authors, and three vertices are nothing else.
PEOPLE = [(f"p{n:02}", n if n % 7 else None, n / 4) for n in range(60)]
AUTHORS = [(vid,) for vid, *_ in PEOPLE[::3]] + [("a0",), ("a1",), ("a2",)]
KNOWS = sorted(
    (f"p{n:02}", f"p{n * 7 % 60:02}", rank, n + rank) for n in range(60) for rank in (-1, 0, 5)
)
PERSON_IDS = [vid for vid, *_ in PEOPLE]


def create_people(cluster):
    space = cluster.create(
        "CREATE TAG person(age int, score double); CREATE TAG author();CREATE EDGE knows(since int)"
    )
    space.insert("person", ["age", "score"], PEOPLE)
    space.insert("author", [], AUTHORS)
    space.connect("knows", ["since"], KNOWS)
    return space
