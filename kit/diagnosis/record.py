"""The diagnosis of an experiment. Each part is worked out when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from kit import sandbox
from kit.diagnosis import cause, jobs, why
from kit.diagnosis.compare import Comparison, aligned
from kit.diagnosis.finding import Finding
from kit.diagnosis.history import History, show
from kit.diagnosis.investigation import Investigation, Steps
from kit.diagnosis.makeup import Side
from kit.diagnosis.outcome import Outcome
from kit.errors import KitError, unknown
from kit.trace.record import Event, cell_name

T = TypeVar("T")


def _kept(method: Callable[[Any], T]) -> Callable[[Any], T]:
    """Like cached_property, whose one lock for all instances would hold up the explorer."""

    @wraps(method)
    def get(self: Any) -> T:
        if method.__name__ not in self.known:
            self.known[method.__name__] = method(self)
        return cast(T, self.known[method.__name__])

    return get


@dataclass(frozen=True)
class StageName:
    name: str
    steps: Steps
    depth: int = 0  # lowering passes after the steps


SOURCE = StageName("source", ())


class Diagnosis:
    def __init__(self, investigation: Investigation, without: Sequence[str] = ()) -> None:
        for name in without:
            if name not in investigation.steps and investigation.base.plan.payload is not None:
                raise unknown("step", name, investigation.steps)
        self.investigation, self.base = investigation, investigation.base
        self.experiment, self.without = investigation.experiment, tuple(without)
        self.known: dict[str, object] = {}
        asked = tuple(name for name in investigation.steps if name not in without)
        self.outcome = investigation.outcome(asked)
        self.dropped = dict(self.outcome.evidence.dropped or {})
        self.asked, self.steps = asked, tuple(name for name in asked if name not in self.dropped)
        self.verdict = self.outcome.verdict
        self.outputs: Mapping[str, Comparison] = self.outcome.comparisons(self.base)
        traced = self.outcome.evidence.traced
        # A race counts in earlier stages only if it survives to the last.
        self.races = any(x.event == Event.RACE for x in (traced.trace.faults if traced else ()))

    def probe(self, steps: Steps, hasty: bool = False) -> Outcome:
        """Traces are enough, unless only the run showed the mistake."""
        if steps == self.steps:
            return self.outcome
        only_in_run = self.verdict == "miscompiled" and not self.outcome.trace_wrong
        return self.investigation.outcome(steps, only_in_run, hasty)

    def _probes(self, choices: Sequence[Steps], hasty: bool = False) -> "closing[Any]":
        probes = (partial(self.probe, steps, hasty) for steps in choices)
        return closing(cast(Any, sandbox.together(probes)))

    @staticmethod
    def complete(investigation: Investigation, without: Sequence[str]) -> "Diagnosis":
        """With the blame and the cause worked out, on all cores."""
        asked = tuple(name for name in investigation.steps if name not in without)
        first: list[Callable[[], Any]] = [partial(Diagnosis, investigation, without)]
        if asked:  # while the verdict is out, spare cores start on `step`, and then on `needs`
            first.append(partial(investigation.outcome, asked[:-1], run=False))
            first.append(partial(investigation.previews, asked))
        with closing(cast(Any, sandbox.together(first))) as results:
            d: Diagnosis = next(results)
            if d.verdict == "miscompiled":
                list(results)
        list(sandbox.together([lambda: d.needs, lambda: d.finding and d.history(SOURCE)]))
        return d

    @property
    @_kept
    def marks(self) -> dict[str, str]:
        """The verdict after each step."""
        with self._probes([self.steps[: k + 1] for k in range(len(self.steps))]) as outcomes:
            return {name: each.verdict for name, each in zip(self.steps, outcomes, strict=True)}

    @property
    @_kept
    def step(self) -> str | None:
        """The first step that goes wrong after the longest prefix of steps that is right."""
        if self.verdict != "miscompiled":
            return None
        guilty = len(self.steps)
        for length in reversed(range(len(self.steps))):
            verdict = self.probe(self.steps[:length]).verdict
            if verdict == "right":
                break
            guilty = length if verdict == "miscompiled" else guilty
        return self.steps[guilty - 1] if guilty else None

    @property
    @_kept
    def refused(self) -> str | None:
        """The step at which the compiler gave up or died."""
        if self.verdict not in ("rejected", "crashed") or self.base.verdict:
            return None
        if self.outcome.refused or self.probe(()).verdict == self.verdict:
            return self.outcome.refused
        kept = [name for name in self.steps if self.marks[name] != self.verdict]
        return self.steps[self.steps.index(kept[-1]) + 1 if kept else 0]

    @property
    @_kept
    def needs(self) -> list[str]:
        """Drops one step at a time, for as long as the rest still go wrong."""
        if not self.step:
            return []
        kept = self.steps[: self.steps.index(self.step) + 1]
        start = 0  # those that had to stay a moment ago are tried last
        while True:
            kept, vital = self._foreseen(kept)
            turns = [name for name in kept[start:] + kept[:start] if name not in vital]
            fewer = [_less(kept, name) for name in turns]
            with self._probes(fewer, hasty=True) as outcomes:
                pairs = zip(fewer, outcomes, strict=True)
                found = next((x for x in pairs if x[1].verdict == "miscompiled"), None)
            if not found:
                return list(kept)
            steps, outcome = found
            start = kept.index(turns[fewer.index(steps)])
            kept = tuple(x for x in steps if x not in (outcome.evidence.dropped or ()))

    def _foreseen(self, steps: Steps) -> tuple[Steps, set[str]]:
        """The steps that change the program, and those of them without which there is none."""
        while programs := self.investigation.previews(steps):
            without = dict(zip(steps, programs[1:], strict=False))
            if not (idle := [name for name in without if without[name] == programs[0]]):
                return steps, {name for name in without if not without[name]}
            rest = tuple(name for name in steps if name not in idle)
            # Two steps may stand in for each other, and then only one can go.
            all_can_go = programs[0] in self.investigation.previews(rest)[:1]
            steps = rest if all_can_go else _less(steps, idle[0])
        return steps, set()

    @property
    @_kept
    def _lowering(self) -> Sequence[tuple[str, bool]]:
        if not self.outcome.evidence.lowered:
            return [("", self.outcome.trace_wrong)]
        judge = self.verdict == "miscompiled" and self.outcome.trace_wrong
        return self.investigation.lowering(self.steps, self.outcome.number, self.races, judge)

    @property
    def lowering_pass(self) -> str | None:
        if self.verdict != "miscompiled":
            return None
        return next((name or None for name, wrong in self._lowering if wrong), None)

    @property
    def stages(self) -> list[StageName]:
        """The source, the stage after each step, and after each lowering pass."""
        names = ("source", *self.steps)
        stepped = [StageName(name, self.steps[:k]) for k, name in enumerate(names)]
        return stepped + [StageName(x[0], self.steps, k) for k, x in enumerate(self._lowering) if k]

    @property
    def focus(self) -> StageName:
        """The stage that shows the mistake in the terms closest to the user's."""
        if self.verdict == "source-at-fault":
            return SOURCE
        if self.verdict in ("rejected", "crashed") and self.refused:
            return self.stages[self.steps.index(self.refused)]
        if self.verdict == "miscompiled" and self.lowering_pass:
            return next(x for x in self.stages if x.depth and self._lowering[x.depth][1])
        return StageName(("source", *self.steps)[-1], self.steps)

    def text(self, stage: StageName) -> str:
        """Empty if the stage does not build; its recording then says why."""
        return self.investigation.text(stage.steps, stage.depth)

    def recording(self, stage: StageName) -> jobs.Recording:
        return self.investigation.recording(
            stage.steps, stage.depth, self.outcome.number, self.races
        )

    def history(self, stage: StageName) -> History | None:
        histories = cast(dict[StageName, History], self.known.setdefault("histories", {}))
        traced = self.recording(stage).traced
        if stage not in histories and traced and traced.trace.log:
            named = self.history(self.stages[len(stage.steps)]) if stage.depth else None
            histories[stage] = History(traced.trace, named)
        return histories.get(stage)

    @property
    @_kept
    def finding(self) -> Finding | None:
        at_fault = self.verdict == "source-at-fault" and self.base.wanted and not self.base.lacks
        if not at_fault and not (self.verdict == "miscompiled" and self.outcome.trace_wrong):
            return None
        traced = self.recording(self.focus).traced
        if not traced or not traced.wrong:  # only a later stage can be traced
            traced = self.outcome.evidence.traced
        if not traced or not traced.wrong:
            return None

        def source() -> History | None:
            return self.history(SOURCE)

        ours = self.history(self.focus)
        ours = ours if ours and ours.trace is traced.trace else None
        elsewhere = self.investigation.reference_uses_more
        return cause.find(traced, ours, None if at_fault else source, self.races, elsewhere)

    @property
    def cause(self) -> str | None:
        return self.finding.cause if self.finding else None

    def _witnesses(self) -> list[Mapping[str, Comparison]]:
        """The outputs as the run left them, then as the last stage's trace did."""
        traced = self.outcome.evidence.traced
        return [self.outputs, traced.outputs if traced else {}]

    def wrong_cells(self) -> Iterator[tuple[str, int]]:
        for comparisons in self._witnesses():
            for name, comparison in comparisons.items():
                yield from ((name, int(flat)) for flat in np.flatnonzero(comparison.differs))

    def story(self, name: str, flat: int) -> why.Story:
        """The history of one cell of a buffer."""
        stages = [SOURCE]
        if self.verdict != "source-at-fault":
            stages.append(self._stage_for(name, flat))
        last = self.recording(stages[-1]).traced
        histories = [history for stage in stages if (history := self.history(stage))]
        if not last or len(histories) < len(stages):
            problem = next(filter(None, (self.recording(x).problem for x in stages)), "")
            raise KitError(f"there is no logged trace to tell it from. {problem}".strip())
        shapes = {block.name: block.shape for block in histories[0].trace.blocks}
        shape = last.outputs[name].differs.shape if name in last.outputs else shapes[name]
        source = _side(histories[0], name, shape, flat)
        compiled = _side(histories[1], name, shape, flat) if histories[1:] else None
        if name in last.outputs:
            wrong = _differs(last.outputs, name, flat)
        else:
            wrong = bool(histories[1:]) and not _same_value(source, compiled)
        stage = stages[1].name if stages[1:] else ""
        return why.tell(cell_name(name, shape, flat), source, compiled, stage, wrong)

    def _stage_for(self, name: str, flat: int) -> StageName:
        """The stage in focus, unless this cell goes wrong only later."""
        traced = self.recording(self.focus).traced
        wrong_at_last = any(_differs(each, name, flat) for each in self._witnesses())
        if traced and wrong_at_last and not _differs(traced.outputs, name, flat):
            return self.stages[-1]
        return self.focus


def _less(steps: Steps, name: str) -> Steps:
    return tuple(x for x in steps if x != name)


def _side(history: History, name: str, shape: tuple[int, ...], flat: int) -> Side | None:
    """A cell's last version. `shape` may be larger than the output is in this history."""
    cells = history.trace.outputs.get(name)
    if cells and cells.values.shape != shape and cells.values.ndim == len(shape):
        covered = aligned(np.ones(cells.values.shape, bool), cells.values.shape, shape).ravel()
        if not covered[flat]:
            return None
        flat = int(covered[:flat].sum())
    version = history.last(name, flat)
    return (history, version) if version else None


def _same_value(source: Side | None, compiled: Side | None) -> bool:
    return bool(source and compiled and show(source[1].value) == show(compiled[1].value))


def _differs(comparisons: Mapping[str, Comparison], name: str, flat: int) -> bool:
    comparison = comparisons.get(name)
    return bool(comparison and flat < comparison.size and comparison.differs.flat[flat])
