"""Chooses the sets of inputs that follow up a suspicion about the compiled program."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from math import prod

import numpy as np

from kit.checker.inputs import kinds, screened, usual
from kit.checker.inputs.kinds import PEAK
from kit.checker.inputs.recipes import Recipe
from kit.model.baseline import Setup
from kit.model.variant import Aim
from kit.nest.language import Array

_MOST_TOGETHER = 4  # constants that the scalars take in every order
_LARGEST_LIMIT = 2**31
_LARGEST_CLEARED = 4096  # cells of a parameter that is set to 0 beside a pit
_SCALES = 31  # sets of ever larger values; each is √2 times the last
# Each peak with the values around it. In a long sum, an `any` or an `all`, a peak shows only if all
# the other cells are zero (ZERO) or equal (LEVEL).
_PEAKS = ((kinds.SMALL, PEAK), (kinds.SMALL, -PEAK), (kinds.ZERO, PEAK), (kinds.LEVEL, -PEAK))


def for_aim(
    setup: Setup, given: Mapping[str, Array], constants: Sequence[float], aim: Aim
) -> list[Recipe]:
    """Returns sets that are aimed at what the compiled program does differently.

    `constants` are those of the source.
    """
    if aim.sets:  # the first set says how large the outputs usually are
        every = screened.for_program(setup, given, constants, aim.hints)
        chosen = [each for each in every if each.name in aim.sets]
        return [Recipe((usual.first_kind(setup),), given, keeps_options=True), *chosen]
    recipes = [Recipe((kind,), given) for kind in usual.near(setup, aim.constants)]
    if aim.at_float16_limit:
        recipes += [Recipe((kind,), given) for kind in kinds.at_float16_limit()]
    recipes += [Recipe((kind,), given) for kind in usual.filled_with(aim.constants)]
    limits = [x for x in aim.constants if abs(x) <= _LARGEST_LIMIT][:_MOST_TOGETHER]
    recipes += [Recipe((kinds.just_within(x),), given) for x in limits]
    recipes += [Recipe((kinds.beyond(x),), given) for x in aim.fills]
    if aim.constants:  # what is compared with one may be a sum of many inputs
        count = min(_SCALES, setup.budget.input_sets)
        recipes += [Recipe((kind,), given) for kind in kinds.at_every_scale(count)]
    if any(parameter.is_free_scalar for parameter in setup.plan.parameters):
        # A path of its own may need several scalars to have those values at once.
        whole = [int(x) for x in aim.constants if abs(x) < 2**31 and x == int(x)]
        orders = [*permutations(whole[:_MOST_TOGETHER])] if whole else []
        orders += [pair for x in whole[:_MOST_TOGETHER] for pair in ((x, 0), (0, x))]
        recipes += [Recipe((kinds.SMALL,), given, scalar_values=each) for each in orders]
    targets = [_at_index(setup, index) for index in aim.indices]
    # A cell that is wasted in one place may be used in another, and its peak would hide the rest.
    targets += [list(aim.cells[0::2]), list(aim.cells[1::2])]
    for cells in filter(None, targets):
        for background, peak in _PEAKS:
            peaks: dict[str, dict[int, int]] = {}
            for name, cell in cells:
                peaks.setdefault(name, {})[cell] = peak
            recipes.append(Recipe((background,), given, peaks=peaks, keeps_options=True))
    return recipes + _one_parameter_at_a_time(setup, given, aim.cells)


def _one_parameter_at_a_time(
    setup: Setup, given: Mapping[str, Array], cells: Sequence[tuple[str, int]]
) -> list[Recipe]:
    """Returns sets with peaks in only one parameter, since two equal ones may cancel.

    In one set the cells are *pits*: 0 among positive values, so that they win a least distance.
    """
    recipes = []
    small = [p for p in setup.plan.parameters if p.shape and prod(p.shape) <= _LARGEST_CLEARED]
    for name in list(dict.fromkeys(name for name, _ in cells))[:_MOST_TOGETHER]:
        own = [cell for owner, cell in cells if owner == name]
        peaks = {name: dict.fromkeys(own, PEAK)}
        pits = {p.name: dict.fromkeys(range(prod(p.shape)), 0) for p in small}
        pits[name] = dict.fromkeys(own, 0)
        recipes.append(Recipe((kinds.SMALL,), given, peaks=peaks, keeps_options=True))
        recipes.append(Recipe((kinds.POSITIVE,), given, peaks=pits, keeps_options=True))
    return recipes


def _at_index(setup: Setup, index: int) -> list[tuple[str, int]]:
    """Returns an input cell at this index of each axis, in the first row and in the last."""
    cells = []
    for parameter in setup.plan.parameters:
        shape = parameter.shape if all(parameter.shape) else ()
        for axis in (axis for axis, size in enumerate(shape) if size > index):
            for corner in ([0] * len(shape), [size - 1 for size in shape]):
                corner[axis] = index
                cells.append((parameter.name, int(np.ravel_multi_index(corner, shape))))
    return cells
