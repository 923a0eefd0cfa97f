"""An experiment: a program, its steps, its options and its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kit.model.notes import Note
from kit.model.script import Candidate, Option, Script
from kit.nest.language import Array
from kit.sandbox import Limits


@dataclass(frozen=True)
class Case:
    """What a case folder says of its experiment. `expected` is only compared, never shown."""

    name: str
    title: str
    compiler: str
    status: str
    link: str = ""
    provenance: str = ""
    mechanism: str = ""
    tried: Sequence[str] = ()
    ranges: Mapping[str, Sequence[Option]] = field(default_factory=dict)
    expected: Mapping[str, object] = field(default_factory=dict)
    topics: Sequence[str] = ()  # lower-case words, such as "gpu"
    left_out: Sequence[str] = ()  # the blocks of its bug report that it does not use
    unjudged: Sequence[str] = ()  # the code of that report which may show the bug, with advice
    # What else that report compiles. Each is checked too, and gets a row if it goes wrong.
    other_passes: Sequence[str] = ()
    other_releases: Sequence[str] = ()
    other_programs: Sequence[Script] = ()


@dataclass(frozen=True)
class Experiment:
    """A program with its steps, its options and its inputs. Nothing in it has been run."""

    name: str  # a case's name, or a path, as the user gave it
    script: Script
    options: Mapping[str, Option] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    passes: str | None = None  # in place of the script's own
    entry: str | None = None
    function: str | None = None  # another one to run, after the steps that are for the entry
    inputs: Mapping[str, Array] = field(default_factory=dict)  # on top of the script's own
    target: str | None = None  # a CPU, or a kind of GPU
    release: str | None = None  # of MLIR; or the folder of a build
    limits: Limits = field(default_factory=Limits)
    rtol: float | None = None
    atol: float | None = None
    python: str | None = None  # the interpreter of the user's own TVM build
    case: Case | None = None
    after: Script | None = None  # a second program, which is then the only step
    as_documented: bool = False  # nothing that the case fixes has been changed
    notes: tuple[Note, ...] = ()  # for the report
    # Executes the script in a job, in place of its backend's plain way. See kit/capture/.
    loader: Callable[["Experiment"], list[Candidate]] | None = None

    def second(self) -> "Experiment | None":
        """Returns the second program of a diff as an experiment of its own."""
        return replace(self, script=self.after, after=None) if self.after else None
