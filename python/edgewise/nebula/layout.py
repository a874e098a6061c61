"""Finds what a scan needs to know: a table's number, and which storaged holds each partition."""

from __future__ import annotations

import contextlib
import socket
from typing import Any, NamedTuple

from nebula3.Exception import InValidHostname
from nebula3.mclient import MetaClient

from edgewise.errors import DatabaseError, NotFoundError
from edgewise.nebula import failures
from edgewise.nebula.address import Host, Settings
from edgewise.nebula.catalog import Catalog

PROBE_SECONDS = 2.0


class Unreachable(DatabaseError):
    """Only graphd can be used."""


class Layout(NamedTuple):
    space: int
    table: int
    hosts: dict[int, list[Host]]  # by partition, as they are dialled, with the leader first


def _probe(daemon: str, host: Host, settings: Settings) -> None:
    try:
        socket.create_connection(host, min(settings.timeout, PROBE_SECONDS)).close()
    except OSError as error:
        raise Unreachable(f"{daemon} at {host} cannot be reached: {error}") from None


class _Metad(MetaClient):  # type: ignore[misc]
    def __init__(self, host: Host, settings: Settings) -> None:
        self._settings = settings
        super().__init__([host], 1000 * settings.timeout)

    def update_leader(self, leader: Any) -> None:
        if leader is None or not leader.host:
            raise failures.Transient("metad has no leader")
        self._leader = self._settings.reachable(Host(leader.host, leader.port))
        _probe("metad", self._leader, self._settings)
        self.open()


def _first_metad(catalog: Catalog) -> Host:
    settings = catalog.graphd.settings
    hosts = list(settings.meta)
    if not hosts:
        try:
            leader = catalog.graphd.ask("SHOW META LEADER")[0]["Meta Leader"]
        except DatabaseError as error:
            raise Unreachable(f"the address of metad is not known: {error}") from None
        hosts = [settings.reachable(Host.parse(leader))]
    for host in hosts[:-1]:
        with contextlib.suppress(Unreachable):
            _probe("metad", host, settings)
            return host
    _probe("metad", hosts[-1], settings)
    return hosts[-1]


def _table_numbers(catalog: Catalog, kind: str) -> dict[bytes, int]:
    settings, space, host = catalog.graphd.settings, catalog.space.number, _first_metad(catalog)
    try:
        with contextlib.closing(_Metad(host, settings)) as metad:
            metad.open()
            spaces = {item.name: item.id.get_space_id() for item in metad.list_spaces()}
            if spaces.get(settings.space.encode()) != space:
                raise Unreachable(f"metad at {host} belongs to another cluster")
            if kind == "TAG":
                return {item.tag_name: item.tag_id for item in metad.list_tags(space)}
            return {item.edge_name: item.edge_type for item in metad.list_edges(space)}
    except DatabaseError:
        raise
    except (*failures.TRANSPORT_FAULTS, InValidHostname, RuntimeError) as error:
        # The client raises RuntimeError for every code, and for a leader that keeps moving.
        raise failures.from_transport(f"metad at {host}", error) from None


def _hosts_of(part: dict[str, Any], settings: Settings) -> list[Host]:
    texts = [text for text in (part["Leader"], *part["Peers"].split(",")) if text]
    if not texts:
        raise DatabaseError(f"no storaged holds partition {part['Partition ID']}")
    return list(dict.fromkeys(settings.reachable(Host.parse(text)) for text in texts))


def find(catalog: Catalog, kind: str, name: str) -> Layout:
    settings = catalog.graphd.settings
    parts = catalog.graphd.ask("SHOW PARTS")
    if not parts:
        raise DatabaseError(f"graphd lists no partitions of {settings.space}")
    hosts = {part["Partition ID"]: _hosts_of(part, settings) for part in parts}
    for leader in dict.fromkeys(peers[0] for peers in hosts.values()):
        _probe("storaged", leader, settings)
    numbers = failures.Attempts(settings).run(lambda: _table_numbers(catalog, kind))
    if name.encode() not in numbers:
        raise NotFoundError(f"{settings.space} has no {kind.lower()} {name!r}")
    return Layout(catalog.space.number, numbers[name.encode()], hosts)
