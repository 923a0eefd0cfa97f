"""The counts of loads, stores and cache misses, against a plain model of an LRU cache."""

import runpy
from collections import Counter, OrderedDict
from itertools import product

import pytest
from paths import ROOT
from tvm import te
from tvm.script import tirx as T

import kit
from kit.model.evidence import SOURCE
from kit.trace.record import Cache
from kit.views.plots.locality import locality

MATMUL = ROOT / "tests/programs/schedules_to_draw.py"
N = 12
TILE = 4
TRANSPOSE = """// RUN: mlir-opt %s --affine-loop-tile=tile-size=4
func.func @transpose(%a: memref<12x12xf64>, %b: memref<12x12xi8>, %unused: f32) {
  affine.for %i = 0 to 12 {
    affine.for %j = 0 to 12 {
      %x = affine.load %a[%j, %i] : memref<12x12xf64>
      %positive = arith.cmpf uno, %x, %x : f64
      %byte = arith.extui %positive : i1 to i8
      affine.store %byte, %b[%i, %j] : memref<12x12xi8>
    }
  }
  return
}
"""


@pytest.fixture(scope="module")
def matmul():
    return kit.check(MATMUL, n=N, tile=TILE)


def plain_lru(accesses, cache, line, widths):
    """Returns (loads, stores, misses) by buffer, for accesses of (kind, buffer, row, column)."""
    held = OrderedDict()
    counts = Counter()
    for kind, name, row, column in accesses:
        counts[name, kind] += 1
        start = (row * N + column) * widths[name]
        for number in range(start // line, (start + widths[name] - 1) // line + 1):
            counts[name, "miss"] += (name, number) not in held
            held[name, number] = None
            held.move_to_end((name, number))
            if len(held) > cache // line:
                held.popitem(last=False)
    return {x: (counts[x, "load"], counts[x, "store"], counts[x, "miss"]) for x in widths}


def matmul_accesses(iterations):
    for i, j, k in iterations:
        if k == 0:
            yield "store", "Y", i, j
        yield from [("load", "Y", i, j), ("load", "A", i, k), ("load", "B", k, j)]
        yield "store", "Y", i, j
    for i, j in product(range(N), repeat=2):
        yield from [("load", "Y", i, j), ("store", "C", i, j)]


def counts(report, *arguments, **cache):
    found = report.locality(*arguments, **cache)
    return {name: (x.loads, x.stores, x.misses) for name, x in found.items()}


@pytest.mark.parametrize(("cache", "line"), [(32768, 64), (256, 32), (16, 16), (120, 6)])
def test_a_matmul_before_and_after_a_reorder(matmul, cache, line):
    widths = dict.fromkeys("ABCY", 4)
    in_source = product(range(N), repeat=3)
    loops = product(range(N), range(0, N, TILE), range(N), range(TILE))
    reordered = ((i, j0 + j1, k) for i, j0, k, j1 in loops)
    for stage, iterations in [("source", in_source), ("reorder", reordered)]:
        expected = plain_lru(matmul_accesses(iterations), cache, line, widths)
        assert counts(matmul, stage, cache=cache, line=line) == expected


def test_mlir_with_two_widths_and_a_scalar(tmp_path):
    path = tmp_path / "transpose.mlir"
    path.write_text(TRANSPOSE)
    report = kit.check(path)
    accesses = []
    for i0, j0, i1, j1 in product(range(0, N, 4), range(0, N, 4), range(4), range(4)):
        accesses += [("load", "a", j0 + j1, i0 + i1), ("store", "b", i0 + i1, j0 + j1)]
    assert counts(report, cache=256, line=32) == plain_lru(accesses, 256, 32, {"a": 8, "b": 1})
    assert 0 < report.seconds() < 60


def test_the_picture_has_each_step_with_the_buffers_that_it_changed(matmul):
    scene = matmul.figure("locality", stage="reorder", cache=256, line=32, timed=True).scene
    before, after = (
        sum(x.misses for x in matmul.locality(stage, 256, 32).values())
        for stage in ("source", "reorder")
    )
    assert after < before
    assert f"{before:,} in the source, {after:,} after reorder j_0, k, j_1" in scene.words
    assert scene.count("stage") == scene.count("bar") == 1 + len(matmul.steps)
    lines = scene.words.splitlines()
    after_split = lines[lines.index("split j by 4") + 4 :]
    assert after_split[0].endswith("s")  # its time
    assert after_split[1] == "reorder j_0, k, j_1"  # a split changes no buffer's counts


def test_one_buffer_that_fits_does_not_mean_that_all_do(matmul):
    assert "fits in that cache" not in matmul.figure("locality", buffer="C", cache=1024).scene.words
    assert "each line misses only once" in matmul.figure("locality", buffer="C").scene.words


def test_the_picture_says_for_which_size_it_counts():
    @T.prim_func(s_tir=True)
    def fill(out: T.handle):
        n = T.int32()
        B = T.match_buffer(out, (n,), "int32")
        for i in range(n):
            B[i] = i

    assert "The counts are for n = 7." in kit.check(fill, n=7).figure("locality").scene.words


def test_a_gpu_counts_each_memory_scope():
    report = kit.check(MATMUL, style="gpu", target="cuda")
    found = report.locality()
    scopes = {name: x.scope for name, x in found.items()}
    assert scopes == dict.fromkeys("ABC", "global") | {
        "Y_local": "local",
        "A_shared": "shared",
        "B_shared": "shared",
    }
    assert (found["A_shared"].loads, found["A_shared"].misses) == (8**3, 0)
    assert found["A"].loads == 4 * 4 * 4 * 8  # four blocks, whose four threads each copy four rows
    with pytest.raises(kit.KitError, match="emulator"):
        report.seconds()


def test_a_scope_holds_before_the_first_bind_but_not_on_a_cpu():
    def copied(sch, bind=False):
        sch.cache_read("Y", 0, "local")
        if bind:
            for block in ("Y", "C"):
                sch.bind(sch.get_loops(block)[0], "threadIdx.x")
            sch.compute_at("A_local", sch.get_loops("Y")[0])

    program = runpy.run_path(str(MATMUL))["program"]
    for bind, expected in [(True, ("local", 0)), (False, ("global", 1))]:
        copy = kit.check(program, copied, n=4, bind=bind).locality("cache_read")["A_local"]
        assert (copy.scope, copy.misses) == expected


def test_a_reduction_across_threads_is_called_a_stand_in():
    A = te.placeholder((4, 32), "int32", name="A")
    k = te.reduce_axis((0, 32), "k")
    sums = te.create_prim_func([A, te.compute((4,), lambda i: te.sum(A[i, k], k), name="S")])

    def across(sch):
        rows, terms = sch.get_loops("S")
        sch.bind(rows, "blockIdx.x")
        sch.bind(terms, "threadIdx.x")

    report = kit.check(sums, across, target="opencl")
    assert (
        f"388 in the source, {4 * 32 + 4} after lowering" in report.figure("locality").scene.words
    )
    for stage in ("bind#2", "ThreadSync", report.stages[-1]):
        words = report.figure("threads", stage=stage).scene.words
        assert ("stand-in" in words) == (stage != report.stages[-1])
        assert "no barrier" not in words


def test_a_narrow_table_wraps_its_labels(matmul):
    scene = locality(matmul._diagnosis, SOURCE, Cache(), width=230)
    assert "…" not in scene.words
    assert "reverse_compute_atCatj_0" in "".join(scene.words.split())


def test_what_cannot_be_counted_is_said(matmul):
    for bad in ({"cache": 0}, {"line": 2.5}, {"cache": "32k"}, {"cache": 32}):
        with pytest.raises(kit.KitError, match="bytes"):
            matmul.locality(**bad)
    with pytest.raises(kit.KitError, match="no stage named"):
        matmul.locality("reoder")
    with pytest.raises(kit.KitError, match="no buffer named"):
        matmul.figure("locality", buffer="Q")


def test_the_kits_own_copies_of_a_parameter_are_not_counted(script):
    report = script(
        "def program():\n"
        "    A = te.placeholder((4, 6), 'int32', name='A')\n"
        "    return te.create_prim_func([A, te.compute((4, 6), lambda i, j: A[i, j], name='B')])\n"
        "def schedule(sch):\n"
        "    sch.transform_layout('B', ('write', 0), lambda i, j: (j, i))\n"
    )
    traffic = report.locality("transform_layout")
    assert {name: (x.loads, x.stores) for name, x in traffic.items()} == {
        "A": (24, 0),
        "B": (0, 24),
    }
    assert "24 writes and 0 reads" in report.figure("accesses", buffer="B").scene.words
    assert "B_relaid" in report.figure("accesses").scene.words


def test_a_returned_buffer_is_not_loaded():
    program = "func.func @f(%a: memref<4xi32>) -> memref<4xi32> {\nreturn %a : memref<4xi32>\n}"
    assert kit.check(program).locality("source")["a"].loads == 0
