"""The processes that train one model together: those of a `torchrun` job, or just this one."""

from __future__ import annotations

import datetime
import gc
import importlib
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import torch
import torch.distributed as dist
from torch.distributed import PrefixStore, Store  # type: ignore[attr-defined]
from torch.distributed.rendezvous import rendezvous

from edgewise.errors import EXPECTED
from edgewise.loaders.ranks import Ranks
from edgewise.threads import share_cores

# A rank that ends is noticed at once. This bounds the wait for one that prepares a huge graph.
_LONGEST_WAIT = datetime.timedelta(hours=2)


class Team(NamedTuple):
    ranks: Ranks = Ranks()
    host: int = 0
    local_rank: int = 0
    local_size: int = 1
    scratch: Path = Path()  # where the ranks of a host find each other's files

    @property
    def rank(self) -> int:
        return self.ranks.rank

    @property
    def size(self) -> int:
        return self.ranks.world_size

    def share_of(self, items: Any) -> Any:
        return items[self.rank :: self.size]

    def gather[Value](self, value: Value) -> list[Value]:
        """Every rank's value, in the ranks' order."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def broadcast[Value](self, value: Value) -> Value:
        """Rank 0's value."""
        holder = [value]
        if self.size > 1:
            dist.broadcast_object_list(holder, 0)
        return holder[0]

    def total(self, sums: Counter[str]) -> Counter[str]:
        """The same to the last bit on every rank, so that all decide alike."""
        total: Counter[str] = Counter()
        for own in self.gather(sums):
            total.update(own)
        return total


ALONE = Team()


@contextmanager
def joined(device: str) -> Iterator[Team]:
    """With several ranks, an error inside ends the process, and each host prints the first one."""
    ranks = Ranks.find()
    if ranks.world_size == 1:
        yield ALONE
        return
    local_rank, local_size = _setting("LOCAL_RANK", 0), _setting("LOCAL_WORLD_SIZE", 1)
    team = Team(ranks, _setting("GROUP_RANK", ranks.rank - local_rank), local_rank, local_size)
    if local_size == team.size:  # no other host needs to reach it
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    share_cores(local_size)
    # Imported later, as DDP does, it would hold the group, whose threads can then abort the exit.
    importlib.import_module("torch.distributed.nn")
    # torchrun's store outlives the ranks that it restarts, and still has their addresses.
    attempt = _setting("TORCHELASTIC_RESTART_COUNT", 0)
    store = PrefixStore(f"edgewise/{attempt}", next(rendezvous("env://"))[0])
    try:
        dist.init_process_group(
            _backend_for(device, team),
            timeout=_LONGEST_WAIT,
            store=store,
            rank=team.rank,
            world_size=team.size,
        )
        yield team
    except EXPECTED as error:
        _fail(store, team, str(error))
    except Exception as error:
        reason = re.sub(r"^\[.*?\] ", "", _first_sentence(error))  # without gloo's source line
        if isinstance(error, dist.DistError) or "gloo" in str(error).lower():
            _fail(store, team, f"rank {team.rank} cannot reach another rank: {reason}")
        traceback.print_exc()
        _fail(store, team, f"rank {team.rank} failed: {reason}")
    gc.collect()  # a DDP module that outlived the group could deadlock with gloo's threads
    dist.destroy_process_group()


def find_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"cannot use the device {name!r}: {_first_sentence(error)}") from None
    return torch.device(name)


def _backend_for(name: str, team: Team) -> str:
    """It also makes a name such as "cuda" stand for this rank's own device."""
    kind, _, index = name.partition(":")
    if kind == "cpu":
        return "gloo"
    if index and team.local_size > 1:
        raise ValueError(f"each rank takes a device of its own: say --device {kind}, not {name}")
    torch.accelerator.set_device_index(find_device(f"{kind}:{index or team.local_rank}"))
    return f"cpu:gloo,{kind}:{dist.get_default_backend_for_device(kind)}"


def _setting(name: str, default: int) -> int:
    return int(os.environ.get(name, default))


def _first_sentence(error: Exception) -> str:
    return str(error).split("\n")[0].split(". ")[0]


def _fail(store: Store, team: Team, message: str) -> NoReturn:
    """The first rank of each host to get here prints the job's first message."""
    is_first = True
    with suppress(RuntimeError):  # the store has gone with its host
        message = store.compare_set("failure", "", message).decode()
        is_first = store.add(f"told/{team.host}", 1) == 1
    if is_first:
        print(f"edgewise: {message}", file=sys.stderr, flush=True)
    os._exit(1)  # an orderly exit would wait for collectives that the others may never join
