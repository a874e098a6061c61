"""The server's refusals, its limits, and the faults that a test can ask for."""

from dataclasses import dataclass

from nebula3.common.ttypes import ErrorCode


class Refusal(Exception):
    def __init__(self, message, code=ErrorCode.E_EXECUTION_ERROR):
        super().__init__(message)
        self.message, self.code = message, code


def syntax_error(message):
    return Refusal(f"SyntaxError: {message}", ErrorCode.E_SYNTAX_ERROR)


def semantic_error(message):
    return Refusal(f"SemanticError: {message}", ErrorCode.E_SEMANTIC_ERROR)


def storage_error(message):
    return Refusal(f"Storage Error: {message}")


WATERMARK = "Used memory hits the high watermark(0.800000) of total system memory."

# What graphd answers for each of these faults, in place of running the statement.
REFUSALS = {
    "leader change": storage_error("Not the leader of 1. Please retry later."),
    "rpc failure": Refusal("RPC failure in StorageClient: Channel got EOF"),
    "write conflict": storage_error(
        "More than one request trying to add/update/delete one edge/vertex at the same time."
    ),
    "watermark": Refusal(WATERMARK),
    "memory exceeded": Refusal("GraphMemoryExceeded: (-2600)"),
    "full disk": storage_error("Write wal failed. Probably disk is almost full."),
    "no permission": Refusal("PermissionError: No permission.", ErrorCode.E_BAD_PERMISSION),
    "too many connections": Refusal(
        "Too many connections in the cluster", ErrorCode.E_TOO_MANY_CONNECTIONS
    ),
}


@dataclass
class Limits:
    query_bytes: int = 4_194_304
    statements: int = 512
    logins: int = 300
    rows_in_memory: int = 1 << 62
    match_needs_limit: bool = False  # as up to version 3.4
    schema_lag: int = 2  # requests until graphd learns of a change; storaged takes twice as many


@dataclass
class Fault:
    """Besides those of `REFUSALS`, the kinds are:

    anywhere  drop (before the work), cut (in mid-reply, after it), stall
    graphd    expired login, partial result
    storaged  leader change, election (which names no leader), lost part, no cursor
    metad     leader change
    """

    kind: str
    on: str  # how the requests that it strikes begin
    times: float
    after: int  # it lets this many pass first


class Faults:
    def __init__(self):
        self.planned, self.struck = [], []

    def add(self, kind, on, times=1, after=0):
        self.planned.append(Fault(kind, on, times, after))

    def draw(self, request):
        for fault in self.planned:
            if fault.times and request.startswith(fault.on):
                if not fault.after:
                    fault.times -= 1
                    self.struck.append(fault.kind)
                    return fault.kind
                fault.after -= 1
        return None
