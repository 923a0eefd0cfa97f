"""Chooses the sets of inputs that are too many for a baseline, and are only screened."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from kit.checker.inputs import kinds, patterns, scalars, usual
from kit.checker.inputs.draws import Shape
from kit.checker.inputs.kinds import PEAK
from kit.checker.inputs.recipes import Recipe
from kit.model.baseline import Setup
from kit.model.variant import InputHints
from kit.nest.language import Array

# In a band, no column is all zero or all masked. And a scalar that is a length gets its largest
# values only beside FRACTIONS and THOUSANDS: see scalars.py.
_SPOILED_BY_BANDS = (
    kinds.ZERO,
    kinds.TENTHS,
    kinds.OFFSET,
    kinds.MASKED,
    kinds.HIGHEST,
    kinds.LOWEST,
    kinds.FRACTIONS,
    kinds.THOUSANDS,
)
_MOST_PATHS = 16  # each path gets every kind of values
_MOST_COUNTS = 3  # constants that may be a limit on a count
_MORE_DRAWS = 32  # of plain values, since most changes of the data do not move an argmax
_MASKED_DRAWS = 4
_COMBINATIONS = 48
_SHARED_DIGITS = (1, 2, 3, 4, 5, 6, 7, 9, 12)
_MOST_ARRAYS = 3  # in which one cell is changed, among the first parameters
# Each pattern, with a value that breaks it.
_BREAKS = (
    (patterns.ALIKE, PEAK),
    (patterns.RISING, -PEAK),
    (patterns.FALLING, PEAK),
    (patterns.COUNTING, 0),
    (patterns.IDENTITY, PEAK),
    (kinds.ZERO, PEAK),
    (kinds.LEVEL, -PEAK),
)


def for_program(
    setup: Setup, given: Mapping[str, Array], constants: Sequence[float], hints: InputHints
) -> list[Recipe]:
    """Returns the sets to screen, the most promising first.

    Only a program that tests its data or takes a length has edges. Any other gets no patterns.
    """
    found = _unmixed(setup, given, constants)
    paths = hints.paths[:_MOST_PATHS]
    found += [Recipe((kinds.SMALL,), given, path=path) for path in paths]
    if edges := hints.edges:
        found += [
            Recipe((kinds.SMALL,), given, scalar_values=values)
            for values in scalars.at_edges(setup, edges)
        ]
        numbers = usual.worth_trying(constants)
        counts = [int(x) for x in numbers if x == int(x) and x > 0][:_MOST_COUNTS]
        drawn = [patterns.bell(number) for number in range(_MORE_DRAWS)]
        drawn += [patterns.nearly_alike(digits) for digits in _SHARED_DIGITS]
        drawn += [patterns.in_turn(numbers, gap) for gap in (1, 2)]
        drawn += [patterns.counted(count + step) for count in counts for step in (-1, 0, 1)]
        drawn += [patterns.any_of(numbers, k) for k in range(_COMBINATIONS)]
        if usual.suitable(setup, [kinds.SPECIAL]):
            drawn += map(kinds.special_beside_mask, range(_MASKED_DRAWS))
        found += [Recipe((kind,), given) for kind in drawn]
        found += _broken_patterns(setup, given, edges)
    for kind in usual.other_kinds(setup, constants) if paths else ():
        found += [Recipe((kind,), given, path=path) for path in paths]
    return found


def _unmixed(setup: Setup, given: Mapping[str, Array], constants: Sequence[float]) -> list[Recipe]:
    """Returns a set for each kind, if the usual sets mix them."""
    every = usual.other_kinds(setup, constants)
    if len(every) < setup.budget.input_sets:
        return []
    every.sort(key=lambda kind: (kind not in _SPOILED_BY_BANDS, not kind.trait))
    return usual.with_shortcuts(setup, given) + [Recipe((kind,), given) for kind in every]


def _broken_patterns(
    setup: Setup, given: Mapping[str, Array], edges: Sequence[int]
) -> Iterator[Recipe]:
    """Yields each pattern whole, and then with one cell that breaks it.

    Whether two rows are equal, or one is sorted, depends on a cell only if all the others fit.
    """
    for pattern, _ in _BREAKS:
        yield Recipe((pattern,), given)
    arrays = [p for p in setup.plan.parameters if p.name in setup.generated and p.shape]
    for parameter in arrays[:_MOST_ARRAYS]:
        for cell in _cells_at(parameter.shape, edges):
            for pattern, value in _BREAKS:
                yield Recipe((pattern,), given, peaks={parameter.name: {cell: value}})


def _cells_at(shape: Shape, edges: Sequence[int]) -> list[int]:
    """Returns the last cell, and the first one at each edge of the two innermost axes."""
    if not all(shape):
        return []
    cells = [int(np.prod(shape)) - 1]
    for axis in range(len(shape))[-2:]:
        stride = int(np.prod(shape[axis + 1 :]))
        cells += [edge * stride for edge in (*edges, shape[axis] - 1) if edge < shape[axis]]
    return list(dict.fromkeys(cells))
