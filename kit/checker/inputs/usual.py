"""Chooses the usual sets of inputs, so that every kind of value is in one of them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil, prod

import numpy as np

from kit.checker.inputs import kinds, scalars
from kit.checker.inputs.given import fitted
from kit.checker.inputs.kinds import Kind, Range
from kit.checker.inputs.recipes import Recipe
from kit.model.baseline import Setup
from kit.nest.language import Array

_MOST_CONSTANTS = 24
_TINY = 1e-7  # a smaller constant is below the values of every kind
_TINIEST = 1e-18  # the square of a smaller one is lost in float32
_MOST_FILLS = 4  # constants that each fill whole arrays
_MOST_PARTS = 8  # sets near the constants
_CHOICES = 400  # outputs such as an argmax, over all the sets
_MOST_REPEATS = 60
_LONG_AXIS = 2048


def for_program(
    setup: Setup,
    given: Mapping[str, Array],
    constants: Sequence[float],
    choices: int = 0,
    is_nonlinear: bool = False,
) -> list[Recipe]:
    """Returns the sets to try, the one that a report usually shows first.

    `constants` are the numbers that the program compares its data with. `choices` counts its
    output cells if they are choices among the data, which most changes of the data do not move.
    `is_nonlinear` says that it may compare its data, or divide by them.
    """
    plan = setup.plan
    first = first_kind(setup)
    others = other_kinds(setup, constants)
    room = setup.budget.input_sets - 1
    if choices and room > len(others):
        count = min(_MOST_REPEATS, _CHOICES // choices, room - len(others))
        others += [kinds.another_large(number + 1) for number in range(count)]

    recipes = [Recipe((first,), given, keeps_options=True)]
    for passed in reversed(plan.script_inputs):
        own = fitted(passed, plan.parameters)
        # Small numbers explain a loop best, unless the script has failed on its own.
        place = 0 if plan.is_graph or setup.doubts else 1
        recipes.insert(place, Recipe((first,), own, keeps_options=True))
    if len(others) <= room:
        return recipes + [Recipe((kind,), given) for kind in others] + with_shortcuts(setup, given)
    return recipes + [Recipe(group, given) for group in _grouped(setup, others, room, is_nonlinear)]


def first_kind(setup: Setup) -> Kind:
    return kinds.NEAR_ONE if setup.plan.is_graph else kinds.SMALL


def other_kinds(setup: Setup, constants: Sequence[float]) -> list[Kind]:
    """Returns the kinds after the first that have values for a program's types."""
    plan = setup.plan
    found = near(setup, constants)
    found += [kind for kind in kinds.KINDS if kind is not first_kind(setup)]
    found += filled_with(worth_trying(constants))
    if plan.is_imported:
        # TVM imports a layer norm as a one-pass variance, which fails on such values.
        # Every model with a layer norm would be accused.
        found.remove(kinds.OFFSET)
    return suitable(setup, found)


def suitable(setup: Setup, candidates: Sequence[Kind]) -> list[Kind]:
    """Returns those kinds that have values for a program's types."""
    plan = setup.plan
    dtypes = [np.dtype(p.dtype) for p in plan.parameters if p.name in setup.generated]

    # An empty sum that is regrouped may start from 0 in the place of −0.
    has_empty_array = any(0 in p.shape for p in plan.parameters)

    def suits(kind: Kind) -> bool:
        if has_empty_array and kind.range == Range.NAN:
            return False
        needed = 2 if kind.opposite else 1  # parameters
        return sum(map(kind.is_for, dtypes)) >= needed

    return list(filter(suits, candidates))


def _grouped(
    setup: Setup, every: Sequence[Kind], count: int, is_nonlinear: bool
) -> list[tuple[Kind, ...]]:
    """Returns about `count` groups of kinds, and for a nonlinear program one for each trait."""
    rest = list(every)
    if setup.has_reference:  # it is not held to these values, so no other may share their set
        rest = [kind for kind in rest if kind is not kinds.OFFSET]
    groups: list[tuple[Kind, ...]] = []
    longest = max((size for p in setup.plan.parameters for size in p.shape), default=0)
    if kinds.TENTHS in rest and longest > _LONG_AXIS and setup.budget.affords_sets_by_trait:
        groups.append((kinds.TENTHS,))  # an error that builds up is too small for screening
        rest.remove(kinds.TENTHS)
    if is_nonlinear and setup.budget.affords_sets_by_trait:
        groups += [tuple(kind for kind in rest if kind.trait == trait) for trait in kinds.Trait]
        rest = [kind for kind in rest if not kind.trait]
    has_integers = any("int" in p.dtype for p in setup.plan.parameters if p.name in setup.generated)
    return [group for group in (*groups, *_mixed(rest, count, has_integers)) if group]


def with_shortcuts(setup: Setup, given: Mapping[str, Array]) -> list[Recipe]:
    """Returns the sets whose scalars have values for which kernels have a path of their own."""
    parameters = [p for p in setup.plan.parameters if p.name in setup.generated]
    if not any(p.is_free_scalar for p in parameters):
        return []
    found = [Recipe((kinds.SMALL,), given, scalar_values=each) for each in scalars.SHORTCUTS]
    if any(p.value is None and "float" in p.dtype for p in parameters):
        # With beta = 0, an array must be ignored, and any NaN in it too.
        found.append(Recipe((kinds.SPECIAL,), given, scalar_values=(0,)))
    return found


def worth_trying(constants: Sequence[float]) -> list[float]:
    """Returns each constant once, less zero and the infinities, which other kinds have."""
    return [x for x in dict.fromkeys(constants) if x and np.isfinite(x)]


def filled_with(constants: Sequence[float]) -> list[Kind]:
    """Returns a kind for each of the first few constants, in which every cell has that value."""
    return [kinds.all_at(x) for x in constants[:_MOST_FILLS]]


def _mixed(every: Sequence[Kind], count: int, has_integers: bool) -> list[tuple[Kind, ...]]:
    """Shares the kinds among a few sets. None is dropped, and like ones go together."""
    extreme = tuple(kind for kind in every if kind.range in (Range.WIDE, Range.NAN))
    # The kinds with peaks come last, so that a peak lands on the array's last cell.
    rest = sorted(
        (kind for kind in every if kind not in extreme),
        key=lambda kind: (kind.range != Range.MODERATE, kind in (kinds.LARGE, kinds.THOUSANDS)),
    )
    edges = np.linspace(0, len(rest), count - bool(extreme) + 1).astype(int)
    groups = [tuple(rest[start:stop]) for start, stop in pairwise(edges)]
    if has_integers:  # a set with NaN is judged leniently, so wide integers get their own
        groups.append(tuple(kind for kind in extreme if kind.range == Range.WIDE))
        extreme = tuple(kind for kind in extreme if kind.range == Range.NAN)
    return [*groups, extreme]


def near(setup: Setup, constants: Sequence[float]) -> list[Kind]:
    """Returns enough kinds near the constants for the largest input to get each of the values."""
    numbers = worth_trying(constants)[:_MOST_CONSTANTS]
    needed = [
        ceil(len(kinds.values_near(numbers, np.dtype(p.dtype))) / max(prod(p.shape), 1))
        for p in setup.plan.parameters
        if p.name in setup.generated
    ]
    parts = min(max(needed, default=0), _MOST_PARTS)
    found = [kinds.near(numbers, part) for part in range(parts)]
    smallest = min(map(abs, numbers), default=1)
    return [*found, kinds.at_scale_of(smallest)] if _TINIEST < smallest < _TINY else found
