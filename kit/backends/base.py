"""What the kit needs of a compiler.

A backend has two halves. Its `Compiler` is a light description, which the caller's process reads.
Its `Backend` module builds and runs programs. That may crash or hang, so only jobs import it.
The least that a backend needs is a `plan`, a `build`, and a Build with `text` and `run`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol

from kit.errors import KitError
from kit.floats.evaluator import WidenConstant
from kit.model.baseline import InputSet, Setup
from kit.model.comparison import Expected
from kit.model.evidence import Traced
from kit.model.experiment import Experiment
from kit.model.findings import BrokenPromise
from kit.model.graph import Memory, NodeResults
from kit.model.notes import Note
from kit.model.program import Plan, Run
from kit.model.reasons import Failure, FailureKind, Reason
from kit.model.script import Functions, Script
from kit.nest import opaque
from kit.nest.language import Array, Body, Unsupported

DEEPEST = 100  # levels of nesting in a source, counting its function


class Refused(Exception):
    """The compiler would not take the program or a step. The message is its own reason, short."""

    def __init__(self, message: str, step: str | None = None) -> None:
        super().__init__(message)
        self.step = step
        # Returns the same refusal with its step, where that takes more calls of the compiler.
        self.locate: Callable[[], Refused] = lambda: self


class Crashed(Refused):
    """A compiler that runs as a process of its own died."""


class Unrunnable(Exception):
    """The kit cannot lower or call what the steps made. That is no fault of the compiler."""


class NotRun(Unrunnable):
    """There is nothing here to run it on, so its trace has to do. The message is a clause."""


def message_of(error: Refused | Unrunnable) -> str:
    """Returns why a stage cannot be had, with who died if a compiler did."""
    return f"The compiler died ({error})" if isinstance(error, Crashed) else str(error)


def failure_of(error: Refused | Unrunnable, of_source: bool = False) -> Failure:
    """Returns the record of an error, which can travel to the caller."""
    if isinstance(error, Unrunnable):
        return Failure(FailureKind.UNRUNNABLE, str(error), of_source=of_source)
    kind = FailureKind.CRASHED if isinstance(error, Crashed) else FailureKind.REFUSED
    return Failure(kind, str(error), error.step, of_source=of_source)


@contextmanager
def within_recursion_limit() -> Iterator[None]:
    """Turns Python's limit on recursion into a construct that the tracer lacks."""
    try:
        yield
    except RecursionError:
        raise Unsupported("calls, expressions or attributes nested this deep") from None


@dataclass(frozen=True)
class Reordering:
    """The source with its iterations in another order, which should make no difference."""

    nest: Body
    promise: str  # a clause; empty where another order may only break a tie otherwise
    at_once: bool = False  # the loop is made parallel instead, and only a race counts
    line: int = 0  # of the loop


@dataclass(frozen=True)
class ModelResult:
    """What a model's reference runtimes say of it, and of its import, on one set of inputs."""

    expected: Mapping[str, Expected] = field(default_factory=dict)
    nodes: NodeResults = field(default_factory=NodeResults)
    unsuitable: Reason | None = None  # set if the model has no meaning on these inputs
    whatever_the_values: bool = False  # and it would have none on others of their sizes
    doubt: Reason | None = None  # set if the runtimes cannot say
    notes: tuple[Note, ...] = ()


class ModelReference(ABC):
    """The runtimes that say what a model means, before any compiler has imported it."""

    @abstractmethod
    def check(self, input_set: InputSet, setup: Setup) -> ModelResult:
        """Runs the model, and compares each node of its import with them."""

    @abstractmethod
    def constants(self) -> Sequence[float]:
        """Returns the numbers that the model may compare its data with."""

    @abstractmethod
    def integer_limits(self) -> Mapping[str, tuple[int, int]]:
        """Returns the lowest and the highest valid value of each input that is an index."""


class RunsIn(Enum):
    """The process in which a backend calls machine code."""

    JOB = auto()  # which the code may kill
    FORK = auto()
    SUBPROCESS = auto()  # another program, so the job's other threads can work meanwhile


class Executable(ABC):
    """A program that can be turned into machine code and run."""

    process: ClassVar[RunsIn] = RunsIn.JOB

    def compile(self) -> None:  # noqa: B027
        """Makes the machine code ahead of the first run. Raises Refused or Unrunnable."""

    @abstractmethod
    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        """Runs on a copy of each set of inputs. It may also die with the process."""

    def seconds(self, arrays: Mapping[str, Array]) -> float:
        """Returns how long the fastest of several calls took. Raises Refused or Unrunnable."""
        raise Unrunnable("The kit cannot time this compiler's code")

    def in_float64(self, widen: WidenConstant) -> "Executable":
        """Returns the same program with every float type made float64. Raises Unsupported."""
        raise Unsupported("a float64 copy of this language")


class Stage(ABC):
    """The program after some steps, or after some of the compiler's own lowering passes."""

    @abstractmethod
    def text(self) -> str:
        """Returns the program as the compiler prints it."""

    def outline(self) -> Body:
        """Returns the program in the loop language. Raises Unsupported.

        Each parameter is an Alloc of kind `argument`, under its name. An operation that the loop
        language lacks may be opaque; see nest/opaque.py.
        """
        raise Unsupported("a translation of this language")

    def nest(self) -> Body:
        """Returns the outline, for the tracer. Raises Unsupported if it has opaque operations."""
        return self._nest

    @cached_property
    def _nest(self) -> Body:
        return opaque.as_nest(self.outline())

    def without_safety_copies(self) -> "Stage":
        """Returns this stage without any copies that the kit makes only to be sure of a verdict."""
        return self

    def with_required_passes(self) -> Executable | None:
        """Returns this stage lowered with none of the compiler's optional passes.

        It is None if the compiler has no such choice.
        """
        return None

    def memory(self) -> Memory:
        """Returns which tensors of a graph share which storage. Raises Unsupported."""
        raise Unsupported("a program that is no graph of operators")


class Build(Stage, Executable):
    """The program after some steps. Its methods do their work on demand, and once."""

    # The steps that were asked for but depend on one that is off, each with the reason.
    dropped: Mapping[str, str] = {}

    def lowering(self) -> Sequence[tuple[str, Stage]]:
        """Returns the stage after each of the compiler's own passes that changed something."""
        return ()

    def has_lowering(self) -> bool:
        """Whether `lowering` has any stages. A backend may know that without making them."""
        return bool(self.lowering())

    def final_nest(self) -> Body:
        """Returns the nest that is closest to the machine code. Raises Unsupported."""
        return opaque.as_nest(self.final_outline())

    def final_outline(self) -> Body:
        """Returns the outline that is closest to the machine code. Raises Unsupported."""
        stages = [self, *(stage for _, stage in self.lowering())]
        return stages[-1].outline()

    def functions_to_run(self, source: "Build") -> list[str]:
        """Returns the functions besides the entry that the steps changed or the script called."""
        return []

    def unoptimised(self) -> Executable:
        """Returns the same program, with as few of LLVM's optimisations as can be had."""
        return self

    def reorderings(self) -> Iterator[Reordering]:
        """Yields the orders that the source's promises allow. The tracer itself sees races."""
        return iter(())

    def broken_promise(self) -> BrokenPromise | None:
        """Returns a promise that can be seen to be false from the text alone."""
        return None

    def misuse(self, trace: Callable[[Body], Traced]) -> str:
        """Returns a sentence if an `unsafe` step among these was misused, or else "".

        `trace` judges a nest on the inputs that show the mistake, or raises Unsupported.
        """
        return ""

    # What stands in for a trace of the source, where there is none

    def constants(self) -> Sequence[float]:
        """Returns the numbers that the program may compare its data with."""
        return ()

    def integer_limits(self) -> Mapping[str, tuple[int, int]]:
        """Returns the lowest and the highest safe value of each input that is an index."""
        return {}

    def data_scalars(self) -> Collection[str]:
        """Returns the scalar parameters that are known to be plain data, so any value will do."""
        return ()

    def picks_among_floats(self) -> bool:
        """Whether it may pick the larger of two floats, which on NaN depends on their order."""
        return True

    def in_int64(self) -> Executable:
        """Returns the same program with int64 for int32, if a signed overflow is undefined."""
        raise Unsupported("an int64 copy of this language")

    # Graphs

    def model_reference(self) -> ModelReference | None:
        """Returns what says the right answer, for a model that has not been imported."""
        return None

    def with_exact_operators(self) -> Executable | None:
        """Returns the graph in which each operator is exact, and rounds its result once.

        It is None unless an operator's own kernel may lose much, as a float16 sum does.
        """
        return None

    def cut(self, node: str) -> Plan:
        """Returns the plan of a graph that ends at a node, and returns what that node makes."""
        raise Unrunnable("it is no graph of operators")

    def before_refusal(self) -> tuple[str, Plan | None]:
        """Returns the node at which an importer gives up, and the plan of the model up to it."""
        return "", None

    def code(self) -> str:
        """Returns generated C or a GPU's kernels, or nothing."""
        return ""

    def commands(self) -> str:
        """Returns how to get this program from the compiler alone."""
        return ""


class Backend(Protocol):
    """The functions of a backend's module."""

    def warm(self) -> None:
        """Loads whatever is slow to load, before any job starts. It may start no thread."""

    def plan(
        self, experiment: Experiment, functions: Functions, program: Any, given: Mapping[str, Array]
    ) -> Plan:
        """Reads what `program()` returned, with the user's inputs. Raises KitError."""

    def build(self, plan: Plan, steps: Sequence[str]) -> Build:
        """Applies the named steps, in order. Raises Refused or Unrunnable."""

    def with_signature_of(self, plan: Plan, source: Plan) -> Plan:
        """Returns `plan` with the parameters of `source`. Raises KitError if results differ."""


class Installed(Protocol):
    @property
    def version(self) -> str: ...

    @property
    def root(self) -> Path: ...


class Store(Protocol):
    """The releases of a compiler that pip does not install."""

    def find(self, release: str) -> Installed:
        """Returns a release, after fetching it if need be."""

    def installed(self) -> list[str]: ...

    def cache_folder(self) -> Path: ...


def _load_script(experiment: Experiment) -> Functions:
    return experiment.script.load(experiment.options)


@dataclass(frozen=True)
class Compiler:
    """Describes a backend, without importing the compiler itself."""

    name: str
    module: str  # the name of its Backend module
    language: str  # of its IR, as a title
    accepts: Callable[[object], bool]  # whether this is what program() may return for it
    suspects: Callable[[Script], bool]  # whether a script looks like one for it, before it runs
    sample: Script  # a tiny program, on which `kit doctor` tries it
    lexer: str = "text"  # for its IR
    command_lexer: str = "text"  # for Build.commands
    settings: frozenset[str] = frozenset()  # the flags and functions that not every compiler takes
    part_of: str = ""  # the compiler of which this is one level, and whose name a user sees
    generates_c: bool = False
    has_empty_arrays: bool = False  # a symbolic size may be 0
    # Slow packages that the compiler imports whenever they are installed, and does not need.
    unwanted: tuple[str, ...] = ()

    # Its files
    suffix: str = ""  # of files in its own language, if it reads any but Python's
    read: Callable[[Path], Script] | None = None  # reads such a file, if it is not text
    load: Callable[[Experiment], Functions] = _load_script  # executes a script, in a job
    # Returns one experiment for each program or command in a file, each with a name of its own.
    split: Callable[[Experiment], list[Experiment]] = lambda experiment: [experiment]
    # Rewords an error in a script, where it knows the likely cause.
    advise: Callable[[Script, KitError], KitError] = lambda script, error: error

    # Its objects in the caller's process
    packages: tuple[str, ...] = ()  # its own, in Python
    # Makes a script's functions of a program and a schedule, if one is a live object of its own.
    live: Callable[[Any, Any], dict[str, Callable[..., Any]]] | None = None
    # Makes a script's functions of a live model and its inputs, in whatever form its framework
    # takes those. Returns None for any other subject.
    with_inputs: Callable[[Any, Any], dict[str, Callable[..., Any]] | None] = lambda *_: None
    can_pickle: Callable[[object], bool] = lambda thing: True  # false if a copy would not work
    # Returns a picklable stand-in for an object that cannot be pickled, or None.
    pickle_substitute: Callable[[object], Any] = lambda thing: None

    # Its releases
    store: Store | None = None
    releases: tuple[str, ...] = ()  # those to offer, the default last
    interpreter: Callable[[str], str] = str  # checks the Python of a user's own build

    @property
    def public_name(self) -> str:
        return self.part_of or self.name

    def backend(self) -> Backend:
        """Imports the half that calls the compiler."""
        backend: Backend = import_module(self.module)
        return backend
