"""The figures and the page, by the data that they draw."""

from html.parser import HTMLParser
from itertools import permutations

import numpy as np
import pytest
from matplotlib.figure import Figure

import kit
from kit.trace.record import Event
from kit.views.draw import grids
from kit.views.draw.scene import Shapes, Text, measure
from kit.views.plots import listing
from kit.views.plots.replay import focus
from kit.views.plots.timeline import State
from kit.views.table import VIEWS

PLANTED = """
import numpy as np
from tvm.script import tirx as T

def program(shape=""):
    shape = eval(shape)
    size = int(np.prod(shape))

    @T.prim_func(s_tir=True)
    def main(A: T.Buffer(shape, "int32"), B: T.Buffer(shape, "int32")):
        flat_a = T.decl_buffer((size,), "int32", data=A.data)
        flat_b = T.decl_buffer((size,), "int32", data=B.data)
        for i in range(size):
            flat_b[i] = flat_a[i] + T.if_then_else(i == size // 3, 1, 0)

    return main

def inputs(shape=""):
    return {"A": np.ones(eval(shape), "int32")}

def reference(A):
    return {"B": A}
"""


def scene(case, view, **settings):
    return kit.check(case, **settings).figure(view).scene


@pytest.mark.parametrize("case", ["late-init", "sparse-softmax", "negative-step", "fused-squares"])
def test_every_view_is_a_figure_whose_text_fits(case):
    report = kit.check(case)
    for view in VIEWS:
        figure = report.figure(view.name)
        assert isinstance(figure, Figure)
        texts = [x for x in figure.scene.items if isinstance(x, Text) and x.anchor == "start"]
        ends = [x.at[0] + measure(x.text, x.size, x.bold, x.mono) for x in texts]
        assert max(ends) <= figure.scene.width + 2, view


@pytest.mark.parametrize("shape", [(), (7,), (3, 4), (2, 3, 4), (2, 2, 3, 3), (1024, 1024)])
def test_one_wrong_cell_is_visible_in_any_shape(tmp_path, shape):
    (path := tmp_path / "planted.py").write_text(PLANTED)
    report, size = kit.check(path, shape=str(shape)), int(np.prod(shape))
    result = report.figure("result").scene
    assert result.count("wrong") == 1
    coverage = report.figure("coverage", buffer="B").scene
    if size < 1000:
        assert result.count("right") == size - 1
        assert coverage.count("B written once") == size
    else:
        assert result.count("spotlight") == 1
        assert sum(len(x.at) for x in result.items if isinstance(x, Shapes)) < 10_000


@pytest.mark.parametrize("stride", [3, 5, 16])
def test_a_long_buffer_wraps_at_its_stride(stride):
    mask = np.arange(1000) % stride != 1
    grid = grids.fit((1000,), 230, 130, mask, grids.period(mask))
    assert grid.cells.shape[1] % stride == 0


def test_bytes_of_a_partial_write():
    drawn = scene("narrow-store", "result")
    assert (drawn.count("byte write"), drawn.count("byte wrong")) == (1, 3)
    assert "got\n64\n00\nold\n00\nold\n40\nold" in drawn.words


def test_sparsity_and_reads_past_the_end():
    report = kit.check("sparse-rgcn")
    pattern = report.figure("sparsity").scene
    assert (pattern.count("entry"), pattern.count("past")) == (6, 2)
    assert pattern.words.splitlines()[1:] == [*"0123", *"012345"]  # the rows and the columns
    assert report.figure("coverage").scene.count("X past the end") == 4


def test_a_stored_row_is_labelled_with_the_row_of_the_output_that_it_goes_to():
    lists = kit.check("sparse-rgcn", separate_sizes=True, hetero=True, shared_row=True)
    labels = [x for x in lists.figure("sparsity").scene.words.splitlines() if "→" in x]
    assert labels == [f"{k} → Y[{row}]" for k, row in enumerate(lists.inputs["rows"])]


def test_only_updates_before_their_init_are_marked_as_erased():
    assert scene("late-init", "order").count("erased") == 3
    assert scene("tiled-wavefront", "order").count("erased") == 0


def test_nan_is_apart_from_undefined():
    drawn = scene("sparse-softmax", "result")
    assert (drawn.count("nan"), drawn.count("undefined")) == (3, 0)


@pytest.mark.parametrize(
    ("case", "arrows"),
    [("tiled-wavefront", 1), ("unrolled-matmul", 0), ("tiled-matmul", 0), ("fused-squares", 0)],
)
def test_reversed_dependences(case, arrows):
    assert scene(case, "order").count("reversed") == arrows


def test_a_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    nasty = "<script>x</script><img src=x>$a^$"
    (path := tmp_path / "<b>.py").write_text(f"""
from tvm import te

def program(note={nasty!r}):
    A = te.placeholder((4,), "int32", name="A")
    return te.create_prim_func([A, te.compute((4,), lambda i: A[i] + 1, name="B")])

def passes():
    return {{{nasty!r}: lambda module: module}}
""")
    report = kit.check(path)
    report.save(tmp_path / "page.html")
    tags, attributes, text = set(), set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)
            attributes.update(name for name, _ in attrs)

        def handle_data(self, data):
            text.append(data)

    Reader().feed((tmp_path / "page.html").read_text())
    assert "svg" in tags
    assert not tags & {"script", "img", "link"}
    assert not attributes & {"src", "href"}
    assert nasty in "".join(text)
    assert report.figure("nest")._repr_png_()[0].startswith(b"\x89PNG")


def test_mistyped_choices_are_named():
    report = kit.check("narrow-store")
    with pytest.raises(kit.KitError, match="did you mean coverage"):
        report.figure("coverge")
    with pytest.raises(kit.KitError, match="no buffer named 'Q'"):
        report.figure("accesses", buffer="Q")
    with pytest.raises(kit.KitError, match="no cell 5"):
        report.figure("bytes", buffer="B", index=5)


def test_the_nest_shows_what_a_step_removed():
    drawn = scene("fused-overwrite", "nest")
    assert "affine-loop-fusion moves 1 line and removes 1 line" in drawn.words
    assert (drawn.count("removed"), drawn.count("loop")) == (1, 1)


def test_the_nest_has_words_for_every_event():
    assert set(listing.FAULTS) == set(Event)


def test_the_columns_of_a_history_are_whole_and_apart():
    drawn = scene("tiled-matmul", "why")
    texts = [x for x in drawn.items if isinstance(x, Text)]
    assert [x.whole for x in texts if x.whole] == []
    for one, other in permutations(texts, 2):
        if abs(one.at[1] - other.at[1]) < 10 and one.at[0] <= other.at[0]:
            assert one.at[0] + measure(one.text, one.size, one.bold, one.mono) <= other.at[0]


def test_a_loop_that_a_step_made_does_not_take_the_line_of_the_loop_around_it(tmp_path):
    (path := tmp_path / "split.py").write_text("""from tvm.script import tirx as T
@T.prim_func(s_tir=True)
def main(A: T.Buffer((2, 4), "int32")):
    for i in range(2):
        for j in range(4):
            with T.sblock("A"):
                row, column = T.axis.remap("SS", [i, j])
                A[row, column] = 1
def program():
    return main
def schedule(sch):
    sch.split(sch.get_loops("A")[1], [2, 2])
""")
    rows = focus(kit.check(path)._diagnosis).replay.listing().rows
    assert [row.line for row in rows] == [4, 0, 0, 8]


def test_a_reorder_only_moves_a_line():
    shown = focus(kit.check("late-init")._diagnosis).replay.listing()
    assert shown.title.endswith("moves 1 line")
    assert all(row.kind != "gone" for row in shown.rows)


@pytest.mark.parametrize(
    ("case", "buffer", "state"),
    [("sparse-softmax", "indices", State.INPUT), ("dropped-store", "lanes", State.READ)],
)
def test_a_cell_that_nothing_writes_shows_whether_it_was_read(case, buffer, state):
    replay = focus(kit.check(case)._diagnosis).replay
    assert replay.timeline(buffer).states(replay.duration)[2][-1] == state


def test_each_temporary_of_a_models_node_has_a_name_of_its_own():
    blocks = focus(kit.check("old-softmax")._diagnosis).replay.history.trace.blocks
    names = [block.name for block in blocks if "scratch" in block.name]
    assert len(set(names)) == len(names) > 1
