"""Runs a module in its harness on MLIR's own runner, and reads back the results.

Each input set has a file that the program maps into memory. harness.mlir describes its layout.
"""

import errno
import os
import re
import struct
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from kit.backends.base import Crashed, Unrunnable
from kit.backends.mlir import functions, harness, opt
from kit.backends.poison import GUARD_BYTES, guard, in_memory
from kit.errors import describe_exit
from kit.model.program import Parameter, Plan, Run
from kit.nest.language import Array
from kit.nest.outputs import name_outputs

# glibc then overwrites new and freed memory, so that a stale read is not right by luck.
_POISON_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"}
_NOT_RUN = -1  # the exit status in a file until its set has run
_TIMED_CALLS = 5
_LONGEST_STDERR = 300  # characters that a report quotes
_RECORD_HEADER = struct.Struct("2q")  # the tag and the rank
_PRINTED_FLOAT = re.compile(rb"-?\d+\.\d+(?:[eE][-+]\d+)?")


def run(module: str, plan: Plan, sets: Sequence[Mapping[str, Array]], level: int) -> Iterator[Run]:
    """Yields a run for each input set. One call of the runner, at -O`level`, serves them all."""
    distinct = sets if plan.parameters else sets[:1]  # without parameters, all sets are the same
    runs = (result for result, _took in _timed_runs(module, plan, distinct, level))
    if _has_new_state(module, plan):
        later = _second_calls(module, plan, distinct, level)
        runs = (replace(x, second_call=second) for x, second in zip(runs, later, strict=True))
    for result in runs:
        for _ in range(len(sets) // len(distinct)):
            yield result


def _second_calls(
    module: str, plan: Plan, sets: Sequence[Mapping[str, Array]], level: int
) -> Iterator[Run]:
    """Yields the run of each set, after an earlier call in the same process.

    That call gets other values. If those cause a crash, it gets the set's own.
    """
    others = [_with_other_values(arrays) for arrays in sets]
    runs = _timed_runs(module, plan, sets, level, earlier=others)
    for arrays, (run, _took) in zip(sets, runs, strict=True):
        if run.died:
            ((run, _took),) = _timed_runs(module, plan, [arrays], level, earlier=[arrays])
        yield run


def _has_new_state(module: str, plan: Plan) -> bool:
    """Whether a module has a global variable, although its source keeps nothing between calls."""
    names = functions.global_variables(module)
    return not plan.payload.keeps_state and any(not name.startswith("kit_") for name in names)


def seconds(module: str, plan: Plan, arrays: Mapping[str, Array], level: int) -> float:
    """Returns how long the fastest of a few calls took. Raises Unrunnable if one dies."""
    times = []
    for result, took in _timed_runs(module, plan, [arrays] * _TIMED_CALLS, level):
        if result.died:
            raise Unrunnable(f"The run died ({result.died})")
        times.append(took)
    return min(times)


def _timed_runs(
    module: str,
    plan: Plan,
    sets: Sequence[Mapping[str, Array]],
    level: int,
    earlier: Sequence[Mapping[str, Array]] = (),
) -> Iterator[tuple[Run, float]]:
    """Yields the run of each set, and the seconds that its call of the entry function took.

    If there are `earlier` sets, each is run first, in the process of the set at its position.
    """
    with ExitStack() as stack:

        def file_of(arrays: Mapping[str, Array]) -> IO[bytes]:
            file = stack.enter_context(TemporaryFile())
            file.write(_input_file(plan, arrays))
            file.flush()
            return file

        files = [file_of(arrays) for arrays in sets]
        firsts = [file_of(arrays).fileno() for arrays in earlier] or [0] * len(sets)
        pairs = [(first, file.fileno()) for first, file in zip(firsts, files, strict=True)]
        outcome = _call_runner(module, plan, pairs, level)
        printed = iter(outcome.text.encode("latin-1").split(harness.END_OF_SET))
        errors = iter(outcome.stderr.split(harness.END_OF_SET.decode()))
        for file, arrays in zip(files, sets, strict=True):
            file.seek(0)
            of_this_set = replace(outcome, stderr=next(errors, ""))
            contents = file.read()
            result = _read_run(plan, arrays, contents, next(printed, b""), of_this_set)
            took = _nanoseconds(contents, harness.ENDED_AT) - _nanoseconds(
                contents, harness.BEGAN_AT
            )
            yield result, took / 1e9


def _with_other_values(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Returns arrays that a maximum or a cache would remember: larger floats, reversed integers."""
    with np.errstate(all="ignore"):
        return {
            name: np.asarray(4 * abs(values) + 1 if values.dtype.kind == "f" else np.flip(values))
            for name, values in arrays.items()
        }


def _nanoseconds(contents: bytes, offset: int) -> int:
    """Returns the time that the harness stored at this offset of a set's file."""
    whole_seconds, nanoseconds = struct.unpack_from("2q", contents, offset)
    return int(whole_seconds * 10**9 + nanoseconds)


def _call_runner(module: str, plan: Plan, files: list[tuple[int, int]], level: int) -> opt.Outcome:
    """Runs the module on some open files; see `harness.with_main`."""
    toolchain = plan.payload.toolchain
    flags = [f"--shared-libs={path}" for path in toolchain.libraries]
    is_async = "@mlirAsyncRuntime" in module
    if level or is_async:  # only an explicit level splits coroutines
        flags.append(f"-O{level}")
    if is_async:
        runtime = sorted(toolchain.libraries[0].parent.glob("libmlir_async_runtime.*"))[:1]
        flags += [f"--shared-libs={path}" for path in runtime]
    _, records_start = harness.layout(plan)
    variables = dict(variable.split("=", 1) for variable in plan.payload.environment)
    done = subprocess.run(
        [toolchain.runner, "-e", "kit_main", "--entry-point-result=void", *flags],
        input=harness.with_main(module, files, records_start).encode(),
        capture_output=True,
        env=os.environ | variables | _POISON_HEAP | opt.NO_SYMBOLIZATION,
        pass_fds=[descriptor for pair in files for descriptor in pair if descriptor],
        check=False,
    )
    stdout = done.stdout.decode("latin-1")  # which keeps every byte
    return opt.Outcome(done.returncode, stdout, done.stderr.decode(errors="replace"))


def _input_file(plan: Plan, arrays: Mapping[str, Array]) -> bytearray:
    """Returns the contents of a set's file before the run, with each array between two guards."""
    starts, length = harness.layout(plan)
    contents = bytearray(length)
    struct.pack_into("i", contents, 0, _NOT_RUN)
    for parameter, start in zip(plan.parameters, starts, strict=True):
        cells = in_memory(parameter, arrays[parameter.name])
        guarded = guard(parameter.dtype) + cells + guard(parameter.dtype)
        guard_start = start - GUARD_BYTES
        contents[guard_start : guard_start + len(guarded)] = guarded
    return contents


def _read_run(
    plan: Plan, arrays: Mapping[str, Array], contents: bytes, printed: bytes, runner: opt.Outcome
) -> Run:
    """Returns the run of one set, from its file's contents and its part of standard output."""
    exit_code = _exit_code(contents, runner)
    starts, records_start = harness.layout(plan)
    outputs = {}
    overrun = []
    for parameter, start in zip(plan.parameters, starts, strict=True):
        name = parameter.name
        cells = np.array(arrays[name], parameter.dtype).reshape(parameter.shape)
        end = start + parameter.layout.span * cells.itemsize
        # A tensor is a value: bufferization may reuse its memory, and no caller can tell.
        if plan.payload.entry.arguments[name].kind == "memref":
            memory = _decode(contents[start:end], parameter.dtype)
            cells = parameter.layout.view(memory).copy()
        outputs[name] = cells
        if not _guards_intact(contents, parameter, start, end):
            overrun.append(name)
    events = [*_records(contents, records_start), *_standard_output(printed)]
    outputs |= name_outputs(events, lambda parts: np.concatenate(parts, axis=None))
    return Run(outputs, tuple(overrun), _death(exit_code, runner.stderr) if exit_code else "")


def _death(exit_code: int, stderr: str) -> str:
    """Returns how a run died, with the end of what it wrote to standard error."""
    own_words = re.split("PLEASE submit a bug report|Stack dump", stderr)[0]  # LLVM's come after
    printable = "".join(x if x.isprintable() else " " for x in own_words[-_LONGEST_STDERR:])
    if written := " ".join(printable.split()):
        return f'{describe_exit(exit_code)}, after it wrote "{written}" to stderr'
    return describe_exit(exit_code)


def _exit_code(contents: bytes, runner: opt.Outcome) -> int:
    """Returns the program's exit code. Raises if it never ran, or if the disk was full."""
    (status,) = struct.unpack_from("i", contents)
    if status == _NOT_RUN:
        if missing := re.search(r"Symbols not found: \[ (.*?) \]", runner.stderr):
            raise Unrunnable(
                f"the program calls {missing[1]}, which neither it nor MLIR's runner libraries "
                "define; add the missing definition"
            )
        if runner.status < 0:  # the program runs in a child, so this death is the compiler's
            raise Crashed(f"the runner died while compiling ({runner.reason})")
        raise Unrunnable(f"the runner cannot run this program: {runner.reason}")
    exit_code = os.waitstatus_to_exitcode(status)
    if exit_code == os.EX_IOERR:  # see kit_write in harness.mlir
        raise OSError(errno.ENOSPC, "no room for what the program prints")
    return exit_code


def _guards_intact(contents: bytes, parameter: Parameter, start: int, end: int) -> bool:
    """True if the run did not write just before or after the parameter's bytes."""
    before = contents[start - GUARD_BYTES : start]
    after = contents[end : end + GUARD_BYTES]
    return before + after == 2 * guard(parameter.dtype)


def _standard_output(printed: bytes) -> Iterator[tuple[str, Array]]:
    """Yields what printf and the like wrote: the text, then its floats to compare as numbers."""
    if printed:
        yield "text", np.frombuffer(_PRINTED_FLOAT.sub(b"%f", printed), "uint8")
    if floats := _PRINTED_FLOAT.findall(printed):
        yield "print", np.array([float(x) for x in floats], "float32")


def _decode(raw: bytes, dtype: str) -> Array:
    """Returns bytes as a flat array."""
    if dtype == "bool":
        return np.asarray(np.frombuffer(raw, "uint8") & 1 != 0)
    if dtype == "bfloat16":  # the upper half of a float32
        return np.asarray(np.frombuffer(raw, "uint16").astype("uint32") << 16).view("float32")
    return np.frombuffer(raw, dtype).copy()


def _records(contents: bytes, position: int) -> Iterator[tuple[str, Array]]:
    """Yields the kind and the array of each record that the run appended to its file.

    A record is a tag, a rank, the sizes, the strides, and the bytes that they span. A run that
    died may have left half of its last record, which is skipped.
    """
    while position + _RECORD_HEADER.size <= len(contents):
        tag, rank = _RECORD_HEADER.unpack_from(contents, position)
        layout_start = position + _RECORD_HEADER.size
        data_start = layout_start + 2 * rank * 8
        if rank < 0 or data_start > len(contents):
            return
        layout = np.frombuffer(contents, "int64", 2 * rank, layout_start)
        sizes, strides = layout.reshape(2, rank).tolist()
        kind, dtype = harness.TAGS[tag]
        position = data_start + _cells_spanned(sizes, strides) * harness.cell_bytes(dtype)
        if position > len(contents):
            return
        cells = _strided_array(_decode(contents[data_start:position], dtype), sizes, strides)
        if cells.dtype.kind == "c":  # a complex number becomes two floats
            cells = np.stack([cells.real, cells.imag], -1)
        yield kind, cells


def _last_offsets(sizes: list[int], strides: list[int]) -> list[int]:
    """Returns how many cells the last index of each axis lies from its first."""
    return [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]


def _cells_spanned(sizes: list[int], strides: list[int]) -> int:
    """Returns the number of cells from a memref's lowest address to its highest."""
    if any(size <= 0 for size in sizes):
        return 0
    return 1 + sum(map(abs, _last_offsets(sizes, strides)))


def _strided_array(span: Array, sizes: list[int], strides: list[int]) -> Array:
    """Returns a memref's cells, picked from all the cells that it spans."""
    if any(size <= 0 for size in sizes):
        return span.reshape([max(0, size) for size in sizes])
    # With a negative stride, the first cell is not the one at the lowest address.
    first = -sum(offset for offset in _last_offsets(sizes, strides) if offset < 0)
    byte_strides = [stride * span.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(span[first:], sizes, byte_strides).copy()
