"""Every control of the explorer, operated from Python, and what it then draws."""

import threading

import numpy as np
import pytest

import kit
from kit.views.scene import Target
from kit.views.widgets import Worker

CRASHING = """
from tvm import te

def program():
    A = te.placeholder((4,), "int32", name="A")
    return te.create_prim_func([A, te.compute((4,), lambda i: A[i] + 1, name="B")])

def passes():
    import os, signal
    return {"boom": lambda module: os.kill(os.getpid(), signal.SIGSEGV)}
"""


@pytest.fixture
def explorer():
    return kit.explore("strided-producer", n=32, factor=4)


def turn(explorer, control, value):
    control.value = value
    explorer.wait()


def drawn(explorer, panel):
    return explorer.panels[panel].scene


def marks(explorer):
    return "".join(x.value.partition(">")[2][:1] or "-" for x in explorer._marks.values())


def point(explorer, panel, event, cell):
    targets = [x for x in drawn(explorer, panel).items if isinstance(x, Target)]
    number = next(k for k, x in enumerate(targets) if cell[0] in x.names)
    row, column = np.argwhere(targets[number].cells == cell[1])[0]
    explorer.panels[panel].point(event, [number, row, column])
    explorer.wait()


def test_the_first_view_shows_the_bug(explorer):
    assert "at reverse_compute_at: 21 of 32" in explorer.panels["verdict"].markup
    assert drawn(explorer, "result").count("wrong") == 21
    assert drawn(explorer, "coverage").count("D read too early") == 21
    assert drawn(explorer, "coverage").count("D written once") == 8
    assert drawn(explorer, "accesses").count("life") == 4
    assert drawn(explorer, "accesses").count("write") == 32
    assert "Why is E[4] wrong?" in drawn(explorer, "why").words
    assert drawn(explorer, "Loop nest").count("changed") == 1
    assert marks(explorer) == "✓✓✓✓✗"


def test_a_toggle_turns_the_result_right_and_back(explorer):
    turn(explorer, explorer.steps["reorder"], False)
    assert explorer.report.verdict == "right"
    assert drawn(explorer, "result").count("right") == 32
    assert marks(explorer) == "✓-✓✓✓"
    turn(explorer, explorer.steps["reorder"], True)
    assert drawn(explorer, "result").count("wrong") == 21


def test_dependent_steps_go_off_and_come_back(explorer):
    turn(explorer, explorer.steps["split"], False)
    reorder = explorer.steps["reorder"]
    assert (reorder.value, reorder.disabled) == (False, True)
    assert "reorder is off too" in explorer._notes.value
    turn(explorer, explorer.steps["split"], True)
    assert (reorder.value, reorder.disabled) == (True, False)
    assert explorer.report.verdict == "miscompiled"


def test_an_option_reruns(explorer):
    turn(explorer, explorer.options["n"], 30)
    assert drawn(explorer, "result").count("wrong") == 20


def test_stage_time_buffer_and_tabs(explorer):
    turn(explorer, explorer.stage, 5)
    assert "reverse_compute_at" in drawn(explorer, "Loop nest").words.splitlines()[2]
    assert drawn(explorer, "accesses").count("life") == 0
    explorer.jump.click()
    explorer.wait()
    assert "read D[1] = undefined" in explorer._caption.value
    assert drawn(explorer, "coverage").count("D read too early") == 1
    assert drawn(explorer, "Loop nest").count("lit") == 1
    turn(explorer, explorer.time, 0)
    assert drawn(explorer, "coverage").count("D unwritten") == 32
    turn(explorer, explorer.play, explorer.time.max)
    assert drawn(explorer, "coverage").count("D unwritten") == 0
    turn(explorer, explorer.buffer, "E")
    assert "116 writes and 0 reads of E" in drawn(explorer, "accesses").words
    wanted = {"TensorIR": "kit-new", "C": "float", "Order": "<svg", "Source": "schedule"}
    for title, text in (wanted | {"Commands": "reverse_compute_at"}).items():
        explorer.tabs.selected_index = explorer.tabs.titles.index(title)
        explorer.wait()
        assert text in explorer.panels[title].markup


def test_pointing_at_cells(explorer):
    point(explorer, "result", "click", ("E", 9))
    assert "Why is E[9] wrong?" in drawn(explorer, "why").words
    assert "write E[9] = undefined" in explorer._caption.value
    assert "expected 45, got undefined" in explorer.panels["result"].describe(("E", 9))
    assert "D[11] = 44; last written at line" in explorer.panels["coverage"].describe(("D", 11))
    point(explorer, "coverage", "click", ("D", 11))
    assert "Where does D[11] come from?" in drawn(explorer, "why").words


def test_the_release_can_be_changed():
    explorer = kit.explore("freed-copy")
    assert drawn(explorer, "accesses").count("freed") == 3
    assert "15 cells of" in drawn(explorer, "coverage").words
    turn(explorer, explorer.release, "21.1.8")
    assert (explorer.report.verdict, explorer.report.compiler) == ("right", "mlir 21.1.8")
    turn(explorer, explorer.release, "20.1.8")
    turn(explorer, explorer.steps["convert-scf-to-cf"], False)
    assert explorer.report.verdict == "rejected"
    assert "!" in marks(explorer)


def test_a_crash_is_a_message_and_the_next_toggle_works(tmp_path):
    (path := tmp_path / "crash.py").write_text(CRASHING)
    explorer = kit.explore(path)
    assert "Crashed at boom" in explorer.panels["verdict"].markup
    turn(explorer, explorer.steps["boom"], False)
    assert drawn(explorer, "result").count("right") == 4


def test_a_bad_option_is_a_message(tmp_path):
    text = CRASHING.partition("def passes")[0].replace("():", "(n=4):\n    assert n > 2, '<small>'")
    (path := tmp_path / "picky.py").write_text(text)
    explorer = kit.explore(path)
    turn(explorer, explorer.options["n"], 1)
    assert "&lt;small&gt;" in explorer.panels["verdict"].markup
    with pytest.raises(kit.KitError, match="small"):
        _ = explorer.report
    turn(explorer, explorer.options["n"], 4)
    assert "Right" in explorer.panels["verdict"].markup


def test_rapid_changes_do_not_queue():
    started, release, finished = threading.Event(), threading.Event(), []

    def job(checkpoint):
        started.set()
        release.wait()
        checkpoint()
        finished.append(True)

    worker = Worker(job)
    worker.request()
    started.wait()
    for _ in range(50):
        worker.request()
    release.set()
    worker.wait()
    assert (worker.runs, finished) == (2, [True])


def test_the_widget_carries_a_picture(explorer):
    bundle, _ = explorer._repr_mimebundle_()
    assert bundle["image/png"].startswith(b"\x89PNG")
    assert "21 of 32" in bundle["text/plain"]
