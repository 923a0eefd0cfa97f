"""The first job on an experiment: plan it, and learn from its untouched source what is right."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from kit import compilers
from kit.compilers import Build, Plan, Refused, Unrunnable, choice
from kit.compilers.poison import poison
from kit.diagnosis import inputs
from kit.diagnosis.compare import (
    Tolerance,
    Wanted,
    any_wrong,
    is_float,
    judge_run,
    judge_trace,
    undefined,
)
from kit.errors import unknown
from kit.experiment import Experiment
from kit.nest.language import Array, Unsupported
from kit.sandbox import Limits
from kit.script import Functions, Option
from kit.trace.record import Event, Flag, Incident, Trace
from kit.trace.tracer import Tracer

ASK_FOR_INPUTS = (
    "The source faults on inputs that the kit chose, at a place that depends on their values. "
    "Give it valid ones: define inputs(), or pass --inputs FILE.npz or --set NAME=VALUE."
)


@dataclass(frozen=True)
class Baseline:
    plan: Plan
    options: Mapping[str, Option]  # as they now stand
    limits: Limits
    tolerance: Tolerance
    sets: list[dict[str, Array]] = field(default_factory=list)
    wanted: list[dict[str, Wanted]] = field(default_factory=list)  # for each set; inputs too
    blank: frozenset[str] = frozenset()  # parameters that hold nothing before the call
    generated: frozenset[str] = frozenset()
    outputs: tuple[str, ...] = ()
    verdict: str = ""  # source-at-fault or undecided, whatever the steps; empty if it is sound
    reason: str = ""
    lacks: str = ""  # the construct that kept the tracer from the source
    seconds: float = 0  # that one trace of the source took
    notes: tuple[str, ...] = ()

    def trace(self, tracer: Tracer, number: int, coverage: bool = False) -> Trace:
        return tracer.trace(
            self.sets[number],
            blank=self.blank,
            generated=self.generated,
            seconds=self.limits.seconds,
            coverage=coverage,
        )

    def undecided(self, reason: str) -> "Baseline":
        return replace(self, verdict="undecided", reason=reason)


def faults(trace: Trace, races: bool) -> list[Incident]:
    return [x for x in trace.faults if races or x.event != Event.RACE]


def establish(
    experiment: Experiment, version: str | None, stop_at: int | None
) -> Iterator[Baseline | int | str]:
    """Yields the baseline last. A baseline before that says what it means if the job ends there."""
    with choice.advised(experiment.script):
        functions = experiment.script.load(experiment.options)
        try:
            name, program = choice.program(experiment, functions, version)
        except choice.NeedsRelease:
            yield "release"
            return
        own = functions.call("inputs", {"release": version}) if "inputs" in functions else {}
        given = inputs.as_arrays("inputs()", own) | inputs.as_arrays("inputs", experiment.inputs)
        for plan in compilers.backend(name).plan(experiment, functions, program, given, stop_at):
            if isinstance(plan, int):
                yield plan
    assert isinstance(plan, Plan)
    options = {**plan.settings, **functions.options}
    for option in experiment.options.keys() - options.keys():
        raise unknown("option", option, options)
    base = Baseline(plan, options, experiment.limits, Tolerance(experiment.rtol, experiment.atol))
    yield base
    if sum(prod(p.shape) * 8 for p in plan.parameters) > experiment.limits.bytes:
        raise MemoryError
    given = inputs.fitted(given, plan.parameters)
    generated = {p.name for p in plan.parameters} - given.keys() - experiment.options.keys()
    base = replace(base, sets=inputs.sets(plan.parameters, given), generated=frozenset(generated))
    try:
        source = compilers.backend(name).build(plan, ())
        try:
            tracer = Tracer(source.nest(), careful=True)
        except (Unsupported, Unrunnable) as lack:
            yield from _from_runs(replace(base, lacks=str(lack)), source, functions)
        else:
            yield from _from_traces(base, source, tracer, functions)
    except (Refused, Unrunnable) as error:
        verdict = {Refused: "rejected", Unrunnable: "undecided"}.get(type(error), "crashed")
        yield replace(base, verdict=verdict, reason=f"The source does not build: {error}")


def reference(
    functions: Functions, arrays: Mapping[str, Array], outputs: list[str]
) -> dict[str, Array]:
    if "reference" not in functions:
        return {}
    with np.errstate(all="ignore"):
        made = functions.call("reference", {name: x.copy() for name, x in arrays.items()})
    if isinstance(made, np.ndarray | np.generic) and len(outputs) == 1:
        made = {outputs[0]: made}
    values = inputs.as_arrays("reference()", made)
    for name in values:
        if name not in arrays and name not in outputs and not name.startswith("print#"):
            raise unknown("output", name, outputs or arrays)
    return values


def _from_traces(
    base: Baseline, source: Build, tracer: Tracer, functions: Functions
) -> Iterator[Baseline | str]:
    def trace(base: Baseline, arrays: Mapping[str, Array]) -> Trace:
        # Only the source is held to the sizes it asks for: lowering may ask for more than it uses.
        return tracer.trace(
            arrays,
            blank=base.blank,
            generated=base.generated,
            seconds=base.limits.seconds,
            most_bytes=base.limits.bytes,
            coverage=False,
        )

    def stopped(trace: Trace) -> Baseline:
        return base.undecided(f"The source reached {base.limits.reached(trace.stopped)}.")

    first = trace(base, base.sets[0])
    if first.stopped in ("time", "memory"):
        yield stopped(first)
        return
    yield "alive"
    blank = _blank(base, first, tracer.code.branches_on_data, functions)
    fixed = {p.name for p in base.plan.parameters if p.value is not None}
    sets = base.sets if base.generated - blank - fixed else base.sets[:1]
    base, kept, wanted = replace(base, seconds=first.seconds), [], []
    outputs: dict[str, None] = {}
    races = any(x.event == Event.RACE for x in first.faults) and _race_survives(base, source)
    unsure = False
    for plain in sets:
        arrays = plain | {name: poison(plain[name].shape, plain[name].dtype.name) for name in blank}
        traced = (
            trace(replace(base, blank=blank), arrays) if blank or plain is not sets[0] else first
        )
        yield "alive"
        if traced.stopped in ("time", "memory"):
            yield stopped(traced)
            return
        outputs |= dict.fromkeys(_written(traced))
        given = reference(functions, plain, list(outputs))
        outputs |= dict.fromkeys(given)
        want = _wanted(base, traced, {}, len(sets) > 1)
        by_reference = _wanted(base, traced, given, len(sets) > 1)
        found = faults(traced, races)
        broken = bool(found) or any(x.undefined.any() for x in want.values())
        if broken and (found[0].state if found else traced.steered) & Flag.GENERATED:
            unsure = True
        elif traced.steered & Flag.UNSPECIFIED:
            continue  # an overflow chose its path, so nothing is promised on this set
        elif broken or any_wrong(judge_trace(by_reference, traced)):
            at_fault = replace(base, sets=[arrays], wanted=[by_reference], blank=blank)
            yield replace(at_fault, outputs=tuple(outputs), verdict="source-at-fault")
            return
        kept.append(arrays)
        wanted.append(want)
    base = replace(base, sets=kept, wanted=wanted, blank=blank, outputs=tuple(outputs))
    if unsure:
        yield base.undecided(ASK_FOR_INPUTS)
    elif kept and not outputs:
        yield base.undecided("The source writes, prints and returns nothing to compare.")
    elif all(x.excused.all() for want in wanted for name, x in want.items() if name in outputs):
        yield base.undecided("No output has a promised value on these inputs; define inputs().")
    else:
        yield replace(base, notes=tuple(_unwritten(first)))


def _written(trace: Trace) -> list[str]:
    return [name for name, x in trace.outputs.items() if "#" in name or x.has(Flag.WRITTEN).any()]


def _unwritten(trace: Trace) -> Iterator[str]:
    for name in _written(trace):
        cells = trace.outputs[name]
        left = int((~cells.has(Flag.PRESENT if "#" in name else Flag.WRITTEN)).sum())
        if left:
            yield (
                f"The source itself leaves {left} of the {cells.state.size} "
                f"cells of {name} unwritten."
            )


def _blank(base: Baseline, trace: Trace, branches: bool, functions: Functions) -> frozenset[str]:
    """The parameters whose first contents cannot matter, or must not."""
    read = {block.name for block in trace.blocks if block.kind == "argument" and block.read_initial}
    whole = {name for name, x in trace.outputs.items() if x.has(Flag.WRITTEN).all()}
    # A branch on the data may leave a cell alone on other inputs.
    steady = not trace.steered & Flag.GENERATED and not branches
    blank = whole - read if steady else set()
    if "reference" in functions:
        named = set(reference(functions, base.sets[0], _written(trace)))
        blank |= named - functions.names("reference")
    return frozenset(blank & base.generated)


def _race_survives(base: Baseline, source: Build) -> bool:
    """Lowering makes buffers private, so only a race in the last stage counts."""
    try:
        last = Tracer([source, *dict(source.lowering()).values()][-1].nest())
    except Unsupported:
        return False
    return any(x.event == Event.RACE for x in base.trace(last, 0).faults)


def _wanted(
    base: Baseline, trace: Trace, given: Mapping[str, Array], generated: bool
) -> dict[str, Wanted]:
    result = {}
    for name in {**trace.outputs, **given}:
        if name not in trace.outputs:
            result[name] = _plain(base, given[name], given[name].dtype)
            continue
        cells, shape = trace.outputs[name], trace.outputs[name].values.shape
        values = given.get(name, cells.values)
        if values.size == cells.values.size and values.ndim != len(shape):
            values = values.reshape(shape)
        if not is_float(values) and not is_float(cells.values):
            values = values.astype(cells.values.dtype)

        def fit(array: Array, shape: tuple[int, ...] = shape, values: Array = values) -> Array:
            return array if shape == values.shape else np.zeros(values.shape, array.dtype)

        # An output may be left partly unwritten, but it may not be printed so.
        left = ~cells.has(Flag.PRESENT | Flag.UNDEFINED | Flag.WRITTEN) & (
            not name.startswith("print#")
        )
        broken = undefined(cells) & ~left & (name not in given)
        excused = fit(cells.has(Flag.UNSPECIFIED) & ~undefined(cells) | left & (name not in given))
        slack = None
        if is_float(cells.values):
            slack = base.tolerance.slack(values, cells.values.dtype, fit(cells.rounding))
            if generated:  # the kit's own large values overflowed; regrouping may change that
                excused = excused | ~np.isfinite(values) & ~fit(undefined(cells))
        result[name] = Wanted(values, slack, np.asarray(excused), fit(np.asarray(broken)))
    return result


def _plain(base: Baseline, values: Array, dtype: np.dtype) -> Wanted:
    none = np.zeros(values.shape, bool)
    slack = base.tolerance.slack(values, dtype, None) if dtype.kind not in "biu" else None
    return Wanted(values, slack, none, none)


def _from_runs(base: Baseline, source: Build, functions: Functions) -> Iterator[Baseline]:
    """With no trace, the source's own run, made twice, says what is right."""
    fixed = {p.name for p in base.plan.parameters if p.value is not None}
    sets = base.sets if base.generated - fixed else base.sets[:1]
    steering = any(base.sets[0][name].dtype.kind in "iu" for name in base.generated)

    def at_fault(reason: str) -> Baseline:
        if steering:
            return base.undecided(f"{reason} The kit chose its inputs; define inputs().")
        return replace(base, verdict="source-at-fault", reason=reason)

    source.compile()
    yield at_fault("The source dies when it is run with no steps.")
    runs = list(source.run(sets + sets))
    if any(run.died for run in runs):
        return
    wanted = []
    outputs: dict[str, None] = {}
    for arrays, run, again in zip(sets, runs, runs[len(sets) :], strict=False):
        changed = [
            k for k, x in run.outputs.items() if "#" in k or x.tobytes() != arrays[k].tobytes()
        ]
        given = reference(functions, arrays, changed)
        outputs |= dict.fromkeys([*changed, *given])
        want = {name: _plain(base, x, x.dtype) for name, x in run.outputs.items()}
        kinds = {name: x.dtype for name, x in (given | dict(run.outputs)).items()}
        asked = want | {name: _plain(base, x, kinds[name]) for name, x in given.items()}
        here = replace(base, sets=[arrays], wanted=[asked], outputs=tuple(outputs))
        if run.spilled or any_wrong(judge_run(want, again)):
            yield at_fault("With no steps, the source writes past an array or varies between runs.")
            return
        if any_wrong(judge_run(asked, run)):
            reason = "With no steps, its run already disagrees with its reference."
            yield replace(here, verdict="source-at-fault", reason=reason)
            return
        wanted.append(want)
    base = replace(base, sets=sets, wanted=wanted, outputs=tuple(outputs))
    if outputs and (base.plan.steps or "reference" in functions):
        yield base
    else:
        yield base.undecided("There is nothing to compare its run with; define reference().")
