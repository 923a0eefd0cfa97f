"""The one table of kinds of values. Every program is tried on each of KINDS."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from kit.checker.inputs import draws
from kit.checker.inputs.draws import Draw, Shape
from kit.checker.inputs.given import holds
from kit.nest.language import Array

PEAK = 120  # a value far beyond the small ones around it, and yet within int8
_SHARES_OF_TRUE = (0.5, 0.8, 0.2)  # among random booleans; the kinds take them in turn


class Range(Enum):
    """How far a kind of values strays from what a program is usually meant for."""

    MODERATE = auto()  # below 10 or so
    LARGE = auto()
    OFFSET = auto()  # large, and close together, so that differences lose their digits
    WIDE = auto()  # sums and products of such integers may overflow
    NAN = auto()


class Trait(Enum):
    """A property that reveals a mistake in a reduction only if the whole array has it."""

    POSITIVE = auto()
    NEGATIVE = auto()
    TINY = auto()


@dataclass(frozen=True)
class Kind:
    """A named way to draw values. Where `floats` or `integers` is None, it draws SMALL ones."""

    name: str
    seed: int
    floats: Draw | None
    integers: Draw | None
    range: Range = Range.MODERATE
    # If the source faults on a required kind, the verdict is undecided: the values may be to blame.
    # If it faults on another kind, that set is only left out.
    is_required: bool = True
    booleans: Draw | None = None  # by default they are random
    trait: Trait | None = None
    opposite: "Kind | None" = None  # which every second parameter gets in its place

    def for_parameter(self, position: int) -> "Kind":
        """Returns the kind that the parameter at this position is drawn from."""
        return self.opposite if self.opposite and position % 2 else self

    def generator(self, parameter: str) -> np.random.Generator:
        """Returns a generator seeded by name, so that adding a parameter changes no other."""
        return np.random.default_rng([self.seed, zlib.crc32(parameter.encode())])

    def draw(self, random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        if dtype.kind == "b" and self.booleans:
            return self.booleans(random, shape, dtype).astype(dtype)
        if dtype.kind == "b":
            share = _SHARES_OF_TRUE[self.seed % len(_SHARES_OF_TRUE)]
            return np.asarray(random.random(shape) < share)
        draw = self.floats if dtype.kind == "f" else self.integers
        with np.errstate(over="ignore"):
            return np.asarray((draw or draws.whole(-9, 9))(random, shape, dtype)).astype(dtype)

    def is_for(self, dtype: np.dtype) -> bool:
        """Whether it has values of its own for this type."""
        if dtype.kind == "f":
            return bool(self.floats)
        return bool(self.integers or (dtype.kind == "b" and self.booleans))


# A loop program's report shows these, which are easy to add up by hand.
SMALL = Kind("small", 0, draws.whole(-9, 9), draws.whole(-9, 9))
# A graph's report shows these, since a model is meant for values near 1.
NEAR_ONE = Kind("near one", 0, draws.real(-2, 2), draws.whole(0, 1, zeros=True))
LARGE = Kind(
    "large", 4, draws.real(-200, 200, peaks=4), draws.whole(-200, 200, peaks=4), Range.LARGE
)
THOUSANDS = Kind(
    "thousands",
    5,
    draws.real(-3e4, 3e4, 1000, peaks=5),
    draws.whole(-30_000, 30_000, peaks=5),
    Range.LARGE,
)
WHOLE_RANGE = Kind(
    "whole range", 7, draws.real(-(2**31), 2**31, 30_000), draws.whole_range, Range.WIDE
)
FRACTIONS = Kind("fractions", 3, draws.real(-1, 1), draws.whole(-1, 1))
TIES = Kind("zeros and ties", 8, draws.whole(-1, 1, zeros=True), draws.whole(-1, 1, zeros=True))
LEVEL = Kind(
    "level",
    103,
    draws.level,
    draws.level,
    is_required=False,
    booleans=draws.among(1),
    trait=Trait.POSITIVE,
)
ZERO = Kind(
    "all zero", 11, draws.among(0), draws.among(0), is_required=False, booleans=draws.among(0)
)
TENTHS = Kind("tenths", 119, draws.tenths, None, is_required=False, trait=Trait.POSITIVE)
# An epsilon shows on these.
TINY = Kind("tiny", 106, draws.real(-4e-3, 4e-3), None, is_required=False, trait=Trait.TINY)
POSITIVE = Kind(
    "positive", 1, draws.whole(1, 99), draws.whole(1, 99), Range.LARGE, trait=Trait.POSITIVE
)
NEGATIVE = Kind(
    "negative", 2, draws.whole(-99, -1), draws.whole(-99, -1), Range.LARGE, trait=Trait.NEGATIVE
)
HIGHEST = Kind(
    "all highest",
    13,
    None,
    draws.saturated(1),
    Range.LARGE,
    is_required=False,
    trait=Trait.POSITIVE,
)
LOWEST = Kind(
    "all lowest",
    14,
    None,
    draws.saturated(-1),
    Range.LARGE,
    is_required=False,
    trait=Trait.NEGATIVE,
)
OFFSET = Kind("offset", 108, draws.offset, None, Range.OFFSET, is_required=False)
MASKED = Kind("masked", 109, draws.masked(-1), None, Range.NAN, is_required=False)
SPECIAL = Kind("NaN and infinity", 104, draws.special, None, Range.NAN, is_required=False)

KINDS = (
    SMALL,
    POSITIVE,
    NEGATIVE,
    FRACTIONS,
    LARGE,
    THOUSANDS,
    Kind(
        "very negative",
        6,
        draws.real(-3e4, -1e3),
        draws.whole(-30_000, -1_000),
        Range.LARGE,
        trait=Trait.NEGATIVE,
    ),
    WHOLE_RANGE,
    TIES,
    Kind(
        "millions",
        9,
        draws.real(-(2**25), 2**25, 8000),
        draws.whole(-(2**26), 2**26),
        Range.WIDE,
        is_required=False,
    ),
    Kind("one wide in each row", 12, None, draws.one_wide, Range.LARGE, is_required=False),
    Kind("random bits", 18, None, draws.random_bits, Range.WIDE, is_required=False),
    Kind("ends of types", 10, None, draws.ends_of_types, Range.WIDE, is_required=False),
    Kind("with the lowest", 19, None, draws.with_lowest, Range.WIDE, is_required=False),
    Kind("near the top", 20, None, draws.near_end(1), Range.WIDE, is_required=False),
    Kind("near the bottom", 21, None, draws.near_end(-1), Range.WIDE, is_required=False),
    Kind("wide and close", 17, None, draws.wide_and_close, Range.WIDE, is_required=False),
    ZERO,
    HIGHEST,
    LOWEST,
    # A difference between two parameters is large on the next three.
    replace(POSITIVE, name="high and low", opposite=NEGATIVE, is_required=False, trait=None),
    replace(HIGHEST, name="highest and lowest", opposite=LOWEST, trait=None),
    replace(LOWEST, name="lowest and highest", opposite=HIGHEST, trait=None),
    Kind(
        "one true",
        15,
        None,
        None,
        is_required=False,
        booleans=draws.one_odd_cell(False),
        trait=Trait.POSITIVE,
    ),
    Kind(
        "one false",
        16,
        None,
        None,
        is_required=False,
        booleans=draws.one_odd_cell(True),
        trait=Trait.NEGATIVE,
    ),
    # Arithmetic on the next three is often exact, so a single lost term shows.
    Kind("signs", 100, draws.among(-1, 1), None, is_required=False),
    Kind("sparse", 102, draws.sparse, None, is_required=False),
    LEVEL,
    Kind(
        "halves",
        101,
        draws.among(-2.5, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 2.5, 3),
        None,
        is_required=False,
    ),
    Kind("below one", 105, draws.real(0.1, 1), None, is_required=False, trait=Trait.POSITIVE),
    TENTHS,
    TINY,
    Kind("only the ends", 110, draws.only_ends, None, is_required=False),
    Kind("minute", 107, draws.minute, None, is_required=False, trait=Trait.TINY),
    Kind("rows of all sizes", 113, draws.rows_of_all_sizes, None, is_required=False),
    Kind("times", 116, draws.rising, None, is_required=False),
    Kind("positive definite", 117, draws.positive_definite, None, is_required=False),
    Kind("same arrays", 115, draws.same_arrays, None, is_required=False),
    Kind("ties of narrower floats", 118, draws.narrow_ties, None, is_required=False),
    OFFSET,
    SPECIAL,
    MASKED,
    Kind("masked columns", 114, draws.masked(-2), None, Range.NAN, is_required=False),
    Kind("all NaN", 111, draws.nans, None, Range.NAN, is_required=False),
    Kind("all masked", 112, draws.among(-np.inf), None, Range.NAN, is_required=False),
)


def near(constants: Sequence[float], part: int) -> Kind:
    """Returns the kind that is at and beside a program's constants, which tells `<` from `<=`.

    If an array has too few cells for all those values, each `part` has some others.
    """

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        values = values_near(constants, dtype)
        if not values:
            return SMALL.draw(random, shape, dtype)
        cells = int(np.prod(shape))
        chosen = np.resize(np.roll(np.array(values, dtype), -part * cells), cells)
        return random.permutation(chosen).reshape(shape)

    return Kind(
        f"near its constants {part}", 200 + part, draw, draw, Range.LARGE, is_required=False
    )


def all_at(constant: float) -> Kind:
    """Returns the kind that fills an array with a constant, so that every statement meets it."""

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        values = held([constant], dtype)
        return np.full(shape, values[0]) if values else SMALL.draw(random, shape, dtype)

    return Kind(f"all at {constant}", 198, draw, draw, Range.LARGE, is_required=False)


def special_beside_mask(number: int) -> Kind:
    """Returns one more draw of NaN and infinity, in which most integers are 0."""
    masks = draws.among(0, 0, 0, 1)
    return replace(SPECIAL, name=f"NaN beside mask {number}", seed=170 + number, integers=masks)


def just_within(limit: float) -> Kind:
    """Returns the kind whose values are all between half of a limit and the limit itself."""
    low, high = sorted((limit / 2, limit))
    floats = draws.real(low, high, in_half=np.inf)

    def integers(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        if high - low < 2 or not all(holds(dtype.name, int(x)) for x in (low + 1, high - 1)):
            return SMALL.draw(random, shape, dtype)
        return draws.whole(int(low + 1), int(high - 1))(random, shape, dtype)

    return Kind(f"just within {limit}", 196, floats, integers, Range.LARGE, is_required=False)


def beyond(fill: float) -> Kind:
    """Returns the kind whose floats are all past a number that stands for infinity."""
    low = 1.5 * fill
    floats = draws.real(low, low + 8, in_half=np.inf)
    masks = draws.whole(0, 1, zeros=True)
    return Kind(f"beyond {fill}", 197, floats, masks, Range.LARGE, is_required=False)


def at_scale_of(constant: float) -> Kind:
    """Returns the kind whose values are within ten times a tiny constant, such as an epsilon."""
    draw = draws.real(-10 * constant, 10 * constant)
    return Kind("at a constant's scale", 199, draw, None, is_required=False, trait=Trait.TINY)


def at_every_scale(count: int) -> list[Kind]:
    """Returns kinds of ever larger values, on which a sum or a norm passes any usual limit."""
    return [
        Kind(f"up to {size:g}", 180, draws.real(-size, size), None, is_required=False)
        for size in np.geomspace(2**-12, 2**3, count)
    ]


def at_float16_limit() -> list[Kind]:
    """Returns kinds on which a float16 product or partial sum overflows, where a total may not."""
    limits = (150, 300, 20_000, 50_000)
    each_draw = [draws.real(-limit, limit, in_half=limit) for limit in limits]
    return [
        Kind("at float16's limit", 190 + k, draw, None, Range.LARGE, is_required=False)
        for k, draw in enumerate(each_draw)
    ]


def held(constants: Sequence[float], dtype: np.dtype) -> list[float]:
    """Returns the constants as a type holds them."""
    return [value for x in constants for value in values_near([x], dtype)[:1]]


def values_near(constants: Sequence[float], dtype: np.dtype) -> list[float]:
    """Returns each constant, and then its neighbours, as far as a type holds them."""
    if dtype.kind == "f":
        values = [x + step for step in (0, -1, 1, -0.25, 0.25) for x in constants]
        values += [x * factor for factor in (63 / 64, 65 / 64) for x in constants if abs(x) < 16]
        limit = float(np.finfo(dtype).max) ** (1 if dtype.itemsize == 2 else 0.5) / 2
        exact = np.array([x for x in constants if 0 < abs(x) < limit], dtype)
        for direction in (0 * exact, 2 * exact):  # the very next float on each side
            values += np.nextafter(exact, direction).tolist()
        return [x for x in dict.fromkeys(values) if abs(x) < limit]
    whole = [int(x) + step for step in (0, -1, 1) for x in constants if abs(x) < 2**63]
    # A division by a constant rounds otherwise below zero, and half-way.
    whole += [-x for x in whole]
    whole += [x // 2 for x in whole]
    return [x for x in dict.fromkeys(whole) if dtype.kind in "iu" and holds(dtype.name, x)]


def another_large(number: int) -> Kind:
    """Returns one more draw of large whole numbers. Rounding would blur a close choice."""
    draw = draws.whole(-200, 200)
    return Kind("large", 4 + 1000 * number, draw, draw, Range.LARGE, is_required=False)
