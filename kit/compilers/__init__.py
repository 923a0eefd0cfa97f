"""What the kit needs of a compiler. Each folder here provides it, and registry.py lists them.

A folder's `COMPILER` is light, and serves in the caller's process. Its `backend` may crash or
hang, so only jobs use that.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from kit.errors import KitError
from kit.experiment import Experiment
from kit.nest.language import Array, Body, Unsupported
from kit.nest.outputs import OutputKind
from kit.script import Functions, Option, Script

DEEPEST = 100  # levels of nesting in a source, counting its function
_LONGEST_QUOTE = 120


class Installed(Protocol):
    @property
    def version(self) -> str: ...

    @property
    def root(self) -> Path: ...


class Store(Protocol):
    """The releases of a compiler that pip does not install."""

    def find(self, release: str) -> Installed:
        """Fetches it if need be."""

    def installed(self) -> list[str]: ...

    def cache_folder(self) -> Path: ...


@dataclass(frozen=True)
class Compiler:
    name: str  # also that of its folder
    language: str  # of its IR, as a title
    lexer: str  # for its IR
    command_lexer: str  # for Build.commands
    accepts: Callable[[object], bool]  # whether this is what program() may return for it
    suspects: Callable[[Script], bool]  # whether a script looks like one for it, before it runs
    settings: frozenset[str]  # the flags and functions that not every compiler takes
    sample: Script  # a tiny program, on which `kit doctor` tries it
    suffix: str = ""  # of files in its own language, if it reads any but Python's
    read: Callable[[Path], Script] | None = None  # such a file, if it is not text
    part_of: str = ""  # the compiler of which this is one level, and whose name a user sees
    packages: tuple[str, ...] = ()  # its own, in Python
    # Makes a script's functions of a program and a schedule, if one is a live object of its own.
    live: Callable[[Any, Any], dict[str, Callable[..., Any]]] | None = None
    pickles: Callable[[object], bool] = lambda thing: True  # false if its copy would not work
    remade: Callable[[object], Any] = lambda thing: None  # what can travel in its place, then
    generates_c: bool = False
    store: Store | None = None
    releases: tuple[str, ...] = ()  # those to offer, the default last
    advise: Callable[[Script, KitError], KitError] = lambda script, error: error
    interpreter: Callable[[str], str] = str  # checks the Python of a user's own build
    # Runs the script, in a job.
    load: Callable[[Experiment], Functions] = lambda x: x.script.load(x.options)
    # One experiment for each program or command in a file, each with a name of its own.
    split: Callable[[Experiment], list[Experiment]] = lambda experiment: [experiment]


class Refused(Exception):
    """The compiler would not take the program or a step. The message is its own reason, short."""

    def __init__(self, message: str, step: str | None = None) -> None:
        super().__init__(message)
        self.step = step
        # The same with its step, where that takes more calls of the compiler to find.
        self.locate: Callable[[], Refused] = lambda: self


class Crashed(Refused):
    """A compiler that runs as a process of its own died."""


class Unrunnable(Exception):
    """The kit cannot lower or call what the steps made. That is no fault of the compiler."""


class NotRun(Unrunnable):
    """There is nothing here to run it on, so its trace has to do. The message is a clause."""


@contextmanager
def within_recursion_limit() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Unsupported("calls, expressions or attributes nested this deep") from None


@dataclass(frozen=True)
class Step:
    name: str  # split, split#2, canonicalize
    text: str  # as its user would write it
    note: str = ""  # a caveat for the report
    misuse: str = ""  # a sentence, if its documentation leaves to the caller what goes wrong here
    unchecked: str = ""  # a sentence, if the kit could not see a mistake of this step
    traced: bool = True  # if not, its stage has the nest of the stage before
    within: str = ""  # the pass of which it is one operation; the public names speak of that
    fixed: bool = False  # an import, which cannot be switched off


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: str
    shape: tuple[int, ...]
    value: int | float | None = None  # of a scalar, which travels as an array with no axes
    sizes: tuple[str, ...] = field(default=(), compare=False)  # settings that size it alone
    # A scalar that sizes other parameters has its own name there, and keeps its value in all sets.


@dataclass(frozen=True)
class Node:
    """One operator of a graph."""

    name: str
    operator: str
    inputs: tuple[str, ...]  # other nodes, and parameters
    text: str  # as its user wrote it, with its attributes
    line: int = 0
    results: bool = False  # the program returns what it makes


class _Line(int):
    """A line's number that names its file in any sentence, as in `line 7 of after.py`."""

    file: str

    def __format__(self, spec: str) -> str:
        return f"{int(self)} of {self.file}"


@dataclass(frozen=True)
class Plan:
    """A program and its steps, in a form that unpickles without importing the compiler."""

    compiler: str
    version: str
    source: str = ""  # the text that the nests' line numbers refer to
    steps: tuple[Step, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    settings: Mapping[str, Option] = field(default_factory=dict)  # symbolic sizes and scalars
    payload: Any = None  # the backend's own
    source_name: str = "the source"  # what a sentence calls that text
    signed_zeros: bool = False  # the language promises the sign of a zero
    notes: tuple[str, ...] = ()  # for the report, on how the file was read
    sample: Mapping[str, Array] = field(default_factory=dict)  # on which the script itself failed
    one_of_two: bool = False  # so each mention of a line must say which text it counts in
    level: str = ""  # the folder of its backend, if that is not the compiler's own
    nodes: tuple[Node, ...] = ()  # if it is a graph of operators, which jobs/graphs/ judges
    large: bool = False  # such a graph, by the cells of its tensors

    @property
    def folder(self) -> str:
        return self.level or self.compiler

    @property
    def is_imported(self) -> bool:
        """It is a model, and its first step imports it."""
        return any(step.fixed for step in self.steps)

    @property
    def rewrites(self) -> bool:
        """It has a step besides an import."""
        return not all(step.fixed for step in self.steps)

    def line(self, number: int) -> int:
        """A line of `source`, for a nest."""
        if not (self.one_of_two and number):
            return number
        named = _Line(number)
        named.file = self.source_name
        return named

    def outer(self, names: Iterable[str]) -> list[str]:
        """The same steps, with each pass in the place of its operations."""
        within = {step.name: step.within for step in self.steps}
        return list(dict.fromkeys(within.get(name) or name for name in names))

    def inner(self, names: Iterable[str]) -> list[str]:
        """The same steps, with its operations in the place of each pass that has them."""
        return [x for k in names for x in [y.name for y in self.steps if y.within == k] or [k]]

    def kind(self, output: str) -> OutputKind:
        """A parameter can be called `print#2` too, if two of them are called `print`."""
        if any(parameter.name == output for parameter in self.parameters):
            return OutputKind.PARAMETER
        return OutputKind.RESULT if self.nodes else OutputKind(output.partition("#")[0])

    def quotes(self, sentences: str) -> Iterator[str]:
        """Each line that the kit's own sentences mention, with the text that it counts in."""
        lines = self.source.split("\n")
        own = rf" of {re.escape(self.source_name)}(?!\.?\w)" if self.one_of_two else ""
        for number in sorted({int(x) for x in re.findall(rf"\bline (\d+){own}", sentences)}):
            if 0 < number <= len(lines):
                line = " ".join(lines[number - 1].split())
                line = line if len(line) <= _LONGEST_QUOTE else f"{line[: _LONGEST_QUOTE - 1]}…"
                yield f"Line {number} of {self.source_name} is `{line}`."


@dataclass(frozen=True)
class Run:
    """What the machine code did with one set of inputs."""

    outputs: Mapping[str, Array]  # every parameter afterwards, then print#1… and result#0…
    overrun: tuple[str, ...] = ()  # the parameters whose guard cells were overwritten
    died: str = ""  # how, if it did not finish
    emulator: str = ""  # a noun for what was run and on what, if that was not machine code
    reports: tuple[str, ...] = ()  # a noun for each fault that the emulator saw
    effort: float = 0  # the share that it took of what the runs on all the sets may take


@dataclass(frozen=True)
class Reordering:
    """The source with its iterations in another order, which should make no difference."""

    nest: Body
    promise: str  # a clause; empty where another order may only break a tie otherwise
    at_once: bool = False  # the loop is made parallel instead, and only a race counts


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

    def unoptimised(self) -> "Build":
        """The same program, with as few of LLVM's optimisations as can be had."""

    def reorderings(self) -> Iterator[Reordering]:
        """Loops of kind `parallel` need none: the tracer sees races."""

    def code(self) -> str:
        """Generated C or a GPU's kernels, or nothing."""

    def commands(self) -> str:
        """How to get this program from the compiler alone."""


class Backend(Protocol):
    def plan(
        self, experiment: Experiment, functions: Functions, program: Any, given: Mapping[str, Array]
    ) -> Plan:
        """Raises KitError for an unusable program."""

    def build(self, plan: Plan, steps: Sequence[str]) -> Build:
        """Applies the named steps, in order. Raises Refused or Unrunnable."""

    def standing_in(self, plan: Plan, source: Plan) -> Plan:
        """`plan` with the parameters of `source`. Raises KitError if their results differ."""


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
