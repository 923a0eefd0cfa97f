"""Runs what can crash or hang in a child process, under a time and a memory limit."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

from kit import progress
from kit.errors import KitError, full_disk_explained
from kit.sandbox import messages, pool
from kit.sandbox.messages import FORKABLE, Ended, Failed, Parcel, Request, Started, kill_family

T = TypeVar("T")
_GRACE = 0.5  # seconds, for a job that keeps the time itself to say so
_servers: dict[tuple[str, str | None], tuple[subprocess.Popen[bytes], socket.socket]] = {}
_starting = threading.Lock()


@dataclass(frozen=True)
class Limits:
    seconds: float = 20  # from one message of a job to its next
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
class JobResult(Generic[T]):
    """What a job yielded before it ended."""

    items: list[T]
    stop: str = ""  # time, memory or died; empty if it finished
    how: str = ""  # the signal or exit status, if it died
    said: str = ""  # the end of what it printed


def collect(
    job: Callable[[], Iterable[T]],
    limits: Limits,
    warm: str,
    every: bool = True,
    python: str | None = None,
) -> JobResult[T]:
    """Runs the picklable `job` in a fork of a server that has called `warm()` of each module
    that `warm` names. Unless `every` is set, only the last item is kept. `python` is another
    interpreter for the server, whose own packages come before the caller's.

    A KitError in the job is raised here. Leaving this function, by an interrupt too, closes
    the lifeline, and that ends the child and all that it started.
    """
    with full_disk_explained(), ExitStack() as stack:
        stack.callback(progress.line.clear)
        progress.line.tick("starting the compiler")
        folder = stack.enter_context(TemporaryDirectory(prefix="kit-", ignore_cleanup_errors=True))
        try:
            data, lifeline = (stack.enter_context(end) for end in _fork(warm, python))
            data.send(
                Request(
                    limits.bytes, folder, os.getcwd(), [] if python else sys.path, dict(os.environ)
                )
            )
            messages.send(data, job)
            started: Started = data.recv()  # the clock starts when the server is warm
        except (EOFError, ConnectionError):
            raise KitError("the kit's child process does not start; run `kit doctor`") from None
        items: list[T] = []
        try:
            ended = _follow(data, lifeline, limits.seconds + _GRACE, items, every)
        except (EOFError, ConnectionError):  # with its keeper gone, nobody else would end the job
            kill_family(started.pid)
            raise KitError(
                "something killed the process that watches the kit's job; try again"
            ) from None
        return JobResult(items, ended.stop, ended.how, _tail(folder))


def _follow(
    data: Connection, lifeline: Connection, seconds: float, items: list[T], every: bool
) -> Ended:
    """Gathers the worker's items. If the worker does not say how it ended, its keeper does."""
    deadline, stop = time.monotonic() + seconds, ""
    while not stop:
        pool.checkpoint()
        progress.line.tick()
        if not (ready := wait([data, lifeline], 0.01)):
            stop = "time" if time.monotonic() > deadline else ""
            continue
        if data not in ready:
            break
        try:
            if isinstance(message := data.recv(), Parcel):
                items[len(items) if every else 0 :] = [messages.gather(data, message)()]
        except (EOFError, OSError):
            break
        match message:
            case Started(doing=doing):
                progress.line.tick(doing)
            case Failed(error):
                raise error
            case Ended():
                return message
        deadline = time.monotonic() + seconds
    if stop:
        with suppress(ConnectionError):  # the keeper may have just ended by itself
            lifeline.send(stop)
    ended: Ended = lifeline.recv()
    return Ended(stop) if stop else ended


def start(warm: str, python: str | None = None) -> socket.socket:
    """The line to a server, which goes on warming up while the caller does other things."""
    if not hasattr(os, "fork"):
        raise KitError("the kit forks, which Windows cannot; use WSL or the kit's dev container")
    with _starting:
        if (key := (warm, python)) not in _servers or _servers[key][0].poll() is not None:
            ours, theirs = socket.socketpair()
            home = str(Path(__file__).parents[2])
            lent = [home, *filter(None, sys.path)] if python else [home]
            boot = f"import sys; sys.path += {lent!r}; import kit.sandbox.server as s; s.main()"
            with theirs:
                process = subprocess.Popen(
                    [python or sys.executable, "-P", "-c", boot, warm],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=os.environ | FORKABLE,
                    start_new_session=True,
                )
            _servers[key] = process, ours
        return _servers[key][1]


def _fork(warm: str, python: str | None) -> list[Connection]:
    """The line to a new worker, and the lifeline to its keeper."""
    server = start(warm, python)
    (data, their_data), (lifeline, their_lifeline) = socket.socketpair(), socket.socketpair()
    with data, lifeline:
        with their_data, their_lifeline:
            socket.send_fds(server, [b"."], [their_data.fileno(), their_lifeline.fileno()])
            # macOS may lose a descriptor that is closed on its way, so wait for the receipt.
            wait([lifeline, server])  # a server is readable only when it has died
        lifeline.recv(1)
        return [Connection(data.detach()), Connection(lifeline.detach())]


def _tail(folder: str) -> str:
    with suppress(OSError), Path(folder, "said").open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4000))
        return file.read().decode(errors="replace").strip()
    return ""
