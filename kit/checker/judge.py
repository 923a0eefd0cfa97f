"""Compares the traces and the runs of one stage with the baseline."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from kit.backends.base import Build, Executable, NotRun, Unrunnable
from kit.checker import open_cells
from kit.checker.compare import (
    Comparisons,
    compare_run,
    compare_trace,
    excuse_rounding,
    in_source_order,
)
from kit.checker.evaluators import RunEvaluator, TraceEvaluator, best_evaluator
from kit.checker.setup import build, source_with_loops
from kit.floats import check, exact
from kit.floats.check import FloatCheck
from kit.floats.evaluator import Evaluator, Float64Copy
from kit.floats.records import Difference, Outcome, Ruling
from kit.model.baseline import Baseline, Standard
from kit.model.budget import Budget
from kit.model.comparison import Comparison, any_wrong, is_float
from kit.model.evidence import Ran, Traced
from kit.model.program import Run, Steps
from kit.nest import data_use, rounding, thresholds, widening
from kit.nest.language import Array, Body, Kernel, Unsupported
from kit.nest.threads import few_blocks, has_kernel
from kit.sandbox.messages import heartbeat
from kit.trace.record import Event, Flag, Trace
from kit.trace.tracer import Tracer


def trace_set(baseline: Baseline, number: int, tracer: Tracer) -> Trace:
    """Returns the trace on one of the baseline's sets of inputs."""
    setup, input_set = baseline.setup, baseline.expectations.sets[number]
    trace = tracer.trace(
        input_set.arrays,
        uninitialised=baseline.expectations.uninitialised,
        generated=setup.generated,
        seconds=setup.limits.seconds,
        lean=not setup.budget.keeps_details and not tracer.code.log,
    )
    heartbeat()
    outputs = in_source_order(input_set.expected, trace.outputs, lambda cells: cells.values)
    return replace(trace, outputs=outputs)


class Judge:
    """Compares what one stage gives with what is expected, one set of inputs at a time.

    `steps` are those behind the stage. `source` is the program with none, if it has been built.
    """

    def __init__(self, baseline: Baseline, steps: Steps, source: Build | None = None) -> None:
        self.steps = steps
        self.baseline = baseline
        self.setup = baseline.setup
        self.sets = baseline.expectations.sets
        self.budget = baseline.setup.budget
        self._source = source
        self._traced: Evaluator | None = None  # the stage's trace, once `load` has been called
        self._nest: Body | None = None  # of the stage, likewise
        self.is_loaded = False  # `load` has made a tracer
        self._has_faults = False  # one of its traces has shown a fault
        self._checks: dict[tuple[Evaluator, Standard], FloatCheck] = {}
        self._runners: dict[tuple[int, bool], Evaluator] = {}  # by the id of the executable
        self._rulings: dict[tuple[int, int], Ruling] = {}  # by the set, and a hash of the outputs
        self._source_runs: dict[tuple[int, bool], Ran] = {}

    def load(self, nest: Body, log: bool = False) -> "Judge":
        """Makes the stage's tracer. Raises Unsupported."""
        self._nest = nest
        if not self.budget.traces_whole:
            if not has_kernel(nest):
                raise Unsupported("its size")
            nest, length = few_blocks(nest)  # no run is to be had of a kernel so long
            if not Budget.can_trace(length):
                raise Unsupported("its size")
        self.tracer = Tracer(nest, log=log)
        self.is_loaded = True
        if self.budget.traces_whole:
            self._traced = TraceEvaluator(nest, self.setup, None if log else self.tracer)
        return self

    def trace(self, number: int, races: bool) -> Traced:
        """Traces one set. With `races`, a race counts as a mistake."""
        trace = trace_set(self.baseline, number, self.tracer)
        outputs = compare_trace(self.sets[number].expected, trace)
        if not self.budget.traces_whole:
            trace, outputs = _as_far_as_traced(self.tracer.nest, trace, outputs)
        faults = bool(trace.faults_with(races))
        self._has_faults |= faults or any((x.undefined & x.differs).any() for x in outputs.values())
        if not trace.hit_limit:
            outputs = self._settled(number, outputs, self._traced)
        wrong = faults or (not trace.hit_limit and any_wrong(outputs))
        if not self.budget.keeps_details and not self.tracer.code.log:
            trace = replace(trace, outputs={})
        return Traced(number, trace, self._worth_keeping(outputs), wrong)

    def run(self, number: int, run: Run, executable: Executable) -> Ran:
        """Judges the run of `executable` on one set, and its second call if it has one."""
        ran = self._call(number, run, executable, is_second_call=False)
        if not ran.wrong and run.second_call:
            again = self._call(number, run.second_call, executable, is_second_call=True)
            return again if again.wrong else ran
        return ran

    def source_run(self, number: int, optimised: bool = True) -> Ran:
        """Returns the untouched source's real run, held to its own trace."""
        if (number, optimised) not in self._source_runs:
            executable = self.source if optimised else self.source.unoptimised()
            run = next(executable.run([self.sets[number].arrays]))
            outputs = self._compared(number, run)
            traced = self._standard if self.baseline.expectations.is_traced else None
            outputs = self._without_rounding(number, outputs, self._runner(executable, traced))
            self._source_runs[number, optimised] = _ran(number, outputs, run)
        return self._source_runs[number, optimised]

    @cached_property
    def source(self) -> Build:
        return self._source or source_with_loops(self.setup)

    @cached_property
    def _standard(self) -> Evaluator:
        return best_evaluator(self.source, self.setup, self.baseline.expectations.is_traced)

    @cached_property
    def _standard64(self) -> Float64Copy:
        return Float64Copy(self._standard)

    def _runner(
        self, executable: Executable, traced: Evaluator | None, is_second_call: bool = False
    ) -> Evaluator:
        """Returns the one evaluator of an executable, so that its float64 copy is made once."""
        new = RunEvaluator(executable, traced, is_second_call)
        return self._runners.setdefault((id(executable), is_second_call), new)

    def _call(self, number: int, run: Run, executable: Executable, is_second_call: bool) -> Ran:
        """Judges the outputs of one call."""
        runner = self._runner(executable, self._traced, is_second_call)
        outputs = self._settled(number, self._compared(number, run), runner)
        ran = _ran(number, self._worth_keeping(outputs), run)
        return replace(ran, is_second_call=is_second_call)

    def _compared(self, number: int, run: Run) -> Comparisons:
        heartbeat()
        expected = self.sets[number].expected
        values = in_source_order(expected, run.outputs, lambda x: x)
        return {} if run.died else compare_run(expected, values)

    def _settled(
        self, number: int, outputs: Comparisons, candidate: Evaluator | None
    ) -> Comparisons:
        """Excuses the cells that the source leaves open, and those that differ by rounding."""
        if not any_wrong(outputs):
            return outputs
        input_set = self.sets[number]
        if not input_set.is_moderate:
            outputs = open_cells.without_lost_range(outputs, input_set, self._standard64)
        if not input_set.has_nan and not self.setup.plan.keeps_to_ieee:
            outputs = open_cells.without_signs_of_zeros(outputs, input_set, self._standard64)
        if input_set.has_nan:
            outputs = open_cells.without_signs_of_nans(outputs, input_set, self._standard)
        if input_set.has_nan and candidate and not self.setup.plan.keeps_to_ieee:
            outputs = open_cells.without_cancelled_infinities(
                outputs, input_set, self._standard64, candidate, self._lacks_a_test
            )
        if not self.baseline.expectations.is_traced:
            outputs = open_cells.excused(outputs, input_set, self._standard, self.source)
        if any(x.wrong and not is_float(x.expected) for x in outputs.values()):
            outputs = open_cells.without_rounding_in_bytes(outputs, self._floats_in_integers)
        outputs = self._without_rounding(number, outputs, candidate)
        has_trace = self.baseline.expectations.is_traced or self.budget.explains_by_slice
        if candidate and not has_trace:
            outputs = open_cells.without_int64_overflow(
                outputs, input_set, self._standard, candidate
            )
        if input_set.has_nan and self.baseline.expectations.is_traced and any_wrong(outputs):
            # NaN counts only in the cells where the source's own run agrees with its trace.
            try:
                source = self.source_run(number).outputs
            except NotRun:
                source = {}
            outputs = {name: x.excusing(wrong_in_source(source, x)) for name, x in outputs.items()}
        return outputs

    def _without_rounding(
        self, number: int, outputs: Comparisons, candidate: Evaluator | None
    ) -> Comparisons:
        """Puts the outputs to the float64 check. `candidate` is what computed them."""
        expectations, input_set = self.baseline.expectations, self.sets[number]
        if not expectations.has_floats:
            return outputs
        judge = None
        if candidate and input_set.standard != Standard.NONE and not self._has_faults:
            judge = partial(self._ruling, number, candidate)
        sizes = {name: expectations.ordinary_sizes.get(name, 0.0) for name in expectations.outputs}
        return excuse_rounding(outputs, input_set, sizes, self.setup.tolerance, judge)

    def _ruling(self, number: int, candidate: Evaluator, difference: Difference) -> Ruling:
        """Judges each difference once. A run mostly has the very bits of the trace before it."""
        if self._keeps_whole_numbers and exact.is_on_whole_numbers(difference):
            return Ruling(Outcome.MISTAKE, difference.cells)
        arrays = (*difference.got.values(), *difference.cells.values())
        key = number, zlib.crc32(b"".join(array.tobytes() for array in arrays))
        if key not in self._rulings:
            floats = self._float_check(candidate, self.sets[number].standard)
            self._rulings[key] = floats.judge(difference)
        return self._rulings[key]

    @cached_property
    def _keeps_whole_numbers(self) -> bool:
        """Whether both the stage and the source compute exactly on small whole numbers."""
        if not self._nest or not exact.keeps_whole_numbers(self._nest):
            return False
        with suppress(Unsupported, Unrunnable):
            source = self.source.nest()
            is_whole = exact.keeps_whole_numbers(source)
            return is_whole and exact.stays_exact(source, self.budget.accesses)
        return False

    @cached_property
    def _narrows_to_float16(self) -> bool:
        with suppress(Unsupported, Unrunnable):
            return bool(self._nest and data_use.narrows_to_float16(self.source.nest(), self._nest))
        return False

    @cached_property
    def _outlines(self) -> tuple[Body, Body] | None:
        """The outlines of the source and of the stage, if both can be had."""
        if self.budget.reads_outlines:
            with suppress(Unsupported, Unrunnable):
                return self.source.outline(), self._nest or build(self.setup, self.steps).outline()
        return None

    @cached_property
    def _floats_in_integers(self) -> dict[str, str]:
        """The integer parameters into which the source stores floats, with the floats' type."""
        return rounding.floats_in_integers(self._outlines[0]) if self._outlines else {}

    @cached_property
    def _lacks_a_test(self) -> bool:
        """Whether the stage compares no data with other data, although the source does."""
        with suppress(Unsupported, Unrunnable):
            compares = data_use.chooses_among_data
            return bool(self._nest and compares(self.source.nest()) and not compares(self._nest))
        return False

    def _float_check(self, candidate: Evaluator, standard: Standard) -> FloatCheck:
        """Returns the check of a candidate against the source, or against its exact operators."""
        if (candidate, standard) in self._checks:
            return self._checks[candidate, standard]
        held_to, policy = self._standard, check.STEP
        if standard == Standard.EXACT_OPERATORS and (
            operators := self.source.with_exact_operators()
        ):
            held_to, policy = RunEvaluator(operators), check.OPERATOR
        if self._narrows_to_float16:  # so an overflow does not come from a regrouping
            policy = replace(policy, excuses_overflow=False)
        if self._outlines:
            before, after = map(data_use.float_types, self._outlines)
            rounds = any(map(widening.still_rounds, self._outlines))
            policy = replace(policy, keeps_types=before == after, standard_rounds=rounds)
            policy = replace(policy, moves_a_tie=thresholds.moves_a_tie(*self._outlines))
            names = self.baseline.expectations.outputs
            stable, still = (frozenset(rounding.stable_outputs(x, names)) for x in self._outlines)
            policy = replace(policy, stable=stable, no_longer_stable=stable - still)
        if coarsest := self.setup.plan.coarsest_float(self.steps):
            policy = replace(check.ALGEBRA_ONLY, coarsest=coarsest)
        self._checks[candidate, standard] = FloatCheck(held_to, candidate, policy)
        return self._checks[candidate, standard]

    def _worth_keeping(self, outputs: Comparisons) -> Comparisons:
        """Drops a large input that is as it was."""
        kept = outputs if self.budget.keeps_details else self.baseline.expectations.outputs
        return {name: output for name, output in outputs.items() if name in kept or output.wrong}


def _as_far_as_traced(nest: Body, trace: Trace, outputs: Comparisons) -> tuple[Trace, Comparisons]:
    """Limits a comparison to the cells that were traced, when only a few GPU blocks were.

    With a second kernel, those cells may need blocks that were skipped, so none is compared.
    """
    is_alone = [isinstance(x, Kernel) for x in nest if has_kernel((x,))] == [True]
    incidents = tuple(x for x in trace.incidents if is_alone or x.event != Event.UNDEFINED_CHOICE)
    traced = {
        name: output.excusing(~(trace.outputs[name].has(Flag.WRITTEN) & is_alone))
        for name, output in outputs.items()
    }
    return replace(trace, incidents=incidents), traced


def _ran(number: int, outputs: Mapping[str, Comparison], run: Run) -> Ran:
    return Ran(number, outputs, run.overrun, run.died, run.emulator, run.reports)


def wrong_in_source(source: Mapping[str, Comparison], output: Comparison) -> Array:
    """Returns the cells of an output that the source's own run gets wrong."""
    twin = source.get(output.name)
    if twin and twin.differs.shape == output.differs.shape:
        return twin.differs
    return np.full(output.differs.shape, bool(twin.wrong) if twin else not source)
