"""Draws right programs, regroups their reductions, and plants mistakes in them."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from random import Random

from soak.language import Const, Expr, Index, Load, Op, Program, Stage, walk

FAMILIES = ("elementwise", "stencil", "dot", "matmul", "mean", "variance", "argmax", "softmax")
MISTAKES = ("dropped term", "shifted index", "swapped operands", "constant off by 2%")


def _at(name: str, *axes: str, shift: int = 0) -> Load:
    shifts = [*[0] * (len(axes) - 1), shift]
    return Load(name, tuple(Index(((x, 1),), by) for x, by in zip(axes, shifts, strict=True)))


def _op(name: str, *args: Expr) -> Op:
    return Op(name, args)


def draw(random: Random, dtype: str) -> Program:
    family = random.choice(FAMILIES[:-1] if dtype == "int32" else FAMILIES)
    rows, n = random.choice([2, 3, 4, 8]), random.choice([8, 12, 16, 24, 32, 64])
    if family in ("dot", "mean") and random.random() < 0.3:
        rows, n = 2, random.choice([256, 512, 1024])
    i, ij, over = (("i", rows),), (("i", rows), ("j", n)), (0, n)
    inputs, a = {"A": (rows, n), "B": (rows, n)}, _at("A", "i", "k")

    def number() -> Const:
        whole = dtype == "int32"
        return Const(random.choice([2, 3, -5, 50, 100] if whole else [0.1, 0.5, 1.5, 3.0, -2.0]))

    def tree(depth: int) -> Expr:
        if not depth:
            return _at(random.choice("AB"), "i", "j", shift=random.choice([0, 0, 1]))
        other = number() if random.random() < 0.3 else tree(random.randrange(depth))
        return _op(random.choice(["add", "sub", "mul", "max", "min"]), tree(depth - 1), other)

    total = Stage("total", i, a, "add", over)
    mean = _op("div", _at("total", "i"), Const(n))
    match family:
        case "elementwise":
            stages = [Stage("out", ij, _op("sub", _op("mul", tree(2), number()), tree(1)))]
        case "stencil":
            taps = [_op("mul", _at("A", "i", "j", shift=k), number()) for k in range(3)]
            stages = [Stage("out", ij, reduce(lambda x, y: _op("add", x, y), taps))]
        case "dot":
            stages = [Stage("out", i, _op("mul", a, _at("B", "i", "k")), "add", over)]
        case "matmul":
            inputs["B"], ij = (n, 4), (("i", rows), ("j", 4))
            product = Stage("product", ij, _op("mul", a, _at("B", "k", "j")), "add", over)
            biased = _op("sub", _op("mul", _at("product", "i", "j"), number()), number())
            stages = [product, Stage("out", ij, biased)]
        case "mean":
            stages = [total, Stage("out", i, mean)]
        case "variance":
            off = _op("sub", a, _at("mean", "i"))
            squares = Stage("squares", i, _op("mul", off, off), "add", over)
            variance = _op("div", _at("squares", "i"), Const(n))
            stages = [total, Stage("mean", i, mean), squares, Stage("out", i, variance)]
        case "argmax":
            score = _op("sub", _op("mul", a, number()), _at("B", "i", "k"))
            stages = [Stage("out", i, random.choice([a, score]), "argmax", over)]
        case _:
            shifted = _op("exp", _op("sub", _at("A", "i", "j"), _at("top", "i")))
            stages = [
                Stage("top", i, a, "max", over),
                Stage("powers", ij, shifted),
                Stage("total", i, _at("powers", "i", "k"), "add", over),
                Stage("out", ij, _op("div", _at("powers", "i", "j"), _at("total", "i"))),
            ]
    used = {x.name for stage in stages for x in walk(stage.body) if isinstance(x, Load)}
    return Program(family, dtype, tuple(x for x in inputs.items() if x[0] in used), tuple(stages))


def _mapped(e: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if (changed := change(e)) is not e or not isinstance(e, Op):
        return changed
    return Op(e.name, tuple(_mapped(x, change) for x in e.args))


def regrouped(random: Random, program: Program) -> Program:
    """The same in exact arithmetic: each sum or maximum goes through a few partial ones."""
    stages, lanes = [], random.choice([2, 4])
    for stage in program.stages:
        (start, stop), name = stage.span, f"{stage.name}_part"
        if stage.reducer not in ("add", "max") or (stop - start) % lanes:
            stages.append(stage)
            continue
        count = (stop - start) // lanes
        split = random.choice([(("k", lanes), ("lane", 1)), (("k", 1), ("lane", count))])

        def by_lane(e: Expr, split: tuple = split, start: int = start) -> Expr:
            if not isinstance(e, Load):
                return e
            moved = (
                Index(split, x.offset + start) if x.strides == (("k", 1),) else x for x in e.indices
            )
            return Load(e.name, tuple(moved))

        axes, body = (*stage.axes, ("lane", lanes)), _mapped(stage.body, by_lane)
        partial = _at(name, *(axis for axis, _ in stage.axes), "k")
        stages += [
            Stage(name, axes, body, stage.reducer, (0, count)),
            replace(stage, body=partial, span=(0, lanes)),
        ]
    return replace(program, stages=tuple(stages))


def planted(random: Random, program: Program) -> tuple[str, Program]:
    """One mistake, of a kind that the program has room for."""
    options: dict[str, list[tuple[int, Stage]]] = {}
    for number, stage in enumerate(program.stages):
        for kind, changed in _mistakes(random, stage, program.dtype):
            options.setdefault(kind, []).append((number, changed))
    kind = random.choice(sorted(options))
    number, changed = random.choice(options[kind])
    stages = (*program.stages[:number], changed, *program.stages[number + 1 :])
    return kind, replace(program, stages=stages)


def _mistakes(random: Random, stage: Stage, dtype: str) -> list[tuple[str, Stage]]:
    dropped, shifted, swapped, constant = MISTAKES
    (start, stop), found = stage.span, []
    if stage.reducer:
        span = random.choice([(start + 1, stop), (start, stop - 1)])
        found.append((dropped, replace(stage, span=span)))
    for node in walk(stage.body):
        match node:
            case Load(name, indices):
                k = random.randrange(len(indices))
                moved = replace(indices[k], offset=indices[k].offset + 1)
                changes = [(shifted, Load(name, (*indices[:k], moved, *indices[k + 1 :])))]
            case Const(value):
                changes = [
                    (constant, Const(round(value * 1.02) if dtype == "int32" else value * 1.02))
                ]
            case Op("add" | "sub" as name, (a, b)):
                changes = [(dropped, a), *[(swapped, Op(name, (b, a)))] * (name == "sub")]
            case Op("div", (a, b)) if dtype != "int32":  # an integer might then divide by zero
                changes = [(swapped, Op("div", (b, a)))]
            case _:
                changes = []
        for kind, new in changes:
            body = _mapped(stage.body, lambda x, old=node, new=new: new if x is old else x)
            found += [(kind, replace(stage, body=body))] if new != node else []
    return found
