"""A diagnosis for the terminal: the verdict, a map of the wrong cells, then the steps."""

import textwrap
from collections.abc import Iterator

import numpy as np

from kit.diagnosis import summary
from kit.diagnosis.compare import Comparison
from kit.diagnosis.history import show
from kit.diagnosis.record import Diagnosis
from kit.errors import KitError
from kit.trace.record import cell_name

_COLUMNS, _ROWS, _WIDTH = 64, 8, 100


def describe(d: Diagnosis) -> str:
    story = [*summary.explanation(d), summary.drift(d)]
    cause = f"Cause: {d.cause}. " if d.cause else ""
    wrong = [x for x in d.outputs.values() if x.wrong][:4]
    plan = d.base.plan
    parts = [
        _wrap(summary.headline(d)),
        *("\n".join(_map(d, x)) for x in wrong),
        "\n".join(_steps(d)),
        _wrap(cause + " ".join(story)),
        _why(d),
        "\n".join(_wrap(f"- {note}", "  ") for note in summary.notes(d)),
        f"{plan.compiler.upper()} {plan.version}",
    ]
    return "\n\n".join(filter(None, parts))


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text.strip(), _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _map(d: Diagnosis, output: Comparison) -> Iterator[str]:
    wrong = output.differs
    columns = wrong.shape[-1] if wrong.ndim > 1 and wrong.shape[-1] <= _COLUMNS else _COLUMNS
    flat = wrong.ravel()
    first = int(flat.argmax())
    start = 0 if first < _ROWS * columns else first - first % columns
    yield f"{output.name}: {output.wrong} of {output.size} wrong (x)"
    for at in range(start, min(flat.size, start + _ROWS * columns), columns):
        yield f"  {at:>{len(str(flat.size))}}  " + "".join(
            np.where(flat[at : at + columns], "x", ".")
        )
    if (rest := flat.size - start - _ROWS * columns) > 0:
        yield f"  and {rest} more cells, {int(flat[-rest:].sum())} of them wrong"
    got = "nothing" if output.missing.flat[first] else show(output.got.flat[first])
    got = "undefined" if output.undefined.flat[first] else got
    due = "no value" if output.unexpected.flat[first] else show(output.expected.flat[first])
    yield f"  {cell_name(output.name, wrong.shape, first)}: expected {due}, got {got}"


def _steps(d: Diagnosis) -> Iterator[str]:
    steps = d.base.plan.steps
    if steps:
        yield "Steps"
    for step in steps:
        role = {d.refused: d.verdict, d.step: "<- goes wrong here"}.get(step.name, "")
        role = role or ("needed" if step.name in d.needs else "")
        box = "[x]" if step.name in d.steps else "[ ]"
        yield f"  {box} {step.name:{max(len(x.name) for x in steps)}}  {role}".rstrip()


def _why(d: Diagnosis) -> str:
    cell = next(d.wrong_cells(), None)
    if not cell or not d.cause:
        return ""
    try:
        story = d.story(*cell)
    except KitError:
        return ""
    return f"Why {story.cell} is wrong\n{story.text(_WIDTH)}"
