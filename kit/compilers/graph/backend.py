"""Relax and ONNX behind the kit's protocol."""

import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from tvm import relax

from kit.compilers import Plan, Refused, Step, numbered
from kit.compilers.graph import is_model, modules, pipeline
from kit.compilers.graph.stages import IMPORT, Build, Payload, models
from kit.compilers.tvm import backend as kernels
from kit.compilers.tvm import gpu, machine
from kit.compilers.tvm.watch import Compilation
from kit.errors import KitError
from kit.experiment import Experiment
from kit.nest.language import Array
from kit.script import Functions, Option

_LARGE = 1 << 17  # cells


def plan(
    experiment: Experiment, functions: Functions, program: Any, given: Mapping[str, Array]
) -> Plan:
    script, kind = experiment.script, models() if is_model(program) else modules
    source, entry = (
        (kind.checked(program), "main")
        if is_model(program)
        else modules.entry_of(program, experiment.entry)
    )
    observed: Compilation = functions.observed or Compilation({"kind": "llvm"}, {}, False)
    declared = kind.inputs(source) if is_model(source) else source[entry].params
    passed = (
        {}
        if given
        else dict(zip((str(x.name) for x in declared), observed.arguments, strict=False))
    )
    chosen = {**functions.options, **experiment.options}
    parameters, settings = kind.signature(
        source if is_model(source) else source[entry], chosen, given or passed
    )
    fits = all(p.name in passed and passed[p.name].shape == p.shape for p in parameters)
    passes = kernels.passes_of(functions)
    names = dict(zip(numbered(passes), passes, strict=True))
    steps = [Step(name, key, getattr(passes[key], "caveat", "")) for name, key in names.items()]
    called = " ".join([*passes, *(_names(x) for x in passes.values())])
    texts, notes, shapes = {script.path: script.text, **script.cells}, [], {}
    if is_model(source):
        file, nodes = script.path, kind.nodes(source)
        steps.insert(0, Step(IMPORT, IMPORT, fixed=True))
        cells = sum(prod(x.dims) for x in source.graph.initializer)
        if not _takes_symbols(source, settings):
            shapes = {p.name: p.shape for p in parameters}
            notes.append("TVM refuses the model with symbolic sizes, so it is given fixed ones.")
    else:
        training = "OpsForTraining" in called
        if "DecomposeOps" in called and (moded := modules.in_mode(source, training)) is not None:
            mode = "training" if training else "inference"
            notes.append(f"batch_norm is taken in {mode} mode, which is what a step asks for.")
            source = moded
        file = max(
            texts,
            key=lambda x: (
                sum(bool(y.line) for y in modules.nodes(source[entry], x))
                if "R." in texts[x]
                else 0
            ),
        )
        nodes, cells = modules.nodes(source[entry], file), modules.cells(source, settings)
    coarse = float(np.finfo("f2").eps) if "ToMixedPrecision" in called else 0
    notes += ["ToMixedPrecision may round as float16 does, and that is allowed."] if coarse else []
    target = (
        machine.target(experiment.target) if experiment.target else kernels.as_observed(observed)
    )
    if gpu.device(target):
        if experiment.target:
            raise KitError(
                f"a graph is checked on the CPU, so not with --target {experiment.target}"
            )
        target = "llvm"
    payload = Payload(
        source, entry, target, names, functions.script, functions.options, file, observed.context,
        shapes, coarse,
    )  # fmt: skip
    return Plan(
        "tvm", str(tvm.__version__), texts[file] or "\n".join(x.text for x in nodes), tuple(steps),
        parameters, settings, pickle.dumps(payload),
        Path(file).name if file == script.path else "your cell", notes=tuple(notes),
        sample={p.name: passed[p.name] for p in parameters} if fits else {}, level="graph",
        nodes=nodes, large=cells + sum(prod(p.shape) for p in parameters) > _LARGE,
    )  # fmt: skip


def _names(one: Any) -> str:
    """Of the passes that a step is made of, as far as they show."""
    if isinstance(one, tvm.transform.Sequential):
        return " ".join(map(_names, one.passes))
    if isinstance(one, tvm.transform.Pass):
        return str(one.info.name)
    return " ".join(getattr(getattr(one, "__code__", None), "co_names", [repr(one)]))


def _takes_symbols(model: Any, settings: Mapping[str, Option]) -> bool:
    with suppress(Refused), tvm.target.Target("llvm"):
        module = models().imported(model, {}) if settings else None
        for name in pipeline.plain(pipeline.DEFAULT) if settings else ():
            module = pipeline.apply(name, module, False)
        return not settings or bool(pipeline.load(module, "llvm"))
    return False


def standing_in(plan: Plan, source: Plan) -> Plan:
    payload = replace(pickle.loads(plan.payload), is_given=True)
    return replace(plan, parameters=source.parameters, payload=pickle.dumps(payload))


def build(plan: Plan, steps: Sequence[str]) -> "Build":
    return Build(plan, pickle.loads(plan.payload), steps)


def cut(plan: Plan, node: str) -> Plan:
    payload = pickle.loads(plan.payload)
    if is_model(payload.source):
        payload = replace(payload, source=models().cut(payload.source, node))
    else:
        with pipeline.refusals():
            source = modules.cut(payload.source, payload.entry, node)
        payload = replace(payload, source=source, cut_at=node)
    return replace(plan, payload=pickle.dumps(payload))


def before_refusal(plan: Plan) -> tuple[str, Plan | None]:
    payload = pickle.loads(plan.payload)
    every = list(payload.source.graph.node)
    if (count := models().importable(payload.source, payload.shapes)) == len(every):
        return "", None
    shorter = models().prefix(payload.source, every[:count])
    made = replace(plan, payload=pickle.dumps(replace(payload, source=shorter)))
    return every[count].name, replace(made, nodes=models().nodes(shorter)) if count else None


def warm() -> None:
    kernels.warm()
    x = relax.Var("x", relax.TensorType((2,), "float32"))
    with (builder := relax.BlockBuilder()).function("main", [x]):
        builder.emit_func_output(builder.emit(relax.op.exp(x)))
    relax.VirtualMachine(tvm.compile(builder.get(), "llvm"), tvm.cpu())
    tvm.script.from_source(builder.get().script())
    with suppress(KitError):  # the extra may not be installed
        models()
