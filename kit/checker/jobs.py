"""The jobs that the caller can start. Each is its own key in the cache.

A job runs in a child process, and yields records. Each record replaces the one before, so if the
job dies, the last one stands. The imports are inside `run` to keep the tracer out of the caller.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from kit.model.baseline import Baseline
from kit.model.comparison import Comparison
from kit.model.evidence import (
    Cell,
    Evidence,
    Listings,
    LoweringPass,
    Method,
    Recording,
    StageId,
    WrongCell,
)
from kit.model.experiment import Experiment
from kit.model.findings import BrokenPromise, EarlyReads
from kit.model.graph import Memory, NodeResults
from kit.model.program import Steps
from kit.model.reasons import Problem
from kit.model.variant import InputHints, LongRuns, Variant
from kit.trace.record import Cache, Traffic

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Job(ABC, Generic[T]):
    """A question about an experiment whose baseline is known."""

    input_set: int | None = None  # the only set of inputs that it needs, if there is one

    @abstractmethod
    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[T]: ...


@dataclass(frozen=True)
class Examine(Job[Evidence]):
    """Applies some steps, and compares the result with the baseline."""

    steps: Steps
    method: Method

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[Evidence]:
        from kit.checker.examine import examine

        return examine(baseline, self.steps, self.method, for_blame=self.input_set is not None)


@dataclass(frozen=True)
class Screen(Job[tuple[str, ...]]):
    """Runs the program after some steps on many more sets, and names the suspicious ones."""

    steps: Steps
    hints: InputHints
    traces: bool  # in place of runs, since those need an emulator

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[tuple[str, ...]]:
        from kit.checker.screen import screen

        return screen(experiment, baseline, self.steps, self.hints, self.traces)


@dataclass(frozen=True)
class ScreenSizes(Job[LongRuns]):
    """Runs the program after some steps at the longest affordable of some ever longer sizes."""

    steps: Steps
    ladder: tuple[Variant, ...]
    traces: bool  # see Screen

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[LongRuns]:
        from kit.checker.long_runs import screen_sizes

        ladder = [dict(each.sizes) for each in self.ladder]
        return screen_sizes(experiment, baseline, self.steps, ladder, self.traces)


@dataclass(frozen=True)
class FindBranches(Job[list[Variant]]):
    """Chooses sizes for each outcome of the tests that a program makes on its sizes."""

    steps: Steps
    marked: Variant  # sizes that can be recognised in the program
    tiles: frozenset[int]

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[list[Variant]]:
        from kit.checker.size_hints import for_branches

        yield for_branches(experiment, baseline.setup, self.steps, self.marked, self.tiles)


@dataclass(frozen=True)
class ListFunctions(Job[list[str]]):
    """Lists the functions besides the entry that need a verdict of their own after some steps."""

    steps: Steps

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[list[str]]:
        from kit.backends.base import Refused, Unrunnable
        from kit.checker.setup import build

        with suppress(Refused, Unrunnable):  # the entry's verdict already says so
            yield build(baseline.setup, self.steps).functions_to_run(build(baseline.setup, ()))


@dataclass(frozen=True)
class SearchLowering(Job[tuple[LoweringPass, ...]]):
    """Lists the compiler's own passes after some steps, and marks the first wrong one."""

    steps: Steps
    method: Method | None  # how to judge a stage; None to only list them
    races: bool  # whether a race counts as a mistake
    cell: WrongCell | None  # the one to trace, if a whole stage cannot be

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[tuple[LoweringPass, ...]]:
        from kit.checker.lowering import search_lowering

        yield search_lowering(baseline, self.steps, self.method, self.races, self.cell)


@dataclass(frozen=True)
class FindHiddenFault(Job[BrokenPromise | EarlyReads | None]):
    """Looks for what some steps have spoiled, although their stage still gives right outputs."""

    steps: Steps

    def run(
        self, experiment: Experiment, baseline: Baseline
    ) -> Iterator[BrokenPromise | EarlyReads | None]:
        from kit.checker.hidden import hidden_fault

        yield hidden_fault(baseline, self.steps)


@dataclass(frozen=True)
class FindMisuse(Job[str]):
    """Asks the backend whether one of some steps was used as its documentation forbids."""

    steps: Steps

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[str]:
        from kit.checker.hidden import misuse

        yield misuse(baseline, self.steps)


@dataclass(frozen=True)
class SearchNodes(Job[NodeResults]):
    """Cuts a graph after one node or another, to find the first that is wrong."""

    steps: Steps
    method: Method

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[NodeResults]:
        from kit.checker.nodes import search_nodes

        return search_nodes(baseline, self.steps, self.method)


@dataclass(frozen=True)
class CompareNode(Job[list[Comparison]]):
    """Compares the tensors that one node of a graph makes."""

    steps: Steps
    method: Method
    node: str

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[list[Comparison]]:
        from kit.checker.nodes import compare_node

        yield compare_node(baseline, self.steps, self.method, self.node)


@dataclass(frozen=True)
class Record(Job[Recording]):
    """Traces a stage with a log: all of it, or as far as one cell needs."""

    stage: StageId
    races: bool
    cell: WrongCell | None

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[Recording]:
        from kit.checker.record import record

        return record(baseline, self.stage, self.races, self.cell)


@dataclass(frozen=True)
class RecordBeginning(Job[Recording]):
    """Traces the first iterations of a stage with a log."""

    stage: StageId

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[Recording]:
        from kit.checker.record import beginning

        yield beginning(baseline, self.stage)


@dataclass(frozen=True)
class CountTraffic(Job[dict[str, Traffic] | Problem]):
    """Counts the loads, stores and cache misses of each buffer of a stage."""

    stage: StageId
    cache: Cache

    def run(
        self, experiment: Experiment, baseline: Baseline
    ) -> Iterator[dict[str, Traffic] | Problem]:
        from kit.checker.costs import traffic

        yield traffic(baseline, self.stage, self.cache)


@dataclass(frozen=True)
class MeasureTime(Job[float | Problem]):
    """Times the machine code of the program after some steps."""

    steps: Steps

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[float | Problem]:
        from kit.checker.costs import seconds

        yield seconds(baseline, self.steps)


@dataclass(frozen=True)
class PrintStage(Job[str]):
    """Prints a stage as the compiler does."""

    stage: StageId

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[str]:
        from kit.checker.record import text

        return text(baseline, self.stage)


@dataclass(frozen=True)
class PrintListings(Job[Listings]):
    """Prints the commands that make a program, and the code that the compiler generates."""

    steps: Steps

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[Listings]:
        from kit.checker.record import listings

        return listings(baseline, self.steps)


@dataclass(frozen=True)
class FollowStorage(Job[Memory | Problem]):
    """Finds which tensors of a graph share which storage."""

    stage: StageId

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[Memory | Problem]:
        from kit.checker.record import memory

        yield memory(baseline, self.stage)


@dataclass(frozen=True)
class ProbeReference(Job[bool]):
    """Asks whether a cell of the user's reference depends on input cells other than `used`."""

    cell: Cell
    used: frozenset[Cell]

    def run(self, experiment: Experiment, baseline: Baseline) -> Iterator[bool]:
        from kit.checker.record import reference_uses_more

        yield reference_uses_more(experiment, baseline, self.cell, self.used)
