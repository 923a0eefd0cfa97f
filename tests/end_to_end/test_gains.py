"""The pictures of what a right step does: its order, windows of long traces, and animations."""

from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from paths import ROOT
from PIL import Image, ImageColor, ImageSequence
from tvm import te

import kit
from kit.model.evidence import StageId
from kit.nest.printer import Row
from kit.views.draw.scene import COLOURS, Shapes, Text
from kit.views.plots.listing import Listing, listing_of
from kit.views.plots.nest import nest
from kit.views.plots.replay import Replay

MATMUL = ROOT / "tests/programs/schedules_to_draw.py"
VIEWS = ROOT / "tests/programs/views"
# After split j by 4 and reorder j_0, k, j_1: j down and k across.
REORDERED = np.arange(1, 65).reshape(2, 8, 4).swapaxes(1, 2).reshape(8, 8)
IN_TILES = np.arange(1, 65).reshape(2, 2, 4, 4).swapaxes(1, 2).reshape(8, 8)
ROW_BY_ROW = np.arange(1, 65).reshape(8, 8)


@pytest.fixture(scope="module")
def small():
    return kit.check(MATMUL)


@pytest.fixture(scope="module")
def large():
    return kit.check(MATMUL, n=48)


def numbers(scene):
    """Returns the numbers on the points of the left and of the right panel, as two matrices."""
    texts = [x for x in scene.items if isinstance(x, Text) and x.colour == "paper"]
    for is_right in (False, True):
        own = [x for x in texts if (x.at[0] > scene.width / 2) == is_right]
        own.sort(key=lambda x: (x.at[1], x.at[0]))
        yield np.array([int(x.text) for x in own]).reshape(len({x.at[1] for x in own}), -1)


def prose(scene):
    return " ".join(scene.words.split())


@pytest.mark.parametrize("size", ["small", "large"])
def test_the_order_shows_the_axes_that_the_step_moved(size, request):
    scene = request.getfixturevalue(size).figure("order", stage="reorder").scene
    before, after = numbers(scene)
    assert "j down, k across, in the loops that store to Y." in prose(scene)
    assert (before == ROW_BY_ROW).all()
    assert (after == REORDERED).all()
    assert scene.count("tile edge") == 8
    assert ("A window of the first 8 × 8 iterations" in prose(scene)) == (size == "large")


def test_a_split_moves_nothing_but_has_an_edge(small):
    scene = small.figure("order", stage="split").scene
    assert all((panel == ROW_BY_ROW).all() for panel in numbers(scene))
    assert scene.count("tile edge") == 8


def test_a_step_that_joins_two_nests_gets_a_row_for_each(large):
    _, after = numbers(large.figure("order", stage="reverse_compute_at").scene)
    assert after[:, :5].tolist() == [[1, 2, 3, 4, 9], [5, 6, 7, 8, 13]]


@pytest.mark.parametrize(("n", "tile"), [(128, 64), (400, 200)])
def test_large_tiles_are_drawn_by_spaced_iterations(n, tile):
    def tiles(sch):
        (i0, i1), (j0, j1) = (sch.split(x, [None, tile]) for x in sch.get_loops("B"))
        sch.reorder(i0, j0, i1, j1)

    B = te.compute((n, n), lambda i, j: i + j, name="B")
    scene = kit.check(te.create_prim_func([B]), tiles).figure("order").scene
    before, after = numbers(scene)
    assert (before == ROW_BY_ROW).all()
    assert after[1, 0] < after[0, -1]
    assert scene.count("tile edge") == 16
    assert "spread over the first" in prose(scene)


def test_the_window_reaches_to_where_two_nests_alternate():
    def halves(sch):
        sch.compute_at("B", sch.split(sch.get_loops("C")[0], [2, None])[0])

    B = te.compute((8, 8), lambda i, j: i + j, name="B")
    C = te.compute((8, 8), lambda i, j: B[i, j] * 2, name="C")
    _, after = numbers(kit.check(te.create_prim_func([C]), halves).figure("order").scene)
    assert after.tolist() == [[1, 2, 3, 4, 9, 10, 11, 12], [5, 6, 7, 8, 13, 14, 15, 16]]


def test_a_nest_that_is_gone_is_passed_over():
    B = te.compute((4, 6), lambda i, j: i + j, name="B")
    C = te.compute((4, 6), lambda i, j: B[i, j] * 2, name="C")
    report = kit.check(te.create_prim_func([C]), lambda sch: sch.compute_inline("B"))
    for axes in (None, ("j", "i")):
        assert report.figure("order", axes=axes).scene.count("point") == 2 * 4 * 6


@pytest.mark.parametrize("terms", [8, 9, 10, 40])
def test_a_long_row_of_the_nest_is_not_cut(terms):
    code = "B[i] = " + " + ".join(["A[i, j]"] * terms)
    row = Row(0, "store", code, line=7, detail="writes B, reads A", lanes=4)
    scene = nest(Listing("", [row], set(), [""]), lit=None)
    assert prose(scene) == f"{code} first of 4 lanes · line 7"


def test_the_user_chooses_other_axes(large):
    _, after = numbers(large.figure("order", stage="reorder", axes=("k", "j")).scene)
    assert (after == REORDERED.T).all()
    for axes, said in [
        (("j", "q"), "no loop of the source"),
        ("jk", "two"),
        (["j", "j"], "differ"),
    ]:
        with pytest.raises(kit.KitError, match=said):
            large.figure("order", axes=axes)
    assert Replay(large._diagnosis, StageId("source", ())).axes == ["i", "j", "k"]


def test_the_order_is_found_through_copies_of_all_the_buffers():
    report = kit.check(MATMUL, n=24, style="tiles")
    for stage in (report.steps[-1], "CompactBufferAllocation"):
        _, after = numbers(report.figure("order", stage=stage, axes=("i", "j")).scene)
        assert (after == IN_TILES).all(), stage


def test_the_order_is_found_in_stores_that_add_several_terms():
    scene = kit.check(ROOT / "tests/programs/vectorized_tiles.mlir").figure("order").scene
    assert (list(numbers(scene))[1] == IN_TILES).all()


def test_a_regrouped_sum_is_not_accused():
    scene = kit.check("regrouped-sum").figure("order").scene
    assert "reverses" not in scene.words
    _, after = numbers(scene)
    assert (after[:, 0] < after[:, 4]).all()


def test_a_sum_across_threads_is_not_accused_for_another_bug():
    scene = kit.check("unguarded-sum").figure("order").scene
    assert not scene.count("reversed")


@pytest.mark.slow
def test_a_program_too_long_to_log_shows_its_start():
    scene = kit.check(MATMUL, n=256).figure("order", stage="reorder").scene
    assert (list(numbers(scene))[1] == REORDERED).all()
    assert "Only the start of the program was traced." in prose(scene)


def test_many_accesses_are_drawn_as_a_window(large):
    first = large.figure("accesses", buffer="B").scene
    assert "110,592 reads of B. A window of the first 384 is drawn" in prose(first)
    assert not first.count("now")
    later = large.figure("accesses", buffer="B", time=100_000).scene
    assert "accesses 24,577 to 24,960" in later.words
    assert later.count("now")
    assert "time 100,000" in later.words  # the cursor's legend


def test_the_writers_follow_the_time_and_only_barriers_are_black():
    report = kit.check(MATMUL, style="gpu", target="cuda")
    end = report.trace().duration
    for by in ("thread", "block"):
        scenes = (report.figure("coverage", buffer="C", by=by, time=x) for x in (0, end // 2, end))
        start, middle, last = (figure.scene.count(by) for figure in scenes)
        assert start == 0 < middle < last == 64
    threads = kit.check("forgotten-barrier").figure("threads").scene
    black = [x for x in threads.items if isinstance(x, Shapes) and x.colour == "ink"]
    assert threads.count("store")
    assert all(shapes.kind == "line" for shapes in black)


def test_a_gif_plays_the_time_slider(tmp_path):
    report = kit.check("narrow-store")
    report.save(tmp_path / "x.gif", stage="source", theme="dark")
    with Image.open(tmp_path / "x.gif") as gif:
        assert gif.n_frames == report.trace("source").duration + 1
        assert gif.convert("RGB").getpixel((0, 0)) == ImageColor.getrgb(COLOURS["paper"][1])
    report.save(tmp_path / "x.gif")
    with Image.open(tmp_path / "x.gif") as gif:
        corners = {frame.convert("RGB").getpixel((0, 0)) for frame in ImageSequence.Iterator(gif)}
    assert corners == {(255, 255, 255)}
    for name, settings in [("y.gif", {"interactive": True}), ("y.html", {"theme": "dark"})]:
        with pytest.raises(kit.KitError):
            report.save(tmp_path / name, **settings)
    with pytest.raises(kit.KitError, match="no theme named"):
        report.save(tmp_path / "y.gif", theme="black")
    assert [path.name for path in tmp_path.iterdir()] == ["x.gif"]


def test_a_picture_has_a_dark_theme(small):
    light, dark = COLOURS["paper"]
    figure = small.figure("nest", theme="dark")
    assert figure.get_facecolor()[:3] == tuple(x / 255 for x in bytes.fromhex(dark[1:]))
    assert {text.get_color() for text in figure.axes[0].texts}.isdisjoint([COLOURS["ink"][0]])
    for shown in (small, small.figure("nest")):
        style = ElementTree.fromstring(shown._repr_svg_())[0].text
        assert style.index(light) < style.index("prefers-color-scheme:dark") < style.index(dark)
    changed = small.figure("nest")
    changed.suptitle("a title of the user's")
    assert changed._repr_svg_() is None  # so a notebook shows matplotlib's own picture


def test_the_order_frames_the_halo_that_tiles_compute_twice():
    A = te.placeholder((10, 8), "int32", name="A")
    X = te.compute((10, 8), lambda y, x: A[y, x] * 2, name="X")
    Y = te.compute((8, 8), lambda y, x: X[y, x] + X[y + 2, x], name="Y")

    def schedule(sch):
        tile, _ = sch.split(sch.get_loops("Y")[0], [None, 4])
        sch.compute_at("X", tile)

    report = kit.check(te.create_prim_func([A, Y]), schedule)
    for stage, count in (("split", 0), ("compute_at", 2 * 8)):
        scene = report.figure("order", stage=stage, axes=("y", "x"), buffer="X").scene
        assert scene.count("repeated") == count


def test_the_order_names_the_nest_of_each_row(large):
    scene = large.figure("order", stage="reverse_compute_at").scene
    assert "the rows are the loops that store to Y and C." in prose(scene)


def test_returning_a_buffer_is_no_read_of_it():
    text = """func.func @f(%a: memref<4xi32>) -> memref<4xi32> {
      %b = memref.alloc() : memref<4xi32>
      memref.copy %a, %b : memref<4xi32> to memref<4xi32>
      return %b : memref<4xi32>
    }"""
    scene = kit.check(text, "--cse").figure("accesses", buffer="b").scene
    assert "4 writes and 0 reads" in prose(scene)


def test_a_statement_that_leaves_its_loop_is_marked_beside_other_changes():
    def recording(depth, last):
        rows = [Row(0, "serial", "for i"), Row(1, "store", "a"), Row(depth, "store", "b")]
        return SimpleNamespace(rows=[*rows, Row(0, "store", last)], traced=None)

    assert listing_of(recording(0, "d"), recording(1, "c"), "step", blamed=False).changed == {2, 3}


def test_a_new_layout_of_a_temporary_moves_no_iteration():
    report = kit.check(VIEWS / "relaid_temporary.py")
    _, relaid = numbers(report.figure("order", stage="transform_layout").scene)
    _, swapped = numbers(report.figure("order", stage="reorder").scene)
    assert (relaid == np.arange(1, 25).reshape(4, 6)).all()
    assert (swapped == np.arange(1, 25).reshape(6, 4).T).all()


def test_the_window_of_a_triangular_nest_is_full():
    words = prose(kit.check(VIEWS / "tiled_triangle.mlir").figure("order", axes=("j", "k")).scene)
    assert "the first 16 × 16 iterations" in words
    assert "The other loops stay at one iteration." in words


def test_tiling_a_tensor_is_not_charged_with_the_kits_copies():
    report = kit.check(VIEWS / "tiled_tensors.mlir")
    stores = [sum(x.stores for x in report.locality(stage).values()) for stage in ("source", None)]
    assert stores == [8**3 + 8**2] * 2


def test_a_broadcast_is_one_load():
    assert kit.check(VIEWS / "broadcast_load.mlir").locality()["s"].loads == 4 * 3


def test_lines_that_go_beside_a_changed_one_are_shown_as_removed():
    words = prose(kit.check(VIEWS / "fused_temporary.mlir").figure("nest").scene)
    assert "removes 3 lines" in words
    assert words.index("T[i, j] = A[i, j] * A[i, j]") < words.index("C[i, j] =")
    assert words.index("C[i, j] =") < words.index("free T")


def test_the_loop_that_is_shown_as_removed_is_the_one_with_no_successor():
    def recording(*loops):
        heads = [Row(depth, "serial", text) for depth, text in enumerate(loops)]
        return SimpleNamespace(rows=[*heads, Row(len(loops), "store", "a")], traced=None)

    before = recording("for unit in range(1)", "for j in range(8)")
    listing = listing_of(recording("for j in range(4)"), before, "step", blamed=False)
    assert [row.text for row in listing.rows if row.kind == "gone"] == ["for unit in range(1)"]
