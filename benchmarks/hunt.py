"""The hunt's search beside a plain loop that compiles and compares the same schedules."""

from collections.abc import Iterator

from benchmarks.timing import Figure, medians
from kit.compilers.tvm import fuzz
from kit.search.hunt import suspects

COUNT = 120


def measure() -> Iterator[Figure]:
    suspects(0, 1)  # starts the server, as importing TVM has started the plain loop
    ours, plain = medians(
        lambda: suspects(0, COUNT), lambda: list(fuzz.trials(0, range(COUNT))), rounds=3
    )
    name = f"hunt {COUNT} schedules ({1000 * COUNT / ours:.0f} a second)"
    yield Figure(name, ours, plain, f"a plain loop ({1000 * COUNT / plain:.0f} a second)", 1)
