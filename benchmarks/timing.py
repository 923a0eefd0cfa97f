"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    ours: float
    theirs: float
    beside: str
    most: float | None = None  # the highest ratio that meets the target
    unit: str = "ms"

    @property
    def missed(self) -> bool:
        return self.most is not None and bool(self.ours / self.theirs > self.most)

    def __str__(self) -> str:
        ours, theirs = (f"{x:,.{0 if x >= 100 else 1}f}" for x in (self.ours, self.theirs))
        target = "" if self.most is None else f"≤ {self.most:g}{' MISSED' * self.missed}"
        return (
            f"| {self.name} | {ours} {self.unit} | {self.beside}: {theirs} "
            f"| {self.ours / self.theirs:.3g} | {target} |"
        )


def clock(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def medians(*actions: Callable[[], object], rounds: int = 7) -> list[float]:
    """In turns, so that a busy machine slows them alike."""
    times = [[clock(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
