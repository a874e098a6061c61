"""Names, text and types as Ladybug's queries spell them."""

from __future__ import annotations

import itertools
import re

import pyarrow as pa
import pyarrow.compute as pc

_NUMBERS = {
    "BOOL": pa.bool_(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    **{f"INT{bits}": getattr(pa, f"int{bits}")() for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": getattr(pa, f"uint{bits}")() for bits in (8, 16, 32, 64)},
}
_NATIVE = {**_NUMBERS, "STRING": pa.string(), "DATE": pa.date32(), "TIMESTAMP": pa.timestamp("us")}
_READ_AS = {
    "SERIAL": "INT64",
    r"DECIMAL\(.*\)": "DOUBLE",
    "UUID|U?INT128": "STRING",
    "TIMESTAMP_.*": "TIMESTAMP",
}
_LIST = re.compile(r"(.*)\[(\d*)\]")


def name(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def list_of(ids: pa.Array) -> str:
    """As one string that is taken apart, which is parsed in a fraction of a list's time."""
    texts = ids.cast(pa.string())
    all_in_one = pa.ListArray.from_arrays([0, len(texts)], texts)
    if pa.types.is_integer(ids.type):
        return f"CAST('[{pc.binary_join(all_in_one, ',')[0]}]' AS INT64[])"
    separator = next(
        s for s in map(chr, itertools.count(1)) if not pc.any(pc.match_substring(texts, s)).as_py()
    )
    joined = pc.binary_join(all_in_one, separator)[0].as_py()
    return f"string_split({literal(joined)}, {literal(separator)})"


def read_as(declared: str, is_key: bool = False) -> str:
    """The type to cast a property to, so that the importer can read it."""
    own = next((own for kind, own in _READ_AS.items() if re.fullmatch(kind, declared)), declared)
    is_exact = re.fullmatch(r"INT\d\d?|UINT(8|16|32)", own)
    return own if not is_key else "INT64" if is_exact else "STRING"


def cast(value: str, declared: str, wanted: str) -> str:
    return value if declared == wanted else f"CAST({value} AS {wanted})"


def arrow_type(declared: str) -> pa.DataType | None:
    if (listed := _LIST.fullmatch(declared)) and listed[1] in _NUMBERS:
        return pa.list_(_NUMBERS[listed[1]], int(listed[2] or -1))
    return _NATIVE.get(declared)


def declared_type(field: pa.Field) -> str:
    """The inverse."""
    is_vector = pa.types.is_fixed_size_list(field.type)
    scalar = field.type.value_type if is_vector else field.type
    own = next((own for own, type in _NATIVE.items() if type == scalar), None)
    if own is None or (is_vector and own not in _NUMBERS):
        raise TypeError(f"{field.name!r} holds {field.type}: write numbers, text or vectors")
    return f"{own}[{field.type.list_size}]" if is_vector else own
