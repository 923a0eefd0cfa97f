"""What the caller, the keeper and the worker say to each other."""

import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

line: Connection | None = None  # in a worker, to its caller
# The server's environment. Threads do not survive a fork, so NumPy's BLAS (Accelerate on macOS)
# must start none, and macOS would kill a fork that first uses one of its frameworks.
FORKABLE = {
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}


class Request(NamedTuple):
    most_bytes: int
    folder: str  # for temporary files, and for what the job prints
    cwd: str
    path: list[str]
    environment: dict[str, str]


class Started(NamedTuple):
    pid: int


class Item(NamedTuple):
    content: Any


class Failed(NamedTuple):
    error: Exception


class Ended(NamedTuple):
    stop: str = ""
    how: str = ""


def heartbeat() -> None:
    """A job calls this between two traces or runs, since the time limit is for one of them."""
    if line:
        line.send(Started(os.getpid()))


def kill_family(pid: int) -> None:
    """Kills a worker's process group, and those of its descendants that have left it."""
    import psutil  # the caller seldom needs it

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
