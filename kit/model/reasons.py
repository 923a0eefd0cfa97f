"""Why a verdict is what it is, where the wrong cells do not say. text/reasons.py words them."""

from dataclasses import dataclass
from enum import Enum, auto

from kit.model.findings import BrokenPromise
from kit.sandbox import Limits
from kit.trace.record import Trace


class Phase(Enum):
    """What a job is doing."""

    STUDYING_SOURCE = auto()
    COMPILING = auto()
    TRACING = auto()
    RUNNING = auto()
    DONE = auto()


@dataclass(frozen=True)
class Stopped:
    """A job died or reached a limit."""

    phase: Phase
    by: str  # time, memory or died
    limits: Limits
    how: str = ""  # the signal or the exit status, if it died
    path_depends_on_chosen_inputs: bool = False


class FailureKind(Enum):
    REFUSED = auto()  # by the compiler
    CRASHED = auto()  # the compiler died
    UNRUNNABLE = auto()  # the kit cannot lower or call it, which is no fault of the compiler


@dataclass(frozen=True)
class Failure:
    """A program did not get as far as machine code that the kit can call."""

    kind: FailureKind
    message: str  # the compiler's or the backend's own
    step: str | None = None
    node: str = ""  # of a graph, at which an import gave up
    of_source: bool = False  # it happened with no steps


@dataclass(frozen=True)
class NotTraced:
    construct: str  # a noun for what the tracer lacks


@dataclass(frozen=True)
class NotRunHere:
    why: str  # the backend's clause


@dataclass(frozen=True)
class NeitherTracedNorRun:
    not_traced: NotTraced
    not_run: NotRunHere
    of_source: bool = False


class Plain(Enum):
    """The reasons that need no details."""

    # The source is at fault.
    SOURCE_VARIES = auto()
    RUN_DIFFERS_FROM_REFERENCE = auto()
    GRAPH_DIFFERS_FROM_REFERENCE = auto()
    MODEL_DIFFERS_FROM_REFERENCE = auto()
    # The kit cannot tell.
    NO_OUTPUTS = auto()
    NO_CELLS = auto()
    NOTHING_COMPARED = auto()
    MAY_OVERFLOW = auto()
    DIFFERENCE_ALLOWED = auto()
    SOURCE_DISPUTED = auto()
    TRACE_DISPUTED = auto()
    ONLY_SOME_BLOCKS_TRACED = auto()
    ONLY_DENSE_ARRAYS_TRACED = auto()
    TESTS_SKIPPED = auto()
    # A stage cannot be shown.
    STAGE_NOT_REACHED = auto()
    GRAPH_TOO_LARGE = auto()
    TOO_LONG_TO_COUNT = auto()
    COUNT_UNFINISHED = auto()
    NO_INPUTS = auto()


@dataclass(frozen=True)
class BackendSays:
    """A backend's own sentence, about something that only it knows."""

    sentence: str


@dataclass(frozen=True)
class Died:
    """A run did not finish."""

    how: str = ""  # the signal or the exit status, and what it wrote to stderr, if that is known
    of_source: bool = False


@dataclass(frozen=True)
class WroteOutside:
    parameters: tuple[str, ...]
    of_source: bool = False


@dataclass(frozen=True)
class EmulatorReports:
    faults: tuple[str, ...]
    of_source: bool = False


@dataclass(frozen=True)
class Hung:
    """The source ends at once, and the compiled program reached the time limit."""

    limits: Limits


@dataclass(frozen=True)
class PromiseBroken:
    """The source's only fault is that it breaks a promise."""

    finding: BrokenPromise


@dataclass(frozen=True)
class NoSuitableInputs:
    """The source faults on every set of inputs that the kit tried."""

    fault: "Trace | Reason"  # a trace stands for its first fault


@dataclass(frozen=True)
class FaultsOnChosenInputs:
    """The source faults, but the values that the kit chose may be to blame."""

    fault: "Trace | Reason"


@dataclass(frozen=True)
class NoPromisedValue:
    """The language allows any result in every cell of these outputs."""

    outputs: tuple[str, ...]
    has_inputs: bool


@dataclass(frozen=True)
class NeedsReference:
    """With no steps and no trace, only a reference could say what is right."""

    not_traced: NotTraced


@dataclass(frozen=True)
class NeverFinite:
    """Many cells of these outputs are NaN or infinite on every set of inputs."""

    outputs: tuple[str, ...]


@dataclass(frozen=True)
class RoundingTooLarge:
    """These outputs differ a little, and no float64 copy could be made to see why."""

    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Unchanging:
    """These outputs hardly change with the inputs, so a mistake before them could not show."""

    outputs: tuple[str, ...]


@dataclass(frozen=True)
class NodeUnsettled:
    """The reference runtimes cannot say whether an imported node is right."""

    node: str
    operator: str
    runtimes: tuple[str, ...]
    silent: tuple[str, ...]  # those that cannot run it


@dataclass(frozen=True)
class TensorsNotExposed:
    """A model compiles, but not with every tensor as an output, so its nodes cannot be checked."""

    message: str


@dataclass(frozen=True)
class ScriptCheckFails:
    """The script's own check finds a result wrong."""

    line: int


@dataclass(frozen=True)
class ScriptStopped:
    """An error ended the script or one of its tests, so that the rest was not seen."""

    error: str  # with its file and line


@dataclass(frozen=True)
class ScriptDied:
    """The script's process died or hung."""

    how: str | None  # the signal or the exit status; None if it hung
    in_compiled_code: bool


@dataclass(frozen=True)
class TestNotRun:
    """A test did not start, since an earlier one had killed the process."""

    after: str


@dataclass(frozen=True)
class OtherProcess:
    """The script starts another process, in which nothing is watched."""

    line: int


@dataclass(frozen=True)
class CommandNotRun:
    """A notebook has a magic or a shell command that may do a part of its work."""

    command: str


@dataclass(frozen=True)
class ReportNotCovered:
    """A case is right, but its bug report has other code, which may show the bug."""

    unjudged: tuple[str, ...]


@dataclass(frozen=True)
class NeverCalled:
    """The script takes no step and builds nothing, but it has a function that nothing calls."""

    function: str


@dataclass(frozen=True)
class ScheduleOfUnknownSource:
    """The script uses a Schedule that TVM made, of a program that the script does not define."""

    line: int


@dataclass(frozen=True)
class UnknownOrigin:
    """The script uses a function that may be a rewrite of another, made out of the kit's sight."""

    line: int


@dataclass(frozen=True)
class ClassNotParsed:
    """The script uses the name of a TVMScript class again, so TVM parses the first one twice."""

    name: str
    line: int


@dataclass(frozen=True)
class CallsLeftOut:
    """The script calls a function with more different arguments than the kit tries."""

    function: str


@dataclass(frozen=True)
class CallNotFollowed:
    """The script calls compiled code of no known build, or with arguments that are no arrays."""

    line: int


@dataclass(frozen=True)
class SharedArguments:
    """A call writes to memory that two of its arguments share. On a GPU any sharing counts."""

    line: int


@dataclass(frozen=True)
class CallDoesNotFit:
    """The script calls a function with arrays that its source cannot take."""

    function: str


@dataclass(frozen=True)
class ImporterNotCompared:
    """The script imports a model in a way that the kit does not compare with the model."""

    importer: str


@dataclass(frozen=True)
class LoweredOtherwise:
    """TVM lowered a module for the script, and makes other code of it in a fresh process."""

    line: int


@dataclass(frozen=True)
class OtherTarget:
    """The script compiles for a target that the kit cannot check this program on."""

    target: str


@dataclass(frozen=True)
class BuiltOtherwise:
    """The script compiles with an argument that the kit cannot pass on."""

    argument: str


ScriptDoubt = (
    ScriptCheckFails
    | ScriptStopped
    | ScriptDied
    | TestNotRun
    | OtherProcess
    | CommandNotRun
    | ReportNotCovered
    | NeverCalled
    | ScheduleOfUnknownSource
    | UnknownOrigin
    | ClassNotParsed
    | CallsLeftOut
    | CallNotFollowed
    | SharedArguments
    | CallDoesNotFit
    | ImporterNotCompared
    | LoweredOtherwise
    | OtherTarget
    | BuiltOtherwise
)
Reason = (
    Plain
    | Stopped
    | Failure
    | NeitherTracedNorRun
    | BackendSays
    | Died
    | WroteOutside
    | EmulatorReports
    | Hung
    | PromiseBroken
    | NoSuitableInputs
    | FaultsOnChosenInputs
    | NoPromisedValue
    | NeedsReference
    | NeverFinite
    | RoundingTooLarge
    | Unchanging
    | NodeUnsettled
    | TensorsNotExposed
    | ScriptDoubt
)
Problem = Reason | NotTraced  # why one stage cannot be shown
