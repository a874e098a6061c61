"""Reading Graph-Learn's files."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array, to_numpy
from edgewise.columns import Column, Kind
from edgewise.graphlearn.config import settings
from edgewise.graphlearn.decoder import Decoder

if TYPE_CHECKING:
    from edgewise._core import Strings

_KINDS = {"int64": -1, "int": -1, "int32": -2, "float": -3, "string": -4}  # of edgewise/records.h
_ALIASES = {"long": "int64", "int": "int32"}
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(\s*?)([ \t]*\S[^\r\n]*|$)")
_LINE_END = re.compile(rb"\r\n?|\n")

NODE_COLUMNS = {"weights": "weight", "float_attrs": "x"}
EDGE_COLUMNS = {"weights": "edge_weight", "float_attrs": "edge_attr"}


class Rows(NamedTuple):
    """A column of ids for a node file and two for an edge file, and the properties."""

    ids: NDArray[np.int64]
    columns: dict[str, Column]

    def take(self, rows: NDArray[Any]) -> Rows:
        return Rows(
            self.ids[rows], {name: column.at(rows) for name, column in self.columns.items()}
        )


def files_of(source: Any) -> list[Path]:
    """A source is a file, a folder, or a list of those; a string may join them by commas."""
    if isinstance(source, list | tuple):
        return [path for part in source for path in files_of(part)]
    name = os.fsdecode(source).removeprefix("file://")
    if "," in name and not os.path.exists(name):
        return files_of([part.strip() for part in name.split(",") if part.strip()])
    if "://" in name:
        raise ValueError(f"cannot read {name}: copy it to a local file")
    if not os.path.isdir(name):
        return [Path(name)]
    files = sorted(p for p in Path(name).iterdir() if p.is_file() and p.name[0] not in "._")
    if not files:
        raise ValueError(f"the folder {name} has no file to read")
    return files


def header_types(text: bytes) -> list[str]:
    header = _find_header(text)[2].decode(errors="replace")
    cells = (cell.rpartition(":") for cell in header.strip().split("\t"))
    types = (name.strip().lower() if colon else "" for _, colon, name in cells)
    return [_ALIASES.get(name, name) for name in types]


def _find_header(text: bytes) -> re.Match[bytes]:
    found = _HEADER.match(text)
    assert found is not None
    return found


def read_rows(paths: Sequence[Path], decoder: Decoder, id_columns: int) -> Rows:
    """Of several files, one after another."""
    if not paths:
        raise ValueError("the source names no file")
    integers, floats, texts = zip(
        *(_parse(path, decoder, id_columns) for path in paths), strict=True
    )
    whole, real = np.concatenate(integers), np.concatenate(floats)
    names = NODE_COLUMNS if id_columns == 1 else EDGE_COLUMNS
    plain = ["y"] * decoder.labeled + ["timestamp"] * decoder.timestamped
    arrays = {name: whole[:, id_columns + place] for place, name in enumerate(plain)}
    if decoder.weighted:
        arrays[names["weights"]] = real[:, 0]
    if decoder.float_attr_num:
        arrays[names["float_attrs"]] = real[:, int(decoder.weighted) :]
    if decoder.int_attr_num:
        arrays["int_attrs"] = whole[:, id_columns + len(plain) :]
    columns = {name: Column(to_array(values)) for name, values in arrays.items()}
    if width := decoder.string_attr_num:
        codes = np.arange(len(whole) * width).reshape(-1, width)
        columns["string_attrs"] = Column(to_array(codes), Kind.TEXT, _joined(texts))
    return Rows(whole[:, :id_columns], columns)


def _parse(
    path: Path, decoder: Decoder, id_columns: int
) -> tuple[NDArray[Any], NDArray[Any], Strings]:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise type(error)(f"cannot read {path}: {error.strerror}") from None
    plain = ["int64"] * id_columns + ["float"] * decoder.weighted + ["int32"] * decoder.labeled
    plain += ["int64"] * decoder.timestamped
    header, expected = _find_header(text), plain + ["string"] * decoder.attributed
    first_line = 1 + len(_LINE_END.findall(header[1]))
    _check_encoding(text, path)
    if header_types(text) != expected:
        raise ValueError(
            f"{path}, line {first_line}: expected a header of NAME:TYPE between tabs, with types "
            f"{', '.join(expected)}; found {header[2].decode()[:100]!r}"
        )
    attributes = [
        own.bucket_size if own.is_hashed else _KINDS[own.type] for own in decoder.attributes
    ]
    kinds = np.array([*map(_KINDS.get, plain), *attributes], np.int64)
    body, layout = (
        np.frombuffer(text, np.uint8)[header.end() :],
        (len(plain), decoder.attr_delimiter, first_line),
    )
    try:
        integers, floats, texts, skipped = _core.parse_records(
            body, kinds, *layout, settings.skip_bad_rows
        )
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    if skipped:
        warnings.warn(f"{path}: skipped {skipped:,} bad rows", stacklevel=6)
    return to_numpy(integers), to_numpy(floats), texts


def _check_encoding(text: bytes, path: Path) -> None:
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        line = 1 + len(_LINE_END.findall(text, 0, error.start))
        raise ValueError(f"{path}, line {line}: this is not UTF-8 text") from None


def _joined(tables: Sequence[Strings]) -> Strings:
    sizes = np.concatenate([[0], *(np.diff(to_numpy(offsets)) for offsets, _ in tables)])
    return to_array(sizes.cumsum()), to_array(
        np.concatenate([to_numpy(text) for _, text in tables])
    )
