"""Runs a user's script once, under watch: as Python would, and then its tests as pytest would."""

import ast
import dis
import inspect
import linecache
import re
import sys
import traceback
import unittest
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from tvm import s_tir

from kit.backends.tvm import old_calls, spelling
from kit.capture.device_choices import has_work_after
from kit.capture.handlers import COMPARED, COMPLAINT, with_hooks
from kit.capture.modules import as_module, has_program_function, is_program
from kit.capture.records import (
    TOP_LEVEL,
    Busy,
    Ended,
    History,
    Record,
    Remark,
    TestsPlanned,
)
from kit.capture.watch import Watcher
from kit.capture.watch_builds import BuildWatcher
from kit.capture.watch_calls import CallWatcher
from kit.capture.watch_devices import DeviceWatcher
from kit.capture.watch_gaps import GapWatcher
from kit.capture.watch_passes import PassWatcher
from kit.errors import KitError
from kit.model import excerpt
from kit.model.notes import OldSpellings, OwnCheckNeedsGpu, TestSkipped
from kit.model.reasons import (
    NeverCalled,
    Reason,
    ScriptCheckFails,
    ScriptDied,
    ScriptStopped,
)
from kit.model.script import FUNCTIONS, Script

# pytest is slow to import. Only a file that names it, or TVM's wrapper of it, can start it.
_NAMES_PYTEST = re.compile(r"pytest|(?<!np\.)(?<!numpy\.)\btesting\b")
_NAMES_OLD_TESTING = re.compile(r"CompareBeforeAfter|testing\b.*\bparameters\b")
_STARTS_WORK = re.compile(r"(?:[\w.]+\.)?Schedule|(?:tvm\.)?(?:tvm|relax)\.(?:compile|build)")


class WouldDie(BaseException):
    """Ends a script in place of a call that would kill its process. It holds how."""


class Execution:
    """One run of a script. It is also the listener of pytest_plugin.py."""

    def __init__(
        self,
        script: Script,
        report: Callable[[Record], None],
        before_run: Callable[[Callable[[], Any]], None],
    ) -> None:
        self.script = script
        self.report = report
        self.module = script.module("__main__")
        self.namespace = vars(self.module)
        self.watcher = Watcher(script, report)
        self.passes = PassWatcher(self.watcher, self.namespace)
        self.devices = DeviceWatcher(self.watcher)
        self.calls = CallWatcher(self.watcher, self.devices, before_run)
        self.builds = BuildWatcher(self.watcher, self.passes, self.calls)
        self.gaps = GapWatcher(self.watcher, self._caught, self._report_gap)
        self.has_failed = False
        self.has_run_pytest = False
        self.has_planned_tests = False
        self.has_run_at_top_level = False

    def run(self) -> None:
        """Runs the script, and reports all that it does."""
        np.random.seed(0)  # its arguments become a set of inputs, and reports must not vary
        with self.watcher.patches:
            self.watcher.install()
            self.passes.install()
            self.builds.install()
            self.calls.install()
            self.devices.install()
            self.gaps.install(self.namespace)
            self._watch_comparisons()
            self._attempt(self._run_file)
            for part in (
                self._run_tests,
                self._call_main,
                self._take_definitions,
                self.watcher.note_unused_rewrites,
                self._find_uncalled,
            ):
                if not self.has_failed:
                    self._attempt(part)
        self.passes.report_data_of(excerpt.registered(self.script.text))
        if old_calls.used:
            self.report(Remark(OldSpellings(dict(old_calls.used))))

    def _watch_comparisons(self) -> None:
        self.namespace[COMPLAINT] = self.watcher.hooked(lambda words: words, self._complain)
        self.namespace[COMPARED] = self.watcher.hooked(lambda result: result, self._compare)
        for name in ("allclose", "array_equal", "isclose"):
            self.watcher.patch(np, name, self._compare)
        text = self.script.text  # torch is slow to import
        if (
            "import torch" in text
            and re.search(r"\b(?:allclose|equal)\b", text)
            and find_spec("torch")
        ):
            torch = import_module("torch")
            for owner, name in product((torch, torch.Tensor), ("allclose", "equal")):
                self.watcher.patch(owner, name, self._compare)

    def _attempt(self, part: Callable[[], None]) -> None:
        """Runs a part of the script, and reports its failure."""
        try:
            part()
        except MemoryError:
            raise
        except BaseException as error:  # pytest's own exceptions are no Exception
            if not isinstance(error, SystemExit) or error.code:
                self.failed(error)
            elif self._cuts_work_short(error):
                line = self.script.line_of(error)
                self._report_gap(ScriptStopped(f"it exits on line {line}, before the rest"))
        self.gaps.report_dropped()
        self.watcher.catch_up()

    # The parts of a script

    def _run_file(self) -> None:
        if _NAMES_PYTEST.search(self.script.text) and find_spec("pytest"):
            from kit.capture.pytest_plugin import main_replaced

            self.watcher.patches.enter_context(main_replaced(self._run_pytest))
            if _NAMES_OLD_TESTING.search(self.script.text):
                from kit.capture import old_tests

                old_tests.install()
        self.script.execute(self.namespace, with_hooks(self.script.text, self.script.path))

    def _run_tests(self) -> None:
        """Lets pytest look for tests, in a file that has a test's name or may have made one."""
        if self.has_run_pytest:
            return
        has_tests = any(_is_test(name, value) for name, value in self.namespace.items())
        is_named_so = re.fullmatch(r"test_.*|.*_test", Path(self.script.path).stem)
        has_called_one = any(code.co_name.startswith("test") for code in self.watcher.entered)
        if find_spec("pytest"):
            if has_tests or is_named_so:  # a project's configuration may have other rules
                self._run_pytest()
        elif has_tests and not has_called_one:
            raise KitError("its tests need pytest; install that with `pip install pytest`")

    def _run_pytest(self, args: Sequence[Any] | None = None, plugins: object = None) -> int:
        """Takes the place of `pytest.main`. Each test reports its own failure, so this has none."""
        from kit.capture.pytest_plugin import run_tests

        self.gaps.report_dropped()
        self.watcher.catch_up()
        self.has_run_pytest = True
        self.has_run_at_top_level = self.calls.has_run
        run_tests(self.module, self, [str(argument) for argument in args or ()])
        return 0

    def _call_main(self) -> None:
        """Calls a `main()` that the file only defines, if nothing else has taken a step."""
        main = self.namespace.get("main")
        if self._has_steps() or not inspect.isfunction(main):
            return
        is_used = "main" in excerpt.names(ast.parse(self.script.text))
        if not is_used and not inspect.signature(main).parameters:
            main()

    def _take_definitions(self) -> None:
        """Finds the programs of a file that takes no step: those that it builds, or else defines.

        A `schedule(sch)` or a printed trace in the file is then applied to each.
        """
        if self._has_steps():
            return
        if has_program_function(self.namespace):
            if inspect.isfunction(self.namespace.get("schedule")):  # the kit calls it, with options
                return
            programs = [self.namespace["program"]]
        else:
            histories = self.watcher.provenance.histories or self._defined_programs()
            programs = [partial(as_module, history.source) for history in histories]
        if schedule := _schedule_in(self.namespace):
            for program in programs:
                schedule(s_tir.Schedule(program()))
            self._find_replaced(schedule)

    def _defined_programs(self) -> list[History]:
        """Notes the programs in the variables, and then those that no variable holds any more."""
        watcher = self.watcher
        for name, value in list(self.namespace.items()):
            if is_program(value):
                watcher.note(self._history_of_global(name))
        watcher.note_unused_rewrites()
        for module in list(watcher.provenance.unused_definitions()):
            watcher.note(History(module, line=0, name="a program that no variable holds"))
        return list(watcher.provenance.histories)

    def _find_replaced(self, schedule: object) -> None:
        """Reports that the file defines its schedule twice, since only the last one was applied."""
        name = getattr(schedule, "__name__", "")
        statements = ast.parse(self.script.text).body
        lines = [x.lineno for x in statements if isinstance(x, ast.FunctionDef) and x.name == name]
        if len(lines) > 1:
            reason = (
                f"line {lines[-1]} defines {name} again, which replaces that on line {lines[0]}"
            )
            self._report_gap(ScriptStopped(reason))

    def _history_of_global(self, name: str) -> History:
        """Returns the history of a program in a variable. It may be a rewrite of another one."""
        module = as_module(self.namespace[name])
        statements = ast.parse(self.script.text).body
        lines = [x.lineno for x in statements if name in excerpt.names(x)]
        if lines and isinstance(module, tvm.IRModule):
            history = self.watcher.provenance.history_of(module, lines[0], TOP_LEVEL)
            if history.has_steps:
                return history
        return History(module, line=0, name=name)

    def _find_uncalled(self) -> None:
        """Reports code that may hold all the work of a file which only defines a program."""
        histories = self.watcher.provenance.histories
        is_at_work = any(x.has_steps or x.build or x.imported is not None for x in histories)
        if is_at_work or not histories or self.has_planned_tests:
            return
        if has_program_function(self.namespace):
            return
        tree = ast.parse(self.script.text)
        if re.search(r"(?m)^\s*>>> ", self.script.text):
            self._report_gap(ScriptStopped("the kit does not run the examples of a doctest"))
        used = excerpt.names(tree) | {*FUNCTIONS, "apply_trace"}
        used |= {code.co_name for code in self.watcher.entered}
        for statement in tree.body:
            if not isinstance(statement, ast.FunctionDef) or statement.decorator_list:
                continue
            if statement.name not in used:
                self._report_gap(NeverCalled(statement.name))
        if all(history.name for history in histories):  # TVM was given none of them
            calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
            if lines := [x.lineno for x in calls if _STARTS_WORK.fullmatch(ast.unparse(x.func))]:
                self._report_gap(ScriptStopped(f"the script never reaches line {min(lines)}"))

    def _has_steps(self) -> bool:
        return any(history.has_steps for history in self.watcher.provenance.histories)

    # What pytest reports

    def has_run_itself(self, function: object) -> bool:
        """Whether the script has called a test. Those from one factory cannot be told apart."""
        code = _code_of(function)
        with_this_code = {id(x) for x in self.namespace.values() if _code_of(x) is code}
        return code in self.watcher.entered and len(with_this_code) < 2

    def tests_planned(self, names: Sequence[str]) -> None:
        self.has_planned_tests |= bool(names)
        self.report(TestsPlanned(tuple(names)))

    def test_starts(self, name: str) -> None:
        self.watcher.test = name
        self.calls.has_run = self.has_run_at_top_level
        self.devices.needs_gpu = False

    def test_skipped(self) -> None:
        self.report(Remark(TestSkipped((self.watcher.test,))))

    def test_ends(self) -> None:
        self.gaps.report_dropped()
        self.watcher.catch_up()
        self.watcher.note_unused_rewrites()
        self.report(Ended(self.watcher.test))
        self.watcher.test = TOP_LEVEL

    def failed(self, error: BaseException) -> None:
        """Reports that the top level or the current test has ended with an error."""
        self.has_failed |= self._report_error(error)

    def _caught(self, error: BaseException) -> None:
        """Reports an error that the script has caught or dropped.

        A refused step is replayed only if it is the first. It would hide the verdict on the others.
        """
        if self._has_steps() and error in self.watcher.blamed:
            self.watcher.blamed[error] = Busy()
        self._report_error(error)

    def _compare(self, original: Any, *args: Any, **keywords: Any) -> Any:
        """Takes a comparison that fails for a failed check, since many reports only print it."""
        are_equal = original(*args, **keywords)
        caller = sys._getframe(2)
        is_false = isinstance(are_equal, bool | np.bool_ | np.ndarray) and not np.all(are_equal)
        if is_false and self.script.owns(caller.f_code.co_filename):
            line = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
            is_only_mask = np.ndim(are_equal) and not re.search(r"\ball\(", line)
            wants_difference = re.match(r"\s*assert not ", line)
            if not is_only_mask and not wants_difference:
                self._check_fails(caller.f_lineno)
        return are_equal

    def _complain(self, original: Any, words: str) -> str:
        """Takes a branch that says "mismatch" or the like for a failed check."""
        self._check_fails(self.watcher.line())
        return words

    def _check_fails(self, line: int) -> None:
        if self.devices.needs_gpu:
            self.devices.skip_check()
        elif self.calls.has_run:
            self._report_gap(ScriptCheckFails(line))

    def _report_gap(self, reason: Reason) -> None:
        """Reports that a part of the top level or of the current test was not seen."""
        self.report(Ended(self.watcher.test, reason))

    def _report_error(self, error: BaseException) -> bool:
        """Reports an error, which the script may have caught. Returns whether it is a failure."""
        watcher = self.watcher
        watcher.catch_up()
        self.gaps.settle(error)
        blamed = watcher.blamed.get(error)
        if blamed and blamed.history:  # the kit will take that step too, and meet the refusal
            self.report(blamed.history)
        elif self.devices.needs_gpu and self._is_from_check(error):
            line = self.script.line_of(error)
            self.report(Remark(OwnCheckNeedsGpu(line)))
            if self._cuts_work_short(error):
                self._report_gap(ScriptStopped(f"the check on line {line} needs a GPU"))
            return False
        if isinstance(error, KitError):
            message = f"{self.script.path}: {error}"
        else:
            message = str(spelling.advice(self.script, self.script.as_kit_error(error)))
            if "no longer has" not in message:
                message += spelling.on_imported_file(self.script, error) or old_calls.hint(error)
        self.report(Ended(watcher.test, self._reason(error, message), message))
        return True

    def _cuts_work_short(self, error: BaseException) -> bool:
        """Whether any of the script's code that an error has left had more work to do."""
        tree = ast.parse(self.script.text)
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if self.script.owns(frame.f_code.co_filename)]
        return any(has_work_after(tree, line) for line in lines)

    def _reason(self, error: BaseException, message: str) -> Reason:
        if isinstance(error, WouldDie):
            return ScriptDied(str(error), in_compiled_code=True)
        if error not in self.watcher.blamed and self._is_from_check(error):
            return ScriptCheckFails(self.script.line_of(error))
        return ScriptStopped(message)

    def _is_from_check(self, error: BaseException) -> bool:
        """Whether an error says that a result is wrong: an assertion, or one raised on purpose."""
        if isinstance(error, AssertionError) or type(error).__name__ == "Failed":  # pytest.fail
            return True
        if not error.__traceback__:  # the kit has made it, and nothing has raised it
            return False
        if not self.calls.has_run and not self.devices.needs_gpu:
            return False
        frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
        was_raised = dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("RAISE_VARARGS", "RERAISE")
        by_script = was_raised and self.script.owns(frame.f_code.co_filename)
        return by_script or isinstance(error, SystemExit)


def _is_test(name: str, value: object) -> bool:
    """Whether pytest's default rules might collect a global, however the script has made it."""
    if inspect.isclass(value):
        is_marked = issubclass(value, unittest.TestCase) or getattr(value, "__test__", False)
        return name.startswith("Test") or bool(is_marked)
    if inspect.isfunction(value) or inspect.ismethod(value) or isinstance(value, partial):
        return name.startswith("test") or getattr(value, "__test__", False)
    return name.startswith("test") and callable(value) and hasattr(value, "__wrapped__")


def _code_of(function: object) -> object:
    """Returns the code of a function, behind its decorators. Anything else has None."""
    if not inspect.isroutine(function):
        return None
    return getattr(inspect.unwrap(function), "__code__", None)


def _schedule_in(namespace: dict[str, Any]) -> Callable[[Any], object] | None:
    """Returns the file's function of a Schedule. TVM prints a trace as one named `apply_trace`."""
    found = namespace.get("schedule") or namespace.get("apply_trace")
    if isinstance(found, s_tir.Trace):
        return partial(found.apply_to_schedule, remove_postproc=False)
    return found if inspect.isfunction(found) else None
