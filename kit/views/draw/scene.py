"""A picture as plain shapes in pixels. svg.py and figures.py draw the same scene."""

import textwrap
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kit.nest.language import Array

WIDTH = 720  # of a figure
MARGIN = 10  # around a figure
PANE = 372, 184  # the size of a picture in the explorer and on a page

# A colour has one meaning in every view. The hues are Okabe and Ito's, which survive colour
# blindness. Each has a value for light and for dark backgrounds.
COLOURS = {
    "paper": ("#ffffff", "#111111"),
    "ink": ("#1c1f24", "#e8eaed"),
    "faint": ("#646b75", "#a3a9b3"),
    "rule": ("#c9ced6", "#4a4f57"),
    "band": ("#f3f4f6", "#1f2226"),
    "empty": ("#e2e4e8", "#363a40"),
    "input": ("#bfe6d9", "#1f4a3e"),
    "read": ("#009e73", "#17b88a"),
    "write": ("#0072b2", "#2b8fd0"),
    "rewrite": ("#7cc4ee", "#a5d8f7"),
    "wrong": ("#d55e00", "#f07a1e"),
    "undefined": ("#fbe0cb", "#59331a"),
    "nan": ("#1c1f24", "#000000"),
    "freed": ("#cc79a7", "#b8679a"),
    "changed": ("#fbf3ae", "#4a4416"),
}
THEMES = ("light", "dark")  # in the order of each colour's values

# The lines of each glyph, as (x1, y1, x2, y2) around its centre, in units of its radius.
_STROKES: dict[str, list[tuple[float, ...]]] = {
    "cross": [(-1, -1, 1, 1), (-1, 1, 1, -1)],
    "slash": [(-1, 1, 1, -1)],
    "equals": [(-1, -0.45, 1, -0.45), (-1, 0.45, 1, 0.45)],
    "bar": [(0, -1.6, 0, 1.6)],
    "dashes": [(0, -1.8, 0, -0.5), (0, 0.5, 0, 1.8)],
    "bang": [(0, -1.2, 0, 0.4), (0, 0.85, 0, 1.25)],
}


@dataclass(frozen=True)
class Text:
    """One line of text."""

    at: Array  # x, and y of the line's middle
    text: str
    colour: str = "ink"
    size: float = 12
    anchor: str = "start"  # start, middle or end
    bold: bool = False
    mono: bool = False
    whole: str = ""  # the full text, if `text` had to be cut


@dataclass(frozen=True)
class Shapes:
    """Many shapes of one kind, with a row of `at` for each.

    A "box" or a "frame" is (x, y, width, height), a "dot" is (x, y, radius), and a "line" is
    (x1, y1, x2, y2).
    """

    kind: str
    at: Array
    colour: str
    width: float = 1
    role: str = ""  # what they stand for


@dataclass(frozen=True)
class Target:
    """A grid of cells that can be pointed at."""

    at: Array  # x, y, width, height
    cells: Array  # the flat number of the cell at each row and column; negative in a gap
    names: tuple[str, ...]  # the buffer; or, for a row of scalars, each of them


@dataclass
class Scene:
    """A picture: text, shapes and targets, in the order in which they are painted."""

    height: float
    width: float = WIDTH
    items: list[Text | Shapes | Target] = field(default_factory=list)
    title: str = ""  # `titled` draws it; a page sets it as text, which can wrap

    def text(self, x: float, y: float, text: str, room: float = 1e9, **style: Any) -> float:
        """Adds text, cut to fit `room`, and returns its width."""
        item = Text(np.array([x, y]), text, **style)
        width = measure(text, item.size, item.bold, item.mono)
        if width > room:
            style_of_item = item.size, item.bold, item.mono
            kept = _fitting(text, room - measure("…", *style_of_item), *style_of_item)
            item = replace(item, text=text[:kept] + "…", whole=text)
        nothing_fits = item.text != text and not item.text.strip("…")
        if text and not nothing_fits:
            self.items.append(item)
        return min(width, room)

    def label(self, x: float, y: float, text: str, room: float = 1e9, **style: Any) -> float:
        """Adds small faint text, as on an axis, and returns its width."""
        return self.text(x, y, text, room, **{"colour": "faint", "size": 11} | style)

    def paragraph(self, y: float, text: str, size: float = 12, **style: Any) -> float:
        """Adds wrapped text, and returns the y below it."""
        letter_width = measure(text, size, style.get("bold", False)) / max(1, len(text))
        for line in textwrap.wrap(text, int(0.97 * self.width / max(letter_width, 1))):
            self.text(0, y + 0.7 * size, line, size=size, **style)
            y += 1.4 * size
        return y

    def add(self, kind: str, at: Any, colour: str, width: float = 1, role: str = "") -> None:
        """Adds shapes of one kind. `Shapes` says what `at` holds."""
        rows = np.asarray(at, float).reshape(-1, 3 if kind == "dot" else 4)
        if len(rows):
            self.items.append(Shapes(kind, rows, colour, width, role))

    def marks(self, glyph: str, x: Any, y: Any, radius: float, colour: str, role: str = "") -> None:
        """Adds a glyph centred on each point. A glyph is the cue for those who miss the colour."""
        x, y = np.broadcast_arrays(np.atleast_1d(x), np.atleast_1d(y))
        radii = np.full(x.shape, radius)
        if glyph == "dot":
            self.add("dot", np.c_[x, y, radii], colour, role=role)
        elif glyph == "square":
            self.add("box", np.c_[x - radius, y - radius, 2 * radii, 2 * radii], colour, role=role)
        elif glyph:
            lines = [
                np.c_[x + x1 * radius, y + y1 * radius, x + x2 * radius, y + y2 * radius]
                for x1, y1, x2, y2 in _STROKES[glyph]
            ]
            self.add("line", np.vstack(lines), colour, min(1.7, max(1, radius / 2.2)), role)

    def legend(
        self, y: float, entries: Iterable[tuple[str, str, str]], tiles: bool = True, x: float = 0
    ) -> float:
        """Adds labels, colours and glyphs in as many rows as they need. Returns the y below."""
        for label, colour, glyph in entries:
            width = 15 + measure(label, 11)
            if x and x + width > self.width:
                x, y = 0, y + 15
            if tiles:
                self.add("box", [x, y + 2, 11, 11], colour)
                if colour == "paper":  # or it could not be seen
                    self.add("frame", [x + 0.5, y + 2.5, 10, 10], "rule", 1)
                self.marks(glyph, x + 5.5, y + 7.5, 2.4, readable_on(colour))
            else:
                self.marks(glyph, x + 5.5, y + 7.5, 3.2, colour)
            self.label(x + 15, y + 7.5, label)
            x += width + 10
        return y + 15

    def place(self, other: "Scene", x: float, y: float) -> None:
        """Adds all of another scene, with its top left corner at (x, y)."""
        for item in other.items:
            at = item.at.astype(float)
            at[..., :2] += (x, y)
            if isinstance(item, Shapes) and item.kind == "line":
                at[..., 2:] += (x, y)
            self.items.append(replace(item, at=at))

    @property
    def words(self) -> str:
        """All the text in the scene, one item to a line."""
        return "\n".join(item.text for item in self.items if isinstance(item, Text))

    @property
    def targets(self) -> list[Target]:
        return [item for item in self.items if isinstance(item, Target)]

    def count(self, role: str) -> int:
        """Returns how many shapes have this role."""
        return sum(len(x.at) for x in self.items if isinstance(x, Shapes) and x.role == role)


def measure(text: str, size: float, bold: bool = False, mono: bool = False) -> float:
    """Estimates the width of a text in DejaVu, matplotlib's font. Browsers' fonts are narrower."""
    if mono:  # at a low resolution, each letter is rounded to whole pixels
        return max(0.62 * size, round(0.602 * size)) * len(text)
    thin = sum(letter in " iljtf.,:;'[]()r" for letter in text)
    wide = sum(letter in "mwMW" for letter in text)
    return size * (0.63 * len(text) - 0.29 * thin + 0.3 * wide) * (1.12 if bold else 1)


def _fitting(text: str, room: float, size: float, bold: bool, mono: bool) -> int:
    """Returns how many of a text's first letters fit in `room`."""
    lengths = range(1, len(text) + 1)
    return bisect_right(lengths, room, key=lambda x: measure(text[:x], size, bold, mono))


def wrapped(
    text: str, room: float, size: float, bold: bool = False, mono: bool = False
) -> list[str]:
    """Returns a text as lines that fit in `room`. It breaks them at spaces where it can."""
    lines = []
    while (kept := max(1, _fitting(text, room, size, bold, mono))) < len(text):
        space = text.rfind(" ", 1, kept + 1)
        end = space if space > 0 else kept
        lines.append(text[:end])
        text = text[end:].lstrip()
    return [*lines, text]


def readable_on(colour: str) -> str:
    """Returns a colour that can be read on top of `colour`."""
    if colour.startswith("#"):
        red, green, blue = bytes.fromhex(colour[1:])
        lightness = sum([0.3 * red, 0.6 * green, 0.1 * blue])
        return "#1c1f24" if lightness > 140 else "#ffffff"
    return {
        "rewrite": "#1c1f24",
        "nan": "#ffffff",
        "undefined": "wrong",
        "empty": "faint",
        "input": "ink",
    }.get(colour, "paper")


def message(text: str, width: float = WIDTH) -> Scene:
    """Returns a scene with only a sentence in it, for when there is nothing to draw."""
    scene = Scene(0, width)
    scene.height = scene.paragraph(4, text, colour="faint") + 4
    return scene


def titled(scene: Scene) -> Scene:
    """Returns the scene with its title drawn above it."""
    if not scene.title:
        return scene
    whole = Scene(0, scene.width)
    top = whole.paragraph(0, scene.title, size=13, bold=True) + 3
    whole.place(scene, 0, top)
    whole.height = top + scene.height
    return whole


def stack(scenes: Iterable[Scene], gap: float = 14) -> Scene:
    """Returns the scenes one below the other, each under its title."""
    whole = Scene(-gap)
    for scene in map(titled, scenes):
        whole.place(scene, 0, whole.height + gap)
        whole.height += gap + scene.height
    return whole
