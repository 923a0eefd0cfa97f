"""Traces the source on each set of inputs, to learn whether it is sound and what it gives."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kit.compilers import Build
from kit.compilers.poison import poison
from kit.diagnosis import incidents
from kit.diagnosis.baseline import Baseline, faults, hit_limit
from kit.diagnosis.compare import any_wrong, judge_trace
from kit.diagnosis.wanted import from_trace, reference
from kit.diagnosis.words import listed, shape_text
from kit.nest.language import Array, Unsupported
from kit.script import Functions
from kit.trace.record import Event, Flag, Incident, Trace
from kit.trace.tracer import Tracer

_ASK = "Give it valid ones: define inputs(), or pass --inputs FILE.npz or --set NAME=VALUE."


def study(
    base: Baseline, source: Build, tracer: Tracer, functions: Functions
) -> Iterator[Baseline | None]:
    """Yields the finished baseline, after signs of life."""
    first = _trace(base, tracer, base.sets[0])
    if hit_limit(first):
        yield _stopped(base, first)
        return
    yield None
    blank = _blank(base, first, tracer.code.branches_on_data, functions)
    races = any(x.event == Event.RACE for x in first.faults) and _race_survives(base, source)
    base = replace(base, blank=blank, seconds=first.seconds)
    sets = base.distinct_sets()
    base, doubt = replace(base, sets=[]), ""
    for plain in sets:
        arrays = plain | {name: poison(plain[name].shape, plain[name].dtype.name) for name in blank}
        trace = first if plain is sets[0] and not blank else _trace(base, tracer, arrays)
        yield None
        if hit_limit(trace):
            yield _stopped(base, trace)
            return
        outputs = list(dict.fromkeys([*base.outputs, *_written(trace)]))
        given = reference(functions, plain, outputs)
        base = replace(base, outputs=tuple(dict.fromkeys([*outputs, *given])))
        own = from_trace(base.tolerance, trace, {}, len(sets) > 1)
        asked = from_trace(base.tolerance, trace, given, len(sets) > 1) if given else own
        found = faults(trace, races)
        broken = bool(found) or any(x.undefined.any() for x in own.values())
        if broken and (excuse := _excuse(base, trace, found)):
            doubt = doubt or excuse
        elif trace.steered & Flag.UNSPECIFIED:
            continue  # an overflow chose its path, so nothing is promised on this set
        elif broken or any_wrong(judge_trace(asked, trace)):
            notes = (*_misshapen(trace, given), *_guesses(base))
            yield replace(
                base, sets=[arrays], wanted=[asked], verdict="source-at-fault", notes=notes
            )
            return
        base = replace(base, sets=[*base.sets, arrays], wanted=[*base.wanted, own])
    doubt = doubt or _nothing_to_compare(base)
    yield base.undecided(doubt) if doubt else replace(base, notes=tuple(_unwritten(first)))


def _trace(base: Baseline, tracer: Tracer, arrays: Mapping[str, Array]) -> Trace:
    # Only the source is held to the sizes it asks for: lowering may ask for more than it uses.
    return tracer.trace(
        arrays,
        blank=base.blank,
        generated=base.generated,
        seconds=base.limits.source_seconds or base.limits.seconds,
        most_bytes=base.limits.bytes,
        coverage=False,
    )


def _stopped(base: Baseline, trace: Trace) -> Baseline:
    reason = f"The source reached {base.limits.reached(trace.stopped)}."
    if trace.steered & Flag.GENERATED:
        reason += " Its path depends on inputs that the kit chose; define inputs()."
    return base.undecided(reason)


def _excuse(base: Baseline, trace: Trace, found: list[Incident]) -> str:
    """Why a fault of the source may be the kit's own doing; empty if it cannot be."""
    state = found[0].state if found else trace.steered
    what = f" {incidents.describe(trace, found[0], None).sentence}" if found else ""
    if state & Flag.GENERATED:
        return f"The source faults, but on inputs that the kit chose.{what} {_ASK}"
    if found and found[0].event == Event.OUTSIDE:
        array = trace.blocks[found[0].block].name
        # An array whose sizes are tied to nothing else may just be too small.
        sizes = sorted(name for name in base.guessed if name.startswith(f"{array}_dim"))
        if sizes and array in base.generated:
            return (
                f"The source faults, but at sizes that the kit chose.{what} "
                f"Give {listed(sizes)} with --set NAME=VALUE."
            )
    return ""


def _nothing_to_compare(base: Baseline) -> str:
    if base.sets and not base.outputs:
        return "The source writes, prints and returns nothing to compare."
    wanted = [x for each in base.wanted for name, x in each.items() if name in base.outputs]
    if wanted and not any(x.values.size for x in wanted):
        return "The outputs have no cells, so there is nothing to compare."
    if all(x.excused.all() for x in wanted):
        return (
            "The source promises no value for any output, so any result is allowed: each cell "
            "comes from an overflow, a shift that is too far or a float that does not fit its "
            "integer, or is left unwritten." + " Other inputs() may help." * bool(base.generated)
        )
    return ""


def _written(trace: Trace) -> list[str]:
    """The outputs: prints, results, and the parameters that the source writes."""
    return [name for name, x in trace.outputs.items() if "#" in name or x.has(Flag.WRITTEN).any()]


def _unwritten(trace: Trace) -> Iterator[str]:
    for name in _written(trace):
        cells = trace.outputs[name]
        filled = cells.has(Flag.PRESENT if "#" in name else Flag.WRITTEN)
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


def _blank(base: Baseline, trace: Trace, branches: bool, functions: Functions) -> frozenset[str]:
    """The parameters whose first contents cannot matter, or must not."""
    read = {block.name for block in trace.blocks if block.kind == "argument" and block.read_initial}
    filled = {name for name, x in trace.outputs.items() if x.has(Flag.WRITTEN).all()}
    # A branch on the data may leave a cell alone on other inputs.
    steady = not trace.steered & Flag.GENERATED and not branches
    blank = filled - read if steady else set()
    if "reference" in functions:
        made = set(reference(functions, base.sets[0], _written(trace)))
        blank |= made - functions.names("reference")
    return frozenset(blank & base.generated)


def _race_survives(base: Baseline, source: Build) -> bool:
    """Lowering makes buffers private, so only a race in the last stage counts."""
    stages = [source, *(stage for _, stage in source.lowering())]
    try:
        tracer = Tracer(stages[-1].nest())
    except Unsupported:
        return False
    return any(x.event == Event.RACE for x in base.trace(tracer, 0).faults)
