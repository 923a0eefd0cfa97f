"""The compilers, and which of them an experiment is for."""

from typing import Any

from kit.compilers import Compiler, mlir, tvm
from kit.errors import KitError
from kit.experiment import Experiment
from kit.script import Functions, Script

COMPILERS = {x.name: x for x in (tvm.COMPILER, mlir.COMPILER)}


class NotInstalled(KitError):
    """A job needs the compiler that this names. A fetch shows progress, so the caller does it."""


def likely(experiment: Experiment) -> Compiler:
    """A guess before the script has run, which only chooses what is made ready ahead of time."""
    case = experiment.case
    return COMPILERS[case.compiler] if case else guess(experiment.script)


def guess(script: Script) -> Compiler:
    return next((x for x in COMPILERS.values() if x.suspects(script)), mlir.COMPILER)


def install(experiment: Experiment, compiler: Compiler | None = None) -> str:
    """Fetches the release if need be, and gives its version; nothing if pip installs it."""
    compiler = compiler or likely(experiment)
    return compiler.install(experiment) if compiler.install else ""


def program(experiment: Experiment, functions: Functions, version: str) -> tuple[Compiler, Any]:
    """The compiler, and what `program()` returns."""
    if not version and "release" in functions.names("program"):
        raise NotInstalled(mlir.COMPILER.name)
    made = functions.call("program", {"release": version})
    if not (compiler := next((x for x in COMPILERS.values() if x.accepts(made)), None)):
        raise KitError(
            f"{experiment.script.path}: program() must return an IRModule, a PrimFunc or MLIR "
            f"text, not {type(made).__name__}"
        )
    if compiler.install and not version:
        raise NotInstalled(compiler.name)
    settings = {
        "--target": experiment.target,
        "schedule()": "schedule" in functions,
        "--passes": experiment.passes,
        "--mlir": experiment.release,
    }
    for name, value in settings.items():
        if value and name not in compiler.settings:
            raise KitError(f"{name} is not for {compiler.name.upper()} programs, and this is one")
    return compiler, made
