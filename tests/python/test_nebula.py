"""Reading NebulaGraph: the schema, scans by both routes, and rows by id."""

import datetime
import warnings

import pyarrow as pa
import pytest

import edgewise as ew
from edgewise.databases.source import EdgeTable, NodeTable
from edgewise.nebula import Source, storaged
from nebula_cases import (
    AUTHORS,
    KNOWS,
    MISSES,
    PEOPLE,
    PERSON_IDS,
    ROUTES,
    fetched,
    quoted,
    rows_of,
    table_of,
)

pytest_plugins = ["nebula_fixtures"]
pytestmark = [pytest.mark.usefixtures("nebula"), pytest.mark.filterwarnings(MISSES)]
by_route = pytest.mark.parametrize("route", ROUTES)

MOMENT = datetime.datetime(2024, 2, 29, 23, 59, 58, 123456)
TYPES = {
    "bool": (pa.bool_(), "true", True),
    "int8": (pa.int8(), "-128", -128),
    "int16": (pa.int16(), "32767", 32767),
    "int32": (pa.int32(), "-70000", -70000),
    "int64": (pa.int64(), "-9223372036854775808", -(2**63)),
    "float": (pa.float32(), "0.25", 0.25),
    "double": (pa.float64(), "0.1", 0.1),
    "string": (pa.string(), '""', ""),
    "fixed_string(4)": (pa.string(), '"图图"', "图"),
    "date": (pa.date32(), 'date("2024-02-29")', MOMENT.date()),
    "datetime": (pa.timestamp("us"), f'datetime("{MOMENT.isoformat()}+00:00")', MOMENT),
    "timestamp": (pa.timestamp("us"), "86401", datetime.datetime(1970, 1, 2, 0, 0, 1)),
    "time": (None, 'time("12:00:00")', None),
    "duration": (None, "NULL", None),
}
ODD_TEXT = ['a"b', "it's", "back\\slash\\", "\\u0041", "two\nlines", "\t\r\x01", "姚明", "", "null"]
ODD_TEXT += ['" YIELD 1; DROP TAG t; #', "/* c */", "12345678"]


def test_the_schema_lists_tags_and_edge_types(people):
    person = NodeTable("person", pa.string(), {"age": pa.int64(), "score": pa.float64()})
    assert people.source().schema() == (
        [NodeTable("author", pa.string(), {}), person],
        [EdgeTable("knows", None, {"since": pa.int64()}, ranked=True)],
    )


@by_route
def test_scans_give_each_row_once(people, route, monkeypatch):
    monkeypatch.setattr(storaged, "CELLS_PER_PAGE", 12)
    with people.source(route=route) as source:
        (author, person), (knows,) = source.schema()
        assert rows_of(source.scan_nodes(person, ["age", "score"])) == PEOPLE
        assert rows_of(source.scan_nodes(person, ["score"])) == [row[::2] for row in PEOPLE]
        assert rows_of(source.scan_nodes(person, [])) == [row[:1] for row in PEOPLE]
        assert rows_of(source.scan_nodes(author, [])) == sorted(AUTHORS)
        assert rows_of(source.scan_edges(knows, ["since"])) == KNOWS
        assert rows_of(source.scan_edges(knows, [])) == [row[:3] for row in KNOWS]


@by_route
def test_types_and_nulls(cluster, route):
    names = [f"p{place}" for place in range(len(TYPES))]
    definitions = ", ".join(map(" ".join, zip(names, TYPES, strict=True)))
    space = cluster.create(f"CREATE TAG t({definitions}); CREATE TAG unused(a int)", "INT64")
    values = ", ".join(text for _, text, _ in TYPES.values())
    space.run(f"INSERT VERTEX t({', '.join(names)}) VALUES -9223372036854775808:({values})")
    space.insert("t", [], [[2**63 - 1]])
    source = space.source(route=route)
    table, unused = source.schema().nodes
    kinds = [kind for kind, _, _ in TYPES.values()]
    assert (table.id_type, list(table.properties.values())) == (pa.int64(), kinds)
    expected = [(-(2**63), *(v for _, _, v in TYPES.values()))[:-2], (2**63 - 1, *[None] * 12)]
    batches = list(source.scan_nodes(table, names[:-2]))
    assert rows_of(batches) == expected
    assert all(batch.schema.types[1:] == kinds[:-2] for batch in batches)
    assert fetched(source, table, [2**63 - 1, 0, -(2**63)], names[:-2]) == expected
    assert rows_of(source.scan_nodes(unused, ["a"])) == []
    with pytest.raises(ValueError, match="'p12' of t cannot be read"):
        list(source.scan_nodes(table, ["p12"]))
    with pytest.raises(ew.NotFoundError, match="t has no property 'q'"):
        fetched(source, table, [0], ["q"])


@by_route
def test_odd_ids_and_names_stay_data(cluster, route):
    tag, edge, columns = '球员 `x` "y"', "order", ["Data", "a\\b", "from", "new\nline"]
    definitions = ", ".join(f"{quoted(name)} string" for name in columns)
    schema = f"CREATE TAG {quoted(tag)}({definitions}); CREATE EDGE `order`(`to` string)"
    space = cluster.create(schema, suffix=" 图/@?")
    rows = sorted((text, *[text] * 4) for text in ODD_TEXT)
    edges = sorted((text, ODD_TEXT[0], 0, text) for text in ODD_TEXT)
    space.insert(tag, columns, rows)
    space.connect(edge, ["to"], edges)
    source = Source.from_address(space.source(route=route).address)
    table = table_of(source, tag)
    assert rows_of(source.scan_nodes(table, columns)) == rows
    assert fetched(source, table, ODD_TEXT, columns) == rows
    assert rows_of(source.scan_edges(table_of(source, edge), ["to"])) == edges


def test_fetch_gives_only_the_vertices_that_have_the_tag(people):
    source = people.source()
    author, person = source.schema().nodes
    ids = ["p07", "a1", "nobody", "p03", "x" * 33, "图" * 11, "p04\0", None]
    assert fetched(source, person, ids, ["age", "score"]) == [PEOPLE[3], PEOPLE[7]]
    assert fetched(source, person, ids, ["age"]) == [("p03", 3), ("p07", None)]
    assert fetched(source, person, ids, []) == [("p03",), ("p07",)]
    assert fetched(source, author, ids, []) == [("a1",), ("p03",)]
    assert fetched(source, person, ["x" * 33], ["age"]) == []


def test_fetch_is_one_request_and_none_for_no_ids(people, standin):
    person = table_of(people.source(), "person")
    source = people.source()
    standin.requests.clear()
    assert fetched(source, person, [], ["age"]) == []
    assert standin.requests == []
    assert fetched(source, person, PERSON_IDS, ["age", "score"]) == PEOPLE
    verbs = [request.text.split()[0] for request in standin.requests]
    assert verbs == ["authenticate", "USE", "DESCRIBE", "FETCH"]


def test_fetch_is_split_under_the_default_limit(cluster):
    space = cluster.create("CREATE TAG t(n int)", "FIXED_STRING(1000)")
    ids = [f"{n:01000}" for n in range(4300)]
    rows = [(ids[n], n) for n in (0, 4181, 4182, 4299)]
    space.insert("t", ["n"], rows)
    source = space.source()
    assert fetched(source, table_of(source, "t"), ids, ["n"]) == rows
    if cluster.standin:
        first, _ = cluster.standin.sent("FETCH")
        assert 4_193_000 < len(first) <= 4_194_304


def test_fetch_learns_a_lower_limit(people, standin):
    source = people.source()
    person = table_of(source, "person")
    standin.limits.query_bytes = 200
    for _ in range(2):
        assert fetched(source, person, PERSON_IDS, ["age", "score"]) == PEOPLE
    assert sum(len(text) > 200 for text in standin.sent("FETCH")) == 1
    standin.limits.query_bytes = 20
    with pytest.raises(ew.DatabaseError, match="too large"):
        fetched(source, person, PERSON_IDS, ["age"])


@by_route
def test_a_scan_of_ids_asks_for_no_property(people, standin, route):
    source = people.source(route=route)
    (_, person), (knows,) = source.schema()
    standin.requests.clear()
    assert len(rows_of(source.scan_nodes(person, []))) == len(PEOPLE)
    assert len(rows_of(source.scan_edges(knows, []))) == len(KNOWS)
    if route == "storaged":
        assert set(standin.sent("scan")) == {"scanVertex _vid", "scanEdge _src,_dst,_rank"}
    else:
        assert standin.sent("scan") + standin.sent("list") + standin.sent("FETCH") == []


@by_route
def test_a_table_that_has_changed_is_an_error_and_not_empty(people, route):
    source = people.source(route=route, schema_wait=0)
    (_, person), (knows,) = source.schema()
    gone = {"gone": pa.int64()}
    with pytest.raises(ew.DatabaseError, match=r"gone|lacks the tag or a property"):
        list(source.scan_nodes(person._replace(properties=gone), ["gone"]))
    with pytest.raises(ew.DatabaseError, match=r"gone|PROP_NOT_FOUND"):
        list(source.scan_edges(knows._replace(properties=gone), ["gone"]))
    with pytest.raises((ew.DatabaseError, ew.NotFoundError), match="gone"):
        list(source.scan_nodes(person._replace(name="gone"), []))


def test_a_scan_waits_for_storaged_to_learn_a_new_property(own_people, standin):
    own_people.run("ALTER TAG person ADD (height int DEFAULT 3)")
    source = own_people.source(route="storaged")
    person = table_of(source, "person")
    standin.limits.schema_lag = 10
    own_people.run("ALTER TAG person ADD (weight int)")
    person.properties["weight"] = pa.int64()
    rows = rows_of(source.scan_nodes(person, ["height", "weight"]))
    assert rows == [(vid, 3, None) for vid in PERSON_IDS]


def test_a_space_that_does_not_exist_is_named(people):
    with pytest.raises(ew.DatabaseError, match="SpaceNotFound"):
        Source(people.address.replace(people.name, people.name + "_not")).schema()


def test_storaged_is_used_where_it_can_be_reached(people, standin):
    standin.hides_behind_names = False
    source = Source(people.address.partition("?")[0])
    with warnings.catch_warnings(action="error"):
        assert rows_of(source.scan_edges(table_of(source, "knows"), ["since"])) == KNOWS
    assert standin.sent("GO") == []


@pytest.mark.parametrize("daemon", ["metad", "storaged1"])
def test_graphd_is_used_where_the_others_cannot_be_reached(people, standin, closed_port, daemon):
    translation = {
        old: closed_port if old.startswith(daemon) else new
        for old, new in standin.translation.items()
    }
    source = people.source(translate=translation)
    knows = table_of(source, "knows")
    with pytest.warns(UserWarning, match=f"{closed_port} cannot be reached.*dangling edges"):
        assert rows_of(source.scan_edges(knows, ["since"])) == KNOWS
    assert standin.sent("scan") == []
    with pytest.raises(ew.DatabaseError, match=r"cannot be reached.*`translate`"):
        list(people.source(translate=translation, route="storaged").scan_edges(knows, []))


def test_the_first_metad_that_answers_leads_to_the_leader(people, standin, closed_port):
    follower = standin.daemons["metad"][1 - standin.meta_leader]
    source = people.source(route="storaged", meta=[closed_port, f"127.0.0.1:{follower.port}"])
    assert rows_of(source.scan_nodes(table_of(source, "author"), [])) == sorted(AUTHORS)
    assert (standin.sent("SHOW META"), len(standin.sent("listSpaces"))) == ([], 2)


def test_the_metad_of_another_cluster_is_not_believed(people, standin, own_ports):
    other = type(standin)()
    own_ports.add(port := other.daemons["metad"][0].port)
    source = people.source(route="storaged", meta=f"127.0.0.1:{port}")
    with pytest.raises(ew.DatabaseError, match="another cluster"):
        list(source.scan_nodes(table_of(source, "author"), []))
    other.close()


def test_graphd_before_version_3_5_is_given_a_limit(people, standin):
    standin.limits.match_needs_limit = True
    source = people.source(route="graphd")
    assert rows_of(source.scan_nodes(table_of(source, "person"), ["age", "score"])) == PEOPLE


def test_graphd_warns_of_an_index_that_may_be_stale(own_people):
    own_people.run("CREATE TAG INDEX by_id ON person()")
    source = own_people.source(route="graphd")
    author, person = source.schema().nodes
    with pytest.warns(UserWarning, match="vertices of person by its index.*REBUILD"):
        list(source.scan_nodes(person, []))
    with warnings.catch_warnings(action="error"):
        assert rows_of(source.scan_nodes(author, [])) == sorted(AUTHORS)
