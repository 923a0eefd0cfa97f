"""Writes programs of the soak as a script of Relax graphs.

Each loop becomes an axis of a tensor, and each operation an operator on whole tensors.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from soak.as_tvm import function_text, number_text, passes_text, shape_text, size_text
from soak.language import INDEX, LONGEST_FLOAT16_SUM, Const, Expr, Load, N, Program, Stage, Var

REAL_PASSES = """\
def passes():
    names = "LegalizeOps", "AnnotateTIROpPattern", "FoldConstant", "FuseOps", "FuseTIR"
    return {name: getattr(relax.transform, name)() for name in names}
"""
_HEADER = """\
from tvm import relax, tirx
from tvm.relax import op as R
"""
_OPERATORS = {  # the others have the same name in Relax
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "mod": "floor_mod",
    "max": "maximum",
    "min": "minimum",
    "select": "where",
    "gt": "greater",
    "ge": "greater_equal",
    "lt": "less",
    "eq": "equal",
}


@dataclass(frozen=True)
class _Tensor:
    """The text that computes a tensor, and the loop that each of its axes stands for."""

    text: str
    axes: tuple[str, ...] = ()


def script(source: Program, versions: Mapping[str, Program]) -> str:
    """Returns a script with one pass for each version, which replaces the source by it."""
    # TVM gets a long float16 sum wrong, so such a source is right only up to a bound.
    is_bounded = source.has_float16_sum and not source.columns
    attributes = {"tir_var_upper_bound": {"n": LONGEST_FLOAT16_SUM}} if is_bounded else {}
    parts = [_HEADER]
    for name, program in {"program": source, **versions}.items():
        parts.append(function_text(name, _lines(program, attributes)))
    if versions:
        parts.append(passes_text(versions))
    return "\n\n".join(parts)


def _lines(program: Program, attributes: Mapping[str, object]) -> Iterator[str]:
    yield f"n = {program.columns}" if program.columns else 'n = tirx.Var("n", "int64")'
    for name, shape in program.inputs:
        tensor_type = f'relax.TensorType({shape_text(shape)}, "{program.dtype}")'
        yield f'{name} = relax.Var("{name}", {tensor_type})'
    yield "builder = relax.BlockBuilder()"
    yield f'with builder.function("main", [{", ".join(dict(program.inputs))}], {attributes}):'
    yield "    with builder.dataflow():"
    for stage in program.stages:
        yield f"        {stage.name} = builder.emit({_StageWriter(program, stage).text()})"
    yield "        out = builder.emit_output(out)"
    yield "    builder.emit_func_output(out)"
    yield "return builder.get()"


class _StageWriter:
    def __init__(self, program: Program, stage: Stage) -> None:
        self.program = program
        self.stage = stage
        self.loops = dict(stage.axes) | ({"k": stage.terms} if stage.reducer else {})

    def text(self) -> str:
        """Returns the operators that compute the stage."""
        body = self.tensor(self.stage.body)
        text = self.aligned(body, list(self.loops))
        if len(body.axes) < len(self.loops):
            text = f"R.broadcast_to({text}, {shape_text(tuple(self.loops.values()))})"
        if self.stage.reducer == "argmax":
            return f'R.astype(R.argmax({text}, -1), "int32")'
        if self.stage.reducer:
            return f"R.{'sum' if self.stage.reducer == 'add' else 'max'}({text}, -1)"
        return text

    def tensor(self, expr: Expr) -> _Tensor:
        if expr == N and self.program.columns:
            return _Tensor('relax.const(n, "int64")')
        if expr == N:
            return _Tensor('R.reshape(R.arange(n, n + 1, dtype="int64"), [])')
        if isinstance(expr, Var):
            end = size_text(self.loops[expr.name])
            return _Tensor(f'R.arange(0, {end}, dtype="int64")', (expr.name,))
        if isinstance(expr, Const):
            dtype = "int64" if expr.dtype == INDEX else expr.dtype
            return _Tensor(f'relax.const({number_text(expr)}, "{dtype}")')
        if isinstance(expr, Load):
            return self.loaded(expr)
        args = [self.tensor(arg) for arg in expr.args]
        if expr.name == "cast":
            return _Tensor(f'R.astype({args[0].text}, "{expr.dtype}")', args[0].axes)
        axes = tuple(loop for loop in self.loops if any(loop in arg.axes for arg in args))
        operands = ", ".join(self.aligned(arg, axes) for arg in args)
        return _Tensor(f"R.{_OPERATORS.get(expr.name, expr.name)}({operands})", axes)

    def loaded(self, load: Load) -> _Tensor:
        """Returns a tensor itself, or a `take` along each axis that is not read whole, in order."""
        text = load.name
        axes: tuple[str, ...] = ()
        for index, size in zip(load.indices, self.program.shapes[load.name], strict=True):
            places = self.tensor(index)
            if not (isinstance(index, Var) and self.loops[index.name] == size):
                text = f"R.take({text}, {places.text}, axis={len(axes)})"
            axes += places.axes
        return _Tensor(text, axes)

    def aligned(self, tensor: _Tensor, axes: Sequence[str]) -> str:
        """Returns a tensor with its axes in a given order, and of length 1 where it has none."""
        text = tensor.text
        order = [tensor.axes.index(axis) for axis in axes if axis in tensor.axes]
        if order != sorted(order):
            text = f"R.permute_dims({text}, {order})"
        missing = [place for place, axis in enumerate(axes) if axis not in tensor.axes]
        if missing and tensor.axes:
            text = f"R.expand_dims({text}, {missing})"
        return text
