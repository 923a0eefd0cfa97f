"""Where a kernel's buffers live, and the barriers that it leaves for the compiler to supply."""

from collections.abc import Sequence
from dataclasses import replace

from kit.nest import language as n
from kit.nest.build import whole

Blocks = set[n.Expr]


def placed(kernel: n.Kernel, body: n.Body) -> n.Body:
    """`body` with each allocation in its real scope, and with every barrier written out."""
    reductions = [x for x in n.walk(body) if isinstance(x, n.Reduction)]
    results = touched(reductions, n.Store)  # each thread of a reduction gets to see its result

    def scoped(x: n.Node) -> n.Node:
        if not isinstance(x, n.Alloc) or x.scope not in ("global", "local"):
            return x
        return replace(x, scope="shared" if x.block in results else "local")

    body = n.rewritten(body, scoped)
    allocs = [x for x in n.walk(body) if isinstance(x, n.Alloc) and x.scope != "local"]
    # Real shared memory is set aside once for a block, even if a loop declares it.
    lasting = {x.block: x for x in allocs if kernel.synchronized or x.scope == "registers"}

    def hoisted(x: n.Node) -> n.Node | n.Body:
        match x:
            case n.Alloc(block=block) | n.Free(buffer=n.Buffer(block=block)) if block in lasting:
                return ()
        return x

    body = around(list(lasting.values()), n.rewritten(body, hoisted))
    shared: Blocks = {x.block for x in allocs if x.scope == "shared"}
    return body if kernel.synchronized else _supplied(body, shared)


def around(allocs: Sequence[n.Alloc], body: n.Body) -> n.Body:
    return (*allocs, *body, *map(end_of, reversed(allocs)))


def end_of(alloc: n.Alloc) -> n.Free:
    return n.Free(whole(alloc), scope_end=True)


def touched(body: Sequence[n.Statement], *kinds: type[n.Load | n.Store]) -> Blocks:
    """The blocks that it loads from or stores to."""
    return {x.buffer.block for x in n.walk(body) if isinstance(x, kinds or (n.Load, n.Store))}


def _supplied(body: n.Body, shared: Blocks) -> n.Body:
    """A barrier goes between any two statements that may conflict in shared memory."""
    result: list[n.Statement] = []
    read: Blocks = set()
    written: Blocks = set()
    for s in body:
        reads, writes = (touched([s], kind) & shared for kind in (n.Load, n.Store))
        if reads & written or writes & (read | written):
            result.append(_implicit())
            read, written = set(), set()
        if isinstance(s, n.Barrier) and "shared" in s.orders and not s.warp:
            read, written = set(), set()
        elif isinstance(s, n.For | n.While) and reads & writes:
            s = replace(s, body=(*_supplied(s.body, shared), _implicit()))
            reads, writes = set(), set()
        elif isinstance(s, n.For | n.While) and writes:
            s = replace(s, body=_supplied(s.body, shared))
        elif isinstance(s, n.If) and writes:
            s = replace(s, body=_supplied(s.body, shared), otherwise=_supplied(s.otherwise, shared))
        result.append(s)
        read, written = read | reads, written | writes
    return tuple(result)


def _implicit() -> n.Barrier:
    return n.Barrier(("shared",), implicit=True)
