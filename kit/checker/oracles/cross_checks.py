"""Holds what an oracle says of the source to two other standards, whichever the oracle is.

One is the definition of each operator, which does not ask for a narrow accumulator. The other is
the user's `reference()`.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from kit.backends.base import NotRun
from kit.backends.poison import poison
from kit.checker import open_cells, slices
from kit.checker.compare import Comparisons, compare_run, excuse_rounding
from kit.checker.evaluators import ReferenceEvaluator, RunEvaluator
from kit.checker.oracles.base import Faulty, Oracle
from kit.checker.oracles.traces import TraceOracle
from kit.errors import KitError
from kit.floats import check
from kit.floats.check import FloatCheck
from kit.floats.measures import distance, epsilon, finite, rough_tolerance
from kit.floats.records import Policy
from kit.model.baseline import InputSet, Sound, Standard
from kit.model.cells import compare
from kit.model.comparison import Comparison, Expected, any_wrong, is_float
from kit.model.notes import Note, ReferenceDiffersOnNan, ShapeOfReference
from kit.model.reasons import Plain, PromiseBroken
from kit.model.script import Functions
from kit.nest.language import Array, Unsupported

_USUAL_ROUNDINGS = 32  # that a hand-written source may lose, besides one for each term of a sum


class OperatorCheck:
    """Compares a graph's kernels with its operators, each computed exactly and rounded once."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        exact = oracle.source.with_exact_operators()
        self.exact = RunEvaluator(exact) if exact else None
        self.floats = (
            FloatCheck(self.exact, oracle.evaluator, check.OPERATOR) if self.exact else None
        )

    def applied_to(self, found: InputSet, ordinary: Mapping[str, float]) -> InputSet:
        """Returns the set with the exact operators' results as the expected values.

        Larger inputs are left out: a float16 kernel may then overflow where its result would not.
        """
        if not self.exact or not self.floats or not found.is_moderate:
            return found
        exact = self.exact.evaluate(found.arrays) or {}
        own = {name: found.expected[name] for name in self.oracle.outputs if name in exact}
        if not own or any(exact[name].shape != due.values.shape for name, due in own.items()):
            return found
        asked = {name: replace(due, values=exact[name]) for name, due in own.items()}
        strict = replace(found, expected=found.expected | asked, standard=Standard.EXACT_OPERATORS)
        compared = {name: compare(name, asked[name], due.values, None) for name, due in own.items()}
        if any_wrong(excuse_rounding(compared, strict, ordinary, None, self.floats.judge)):
            return strict
        met = {name: replace(asked[name], of_source=due.values) for name, due in own.items()}
        return replace(found, expected=found.expected | met)


class ReferenceCheck:
    """Compares the source with the user's `reference()`."""

    def __init__(self, oracle: Oracle, functions: Functions) -> None:
        self.oracle = oracle
        self.functions = functions
        self.floats: FloatCheck | None = None
        if isinstance(oracle, TraceOracle) and not oracle.first.hit_limit:
            made = self._reference.call(oracle.first_arrays)
            # A reference that does not take an output claims that its old contents do not matter.
            taken = functions.names("reference")
            oracle.uninitialised = oracle.setup.generated & (made.keys() - taken)
            oracle.note_outputs(list(made))

    @cached_property
    def _reference(self) -> ReferenceEvaluator:
        return ReferenceEvaluator(self.functions, self.oracle.outputs)

    def applied_to(self, found: InputSet, ordinary: Mapping[str, float]) -> InputSet | Faulty:
        """Returns the set as it is if the source meets the reference, and otherwise the fault."""
        if found.has_nan:  # languages differ on NaN, as TVM's max and NumPy's do
            with suppress(KitError):
                compared = self._compared(found, self._asked(found), ordinary)
                if names := tuple(name for name, output in compared.items() if output.wrong):
                    self.oracle.notes.append(ReferenceDiffersOnNan(names))
            return found
        asked = self._asked(found)
        compared = self._compared(found, asked, ordinary)
        if any_wrong(compared) and not isinstance(self.oracle, TraceOracle):
            compared = open_cells.without_overflow(compared, found, self.oracle.source)
        if not any_wrong(compared):
            return found
        return self._blamed(found, asked, compared)

    def with_fault(self, fault: Faulty, ordinary: Mapping[str, float]) -> Faulty:
        """Returns a fault of the source with the reference's values as the expected ones."""
        found = fault.input_set
        if not found:
            return fault
        asked = self._asked(found)
        is_promise = isinstance(fault.reason, PromiseBroken)
        has_values = not any(due.undefined.any() for due in found.expected.values())
        if is_promise and not (has_values and any_wrong(self._compared(found, asked, ordinary))):
            return fault  # what the steps made of it is held to the source
        self.oracle.notes += _misshapen(found, asked)
        shown = replace(found, expected=found.expected | asked, standard=Standard.NONE)
        return Faulty(shown, None if is_promise else fault.reason)

    def _asked(self, found: InputSet) -> dict[str, Expected]:
        """Returns what the reference asks of each output that it names."""
        given = self._reference.call(found.arrays)
        self.oracle.note_outputs(list(given))
        # The kit's large inputs may make a plain formula overflow, where a careful one does not.
        may_overflow = bool(found.generated) and self._reference.left_its_range
        asked = {}
        for name, values in given.items():
            own = found.expected.get(name)
            asked[name] = due = Expected.exactly(_like(name, values, own.values) if own else values)
            if not own or own.values.shape != due.values.shape:
                continue  # too few rows are the kernel's fault
            skipped = np.asarray(may_overflow & ~np.isfinite(due.values))
            # On the user's own inputs, a value that is left open does not meet a fixed one.
            if found.generated:
                skipped = skipped | self._opened_by_inputs(name, own)
            asked[name] = replace(due, unspecified=skipped)
        return asked

    def _opened_by_inputs(self, name: str, own: Expected) -> Array:
        """Returns the cells that the source writes, and leaves open only on the kit's inputs."""
        cells = own.unspecified if own.unwritten is None else own.unspecified & ~own.unwritten
        if isinstance(self.oracle, TraceOracle) and cells.any():
            always = self.oracle.always_overflows.get(name)
            if always is not None and always.shape == cells.shape:
                return np.asarray(cells & ~always)
        return cells

    def _compared(
        self, found: InputSet, asked: dict[str, Expected], ordinary: Mapping[str, float]
    ) -> Comparisons:
        compared = {}
        for name, due in asked.items():
            own = found.expected.get(name)
            stale = own.undefined | own.unwritten if own and own.unwritten is not None else None
            compared[name] = compare(name, due, own.standard if own else None, stale)
        return self._settled(compared, replace(found, expected=asked), ordinary)

    def _settled(
        self, compared: Comparisons, asked: InputSet, ordinary: Mapping[str, float]
    ) -> Comparisons:
        """Excuses rounding. A hand-written float16 sum asks for its own loss of precision."""
        coarsest = max(
            (x.got.dtype for x in compared.values()), key=epsilon, default=np.dtype("f8")
        )
        length = self.oracle.most_terms(asked)
        usual: float | None = (_USUAL_ROUNDINGS + length) * epsilon(coarsest)
        # The kit's large inputs may overflow a float16, and its large integers are rounded on
        # their way into a float. The source asks for both, so only its formula is checked then.
        has_integers = any(not is_float(asked.arrays[name]) for name in asked.generated)
        if not asked.is_moderate and (coarsest == np.float16 or has_integers):
            usual = None
        self.floats = self.floats or FloatCheck(self._reference, self.oracle.evaluator, check.STEP)
        self.floats.policy = Policy(usual_error=usual, standard_rounds=True)
        rounded = {
            name: ordinary.get(name, 0.0) for name in compared if self.oracle.has_floats(asked)
        }
        return excuse_rounding(
            compared, asked, rounded, self.oracle.setup.tolerance, self.floats.judge
        )

    def _blamed(
        self,
        found: InputSet,
        asked: dict[str, Expected],
        compared: Comparisons,
    ) -> InputSet | Faulty:
        """Decides whether the source is at fault, or only the way in which it was computed."""
        oracle = self.oracle
        plan = oracle.setup.plan
        asked = {name: _with_room(due, compared[name]) for name, due in asked.items()}
        shown = replace(found, expected=found.expected | asked, standard=Standard.NONE)
        if isinstance(oracle, TraceOracle):
            if self._run_meets(shown, compared):
                raise Unsupported(
                    "an operation whose trace differs from both its run and reference()"
                )
        elif self._slice_meets(shown, compared):
            return shown
        oracle.notes += _misshapen(found, asked)
        if not any(due.unspecified.any() for due in asked.values()):
            shown = replace(shown, notes=())  # they would say that some cells were not compared
        if plan.is_imported:
            return Faulty(shown, Plain.MODEL_DIFFERS_FROM_REFERENCE)
        if plan.is_graph:
            return Faulty(shown, Plain.GRAPH_DIFFERS_FROM_REFERENCE)
        return Faulty(
            shown, None if isinstance(oracle, TraceOracle) else Plain.RUN_DIFFERS_FROM_REFERENCE
        )

    def _run_meets(self, shown: InputSet, compared: Comparisons) -> bool:
        """Whether the real run sides with the reference, where the trace does not."""
        if any(map(_may_be_right_by_luck, compared.values())):
            return False
        (poisoned,) = self.oracle.expectations([shown]).sets.values()
        try:
            run = next(self.oracle.source.run([poisoned.arrays]))
        except NotRun:
            return False
        outputs = dict.fromkeys(compared, 0.0)
        in_run = compare_run(shown.expected, run.outputs)
        settled = excuse_rounding(in_run, shown, outputs, self.oracle.setup.tolerance, judge=None)
        return not run.died and not any_wrong(settled)

    def _slice_meets(self, shown: InputSet, compared: Comparisons) -> bool:
        """Whether a trace of the first wrong cell sides with the reference against the run."""
        oracle = self.oracle
        if not oracle.setup.budget.explains_by_slice:
            return False
        output = next(output for output in compared.values() if output.wrong)
        baseline = Sound(oracle.setup, oracle.expectations([shown]))
        cell = output.name, int(output.differs.argmax())
        with suppress(Unsupported):
            return not slices.trace_cell(
                baseline, oracle.source.nest(), 0, cell, output.got.flat[cell[1]]
            ).wrong
        return False


def _may_be_right_by_luck(output: Comparison) -> bool:
    """Whether an unwritten cell's expected value equals the poison, which for booleans is True."""
    is_like_poison = output.expected == poison((), output.expected.dtype.name)
    return bool((output.differs & output.undefined & is_like_poison).any())


def _with_room(due: Expected, compared: Comparison) -> Expected:
    """Returns the expectation with a tolerance that just the cells found wrong go beyond."""
    if due.values.shape != compared.differs.shape:
        return due
    gaps = finite(distance(due.values, compared.got))
    room = np.where(compared.differs, gaps / 2, np.maximum(2 * gaps, rough_tolerance(due.values)))
    return replace(due, room=room)


def _like(name: str, values: Array, own: Array) -> Array:
    """Returns a reference's output with the rank of the source's, and its type of integers."""
    if values.ndim != own.ndim:
        if values.size != own.size:
            raise KitError(
                f"reference() gives {name} the shape {values.shape}, but it has {own.shape}"
            )
        values = values.reshape(own.shape)
    return values if is_float(values) or is_float(own) else values.astype(own.dtype)


def _misshapen(found: InputSet, asked: Mapping[str, Expected]) -> Iterator[Note]:
    for name, due in asked.items():
        if (own := found.expected.get(name)) and own.values.shape != due.values.shape:
            yield ShapeOfReference(name, own.values.shape, due.values.shape)
