"""Running bounds on how far a float is from its value in exact arithmetic.

Each float carries two. The first is for the operations as they ran, and is zero until one of them
rounds. The second is generous, and still holds if a compiler regroups a sum.
"""

from dataclasses import replace

import numpy as np

from kit.nest.language import Const
from kit.trace.emitter import ERROR, NO_ERROR, TESTS, Emitter, Value, constant, is_float
from kit.trace.record import MARGINS, Flag

_CHOICES = ("min", "max", "minimum", "maximum", "fmax", "fmin")
_NEVER_ROUND = ("floor", "ceil", "trunc", "round", "nearbyint", "copysign")
_INFINITY = "0x7FF0000000000000"


def _number(value: float) -> str:
    return constant(Const(float(value), "float64")).text


class Rounding(Emitter):
    def bounded(self, name: str, args: list[Value], result: Value) -> Value:
        """The result with its bounds: the operands' errors carried through, plus one rounding."""
        a, b = args[0], args[-1]
        if name in ("neg", "fabs", "bitcast"):
            return replace(result, error=a.error)
        if name in _CHOICES:
            larger = self.call(ERROR, "llvm.maxnum.v2f64", *(f"{ERROR} {x.error}" for x in args))
            return replace(result, error=larger)
        carried = self.carried(name, args, result)
        error = self.each("fadd", carried, self.fresh(name, args, result, carried))
        unknown = self.emit(f"fcmp uno {ERROR} {error}, {error}")
        endless = self.pair(_INFINITY, _INFINITY)
        error = self.emit(f"select <2 x i1> {unknown}, {ERROR} {endless}, {ERROR} {error}")
        # Whether a sum or a product of the kit's large inputs overflows depends on its order.
        overflows = self.both(self.lost(result), self.finite(a), self.finite(b))
        if name in ("add", "sub", "mul", "fma", "cast"):
            flag = self.flag_if(self.both(overflows, self.has(result.state, Flag.GENERATED)))
            return replace(result, error=error, state=self.union(result.state, flag))
        by_error = self.both(overflows, self.test("one", self.lane(carried, 0), "0.0"))
        return replace(result, error=self.choose(by_error, ERROR, endless, error))

    def too_close(self, name: str, args: list[Value], result: Value) -> str:
        """Flags a comparison or a conversion that rounding errors could have turned."""
        a, b = args[0], args[-1]
        if a.error == b.error == NO_ERROR or (name in TESTS and a.text == b.text):
            return "0"
        error = self.each("fadd", a.error, b.error) if name in TESTS else a.error
        reach, x = self.do("fmul", self.lane(error, 1), _number(MARGINS[1])), self.wide(a)
        if name == "bitcast":
            near = "true"
        elif result.dtype == "bool":
            gap = self.do("fsub", x, self.wide(b)) if name in TESTS else x
            near = self.test("ole", self.call("double", "llvm.fabs.f64", f"double {gap}"), reach)
        else:
            ends = (self.moved("trunc", [x], 0, reach, how) for how in ("fsub", "fadd"))
            near = self.test("une", *ends)
        return self.flag_if(self.both(near, self.test("one", self.lane(error, 0), "0.0")))

    def carried(self, name: str, args: list[Value], result: Value) -> str:
        a, b = args[0], args[-1]
        if all(x.error == NO_ERROR for x in args):
            return NO_ERROR
        match name:
            case "add" | "sub":
                return self.each("fadd", a.error, b.error)
            case "mul":
                b_at_most = self.each("fadd", self.sizes(b), b.error)
                parts = (
                    self.each("fmul", a.error, b_at_most),
                    self.each("fmul", b.error, self.sizes(a)),
                )
                return self.each("fadd", *parts)
            case "div":
                moved = self.each("fadd", a.error, self.each("fmul", b.error, self.sizes(result)))
                size = self.call("double", "llvm.fabs.f64", f"double {self.wide(b)}")
                least = self.each("fsub", self.pair(size, size), b.error)
                floor = self.pair(*[_number(1e-307)] * 2)
                least = self.call(
                    ERROR, "llvm.maxnum.v2f64", f"{ERROR} {least}", f"{ERROR} {floor}"
                )
                return self.each("fdiv", moved, least)
            case "cast" | "sin" | "cos":  # none of them is steeper than 1
                return a.error
        return self.pair(*(self.by_trial(name, args, lane) for lane in (0, 1)))

    def by_trial(self, name: str, args: list[Value], lane: int) -> str:
        """How far a function moves when each operand moves by its error, either way."""
        wide, total, margin = [self.wide(x) for x in args], "0.0", _number(MARGINS[lane])
        middle = self.floating(name, [Value(x, "float64") for x in wide])
        for k, x in enumerate(args):
            if x.error != NO_ERROR:
                reach = self.do("fmul", self.lane(x.error, lane), margin)
                ends = (self.moved(name, wide, k, reach, how) for how in ("fsub", "fadd"))
                gaps = [f"double {self.do('fsub', end, middle)}" for end in ends]
                gaps = [f"double {self.call('double', 'llvm.fabs.f64', gap)}" for gap in gaps]
                gap = self.do("fdiv", self.call("double", "llvm.maxnum.f64", *gaps), margin)
                still = self.test("oeq", reach, "0.0")
                total = self.do("fadd", total, self.choose(still, "double", "0.0", gap))
        return total

    def fresh(self, name: str, args: list[Value], result: Value, carried: str) -> str:
        """The error that this operation adds."""
        if name in _NEVER_ROUND:
            return NO_ERROR
        kind, size, a, b = np.finfo(result.dtype), self.size(result), args[0], args[-1]
        eps, least = float(kind.eps), _number(float(kind.smallest_subnormal))
        if name in ("add", "sub"):
            # A sum loses no more than its smaller term. Regrouped, it may cancel elsewhere.
            terms = self.size(a), self.size(b)
            smaller = self.call("double", "llvm.minnum.f64", *(f"double {x}" for x in terms))
            own = f"double {self.do('fmul', size, _number(eps / 2))}"
            tight = self.call("double", "llvm.minnum.f64", own, f"double {smaller}")
            generous = self.do("fmul", self.do("fadd", *terms), _number(eps))
        else:
            # A math function may be an approximation, but float16 gets it from float32.
            inexact = max(eps, 16 * min(eps, float(np.finfo("f4").eps)))
            units = (eps / 2, eps) if name in ("mul", "div", "cast", "fma") else (inexact, 4 * eps)
            tight, generous = (self.do("fmul", size, _number(x)) for x in units)
            tight, generous = self.do("fadd", tight, least), self.do("fadd", generous, least)
        sound = self.test("oeq", self.lane(carried, 0), "0.0")
        exact = self.emit(f"or i1 {self.exact(name, args, result)}, {self.lost(result)}")
        return self.pair(self.choose(self.both(exact, sound), "double", "0.0", tight), generous)

    def exact(self, name: str, args: list[Value], result: Value) -> str:
        a, b, r = self.wide(args[0]), self.wide(args[-1]), self.wide(result)

        def is_product(x: str, y: str, product: str) -> str:
            minus = f"double {self.emit(f'fneg double {product}')}"
            rest = self.call("double", "fma", f"double {x}", f"double {y}", minus)
            return self.test("oeq", rest, "0.0")

        match name:
            case "add" | "sub":  # taking the larger term from a sum is always exact
                b = b if name == "add" else self.emit(f"fneg double {b}")
                back = (self.test("oeq", self.do("fsub", r, x), y) for x, y in ((a, b), (b, a)))
                return self.both(*back)
            case "mul":
                return is_product(a, b, r)
            case "div":  # a compiler may multiply by the reciprocal, so that must be exact too
                reciprocal = is_product(self.do("fdiv", "1.0", b), b, "1.0")
                plain = self.emit(f"or i1 {reciprocal}, {self.test('oeq', a, '0.0')}")
                return self.both(plain, is_product(r, b, a))
            case "cast":
                return self.test("oeq", a, r)
        return "false"

    def wide(self, x: Value) -> str:
        return self.convert(x, "float64")

    def finite(self, x: Value) -> str:
        if not is_float(x.dtype):
            return "true"
        size = self.call("double", "llvm.fabs.f64", f"double {self.wide(x)}")
        return self.test("olt", size, _INFINITY)

    def lost(self, x: Value) -> str:
        """NaN and infinity have no digits to round."""
        return self.emit(f"xor i1 {self.finite(x)}, true")

    def size(self, x: Value) -> str:
        size = self.call("double", "llvm.fabs.f64", f"double {self.wide(x)}")
        return self.choose(self.test("olt", size, _INFINITY), "double", size, "0.0")

    def sizes(self, x: Value) -> str:
        return self.pair(*[self.size(x)] * 2)

    def moved(self, name: str, args: list[str], k: int, by: str, how: str) -> str:
        args = [*args[:k], self.do(how, args[k], by), *args[k + 1 :]]
        return self.floating(name, [Value(x, "float64") for x in args])

    def do(self, how: str, a: str, b: str) -> str:
        return self.emit(f"{how} double {a}, {b}")

    def test(self, how: str, a: str, b: str) -> str:
        return self.emit(f"fcmp {how} double {a}, {b}")

    def each(self, how: str, a: str, b: str) -> str:
        return self.emit(f"{how} {ERROR} {a}, {b}")

    def pair(self, first: str, second: str) -> str:
        half = self.emit(f"insertelement {ERROR} poison, double {first}, i32 0")
        return self.emit(f"insertelement {ERROR} {half}, double {second}, i32 1")

    def lane(self, error: str, k: int) -> str:
        return self.emit(f"extractelement {ERROR} {error}, i32 {k}")
