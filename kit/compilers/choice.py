"""Which compiler a script is for, and what that compiler needs before it starts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kit.compilers.mlir import releases
from kit.errors import KitError
from kit.experiment import Experiment
from kit.script import Functions, Script


class NeedsRelease(Exception):
    """The script turns out to be MLIR. A fetch is slow and shows progress: no child does it."""


def likely(script: Script) -> str:
    """A guess, which only chooses what is imported ahead of time."""
    text = script.text + script.live.decode("latin-1")
    uses_tvm = re.search(r"(?m)^\s*(import|from)\s+tvm\b|tvm[._]\w", text)
    return "tvm" if script.language == "python" and uses_tvm else "mlir"


def release(experiment: Experiment) -> str:
    """The version of the experiment's MLIR, fetched if need be."""
    return releases.find(experiment.release or releases.DEFAULT).version


def program(experiment: Experiment, functions: Functions, version: str | None) -> tuple[str, Any]:
    """The compiler's name, and what `program()` returns."""
    if not version and "release" in functions.names("program"):
        raise NeedsRelease
    made = functions.call("program", {"release": version})
    name = "mlir" if isinstance(made, str) else "tvm"
    if name == "mlir" and not version:
        raise NeedsRelease
    if name == "mlir":
        foreign = {"--target": experiment.target, "schedule()": "schedule" in functions}
    elif type(made).__module__.startswith("tvm"):
        foreign = {"--passes": experiment.passes, "--mlir": experiment.release}
    else:
        raise KitError(
            f"{experiment.script.path}: program() must return an IRModule, a PrimFunc or MLIR "
            f"text, not {type(made).__name__}"
        )
    if misplaced := [flag for flag, value in foreign.items() if value]:
        raise KitError(f"{misplaced[0]} is not for {name.upper()} programs, and this is one")
    return name, made


@contextmanager
def advised(script: Script) -> Iterator[None]:
    """Adds the new spelling to an error that an old one caused."""
    try:
        yield
    except KitError as error:
        if likely(script) != "tvm":
            raise
        from kit.compilers.tvm.spelling import advice

        raise advice(script, error) from None
