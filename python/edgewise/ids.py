"""Users' node ids, both ways."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from edgewise._core import DictionaryParts


class Ids:
    """The ids of one node type. With no dictionary, a node's id is its index."""

    def __init__(self, node_type: str, count: int, parts: DictionaryParts | None = None):
        self.node_type = node_type
        self.count = count
        self.parts = parts

    def find(self, ids: Any) -> NDArray[Any]:
        """The int64 index of each id, or -1, in the shape of `ids`."""
        raise NotImplementedError

    def index_of(self, ids: Any) -> NDArray[Any]:
        """The same, but an unknown id is an error that names it."""
        raise NotImplementedError

    def id_of(self, indices: Any) -> NDArray[Any]:
        """The id of each index, as int64 or as objects of type `str`."""
        raise NotImplementedError
