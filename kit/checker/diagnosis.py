"""The verdict on one choice of an experiment's steps. Blame and explanation add to it on demand."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import TypeVar

import numpy as np

from kit.checker.investigation import Investigation
from kit.checker.jobs import Examine
from kit.checker.verdict import decide
from kit.errors import KitError, unknown
from kit.model.baseline import Baseline, Expectations, InputSet, Setup, Sound
from kit.model.budget import Budget
from kit.model.comparison import Comparison
from kit.model.evidence import Cell, Evidence, Verdict, WrongCell
from kit.model.experiment import Experiment
from kit.model.program import Plan, Steps
from kit.model.reasons import PromiseBroken, Reason

T = TypeVar("T")


@dataclass(frozen=True)
class Diagnosis:
    """A verdict, with all that it rests on."""

    investigation: Investigation
    asked: Steps  # the steps that are on, with those that depend on one that is off
    evidence: Evidence = field(compare=False)
    verdict: Verdict = field(compare=False)
    reason: Reason | None = field(compare=False)
    outputs: Mapping[str, Comparison] = field(compare=False)
    # For a right program with symbolic sizes: those at which it is right; longer ones at which
    # plain runs agree; and those with no verdict, since the source has no meaning there or a limit
    # was reached.
    sizes_tried: tuple[Mapping[str, int], ...] = field(default=(), compare=False)
    sizes_screened: tuple[Mapping[str, int], ...] = field(default=(), compare=False)
    sizes_left_out: tuple[Mapping[str, int], ...] = field(default=(), compare=False)

    @property
    def experiment(self) -> Experiment:
        return self.investigation.experiment

    @property
    def baseline(self) -> Baseline:
        return self.investigation.baseline

    @property
    def setup(self) -> Setup:
        return self.baseline.setup

    @property
    def expectations(self) -> Expectations:
        return self.baseline.expectations

    @property
    def plan(self) -> Plan:
        return self.setup.plan

    @property
    def budget(self) -> Budget:
        return self.setup.budget

    @property
    def is_sound(self) -> bool:
        """Whether the source has a meaning, so that its steps can be judged."""
        return isinstance(self.baseline, Sound)

    @property
    def input_set(self) -> InputSet:
        """The inputs that the outputs are about. They are empty if there are none."""
        return self.expectations.sets.get(self.evidence.input_set) or InputSet({}, {})

    @property
    def steps(self) -> Steps:
        """The steps that were applied."""
        return tuple(name for name in self.asked if name not in self.evidence.dropped)

    @property
    def without(self) -> Steps:
        """The steps that were switched off."""
        return tuple(name for name in self.investigation.steps if name not in self.asked)

    @property
    def source_alone(self) -> bool:
        """Whether the fault shows in the source itself. A false promise shows only after a step."""
        at_fault = self.verdict == Verdict.SOURCE_AT_FAULT
        return at_fault and not isinstance(self.reason, PromiseBroken)

    @property
    def races(self) -> bool:
        """Whether a race counts in earlier stages, which it does only if the last stage has one."""
        traced = self.evidence.traced
        return bool(traced and traced.trace.races)

    @property
    def sliced_cell(self) -> Cell | None:
        """The wrong cell whose slice explains the mistake, where the budget allows no more."""
        return next(self.wrong_cells(), None) if self.budget.explains_by_slice else None

    @property
    def traceable(self) -> bool:
        """Whether a trace can show the compiler's mistake."""
        by_slice = not self.budget.traces_whole and self.sliced_cell is not None
        return self.verdict == Verdict.MISCOMPILED and (self.evidence.trace_wrong or by_slice)

    def with_value(self, cell: Cell | None) -> WrongCell | None:
        """Returns a cell together with its value in the run, if that is wrong."""
        if not cell:
            return None
        output = self.outputs.get(cell[0])
        is_wrong = output and output.is_wrong_at(cell[1])
        is_stable = output and is_wrong and not output.undefined.flat[cell[1]]
        return WrongCell(cell, output.got.flat[cell[1]].item() if output and is_stable else None)

    def wrong_cells(self) -> Iterator[Cell]:
        """Yields the wrong cells of the run, and then those of the last stage's trace."""
        evidence = self.evidence
        if evidence.mismatch and evidence.mismatch.cell:
            yield evidence.mismatch.cell
        traced = evidence.traced.outputs if evidence.traced else {}
        for output in (*self.outputs.values(), *traced.values()):
            for flat in np.flatnonzero(output.differs):
                yield output.name, int(flat)


def steps_without(investigation: Investigation, without: Collection[str] | None) -> Steps:
    """Returns the steps that are on when some are off. By default the experiment says which."""
    plan = investigation.plan
    off = plan.inner(investigation.experiment.without if without is None else without)
    for name in off:
        if name not in investigation.steps and plan.payload is not None:
            raise unknown("step", name, investigation.steps)
    for step in plan.steps:
        if step.fixed and step.name in off:
            raise KitError(f"{step.name} cannot be switched off: without it there is no program")
    return tuple(name for name in investigation.steps if name not in off)


def judged(investigation: Investigation, job: Examine) -> Diagnosis:
    """Returns the diagnosis that one examination leads to."""
    evidence = investigation.examine(job)
    verdict, reason = decide(investigation.baseline, evidence)
    outputs = _outputs(investigation.baseline.expectations, evidence)
    return Diagnosis(investigation, job.steps, evidence, verdict, reason, outputs)


def remembered(function: Callable[[Diagnosis], T]) -> Callable[[Diagnosis], T]:
    """Keeps a function's answer in the cache."""

    @wraps(function)
    def recall(diagnosis: Diagnosis) -> T:
        key = function, diagnosis.asked
        return diagnosis.investigation.remember(key, lambda: function(diagnosis))

    return recall


def _outputs(expectations: Expectations, evidence: Evidence) -> dict[str, Comparison]:
    """Returns the run's outputs, and any input that it spoiled.

    The trace adds which cells are stale. Where nothing can be run, the outputs are the trace's.
    """
    traced = evidence.traced
    shown = traced if evidence.only_traced else evidence.ran
    if not shown:
        return {}
    in_trace = traced.outputs if traced and traced.input_set == shown.input_set else {}
    result = {}
    for name, output in shown.outputs.items():
        twin = in_trace.get(name)
        if twin and twin.undefined.shape == output.undefined.shape:
            output = replace(output, undefined=output.undefined | twin.undefined)
        if name in expectations.outputs or output.wrong:
            result[name] = output
    return result
