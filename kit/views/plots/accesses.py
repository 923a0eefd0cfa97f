"""One buffer's accesses: time across, cells down, and each allocation's life as a band."""

from math import ceil

import numpy as np

from kit.model.location import Location
from kit.nest.language import Array
from kit.trace.record import cell_index
from kit.views.draw.scene import WIDTH, Scene, message
from kit.views.plots.timeline import STATE_AFTER_FAULT, Kind, Timeline

_STYLES = {  # a label, a colour and a glyph
    Kind.WRITE: ("write", "write", "square"),
    Kind.READ: ("read", "read", "dot"),
    Kind.EARLY: ("read before write", "wrong", "cross"),
    Kind.FREED: ("after free", "wrong", "cross"),
    Kind.OUTSIDE: ("outside", "wrong", "cross"),
    Kind.RACE: ("race", "wrong", "cross"),
}
_FINDINGS = {  # the most serious first
    Kind.OUTSIDE: "{n} of {all} accesses fall outside {name}",
    Kind.FREED: "{n} of {all} accesses come after {name} is freed",
    Kind.RACE: "Parallel iterations race on {name}",
    Kind.EARLY: "{n} reads of {name} come before their cell is written",
}
_LEFT = 40  # pixels for the cells' indices
_FOOT = 34  # pixels for the axis label and the legend
_MANY = 400  # accesses; beyond this, a plot gets a close-up
_TOO_MANY = 8192  # accesses; beyond this, the marks would merge into one slab
_WINDOW = 384  # accesses that are drawn of so many; from here on, their marks overlap
_CLOSE_UP_CELLS = 24
_CLOSE_UP_ACCESSES = 64


def accesses(timeline: Timeline, time: int | None) -> Scene:
    """Draws the accesses for a figure, with a close-up beside them if they are crowded.

    A cursor marks the `time`. Without one it marks the last fault, if there is any.
    """
    faults = timeline.times[timeline.kinds >= Kind.EARLY]
    legend = "" if time is None else f"time {time:,}"
    if time is None and len(faults):
        time = int(faults[-1])
        legend = "the last fault"
    width = 0.56 * WIDTH if crowded(timeline) else WIDTH
    scene = whole(timeline, (width, 180), legend, time or 0)
    if time is not None and len(timeline.times):
        x = cursor(timeline, time, width, around=time)
        assert x is not None  # the window is around it
        _draw_cursor(scene, x, 180 - _FOOT)
    if crowded(timeline):
        scene.place(close_up(timeline, time, (WIDTH - width - 6, 180)), width + 6, 0)
    scene.width = WIDTH
    return scene


def _drawn(timeline: Timeline, around: int) -> range:
    """Returns which accesses `whole` draws. Of very many, that is the window with a time in it.

    If one of them is a fault, all are drawn, so that no fault is hidden.
    """
    count = len(timeline.times)
    if "has fault" not in timeline.cache:
        timeline.cache["has fault"] = bool((timeline.kinds >= Kind.EARLY).any())
    if count <= _TOO_MANY or timeline.cache["has fault"]:
        return range(count)
    now = max(0, int(np.searchsorted(timeline.times, around, "right")) - 1)
    start = min(now - now % _WINDOW, count - _WINDOW)
    return range(start, start + _WINDOW)


def _draw_cursor(scene: Scene, x: float, height: float) -> None:
    """Draws the line that marks a time. It is dashed, since a solid one is a barrier elsewhere."""
    scene.add("line", [(x, y, x, y + 3) for y in np.arange(-2, height, 6)], "ink", role="now")


def crowded(timeline: Timeline) -> bool:
    """Whether there are too many accesses or cells to tell them apart."""
    count = len(timeline.times)
    return count > _MANY or (count > 0 and _cell_count(timeline) > 48)


def cursor(timeline: Timeline, time: int, width: float, around: int = 0) -> float | None:
    """Returns the x of a time in the plot that `whole` draws, or None if that is past a window."""
    drawn = _drawn(timeline, around)
    done = int(np.searchsorted(timeline.times, time, "right"))
    if done > drawn.stop:
        return None
    fraction = max(0, done - drawn.start - 0.5) / max(1, len(drawn))
    return round(_LEFT + fraction * (width - _LEFT), 1)


def whole(
    timeline: Timeline,
    size: tuple[float, float],
    cursor_name: str = "the time slider",
    around: int = 0,
) -> Scene:
    """Draws every access to the buffer, or of very many a window that has the time `around`.

    The caller draws the cursor, and the legend calls it `cursor_name`.
    """
    if not len(timeline.times):
        return message(f"Nothing reads or writes {timeline.name}.", size[0])
    width, height = size[0] - _LEFT, size[1]
    counts = np.bincount(timeline.kinds, minlength=len(Kind))
    scene = Scene(0, size[0], title=_title(timeline.name, counts))
    legend = [_STYLES[kind] for kind in Kind if counts[kind]]
    if cursor_name:
        legend.append((cursor_name, "ink", "dashes"))
    scene.height = scene.legend(height - 15, legend, tiles=False)
    cell_count = _cell_count(timeline)
    reach = max(2, cell_count // 2)  # how far outside the buffer the plot may go
    low = max(min(0, int(timeline.cells.min())), -reach)
    high = min(max(cell_count - 1, int(timeline.cells.max())), cell_count - 1 + reach)
    axis = f"accesses of {timeline.name}, in order →"
    drawn = _drawn(timeline, around)
    picked = slice(drawn.start, drawn.stop)
    if len(drawn) < len(timeline.times):
        low, high = int(timeline.cells[picked].min()), int(timeline.cells[picked].max())
        axis = f"accesses {drawn.start + 1:,} to {drawn.stop:,}, in order →"
        which = f"{len(drawn):,}" if drawn.start else f"the first {len(drawn):,}"
        scene.title += f". A window of {which} is drawn"
    plot = _plot(timeline, picked, low, high, width, height - _FOOT)
    plot.label(width / 2, plot.height + 11, axis, width, anchor="middle")
    scene.place(plot, _LEFT, 0)
    return scene


def close_up(timeline: Timeline, time: int | None, size: tuple[float, float]) -> Scene:
    """Draws a few cells around the current or the first one, so that each access can be seen."""
    width, height = size[0] - _LEFT, size[1] - _FOOT
    now = max(0, int(np.searchsorted(timeline.times, time or 0, "right")) - 1)
    cell_count = _cell_count(timeline)
    low = _window_start(int(timeline.cells[now]), _CLOSE_UP_CELLS, cell_count)
    high = min(cell_count, low + _CLOSE_UP_CELLS) - 1
    start = max(0, now - 200_000)
    near = timeline.cells[start : now + 200_000].clip(0, cell_count - 1)
    picked = start + np.flatnonzero((near >= low) & (near <= high))
    current = int(np.searchsorted(picked, now))
    first = _window_start(current, _CLOSE_UP_ACCESSES, len(picked))
    picked = picked[first : first + _CLOSE_UP_ACCESSES]
    plot = _plot(timeline, picked, low, high, width, height)
    plot.label(
        width / 2,
        height + 11,
        f"only the accesses to cells {low} to {high}",
        width,
        anchor="middle",
    )
    scene = Scene(
        size[1], size[0], title=f"The accesses of {timeline.name} around time {time or 0}"
    )
    if time is not None:
        _draw_cursor(plot, (current - first + 0.5) / max(1, len(picked)) * width, height)
        scene.legend(size[1] - 15, [(f"time {time:,}", "ink", "dashes")], tiles=False, x=_LEFT)
    scene.place(plot, _LEFT, 0)
    return scene


def _window_start(centre: int, length: int, total: int) -> int:
    """Returns where a window of `length` items starts, if it is centred as well as it can be."""
    return max(0, min(centre - length // 2, total - length))


def _cell_count(timeline: Timeline) -> int:
    last_life = timeline.life(int(timeline.times[-1]))
    return int(np.prod(timeline.drawn_shape(last_life)))


def _title(name: str, counts: Array) -> str:
    """Names the most serious kind of fault, or else counts the reads and writes."""
    for kind, text in _FINDINGS.items():
        if counts[kind]:
            return text.format(n=f"{counts[kind]:,}", all=f"{counts.sum():,}", name=name)

    def counted(kind: Kind, noun: str) -> str:
        return f"{counts[kind]:,} {noun}{'' if counts[kind] == 1 else 's'}"

    return f"{counted(Kind.WRITE, 'write')} and {counted(Kind.READ, 'read')} of {name}"


def _plot(
    timeline: Timeline, picked: slice | Array, low: int, high: int, width: float, height: float
) -> Scene:
    """Draws the `picked` accesses, with the cells from `low` to `high` going down."""
    scene = Scene(height, width)
    times = timeline.times[picked]
    head = 13 if _has_lives(timeline) else 0
    dx = width / max(1, len(times))
    dy = (height - head - 4) / (high - low + 1)

    def y_of(cell: Array | float) -> Array:
        return np.asarray(head + 2 + (cell - low + 0.5) * dy)

    if len(times) and _has_lives(timeline):
        _draw_lives(scene, timeline, times, dx)
    cell_count = _cell_count(timeline)
    if high >= cell_count:
        end = float(y_of(cell_count - 0.5))
        colour = "wrong" if Kind.OUTSIDE in timeline.kinds else "faint"
        scene.add("line", [0, end, width, end], colour, role="end")
        scene.text(4, end + 8, f"past the end of {timeline.name}", colour=colour, size=10)
    scene.add("frame", [0, 0, width, height], "rule")
    shape = timeline.drawn_shape(timeline.life(int(times[-1]))) if len(times) else ()
    step = max(1, int(2 ** np.ceil(np.log2(20 / dy))))
    for cell in range(ceil(max(low, 0) / step) * step, high + 1, step):
        scene.label(-4, float(y_of(cell)), _tick_label(shape, cell), size=9.5, anchor="end")
    smallest = 1.0 if len(times) >= _WINDOW else 2.2
    radius = float(np.clip(min(dy * 0.5, max(dx, 4) * 0.6), smallest, 4))
    x = (np.arange(len(times), dtype="f4") + 0.5) * np.float32(dx)
    y = y_of(timeline.cells[picked].clip(low, high).astype("f4"))
    _draw_marks(scene, x, y, timeline.kinds[picked], radius)
    return scene


def _tick_label(shape: tuple[int, ...], cell: int) -> str:
    """Returns a cell's index, such as "1,2". If that is too long, returns its flat number."""
    label = ",".join(map(str, cell_index(shape, cell))) or "0"
    return label if len(label) <= 6 else str(cell)


def _draw_marks(scene: Scene, x: Array, y: Array, kinds: Array, radius: float) -> None:
    """Draws a mark for each access. Marks that would fall on one spot are drawn once."""
    grain = 2 if len(kinds) < 20_000 else 3  # the size of a spot
    rows = int(scene.height // grain) + 2
    overlap = len(kinds) >= _WINDOW
    layers = [Kind.READ, *STATE_AFTER_FAULT, Kind.WRITE] if overlap else list(Kind)
    read_spots = np.zeros(0, int)
    for kind in layers:
        xs, ys = x[kinds == kind], y[kinds == kind]
        if overlap and (len(xs) > _MANY or kind in (Kind.READ, Kind.WRITE)):
            numbers = (xs / grain).astype("i4") * rows + (ys / grain).astype("i4")
            spots = np.flatnonzero(np.bincount(numbers))
            if kind == Kind.READ:
                read_spots = spots
            elif kind == Kind.WRITE:  # spots that have both are chequered, so that both show
                is_odd = (spots // rows + spots % rows) % 2 == 1
                spots = spots[~(is_odd & np.isin(spots, read_spots))]
            xs, ys = (spots // rows + 0.5) * grain, (spots % rows + 0.5) * grain
        label, colour, glyph = _STYLES[kind]
        if kind >= Kind.EARLY and len(xs) <= 12:  # a rare fault must not be missed
            scene.marks(glyph, xs, ys, max(radius, 3), colour, label)
        else:
            scene.marks("square" if radius <= 1.2 else glyph, xs, ys, radius, colour, label)


def _has_lives(timeline: Timeline) -> bool:
    """Whether the buffer is allocated more than once, or freed."""
    return len(timeline.births) > 1 or len(timeline.frees) > 0


def _draw_lives(scene: Scene, timeline: Timeline, times: Array, dx: float) -> None:
    """Draws a band for each allocation, and marks where it is freed."""
    first = max(0, int(np.searchsorted(timeline.births, times[0])) - 1)
    births = timeline.births[first : np.searchsorted(timeline.births, times[-1])]
    if len(births) > 100:
        scene.label(4, 8, f"allocated {len(births):,} times", size=10)
        return
    for number, born in enumerate(births, first):
        life = timeline.life(int(born))
        moments = [born, min(life.freed, life.ends), life.ends]
        start, freed, end = np.searchsorted(times, moments) * dx
        colour = "band" if number % 2 == 0 else "paper"
        scene.add("box", [start, 0, freed - start, scene.height], colour, role="life")
        scene.add("line", [start, 0, start, scene.height], "rule")
        loops = Location.at_time(timeline.trace, int(born)).loops
        label = "{} = {}".format(*loops[-1]) if loops else "allocated"
        if freed - start > 6 * len(label):
            scene.label(start + 4, 8, label, size=10)
        if life.freed < life.ends and end > freed:
            scene.add("box", [freed, 0, end - freed, 13], "freed", role="freed")
            scene.add("line", [freed, 0, freed, scene.height], "freed", 1.5)
            if end - freed > 34:
                scene.text(freed + 4, 6.5, "freed", colour="paper", size=10)
