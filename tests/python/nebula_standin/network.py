"""Serves Thrift on a loopback port of the system's choosing, with a thread for each connection."""

import contextlib
import socket
import threading

from nebula3.fbthrift.server.TServer import TServer
from nebula3.fbthrift.transport import TSocket, TTransport

LOOPBACK = "127.0.0.1"
LONGEST_STALL = 20


class Line(TSocket.TSocket):
    """The server's end of a connection."""

    def __init__(self, handle):
        super().__init__()
        self.setHandle(handle)
        self.socket, self.cuts_reply = handle, False

    def hang_up(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def suffer(self, fault):
        """Whether the request goes unanswered."""
        self.cuts_reply = fault == "cut"
        if fault == "stall":
            self.socket.settimeout(LONGEST_STALL)
            with contextlib.suppress(OSError):
                self.socket.recv(1)  # until the client gives up
        if fault in ("drop", "stall"):
            self.hang_up()
        return fault in ("drop", "stall")

    def write(self, data):
        super().write(data[: len(data) // 2] if self.cuts_reply else data)
        if self.cuts_reply:
            self.hang_up()


class Listener:
    def __init__(self, processor_for, protocols, tls=None):
        self.processor_for, self.protocols, self.tls = processor_for, protocols, tls
        self.socket = socket.create_server((LOOPBACK, 0))
        self.port, self.lines = self.socket.getsockname()[1], set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                handle, _ = self.socket.accept()
                threading.Thread(target=self.serve, args=[handle], daemon=True).start()

    def serve(self, handle):
        with contextlib.suppress(OSError), handle:
            handle.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line = Line(self.tls.wrap_socket(handle, server_side=True) if self.tls else handle)
            self.lines.add(line)
            transports = TTransport.TBufferedTransportFactory()
            TServer(self.processor_for(line), None, transports, self.protocols).handle(line)
            self.lines.discard(line)

    def hang_up(self):
        for line in list(self.lines):
            line.hang_up()

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # which wakes `accept`
        self.socket.close()
        self.hang_up()
