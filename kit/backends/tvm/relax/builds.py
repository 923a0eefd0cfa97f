"""A Relax module after some steps, and a model before its import."""

import pickle
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import tvm_ffi
from tvm import relax

from kit.backends import base
from kit.backends.base import Refused, Unrunnable
from kit.backends.tvm import widening
from kit.backends.tvm.functions import left_to_run
from kit.backends.tvm.importers.base import ModelGraph
from kit.backends.tvm.importers.import_check import ImportCheck
from kit.backends.tvm.relax import calling, cutting, modules, operators, pipeline, promises
from kit.backends.tvm.relax.stages import Payload, Stage, compiling
from kit.backends.tvm.scripts import apply_pass, passes_of
from kit.floats.evaluator import Arrays
from kit.model.findings import BrokenPromise
from kit.model.graph import is_made_up
from kit.model.program import Parameter, Plan, Run
from kit.nest.language import Array, Body, Unsupported


class Build(Stage, base.Build):
    """The module after some steps. It runs under the default pipeline."""

    def __init__(self, plan: Plan, payload: Payload, wanted: Sequence[str]) -> None:
        module = payload.source
        if isinstance(module, ModelGraph):
            module = module.imported(payload.shapes)
        super().__init__(plan, payload, module, remaining=())
        self.applied = [name for name in payload.passes if name in wanted]
        passes = passes_of(payload.script.load(payload.options)) if self.applied else {}
        for name in self.applied:
            self._apply(name, passes[payload.passes[name]])
        # A step that binds parameters may be off. They have the same values all the same.
        names = [str(var.name) for var in self.module[payload.entry].params]
        self.bound = {name: payload.bound[name] for name in names if name in payload.bound}
        if self.bound:
            with pipeline.refusals():
                self.module = relax.transform.BindParams(payload.entry, self.bound)(self.module)
        self.has_views |= payload.is_given and self._is_legalised()
        disabled = payload.context.get("disabled_pass") or ()
        self.remaining = [name for name in pipeline.remaining(self.module) if name not in disabled]

    def _apply(self, step: str, function: Any) -> None:
        if step in self.payload.unjudged:
            raise Unrunnable(self.payload.unjudged[step])
        reshapes = self._count_reshapes()
        with compiling(self.payload):
            made = apply_pass(self.payload, self.module, step, function)
        # A replayed module keeps the script's symbol for the entry, so restore ours.
        entry = self.payload.entry
        made[entry] = made[entry].with_attr("global_symbol", entry)
        if transform := calling.added_transform(self.module, made, self.payload.entry):
            self.payload = replace(self.payload, weights_transform=transform)
        self.module = self._cut_again(made) if self.payload.cut_at else made
        self.has_views |= self._count_reshapes() > reshapes and self._is_legalised()

    def _cut_again(self, made: Any) -> Any:
        """Cuts a step's result too, if the step has ignored the cut module that it was given.

        A replayed step does that: it always returns the whole module that the script made.
        """
        entry, node = self.payload.entry, self.payload.cut_at
        given = modules.bindings(self.module[entry]).keys()
        returned = modules.bindings(made[entry]).keys()
        whole = [each.name for each in self.plan.nodes]
        cut_off = {name for name in whole if name not in given and not is_made_up(name)}
        # A cut module returns a tuple, and has none of the nodes that were cut off.
        if isinstance(made[entry].ret_ty, relax.TupleType) and not cut_off & returned:
            return made
        # A name such as lv1 means the same node only if the step has kept every name.
        is_same_node = not is_made_up(node) or list(returned) == whole
        if node not in returned or not is_same_node:
            raise Unrunnable(f"a step makes a module with no {node}")
        with pipeline.refusals():
            return cutting.cut(made, entry, node)

    def _count_reshapes(self) -> int:
        return sum(pipeline.callee(call) == "relax.reshape" for call in pipeline.calls(self.module))

    def _is_legalised(self) -> bool:
        """Whether its operators have become kernels, so that a reshape in it is a view."""
        calls = (x for x in pipeline.calls(self.module) if pipeline.callee(x) != "relax.reshape")
        return not any(map(operators.is_operator, calls))

    def functions_to_run(self, source: base.Build) -> list[str]:
        if not isinstance(source, Build):  # a model has one function
            return []
        return left_to_run(source.module, self.module, self.payload.entry, source.plan.called)

    def has_lowering(self) -> bool:
        return True

    def lowering(self) -> Sequence[tuple[str, Stage]]:
        return self._lowering

    @cached_property
    def _lowering(self) -> Sequence[tuple[str, Stage]]:
        found = []
        stage: Stage = self
        for position, name in enumerate(self.remaining):
            module = stage.lowered([name])
            if not tvm_ffi.structural_equal(module, stage.module):
                stage = self.with_module(module, self.remaining[position + 1 :])
                stage.runs_alone = name in pipeline.OPTIONAL
                found.append((name, stage))
        return found

    def final_outline(self) -> Body:
        """Returns the last stage that is still a straight line of kernel calls."""
        for _, stage in reversed(self.lowering()):
            with suppress(Unsupported):
                return stage.outline()
        return self.outline()

    def in_int64(self) -> Stage:
        return self.plain.retyped(widening.INT64, None)

    def with_exact_operators(self) -> Stage | None:
        with suppress(Refused), pipeline.refusals():
            exact = operators.computed_exactly(self.module, self.plan)
            return (
                None if exact is None else self.with_module(exact, pipeline.plain(self.remaining))
            )
        return None

    def constants(self) -> Sequence[float]:
        return list(widening.constants(self.module))

    def integer_limits(self) -> Mapping[str, tuple[int, int]]:
        return operators.integer_limits(self.module[self.payload.entry], self.plan)

    def broken_promise(self) -> BrokenPromise | None:
        return promises.first_broken(self, self._value_of)

    def _value_of(self, constant: Any) -> Array | None:
        """Computes an expression of constants. Returns None if TVM cannot."""
        if modules.is_constant(constant):
            return np.asarray(constant.value.numpy())
        with suppress(Refused, Unrunnable), pipeline.refusals():
            module = modules.function_of(self.payload.entry, [], constant)
            plan = replace(self.plan, parameters=())
            stage = Stage(plan, self.payload, module, pipeline.plain(pipeline.DEFAULT))
            return (stage.tensors({}, ["value"]) or {}).get("value")
        return None

    def cut(self, node: str) -> Plan:
        with pipeline.refusals():
            source = cutting.cut(self.payload.source, self.payload.entry, node)
        payload = replace(self.payload, source=source, cut_at=node)
        return replace(self.plan, payload=pickle.dumps(payload))

    def commands(self) -> str:
        return "\n".join(self.recipe())

    def recipe(self) -> Iterator[str]:
        """Yields the statements that make `mod` of program(), and lower it."""
        payload = self.payload
        if isinstance(payload.source, ModelGraph):
            yield from payload.source.import_statements(payload.shapes)
        else:
            yield "mod = program()"
        for name in self.applied:
            yield f"mod = passes()[{payload.passes[name]!r}](mod)"
        for name, array in self.bound.items():
            cells = f"np.frombuffer(bytes.fromhex({array.tobytes().hex()!r}), {array.dtype.name!r})"
            yield f"bound = {{{name!r}: {cells}.reshape({array.shape})}}"
            yield f"mod = relax.transform.BindParams({payload.entry!r}, bound)(mod)"
        target = f"tvm.target.Target({payload.target!r})"
        if tuple(self.remaining) == pipeline.DEFAULT and not self.has_views:
            yield f"executable = tvm.compile(mod, {target})"
            return
        yield "# The rest of the default pipeline. To repeat a pass would change the program."
        for name, _ in self.lowering():
            home = "transform" if hasattr(relax.transform, name) else "backend"
            keeps_views = self.has_views and name == "LegalizeOps"
            arguments = 'skip_ops=["relax.reshape"]' if keeps_views else ""
            yield f"mod = relax.{home}.{name}({arguments})(mod)"
        yield f"executable = tvm.compile(mod, {target}, relax_pipeline=None)"


class Model(base.Build):
    """A model before its import. Only the reference runtimes can run it."""

    def __init__(self, plan: Plan, payload: Payload) -> None:
        self.plan = plan
        self.payload = payload
        self.graph: ModelGraph = payload.source

    def text(self) -> str:
        return "\n".join(node.text for node in self.plan.nodes)

    def outline(self) -> Body:
        raise Unsupported("a model, whose nodes have no loops until they are imported")

    def memory(self) -> Any:
        return self.nest()

    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        raise Unrunnable("a model has to be imported first")

    def model_reference(self) -> base.ModelReference:
        return ImportCheck(self.graph, self.plan, self.payload.shapes, self._loaded)

    def _loaded(self, module: Any, like: Arrays | None) -> Stage:
        """Returns the stage of a module with the model's parameters, or with ones like these."""
        plan = self.plan
        if like is not None:
            parameters = (Parameter(name, x.dtype.name, x.shape) for name, x in like.items())
            plan = replace(plan, parameters=tuple(parameters))
        return Stage(plan, self.payload, module, pipeline.plain(pipeline.DEFAULT))

    def cut(self, node: str) -> Plan:
        return self._plan_of(self.graph.cut(node))

    def before_refusal(self) -> tuple[str, Plan | None]:
        nodes = self.graph.nodes()
        count = self.graph.importable(self.payload.shapes)
        if count == len(nodes):
            count = self._compilable(count)
        if count == len(nodes) or not nodes[count].operator:
            return "", None
        if not count:
            return nodes[0].name, None
        shorter = self.graph.prefix(count)
        return nodes[count].name, replace(self._plan_of(shorter), nodes=shorter.nodes())

    def _compilable(self, total: int) -> int:
        """Returns how many of the first nodes compile. It is all of them if no node is to blame."""
        shapes = self.payload.shapes

        def fails(graph: ModelGraph) -> bool:
            stage = self._loaded(graph.imported(shapes), None)
            try:
                stage.compile()
            except Refused:
                return True
            return False

        with suppress(Refused, Unrunnable):  # by the importer, which is not in question here
            if fails(self.graph):
                counts = range(1, total + 1)
                return bisect_left(counts, True, key=lambda k: fails(self.graph.prefix(k)))
        return total

    def _plan_of(self, graph: ModelGraph) -> Plan:
        return replace(self.plan, payload=pickle.dumps(replace(self.payload, source=graph)))
