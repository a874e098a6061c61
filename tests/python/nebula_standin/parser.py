"""Parses the part of nGQL that the stand-in knows. A statement is a verb and its arguments."""

import datetime
import math

from nebula_standin import lexer
from nebula_standin.data import Column
from nebula_standin.faults import syntax_error
from nebula_standin.values import TYPE_CODES

_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_TIMES = {"DATE": datetime.date, "DATETIME": datetime.datetime, "TIME": datetime.time}


def parse(text):
    parser, statements = Parser(text), []
    while parser.next.kind != "end":
        statements.append(parser.statement())
        if parser.next.kind != "end":
            parser.expect(";")
    return statements


class Parser:
    def __init__(self, text):
        self.tokens, self.place = lexer.tokens(text), 0

    @property
    def next(self):
        return self.tokens[self.place]

    def error(self):
        return syntax_error(f"syntax error near `{self.next.value}'")

    def accept(self, phrase):
        place = self.place
        for wanted in phrase.split():
            kind, value = self.tokens[place]
            if kind not in ("word", "sign") or value.upper() != wanted:
                return False
            place += 1
        self.place = place
        return True

    def expect(self, phrase):
        if not self.accept(phrase):
            raise self.error()

    def one_of(self, *phrases):
        for phrase in phrases:
            if self.accept(phrase):
                return phrase
        raise self.error()

    def take(self, kind):
        if self.next.kind != kind:
            raise self.error()
        self.place += 1
        return self.tokens[self.place - 1].value

    def several(self, read):
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def in_brackets(self, read):
        self.expect("(")
        if self.accept(")"):
            return []
        items = self.several(read)
        self.expect(")")
        return items

    def name(self):
        if self.next.kind == "name":
            return self.take("name")
        word = self.take("word")
        if lexer.RESERVED.fullmatch(word.upper()):
            raise syntax_error(f"syntax error near `{word}'")
        return word.lower() if lexer.FOLDED.fullmatch(word.upper()) else word

    def number(self):
        sign = -1 if self.accept("-") else 1
        if self.next.kind == "double":
            return sign * self.take("double")
        value = sign * self.take("integer")
        if not -(2**63) <= value < 2**63:
            raise syntax_error("Out of range:")
        return value

    def vid(self):
        return self.take("string") if self.next.kind == "string" else self.number()

    def value(self):
        if self.next.kind == "word":
            word = self.one_of(*_CONSTANTS, *_TIMES)
            if word in _CONSTANTS:
                return _CONSTANTS[word]
            (text,) = self.in_brackets(lambda: self.take("string"))
            return _TIMES[word].fromisoformat(text.decode())
        value = self.vid()
        if not self.accept("/"):
            return value
        divisor = self.take("double")
        return value / divisor if divisor else value * math.inf

    def type(self):
        kind = self.one_of("INT", *map(str.upper, TYPE_CODES)).lower()
        length = self.in_brackets(self.number)[0] if kind == "fixed_string" else None
        return "int64" if kind == "int" else kind, length

    def column(self):
        name, (kind, length), nullable = self.name(), self.type(), not self.accept("NOT NULL")
        self.accept("NULL")
        default = self.value() if self.accept("DEFAULT") else None
        return Column(name, kind, length, nullable, default)

    def yielded(self):
        """A function's name, or a tag or edge with its property, or a tag to test for."""
        if self.next.kind == "string":
            term = "has tag", self.take("string").decode()
            self.expect("IN TAGS ( VERTEX )")
        elif self.tokens[self.place + 1].value == "(":
            term = (self.one_of("ID ( VERTEX )", "SRC ( EDGE )", "DST ( EDGE )", "RANK ( EDGE )"),)
        else:
            owner = self.name()
            self.expect(".")
            term = "property", owner, self.name()
        return term, self.name() if self.accept("AS") else ".".join(term[1:]) or term[0]

    def statement(self):
        verbs = "USE", "SHOW", "DESCRIBE", "CREATE", "ALTER", "DROP", "INSERT", "UPSERT", "DELETE"
        return getattr(self, self.one_of("FETCH", "GO", "MATCH", *verbs).lower())()

    def use(self):
        return "use", self.name()

    def show(self):
        what = self.one_of("TAGS", "EDGES", "PARTS", "META LEADER", "TAG INDEXES")
        return ("show_" + what.lower().replace(" ", "_"),)

    def describe(self):
        kind = self.one_of("SPACE", "TAG", "EDGE")
        return (
            ("describe_space", self.name()) if kind == "SPACE" else ("describe", kind, self.name())
        )

    def create(self):
        kind = self.one_of("SPACE", "TAG INDEX", "TAG", "EDGE")
        may_exist, name = self.accept("IF NOT EXISTS"), self.name()
        if kind == "SPACE":
            return "create_space", name, dict(self.in_brackets(self.space_option))
        if kind == "TAG INDEX":
            self.expect("ON")
            tag = self.name()
            self.expect("( )")
            return "create_index", name, tag
        return "create", kind, name, self.in_brackets(self.column), may_exist

    def space_option(self):
        option = self.one_of("PARTITION_NUM", "REPLICA_FACTOR", "VID_TYPE")
        self.expect("=")
        return option, self.type() if option == "VID_TYPE" else self.number()

    def alter(self):
        kind, name = self.one_of("TAG", "EDGE"), self.name()
        self.expect("ADD")
        return "alter", kind, name, self.in_brackets(self.column)

    def drop(self):
        kind, may_lack = self.one_of("SPACE", "TAG", "EDGE"), self.accept("IF EXISTS")
        name = self.name()
        return ("drop_space", name) if kind == "SPACE" else ("drop", kind, name, may_lack)

    def insert(self):
        kind = "TAG" if self.one_of("VERTEX", "EDGE") == "VERTEX" else "EDGE"
        name, columns = self.name(), self.in_brackets(self.name)
        self.expect("VALUES")
        return "insert", kind, name, columns, self.several(lambda: self.row(kind))

    def row(self, kind):
        key = (self.vid(),)
        if kind == "EDGE":
            self.expect("->")
            key = *key, self.vid(), self.number() if self.accept("@") else 0
        self.expect(":")
        return key, self.in_brackets(self.value)

    def upsert(self):
        self.expect("VERTEX ON")
        tag, vid = self.name(), self.vid()
        self.expect("SET")
        return "upsert", tag, vid, dict(self.several(self.assignment))

    def assignment(self):
        name = self.name()
        self.expect("=")
        return name, self.value()

    def delete(self):
        tag = None
        if self.one_of("VERTEX", "TAG") == "TAG":
            tag = self.name()
            self.expect("FROM")
        return "delete", tag, self.several(self.vid)

    def fetch(self):
        self.expect("PROP ON")
        tag, vids = self.name(), self.several(self.vid)
        return "fetch", tag, vids, self.several(self.yielded) if self.accept("YIELD") else []

    def go(self):
        self.expect("FROM")
        vids = self.several(self.vid)
        self.expect("OVER")
        edge = self.name()
        return "go", edge, vids, self.several(self.yielded) if self.accept("YIELD") else []

    def match(self):
        self.expect("( V")
        tag = self.name() if self.accept(":") else None
        self.expect(") RETURN ID ( V )")
        return "match", tag, self.number() if self.accept("LIMIT") else None
