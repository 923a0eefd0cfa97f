"""Chooses sizes for each way in which a program's tests of its sizes can come out.

A kernel for `m == 1 and n % 8 == 0 and k >= 512` is reached only if all three tests hold at once.
In a nest a symbolic size is already a number. So each size is given one of the rare MARKERS, and
the tests are then evaluated with other values in their place. The same serves for scalar lengths.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, permutations, product
from math import isfinite

from kit.nest import index_use
from kit.nest import language as n
from kit.nest.build import TESTS
from kit.nest.dataflow import behind, in_promises
from kit.nest.intervals import ANY, Interval, Ranges, definitions

Values = Mapping[int, int]  # a value for some sizes, by their markers
Outcome = tuple[Interval, ...]  # of each test
# A program hardly has these as constants. The small ones are for a size with an upper bound.
MARKERS = (41, 43, 47, 53, 59, 61, 67, 71, 37, 29, 23, 19, 13, 11)
_LARGE = 4096  # beside a larger size, the others stay small
_LARGEST = 1 << 23
_MOST_NUMBERS = 8  # of the tests of one size
_MOST_TRIALS = 20_000  # choices of sizes on which the tests are evaluated
_MOST_OUTCOMES = 24
_ALIGNED = 64  # a multiple of most vectors and tiles
_SMALL_TILE = 4


class _Test:
    """A comparison that involves no data. It is evaluated at the first turn of its loops."""

    def __init__(self, test: n.Op, defined: dict[n.Var, n.Expr], markers: Collection[int]) -> None:
        self.test = test
        self.defined = defined
        constants = (part.value for part in behind(defined, test.args) if isinstance(part, n.Const))
        numbers = {abs(int(value)) for value in constants if isfinite(value)}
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
        if isinstance(e, n.Const) and e.value in self.values:
            value = self.values[int(e.value)]
            return value, value
        if n.is_float(e.dtype):  # as in `float(m) / float(n) >= 16`
            return self._of_float(e)
        return super().of(e)

    def _of_float(self, e: n.Expr) -> Interval:
        match e:
            case n.Const(value):
                return value, value
            case n.Var() if e in self.defined:
                return self.of(self.defined[e])
            case n.Op("cast", (operand,)):
                return self.of(operand)
            case n.Op("mul" | "div" as name, (left, right)):
                (a, b), (c, d) = self.of(left), self.of(right)
                if a == b and c == d != 0:
                    return (a * c if name == "mul" else a / c,) * 2
        return ANY


def has_tests(outlines: Sequence[n.Body], sizes: Collection[int]) -> bool:
    """Whether some programs test their sizes, given the values that those now have."""
    return bool(_tests(outlines, sizes))


def find(
    outlines: Sequence[n.Body], markers: Sequence[int], tiles: Collection[int]
) -> list[Values]:
    """Returns an uneven and then a round choice of sizes for each outcome of the tests of sizes."""
    tests = _tests(outlines, markers)
    tile = max((x for x in tiles if _SMALL_TILE < x <= _ALIGNED), default=_SMALL_TILE)
    if any(number > _LARGE for test in tests for number in test.numbers):
        tile = _SMALL_TILE
    found = []
    for is_round in (False, True) if tests else ():
        usual = {x: 2 * tile if is_round else tile + 1 + 2 * k for k, x in enumerate(markers)}
        choices = [_choices(marker, tests, usual, is_round) for marker in markers]
        found += _one_for_each_outcome(tests, markers, choices)
    return found


def _tests(outlines: Sequence[n.Body], markers: Collection[int]) -> list[_Test]:
    """Returns the distinct tests of the marked sizes. An unrolled loop repeats its own."""
    found = (test for outline in outlines for test in _tests_in(outline, markers) if test.markers)
    return list({_fingerprint(test): test for test in found}.values())


def _tests_in(outline: n.Body, markers: Collection[int]) -> Iterator[_Test]:
    """Yields the tests that involve no data, other than assertions.

    One with a loop's index counts if it is an equality, as for an edge tile: `m - io * 6 == 4`.
    """
    defined = definitions(outline)
    starts = {node.var: node.start for node in n.walk(outline) if isinstance(node, n.For)}
    at_first_turn = starts | defined
    asserted = in_promises(outline)
    for test in index_use.on_indices(outline, TESTS):
        known = at_first_turn if test.name in ("eq", "ne") else defined
        sides = map(_Resized(known, values={}).of, test.args)
        if test not in asserted and all(low == high for low, high in sides):
            yield _Test(test, known, markers)


def _fingerprint(test: _Test) -> tuple[object, ...]:
    """Returns what two copies of one test have in common."""
    parts = behind(test.defined, [test.test])
    return tuple(x.name if isinstance(x, n.Op) else getattr(x, "value", None) for x in parts)


def _choices(marker: int, tests: Sequence[_Test], usual: Values, is_round: bool) -> list[int]:
    """Returns the values of one size that can make a difference to the tests, the best first."""
    found = _telling_values(marker, tests, usual[marker], is_round)
    shared = [test for test in tests if marker in test.markers and len(test.markers) > 1]
    if shared:  # such as `m == 4 * n`, `m == n + 2`, `m == n * k` or `m * n > 4096`
        base = 8 if is_round else 7
        found += [base, base * base]
        for number in _numbers(shared):
            found.append(base + number)
            if number <= _ALIGNED:
                found += [base * number + 3, base * number]
            found.append(number + 1)  # as for `(m | n) & 15 == 0`
    # For `m == n and n >= 512`, m must take the values of n.
    for other in sorted({x for test in shared for x in test.markers} - {marker}):
        found += _telling_values(other, tests, usual[other], is_round)
    return [value for value in dict.fromkeys(found) if value <= _LARGEST]


def _telling_values(marker: int, tests: Sequence[_Test], usual: int, is_round: bool) -> list[int]:
    """Returns a value for each outcome of the tests that involve one size alone."""
    own = [test for test in tests if test.markers == {marker}]
    by_outcome: dict[Outcome, int] = {}
    for value in _near(_numbers(own), usual, is_round):
        by_outcome.setdefault(_outcome(own, {marker: value}), value)
    return list(by_outcome.values())


def _numbers(tests: Sequence[_Test]) -> list[int]:
    """Returns the largest constants of some tests, in rising order."""
    return sorted({number for test in tests for number in test.numbers})[-_MOST_NUMBERS:]


def _near(numbers: Sequence[int], usual: int, is_round: bool) -> list[int]:
    """Returns values on each side of any test that uses these constants, the best first."""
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

    Outcomes that differ most from that of ordinary sizes come first, because a special path usually
    flips many tests. If there are too many, those in the middle are left out.
    """
    found: dict[Outcome, Values] = {}
    varied = max(1, sum(len(values) > 1 for values in choices))
    longest = max(2, int(_MOST_TRIALS ** (1 / varied)))  # so all sizes lose their worst values
    for chosen in islice(product(*(values[:longest] for values in choices)), _MOST_TRIALS):
        values = dict(zip(markers, chosen, strict=True))
        found.setdefault(_outcome(tests, values), values)
    first = next(iter(found), ())
    ranked = sorted(found, key=lambda each: sum(a != b for a, b in zip(each, first, strict=True)))
    half = _MOST_OUTCOMES // 2
    return [found[outcome] for outcome in dict.fromkeys([*ranked[::-1][:half], *ranked[:half]])]


def _outcome(tests: Sequence[_Test], values: Values) -> Outcome:
    return tuple(test.result(values) for test in tests)
