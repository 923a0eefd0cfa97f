"""`kit lab`, `kit setup` and `kit doctor`."""

import platform
from argparse import Namespace
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from kit.compilers.mlir import releases
from kit.errors import KitError
from kit.evidence.records import Verdict
from kit.lab import launch

_REINSTALL = "run `make`, or install the kit again with pip"
_TVM = """
from tvm import te

def program():
    A = te.placeholder((4,), "int32", name="A")
    return te.create_prim_func([A, te.compute((4,), lambda i: A[i] + 1, name="B")])
"""
_MLIR = """
func.func @main(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
"""


def lab(arguments: Namespace) -> int:
    return launch(Path(arguments.folder) if arguments.folder else None, arguments.extra)


def setup(arguments: Namespace) -> int:
    for release in arguments.releases or releases.RELEASES:
        toolchain = releases.find(release)
        print(f"MLIR {toolchain.version} is ready in {toolchain.opt.parents[1]}")
    return 0


def doctor(_: Namespace) -> int:
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    broken = False
    for state, text in _checks():
        print(f"{state:8} {text}", flush=True)
        broken |= state == "broken"
    return int(broken)


def _checks() -> Iterator[tuple[str, str]]:
    from kit.experiment import Experiment
    from kit.report import Report
    from kit.script import Script

    def trial(name: str, script: Script, cure: str, release: str | None = None) -> tuple[str, str]:
        try:
            report = Report._of(Experiment(name, script, release=release))
        except KitError as error:
            return "broken", f"{name}: {error}; {cure}"
        if report.verdict != Verdict.RIGHT:
            return "broken", f"{name}: {report.summary} To cure it, {cure}"
        return "ok", f"{report.compiler} compiles, runs and is traced"

    yield trial("TVM", Script("trial.py", _TVM), _REINSTALL)
    installed = releases.installed()
    for release in dict.fromkeys([*releases.RELEASES, *installed]):
        if release in installed:
            cure = (
                f"delete mlir-{release} in {releases.cache_folder()} and run `kit setup {release}`"
            )
            yield trial(f"MLIR {release}", Script("trial.mlir", _MLIR, "mlir"), cure, release)
        else:
            yield "missing", f"MLIR {release} is fetched on first use, or by `kit setup {release}`"
    for package in ("jupyterlab", "ipywidgets", "anywidget", "matplotlib"):
        try:
            yield "ok", f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            yield "broken", f"{package} is not installed; {_REINSTALL}"
    yield "cache", f"{releases.cache_folder()} (MISCOMPILE_KIT_CACHE moves it)"
