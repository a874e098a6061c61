"""Columns, and the mapping that holds those of one node type, relation or graph."""

from __future__ import annotations

import enum
import functools
import math
import re
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise import _core
from edgewise._core import Array
from edgewise.arrays import is_tensor, to_array, to_indices, to_lasting_array, to_numpy, to_tensor
from edgewise.errors import NotFoundError

if TYPE_CHECKING:
    from edgewise._core import ColumnParts, Strings


HALF_TYPES = ("float16", "bfloat16")
_ELEMENTS_AT_ONCE = 1 << 22
_DECLARED_TYPE = re.compile(
    r"(?is)(.+):(bool|boolean|byte|short|int(?:32|64)?|long|float|double|string|date|datetime)"
    r"(\((single|set)\))?(\[\])?"
)


def split_header(header: str) -> tuple[str, str]:
    """A name, and the type that a header such as Neptune's `runways:int` declares, if any."""
    typed = _DECLARED_TYPE.fullmatch(header)
    return (typed[1], typed[2].lower()) if typed else (header, "")


def plain_name(header: str) -> str:
    """What all spellings of a column's name have in common."""
    return split_header(header)[0].casefold()


class Kind(enum.IntEnum):
    """ew_column_kind of include/edgewise/graph.h."""

    NUMBERS = 0
    CATEGORY = 1
    TEXT = 2
    TIME = 3
    NODE_INDEX = 4


class Column:
    """Rows in an Array or a tensor, with the strings that they refer to."""

    def __init__(self, values: Any, kind: int = Kind.NUMBERS, strings: Strings | None = None):
        self._values = values
        self.kind = kind
        self.strings = strings

    @staticmethod
    def of(values: Any) -> Column:
        """The column of a user's tensor, NumPy array or sequence."""
        if isinstance(values, Column):
            return values
        if is_tensor(values):
            return Column(values.contiguous())
        array = np.asarray(values)
        if array.dtype.kind in "OUT":
            codes, strings = _core.encode_strings(np.asarray(values, object).ravel().tolist())
            return Column(codes.reinterpret("int64", array.shape), Kind.TEXT, strings)
        if array.dtype.kind == "M":
            return Column(to_array(array.astype("datetime64[us]").view(np.int64)), Kind.TIME)
        if array.dtype == np.float64 and type(values) in (list, tuple, float):
            array = array.astype(np.float32)  # as torch.tensor reads Python floats
        return Column(to_array(array if array.flags.writeable else array.copy()))

    @property
    def values(self) -> Any:
        """The Array or tensor."""
        return self._values

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def width(self) -> int:
        """The elements in a row."""
        return math.prod(self.shape[1:])

    @property
    def dtype(self) -> str:
        return str(self.values.dtype).removeprefix("torch.")

    @property
    def is_served(self) -> bool:
        """Whether its rows lie elsewhere, so that `take` is cheap and `values` is not."""
        return False

    @property
    def in_host_memory(self) -> bool:
        """Whether C can gather from it without losing a gradient or a device."""
        if self.is_served:
            return False
        values = self.values
        return isinstance(values, Array) or (values.is_cpu and not values.requires_grad)

    def take(self, rows: Column) -> Any:
        """The Array or tensor of the rows at these int64 indices."""
        if self.in_host_memory:
            return _core.gather(to_array(self.values), to_array(rows.values))
        from edgewise.devices import sent

        values = self.read()
        return values.index_select(0, sent(rows.read(), values.device))

    def at(self, rows: Any) -> Column:
        """The column of the rows at these int64 indices."""
        return self.holding(self.take(Column.of(rows)))

    def holding(self, values: Any) -> Column:
        """A column of this kind, with other values."""
        return Column(values, self.kind, self.strings)

    def part(self, name: str) -> Any:
        """One named part of a matrix, in NumPy. The matrix is never held whole."""
        count, places = self.shape[0], self.fields[name]
        step = max(1, _ELEMENTS_AT_ONCE // self.width)
        blocks = (np.arange(at, min(at + step, count)) for at in range(0, count or 1, step))
        taken = (self.at(rows).widened() for rows in blocks)
        return np.concatenate([rows.numpy()[:, places].copy() for rows in taken])

    def widened(self) -> Column:
        """In float32 if it holds 16-bit floats."""
        if self.dtype not in HALF_TYPES:
            return self
        return self.holding(self.read().float())

    def read(self) -> Any:
        """What users see: a tensor, or for text a NumPy array of `str` and None."""
        if self.kind == Kind.TEXT:
            return self._texts
        self._values = to_tensor(self.values)
        return self._values

    def numpy(self) -> Any:
        """The same without PyTorch."""
        return self._texts if self.kind == Kind.TEXT else to_numpy(self.values)

    def parts(self, name: str) -> ColumnParts:
        return name, self.kind, to_array(self.values), self.strings

    def lasting(self) -> Column:
        """For C to go on reading, whatever is done to the tensor."""
        return self.holding(to_lasting_array(self.values))

    @functools.cached_property
    def _texts(self) -> Any:
        texts = np.array(_core.decode_strings(self.strings, to_array(self.values)), object)
        texts.flags.writeable = False  # it is a copy, so an edit would be lost
        return texts.reshape(self.shape)

    @functools.cached_property
    def names(self) -> list[str]:
        """A category's class names, or the name of each element in a row of numbers."""
        return [] if self.kind == Kind.TEXT else _core.decode_strings(self.strings)

    @functools.cached_property
    def fields(self) -> dict[str, slice]:
        """Where each table column lies in a matrix that was made of several."""
        fields: dict[str, slice] = {}
        for place, name in enumerate(self.names if self.kind == Kind.NUMBERS else ()):
            fields[name] = slice(fields[name].start if name in fields else place, place + 1)
        return fields


class Columns(MutableMapping[str, Any]):
    """`ndata`, `edata` or `gdata`. The named parts of a matrix can be read as columns too."""

    def __init__(self, owner: str, rows: int | None, columns: dict[str, Column] | None = None):
        self._owner = owner
        self._rows = rows
        self.raw = {} if columns is None else columns

    def add_parts(self, parts: list[ColumnParts]) -> Columns:
        for name, kind, values, strings in parts:
            self.raw[name] = Column(values, kind, strings)
        return self

    def parts(self) -> list[ColumnParts]:
        return [column.parts(name) for name, column in self.raw.items()]

    def with_columns(self, columns: Mapping[str, Column]) -> Columns:
        return Columns(self._owner, self._rows, dict(columns))

    def column(self, name: str) -> Column:
        """The whole column of that name."""
        if name not in self.raw:
            raise NotFoundError(f"{self._owner} has no column {name!r}; it has {list(self)}")
        return self.raw[name]

    def matrix_with(self, name: str) -> Column | None:
        """The matrix that has a part of that name."""
        return next((column for column in self.raw.values() if name in column.fields), None)

    def spelling_of(self, name: str) -> str | None:
        """The name of that column or part here, which may have another case or a declared type."""
        if name in self:
            return name
        parts = (part for column in self.raw.values() for part in column.fields)
        return next((own for own in (*self, *parts) if plain_name(own) == plain_name(name)), None)

    def __getitem__(self, name: str) -> Any:
        matrix = None if name in self.raw else self.matrix_with(name)
        if matrix is None:
            return self.column(name).read()
        return matrix.read()[:, matrix.fields[name]].squeeze(1)

    def __setitem__(self, name: str, values: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a column's name must be a string, not {name!r}")
        column = named_column(name, values)
        if self._rows is not None and column.shape[:1] != (self._rows,):
            raise ValueError(
                f"column {name!r} has shape {column.shape}, but {self._owner} has {self._rows} rows"
            )
        self.raw[name] = column

    def __delitem__(self, name: str) -> None:
        self.column(name)
        del self.raw[name]

    def __contains__(self, name: object) -> bool:
        return name in self.raw or (isinstance(name, str) and self.matrix_with(name) is not None)

    def __iter__(self) -> Iterator[str]:
        return iter(self.raw)

    def __len__(self) -> int:
        return len(self.raw)

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{n}: {list(c.shape)}" for n, c in self.raw.items()) + "}"


def node_index(values: Any, node_type: str | Sequence[str] | None = None) -> Column:
    """Declares a column of node indices, which batching offsets as it does the edges. -1 is none.

    With several node types, name one. A graph column may name one for each row, as a list of links
    between two types needs.
    """
    column = Column.of(values)
    if column.kind != Kind.NUMBERS or column.dtype not in ("int32", "int64"):
        column = Column.of(to_indices(column.numpy(), "node indices"))
    names = [node_type] if isinstance(node_type, str) else list(node_type or ())
    return Column(column.values, Kind.NODE_INDEX, _core.encode_strings(names)[1] if names else None)


def named_column(name: str, values: Any) -> Column:
    """`Column.of`, with the column's name in any error."""
    try:
        return Column.of(values)
    except (TypeError, ValueError) as error:
        raise type(error)(f"column {name!r}: {error}") from None
