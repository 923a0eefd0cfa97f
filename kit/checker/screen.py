"""Tries a program quickly on more sets of inputs than a baseline has room for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from kit.backends.base import Refused, Unrunnable
from kit.checker.inputs import screened
from kit.checker.inputs.recipes import Recipe
from kit.checker.quick import QuickCheck
from kit.floats.measures import likely_sum_limit, rough_tolerance
from kit.model.baseline import Baseline
from kit.model.experiment import Experiment
from kit.model.program import Steps
from kit.model.variant import InputHints
from kit.nest.language import Unsupported
from kit.sandbox.messages import heartbeat


def screen(
    experiment: Experiment, baseline: Baseline, steps: Steps, hints: InputHints, traces: bool
) -> Iterator[tuple[str, ...]]:
    """Yields the names of the suspicious sets so far, after each batch of runs.

    With `traces`, traces take the place of runs.
    """
    budget = baseline.setup.budget
    with suppress(Refused, Unrunnable, Unsupported):
        check = QuickCheck(experiment, baseline, steps, traces)
        every = _recipes(baseline, hints)[: budget.screened_sets(traces)]
        suspects: list[str] = []
        for start in range(0, len(every), budget.sets_at_once):
            heartbeat(f"trying more kinds of values, set {start + 1} of {len(every)}")
            for outcome in check.outcomes(every[start : start + budget.sets_at_once]):
                terms = likely_sum_limit(outcome.inputs.values())
                if outcome.differs(partial(rough_tolerance, terms=terms)):
                    suspects.append(outcome.recipe.name)
            yield tuple(suspects)


def _recipes(baseline: Baseline, hints: InputHints) -> list[Recipe]:
    """Returns the sets to run. What the kit did not choose is as in the baseline."""
    setup, expectations = baseline.setup, baseline.expectations
    *_, last = expectations.sets.values()
    chosen = setup.generated - expectations.uninitialised
    given = {name: values for name, values in last.arrays.items() if name not in chosen}
    return screened.for_program(setup, given, expectations.constants, hints)
