"""The jobs for a graph of operators. Real runs give the verdict, and a trace only explains it."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from kit import compilers
from kit.compilers import Parameter, Plan, Refused, Run, Unrunnable
from kit.compilers.dataflow import Due, Memory, Testimony
from kit.evidence import comparison, tolerance
from kit.evidence.comparison import Comparison, Expected, compact, compare
from kit.evidence.records import (
    Baseline,
    Doubt,
    Evidence,
    Failure,
    Located,
    LoweringPass,
    Phase,
    Ran,
    Scale,
    Stage,
    Steps,
)
from kit.jobs import inputs
from kit.jobs.examine import Judge, built, stages
from kit.jobs.expected import reference, unchanged
from kit.jobs.source_traces import guesses
from kit.nest.language import Array, Unsupported
from kit.sandbox.messages import heartbeat
from kit.script import Functions
from kit.trace.record import Event
from kit.trace.tracer import Tracer
from kit.words import listed, sentence

_ASK = (
    "Give it inputs that suit it: define inputs(), or pass --inputs FILE.npz or --set NAME=VALUE."
)
# For floats and for integers: the lowest and the highest value. A model is meant for values near
# 1, and an integer is often an index, so the sets are milder than those of a kernel.
_RANGES = (
    ((-2.0, 2.0), (0, 1)),
    ((0.1, 1.0), (1, 2)),
    ((-4, 4), (-9, 9)),  # whole numbers, with zeros and ties
    ((-0.25, 0.25), (0, 0)),
    ((-9.0, 9.0), (-120, 120)),
    ((-1.0, 1.0), (1, 1)),  # an index that is a divisor too
)
_SHARED = (
    "The baseline is the source under TVM's plainest pipeline, so a mistake in the kernel of an "
    "operator is in both; reference() would show one."
)


def _drawn(p: Parameter, number: int, any_integers: bool) -> Array:
    if p.value is not None:
        return np.array(p.value, p.dtype)
    random = np.random.default_rng([number, zlib.crc32(p.name.encode())])
    low, high = _RANGES[number]["float" not in p.dtype]
    if p.dtype == "bool":
        return np.asarray(random.random(p.shape) < 0.5 if p.shape else number % 2, bool)
    if isinstance(low, float):
        return np.asarray(random.uniform(low, high, p.shape), p.dtype)
    if "int" in p.dtype and not any_integers:
        low, high = (1, 1) if low else (0, high)
    low = max(low, 0) if p.dtype.startswith("u") else low
    return np.asarray(random.integers(low, int(high), p.shape, endpoint=True), p.dtype)


def _expected(base: Baseline, due: Due) -> Expected:
    values, room = due
    skipped, none = np.isinf(room), np.broadcast_to(False, values.shape)
    if values.dtype.kind != "f":
        return Expected(values, compact(skipped), none)
    if base.tolerance.given:
        return Expected(values, compact(skipped), none, base.tolerance.around(values))
    # A cell that rounding could make anything of is no evidence.
    skipped = skipped | (room > max(tolerance.size(values).max(initial=0), 1e-5) / 2)
    return Expected(values, compact(skipped), none, np.where(skipped, 0, room))


def expectations(base: Baseline, said: Testimony) -> dict[str, Expected]:
    found = {name: _expected(base, due) for name, due in said.due.items()}
    if base.varied and not said.wrong:  # a step may move an overflow that the kit's inputs caused
        for name, x in found.items():
            found[name] = replace(x, unspecified=x.unspecified | ~np.isfinite(x.values))
    return found


def compared_strictly(
    name: str, due: Expected | None, got: Array | None, typed: bool = True
) -> Comparison:
    """Here a rank is part of the result, and so is a type, if it is `typed`."""
    found = compare(name, due, got, None)
    if not due or got is None:
        return found
    if due.values.shape == got.shape:
        retyped = typed and due.values.dtype != got.dtype
        # compare() lets an integer that is too narrow wrap.
        wrapped = due.tolerance is None and (due.values != got) & ~due.unspecified & (got == got)
        return replace(found, differs=np.asarray(found.differs | retyped | wrapped))
    if not found.size:
        found = compare(name, due, None, None)
    differs = found.differs if found.wrong else np.ones_like(found.differs)
    return replace(found, differs=differs, shapes=(due.values.shape, got.shape))


def _judged(
    expected: Mapping[str, Expected], arrays: Mapping[str, Array], run: Run
) -> dict[str, Comparison]:
    """A run lists only the parameters that it changed."""
    got = {**arrays, **run.outputs}
    names = dict.fromkeys(
        [
            *(x for x in expected if x not in arrays or expected[x].values is not arrays[x]),
            *run.outputs,
        ]
    )
    return {} if run.died else {x: compared_strictly(x, expected.get(x), got.get(x)) for x in names}


def called(base: Baseline, number: int, stage: Any) -> Ran:
    """The first of two calls that is wrong. One call may spoil the constants for the next."""
    arrays, expected = base.sets[number], base.expected[number]
    heartbeat("running the machine code")
    runs = stage.calls(arrays, 1 if base.located and base.located.first else 2)
    every = [
        Ran(number, _judged(expected, arrays, x), (), x.died, again=k > 0)
        for k, x in enumerate(runs)
    ]
    return next((x for x in every if x.wrong), every[0])


def study(base: Baseline, functions: Functions, given: Mapping[str, Array]) -> Baseline:
    """The baseline. A model that the importer gives up on may already have gone wrong by then."""
    base = replace(base, scale=Scale.LARGE if base.plan.large else Scale.SMALL)
    try:
        return _study(base, functions, given)
    except Refused as error:
        if not any(x.fixed for x in base.plan.steps):
            raise
        backend: Any = compilers.backend(base.plan.folder)
        node, shorter = backend.before_refusal(base.plan)
        failure = Failure(Refused, str(error), base.plan.steps[0].name, node)
        with suppress(Refused):
            if not node:
                _imported(base.plan).compile()
                reason = f"TVM compiles the model, but not with every tensor as an output: {error}"
                return replace(base, doubt=Doubt(sentence(reason)))
            if shorter and (found := _study(replace(base, plan=shorter), functions, given)).located:
                note = f"TVM then refuses the node {node}, so the model is judged up to there."
                if found.located.tensor and found.located.tensor.shapes:
                    return replace(found, notes=(note, *found.notes))
        return replace(base, failure=failure)


def _study(base: Baseline, functions: Functions, given: Mapping[str, Array]) -> Baseline:
    plan, source = base.plan, source_of(base.plan)
    is_import = any(x.fixed for x in plan.steps)
    try:
        tracer: Tracer | None = Tracer(source.nest(), oracle=True)
    except Unsupported as lack:
        tracer, base = None, replace(base, unsupported="" if is_import else str(lack))
    any_integers = bool(tracer) or source.takes_any_integers()
    sets = [dict(inputs.fitted(plan.sample, plan.parameters))] if plan.sample else []
    for k in range(len(_RANGES)):
        drawn = {
            p.name: given[p.name] if p.name in given else _drawn(p, k, any_integers)
            for p in plan.parameters
        }
        sets += [] if any(inputs.same(drawn, x) for x in sets) else [drawn]
    rewritten = base.has_reference or not all(x.fixed for x in plan.steps)
    notes, unfit = [*base.notes, *guesses(base)], ""
    doubts: dict[bool, Doubt] = {}  # by whether the witnesses could run that set at all
    for arrays in sets:
        if base.large and len(base.sets) == 2:
            break
        heartbeat("running the source")
        fault = _fault(tracer, arrays, base.limits.seconds) if tracer else ""
        said: Testimony = Testimony(unfit=fault) if fault else source.testify(arrays, rewritten)
        if said.doubt:
            doubts[bool(said.due)] = Doubt(said.doubt, "So TVM is not accused.")
        if said.unfit or said.doubt:
            unfit = unfit or said.unfit
            continue
        expected = {k: unchanged(x) for k, x in arrays.items()} | expectations(base, said)
        notes += said.notes
        base = replace(base, outputs=tuple(dict.fromkeys([*base.outputs, *said.due])))
        alone = replace(base, sets=[arrays], expected=[expected])
        if not said.wrong and (asked := _unmet(alone, functions)):
            return replace(alone, expected=[expected | asked], faulty=True, flaw=_flaw(is_import))
        located = _of_import(base, said) if is_import else None
        if located and located.first:
            if (
                called(replace(alone, located=located), 0, _imported(plan)).wrong
                if not base.large
                else True
            ):
                return replace(alone, located=located, notes=tuple(dict.fromkeys(notes)))
            notes.append(
                f"TVM gets the node {located.first} wrong, but no output shows it on these inputs."
            )
            located = replace(located, first="", wrong=(), tensor=None)
        base = replace(
            base, sets=[*base.sets, arrays], expected=[*base.expected, expected], located=located
        )
    notes += [] if is_import or base.has_reference else [_SHARED]
    doubt = doubts.get(True) or (None if base.sets else doubts.get(False))
    base = replace(base, notes=tuple(dict.fromkeys(notes)), doubt=doubt)
    if not base.sets and not base.doubt:
        # Such faults come from integers. If the user gave them all, the kit had no part in it.
        whole = {p.name for p in plan.parameters if "float" not in p.dtype}
        if not (base.guessed or whole & base.generated or (base.varied and not whole)):
            return replace(base, sets=sets[:1], faulty=True, flaw=unfit)
        return replace(
            base, doubt=Doubt(f"The kit found no inputs that suit the source. {unfit}", _ASK)
        )
    return replace(base, doubt=base.doubt or _nothing_to_compare(base))


def source_of(plan: Plan) -> Any:
    return compilers.backend(plan.folder).build(plan, ())


def _imported(plan: Plan) -> Any:
    return compilers.backend(plan.folder).build(plan, [x.name for x in plan.steps if x.fixed])


def _fault(tracer: Tracer, arrays: Mapping[str, Array], seconds: float) -> str:
    trace = tracer.trace(arrays, seconds=seconds)
    if fault := next((x for x in trace.faults if x.event in (Event.OUTSIDE, Event.DIVISION)), None):
        line = trace.sites[fault.site].line
        what = (
            f"reaches outside {trace.blocks[fault.block].name}"
            if fault.event == Event.OUTSIDE
            else "divides an integer by zero"
        )
        return f"With no steps, the source {what}{f' on line {line}' if line else ''}."
    undefined = [k for k, x in trace.outputs.items() if comparison.undefined(x).any()]
    return (
        f"With no steps, the source leaves cells of {listed(undefined)} undefined."
        if undefined
        else ""
    )


def _unmet(base: Baseline, functions: Functions) -> dict[str, Expected]:
    """What reference() asks for, if the source does not give that."""
    own, asked, wrong = base.expected[0], {}, False
    for name, values in reference(functions, base.sets[0], base.outputs).items():
        due = own.get(name) or unchanged(values)
        if values.size == due.values.size and values.ndim != due.values.ndim:
            values = values.reshape(due.values.shape)
        if values.shape == due.values.shape:
            skipped = due.unspecified | (~np.isfinite(values) & base.varied)
            asked[name] = replace(due, values=values, unspecified=skipped)
        else:
            asked[name] = unchanged(values)
        wrong |= bool(compare(name, asked[name], due.values, None).wrong)
    return asked if wrong else {}


def _flaw(is_import: bool) -> str:
    if is_import:
        return "TVM agrees with ONNX's own references, and reference() does not."
    return (
        "With no steps, its run already disagrees with its reference. Either the two do not mean "
        "the same, or TVM makes a wrong kernel for an operator; the kit cannot tell which."
    )


def _of_import(base: Baseline, said: Testimony) -> Located:
    first = next(iter(said.wrong), "")
    tensor = None
    if first:
        name, due, got = said.wrong[first]
        tensor = compared_strictly(
            name, _expected(replace(base, tolerance=tolerance.Tolerance()), due), got, False
        )
    return Located(first, tuple(said.wrong), said.right, tensor, said.imported)


def _nothing_to_compare(base: Baseline) -> Doubt | None:
    def counts(x: Expected) -> bool:
        return not x.values.size or bool((~x.unspecified & ~np.isnan(x.values)).any())

    if not any(x[name].values.size for x in base.expected for name in base.outputs):
        return Doubt("The source returns nothing to compare.")
    if blind := [k for k in base.outputs if not any(counts(x[k]) for x in base.expected)]:
        reason = f"No cell of {listed(blind, 3)} can be compared: each is NaN, or is left open, or "
        reason += "depends too much on rounding."
        return Doubt(reason, "Other inputs() may help.")
    return None


def examine(base: Baseline, steps: Steps, whole: bool, brief: bool) -> Iterator[Evidence]:
    """Unless `whole`, the compiler's lowering has only the passes that it cannot do without."""
    plainly = not whole
    yield (known := Evidence(steps=steps, lowered=True))
    try:
        heartbeat("compiling")
        build: Any = built(base, steps)
        for number in range(len(base.sets)):
            ran = called(base, number, build.plainly() if plainly else build)
            compared = known.compared.plus(ran.outputs, base.outputs)
            known = replace(known, ran=ran if ran.wrong else known.ran or ran, compared=compared)
            if ran.wrong:
                by_import = bool(base.located and base.located.first)
                early = plainly or by_import or called(base, number, build.plainly()).wrong
                known = replace(known, some_run_wrong=True, before_lowering=early)
                break
        if known.some_run_wrong and not (brief or plainly or base.large):
            with suppress(Unsupported):
                last = build if known.before_lowering else _last_traceable(build)
                traced = Judge(base).load(last.nest()).trace(number, races=False)
                known = replace(known, traced=traced if traced.wrong else None)
    except (Refused, Unrunnable) as error:
        lead = "The kit cannot run the result: " if isinstance(error, Unrunnable) else ""
        known = replace(known, failure=Failure.of(error, lead))
    yield replace(known, phase=Phase.DONE)


def _last_traceable(build: Any) -> Any:
    for _, stage in reversed(stages(build)):
        with suppress(Unsupported):
            stage.nest()
            return stage
    return build


def lowering(
    base: Baseline, steps: Steps, number: int, judge: bool
) -> Iterator[tuple[LoweringPass, ...]]:
    """With `judge`, the first pass after which the run is wrong is marked."""
    found = [LoweringPass("", False)]
    for name, stage in stages(built(base, steps))[1:]:
        wrong = judge and stage.is_optional and called(base, number, stage).wrong  # type: ignore[attr-defined]
        judge = judge and not wrong
        found.append(LoweringPass(name, wrong))
    yield tuple(found)


def memory(base: Baseline, stage: Stage) -> Iterator[Memory]:
    try:
        build = built(base, stage.steps)
        chosen: Any = stages(build)[stage.depth][1] if stage.depth else build
        yield chosen.memory()
    except Unsupported as lack:
        yield Memory(problem=f"The kit cannot follow the storage through {lack}.")
    except (Refused, Unrunnable) as error:
        yield Memory(problem=str(error))
