"""A Relax module at one point of its lowering: its text, its nest and its runs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import tvm
from tvm import relax

from kit.backends import base, timing
from kit.backends.base import within_recursion_limit
from kit.backends.tvm import machine, widening
from kit.backends.tvm.importers.base import ModelGraph
from kit.backends.tvm.lines import Lines
from kit.backends.tvm.relax import modules, pipeline
from kit.backends.tvm.relax.calling import Convention
from kit.backends.tvm.relax.memory import Calls
from kit.floats.evaluator import WidenConstant
from kit.model.graph import Memory
from kit.model.program import Plan, Run
from kit.model.script import Option, Script
from kit.nest.language import Array, Body, Unsupported
from kit.sandbox import standby


@dataclass(frozen=True)
class Payload:
    """Travels pickled inside the plan, so that only a child that has TVM opens it."""

    source: Any  # a module or a ModelGraph
    entry: str
    target: dict[str, Any] | str
    passes: dict[str, str]  # a step's name, and its key in passes()
    script: Script
    options: Mapping[str, Option]
    file: str  # the one that Plan.source is the text of
    context: Mapping[str, Any]  # the arguments of the PassContext in which it is compiled
    # For the importer, where it needs them fixed.
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    bound: Mapping[str, Array] = field(default_factory=dict)  # parameters that a step binds
    # The steps whose result cannot be judged, each with the reason.
    unjudged: Mapping[str, str] = field(default_factory=dict)
    weights_transform: str = ""  # the function that a step added, to be called on the weights
    cut_at: str = ""  # the binding at which it ends; then only its first result counts
    is_given: bool = False  # it is the second program of a diff


def compiling(payload: Payload) -> ExitStack:
    """Returns the context in which the script's passes and the lowering run."""
    stack = ExitStack()
    stack.enter_context(tvm.target.Target(payload.target))
    stack.enter_context(tvm.transform.PassContext(**payload.context))
    return stack


def _calls_apart(function: Callable[[Any], Iterable[Run]], argument: object) -> list[Run]:
    """Returns the calls that a function makes in a fork, and a last one if the fork dies.

    If two calls differ, the first may have spoiled a constant, so that fork is not used again.
    """
    answer = standby.call(function, argument)
    calls = answer.items + ([Run({}, died=answer.died)] if answer.died else [])
    if any(call.died or not _have_same_bits(calls[0], call) for call in calls[1:]):
        standby.dismiss()
    return calls


def _have_same_bits(first: Run, second: Run) -> bool:
    return first.outputs.keys() == second.outputs.keys() and all(
        values.tobytes() == second.outputs[name].tobytes() for name, values in first.outputs.items()
    )


@dataclass(eq=False)
class Stage(base.Stage, base.Executable):
    """A module, with the lowering passes that are still to be applied to it."""

    process = base.RunsIn.FORK

    plan: Plan
    payload: Payload
    module: Any
    remaining: Sequence[str]
    # A pass has turned its reshapes into views. A second LegalizeOps would make copies of them.
    has_views: bool = False
    runs_alone: bool = True  # false after a required pass, where it runs as the stage before does

    def lowered(self, passes: Sequence[str]) -> Any:
        """Returns the module after some of the default pipeline's passes."""
        module = self.module
        with compiling(self.payload):
            for name in passes:
                module = pipeline.apply(name, module, self.has_views)
        return module

    @cached_property
    def _machine(self) -> Any:
        machine.check_runnable(self.payload.target)
        _ = self.convention  # if that is unknown, TVM may also miss functions of the caller's
        with compiling(self.payload):
            return pipeline.load(
                self.lowered(self.remaining), tvm.target.Target(self.payload.target)
            )

    def compile(self) -> None:
        _ = self._machine

    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        """Calls the machine code twice on each set, since a call may spoil its constants."""
        self.compile()
        for arrays in sets:
            calls = _calls_apart(self._call_twice, arrays)
            first, *others = (replace(call, outputs={**arrays, **call.outputs}) for call in calls)
            yield replace(first, second_call=next(iter(others), None))

    def _call_twice(self, arrays: Mapping[str, Array]) -> Iterator[Run]:
        def read(value: Any) -> dict[str, Any]:
            return pipeline.results(pipeline.plain_data(value[0] if self.payload.cut_at else value))

        first = self._call(arrays, read)
        yield first
        if not first.died:
            yield self._call(arrays, read)

    def seconds(self, arrays: Mapping[str, Array]) -> float:
        arguments = self.convention.arguments(self.plan, arrays).values()

        def prepare() -> Callable[[], object]:
            given = [tvm.runtime.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
            return partial(self.convention.call, self._machine, given)

        with pipeline.refusals():
            return timing.fastest(prepare)

    def tensors(self, arrays: Mapping[str, Array], names: Sequence[str]) -> dict[str, Any] | None:
        """Returns the results under the given names, with sequences as lists. None if it dies."""
        self.compile()
        (call,) = _calls_apart(self._call_for_tensors, (arrays, names))
        return None if call.died else dict(call.outputs)

    def _call_for_tensors(self, request: tuple[Mapping[str, Array], Sequence[str]]) -> list[Run]:
        arrays, names = request

        def read(value: Any) -> dict[str, Any]:
            data = pipeline.plain_data(value)
            return dict(zip(names, data if len(names) > 1 else [data], strict=True))

        return [self._call(arrays, read)]

    def refusal_of(self, arrays: Mapping[str, Array]) -> str:
        """Returns the virtual machine's message if it refuses these arguments, or else "".

        It is asked with a function that has the entry's parameters, and computes nothing.
        """
        entry = self.payload.entry
        empty = modules.function_of(entry, self.module[entry].params, relax.Tuple([]))
        stage = self.with_module(empty, pipeline.plain(pipeline.DEFAULT))
        return next(stage.run([arrays])).died.removeprefix(pipeline.STOPPED)

    def _call(self, arrays: Mapping[str, Array], read: Callable[[Any], dict[str, Any]]) -> Run:
        arguments = self.convention.arguments(self.plan, arrays)
        return pipeline.call_once(self._machine, self.convention.call, arguments, read)

    @cached_property
    def convention(self) -> Convention:
        """How the entry is to be called. Raises Unrunnable."""
        return Convention.of(self.module, self.payload.entry, self.payload.weights_transform)

    def with_required_passes(self) -> "Stage | None":
        return self.plain if self.runs_alone else None

    @cached_property
    def plain(self) -> "Stage":
        """This module, to be lowered with only the passes without which nothing runs."""
        return self.with_module(self.module, pipeline.plain(self.remaining))

    def with_module(self, module: Any, remaining: Sequence[str]) -> "Stage":
        return Stage(self.plan, self.payload, module, remaining, self.has_views)

    def in_float64(self, widen: WidenConstant) -> "Stage":
        return self.retyped(widening.FLOAT64, widen)

    def retyped(self, types: Mapping[str, str], widen: WidenConstant | None) -> "Stage":
        """Returns this stage with some types replaced by wider ones."""
        with pipeline.refusals():
            module = widening.retyped(self.module, types, widen)
        plan = widening.with_types(self.plan, types)
        return Stage(plan, self.payload, module, self.remaining, self.has_views)

    def text(self) -> str:
        """Prints the entry first, since the kernels are long and the graph is what changes."""
        names = sorted(var.name_hint for var in self.module.functions)
        names.sort(key=lambda name: name != self.payload.entry)
        texts = (self.module[name].script(name=name) for name in names)
        return "\n\n".join(re.sub(r"(?m)^# (from|Metadata) .*", "", text).strip() for text in texts)

    @cached_property
    def _calls(self) -> Calls:
        """The entry as a straight line of kernel calls."""
        if self.payload.weights_transform:
            raise Unsupported(f"weights that go through {self.payload.weights_transform} first")
        source = self.payload.source
        if isinstance(source, ModelGraph):
            source = self.module
        in_place = {
            str(call.args[0].global_symbol): [int(k) for k in call.attrs.inplace_indices]
            for call in pipeline.calls(source)
            if pipeline.callee(call) == "relax.call_inplace_packed"
        }
        early = pipeline.DEFAULT[: pipeline.DEFAULT.index("CallTIRRewrite") + 1]
        module = self.lowered([name for name in pipeline.plain(self.remaining) if name in early])
        return Calls(module, self.payload.entry, self.plan, in_place)

    def memory(self) -> Memory:
        return self._calls.memory()

    def outline(self) -> Body:
        return self._outline

    @cached_property
    @within_recursion_limit()
    def _outline(self) -> Body:
        return self._calls.nest(Lines(self.payload.file, self.plan))
