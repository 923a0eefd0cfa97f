"""What the kit calls in a job: the functions of `Backend` in kit/backends/base.py."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kit.backends.base import Build, Refused
from kit.errors import KitError, unknown
from kit.model.experiment import Experiment
from kit.model.program import Parameter, Plan, Run, Step, numbered
from kit.model.script import Functions, coerce
from kit.nest.language import Array, Body

from . import interpreter
from .language import SIZE, ParseError, Program, parse, printed
from .passes import PASSES, CannotApply
from .translate import translate

_FIRST_SIZE = 8
_LARGEST_SIZE = 1000  # the interpreter is slow


@dataclass
class ToyBuild(Build):
    """A toy program after some passes."""

    program: Program

    def text(self) -> str:
        return printed(self.program)

    def outline(self) -> Body:
        return translate(self.program)

    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        for inputs in sets:
            try:
                yield Run(interpreter.run(self.program, inputs))
            except IndexError as error:
                yield Run({}, died=str(error))


def warm() -> None:
    """Does nothing, since nothing here is slow to load."""


def plan(
    experiment: Experiment, functions: Functions, program: str, given: Mapping[str, Array]
) -> Plan:
    """Reads the text of a program. Raises KitError."""
    size = int(coerce(SIZE, experiment.options.get(SIZE, _FIRST_SIZE), _FIRST_SIZE))
    try:
        source = parse(program, size)
    except ParseError as error:
        raise KitError(f"{experiment.script.path}, {error}") from None
    for name in source.passes:
        if name not in PASSES:
            raise unknown("pass", name, PASSES)
    return Plan(
        compiler="toy",
        version="1.0",
        backend="toy",
        source=program,
        steps=tuple(map(Step, numbered(source.passes), source.passes)),
        parameters=tuple(
            Parameter(array.name, "int32", (array.length,))
            for array in source.arrays
            if array.is_parameter
        ),
        settings={SIZE: size} if source.has_size else {},
        size_bounds={SIZE: (1, _LARGEST_SIZE)},
        payload=source,
    )


def build(plan: Plan, steps: Sequence[str]) -> Build:
    """Applies the named passes, in order. Raises Refused."""
    passes = {step.name: step.text for step in plan.steps}
    loops = plan.payload.loops
    for name in steps:
        try:
            loops = PASSES[passes[name]](loops)
        except CannotApply as error:
            raise Refused(str(error), name) from None
    return ToyBuild(replace(plan.payload, loops=loops))


def with_signature_of(plan: Plan, source: Plan) -> Plan:
    """Returns the second program of a diff. Raises KitError unless it has the same parameters."""
    if plan.parameters != source.parameters:
        raise KitError("the two programs must declare the same arrays")
    return plan
