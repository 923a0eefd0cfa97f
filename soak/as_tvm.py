"""A program of the soak in TVM's tensor expressions, and an ordinary schedule for it."""

import operator
from collections.abc import Mapping
from random import Random
from typing import Any

import tvm
from tvm import te, tirx

from soak.language import Const, Expr, Load, Program, Stage

_FUNCTIONS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": tirx.div}
_FUNCTIONS |= {"max": tirx.max, "min": tirx.min, "exp": tirx.exp}


def module(program: Program) -> Any:
    tensors = {name: te.placeholder(shape, program.dtype, name) for name, shape in program.inputs}
    inputs = list(tensors.values())
    for stage in program.stages:
        tensors[stage.name] = _compute(stage, tensors, program.dtype)
    return tvm.IRModule({"main": te.create_prim_func([*inputs, tensors["out"]])})


def _compute(stage: Stage, tensors: Mapping[str, Any], dtype: str) -> Any:
    k = te.reduce_axis((0, max(1, stage.span[1] - stage.span[0])), "k")

    def cell(*indices: Any) -> Any:
        axes = dict(zip(dict(stage.axes), indices, strict=True)) | {"k": k + stage.span[0]}
        value = _expr(stage.body, tensors, axes, dtype)
        if stage.reducer == "argmax":
            return _argmax(dtype)((axes["k"], value), k)
        return {"add": te.sum, "max": te.max}[stage.reducer](value, k) if stage.reducer else value

    if stage.reducer != "argmax":
        return te.compute(stage.shape, cell, stage.name)
    place, _ = te.compute(stage.shape, cell, "best")
    return te.compute(stage.shape, lambda *indices: place[indices], stage.name)


def _argmax(dtype: str) -> Any:
    def first_of_largest(a: Any, b: Any) -> tuple[Any, Any]:
        keeps = tirx.Or(a[1] > b[1], tirx.And(a[1] == b[1], a[0] < b[0]))
        return tirx.Select(keeps, a[0], b[0]), tirx.Select(a[1] > b[1], a[1], b[1])

    return te.comm_reducer(first_of_largest, lambda *_: (tirx.const(-1), te.min_value(dtype)))


def _expr(e: Expr, tensors: Mapping[str, Any], axes: Mapping[str, Any], dtype: str) -> Any:
    if isinstance(e, Const):
        return tirx.const(e.value, dtype)
    if isinstance(e, Load):
        places = (x.offset + sum(axes[axis] * by for axis, by in x.strides) for x in e.indices)
        wrapped = zip(places, tensors[e.name].shape, e.indices, strict=True)
        return tensors[e.name][tuple(x % size if index.offset else x for x, size, index in wrapped)]
    return _FUNCTIONS[e.name](*(_expr(x, tensors, axes, dtype) for x in e.args))


def schedule(sch: Any, program: Program, seed: int) -> None:
    """Regroups each reduction with rfactor, and vectorizes or spreads the other loops."""
    random = Random(seed)
    for stage in program.stages:
        loops = sch.get_loops("best" if stage.reducer == "argmax" else stage.name)
        lanes = random.choice([2, 4])
        if stage.reducer:
            sch.rfactor(random.choice(sch.split(loops[-1], [None, lanes])), 0)
        elif len(loops) > 1:
            sch.vectorize(sch.split(loops[-1], [None, lanes])[1])
        else:
            random.choice([sch.parallel, sch.unroll])(loops[0])
