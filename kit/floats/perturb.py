"""Changes of a program's float inputs or constants, which show what its results rest on."""

from collections.abc import Callable, Collection

import numpy as np

from kit.floats.evaluator import Arrays
from kit.nest.language import Array

_HAIR = 2.0**-44  # far below a rounding of float32, and some way above one of float64
_HUGE = 1e100  # beyond any input, and far from overflow in float64
_AS_GOOD_AS_INFINITE = 1e30


def by_one_rounding(arrays: Arrays, seed: int) -> Arrays:
    """Returns the arrays with each float moved to one of its neighbours, or left as it is."""
    random = np.random.default_rng(seed)
    directions = [-np.inf, np.nan, np.inf]
    return _each_float(arrays, lambda x: _next(x, random.choice(directions, x.shape)), arrays)


def all_towards(arrays: Arrays, end: float) -> Arrays:
    """Returns the arrays with every float moved to its neighbour on one side."""
    return _each_float(arrays, lambda x: _next(x, end), arrays)


def _next(values: Array, towards: Array | float) -> Array:
    """Returns the neighbours of some floats. Zeros stay, and so does a float whose aim is NaN."""
    neighbour = np.nextafter(values, np.asarray(towards, values.dtype))
    can_move = np.isfinite(values) & np.isfinite(neighbour) & (values != 0)
    return np.where(can_move, neighbour, values)


def by_a_hair(arrays: Arrays, sign: int, seed: int) -> Arrays:
    """Returns float64 arrays that have moved just enough to break a tie."""
    random = np.random.default_rng(seed)
    return _each_float(
        arrays,
        lambda x: x.astype("f8") * (1 + sign * _HAIR * random.uniform(-1, 1, x.shape)),
        arrays,
    )


def by_share(arrays: Arrays, share: float, seed: int) -> Arrays:
    """Returns the arrays with each float moved by up to a share of itself, or of 1 if larger."""
    random = np.random.default_rng(seed)

    def moved(values: Array) -> Array:
        step = share * random.uniform(-1, 1, values.shape) * np.maximum(abs(values), 1)
        return np.asarray(values + step, values.dtype)

    return _each_float(arrays, moved, arrays)


def shuffled(arrays: Arrays, seed: int) -> Arrays:
    """Returns the arrays with the same floats in other cells, which makes other ties."""
    random = np.random.default_rng(seed)
    return _each_float(arrays, lambda x: random.permutation(x.ravel()).reshape(x.shape), arrays)


def scaled(arrays: Arrays, names: Collection[str], factor: float) -> Arrays:
    """Returns the arrays with the floats of those in `names` multiplied by a factor."""
    return _each_float(arrays, lambda x: x * x.dtype.type(factor), names)


def with_nans_negated(arrays: Arrays) -> Arrays:
    """Returns the arrays with the other sign on each NaN."""
    return _each_float(arrays, lambda x: np.where(np.isnan(x), -x, x), arrays)


def with_nan_as(arrays: Arrays, value: float) -> Arrays:
    """Returns the arrays with a value in the place of each NaN."""
    return _each_float(arrays, lambda x: np.where(np.isnan(x), x.dtype.type(value), x), arrays)


def only_finite(arrays: Arrays, nan: float = 1) -> Arrays:
    """Returns the arrays with 1 in the place of each infinity, and `nan` in that of each NaN."""
    return _each_float(arrays, lambda x: np.nan_to_num(x, nan=nan, posinf=1, neginf=1), arrays)


def filled(arrays: Arrays, value: float) -> Arrays:
    """Returns the inputs with one value in every cell of each array of floats."""
    names = [name for name, values in arrays.items() if values.ndim]
    return _each_float(arrays, lambda values: np.full_like(values, value), names)


def without_signs(arrays: Arrays) -> Arrays:
    """Returns the arrays with each float made positive, so that no terms of a sum cancel."""
    return _each_float(arrays, np.abs, arrays)


def made_finite(constant: Array) -> Array:
    """Returns a constant in float64, with numbers in the place of NaN and infinity."""
    return np.asarray(np.nan_to_num(constant.astype("f8"), posinf=_HUGE, neginf=-_HUGE))


def made_infinite(constant: Array) -> Array:
    """Returns a constant in float64, with infinity in the place of a huge number."""
    wide = constant.astype("f8")
    least = min(_AS_GOOD_AS_INFINITE, float(np.finfo(constant.dtype).max))
    return np.where(abs(wide) >= least, np.copysign(np.inf, wide), wide)


def _each_float(arrays: Arrays, change: Callable[[Array], Array], names: Collection[str]) -> Arrays:
    with np.errstate(all="ignore"):
        return {
            name: np.asarray(change(values))
            if values.dtype.kind == "f" and name in names
            else values
            for name, values in arrays.items()
        }
