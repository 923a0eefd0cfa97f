"""Every view of a diagnosis by name, with a telling default for each choice."""

from dataclasses import dataclass, replace

import numpy as np

from kit.diagnosis import divergence, explain, stages, summary, why
from kit.diagnosis.diagnosis import Cell, Diagnosis
from kit.diagnosis.history import History, Side
from kit.diagnosis.stages import SOURCE
from kit.errors import KitError, unknown
from kit.evidence.records import Stage, Verdict
from kit.trace.record import cell_name
from kit.views import insets
from kit.views.accesses import accesses
from kit.views.coverage import coverage
from kit.views.nest import nest
from kit.views.order import order
from kit.views.result import result
from kit.views.scene import WIDTH, Scene, message, stack
from kit.views.story import story
from kit.views.timeline import Kind, buffers, timeline
from kit.words import show

VIEWS = ("overview", "result", "bytes", "sparsity", "why", "accesses", "coverage", "nest", "order")


@dataclass(frozen=True)
class Moment:
    """A stage, one of its buffers, and a time in its trace."""

    d: Diagnosis
    stage: Stage
    history: History | None
    names: list[str]  # the chosen buffer first
    time: int

    @staticmethod
    def of(
        d: Diagnosis,
        stage: Stage | None = None,
        buffer: str | None = None,
        time: int | None = None,
    ) -> "Moment":
        stage = stage or stages.focus(d)
        if not (history := stages.history(d, stage)):
            return Moment(d, stage, None, [], 0)
        blocks = {block.name: block for block in history.trace.blocks[1:]}
        mistake = explain.mistake(d)
        wanted = [buffer, mistake.buffer if mistake else None, *d.base.outputs]
        written = [name for name in buffers(history) if len(history.times(name, "write"))]
        names = [*(x for x in wanted if x in buffers(history)), *written[::-1], *buffers(history)]
        names = list(dict.fromkeys(filter(None, names))) or list(blocks)
        end = history.trace.duration
        if time is None and names:
            line = timeline(history, names[0])
            faults = line.times[line.kinds >= Kind.EARLY]
            time = int(faults[-1]) if len(faults) else end
        return Moment(d, stage, history, names, max(0, min(time or 0, end)))

    @property
    def first_fault(self) -> int | None:
        if not self.history:
            return None
        incidents = self.history.trace.faults or self.history.trace.incidents
        finding = explain.mistake(self.d) if self.stage == stages.focus(self.d) else None
        return incidents[0].time if incidents else (finding.time or None) if finding else None

    @property
    def caption(self) -> str:
        """What happens at this time."""
        if not self.history or not self.time:
            return "before anything has run"
        trace, kind = self.history.trace, self.history.trace.site_at(self.time).kind
        if kind in ("read", "write"):
            version = self.history.at(self.time)
            what = (
                f"{self.history.label(version)} = "
                f"{'undefined' if version.bad else show(version.value)}"
            )
        else:
            what = trace.blocks[self.history.rows["block"][self.time]].name
        verb = {"alloc": "allocate"}.get(kind, kind)
        return ", ".join(filter(None, [f"{verb} {what}", trace.where_at(self.time)]))

    def _untraced(self, height: float) -> Scene:
        problem = stages.recording(self.d, self.stage).problem or self.d.reason
        return message(problem or "This trace is too long to log, or touches no buffer.", height)

    def accesses(self) -> Scene:
        if not self.history or not self.names:
            return self._untraced(190)
        return accesses(self.history, self.names[0], self.time)

    def coverage(self, most: int = 8, height: float = 210) -> Scene:
        if not self.history or not self.names:
            return self._untraced(height)
        return coverage(self.history, self.names[:most], self.time, height)

    @property
    def before(self) -> Stage | None:
        every = stages.every(self.d)
        return every[every.index(self.stage) - 1] if self.stage != SOURCE else None

    def nest(self, lit: bool = True) -> Scene:
        before = stages.recording(self.d, self.before) if self.before else None
        return nest(stages.recording(self.d, self.stage), before, self.time if lit else None)

    def order(self) -> Scene:
        source = stages.history(self.d, SOURCE)
        return (
            order(source, self.history, self.stage.name)
            if source and self.history
            else self._untraced(40)
        )

    def _last_touch(self, cell: Cell) -> int:
        """The latest access to a cell in its buffer's current life; 0 for none."""
        assert self.history
        line = timeline(self.history, cell[0])
        span = slice(*np.searchsorted(line.times, [line.life(self.time).born, self.time + 1]))
        hits = line.times[span][line.cells[span] == cell[1]]
        return int(hits[-1]) if len(hits) else 0

    def describe(self, cell: Cell) -> str:
        """A cell's index, value and last writer, now."""
        assert self.history
        if not (time := self._last_touch(cell)):
            shape = timeline(self.history, cell[0]).life(self.time).block.shape
            return f"{cell_name(cell[0], shape, cell[1])}: not touched so far"
        version = self.history.at(time)
        text = (
            f"{self.history.label(version)} = {'undefined' if version.bad else show(version.value)}"
        )
        if not version.wrote:
            return f"{text}; nothing has written it"
        return (
            f"{text}; last written at "
            f"{self.history.trace.where_at(version.wrote) or f'time {version.wrote}'}"
        )

    def story(self, cell: Cell) -> tuple[Scene, int]:
        """The history of what a cell holds now, and the time of its latest access."""
        assert self.history
        if not (time := self._last_touch(cell)):
            return message(f"{self.describe(cell)}.", 40), self.time
        version, source = self.history.at(time), stages.history(self.d, SOURCE)
        label, ours = self.history.label(version), Side(self.history, version)
        twin = source.last(*cell) if source and self.stage != SOURCE else None
        # The source's side is the cell's last value, so only undefined counts as wrong.
        fits = twin and (version.bad or twin.value == version.value)
        theirs = (
            Side(source, twin) if source and twin and fits and source.label(twin) == label else None
        )
        found = divergence.of_state(label, ours, twin) if version.bad else None
        found = found or divergence.of_right_cell(label, theirs, ours)
        if self.stage == SOURCE:
            told = why.tell(label, ours, None, "", replace(found, source=found.compiled))
        else:
            told = why.tell(label, theirs, ours, self.stage.name, found)
        return story(told, version.bad), time


def telling_cell(d: Diagnosis) -> Cell | None:
    return next(d.wrong_cells(), None) or next(
        ((k, 0) for k, x in d.outputs.items() if x.size), None
    )


def describe_output(d: Diagnosis, cell: Cell) -> str:
    name, flat = cell
    output, history = d.outputs[name], stages.history(d, stages.focus(d))
    got = (
        "nothing"
        if output.missing.flat[flat]
        else "undefined"
        if output.undefined.flat[flat]
        else show(output.got.flat[flat])
    )
    due = "no value" if output.unexpected.flat[flat] else show(output.expected.flat[flat])
    text = f"{cell_name(name, output.differs.shape, flat)}: expected {due}, got {got}"
    version = history.last(name, flat) if history and not output.missing.any() else None
    if history and version and version.wrote:
        return (
            f"{text}; last written at "
            f"{history.trace.where_at(version.wrote) or f'time {version.wrote}'}"
        )
    return f"{text}; nothing writes it" if version else text


def why_scene(d: Diagnosis, cell: Cell | None) -> tuple[Scene, why.Explanation | None]:
    if not cell:
        return message("There is no cell to explain.", 40), None
    try:
        told = explain.cell(d, *cell)
    except KitError as error:
        return message(f"No history: {error}", 40), None
    output = d.outputs.get(cell[0])
    wrong = any(x.parts for x in told.source + told.compiled) or bool(
        output and cell[1] < output.size and output.differs.flat[cell[1]]
    )
    return story(told, wrong), told


def overview(d: Diagnosis) -> Scene:
    head = Scene(0)
    colour = "ink" if d.verdict == Verdict.RIGHT else "wrong"
    y = head.paragraph(0, summary.headline(d), size=15, bold=True, colour=colour)
    head.height = head.paragraph(y + 3, " ".join([*summary.explanation(d), summary.drift(d)]))
    if not d.outputs:
        return head
    cell = next(d.wrong_cells(), None)
    parts = [head, result(d, chosen=cell)]
    if explain.mistake(d) and (moment := Moment.of(d)).history:
        memory = explain.cause(d) in (
            "read-before-write",
            "use-after-free",
            "out-of-bounds",
            "race",
        )
        parts += [moment.accesses()] * memory + ([why_scene(d, cell)[0]] if cell else [])
    return stack(map(trimmed, parts))


def trimmed(scene: Scene) -> Scene:
    """Without the empty space that keeps a panel's height steady in the explorer."""
    ends = [0.0]
    for item in scene.items:
        at, kind = np.atleast_2d(item.at), getattr(item, "kind", "text")
        ends.append(float((at[:, 1] + (at[:, 3] if kind in ("box", "frame") else 10)).max()))
    return Scene(min(scene.height, max(ends) + 2), scene.width, scene.items)


def view(
    d: Diagnosis,
    name: str,
    stage: Stage | None,
    buffer: str | None,
    flat: int | None,
    time: int | None,
) -> Scene:
    if name not in VIEWS:
        raise unknown("view", name, VIEWS)
    if name == "overview":
        return overview(d)
    if name in ("result", "bytes", "why", "sparsity"):
        wrong = (x for x in d.wrong_cells() if buffer in (None, x[0]))
        cell = next(wrong, (buffer, 0) if buffer else telling_cell(d))
        cell = (cell[0], flat) if cell and flat is not None else cell
        if name == "why":
            return why_scene(d, cell)[0]
        if buffer and buffer not in d.outputs:
            raise unknown("output", buffer, d.outputs)
        if name == "bytes" and cell and cell[0] in d.outputs:
            return insets.cell_bytes(d, *cell, WIDTH / 2, 130)
        if name == "sparsity":
            return insets.sparsity(d, WIDTH / 2, 180) or message("No inputs form a CSR matrix.", 40)
        return trimmed(result(d, buffer, cell if flat is not None else None))
    moment = Moment.of(d, stage, buffer, time)
    if buffer and moment.history and buffer not in moment.names:
        raise unknown("buffer", buffer, moment.names)
    if name == "coverage":
        rows = 1 if buffer else -(-len(moment.names) // 4)
        return moment.coverage(1 if buffer else 24, 210 if rows <= 2 else 100 * min(rows, 6))
    if name == "nest":
        return moment.nest(lit=time is not None)
    return moment.accesses() if name == "accesses" else moment.order()
