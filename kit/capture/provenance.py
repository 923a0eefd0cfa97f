"""Finds out where a module came from, when a script hands it to TVM.

It may be the result of steps that were watched, or a new source. It may also be a known module
that the script has rewritten in a way that cannot be watched, as with `dpl.rewrite_call`. Such a
rewrite keeps the function's parameters, as the very same objects, and that is how it is noticed.
A module that only looks like a rewrite is neither taken for one nor called right.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, s_tir, tirx

from kit.backends.tvm.functions import by_name, same_function
from kit.capture.modules import as_module, same
from kit.capture.records import TOP_LEVEL, AppliedPass, History
from kit.model.notes import RewrittenBefore
from kit.model.reasons import Reason, ScheduleOfUnknownSource, UnknownOrigin

OfOrigin = UnknownOrigin | ScheduleOfUnknownSource


class Provenance:
    """The programs that a script has defined, and the histories of those that it has worked on."""

    def __init__(self) -> None:
        self.definitions: list[Any] = []  # modules and functions, as a parser or builder made them
        self.histories: list[History] = []
        self.built: list[Any] = []  # the modules whose parameters the script gave to a BlockBuilder
        # The parameters of sources that were put together node by node. A script may well make
        # several different functions with those.
        self._reusable: list[Any] = []

    def history_of(self, module: Any, line: int, test: str) -> History:
        """Returns a history whose result is this module."""
        # Another test's result counts only if it is this very module, as a shared fixture's is.
        visible = [
            history
            for history in reversed(self.histories)
            if history.test in (test, TOP_LEVEL) or _is_identical(history.result, module)
        ]
        for history in visible:
            if (history.has_steps or history.imported is not None) and same(history.result, module):
                return replace(history, test=test, compiled=None, build=0)
        start = self._before_rewrite(module, visible, line)
        if start is None:
            return History(module, line, test, doubts=self._doubts_of_origin(module, line))
        return with_rewrite(replace(start, test=test), module, line)

    def _doubts_of_origin(self, module: Any, line: int) -> tuple[Reason, ...]:
        """Returns what is unknown of where a source came from. A second use is no less in doubt."""
        for history in self.histories:
            doubts = tuple(x for x in history.doubts if isinstance(x, OfOrigin))
            if doubts and same(history.source, module):
                return doubts
        return (UnknownOrigin(line),) if self.may_be_rewrite(module) else ()

    def unused_definitions(self) -> Iterator[Any]:
        """Yields each defined module with a function that no history starts from."""
        known = [x for history in self.histories for x in _functions_of(history.source)]
        for definition in self.definitions:
            functions = _functions_of(definition)
            if not all(any(same_function(x, other) for other in known) for x in functions):
                known += functions
                yield as_module(definition)

    def has_seen(self, function: Any) -> bool:
        """Whether some history has this function, at its start or after any step."""
        modules = [x.source for x in self.histories] + [x.result for x in self.histories]
        modules += [step.after for history in self.histories for step in history.passes]
        return any(same_function(function, x) for each in modules for x in _functions_of(each))

    def source_of_schedule(self, sch: Any) -> Any:
        """Returns the known module from which a Schedule's trace leads to its result, or None.

        It is for a Schedule that TVM made by itself, such as one from a tuning database.
        """
        functions = by_name(sch.mod)
        if len(functions) != 1:
            return None
        ((name, scheduled),) = functions.items()
        for function in self._known_functions():
            if not _has_same_signature(function, scheduled):
                continue
            source = tvm.IRModule({name: function.with_attrs(dict(scheduled.attrs or {}))})
            with suppress(RuntimeError, ValueError):  # the trace is for another function
                replay = s_tir.Schedule(source)
                sch.trace.apply_to_schedule(replay, remove_postproc=False)
                if same(replay.mod, sch.mod):
                    return source
        return None

    def _before_rewrite(self, module: Any, visible: list[History], line: int) -> History | None:
        """Returns the history that the script has rewritten into this module, if there is one."""
        for name, function in by_name(module).items():
            if not self._is_new_body(function):
                continue
            # Once a result has been built, a further rewrite is likely to start afresh. If it did
            # not, going back to the definition only puts more into the one step.
            built = [x.result for x in visible if x.build]
            for history in visible:
                is_open = history.has_steps and not any(same(x, history.result) for x in built)
                if is_open and _has_ancestor(history.result, name, function):
                    return replace(history, compiled=None, build=0)
            for definition in reversed(self.definitions):
                if _has_ancestor(definition, name, function):
                    return History(definition, line)
                for original in _functions_of(definition):
                    if _shares_parameters(original, function):
                        source = module.clone()
                        source[name] = original
                        return History(source, line)
            defined = (x for definition in self.definitions for x in _functions_of(definition))
            if any(_has_parameters_of(function, x) for x in defined):
                continue  # the script may have bound some itself, just as a pass did
            for history in visible:  # a pass may have given the function new parameters
                if _has_ancestor(history.result, name, function):
                    return replace(history, compiled=None, build=0)
        return None

    def may_be_rewrite(self, module: Any) -> bool:
        """Whether a function came from no parser, builder or step, yet fits a defined one."""
        defined = [x for program in self.definitions for x in _functions_of(program)]
        for function in _functions_of(module):
            if not any(_has_same_signature(x, function) for x in defined):
                continue
            if not any(same_function(x, function) for x in self._known_functions()):
                return True
        return False

    def _is_new_body(self, function: Any) -> bool:
        """Whether a known function has these parameters, and no such function has this body."""
        if any(_shares_parameters(x, function) for x in self._reusable):
            return False
        relatives = [x for x in self._known_functions() if _shares_parameters(x, function)]
        if not relatives:
            self._reusable.append(function)
        built = (x for module in self.built for x in _functions_of(module))
        has_own_parameters = any(_shares_parameters(x, function) for x in built)
        if has_own_parameters and not any(_shares_variable(x, function) for x in relatives):
            return False  # the script may have used them for another function
        return bool(relatives) and not any(same_function(x, function) for x in relatives)

    def _known_functions(self) -> Iterator[Any]:
        """Yields the functions of all results and definitions, the latest first."""
        for program in reversed([*self.definitions, *(x.result for x in self.histories)]):
            yield from _functions_of(program)


def with_rewrite(history: History, module: Any, line: int) -> History:
    """Returns the history with one more step, named for a line, that leads to this module."""
    step = AppliedPass(f"line {line}", history.result, module, note=RewrittenBefore(line))
    return replace(history, passes=(*history.passes, step))


def _functions_of(program: Any) -> list[Any]:
    """Returns the functions of a module or a function. Anything else has none."""
    if not isinstance(program, tvm.IRModule | tvm.ir.BaseFunc):
        return []
    return list(as_module(program).functions.values())


def _is_identical(first: Any, second: Any) -> bool:
    """Whether the functions of two modules are the very same objects."""
    own, others = _functions_of(first), _functions_of(second)
    return bool(own) and all(any(x.same_as(y) for y in others) for x in own)


def _has_ancestor(module: Any, name: str, function: Any) -> bool:
    """Whether a module has a function of this name with the very same parameters."""
    is_there = isinstance(module, tvm.IRModule) and name in module
    return is_there and _shares_parameters(module[name], function)


def _shares_parameters(first: Any, second: Any) -> bool:
    """Whether two functions have the very same objects for their parameters.

    If they have none, it is enough that their bodies share a variable.
    """
    left = getattr(first, "params", ())
    right = getattr(second, "params", ())
    if len(left) != len(right):
        return False
    if len(left) > 0:
        return all(map(tvm_ffi.Object.same_as, left, right))
    return _shares_variable(first, second)


def _has_parameters_of(function: Any, other: Any) -> bool:
    """Whether each parameter of a function is the very object of one of another function's."""
    own, others = (list(getattr(x, "params", ())) for x in (function, other))
    return bool(own) and all(any(x.same_as(y) for y in others) for x in own)


def _shares_variable(first: Any, second: Any) -> bool:
    """Whether the bodies of two Relax functions bind the very same variable."""
    return any(x.same_as(y) for x, y in product(_variables(first), _variables(second)))


def _variables(function: Any) -> list[Any]:
    """Returns the variables that a Relax function binds at its top level."""
    blocks = function.body.blocks if isinstance(function, relax.Function) else ()
    return [binding.var for block in blocks for binding in block.bindings]


def _has_same_signature(first: Any, second: Any) -> bool:
    """Whether both are PrimFuncs, or both Relax functions, with parameters of the same types."""
    if type(first) is not type(second) or not isinstance(first, tirx.PrimFunc | relax.Function):
        return False
    types = [[parameter.ty for parameter in function.params] for function in (first, second)]
    return bool(tvm_ffi.structural_equal(*types, map_free_vars=True))
