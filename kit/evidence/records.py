"""What the jobs find out. They state facts; diagnosis/ draws the conclusions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from kit.compilers import Crashed, Plan, Refused, Unrunnable
from kit.evidence.comparison import Comparison, Expected, Tolerance, any_wrong
from kit.nest.language import Array
from kit.nest.printer import Row
from kit.sandbox import Limits
from kit.script import Option
from kit.trace.record import Trace

Steps = tuple[str, ...]


class Verdict(StrEnum):
    RIGHT = "right"
    MISCOMPILED = "miscompiled"
    SOURCE_AT_FAULT = "source-at-fault"
    REJECTED = "rejected"
    CRASHED = "crashed"
    UNDECIDED = "undecided"


class Cause(StrEnum):
    READ_BEFORE_WRITE = "read-before-write"
    USE_AFTER_FREE = "use-after-free"
    OUT_OF_BOUNDS = "out-of-bounds"
    NEVER_WRITTEN = "never-written"
    PARTIAL_WRITE = "partial-write"
    RACE = "race"
    WRONG_DATAFLOW = "wrong-dataflow"
    WRONG_ARITHMETIC = "wrong-arithmetic"
    BROKEN_PROMISE = "broken-promise"
    UNDEFINED_VALUE = "undefined-value"


@dataclass(frozen=True)
class Failure:
    """A program did not get as far as machine code that the kit can call."""

    kind: type[Refused | Unrunnable]
    message: str
    step: str | None = None

    @staticmethod
    def of(error: Refused | Unrunnable, lead: str = "") -> "Failure":
        return Failure(type(error), f"{lead}{error}", getattr(error, "step", None))

    @property
    def crashed(self) -> bool:
        return issubclass(self.kind, Crashed)


@dataclass(frozen=True)
class Doubt:
    """Why the source cannot say what is right, and how to supply what is missing."""

    reason: str
    cure: str = ""
    trace: Trace | None = None  # whose first fault is the reason


@dataclass(frozen=True)
class Baseline:
    """What an experiment's untouched source says is right. Every stage is judged against it."""

    plan: Plan
    options: Mapping[str, Option]  # as they now stand
    limits: Limits
    tolerance: Tolerance
    sets: list[dict[str, Array]] = field(default_factory=list)
    expected: list[dict[str, Expected]] = field(default_factory=list)  # for each set; inputs too
    uninitialised: frozenset[str] = frozenset()  # parameters that hold nothing before the call
    generated: frozenset[str] = frozenset()  # parameters whose values the kit chose
    guessed: frozenset[str] = frozenset()  # sizes and scalars that the kit chose
    outputs: tuple[str, ...] = ()
    faulty: bool = False  # the source is itself at fault, on the one set that is kept
    flaw: str = ""  # a sentence on that, where the cells do not speak for themselves
    failure: Failure | None = None
    doubt: Doubt | None = None
    unsupported: str = ""  # the construct that kept the tracer from the source
    seconds: float = 0  # that one trace of the source took
    notes: tuple[str, ...] = ()

    @property
    def sound(self) -> bool:
        return not (self.faulty or self.failure or self.doubt)


@dataclass(frozen=True)
class Traced:
    """The trace's word on one set of inputs."""

    number: int
    trace: Trace
    outputs: Mapping[str, Comparison]
    wrong: bool


@dataclass(frozen=True)
class Ran:
    """The run's word on one set of inputs."""

    number: int
    outputs: Mapping[str, Comparison]
    overrun: tuple[str, ...]
    died: str

    @property
    def wrong(self) -> bool:
        return bool(self.died or self.overrun or any_wrong(self.outputs))


class Phase(Enum):
    COMPILING = auto()
    TRACING = auto()
    RUNNING = auto()
    DONE = auto()


@dataclass(frozen=True)
class Evidence:
    """What is known after some steps. If the job ends early, `phase` says at what."""

    phase: Phase = Phase.COMPILING
    dropped: Mapping[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    lowered: bool = False  # the compiler has lowering passes of its own
    unsupported: str = ""  # why there is no trace
    traced: Traced | None = None
    ran: Ran | None = None  # on the set of `traced` if that is wrong, else the first that is wrong
    some_run_wrong: bool = False
    stop: str = ""  # time, memory or died, if the job did not finish
    how: str = ""  # it died

    @property
    def number(self) -> int:
        """The set of inputs that shows the verdict best."""
        witness = self.ran or self.traced
        return witness.number if witness else 0

    @property
    def trace_wrong(self) -> bool:
        return bool(self.traced and self.traced.wrong)


@dataclass(frozen=True)
class Stage:
    name: str
    steps: Steps
    depth: int = 0  # lowering passes after the steps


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
    problem: str = ""  # why it has no rows, or no trace


@dataclass(frozen=True)
class Listings:
    commands: str = ""
    code: str = ""  # generated C
