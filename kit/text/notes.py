"""The caveats under a report."""

from collections.abc import Iterator, Mapping
from typing import assert_never

from kit.checker import stages
from kit.checker.diagnosis import Diagnosis
from kit.explain import mistakes
from kit.model import notes as noted
from kit.model.comparison import agree, is_float
from kit.model.evidence import Verdict
from kit.model.findings import Cause
from kit.model.reasons import NotTraced
from kit.text import places, reasons
from kit.text.steps import Naming, by_name
from kit.trace.record import cell_name
from kit.words import counted, listed, shape_text, show

_OPENINGS = {
    noted.Opening.UNDEFINED_RESULT: "they come from an operation with no defined result",
    noted.Opening.ORDER: "they depend on the order of iterations that may run in any order",
    noted.Opening.LANGUAGE: (
        "they depend on an overflow, a comparison of NaN, or a choice that is left to the compiler"
    ),
}


def notes(diagnosis: Diagnosis, naming: Naming = by_name) -> list[str]:
    """Returns each note once, from those on the file to those on the comparison."""
    every = [
        *map(describe, diagnosis.experiment.notes),
        *_on_bug_report(diagnosis),
        *(reasons.describe(x) for x in diagnosis.setup.doubts if x != diagnosis.reason),
        *diagnosis.plan.notes,
        *_on_steps(diagnosis, naming),
        *_on_method(diagnosis),
        *map(describe, (*diagnosis.setup.notes, *diagnosis.expectations.notes)),
        *map(describe, diagnosis.input_set.notes),
        *_on_sizes(diagnosis),
        *_on_result(diagnosis),
        *_on_floats(diagnosis),
    ]
    return list(dict.fromkeys(every))


def _on_bug_report(diagnosis: Diagnosis) -> Iterator[str]:
    """Yields a warning if a case is right, and the bug may be in the rest of its report."""
    case = diagnosis.experiment.case
    if case and case.left_out and diagnosis.verdict == Verdict.RIGHT:
        blocks = "; ".join(case.left_out)
        yield (
            "This verdict is about only a part of the bug report. If the bug needs one of the "
            f"blocks that were left out, add it to the case. They are: {blocks}"
        )


def describe(note: noted.Note) -> str:
    """Returns the sentence for a note that a job made."""
    match note:
        case str():
            return note
        case noted.LeftOpen(name, count, size, why):
            cells = f"{count} of the {size} cells of {name}"
            return f"On these inputs, {cells} were not compared: {_OPENINGS[why]}."
        case noted.VariesBetweenCalls(name):
            return f"With no steps, {name} varies from call to call, so it is not compared."
        case noted.NodeLeftOpen(node, operator, clause):
            return (
                f"The node {node} ({operator}) {clause}, so what follows from it is not compared."
            )
        case noted.ReferencesDisagree(node, operator, matched):
            return (
                f"onnxruntime and onnx.reference disagree on the node {node} ({operator}). "
                f"TVM matches {matched}, so it is not accused."
            )
        case noted.OtherType(tensor, imported, declared):
            return f"TVM makes {tensor} {imported}, where the model has {declared}."
        case noted.DiffersOnNan(node):
            return (
                f"With NaN or infinity in its inputs, TVM's node {node} differs from what "
                "the model means. If the model meets such values, give them as its inputs."
            )
        case noted.DiffersOutsideFloat8(node):
            return (
                "On zero, or on other numbers outside the normal range of float8, TVM's node "
                f"{node} differs from both references. If the model meets such values, give them "
                "as its inputs."
            )
        case noted.RangeOfInput(name, low, high):
            span = f"from {show(low)} to {show(high)}"
            return f"The kit chose values for {name} that the source can take, {span}."
        case noted.LeftUnwritten(name, count, size):
            return f"The source itself leaves {count} of the {size} cells of {name} unwritten."
        case noted.ShapeOfReference(name, in_source, in_reference):
            return (
                f"{name} has the shape {shape_text(in_source)} in the source, "
                f"and {shape_text(in_reference)} in its reference."
            )
        case noted.ReferenceDiffersOnNan(outputs):
            return (
                f"With NaN or infinity in its inputs, {listed(outputs)} differs from reference()."
            )
        case noted.StepsIgnored(program, steps):
            return f"{program} is taken as it stands, without {listed(steps)}."
        case noted.WrongNodeNotShown(node):
            return f"TVM gets the node {node} wrong, but no output shows it on these inputs."
        case noted.JudgedUpTo(node):
            return f"TVM then refuses the node {node}, so the model is judged up to there."
        case noted.OneOfSeveral(name, count):
            return f"This is {name}, one of {count} experiments; `kit check` lists all."
        case noted.OldSpellings(renamed):
            changes = "; ".join(f"{old} → {new}" for old, new in renamed.items())
            return f"The file is for an older TVM, and was read with these renames: {changes}."
        case noted.RewrittenBefore(line):
            return (
                f"The module on line {line} is changed in a way that the kit cannot take apart, "
                f"so all of that is the one step `line {line}`."
            )
        case noted.TestSkipped(names):
            return f"pytest skips {listed(names, 6)}."
        case noted.DeviceAbsent(line):
            return (
                f"Line {line} asks for a device that this machine lacks, so the verdict is on what "
                "the script does without it."
            )
        case noted.CheckSkipped(line):
            return f"The script's own check on line {line} follows a GPU call, so it was skipped."
        case noted.OwnCheckNeedsGpu(line):
            return f"The script's own check on line {line} needs a GPU, so the script ends there."
    assert_never(note)


def _with_values(values: Mapping[str, object]) -> str:
    shown = [f"{name} = {show(value)}" for name, value in values.items()]
    return f"This is with {listed(shown)}; --set NAME=VALUE tries others."


def _on_steps(diagnosis: Diagnosis, naming: Naming) -> Iterator[str]:
    case = diagnosis.experiment.case
    if case and case.status == "reconstructed":
        yield "This is a reconstruction of a bug that has been fixed."
    missing = {step.name: step.missing for step in diagnosis.plan.steps}
    for name, reason in diagnosis.evidence.dropped.items():
        if not missing.get(name):
            yield f"{naming(name)} is off too: it {reason.removeprefix('it ').rstrip('.')}."
        elif diagnosis.verdict == Verdict.REJECTED:
            yield f"The kit tried without {naming(name)}, and found no miscompile."
        else:
            yield f"This is without {naming(name)}: {missing[name]}."
    caveats: dict[str, list[str]] = {}
    for step in diagnosis.plan.steps:
        if step.note and step.name in diagnosis.steps:
            caveats.setdefault(step.note.rstrip("."), []).append(naming(step.name))
    for caveat, names in caveats.items():
        yield f"{listed(names)}: {caveat}."


def _on_method(diagnosis: Diagnosis) -> Iterator[str]:
    with_gaps = [each.name for each in diagnosis.plan.parameters if each.gaps]
    if with_gaps and diagnosis.evidence.ran and diagnosis.verdict != Verdict.RIGHT:
        yield (
            f"The program takes any strides for {listed(with_gaps)}, so its runs were given a "
            "view of a larger array. Its traces were given a dense one."
        )
    """Yields what was run, and how much was traced."""
    evidence, budget = diagnosis.evidence, diagnosis.budget
    if not evidence.ran:
        return
    if evidence.ran.emulator:
        sets = evidence.compared.sets
        ran_fewer = diagnosis.verdict == Verdict.RIGHT and sets < len(diagnosis.expectations.sets)
        yield f"The run is of {evidence.ran.emulator}{f', for {sets} of the sets' * ran_fewer}."
    untraced = diagnosis.expectations.untraced
    if isinstance(evidence.trace, NotTraced):
        untraced = untraced or evidence.trace.construct
    if budget.explains_by_slice and not budget.traces_whole:
        yield (
            "The program is too long to trace whole, so the verdict rests on runs. They cannot "
            "show a memory fault, a race or a broken promise that leaves the outputs as they are."
        )
    elif untraced and evidence.traced and not evidence.traced.outputs and evidence.trace_wrong:
        yield f"Because of {untraced}, the trace has the addresses and not the values."
    elif untraced:
        yield f"Not traced, because of {untraced}; the verdict rests on runs alone."
    cell = diagnosis.sliced_cell
    if not cell or mistakes.cause(diagnosis) in (None, Cause.LOST_PRECISION):
        return
    if stages.recording(diagnosis, stages.focus(diagnosis), cell).sliced:
        name, flat = cell
        label = cell_name(name, diagnosis.input_set.expected[name].values.shape, flat)
        yield f"The explanation comes from a trace of only what {label} depends on."


def _on_sizes(diagnosis: Diagnosis) -> Iterator[str]:
    setup = diagnosis.setup
    is_about_a_size = diagnosis.outputs or diagnosis.verdict == Verdict.MISCOMPILED
    if setup.symbols and diagnosis.verdict != Verdict.RIGHT and is_about_a_size:
        yield _with_values({name: setup.options[name] for name in setup.symbols})
    if diagnosis.sizes_left_out:
        yield (
            f"There is no verdict at {places.sizes(diagnosis.sizes_left_out)}. "
            "--set NAME=VALUE shows why."
        )
    plan = diagnosis.plan
    if plan.is_graph and not plan.is_imported and not setup.has_reference and diagnosis.outputs:
        yield (
            "The source's operators are taken as TVM lowers them, so a wrong formula for an "
            "operator would not show. reference() would show it."
        )


def _on_result(diagnosis: Diagnosis) -> Iterator[str]:
    evidence, verdict = diagnosis.evidence, diagnosis.verdict
    if verdict == Verdict.RIGHT:
        imported = diagnosis.expectations.imported
        if imported and imported.first:
            yield describe(noted.WrongNodeNotShown(imported.first))
        if evidence.traced and (early := evidence.traced.trace.early_reads):
            reads = f"In the last stage, {counted(early, 'read')} came before any write"
            yield f"{reads}, but no output depends on that."
    if verdict in (Verdict.MISCOMPILED, Verdict.SOURCE_AT_FAULT):
        arrays = diagnosis.input_set.arrays
        scalars = {p.name for p in diagnosis.plan.parameters if p.is_free_scalar}
        chosen = {k: x[()] for k, x in arrays.items() if k in scalars & diagnosis.setup.generated}
        if chosen:  # they differ from set to set
            yield _with_values(chosen)
    if verdict != Verdict.SOURCE_AT_FAULT and (count := _disagreement(diagnosis)):
        yield f"The run and the last stage's trace disagree on {counted(count, 'defined cell')}."


def _disagreement(diagnosis: Diagnosis) -> int:
    """Counts the defined cells in which only one of the run and the trace finds a mistake."""
    ran, traced = diagnosis.evidence.ran, diagnosis.evidence.traced
    if not ran or not traced or traced.trace.faults:
        return 0
    if diagnosis.verdict == Verdict.MISCOMPILED and not traced.wrong:
        return 0  # the summary already says that the mistake comes after that stage
    count = 0
    for name, real in ran.outputs.items():
        model = traced.outputs.get(name) if ran.input_set == traced.input_set else None
        if model and model.differs.shape == real.differs.shape:
            count += int(((real.differs ^ model.differs) & ~model.undefined).sum())
        else:
            count += real.wrong
    return count


def _on_floats(diagnosis: Diagnosis) -> Iterator[str]:
    tolerance = diagnosis.setup.tolerance
    if not any(is_float(output.expected) for output in diagnosis.outputs.values()):
        return
    if tolerance:
        yield f"Floats may differ by {tolerance.atol:g} + {tolerance.rtol:g} × their size."
        return
    compared = diagnosis.evidence.compared
    has_wrong_shape = any(output.shapes for output in diagnosis.outputs.values())
    if compared.exact < compared.cells and not has_wrong_shape:
        yield "Some floats differ only by rounding, as float64 copies of both programs show."
    if _is_only_slightly_wrong(diagnosis):
        yield "The differences are small. If an approximation is intended, allow it with --rtol."


def _is_only_slightly_wrong(diagnosis: Diagnosis) -> bool:
    """Whether each wrong cell is a float within 1% of its value, and arithmetic is the cause."""
    wrong = [output for output in diagnosis.outputs.values() if output.wrong]
    if not wrong or mistakes.cause(diagnosis) not in (
        Cause.WRONG_ARITHMETIC,
        Cause.LOST_PRECISION,
        None,
    ):
        return False
    return all(
        is_float(x.expected)
        and (agree(x.expected, x.got, 0.01 * abs(x.expected)) & (x.expected != 0))[x.differs].all()
        for x in wrong
    )
