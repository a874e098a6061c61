"""Addresses, passwords, and logins across threads and processes."""

import getpass
import io
import multiprocessing
import pickle
import shutil
import ssl
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler

import pytest

import edgewise as ew
from edgewise.nebula import Source
from edgewise.nebula.address import Host, parse
from nebula_cases import PEOPLE, PERSON_IDS, fetched, rows_of, table_of
from nebula_standin import StandIn

pytest_plugins = ["nebula_fixtures"]
pytestmark = pytest.mark.usefixtures("nebula")

SECRET = "hunter2"


def test_every_setting_survives_the_address():
    source = Source(
        "nebula://a%40b@[::1]/%E5%9B%BE%20%2F?retries=3&timeout=1",
        timeout=2.5,
        route="graphd",
        meta=["m0", "m1:1"],
        translate={"s0:9779": "h:2", "s1": "h"},
        schema_wait=5,
        tls_ca="/a b&c.pem",
    )
    assert source.address == (
        "nebula://a%40b@[::1]:9669/%E5%9B%BE%20%2F?route=graphd&meta=m0:9559,m1:1"
        "&translate=s0:9779=h:2,s1=h&timeout=2.5&retries=3&schema_wait=5&tls_ca=/a%20b%26c.pem"
    )
    assert Source.from_address(source.address)._settings == source._settings
    assert repr(Source("nebula://h/s")) == "<Source nebula://root@h:9669/s>"


def test_advertised_addresses_are_translated():
    settings = parse("nebula://far/s?translate=s0:1=h:2,s0=other,s1=h:3", {})
    expected = {"s0:1": "h:2", "s0:7": "other:7", "s1:7": "h:3", "s2:7": "s2:7"}
    expected |= {"127.0.0.1:7": "far:7", "[::1]:7": "far:7", "127.rack:7": "127.rack:7"}
    assert {old: str(settings.reachable(Host.parse(old))) for old in expected} == expected


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("nebula://root:{}@h/s", "NEBULA_PASSWORD"),
        ("nebula://root:12/{}@h/s", "NEBULA_PASSWORD"),
        ("nebula://root:a@b?{}#@h/s", "NEBULA_PASSWORD"),
        ("nebula://h/s?password={}", "NEBULA_PASSWORD"),
        ("nebula://root:{}/s", "HOST:PORT"),
        ("nebula://h:70000/{}", "HOST:PORT"),
        ("nebula://{}", "USER@HOST:PORT/SPACE"),
        ("nebula://h/s?{0}={0}", "options .* are route"),
        ("nebula://h/s?route={}", "route must be one of"),
        ("nebula://h/s?timeout={}", "timeout must be"),
        ("nebula://h/{}?timeout=0", "timeout must be"),
        ("nebula://h/{}?retries=-1", "retries"),
        ("nebula://h/s?translate={}", "translate must be"),
        ("nebula://h/s?tls_key={}", "need tls_ca"),
    ],
)
def test_a_bad_address_is_refused_without_being_shown(address, words):
    with pytest.raises(ValueError, match=words) as caught:
        Source(address.format(SECRET))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_wrong_password_is_tried_once_and_not_shown(people, standin):
    with pytest.raises(ew.DatabaseError, match=r"BAD_USERNAME_PASSWORD.*NEBULA_PASSWORD") as caught:
        people.source(password=SECRET).schema()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert len(standin.sent("authenticate")) == 1


def test_a_given_password_is_kept_for_the_process_and_out_of_pickles(people, standin, monkeypatch):
    monkeypatch.delenv("NEBULA_PASSWORD")
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    source = people.source(password=standin.password)
    with pytest.raises(ew.DatabaseError, match="NEBULA_PASSWORD"):
        pickle.loads(pickle.dumps(source)).schema()
    schema, saved = pickle.loads(ForkingPickler.dumps(source)).schema(), pickle.dumps(source)
    assert standin.password.encode() not in saved + repr(source).encode()
    assert pickle.loads(saved).schema() == Source.from_address(source.address).schema() == schema


def test_a_terminal_is_asked_once_and_again_after_a_mistake(people, standin, monkeypatch):
    answers = [standin.password, "mistyped"]
    monkeypatch.delenv("NEBULA_PASSWORD")
    monkeypatch.setattr(sys, "stdin", type("Terminal", (), {"isatty": lambda _: True})())
    monkeypatch.setattr(getpass, "getpass", lambda prompt: answers.pop())
    source = people.source()
    assert len(answers) == 2
    with pytest.raises(ew.DatabaseError, match="BAD_USERNAME_PASSWORD"):
        source.schema()
    with ThreadPoolExecutor(4) as pool:
        schemas = list(pool.map(Source.schema, [source, people.source()] * 2))
    assert (answers, schemas) == ([], [schemas[0]] * 4)


def test_the_prompt_can_come_first_and_has_a_line_of_its_own(people, standin, monkeypatch):
    prompts = []
    monkeypatch.delenv("NEBULA_PASSWORD")
    monkeypatch.setattr(sys, "stdin", type("Terminal", (), {"isatty": lambda _: True})())
    monkeypatch.setattr(getpass, "getpass", lambda text: prompts.append(text) or standin.password)
    source = people.source()
    source.ask_for_secrets()
    assert [text[-2:] for text in prompts] == [":\n"]
    assert source.schema().nodes
    assert len(prompts) == 1


def check_own_rows(source, person, worker):
    """Each worker asks for rows and columns that no other does."""
    rows = PEOPLE[worker::4]
    column = 1 + worker % 2
    for count in range(1, len(rows)):
        found = fetched(
            source, person, PERSON_IDS[worker::4][:count], [("age", "score")[column - 1]]
        )
        assert found == [(row[0], row[column]) for row in rows[:count]]


def test_threads_get_their_own_replies(people):
    source = people.source()
    person = table_of(source, "person")
    with ThreadPoolExecutor(4) as pool:
        results = [pool.submit(check_own_rows, source, person, worker) for worker in range(4)]
    assert [result.exception() for result in results] == [None] * 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_log_in_and_out_for_themselves(people, cluster, method, monkeypatch):
    monkeypatch.delenv("NEBULA_PASSWORD")
    source = people.source(password=cluster.password)
    person, standin = table_of(source, "person"), cluster.standin
    if standin:
        parents = standin.requests[-1].login
        standin.requests.clear()
    process = multiprocessing.get_context(method).Process
    workers = [process(target=check_own_rows, args=(source, person, n)) for n in (1, 2)]
    for worker in workers:
        worker.start()
    check_own_rows(source, person, 0)
    for worker in workers:
        worker.join(60)
    assert [worker.exitcode for worker in workers] == [0, 0]
    check_own_rows(source, person, 3)
    if standin:
        assert len(standin.sent("authenticate")) == 2
        assert standin.ends(standin.logins_used() - {parents})
        assert parents in standin.logins


def test_a_worker_gets_a_variable_that_is_newer_than_the_fork_server(people, standin, monkeypatch):
    source = people.source()
    arguments = source, table_of(source, "person"), 1
    for password, code in [("mistyped", 1), (standin.password, 0)]:
        monkeypatch.setenv("NEBULA_PASSWORD", password)
        worker = multiprocessing.get_context("forkserver").Process(
            target=check_own_rows, args=arguments
        )
        worker.start()
        worker.join(60)
        assert worker.exitcode == code


def test_a_login_ends_with_its_thread_its_source_or_close(people, standin):
    source = people.source()
    thread = threading.Thread(target=source.schema)
    thread.start()
    thread.join()
    people.source().schema()
    assert standin.ends(standin.logins_used())
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            assert pool.submit(source.schema).result() == source.schema()
            standin.graphd.hang_up()
            source.close()
            assert standin.ends(standin.logins_used())
    assert len(standin.logins_used()) == 6


def test_a_login_ends_at_exit_and_not_with_a_forked_child(people, standin):
    script = """if True:
        import os, sys
        from edgewise.nebula import Source
        source = Source(sys.argv[1])
        source.schema()
        if os.fork() == 0:
            source.close()
            sys.exit()
        os.wait()
        source.schema()
    """
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", script, people.address],
        capture_output=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert len(standin.sent("authenticate")) == 1
    assert standin.ends(standin.logins_used())


def test_a_missing_client_names_the_extra():
    script = "import sys; sys.modules['nebula3'] = None; import edgewise.nebula"
    refused = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[nebula]"' in refused.stderr


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    options = ["-subj", "/CN=127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    return cert, key


@pytest.mark.skipif(shutil.which("openssl") is None, reason="openssl is not installed")
@pytest.mark.filterwarnings("ignore:ssl.:DeprecationWarning")
def test_tls_checks_both_ends_and_keeps_to_graphd(people, standin, own_ports, tmp_path):
    (server, server_key), (cert, key) = (certificate(tmp_path, end) for end in ("server", "client"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server, server_key)
    context.load_verify_locations(cert)
    context.verify_mode = ssl.CERT_REQUIRED
    secure = StandIn(context)
    secure.spaces, secure.time = standin.spaces, standin.time
    own_ports.add(secure.graphd.port)
    address = f"nebula://{secure.user}@127.0.0.1:{secure.graphd.port}/{people.name}"
    with Source(address, tls_ca=server, tls_cert=cert, tls_key=key) as source:
        assert rows_of(source.scan_nodes(table_of(source, "person"), ["age", "score"])) == PEOPLE
    assert secure.sent("SHOW PARTS") == []
    with pytest.raises(ew.DatabaseError, match="CERTIFICATE_VERIFY_FAILED"):
        Source(address, tls_ca=cert).schema()
    secure.close()
