"""One stage of a diagnosis with its trace: its buffers, its times, and the plots of it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from kit.checker import marks, stages
from kit.checker.diagnosis import Diagnosis
from kit.explain import mistakes
from kit.explain.history import History
from kit.model.evidence import SOURCE, StageId, Verdict
from kit.nest.language import RELAID
from kit.nest.printer import stand_ins
from kit.sandbox.pool import together
from kit.text import reasons, steps
from kit.trace.record import RACES, Event, Trace, cell_name
from kit.views.draw.scene import Scene, message
from kit.views.plots import iterations
from kit.views.plots.accesses import accesses
from kit.views.plots.coverage import coverage
from kit.views.plots.listing import Listing, listing_of
from kit.views.plots.order import order
from kit.views.plots.threads import threads
from kit.views.plots.timeline import Kind, Timeline, buffers, timeline_of
from kit.views.plots.visits import AFTER
from kit.views.plots.writers import writers

_NO_LOG = "This stage touches no buffer, or its trace is too long to log."
_NOT_FOUND = (
    "The source's iterations cannot be found in this stage, since their stores are gone or "
    "touch other cells. An earlier stage may show them."
)
_RACE_REMOVED = "Parallel iterations share cells here, but no longer race after lowering."


@dataclass(frozen=True)
class Replay:
    """A stage and its trace. If it has none, each plot is a message that says why."""

    diagnosis: Diagnosis
    stage: StageId
    blamed: bool = True  # faults are marked as such

    @property
    def label(self) -> str:
        """The stage's name for a title, with its step's arguments."""
        if self.stage.depth:
            return self.stage.name
        return steps.short_label(self.diagnosis.plan, self.stage.name)

    @cached_property
    def history(self) -> History | None:
        """The logged trace, if there is one."""
        history = mistakes.history(self.diagnosis, self.stage)
        if history and self._has_harmless_race:
            return replace(history, trace=_without_races(history.trace))
        return history

    @cached_property
    def _has_harmless_race(self) -> bool:
        """Whether the stage has a race that lowering removes. No verdict counts that as a fault."""
        traced = stages.recording(self.diagnosis, self.stage).traced
        if not traced or not traced.trace.races:
            return False
        if self.diagnosis.verdict == Verdict.SOURCE_AT_FAULT:
            return False
        # As for a step's mark, the later steps have no say.
        lowered = marks.with_only(self.diagnosis, self.stage.steps).evidence.traced
        return lowered is not None and not lowered.trace.races

    @property
    def known_history(self) -> History:
        """The logged trace, for a caller that has one of its buffers or times."""
        assert self.history
        return self.history

    @cached_property
    def buffers(self) -> list[str]:
        """The names of the buffers, in the order of their allocation."""
        return buffers(self.history) if self.history else []

    @property
    def duration(self) -> int:
        return self.history.trace.duration if self.history else 0

    @property
    def has_threads(self) -> bool:
        return bool(self.history and self.history.trace.has_threads)

    @property
    def problem(self) -> str:
        """Why there is no buffer to draw."""
        problem = reasons.describe(stages.recording(self.diagnosis, self.stage).problem)
        return problem or _NO_LOG

    @property
    def scope(self) -> str:
        """What a reader of the pictures should know: how much was traced, and what is no fault."""
        remarks = []
        if self.history and self.history.trace.only:
            name, flat = self.history.trace.only
            shape = self.diagnosis.input_set.expected[name].values.shape
            remarks.append(f"Only what {cell_name(name, shape, flat)} depends on was traced.")
        if self.blamed and self._has_harmless_race:
            remarks.append(_RACE_REMOVED)
        return " ".join(remarks)

    @property
    def before(self) -> StageId | None:
        """The stage before this one."""
        every = stages.every(self.diagnosis)
        return every[every.index(self.stage) - 1] if self.stage != SOURCE else None

    @property
    def first_fault(self) -> int | None:
        """The time of the first fault."""
        if not self.history or not self.blamed:
            return None
        incidents = self.history.trace.faults or self.history.trace.mishaps
        if self.diagnosis.verdict == Verdict.RIGHT:  # an unused undefined value is no fault
            incidents = [each for each in incidents if each.event != Event.POISON]
        return incidents[0].time if incidents else None

    def timeline(self, buffer: str) -> Timeline:
        return timeline_of(self.known_history, buffer, self.blamed)

    def ranked_buffers(self, *first: str | None) -> list[str]:
        """Returns the buffers, with `first`, the outputs and the written ones before the rest."""
        written = [name for name in self.buffers if len(self.known_history.times(name, "write"))]
        outputs = self.diagnosis.expectations.outputs
        wanted = filter(None, [*first, *outputs, *written[::-1], *self.buffers])
        drawn = map(self.drawn_name, wanted)
        return list(dict.fromkeys(name for name in drawn if name in self.buffers))

    def drawn_name(self, buffer: str) -> str:
        """Returns a buffer's name, or that of its copy if a step has given it a new layout."""
        return buffer + RELAID if buffer + RELAID in self.buffers else buffer

    def default_time(self, buffer: str) -> int:
        """Returns the time of the last fault on a buffer, when all of them show; else the end."""
        timeline = self.timeline(buffer)
        faults = timeline.times[timeline.kinds >= Kind.EARLY]
        return int(faults[-1]) if len(faults) else self.duration

    def key_at(self, time: int) -> int | None:
        """Returns the key of the access at a time, as the nest's rows know it."""
        return self.history.trace.site_at(time).key if self.history and time else None

    @property
    def is_traced(self) -> bool:
        """Whether the stage has a nest of its own. If not, it has that of the stage before."""
        listed = self.diagnosis.plan.steps
        return all(step.traced for step in listed if step.name == self.stage.name)

    @property
    def stand_ins(self) -> set[int]:
        """The keys of the accesses that stand in for a reduction across threads."""
        return stand_ins(stages.recording(self.diagnosis, self.stage).rows)

    def listing(self) -> Listing:
        """Returns the loop nest, compared with the stage before."""
        before = stages.recording(self.diagnosis, self.before) if self.before else None
        recording = stages.recording(self.diagnosis, self.stage)
        if recording.traced and self._has_harmless_race:
            traced = replace(recording.traced, trace=_without_races(recording.traced.trace))
            recording = replace(recording, traced=traced)
        listing = listing_of(recording, before, self.label, self.blamed)
        if not self.is_traced:
            return replace(listing, title=f"{self.label} is not traced. Before it:")
        return listing

    def accesses(self, names: list[str], time: int | None = None) -> Scene:
        """Draws the accesses to the first of the buffers in `names`."""
        if not names:
            return message(self.problem)
        scene = accesses(self.timeline(names[0]), time)
        return replace(scene, title=". ".join(filter(None, [scene.title, self.scope])))

    def coverage(self, names: list[str], time: int, size: tuple[float, float]) -> Scene:
        """Draws the coverage of these buffers, with a title about the first."""
        if not names:
            return message(self.problem, size[0])
        timelines = [self.timeline(name) for name in self.buffers if name in names]
        scene = coverage(timelines, time, size, about=names[0])
        return replace(scene, title=". ".join(filter(None, [scene.title, self.scope])))

    @property
    def axes(self) -> list[str]:
        """The names of the loops that `order` can draw."""
        source = self._first_iterations(stages.standard(self.diagnosis))
        return iterations.axis_names(source) if source else []

    def order(
        self,
        size: tuple[float, float],
        axes: tuple[str, str] | None = None,
        buffer: str | None = None,
    ) -> Scene:
        """Draws the order of two loops' iterations: by default, of those that the step moved."""
        standard = stages.standard(self.diagnosis)
        compared = [standard, self.before or standard, self.stage]
        source, before, own = together(partial(self._first_iterations, x) for x in compared)
        if not source or not own:
            untraced = stages.beginning(self.diagnosis, standard if own else self.stage)
            return message(reasons.describe(untraced.problem) or _NO_LOG, size[0])
        is_right = self.diagnosis.verdict == Verdict.RIGHT
        window = iterations.window([source, before or source, own], axes, buffer, is_right)
        if not window:
            return message("The source has no loop to draw.", size[0])
        if not window.visits[AFTER].path:
            return message(_NOT_FOUND, size[0])
        step = None if self.stage == standard else self.label
        is_parallel = own.trace.has_threads or any(x.kind == "parallel" for x in own.trace.loops)
        remarks = [
            "Threads have no order; here they take turns." if is_parallel else "",
            "Only the start of the program was traced." if own.trace.stopped else "",
        ]
        return order(window, step, size, self.blamed, " ".join(filter(None, remarks)))

    def _first_iterations(self, stage: StageId) -> History | None:
        """Returns a stage's logged trace, or its start if the whole is too long to log."""
        if self.diagnosis.budget.logs_whole:
            return mistakes.history(self.diagnosis, stage)
        traced = stages.beginning(self.diagnosis, stage).traced
        return History(traced.trace) if traced and traced.trace.log else None

    def threads(self, size: tuple[float, float], time: int | None = None) -> Scene:
        """Draws the threads of one GPU block."""
        if not self.history:
            return message(self.problem, size[0])
        return threads(self.history, size, self.blamed, time, self.stand_ins)

    def writers(
        self, buffer: str, by: str, size: tuple[float, float], time: int | None = None
    ) -> Scene:
        """Draws which thread or block last wrote each cell."""
        return writers(
            self.known_history, buffer, by, size, self.duration if time is None else time
        )


def _without_races(trace: Trace) -> Trace:
    others = tuple(incident for incident in trace.incidents if incident.event not in RACES)
    return replace(trace, incidents=others)


class Focus(NamedTuple):
    """Where to look in a trace."""

    replay: Replay
    buffers: list[str]  # the most relevant first
    time: int


def focus(diagnosis: Diagnosis, stage: StageId | None = None, buffer: str | None = None) -> Focus:
    """Returns the stage, buffers and time that best show the mistake, unless they are given."""
    replay = Replay(diagnosis, stage or stages.focus(diagnosis))
    mistake = mistakes.mistake(diagnosis)
    names = replay.ranked_buffers(buffer, mistake.buffer if mistake else None)
    return Focus(replay, names, replay.default_time(names[0]) if names else replay.duration)
