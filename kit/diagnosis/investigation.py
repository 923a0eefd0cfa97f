"""Asks the sandbox about one experiment, and remembers the answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from kit import sandbox
from kit.compilers import Plan, choice
from kit.diagnosis import inputs, jobs, server
from kit.diagnosis.baseline import Baseline
from kit.diagnosis.compare import Tolerance
from kit.diagnosis.establish import NEEDS_RELEASE, establish
from kit.diagnosis.outcome import Outcome, decide
from kit.errors import KitError
from kit.experiment import Experiment
from kit.sandbox import Harvest

T = TypeVar("T")
Steps = tuple[str, ...]
_LOGGED_BYTES = 1 << 30  # of the recordings that are kept


class Investigation:
    """All that is known of an experiment, whichever of its steps are on."""

    def __init__(self, experiment: Experiment, unread: tuple[str, str] | None = None) -> None:
        """`unread` is a compiler's version, and why it cannot read the program."""
        self.experiment, self._server = experiment, server(choice.likely(experiment.script))
        self._answers: dict[tuple[object, ...], Any] = {}
        self._recordings: dict[tuple[object, ...], jobs.Recording] = {}
        if unread:
            self.base = replace(self._unplanned(unread[0]), verdict="rejected", reason=unread[1])
        else:
            self.base = self._establish()
        self.steps: Steps = tuple(step.name for step in self.base.plan.steps)

    def ask(self, job: Callable[..., Iterable[T]], *args: object) -> Harvest[T]:
        return sandbox.collect(partial(job, *args), self.experiment.limits, self._server)

    def _once(self, job: Callable[..., Iterable[T]], *args: object) -> Harvest[T]:
        if (key := (job, *args)) not in self._answers:
            self._answers[key] = self.ask(job, self.base, *args)
        return cast(Harvest[T], self._answers[key])

    def _unplanned(self, version: str) -> Baseline:
        """For a script that did not get as far as a list of steps."""
        plan = Plan(choice.likely(self.experiment.script), version, "", (), ())
        return Baseline(plan, {}, self.experiment.limits, Tolerance())

    def _establish(self) -> Baseline:
        experiment, stop_at = self.experiment, None
        sandbox.start(self._server)
        documented = experiment.case.compiler if experiment.case else ""
        is_mlir = "mlir" in (experiment.script.language, documented)
        version = choice.release(experiment) if is_mlir else None
        while True:
            harvest = self.ask(establish, experiment, version, stop_at)
            last = harvest.items[-1] if harvest.items else None
            if last == NEEDS_RELEASE:
                version = choice.release(experiment)
            elif isinstance(last, int) and harvest.stop and stop_at is None:
                stop_at = last  # that schedule call kills the process: plan again, up to it
            else:
                break
        base = next((x for x in reversed(harvest.items) if isinstance(x, Baseline)), None)
        base = base or self._unplanned(version or "")
        if harvest.stop in ("time", "memory"):
            return base.undecided(f"The source reached {experiment.limits.reached(harvest.stop)}.")
        if harvest.stop and not base.verdict:
            reason = f"The compiler, or the file's own code, died before any step ({harvest.how})."
            return replace(base, verdict="crashed", reason=reason)
        return base

    def outcome(self, steps: Steps, run: bool = True, hasty: bool = False) -> Outcome:
        """Without `run`, the trace alone decides where it can, which is quicker.

        If `hasty`, steps that do not build may be `undecided` in place of `rejected`.
        """
        shows_fault = self.base.verdict == "source-at-fault" and self.base.wanted
        if self.base.verdict and not shows_fault:
            return Outcome(self.base.verdict, jobs.Evidence(""), self.base.reason)
        run = run or (jobs.examine, steps, True, False) in self._answers
        hasty = hasty and (jobs.examine, steps, run, False) not in self._answers
        harvest = self._once(jobs.examine, steps, run, hasty)
        harvest.items[:] = [x for x in harvest.items if x][-1:]  # it holds all that came before
        return decide(self.base, harvest)

    def previews(self, steps: Steps) -> Sequence[str]:
        worthwhile = len(steps) > 2 and not self.base.verdict
        return self._once(jobs.previews, steps).items if worthwhile else ()

    def lowering(
        self, steps: Steps, number: int, races: bool, judge: bool
    ) -> Sequence[tuple[str, bool]]:
        return self._once(jobs.lowering, steps, number, races, judge).items

    def text(self, steps: Steps, depth: int) -> str:
        return "".join(self._once(jobs.text, steps, depth).items)

    def listings(self, steps: Steps) -> Sequence[str]:
        return [*self._once(jobs.listings, steps).items, "", ""][:2]

    def recording(self, steps: Steps, depth: int, number: int, races: bool) -> jobs.Recording:
        key = (steps, depth, number, races)
        if found := self._recordings.get(key):
            return found
        harvest = self.ask(jobs.record, self.base, *key)
        found = harvest.items[-1] if harvest.items else jobs.Recording(("source", *steps)[-1])
        if harvest.stop == "died":
            found = replace(found, problem=f"The compiler died ({harvest.how}).")
        elif harvest.stop:
            found = replace(found, problem=f"It reached {self.base.limits.reached(harvest.stop)}.")
        logs = [x.traced.trace.log for x in list(self._recordings.values()) if x.traced]
        if sum(log.nbytes for log in logs if log) > _LOGGED_BYTES:
            self._recordings.clear()
        self._recordings[key] = found
        return found

    def reference_uses_more(self, name: str, flat: int, used: set[tuple[str, int]]) -> bool:
        """Does a cell of the reference change with input cells other than `used`?"""
        plain = self.base.sets[0]
        nudged = inputs.nudged(plain, used)
        try:
            made = self.ask(jobs.reference_on, self.experiment, [plain, nudged], name).items
        except KitError:
            return False
        cells = [x.ravel()[flat : flat + 1] for x in made]
        return len(cells) == 2 and not np.allclose(cells[0], cells[1], equal_nan=True)
