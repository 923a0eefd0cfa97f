"""Turns what a script did into candidates, each with `program()`, `schedule()` and `passes()`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import tvm
from tvm.script import tirx as T

from kit.backends import tvm as tvm_backend
from kit.backends.base import Crashed
from kit.backends.tvm import functions as module_functions
from kit.backends.tvm import live, spelling
from kit.backends.tvm.compilation import Compilation
from kit.backends.tvm.gpu import targets
from kit.backends.tvm.tir.calls import Recording
from kit.capture import definitions, kept_weights, lowerings, outline, processes, selection
from kit.capture.modules import as_module, fits, has_program_function, is_program, same
from kit.capture.records import TOP_LEVEL, AppliedPass, History, Observations
from kit.errors import KitError
from kit.model import excerpt
from kit.model.experiment import Experiment
from kit.model.notes import Note, OldSpellings, TestSkipped
from kit.model.program import numbered
from kit.model.reasons import BackendSays, CallDoesNotFit, OtherTarget, Plain, Reason, ScriptDied
from kit.model.script import FUNCTIONS, Candidate, Functions, Script
from kit.sandbox.messages import heartbeat

_TOP_LABEL = "the top level"


def load(experiment: Experiment, prelude: str) -> list[Candidate]:
    """Runs a script, and returns a candidate for each module that it works on.

    A test that fails before it has one is a candidate too, with no functions.
    """
    script, on_spelling = tvm_backend.prepared(experiment.script, prelude)
    namespace = None
    if outline.binds_program(script):
        seen, variables = processes.run_here(script)
        namespace = variables if has_program_function(variables) else None
    else:
        seen = processes.run_in_fork(script, experiment.limits.seconds)
    lowerings.compare(seen, experiment.limits.seconds)
    notes = _merged([*on_spelling, *seen.notes])
    histories = selection.final([_without_lost_step(history) for history in seen.histories])
    has_named_steps = namespace is not None and outline.defines_steps(script)
    if not histories and seen.failure(TOP_LEVEL) and not has_named_steps:
        _raise_failure(seen)

    own = None
    if namespace is not None:
        script.remember_globals(namespace)
        own = script.load(experiment.options)
        histories = [x for x in histories if x.has_steps or same(x.source, _module_of(own))]
    covered = list(histories)
    if has_named_steps:  # they get a row, and so does whatever else the script has done
        usual = _result_of(script.load({}))
        histories = [x for x in histories if x.has_steps and not _ends_in(x, usual)]
    maker = _Maker(experiment, script, seen, namespace, histories)
    candidates = [
        Candidate(
            maker.functions(history, own),
            label,
            history.name,
            maker.doubts(history),
            _builds_source(history, seen),
        )
        for history, label in zip(histories, selection.labels(histories), strict=True)
    ]
    if own and (has_named_steps or not candidates):
        with_row = {history.test for history in histories}
        tests = dict.fromkeys([TOP_LEVEL, *(x.test for x in covered if x.test not in with_row)])
        failures = tuple(filter(None, map(seen.failure, tests)))
        candidates.insert(0, Candidate(own, "program()", doubts=failures))
    unexplained = _tests_without_program(seen, covered)
    candidates += [x for x in unexplained if not has_named_steps or x.label != _TOP_LABEL]
    if not candidates:
        raise script.no_program()
    for candidate in candidates:
        if candidate.functions:
            candidate.functions.notes = (*notes, *candidate.functions.notes)
    doubts = _open_questions(experiment.script)
    return [replace(x, doubts=(*x.doubts, *doubts)) for x in candidates]


def _kernels_not_run(history: History) -> list[Reason]:
    """Returns a doubt for each kernel that the steps changed, and that the kit cannot call."""
    if not all(isinstance(x, tvm.IRModule) for x in (history.source, history.result)):
        return []
    return [
        BackendSays(
            f"The steps change the kernel {name}, which no Relax function calls. "
            "Check it in a module of its own."
        )
        for name in module_functions.changed_out_of_reach(history.source, history.result)
    ]


def _builds_source(history: History, seen: Observations) -> bool:
    """Whether the script has also built a history's source, with none of its steps."""
    plain = (x for x in seen.histories if x.build and not x.has_steps)
    return history.has_steps and any(same(x.source, history.source) for x in plain)


def _open_questions(script: Script) -> list[Reason]:
    """Returns a doubt for each place where the answer about an old name may have skipped work."""
    return [
        BackendSays(
            f"On line {line} the script asks for a name of an older TVM, and the kit ran only one "
            "of its branches. Remove that question, and keep the branch that shows the bug."
        )
        for line in spelling.open_questions(script.text)
    ]


def _merged(notes: Sequence[Note]) -> list[Note]:
    """Returns the notes with all the old spellings in one, and all the skipped tests in another."""
    renamed: dict[str, str] = {}
    skipped: list[str] = []
    merged: list[Note] = []
    for note in notes:
        match note:
            case OldSpellings():
                renamed |= note.renamed
            case TestSkipped():
                skipped += note.names
            case _ if note not in merged:
                merged.append(note)
    if skipped:
        merged.insert(0, TestSkipped(tuple(skipped)))
    if renamed:
        merged.insert(0, OldSpellings(renamed))
    return merged


def _without_lost_step(history: History) -> History:
    """Drops a last pass that failed and that the kit cannot make again. Its error is kept."""
    if history.passes and history.passes[-1].after is None and not history.passes[-1].expression:
        return replace(history, passes=history.passes[:-1])
    return history


def _raise_failure(seen: Observations) -> None:
    """Raises the error for a script that ended before it gave TVM any program."""
    ended = seen.ended[TOP_LEVEL]
    if isinstance(ended.failure, ScriptDied):
        if ended.failure.how:
            raise Crashed(f"The script died ({ended.failure.how})")
    elif ended.error:
        raise KitError(ended.error)


def _tests_without_program(seen: Observations, histories: Sequence[History]) -> list[Candidate]:
    """Returns a candidate for each test that failed with no history, or for a file with none."""
    covered = {history.test for history in histories}
    if histories:
        covered.add(TOP_LEVEL)  # its failure counts against them all
    return [
        Candidate(None, test or _TOP_LABEL, doubts=(ended.failure,))
        for test, ended in seen.ended.items()
        if ended.failure and test not in covered
    ] + _if_all_skipped(seen, histories)


def _if_all_skipped(seen: Observations, histories: Sequence[History]) -> list[Candidate]:
    """Returns a candidate for a file whose steps may all be in tests that pytest skips."""
    has_skipped = any(isinstance(note, TestSkipped) for note in seen.notes)
    if not has_skipped or any(history.has_steps or history.build for history in histories):
        return []
    return [Candidate(None, "the skipped tests", doubts=(Plain.TESTS_SKIPPED,))]


def _module_of(functions: Functions) -> Any:
    """Returns what a file's `program()` gives, as a module; None if that is no program."""
    made = functions.call("program")
    return as_module(made) if is_program(made) else None


def _result_of(functions: Functions) -> Any:
    """Returns what a file's `schedule` and `passes` make of its program; None if they fail."""
    with suppress(Exception):
        module = _module_of(functions)
        if "schedule" in functions:
            sch = tvm.s_tir.Schedule(module)
            functions.bound("schedule")(sch)
            module = sch.mod
        if "passes" in functions:
            for step in functions.call("passes").values():
                module = step(module)
        return module
    return None


def _ends_in(history: History, module: Any) -> bool:
    """Whether a history leads to a module, and nothing in it raises a doubt."""
    is_known = module is not None and history.result is not None and not history.doubts
    return is_known and same(history.result, module)


class _Maker:
    """Makes the functions for each history of one script."""

    def __init__(
        self,
        experiment: Experiment,
        script: Script,
        seen: Observations,
        namespace: dict[str, Any] | None,
        histories: Sequence[History],
    ) -> None:
        self.experiment = experiment
        self.seen = seen
        # A reproducer needs the text of the script's own passes, and nothing else of its work.
        roots = [x.expression.removesuffix("()") for each in histories for x in each.passes]
        roots += excerpt.registered(script.text)
        if namespace is None:
            text = definitions.text_of(script.text, roots, seen.stand_ins)
        else:
            text = excerpt.in_place(script.text, [*roots, *FUNCTIONS])
        self.definitions = replace(script, text=text)
        self.namespace = namespace if namespace is not None else self._define_again()

    def _define_again(self) -> dict[str, Any]:
        """Returns globals with the script's own passes. A pass cannot leave the script's fork."""
        namespace = vars(self.definitions.module())
        with suppress(Exception, SystemExit):  # a pass that is missing will fail its replay
            self.definitions.execute(namespace)
        return namespace

    def doubts(self, history: History) -> tuple[Reason, ...]:
        """Returns what keeps a history from the verdict `right`."""
        failures = map(self.seen.failure, dict.fromkeys([history.test, TOP_LEVEL]))
        doubts = [*filter(None, failures), *history.doubts, *self._misfits(history)]
        doubts += _kernels_not_run(history)
        if self.experiment.target:  # the user has asked for another one
            doubts = [doubt for doubt in doubts if not isinstance(doubt, OtherTarget)]
        return tuple(doubts)

    def _misfits(self, history: History) -> list[Reason]:
        """Returns a doubt for each function whose source cannot take the arrays of a call.

        There is none if the schedule calls `transform_layout`, since the kit converts its arrays.
        """
        if not history.compiled or not isinstance(history.source, tvm.IRModule):
            return []
        related = [
            history,
            *(x for x in self.seen.histories if x.build and x.build == history.build),
        ]
        if any("transform_layout(" in line for x in related for line in x.schedule_lines):
            return []
        sources = module_functions.by_name(history.source)
        return [
            CallDoesNotFit(name)
            for name, calls in history.compiled.calls.items()
            if name in sources and not all(fits(sources[name], call) for call in calls)
        ]

    def functions(self, history: History, own: Functions | None) -> Functions:
        """Returns the functions that replay a history. `own` are the file's, if it has any."""
        taken: dict[str, Any] = {"program": partial(_constant, history.source)}
        if history.schedule_lines:
            taken["schedule"] = history.recording
        if own:
            module = _module_of(own)
            if same(module, history.source):
                del taken["program"]
            elif not same(module, history.result):  # its options have other values, say
                del taken["program"]
                if history.recording and "schedule" in taken:
                    taken["schedule"] = partial(_replay, history.recording, history.line)
            elif "reference" in own:  # the steps only prepare the program
                return own

        passes = [self._checked(history, position) for position in range(len(history.passes))]
        passes_text = _passes_text(kept_weights.with_bound(passes, history.kept_weights))
        namespace = {**self.namespace, "schedule": None, "passes": None}
        exec(compile(passes_text, "passes of the script", "exec"), namespace)
        script = replace(self.definitions, text=self.definitions.text + passes_text, taken=taken)
        script.remember_globals(namespace)
        functions = script.load(self.experiment.options)
        functions.observed = self._compilation(history)
        functions.notes = tuple(step.note for step in history.passes if step.note)
        return functions

    def _checked(self, history: History, position: int) -> AppliedPass:
        """Returns a step with its expression, only if that leads to the module that was seen.

        It is tried on the result of the steps before it, as in the replay.
        """
        step = history.passes[position]
        before = replace(history, passes=history.passes[:position]).result
        if not step.expression or step.after is None:
            return step
        heartbeat()
        target = history.compiled.target if history.compiled else {"kind": "llvm"}
        with suppress(Exception):
            one = eval(step.expression, self.namespace)
            with (
                tvm.target.Target(target if targets.device(target) else "llvm"),
                tvm.transform.PassContext(**step.context),
            ):
                if same(one(before.clone()), step.after):
                    return step
        return replace(step, expression="")

    def _compilation(self, history: History) -> Compilation:
        """Returns how the script built and called the module, and which function comes first."""
        compiled = history.compiled or Compilation()
        entry = None
        if isinstance(history.source, tvm.IRModule) and "main" not in history.source:
            names = list(compiled.calls)
            if history.result is not None:
                names += module_functions.changed(history.source, history.result)
            entry = next(iter(names), None)
        return replace(compiled, entry=entry)


def _constant(module: Any) -> Any:
    return module


def _replay(recording: Recording, line: int, sch: Any) -> None:
    """Makes the calls of a script's Schedule on another one, of what `program()` returns."""
    live.register(recording.intrinsics)
    try:
        exec("\n".join(recording.lines), {"sch": sch, "T": T})
    except (RuntimeError, ValueError):
        raise KitError(
            f"the Schedule on line {line} does not apply to what program() returns; "
            "remove program(), or give its steps in schedule(sch)"
        ) from None


def _passes_text(passes: Sequence[AppliedPass]) -> str:
    """Returns the text of `passes()`. A pass does not pickle, and a reproducer needs it as text."""
    if not passes:
        return ""
    lines = ["", "def passes():"]
    entries = []
    for number, name in enumerate(numbered(step.name for step in passes), 1):
        lines.append(f"    def step{number}(mod):")
        lines += [f"        {line}" for line in _body_of(passes[number - 1])]
        if not passes[number - 1].expression:  # effects.py cannot watch those run
            inside = tuple(dict.fromkeys(passes[number - 1].inside))
            lines.append(f"    step{number}.stands_for = {inside!r}")
        entries.append(f"{name!r}: step{number}")
    lines.append(f"    return {{{', '.join(entries)}}}")
    return "\n".join(lines) + "\n"


def _body_of(step: AppliedPass) -> list[str]:
    """Returns the lines of a function that takes one step on `mod`."""
    if not step.expression:  # only its result is known, and that holds for only one input
        return [
            f"before = tvm.ir.load_json({tvm.ir.save_json(step.before)!r})",
            "for var, function in before.functions_items():",
            "    pair = [x.without_attr('global_symbol') for x in (mod[var.name_hint], function)]",
            "    tvm.ir.assert_structural_equal(*pair, map_free_vars=True)",
            f"return tvm.ir.load_json({tvm.ir.save_json(step.after)!r})",
        ]
    call = f"return {step.expression}(mod)"
    if not step.context:
        return [call]
    arguments = ", ".join(f"{name}={value!r}" for name, value in step.context.items())
    return [f"with tvm.transform.PassContext({arguments}):", f"    {call}"]
