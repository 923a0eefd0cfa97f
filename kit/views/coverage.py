"""A grid for each buffer: what has happened to each cell by a given time."""

from math import ceil, prod

import numpy as np

from kit.diagnosis.history import History
from kit.views import grids
from kit.views.scene import WIDTH, Scene, Target
from kit.views.timeline import Kind, State, Timeline, drawn_shape, timeline

STYLES = {
    State.UNWRITTEN: ("unwritten", "empty", ""),
    State.INPUT: ("unread input", "input", ""),
    State.READ: ("read", "read", "dot"),
    State.WRITTEN: ("written once", "write", ""),
    State.REWRITTEN: ("rewritten", "rewrite", "equals"),
    State.FREED: ("freed", "freed", "slash"),
    State.EARLY: ("read too early", "wrong", "cross"),
    State.AFTER_FREE: ("used after free", "wrong", "cross"),
    State.RACE: ("raced", "wrong", "cross"),
    State.OUTSIDE: ("past the end", "wrong", "bang"),
}


def coverage(history: History, names: list[str], time: int, height: float = 210) -> Scene:
    scene, lines = Scene(height), [timeline(history, name) for name in names]
    found = [line.states(time) for line in lines]
    shapes = [
        _with_margins(drawn_shape(x, life), len(codes))
        for x, (life, _, codes) in zip(lines, found, strict=True)
    ]
    across = grids.columns_for(shapes, WIDTH, height - 42, range(1, len(names) + 1))
    room = WIDTH / across, (height - 42) / ceil(len(names) / across)
    used: set[int] = set()
    for k, (line, (life, before, codes), shape) in enumerate(
        zip(lines, found, shapes, strict=True)
    ):
        x, y = k % across * room[0], 22 + k // across * room[1]
        size = prod(drawn_shape(line, life))
        label = "×".join(map(str, life.block.shape)) or "1"
        label += (
            ", not yet allocated"
            if time < life.born and life.block.kind in ("heap", "scoped")
            else ""
        )
        left = scene.text(x, y + 8, line.name, room[0] - 12, size=11, bold=True) + 5
        scene.text(x + left, y + 8, label, room[0] - 12 - left, colour="faint", size=11)
        grid = grids.fit(shape, room[0] - 12, room[1] - 20, codes, _stride(line))
        drawn, own = grid.pick(codes), grid.cells[grid.cells >= 0] - before
        inside = (own >= 0) & (own < size)
        grid.ring(
            scene,
            x,
            y + 18,
            ~inside & (drawn != State.OUTSIDE) & (grid.dy >= 6.5),
            "band",
            "margin",
        )
        for state in np.unique(drawn):
            mask = (drawn == state) & (inside | (state == State.OUTSIDE))
            text, colour, glyph = STYLES[state]
            grid.paint(scene, x, y + 18, mask, colour, glyph, f"{line.name} {text}")
            used |= {int(state)} if mask.any() else set()
        grid.spotlight(scene, x, y + 18, drawn >= State.EARLY)
        if (j := int(np.searchsorted(line.times, time))) < len(line.times) and line.times[
            j
        ] == time:
            grid.ring(scene, x, y + 18, own == line.cells[j], "ink", "now")
        cells = np.where((grid.cells < 0) | (grid.cells - before >= size), -1, grid.cells - before)
        scene.items.append(
            Target(np.array([x, y + 18, grid.width, grid.height]), cells, (line.name,))
        )
    scene.legend(height - 9, [style for state, style in STYLES.items() if state in used])
    counts = np.bincount(found[0][2], minlength=len(State))
    worst = max(State(int(k)) for k in np.flatnonzero(counts))
    worst = State.WRITTEN if worst == State.REWRITTEN else worst
    count = counts[worst] + counts[State.REWRITTEN] * (worst == State.WRITTEN)
    verb = {State.OUTSIDE: "reached past the end", State.WRITTEN: "written", State.INPUT: "unread"}
    cells_of = f"{count} cell{'s' * int(count != 1)} of {names[0]}"
    scene.title(f"At time {time}: {cells_of} {verb.get(worst, STYLES[worst][0])}")
    return scene


def _with_margins(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    return (size // int(np.prod(shape[1:])), *shape[1:]) if shape and all(shape) else (size,)


def _stride(line: Timeline) -> int:
    """The usual step between one write and the next."""
    if "stride" not in line.cache:
        steps = abs(np.diff(line.cells[:8192][line.kinds[:8192] == Kind.WRITE]))
        steps = steps[(steps > 0) & (steps <= 256)]
        line.cache["stride"] = int(np.bincount(steps).argmax()) if len(steps) else 1
    return int(line.cache["stride"])
