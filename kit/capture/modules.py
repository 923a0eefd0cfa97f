"""Recognises and compares the programs and the values that a script handles."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import isfinite
from types import FunctionType, MethodType
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from kit.backends.tvm.functions import by_name, same_function
from kit.backends.tvm.importers.formats import as_graph
from kit.backends.tvm.relax import is_model
from kit.backends.tvm.torch import is_exported


def is_program(thing: object) -> bool:
    """Whether it is a module, a function or a model."""
    return isinstance(thing, tvm.IRModule | tvm.ir.BaseFunc) or is_model(thing)


def as_module(program: Any) -> Any:
    """Returns a module that the script cannot change any more. A model stays a model."""
    if is_exported(program):  # it cannot be pickled
        return as_graph(program)
    if isinstance(program, tvm.ir.BaseFunc):
        return tvm.IRModule({"main": program})
    return program.clone() if isinstance(program, tvm.IRModule) else program


def is_graph(program: Any) -> bool:
    """Whether it is a model, or a module with a Relax function."""
    if is_model(program):
        return True
    return any(isinstance(function, relax.Function) for function in program.functions.values())


def fits(function: Any, arguments: Sequence[Any]) -> bool:
    """Whether arrays have the shapes that a function declares.

    A graph's weights do not count, since passes may bind them or prepare them beforehand.
    """
    parameters = list(function.params)
    if isinstance(function, relax.Function) and "num_input" in (function.attrs or {}):
        parameters = parameters[: int(function.attrs["num_input"])]
    elif len(parameters) != len(arguments):
        return isinstance(function, relax.Function) and len(arguments) < len(parameters)
    for parameter, array in zip(parameters, arguments, strict=False):
        shape = getattr(parameter.ty, "shape", None)
        if shape is None:
            continue
        sizes = [getattr(size, "value", None) for size in getattr(shape, "values", shape)]
        if len(sizes) != array.ndim:
            return False
        if any(size not in (None, given) for size, given in zip(sizes, array.shape, strict=True)):
            return False
    return True


def is_gpu(target: Mapping[str, Any]) -> bool:
    """Whether a target is any kind of GPU, also one that the kit does not know."""
    return "gpu" in tvm.target.Target(target).keys


def same(first: Any, second: Any) -> bool:
    """Whether two programs are the same, apart from the names of their functions."""
    if not isinstance(first, tvm.IRModule) or not isinstance(second, tvm.IRModule):
        return is_model(first) and is_model(second) and bool(first == second)
    if len(first.functions) != len(second.functions):
        return False
    pairs = zip(by_name(first).values(), by_name(second).values(), strict=True)
    return all(
        same_function(left, right) and tvm_ffi.structural_equal(_options(left), _options(right))
        for left, right in pairs
    )


def _options(function: Any) -> dict[str, Any]:
    """Returns all attributes but the name. Any may steer a pass, as `num_input` does."""
    attributes = dict(function.attrs) if function.attrs else {}
    return {name: value for name, value in attributes.items() if name != "global_symbol"}


def is_literal(value: object) -> bool:
    """Whether a value's `repr` is Python that makes it again.

    It must not call `repr`: on a Target, that changes the code which TVM then builds for it.
    """
    if isinstance(value, dict):
        return type(value) is dict and all(map(is_literal, [*value, *value.values()]))
    if type(value) in (list, tuple, set):
        return isinstance(value, Iterable) and all(map(is_literal, value))
    if type(value) is float:
        return isfinite(value)
    return value is None or type(value) in (bool, int, str, bytes)


def has_program_function(namespace: Mapping[str, object]) -> bool:
    """Whether a script's `program` is a Python function, and not compiled code or the like."""
    found = namespace.get("program")
    return isinstance(found, FunctionType | MethodType | partial) or "__wrapped__" in dir(found)
