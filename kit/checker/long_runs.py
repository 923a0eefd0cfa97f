"""Runs a program and its source at the longest sizes that the kit can afford.

Some mistakes need a long loop: a rounding error that builds up, an index that overflows its type,
or a test that goes the other way only for a large index. Most of them stay once they have begun,
so the longest size shows them, whatever their cause.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache
from math import prod

import numpy as np

from kit.backends.base import Build, Refused, Unrunnable
from kit.checker.inputs import kinds, scalars, usual
from kit.checker.inputs.recipes import Recipe
from kit.checker.inputs.scalars import Role
from kit.checker.quick import Outcome, QuickCheck
from kit.checker.setup import Planner, build, source_with_loops
from kit.errors import KitError
from kit.floats import measures
from kit.floats.evaluator import Arrays
from kit.floats.inquiry import GROSS
from kit.model import budget
from kit.model.baseline import Baseline, Setup
from kit.model.comparison import is_float
from kit.model.experiment import Experiment
from kit.model.program import Steps
from kit.model.variant import LongRuns, Sizes, Variant
from kit.nest import extents
from kit.nest.intervals import accesses
from kit.nest.language import Array, Body, Unsupported
from kit.nest.threads import split
from kit.sandbox.messages import heartbeat
from kit.search import Order, first_bad

# Besides the first kind: peaks at the ends of each axis, and sums that grow as fast as they can.
_MORE_KINDS = (kinds.LARGE, kinds.TENTHS, kinds.HIGHEST, kinds.LEVEL)
_STRIDE = 4  # rungs at a time, where the work cannot be counted; that is about a factor of 4
_MOST_SECONDS = 1.5  # that climb ends when a rung takes so much longer than the quickest one
_UNUSABLE = (KitError, Refused, Unrunnable, Unsupported, MemoryError)


class _Gap(IntEnum):
    """How far the compiled program's outputs are from the source's."""

    NONE = auto()  # at most a few roundings
    DRIFT = auto()  # no more than a long sum may lose
    LARGE = auto()
    UNKNOWN = auto()  # one of the two cannot be built or run at these sizes


@dataclass(frozen=True)
class _Pair:
    """The source and the compiled program at one choice of sizes."""

    setup: Setup
    given: Arrays  # the user's own inputs
    builds: tuple[Build, Build]

    def outlines(self) -> list[Body]:
        """Returns both outlines, or none if they cannot be had."""
        with suppress(Unsupported, Unrunnable):
            if self.setup.budget.reads_outlines:
                return [split(each.outline()) for each in self.builds]
        return []

    def fits(self, allowance: budget.Allowance) -> bool:
        plan = self.setup.plan
        cells = plan.inner_cells + sum(prod(each.shape) for each in plan.parameters)
        if cells > allowance.cells:
            return False
        work = max(map(accesses, self.outlines()), default=self.setup.budget.accesses)
        return work <= allowance.accesses


def screen_sizes(
    experiment: Experiment, baseline: Baseline, steps: Steps, ladder: Sequence[Sizes], traces: bool
) -> Iterator[LongRuns]:
    """Yields what the runs have shown so far. The *rungs* of `ladder` are ever longer sizes.

    With `traces`, traces take the place of runs.
    """
    rungs = _Rungs(experiment, baseline, steps, ladder, traces)
    found = LongRuns()
    for rung in rungs.to_try():
        suspects = list(found.suspects)
        if rungs.gap(rung) == _Gap.LARGE:
            first = first_bad(rung + 1, rungs.is_far_off, Order.BISECT)
            suspects.append(ladder[rung if first is None else first])
        # Only the float64 check can tell whether a drift is too much, and it needs a long sum.
        is_checkable = rung <= rungs.moderate or rungs.moderate < 0
        if is_checkable and rungs.gap(rung) in (_Gap.DRIFT, _Gap.LARGE):
            suspects.append(ladder[rung])
        found = LongRuns(tuple(suspects), ladder[rung] if rungs.agrees(rung) else found.longest)
        yield found
        if not rungs.agrees(rung):
            return


class _Rungs:
    """Compares the source and the compiled program at the rungs of a ladder, once at each."""

    def __init__(
        self,
        experiment: Experiment,
        baseline: Baseline,
        steps: Steps,
        ladder: Sequence[Sizes],
        traces: bool,
    ) -> None:
        self.planner = Planner(experiment, baseline.setup, Variant(tuple(ladder[0].items())))
        self.experiment = experiment
        self.baseline = baseline
        self.steps = steps
        self.ladder = ladder
        self.traces = traces
        self.pair = cache(self._pair)
        self.gap = cache(self._gap)
        self.moderate = self._last_within(budget.MODERATE_RUN)

    def to_try(self) -> Iterator[int]:
        """Yields the moderate rung and the longest one, as far as they are affordable.

        If the work cannot be counted, it climbs towards them for as long as the runs are quick.
        """
        setup = self.baseline.setup
        # A reference or a model's runtime may loop in Python, so its work cannot be counted.
        has_other_standard = setup.has_reference or setup.plan.is_imported
        longest = self.moderate
        has_own_steps = len(self.steps) > setup.plan.is_imported  # an import is the first step
        if has_own_steps:
            longest = self._last_within(budget.LONGEST_TRACE if self.traces else budget.LONGEST_RUN)
        if longest < 0:
            return
        chosen = {self.moderate, longest} - {-1}
        outlines = self.pair(longest).outlines()
        if outlines and not has_other_standard and not any(map(extents.has_open_length, outlines)):
            yield from sorted(chosen)
            return
        durations = []
        rung = 0
        while True:
            start = time.monotonic()
            yield rung
            durations.append(time.monotonic() - start)
            added = durations[-1] - min(durations)
            if rung == longest or added > _MOST_SECONDS:
                return
            stride = _STRIDE if added > _MOST_SECONDS / 4 else 2 * _STRIDE
            rung = min(x for x in (rung + stride, *chosen) if x > rung)

    def agrees(self, rung: int) -> bool:
        return self.gap(rung) in (_Gap.NONE, _Gap.DRIFT)

    def is_far_off(self, rung: int) -> bool | None:
        return None if self.gap(rung) == _Gap.UNKNOWN else self.gap(rung) == _Gap.LARGE

    def _pair(self, rung: int) -> _Pair:
        heartbeat()
        setup, given = self.planner.setup(self.ladder[rung])
        return _Pair(setup, given, (source_with_loops(setup), build(setup, self.steps)))

    def _last_within(self, allowance: budget.Allowance) -> int:
        """Returns the last rung that fits an allowance, or −1."""

        def is_beyond(rung: int) -> bool:
            if max(self.ladder[rung].values()) > allowance.length:
                return True
            with suppress(*_UNUSABLE):
                # To plan a model is to run it, so what is plainly too large is not planned.
                if rung > 1 and self._likely_cells(rung) > 2 * allowance.cells:
                    return True
                return not self.pair(rung).fits(allowance)
            return True

        first = first_bad(len(self.ladder), is_beyond, Order.BISECT)
        return (len(self.ladder) if first is None else first) - 1

    def _likely_cells(self, rung: int) -> float:
        """Returns the parameters' cells at a rung, if each axis grows as in the first two rungs."""
        first, second, this = (sum(self.ladder[k].values()) for k in (0, 1, rung))
        progress = (this - first) / (second - first)
        pairs = zip(*(self.pair(k).setup.plan.parameters for k in (0, 1)), strict=True)
        shapes = [(np.array(short.shape), np.array(long.shape)) for short, long in pairs]
        return float(sum(np.prod(short + (long - short) * progress) for short, long in shapes))

    def _gap(self, rung: int) -> _Gap:
        """Returns the largest gap on any set that the source can take."""
        heartbeat("trying long sizes")
        gaps = []
        with suppress(*_UNUSABLE):
            baseline = replace(self.baseline, setup=self.pair(rung).setup)
            check = QuickCheck(self.experiment, baseline, self.steps, self.traces)
            may_drift = rung <= self.moderate or self.moderate < 0
            may_drift = may_drift or self.gap(self.moderate) == _Gap.DRIFT
            for outcome in check.outcomes(self._recipes(rung, check.roles)):
                gaps.append(_gap_in(outcome, may_drift))
        return max(gaps, default=_Gap.UNKNOWN)

    def _recipes(self, rung: int, roles: Mapping[str, Role]) -> list[Recipe]:
        """Returns the sets to run. Beyond the moderate rung, only one kind is affordable."""
        pair = self.pair(rung)
        first = usual.first_kind(pair.setup)
        more = usual.suitable(pair.setup, _MORE_KINDS) if rung <= self.moderate else []
        recipes = [Recipe((kind,), pair.given, keeps_options=True) for kind in (first, *more)]
        if lengths := scalars.as_long_as_arrays(pair.setup, roles):
            recipes.append(Recipe((first,), {**pair.given, **lengths}, keeps_options=True))
        return recipes


def _gap_in(outcome: Outcome, may_drift: bool) -> _Gap:
    """Returns the gap on one set. Unless it `may_drift`, more than a few roundings is LARGE."""
    if not outcome.differs(_tolerance):
        return _Gap.NONE
    terms = max((each.size for each in outcome.inputs.values()), default=0)
    has_floats = any(map(is_float, outcome.inputs.values()))

    def drifting(values: Array) -> Array:
        if has_floats and not is_float(values):  # a rounding may have tipped a cast
            return np.ones(values.shape)
        return _tolerance(values, drift=2 * measures.serial_drift(terms))

    return _Gap.DRIFT if may_drift and not outcome.differs(drifting) else _Gap.LARGE


def _tolerance(values: Array, drift: float = 0) -> Array:
    """Returns each cell's allowed error: a few roundings plus `drift`, times its scale.

    In float16 every long sum drifts, so only a gross difference counts.
    """
    if values.dtype == np.float16:
        return GROSS * measures.scale(values) + np.finfo(np.float16).tiny
    rounding = measures.roundings(values.dtype) * measures.epsilon(values.dtype)
    return (rounding + drift) * measures.scale(values)
