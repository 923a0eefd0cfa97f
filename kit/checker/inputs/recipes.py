"""A recipe says how to draw one set of inputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from math import prod

import numpy as np

from kit.checker.inputs import kinds, scalars
from kit.checker.inputs.kinds import Kind, Range
from kit.checker.inputs.scalars import Role
from kit.model.baseline import InputSet, Setup, Standard
from kit.model.program import Parameter
from kit.nest.language import Array
from kit.nest.paths import Path

_WIDEST_OFFSET = 1 << 41  # as a time in milliseconds is; an affine map may not overflow 64 bits


@dataclass(frozen=True)
class Recipe:
    """How to make one set of inputs. The arrays are drawn on demand, since they may be large."""

    kinds: tuple[Kind, ...]  # several are laid out in bands, along the first axis
    given: Mapping[str, Array]
    # Bounds that the integers of some parameters are wrapped into. Both ends are included.
    limits: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    peaks: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # values of single cells
    keeps_options: bool = False  # each scalar keeps the value of its option
    scalar_values: tuple[int, ...] = ()  # which the scalars take in turn, in place of a draw
    path: Path = ()  # values of some scalars, in the place of drawn ones
    like: InputSet | None = None  # the set that `given` comes from, if the kit made that

    @property
    def name(self) -> str:
        """What tells it from a program's other sets, in any process."""
        names = ", ".join(kind.name for kind in self.kinds)
        return f"{names} {self.scalar_values} {self.path} {self.peaks}"

    @property
    def ranges(self) -> set[Range]:
        return {kind.range for kind in self.kinds} | ({Range.LARGE} if self.peaks else set())

    @property
    def is_required(self) -> bool:
        """Whether the verdict is undecided if these values make the source fault."""
        return all(kind.is_required for kind in self.kinds)

    def arrays(self, setup: Setup, roles: Mapping[str, Role] | None = None) -> dict[str, Array]:
        """Returns a value for each parameter.

        A scalar keeps its option's value, unless it has a role and this recipe lets it vary.
        """
        parameters = setup.plan.parameters
        has_float_array = any(p.value is None and "float" in p.dtype for p in parameters)
        # One NaN among the scalars would drown what the arrays are there to show.
        keeps_scalars = self.keeps_options or (Range.NAN in self.ranges and has_float_array)
        scalar_values = cycle(self.scalar_values)
        on_path = dict(self.path)
        arrays = {}
        for position, parameter in enumerate(parameters):
            name = parameter.name
            role = (roles or {}).get(name)
            if name in self.given:
                arrays[name] = self.given[name]
            elif name in on_path and (role or parameter.value is None):
                arrays[name] = np.full(parameter.shape, on_path[name]).astype(parameter.dtype)
            elif role and parameter.shape:
                arrays[name] = scalars.lengths(parameter, role, self.kinds[0], parameters)
            elif role and self.scalar_values:
                arrays[name] = np.array(next(scalar_values)).astype(parameter.dtype)
            elif parameter.value is not None and (keeps_scalars or not role):
                arrays[name] = np.array(parameter.value, parameter.dtype)
            elif (
                role
                and "int" in parameter.dtype
                and not scalars.is_drawn_as_data(role, self.kinds[0])
            ):
                arrays[name] = scalars.length(parameter, role, self.kinds[0], parameters)
            else:
                arrays[name] = self._drawn(parameter, position)
            if role == Role.OFFSET and name not in self.given and arrays[name].itemsize == 8:
                arrays[name] = np.asarray(np.fmod(arrays[name], _WIDEST_OFFSET), parameter.dtype)
            is_varied = name not in self.given and (
                self.scalar_values or on_path or not keeps_scalars
            )
            if role == Role.UNKNOWN and is_varied and "int" in parameter.dtype:
                arrays[name] = scalars.inside_arrays(arrays[name], parameter, parameters)
        return arrays

    def input_set(self, arrays: dict[str, Array], generated: frozenset[str]) -> InputSet:
        """Returns the record of this set, with nothing expected yet."""
        if self.like:
            return replace(self.like, expected={}, standard=Standard.SOURCE, notes=())
        generated = frozenset(generated - self.given.keys())
        types = {arrays[name].dtype.kind for name in generated}
        ranges = self.ranges if generated else {Range.MODERATE}
        return InputSet(
            arrays,
            {},
            generated,
            is_moderate=ranges == {Range.MODERATE},
            has_nan=Range.NAN in ranges and "f" in types,
            has_wide_integers=ranges != {Range.MODERATE} and bool(types & {"i", "u"}),
        )

    def _drawn(self, parameter: Parameter, position: int) -> Array:
        chosen = [kind.for_parameter(position) for kind in self.kinds]
        dtype = np.dtype(parameter.dtype)
        # A kind with nothing of its own for this type would only take room from the others.
        own = [x for x in chosen if x.is_for(dtype)]
        values = _in_bands(parameter, own or [kinds.SMALL])
        for cell, value in self.peaks.get(parameter.name, {}).items():
            values.flat[cell] = value if dtype.kind in "if" else max(value, 0)
        if parameter.name in self.limits and dtype.kind in "iu":
            low, high = self.limits[parameter.name]
            low = max(low, np.iinfo(dtype).min)
            values = np.asarray(low + (values.astype("i8") - low) % (high - low + 1), dtype)
        return values


def _in_bands(parameter: Parameter, chosen: Sequence[Kind]) -> Array:
    """Returns an array with a band of each kind: along its first long axis, or else in cells."""
    dtype, shape = np.dtype(parameter.dtype), parameter.shape
    if len(chosen) == 1 or prod(shape) < len(chosen):
        return chosen[-1].draw(chosen[-1].generator(parameter.name), shape, dtype)
    layout = shape if max(shape) >= len(chosen) else (prod(shape),)
    axis = next(k for k, size in enumerate(layout) if size >= len(chosen))
    edges = np.linspace(0, layout[axis], len(chosen) + 1).astype(int)
    values = np.empty(layout, dtype)
    for kind, band in zip(chosen, np.split(values, edges[1:-1], axis), strict=True):
        band[...] = kind.draw(kind.generator(parameter.name), band.shape, dtype)
    return values.reshape(shape)


def same(a: Mapping[str, Array], b: Mapping[str, Array], ignored: Collection[str] = ()) -> bool:
    """Whether two sets of inputs have the same bits."""
    return all(name in ignored or x.tobytes() == b[name].tobytes() for name, x in a.items())
