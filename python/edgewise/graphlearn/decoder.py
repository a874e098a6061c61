"""What the columns of a Graph-Learn file hold."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from edgewise.graphlearn.config import positive


class Attribute(NamedTuple):
    """An entry of `attr_types`."""

    type: str
    bucket_size: int | None = None
    multival: bool = False

    @staticmethod
    def of(entry: Any) -> Attribute:
        fields = entry if isinstance(entry, tuple | list) else [entry]
        if not 1 <= len(fields) <= 3 or fields[0] not in ("int", "float", "string"):
            raise ValueError(
                "an attribute is 'int', 'float' or 'string', or a tuple that starts so, "
                f"not {entry!r}"
            )
        attribute = Attribute(*fields)
        if attribute.multival and attribute.type != "string":
            raise ValueError(f"only a string can have several values, not {entry!r}")
        if attribute.bucket_size is not None:
            positive(attribute.bucket_size, "a bucket size")
        return attribute

    @property
    def is_hashed(self) -> bool:
        return self.type == "string" and self.bucket_size is not None and not self.multival

    @property
    def stored_as(self) -> str:
        return "int" if self.is_hashed else self.type


class AttributeSpec(NamedTuple):
    """How a model is to encode an attribute: as it is if `dimension` is None."""

    bucket_size: int | None
    dimension: int | None
    need_hash: bool
    delimiter: str | None


class FeatureSpec(NamedTuple):
    weighted: bool
    labeled: bool
    int_specs: list[AttributeSpec]
    float_specs: list[AttributeSpec]
    string_specs: list[AttributeSpec]
    dimension: int


@dataclasses.dataclass(frozen=True)
class Decoder:
    """Which of a weight, a label, a timestamp and joined attributes follow a row's ids.

    An entry of `attr_types` is "int", "float" or "string"; ("string", n) for its hash modulo n;
    ("int", n); or ("string", n, True) for text that holds several values. Any one character of
    `attr_delimiter` ends an attribute. `attr_dims` and the other n only inform `feature_spec`.
    """

    weighted: bool = False
    labeled: bool = False
    timestamped: bool = False
    attr_types: Sequence[Any] = dataclasses.field(default_factory=list)
    attr_delimiter: str = ":"
    attr_dims: Sequence[int | None] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        if isinstance(self.timestamped, list) or isinstance(self.attr_types, str):
            raise TypeError("give a Decoder its attributes as a list, by name: attr_types=[...]")
        if self.attributes and not self.attr_delimiter.isascii():
            raise ValueError(f"attr_delimiter must be ASCII, not {self.attr_delimiter!r}")

    @property
    def attributes(self) -> list[Attribute]:
        return [Attribute.of(entry) for entry in self.attr_types or ()]

    @property
    def attributed(self) -> bool:
        return bool(self.attr_types)

    @property
    def has_property(self) -> bool:
        return self.weighted or self.labeled or self.timestamped or self.attributed

    def _count(self, stored_as: str) -> int:
        return sum(attribute.stored_as == stored_as for attribute in self.attributes)

    @property
    def int_attr_num(self) -> int:
        return self._count("int")

    @property
    def float_attr_num(self) -> int:
        return self._count("float")

    @property
    def string_attr_num(self) -> int:
        return self._count("string")

    @property
    def feature_spec(self) -> FeatureSpec:
        """The attributes of each array, with the widths of their embeddings."""
        attributes = self.attributes
        dims = self.attr_dims or [None] * len(attributes)
        if len(dims) != len(attributes):
            raise ValueError(f"there are {len(dims)} attr_dims for {len(attributes)} attr_types")
        specs: dict[str, list[AttributeSpec]] = {"int": [], "float": [], "string": []}
        for own, dim in zip(attributes, dims, strict=True):
            needs_hash, delimiter = own.type == "int" and bool(dim), "," if own.multival else None
            specs[own.stored_as].append(
                AttributeSpec(own.bucket_size, dim or None, needs_hash, delimiter)
            )
        width = sum(dim or 1 for dim in dims)
        return FeatureSpec(
            self.weighted, self.labeled, specs["int"], specs["float"], specs["string"], width
        )
