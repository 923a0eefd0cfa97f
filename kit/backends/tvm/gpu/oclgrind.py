"""Runs a module that TVM has compiled for OpenCL on Oclgrind, which emulates a GPU on the CPU.

TVM's wheel has no OpenCL runtime, so this does the host's work. A reproducer carries a copy of
this file, so it imports nothing of the kit.
"""

import os
import re
from math import prod
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import tvm
import tvm_ffi

SETTINGS = {
    "OCLGRIND_DATA_RACES": "1",
    # Thread blocks then run in order, and a race always ends the same way.
    "OCLGRIND_NUM_THREADS": "1",
    "OCLGRIND_MAX_ERRORS": "20",
    "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 24),
    "OCLGRIND_GLOBAL_MEM_SIZE": str(1 << 31),
    "PYOPENCL_NO_CACHE": "1",
}
FINDINGS = r"(?m)^(\S+ data race at \w+ memory|Work-group divergence|Invalid (?:read|write))"


class EmulatorFailed(Exception):
    """The emulator could not run the program. That does not mean that the program is wrong."""


def compile_for_opencl(module: Any, target: Any = "opencl") -> tuple[str, Any]:
    """Returns the OpenCL source, and the module after the pass SplitHostDevice."""
    split_modules = []

    @tvm.instrument.pass_instrument
    class Recorder:
        def run_after_pass(self, mod: Any, info: Any) -> None:
            if info.name.endswith("SplitHostDevice"):
                split_modules.append(mod.clone())

    with tvm.transform.PassContext(instruments=[Recorder()]):
        built = tvm.tirx.build(module, target)
    return built.imports[0].inspect_source(), split_modules[0]


class Emulator:
    """Interprets a module's host function, and launches its kernels on Oclgrind."""

    def __init__(self, text: str, module: Any, entry: str) -> None:
        os.environ.update(SETTINGS)
        import pyopencl

        self.cl = pyopencl
        self.module = module
        self.entry = entry
        platform = next(x for x in pyopencl.get_platforms() if x.name == "Oclgrind")
        self.context = pyopencl.Context(platform.get_devices())
        self.queue = pyopencl.CommandQueue(self.context)
        try:  # optimised code has instructions that Oclgrind does not know
            program = pyopencl.Program(self.context, text).build("-cl-opt-disable")
        except pyopencl.Error as error:
            reason = re.search(r"error: (.*)", str(error))
            raise EmulatorFailed(f"it does not build the text: {reason and reason[1]}") from None
        self.kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        self.values: dict[Any, Any] = {}  # a buffer or a constant, for each variable of the host
        self.log = ""  # what Oclgrind printed during the last run

    def run(self, arguments: list[Any]) -> list[str]:
        """Runs the entry function, and returns the faults that Oclgrind reports.

        The arrays among the arguments are changed in place.
        """
        function = self.module[self.entry]
        pairs = list(zip(function.params, arguments, strict=True))
        self.values = {}
        for var, argument in pairs:
            self.bind_argument(var, argument)
        self.log = self.execute_with_log(function.body)
        if fatal := re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", self.log):
            raise EmulatorFailed(fatal[1].strip())
        for var, argument in pairs:
            if isinstance(var.ty, tvm.tirx.BufferType) and argument.size:
                self.cl.enqueue_copy(self.queue, _memory_of(argument), self.values[var])
        return list(dict.fromkeys(re.findall(FINDINGS, self.log)))

    def bind_argument(self, var: Any, argument: Any) -> None:
        """Gives a parameter its value. A symbolic size or stride takes its value from the array."""
        if not isinstance(var.ty, tvm.tirx.BufferType):
            self.bind_number(var, np.asarray(argument).item())
            return
        self.values[var] = self.copy_to_device(_memory_of(argument))
        strides = [step // argument.itemsize for step in argument.strides]
        pairs = [*zip(var.ty.shape, argument.shape, strict=True)]
        pairs += zip(var.ty.strides, strides, strict=False)
        for size, length in pairs:
            if isinstance(size, tvm.tirx.Var):
                self.bind_number(size, length)

    def bind_number(self, var: Any, number: Any) -> None:
        self.values[var] = tvm.tirx.const(number, str(var.ty.dtype))

    def copy_to_device(self, array: Any) -> Any:
        """Returns an OpenCL buffer with the array's content. OpenCL has no empty buffers."""
        content = array if array.size else np.zeros(1, "u1")
        return self.cl.Buffer(self.context, self.cl.mem_flags.COPY_HOST_PTR, hostbuf=content)

    def execute_with_log(self, body: Any) -> str:
        """Executes the host's code, and returns what Oclgrind wrote to stderr meanwhile."""
        with TemporaryFile() as log:
            stderr = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                self.execute(body)
                self.queue.finish()
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
            log.seek(0)
            return log.read().decode(errors="replace")

    def evaluate(self, expr: Any) -> Any:
        """Returns the value of an expression of the host: an OpenCL buffer or a number."""
        if isinstance(expr, tvm.ir.Call) and expr.op.name == "tirx.buffer_data":
            expr = expr.args[0]
        if isinstance(expr, tvm.tirx.Var) and expr in self.values:
            known = self.values[expr]
            return getattr(known, "value", known)
        analyzer = tvm.sym.Analyzer()
        for var in set(_variables(expr)) & self.values.keys():
            analyzer.bind(var, self.values[var])
        result = analyzer.simplify(expr)
        if not isinstance(result, tvm.tirx.IntImm | tvm.tirx.FloatImm):
            raise EmulatorFailed(f"the host works out {result}, and only kernels are emulated")
        return result.value

    def execute(self, statement: Any) -> None:
        """Executes one statement of the host."""
        match type(statement).__name__:
            case "SeqStmt":
                for part in statement.seq:
                    self.execute(part)
            case "AttrStmt":
                self.execute(statement.body)
            case "AllocBuffer":  # filled, so that a read before any write is not right by luck
                ty = statement.buffer.ty
                size = prod(map(self.evaluate, ty.shape)) * tvm.DataType(str(ty.dtype)).itemsize
                self.values[statement.buffer] = self.copy_to_device(np.full(size, 0x5A, "u1"))
            case "DeclBuffer":
                self.values[statement.buffer] = self.evaluate(statement.data)
            case "Bind":
                self.bind_number(statement.var, self.evaluate(statement.value))
            case "For":
                start = self.evaluate(statement.min)
                step = 1 if statement.step is None else self.evaluate(statement.step)
                stop = start + self.evaluate(statement.extent)
                for index in range(start, stop, step):
                    self.bind_number(statement.loop_var, index)
                    self.execute(statement.body)
            case "IfThenElse":
                holds = self.evaluate(statement.condition)
                self.execute(statement.then_case if holds else statement.else_case)
            case "Evaluate" if isinstance(statement.value, tvm.ir.Call):
                self.launch(statement.value)
            case "Evaluate" | "AssertStmt" | "NoneType":
                pass
            case kind:
                raise EmulatorFailed(f"the host has a {kind}, and only kernels are emulated")

    def launch(self, call: Any) -> None:
        """Launches a kernel. The call has its name, its arguments, and then its axes' extents."""
        if getattr(call.op, "name", "") != "tirx.call_ffi_kernel":
            raise EmulatorFailed(f"the host calls {call}, and only kernels are emulated")
        name = call.args[0].value
        values = [self.evaluate(argument) for argument in list(call.args)[1:]]
        parameters = self.module[name].params
        extents = dict(zip(call.attrs.launch_params, values[len(parameters) :], strict=False))
        local_size = []  # the threads in one thread block, along each axis
        global_size = []  # the threads in all thread blocks
        for axis in "xyz":
            threads = extents.get(f"threadIdx.{axis}", 1)
            local_size.append(threads)
            global_size.append(threads * extents.get(f"blockIdx.{axis}", 1))
        arguments = [
            value if isinstance(value, self.cl.Buffer) else np.dtype(str(var.ty.dtype)).type(value)
            for var, value in zip(parameters, values, strict=False)
        ]
        kernel = self.kernels[name]
        kernel.set_args(*arguments)
        self.cl.enqueue_nd_range_kernel(self.queue, kernel, global_size, local_size).wait()


def _memory_of(array: Any) -> Any:
    """Returns a flat view of an array, from its first cell to its last, with any gaps between."""
    steps = zip(array.shape, array.strides, strict=True)
    span = 1 + sum((size - 1) * step for size, step in steps) // array.itemsize
    return np.lib.stride_tricks.as_strided(array, [span if array.size else 0], [array.itemsize])


def _variables(expr: Any) -> list[Any]:
    """Returns every variable in an expression."""
    found: list[Any] = []
    tvm_ffi.structural_walk(expr, (tvm.tirx.Var, lambda var: found.append(var)))
    return found
