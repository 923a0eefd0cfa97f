"""The first job on an experiment: plan it, choose its inputs, and study its source."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

from kit import compilers
from kit.compilers import Plan, Refused, Unrunnable, registry
from kit.errors import KitError, unknown
from kit.evidence.comparison import Tolerance
from kit.evidence.records import Baseline, Failure
from kit.experiment import Experiment
from kit.jobs import inputs, source_runs, source_traces
from kit.nest.language import Array, Unsupported
from kit.script import Functions
from kit.trace.tracer import Tracer


def compute_baseline(experiment: Experiment, version: str) -> Iterator[Baseline]:
    """`version` is that of the compiler which the caller has installed, if any."""
    likely = registry.likely(experiment)
    tolerance = Tolerance(experiment.rtol, experiment.atol)
    yield (base := Baseline(Plan(likely.name, version), {}, experiment.limits, tolerance))
    try:
        functions = experiment.script.load(experiment.options)
        compiler, program = registry.program(experiment, functions, version)
        own = (
            functions.call("inputs", {"release": version or None}) if "inputs" in functions else {}
        )
        given = inputs.as_arrays("inputs()", own) | inputs.as_arrays("inputs", experiment.inputs)
        plan = compilers.backend(compiler.name).plan(experiment, functions, program, given)
    except Refused as error:
        yield replace(base, failure=Failure.of(error))
        return
    except KitError as error:
        raise likely.advise(experiment.script, error) from None
    options = {**plan.settings, **functions.options}
    for option in experiment.options:
        if option not in options:
            raise unknown("option", option, options)
    yield (base := replace(base, plan=plan, options=options))
    yield from _study(_with_inputs(base, experiment, given), functions)


def _with_inputs(base: Baseline, experiment: Experiment, given: dict[str, Array]) -> Baseline:
    parameters = base.plan.parameters
    if sum(prod(p.shape) * 8 for p in parameters) > base.limits.bytes:
        raise MemoryError
    given = inputs.fitted(given, parameters)
    chosen = given.keys() | experiment.options.keys()
    generated = frozenset({p.name for p in parameters} - chosen)
    return replace(
        base,
        sets=inputs.sets(parameters, given),
        generated=generated,
        guessed=frozenset(base.plan.settings.keys() - chosen),
    )


def _study(base: Baseline, functions: Functions) -> Iterator[Baseline]:
    try:
        source = compilers.backend(base.plan.compiler).build(base.plan, ())
        try:
            tracer = Tracer(source.nest(), oracle=True)
        except (Unsupported, Unrunnable) as lack:
            yield from source_runs.study(replace(base, unsupported=str(lack)), source, functions)
        else:
            yield source_traces.study(base, source, tracer, functions)
    except (Refused, Unrunnable) as error:
        lead = "cannot be run" if isinstance(error, Unrunnable) else "does not build"
        yield replace(base, failure=Failure.of(error, f"The source {lead}: "))
