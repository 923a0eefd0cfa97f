"""LLVM IR for the nest's operations, on values and on the shadows that travel with them."""

import re
import struct
from dataclasses import dataclass, replace

import numpy as np

from kit.nest.language import Const, Op, Unsupported, bits
from kit.trace.record import Event, Flag

_LIBM = {
    "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", "sin", "cos", "tan",
    "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc",
    "floor", "ceil", "trunc", "round", "nearbyint", "pow", "atan2", "hypot", "copysign", "fmod",
    "nextafter", "fma", "fabs", "fmax", "fmin",
}  # fmt: skip
_EXACT = {"floor", "ceil", "trunc", "round", "nearbyint", "copysign", "fabs", "fmax", "fmin"}
NO_ERROR = "0.0"


@dataclass(frozen=True)
class Value:
    """LLVM operands: the value, its flags, its provenance, and a bound on its rounding error."""

    text: str
    dtype: str
    state: str = "0"
    flow: str = "0"
    error: str = NO_ERROR

    @property
    def type(self) -> str:
        return llvm_type(self.dtype)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def llvm_type(dtype: str) -> str:
    floats = {"float16": "half", "float32": "float", "float64": "double"}
    return floats.get(dtype) or f"i{bits(dtype)}"


def is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def constant(c: Const) -> Value:
    if not is_float(c.dtype):
        half = 1 << (bits(c.dtype) - 1)
        return Value(str((int(c.value) + half) % (2 * half) - half), c.dtype)
    with np.errstate(over="ignore"):
        rounded = float(np.dtype(c.dtype).type(c.value))
    return Value("0x" + struct.pack(">d", rounded).hex(), c.dtype)


class Arithmetic:
    def __init__(self, *, log: bool, oracle: bool) -> None:
        self.log, self.oracle = log, oracle
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def call(self, result: str, name: str, *args: object) -> str:
        types = ", ".join(str(arg).split()[0] for arg in args)
        self.declarations[name] = f"declare {result} @{name}({types})"
        text = f"call {result} @{name}({', '.join(map(str, args))})"
        if result == "void":
            self.lines.append(text)
            return ""
        return self.emit(text)

    def label(self, name: str) -> None:
        self.lines += [f"br label %{name}", f"{name}:"]

    def report_if(self, condition: str, event: Event, site: int, state: str) -> None:
        here = f"b{len(self.lines)}"
        self.lines += [f"br i1 {condition}, label %{here}.yes, label %{here}", f"{here}.yes:"]
        self.call(
            "void", "kit.event", f"i64 {event}", f"i64 {site}", *["i64 0"] * 3, f"i32 {state}"
        )
        self.label(here)

    def union(self, *states: str) -> str:
        first, *rest = dict.fromkeys(s for s in states if s != "0") or ["0"]
        for state in rest:
            first = self.emit(f"or i32 {first}, {state}")
        return first

    def join(self, *flows: str) -> str:
        first, *rest = dict.fromkeys(f for f in flows if f != "0") or ["0"]
        for flow in rest:
            first = self.call("i64", "kit.join", f"i64 {first}", f"i64 {flow}")
        return first

    def choose(self, condition: str, kind: str, a: str, b: str) -> str:
        return a if a == b else self.emit(f"select i1 {condition}, {kind} {a}, {kind} {b}")

    def flag_if(self, condition: str, flag: Flag = Flag.UNSPECIFIED) -> str:
        return self.choose(condition, "i32", str(flag), "0")

    def apply(self, op: Op, args: list[Value], site: int) -> Value:
        if op.name == "select":
            return self.select(*args)
        if op.name == "cast":
            text, extra = self.convert(args[0], op.dtype), self.out_of_range(args[0], op.dtype)
        elif op.name == "bitcast":
            text, extra = self.emit(f"bitcast {args[0]} to {llvm_type(op.dtype)}"), "0"
        elif is_float(args[0].dtype):
            text, extra = self.floating(op.name, args), self.has_nan(op, args)
        else:
            text, extra = self.integer(op, args, site)
        state = self.union(extra, *(x.state for x in args))
        if op.name in ("mul", "and", "or") and not is_float(op.dtype):
            state = self.absorbed(op.name, args, state)
        result = Value(text, op.dtype, state, self.join(*(x.flow for x in args)))
        if self.oracle and is_float(op.dtype):
            return replace(result, error=self.error(op.name, args, result))
        return result

    def select(self, test: Value, a: Value, b: Value) -> Value:
        return Value(
            self.choose(test.text, a.type, a.text, b.text),
            a.dtype,
            self.union(test.state, self.choose(test.text, "i32", a.state, b.state)),
            # Both sides count, so that a maximum is made from all the cells that it compared.
            self.join(test.flow, a.flow, b.flow),
            self.choose(test.text, "double", a.error, b.error),
        )

    def absorbed(self, name: str, args: list[Value], state: str) -> str:
        """A defined zero times anything is a defined zero; likewise for `and` and `or`."""
        for this, other in (args, args[::-1]):
            if other.state != "0" and not re.fullmatch(r"-?[1-9]\d*", this.text):
                absorbs = self.emit(f"icmp eq {this}, {-1 if name == 'or' else 0}")
                harmless = self.emit(f"and i32 {other.state}, {Flag.GENERATED}")
                state = self.choose(absorbs, "i32", self.union(this.state, harmless), state)
        return state

    def convert(self, x: Value, dtype: str) -> str:
        to, signed = llvm_type(dtype), x.dtype.startswith("int")
        if to == x.type:
            return x.text
        if dtype == "bool":
            return self.emit(f"fcmp une {x}, 0.0" if is_float(x.dtype) else f"icmp ne {x}, 0")
        if "float16" in (dtype, x.dtype) and "float32" not in (dtype, x.dtype):
            return self.convert(Value(self.convert(x, "float32"), "float32"), dtype)
        grows = bits(dtype) > bits(x.dtype)
        match is_float(x.dtype), is_float(dtype):
            case True, True:
                how = "fpext" if grows else "fptrunc"
            case True, False:
                return self.call(
                    to, f"llvm.fpto{'su'[dtype[0] == 'u']}i.sat.{to}.f{bits(x.dtype)}", x
                )
            case False, True:
                how = "sitofp" if signed else "uitofp"
            case _:
                how = "trunc" if not grows else "sext" if signed else "zext"
        return self.emit(f"{how} {x} to {to}")

    def out_of_range(self, x: Value, dtype: str) -> str:
        if not (self.oracle and is_float(x.dtype) and "int" in dtype):
            return "0"
        top = 2.0 ** (bits(dtype) - dtype.startswith("int"))
        bottom = -top - 1 if dtype.startswith("int") else -1.0
        wide = self.convert(x, "float64")
        low = self.emit(f"fcmp ule double {wide}, {constant(Const(bottom, 'float64')).text}")
        high = self.emit(f"fcmp uge double {wide}, {constant(Const(top, 'float64')).text}")
        return self.flag_if(self.emit(f"or i1 {low}, {high}"))

    def has_nan(self, op: Op, args: list[Value]) -> str:
        if not (self.oracle and op.strict and (op.dtype == "bool" or op.name in ("min", "max"))):
            return "0"
        return self.flag_if(self.emit(f"fcmp uno {args[0]}, {args[1].text}"))

    def floating(self, name: str, args: list[Value]) -> str:
        a, b = args[0], args[-1]
        if name in ("add", "sub", "mul", "div"):
            return self.emit(f"f{name} {a}, {b.text}")
        if name in ("eq", "ne", "lt", "le", "gt", "ge"):
            return self.emit(f"fcmp {'u' if name == 'ne' else 'o'}{name} {a}, {b.text}")
        if name in ("min", "max"):
            first = self.floating("lt" if name == "min" else "gt", args)
            return self.choose(first, a.type, a.text, b.text)
        if name == "neg":
            return self.emit(f"fneg {a}")
        work = "float64" if a.dtype == "float64" else "float32"
        wide = [Value(self.convert(x, work), work) for x in args]
        if name in ("minimum", "maximum", "fabs"):
            callee = f"llvm.{name}.f{bits(work)}"
        elif name in _LIBM:
            callee = name + "f" * (work == "float32")
        else:
            raise Unsupported(f"{name} on {a.dtype}")
        return self.convert(Value(self.call(llvm_type(work), callee, *wide), work), a.dtype)

    def integer(self, op: Op, args: list[Value], site: int) -> tuple[str, str]:
        name, a, b = op.name, args[0], args[-1]
        sign = "s" if a.dtype.startswith("int") else "u"
        match name:
            case "add" | "sub" | "mul" if self.oracle and op.strict:
                both = f"{{{a.type}, i1}}"
                pair = self.call(both, f"llvm.{sign}{name}.with.overflow.{a.type}", a, b)
                wrapped = self.flag_if(self.emit(f"extractvalue {both} {pair}, 1"))
                return self.emit(f"extractvalue {both} {pair}, 0"), wrapped
            case "add" | "sub" | "mul" | "and" | "or" | "xor":
                return self.emit(f"{name} {a}, {b.text}"), "0"
            case "not":
                return self.emit(f"xor {a}, -1"), "0"
            case "eq" | "ne" | "lt" | "le" | "gt" | "ge":
                return self.emit(
                    f"icmp {sign * (name not in ('eq', 'ne'))}{name} {a}, {b.text}"
                ), "0"
            case "min" | "max":
                return self.call(a.type, f"llvm.{sign}{name}.{a.type}", a, b), "0"
            case "shl" | "shr":
                how = name if name == "shl" else "ashr" if sign == "s" else "lshr"
                far = self.emit(f"icmp uge {b}, {bits(a.dtype)}")
                amount = self.choose(far, a.type, "0", b.text)
                return self.emit(f"{how} {a}, {amount}"), self.flag_if(far)
            case "ctpop":
                return self.call(a.type, f"llvm.ctpop.{a.type}", a), "0"
            case "ctlz" | "cttz" | "abs":
                return self.call(a.type, f"llvm.{name}.{a.type}", a, "i1 false"), "0"
            case "div" | "mod" | "floordiv" | "floormod" | "ceildiv":
                return self.divide(name, sign, a, b, site)
        raise Unsupported(f"{name} on {a.dtype}")

    def divide(self, name: str, sign: str, a: Value, b: Value, site: int) -> tuple[str, str]:
        divisor, state, t = b.text, "0", a.type
        if not re.fullmatch(r"[1-9]\d*", divisor):
            traps = self.emit(f"icmp eq {b}, 0")
            if sign == "s":
                lowest = self.emit(f"icmp eq {a}, {-(1 << (bits(a.dtype) - 1))}")
                overflows = self.emit(f"and i1 {lowest}, {self.emit(f'icmp eq {b}, -1')}")
                traps = self.emit(f"or i1 {traps}, {overflows}")
            self.report_if(traps, Event.DIVISION, site, b.state)
            divisor, state = (
                self.choose(traps, t, "1", divisor),
                self.flag_if(traps, Flag.UNDEFINED),
            )
        quotient = self.emit(f"{sign}div {a}, {divisor}")
        if name == "div":
            return quotient, state
        rest = self.emit(f"sub {a}, {self.emit(f'mul {t} {quotient}, {divisor}')}")
        if name == "mod":
            return rest, state
        mixed = self.emit(f"xor {t} {rest}, {divisor}")
        negative = self.emit(f"icmp slt {t} {mixed}, 0") if sign == "s" else "false"
        wanted = self.emit(f"xor i1 {negative}, true") if name == "ceildiv" else negative
        adjust = self.emit(f"and i1 {wanted}, {self.emit(f'icmp ne {t} {rest}, 0')}")
        base = rest if name == "floormod" else quotient
        by = {"floormod": divisor, "floordiv": "-1", "ceildiv": "1"}[name]
        return self.emit(f"add {t} {base}, {self.choose(adjust, t, by, '0')}"), state

    def error(self, name: str, args: list[Value], result: Value) -> str:
        """A running error bound: the operands' errors carried through, plus one rounding."""

        def do(how: str, a: str, b: str) -> str:
            return self.emit(f"{how} double {a}, {b}")

        def size(x: Value) -> str:
            return self.call("double", "llvm.fabs.f64", f"double {self.convert(x, 'float64')}")

        a, b = args[0], args[-1]
        unit = constant(Const(float(np.finfo(result.dtype).eps), "float64")).text
        if name in ("neg", "bitcast"):
            return a.error
        if name in ("min", "max", "minimum", "maximum"):
            return self.call("double", "llvm.maxnum.f64", f"double {a.error}", f"double {b.error}")
        rounded = size(result)
        if name in ("add", "sub"):
            # The terms' sizes, not the sum's: a regrouped sum may cancel elsewhere.
            carried, rounded = do("fadd", a.error, b.error), do("fadd", size(a), size(b))
        elif name == "mul":
            carried = do("fadd", do("fmul", a.error, size(b)), do("fmul", b.error, size(a)))
        elif name == "div":
            carried = do("fdiv", do("fadd", a.error, do("fmul", b.error, rounded)), size(b))
        elif name == "cast":
            carried = a.error
        else:
            wide, carried = [Value(self.convert(x, "float64"), "float64") for x in args], NO_ERROR
            middle = self.floating(name, wide)
            for k, x in enumerate(args):
                if x.error != NO_ERROR:
                    nudged = Value(do("fadd", wide[k].text, x.error), "float64")
                    moved = self.floating(name, [*wide[:k], nudged, *wide[k + 1 :]])
                    carried = do("fadd", carried, size(Value(do("fsub", moved, middle), "float64")))
            rounded = NO_ERROR if name in _EXACT else do("fmul", rounded, "4.0")
        return do("fadd", carried, do("fmul", rounded, unit))
