"""With no trace, the source's own run, made twice, says what is right."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kit.compilers import Build, Run
from kit.evidence.comparison import any_wrong, judge_run
from kit.evidence.records import Baseline, Doubt
from kit.jobs.expected import from_values, reference
from kit.jobs.inputs import InputSet, Purpose
from kit.nest.language import Array
from kit.nest.outputs import OutputKind
from kit.sandbox.messages import heartbeat
from kit.script import Functions


def study(
    base: Baseline, source: Build, functions: Functions, candidates: list[InputSet]
) -> Iterator[Baseline]:
    """Yields the finished baseline last, and before that the one for a run that dies."""
    # Only a trace can tell where an integer overflowed, or what NaN may do.
    sets = [x.arrays for x in candidates if not x.huge and x.purpose != Purpose.SPECIAL]
    sets = sets if base.varied else sets[:1]
    source.compile()
    yield _faulty(base, "With no steps, the source dies when it is run.")
    runs = []
    for run in source.run(sets + sets):
        if run.died:
            return
        runs.append(run)
        heartbeat()
    expected = []
    for arrays, run, again in zip(sets, runs, runs[len(sets) :], strict=False):
        changed = _changed(base, arrays, run)
        given = reference(functions, arrays, changed)
        base = replace(base, outputs=tuple(dict.fromkeys([*base.outputs, *changed, *given])))
        own = {
            name: from_values(base, values, values.dtype) for name, values in run.outputs.items()
        }
        asked = own | {
            name: from_values(base, x, run.outputs.get(name, x).dtype) for name, x in given.items()
        }
        if run.overrun:
            yield _faulty(base, f"With no steps, the source writes outside {run.overrun[0]}.")
            return
        if any_wrong(judge_run(own, again.outputs)):
            yield _faulty(base, "With no steps, the source's output varies from run to run.")
            return
        if any_wrong(judge_run(asked, run.outputs)):
            reason = "With no steps, its run already disagrees with its reference."
            yield replace(base, sets=[arrays], expected=[asked], faulty=True, flaw=reason)
            return
        expected.append(own)
    base = replace(base, sets=sets, expected=expected)
    if base.outputs and (base.plan.steps or "reference" in functions):
        yield base
    else:
        yield replace(
            base, doubt=Doubt("There is nothing to compare its run with; define reference().")
        )


def _changed(base: Baseline, arrays: Mapping[str, Array], run: Run) -> list[str]:
    """The outputs: prints, results, and the parameters that no longer hold what they did."""
    return [
        name
        for name, after in run.outputs.items()
        if base.plan.kind(name) != OutputKind.PARAMETER or after.tobytes() != arrays[name].tobytes()
    ]


def _faulty(base: Baseline, reason: str) -> Baseline:
    """Integers that the kit chose may be indices or divisors, and then the fault is the kit's."""
    if any("int" in p.dtype and p.name in base.generated for p in base.plan.parameters):
        return replace(base, doubt=Doubt(reason, "The kit chose its inputs; define inputs()."))
    return replace(base, faulty=True, flaw=reason)
