"""Traces the source on each set of inputs, to learn whether it is sound and what it gives."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kit.compilers import Build
from kit.compilers.poison import poison
from kit.evidence.comparison import any_wrong, judge_trace
from kit.evidence.records import Baseline, Doubt
from kit.jobs import inputs
from kit.jobs.expected import from_trace, reference
from kit.nest.language import Array, Unsupported
from kit.nest.outputs import OutputKind
from kit.sandbox.messages import heartbeat
from kit.script import Functions
from kit.trace.record import Event, Flag, Incident, Trace
from kit.trace.tracer import Tracer
from kit.words import listed, shape_text

_ASK = "Give it valid ones: define inputs(), or pass --inputs FILE.npz or --set NAME=VALUE."


def study(base: Baseline, source: Build, tracer: Tracer, functions: Functions) -> Baseline:
    first = _trace(base, tracer, base.sets[0])
    if first.hit_limit:
        return _stopped(base, first)
    unset = _uninitialised(base, first, False, functions)
    races = bool(first.first(Event.RACE)) and _race_survives(base, source)
    sets = inputs.distinct(base := replace(base, uninitialised=unset, seconds=first.seconds))
    base, doubt = replace(base, sets=[]), None
    for plain in sets:
        arrays = plain | {name: poison(plain[name].shape, plain[name].dtype.name) for name in unset}
        trace = first if plain is sets[0] and not unset else _trace(base, tracer, arrays)
        if trace.hit_limit:
            return _stopped(base, trace)
        outputs = list(dict.fromkeys([*base.outputs, *_written(base, trace)]))
        given = reference(functions, plain, outputs)
        base = replace(base, outputs=tuple(dict.fromkeys([*outputs, *given])))
        own = from_trace(base, trace, {}, len(sets) > 1)
        asked = from_trace(base, trace, given, len(sets) > 1) if given else own
        found = trace.faults_with(races)
        broken = bool(found) or any(x.undefined.any() for x in own.values())
        if broken and (excuse := _excuse(base, trace, found)):
            doubt = doubt or excuse
        elif trace.path_flags & Flag.UNSPECIFIED:
            continue  # an overflow chose its path, so nothing is promised on this set
        elif broken or any_wrong(judge_trace(asked, trace)):
            notes = (*_misshapen(trace, given), *_guesses(base))
            return replace(base, sets=[arrays], expected=[asked], faulty=True, notes=notes)
        base = replace(base, sets=[*base.sets, arrays], expected=[*base.expected, own])
    if doubt := doubt or _nothing_to_compare(base):
        return replace(base, doubt=doubt)
    return replace(base, notes=tuple(_unwritten(base, first)))


def _trace(base: Baseline, tracer: Tracer, arrays: Mapping[str, Array]) -> Trace:
    heartbeat()
    # Only the source is held to the sizes it asks for: lowering may ask for more than it uses.
    return tracer.trace(
        arrays,
        uninitialised=base.uninitialised,
        generated=base.generated,
        seconds=base.limits.source_seconds or base.limits.seconds,
        most_bytes=base.limits.bytes,
        coverage=False,
    )


def _stopped(base: Baseline, trace: Trace) -> Baseline:
    reason = f"The source reached {base.limits.reached(trace.stopped)}."
    if trace.path_flags & Flag.GENERATED:
        reason += " Its path depends on inputs that the kit chose; define inputs()."
    return replace(base, doubt=Doubt(reason))


def _excuse(base: Baseline, trace: Trace, found: list[Incident]) -> Doubt | None:
    """Why a fault of the source may be the kit's own doing."""
    state = found[0].state if found else trace.path_flags
    if state & Flag.GENERATED:
        return Doubt("The source faults, but on inputs that the kit chose.", _ASK, trace)
    if found and found[0].event == Event.OUTSIDE:
        array = trace.blocks[found[0].block].name
        # An array whose sizes are tied to nothing else may just be too small.
        sizes = sorted(name for name in base.guessed if name.startswith(f"{array}_dim"))
        if sizes and array in base.generated:
            cure = f"Give {listed(sizes)} with --set NAME=VALUE."
            return Doubt("The source faults, but at sizes that the kit chose.", cure, trace)
    return None


def _nothing_to_compare(base: Baseline) -> Doubt | None:
    if base.sets and not base.outputs:
        return Doubt("The source writes, prints and returns nothing to compare.")
    expected = [x for each in base.expected for name, x in each.items() if name in base.outputs]
    if expected and not any(x.values.size for x in expected):
        return Doubt("The outputs have no cells, so there is nothing to compare.")
    if all(x.unspecified.all() for x in expected):
        return Doubt(
            "The source promises no value for any output, so any result is allowed: each cell "
            "comes from an overflow, a shift that is too far or a float that does not fit its "
            "integer, or is left unwritten.",
            "Other inputs() may help." if base.generated else "",
        )
    return None


def _written(base: Baseline, trace: Trace) -> list[str]:
    """The outputs: prints, results, and the parameters that the source writes."""
    return [
        name
        for name, x in trace.outputs.items()
        if base.plan.kind(name) != OutputKind.PARAMETER or x.has(Flag.WRITTEN).any()
    ]


def _unwritten(base: Baseline, trace: Trace) -> Iterator[str]:
    for name in _written(base, trace):
        cells = trace.outputs[name]
        filled = cells.has(
            Flag.WRITTEN if base.plan.kind(name) == OutputKind.PARAMETER else Flag.PRESENT
        )
        if left := int((~filled).sum()):
            yield f"The source itself leaves {left} of the {filled.size} cells of {name} unwritten."


def _misshapen(trace: Trace, given: Mapping[str, Array]) -> Iterator[str]:
    for name, values in given.items():
        cells = trace.outputs.get(name)
        if cells and cells.values.ndim == values.ndim and cells.values.shape != values.shape:
            yield (
                f"{name} has the shape {shape_text(cells.values.shape)} in the source, "
                f"and {shape_text(values.shape)} in its reference."
            )


def _guesses(base: Baseline) -> Iterator[str]:
    if base.guessed:
        values = [f"{name} = {base.options[name]}" for name in sorted(base.guessed)]
        yield f"This is with {listed(values)}; --set NAME=VALUE tries others."


def _uninitialised(
    base: Baseline, trace: Trace, branches: bool, functions: Functions
) -> frozenset[str]:
    """The parameters whose first contents cannot matter, or must not."""
    read = {block.name for block in trace.blocks if block.kind == "argument" and block.read_initial}
    filled = {name for name, x in trace.outputs.items() if x.has(Flag.WRITTEN).all()}
    # A branch on the data may leave a cell alone on other inputs.
    steady = not trace.path_flags & Flag.GENERATED and not branches
    unset = filled - read if steady else set()
    if "reference" in functions:
        made = set(reference(functions, base.sets[0], _written(base, trace)))
        unset |= made - functions.names("reference")
    return frozenset(unset & base.generated)


def _race_survives(base: Baseline, source: Build) -> bool:
    """Lowering makes buffers private, so only a race in the last stage counts."""
    stages = [source, *(stage for _, stage in source.lowering())]
    try:
        tracer = Tracer(stages[-1].nest())
    except Unsupported:
        return False
    return bool(_trace(base, tracer, base.sets[0]).first(Event.RACE))
