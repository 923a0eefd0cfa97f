"""Structured control flow."""

from collections.abc import Callable, Sequence

from kit.compilers.mlir.ir import Block, Operation, Value
from kit.compilers.mlir.translate.cf import region, scope
from kit.compilers.mlir.translate.translator import Translator, handles
from kit.compilers.mlir.translate.values import Held, single
from kit.nest import build
from kit.nest import language as n

Range = tuple[n.Expr, n.Expr, n.Expr]


def _loops(
    t: Translator, op: Operation, ranges: Sequence[Range], fill: Callable[[list[Held]], object]
) -> None:
    names = t.names.indices(op, len(ranges))
    indices = [n.Var(name, start.dtype) for name, (start, _, _) in zip(names, ranges, strict=True)]
    outer, atomics = t.names.open_loops, t.atomics
    t.names.open_loops = outer + [(op.place, name) for name in names]
    body = t.nested(lambda: fill([single(x) for x in indices]))
    t.names.open_loops = outer
    # The tracer would take atomic updates for races.
    kind = "serial" if op.name == "scf.for" or t.atomics > atomics else "parallel"
    for index, bounds in reversed(list(zip(indices, ranges, strict=True))):
        body = (n.For(index, *bounds, body, kind, line=t.line),)
    t.add(*body)


def _passes_through(loop: Operation, position: int) -> bool:
    """Whether a carried value never changes, as most buffers do after bufferization."""
    block = loop.regions[0][0]
    value: Value = block.operations[-1].operands[position]
    for inner in reversed(block.operations):
        if inner.name == "scf.for" and value in inner.results:
            if not _passes_through(inner, inner.results.index(value)):
                return False
            value = inner.operands[3 + inner.results.index(value)]
    return value is block.arguments[1 + position]


@handles("scf.for")
def _for(t: Translator, op: Operation) -> list[Held]:
    start, stop, step = t.scalars(op.operands[:3])
    carried = t.held(op.operands[3:])
    changing = [k for k in range(len(carried)) if not _passes_through(op, k)]
    variables = t.variables(op.results[k] for k in changing)
    t.assign(variables, [carried[k] for k in changing])
    for k, each in zip(changing, variables, strict=True):
        carried[k] = each

    def iteration(indices: list[Held]) -> None:
        lasting = any(x.type.kind == "memref" for x in op.results)  # an alloca may be handed on
        yielded = (region if lasting else scope)(t, op.regions[0], indices + carried)
        t.assign(variables, [yielded[k] for k in changing])

    _loops(t, op, [(start, stop, step)], iteration)
    return carried


@handles("scf.parallel")
def _parallel(t: Translator, op: Operation) -> list[Held]:
    *bounds, initial = op.groups
    totals = t.variables(op.results)  # not memory, so a reduction is no race
    t.assign(totals, t.held(initial))

    def iteration(indices: list[Held]) -> None:
        terms = scope(t, op.regions[0], indices)
        combiners = op.regions[0][0].operations[-1].regions
        for total, term, combiner in zip(totals, terms, combiners, strict=True):
            t.assign([total], region(t, combiner, [total, term]))

    _loops(t, op, list(zip(*map(t.scalars, bounds), strict=True)), iteration)
    return totals


@handles("scf.forall")
def _forall(t: Translator, op: Operation) -> None:
    if op.results:
        raise n.Unsupported("scf.forall on tensors")
    static = (op[f"static{name}"] for name in ("LowerBound", "UpperBound", "Step"))
    ranges = list(zip(*map(t.mixed, static, op.groups), strict=True))
    _loops(t, op, ranges, lambda indices: scope(t, op.regions[0], indices))


@handles("scf.while")
def _while(t: Translator, op: Operation) -> list[Held]:
    before, after = op.regions
    variables = t.variables(before[0].arguments)
    t.assign(variables, t.held(op.operands))
    head = t.nested(lambda: region(t, before, variables))
    test, *passed = before[0].operations[-1].operands
    body = t.nested(lambda: t.assign(variables, region(t, after, t.held(passed))))
    t.add(n.While(head, t.scalar(test), body, line=t.line))
    return t.held(passed)


def _arm(t: Translator, blocks: Sequence[Block], results: list[Held]) -> n.Body:
    return t.nested(lambda: t.assign(results, region(t, blocks))) if blocks else ()


@handles("scf.if")
def _if(t: Translator, op: Operation) -> list[Held]:
    results = t.variables(op.results)
    body, otherwise = (_arm(t, blocks, results) for blocks in op.regions)
    t.add(n.If(t.scalar(op.operands[0]), body, otherwise, line=t.line))
    return results


@handles("scf.index_switch")
def _switch(t: Translator, op: Operation) -> list[Held]:
    results = t.variables(op.results)
    rest, *arms = (_arm(t, blocks, results) for blocks in op.regions)
    for case, arm in reversed(list(zip(op["cases"], arms, strict=True))):
        test = build.op("eq", t.scalar(op.operands[0]), n.Const(case))
        rest = (n.If(test, arm, rest, line=t.line),)
    t.add(*rest)
    return results


@handles("scf.execute_region")
def _execute(t: Translator, op: Operation) -> list[Held]:
    return region(t, op.regions[0])
