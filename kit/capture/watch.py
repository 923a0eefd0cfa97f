"""Observes a running script: the programs that it defines, and its calls of a Schedule."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial, wraps
from types import CodeType, FrameType
from typing import Any

import tvm
from tvm import relax, s_tir
from tvm.relax import dpl
from tvm.script.ir_builder import IRBuilder

from kit.backends.tvm.tir import calls
from kit.capture.modules import as_module, is_graph, is_program, same
from kit.capture.provenance import Provenance, with_rewrite
from kit.capture.records import TOP_LEVEL, Busy, History, Record
from kit.model.reasons import ScheduleOfUnknownSource
from kit.model.script import Script

_IMPORTERS = "tvm.relax.frontend."
Hook = Callable[..., Any]  # takes the original function, and then its arguments


class Watcher:
    """Reports a History whenever one has changed, and a Busy around each call that may crash."""

    def __init__(self, script: Script, report: Callable[[Record], None]) -> None:
        self.script = script
        self.report = report
        self.provenance = Provenance()
        self.patches = ExitStack()  # closing it restores TVM
        self.test = TOP_LEVEL  # the one that is running
        self.entered: set[CodeType] = set()  # the script's functions that were seen to call TVM
        self.blamed: dict[BaseException, Busy] = {}  # the errors that came out of TVM
        self._in_tvm = ContextVar("in_tvm", default=False)  # each thread has its own
        self._turn = threading.RLock()  # the script's threads call TVM one at a time
        self._thread = threading.current_thread()
        self._schedules: dict[Any, History] = {}
        self._opaque_schedules: dict[Any, tuple[History, int]] = {}  # with the line of each
        self._function_builders: set[Any] = set()
        self._rewrites: list[tuple[Any, int]] = []  # each result of a pattern rewrite, and its line

    def install(self) -> None:
        """Patches TVM."""
        self.patch(IRBuilder, "get", self._define)  # TVMScript's parser calls it
        self.patch(tvm.script, "from_source", self._parse_text)
        self.patch(tvm.te._ffi_api, "CreatePrimFunc", self._define)
        self.patch(relax.BlockBuilder, "function", self._begin_function)
        for method in ("get", "finalize"):
            self.patch(relax.BlockBuilder, method, self._finish_module)
        for name in ("rewrite_call", "rewrite_bindings"):
            self.patch(dpl.rewrite.ffi, name, self._rewrite)
        self.patch(s_tir.Schedule, "__init__", self._new_schedule)
        self.patch(s_tir.Schedule, "copy", self._copy_schedule)
        for method in calls.STEPS:
            self.patch(s_tir.Schedule, method, partial(self._step, method))
        get_module = self.hooked(s_tir.Schedule.mod.fget, self._module_of_schedule)
        self.replace_attribute(s_tir.Schedule, "mod", property(get_module))

    # What the other watchers use too

    @property
    def in_tvm(self) -> bool:
        """Whether this thread is in a call of TVM, whose own schedules and passes are no steps."""
        return self._in_tvm.get()

    def replace_attribute(self, owner: Any, name: str, value: Any) -> None:
        """Sets an attribute until `patches` is closed."""
        self.patches.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def patch(self, owner: Any, name: str, hook: Hook) -> None:
        """Sends the script's own calls of a function through a hook."""
        self.replace_attribute(owner, name, self.hooked(getattr(owner, name), hook))

    def hooked(self, original: Any, hook: Hook) -> Any:
        """Returns a function that calls the hook for the script, and the original for TVM."""
        is_installed = [True]  # the script may keep the function, as with `from tvm.tirx import …`
        self.patches.callback(is_installed.clear)

        @wraps(original)
        def patched(*args: Any, **keywords: Any) -> Any:
            if is_installed and self.is_script_calling():
                with self._turn:
                    return hook(original, *args, **keywords)
            return original(*args, **keywords)

        return patched

    def is_script_calling(self) -> bool:
        """Whether the current call is the script's, and not one that TVM makes for itself."""
        if self.in_tvm or self.importer():
            return False
        return threading.current_thread() is self._thread or self.line() > 0

    def importer(self) -> str:
        """Returns the importer that is at work, if any. What it does is part of the source."""
        names = [f"{x.f_globals.get('__name__')}.{x.f_code.co_name}" for x in _frames()]
        inside = [x.removeprefix(_IMPORTERS) for x in names if x.startswith(_IMPORTERS)]
        return inside[-1] if inside else ""

    def line(self) -> int:
        """Returns the line that the script is at, or 0."""
        own = [x for x in _frames() if self.script.owns(x.f_code.co_filename)]
        self.entered.update(frame.f_code for frame in own)
        return own[0].f_lineno if own else 0

    def note(self, history: History) -> History:
        """Reports a history, and returns it."""
        self.provenance.histories.append(history)
        self.report(history)
        return history

    def history_of(self, program: Any) -> History:
        """Returns a history whose result is this program."""
        self.catch_up()
        return self.provenance.history_of(as_module(program), self.line(), self.test)

    def start_after(self, earlier: History, module: Any) -> History:
        """Returns a new history for the result of another, whose steps get their own verdict."""
        history = History(module, self.line(), self.test, doubts=earlier.doubts)
        return replace(history, earlier=self.note(earlier)) if earlier.has_steps else history

    @contextmanager
    def own_work(self) -> Iterator[None]:
        """Leaves the calls in this block unwatched."""
        before = self._in_tvm.set(True)
        try:
            yield
        finally:
            self._in_tvm.reset(before)

    @contextmanager
    def busy(self, busy: Busy) -> Iterator[None]:
        """Says what to blame if the call of TVM in this block fails."""
        with self._turn:
            self.report(busy)
            try:
                with self.own_work():
                    yield
            except Exception as error:
                self.blamed[error] = busy
                raise
            finally:
                self.report(Busy())

    def catch_up(self) -> None:
        """Notes what has happened to each Schedule without a call of its Python methods.

        That is how a trace is applied to one.
        """
        with self.own_work():
            for sch in self._schedules:
                self._update(sch)
            for sch, (history, line) in self._opaque_schedules.items():
                if not same(history.result, sch.mod):
                    history = with_rewrite(replace(history, test=self.test), sch.mod.clone(), line)
                    self._opaque_schedules[sch] = self.note(history), line

    def note_unused_rewrites(self) -> None:
        """Gives a history to each pattern rewrite that the script has not handed to TVM.

        If it also took steps or built something, only the last rewrite counts. The earlier ones
        are probably on the way to it.
        """
        rewrites, self._rewrites = self._rewrites, []
        if any(x.test == self.test and (x.has_steps or x.build) for x in self.provenance.histories):
            rewrites = [x for x in rewrites[-1:] if not self.provenance.has_seen(x[0])]
        for function, line in rewrites:
            history = self.provenance.history_of(as_module(function), line, self.test)
            if history.has_steps:
                self.note(history)

    # Definitions

    def _rewrite(self, original: Any, *args: Any) -> Any:
        made = original(*args)
        self._rewrites.append((made, self.line()))
        return made

    def _define(self, original: Any, *args: Any) -> Any:
        made = original(*args)
        if is_program(made):
            self.provenance.definitions.append(made.clone() if hasattr(made, "clone") else made)
        return made

    def _parse_text(self, original: Any, text: Any, *args: Any, **keywords: Any) -> Any:
        """Parses TVMScript. What the script has printed, and perhaps edited, is no new source."""
        is_printed = ".script(" in self.script.text and "# from tvm.script" in str(text)
        if not is_printed:
            return original(text, *args, **keywords)
        with self.own_work():
            made = original(text, *args, **keywords)
        if self.provenance.may_be_rewrite(made):
            return made
        return self._define(lambda: made)

    def _begin_function(self, original: Any, builder: Any, *args: Any, **keywords: Any) -> Any:
        self._function_builders.add(builder)
        return original(builder, *args, **keywords)

    def _finish_module(self, original: Any, builder: Any) -> Any:
        """Records a built module, unless the builder only rewrote one, as a mutator's does."""
        if builder in self._function_builders:
            self.provenance.built.append(module := self._define(original, builder))
            return module
        return original(builder)

    # Schedules

    def _new_schedule(self, original: Any, sch: Any, *args: Any, **keywords: Any) -> None:
        original(sch, *args, **keywords)
        with self.own_work():
            module = sch.mod.clone()
        earlier = self.history_of(module)
        if is_graph(module):  # its steps are passes, so the whole schedule counts as one
            self._opaque_schedules[sch] = earlier, self.line()
            return
        self._schedules[sch] = self.start_after(earlier, module)

    def _copy_schedule(self, original: Any, sch: Any) -> Any:
        self._adopt(sch)
        copy = original(sch)
        if sch in self._schedules:
            self._schedules[copy] = replace(self._schedules[sch], line=self.line())
        elif sch in self._opaque_schedules:
            self._opaque_schedules[copy] = self._opaque_schedules[sch]
        return copy

    def _module_of_schedule(self, original: Any, sch: Any) -> Any:
        caller = sys._getframe(2).f_globals.get("__name__", "")
        if not caller.startswith(("tvm.", "kit.")):  # a tuner looks at thousands of schedules
            self._adopt(sch)
        return original(sch)

    def _adopt(self, sch: Any) -> None:
        """Starts to follow a Schedule that TVM made by itself, as from a tuning database."""
        if sch in self._schedules or sch in self._opaque_schedules or sch.trace is None:
            return
        with self.own_work():
            history = History(sch.mod.clone(), self.line(), self.test)
            if replace(history, recording=calls.so_far(sch)).has_steps:
                source = self.provenance.source_of_schedule(sch)
                if source is None:
                    history = replace(history, doubts=(ScheduleOfUnknownSource(history.line),))
                    self._opaque_schedules[sch] = self.note(history), history.line
                    return
                history = self.start_after(self.history_of(source), source)
            self._schedules[sch] = history
            self._update(sch)

    def _step(self, method: str, original: Any, sch: Any, *args: Any, **keywords: Any) -> Any:
        self._adopt(sch)
        if sch not in self._schedules:
            return original(sch, *args, **keywords)
        self.line()  # which also notes the functions of the script that have been entered
        history = replace(self._schedules[sch], test=self.test)
        with self.own_work():
            pending = calls.about_to(sch, method, args, keywords)
        try:
            with self.busy(Busy(replace(history, recording=pending))):
                result = original(sch, *args, **keywords)
        except RuntimeError as error:
            refused = replace(pending, module=sch.mod, refusal=calls.reason(error))
            self.blamed[error] = Busy(replace(history, recording=refused))
            raise
        except Exception as error:  # a wrong call, and no refusal of the step
            del self.blamed[error]
            raise
        with self.own_work():
            self._update(sch)
        return result

    def _update(self, sch: Any) -> None:
        """Notes a Schedule's history, if its trace has grown."""
        history = self._schedules[sch]
        known = len(history.recording.lines) if history.recording else 0
        if len(sch.trace.insts) != known:
            recording = calls.so_far(sch)
            self._schedules[sch] = self.note(replace(history, test=self.test, recording=recording))


def _frames() -> Iterator[FrameType]:
    """Yields the frames of this thread, from the innermost one."""
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back
