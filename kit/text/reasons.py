"""The sentences for each reason in model/reasons.py."""

from typing import assert_never

from kit.explain import faults
from kit.model import reasons as why
from kit.model.findings import Finding
from kit.model.reasons import FailureKind, Phase, Plain
from kit.text import findings
from kit.trace.record import Trace
from kit.words import listed, sentence

_PLAIN = {
    Plain.SOURCE_VARIES: "With no steps, the source's output varies from run to run.",
    Plain.RUN_DIFFERS_FROM_REFERENCE: (
        "With no steps, its run already disagrees with its reference."
    ),
    Plain.GRAPH_DIFFERS_FROM_REFERENCE: (
        "With no steps, its run already disagrees with its reference. Either the two do not mean "
        "the same, or TVM makes a wrong kernel for an operator; the kit cannot tell which."
    ),
    Plain.MODEL_DIFFERS_FROM_REFERENCE: (
        "TVM agrees with the model's own references, and reference() does not."
    ),
    Plain.NO_OUTPUTS: "The source writes, prints and returns nothing to compare.",
    Plain.NO_CELLS: "The outputs have no cells, so there is nothing to compare.",
    Plain.NOTHING_COMPARED: "No cell could be compared; other {inputs} may help.",
    Plain.ONLY_DENSE_ARRAYS_TRACED: (
        "The trace shows no mistake on dense arrays. But the program takes any strides, and only "
        "a run can try others. This kernel cannot be run here."
    ),
    Plain.MAY_OVERFLOW: (
        "The results differ only on int64 inputs beyond 2⁴⁰, where the source may overflow. "
        "At a smaller size the kit can trace it, and tell."
    ),
    Plain.DIFFERENCE_ALLOWED: (
        "Some cells differ, but for those that the kit traced, the source allows it. "
        "At a smaller size it can look into every cell."
    ),
    Plain.SOURCE_DISPUTED: (
        "The trace and the real run of the untouched source disagree, and nothing else says "
        "which is right{or_reference}."
    ),
    Plain.TRACE_DISPUTED: (
        "The run is right but the trace of the last stage is not, so neither can be trusted. "
        "Other {inputs} may show which is."
    ),
    Plain.ONLY_SOME_BLOCKS_TRACED: (
        "It is too long to trace whole, and nothing was run. A few blocks of each kernel were "
        "traced, and show no mistake. At a smaller size the kit can look at them all."
    ),
    Plain.TESTS_SKIPPED: "pytest skips tests of this file, and the rest of it takes no step.",
    Plain.STAGE_NOT_REACHED: "The compiler did not get as far as that.",
    Plain.GRAPH_TOO_LARGE: "A graph of this size is not traced.",
    Plain.TOO_LONG_TO_COUNT: (
        "It makes more than a billion loads and stores, which is too many to count. "
        "Try a smaller size, with a smaller cache."
    ),
    Plain.COUNT_UNFINISHED: "Its trace stopped before the end, at a fault or for lack of memory.",
    Plain.NO_INPUTS: "The kit has no inputs on which to execute it.",
}


def describe(reason: why.Problem | None, has_code: bool = False) -> str:
    """Returns one or more sentences, with what the user can do about it where that is known.

    Only a user whose program `has_code`, in Python, is told to define a function.
    """
    inputs = "inputs()" if has_code else "inputs (--inputs FILE.npz)"
    or_reference = "; define reference()" if has_code else ""
    give_inputs = (
        f"Give it valid ones: {'define inputs(), or ' if has_code else ''}"
        "pass --inputs FILE.npz or --set NAME=VALUE."
    )
    match reason:
        case None:
            return ""
        case Plain():
            return _PLAIN[reason].format(inputs=inputs, or_reference=or_reference)
        case why.Stopped():
            return _stopped(reason, inputs)
        case why.Failure():
            return _failure(reason)
        case why.BackendSays(said):
            return sentence(said)
        case why.NotTraced(construct):
            return f"The tracer lacks {construct}."
        case why.NeitherTracedNorRun(not_traced, not_run, of_source):
            return (
                f"{'The source' if of_source else 'It'} is not traced, because of "
                f"{not_traced.construct}, and not run: {not_run.why}."
            )
        case why.Died(how, of_source):
            detail = f" ({how})" if how else ""
            if of_source:
                return f"With no steps, the source dies when it is run{detail}."
            return f"The compiled program died{detail}."
        case why.WroteOutside(parameters, of_source):
            if of_source:
                return f"With no steps, the source writes outside {parameters[0]}."
            return f"The compiled program wrote outside {listed(parameters)}."
        case why.EmulatorReports(reports, of_source):
            if of_source:
                return f"With no steps, the emulator reports {reports[0]}."
            return f"The emulator reports {listed(reports)}."
        case why.Hung(limits):
            return (
                f"The source ends at once, but the compiled program hit {limits.reached('time')}."
            )
        case why.PromiseBroken():
            return "It breaks a promise that the compiler may rely on."
        case why.NoSuitableInputs(fault):
            return f"The kit found no inputs that suit the source. {_fault(fault)}{give_inputs}"
        case why.FaultsOnChosenInputs(fault):
            lead = "The source faults, but on inputs that the kit chose."
            return f"{lead} {_fault(fault)}{give_inputs}"
        case why.NoPromisedValue(outputs, has_inputs):
            return (
                f"The source promises no value for {listed(outputs, 3) or 'any output'}, so any "
                "result is allowed: each cell is left unwritten, or depends on something that the "
                "language leaves open, such as an overflow, a clock or a random "
                f"number.{f' Other {inputs} may help.' if has_inputs else ''}"
            )
        case why.NeedsReference(not_traced):
            advice = "Define reference()." if has_code else "Give it a step to check."
            return (
                f"Because of {not_traced.construct}, it has no trace to compare its run with. "
                f"{advice}"
            )
        case why.RoundingTooLarge(outputs):
            return (
                f"{listed(outputs)} differs a little, which may be rounding or a mistake. The kit "
                "cannot make the float64 copies of this program that would tell. Set --rtol to "
                "the error that you accept."
            )
        case why.NeverFinite(outputs):
            return (
                f"Many cells of {listed(outputs)} are NaN or infinite on all the inputs that the "
                f"kit tried, so a mistake there could not have shown. Give it {inputs} that the "
                "program is meant for."
            )
        case why.Unchanging(outputs):
            return (
                f"No difference was found, but {listed(outputs, 3)} hardly changes with the inputs "
                f"that the kit chose, so a mistake could hide. Give {inputs} that move it."
            )
        case why.NodeUnsettled(node, operator, runtimes, silent):
            return _unsettled(f"{node} ({operator})", runtimes, silent)
        case why.TensorsNotExposed(message):
            lead = "TVM compiles the model, but not with every tensor as an output"
            return sentence(f"{lead}: {message}")
    return _about_script(reason)


def _about_script(doubt: why.ScriptDoubt) -> str:
    """Returns the sentences on what a script did that the kit could not follow."""
    match doubt:
        case why.ScriptCheckFails(line):
            place = f" on line {line}" if line else ""  # a test may be inherited
            return (
                f"The script's own check fails{place}. The kit compares with the source, "
                "and not with what the script expects; reference() can give it that."
            )
        case why.ScriptStopped(error):
            return sentence(f"Part of the file could not be run: {error}")
        case why.ScriptDied(how, in_compiled_code):
            ending = f"died ({how})" if how else "reached the time limit (raise it with --timeout)"
            where = "in its compiled code" if in_compiled_code else "before its end"
            return f"The script {ending} {where}."
        case why.TestNotRun(after):
            return f"This test was not run, since the process had ended in {after}."
        case why.OtherProcess(line):
            return (
                f"The script starts another process on line {line}, and the kit cannot see "
                "the steps that are taken there. Call that code directly."
            )
        case why.CommandNotRun(command):
            return (
                f"The kit runs no magic and no shell command, so it left out {command[:70]!r}. "
                "Put that work into a code cell as plain Python, or remove it."
            )
        case why.ReportNotCovered(unjudged):
            return (
                "The kit found nothing wrong with this case, but the bug may be in other code of "
                f"its report: {'; '.join(unjudged)}. If that code does not matter, delete "
                "`unjudged` from case.toml."
            )
        case why.NeverCalled(function):
            return (
                f"The script takes no step, and nothing calls its function {function}. "
                "Add a call of it."
            )
        case why.ScheduleOfUnknownSource(line):
            return (
                f"The Schedule on line {line} comes with steps, and the kit did not see the "
                "program that they began with. Return that from program(), and apply the trace "
                "in schedule(sch)."
            )
        case why.UnknownOrigin(line):
            return (
                f"The kit did not see how the module on line {line} was made. It may be a rewrite "
                "of one that the script defines. Make the rewrite a pass, or use `kit diff`."
            )
        case why.ClassNotParsed(name, line):
            return (
                f"TVM did not parse the class {name} on line {line}. It took the earlier class of "
                "that name again. Give each class a name of its own."
            )
        case why.CallsLeftOut(function):
            return (
                f"The script calls {function} with more different arguments than the kit tries. "
                "Keep only the calls that go wrong."
            )
        case why.CallNotFollowed(line):
            return (
                f"The kit cannot repeat the call of compiled code on line {line}. It did not see "
                "that code built, or an argument is neither an array nor a number. Call a function "
                "that the script builds, with arrays and numbers, or remove the call."
            )
        case why.SharedArguments(line):
            return (
                f"Two arguments of the call on line {line} share their memory, and the kit gives "
                "each its own. Write the program with one parameter for both."
            )
        case why.CallDoesNotFit(function):
            return (
                f"The script calls {function} with shapes that its source does not take, so the "
                "kit cannot repeat that call. Begin with a source that has those shapes."
            )
        case why.ImporterNotCompared(importer):
            return (
                f"The model goes through {importer}, and the kit does not compare that result with "
                "the model. Use from_exported_program, from_onnx or export_tvm."
            )
        case why.LoweredOtherwise(line):
            return (
                f"The build on line {line} gives other code in the script than in the kit. The "
                "script may have changed TVM itself, as register_op_attr does, and the kit builds "
                "without such a change. Write that change as a pass."
            )
        case why.OtherTarget(target):
            return (
                f"The script compiles for {target}, which the kit cannot do for this program. "
                "--target chooses another."
            )
        case why.BuiltOtherwise(argument):
            return f"The script compiles with its own `{argument}`, and the kit with TVM's default."
    assert_never(doubt)


def finding_in(reason: why.Reason | None) -> Finding | None:
    """Returns the fault of the source that a reason speaks of, if it speaks of one."""
    if isinstance(reason, why.NoSuitableInputs | why.FaultsOnChosenInputs):
        return _first_fault(reason.fault) if isinstance(reason.fault, Trace) else None
    return None


def _first_fault(trace: Trace) -> Finding | None:
    return faults.describe(trace, trace.faults[0]).finding if trace.faults else None


def _fault(fault: Trace | why.Reason) -> str:
    """A sentence with a space after it, or nothing."""
    if not isinstance(fault, Trace):
        return f"{describe(fault)} "
    finding = _first_fault(fault)
    return f"{findings.describe(finding)} " if finding else ""


def _unsettled(node: str, runtimes: tuple[str, ...], silent: tuple[str, ...]) -> str:
    if len(runtimes) == 1 and silent:
        text = f"{silent[0]} cannot run the node {node} alone."
    elif len(runtimes) == 1:
        text = f"TVM and {runtimes[0]} differ on the node {node}, by what may be only rounding."
    elif len(silent) > 1:
        text = f"Neither {' nor '.join(silent)} can run {node}."
    elif silent:
        text = (
            f"TVM and one reference differ on the node {node}, "
            f"and {silent[0]} cannot run it to settle that."
        )
    else:
        text = f"{listed([*runtimes, 'TVM'])} give three results for the node {node}."
    return f"{text} So TVM is not accused."


def _stopped(stopped: why.Stopped, inputs: str) -> str:
    if stopped.by == "died":
        if stopped.phase == Phase.STUDYING_SOURCE:
            return f"The compiler, or the file's own code, died before any step ({stopped.how})."
        who = "compiler" if stopped.phase == Phase.COMPILING else "tracer"
        return f"The {who} died ({stopped.how})."
    workers = {Phase.STUDYING_SOURCE: "source", Phase.TRACING: "trace", Phase.RUNNING: "run"}
    worker = workers.get(stopped.phase, "compiler")
    text = f"The {worker} reached {stopped.limits.reached(stopped.by)}."
    if stopped.path_depends_on_chosen_inputs:
        text += f" Its path depends on inputs that the kit chose; give your own {inputs}."
    return text


def _failure(failure: why.Failure) -> str:
    if failure.kind == FailureKind.UNRUNNABLE:
        lead = (
            "The source cannot be run: " if failure.of_source else "The kit cannot run the result: "
        )
    else:
        lead = "The source does not build: " if failure.of_source else ""
    return sentence(lead + failure.message)
