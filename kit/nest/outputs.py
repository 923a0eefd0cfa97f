"""The names of prints and results, on which a run and a trace must agree."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TypeVar

T = TypeVar("T")


class OutputKind(StrEnum):
    PARAMETER = "parameter"
    PRINT = "print"
    TEXT = "text"  # a printed string
    RESULT = "result"


def name_outputs(events: Iterable[tuple[str, T]], join: Callable[[list[T]], T]) -> dict[str, T]:
    """Numbers prints and texts from 1, results from 0. Prints between brackets are one output."""
    prints: list[T] = []
    texts: list[T] = []
    results: list[T] = []
    bracketed: list[T] = []
    depth = 0
    for kind, content in events:
        depth = max(0, depth + (kind == "open") - (kind == "close"))
        if kind == "result":
            results.append(content)
        elif kind == "text":
            texts.append(content)
        elif kind == "print":
            (bracketed if depth else prints).append(content)
        elif not depth and bracketed:
            prints.append(join(bracketed))
            bracketed = []
    named = {f"print#{k}": x for k, x in enumerate(prints, 1)}
    named |= {f"text#{k}": x for k, x in enumerate(texts, 1)}
    return named | {f"result#{k}": x for k, x in enumerate(results)}
