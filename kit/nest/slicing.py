"""Cuts a nest down to what one cell of an output depends on, so that a large one can be traced.

It works back from the cell. Each block has a region that is needed; each write into that region
keeps the iterations that can make it; and what those read is needed in turn. Ranges only ever
overestimate, so the cell comes out as in the whole nest. Other cells may not.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import inf

from kit.nest import language as n
from kit.nest.build import cast, dot, op, plus, row_major, times, whole
from kit.nest.intervals import ANY, Interval, Ranges, common, definitions, hull, is_empty
from kit.nest.outputs import name_outputs
from kit.nest.threads import has_kernel, split

Limits = dict[n.For, Interval]
Place = n.Load | n.Store | n.Var  # a mutable variable is a block of one cell
_PATIENCE = 12  # times that a region may grow before it is taken whole, as for a running sum


@dataclass(frozen=True, eq=False)
class _Site:
    statement: n.Statement
    loops: tuple[n.For, ...]
    tests: tuple[n.Expr, ...]  # that choose whether it runs


@dataclass(frozen=True)
class _Region:
    layout: object  # of the view that `axes` count in; None if it went through several
    axes: tuple[Interval, ...]  # the last is the offset in bytes
    limits: tuple[tuple[n.For, Interval], ...]  # on the loops that the block is private to

    def __or__(self, other: "_Region") -> "_Region":
        limits = tuple(
            (k, hull(a, b)) for (k, a), (_, b) in zip(self.limits, other.limits, strict=True)
        )
        if self.layout != other.layout:
            return _Region(None, (hull(self.axes[-1], other.axes[-1]),), limits)
        return _Region(self.layout, tuple(map(hull, self.axes, other.axes)), limits)


def sliced(nest: n.Body, output: str, index: Sequence[int]) -> n.Body:
    """The result emits that one cell, as its only output. Raises Unsupported."""
    nest = n.rewritten(split(nest), _on_one_thread) if has_kernel(nest) else nest
    if any(isinstance(x, n.While | n.Label) for x in n.walk(nest)):
        raise n.Unsupported("a way to single out one cell in loops that do not count")
    sites = list(_sites(nest, (), ()))
    replaced, buffer = _output(sites, output)
    width, at = n.Const(n.width(buffer.dtype)), tuple(map(n.Const, index))
    offset = plus(buffer.offset, times(dot(at, buffer.strides), width))
    emit = n.Emit("result", replace(buffer, shape=(), strides=(), offset=offset))
    slicer = _Slicer(nest, sites)
    slicer.keep(_Site(n.Assign(n.Var(""), n.Load(buffer, at)), (), ()), {})
    slicer.settle()
    return (*slicer.cut(nest, {replaced: emit}), *([] if replaced else [emit]))


def _on_one_thread(x: n.Node) -> n.Node | n.Body:
    """A slice keeps a kernel's order of work, and is not checked for races."""
    return x.body if isinstance(x, n.Kernel) else x


def _sites(body: n.Body, loops: tuple[n.For, ...], tests: tuple[n.Expr, ...]) -> Iterator[_Site]:
    for s in body:
        match s:
            case n.For():
                yield from _sites(s.body, (*loops, s), tests)
            case n.If():
                yield from _sites(s.body + s.otherwise, loops, (*tests, s.condition))
            case n.Group():
                yield from _sites(s.body, loops, tests)
            case _:
                yield _Site(s, loops, tests)


def _output(sites: Sequence[_Site], name: str) -> tuple[n.Emit | None, n.Buffer]:
    for s in (x.statement for x in sites):
        if isinstance(s, n.Alloc) and s.kind == "argument" and s.block.name == name:
            return None, whole(s)
    emits = [(s, x) for x in sites if isinstance(s := x.statement, n.Emit)]
    once = not any(x.loops or x.tests for s, x in emits if name.startswith(s.kind))
    found = name_outputs(((s.kind, s) for s, _ in emits), lambda _: n.Emit("open")).get(name)
    if not once or not found or not found.buffer:
        raise n.Unsupported(f"a way to single out one cell of {name}")
    return found, found.buffer


class _Slicer:
    def __init__(self, nest: n.Body, sites: Sequence[_Site]) -> None:
        self.defined = definitions(nest)
        self.writers: dict[n.Expr, list[_Site]] = defaultdict(list)
        self.private: dict[n.Expr, tuple[n.For, ...]] = {}  # the loops that make a block anew
        for site in sites:
            match site.statement:
                case n.Alloc(block=block) if not block.mutable:
                    self.private[block] = site.loops
                case n.Store(buffer=buffer):
                    self.writers[buffer.block].append(site)
                case n.Assign(var=var) if var.mutable:
                    self.writers[var].append(site)
        for site in sites:
            for var in {x for x in self.places(site) if isinstance(x, n.Var)}:
                around = self.private.get(var, site.loops)
                self.private[var] = tuple(x for x in around if x in site.loops)
        if not self.writers.keys() <= self.private.keys():
            raise n.Unsupported("a way to single out one cell where buffers are passed around")
        self.regions: dict[n.Expr, _Region] = {}
        self.pending: dict[n.Expr, None] = {}
        self.kept, self.limits = set[n.Statement](), Limits()

    def places(self, site: _Site) -> Iterator[Place]:
        """All that a statement reads, and the mutable variable that it sets."""
        bounds = (x for loop in site.loops for x in (loop.start, loop.stop, loop.step))
        own = [site.statement.var] if isinstance(site.statement, n.Assign) else []
        stack, seen = [site.statement, *own, *site.tests, *bounds], set()
        while stack:
            if (node := stack.pop()) in seen:
                continue
            seen.add(node)
            if isinstance(node, n.Load) or (isinstance(node, n.Var) and node.mutable):
                yield node
            if isinstance(node, n.Load | n.Store):
                stack += [node.buffer.offset, *node.buffer.strides]
            stack += [self.defined[node]] if node in self.defined else n.parts(node)

    def ranges(self, site: _Site, limits: Limits) -> Ranges | None:
        """None if the loops then never get there."""
        ranges = Ranges(self.defined, {})
        for loop in site.loops:
            ranges.known[loop.var] = common(ranges.of_loop(loop), limits.get(loop, ANY))
            if is_empty(ranges.known[loop.var]):
                return None
        return ranges

    def keep(self, site: _Site, limits: Limits) -> None:
        """Keeps some iterations of a statement, and with them needs what they read."""
        if not (ranges := self.ranges(site, limits)):
            return
        self.kept.add(site.statement)
        for loop in site.loops:
            own = ranges.known[loop.var]
            self.limits[loop] = hull(own, self.limits.get(loop, own))
        for place in self.places(site):
            block, layout, coordinates = _located(place)
            if block not in self.private:
                raise n.Unsupported("a way to single out one cell where buffers are passed around")
            private = tuple((x, ranges.known.get(x.var, ANY)) for x in self.private[block])
            region = _Region(layout, tuple(map(ranges.of, coordinates)), private)
            if (old := self.regions.get(block)) and (region := region | old) == old:
                continue
            self.regions[block], self.pending[block] = region, None

    def settle(self) -> None:
        rounds = Counter[n.Expr]()
        while self.pending:
            block = next(iter(self.pending))
            del self.pending[block]
            rounds[block] += 1
            if rounds[block] > _PATIENCE:
                self.regions[block] = _Region(
                    None, (ANY,), tuple((x, ANY) for x in self.private[block])
                )
            for site in self.writers[block]:
                if (limits := self.narrowed(site, self.regions[block])) is not None:
                    self.keep(site, limits)

    def narrowed(self, site: _Site, region: _Region) -> Limits | None:
        """The iterations in which a write can touch the region; None if there are none."""
        s, limits = site.statement, dict(region.limits)
        assert isinstance(s, n.Store | n.Assign)
        _, layout, coordinates = _located(s if isinstance(s, n.Store) else s.var)
        pairs = list(zip(coordinates[::-1], region.axes[::-1], strict=False))
        pairs = pairs if layout == region.layout else pairs[:1]

        def touches(loop: n.For | None = None, *span: float) -> bool:
            ranges = self.ranges(site, limits | ({loop: (span[0], span[1])} if loop else {}))
            return bool(ranges and not any(is_empty(common(ranges.of(x), due)) for x, due in pairs))

        for _ in range(3):  # narrowing one loop can let an earlier one narrow further
            before = dict(limits)
            for loop in site.loops:
                if not touches() or not (ranges := self.ranges(site, limits)):
                    return None
                low, high = ranges.known[loop.var]
                if 0 < high - low < inf and not (
                    touches(loop, low, low) and touches(loop, high, high)
                ):
                    span = range(int(high - low))
                    first = low + bisect_left(span, True, key=lambda k: touches(loop, low, low + k))
                    last = high - bisect_left(
                        span, True, key=lambda k: touches(loop, high - k, high)
                    )
                    limits[loop] = first, last
            if limits == before:
                break
        return limits if touches() else None

    def cut(self, body: n.Body, emits: Mapping[n.Emit | None, n.Emit]) -> Iterator[n.Statement]:
        for s in body:
            match s:
                case n.For() if s in self.limits:
                    inner = tuple(self.cut(s.body, emits))
                    yield replace(s, body=(n.If(_within(s.var, self.limits[s]), inner),))
                case n.If():
                    sides = (tuple(self.cut(x, emits)) for x in (s.body, s.otherwise))
                    yield n.If(s.condition, *sides, line=s.line)
                case n.Group():
                    yield replace(s, body=tuple(self.cut(s.body, emits)))
                case n.Emit() if s in emits:
                    yield emits[s]
                case n.Store() if s in self.kept:
                    yield s
                case n.Assign() | n.Alloc() | n.Free() | n.Promise():
                    yield s


def _located(place: Place) -> tuple[n.Expr, object, tuple[n.Expr, ...]]:
    """Its block, its view's layout, and its index on each axis and then in bytes."""
    if isinstance(place, n.Var):
        return place, None, (n.Const(0),)
    b, width = place.buffer, n.Const(n.width(place.buffer.dtype))
    byte = op("floormod", n.Var(""), width)  # any one of its bytes
    offset = plus(plus(b.offset, times(dot(place.indices, b.strides), width)), byte)
    static = b.per_axis and all(isinstance(x, n.Const) for x in (*b.shape, b.offset))
    if not static or b.strides != row_major(b.shape):
        return b.block, None, (offset,)
    return b.block, (b.dtype, b.shape, b.offset), (*place.indices, offset)


def _within(var: n.Var, limits: Interval) -> n.Expr:
    ends = zip(("ge", "le"), limits, strict=True)
    tests = [op(how, cast(var, n.INDEX), n.Const(int(x))) for how, x in ends if abs(x) < inf]
    return reduce(lambda a, b: op("and", a, b), [n.Const(1, "bool"), *tests])
