"""Turns kernels into plain loops, by splitting the loops over threads at each barrier.

    on each thread t:                      for t: S[t] = A[t]
        S[t] = A[t]               →        for t: C[t] = S[3 - t]
        barrier
        C[t] = S[3 - t]

A loop or a branch that holds a barrier moves outside the loops over threads. Threads that would
have left it then stand idle. What a thread must remember across a split, it keeps in its own row.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

from kit.nest import barriers
from kit.nest import language as n
from kit.nest.build import ONE, ZERO, cast, dot, op, plus, row_major, times, whole
from kit.nest.intervals import Ranges, accesses, definitions

# What the rest of a region stands under: a value that each thread works out again, or a test.
Context = tuple[n.Assign | n.Expr, ...]
_MOST_LOCAL_CELLS = 1 << 26  # in all the copies of one buffer
_TRUE, _FALSE = n.Const(1, "bool"), n.Const(0, "bool")


def split(nest: n.Body) -> n.Body:
    """Raises Unsupported. Each access keeps its key."""
    if not has_kernel(nest):
        return nest
    defined = definitions(nest)
    return n.rewritten(
        _moved_into_kernels(nest),
        lambda x: _Splitter(x, defined).result() if isinstance(x, n.Kernel) else x,
    )


def has_kernel(nest: n.Body) -> bool:
    return any(isinstance(x, n.Kernel) for x in n.walk(nest))


def few_blocks(nest: n.Body) -> tuple[n.Body, int]:
    """With only the first two blocks and the last on each axis; and about how long that is."""

    def guarded(x: n.Node) -> n.Node:
        for axis in x.axes if isinstance(x, n.Kernel) else ():
            if isinstance(x, n.Kernel) and axis.name in n.BLOCK_AXES:
                last = op("eq", plus(axis.index, ONE), axis.extent)
                x = replace(x, body=(n.If(op("or", op("le", axis.index, ONE), last), x.body),))
        return x

    def shrunk(x: n.Node) -> n.Node:
        if isinstance(x, n.For) and x.kind in n.BLOCK_AXES:
            return replace(x, stop=op("min", x.stop, n.Const(3)))
        return x

    return n.rewritten(nest, guarded), accesses(n.rewritten(split(nest), shrunk))


def _moved_into_kernels(nest: n.Body) -> n.Body:
    """A shared or local buffer from outside belongs to its one kernel, or else it is global."""
    kernels = [x for x in n.walk(nest) if isinstance(x, n.Kernel)]
    host = n.rewritten(nest, lambda x: () if isinstance(x, n.Kernel) else x)
    users = {x.key: barriers.touched(x.body) for x in kernels} | {0: barriers.touched(host)}
    outside = {x.block: x for x in n.walk(host) if isinstance(x, n.Alloc) and x.scope != "global"}
    homes = {block: [k for k, used in users.items() if block in used] for block in outside}
    moved = {block: keys[0] for block, keys in homes.items() if len(keys) == 1 and keys[0]}

    def change(x: n.Node) -> n.Node | n.Body:
        match x:
            case n.Alloc(block=block) | n.Free(buffer=n.Buffer(block=block)) if block in moved:
                return ()
            case n.Alloc() if x.block in outside:
                return replace(x, scope="global")
            case n.Kernel():
                own = [outside[block] for block, key in moved.items() if key == x.key]
                return replace(x, body=barriers.around(own, x.body))
        return x

    return n.rewritten(nest, change)


class _Splitter:
    def __init__(self, kernel: n.Kernel, defined: dict[n.Var, n.Expr]) -> None:
        self.kernel, self.defined = kernel, defined
        self.axes = [replace(x, extent=self.folded(x.extent)) for x in kernel.axes]
        self.threads = [x for x in self.axes if x.name in n.THREAD_AXES]
        self.count = reduce(times, [ONE, *(x.extent for x in self.threads)])
        self.varying: set[n.Expr] = {kernel.thread, *(x.index for x in self.threads)}
        self.copies: dict[n.Expr, n.Expr] = {}  # for each local block, the bytes of a thread's row

    def result(self) -> n.Kernel:
        body = barriers.placed(self.kernel, n.rewritten(self.kernel.body, self.unbound))
        body = n.rewritten(self.sequence(body, ()), self.in_own_row)
        blocks = [x for x in self.axes if x.name in n.BLOCK_AXES]
        body = _over(blocks, self.kernel.block, body)
        return replace(self.kernel, axes=tuple(self.axes), body=body)

    def folded(self, size: n.Expr) -> n.Expr:
        low, high = Ranges(self.defined, {}).of(size)
        return n.Const(int(low)) if low == high else cast(size, n.INDEX)

    def unbound(self, x: n.Node) -> n.Node | n.Body:
        """A bound loop does not repeat: its variable is the thread's own index."""
        if not isinstance(x, n.For) or x.kind not in n.BLOCK_AXES + n.THREAD_AXES:
            return x
        axis = next(axis for axis in self.axes if axis.name == x.kind)
        index = n.Assign(x.var, plus(cast(x.start, x.var.dtype), cast(axis.index, x.var.dtype)))
        extent = self.folded(op("sub", cast(x.stop, n.INDEX), cast(x.start, n.INDEX)))
        if extent == axis.extent:
            return (index, *x.body)
        return n.If(op("lt", axis.index, extent), (index, *x.body), line=x.line)

    def region(self, body: Sequence[n.Statement], context: Context) -> n.Body:
        """Each thread in turn runs these statements to their end."""
        if not body:
            return ()
        labels = {x.key for x in n.walk(body) if isinstance(x, n.Label)}
        if any(isinstance(x, n.Goto) and x.label.key not in labels for x in n.walk(body)):
            raise n.Unsupported("a break, a continue or a return that skips a barrier")
        inner = tuple(body)
        for layer in reversed(context):
            inner = (layer, *inner) if isinstance(layer, n.Assign) else (n.If(layer, inner),)
        turn = n.Turn(self.kernel.block, self.kernel.thread)
        return _over(self.threads, self.kernel.thread, (turn, *inner))

    def sequence(self, body: n.Body, context: Context) -> n.Body:
        done: list[n.Statement] = []
        pending: list[n.Statement] = []
        ends: list[n.Free] = []
        start = context

        def flush() -> None:
            nonlocal start
            if not all(isinstance(x, n.Assign) for x in pending):
                done.extend(self.region(pending, start))
            pending.clear()
            start = context

        def kept(value: n.Expr, name: str) -> n.Expr:
            """An expression that still has this value after memory has changed."""
            if not any(isinstance(x, n.Load) for x in n.walk([value])):
                return value
            done.append(row := self.own(n.Alloc(n.Var(name), value.dtype, (), "scoped")))
            ends.append(barriers.end_of(row))
            pending.append(n.Store(cell := _scalar(row), (), value))
            return n.Load(cell, ())

        last = max((k for k, s in enumerate(body) if _splits(s)), default=-1)
        for position, s in enumerate(body):
            match s:
                case n.Assign() if not self.varies(s.value):
                    done.append(s)
                case n.Assign() if position < last:
                    again = replace(s, value=kept(s.value, s.var.name or "value"))
                    self.varying.add(s.var)
                    pending.append(again)
                    context = (*context, again)
                case n.Assign():
                    self.varying.add(s.var)
                    pending.append(s)
                case n.Alloc():
                    sized = replace(s, shape=tuple(map(self.folded, s.shape)))
                    done.append(self.own(sized) if s.scope == "local" else sized)
                case n.Free():
                    ends.append(s)
                case n.Barrier():
                    pending += [s] if s.orders else []
                    flush()
                    done += [n.Release(s, self.count)] if s.orders else []
                case n.If() if _splits(s):
                    test = kept(s.condition, "test")
                    flush()
                    done += self.branch(s, test, context)
                case n.For() if _splits(s):
                    first, stop, step = (kept(x, "bound") for x in (s.start, s.stop, s.step))
                    flush()
                    done += self.loop(replace(s, start=first, stop=stop, step=step), context)
                case n.While() if _splits(s):
                    flush()
                    done += self.repeat(s, context)
                case _ if _splits(s):
                    raise n.Unsupported("a barrier inside a reduction across threads")
                case _:
                    pending.append(s)
        flush()
        return (*done, *ends)

    def branch(self, s: n.If, test: n.Expr, context: Context) -> n.Body:
        if not self.varies(test):
            body, otherwise = (self.sequence(x, context) for x in (s.body, s.otherwise))
            return (replace(s, body=body, otherwise=otherwise),)
        body = self.sequence(s.body, (*context, test))
        return body + self.sequence(s.otherwise, (*context, op("not", test)))

    def loop(self, s: n.For, context: Context) -> n.Body:
        if not any(map(self.varies, (s.start, s.stop, s.step))):
            return (replace(s, body=self.sequence(s.body, context)),)
        first, stop, step = (cast(x, n.INDEX) for x in (s.start, s.stop, s.step))
        most = n.Var("", mutable=True)
        longest = n.Assign(most, op("max", most, op("ceildiv", op("sub", stop, first), step)))
        turn = n.Var(s.var.name if (first, step) == (ZERO, ONE) else "round")
        index = plus(first, times(turn, step))
        inner = (*context, op("lt", index, stop), n.Assign(s.var, cast(index, s.var.dtype)))
        self.varying.add(s.var)
        rounds = n.For(turn, ZERO, most, ONE, self.sequence(s.body, inner), line=s.line)
        return (n.Assign(most, ZERO), *self.region([longest], context), rounds)

    def repeat(self, s: n.While, context: Context) -> n.Body:
        row = self.own(n.Alloc(n.Var("going"), "bool", (), "scoped"))
        going, some = n.Load(_scalar(row), ()), n.Var("", "bool", mutable=True)
        inner = (*context, going)
        test = [*s.head, n.Store(going.buffer, (), s.condition)]
        test.append(n.Assign(some, op("or", some, going)))
        head = (n.Assign(some, _FALSE), *self.region(test, inner))
        rounds = replace(s, head=head, condition=some, body=self.sequence(s.body, inner))
        begin = self.region([n.Store(going.buffer, (), _TRUE)], context)
        return barriers.around([row], (*begin, rounds))

    def varies(self, e: n.Expr) -> bool:
        """Whether it may differ from thread to thread."""
        return any(isinstance(x, n.Load) or x in self.varying for x in n.walk([e]))

    def own(self, alloc: n.Alloc) -> n.Alloc:
        cells = reduce(times, [ONE, *alloc.shape])
        if isinstance(total := times(cells, self.count), n.Const) and (
            total.value > _MOST_LOCAL_CELLS
        ):
            raise n.Unsupported(f"a copy of all of {alloc.block.name} for each thread")
        self.copies[alloc.block] = times(cells, n.Const(n.width(alloc.dtype)))
        return replace(alloc, shape=(self.count, *alloc.shape), scope="rows")

    def in_own_row(self, x: n.Node) -> n.Node | n.Body:
        if isinstance(x, n.Reduction):
            block, own = self.kernel.block, self.kernel.thread
            return n.If(x.takes_part, (n.Turn(block, own, x.leader), *x.body, n.Turn(block, own)))
        if not isinstance(x, n.Load | n.Store) or x.buffer.block not in self.copies:
            return x
        view, size = x.buffer, self.copies[x.buffer.block]
        if not view.per_axis and view.shape:  # the row's end bounds it, and not the block's
            room = op("div", op("sub", size, view.offset), n.Const(n.width(view.dtype)))
            view = replace(view, shape=(self.folded(room),), per_axis=True)
        offset = plus(view.offset, times(self.kernel.thread, size))
        return replace(x, buffer=replace(view, offset=offset))


def number(axes: Sequence[n.Axis], index: Callable[[n.Axis], n.Expr] = lambda x: x.index) -> n.Expr:
    """A thread's place in its block, or a block's in the grid. The last axis counts fastest."""
    return dot(list(map(index, axes)), row_major([x.extent for x in axes]))


def _over(axes: Sequence[n.Axis], counter: n.Var, body: n.Body) -> n.Body:
    body = (n.Assign(counter, number(axes)), *body)
    for axis in reversed(axes):
        body = (n.For(axis.index, ZERO, axis.extent, ONE, body, axis.name),)
    return body


def _splits(s: n.Statement) -> bool:
    """Whether all the threads have to go through it together."""
    return any(
        isinstance(x, n.Barrier) or (isinstance(x, n.Alloc) and x.scope != "local")
        for x in n.walk([s])
    )


def _scalar(row: n.Alloc) -> n.Buffer:
    return whole(replace(row, shape=()))
