"""One graphd, two metad and two storaged, over the same data."""

import itertools
import random
import threading
from typing import NamedTuple

from nebula3.fbthrift.protocol.TBinaryProtocol import TBinaryProtocolFactory
from nebula3.fbthrift.protocol.THeaderProtocol import THeaderProtocolFactory
from nebula3.graph import GraphService
from nebula3.meta import MetaService
from nebula3.storage import GraphStorageService

from nebula_standin.faults import Faults, Limits
from nebula_standin.graphd import Graphd
from nebula_standin.metad import Metad
from nebula_standin.network import LOOPBACK, Listener
from nebula_standin.storaged import Storaged

_SERVICES = {
    "metad": (MetaService, Metad, TBinaryProtocolFactory, 9559),
    "storaged": (GraphStorageService, Storaged, THeaderProtocolFactory, 9779),
}


class Request(NamedTuple):
    text: str  # a statement, or a method's name and the properties that it asks for
    login: int | None


class StandIn:
    user, password = "trainer", "s3cr3t p@ss/word"

    def __init__(self, tls=None):
        self.changed = threading.Condition()  # also the lock of all that follows
        self.spaces, self.logins, self.numbers = {}, {}, itertools.count(1)
        self.time, self.meta_leader, self.random = 0, 0, random.Random(0)
        self.reset()
        self.graphd = Listener(
            lambda line: GraphService.Processor(Graphd(self, line)), THeaderProtocolFactory(), tls
        )
        self.daemons = {kind: [self.start(kind, 0), self.start(kind, 1)] for kind in _SERVICES}

    def start(self, kind, place):
        service, handler, protocols, _ = _SERVICES[kind]
        return Listener(lambda line: service.Processor(handler(self, line, place)), protocols())

    def reset(self):
        self.limits, self.faults, self.requests = Limits(), Faults(), []
        self.hides_behind_names = True

    def close(self):
        for listener in self.listeners:
            listener.close()

    @property
    def listeners(self):
        return [self.graphd, *self.daemons["metad"], *self.daemons["storaged"]]

    def advertised(self, kind):
        """As in a container, where they are names that no outside client can dial."""
        if self.hides_behind_names:
            return [(f"{kind}{place}.invalid", _SERVICES[kind][3]) for place in (0, 1)]
        return [(LOOPBACK, listener.port) for listener in self.daemons[kind]]

    @property
    def translation(self):
        return {
            f"{host}:{port}": f"{LOOPBACK}:{listener.port}"
            for kind, listeners in self.daemons.items()
            for (host, port), listener in zip(self.advertised(kind), listeners, strict=True)
        }

    # Time passes by one with each request, so that no test depends on the clock.
    @property
    def graphd_time(self):
        return self.time - self.limits.schema_lag

    @property
    def storaged_time(self):
        return self.time - 2 * self.limits.schema_lag

    def space_numbered(self, number):
        return next((space for space in self.spaces.values() if space.number == number), None)

    def receive(self, text, login=None):
        """Records a request, and returns the fault that strikes it, if any."""
        with self.changed:
            self.time += 1
            self.requests.append(Request(text, login))
            return self.faults.draw(text)

    def sent(self, start):
        return [request.text for request in self.requests if request.text.startswith(start)]

    def logins_used(self):
        return {request.login for request in self.requests} - {None}

    def ends(self, logins):
        """Whether these are signed out. That has no reply, so this waits for it."""
        with self.changed:
            return self.changed.wait_for(lambda: not logins & self.logins.keys(), timeout=10)
