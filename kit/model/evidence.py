"""What examining a program finds out. These are facts; checker/verdict.py draws the conclusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from kit.model.comparison import Comparison, Strictness, any_wrong
from kit.model.program import Steps
from kit.model.reasons import Failure, NotRunHere, NotTraced, Phase, Problem, Stopped
from kit.model.variant import Aim, InputHints, SizeHints
from kit.nest.printer import Row
from kit.trace.record import RACES, Event, Trace

Cell = tuple[str, int]  # an output or a buffer, and a place in it, counted row by row


class WrongCell(NamedTuple):
    """A cell of an output, with the value that a run gave it if that is wrong."""

    cell: Cell
    got: float | None


_MEMORY_FAULTS = {
    Event.OUTSIDE,
    Event.FREED,
    Event.BAD_FREE,
    Event.CONSTANT_WRITE,
    Event.DIVERGENCE,
    *RACES,
}


class Verdict(StrEnum):
    RIGHT = "right"
    MISCOMPILED = "miscompiled"
    SOURCE_AT_FAULT = "source-at-fault"
    REJECTED = "rejected"
    CRASHED = "crashed"
    UNDECIDED = "undecided"


class Method(Enum):
    """How much work goes into examining a program."""

    FULL = auto()  # trace it, and run it
    TRACE = auto()  # trace it, and run it only if it cannot be traced
    REQUIRED_PASSES = auto()  # only run it, lowered with none of the compiler's optional passes


@dataclass(frozen=True)
class Traced:
    """A trace on one set of inputs, compared with the baseline."""

    input_set: int
    trace: Trace
    outputs: Mapping[str, Comparison]
    wrong: bool

    @property
    def shows_memory_fault(self) -> bool:
        """Whether it shows a memory fault or a race, either of which a run may survive by luck."""
        events = {incident.event for incident in self.trace.incidents}
        if events & _MEMORY_FAULTS:
            return True
        if Event.POISON in events and Event.EARLY_READ not in events:
            return False  # an operation made the undefined values, and no memory did
        stale = any((output.undefined & output.differs).any() for output in self.outputs.values())
        return stale or Event.UNDEFINED_CHOICE in events


@dataclass(frozen=True)
class Ran:
    """A real run on one set of inputs, compared with the baseline."""

    input_set: int
    outputs: Mapping[str, Comparison]
    overrun: tuple[str, ...] = ()
    died: str = ""
    emulator: str = ""
    reports: tuple[str, ...] = ()
    is_second_call: bool = False  # the first call was right

    @property
    def wrong(self) -> bool:
        return bool(self.died or self.overrun or self.reports or any_wrong(self.outputs))


class MismatchStatus(Enum):
    """Whether a mismatch still counts after the source has been checked again."""

    CONFIRMED = auto()
    DISPUTED = auto()  # the source's own run differs from its trace, and nothing decides
    ALLOWED = auto()  # the source promises no single value for the cells that were looked into
    SOURCE_FAULTS = auto()  # on the way to one of those cells


@dataclass(frozen=True)
class Mismatch:
    """A real run differs from the baseline."""

    status: MismatchStatus = MismatchStatus.CONFIRMED
    cell: Cell | None = None  # of a program that is explained by slices, the one that shows it best
    # Whether it is still wrong with only the required lowering passes. None if all are required.
    without_optional_passes: bool | None = None


@dataclass(frozen=True)
class Compared:
    """How much evidence there is. The counts are of the outputs' cells, over all the sets."""

    sets: int = 0
    cells: int = 0  # on which the comparison could have failed
    skipped: int = 0
    exact: int = 0  # of `cells`, those that needed no tolerance
    unclear: frozenset[str] = frozenset()  # outputs with a difference that may be rounding, or not

    def __add__(self, other: "Compared") -> "Compared":
        return Compared(
            self.sets + other.sets,
            self.cells + other.cells,
            self.skipped + other.skipped,
            self.exact + other.exact,
            self.unclear | other.unclear,
        )

    def plus(self, outputs: Mapping[str, Comparison], names: Sequence[str]) -> "Compared":
        """Returns the counts with one more set of inputs, on which `names` are the outputs."""
        own = [outputs[name] for name in names if name in outputs]
        counts = [sum(int((x.strictness == level).sum()) for x in own) for level in Strictness]
        skipped, unclear, close, exact = counts
        exact -= sum(x.differs.size - x.size for x in own)
        in_doubt = frozenset(x.name for x in own if (x.strictness == Strictness.UNCLEAR).any())
        return self + Compared(1, close + exact, skipped + unclear, exact, in_doubt)


@dataclass(frozen=True)
class Evidence:
    """What is known of the program after some steps."""

    # While the job works this is a Phase. A Failure or Stopped says why it did not reach DONE.
    progress: Phase | Failure | Stopped = Phase.COMPILING
    steps: Steps = ()  # those that were applied
    dropped: Mapping[str, str] = field(default_factory=dict)  # see Build.dropped
    has_lowering: bool = False  # the compiler has lowering passes of its own
    trace: Traced | NotTraced | None = None  # the first that is wrong, or else the first
    run: Ran | NotRunHere | None = None  # on the set of a wrong trace, else the first that is wrong
    mismatch: Mismatch | None = None
    compared: Compared = Compared()
    # Where to look next, if no mistake has shown:
    aim: Aim | None = None
    input_hints: InputHints = field(default_factory=InputHints)
    size_hints: SizeHints = field(default_factory=SizeHints)

    @property
    def traced(self) -> Traced | None:
        return self.trace if isinstance(self.trace, Traced) else None

    @property
    def ran(self) -> Ran | None:
        return self.run if isinstance(self.run, Ran) else None

    @property
    def only_traced(self) -> bool:
        """Whether a run was asked for, and there is nothing here to run the program on."""
        return isinstance(self.run, NotRunHere)

    @property
    def runs_are_slow(self) -> bool:
        """Whether a trace is quicker than a run, since that needs an emulator or cannot be had."""
        return not self.ran or bool(self.ran.emulator)

    @property
    def input_set(self) -> int:
        """The number of the set of inputs that shows the verdict best."""
        shown = self.ran or self.traced
        return shown.input_set if shown else 0

    @property
    def on_gpu(self) -> bool:
        return self.only_traced or bool(self.traced and self.traced.trace.has_threads)

    @property
    def trace_wrong(self) -> bool:
        return bool(self.traced and self.traced.wrong)

    @property
    def wrong_without_optional_passes(self) -> bool:
        return bool(self.mismatch and self.mismatch.without_optional_passes)


@dataclass(frozen=True)
class StageId:
    """Names a stage: the program after some steps, and then some lowering passes."""

    name: str
    steps: Steps
    depth: int = 0  # the number of lowering passes after the steps


SOURCE = StageId("source", ())


@dataclass(frozen=True)
class LoweringPass:
    name: str  # empty for the stage before the first
    first_wrong: bool


@dataclass(frozen=True)
class Recording:
    """One stage in full, for explanations and pictures."""

    name: str
    rows: Sequence[Row] = ()
    traced: Traced | None = None
    problem: Problem | None = None  # why it has no rows, or no trace

    @property
    def sliced(self) -> bool:
        return bool(self.traced and self.traced.trace.only)


@dataclass(frozen=True)
class Listings:
    commands: str = ""  # that make this program with the compiler alone
    code: str = ""  # generated C, or a GPU's kernels
