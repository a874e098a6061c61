"""Jobs of real processes that reach only each other, on loopback."""

import contextlib
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import torch.distributed as dist

PATIENCE = 240  # seconds, after which a job counts as hung
# With no attempts, the resolver sends nothing when PyTorch asks for a loopback socket's name.
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "RES_OPTIONS": "attempts:0", "OMP_NUM_THREADS": "1"}
# torchrun would look up this machine's name, for its log.
TORCHRUN = """
import socket
socket.getfqdn = lambda name="": "localhost"
from torch.distributed.run import main
main()
"""


class Outcome(NamedTuple):
    codes: list[int]
    out: list[str]
    errors: str


def job(size, function, *arguments, hosts=1):
    """Calls the function on every rank, in torchrun's environment. Unlike torchrun it imports
    PyTorch only once, and stops no rank when another fails, so each has to end by itself."""
    context = multiprocessing.get_context("forkserver")
    with tempfile.TemporaryDirectory() as logs, _store() as port:
        processes = []
        for rank in range(size):
            host, local_rank = divmod(rank, size // hosts)
            environment = LOOPBACK | {
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": port,
                "TORCHELASTIC_USE_AGENT_STORE": True,
                "WORLD_SIZE": size,
                "RANK": rank,
                "LOCAL_WORLD_SIZE": size // hosts,
                "LOCAL_RANK": local_rank,
                "GROUP_RANK": host,
            }
            details = environment, f"{logs}/{rank}", function, arguments
            processes.append(context.Process(target=_as_rank, args=details))
            processes[-1].start()
        try:
            for process in processes:
                process.join(PATIENCE)
                assert process.exitcode is not None, "a rank hangs"
        finally:
            for process in processes:
                process.kill()
        out, errors = ([Path(f"{logs}/{r}.{fd}").read_text() for r in range(size)] for fd in (1, 2))
    # PyTorch's own log, such as that a socket has no name.
    own = [line for line in "".join(errors).splitlines(True) if "[c10d]" not in line]
    return Outcome([process.exitcode for process in processes], out, "".join(own))


@contextlib.contextmanager
def _store():
    """What torchrun's agent hosts."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RES_OPTIONS", LOOPBACK["RES_OPTIONS"])
        store = dist.TCPStore(
            "127.0.0.1",
            port,
            None,
            True,
            wait_for_workers=False,
            master_listen_fd=listener.detach(),
            # In PyTorch 2.7 it takes no listener, and from 2.16 there is nothing else.
            use_libuv=torch.__version__ >= "2.16",
        )
        yield store.port


def _as_rank(environment, log, function, arguments):
    os.environ.update({name: str(value) for name, value in environment.items()})
    for descriptor in (1, 2):
        os.dup2(os.open(f"{log}.{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    torch.set_num_threads(1)
    # More threads than cores would only make the ranks wait for each other.
    sys.modules["edgewise.threads"]._count_cores = lambda: 1
    function(*arguments)


def torchrun(*arguments):
    """The output of two ranks under the real launcher."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port
    words = [sys.executable, "-c", TORCHRUN, *map(str, (*options, *arguments))]
    with subprocess.Popen(
        words, env=os.environ | LOOPBACK, stdout=subprocess.PIPE, text=True
    ) as own:
        try:
            out, _ = own.communicate(timeout=PATIENCE)
        finally:
            own.terminate()  # which it passes on to its ranks
    assert own.returncode == 0
    return out
