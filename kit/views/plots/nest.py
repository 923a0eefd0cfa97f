"""A stage as nested boxes: loops with their kinds, statements, and allocations where they live."""

from dataclasses import replace

from kit.nest.printer import Row
from kit.views.draw.scene import WIDTH, Scene, measure, message, wrapped
from kit.views.plots.listing import Listing, has_body, remark

_LINE = 21  # pixels
_WRAPPED_LINE = 15  # pixels for each further line of a row
_INDENT = 14
_CODE_SIZES = (12, 11.5, 11, 10, 9.5)
_REMARK_SIZE = 10.5
_GLYPHS = {
    "output": ("dot", "read"),
    "store": ("square", "write"),
    "free": ("slash", "freed"),
    "alloc": ("square", "rule"),
}


def nest(listing: Listing, lit: int | None) -> Scene:
    """Draws the rows, with a frame around the one whose access has the key `lit`."""
    if not listing.rows:
        return message(listing.title)
    scene = Scene(0, title=listing.title)
    open_boxes: list[tuple[int, float]] = []  # the depth and the top of each
    y = 2.0
    for number, row in enumerate(listing.rows):
        y = _close_boxes(scene, open_boxes, row.depth, y)
        x = row.depth * _INDENT
        right = WIDTH - row.depth * 4
        drawn = _row(row, right - x, listing.faults[number])
        box = [x, y, right - x, drawn.height - 2]
        if has_body(row):
            open_boxes.append((row.depth, y))
        if number in listing.changed:
            scene.add("box", box, "changed", role="changed")
            scene.add("box", [x, y, 2.5, drawn.height - 2], "ink")
        elif has_body(row):
            scene.add("box", box, "band", role="band")
        scene.place(drawn, x, y)
        if lit in row.keys:
            scene.add("frame", box, "ink", 1.6, "lit")
        y += drawn.height
    scene.height = _close_boxes(scene, open_boxes, 0, y) + 4
    return scene


def _close_boxes(scene: Scene, open_boxes: list[tuple[int, float]], depth: int, y: float) -> float:
    """Draws and removes the open boxes of this depth or more. Returns the y below them."""
    while open_boxes and open_boxes[-1][0] >= depth:
        level, top = open_boxes.pop()
        y += 3
        frame = [level * _INDENT, top, WIDTH - level * (_INDENT + 4), y - top]
        scene.add("frame", frame, "rule", role="loop")
        y += 2
    return y


def _row(row: Row, width: float, fault: str) -> Scene:
    """Draws a row's glyph and code on the left, and its remark and fault on the right.

    It cuts nothing: what does not fit goes on further lines.
    """
    scene = Scene(0, width)
    y = _LINE / 2 - 1
    left = 8
    right = width - 6
    if row.kind in _GLYPHS:
        glyph, colour = _GLYPHS[row.kind]
        scene.marks(glyph, 10, y, 3.2, colour)
        left = 19
    if fault:
        text = f"× {fault}"
        right -= scene.text(right, y, text, colour="wrong", size=11, anchor="end", bold=True) + 10
    room = right - left
    said = remark(row)
    if row.kind == "store" and measure(row.text, 12, mono=True) + _room_for(said) > room:
        said = remark(replace(row, detail=""))  # the code itself names the buffers
    fitting = (x for x in _CODE_SIZES if measure(row.text, x, mono=True) + _room_for(said) <= room)
    size = next(fitting, _CODE_SIZES[-1])
    used = 0.0
    for number, line in enumerate(wrapped(row.text, room, size, mono=True)):
        y += _WRAPPED_LINE if number else 0
        used = scene.text(left, y, line, size=size, mono=True, bold=row.kind == "label")
        if row.kind == "gone":
            scene.add("line", [left - 2, y, left + used + 2, y], "faint", role="removed")
    if used + _room_for(said) > room:
        y += _WRAPPED_LINE
    scene.label(right, y, said, size=_REMARK_SIZE, anchor="end")
    scene.height = y + _LINE / 2 + 1
    return scene


def _room_for(said: str) -> float:
    """Returns the width of a remark, with the gap before it."""
    return measure(said, _REMARK_SIZE) + 12 if said else 0
