"""The server's rules that Edgewise relies on. On a real cluster, these check the stand-in."""

import pytest
from nebula3.common.ttypes import ErrorCode
from nebula3.mclient import MetaCache
from nebula3.sclient.GraphStorageClient import GraphStorageClient

from nebula_cases import KNOWS, PEOPLE, PERSON_IDS, listed

pytest_plugins = ["nebula_fixtures"]
pytestmark = pytest.mark.usefixtures("nebula")

SYNTAX, SEMANTIC = ErrorCode.E_SYNTAX_ERROR, ErrorCode.E_SEMANTIC_ERROR
EXECUTION = ErrorCode.E_EXECUTION_ERROR
YIELD = "YIELD id(vertex) AS v"
REFUSED = {
    "no vids": (f"FETCH PROP ON person {YIELD}", SYNTAX),
    "raw newline": (f'FETCH PROP ON person "a\nb" {YIELD}', SYNTAX),
    "reserved word": (f'FETCH PROP ON order "a" {YIELD}', SYNTAX),
    "dot in a name": (f'FETCH PROP ON `a.b` "a" {YIELD}', SYNTAX),
    "too large": (f'FETCH PROP ON person "{"a" * 2**22}" {YIELD}', SYNTAX),
    "too many": (";".join(["SHOW TAGS"] * 513), SEMANTIC),
    "no yield": ('FETCH PROP ON person "a"', SEMANTIC),
    "integer vid": (f"FETCH PROP ON person 1 {YIELD}", SEMANTIC),
    "unknown property": ('FETCH PROP ON person "a" YIELD person.height AS h', SEMANTIC),
    "unknown tag": (f'FETCH PROP ON planet "a" {YIELD}', EXECUTION),
    "long vid": (f'FETCH PROP ON person "p01", "{"a" * 33}" {YIELD}', EXECUTION),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(people, cluster, case):
    statement, code = REFUSED[case]
    people.run("SHOW TAGS")
    assert cluster.client.execute(statement).error_code() == code


def test_escapes(people):
    vids = r""" "\u007001", '\p02', "p0\63", "\x7004" /* , "p05" */ """
    assert sorted(people.run(f"FETCH PROP ON person {vids} {YIELD}")) == [
        ("p01",),
        ("p02",),
        ("p03",),
    ]


def test_a_vertex_with_other_tags_is_empty_and_not_null(people, cluster):
    people.run("SHOW TAGS")
    result = cluster.client.execute(f'FETCH PROP ON person "a0","p07","x" {YIELD}, person.age AS a')
    ages = {vid.cast(): age for vid, age in map(result.row_values, range(result.row_size()))}
    assert {vid: (age.is_empty(), age.is_null()) for vid, age in ages.items()} == {
        "a0": (True, False),
        "p07": (False, True),
    }


def test_insert_resets_the_rest_of_a_row_and_upsert_does_not(own_people):
    own_people.insert("person", ["age"], [["p01", 5]])
    own_people.run('UPSERT VERTEX ON person "p02" SET age = 5')
    assert own_people.properties("person", ["p01", "p02"]) == {
        "p01": {"age": 5, "score": None},
        "p02": {"age": 5, "score": 0.5},
    }


def test_the_stand_in_shuffles_rows(people, standin):
    vids = [vid for (vid,) in people.run(f"FETCH PROP ON person {listed(PERSON_IDS)} {YIELD}")]
    assert vids != sorted(vids) == PERSON_IDS


def test_the_clients_own_scanner_reads_the_stand_in(people, standin):
    standin.hides_behind_names = False
    metad = MetaCache(standin.advertised("metad"), 10_000)
    client = GraphStorageClient(metad, time_out=10_000)

    def rows(pages):
        while pages.has_next():
            yield from pages.next() or []

    vertices = rows(client.scan_vertex(people.name, "person", ["score"], limit=7))
    found = [(row.get_id().cast(), row.get_prop_values()[-1].cast()) for row in vertices]
    assert sorted(found) == [row[::2] for row in PEOPLE]
    edges = rows(client.scan_edge(people.name, "knows", limit=7))
    found = [(row.get_src_id().cast(), row.get_dst_id().cast(), row.get_ranking()) for row in edges]
    assert sorted(found) == [row[:3] for row in KNOWS]
    client.close()
    metad.close()
