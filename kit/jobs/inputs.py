"""The sets of inputs that an experiment is tried on: the user's, and seeded ones for the rest."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from kit.compilers import Parameter
from kit.errors import KitError, unknown
from kit.evidence.records import Baseline
from kit.nest.language import Array

# Lowest and highest value, and whether floats get fractions. The first set is the one usually
# shown, so it is easy to add up by hand. Only the last has zeros, and many ties.
_RANGES = (
    (-9, 9, False),
    (1, 99, False),
    (-99, -1, False),
    (-1, 1, True),
    (-200, 200, True),
    (-30_000, 30_000, True),
    (-30_000, -1_000, True),
    (-(2**31), 2**31 - 1, True),
    (-1, 1, False),
)
HUGE_SET = 7  # the one whose integers use their whole width


def as_arrays(what: str, given: object) -> dict[str, Array]:
    if not isinstance(given, Mapping):
        raise KitError(f"{what} must give a dict from names to arrays, not {type(given).__name__}")
    arrays = {}
    for name, value in given.items():
        try:
            array = np.asarray(value)
        except ValueError:
            array = np.asarray(None)
        if array.dtype.kind not in "biuf":
            raise KitError(f"{what}: {name} is not an array of real numbers")
        arrays[str(name).removeprefix("%")] = array
    return arrays


def fitted(given: Mapping[str, Array], parameters: Sequence[Parameter]) -> dict[str, Array]:
    """The user's arrays in their parameters' types."""
    known, result = {p.name: p for p in parameters}, {}
    for name, array in given.items():
        if name not in known:
            raise unknown("parameter", name, known)
        wanted = known[name]
        if array.shape != wanted.shape:
            raise KitError(f"the input {name} has shape {array.shape}, but needs {wanted.shape}")
        with np.errstate(all="ignore"):
            result[name] = array.astype(wanted.dtype, order="C")
        overflows = np.isinf(result[name]) & np.isfinite(array)
        if overflows.any() if "float" in wanted.dtype else (result[name] != array).any():
            raise KitError(f"the input {name} has values that {wanted.dtype} cannot hold")
    return result


def sets(parameters: Sequence[Parameter], given: Mapping[str, Array]) -> list[dict[str, Array]]:
    return [
        {p.name: given[p.name] if p.name in given else _generated(p, k) for p in parameters}
        for k in range(len(_RANGES))
    ]


def distinct(base: Baseline) -> list[dict[str, Array]]:
    """All the sets of inputs, or only the first if they differ in nothing that matters."""
    scalars = {p.name for p in base.plan.parameters if p.value is not None}
    return base.sets if base.generated - base.uninitialised - scalars else base.sets[:1]


def nudged(arrays: Mapping[str, Array], kept: set[tuple[str, int]]) -> dict[str, Array]:
    """The arrays with every cell changed, but for the `kept` ones."""
    result = {}
    for name, array in arrays.items():
        cells = [cell for owner, cell in kept if owner == name]
        result[name] = array.copy()
        # Integers of which none is kept may be indices, which must stay valid.
        if array.dtype.kind == "f" or (cells and array.dtype.kind in "iu"):
            change = 1 + np.arange(array.size).reshape(array.shape) % 3
            result[name] = np.asarray(array + change).astype(array.dtype)
            result[name].flat[cells] = array.flat[cells]
    return result


def _generated(parameter: Parameter, number: int) -> Array:
    dtype, shape = np.dtype(parameter.dtype), parameter.shape
    if parameter.value is not None:
        return np.array(parameter.value, dtype)
    # Seeded by name, so that a parameter keeps its values when another is added.
    random = np.random.default_rng([number, zlib.crc32(parameter.name.encode())])
    low, high, fractions = _RANGES[number]
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < (0.5, 0.8, 0.2)[number % 3])
    if dtype.kind not in "iu" and fractions:
        scale = min(1.0, (30 if dtype.itemsize == 2 else 1e6) / max(-low, high))
        return np.asarray(random.uniform(low * scale, high * scale, shape)).astype(dtype)
    values = np.asarray(random.integers(low, high, shape, endpoint=True))
    if dtype.kind == "u":
        values = abs(values)
    if dtype.itemsize == 8 and number == HUGE_SET:
        values = values * 2**20 + 1
    values = np.asarray(values).astype(dtype)
    if number == len(_RANGES) - 1:
        return values
    if dtype.kind == "i" and high < 0:  # a narrow type has wrapped some of them round
        values = np.where(values > 0, -values, values)
    not_zero = 7 if dtype.kind == "u" else min(high, 7)
    return np.where(values == 0, not_zero, values).astype(dtype)
