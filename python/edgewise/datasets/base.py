"""A dataset that is downloaded and processed once, with the life cycle of PyG's."""

from __future__ import annotations

import copy
import os
import pathlib
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from edgewise.conversions.roles import Roles
from edgewise.datasets.cache import Cache, Hold
from edgewise.datasets.fingerprint import fingerprint, fingerprint_of_method
from edgewise.errors import StoreError
from edgewise.graph import Path
from edgewise.sets.batch import Batch
from edgewise.sets.graph_set import GraphSet
from edgewise.sets.selection import Selection, as_vector

_STORE = "graphs.ew"
_UNFINISHED = ".downloading"
_OWN_ATTRIBUTES = ("root", "transform", "pre_transform", "pre_filter", "log")


class Dataset(Selection):
    """Subclass it with `raw_file_names`, `process` and, if the files are elsewhere, `download`.

    `process` yields or returns graphs, which are filtered, transformed and packed into one store.
    Or, as in PyG, it writes files of its own in `processed_dir`, for its own `len` and `get`.

    Args:
        root: The folder of `raw` and `processed`. Without one, nothing is kept.
        transform: Applied on each access.
        pre_transform, pre_filter: Applied once, the filter first.
        log: Says on the standard error when it processes.
        force_reload: Processes again even if nothing that it can see has changed.

    Attributes that are set before this constructor runs count as options of the processing.
    """

    roles: Roles | None = None  # as for `GraphSet`
    raw_file_names: Any = ()
    processed_file_names: Any = ()
    _graphs: GraphSet | None = None
    _folder: pathlib.Path | None = None

    def __init__(
        self,
        root: Path | None = None,
        transform: Callable[[Any], Any] | None = None,
        pre_transform: Callable[[Any], Any] | None = None,
        pre_filter: Callable[[Any], bool] | None = None,
        log: bool = True,
        force_reload: bool = False,
    ):
        self.root = None if root is None else os.path.abspath(os.path.expanduser(root))
        self.transform, self.pre_transform, self.pre_filter = transform, pre_transform, pre_filter
        self.log = log
        if root is None:
            self._graphs = self._process(None)
        elif self._overrides("download") or self._overrides("process"):
            cache = Cache(pathlib.Path(self.cache_dir))
            with cache.locked():
                self._download()
                if self._overrides("process"):
                    self._open_or_process(cache, force_reload)

    def __init_subclass__(cls, **kwargs: Any):
        super().__init_subclass__(**kwargs)
        if "processed_dir" in vars(cls):  # each run needs a folder of its own, so they go in there
            cls.cache_dir = cls.processed_dir  # type: ignore[method-assign]
            del cls.processed_dir

    # What a subclass gives

    def download(self) -> None:
        """Puts the raw files in `raw_dir`. It runs if one is missing or it last ended early."""

    def process(self) -> Iterable[Any] | None:
        """Reads the raw files."""
        return None

    def len(self) -> int:
        return self._stored().__len__()

    def get(self, index: int) -> Any:
        """A graph, before `transform`."""
        return self._stored()[index]

    # Where things are

    @property
    def raw_dir(self) -> str:
        return self._under_root("raw")

    @property
    def cache_dir(self) -> str:
        return self._under_root("processed")

    @property
    def processed_dir(self) -> str:
        """This dataset's folder in `cache_dir`."""
        return self.cache_dir if self._folder is None else str(self._folder)

    @property
    def raw_paths(self) -> list[str]:
        return [os.path.join(self.raw_dir, name) for name in _names(self.raw_file_names)]

    @property
    def processed_paths(self) -> list[str]:
        names = _names(self.processed_file_names)
        return [os.path.join(self.processed_dir, name) for name in names]

    def _under_root(self, name: str) -> str:
        if self.root is None:
            raise ValueError(f"{type(self).__name__} has no root, so it has no {name} files")
        return os.path.join(self.root, name)

    # As in PyG's InMemoryDataset

    def save(self, graphs: Iterable[Any], path: Path) -> None:
        """Writes graphs as the store that `load` reads."""
        GraphSet(graphs, self.roles, folder=pathlib.Path(path).parent).save(path)

    def load(self, path: Path) -> None:
        """Makes the graphs in that store the dataset's."""
        self._graphs = GraphSet.open(path)

    # The life cycle

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Dataset, method)

    def _download(self) -> None:
        marker, paths = pathlib.Path(self.raw_dir, _UNFINISHED), self.raw_paths
        has_all = all(map(os.path.exists, paths)) if paths else os.path.isdir(self.raw_dir)
        if self._overrides("download") and (marker.exists() or not has_all):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
            self.download()
            marker.unlink(missing_ok=True)
        for path in self.raw_paths:
            if not os.path.exists(path):
                raise FileNotFoundError(f"{type(self).__name__} needs the raw file {path}")

    def _raw_files(self) -> dict[str, pathlib.Path]:
        """Those named, and the rest of `raw_dir`, which may hold optional ones."""
        raw, cache = pathlib.Path(self.raw_dir), pathlib.Path(self.cache_dir)
        named = [pathlib.Path(path) for path in self.raw_paths]
        beside = (path for folder in (raw, *named) for path in folder.rglob("[!.]*"))
        files = (*named, *(path for path in beside if not path.is_relative_to(cache)))
        return {os.path.relpath(path, raw): path for path in files if path.is_file()}

    def _open_or_process(self, cache: Cache, force: bool) -> None:
        options = {k: v for k, v in sorted(vars(self).items()) if k not in _OWN_ATTRIBUTES}
        steps = self.pre_filter, self.pre_transform, self.roles

        def recipe() -> tuple[str, dict[str, str]]:
            code, variables = fingerprint_of_method(self, "process")
            return fingerprint(options, steps, code), variables

        identity = fingerprint(type(self).__qualname__, options)
        manifest = cache.describe(identity, *recipe(), self._raw_files())
        found = None if force else cache.find(manifest)
        if found is not None and self._open(found):
            return
        if self.log:
            print(f"Processing {self.raw_dir}", file=sys.stderr)
        with cache.adding(manifest) as self._folder:
            if (graphs := self._process(self._folder)) is not None:
                graphs.save(self._folder / _STORE)
            if not self._is_whole():
                raise FileNotFoundError(
                    f"{type(self).__name__}.process gave no graphs, and did not write all of "
                    f"processed_file_names: {self.processed_paths}"
                )
            # A step that keeps state, such as a counter, is still the same step afterwards.
            afterwards, variables = recipe()
            manifest.recipes.append(afterwards)
            manifest.settings = dict(manifest.settings.items() & variables.items())
        self._open(self._folder)

    def _is_whole(self) -> bool:
        if os.path.exists(os.path.join(self.processed_dir, _STORE)):
            return True
        paths = self.processed_paths
        return all(map(os.path.exists, paths)) and (bool(paths) or self._overrides("get"))

    def _open(self, folder: pathlib.Path) -> bool:
        """Whether the entry is still usable."""
        self._folder = folder
        if not self._is_whole():
            return False
        try:
            if (folder / _STORE).exists():
                self.load(folder / _STORE)
            if self._graphs is None or self._overrides("get"):  # a mapped store needs no hold
                self._hold = Hold(folder)
        except (FileNotFoundError, StoreError):
            return False
        return True

    def _process(self, folder: pathlib.Path | None) -> GraphSet | None:
        given = self.pre_filter, self.pre_transform
        steps = [None if step is None else _Step(step) for step in given]
        keep, change = self.pre_filter, self.pre_transform = steps
        try:
            graphs = self.process()
            if graphs is None:
                if folder is not None and any(step and not step.was_called for step in steps):
                    warnings.warn(
                        f"{type(self).__name__}.process gave no graphs, so it has to apply "
                        "pre_filter and pre_transform itself, but did not call them",
                        stacklevel=4,
                    )
                return None
            if keep or change:
                graphs = _preprocessed(graphs, keep, change)
            return GraphSet(graphs, self.roles, folder=folder)
        finally:
            self.pre_filter, self.pre_transform = given

    # As a sequence

    def _stored(self) -> GraphSet:
        if self._graphs is None:
            raise NotImplementedError(
                f"{type(self).__name__} needs a process that yields graphs, or its own len and get"
            )
        return self._graphs

    def as_stored(self) -> GraphSet | None:
        """Its graphs as a set, unless a `transform` or a subclass changes them on each access."""
        is_own = any(map(self._overrides, ("len", "get", "__getitem__", "__len__")))
        if self._graphs is None or is_own or self.transform is not None:
            return None
        return self._graphs if self._chosen is None else self._graphs[as_vector(self._chosen)]

    def _count(self) -> int:
        return self.len()

    def _item(self, index: int) -> Any:
        graph = self.get(index)
        return graph if self.transform is None else self.transform(graph)

    def __getattr__(self, name: str) -> Any:
        if name == "y":  # not a property, which a subclass could not assign to
            return (self.as_stored() or GraphSet(self, self.roles)).y
        return object.__getattribute__(self, name)

    def _first(self) -> GraphSet:
        return GraphSet([self[0]], self.roles)

    @property
    def num_features(self) -> int:
        """The width of `x` after `transform`."""
        return self._first().num_features

    num_node_features = num_features

    @property
    def num_edge_features(self) -> int:
        return self._first().num_edge_features

    @property
    def num_classes(self) -> int:
        """In the whole dataset. With a `transform` or a subclass's `get`, it reads every graph."""
        whole = copy.copy(self)
        whole._chosen = None
        return (whole.as_stored() or GraphSet(whole, self.roles)).num_classes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.__len__()})"


class _Step:
    """`pre_filter` or `pre_transform` while `process` runs. One written for PyG applies them
    itself, and then they must not be applied again."""

    def __init__(self, function: Callable[[Any], Any]):
        self.function, self.was_called = function, False

    def __call__(self, graph: Any) -> Any:
        self.was_called = True
        return self.function(graph)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.function, name)

    def __reduce__(self) -> tuple[Any, ...]:
        self.was_called = True  # by the worker process that it is being sent to
        return _Step, (self.function,)


def _preprocessed(graphs: Iterable[Any], keep: Any, change: Any) -> Iterator[Any]:
    for item in [graphs] if isinstance(graphs, GraphSet) else graphs:
        for graph in item if isinstance(item, GraphSet | Batch) else [item]:
            if keep is None or keep.was_called or keep.function(graph):
                yield graph if change is None or change.was_called else change.function(graph)


def _names(names: Any) -> list[Any]:
    names = names() if callable(names) else names
    return [names] if isinstance(names, str | os.PathLike) else list(names)
