"""Lets a long wait, such as a download, tell whoever is watching how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
