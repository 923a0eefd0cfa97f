"""Adds a test harness to a module that has been lowered to the LLVM dialect.

The harness calls the entry function on the inputs in a file. It also replaces the runner's print
functions, which round, by functions that append every bit to that file as a record.
"""

import re
from collections.abc import Sequence
from itertools import product
from math import ceil
from pathlib import Path

from kit.backends.base import Unrunnable
from kit.backends.mlir import functions, printing
from kit.backends.mlir.payload import Entry
from kit.backends.mlir.types import Type
from kit.backends.poison import GUARD_BYTES
from kit.model.layout import Layout
from kit.model.program import Plan
from kit.nest.language import bits, width

_INTEGERS = [f"{sign}int{size}" for sign in ("", "u") for size in (8, 16, 32, 64)]
_DTYPES = ["bool", *_INTEGERS, "float16", "float32", "float64"]
_RECORD_KINDS = ("print", "text", "result", "open", "close")
# The tag of a record is the position of its kind and type in this list.
TAGS = list(product(_RECORD_KINDS, [*_DTYPES, *printing.UNTRACED]))
END_OF_SET = b"\0end\0"  # on standard output and error; harness.mlir writes it
# Where a set's file has the times of its call, each as seconds and nanoseconds.
BEGAN_AT = 16
ENDED_AT = 32

_TIME_UTC = 1  # of C's <time.h>
_FIXED_PART = Path(__file__).with_name("harness.mlir").read_text(encoding="utf-8")
_LIBC_FUNCTIONS = re.findall(r"^llvm\.func @(\w+)\(.*[^{\n]$", _FIXED_PART, re.MULTILINE)
_DECLARATION = re.compile(r"^ *llvm\.func (?:\w+ )*@(\w+)\(.*[^{\n]$", re.MULTILINE)
_NOT_LOWERED = re.compile(r'^ *(?:%.*? = )?"?((?!llvm\.|omp\.)[a-z_]\w*\.[\w.]+)', re.MULTILINE)
_TRANSFORM_SCRIPT = re.compile(
    r"^  (?:module .*)?transform\..*\{\n(?:.*\n)*?  \}.*\n", re.MULTILINE
)
_PTR = "!llvm.ptr"
_C_INTERFACE = "_mlir_ciface_"  # the prefix of a function that takes each memref as one pointer


def layout(plan: Plan) -> tuple[list[int], int]:
    """Returns where each parameter begins in an input set's file, and where the records begin."""
    starts = []
    end = GUARD_BYTES  # the first page has the exit status
    for parameter in plan.parameters:
        starts.append(end + GUARD_BYTES)
        pages = ceil(parameter.layout.span * width(parameter.dtype) / GUARD_BYTES)
        end += (pages + 2) * GUARD_BYTES  # with a guard page on each side
    return starts, end


def cell_bytes(dtype: str) -> int:
    """Returns the size of one cell, also for a type that the tracer lacks."""
    return printing.UNTRACED.get(dtype) or width(dtype)


def add_to(module: str, plan: Plan) -> str:
    """Returns the module with all of the harness but its main function; see `with_main`."""
    module = _TRANSFORM_SCRIPT.sub("", module)  # it has done its work by now
    _check_lowered(module)
    _check_signature(module, plan.payload.entry)
    _check_prints(module)
    module = _DECLARATION.sub(_replace_declaration, module)
    # The program's own @write must not take the place of the C library's.
    clashing = [x for x in _LIBC_FUNCTIONS if re.search(rf"llvm\.func (\w+ )*@{x}\(", module)]
    module = _insert(module, _entry_caller(plan))
    for name in clashing:
        module = re.sub(rf"@{name}\b(?![.$])", f"@{name}.own", module)
    return _insert(module, _FIXED_PART)


def with_main(module: str, files: Sequence[tuple[int, int]], length: int) -> str:
    """Adds a main function that runs input sets. Each is in an open file of `length` bytes.

    `files` has one pair (earlier, own) for each process. `earlier` is run first, unless it is 0.
    """
    main = _FunctionBuilder("kit_main")
    for pair in files:
        descriptors = (main.constant(descriptor, "i32") for descriptor in pair)
        main.call("kit_set", *descriptors, main.constant(length))
    return _insert(module, main.text())


def _insert(module: str, text: str) -> str:
    """Returns the module with the text at the start of its body."""
    first_line, _, rest = module.partition("\n")
    return f"{first_line}\n{text}\n{rest}"


def _check_lowered(module: str) -> None:
    """Raises if an operation is left that the runner does not take."""
    if left := _NOT_LOWERED.findall(module):
        name = min(left, key=lambda name: name.startswith("builtin."))  # casts are only a symptom
        raise Unrunnable(f"the kit cannot lower {name} to LLVM")


def _check_signature(module: str, entry: Entry) -> None:
    """Raises if the lowered entry function is not the one that the harness will call."""
    symbol = re.escape(functions.reference(entry.name))
    pattern = rf"llvm\.func (?:\w+ )*{symbol}\((.*?)\)(?: -> (.*?))?( attrib.*)? \{{$"
    header = re.search(pattern, module, re.MULTILINE)
    if not header:
        raise Unrunnable(f"the steps removed @{entry.name}")
    argument_types = re.findall(r"%arg\d+: ([^ ,]+)", header[1])
    return_type = header[2] or ""
    same_results = _return_type(entry) in return_type if entry.results else not return_type
    if argument_types != _argument_types(entry) or not same_results:
        raise Unrunnable(
            f"the steps changed the signature of @{entry.name}; call it from a @main of your own"
        )


def _check_prints(module: str) -> None:
    """Raises if the program prints something that the kit cannot compare."""
    for name in _DECLARATION.findall(module):
        plain_name = name.removeprefix(_C_INTERFACE)
        unknown_print = re.match("print[A-Z]", plain_name) and not _replacement(name)
        if unknown_print and f"call @{name}(" in module:
            raise Unrunnable(f"the kit cannot read what {plain_name} prints")
    if "call @printf(" in module and re.search(r'\("[^"]*%p', module):
        raise Unrunnable("the kit cannot compare the address that printf prints for %p")


class _FunctionBuilder:
    """Writes a function of the LLVM dialect. A method that makes a value returns its name."""

    def __init__(self, name: str, *argument_types: str) -> None:
        self.types = {f"%arg{k}": x for k, x in enumerate(argument_types)}  # of each value
        arguments = ", ".join(f"{value}: {llvm_type}" for value, llvm_type in self.types.items())
        self.lines = [f"llvm.func @{name}({arguments}) {{"]

    def text(self) -> str:
        return "\n".join([*self.lines, "llvm.return", "}"])

    def value(self, llvm_type: str, instruction: str) -> str:
        """Adds an instruction that has one result."""
        name = f"%{len(self.lines)}"
        self.types[name] = llvm_type
        self.lines.append(f"{name} = llvm.{instruction}")
        return name

    def constant(self, number: int, llvm_type: str = "i64") -> str:
        return self.value(llvm_type, f"mlir.constant({number} : {llvm_type}) : {llvm_type}")

    def address(self, base: str, offset: int) -> str:
        """Returns a pointer `offset` bytes after `base`."""
        distance = self.constant(offset)
        return self.value(_PTR, f"getelementptr {base}[{distance}] : ({_PTR}, i64) -> {_PTR}, i8")

    def load(self, llvm_type: str, pointer: str) -> str:
        return self.value(llvm_type, f"load {pointer} : {_PTR} -> {llvm_type}")

    def on_stack(self, *values: str) -> str:
        """Returns a pointer to a copy of one value, or of several that take eight bytes each."""
        count = self.constant(len(values))
        pointer = self.value(_PTR, f"alloca {count} x {self.types[values[0]]} : (i64) -> {_PTR}")
        for position, value in enumerate(values):
            slot = self.address(pointer, 8 * position)
            self.lines.append(f"llvm.store {value}, {slot} : {self.types[value]}, {_PTR}")
        return pointer

    def call(self, name: str, *arguments: str, result: str = "") -> str:
        """Adds a call. `result` is the type that it returns, if it returns anything."""
        argument_types = ", ".join(self.types[x] for x in arguments)
        callee = functions.reference(name)
        text = f"call {callee}({', '.join(arguments)}) : ({argument_types}) -> ({result})"
        if result:
            return self.value(result, text)
        self.lines.append(f"llvm.{text}")
        return ""

    def note_time(self, offset: int) -> None:
        """Stores the time at this offset of the set's file, which is the first argument."""
        place = self.address("%arg0", offset)
        self.call("timespec_get", place, self.constant(_TIME_UTC, "i32"), result="i32")

    def record_memref(self, kind: str, dtype: str, rank: str, descriptor: str) -> None:
        """Appends a record of the memref whose descriptor is at the pointer `descriptor`."""
        tag = self.constant(TAGS.index((kind, dtype)))
        self.call("kit_memref", tag, self.constant(cell_bytes(dtype)), rank, descriptor)

    def record_value(self, kind: str, dtype: str, value: str, shape: Sequence[int] = ()) -> None:
        """Appends a record of a scalar or a vector, by describing it as a memref."""
        fields = self.descriptor_fields(self.on_stack(value), Layout.dense(shape))
        descriptor = self.on_stack(*fields)
        self.record_memref(kind, dtype, self.constant(len(shape)), descriptor)

    def descriptor_fields(self, data: str, layout: Layout) -> list[str]:
        """Returns a memref's two pointers, offset, sizes and strides."""
        return [data, data, *map(self.constant, [layout.offset, *layout.shape, *layout.strides])]


def _replace_declaration(declaration: re.Match[str]) -> str:
    """Returns the text that takes the place of an external function's declaration."""
    name = declaration[1]
    if name in _LIBC_FUNCTIONS:  # harness.mlir declares it
        return ""
    return _replacement(name) or declaration[0]


def _replacement(name: str) -> str | None:
    """Returns the kit's definition of one of the runner's prints or clocks, or else None."""
    if clock_type := printing.CLOCKS.get(name.removeprefix(_C_INTERFACE)):
        return _clock(name, clock_type)
    if printed := printing.memref_printer(name):
        dtype, rank = printed
        return _memref_printer(name, dtype, rank)
    if name == "printString":
        return _string_printer()
    if name in ("printOpen", "printClose"):
        function = _FunctionBuilder(name)
        function.record_value(name.removeprefix("print").lower(), "int64", function.constant(0))
        return function.text()
    if name in printing.SILENT:
        argument_types = ["f64"] if name == "printFlops" else []
        return _FunctionBuilder(name, *argument_types).text()
    if name in printing.SCALARS:
        dtype = printing.SCALARS[name]
        function = _FunctionBuilder(name, "i16" if dtype.endswith("16") else _scalar_type(dtype))
        function.record_value("print", dtype, "%arg0")
        return function.text()
    return None


def _clock(name: str, llvm_type: str) -> str:
    """Returns a clock that counts its calls. A time is no result, so it must not vary by run."""
    conversion = "sitofp" if llvm_type == "f64" else "bitcast"
    lines = [
        f"llvm.func @{name}() -> {llvm_type} {{",
        "%count = llvm.call @kit_tick() : () -> i64",
        f"%0 = llvm.{conversion} %count : i64 to {llvm_type}",
        f"llvm.return %0 : {llvm_type}",
        "}",
    ]
    return "\n".join(lines)


def _string_printer() -> str:
    """Returns a printString that records its text as a memref of bytes."""
    function = _FunctionBuilder("printString", _PTR)
    fields = function.descriptor_fields("%arg0", Layout.dense([1]))
    fields[3] = function.call("strlen", "%arg0", result="i64")  # the size
    function.record_memref("text", "uint8", function.constant(1), function.on_stack(*fields))
    return function.text()


def _memref_printer(name: str, dtype: str, rank: int | None) -> str:
    """Returns a function that records a memref. `rank` is None if it takes any rank."""
    if not name.startswith(_C_INTERFACE):  # it takes the rank and a pointer to the descriptor
        function = _FunctionBuilder(name, "i64", _PTR)
        function.record_memref("print", dtype, "%arg0", "%arg1")
    elif rank is None:  # it takes a pointer to those two
        function = _FunctionBuilder(name, _PTR)
        descriptor = function.load(_PTR, function.address("%arg0", 8))
        function.record_memref("print", dtype, function.load("i64", "%arg0"), descriptor)
    else:  # it takes a pointer to the descriptor
        function = _FunctionBuilder(name, _PTR)
        function.record_memref("print", dtype, function.constant(rank), "%arg0")
    return function.text()


def _entry_caller(plan: Plan) -> str:
    """Returns @kit_call, which calls the entry on the inputs in a file and records its results."""
    entry: Entry = plan.payload.entry
    function = _FunctionBuilder("kit_call", _PTR)
    starts, _ = layout(plan)
    arguments = []
    for parameter, start in zip(plan.parameters, starts, strict=True):
        data = function.address("%arg0", start)
        if entry.arguments[parameter.name].kind == "scalar":
            arguments.append(function.load(_scalar_type(parameter.dtype), data))
        else:
            arguments += function.descriptor_fields(data, parameter.layout)
    return_type = _return_type(entry)
    function.note_time(BEGAN_AT)
    returned = function.call(entry.name, *arguments, result=return_type)
    function.note_time(ENDED_AT)
    for position, result in enumerate(entry.results):
        value = returned
        if len(entry.results) > 1:
            extraction = f"extractvalue {returned}[{position}] : {return_type}"
            value = function.value(_lowered_type(result), extraction)
        if result.kind in ("scalar", "vector"):
            function.record_value("result", result.dtype, value, result.sizes)
        else:
            rank = function.constant(len(result.shape))
            function.record_memref("result", result.dtype, rank, function.on_stack(value))
    return function.text()


def _scalar_type(dtype: str) -> str:
    """Returns LLVM's name for a scalar type, such as f32 for float32."""
    letter = "f" if dtype.startswith("float") else "i"
    return f"{letter}{bits(dtype)}"


def _lowered_type(result: Type) -> str:
    """Returns the LLVM type of one result. A memref or a tensor becomes a descriptor."""
    if result.kind == "scalar":
        return _scalar_type(result.dtype)
    if result.kind == "vector":
        return f"vector<{result.shape[0]}x{_scalar_type(result.dtype)}>"
    sizes_and_strides = f", array<{len(result.shape)} x i64>" * 2 if result.shape else ""
    return f"!llvm.struct<(ptr, ptr, i64{sizes_and_strides})>"


def _return_type(entry: Entry) -> str:
    """Returns the LLVM type that the entry returns: none, its one result, or a struct of all."""
    results = [_lowered_type(result) for result in entry.results]
    if len(results) < 2:
        return "".join(results)
    fields = ", ".join(x.removeprefix("!llvm.") for x in results)
    return f"!llvm.struct<({fields})>"


def _argument_types(entry: Entry) -> list[str]:
    """Returns the LLVM types that the entry takes. A memref becomes its descriptor's fields."""
    lowered = []
    for argument in entry.arguments.values():
        if argument.kind == "scalar":
            lowered.append(_scalar_type(argument.dtype))
        else:
            lowered += [_PTR, _PTR, "i64"]
            lowered += ["i64", "i64"] * len(argument.shape)
    return lowered
