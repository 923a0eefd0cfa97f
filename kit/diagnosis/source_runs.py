"""With no trace, the source's own run, made twice, says what is right."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kit.compilers import Build, Run
from kit.diagnosis import inputs
from kit.diagnosis.baseline import Baseline
from kit.diagnosis.compare import any_wrong, judge_run
from kit.diagnosis.wanted import from_values, reference
from kit.nest.language import Array
from kit.script import Functions


def study(base: Baseline, source: Build, functions: Functions) -> Iterator[Baseline]:
    """Yields the finished baseline last, and before that the one for a run that dies."""
    # Only a trace can tell where an integer overflowed, so leave out the set that invites it.
    sets = [x for k, x in enumerate(base.distinct_sets()) if k != inputs.HUGE_SET]
    generated = len(sets) > 1
    source.compile()
    yield (if_it_dies := _faulty(base, "With no steps, the source dies when it is run."))
    runs = []
    for run in source.run(sets + sets):
        if run.died:
            return
        runs.append(run)
        yield if_it_dies  # the time limit is for one run
    wanted = []
    for arrays, run, again in zip(sets, runs, runs[len(sets) :], strict=False):
        changed = _changed(arrays, run)
        given = reference(functions, arrays, changed)
        base = replace(base, outputs=tuple(dict.fromkeys([*base.outputs, *changed, *given])))
        own = {
            name: from_values(base.tolerance, values, values.dtype, generated)
            for name, values in run.outputs.items()
        }
        asked = own | {
            name: from_values(base.tolerance, x, run.outputs.get(name, x).dtype, generated)
            for name, x in given.items()
        }
        if run.spilled:
            yield _faulty(base, f"With no steps, the source writes outside {run.spilled[0]}.")
            return
        if any_wrong(judge_run(own, again)):
            yield _faulty(base, "With no steps, the source's output varies from run to run.")
            return
        if any_wrong(judge_run(asked, run)):
            reason = "With no steps, its run already disagrees with its reference."
            yield replace(
                base, sets=[arrays], wanted=[asked], verdict="source-at-fault", reason=reason
            )
            return
        wanted.append(own)
    base = replace(base, sets=sets, wanted=wanted)
    if base.outputs and (base.plan.steps or "reference" in functions):
        yield base
    else:
        yield base.undecided("There is nothing to compare its run with; define reference().")


def _changed(arrays: Mapping[str, Array], run: Run) -> list[str]:
    """The outputs: prints, results, and the parameters that no longer hold what they did."""
    return [
        name
        for name, after in run.outputs.items()
        if "#" in name or after.tobytes() != arrays[name].tobytes()
    ]


def _faulty(base: Baseline, reason: str) -> Baseline:
    """Integers that the kit chose may be indices or divisors, and then the fault is the kit's."""
    if any(base.sets[0][name].dtype.kind in "iu" for name in base.generated):
        return base.undecided(f"{reason} The kit chose its inputs; define inputs().")
    return replace(base, verdict="source-at-fault", reason=reason)
