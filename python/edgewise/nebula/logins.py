"""A login to graphd for each process and thread, made on first use and ended with its thread."""

from __future__ import annotations

import contextlib
import multiprocessing.util
import ssl
import threading
import weakref
from collections.abc import Callable
from typing import Any

from nebula3.common.ttypes import ErrorCode
from nebula3.Config import SSL_config
from nebula3.Exception import ClientServerIncompatibleException
from nebula3.gclient.net.Connection import Connection

from edgewise.errors import DatabaseError
from edgewise.nebula import failures, ngql, passwords
from edgewise.nebula.address import Settings
from edgewise.processes import PerProcess

SIGN_OUT_SECONDS = 2.0


def _connect(settings: Settings, timeout: float) -> Connection:
    tls = None
    if settings.tls_ca:
        tls = SSL_config()
        tls.cert_reqs, tls.verify_name, tls.ca_certs = ssl.CERT_REQUIRED, True, settings.tls_ca
        tls.certfile, tls.keyfile = settings.tls_cert or None, settings.tls_key or None
    connection = Connection()
    try:
        connection.open_SSL(*settings.graphd, 1000 * timeout, tls)
    except ClientServerIncompatibleException as error:
        raise DatabaseError(str(error)) from None
    return connection


class Login:
    """It outlives a broken connection, so that retries do not use up the server's logins."""

    def __init__(self, settings: Settings, password: passwords.Password) -> None:
        self._settings, self._password = settings, password
        self._daemon = f"graphd at {settings.graphd}"
        self._connection: Connection | None = None
        self._number: int | None = None
        self._is_in_space = False
        self._in_use = threading.Lock()  # only against `end`, which any thread may call
        self.has_connected = False

    def call[T](self, send: Callable[[Connection, int], tuple[Any, T]]) -> T:
        """One attempt. `send` gives the response, whose code is checked, and the result."""
        with self._in_use:
            try:
                response, result = send(*self._prepare())
                self._check(response)
                return result
            except failures.Failure:
                raise
            except BaseException as error:
                self._disconnect()  # or the rest of this reply would be read as the next one
                is_transport = isinstance(error, failures.TRANSPORT_FAULTS)
                if isinstance(error, DatabaseError) or not is_transport:
                    raise
                failure = failures.from_transport(self._daemon, error)
            raise failure

    def _check(self, response: Any) -> None:
        if response.error_code != ErrorCode.SUCCEEDED:
            failure = failures.from_reply(self._daemon, response.error_code, response.error_msg)
            if isinstance(failure, failures.LoginExpired):
                self._number = None
            raise failure

    def _prepare(self) -> tuple[Connection, int]:
        if self._connection is None:
            self._connection = _connect(self._settings, self._settings.timeout)
            self.has_connected = True
        # The generated client, since the wrapper hides the codes and reconnects on its own.
        client = self._connection._connection
        if self._number is None:
            self._number, self._is_in_space = self._authenticate(client), False
        number = self._number
        if not self._is_in_space:
            use = f"USE {ngql.name(self._settings.space)}".encode()
            self._check(client.executeWithParameter(number, use, None))
            self._is_in_space = True
        return self._connection, number

    def _authenticate(self, client: Any) -> int:
        password = self._password
        response = client.authenticate(self._settings.user.encode(), password.reveal().encode())
        if response.error_code == ErrorCode.E_BAD_USERNAME_PASSWORD:
            password.refused()
            reason = failures.from_reply(self._daemon, response.error_code, response.error_msg)
            advice = f"the password of {self._settings.user} is read from {passwords.VARIABLE}"
            raise DatabaseError(f"{reason} (unless it is given or typed, {advice})")
        self._check(response)
        password.accepted()
        return int(response.session_id)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def end(self) -> None:
        """Signs out, on a new connection because the old one may be busy, or dead unnoticed."""
        is_idle = self._in_use.acquire(timeout=SIGN_OUT_SECONDS)
        number = self._number
        if is_idle:
            self._number = None
            self._disconnect()
            self._in_use.release()
        if number is not None:
            timeout = min(self._settings.timeout, SIGN_OUT_SECONDS)
            with (
                contextlib.suppress(*failures.TRANSPORT_FAULTS),
                contextlib.closing(_connect(self._settings, timeout)) as connection,
            ):
                connection.signout(number)


class _Lease:
    """What a thread holds. Its login is ended when it is dropped, or else at exit."""

    def __init__(self, login: Login) -> None:
        self.login = login
        # Unlike atexit, this also runs in workers, and never in a process that inherited it.
        multiprocessing.util.Finalize(self, login.end, exitpriority=0)


class _Process:
    def __init__(self) -> None:
        self.thread = threading.local()
        self.logins: weakref.WeakSet[Login] = weakref.WeakSet()
        self.lock = threading.Lock()


class Logins:
    def __init__(self, settings: Settings, password: passwords.Password) -> None:
        self._settings, self._password = settings, password
        self._processes: PerProcess[_Process] = PerProcess()

    def own(self) -> Login:
        process = self._processes.get(_Process)
        if not hasattr(process.thread, "lease"):
            process.thread.lease = _Lease(Login(self._settings, self._password))
            with process.lock:
                process.logins.add(process.thread.lease.login)
        login: Login = process.thread.lease.login
        return login

    def end(self) -> None:
        process = self._processes.get(_Process)
        with process.lock:
            logins = list(process.logins)
        for login in logins:
            login.end()
