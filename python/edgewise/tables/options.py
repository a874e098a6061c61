"""What a user can say about an import. The command line has the same names."""

import numbers
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

type Names = str | Sequence[str] | None

# In the order of the enums in include/edgewise/ingest.h.
RepeatedIds = Literal["error", "skip"]
UnknownNodes = Literal["error", "skip", "add"]
Fill = Literal["mean", "zero", "error"]
FeatureDtype = Literal["float32", "float16", "bfloat16"]
NaLabel = Literal["error", "missing", "class"]
Decimal = Literal[".", ","]

NODE_ROLES = ("id", "label", "split", "features")
EDGE_ROLES = ("src", "dst", "edge_features")
SHARED_ROLES = ("time", "keep", "ignore")


def bytes_of(size: float | str) -> int:
    """K, M, G and T count in thousands, with or without a B, and KiB and its like in 1024s."""
    count = 0.0
    if isinstance(size, str):
        if found := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(?:([kmgt])(i?))?b?", size.strip().lower()):
            count = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    elif isinstance(size, numbers.Real):
        count = size
    if not 1 <= count < 2**62:
        raise ValueError(f"a memory limit is a size such as 1G, 512MB or 1.5GiB, not {size!r}")
    return int(count)


@dataclass(frozen=True, kw_only=True)
class Options:
    """docs/import.md describes each. A role applies to every table that has a column so named."""

    node_type: Names = None
    edge_type: Names = None
    id: Names = None
    src: Names = None
    dst: Names = None
    label: Names = None
    split: Names = None
    features: Names = None
    edge_features: Names = None
    time: Names = None
    keep: Names = None
    ignore: Names = None

    undirected: bool = False
    repeated_ids: RepeatedIds = "error"
    unknown_nodes: UnknownNodes = "error"
    fill: Fill = "mean"
    na_label: NaLabel = "error"

    feature_dtype: FeatureDtype = "float32"
    memory_limit: float | str | None = None
    scratch: str | os.PathLike[str] | None = None

    delimiter: str | None = None
    quotes: bool = True
    header: bool | None = None
    skip_rows: int | None = None
    decimal: Decimal | None = None
    encoding: str = "utf-8"
    date_format: str | None = None

    def __post_init__(self) -> None:
        choices = {
            "repeated_ids": get_args(RepeatedIds),
            "unknown_nodes": get_args(UnknownNodes),
            "fill": get_args(Fill),
            "feature_dtype": get_args(FeatureDtype),
            "na_label": get_args(NaLabel),
            "decimal": (*get_args(Decimal), None),
        }
        for option, allowed in choices.items():
            if getattr(self, option) not in allowed:
                raise ValueError(f"{option} must be in {allowed}, not {getattr(self, option)!r}")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(
                f"there is no encoding {self.encoding!r}: give one such as cp1252 or utf-16"
            ) from None
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise ValueError(f"the delimiter must be one character, not {self.delimiter!r}")
        if self.skip_rows is not None and not 0 <= self.skip_rows < 2**31:
            raise ValueError(f"cannot skip {self.skip_rows} rows")
        if self.memory_limit is not None and (limit := bytes_of(self.memory_limit)) < 10**6:
            raise ValueError(f"the memory limit is only {limit:,} bytes: give a unit, as in 512MB")
        if self.memory_limit is None and self.scratch is not None:
            raise ValueError("--scratch is where an import spills under a --memory-limit")

    @staticmethod
    def roles(edges: bool) -> tuple[str, ...]:
        """Those that the columns of an edge table, or of a node table, can be given."""
        return (*(EDGE_ROLES if edges else NODE_ROLES), *SHARED_ROLES)

    def names(self, role: str) -> list[str]:
        """The columns that the user gave this role."""
        given = getattr(self, role)
        return [given] if isinstance(given, str) else list(given or ())
