"""Compares a compiled program quickly: by plain runs, with no baseline and no float64 check.

A difference here is only a suspicion, which the usual pipeline then judges. screen.py tries more
values in this way, and long_runs.py longer sizes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kit.backends.base import Build, Executable, Unrunnable
from kit.checker import worker
from kit.checker.addresses import AddressTracer
from kit.checker.evaluators import ReferenceEvaluator, TraceEvaluator, runs_apart
from kit.checker.inputs import scalars
from kit.checker.inputs.kinds import Range
from kit.checker.inputs.recipes import Recipe
from kit.checker.setup import build, source_with_loops
from kit.floats.evaluator import Arrays, Evaluator
from kit.model.baseline import Baseline, Expectations, Setup
from kit.model.comparison import agree, is_float
from kit.model.experiment import Experiment
from kit.model.program import Run, Steps
from kit.nest import opaque
from kit.nest.language import Array, Unsupported
from kit.sandbox.messages import heartbeat
from kit.trace.record import Event

Tolerance = Callable[[Array], Array]  # how far each of some expected values may be off
_WIDEST_INDEX = 2**31  # integers that spanned more than this in the baseline are no indices


@dataclass(frozen=True)
class Outcome:
    """What the programs gave on one set of inputs that the source can take."""

    recipe: Recipe
    inputs: Arrays
    pairs: Sequence[tuple[Arrays, Arrays]]  # the outputs that were expected, and those that came
    has_failed: bool  # the compiled program died, or a model's runtimes disagree with its import

    def differs(self, tolerance: Tolerance) -> bool:
        return self.has_failed or any(_differ(*pair, tolerance) for pair in self.pairs)


class QuickCheck:
    """Holds the compiled program to the source, and the source to the other standards.

    Those are `reference()` and a model's runtimes. With `traces`, traces take the place of runs.
    It raises Refused, Unrunnable or Unsupported if a program cannot be had.
    """

    def __init__(
        self, experiment: Experiment, baseline: Baseline, steps: Steps, traces: bool
    ) -> None:
        self.setup = setup = baseline.setup
        source, program = source_with_loops(setup), build(setup, steps)
        self._source = source
        self._is_safe: dict[object, bool] = {}  # by the lengths and offsets
        self.roles = _roles(baseline, source)
        self.limits = _integer_limits(baseline.expectations)
        if traces:
            self._source_runs = partial(_traces, TraceEvaluator(source.nest(), setup))
            self._compiled_runs = partial(_traces, TraceEvaluator(program.final_nest(), setup))
        else:
            executable = source.with_required_passes() or source
            executable.compile()
            program.compile()
            self._source_runs = partial(_runs, executable)
            self._compiled_runs = partial(_runs, program)
        self._runtimes = build(setup, ()).model_reference() if setup.plan.is_imported else None
        self._reference = None
        if setup.has_reference:
            outputs = baseline.expectations.outputs
            self._reference = ReferenceEvaluator(worker.load(experiment), outputs)

    def outcomes(self, recipes: Sequence[Recipe]) -> Iterator[Outcome]:
        """Yields an outcome for each set, except for those that the source cannot take."""
        sets = [
            replace(each, limits=self.limits).arrays(self.setup, self.roles) for each in recipes
        ]
        safe = [k for k, arrays in enumerate(sets) if self._stays_inside(arrays)]
        before = dict(zip(safe, self._source_runs([sets[k] for k in safe]), strict=True))
        usable = [k for k, run in before.items() if not run.died and not run.overrun]
        after = self._compiled_runs([sets[k] for k in usable])
        for position, new in zip(usable, after, strict=True):
            heartbeat()
            recipe, inputs, old = recipes[position], sets[position], before[position]
            pairs = [(old.outputs, new.outputs)]
            has_failed = bool(new.died or new.overrun)
            if self._reference and not recipe.ranges & {Range.NAN, Range.OFFSET}:
                pairs.append((self._reference.evaluate(inputs) or {}, old.outputs))
            elif self._runtimes:
                input_set = recipe.input_set(inputs, self.setup.generated)
                has_failed |= bool(self._runtimes.check(input_set, self.setup).nodes.first)
            yield Outcome(recipe, inputs, pairs, has_failed)

    def _stays_inside(self, arrays: Arrays) -> bool:
        """Whether the source keeps within its buffers, with the lengths and offsets of a set.

        A run far outside them may damage its process so that it hangs.
        """
        names = (name for name, role in self.roles.items() if role != scalars.Role.DATA)
        key = tuple(np.asarray(arrays[name]).tobytes() for name in names)
        if not key:
            return True
        if key not in self._is_safe:
            faults = self._addresses.trace(arrays).faults if self._addresses else ()
            self._is_safe[key] = all(fault.event != Event.OUTSIDE for fault in faults)
        return self._is_safe[key]

    @cached_property
    def _addresses(self) -> AddressTracer | None:
        return AddressTracer.of(self._source.outline, self.setup, is_source=True)


def _roles(baseline: Baseline, source: Build) -> dict[str, scalars.Role]:
    """Returns the role of each scalar that the kit may vary, and of each array of lengths."""
    setup = baseline.setup
    if baseline.expectations.is_traced or _shows_all_accesses(source, setup):
        return scalars.roles(source.outline(), setup)
    return scalars.untraced_roles(source, setup)


def _shows_all_accesses(source: Build, setup: Setup) -> bool:
    """Whether its addresses can be traced, so that a length that is too large would be caught."""
    with suppress(Unsupported, Unrunnable):
        return setup.budget.traces_whole and not opaque.has_effects(source.outline())
    return False


def _integer_limits(expectations: Expectations) -> dict[str, tuple[int, int]]:
    """Returns the baseline's lowest and highest value of each input that may be an index."""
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


def _traces(evaluator: Evaluator, sets: Sequence[Arrays]) -> list[Run]:
    """Returns the outputs of a trace of each set, in the form of a run."""
    outputs = map(evaluator.evaluate, sets)
    return [Run({}, died="it faults") if x is None else Run(dict(x)) for x in outputs]


def _differ(expected: Arrays, got: Arrays, tolerance: Tolerance) -> bool:
    """Whether some cell differs by more than the `tolerance` for the values expected."""
    for name, values in expected.items():
        if name not in got or got[name].size != values.size:
            return True
        if got[name] is values:  # an input that neither has changed
            continue
        other = got[name].reshape(values.shape)
        if not agree(values, other).all() and not _is_within(values, other, tolerance(values)):
            return True
    return False


def _is_within(expected: Array, got: Array, allowed: Array) -> bool:
    if is_float(expected) or is_float(got):
        return bool(agree(expected, got, allowed).all())
    return bool((abs(expected.astype("i8") - got.astype("i8")).view("u8") <= allowed).all())
