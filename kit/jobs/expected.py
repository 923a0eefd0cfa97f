"""What each output should hold, from the source's trace, its run or its reference."""

from collections.abc import Mapping, Sequence

import numpy as np

from kit.errors import KitError, unknown
from kit.evidence.comparison import Expected, Tolerance, is_float, undefined
from kit.evidence.records import Baseline
from kit.jobs import inputs
from kit.nest.language import Array
from kit.nest.outputs import OutputKind
from kit.script import Functions
from kit.trace.record import Cells, Flag, Trace


def reference(
    functions: Functions, arrays: Mapping[str, Array], outputs: Sequence[str]
) -> dict[str, Array]:
    """What the user's reference() gives, if there is one."""
    if "reference" not in functions:
        return {}
    with np.errstate(all="ignore"):
        made = functions.call("reference", {name: x.copy() for name, x in arrays.items()})
    if isinstance(made, np.ndarray | np.generic) and len(outputs) == 1:
        made = {outputs[0]: made}
    values = inputs.as_arrays("reference()", made)
    for name in values:
        if name not in arrays and name not in outputs and not name.startswith("print#"):
            raise unknown("output", name, outputs or arrays)
    return values


def from_trace(
    base: Baseline, trace: Trace, given: Mapping[str, Array], generated: bool
) -> dict[str, Expected]:
    """The trace's outputs, with those of `given` in their place."""
    tolerance, kind = base.tolerance, base.plan.kind
    expected = {
        name: _of_cells(tolerance, kind(name), x, generated) for name, x in trace.outputs.items()
    }
    for name, values in given.items():
        if cells := trace.outputs.get(name):
            expected[name] = _of_reference(tolerance, name, cells, values, generated)
        else:
            expected[name] = from_values(tolerance, values, values.dtype, generated)
    return expected


def from_values(tolerance: Tolerance, values: Array, dtype: np.dtype, generated: bool) -> Expected:
    """For an output of type `dtype` that has no trace."""
    none = np.zeros(values.shape, bool)
    if dtype.kind in "biu":
        return Expected(values, None, none, none)
    return Expected(
        values, tolerance.allowance(values, dtype, None), _overflowed(values, generated), none
    )


def _overflowed(values: Array, generated: bool) -> Array:
    """The kit's own large inputs may overflow, and a regrouping may rightly change that."""
    return np.asarray(~np.isfinite(values) & generated)


def _of_cells(tolerance: Tolerance, kind: OutputKind, cells: Cells, generated: bool) -> Expected:
    untouched = ~cells.has(Flag.PRESENT | Flag.UNDEFINED | Flag.WRITTEN)
    # An output may be left partly unwritten, but it may not be printed so.
    left_alone = untouched & (kind != OutputKind.PRINT)
    unpromised = cells.has(Flag.UNSPECIFIED)
    allowed = None
    if is_float(cells.values):
        allowed = tolerance.allowance(cells.values, cells.values.dtype, cells.rounding)
        unpromised = unpromised | _overflowed(cells.values, generated)
    unspecified = (unpromised & ~undefined(cells)) | left_alone
    broken = undefined(cells) & ~left_alone
    return Expected(cells.values, allowed, np.asarray(unspecified), np.asarray(broken))


def _of_reference(
    tolerance: Tolerance, name: str, cells: Cells, values: Array, generated: bool
) -> Expected:
    own = cells.values
    if values.ndim != own.ndim:
        if values.size != own.size:
            raise KitError(
                f"reference() gives {name} the shape {values.shape}, but it has {own.shape}"
            )
        values = values.reshape(own.shape)
    if not is_float(values) and not is_float(own):
        values = values.astype(own.dtype)
    if values.shape != own.shape:  # a kernel may be given too few rows, which is its fault
        return from_values(tolerance, values, own.dtype, generated)
    unpromised, allowed = cells.has(Flag.UNSPECIFIED), None
    if is_float(own):
        allowed = tolerance.allowance(values, own.dtype, cells.rounding)
        unpromised = unpromised | _overflowed(values, generated)
    unspecified = np.asarray(unpromised & ~undefined(cells))
    return Expected(values, allowed, unspecified, np.zeros(own.shape, bool))
