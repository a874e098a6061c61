"""A source's settings, and their form as `nebula://USER@HOST:PORT/SPACE?option=value`.

No message here quotes an address: one that does not parse may have a password in any of its parts.
"""

from __future__ import annotations

import dataclasses
import ipaddress
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

ROUTES = ("auto", "storaged", "graphd")
GRAPHD_PORT, METAD_PORT = 9669, 9559

_ADDRESS = re.compile(r"nebula://(?:([^@/?]+)@)?([^@/?]+)/([^@/?]+)(?:\?([^@]*))?")
_PASSWORD = re.compile(r"//.*:.*@|[?&]pass\w*=", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r'(?:"([^"]+)"|\[([\w:.%]+)\]|([\w.-]+))(?::(\d{1,5}))?')


class Host(NamedTuple):
    name: str
    port: int = 0  # in a translation, 0 stands for any

    @staticmethod
    def parse(text: str, port: int = 0) -> Host:
        match = _HOST.fullmatch(text.strip())
        if match is None or int(match[4] or 0) > 0xFFFF:
            raise ValueError("a NebulaGraph host is written HOST or HOST:PORT")
        return Host(match[1] or match[2] or match[3], int(match[4] or port))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.name).is_loopback
        except ValueError:
            return self.name == "localhost"

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name


@dataclasses.dataclass(frozen=True)
class Settings:
    user: str
    graphd: Host
    space: str
    route: str = "auto"
    meta: tuple[Host, ...] = ()
    translate: tuple[tuple[Host, Host], ...] = ()
    timeout: float = 60.0
    retries: int = 8
    schema_wait: float = 60.0
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""

    def __post_init__(self) -> None:
        if self.route not in ROUTES:
            raise ValueError(f"route must be one of {', '.join(ROUTES)}")
        if not 0 < self.timeout < math.inf:
            raise ValueError("timeout must be a number of seconds above 0")
        if not (self.retries >= 0 and 0 <= self.schema_wait < math.inf):
            raise ValueError("retries and schema_wait must be numbers from 0 up")
        if (self.tls_cert or self.tls_key) and not self.tls_ca:
            raise ValueError("tls_cert and tls_key need tls_ca")

    def reachable(self, advertised: Host) -> Host:
        """Where to dial the daemon that has registered itself at this address."""
        translations = dict(self.translate)
        found = translations.get(advertised) or translations.get(Host(advertised.name))
        if found is not None:
            return Host(found.name, found.port or advertised.port)
        # The stock configuration registers 127.0.0.1, which means graphd's machine and not ours.
        if advertised.is_loopback and not self.graphd.is_loopback:
            return Host(self.graphd.name, advertised.port)
        return advertised

    def __str__(self) -> str:
        options = [
            f"{field.name}={quote(_to_text(getattr(self, field.name)), safe='/:,=[]')}"
            for field in dataclasses.fields(self)
            if field.name in _READERS and getattr(self, field.name) != field.default
        ]
        user, space = quote(self.user, safe=""), quote(self.space, safe="")
        return f"nebula://{user}@{self.graphd}/{space}" + "?" * bool(options) + "&".join(options)


def _to_text(value: Any) -> str:
    if type(value) is tuple:
        return ",".join(str(v) if isinstance(v, Host) else f"{v[0]}={v[1]}" for v in value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_hosts(value: str | Sequence[str]) -> tuple[Host, ...]:
    texts = value.split(",") if isinstance(value, str) else value
    return tuple(Host.parse(text, METAD_PORT) for text in texts)


def _read_translation(value: str | Mapping[str, str]) -> tuple[tuple[Host, Host], ...]:
    pairs = [pair.split("=") for pair in value.split(",")] if isinstance(value, str) else value
    return tuple((Host.parse(old), Host.parse(new)) for old, new in dict(pairs).items())


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "route": (str, "a word"),
    "meta": (_read_hosts, "HOST:PORT,..."),
    "translate": (_read_translation, "HOST:PORT=HOST:PORT,..."),
    "timeout": (float, "a number of seconds"),
    "retries": (int, "a whole number"),
    "schema_wait": (float, "a number of seconds"),
    **dict.fromkeys(["tls_ca", "tls_cert", "tls_key"], (str, "a path")),
}


def _read_option(name: str, value: Any) -> Any:
    if name not in _READERS:
        raise ValueError(f"the options of a NebulaGraph address are {', '.join(_READERS)}")
    read, form = _READERS[name]
    try:
        return read(value)
    except (TypeError, ValueError):
        pass  # raised below, so that the error that quotes the value is not attached
    raise ValueError(f"{name} must be {form}")


def parse(address: str, overrides: Mapping[str, Any]) -> Settings:
    """The address's settings, with those of the `overrides` that are not None."""
    if _PASSWORD.search(address):
        raise ValueError(
            "an address is stored and shown, so it cannot hold a password: set NEBULA_PASSWORD "
            "instead (any other @ or : in a name is written %40 or %3A)"
        )
    match = _ADDRESS.fullmatch(address)
    if match is None:
        raise ValueError("a NebulaGraph address is nebula://USER@HOST:PORT/SPACE?OPTION=VALUE&...")
    user, host, space, query = match.groups("")
    pairs = (option.partition("=") for option in query.split("&") if option)
    options: dict[str, Any] = {name: unquote(value) for name, _, value in pairs}
    options |= {name: value for name, value in overrides.items() if value is not None}
    return Settings(
        unquote(user) or "root",
        Host.parse(host, GRAPHD_PORT),
        unquote(space),
        **{name: _read_option(name, value) for name, value in options.items()},
    )
