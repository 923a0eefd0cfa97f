"""Machine code for the runtime and for a traced program."""

import ctypes
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

import llvmlite.binding as llvm

_FUNCTIONS = ["event", "decide", "allocate", "release", "iterate", "parallel", "operate", "emit"]
_SHARED = ["clock", "depth", "scratch", "rounding"]


def _machine(level: int) -> Any:
    # Without the host's features, float16 needs helper routines that the process lacks.
    features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_default_triple()
    return target.create_target_machine(llvm.get_host_cpu_name(), features, opt=level, jit=True)


def _engine(module: Any, machine: Any) -> Any:
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


@cache
def runtime() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    shared, sized = (Path(__file__).with_name(x).read_text() for x in ("runtime.ll", "access.ll"))
    copies = [
        Template(sized).substitute(
            W=width,
            SHIFT=width.bit_length() - 1,
            T=f"i{8 * width}",
            ONES=int("01" * width, 16),
            LOW="trunc" if width > 1 else "bitcast",
            WIDEN="zext" if width > 1 else "bitcast",
            TO64="zext" if width < 8 else "bitcast",
            FROM64="trunc" if width < 8 else "bitcast",
        )
        for width in (1, 2, 4, 8)
    ]
    module, machine = llvm.parse_assembly("".join([shared, *copies])), _machine(1)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    passes.getModulePassManager().run(module, passes)
    engine = _engine(module, machine)
    for name in _FUNCTIONS + [f"{kind}{w}" for kind in ("load", "store") for w in (1, 2, 4, 8)]:
        llvm.add_symbol(f"kit.{name}", engine.get_function_address(name))
    for name in _SHARED:
        llvm.add_symbol(f"kit.{name}", engine.get_global_value_address(name))
    return engine


def variable(name: str, length: int = 1) -> "ctypes.Array[ctypes.c_int64]":
    return (ctypes.c_int64 * length).from_address(runtime().get_global_value_address(name))


def address(callback: Any) -> int:
    return ctypes.cast(callback, ctypes.c_void_p).value or 0


class Program:
    """Compiled at O0, which keeps LLVM's optimiser out of the reference."""

    def __init__(self, text: str) -> None:
        runtime()
        self._engine = _engine(llvm.parse_assembly(text), _machine(0))
        self.run = ctypes.CFUNCTYPE(None)(self._engine.get_function_address("program"))
