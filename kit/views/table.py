"""The named views of `report.figure`.

To add one, write a function that takes a `Request` and returns a `Scene`, and add a row to `VIEWS`.
A row with a `Tab` is in the explorer too.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from math import ceil

from kit.checker import stages
from kit.checker.diagnosis import Diagnosis
from kit.errors import KitError, unknown
from kit.model.evidence import Cell, StageId
from kit.trace.record import Cache
from kit.views.draw.scene import PANE, WIDTH, Scene, message
from kit.views.plots import accesses, panels
from kit.views.plots.cell_bytes import cell_bytes
from kit.views.plots.graph import NOT_A_GRAPH, graph, is_graph
from kit.views.plots.locality import locality
from kit.views.plots.nest import nest
from kit.views.plots.replay import Focus, Replay, focus
from kit.views.plots.result import result
from kit.views.plots.sparsity import NO_MATRIX, sparsity
from kit.views.plots.storage import storage
from kit.views.plots.writers import AUTHORS


@dataclass(frozen=True)
class Request:
    """What the user asks to see. For each None, a view chooses what best shows the mistake."""

    diagnosis: Diagnosis
    stage: StageId | None = None
    buffer: str | None = None
    flat: int | None = None  # a cell of that buffer, counted row by row
    time: int | None = None
    by: str | None = None  # "thread" or "block"
    size: tuple[float, float] | None = None  # in pixels; by default, that of a figure
    blamed: bool = True  # faults are marked as such, which in a mystery they are not
    axes: tuple[str, str] | None = None  # the source's loops that the order draws down and across
    cache: Cache = field(default_factory=Cache)  # in which the locality counts misses
    timed: bool = False  # the locality also measures the machine code's time

    def cell(self) -> Cell | None:
        """Returns the cell that was asked for, or else a wrong one, or else the first."""
        wrong = (cell for cell in self.diagnosis.wrong_cells() if self.buffer in (None, cell[0]))
        first = (self.buffer, 0) if self.buffer else panels.first_cell(self.diagnosis)
        cell = next(wrong, first)
        return (cell[0], self.flat) if cell and self.flat is not None else cell

    def focus(self) -> Focus:
        """Returns the stage, the buffers and the time to show of a trace."""
        replay, buffers, time = focus(self.diagnosis, self.stage, self.buffer)
        if self.buffer and replay.history and replay.drawn_name(self.buffer) not in buffers:
            raise unknown("buffer", self.buffer, buffers)
        if self.time is not None:
            time = max(0, min(self.time, replay.duration))
        return Focus(replace(replay, blamed=self.blamed), buffers, time)

    def require_output(self) -> None:
        """Raises KitError if the buffer that was asked for is no output."""
        if self.buffer and self.buffer not in self.diagnosis.outputs:
            raise unknown("output", self.buffer, self.diagnosis.outputs)


@dataclass(frozen=True)
class Condition:
    """When a view applies."""

    holds: Callable[[Diagnosis], bool]
    otherwise: str  # the sentence that is shown in place of the view


class Panel(StrEnum):
    """A panel of the explorer."""

    PROGRAM = "program"
    RESULT = "result"
    MEMORY = "memory"


@dataclass(frozen=True)
class Tab:
    """The place of a view in the explorer."""

    title: str
    follows: tuple[str, ...] = ()  # the fields of `Request` that the controls set; "time" is last
    panel: Panel = Panel.MEMORY
    offered: Callable[[Replay], bool] = lambda _: True  # at this stage
    draw: Callable[[Request], Scene] | None = None  # if not by the view's own function
    shows_every_step: bool = False  # if not, it depends on no step after its stage


@dataclass(frozen=True)
class View:
    """One row of the table."""

    name: str
    draw: Callable[[Request], Scene]
    applies: Condition
    tabs: tuple[Tab, ...] = ()


def _overview(request: Request) -> Scene:
    return panels.overview(request.diagnosis)


def _result(request: Request) -> Scene:
    if request.buffer and request.diagnosis.plan.node(request.buffer):
        return panels.tensor(request.diagnosis, request.buffer)
    request.require_output()
    chosen = None if request.flat is None else request.cell()
    return result(request.diagnosis, request.buffer, chosen)


def _bytes(request: Request) -> Scene:
    request.require_output()
    cell = request.cell()
    if cell and cell[0] in request.diagnosis.outputs:
        return cell_bytes(request.diagnosis, *cell, WIDTH / 2)
    return _result(request)


def _sparsity(request: Request) -> Scene:
    request.require_output()
    width, height = request.size or (WIDTH / 2, 180)
    return sparsity(request.diagnosis, width, height, request.blamed) or message(NO_MATRIX)


def _why(request: Request) -> Scene:
    return panels.why(request.diagnosis, request.cell())


def _accesses(request: Request) -> Scene:
    replay, buffers, time = request.focus()
    return replay.accesses(buffers, None if request.time is None else time)


def _accesses_alone(request: Request) -> Scene:
    replay, buffers, _ = request.focus()
    if not buffers:
        return message(replay.problem)
    return accesses.whole(replay.timeline(buffers[0]), PANE)


def _close_up(request: Request) -> Scene:
    replay, buffers, time = request.focus()
    timeline = replay.timeline(buffers[0])
    if not len(timeline.times):
        return _accesses_alone(request)
    return accesses.close_up(timeline, time, PANE)


def _writers(by: str, request: Request) -> Scene:
    return _coverage(replace(request, by=by))


def _coverage(request: Request) -> Scene:
    replay, buffers, time = request.focus()
    if request.by and buffers:
        return replay.writers(buffers[0], request.by, request.size or (WIDTH, 230), request.time)
    shown = buffers[: 1 if request.buffer else 24]
    height = max(190, 100 * ceil(len(shown) / 4))
    return replay.coverage(shown, time, (WIDTH, height))


def _nest(request: Request) -> Scene:
    replay, _, time = request.focus()
    return nest(replay.listing(), lit=None if request.time is None else replay.key_at(time))


def _order(request: Request) -> Scene:
    stage = request.stage or stages.focus(request.diagnosis)
    replay = Replay(request.diagnosis, stage, request.blamed)
    return replay.order(request.size or (WIDTH, 296), request.axes, request.buffer)


def _locality(request: Request) -> Scene:
    stage = request.stage or stages.focus(request.diagnosis)
    width = request.size[0] if request.size else WIDTH
    return locality(request.diagnosis, stage, request.cache, width, request.buffer, request.timed)


def _threads(request: Request) -> Scene:
    replay, _, time = request.focus()
    size = request.size or panels.THREADS_SIZE
    return replay.threads(size, None if request.time is None else time)


def _graph(request: Request) -> Scene:
    width = request.size[0] if request.size else WIDTH
    return graph(request.diagnosis, width, request.blamed)


def _storage(request: Request) -> Scene:
    stage = request.stage or stages.focus(request.diagnosis)
    width = request.size[0] if request.size else WIDTH
    return storage(request.diagnosis, stage, width, request.blamed)


def _has_threads(replay: Replay) -> bool:
    return replay.has_threads


def _has_no_threads(replay: Replay) -> bool:
    return not replay.has_threads


def _is_crowded(replay: Replay) -> bool:
    return any(accesses.crowded(replay.timeline(name)) for name in replay.buffers)


def _has_matrix(replay: Replay) -> bool:
    return sparsity(replay.diagnosis, *PANE, blamed=False) is not None


ALWAYS = Condition(lambda _: True, "")
GRAPHS = Condition(is_graph, NOT_A_GRAPH)

_MOMENT = ("stage", "buffer", "time")
_COVERAGE_TABS = (
    Tab("coverage", _MOMENT),
    Tab("by thread", _MOMENT, offered=_has_threads, draw=partial(_writers, "thread")),
    Tab("by block", _MOMENT, offered=_has_threads, draw=partial(_writers, "block")),
)
_ACCESS_TABS = (
    Tab("accesses", ("stage", "buffer"), draw=_accesses_alone),
    Tab("close-up", _MOMENT, offered=_is_crowded, draw=_close_up),
)
_LOCALITY_TAB = Tab("locality", ("stage", "timed"), Panel.RESULT, shows_every_step=True)

# The explorer's tabs are in this order.
VIEWS = (
    View("overview", _overview, ALWAYS),
    View("graph", _graph, GRAPHS, (Tab("graph", panel=Panel.PROGRAM),)),
    View("nest", _nest, ALWAYS, (Tab("loops", ("stage",), Panel.PROGRAM),)),
    View("result", _result, ALWAYS, (Tab("result", panel=Panel.RESULT),)),
    View("bytes", _bytes, ALWAYS),
    View("coverage", _coverage, ALWAYS, _COVERAGE_TABS),
    View("why", _why, ALWAYS, (Tab("why"),)),
    View("accesses", _accesses, ALWAYS, _ACCESS_TABS),
    View("order", _order, ALWAYS, (Tab("order", ("stage", "axes"), offered=_has_no_threads),)),
    View("locality", _locality, ALWAYS, (_LOCALITY_TAB,)),
    View("threads", _threads, ALWAYS, (Tab("threads", ("stage",), offered=_has_threads),)),
    View("storage", _storage, GRAPHS, (Tab("storage", ("stage",)),)),
    View("sparsity", _sparsity, ALWAYS, (Tab("sparsity", offered=_has_matrix),)),
)


def draw_view(name: str, request: Request) -> Scene:
    """Draws the view of that name, or the sentence that says why it does not apply."""
    if request.by is not None and (request.by not in AUTHORS or name != "coverage"):
        raise KitError('only the coverage takes by=, which is "thread" or "block"')
    view = next((view for view in VIEWS if view.name == name), None)
    if not view:
        raise unknown("view", name, [view.name for view in VIEWS])
    if not view.applies.holds(request.diagnosis):
        return message(view.applies.otherwise)
    return view.draw(request)
