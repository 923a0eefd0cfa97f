"""The first job on an experiment: plan it, choose its inputs, and study its source."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

from kit import compilers
from kit.compilers import Plan, Refused, Unrunnable, choice
from kit.diagnosis import inputs, source_runs, source_traces
from kit.diagnosis.baseline import Baseline
from kit.diagnosis.compare import Tolerance
from kit.diagnosis.words import sentence
from kit.errors import unknown
from kit.experiment import Experiment
from kit.nest.language import Array, Unsupported
from kit.script import Functions
from kit.trace.tracer import Tracer

NEEDS_RELEASE = "release"


def establish(
    experiment: Experiment, version: str | None, stop_at: int | None
) -> Iterator[Baseline | int | str | None]:
    """Yields the baseline last. A baseline before that says what it means if the job ends there.

    A number is a schedule call that is about to be made, and None a sign of life.
    """
    with choice.advised(experiment.script):
        functions = experiment.script.load(experiment.options)
        try:
            name, program = choice.program(experiment, functions, version)
        except choice.NeedsRelease:
            yield NEEDS_RELEASE
            return
        own = functions.call("inputs", {"release": version}) if "inputs" in functions else {}
        given = inputs.as_arrays("inputs()", own) | inputs.as_arrays("inputs", experiment.inputs)
        for plan in compilers.backend(name).plan(experiment, functions, program, given, stop_at):
            if isinstance(plan, int):
                yield plan
    assert isinstance(plan, Plan)
    options = {**plan.settings, **functions.options}
    for option in experiment.options:
        if option not in options:
            raise unknown("option", option, options)
    base = Baseline(plan, options, experiment.limits, Tolerance(experiment.rtol, experiment.atol))
    yield base
    yield from _study(_with_inputs(base, experiment, given), functions)


def failure_verdict(error: Refused | Unrunnable) -> str:
    if isinstance(error, Unrunnable):
        return "undecided"
    return "crashed" if isinstance(error, compilers.Crashed) else "rejected"


def _with_inputs(base: Baseline, experiment: Experiment, given: dict[str, Array]) -> Baseline:
    parameters = base.plan.parameters
    if sum(prod(p.shape) * 8 for p in parameters) > base.limits.bytes:
        raise MemoryError
    given = inputs.fitted(given, parameters)
    chosen = given.keys() | experiment.options.keys()
    return replace(
        base,
        sets=inputs.sets(parameters, given),
        generated=frozenset({p.name for p in parameters} - chosen),
        guessed=frozenset(base.plan.settings.keys() - chosen),
    )


def _study(base: Baseline, functions: Functions) -> Iterator[Baseline | None]:
    try:
        source = compilers.backend(base.plan.compiler).build(base.plan, ())
        try:
            tracer = Tracer(source.nest(), careful=True)
        except (Unsupported, Unrunnable) as lack:
            yield from source_runs.study(replace(base, lacks=str(lack)), source, functions)
        else:
            yield from source_traces.study(base, source, tracer, functions)
    except (Refused, Unrunnable) as error:
        lead = "cannot be run" if isinstance(error, Unrunnable) else "does not build"
        reason = sentence(f"The source {lead}: {error}")
        yield replace(base, verdict=failure_verdict(error), reason=reason)
