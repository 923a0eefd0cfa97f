"""A program of the soak in MLIR's affine loops, and ordinary pipelines for it."""

from collections.abc import Iterable

from soak.language import Const, Expr, Load, Program, Stage

PIPELINES = (
    "func.func(affine-super-vectorize{virtual-vector-size=4 vectorize-reductions})",
    "func.func(affine-super-vectorize{virtual-vector-size=8 vectorize-reductions}),cse",
    "func.func(affine-loop-unroll{unroll-factor=4}),canonicalize",
    "func.func(affine-loop-tile{tile-size=4}),canonicalize,cse",
    "func.func(affine-parallelize{parallel-reductions})",
    "lower-affine,loop-invariant-code-motion,sccp,canonicalize",
)
_TYPES = {"int32": "i32", "float32": "f32", "float16": "f16"}
_INTEGER = {
    "add": "addi",
    "sub": "subi",
    "mul": "muli",
    "div": "divsi",
    "max": "maxsi",
    "min": "minsi",
}
_FLOAT = {
    "add": "addf",
    "sub": "subf",
    "mul": "mulf",
    "div": "divf",
    "max": "maximumf",
    "min": "minimumf",
}
_LOWEST = {"i32": "-2147483648", "f32": "0xFF800000", "f16": "0xFC00"}


def text(program: Program) -> str:
    writer = _Writer(program)
    for stage in program.stages:
        writer.stage(stage)
    names = [*dict(program.inputs), "out"]
    arguments = ", ".join(f"%{name}: {writer.memref(name)}" for name in names)
    return "\n".join([f"func.func @kernel({arguments}) {{", *writer.lines, "return", "}", ""])


class _Writer:
    def __init__(self, program: Program) -> None:
        self.program, self.type, self.lines = program, _TYPES[program.dtype], list[str]()

    def memref(self, name: str) -> str:
        types = {x.name: _TYPES[self.program.type_of(x)] for x in self.program.stages}
        return (
            f"memref<{'x'.join(map(str, self.program.shapes[name]))}x{types.get(name, self.type)}>"
        )

    def let(self, operation: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {operation}")
        return f"%v{len(self.lines) - 1}"

    def apply(self, name: str, args: Iterable[str]) -> str:
        operation = (
            "math.exp"
            if name == "exp"
            else f"arith.{(_INTEGER if self.type == 'i32' else _FLOAT)[name]}"
        )
        return self.let(f"{operation} {', '.join(args)} : {self.type}")

    def expr(self, e: Expr) -> str:
        if isinstance(e, Const):
            number = int(e.value) if self.type == "i32" else float(e.value)
            return self.let(f"arith.constant {number} : {self.type}")
        if not isinstance(e, Load):
            return self.apply(e.name, [self.expr(x) for x in e.args])
        places = []
        for index, size in zip(e.indices, self.program.shapes[e.name], strict=True):
            place = " + ".join(f"%{axis} * {by}" for axis, by in index.strides)
            places.append(f"({place} + {index.offset}) mod {size}" if index.offset else place)
        return self.let(f"affine.load %{e.name}[{', '.join(places)}] : {self.memref(e.name)}")

    def stage(self, stage: Stage) -> None:
        kind, cell = self.memref(stage.name), ", ".join(f"%{axis}" for axis, _ in stage.axes)
        self.lines += [f"%{stage.name} = memref.alloca() : {kind}"] if stage.name != "out" else []
        self.lines += [f"affine.for %{axis} = 0 to {size} {{" for axis, size in stage.axes]
        value = self.reduction(stage) if stage.reducer else self.expr(stage.body)
        self.lines += [f"affine.store {value}, %{stage.name}[{cell}] : {kind}"]
        self.lines += ["}"] * len(stage.axes)

    def reduction(self, stage: Stage) -> str:
        kind, loop = self.type, "affine.for %k = {} to {}".format(*stage.span)
        start = (
            self.expr(Const(0))
            if stage.reducer == "add"
            else self.let(f"arith.constant {_LOWEST[kind]} : {kind}")
        )
        if stage.reducer != "argmax":
            result = self.let(f"{loop} iter_args(%so_far = {start}) -> {kind} {{")
            total = self.apply(stage.reducer, ["%so_far", self.expr(stage.body)])
            self.lines += [f"affine.yield {total} : {kind}", "}"]
            return result
        none = self.let("arith.constant -1 : i32")
        carried = f"iter_args(%place = {none}, %best = {start}) -> (i32, {kind})"
        self.lines.append(f"%found:2 = {loop} {carried} {{")
        value, here = self.expr(stage.body), self.let("arith.index_cast %k : index to i32")
        test = self.let(
            f"arith.{'cmpi sgt' if kind == 'i32' else 'cmpf ogt'}, {value}, %best : {kind}"
        )
        place = self.let(f"arith.select {test}, {here}, %place : i32")
        best = self.let(f"arith.select {test}, {value}, %best : {kind}")
        self.lines += [f"affine.yield {place}, {best} : i32, {kind}", "}"]
        return "%found#0"
