"""Values for scalars and arrays of lengths, which steer a program and are not only its data."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import permutations
from math import prod

import numpy as np

from kit.backends.base import Build
from kit.checker.inputs import kinds
from kit.checker.inputs.kinds import Kind, Range
from kit.model.baseline import Setup
from kit.model.program import Parameter
from kit.nest import data_use, extents
from kit.nest.language import Array, Body

SHORTCUTS = ((1, 0), (0, 1), (1,))  # values for which kernels have a path of their own
_LONGEST_DRAWN = 300
_USUAL_LOOP = 100  # where no array suggests a length
_MOST_PAIRED = 6  # values, each two of which are tried together
_SHORT_LOOP = 9
# Beside these kinds a loop is as long as the longest axis, or a little shorter for a stencil.
_SHORT_OF_LONGEST = {kinds.FRACTIONS: 0, kinds.THOUSANDS: 1, kinds.WHOLE_RANGE: 2}
_NEGATIVE_OFFSETS = {kinds.NEGATIVE: -3, kinds.TIES: -1}


class Role(Enum):
    """What a program does with an input whose value the kit may vary."""

    DATA = auto()  # it is drawn as an array's cells are
    LENGTH = auto()  # it goes into a loop's bounds, a stride or a size, so it stays small
    SIGNED_LENGTH = auto()  # likewise, but the program tests its sign, so it may be negative
    ROW_STARTS = auto()  # an array in which two neighbours bound a loop, so it must be sorted
    OFFSET = auto()  # it goes only into indices, where a remainder or a test may tame any value
    UNKNOWN = auto()  # no trace shows what it is, so it stays well inside every array


def roles(nest: Body, setup: Setup) -> dict[str, Role]:
    """Returns the role of each scalar that the kit may vary, and of each array of lengths."""
    names = [p.name for p in free(setup)]
    integers = {p.name for p in setup.plan.parameters if p.shape and "int" in p.dtype}
    if not names and not integers & setup.generated:
        return {}
    lengths = extents.lengths(nest)
    found = dict.fromkeys(extents.lengths_and_indices(nest), Role.OFFSET)
    found |= dict.fromkeys(lengths, Role.LENGTH)
    found |= dict.fromkeys(lengths & data_use.tested_for_sign(nest), Role.SIGNED_LENGTH)
    found |= dict.fromkeys(extents.row_starts(nest), Role.ROW_STARTS)
    names += sorted(integers & lengths & setup.generated)
    return {name: found.get(name, Role.DATA) for name in names}


def untraced_roles(source: Build, setup: Setup) -> dict[str, Role]:
    """Returns the role of each scalar that the kit may vary, as far as is known with no trace."""
    data = source.data_scalars()
    return {
        p.name: Role.DATA if "float" in p.dtype or p.name in data else Role.UNKNOWN
        for p in free(setup)
    }


def inside_arrays(value: Array, scalar: Parameter, parameters: Sequence[Parameter]) -> Array:
    """Returns an integer, wrapped to lie between 1 and half of the shortest axis.

    As a length, an offset or both, it should then lead outside no buffer. Axes of length 1 do not
    count, and the scalar's first value is always allowed.
    """
    shortest = min((size for p in parameters for size in p.shape if size > 1), default=0)
    most = max(shortest // 2, int(scalar.value or 1))
    return np.array(1 + (int(value) - 1) % most).astype(scalar.dtype)


def as_long_as_arrays(setup: Setup, roles: Mapping[str, Role]) -> dict[str, Array]:
    """Returns, for each scalar length, the most that all the arrays of symbolic size can take."""
    parameters = setup.plan.parameters
    longest = min((max(p.shape) for p in parameters if p.shape and any(p.sizes)), default=0)
    counts = [p for p in free(setup) if roles.get(p.name) in (Role.LENGTH, Role.SIGNED_LENGTH)]
    return {p.name: np.array(longest).astype(p.dtype) for p in counts}


def at_edges(setup: Setup, edges: Sequence[int]) -> list[tuple[int, ...]]:
    """Returns values for the integer scalars to take in turn, at and beside the ends of tiles.

    One value is beyond every axis, as a counter is that goes round a ring buffer.
    """
    count = sum("int" in scalar.dtype for scalar in free(setup))
    if not count:
        return []
    sizes = {size for p in setup.plan.parameters for size in p.shape}
    tiles = [edge for edge in edges if edge - 1 in edges]
    values = {*edges, *(2 * tile for tile in tiles), *(tile + 1 for tile in tiles), *sizes}
    values.add(4 * max(sizes, default=_USUAL_LOOP) - 3)
    paired = sorted({*sizes, *tiles, *(2 * tile for tile in tiles)})[-_MOST_PAIRED:]
    pairs = permutations(paired, 2) if count > 1 else ()
    return [*((value,) for value in sorted(values)), *pairs]


def free(setup: Setup) -> list[Parameter]:
    """Returns the scalars that the kit chooses, and that are no sizes."""
    return [p for p in setup.plan.parameters if p.is_free_scalar and p.name in setup.generated]


def is_drawn_as_data(role: Role, kind: Kind) -> bool:
    """Whether an integer in this role gets a kind's own values, however large they are."""
    is_extreme = kind.range != Range.MODERATE and kind not in _SHORT_OF_LONGEST
    return role == Role.DATA or (role == Role.OFFSET and is_extreme and kind != kinds.NEGATIVE)


def lengths(array: Parameter, role: Role, kind: Kind, parameters: Sequence[Parameter]) -> Array:
    """Returns an array of lengths. From kind to kind they reach the end of one axis or another."""
    axes = sorted({size for p in parameters for size in p.shape}, reverse=True)
    longest = min(
        axes[0 if kind.seed % 2 else kind.seed // 2 % len(axes)], np.iinfo(array.dtype).max
    )
    random = kind.generator(array.name)
    values = random.integers(0, longest, prod(array.shape), endpoint=True)
    if kind.seed % 3 == 1:  # so that some fill their last tile
        values -= values % 2 ** random.integers(0, 8, values.size)
    if kind.seed % 4 == 3:
        values[:1] = longest
    if role == Role.ROW_STARTS:
        values.sort()
    elif role == Role.SIGNED_LENGTH and kind in _NEGATIVE_OFFSETS:
        values[::2] = _NEGATIVE_OFFSETS[kind]
    return values.reshape(array.shape).astype(array.dtype)


def length(scalar: Parameter, role: Role, kind: Kind, parameters: Sequence[Parameter]) -> Array:
    """Returns a length or an offset to go with arrays of this kind.

    It is 0 for one kind, at most 9 for half of them, and otherwise up to the longest axis.
    """
    is_signed = role in (Role.OFFSET, Role.SIGNED_LENGTH) and scalar.dtype.startswith("int")
    if is_signed and kind in _NEGATIVE_OFFSETS:
        return np.array(_NEGATIVE_OFFSETS[kind], scalar.dtype)
    if kind is kinds.LEVEL:
        return np.array(0, scalar.dtype)
    longest = max((size for p in parameters for size in p.shape), default=_USUAL_LOOP)
    longest = max(longest, _SHORT_LOOP)
    if kind in _SHORT_OF_LONGEST:
        return np.array(longest - _SHORT_OF_LONGEST[kind]).astype(scalar.dtype)
    limit = min(longest, _LONGEST_DRAWN) if kind.seed % 2 else _SHORT_LOOP
    drawn = kind.generator(scalar.name).integers(1, limit, endpoint=True)
    return np.array(drawn).astype(scalar.dtype)
