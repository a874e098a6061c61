"""Users' node ids, both ways. A number is its plain spelling: 7 is "7", but not "007"."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array, to_indices, to_numpy
from edgewise.errors import NotFoundError

if TYPE_CHECKING:
    from edgewise._core import Array, DictionaryParts, Strings

_EXACT_BELOW = {2: 2**11, 4: 2**24, 8: 2**53}  # by a float's bytes


class Ids:
    """The ids of one node type. With no dictionary, a node's id is its index."""

    def __init__(self, node_type: str, count: int, parts: DictionaryParts | None = None):
        self.node_type = node_type
        self.count = count
        self.parts = parts

    @staticmethod
    def of(node_type: str, ids: Any) -> Ids:
        """The dictionary in which node i has the i-th of these distinct ids."""
        given = as_ids(ids)
        return Ids(node_type, len(given), _core.dictionary_create(*_numbers_or_texts(given)))

    @property
    def are_indices(self) -> bool:
        return self.parts is None

    @property
    def are_text(self) -> bool:
        """Whether the ids are strings. Otherwise they are int64."""
        return self.parts is not None and self.parts[1] is not None

    def at(self, indices: Any) -> Ids:
        """The ids of those nodes alone. They may repeat, so it serves only for `id_of`."""
        ids = self.id_of(indices)
        if not self.are_text:
            return Ids(self.node_type, len(ids), (to_array(ids), None, to_array(ids[:0]), False, 0))
        _, texts = _core.encode_strings(ids.tolist())
        return Ids(self.node_type, len(ids), (None, texts, texts[0], False, 0))

    def find(self, ids: Any) -> NDArray[Any]:
        """The int64 index of each id, or -1, in the shape of `ids`."""
        given = as_ids(ids)
        found = _core.dictionary_find(self.parts, self.count, *_numbers_or_texts(given))
        return to_numpy(found).reshape(given.shape)

    def find_all(self, others: Ids) -> NDArray[Any]:
        """The same for every id of another node type, in the order of its nodes."""
        if others.parts is None:
            return self.find(np.arange(others.count))
        numbers, text, *_ = others.parts
        return to_numpy(_core.dictionary_find(self.parts, self.count, numbers, text))

    def index_of(self, ids: Any) -> NDArray[Any]:
        """The same, but an unknown id is an error that names it."""
        given = as_ids(ids)
        indices = self.find(given)
        if indices.min(initial=0) < 0:
            unknown = given[indices < 0]
            others = f", nor {len(unknown) - 1} more of these" if len(unknown) > 1 else ""
            raise NotFoundError(
                f"node type {self.node_type!r} has no id {unknown.item(0)!r}{others}"
            )
        return indices

    def id_of(self, indices: Any) -> NDArray[Any]:
        """The id of each index, as int64 or as objects of type `str`."""
        indices = to_indices(indices, "indices").astype(np.int64)
        outside = indices[(indices < 0) | (indices >= self.count)]
        if outside.size:
            raise IndexError(
                f"there is no node {outside[0]}: type {self.node_type!r} has {self.count} nodes"
            )
        return self._at(indices)

    def _at(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        if self.parts is None:
            return np.asarray(indices)
        numbers, text, *_ = self.parts
        if text is None:
            return np.asarray(to_numpy(numbers)[indices])
        texts = _core.decode_strings(text, to_array(indices))
        return np.array(texts, object).reshape(indices.shape)


def as_ids(ids: Any) -> NDArray[Any]:
    array = to_numpy(ids)
    if array.dtype.kind in "iu" or not isinstance(ids, list | tuple | str):
        return array
    # NumPy would round large integers that stand beside floats, and cut NULs off strings.
    return np.array(ids, object)


def _numbers_or_texts(ids: NDArray[Any]) -> tuple[Array | None, Strings | None]:
    flat = ids.ravel()
    if flat.dtype.kind == "f":
        flat = _integers_of(flat)
    if flat.dtype.kind in "iu" and np.can_cast(flat.dtype, np.int64):
        return to_array(flat.astype(np.int64, copy=False)), None
    texts = flat.tolist()
    if (kinds := set(map(type, texts))) != {str}:
        texts = [*map(str if kinds == {int} else _spelling, texts)]
    return None, _core.encode_strings(texts)[1]


def _integers_of(floats: NDArray[Any]) -> NDArray[np.int64]:
    for bad in floats[np.abs(floats) >= _EXACT_BELOW[min(floats.itemsize, 8)]][:1].tolist():
        raise TypeError(
            f"an id is a string or an integer, not {bad!r}, which {floats.dtype} may have rounded"
        )
    for bad in floats[floats != np.trunc(floats)][:1].tolist():
        raise TypeError(f"an id is a string or an integer, not {bad!r}")
    return floats.astype(np.int64)


def _spelling(id: Any) -> str:
    if isinstance(id, str):
        return id
    whole = isinstance(id, float) and id.is_integer() and abs(id) < _EXACT_BELOW[8]
    if whole or (isinstance(id, Integral) and not isinstance(id, bool)):
        return str(int(id))
    raise TypeError(f"an id is a string or an integer, not {id!r}")
