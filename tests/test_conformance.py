"""The conformance table: each traced operation against real machine code, on edge values.

CONFORMANCE_MLIR=FOLDER tries that build of MLIR in place of the kit's own releases.
"""

import os
import re

import numpy as np
import pytest
from conformance import mlir_table
from conformance.edges import disagreement, operands
from conformance.mlir_rows import TYPES
from mlir_help import build

from kit.compilers.mlir.releases import RELEASES, find
from kit.compilers.mlir.translate.translator import HANDLERS
from kit.trace.tracer import Tracer

BUILDS = [os.environ["CONFORMANCE_MLIR"]] if "CONFORMANCE_MLIR" in os.environ else RELEASES


def test_every_traced_mlir_operation_has_a_row():
    written = " ".join(f"{row.text} {row.declares}" for row in mlir_table.ROWS if row.types)
    missing = HANDLERS.keys() - set(re.findall(r"\w+(?:\.\w+)+", written))
    assert not missing


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("release", BUILDS)
def test_mlir(release, kind):
    major = int(find(release).version.partition(".")[0])
    rows = [row for row in mlir_table.ROWS if kind in row.types and major in row.releases]
    inputs = operands(mlir_table.dtype(kind))
    text, places = mlir_table.module(kind, rows, len(inputs["a"]))
    built = build(text, release=release)
    arrays = {x.name: np.zeros(x.shape, x.dtype) for x in built.plan.parameters}
    arrays |= {f"in_{name}": values for name, values in inputs.items()}
    (run,), trace = (
        built.run([arrays]),
        Tracer(built.nest(), bounds=True, oracle=True).trace(arrays),
    )
    assert (run.died, run.overrun, trace.stopped, trace.faults) == ("", (), "", [])
    assert list(trace.outputs) == list(run.outputs)
    for name in run.outputs.keys() - arrays.keys():
        np.testing.assert_array_equal(trace.outputs[name].values, run.outputs[name], name)
    problems = [
        f"{' '.join(row.text.split())[-120:]}: {problem}"
        for row, (name, at) in zip(rows, places, strict=True)
        if (problem := disagreement(trace.outputs[name], run.outputs[name], at, row, inputs))
    ]
    assert not problems, "\n".join(problems)
