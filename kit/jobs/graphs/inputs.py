"""The sets of inputs for a graph."""

import zlib
from collections.abc import Mapping

import numpy as np

from kit.compilers import Parameter, Plan
from kit.jobs.inputs import fitted, same
from kit.nest.language import Array

# For floats and for integers: the lowest and the highest value. A model is meant for values near
# 1, and an integer is often an index, so the sets are milder than those of a kernel.
_RANGES = (
    ((-2.0, 2.0), (0, 1)),
    ((0.1, 1.0), (1, 2)),
    ((-4, 4), (-9, 9)),  # whole numbers, with zeros and ties
    ((-0.25, 0.25), (0, 0)),
    ((-9.0, 9.0), (-120, 120)),
    ((-1.0, 1.0), (1, 1)),  # an index that is a divisor too
)


def sets(plan: Plan, given: Mapping[str, Array], any_integers: bool) -> list[dict[str, Array]]:
    """The arguments of the user's own script come first."""
    found = [fitted(plan.sample, plan.parameters)] if plan.sample else []
    for k in range(len(_RANGES)):
        drawn = {
            p.name: given[p.name] if p.name in given else _drawn(p, k, any_integers)
            for p in plan.parameters
        }
        if not any(same(drawn, x) for x in found):
            found.append(drawn)
    return found


def _drawn(p: Parameter, number: int, any_integers: bool) -> Array:
    if p.value is not None:
        return np.array(p.value, p.dtype)
    random = np.random.default_rng([number, zlib.crc32(p.name.encode())])
    low, high = _RANGES[number]["float" not in p.dtype]
    if p.dtype == "bool":
        return np.asarray(random.random(p.shape) < 0.5 if p.shape else number % 2, bool)
    if isinstance(low, float):
        return np.asarray(random.uniform(low, high, p.shape), p.dtype)
    if "int" in p.dtype and not any_integers:
        low, high = (1, 1) if low else (0, high)
    low = max(low, 0) if p.dtype.startswith("u") else low
    return np.asarray(random.integers(low, int(high), p.shape, endpoint=True), p.dtype)
