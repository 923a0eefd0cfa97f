"""One widget for every experiment: controls on the left, and the views on the right."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from html import escape
from typing import Any

import ipywidgets as w

from kit.diagnosis import blame, stages, summary
from kit.diagnosis.diagnosis import Cell, Diagnosis, diagnose
from kit.diagnosis.investigation import Investigation, investigate
from kit.errors import KitError
from kit.evidence.records import Verdict
from kit.script import Option
from kit.views import figures, markup, panels
from kit.views.panels import Moment
from kit.views.result import result
from kit.views.widgets import Panel, Worker, box, heading, option

Settings = tuple[tuple[tuple[str, Option], ...], str | None]  # options, and the MLIR release
_HEIGHTS = {"verdict": 76, "result": 168, "why": 156, "accesses": 190, "coverage": 210}


@dataclass(frozen=True)
class ViewState:
    """What the user has chosen. None leaves the choice to the diagnosis."""

    settings: Settings
    off: frozenset[str]
    stage: str | None = None
    time: int | None = None
    buffer: str | None = None
    cell: Cell | None = None
    click: tuple[str, Cell] | None = None  # a panel, and a cell of it that is yet to be followed
    held: Any = None  # the story of a cell of the coverage


class Explorer(w.HBox):  # type: ignore[misc]
    """Its controls are `steps` and `options` by name, `release`, `stage`, `time` and `buffer`."""

    def __init__(self, first: Diagnosis, as_report: Callable[[Diagnosis], Any]) -> None:
        self._first, self._d, self._as_report = first, first, as_report
        self._investigation = lru_cache(8)(self._investigate)
        self._worker, self._moment = (
            Worker(self._refresh),
            Moment(first, stages.SOURCE, None, [], 0),
        )
        self._problem: KitError | None = None
        self._shown: dict[str, object] = {}
        self.steps: dict[str, Any] = {}
        self._marks: dict[str, Any] = {}
        self._toggles, self._notes = w.VBox(), w.HTML()
        side = box(w.VBox, "side", self._toggles, *self._settings(), self._notes)
        self._state = ViewState(self._chosen_settings(), frozenset(first.without))
        self._initial = self._state.settings
        super().__init__([side, self._views()])
        self.add_class("kit").add_class("kit-explorer")
        self._worker.request()
        self.wait()

    @property
    def report(self) -> Any:
        """The report on the controls as they now stand."""
        self.wait()
        if self._problem:
            raise self._problem
        return self._as_report(self._d)

    def wait(self) -> None:
        """Returns when the pictures have caught up with the controls."""
        self._worker.wait()

    def __repr__(self) -> str:
        return f"<Explorer: {summary.headline(self._d)}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """With a picture, which is what a saved notebook shows."""
        self.wait()
        png, size = figures.draw(panels.overview(self._d))._repr_png_()
        bundle = super()._repr_mimebundle_(**kwargs) | {"text/plain": repr(self), "image/png": png}
        return bundle, {"image/png": size}

    def _settings(self) -> list[Any]:
        base, case = self._first.base, self._first.experiment.case
        ranges = case.ranges if case else {}
        self.options = {k: option(k, v, ranges.get(k, ())) for k, v in base.options.items()}
        controls = list(self.options.values())
        self.release = None
        if releases := self._first.investigation.compiler.releases:
            own = self._first.experiment.release or releases[-1]
            known = {x: x for x in releases if x != base.plan.version}
            choices = sorted((known | {base.plan.version: own}).items())
            self.release = w.Dropdown(options=choices, value=own, description="MLIR")
            controls.append(self.release)
        for control in controls:
            self._on(control, lambda _: self._restart(settings=self._chosen_settings()))
        return [w.HTML(heading("options")), *controls] if controls else []

    def _views(self) -> Any:
        self.panels = {name: Panel(height) for name, height in _HEIGHTS.items()}
        d = self._first
        self._tabs: dict[str, Callable[[Moment], Any]] = {
            "Loop nest": Moment.nest,
            d.investigation.compiler.language: markup.ir,
            **(
                {"C": lambda x: markup.generated(x.d)}
                if d.investigation.compiler.generates_c
                else {}
            ),
            "Order": Moment.order,
            "Source": lambda x: markup.source(x.d),
            "Commands": lambda x: markup.commands(x.d),
        }
        self.panels |= {name: Panel(290) for name in self._tabs}
        self.tabs = w.Tab([self.panels[name] for name in self._tabs], titles=list(self._tabs))
        self.tabs.observe(lambda _: self._change(), "selected_index")
        self.stage = w.IntSlider(description="stage", readout=False)
        self.time = w.IntSlider(description="time", readout=False)
        self.buffer = w.Dropdown(layout={"width": "110px"}, tooltip="The buffer to follow")
        self.play = w.Play(interval=120, show_repeat=False)
        self.jump = w.Button(description="first fault", tooltip="Jump to the first fault")
        self._stage_name, self._caption = w.HTML(), w.HTML()
        self._on(self.stage, lambda k: self._change(stage=self._names[k], time=None, held=None))
        self._on(self.time, lambda time: self._change(time=time))
        self._on(self.buffer, lambda name: self._change(buffer=name))
        self._on(self.play, lambda time: self._change(time=time))
        self.jump.on_click(lambda _: self._change(time=self._moment.first_fault))
        self.panels["result"].describe = lambda cell: panels.describe_output(self._d, cell)
        self.panels["coverage"].describe = lambda cell: self._moment.describe(cell)
        for name in ("result", "coverage"):
            self.panels[name].choose = partial(self._click, name)
        top, middle = list(self.panels.values())[:3], list(self.panels.values())[3:5]
        bars = [
            box(w.HBox, "bar", self.stage, self._stage_name),
            box(w.HBox, "bar", self.time, self.play, self.jump, self.buffer),
            self._caption.add_class("kit-caption"),
        ]
        self._later = [top[2], *bars, *middle, self.tabs]
        return box(w.VBox, "main", *top[:2], *self._later)

    def _on(self, control: Any, react: Callable[[Any], None]) -> None:
        """Reacts to the user's changes, and not to the worker's own."""

        def changed(change: dict[str, Any]) -> None:
            if not self._worker.is_current_thread:
                react(change["new"])

        control.observe(changed, "value")

    def _chosen_settings(self) -> Settings:
        options = tuple((name, control.value) for name, control in self.options.items())
        return options, self.release.value if self.release else None

    def _change(self, **changes: Any) -> None:
        self._state = replace(self._state, **changes)
        self._worker.request()

    def _restart(self, **changes: Any) -> None:
        self._change(stage=None, time=None, cell=None, click=None, held=None, **changes)

    def _toggle(self, name: str, on: bool) -> None:
        self._restart(off=self._state.off - {name} if on else self._state.off | {name})

    def _click(self, panel: str, cell: Cell) -> None:
        self._change(
            click=(panel, cell), held=None, **({"cell": cell} if panel == "result" else {})
        )

    def _investigate(self, settings: Settings) -> Investigation:
        if settings == self._initial:
            return self._first.investigation
        experiment = self._first.experiment
        changed = dict(set(settings[0]) - set(self._initial[0]))
        options = {**experiment.options, **changed}
        return investigate(
            replace(experiment, options=options, release=settings[1], as_documented=False)
        )

    def _refresh(self, checkpoint: Callable[[], None]) -> None:
        """The verdict and the result come first; blame and explanation fill in after them."""
        state, self._problem = self._state, None
        try:
            if self._shown.get("state") != (state.settings, state.off):
                for part in [self.panels["verdict"], self.panels["result"], *self._later]:
                    part.add_class("kit-stale")
            investigation = self._investigation(state.settings)
            d = diagnose(investigation, state.off & {*investigation.steps})
            checkpoint()
            self._show_outcome(d, state)
            checkpoint()
            self._show_trace(d, state, checkpoint)
            self._draw("verdict", d, lambda: markup.verdict(d))
            self._show_marks(blame.marks(d) if d.verdict != Verdict.SOURCE_AT_FAULT else {})
        except Exception as error:
            self._shown.clear()
            self.panels["verdict"].show(
                markup.banner("error", "This cannot be shown.", escape(str(error)))
            )
            self.panels["verdict"].remove_class("kit-stale")
            if not isinstance(error, KitError):
                raise
            self._problem = error

    def _draw(self, name: str, key: object, make: Callable[[], Any]) -> None:
        """Redraws a panel only if what it depends on has changed."""
        if self._shown.get(name) != key:
            self.panels[name].show(make())
            self._shown[name] = key
        self.panels[name].remove_class("kit-stale")

    def _show_outcome(self, d: Diagnosis, state: ViewState) -> None:
        self._d, cell = d, state.cell or next(d.wrong_cells(), None)
        if self._shown.get("verdict") != d:
            self._draw("verdict", (d,), lambda: markup.verdict(d, blamed=False))
        self.panels["verdict"].remove_class("kit-stale")
        self._draw("result", (d, cell, state.buffer), lambda: result(d, state.buffer, cell))
        if self._shown.get("state") != (state.settings, state.off):
            self._shown["state"] = state.settings, state.off
            self._show_steps(d, state)
            notes = markup.notes(d)
            self._notes.value = notes and heading("notes") + notes

    def _show_steps(self, d: Diagnosis, state: ViewState) -> None:
        steps = d.base.plan.steps
        if [x.name for x in steps] != list(self.steps):
            self.steps = {x.name: w.Checkbox(True, description=x.name, indent=False) for x in steps}
            self._marks = {name: w.HTML().add_class("kit-mark") for name in self.steps}
            rows = [w.HBox([self.steps[name], self._marks[name]]) for name in self.steps]
            self._toggles.children = [w.HTML(heading("steps")), *rows] if rows else []
            for name, control in self.steps.items():
                self._on(control, partial(self._toggle, name))
        for step in steps:
            control, dropped = self.steps[step.name], step.name in d.evidence.dropped
            control.value = step.name not in self._state.off and not dropped
            control.disabled, control.tooltip = (
                dropped,
                d.evidence.dropped.get(step.name, step.text),
            )
        self._show_marks({})

    def _show_marks(self, marks: dict[str, Verdict]) -> None:
        for name, label in self._marks.items():
            verdict = marks.get(name)
            mark = markup.MARKS.get(verdict or "", "!")
            label.value = (
                f'<span class="kit-{verdict}" title="{verdict} after this step">{mark}</span>'
                * bool(verdict)
            )

    def _show_trace(self, d: Diagnosis, state: ViewState, checkpoint: Callable[[], None]) -> None:
        if state.click:
            followed = self._follow(d, state, *state.click)
            checkpoint()
            self._state = state = followed
        stage = next((x for x in stages.every(d) if x.name == state.stage), None)
        moment = Moment.of(d, stage, state.buffer, state.time)
        cell = state.cell or panels.telling_cell(d)
        self._draw(
            "why", (d, cell, id(state.held)), lambda: state.held or panels.why_scene(d, cell)[0]
        )
        self._moment, key = moment, (d, moment.stage, moment.time, moment.names)
        self._draw("accesses", key, moment.accesses)
        self._draw("coverage", key, moment.coverage)
        tab = list(self._tabs)[self.tabs.selected_index or 0]
        self._draw(tab, key[: 3 if tab == "Loop nest" else 2], lambda: self._tabs[tab](moment))
        self._caption.value = escape(f"time {moment.time}: {moment.caption}")
        checkpoint()  # or a slider that is being dragged would be pulled back
        self._show_sliders(moment)
        for part in self._later:
            part.remove_class("kit-stale")

    def _follow(self, d: Diagnosis, state: ViewState, panel: str, cell: Cell) -> ViewState:
        """Moves to the time at which a clicked cell was written."""
        if panel == "coverage":
            scene, time = self._moment.story(cell)
            return replace(state, click=None, held=scene, time=time, buffer=cell[0])
        told = panels.why_scene(d, cell)[1]
        lines = (told.compiled or told.source) if told else ()
        if not told or not lines or not lines[0].time:
            return replace(state, click=None)
        stage = told.stage if told.compiled else "source"
        return replace(state, click=None, stage=stage, time=lines[0].time)

    def _show_sliders(self, moment: Moment) -> None:
        self._names = [stage.name for stage in stages.every(moment.d)]
        number = stages.every(moment.d).index(moment.stage)
        self.stage.max, self.stage.value = len(self._names) - 1, number
        kind = "lowering" if moment.stage.depth else f"step {number}"
        self._stage_name.value = (
            f"{kind}: <b>{escape(moment.stage.name)}</b>" if number else "<b>source</b>"
        )
        end = moment.history.trace.duration if moment.history else 0
        self.time.max, self.time.value = end, moment.time
        self.play.max, self.play.step = end, max(1, end // 300)
        if not self.play.playing:
            self.play.value = moment.time
        self.jump.disabled = moment.first_fault is None
        if sorted(moment.names) != list(self.buffer.options):
            self.buffer.options = sorted(moment.names)
        self.buffer.value = next(iter(moment.names), None)
