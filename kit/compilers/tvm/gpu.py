"""The GPU targets, and which loops of a module are bound to threads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tvm import tirx

from kit.compilers.tvm.signature import find


@dataclass(frozen=True)
class Device:
    title: str
    target: Mapping[str, Any]  # what its name stands for
    # __syncthreads() orders global memory too. The barriers that TVM emits elsewhere do not.
    barrier_orders_global: bool = False
    warp: int = 0  # threads; 0 where a warp's barrier is emitted as a block's


DEVICES = {
    "opencl": Device("OpenCL", {"kind": "opencl"}),
    "cuda": Device("CUDA", {"kind": "cuda", "arch": "sm_80"}, True, 32),
    "metal": Device("Metal", {"kind": "metal"}, warp=32),
    "webgpu": Device("WebGPU", {"kind": "webgpu"}),
}
DEFAULT = "opencl"  # the only one that can be run


def device(target: Mapping[str, Any] | str) -> Device | None:
    return DEVICES.get(target if isinstance(target, str) else target["kind"])


def axis_of(s: Any) -> str:
    """Such as threadIdx.x, if the statement is a bound loop or a T.launch_thread."""
    if isinstance(s, tirx.For) and s.thread_binding is not None:
        return str(s.thread_binding.thread_tag)
    if isinstance(s, tirx.AttrStmt) and s.attr_key in ("thread_extent", "virtual_thread"):
        return str(s.node.thread_tag) or "vthread"
    return ""


def bindings(body: Any) -> list[Any]:
    return [x for kind in (tirx.For, tirx.AttrStmt) for x in find(body, kind) if axis_of(x)]


def binds_threads(module: Any) -> bool:
    """Virtual threads alone need no GPU."""
    bodies = (function.body for function in module.functions.values())
    return any("Idx" in axis_of(x) for body in bodies for x in bindings(body))


def target(module: Any, chosen: Mapping[str, Any] | str, finished: bool) -> Mapping[str, Any] | str:
    """A schedule that has not yet bound any thread is compiled for the CPU."""
    if device(chosen):
        return chosen if finished or binds_threads(module) else "llvm"
    return DEVICES[DEFAULT].target if chosen == "llvm" and binds_threads(module) else chosen
