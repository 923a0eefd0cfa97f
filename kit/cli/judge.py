"""`kit run`, `kit check` and `kit list`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kit import catalog, sandbox
from kit.compilers import choice
from kit.diagnosis import summary
from kit.diagnosis.investigation import Investigation
from kit.diagnosis.record import Diagnosis
from kit.errors import KitError
from kit.experiment import Experiment
from kit.report import Report
from kit.subject import load
from kit.verbs import cases
from kit.views import terminal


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
    reports = _by_release([first, *others]) if others else [_report(Investigation(first))]
    if arguments.json:
        objects = [report.to_dict() for report in reports]
        print(json.dumps(objects if others else objects[0], indent=2))
    elif others:
        rows = [[x.compiler, x.verdict, x.step or "", x.cause or "", _count(x)] for x in reports]
        print(table([["release", "verdict", "step", "cause", "wrong cells"], *rows]))
        for report in reports:
            if report.verdict != "right":
                print(f"\n{terminal.wrap(f'{report.compiler}: {report.summary}')}")
    else:
        print(reports[0])
    # With several releases: a miscompile in any, else the first that is not right.
    worst = min(reports, key=lambda x: (x.verdict != "miscompiled", x.verdict == "right"))
    if arguments.html:
        worst.save(Path(arguments.html))
    return summary.EXIT_STATUS[worst.verdict]


def _report(investigation: Investigation) -> Report:
    return Report(Diagnosis.complete(investigation, investigation.experiment.without))


def _by_release(each: Sequence[Experiment]) -> list[Report]:
    """A release that cannot read the file is a row of the table, unless none can."""
    versions = [choice.release(experiment) for experiment in each]
    reports, errors = [], []
    for experiment, version in zip(each, versions, strict=True):
        try:
            investigation = Investigation(experiment)
        except KitError as error:
            errors.append(error)
            reports.append(Report(Diagnosis(Investigation(experiment, (version, str(error))))))
        else:
            reports.append(_report(investigation))
    if len(errors) == len(each):
        raise errors[0]
    return reports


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

        results = sandbox.together(partial(verify, row["name"]) for row in rows)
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
        if experiment.case.compiler == "mlir":
            choice.release(experiment)
    except KitError as error:  # a missing compiler says nothing about the case
        return {"verdict": None, "result": "not run", "detail": str(error)}
    try:
        d = Diagnosis(Investigation(experiment), experiment.without)
    except KitError as error:
        return {"verdict": None, "result": "no longer builds", "detail": str(error)}
    documented = experiment.case.expected.get("verdict")
    if d.verdict == "undecided":
        return {"verdict": d.verdict, "result": "undecided", "detail": d.outcome.reason}
    if d.verdict == "right":
        result = "still right" if documented == "right" else "fixed"
    elif d.verdict in ("rejected", "crashed") and d.verdict != documented:
        result = "no longer builds"
    else:
        result = "now wrong" if documented == "right" else "still wrong"
    return {"verdict": d.verdict, "result": result, "detail": summary.drift(d)}


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)
