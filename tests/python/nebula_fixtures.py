"""The cluster under test: the one that `EDGEWISE_NEBULA` names, or else the stand-in."""

import os
import socket

import pytest

from edgewise.nebula import failures, passwords
from nebula_cases import Cluster, create_people
from nebula_standin import StandIn


def cluster_of(standin):
    translation = ",".join(map("=".join, standin.translation.items()))
    address = f"nebula://{standin.user}@127.0.0.1:{standin.graphd.port}/?translate={translation}"
    return Cluster(address, standin.password, standin)


@pytest.fixture(scope="session")
def cluster():
    if "EDGEWISE_NEBULA" in os.environ:
        found = Cluster(os.environ["EDGEWISE_NEBULA"], os.environ.get("NEBULA_PASSWORD", "nebula"))
    else:
        found = cluster_of(StandIn())
    yield found
    found.close()
    if found.standin:
        found.standin.close()


@pytest.fixture
def own_ports(cluster):
    """The loopback ports that the test may dial."""
    return {listener.port for listener in cluster.standin.listeners} if cluster.standin else set()


@pytest.fixture
def nebula(cluster, own_ports, monkeypatch):
    """Sets the password, and with the stand-in shortens pauses and refuses any other address."""
    monkeypatch.setenv("NEBULA_PASSWORD", cluster.password)
    passwords.known.clear()
    if cluster.standin is None:
        yield
        return
    resolve = socket.getaddrinfo

    def resolve_own(host, port, *rest):
        assert (host, port) in {("127.0.0.1", own) for own in own_ports}
        return resolve(host, port, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_own)
    monkeypatch.setattr(failures, "FIRST_PAUSE", 0.0001)
    yield
    cluster.standin.reset()


@pytest.fixture
def standin(cluster):
    """For the tests that inject faults or read the log of requests."""
    if cluster.standin is None:
        pytest.skip("this needs the stand-in")
    cluster.standin.reset()
    return cluster.standin


@pytest.fixture
def closed_port(own_ports):
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        own_ports.add(holder.getsockname()[1])
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(scope="session")
def people(cluster):
    """Tests only read it."""
    return create_people(cluster)


@pytest.fixture
def own_people(cluster):
    return create_people(cluster)
