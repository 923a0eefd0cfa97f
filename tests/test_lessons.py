"""The course. nbval runs the learner's notebooks, so here only the other answers are run."""

import base64
import io
import linecache
import re
import subprocess
import sys
from contextlib import redirect_stdout

import nbformat
import pytest

from kit.lessons import hand_out
from lessons import build, handout

NAMES = build.names()
LESSONS = [name for name in NAMES if name[:2].isdigit() and not name.startswith("00")]
CHECK = re.compile(r'course\.check\(\s*"([\w-]+)"')
STALE = "notebooks/ is out of date: run `make lessons`"


@pytest.fixture
def course(monkeypatch):
    monkeypatch.syspath_prepend(build.NOTEBOOKS)
    return __import__("course")


def saved(name, folder=build.NOTEBOOKS):
    return nbformat.read(folder / f"{name}.ipynb", 4)


def text(notebook):
    return [(cell.id, cell.cell_type, cell.source) for cell in notebook.cells]


def run(source, namespace):
    """As a kernel runs a cell: TVMScript must be able to find its text."""
    file = f"<cell {hash(source)}>"
    linecache.cache[file] = (len(source), None, f"{source}\n".splitlines(keepends=True), file)
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, file, "exec"), namespace)
    return " ".join(printed.getvalue().split())


@pytest.mark.parametrize("name", NAMES)
def test_notebooks_are_made_from_the_lessons(name):
    assert text(saved(name)) == text(build.learner(name)), STALE
    if name in LESSONS:
        assert text(saved(name, build.SOLUTIONS)) == text(build.solved(name)), STALE


def test_no_notebook_lacks_a_lesson():
    assert sorted(path.stem for path in build.NOTEBOOKS.glob("*.ipynb")) == NAMES
    assert sorted(path.stem for path in build.SOLUTIONS.glob("*.ipynb")) == LESSONS


@pytest.mark.parametrize("name", LESSONS)
def test_solutions_pass(name, course):
    namespace = {"__name__": "__main__"}
    for cell in build.read(name):
        kind = build.tag(cell)
        if cell.cell_type == "code" and kind in ("given", "solution"):
            said = run(cell.source, namespace)
            if kind == "solution":
                assert said.startswith("✓"), said


@pytest.mark.parametrize("name", LESSONS)
def test_each_exercise_has_a_stub_that_fails_a_solution_and_a_mistake(name):
    stubs = [cell for cell in saved(name).cells if CHECK.search(cell.source)]
    assert len(stubs) >= 2
    for stub in stubs:  # nbval holds these outputs to what the compiler gives now
        assert re.match(r"✗ .*\nHint: ", stub.outputs[-1].text, re.DOTALL)
    for kind in "solution", "mistake":
        cells = [cell for cell in build.read(name) if build.tag(cell) == kind]
        answered = {x for cell in cells for x in CHECK.findall(cell.source)}
        assert answered == {CHECK.search(stub.source)[1] for stub in stubs}


@pytest.mark.parametrize("name", LESSONS)
def test_each_answer_to_a_prediction_has_its_own_reply(name, course):
    cells, solved = build.learner(name).cells, build.solved(name).cells
    asked = [
        (k, x[1]) for k, cell in enumerate(cells) if (x := build.UNANSWERED.match(cell.source))
    ]
    assert asked
    for k, question in asked:
        letters = re.findall(r"^- \*\*(\w)\.\*\*", cells[k - 1].source, re.MULTILINE)
        assert {*letters, "right"} == set(build.PREDICTIONS[question])
        replies = [run(cells[k].source.replace("?", x), {"course": course}) for x in letters]
        assert len(set(replies)) == len(letters)
        assert sorted(reply[0] for reply in replies) == ["✓", *"✗" * (len(letters) - 1)]
        assert run(cells[k].source, {"course": course})[0] not in "✓✗"
        answer = next(x.source for x in solved if f'predict("{question}"' in x.source)
        assert run(answer, {"course": course})[0] == "✓"


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_notebook_has_pictures_and_nothing_of_this_machine(name):
    notebook = saved(name)
    assert "widgets" not in notebook.metadata
    for cell in notebook.cells:
        outputs = cell.get("outputs", ())
        if re.search(r"^(kit\.explore|course\.gallery)\(", cell.source, re.MULTILINE):
            assert base64.b64decode(outputs[-1].data.pop("image/png")).startswith(b"\x89PNG")
        for output in outputs:
            assert output.output_type != "error"
            assert output.get("name") != "stderr"
            output.get("data", {}).pop("image/png", None)
            assert not re.search(r"widget-view|/(tmp|home|root|work|Users)/|x86_64", str(output))
    assert (build.NOTEBOOKS / f"{name}.ipynb").stat().st_size < 500_000


def test_a_learners_copy_of_the_solutions_finds_the_marking(tmp_path):
    hand_out(build.NOTEBOOKS, tmp_path)
    cells = saved(LESSONS[0], tmp_path / "solutions").cells
    answer = next(cell.source for cell in cells if cell.source.startswith("course.predict"))
    script = f"{cells[1].source}\nimport course\n{answer}"
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "solutions")
    assert said.decode().startswith("✓")


def test_the_gallery_opens_another_case(course):
    gallery = course.gallery("narrow-store")
    gallery.menu.value = "fused-squares"
    assert gallery.children[-1].report.steps == ["affine-loop-fusion"]
    assert "buffer of squares" in gallery.children[1].value


def test_the_handout_has_every_picture_and_needs_no_network(tmp_path):
    handout.write(tmp_path)
    index = (tmp_path / "index.html").read_text("utf-8")
    assert re.findall(r'href="(\w+)\.html"', index) == NAMES
    for name in NAMES:
        page = (tmp_path / f"{name}.html").read_text("utf-8")
        outputs = [x for cell in saved(name).cells for x in cell.get("outputs", ())]
        pictures = sum("image/png" in x.get("data", ()) for x in outputs)
        assert re.findall(r' src="([^,"]*)', page) == ["data:image/png;base64"] * pictures
        assert not re.search(r"<script|<link|@import|url\(", page)
        for link in re.findall(r'href="(?!https://|#)([^"]+)"', page):
            assert (tmp_path / link).is_file()
