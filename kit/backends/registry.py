"""The list of backends, and which of them an experiment is for."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from typing import Any

from kit.backends import mlir
from kit.backends.base import Compiler
from kit.backends.mlir import dumps
from kit.errors import KitError
from kit.model import notebook
from kit.model.experiment import Experiment
from kit.model.script import Functions, Script, read_text

# One line for each backend: its package, which defines `COMPILER`.
# The first that claims a program gets it. So a level of a compiler comes before the compiler, and
# MLIR, which claims any text, comes last.
_PACKAGES = (
    "kit.backends.tvm.torch",
    "kit.backends.tvm.relax",
    "kit.backends.tvm",
    "kit.backends.mlir",
)
_ALL: tuple[Compiler, ...] = tuple(import_module(name).COMPILER for name in _PACKAGES)
BACKENDS = {compiler.name: compiler for compiler in _ALL}
COMPILERS = {name: compiler for name, compiler in BACKENDS.items() if not compiler.part_of}
# The language of a program's file, by its suffix.
LANGUAGES = {".py": "python"} | {x.suffix: x.name for x in reversed(_ALL) if x.suffix}


class NotInstalled(KitError):
    """A job needs the compiler that this names. A fetch shows progress, so the caller does it."""


def read(path: Path) -> Script:
    """Reads a program's file, in the language that its suffix names."""
    if path.suffix.lower() == ".ipynb":
        return notebook.read(path)
    language = LANGUAGES.get(path.suffix.lower(), "")
    if language in BACKENDS and (reader := BACKENDS[language].read):
        return reader(path)
    text = read_text(path)
    if language == "python" and notebook.is_exported(text):
        return notebook.read_exported(path, text)
    if not language and dumps.is_log(text):  # a log has any name, such as passes.txt
        language = mlir.COMPILER.name
    if not language:
        dumps.check_headings(str(path), text)
        if "IR Dump" in text:
            raise KitError(f"{path} has no two IR dumps to compare; save a module as a .mlir file")
        raise KitError(f"{path} is neither a {' nor a '.join(LANGUAGES)} file")
    return Script(str(path), text, language)


def pasted(text: str) -> Script:
    """Returns the script for a program that came as text, with no file name."""
    if re.search(r"(?m)^\s*@(T\.prim_func|R\.function)", text):  # TVMScript
        return Script("program.py", dedent(text), title="the TVMScript text")
    compiler = next(x for x in COMPILERS.values() if x.accepts(text))
    title = f"the {compiler.language} text"
    return Script(f"program{compiler.suffix}", text, compiler.name, title=title)


def live(*things: object) -> Callable[[Any, Any], dict[str, Callable[..., Any]]] | None:
    """Returns `Compiler.live` of the compiler that one of these objects belongs to, if any."""
    for compiler in BACKENDS.values():
        if compiler.live and any(map(compiler.accepts, things)):
            return compiler.live
    return None


def with_inputs(subject: object, inputs: object) -> dict[str, Callable[..., Any]] | None:
    """Returns `program` and `inputs` for a framework's live model. None for any other subject."""
    made = (compiler.with_inputs(subject, inputs) for compiler in BACKENDS.values())
    return next(filter(None, made), None)


def guess(script: Script) -> Compiler:
    """Returns the backend that a script seems to be for, from its text alone."""
    return next((x for x in BACKENDS.values() if x.suspects(script)), mlir.COMPILER)


def likely(experiment: Experiment) -> Compiler:
    """Returns the backend to make ready. What `program()` returns has the last word."""
    guessed = guess(experiment.script)
    if experiment.case and experiment.case.compiler != guessed.part_of:
        return COMPILERS[experiment.case.compiler]
    return guessed


def install(experiment: Experiment, compiler: Compiler | None = None) -> str:
    """Fetches the release if need be, and returns its version; nothing if pip installs it."""
    compiler = compiler or likely(experiment)
    if not compiler.store:
        return ""
    return compiler.store.find(experiment.release or compiler.releases[-1]).version


def program(experiment: Experiment, functions: Functions, version: str) -> tuple[Compiler, Any]:
    """Calls the script's `program()`. Returns the backend for its result, and the result."""
    if version:
        functions.give_release(version)
    elif "release" in functions.names("program") and "release" not in functions.options:
        raise NotInstalled(mlir.COMPILER.name)
    made = functions.call("program")
    accepting = (x for x in BACKENDS.values() if x.accepts(made))
    compiler = BACKENDS.get(experiment.script.language) or next(accepting, None)
    if not compiler:
        raise KitError(
            f"{experiment.script.path}: program() must return an IRModule, a PrimFunc or MLIR "
            f"text, an ONNX model or an ExportedProgram, not {type(made).__name__}"
        )
    if compiler.store and not version:
        raise NotInstalled(compiler.name)
    _check_settings(experiment, functions, compiler)
    return compiler, made


def _check_settings(experiment: Experiment, functions: Functions, compiler: Compiler) -> None:
    """Refuses a flag or a function that this compiler has no use for."""
    settings = {
        "--target": experiment.target,
        "schedule()": "schedule" in functions,
        "--tvm": experiment.python,
        "--passes": experiment.passes,
        "--mlir": experiment.release,
    }
    for name, value in settings.items():
        if not value or name in compiler.settings:
            continue
        kind = compiler.language if compiler.part_of else compiler.name.upper()
        message = f"{name} is not for {kind} programs, and this is one"
        if name == "schedule()" and compiler.part_of:
            message += "; check the kernel alone, or schedule it in a function of passes()"
        raise KitError(message)
