"""The MLIR-specific part of a plan.

It is pickled from one child process to the next, and unpickles without importing xDSL.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from kit.backends.mlir.pipeline import Pass
from kit.backends.mlir.releases import Toolchain
from kit.backends.mlir.transform import Scripts
from kit.backends.mlir.types import Type


@dataclass(frozen=True)
class Entry:
    """The function that the kit calls, with its signature."""

    name: str
    arguments: Mapping[str, Type]
    results: tuple[Type, ...]


@dataclass(frozen=True)
class Payload:
    """All that the backend needs to build the program with any of its steps."""

    toolchain: Toolchain
    generic: str  # the source, in the form of opt.GENERIC
    entry: Entry
    passes: Mapping[str, Pass]  # by a step's name, or by its `within` if it is in a script
    flags: tuple[str, ...]  # for every call of mlir-opt
    file: str  # the source's file name in the commands that the kit prints
    scripts: Scripts
    level: int  # the runner's -O
    environment: tuple[str, ...]  # the runner's variables, each as NAME=VALUE
    keeps_state: bool  # a second call of the source may give other results than the first
