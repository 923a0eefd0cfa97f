"""The kit's own passes: down to loops over memrefs for the tracer, then on to LLVM for the run."""

import re
from collections.abc import Sequence
from pathlib import Path

_TENSORS = r"tensor|tosa\."
_BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}"

# Each with the words that call for it. The tracer has to trust these passes and the constant
# folding that comes with them, so a program gets no more of them than it needs.
_TO_LOOPS = (
    (r"tosa\.transpose_conv", "func.func(tosa-optional-decompositions)"),
    (r"tosa\.", "tosa-to-scf"),
    (r"tosa\.", "func.func(tosa-to-linalg-named)"),
    (r"tosa\.", "func.func(tosa-to-linalg)"),
    (r"tosa\.", "tosa-to-arith{include-apply-rescale}"),
    (r"tosa\.", "tosa-to-tensor"),
    (_TENSORS, "convert-elementwise-to-linalg"),
    (_TENSORS, _BUFFERIZE),
    (r"bufferization\.|dealloca", "convert-bufferization-to-memref"),
    (r"realloc", "expand-realloc"),
    (rf"{_TENSORS}|linalg", "convert-linalg-to-loops"),
    (rf"{_TENSORS}|linalg|affine|<steps>", "lower-affine"),
)

TO_LLVM = (
    "func.func(lower-vector-mask,lower-vector-multi-reduction)",
    "convert-vector-to-scf",
    "memref-expand",
    "expand-strided-metadata",
    "lower-affine",
    "convert-math-to-funcs",
    "convert-scf-to-cf",
    "convert-vector-to-llvm",
    "arith-expand",
    "convert-math-to-llvm",
    "convert-math-to-libm",
    "convert-vector-to-llvm",  # again, since libm takes vectors apart
    "convert-complex-to-llvm",
    "finalize-memref-to-llvm",
    "convert-arith-to-llvm",
    "convert-func-to-llvm",
    "convert-cf-to-llvm",
    "convert-index-to-llvm",
    "convert-ub-to-llvm",
    "reconcile-unrealized-casts",
)

_UNTRACEABLE = re.compile(r"-to-(llvm|spirv|emitc|openmp|gpu|nvvm|rocdl)|^async-|^sparsifier")


def to_loops(source: str, steps: Sequence[str]) -> list[str]:
    words = " ".join([re.sub(r"//.*", "", source), *steps, "<steps>" * bool(steps)])
    return [text for trigger, text in _TO_LOOPS if re.search(trigger, words)]


def script_for(text: str, version: str) -> Path | None:
    """The transform script that a module needs, if it has operations that no pass lowers."""
    old = int(version.partition(".")[0]) < 21
    if re.search(r"linalg\.softmax|[.-](un)?pack\b" + r"|tensor\.concat" * old, text):
        return Path(__file__).with_name("decompose-20.mlir" if old else "decompose.mlir")
    return None


def interpreting(script: Path) -> list[str]:
    return [
        f'transform-preload-library{{transform-library-paths="{script}"}}',
        "transform-interpreter{entry-point=kit_decompose}",
    ]


def in_one_memory(module: str) -> str:
    """A CPU has one memory, and `free` takes no pointer into another. repro.sh does the same."""
    return re.sub(r"(memref<[^<>]*|>), \d+>", r"\1>", module)


def without_analysis(passes: Sequence[str]) -> list[str]:
    """Bufferization cannot analyse a half-bufferized program, but it can copy at every write."""
    return [x.replace("}", " copy-before-write}") if x == _BUFFERIZE else x for x in passes]


def unaliased(generic: str) -> str:
    """An unranked tensor cannot be copied, so let its print read the buffer itself.

    That is safe if only calls and returns still take tensors. Otherwise this returns nothing.
    """
    users = re.findall(r'"(\w+)\.\w+"\(.*\) .*: \(.*tensor<.*\) ->', generic)
    if set(users) - {"func", "bufferization"}:
        return ""
    return re.sub(r'("bufferization.to_tensor"\(\S+\)) :', r"\1 <{restrict, writable}> :", generic)


def traceable(steps: Sequence[str]) -> int:
    """How many steps come before the first that leaves the dialects which the tracer reads."""
    return next((k for k, name in enumerate(steps) if _UNTRACEABLE.search(name)), len(steps))
