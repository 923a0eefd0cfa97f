"""Tries a program on more sets of inputs than a baseline has room for.

These sets are run and thrown away, with no trace and no float64 check. So a difference is only a
suspicion, and the usual pipeline then judges the sets on which there was one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kit.backends.base import Build, Executable, Refused, Unrunnable
from kit.checker import worker
from kit.checker.evaluators import ReferenceEvaluator, runs_apart
from kit.checker.inputs import scalars, screened
from kit.checker.inputs.kinds import Range
from kit.checker.inputs.recipes import Recipe
from kit.checker.setup import build, source_with_loops
from kit.floats.evaluator import Arrays
from kit.floats.measures import likely_sum_limit, rough_tolerance
from kit.model.baseline import Baseline, Expectations, Setup
from kit.model.comparison import agree
from kit.model.experiment import Experiment
from kit.model.program import Run, Steps
from kit.nest import opaque
from kit.nest.language import Array, Unsupported
from kit.sandbox.messages import heartbeat

_WIDEST_INDEX = 2**31  # integers that spanned more than this in the baseline are no indices


def screen(
    experiment: Experiment, baseline: Baseline, steps: Steps, edges: Sequence[int]
) -> Iterator[tuple[str, ...]]:
    """Yields the names of the suspicious sets so far, after each batch of runs."""
    budget = baseline.setup.budget
    with suppress(Refused, Unrunnable):
        runs = _Screen(experiment, baseline, steps)
        every = runs.recipes(edges)[: budget.screened_sets]
        suspects: tuple[str, ...] = ()
        for start in range(0, len(every), budget.sets_at_once):
            heartbeat(f"trying more kinds of values, set {start + 1} of {len(every)}")
            suspects += tuple(runs.suspects(every[start : start + budget.sets_at_once]))
            yield suspects


class _Screen:
    """The compiled program, and all that it can be compared with."""

    def __init__(self, experiment: Experiment, baseline: Baseline, steps: Steps) -> None:
        self.setup = setup = baseline.setup
        self.expectations = baseline.expectations
        source = source_with_loops(setup)
        self.roles = roles(baseline, source)
        self.source = source.with_required_passes() or source
        self.program = build(setup, steps)
        self.source.compile()
        self.program.compile()
        self.runtimes = build(setup, ()).model_reference() if setup.plan.is_imported else None
        self.reference = None
        if setup.has_reference:
            self.reference = ReferenceEvaluator(worker.load(experiment), self.expectations.outputs)

    def recipes(self, edges: Sequence[int]) -> list[Recipe]:
        """Returns the sets to run. What the kit did not choose is as in the baseline."""
        expectations = self.expectations
        *_, last = expectations.sets.values()
        chosen = self.setup.generated - expectations.uninitialised
        given = {name: values for name, values in last.arrays.items() if name not in chosen}
        limits = integer_limits(expectations)
        every = screened.for_program(self.setup, given, expectations.constants, edges)
        return [replace(recipe, limits=limits) for recipe in every]

    def suspects(self, batch: Sequence[Recipe]) -> Iterator[str]:
        """Yields the name of each set on which something differs from the source's run."""
        sets = [recipe.arrays(self.setup, self.roles) for recipe in batch]
        before, after = _runs(self.source, sets), _runs(self.program, sets)
        for recipe, arrays, old, new in zip(batch, sets, before, after, strict=True):
            heartbeat()
            if old.died or old.overrun:
                continue  # the source cannot take these values
            is_changed = (
                new.died or new.overrun or _differ_roughly(old.outputs, new.outputs, arrays)
            )
            if is_changed or self._is_unexpected(recipe, arrays, old):
                yield recipe.name

    def _is_unexpected(self, recipe: Recipe, arrays: dict[str, Array], source: Run) -> bool:
        """Whether the source's run differs from `reference()`, or from a model's runtimes."""
        if self.reference and not recipe.ranges & {Range.NAN, Range.OFFSET}:
            return _differ_roughly(self.reference.evaluate(arrays) or {}, source.outputs, arrays)
        if self.runtimes:
            input_set = recipe.input_set(arrays, self.setup.generated)
            return bool(self.runtimes.check(input_set, self.setup).nodes.first)
        return False


def roles(baseline: Baseline, source: Build) -> dict[str, scalars.Role]:
    """Returns the role of each scalar that the kit may vary, and of each array of lengths."""
    setup = baseline.setup
    if baseline.expectations.is_traced or _shows_all_accesses(source, setup):
        return scalars.roles(source.outline(), setup)
    return scalars.untraced_roles(source, setup)


def _shows_all_accesses(source: Build, setup: Setup) -> bool:
    """Whether a trace of an untraced source's addresses can find a length unsafe."""
    with suppress(Unsupported, Unrunnable):
        return setup.budget.traces_whole and not opaque.has_effects(source.outline())
    return False


def integer_limits(expectations: Expectations) -> dict[str, tuple[int, int]]:
    """Returns the range that each narrow input kept to in the baseline, as an index must."""
    sets = list(expectations.sets.values())
    limits = {}
    for name, values in sets[0].arrays.items():
        if values.dtype.kind in "iu" and values.size:
            low = min(int(each.arrays[name].min()) for each in sets)
            high = max(int(each.arrays[name].max()) for each in sets)
            if high - low < _WIDEST_INDEX:
                limits[name] = low, high
    return limits


def _runs(executable: Executable, sets: Sequence[Arrays]) -> list[Run]:
    """Returns a run for each set, even if some of them kill their process."""
    runs: list[Run] = []
    while len(runs) < len(sets):
        heartbeat()
        runs += runs_apart(executable, sets[len(runs) :]) or [Run({}, died="it was killed")]
    return runs


def _differ_roughly(expected: Arrays, got: Arrays, inputs: Arrays) -> bool:
    """Whether some cell differs by more than plain rounding."""
    return differ(expected, got, lambda x: rough_tolerance(x, likely_sum_limit(inputs.values())))


def differ(expected: Arrays, got: Arrays, tolerance: Callable[[Array], Array]) -> bool:
    """Whether some cell differs by more than the `tolerance` for the values expected."""
    for name, values in expected.items():
        if name not in got or got[name].size != values.size:
            return True
        if got[name] is values:  # an input that neither has changed
            continue
        other = got[name].reshape(values.shape)
        if not agree(values, other).all() and not agree(values, other, tolerance(values)).all():
            return True
    return False
