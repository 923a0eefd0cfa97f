"""The functions that draw the values of each kind."""

from collections.abc import Callable

import numpy as np

from kit.nest.language import Array

Shape = tuple[int, ...]
Draw = Callable[[np.random.Generator, Shape, np.dtype], Array]
_OFFSETS = {2: 20, 4: 1000, 8: 1.7e9}  # by the bytes of a float
_SPECIALS = (np.nan, np.inf, -np.inf, 0.0, -0.0)
_NARROW_BITS = (7, 8, 15, 16, 24, 31, 32, 53)  # the widths that a wider integer may be cut to
_NARROW_MANTISSAS = (3, 4, 8, 11, 24)  # in bits, of two float8s, bfloat16, float16 and float32


def whole(low: int, high: int, zeros: bool = False, peaks: int | None = None) -> Draw:
    """Draws whole numbers. A narrow type wraps them round, and an unsigned one drops the sign.

    Unless `zeros` is set, another small number takes the place of 0.
    """

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        values = np.asarray(random.integers(low, high, shape, endpoint=True))
        if peaks is not None:
            values = _with_peaks(values, peaks)
        values = np.asarray(abs(values) if dtype.kind == "u" else values).astype(dtype)
        if dtype.kind == "i" and high < 0:
            values = np.where(values > 0, -values, values)
        if zeros:
            return values
        return np.where(values == 0, 7 if dtype.kind == "u" else min(high, 7), values)

    return draw


def real(low: float, high: float, in_half: float = 30, peaks: int | None = None) -> Draw:
    """Draws fractions. For float16 they are scaled down to at most `in_half`."""

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        scale = min(1.0, in_half / max(-low, high)) if dtype.itemsize == 2 else 1.0
        values = np.asarray(random.uniform(low * scale, high * scale, shape))
        return values if peaks is None else _with_peaks(values, peaks)

    return draw


def _with_peaks(values: Array, phase: int) -> Array:
    """Puts the extreme values at the ends of each axis, where a loop that is too short misses them.

    The signs alternate from row to row, and with `phase`, so a minimum is served too.
    """
    if values.size < 4:
        return values
    top = abs(values).max()
    result = values / 8
    signs = np.asarray(1 - 2 * ((sum(np.indices(values.shape, sparse=True)) + phase) % 2))
    for axis in (k for k, size in enumerate(values.shape) if size >= 4):
        ends, drawn, sign = (np.moveaxis(x, axis, 0) for x in (result, values, signs))
        first = sign[0] * (top + abs(drawn[0])) / 2
        ends[-1] = -sign[0] * (top + abs(drawn[-1])) / 2
        ends[0] = first
    return result.astype(values.dtype)


def only_ends(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws tiny values, and larger ones at both ends of each row.

    However long the row is, a sum that loses its first or its last term then changes much.
    """
    values = np.asarray(random.uniform(-4e-3, 4e-3, shape))
    if values.ndim and values.size:
        values[..., [0, -1]] = random.uniform(2, 9, (*shape[:-1], 2))
    return values


def saturated(sign: int) -> Draw:
    """Fills an array with one end of its type, as a white image is. Wide types get a byte's."""

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        ends = np.iinfo(dtype if dtype.itemsize <= 2 else f"{dtype.kind}1")
        return np.full(shape, ends.max if sign > 0 else ends.min)

    return draw


def one_odd_cell(usual: bool) -> Draw:
    """Draws rows that are all `usual`, but for the last cell or, in every other row, the first."""

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        rows = np.full(shape, usual).reshape(-1, max(shape[-1] if shape else 1, 1))
        rows[0::2, -1] = not usual
        rows[1::2, 0] = not usual
        return rows.reshape(shape)

    return draw


def among(*values: float) -> Draw:
    return lambda random, shape, dtype: np.asarray(random.choice(values, shape))


def sparse(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws a few powers of two in each row, at the same places in arrays of one shape."""
    kept = np.random.default_rng(shape).random(shape) < 3 / max((*shape[-1:], 6))
    return np.where(kept, random.choice([-4.0, -1.0, 0.5, 2.0, 8.0], shape), 0)


def level(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    return np.full(shape, random.choice([1.0, 2.0]))


def tenths(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Fills an array with 0.1, so that all the terms of a long sum round the same way.

    In float16 even a short sum of those is far off, whatever its order, so that gets 0.125.
    """
    return np.full(shape, 0.125 if dtype.itemsize == 2 else 0.1)


def minute(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    return np.asarray(random.uniform(-1, 1, shape) * (2e-4 if dtype.itemsize == 2 else 1e-6))


def offset(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws values that are close together, and far from 0 for their type, as timestamps are."""
    return np.asarray(random.uniform(-1, 1, shape) + _OFFSETS[dtype.itemsize])


def rising(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws positive values that rise along each row, as times and coordinates do."""
    steps = np.asarray(random.uniform(0.2, 1.8, shape))
    return np.cumsum(steps, axis=-1) * (8 / max(shape[-1], 1)) if shape else steps


def positive_definite(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws symmetric matrices with a dominant diagonal, which a solver can factorise."""
    values = np.asarray(random.uniform(0.1, 1, shape))
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return values
    side = max(shape[-1], 1)
    return np.asarray((values + values.swapaxes(-1, -2)) / side + 3 * np.eye(shape[-1]))


def same_arrays(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws the same fractions for all arrays of one shape, so that a cosine may round past 1."""
    return np.asarray(np.random.default_rng(shape).uniform(-1, 1, shape))


def narrow_ties(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws floats that lie half-way between two of a narrower type, where roundings differ."""
    widths = [bits for bits in _NARROW_MANTISSAS if bits <= np.finfo(dtype).nmant]
    steps = 2.0 ** (random.choice(widths, shape) - 1)
    mantissas = 1 + (np.floor(random.random(shape) * steps) + 0.5) / steps
    return np.asarray(mantissas * random.choice([-4, -1, 0.5, 2], shape))


def masked(axis: int) -> Draw:
    """Draws values that begin with −∞ along an axis, as those under an attention mask do."""

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        values = np.asarray(random.choice([-2.0, -1.0, 1.0, 2.0, 3.0], shape))
        if len(shape) >= -axis:
            np.moveaxis(values, axis, 0)[: shape[axis] // 2] = -np.inf
        return values

    return draw


def rows_of_all_sizes(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws each row at a scale of its own, so that some sums pass a limit and some do not."""
    scales = 10 ** random.uniform(-3, 0.5, (*shape[:-1], 1) if shape else ())
    return np.asarray(random.uniform(-1, 1, shape) * scales)


def whole_range(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    values = whole(-(2**31), 2**31 - 1)(random, shape, dtype)
    return values * 2**20 + 1 if dtype.itemsize == 8 else values


def random_bits(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws every bit by itself. The lowest value is left out, as in `ends_of_types`."""
    ends = np.iinfo(dtype)
    return np.asarray(random.integers(ends.min + 1, ends.max, shape, dtype, endpoint=True))


def one_wide(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws small integers, and in each row one that needs over half of the type's bits.

    A product with another such array then seldom overflows, as one of two wide arrays would.
    """
    rows = whole(-3, 3)(random, shape, dtype).reshape(-1, max(shape[-1] if shape else 1, 1))
    half = 4 * dtype.itemsize
    places = random.integers(rows.shape[1], size=len(rows))
    rows[np.arange(len(rows)), places] = random.integers(2**half, 2 ** (half + 2), len(rows))
    return rows.reshape(shape)


def wide_and_close(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws integers that differ only in their lowest bits, as timestamps do."""
    return np.asarray(np.iinfo(dtype).max // 4 + random.integers(0, 40, shape))


def near_end(sign: int) -> Draw:
    """Draws integers near the top or the bottom of their type, as addresses are."""

    def draw(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
        ends, steps = np.iinfo(dtype), np.asarray(random.integers(1, 40, shape), dtype)
        return np.asarray(ends.max - steps if sign > 0 else ends.min + steps)

    return draw


def ends_of_types(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws the ends of an integer type, and of the narrower ones.

    The lowest int32 and int64 are left out, since dividing them by −1 kills the process.
    """
    ends = np.iinfo(dtype)
    powers = [
        sign * 2**bits + step for bits in _NARROW_BITS for sign in (1, -1) for step in (-1, 0, 1)
    ]
    lowest = ends.min + (dtype.kind == "i" and dtype.itemsize >= 4)
    values = [x for x in (lowest, ends.max, -1, 1, *powers) if lowest <= x <= ends.max]
    return np.resize(random.permutation(np.array(values, dtype)), shape)


def with_lowest(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws the lowest integer, which has no negative, among a few others that are not −1."""
    values = np.array([np.iinfo(dtype).min, 5, 1, np.iinfo(dtype).max // 3], dtype)
    return np.resize(random.permutation(np.tile(values, 4)), shape)


def nans(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws NaNs of both signs, some with all their bits set. x86 and CUDA make such ones."""
    bits = np.dtype(f"u{dtype.itemsize}")
    usual = np.array(np.nan, dtype).view(bits)
    all_ones = np.array(np.iinfo(bits).max >> 1, bits)
    positive = np.array([usual, all_ones]).view(dtype)
    return np.resize([*positive, *-positive], shape)


def special(random: np.random.Generator, shape: Shape, dtype: np.dtype) -> Array:
    """Draws each special value at least once, if there is room, among small numbers."""
    values = np.asarray(random.choice([-2.0, -1.0, 1.0, 2.0, 3.0], shape)).ravel()
    count = max(len(_SPECIALS), min(values.size // 16, 60))
    places = random.permutation(values.size)[:count]
    values[places] = np.resize(_SPECIALS if shape else random.permutation(_SPECIALS), len(places))
    return values.reshape(shape)
