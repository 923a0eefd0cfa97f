"""Writes a reduced miscompile as a case, with its reproducer and a report for a bug tracker."""

import io
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tomli_w

from kit import catalog, sandbox
from kit.compilers import search
from kit.diagnosis import server, summary
from kit.diagnosis.history import show
from kit.diagnosis.record import Diagnosis
from kit.errors import KitError
from kit.search.shrinker import shows
from kit.trace.record import cell_name

_MOST_ROWS = 12  # of the table of wrong cells


@dataclass(frozen=True)
class Origin:
    provenance: str
    status: str = "live"
    link: str = ""


@dataclass(frozen=True)
class Contents:
    files: Mapping[str, bytes]
    command: str  # that runs the reproducer
    confirmed: bool  # it exited with status 1
    caveat: str  # what came of running it


def vacant(out: str | os.PathLike[str]) -> Path:
    """Refuses a folder that holds anything, or that could not be made."""
    path = Path(out).expanduser()
    try:
        if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
            raise KitError(f"{path} already exists, and is never overwritten; choose a new folder")
        parent = next(x for x in (path.absolute(), *path.absolute().parents) if x.exists())
    except OSError as error:
        raise KitError(f"cannot write {path}: {error.strerror}") from None
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise KitError(f"cannot write {path}: {parent} is not a folder that you can write to")
    return path


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        vacant(folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with (folder / name).open("xb") as file:
                file.write(content)
            if content.startswith(b"#!"):
                (folder / name).chmod((folder / name).stat().st_mode | 0o111)
    except OSError as error:
        raise KitError(f"cannot write {folder}: {error.strerror}") from None


def contents(d: Diagnosis, origin: Origin) -> Contents:
    """`d` is of a standalone experiment."""
    experiment, plan, limits = d.experiment, d.base.plan, d.experiment.limits
    job = (plan.compiler, "reproducer", "files", experiment, plan, d.steps, _sample(d))
    files = dict(d.investigation.ask(search.call, *job).items)
    if not files:
        raise KitError("the compiler died while the reproducer was being written")
    script = next(iter(files))
    command = f"{'python' if script.endswith('.py') else 'sh'} {script}"
    files[experiment.script.path] = experiment.script.text.encode()
    patient = replace(limits, seconds=3 * limits.seconds + 30)  # it waits out a hang itself
    ran = sandbox.collect(partial(_reproduce, files, script), patient, server(plan.compiler))
    made = Contents(files, command, ran.items == [1], _caveat(d, ran.items))
    if experiment.inputs:
        np.savez_compressed(arrays := io.BytesIO(), allow_pickle=False, **experiment.inputs)
        files["inputs.npz"] = arrays.getvalue()
    files["case.toml"] = tomli_w.dumps(_facts(d, origin)).encode()
    files["report.md"] = "\n\n".join(_report(d, origin, made)).encode() + b"\n"
    return made


def _sample(d: Diagnosis) -> search.Sample:
    inputs, wanted = d.base.sets[d.outcome.number], d.base.wanted[d.outcome.number]
    wanted = {k: x for k, x in wanted.items() if k in d.base.outputs or k in d.outputs}
    return search.Sample(
        inputs,
        {name: x.values for name, x in wanted.items()},
        {name: x.excused for name, x in wanted.items()},
        {name: x.slack for name, x in wanted.items() if x.slack is not None},
    )


def _reproduce(files: Mapping[str, bytes], script: str) -> Iterator[int]:
    with TemporaryDirectory() as folder:
        write(Path(folder), files)
        command = [sys.executable if script.endswith(".py") else "sh", script]
        yield subprocess.run(command, cwd=folder, check=False).returncode


def _title(d: Diagnosis) -> str:
    place = ", then ".join(filter(None, [d.step, d.lowering_pass])) or "code generation"
    return f"Wrong result from {place}" + f": {d.cause}" * bool(d.cause)


def _facts(d: Diagnosis, origin: Origin) -> dict[str, Any]:
    experiment, plan = d.experiment, d.base.plan
    expected = {k: getattr(d, k) for k in ("verdict", "step", "lowering_pass", "needs", "cause")}
    if d.cause in ("wrong-dataflow", "wrong-arithmetic"):  # other counts depend on stale memory
        expected["wrong"] = sum(x.wrong for x in d.outputs.values())
    tolerance = {"rtol": experiment.rtol, "atol": experiment.atol}
    facts = {
        "format": catalog.FORMAT,
        "title": _title(d),
        "compiler": plan.compiler,
        **vars(origin),
        "mechanism": " ".join(summary.explanation(d)),
        "tried": [plan.version],
        **{k: getattr(experiment, k) for k in ("release", "passes", "entry", "target")},
        "without": list(d.without),
        "options": dict(experiment.options),
        "tolerance": {k: x for k, x in tolerance.items() if x is not None},
        "expected": {k: x for k, x in expected.items() if x},
    }
    return {key: value for key, value in facts.items() if value}


def _report(d: Diagnosis, origin: Origin, made: Contents) -> Iterator[str]:
    plan, script = d.base.plan, d.experiment.script
    yield f"# {_title(d)}"
    yield summary.headline(d)
    machine = f"{platform.system()} {platform.machine()}"
    yield f"Seen with {plan.compiler.upper()} {plan.version} on {machine}. {origin.provenance}"
    if origin.status == "reconstructed":
        yield "This is a reconstruction of a bug that has been fixed."
    yield from filter(None, [origin.link])
    yield "## Program"
    yield _fenced(script.text, script.language)
    yield "## Steps"
    texts = [f"1. `{step.text}`" for step in plan.steps if step.name in d.steps]
    yield "\n".join(texts) or "None: compiling it is enough."
    yield "## Expected and got"
    given = {k: x for k, x in d.base.sets[d.outcome.number].items() if k not in d.base.blank}
    if given:
        arrays = (f"{k} = {np.array2string(x, separator=', ')}" for k, x in given.items())
        yield _fenced("\n".join(arrays), "text")
    yield "\n".join(_cells(d)) or d.outcome.reason or "The output happens to be right."
    yield "## Cause"
    yield " ".join([f"{d.cause or 'Not traced'}.", *summary.explanation(d)])
    yield "## To reproduce"
    yield _fenced(d.investigation.listings(d.steps)[0], "text")
    yield f"`{made.command}` needs only the compiler. {made.caveat}"
    yield "With miscompile-kit, `kit run .` in this folder follows a wrong cell back to its cause."


def _caveat(d: Diagnosis, status: list[int]) -> str:
    if status not in ([0], [1]):
        return "It could not run to its end here, so test a fix with the kit."
    if status == [1]:
        return (
            "It exits with status 1 while the bug is there, as it did here, and 0 once it is fixed."
        )
    seen = "in the kit's guarded run" if shows(d) or d.outcome.reason else "in the trace"
    return f"It passed here: the fault shows only {seen}, so test a fix with the kit."


def _cells(d: Diagnosis) -> Iterator[str]:
    cells = [(x, k) for x in d.outputs.values() for k in np.flatnonzero(x.differs)[:_MOST_ROWS]]
    if cells:
        yield "| cell | expected | got |\n| --- | --- | --- |"
    for x, k in cells[:_MOST_ROWS]:
        got = "undefined" if x.undefined.flat[k] else show(x.got.flat[k])
        due = "nothing" if x.unexpected.flat[k] else show(x.expected.flat[k])
        name = cell_name(x.name, x.differs.shape, int(k))
        yield f"| `{name}` | {due} | {'nothing' if x.missing.flat[k] else got} |"


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(x) + 1 for x in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"
