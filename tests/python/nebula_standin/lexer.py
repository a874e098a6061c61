"""nGQL's lexical rules."""

import re
from typing import NamedTuple

from nebula_standin.faults import syntax_error

RESERVED = re.compile(
    "ADD|ALTER|AND|AS|BOOL|BY|CREATE|DATE|DATETIME|DELETE|DESC|DESCRIBE|DOUBLE|DROP|EDGES?|EXISTS"
    "|FALSE|FETCH|FLOAT|FROM|GO|IF|IN|INDEX|INSERT|INT|LEFT|MATCH|NO|NOT|NULL|ON|OR|ORDER|OVER|PATH"
    "|PROP|RETURN|RIGHT|SET|SHOW|STEP|STRING|TAGS?|TIME|TIMESTAMP|TO|TRUE|UPSERT|USE|VERTEX|WHERE"
    "|WITH|YIELD"
)
FOLDED = re.compile("DATA|DEFAULT|GROUP|LEADER|META|PARTS?|SPACE|STATUS|USER|VALUES?")

_TOKEN = re.compile(
    rb"""(?P<blank>[ \t\r\n]+|\#[^\n]*|//[^\n]*|/\*.*?\*/)
    |(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
    |(?P<name>`(?:[^`\\\n.]|\\.)*`)
    |(?P<double>(?:\d*\.\d+|\d+\.\d*)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)
    |(?P<integer>0[xX][0-9a-fA-F]+|\d+)
    |(?P<word>[a-zA-Z\x80-\xff][\w\x80-\xff]*)
    |(?P<sign>->|[-(),.:;=@/])
    |(?P<illegal>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(rb"\\(?:[uUxX]([0-9a-fA-F]{4})|(\d+)|(.))", re.DOTALL)
_CONTROLS = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}


class Token(NamedTuple):
    kind: str
    value: object


def _unescape(match):
    code_point, digits, other = match.groups()
    if code_point:
        return chr(int(code_point, 16)).encode()
    if other:
        return _CONTROLS.get(other, other)
    if not re.fullmatch(rb"[0-3]?[0-7]{1,2}", digits):
        raise syntax_error("bad octal escape")
    return bytes([int(digits, 8)])


def _unquote(text):
    if b"\0" in text:
        raise syntax_error("NUL in a literal")
    return _ESCAPE.sub(_unescape, text[1:-1])


def _integer(text):
    if text[:2].lower() == b"0x":
        return int(text, 16)
    return int(text, 8 if re.fullmatch(rb"0[0-7]+", text) else 10)


def _illegal(text):
    raise syntax_error(f"syntax error near `{text.decode(errors='replace')}'")


_READERS = {
    "string": _unquote,
    "name": lambda text: _unquote(text).decode(),
    "double": float,
    "integer": _integer,
    "word": bytes.decode,
    "sign": bytes.decode,
    "illegal": _illegal,
}


def tokens(text):
    found = [
        Token(match.lastgroup, _READERS[match.lastgroup](match.group()))
        for match in _TOKEN.finditer(text)
        if match.lastgroup != "blank"
    ]
    return [*found, Token("end", None)]
