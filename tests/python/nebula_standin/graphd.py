"""The query service: logins, limits, and the faults of a request."""

from nebula3.common.ttypes import ErrorCode
from nebula3.graph import GraphService
from nebula3.graph.ttypes import AuthResponse, ExecutionResponse, VerifyClientVersionResp

from nebula_standin.faults import REFUSALS, Refusal, semantic_error, syntax_error
from nebula_standin.parser import parse
from nebula_standin.statements import Login


class Graphd(GraphService.Iface):
    def __init__(self, cluster, line):
        self.cluster, self.line = cluster, line

    def verifyClientVersion(self, req):
        return VerifyClientVersionResp(ErrorCode.SUCCEEDED)

    def authenticate(self, username, password):
        cluster, fault = self.cluster, self.cluster.receive("authenticate")
        if self.line.suffer(fault):
            return None
        if fault in REFUSALS:
            return AuthResponse(REFUSALS[fault].code, REFUSALS[fault].message.encode())
        if (username.decode(), password.decode()) != (cluster.user, cluster.password):
            return AuthResponse(ErrorCode.E_BAD_USERNAME_PASSWORD, b"Invalid password")
        with cluster.changed:
            if len(cluster.logins) >= cluster.limits.logins:
                message = b"Create Session failed: Too many sessions created from 127.0.0.1"
                return AuthResponse(ErrorCode.E_SESSION_INVALID, message)
            number = next(cluster.numbers)
            cluster.logins[number] = Login(cluster)
        return AuthResponse(ErrorCode.SUCCEEDED, None, number, 0, b"UTC")

    def signout(self, sessionId):
        with self.cluster.changed:
            self.cluster.logins.pop(sessionId, None)
            self.cluster.changed.notify_all()

    def execute(self, sessionId, stmt):
        return self.executeWithParameter(sessionId, stmt, None)

    def executeWithParameter(self, sessionId, stmt, parameterMap):
        fault = self.cluster.receive(stmt.decode(), sessionId)
        if self.line.suffer(fault):
            return None
        try:
            with self.cluster.changed:
                data = self.run(sessionId, stmt, fault)
        except Refusal as refusal:
            return ExecutionResponse(refusal.code, 1, error_msg=refusal.message.encode())
        if fault == "partial result":
            del data.rows[::2]
            return ExecutionResponse(ErrorCode.E_PARTIAL_SUCCEEDED, 1, data)
        space = self.cluster.logins.get(sessionId, Login(None)).space_name or ""
        return ExecutionResponse(ErrorCode.SUCCEEDED, 1, data, space.encode())

    def run(self, number, text, fault):
        logins, limits = self.cluster.logins, self.cluster.limits
        if fault == "expired login":
            logins.pop(number, None)
        if number not in logins:
            raise Refusal(f"Get sessionId[{number}] failed", ErrorCode.E_SESSION_INVALID)
        if fault in REFUSALS:
            raise Refusal(REFUSALS[fault].message, REFUSALS[fault].code)
        if len(text) > limits.query_bytes:
            raise syntax_error(f"Query is too large ({len(text)} > {limits.query_bytes}).")
        statements = parse(text)
        if not statements:
            raise Refusal("StatementEmpty: ", ErrorCode.E_STATEMENT_EMPTY)
        if len(statements) > limits.statements:
            raise semantic_error("The maximum number of statements allowed has been exceeded")
        return [getattr(logins[number], verb)(*arguments) for verb, *arguments in statements][-1]
