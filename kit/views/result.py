"""Expected, got and their difference, on one scale."""

from dataclasses import fields
from math import ceil

import numpy as np

from kit.diagnosis.diagnosis import Cell, Diagnosis
from kit.evidence.comparison import Comparison
from kit.nest.language import Array
from kit.nest.outputs import OutputKind
from kit.views import grids, insets
from kit.views.grids import Grid
from kit.views.scene import WIDTH, Scene, message, on
from kit.words import show

_STOPS = np.array([(236, 233, 248), (178, 168, 220), (115, 98, 176), (62, 44, 122)])
_RAMP = [
    "#" + bytes(int(np.interp(k, np.linspace(0, 23, 4), channel)) for channel in _STOPS.T).hex()
    for k in range(24)
]
_INSET = 230


def result(
    d: Diagnosis, buffer: str | None = None, chosen: Cell | None = None, height: float = 168
) -> Scene:
    shown = _shown(d, buffer)
    if not shown:
        return message(f"There is no result to show. {d.reason}", height)
    scene = Scene(height)
    inset = insets.beside(d, _INSET, height - 24)
    width = WIDTH - (_INSET + 16 if inset else 0)
    if inset:
        scene.place(inset, WIDTH - _INSET, 22)
    numbers = [
        x[np.isfinite(x.astype("f8"))]
        for c, _ in shown
        for x in (c.expected[~c.unexpected], c.got[~c.undefined & ~c.missing])
    ]
    numbers = [x for x in numbers if x.size] or [np.zeros(1)]
    low, high = min(float(x.min()) for x in numbers), max(float(x.max()) for x in numbers)
    widest = 84 if max(c.size for c, _ in shown) <= 128 else 24
    shapes = [c.differs.shape for c, _ in shown for _ in range(3)]
    across = grids.columns_for(shapes, width, height - 22, [3, 1, len(shapes)], widest)
    room = width / across, (height - 22) / ceil(len(shapes) / across)
    for k, (output, names) in enumerate(shown):
        stride = grids.period(output.differs) if output.differs.ndim == 1 else 1
        grid = grids.fit(
            output.differs.shape, room[0] - 12, room[1] - 20, output.differs, stride, widest
        )
        here = (
            chosen
            and chosen[0] in names
            and (names.index(chosen[0]) if len(names) > 1 else chosen[1],)
        )
        for j, side in enumerate(("expected", "got", "difference")):
            row, column = divmod(3 * k + j, across)
            x, y = column * room[0], 22 + row * room[1]
            label = f"{output.name} {side}" if len(shown) > 1 and (j == 0 or across < 6) else side
            if j == 2 and grid.pooled > 1 and across < 6:
                label += f" (worst of each {grid.pooled})"
            scene.text(x, y + 8, label, room[0] - 6, colour="faint", size=11)
            if j < 2:
                _values(scene, grid, x, y + 18, output, side, low, high)
            else:
                _difference(scene, grid, x, y + 18, output)
            if here:
                grid.ring(scene, x, y + 18, grid.cells[grid.cells >= 0] == here[0], "ink", "chosen")
            grid.target(scene, x, y + 18, names)
    _head(scene, [c for c, _ in shown], low, high)
    return scene


def _shown(d: Diagnosis, buffer: str | None) -> list[tuple[Comparison, tuple[str, ...]]]:
    """At most two outputs, wrong ones first. Printed scalars share one row."""
    outputs = [x for x in d.outputs.values() if x.size]
    scalars = [
        x for x in outputs if x.size == 1 and d.base.plan.kind(x.name) != OutputKind.PARAMETER
    ]
    shown: list[tuple[Comparison, tuple[str, ...]]] = [(x, (x.name,)) for x in outputs]
    if len(scalars) > 1:
        columns = ([getattr(x, f.name).ravel() for x in scalars] for f in fields(Comparison)[1:])
        joined = Comparison(
            f"{scalars[0].name} to {scalars[-1].name}", *map(np.concatenate, columns)
        )
        names = tuple(x.name for x in scalars)
        shown = [(joined, names), *(x for x in shown if x[0].name not in names)]
    shown.sort(key=lambda x: not x[0].wrong)
    return (
        shown[:2]
        if any(buffer in names for _, names in shown[:2])
        else [x for x in shown if buffer in x[1]] or shown[:2]
    )


def _head(scene: Scene, outputs: list[Comparison], low: float, high: float) -> None:
    def anywhere(masks: list[Array]) -> bool:
        return any(mask.any() for mask in masks)

    nans = [np.isnan(x.astype("f8")) & ~c.undefined for c in outputs for x in (c.expected, c.got)]
    entries = [
        (
            ("undefined", "undefined", "slash"),
            anywhere([c.undefined | c.unexpected for c in outputs]),
        ),
        (("NaN", "nan", "equals"), anywhere(nans)),
        (("right", "empty", ""), True),
        (("wrong", "wrong", "cross"), any(c.wrong for c in outputs)),
    ]
    x = scene.legend(10, [entry for entry, used in entries if used]) - 4
    if low < high:
        x -= (
            scene.text(x, 10, f"{high:.4g}", colour="faint", size=11, anchor="end")
            + 4
            + 2 * len(_RAMP)
        )
        for k, colour in enumerate(_RAMP):
            scene.add("box", [x + 2 * k, 5, 2.4, 10], colour)
        x -= scene.text(x - 4, 10, f"{low:.4g}", colour="faint", size=11, anchor="end") + 14
    wrong, size = sum(c.wrong for c in outputs), sum(c.size for c in outputs)
    finding = f"{wrong} of {size} differ{'s' * (wrong == 1)}" if wrong else "no cell differs"
    scene.title(f"{' and '.join(c.name for c in outputs)}: {finding}", x)


def _values(
    scene: Scene,
    grid: Grid,
    x: float,
    y: float,
    output: Comparison,
    side: str,
    low: float,
    high: float,
) -> None:
    values = grid.pick(getattr(output, side))
    stale = grid.pick(output.undefined if side == "got" else output.unexpected)
    absent = grid.pick(output.missing) & (side == "got")
    wide = values.astype("f8")
    nan = np.isnan(wide) & ~stale & ~absent
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num((wide / 2 - low / 2) / (high / 2 - low / 2 or 1))
    levels = np.where(stale | nan | absent, -1, (scaled.clip(0, 1) * (len(_RAMP) - 1)).round())
    labels = _labels(grid, values, stale | absent)
    for level in np.unique(levels[levels >= 0]):
        grid.paint(scene, x, y, levels == level, _RAMP[int(level)], role=side)
    grid.paint(scene, x, y, stale & ~absent, "undefined", "slash", "undefined")
    grid.paint(scene, x, y, nan, "nan", "" if labels else "equals", "nan")
    grid.ring(scene, x, y, nan & (grid.dy >= 6.5), "rule", "nan edge")
    grid.ring(scene, x, y, absent, "rule", "missing")
    if grid.dx > 34 and grid.dy >= 13:
        _write(scene, grid, x, y, ["none" * bool(k) for k in absent], ["empty"] * len(absent))
    colours = ["nan" if level < 0 else _RAMP[int(level)] for level in levels] if labels else []
    _write(scene, grid, x, y, labels, colours)


def _difference(scene: Scene, grid: Grid, x: float, y: float, output: Comparison) -> None:
    wrong = grid.pick(output.differs)
    with np.errstate(all="ignore"):
        gap = grid.pick(output.got).astype("f8") - grid.pick(output.expected).astype("f8")
    known = wrong & np.isfinite(gap) & (gap != 0)
    for mask in (output.undefined, output.missing, output.unexpected):
        known &= ~grid.pick(mask)
    labels = _labels(
        grid, gap.astype("f4") if abs(gap[known]).max(initial=0) < 1e30 else gap, ~known, "+"
    )
    known &= bool(labels)
    grid.paint(scene, x, y, ~wrong, "empty", role="right")
    grid.paint(scene, x, y, wrong & ~known, "wrong", "cross", "wrong")
    grid.paint(scene, x, y, known, "wrong", role="wrong")
    _write(scene, grid, x, y, labels, ["wrong"] * len(labels))
    grid.spotlight(scene, x, y, wrong)


def _labels(grid: Grid, values: Array, hidden: Array, sign: str = "") -> list[str]:
    """Each cell's number, as exactly as fits; none if one does not fit at all."""
    if grid.dy < 13 or grid.pooled > 1:
        return []
    room, labels = int((grid.dx - 4) / 6.4), []
    for value, hide in zip(values, hidden, strict=True):
        texts = [sign * bool(value > 0) + show(value).replace("nan", "NaN")]
        if values.dtype.kind == "f":
            texts += [f"{value:{sign}.{digits}g}" for digits in (5, 4, 3, 2)]
        fitting = [text for text in texts if len(text) <= room]
        if not hide and not fitting:
            return []
        labels.append("" if hide else fitting[0])
    return labels


def _write(
    scene: Scene, grid: Grid, x: float, y: float, labels: list[str], under: list[str]
) -> None:
    for (left, top), label, colour in zip(grid.corners(x, y), labels, under, strict=False):
        middle = left + grid.dx / 2 - 1, top + grid.dy / 2 - 1
        scene.text(*middle, label, colour=on(colour), size=10.5, anchor="middle", mono=True)
