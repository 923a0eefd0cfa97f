"""The source's own trace says what is right. It also shows the source's faults."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from kit.backends.base import Build
from kit.backends.poison import poison
from kit.checker import preconditions, promises
from kit.checker.compare import undefined
from kit.checker.evaluators import TraceEvaluator
from kit.checker.inputs import scalars, usual
from kit.checker.inputs.recipes import Recipe
from kit.checker.oracles.base import (
    Answer,
    Faulty,
    Inconclusive,
    Oracle,
    UnsuitableInputs,
    ranges_of,
)
from kit.floats.evaluator import Evaluator
from kit.model.baseline import Expectations, InputSet, Setup
from kit.model.cells import compact
from kit.model.comparison import Expected
from kit.model.notes import LeftOpen, LeftUnwritten, Note, Opening
from kit.model.program import Plan
from kit.model.reasons import FaultsOnChosenInputs, NoSuitableInputs, Phase, PromiseBroken, Stopped
from kit.nest import data_use, thresholds, widening
from kit.nest.language import Array, Unsupported
from kit.nest.outputs import OutputKind
from kit.sandbox.messages import heartbeat
from kit.trace.record import RACES, Event, Flag, Trace
from kit.trace.tracer import Tracer

_PATIENCE = 50  # times the first trace's time, for inputs on which a loop need never end


class TraceOracle(Oracle):
    """Raises Unsupported if the source cannot be traced."""

    def __init__(self, setup: Setup, source: Build, given: Mapping[str, Array]) -> None:
        super().__init__(setup, source, given)
        if not setup.budget.traces_whole:
            raise Unsupported("its size")
        self.tracer = Tracer(source.nest(), oracle=True)
        self.seconds = setup.limits.source_seconds or setup.limits.seconds
        self.brought_into_range: set[str] = set()
        self.overwritten = set(setup.generated)  # so far, always filled and never read
        self.input_dependent: set[str] = set()  # outputs that are made from the kit's own values
        self.first_arrays = usual.for_program(setup, given, ())[0].arrays(setup)
        self.first = self._suited(self.first_arrays)[1]
        self.note_outputs(self._written(self.first))
        self.varying = scalars.roles(self.tracer.nest, setup)
        self.path_depends_on_inputs = bool(self.first.path_flags & Flag.GENERATED)
        self.orders = promises.OtherOrders(setup, source, self.evaluator)

    @cached_property
    def evaluator(self) -> Evaluator:
        return TraceEvaluator(self.tracer.nest, self.setup, self.tracer)

    def constants(self) -> Sequence[float]:
        return thresholds.find(self.tracer.nest)

    def choices(self) -> int:
        if not data_use.chooses_among_data(self.tracer.nest):
            return 0
        outputs = (self.first.outputs[name].values for name in self._written(self.first))
        return sum(values.size for values in outputs if values.dtype.kind in "biu")

    def is_nonlinear(self) -> bool:
        nest = self.tracer.nest
        return data_use.makes_choices(nest) or data_use.divides_floats(nest)

    def has_floats(self, input_set: InputSet) -> bool:
        return super().has_floats(input_set) or widening.has_floats(self.tracer.nest)

    def most_terms(self, input_set: InputSet) -> int:
        if data_use.accumulates(self.tracer.nest):
            return super().most_terms(input_set)
        written = sum(self.first.outputs[name].values.size for name in self._written(self.first))
        return self.first.duration // max(written, 1)

    @cached_property
    def always_overflows(self) -> dict[str, Array]:
        """The cells that are left open both on the first inputs and when all inputs are 1.

        The kit's values are then not to blame: it is an index that overflows, say.
        """
        first = {name: cells.has(Flag.UNSPECIFIED) for name, cells in self.first.outputs.items()}
        if not any(map(np.any, first.values())) or data_use.leaves_a_choice(self.tracer.nest):
            return {}
        arrays = [name for name in self.setup.generated if self.first_arrays[name].ndim]
        chosen = arrays + [scalar.name for scalar in scalars.free(self.setup)]
        ones = {name: np.ones_like(self.first_arrays[name]) for name in chosen}
        on_ones = self.trace(self.first_arrays | ones).outputs
        return {
            name: first[name] & cells.has(Flag.UNSPECIFIED)
            for name, cells in on_ones.items()
            if name in first and first[name].shape == cells.values.shape
        }

    def unread(self) -> frozenset[str]:
        return self.uninitialised | self.overwritten

    def expect(self, recipe: Recipe) -> Answer:
        if self.first.hit_limit:
            return self._stopped(self.first)
        if not recipe.is_required or (self.path_depends_on_inputs and self.varying):
            self.seconds = min(self.seconds, 1 + _PATIENCE * self.first.seconds)
        arrays, trace = self._inputs(recipe)
        if trace.hit_limit:
            return self._stopped(trace) if recipe.is_required else UnsuitableInputs()
        if trace.races and not self._race_survives_lowering(arrays):
            trace = replace(
                trace, incidents=tuple(x for x in trace.incidents if x.event not in RACES)
            )
        self._learn_from(trace)
        found = self.input_set(
            recipe, arrays, expected_from(self.setup.plan, trace, arrays, self.outputs)
        )

        is_broken = bool(trace.faults) or any(x.undefined.any() for x in found.expected.values())
        if is_broken and (excuse := self._blame_on_inputs(trace, recipe, found)):
            return excuse
        if trace.path_flags & Flag.UNSPECIFIED:
            return UnsuitableInputs()  # a value that is left open chose its path
        if is_broken:
            only_promises = all(fault.event in promises.EVENTS for fault in trace.faults)
            promise = promises.first_false(trace) if only_promises else None
            return Faulty(found, PromiseBroken(promise) if promise else None)
        found = replace(found, notes=tuple(_left_open(trace, self.outputs)))
        if found.has_nan:
            return found
        found, broken = self.orders.tried_on(found, self.outputs, self.trace)
        return Faulty(found, PromiseBroken(broken)) if broken else found

    def expectations(self, sets: Sequence[InputSet]) -> Expectations:
        unread = self.unread()
        poisoned = [replace(each, arrays=_poisoned(each.arrays, unread)) for each in sets]
        return Expectations(
            dict(enumerate(poisoned)),
            self.outputs,
            uninitialised=unread,
            trace_seconds=self.first.seconds,
            input_dependent=frozenset(self.input_dependent),
            may_saturate=bool(self.input_dependent) and data_use.may_saturate(self.tracer.nest),
            notes=(*self._unwritten(), *ranges_of(self.brought_into_range, sets), *self.notes),
        )

    def trace(self, arrays: Mapping[str, Array], tracer: Tracer | None = None) -> Trace:
        heartbeat()
        # Only the source is held to the sizes it asks for: lowering may ask for more than it uses.
        return (tracer or self.tracer).trace(
            arrays,
            uninitialised=self.uninitialised,
            generated=self.setup.generated,
            seconds=self.seconds,
            most_bytes=self.setup.limits.bytes,
            lean=True,
        )

    def _suited(self, arrays: dict[str, Array]) -> tuple[dict[str, Array], Trace]:
        return preconditions.met(self.setup, self.uninitialised, arrays, self.tracer, self.trace)

    def _inputs(self, recipe: Recipe) -> tuple[dict[str, Array], Trace]:
        """Returns a set with its trace, changed where that keeps the source from faulting."""
        drawn = recipe.arrays(self.setup, self.varying)
        arrays, trace = self._suited(drawn)
        by_our_values = any(
            self.path_depends_on_inputs or fault.state & Flag.GENERATED for fault in trace.faults
        )
        if self.varying and (trace.hit_limit or by_our_values):
            drawn = recipe.arrays(self.setup)
            arrays, trace = self._suited(drawn)
        self.brought_into_range |= {name for name in arrays if arrays[name] is not drawn[name]}
        return arrays, trace

    def _learn_from(self, trace: Trace) -> None:
        """Notes which outputs there are, and which parameters are only written."""
        self.note_outputs(self._written(trace))
        read = {x.name for x in trace.blocks if x.kind == "argument" and x.read_initial}
        filled = {name for name, cells in trace.outputs.items() if cells.has(Flag.WRITTEN).all()}
        self.overwritten &= filled - read
        for name in self._written(trace):
            cells = trace.outputs[name]
            if (cells.has(Flag.GENERATED) & cells.has(Flag.WRITTEN)).any():
                self.input_dependent.add(name)

    def _blame_on_inputs(
        self, trace: Trace, recipe: Recipe, found: InputSet
    ) -> UnsuitableInputs | Inconclusive | None:
        """Returns the answer for a fault that may be the kit's own doing, or else None."""
        if found.has_nan:
            return UnsuitableInputs()
        fault = next(iter(trace.faults), None)
        by_our_values = bool((fault.state if fault else trace.path_flags) & Flag.GENERATED)
        if fault in preconditions.unmet(trace) and (by_our_values or self.setup.guessed):
            return UnsuitableInputs(NoSuitableInputs(trace))
        if not by_our_values:
            return None
        if self.setup.plan.is_graph:  # an operator's indices and divisors are its preconditions
            return UnsuitableInputs(NoSuitableInputs(trace))
        return (
            Inconclusive(FaultsOnChosenInputs(trace)) if recipe.is_required else UnsuitableInputs()
        )

    def _stopped(self, trace: Trace) -> Inconclusive:
        stopped = Stopped(
            Phase.STUDYING_SOURCE,
            trace.stopped,
            self.setup.limits,
            path_depends_on_chosen_inputs=bool(trace.path_flags & Flag.GENERATED),
        )
        return Inconclusive(stopped, is_final=True)

    @cached_property
    def _last_stage(self) -> Tracer | None:
        try:
            return Tracer(self.source.final_nest())
        except Unsupported:
            return None

    def _race_survives_lowering(self, arrays: Mapping[str, Array]) -> bool:
        """Whether the last stage races too. Lowering may give each iteration its own buffer."""
        return bool(self._last_stage and self.trace(arrays, self._last_stage).races)

    def _written(self, trace: Trace) -> list[str]:
        """Returns the outputs: prints, results, and the parameters that the source writes."""
        return [
            name
            for name, cells in trace.outputs.items()
            if self.setup.plan.kind(name) != OutputKind.PARAMETER or cells.has(Flag.WRITTEN).any()
        ]

    def _unwritten(self) -> Iterator[Note]:
        for name in [] if self.first.stopped or self.first.faults else self._written(self.first):
            is_parameter = self.setup.plan.kind(name) == OutputKind.PARAMETER
            filled = self.first.outputs[name].has(Flag.WRITTEN if is_parameter else Flag.PRESENT)
            if left := int((~filled).sum()):
                yield LeftUnwritten(name, left, filled.size)


def expected_from(
    plan: Plan, trace: Trace, arrays: Mapping[str, Array], outputs: Collection[str]
) -> dict[str, Expected]:
    """Returns what a trace says of each output, and of each input, which should not change."""
    expected = {}
    for name, cells in trace.outputs.items():
        untouched = ~cells.has(Flag.PRESENT | Flag.UNDEFINED | Flag.WRITTEN)
        # An output may be left partly unwritten, but it may not be printed so.
        left_alone = untouched & (plan.kind(name) != OutputKind.PRINT)
        is_open = cells.has(Flag.UNSPECIFIED) & ~undefined(cells)
        expected[name] = Expected(
            cells.values if name in outputs else arrays[name],
            unspecified=compact(is_open | left_alone),
            undefined=compact(undefined(cells) & ~left_alone),
            unwritten=compact(left_alone),
            signed_zeros=plan.keeps_to_ieee,
            unordered=name in trace.unordered,
            exact_type=plan.is_graph,
        )
    return expected


def _left_open(trace: Trace, outputs: Collection[str]) -> Iterator[Note]:
    """Yields a note for each output with cells for which the language allows several results."""
    for name in (name for name in outputs if name in trace.outputs):
        cells = trace.outputs[name]
        if count := int(cells.has(Flag.UNSPECIFIED).sum()):
            why = Opening.UNDEFINED_RESULT if trace.first(Event.POISON) else Opening.LANGUAGE
            yield LeftOpen(name, count, cells.values.size, why)


def _poisoned(arrays: dict[str, Array], names: frozenset[str]) -> dict[str, Array]:
    return arrays | {
        name: np.broadcast_to(poison((), arrays[name].dtype.name), arrays[name].shape)
        for name in names
    }
