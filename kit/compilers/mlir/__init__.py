"""MLIR: steps are passes of the real mlir-opt, and runs are the real runner's."""

from kit.compilers import Compiler
from kit.compilers.mlir import releases

COMPILER = Compiler(
    "mlir",
    language="MLIR",
    lexer="mlir",
    command_lexer="bash",
    accepts=lambda program: isinstance(program, str),
    suspects=lambda script: script.language == "mlir",
    settings=frozenset({"--passes", "--mlir"}),
    install=lambda experiment: releases.find(experiment.release or releases.DEFAULT).version,
    releases=releases.RELEASES,
)
