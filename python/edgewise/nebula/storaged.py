"""Scans a table on storaged: each partition on its leader, a page at a time."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from nebula3.common.ttypes import HostAddr
from nebula3.Exception import InValidHostname
from nebula3.sclient.net import GraphStorageConnection
from nebula3.storage import ttypes

from edgewise.errors import DatabaseError
from edgewise.nebula import failures, replies
from edgewise.nebula.address import Host, Settings
from edgewise.nebula.catalog import whole
from edgewise.nebula.layout import Layout

CELLS_PER_PAGE = 1 << 20


class Scan:
    """It has connections of its own, so scans can be interleaved."""

    def __init__(self, settings: Settings, layout: Layout, kind: str, schema: pa.Schema) -> None:
        self._settings, self._layout, self._schema = settings, layout, schema
        self._is_of_tag = kind == "TAG"
        self._names, self._types = [name.encode() for name in schema.names], schema.types
        if self._is_of_tag and len(schema) > 1:
            del self._names[0]  # the vid always comes first
        elif self._is_of_tag:
            self._types.append(None)  # it is asked for again, since asking for nothing gives all
        self._page_rows = max(1, CELLS_PER_PAGE // len(schema))
        self._connections: dict[Host, GraphStorageConnection] = {}

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        try:
            for part in self._layout.hosts:
                cursor: bytes | None = b""
                while cursor is not None:  # an empty page need not be the last
                    attempts = failures.Attempts(self._settings, expects_names=True)
                    batch, cursor = attempts.run(functools.partial(self._page, part, cursor))
                    if batch.num_rows:
                        yield batch
        finally:
            for connection in self._connections.values():
                connection.close()

    def _request(self, part: int, cursor: bytes, limit: int) -> Any:
        request_type, wanted = (
            (ttypes.ScanVertexRequest, ttypes.VertexProp)
            if self._is_of_tag
            else (ttypes.ScanEdgeRequest, ttypes.EdgeProp)
        )
        request = request_type(
            space_id=self._layout.space,
            parts={part: ttypes.ScanCursor(cursor or None)},
            return_columns=[wanted(self._layout.table, self._names)],
            limit=limit,
            enable_read_from_follower=False,  # a follower may lag
        )
        # The client's constructor forgets these. The open-source storaged checks no credentials.
        request.username = request.password = request.need_authenticate = None
        return request

    def _page(self, part: int, cursor: bytes) -> tuple[pa.RecordBatch, bytes | None]:
        host = self._layout.hosts[part][0]
        try:
            if host not in self._connections:
                self._connect(host, part)
            request = self._request(part, cursor, self._page_rows)
            response, rows = replies.scan(self._connections[host], request, self._types)
        except DatabaseError:
            raise
        except (*failures.TRANSPORT_FAULTS, InValidHostname) as error:
            if host in self._connections:
                self._connections.pop(host).close()
            self._turn_to(part, None)
            raise failures.from_transport(f"storaged at {host}", error) from None
        self._check(host, part, response)
        if rows is None or part not in (response.cursors or {}):
            raise failures.Transient(f"storaged at {host} gave only part of a reply")
        return whole(rows, self._schema), response.cursors[part].next_cursor or None

    def _connect(self, host: Host, part: int) -> None:
        connection = GraphStorageConnection(HostAddr(*host), 1000 * self._settings.timeout, None)
        connection.open()
        if self._is_of_tag:
            # A host that does not know the tag or a property reports success and no rows. All that
            # shows it is that the columns' names lack the tag's.
            response = connection.scan_vertex(self._request(part, b"", 0))
            self._check(host, part, response)
            if response.props is None or response.props.column_names[-1].startswith(b"."):
                raise failures.UnknownName(f"storaged at {host} lacks the tag or a property of it")
        self._connections[host] = connection

    def _check(self, host: Host, part: int, response: Any) -> None:
        for failed in response.result.failed_parts:
            failure = failures.from_reply(f"storaged at {host}, for partition {part},", failed.code)
            if isinstance(failure, failures.ShortOfMemory):
                self._page_rows = max(1, self._page_rows // 4)
            elif isinstance(failure, failures.Transient):
                self._turn_to(part, failed.leader)
            raise failure

    def _turn_to(self, part: int, leader: HostAddr | None) -> None:
        """Puts the leader first, or the next peer if none is named."""
        hosts = self._layout.hosts[part]
        hosts.append(hosts.pop(0))
        if leader is not None and leader.host:
            named = self._settings.reachable(Host(leader.host, leader.port))
            hosts[:] = dict.fromkeys([named, *hosts])
