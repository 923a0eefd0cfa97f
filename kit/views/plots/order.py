"""The order in which a nest visits its points, its tiles, and the dependences that it reverses."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from kit.text.places import after
from kit.views.draw.scene import Scene
from kit.views.plots.iterations import RowPerNest, TwoLoops, Window
from kit.views.plots.visits import AFTER, BEFORE, SOURCE, Point, Visits
from kit.words import counted, listed

_TOP = 16  # pixels for a panel's heading
_WIDEST_PITCH = 54
_SMALLEST_NUMBERED = 17  # pixels from one point to the next
_SHADES = 24
_FIRST_SHADE = np.array([0xDC, 0xEE, 0xFA])
_LAST_SHADE = np.array([0x00, 0x5A, 0x9C])


def order(
    window: Window, step: str | None, size: tuple[float, float], blamed: bool, remark: str = ""
) -> Scene:
    """Draws the order after a step beside the order before it. `step` is None for the source.

    Unless `blamed`, it leaves the reversed dependences for the reader to find.
    """
    width, height = size
    rows, columns = window.shape
    pitch = np.minimum(_WIDEST_PITCH, [(width / 2 - 16) / columns, (height - 36) / rows])
    arrows = window.arrows if blamed else set()
    erased = window.erased if blamed else set()
    has_dots = bool(pitch.min() >= _SMALLEST_NUMBERED or arrows)
    pitch = np.minimum(pitch, pitch.min() * (1 if has_dots else 4))

    scene = Scene(0, width, title=_title(window, step, blamed))
    source, before, last = (window.visits[stage] for stage in (SOURCE, BEFORE, AFTER))
    panels = [("source", source)]
    if before.path != source.path and before != last and not arrows:
        panels = [("before this step", before)]
    if step:
        panels.append(("after this step", last))  # the title names it
    for number, (heading, visits) in enumerate(panels):
        panel = Scene(0, width / 2)
        if has_dots and number:
            _draw_path(panel, visits.path, arrows, erased, pitch)
        elif has_dots:
            _draw_path(panel, visits.path, set(), set(), pitch)
        else:
            _draw_shades(panel, visits.path, pitch)
        _draw_edges(panel, visits, pitch)
        if number:
            _draw_repeats(panel, window.repeated, pitch)
        scene.label(number * width / 2, 6, heading, width / 2 - 10)
        scene.place(panel, number * width / 2, _TOP)
    shown = [visits for _, visits in panels]
    key = " ".join([*_key(window, shown, has_dots, bool(arrows)), remark])
    scene.height = scene.paragraph(_TOP + rows * pitch[1] + 4, key, colour="faint", size=11)
    return scene


def _title(window: Window, step: str | None, blamed: bool) -> str:
    if not step:
        return "The source's order"
    title = f"The order {after(step)}"
    if not blamed or window.reversed_count is None:
        return title
    count = (
        counted(window.reversed_count, "dependence") if window.reversed_count else "no dependence"
    )
    return f"{title} reverses {count}{'' if window.saw_all else ' in this window'}"


def _key(window: Window, shown: list[Visits], has_dots: bool, has_arrows: bool) -> Iterator[str]:
    """Yields the sentences that say how to read the picture."""
    match window.axes:
        case TwoLoops(down, across, []):
            yield f"{down} down, {across} across."
        case TwoLoops(down, across, buffers):
            yield f"{down} down, {across} across, in the loops that store to {listed(buffers)}."
        case RowPerNest(buffers) if len(buffers) > 1:
            yield f"From the top, the rows are the loops that store to {listed(buffers)}."
        case RowPerNest():
            yield "The iterations of the source's loop go across."
    if window.span and isinstance(window.axes, TwoLoops):
        yield "The points are spread over the first {:,} × {:,} iterations.".format(*window.span)
    elif window.span:
        yield f"A row is spread over its first {window.span[1]:,} stores, or all if it has fewer."
    elif window.is_part:
        yield "A window of the first {} × {} iterations is drawn.".format(*window.shape)
    if window.pins_loops:
        yield "The other loops stay at one iteration."
    before, last = window.visits[BEFORE], window.visits[AFTER]
    if len(shown) > 1 and before.path == last.path != window.visits[SOURCE].path:
        yield "This step keeps the order that earlier steps made."
    if has_dots and (window.span or window.is_part):
        yield "The numbers count only the points that are drawn."
    if not has_dots:
        yield "Pale runs first, and deep blue last."
    if any(visits.edges for visits in shown):
        yield "Straight lines are the edges of tiles."
    if window.repeated and len(shown) > 1:
        yield "A framed iteration runs more than once, and its first run is drawn."
    if has_arrows:
        yield "An arrow's tail must run first."
    if has_arrows and window.erased:
        yield "An orange dot is an update that a late init erases."
    if len(shown[-1].path) < len(window.visits[SOURCE].path):
        yield "A gap is an iteration that was not found in this stage."


def _centre(point: Point, pitch: np.ndarray) -> np.ndarray:
    """Returns the x and the y of a point. `pitch` is the distance to the next one in each."""
    row, column = point
    return np.asarray((np.array([column, row]) + 0.5) * pitch)


def _draw_path(
    scene: Scene,
    path: list[Point],
    arrows: set[tuple[Point, Point]],
    erased: set[Point],
    pitch: np.ndarray,
) -> None:
    """Draws numbered points, the line that visits them, and the reversed dependences.

    The `erased` points are orange. Each is also an arrow's head, for those who miss the colour.
    """
    centres = [_centre(point, pitch) for point in path]
    scene.add("line", [(*a, *b) for a, b in pairwise(centres)], "rule", 1.5, "path")
    is_numbered = pitch[0] >= _SMALLEST_NUMBERED
    radius = min(11, pitch[0] * (0.4 if is_numbered else 0.25))
    for tail, head in sorted(arrows):
        _draw_arrow(scene, _centre(tail, pitch), _centre(head, pitch), radius)
    scene.add("dot", [(*centre, radius) for centre in centres], "write", role="point")
    lost = [(*_centre(point, pitch), radius) for point in sorted(erased)]
    scene.add("dot", lost, "wrong", role="erased")
    if is_numbered:
        for number, (x, y) in enumerate(centres, 1):
            size = min(11, radius * (1.15 if number < 100 else 0.9))
            scene.text(x, y, str(number), colour="paper", size=size, anchor="middle")


def _draw_shades(scene: Scene, path: list[Point], pitch: np.ndarray) -> None:
    """Draws points that are too close for numbers as boxes, each shaded by when it is visited."""
    corners = np.array(path, float).reshape(-1, 2)[:, ::-1] * pitch
    boxes = np.c_[corners, np.tile(pitch + 0.4, (len(path), 1))]  # they overlap, to leave no seam
    for number, own in enumerate(np.array_split(boxes, min(_SHADES, max(1, len(path))))):
        share = number / max(1, min(_SHADES, len(path)) - 1)
        shade = _FIRST_SHADE + share * (_LAST_SHADE - _FIRST_SHADE)
        scene.add("box", own, "#" + shade.astype("u1").tobytes().hex(), role="point")


def _draw_edges(scene: Scene, visits: Visits, pitch: np.ndarray) -> None:
    """Draws a line between neighbours in different tiles. That of the outermost tiles is thick."""
    for is_outermost, width in ((False, 0.7), (True, 1.6)):
        lines = []
        for ((near_row, _), (row, column)), level in visits.edges.items():
            if (level == 0) == is_outermost:
                end = (column, row + 1) if near_row == row else (column + 1, row)
                lines.append([*(pitch * (column, row)), *(pitch * end)])
        scene.add("line", lines, "ink", width, "tile edge")


def _draw_repeats(scene: Scene, points: set[Point], pitch: np.ndarray) -> None:
    """Draws a frame around each point that is computed more than once."""
    side = np.minimum(pitch * 0.9, 28)
    frames = [(*(_centre(point, pitch) - side / 2), *side) for point in sorted(points)]
    scene.add("frame", frames, "read", 1.4, "repeated")


def _draw_arrow(scene: Scene, start: np.ndarray, end: np.ndarray, clearance: float) -> None:
    """Draws an arrow that is bent a little, so that it does not hide the points in between."""
    along = end - start
    side = np.array([along[1], -along[0]]) / np.hypot(*along)
    t = np.linspace(0, 1, 60)[:, None]
    curve = start + t * along + side * np.sin(np.pi * t) * min(16, np.hypot(*along) / 6)
    curve = curve[np.hypot(*(curve - end).T) > clearance + 1]
    if len(curve) < 3:  # the points are too close together for an arrow
        return
    scene.add("line", np.c_[curve[:-1], curve[1:]], "wrong", 1.8)
    back = curve[-3] - curve[-1]
    back *= 7 / np.hypot(*back)
    wings = [curve[-1] + back + sign * 0.55 * np.array([back[1], -back[0]]) for sign in (1, -1)]
    scene.add("line", [(*curve[-1], *wings[0])], "wrong", 1.8, "reversed")
    scene.add("line", [(*curve[-1], *wings[1])], "wrong", 1.8)
