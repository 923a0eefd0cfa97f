"""What the kit needs of a compiler. Each folder here has a `backend` module that provides it.

Everything in a backend may crash or hang, so it is only called inside the sandbox.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, cast

from kit.experiment import Experiment
from kit.nest.language import Array, Body
from kit.script import Functions, Option


class Refused(Exception):
    """The compiler would not take the program or a step. The message is its own reason, short."""

    def __init__(self, message: str, step: str | None = None) -> None:
        super().__init__(message)
        self.step = step


class Crashed(Refused):
    """A compiler that runs as a process of its own died."""


class Unrunnable(Exception):
    """The kit cannot lower or call what the steps made. That is no fault of the compiler."""


@dataclass(frozen=True)
class Step:
    name: str  # split, split#2, canonicalize
    text: str  # as its user would write it
    note: str = ""  # a caveat for the report


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: str
    shape: tuple[int, ...]
    value: int | float | None = None  # of a scalar, which travels as an array with no axes


@dataclass(frozen=True)
class Plan:
    """A program and its steps, in a form that unpickles without importing the compiler."""

    compiler: str  # tvm or mlir
    version: str
    source: str  # the text that the nests' line numbers refer to
    steps: tuple[Step, ...]
    parameters: tuple[Parameter, ...]
    settings: Mapping[str, Option] = field(default_factory=dict)  # symbolic sizes and scalars
    payload: Any = None  # the backend's own


@dataclass(frozen=True)
class Run:
    """What the machine code did with one set of inputs."""

    outputs: Mapping[str, Array]  # every parameter afterwards, then print#1… and result#0…
    spilled: tuple[str, ...] = ()  # the parameters whose guard cells were overwritten
    died: str = ""  # how, if it did not finish


class Stage(Protocol):
    def text(self) -> str:
        """The program as the compiler prints it."""

    def nest(self) -> Body:
        """Raises Unsupported. Each parameter is an Alloc of kind `argument`, under its name."""


class Build(Stage, Protocol):
    """The program after some steps. Its methods do their work on demand, and once."""

    @property
    def dropped(self) -> Mapping[str, str]:
        """Steps that were asked for but depend on one that is off, each with the reason."""

    def lowering(self) -> Sequence[tuple[str, Stage]]:
        """The stage after each of the compiler's own passes that changed something."""

    def compile(self) -> None:
        """Makes the machine code. Like `lowering`, it raises Refused or Unrunnable."""

    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        """Runs on a guarded copy of each set of inputs. It may also die with the process."""

    def code(self) -> str:
        """Generated C, or nothing."""

    def commands(self) -> str:
        """How to get this program from the compiler alone."""


class Backend(Protocol):
    def plan(
        self,
        experiment: Experiment,
        functions: Functions,
        program: Any,
        given: Mapping[str, Array],
        stop_at: int | None,
    ) -> Iterator[Plan | int]:
        """Yields the plan last. Raises KitError for an unusable program.

        Before each of the user's calls that can kill the process, it yields that call's number.
        If one does, the kit asks again with that number as `stop_at`: that call is then not made,
        but becomes the last step.
        """

    def build(self, plan: Plan, steps: Sequence[str], hasty: bool = False) -> Build:
        """Applies the named steps, in order. Raises Refused or Unrunnable.

        If `hasty`, only the verdict is wanted: the nest may lack names and lines, and any
        failure may be called Unrunnable, to save finding out whose it is.
        """

    def previews(self, plan: Plan, choices: Sequence[Sequence[str]]) -> Sequence[str]:
        """The program that each choice of steps makes, or "" where it does not build.

        Equal texts get equal verdicts. With no way quicker than building each, it returns nothing.
        """


def backend(name: str) -> Backend:
    return cast(Backend, import_module(f"kit.compilers.{name}.backend"))


def numbered(names: Iterable[str]) -> list[str]:
    """split, reorder, split#2"""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return result
