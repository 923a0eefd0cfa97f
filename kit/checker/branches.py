"""Chooses symbolic sizes for each way in which a program's tests of its sizes can come out.

A kernel for `m == 1 and n % 8 == 0 and k >= 512` is reached only if all three tests hold at once.
In a nest a symbolic size is already a number. So the program is built once with a rare *marker* for
each size, and its tests are then evaluated with other values in the place of the markers.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, permutations, product

from kit.backends.base import Refused, Unrunnable
from kit.checker.setup import Planner, build, source_with_loops
from kit.checker.sizes import LARGEST_THRESHOLD, LARGEST_TILE
from kit.errors import KitError
from kit.model.baseline import Setup
from kit.model.experiment import Experiment
from kit.model.program import Steps
from kit.model.variant import Variant
from kit.nest import index_use
from kit.nest import language as n
from kit.nest.dataflow import behind
from kit.nest.intervals import Interval, Ranges, definitions

Values = Mapping[int, int]  # a value for some sizes, by their markers
Outcome = tuple[Interval, ...]  # of each test
_MOST_NUMBERS = 8  # of the tests of one size
_MOST_TRIALS = 20_000  # choices of sizes on which the tests are evaluated
_MOST_OUTCOMES = 24
_ALIGNED = 64  # a multiple of most vectors and tiles
_SMALL_TILE = 4


class _Test:
    """A comparison that involves only sizes and constants."""

    def __init__(self, test: n.Op, defined: dict[n.Var, n.Expr], markers: Collection[int]) -> None:
        self.test = test
        self.defined = defined
        parts = behind(defined, test.args)
        numbers = {abs(int(part.value)) for part in parts if isinstance(part, n.Const)}
        self.markers = numbers & set(markers)
        self.numbers = numbers - self.markers - {0}

    def result(self, values: Values) -> Interval:
        return _Resized(self.defined, values).of(self.test)


class _Resized(Ranges):
    """Evaluates expressions with other values in the place of the markers."""

    def __init__(self, defined: dict[n.Var, n.Expr], values: Values) -> None:
        super().__init__(defined, known={})
        self.values = values

    def of(self, e: n.Expr) -> Interval:
        if isinstance(e, n.Const) and "int" in e.dtype and e.value in self.values:
            value = self.values[int(e.value)]
            return value, value
        return super().of(e)


def find(
    experiment: Experiment, first: Setup, steps: Steps, marked: Variant, tiles: Collection[int]
) -> Iterator[Variant]:
    """Yields an uneven and a round choice of sizes for each outcome of the tests of sizes.

    `marked` gives each size its marker. Sizes that must be equal share one.
    """
    markers = list(dict.fromkeys(marker for _, marker in marked.sizes))
    tests = _tests(experiment, first, steps, marked)
    tile = max((x for x in tiles if _SMALL_TILE < x <= _ALIGNED), default=_SMALL_TILE)
    if any(number > LARGEST_TILE for test in tests for number in test.numbers):
        tile = _SMALL_TILE  # beside a large size, the others stay small
    for is_round in (False, True) if tests else ():
        choices = []
        for position, marker in enumerate(markers):
            usual = 2 * tile if is_round else tile + 1 + 2 * position
            choices.append(_choices(marker, tests, usual, is_round))
        for values in _one_for_each_outcome(tests, markers, choices):
            yield Variant(tuple((name, values[marker]) for name, marker in marked.sizes))


def _tests(experiment: Experiment, first: Setup, steps: Steps, marked: Variant) -> list[_Test]:
    """Returns the tests of sizes in the source and in the compiled program."""
    markers = [marker for _, marker in marked.sizes]
    found = []
    with suppress(KitError, Refused, Unrunnable, n.Unsupported, MemoryError):
        setup, _ = Planner(experiment, first, marked).setup({})
        for program in (source_with_loops(setup), build(setup, steps)):
            outline = program.outline()
            defined = definitions(outline)
            found += [_Test(x, defined, markers) for x in index_use.tests_of_sizes(outline)]
    # An unrolled loop repeats its tests.
    return list({_fingerprint(test): test for test in found if test.markers}.values())


def _fingerprint(test: _Test) -> tuple[object, ...]:
    """Returns what two copies of one test have in common."""
    parts = behind(test.defined, [test.test])
    return tuple(x.name if isinstance(x, n.Op) else getattr(x, "value", None) for x in parts)


def _choices(marker: int, tests: Sequence[_Test], usual: int, is_round: bool) -> list[int]:
    """Returns the values of one size that can make a difference to the tests, the best first."""
    own = [test for test in tests if test.markers == {marker}]
    shared = [test for test in tests if marker in test.markers and test not in own]
    by_outcome: dict[Outcome, int] = {}
    for value in _near(_numbers(own), usual, is_round):
        by_outcome.setdefault(_outcome(own, {marker: value}), value)
    found = list(by_outcome.values())
    if shared:  # such as `m == 4 * n`, `m == n + 2`, `m == n * k` or `m * n > 4096`
        base = 8 if is_round else 7
        found += [base, base * base]
        for number in _numbers(shared):
            found += [base + number, base * number] if number <= _ALIGNED else [number + base]
    return [value for value in dict.fromkeys(found) if value <= 2 * LARGEST_THRESHOLD]


def _numbers(tests: Sequence[_Test]) -> list[int]:
    """Returns the largest constants of some tests, in rising order."""
    return sorted({number for test in tests for number in test.numbers})[-_MOST_NUMBERS:]


def _near(numbers: Sequence[int], usual: int, is_round: bool) -> list[int]:
    """Returns values on each side of the tests that some numbers may make, the best first."""
    pairs = [(large, small) for large, small in permutations(numbers, 2) if large > small]
    # `n * 4 <= 16384` changes at their quotient, and `n // 8 > 64` at their product.
    edges = [*numbers, *(a // b for a, b in pairs), *(a * b for a, b in pairs)]
    uneven = [usual, *(edge + 3 for edge in edges)]
    multiples = sorted([*(3 * number for number in numbers), *((a // b + 1) * b for a, b in pairs)])
    aligned = [*edges, usual, *((edge // _ALIGNED + 1) * _ALIGNED for edge in edges)]
    rest = [edge + step for step in (-1, 0, 1) for edge in edges]
    ordered = [*aligned, *multiples, *uneven] if is_round else [*uneven, *multiples]
    return [value for value in (*ordered, *rest, 1) if value > 0]


def _one_for_each_outcome(
    tests: Sequence[_Test], markers: Sequence[int], choices: Sequence[Sequence[int]]
) -> list[Values]:
    """Returns the first choice of sizes that gives each outcome of the tests.

    If those are too many, it keeps the outcomes that are most and least like the first one.
    """
    found: dict[Outcome, Values] = {}
    for chosen in islice(product(*choices), _MOST_TRIALS // len(tests)):
        values = dict(zip(markers, chosen, strict=True))
        found.setdefault(_outcome(tests, values), values)
    first = next(iter(found), ())
    ranked = sorted(found, key=lambda each: sum(a != b for a, b in zip(each, first, strict=True)))
    half = _MOST_OUTCOMES // 2
    return [found[outcome] for outcome in dict.fromkeys([*ranked[:half], *ranked[-half:]])]


def _outcome(tests: Sequence[_Test], values: Values) -> Outcome:
    return tuple(test.result(values) for test in tests)
