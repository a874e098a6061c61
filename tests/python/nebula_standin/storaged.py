"""The storage service: scans, a page at a time. Both hosts hold every partition, and one leads."""

from nebula3.common.ttypes import ErrorCode, HostAddr
from nebula3.storage import GraphStorageService
from nebula3.storage.ttypes import PartitionResult, ResponseCommon, ScanCursor, ScanResponse

from nebula_standin.values import DataSet, encode

EMPTY_PAGE_EVERY = 3


class PartFailure(Exception):
    """Its arguments are the code, and maybe the leader."""


class Storaged(GraphStorageService.Iface):
    def __init__(self, cluster, line, place):
        self.cluster, self.line, self.place, self.pages = cluster, line, place, 0

    def scanVertex(self, req):
        (wanted,) = req.return_columns
        return self.scan("scanVertex", req, wanted.tag, wanted.props)

    def scanEdge(self, req):
        (wanted,) = req.return_columns
        return self.scan("scanEdge", req, wanted.type, wanted.props)

    def scan(self, method, req, number, props):
        names = [name.decode() for name in props]
        fault = self.cluster.receive(f"{method} {','.join(names)}")
        if self.line.suffer(fault):
            return None
        failed, cursors, data = [], {}, DataSet([], [])
        with self.cluster.changed:
            space = self.cluster.space_numbered(req.space_id)
            for part, cursor in req.parts.items():
                try:
                    self.check_part(space, part, req, fault)
                    header, rows, read = self.plan(method, space, number, names)
                    keys, cursors[part] = self.page(space, part, rows, cursor, req.limit)
                    data = DataSet(header, [*data.rows, *map(read, keys)])
                except PartFailure as failure:
                    failed.append(PartitionResult(failure.args[0], part, *failure.args[1:]))
        return ScanResponse(
            ResponseCommon(failed, 1), data, {} if fault == "no cursor" else cursors
        )

    def check_part(self, space, part, req, fault):
        if space is None:
            raise PartFailure(ErrorCode.E_SPACE_NOT_FOUND)
        if fault == "lost part" or part not in space.leaders:
            raise PartFailure(ErrorCode.E_PART_NOT_FOUND)
        if fault == "memory exceeded" or req.limit > self.cluster.limits.rows_in_memory:
            raise PartFailure(ErrorCode.E_STORAGE_MEMORY_EXCEEDED)
        if fault in ("leader change", "election"):
            space.leaders[part] = 1 - self.place
        if fault == "election":
            raise PartFailure(ErrorCode.E_LEADER_CHANGED, HostAddr("", 0))
        if space.leaders[part] != self.place and not req.enable_read_from_follower:
            leader = self.cluster.advertised("storaged")[space.leaders[part]]
            raise PartFailure(ErrorCode.E_LEADER_CHANGED, HostAddr(*leader))

    def plan(self, method, space, number, names):
        """The columns' names, the rows by key, and a function from a key to its cells."""
        tables = space.tables(self.cluster.storaged_time).values()
        table = next((table for table in tables if table.number == number), None)
        is_vertex = method == "scanVertex"
        in_key = ["_vid"] if is_vertex else ["_src", "_dst", "_rank"]
        if table is None or not set(names) <= {*table.columns, *in_key, "_type"}:
            if is_vertex:  # The server loses this error, and finds no rows.
                return ["_vid", *(f".{name}" for name in names)], {}, None
            code = ErrorCode.E_EDGE_PROP_NOT_FOUND if table else ErrorCode.E_EDGE_NOT_FOUND
            raise PartFailure(code)
        names, first = names or list(table.columns), ["_vid"] if is_vertex else []
        cells, rows = table.reader([*first, *names]), space.rows[number]

        def read(key):
            extra = dict(zip([*in_key, "_type"], map(encode, [*key, number]), strict=True))
            return cells(rows[key], extra)

        return [*first, *(f"{table.name}.{name}" for name in names)], rows, read

    def page(self, space, part, rows, cursor, limit):
        keys = sorted((space.key_bytes(key), key) for key in rows if space.part_of(key[0]) == part)
        keys = [pair for pair in keys if pair[0] >= (cursor.next_cursor or b"")]
        self.pages += 1
        count = 0 if self.pages % EMPTY_PAGE_EVERY == 0 else len(keys) if limit < 0 else limit
        following = keys[count][0] if count < len(keys) else None
        return [key for _, key in keys[:count]], ScanCursor(following)
