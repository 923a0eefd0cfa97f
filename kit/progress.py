"""Lets a long wait, such as a download, tell whoever is watching how far it has come."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any

_PATIENCE, _PAUSE, _REFRESH = 2.0, 1.0, 0.2  # seconds; a longer pause between jobs ends a wait
_hidden: ContextVar[bool] = ContextVar("hidden", default=False)
_watcher: ContextVar[Callable[[str], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watch(watcher: Callable[[str], None]) -> Iterator[None]:
    """The watcher may raise, to call the wait off."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def tell(text: str) -> bool:
    """False if nobody is watching."""
    if watcher := _watcher.get():
        watcher(text)
    return watcher is not None


@contextmanager
def hidden() -> Iterator[None]:
    """For work that has a progress bar of its own."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


class _Line:
    """One line on what the jobs are doing, for a person who has waited two seconds."""

    def __init__(self) -> None:
        self.since = self.last = self.drawn = -_PAUSE
        self.text, self.doing = "", ""
        self.display: Any = None  # in a notebook, with the request that it belongs to

    def tick(self, doing: str = "") -> None:
        """Any thread may say what it is doing, but a person waits only for the main one."""
        self.doing, now = doing or self.doing, monotonic()
        if _hidden.get() or threading.current_thread() is not threading.main_thread():
            return
        self.since, self.last = now if now - self.last > _PAUSE else self.since, now
        if now - self.since > _PATIENCE and (not self.text or now - self.drawn > _REFRESH):
            self.drawn = now
            self._draw(f"{self.doing.capitalize()}… {now - self.since:.0f} s")

    def clear(self) -> None:
        if self.text and threading.current_thread() is threading.main_thread():
            self._draw("")

    def _draw(self, text: str) -> None:
        self.text = text
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if kernel := getattr(shell, "kernel", None):
            request = kernel.get_parent()
            # A front end with a person behind it takes input. nbval and nbconvert do not.
            if request.get("content", {}).get("allow_stdin"):
                self._display(request["header"]["msg_id"], {"text/plain": text} if text else {})
        elif sys.stderr.isatty():
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    def _display(self, request: str, bundle: dict[str, str]) -> None:
        from IPython.display import display

        display(bundle, raw=True, display_id=f"kit-{request}", update=self.display == request)  # type: ignore[no-untyped-call]
        self.display = request


line = _Line()
