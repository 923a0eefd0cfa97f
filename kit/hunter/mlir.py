"""Trials for MLIR: stock passes on small random programs of integers."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random

import numpy as np

from kit.backends.base import Refused, Unrunnable
from kit.backends.mlir import backend
from kit.backends.mlir.builds import Build
from kit.hunter import mlir_programs
from kit.hunter.trials import Event, Finished, Running
from kit.model.experiment import Experiment
from kit.model.script import Script

_TRIALS_PER_PROGRAM = 4  # the source is run once for them all
# For each kind of program. Each # is a small number. Passes that make loops parallel are left out,
# since the runner takes their iterations in order.
_PASSES = {
    mlir_programs.affine: [
        "affine-loop-fusion",
        "affine-loop-fusion=maximal",
        "affine-loop-fusion=mode=sibling",
        "affine-scalrep",
        "affine-loop-tile=tile-size=#",
        "affine-loop-unroll=unroll-factor=#",
        "affine-loop-unroll-jam=unroll-jam-factor=#",
        "affine-loop-invariant-code-motion",
        "affine-loop-normalize",
        "affine-loop-coalescing",
        "affine-super-vectorize=virtual-vector-size=#",
    ],
    mlir_programs.scf: [
        "affine-loop-coalescing",
        "scf-for-loop-peeling",
        "scf-for-loop-peeling=peel-front",
        "scf-for-loop-range-folding",
        "scf-for-loop-specialization",
        "scf-for-to-while",
        "loop-invariant-code-motion",
        "int-range-optimizations",
        "sccp",
    ],
    mlir_programs.linalg: [
        "linalg-fuse-elementwise-ops",
        "linalg-specialize-generic-ops",
        "linalg-fold-unit-extent-dims",
        "linalg-inline-scalar-operands",
        "one-shot-bufferize=bufferize-function-boundaries",
    ],
}
_PASSES_FOR_ANY_PROGRAM = ["canonicalize", "cse"]


def trials(seed: int, numbers: range, release: str | None) -> Iterator[Event]:
    """Runs the trials of these numbers. The script of each is a lit test."""
    for number in numbers:
        program, passes = draw(seed, number)
        try:
            expected = _run_source(program, release)
            built = _build(program, passes, release)
            built.compile()
        except (Refused, Unrunnable):  # a refusal is no miscompile
            yield Finished(wrong=False)
            continue
        yield Running(f"// RUN: mlir-opt %s {passes}\n{program}")
        try:
            wrong = _run(built) != expected
        except (Refused, Unrunnable):
            wrong = False
        yield Finished(wrong)


def draw(seed: int, number: int) -> tuple[str, str]:
    """Returns the program and the passes of one trial. The kinds of program take turns."""
    program_number = number // _TRIALS_PER_PROGRAM
    generate = list(_PASSES)[program_number % len(_PASSES)]
    program = generate(Random(f"program {seed} {program_number}"))
    random = Random(f"passes {seed} {number}")
    chosen = random.sample(_PASSES[generate] + _PASSES_FOR_ANY_PROGRAM, random.randint(2, 3))
    flags = [f"--{name}".replace("#", random.choice("224")) for name in chosen]
    return program, " ".join(flags)


def _build(program: str, passes: str, release: str | None) -> Build:
    """Applies all the passes to the program."""
    script = Script("program.mlir", program, "mlir")
    experiment = Experiment("trial", script, passes=passes, release=release)
    plan = backend.plan(experiment, script.load({}), program, given={})
    return backend.build(plan, [step.name for step in plan.steps])


@lru_cache(1)
def _run_source(program: str, release: str | None) -> object:
    return _run(_build(program, "", release))


def _run(built: Build) -> object:
    """Runs a program on two fixed sets of inputs, and returns all that it did, to compare."""
    random = np.random.default_rng(0)
    input_sets = [
        {x.name: random.integers(-99, 100, x.shape) for x in built.plan.parameters}
        for _ in range(2)
    ]
    results = []
    for run in built.run(input_sets):
        outputs = {name: array.tolist() for name, array in run.outputs.items()}
        results.append((run.died, run.overrun, outputs))
    return results
