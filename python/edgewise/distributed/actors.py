"""The shards as Ray actors, and one request to each of them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.reduction import ForkingPickler
from typing import Any
from unittest import mock

from edgewise.distributed.shard import Call, Shard
from edgewise.errors import ShardError, needs_extra

with needs_extra("ray", ", under Python 3.14 or older"):
    import ray
    import ray._private.node
    import ray._private.ray_constants

type ActorOptions = Mapping[str, Any] | Callable[[int], Mapping[str, Any]] | None

_SECONDS_TO_FINISH = 2
_OPTIONS = {
    "num_cpus": 0,  # so that a machine's CPUs stay free for trainers to reserve
    "memory": 1 << 20,  # Ray spreads no actor that reserves nothing
    "max_concurrency": 4,
    "scheduling_strategy": "SPREAD",
    # Every request is free of effects, so repeating it is safe.
    "max_restarts": -1,
    "max_task_retries": -1,
}


@contextmanager
def on_loopback() -> Iterator[None]:
    """A Ray that is started in here listens on loopback alone. It has no dashboard process, which
    would ask the cloud's metadata address about this machine even with its statistics off."""
    constants = ray._private.ray_constants
    with (
        mock.patch.dict(os.environ, {constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(ray._private.node.Node, "start_api_server"),
    ):
        yield


def join_ray(address: str | None) -> None:
    if ray.is_initialized():
        if address not in (None, "auto", own := ray.get_runtime_context().gcs_address):
            raise ValueError(
                f"this process has joined the Ray at {own}, so it cannot join {address}"
            )
    elif (address := address or os.environ.get("RAY_ADDRESS", "local")) != "local":
        ray.init(address)
    else:
        with on_loopback():
            # Ray frees replies once a second, and the fresh pages cost more than the copying.
            settings = {"free_objects_period_milliseconds": 0}
            ray.init("local", include_dashboard=False, _system_config=settings)


def _get(reply: Any, deadline: float) -> Any:
    """Python waits for a loader's threads before it exits, so they must not sit out the timeout."""
    while (left := deadline - time.monotonic()) > _SECONDS_TO_FINISH:
        with suppress(ray.exceptions.GetTimeoutError):
            return ray.get(reply, timeout=_SECONDS_TO_FINISH)
        is_exiting = getattr(threading, "_SHUTTING_DOWN", False)
        if is_exiting and threading.current_thread() is not threading.main_thread():
            raise ShardError("the process is exiting")
    return ray.get(reply, timeout=max(left, 0.001))


class Actors:
    """It can be sent to Ray's other workers, which then use the same actors."""

    def __init__(self, folder: str, stamp: str, count: int, timeout: float, options: ActorOptions):
        self.__setstate__(([], folder, timeout))
        kind: Any = ray.remote(Shard)
        for shard in range(count):
            own = options(shard) if callable(options) else options or {}
            self.handles.append(kind.options(**{**_OPTIONS, **own}).remote(folder, shard, stamp))

    def __getstate__(self) -> tuple[Any, ...]:
        return self.handles, self._folder, self._timeout

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.handles: list[Any] = state[0]
        self._folder, self._timeout = state[1:]
        self._process, self._pending, self._sending = os.getpid(), set[Any](), threading.Lock()

    def send(self, calls: Mapping[int, list[Call]]) -> dict[int, Any]:
        if self._process != os.getpid():
            raise ShardError("a worker process cannot reach the shards: leave num_workers at 0")
        deadline = time.monotonic() + self._timeout
        with self._sending:
            if not self.handles or not ray.is_initialized():
                raise ShardError(f"the shards of {self._folder} have been closed")
            pending = {shard: self.handles[shard].serve.remote(own) for shard, own in calls.items()}
            self._pending.update(pending.values())
        try:
            return {shard: self._wait(shard, reply, deadline) for shard, reply in pending.items()}
        finally:
            self._pending.difference_update(pending.values())

    def _wait(self, shard: int, reply: Any, deadline: float) -> Any:
        try:
            return _get(reply, deadline)
        except ray.exceptions.GetTimeoutError:
            ray.cancel(reply)
            cause = f"gave no answer in {self._timeout:g} s"
        except ray.exceptions.RayTaskError as error:
            cause = f"failed: {error.cause}"
        except ray.exceptions.RayError as error:
            cause = f"is down: {str(error).strip().splitlines()[-1]}"
        raise ShardError(f"shard {shard} of {self._folder} {cause}")

    def close(self) -> None:
        with self._sending:
            handles, self.handles = self.handles, []
        if handles and ray.is_initialized():
            if pending := list(self._pending.copy()):  # which Ray would report as failed
                ray.wait(pending, num_returns=len(pending), timeout=_SECONDS_TO_FINISH)
            for handle in handles:
                ray.kill(handle)


def _out_of_reach(folder: str) -> Actors:
    """What a `multiprocessing` worker gets. It has not joined Ray, so it fails as a fork does."""
    actors = Actors.__new__(Actors)
    actors.__setstate__(([], folder, 0))
    actors._process = 0
    return actors


ForkingPickler.register(Actors, lambda actors: (_out_of_reach, (actors._folder,)))
