"""`kit run`, `kit check` and `kit list`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kit import catalog
from kit.compilers import Plan, Refused, registry
from kit.diagnosis import summary
from kit.diagnosis.diagnosis import Diagnosis, diagnose
from kit.diagnosis.investigation import Investigation, investigate
from kit.errors import KitError
from kit.evidence.records import Baseline, Failure, Verdict
from kit.evidence.tolerance import Tolerance
from kit.experiment import Experiment
from kit.report import Report
from kit.sandbox import pool
from kit.subject import load
from kit.verbs import cases
from kit.views import terminal

EXIT_STATUS = {
    Verdict.RIGHT: 0,
    Verdict.MISCOMPILED: 1,
    Verdict.SOURCE_AT_FAULT: 3,
    Verdict.REJECTED: 4,
    Verdict.CRASHED: 5,
    Verdict.UNDECIDED: 6,
}


def experiments(arguments: Namespace) -> list[Experiment]:
    """One for each `--mlir`."""
    options = {}
    for setting in arguments.set:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or not name:
            raise KitError(f"--set takes NAME=VALUE, not {setting!r}")
        options[name] = value
    names = ("passes", "inputs", "entry", "target", "timeout", "memory", "rtol", "atol")
    settings = {name: getattr(arguments, name) for name in names}
    without = [step.lstrip("-") for step in arguments.without]
    found = catalog.find(arguments.subject)
    return [
        load(found, options=options, without=without, mlir=release, **settings)
        for release in arguments.mlir or [None]
    ]


def check(arguments: Namespace) -> int:
    first, *others = experiments(arguments)
    found = _by_release([first, *others]) if others else [diagnose(investigate(first))]
    reports = list(map(Report, found))
    if arguments.json:
        objects = [report.to_dict() for report in reports]
        print(json.dumps(objects if others else objects[0], indent=2))
    elif others:
        rows = [[x.compiler, x.verdict, x.step or "", x.cause or "", _count(x)] for x in reports]
        print(table([["release", "verdict", "step", "cause", "wrong cells"], *rows]))
        for report in reports:
            if report.verdict != Verdict.RIGHT:
                print(f"\n{terminal.wrap(f'{report.compiler}: {report.summary}')}")
    else:
        for number, paragraph in enumerate(terminal.paragraphs(found[0])):
            print(f"\n{paragraph}" if number else paragraph, flush=True)
    # With several releases: a miscompile in any, else the first that is not right.
    worst = min(
        reports, key=lambda x: (x.verdict != Verdict.MISCOMPILED, x.verdict == Verdict.RIGHT)
    )
    if arguments.html:
        worst.save(Path(arguments.html))
    return EXIT_STATUS[Verdict(worst.verdict)]


def _by_release(each: Sequence[Experiment]) -> list[Diagnosis]:
    """A release that cannot read the file is a row of the table, unless none can."""
    found, errors = [], []
    for experiment in each:
        version = registry.install(experiment)
        try:
            investigation = investigate(experiment)
        except KitError as error:
            errors.append(error)
            plan, failure = (
                Plan(registry.likely(experiment).name, version),
                Failure(Refused, str(error)),
            )
            base = Baseline(plan, {}, experiment.limits, Tolerance(), failure=failure)
            investigation = Investigation(experiment, base)
        found.append(diagnose(investigation))
    if len(errors) == len(each):
        raise errors[0]
    return found


def _count(report: Report) -> str:
    outputs = report.outputs.values()
    return f"{sum(x.wrong for x in outputs)} of {sum(x.size for x in outputs)}" if outputs else ""


def catalogue(arguments: Namespace) -> int:
    rows: list[dict[str, Any]] = [
        {key: getattr(case, key) for key in ("name", "title", "compiler", "status")}
        | {"verdict": case.expected.get("verdict")}
        for case in cases()
    ]
    if arguments.verify:
        from tqdm import tqdm

        results = pool.together(partial(verify, row["name"]) for row in rows)
        bar = tqdm(results, "Running", len(rows), leave=False, unit="case", disable=None)
        rows = [row | result for result, row in zip(bar, rows, strict=True)]
    if arguments.json:
        print(json.dumps(rows, indent=2))
    else:
        last = ["result", "detail"] if arguments.verify else ["title"]
        keys = ["name", "compiler", "status", *last]
        print(table([keys, *([row[key] for key in keys] for row in rows)]))
    return int(any(row.get("detail") for row in rows))


def verify(name: str) -> dict[str, Any]:
    """Runs a case. `detail` is empty if it behaves as documented."""
    experiment = catalog.find(name)
    assert experiment.case
    try:
        registry.install(experiment)
    except KitError as error:  # a missing compiler says nothing about the case
        return {"verdict": None, "result": "not run", "detail": str(error)}
    try:
        d = diagnose(investigate(experiment))
    except KitError as error:
        return {"verdict": None, "result": "no longer builds", "detail": str(error)}
    documented = experiment.case.expected.get("verdict")
    if d.verdict == Verdict.UNDECIDED:
        return {"verdict": d.verdict, "result": "undecided", "detail": d.reason}
    if d.verdict == Verdict.RIGHT:
        result = "still right" if documented == "right" else "fixed"
    elif d.verdict in (Verdict.REJECTED, Verdict.CRASHED) and d.verdict != documented:
        result = "no longer builds"
    else:
        result = "now wrong" if documented == "right" else "still wrong"
    return {"verdict": d.verdict, "result": result, "detail": summary.drift(d)}


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)
