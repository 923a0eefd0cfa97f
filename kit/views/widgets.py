"""The explorer's parts: a panel that can be pointed at, controls, and a worker for slow jobs."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as w
import traitlets

from kit.diagnosis.diagnosis import Cell
from kit.sandbox import pool
from kit.script import Option
from kit.views.scene import Scene, Target
from kit.views.svg import stylesheet, svg


class Panel(anywidget.AnyWidget):
    """Its height is fixed, so that nothing jumps when its picture changes."""

    _esm = Path(__file__).with_name("panel.js").read_text(encoding="utf-8")
    _css = stylesheet()
    markup = traitlets.Unicode().tag(sync=True)

    def __init__(self, height: int) -> None:
        super().__init__(layout={"height": f"{height}px", "flex": "none"})
        self.scene = Scene(0)
        self.describe: Callable[[Cell], str] = lambda cell: ""
        self.choose: Callable[[Cell], None] = lambda cell: None
        self.on_msg(lambda _, content, __: self.point(content["event"], content["at"]))

    def show(self, content: Scene | str) -> None:
        self.scene = content if isinstance(content, Scene) else Scene(0)
        self.markup = svg(content) if isinstance(content, Scene) else content

    def point(self, event: str, at: Sequence[int]) -> None:
        """`at` is a grid's number, a row and a column."""
        targets = [item for item in self.scene.items if isinstance(item, Target)]
        cell = targets[at[0]].cell(*at[1:]) if at[0] < len(targets) else None
        if event == "hover":
            self.send({"at": list(at), "text": self.describe(cell) if cell else ""})
        elif cell:
            self.choose(cell)


def box(kind: Any, name: str, *children: Any) -> Any:
    return kind(children).add_class(f"kit-{name}")


def heading(text: str) -> str:
    return f'<span class="kit-heading">{text}</span>'


def option(name: str, value: Option, choices: Sequence[Option]) -> Any:
    if isinstance(value, bool):
        return w.Checkbox(value, description=name, indent=False)
    if isinstance(value, str) and choices:
        return w.Dropdown(
            options=list(dict.fromkeys([*choices, value])), value=value, description=name
        )
    slow = {"value": value, "description": name, "continuous_update": False}
    if isinstance(value, str):
        return w.Text(**slow)
    if choices:
        return w.SelectionSlider(options=sorted({*choices, value}), **slow)
    if isinstance(value, int):
        return w.IntSlider(min=min(1, 2 * value), max=max(16, 2 * value), **slow)
    return w.FloatText(**slow)


class Worker:
    """Runs `job` in the background after each change. A newer change cancels it: none queue."""

    def __init__(self, job: Callable[[Callable[[], None]], None]) -> None:
        self.job, self.runs, self._wanted = job, 0, False
        self.error: Exception | None = None
        self._lock, self._stale = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_current_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def request(self) -> None:
        with self._lock:
            self._wanted = True
            self._stale.set()
            if not self._thread:
                self._thread = threading.Thread(target=self._loop, daemon=True)
                self._thread.start()

    def wait(self) -> None:
        try:
            while thread := self._thread:
                thread.join()
        except KeyboardInterrupt:
            self._wanted = False
            self._stale.set()
            raise
        if error := self.error:
            self.error = None
            raise error

    def _checkpoint(self) -> None:
        if self._stale.is_set():
            raise pool.Cancelled

    def _loop(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    self._thread = None
                    return
                self._wanted, self._stale = False, threading.Event()
            self.runs += 1
            try:
                with pool.cancellable(self._stale):
                    self.job(self._checkpoint)
            except pool.Cancelled:
                pass
            except Exception as error:
                self.error = error
