"""From a change of a control to the finished picture, at the 95th percentile."""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tvm
from matplotlib.figure import Figure as Plot

import kit
from benchmarks.command import lowered, runner
from benchmarks.timing import Figure, clock
from benchmarks.tracer import MATMUL
from kit.compilers.mlir import releases

Change = tuple[Any, object]  # a control, and its new value


def plot(values: Any) -> None:
    figure = Plot(figsize=(9, 3))
    for axes in figure.subplots(1, 3):
        axes.imshow(values)
    figure.savefig(BytesIO(), format="png")


def plain_tvm() -> Callable[[], None]:
    functions = kit.load("strided-producer").script.load({})
    sch = tvm.s_tir.Schedule(functions.call("program"))
    functions.bound("schedule")(sch)

    def once() -> None:
        arrays = [tvm.runtime.tensor(np.ones(1024, "float32")) for _ in range(3)]
        tvm.compile(sch.mod, "llvm")(*arrays)
        plot(arrays[2].numpy().reshape(32, 32))

    return once


def plain_mlir() -> Callable[[], None]:
    plan, toolchain = kit.check("freed-copy")._diagnosis.base.plan, releases.find("20.1.8")
    passes = [x.text for x in plan.payload.passes.values()]

    def once() -> None:
        module = lowered(plan.source, toolchain, [*passes, "lower-affine"])
        subprocess.run(runner(toolchain), input=module, text=True, capture_output=True, check=True)
        plot(np.ones((3, 5)))

    return once


def to_result(explorer: Any, change: Change) -> float:
    """Until the verdict and the result are drawn. The rest then fills in, off the clock."""
    drawn: list[float] = []
    panel = explorer.panels["result"]
    show = panel.show
    panel.show = lambda scene: (show(scene), drawn.append(time.perf_counter()))
    start = time.perf_counter()
    to_end(explorer, change)
    del panel.show
    return 1000 * (drawn[0] - start)


def to_end(explorer: Any, change: Change) -> float:
    start = time.perf_counter()
    change[0].value = change[1]
    explorer.wait()
    return 1000 * (time.perf_counter() - start)


def tour(explorer: Any, steps: list[str], options: dict[str, list[object]]) -> list[Change]:
    """A Gray code over the steps, so that each state is new; then new options."""
    on, changes = dict.fromkeys(steps, True), []
    for k in range(1, 2 ** len(steps)):
        name = steps[(k & -k).bit_length() - 1]
        on[name] = not on[name]
        changes.append((explorer.steps[name], on[name]))
    return changes + [(explorer.options[k], x) for k, values in options.items() for x in values]


def drag(explorer: Any) -> list[float]:
    times = np.random.default_rng(0).integers(1, explorer.time.max, 40).tolist()
    return [to_end(explorer, (explorer.time, time)) for time in times]


def measure() -> Iterator[Figure]:
    mlir_steps = ["tosa-to-tensor", "expand-strided-metadata", "affine-data-copy-generate"]
    trials = [
        (
            "TVM",
            "strided-producer",
            plain_tvm(),
            ["reorder", "add_unit_loop", "compute_inline", "reverse_compute_at"],
            {"n": [32, 64, 256], "factor": [4, 8]},
        ),
        ("MLIR", "freed-copy", plain_mlir(), [*mlir_steps, "convert-linalg-to-affine-loops"], {}),
    ]
    for name, case, plain, steps, options in trials:
        explorer, new, baseline = kit.explore(case), [], []
        plain()
        moves = drag(explorer)
        for change in tour(explorer, steps, options):
            new.append(to_result(explorer, change))
            baseline.append(clock(plain))
        explorer = kit.explore(case)
        toggle = explorer.steps[steps[0]]
        seen = [to_end(explorer, (toggle, bool(k % 2))) for k in range(41)][1:]
        p95 = partial(np.percentile, q=95)
        row = partial(Figure, theirs=float(p95(baseline)), beside="compile, run and plot")
        yield row(f"{name}: a new state", p95(new), most=1.5)
        yield row(f"{name}: a seen state", p95(seen), most=0.3)
        yield row(f"{name}: a move in time", p95(moves), most=0.3)
    with TemporaryDirectory() as folder:
        (script := Path(folder, "large.py")).write_text(MATMUL)
        yield row("a move in 11 million accesses", p95(drag(kit.explore(script, n=140))))
        script.write_text(MATMUL.replace("te.sum(A[i, k] * B[k, j], [*r, k])", "A[i, j] + B[j, i]"))
        yield row("a move over 1024×1024 buffers", p95(drag(kit.explore(script, n=1024))))
