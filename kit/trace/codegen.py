"""A nest as one LLVM function that calls runtime.ll for its accesses."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan

from kit.nest import language as n
from kit.nest import opaque
from kit.nest.build import dot, plus, times
from kit.trace.arithmetic import Arithmetic
from kit.trace.emitter import Value, constant, is_float, llvm_type
from kit.trace.inline import Address, Block
from kit.trace.kernels import Kernels
from kit.trace.record import Event, Flag, Loop, Site

_RUNAWAY = 10_000_000  # iterations; a generated bound beyond this is not worth waiting for
_DIVISIONS = ("div", "mod", "floordiv", "floormod", "ceildiv")
_STEERS_LOOP = Flag.GENERATED | Flag.UNSPECIFIED


class Codegen(Arithmetic):
    def __init__(self, nest: n.Body, *, log: bool, oracle: bool, inline: bool) -> None:
        super().__init__(log=log, oracle=oracle)
        self.guesses = any(opaque.operations(nest))
        self.inline, self.blocks = inline, dict[n.Expr, Block]()
        self.mortal = any(isinstance(x, n.Free) and not x.scope_end for x in n.walk(nest))
        self.grain: dict[n.Expr, int] = defaultdict(lambda: 8)  # a block's narrowest access
        for x in n.walk(nest):
            if isinstance(x, n.Load | n.Store):
                self.grain[x.buffer.block] = min(
                    self.grain[x.buffer.block], n.width(x.buffer.dtype)
                )
        self.sites: list[Site] = []
        self.nodes: list[n.Node] = []
        self.loops: list[Loop] = []
        self.open_loops: tuple[int, ...] = ()
        self.values: dict[n.Var, Value] = {}
        self.kernels = Kernels(self, nest)
        self.body(nest)

    @property
    def module(self) -> str:
        body = [*self.stack, *self.lines, "br label %stop", "stop:", "ret void"]
        return "\n".join([*self.declarations.values(), "define void @program() {", *body, "}"])

    def site(self, kind: str, node: n.Node, buffer: n.Buffer | None = None) -> int:
        is_added = any(self.loops[loop].kind == n.ADDED for loop in self.open_loops)
        site = Site(kind, node.key, node.line, self.open_loops, is_added=is_added)
        if isinstance(node, n.Op):
            types = tuple(x.dtype for x in node.args[node.name == "poison" :])
            site = replace(site, operation=node.name, operands=types, dtype=node.dtype)
        if isinstance(node, n.Op | n.Alloc | n.Promise):
            site = replace(site, why=node.text if isinstance(node, n.Promise) else node.why)
        if isinstance(node, n.Barrier) and node.implicit:
            site = replace(site, why="implicit")
        if buffer is not None:
            sizes = tuple(int(x.value) for x in buffer.shape if isinstance(x, n.Const))
            shape = sizes if len(sizes) == len(buffer.shape) else None
            site = replace(site, dtype=buffer.dtype, shape=shape, rank=len(buffer.shape))
        self.sites.append(site)
        self.nodes.append(node)
        return len(self.sites) - 1

    def home(self, var: n.Var) -> Value:
        """The stack slots of a mutable variable and its shadows."""
        if var not in self.values:
            kinds = (llvm_type(var.dtype), "i32", "i64")
            text, state, flow = map(self.reserve, kinds)
            self.values[var] = Value(text, var.dtype, state, flow)
        return self.values[var]

    def assign(self, var: n.Var, value: Value) -> None:
        if not var.mutable:
            self.values[var] = value
            return
        home = self.home(var)
        self.lines += [
            f"store {value}, ptr {home.text}",
            f"store i32 {value.state}, ptr {home.state}",
            f"store i64 {value.flow}, ptr {home.flow}",
        ]

    def expr(self, e: n.Expr) -> Value:
        match e:
            case n.Const():
                return constant(e)
            case n.Var(mutable=True):
                home = self.home(e)
                text = self.emit(f"load {home.type}, ptr {home.text}")
                state = self.emit(f"load i32, ptr {home.state}")
                return self.shadowed(Value(text, e.dtype, state), home.flow)
            case n.Var():
                if e not in self.values:
                    raise n.Unsupported(f"the unbound variable {e.name}")
                return self.values[e]
            case n.Load():
                return self.load(e)
        site = self.site("other", e)
        if e.name == "undefined":
            self.report_if("true", Event.POISON, site, "0")
            made = replace(constant(n.Const(0, e.dtype)), state=str(Flag.UNDEFINED))
            return self.logged(made, [], site)
        if e.name in (opaque.VALUE, opaque.EFFECT):
            args = [self.expr(x) for x in e.args]
            state = self.union(str(Flag.UNSPECIFIED), *(x.state for x in args))
            return self.logged(replace(constant(n.Const(1, e.dtype)), state=state), args[:3], site)
        if e.name == "if":
            test, result = self.expr(e.args[0]), n.Var("", e.dtype, mutable=True)
            self.steer_by_guess(test.state, e)
            self.branch(test, (n.Assign(result, e.args[1]),), (n.Assign(result, e.args[2]),))
            chosen = self.expr(result)
            made = replace(chosen, state=self.union(test.state, chosen.state))
            return self.logged(made, [test, chosen], site)
        args = [self.expr(x) for x in e.args]
        if e.name in _DIVISIONS and not is_float(e.dtype):  # any divisor includes zero
            self.decide(args[1].state, Flag.UNSPECIFIED, e)
        return self.apply(e, args, site)

    def shadowed(self, value: Value, flow_at: str) -> Value:
        flow = self.emit(f"load i64, ptr {flow_at}") if self.log else "0"
        return replace(value, flow=flow)

    def index(self, e: n.Expr) -> Value:
        """An expression that goes into an address or a bound, which needs no provenance."""
        log, self.log = self.log, False
        value = self.expr(e)
        self.log = log
        return Value(self.convert(value, n.INDEX), n.INDEX, value.state)

    def to_scratch(self, values: list[Value]) -> None:
        for k, value in enumerate(values):
            self.lines.append(f"store {value}, ptr getelementptr (i64, ptr @kit.scratch, i64 {k})")

    def address(self, kind: str, access: n.Load | n.Store) -> tuple[Address, Callable[..., str]]:
        """Also gives a function that emits the call to access.ll, with any further operands."""
        buffer, inside = access.buffer, "true"
        self.body(access.promises)
        indices = [self.index(x) for x in access.indices]
        names = [n.Var("") for _ in indices]
        for name, value, size in zip(names, indices, buffer.shape, strict=True):
            self.values[name] = replace(value, state="0")
            if buffer.per_axis:
                fits = self.emit(f"icmp ult {value}, {self.index(size).text}")
                inside = fits if inside == "true" else self.emit(f"and i1 {inside}, {fits}")
        width = n.Const(n.width(buffer.dtype))
        offset = self.index(
            plus(buffer.offset, dot(names, [times(x, width) for x in buffer.strides]))
        )
        block = self.index(buffer.block)
        state = self.union(offset.state, *(x.state for x in indices))
        self.steer_by_guess(self.union(state, block.state), access)
        at = Address(block.text, offset.text, inside, self.site(kind, access, buffer), state)

        def call(result: str, name: str, *more: str) -> str:
            self.to_scratch(indices)
            operands = *at.operands, *more
            return self.call(result, f"kit.{name}{width.value}", *operands)

        return at, call

    def inlined(self, buffer: n.Buffer) -> Block | None:
        block = self.blocks.get(buffer.block)
        serial = all(self.loops[k].kind != "parallel" for k in self.open_loops)
        return block if block and serial and block.width == n.width(buffer.dtype) else None

    def load(self, e: n.Load) -> Value:
        (at, call), block = self.address("read", e), self.inlined(e.buffer)
        self.kernels.access(e, at)
        general = partial(call, "{i64, i32}", "load")
        pair = block.load(at, general) if block else general()
        text = self.emit(f"extractvalue {{i64, i32}} {pair}, 0")
        if n.bits(e.dtype) < 64:
            text = self.emit(f"trunc i64 {text} to i{n.bits(e.dtype)}")
        if is_float(e.dtype):
            text = self.emit(f"bitcast i{n.bits(e.dtype)} {text} to {llvm_type(e.dtype)}")
        state = self.emit(f"extractvalue {{i64, i32}} {pair}, 1")
        return self.shadowed(Value(text, e.dtype, state), "@kit.clock")

    def store(self, s: n.Store) -> None:
        value = self.expr(s.value)
        shadows = [f"i32 {value.state}", f"i64 {value.flow}"]
        bits, (at, call) = self.raw(value), self.address("write", s)
        self.kernels.access(s, at, bits)
        general = partial(call, "void", "store", bits, *shadows)
        if block := self.inlined(s.buffer):
            block.store(at, value, bits, general)
        else:
            general()

    def decide(self, state: str, keep: int, node: n.Node) -> None:
        if state != "0":
            self.call(
                "void",
                "kit.decide",
                f"i32 {state}",
                f"i32 {keep}",
                f"i64 {self.site('other', node)}",
            )

    def steer_by_guess(self, state: str, node: n.Node) -> None:
        """Notes in the path's flags if the guess for an opaque value chooses an access."""
        if self.guesses:
            self.decide(state, Flag.UNSPECIFIED, node)

    def body(self, body: n.Body) -> None:
        for statement in body:
            self.statement(statement)

    def statement(self, s: n.Statement) -> None:
        match s:
            case n.Assign():
                self.assign(s.var, self.expr(s.value))
            case n.Store():
                self.store(s)
            case n.Alloc():
                self.allocate(s)
            case n.Free():
                self.call(
                    "void", "kit.release", f"i64 {self.site('free', s)}", self.index(s.buffer.block)
                )
            case n.For():
                self.counted_loop(s)
            case n.While():
                self.while_loop(s)
            case n.If():
                test = self.expr(s.condition)
                jumps = any(isinstance(x, n.Goto) for x in s.body + s.otherwise)
                self.decide(test.state, _STEERS_LOOP if jumps else Flag.UNSPECIFIED, s)
                self.branch(test, s.body, s.otherwise)
            case n.Label():
                self.label(f"l{s.key}")
                self.iterate(self.new_loop("", "jump"), "0")
            case n.Goto():
                self.lines += [f"br label %l{s.label.key}", f"b{len(self.lines)}:"]
            case n.Group():
                self.body(s.body)
            case n.Assert():
                test = self.expr(s.condition)
                self.steer_by_guess(test.state, s)
                fails = self.emit(f"xor {test}, true")
                self.report_if(fails, Event.ASSERTION, self.site("other", s), test.state)
            case n.Promise() if self.oracle:
                self.promise(s)
            case n.Emit():
                if b := s.buffer:
                    self.to_scratch(
                        [self.index(x) for x in (b.block, b.offset, *b.shape, *b.strides)]
                    )
                self.call("void", "kit.emit", f"i64 {self.site('other', s, s.buffer)}")
            case n.Kernel():
                self.kernels.start()
                self.sign("kernel", "1")
                self.body(s.body)
                self.sign("kernel", "0")
            case n.Turn():
                block, thread = self.index(s.block).text, self.index(s.thread).text
                self.kernels.turn(block, self.index(s.leader).text if s.leader else thread)
                self.sign("block", block)
                self.sign("thread", thread)
            case n.Barrier():
                self.call("void", "kit.arrive", f"i64 {self.site('barrier', s)}")
            case n.Release():
                site = self.site("other", s.barrier)
                self.kernels.release(s.barrier, site, self.index(s.threads).text)

    def sign(self, kind: str, number: str) -> None:
        """Logs who is at work, as the index of a loop that is around nothing."""
        if self.log:
            if (loop := Loop("", kind)) not in self.loops:
                self.loops.append(loop)
            self.iterate(self.loops.index(loop), number, ticks=False)

    def promise(self, s: n.Promise) -> None:
        test = self.index(s.condition)
        broken, doubtful = self.emit(f"icmp eq {test}, 0"), self.has(test.state, Flag.UNSPECIFIED)
        self.decide(test.state, Flag.UNSPECIFIED, s)
        broken = self.both(broken, self.emit(f"xor i1 {doubtful}, true"))
        event = Event.PRECONDITION if s.precondition else Event.PROMISE
        self.report_if(broken, event, self.site("other", s), test.state)

    def allocate(self, s: n.Alloc) -> None:
        n.width(s.dtype)
        shape = [self.index(x) for x in s.shape]
        self.decide(self.union(*(x.state for x in shape)), _STEERS_LOOP, s)
        self.to_scratch(shape)
        latest, static = self.reserve("i64"), all(isinstance(x, n.Const) for x in s.shape)
        # The runtime can renew the last block by itself, but it would not fill in a content.
        is_renewable = static and s.content is None
        last = self.emit(f"load i64, ptr {latest}") if is_renewable else "0"
        handle = self.call("i64", "kit.allocate", f"i64 {self.site('alloc', s)}", f"i64 {last}")
        self.lines.append(f"store i64 {handle}, ptr {latest}")
        self.assign(s.block, Value(handle, n.INDEX))
        if self.inline and not s.block.mutable and self.grain[s.block] >= n.width(s.dtype):
            self.blocks[s.block] = Block(self, s, handle, self.mortal)

    def branch(self, test: Value, body: n.Body, otherwise: n.Body) -> None:
        here = f"b{len(self.lines)}"
        self.lines += [f"br {test}, label %{here}.then, label %{here}.else", f"{here}.then:"]
        self.body(body)
        self.lines += [f"br label %{here}", f"{here}.else:"]
        self.body(otherwise)
        self.label(here)

    def new_loop(self, name: str, kind: str) -> int:
        self.loops.append(Loop(name, kind))
        return len(self.loops) - 1

    def iterate(self, loop: int, index: str, ticks: bool = True) -> None:
        """Notes the loop's index, and stops the program once it has passed its limit."""
        loops = self.emit("load ptr, ptr @kit.loops, !invariant.load !{}")
        record = self.emit(f"getelementptr [3 x i64], ptr {loops}, i64 {loop}")
        self.lines.append(f"store i64 {index}, ptr {record}")
        if self.log:
            self.call("void", "kit.turn", f"i64 {loop}", f"i64 {index}")
        if ticks:
            count = self.emit(f"add i64 {self.emit('load i64, ptr @kit.ticks')}, 1")
            self.lines.append(f"store i64 {count}, ptr @kit.ticks")
            limit = self.emit("load volatile i64, ptr @kit.limit")
            self.stop_if(self.emit(f"icmp sgt i64 {count}, {limit}"))

    def begin_loop(self, name: str, kind: str, start: str) -> tuple[str, str]:
        """Opens a loop; returns its counter's slot, which also names its labels, and its index."""
        counter = self.reserve("i64")
        self.lines.append(f"store i64 {start}, ptr {counter}")
        self.label(f"{counter[1:]}.test")
        self.open_loops += (self.new_loop(name, kind),)
        return counter, self.emit(f"load i64, ptr {counter}")

    def enter_if(self, counter: str, test: str) -> None:
        self.lines += [
            f"br i1 {test}, label {counter}.body, label {counter}.end",
            f"{counter[1:]}.body:",
        ]

    def end_loop(self, counter: str, index: str, step: str) -> None:
        self.lines.append(f"store i64 {self.emit(f'add i64 {index}, {step}')}, ptr {counter}")
        self.lines += [f"br label {counter}.test", f"{counter[1:]}.end:"]
        self.open_loops = self.open_loops[:-1]

    def counted_loop(self, s: n.For) -> None:
        start, stop, step = (self.index(x) for x in (s.start, s.stop, s.step))
        state = self.union(start.state, stop.state, step.state)
        self.decide(state, _STEERS_LOOP, s)
        if state != "0":
            long = self.emit(f"icmp sgt i64 {self.emit(f'sub {stop}, {start.text}')}, {_RUNAWAY}")
            generated = self.emit(f"and i32 {state}, {Flag.GENERATED}")
            runaway = self.emit(f"and i1 {long}, {self.emit(f'icmp ne i32 {generated}, 0')}")
            self.report_if(runaway, Event.RUNAWAY_BOUND, self.site("other", s), state)
        level = sum(self.loops[k].kind == "parallel" for k in self.open_loops)
        if s.kind == "parallel":
            self.call("void", "kit.parallel", f"i64 {level}", "i64 0")
            self.lines.append(f"store i64 {level + 1}, ptr @kit.depth")
        counter, index = self.begin_loop(s.var.name, s.kind, start.text)
        self.enter_if(counter, self.emit(f"icmp slt i64 {index}, {stop.text}"))
        self.iterate(self.open_loops[-1], index, ticks=not (self.inline and _is_brief(s)))
        if s.kind == "parallel":
            self.call("void", "kit.parallel", f"i64 {level}", "i64 1")
        narrowed = self.convert(Value(index, n.INDEX), s.var.dtype)
        self.assign(s.var, Value(narrowed, s.var.dtype, state))
        self.body(s.body)
        self.end_loop(counter, index, step.text)
        if s.kind == "parallel":
            self.lines.append(f"store i64 {level}, ptr @kit.depth")

    def while_loop(self, s: n.While) -> None:
        counter, index = self.begin_loop("round", "while", "0")
        self.iterate(self.open_loops[-1], index)
        self.body(s.head)
        test = self.expr(s.condition)
        self.decide(test.state, _STEERS_LOOP, s)
        self.enter_if(counter, test.text)
        self.body(s.body)
        self.end_loop(counter, index, "1")


def _is_brief(loop: n.For) -> bool:
    """Whether it ends so soon that the loops around it can keep the time."""
    start, stop, step = (x.value if isinstance(x, n.Const) else nan for x in n.parts(loop)[:3])
    innermost = not any(isinstance(x, n.For) for x in n.walk(loop.body))
    return innermost and step > 0 and stop - start <= 1024
