"""Runs what can crash or hang in a child process, under a time and a memory limit."""

import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

from kit.errors import KitError

T = TypeVar("T")
_GRACE = 0.5  # seconds, for a job that keeps the time itself to say so
_servers: dict[str, tuple[subprocess.Popen[bytes], socket.socket]] = {}
_starting = threading.Lock()
_switches: ContextVar[tuple[threading.Event, ...]] = ContextVar("switches", default=())
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Cancelled(BaseException):
    """Nobody wants this thread's result any more."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 20  # from one result of a job to its next
    gigabytes: float = 4
    source_seconds: float | None = None  # a tighter limit on one trace of the source

    @property
    def bytes(self) -> int:
        return int(self.gigabytes * 2**30)

    def reached(self, which: str) -> str:
        if which == "time":
            return f"the time limit of {self.seconds:g} s (raise it with --timeout, or timeout=)"
        return f"the memory limit of {self.gigabytes:g} GB (raise it with --memory, or memory=)"


@dataclass(frozen=True)
class Harvest(Generic[T]):
    """What a job yielded before it ended."""

    items: list[T]
    stop: str = ""  # time, memory or died; empty if it finished
    how: str = ""  # the signal or exit status, if it died
    said: str = ""  # the end of what it printed


def collect(job: Callable[[], Iterable[T]], limits: Limits, warm: str) -> Harvest[T]:
    """Runs the picklable `job` in a fork of a server that has called `warm()` of each module
    that `warm` names.

    A KitError in the job is raised here. Leaving this function, by an interrupt too, closes
    the lifeline, and that ends the child and all that it started.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="kit-", ignore_cleanup_errors=True))
        data, lifeline = (stack.enter_context(end) for end in _fork(warm))
        try:
            data.send((limits.bytes, folder, os.getcwd(), sys.path, dict(os.environ)))
            data.send_bytes(pickle.dumps(job))
            data.recv()  # the clock starts when the server is warm
        except (EOFError, ConnectionError):
            raise KitError("the kit's child process does not start; run `kit doctor`") from None
        items: list[T] = []
        while _poll(data, limits.seconds + _GRACE):
            try:
                kind, content = data.recv()
            except (EOFError, OSError):
                break
            if kind == "error":
                raise content
            if kind == "end":
                return Harvest(items, content, said=_tail(folder))
            items.append(content)
        else:
            lifeline.send("stop")
            lifeline.recv()
            return Harvest(items, "time", said=_tail(folder))
        stop, how = lifeline.recv()
        return Harvest(items, stop, how, _tail(folder))


@contextmanager
def cancellable(switch: threading.Event) -> Iterator[None]:
    """In this block, `collect` raises Cancelled once `switch` is set."""
    token = _switches.set((*_switches.get(), switch))
    try:
        yield
    finally:
        _switches.reset(token)


def together(calls: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The calls' results in order, made on all cores. Closing the iterator cancels the rest."""
    switch, outer = threading.Event(), _switches.get()

    def make(call: Callable[[], T]) -> T:
        _switches.set((*outer, switch))
        return call()

    with ThreadPoolExecutor(CORES) as pool:
        try:
            yield from pool.map(make, calls)
        finally:
            switch.set()


def _poll(data: Connection, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not any(switch.is_set() for switch in _switches.get()):
        if (ready := data.poll(0.01)) or time.monotonic() > deadline:
            return ready
    raise Cancelled


def start(warm: str) -> socket.socket:
    """The line to a server, which goes on warming up while the caller does other things."""
    with _starting:
        if warm not in _servers or _servers[warm][0].poll() is not None:
            ours, theirs = socket.socketpair()
            home = str(Path(__file__).parents[2])
            boot = (
                f"import sys; sys.path.append({home!r}); import kit.sandbox.server as s; s.main()"
            )
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", boot, warm],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # threads do not survive a fork
                    start_new_session=True,
                )
            _servers[warm] = process, ours
        return _servers[warm][1]


def _fork(warm: str) -> list[Connection]:
    pairs = [socket.socketpair() for _ in range(2)]
    socket.send_fds(start(warm), [b"."], [theirs.fileno() for _, theirs in pairs])
    for _, theirs in pairs:
        theirs.close()
    return [Connection(ours.detach()) for ours, _ in pairs]


def _tail(folder: str) -> str:
    with suppress(OSError), Path(folder, "said").open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4000))
        return file.read().decode(errors="replace").strip()
    return ""
