"""Planted faults are found and named, and right programs raise no alarm."""

import os
import random
import time
from textwrap import indent

import numpy as np
import pytest

import kit
from kit import KitError

HEAD = "import numpy as np, tvm\nfrom tvm import te, topi\nfrom tvm.script import tirx as T\n"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def script(tmp_path):
    """Checks the text of a Python file."""

    def check(text, **settings):
        (path := tmp_path / "program.py").write_text(HEAD + text)
        return kit.check(path, **settings)

    return check


@pytest.fixture
def kernel(script):
    """Checks a body from A to B. `planted` is what a step named `plant` turns it into."""

    def check(body, planted=None, *, dtype="int32", n=8, **settings):
        def function(name, text):
            array = f'T.Buffer(({n},), "{dtype}")'
            return (
                f"def {name}():\n    @T.prim_func(s_tir=True)\n"
                f"    def main(A: {array}, B: {array}):\n{indent(text, ' ' * 8)}\n    return main\n"
            )

        text = function("program", body)
        if planted:
            text += function("planted", planted)
            text += (
                "def passes():\n    return {'plant': lambda _: tvm.IRModule({'main': planted()})}"
            )
        return script(text, **settings)

    return check


@pytest.fixture
def computed(script):
    """Checks a tensor expression of A and B, with the lines of a schedule."""

    def check(expression, schedule="pass", *, dtype="float32", shape=(4, 33), **settings):
        return script(
            "def program():\n"
            f"    A, B = (te.placeholder({shape}, '{dtype}', name=x) for x in 'AB')\n"
            f"    k = te.reduce_axis((0, {shape[-1]}), 'k')\n"
            f"    return te.create_prim_func([A, B, {expression}])\n"
            f"def schedule(sch):\n    {schedule}\n",
            **settings,
        )

    return check


def each(statement, n=8):
    return f"for i in range({n}):\n{indent(statement, '    ')}\n"


COPY = each("B[i] = A[i]")


def regrouped(block):
    return f"sch.rfactor(sch.split(sch.get_loops('{block}')[-1], [None, 4])[1], 0)"


def two_stages(n, k, fault=None):
    """B = 3·A + 1 through a temporary, with one fault at the cell k."""
    make, use = "M[i] = A[i] * 3", "B[i] = M[i] + 1"
    head, loop = f'M = T.alloc_buffer(({n},), "int32")\n', "range"

    def at_k(statement, otherwise):
        return f"if i == {k}:\n    {statement}\nelse:\n    {otherwise}"

    match fault:
        case "read-before-write":
            make = f"if i != {k}:\n    {make}"
        case "never-written":
            use = f"if i != {k}:\n    {use}"
        case "out-of-bounds":
            make = at_k(f"M[i] = A[i + {n - k}] * 3", make)
        case "wrong-dataflow":
            use = at_k(f"B[i] = M[{(k + 1) % n}] + 1", use)
        case "wrong-arithmetic":
            use = at_k("B[i] = M[i] - 1", use)
        case "partial-write":
            head += f'H = T.decl_buffer(({2 * n},), "int16", data=B.data)\n'
            use = at_k("H[2 * i] = T.Cast('int16', M[i] + 1)", use)
        case "race":
            loop, use = "T.parallel", f"B[{k}] = M[{k}] + 1\n{use}"
    return head + each(make, n) + each(use, n).replace("range", loop)


def seeded(seed, cause):
    chance = random.Random(f"{seed} {cause}")
    n = chance.randrange(3, 40)
    return n, chance.randrange(n)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "cause",
    [
        "read-before-write",
        "never-written",
        "out-of-bounds",
        "wrong-dataflow",
        "wrong-arithmetic",
        "partial-write",
        "race",
    ],
)
def test_a_fault_planted_by_a_tvm_step_is_found(kernel, cause, seed):
    n, k = seeded(seed, cause)
    report = kernel(two_stages(n, k), two_stages(n, k, cause), n=n)
    assert (report.verdict, report.step, report.cause) == ("miscompiled", "plant", cause)
    assert set(np.flatnonzero(report.outputs["B"].differs)) <= {k}


def mlir_two_stages(n, k, fault=None):
    """The same program in MLIR. There a fault is the source's, against a reference."""
    cells = f"memref<{n}xi32>"
    make = f"memref.store %y, %M[%i] : {cells}"
    load, store = f"memref.load %M[%i] : {cells}", f"memref.store %z, %B[%i] : {cells}"
    between, add, loop = "", "addi", "scf.for %i = %c0 to %n step %c1"
    unless_k = "%other = arith.cmpi ne, %i, %k : index\nscf.if %other {{ {} }}".format
    match fault:
        case "read-before-write":
            make = unless_k(make)
        case "never-written":
            store = unless_k(store)
        case "out-of-bounds":
            between = f"memref.store %one, %M[%n] : {cells}"
        case "use-after-free":
            between = f"memref.dealloc %M : {cells}"
        case "wrong-dataflow":
            load = load.replace("%i", "%k")
        case "wrong-arithmetic":
            add = "subi"
        case "race":
            loop = "scf.parallel (%i) = (%c0) to (%n) step (%c1)"
            store += f"\nmemref.store %z, %M[%k] : {cells}"
    return f"""func.func @f(%A: {cells}, %B: {cells}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = arith.constant {n} : index
      %k = arith.constant {k} : index
      %one = arith.constant 1 : i32
      %three = arith.constant 3 : i32
      %M = memref.alloc() : {cells}
      scf.for %i = %c0 to %n step %c1 {{
        %x = memref.load %A[%i] : {cells}
        %y = arith.muli %x, %three : i32
        {make}
      }}
      {between}
      {loop} {{
        %m = {load}
        %z = arith.{add} %m, %one : i32
        {store}
      }}
      return
    }}"""


@pytest.mark.parametrize(
    "cause",
    [
        None,
        "read-before-write",
        "never-written",
        "out-of-bounds",
        "use-after-free",
        "wrong-dataflow",
        "wrong-arithmetic",
        "race",
    ],
)
def test_a_fault_planted_in_mlir_is_found(cause):
    program = mlir_two_stages(*seeded(0, cause), cause)
    report = kit.check(program, reference=lambda A: {"B": 3 * A + 1})
    assert (report.verdict, report.cause) == ("source-at-fault" if cause else "right", cause)


def test_a_partial_write_in_mlir_is_found():
    report = kit.check("""func.func @f(%a: i8) -> i32 {
      %c0 = arith.constant 0 : index
      %bytes = memref.alloc() : memref<4xi8>
      %word = memref.view %bytes[%c0][] : memref<4xi8> to memref<1xi32>
      memref.store %a, %bytes[%c0] : memref<4xi8>
      %x = memref.load %word[%c0] : memref<1xi32>
      return %x : i32
    }""")
    assert (report.verdict, report.cause) == ("source-at-fault", "partial-write")


SUM = "te.compute((4,), lambda i: te.sum(A[i, k] * B[i, k], k), name='S')"


@pytest.mark.parametrize(
    ("expression", "schedule", "dtype"),
    [
        (SUM, regrouped("S"), "float16"),
        (SUM, regrouped("S"), "float32"),
        (SUM, regrouped("S"), "float64"),
        (SUM, regrouped("S"), "int32"),
        ("topi.nn.softmax(A)", regrouped("T_softmax_expsum"), "float32"),
        ("topi.nn.layer_norm(A, topi.max(B, 0), topi.min(B, 0), [1])", "pass", "float32"),
        ("topi.cumsum(A, 1)", "pass", "float32"),
        ("topi.argmax(A, 1)", "pass", "float32"),
        ("topi.cast(A, 'int8')", "pass", "float32"),
        ("topi.divide(A, B)", "pass", "float32"),
        ("te.compute(A.shape, lambda i, j: A[i, j] * 4 // 2)", "pass", "int32"),
        ("te.compute(A.shape, lambda i, j: A[i, j] + 1 > A[i, j])", "pass", "int32"),
        ("te.compute(A.shape, lambda i, j: A[i, j] << B[i, j])", "pass", "uint8"),
        ("te.compute(A.shape, lambda i, j: A[i, j] // -7 + B[i, j] % 5)", "pass", "int64"),
    ],
)
def test_no_false_alarm_on_everyday_kernels(computed, expression, schedule, dtype):
    report = computed(expression, schedule, dtype=dtype)
    assert report.verdict == "right"
    assert "on 9 sets of inputs" in report.summary
    assert not [note for note in report.notes if "disagree" in note or "Not traced" in note]


def test_no_false_alarm_on_a_math_function_that_loses_digits_near_zero(computed):
    near_zero = {"shape": (50,), "inputs": {"A": np.linspace(1e-4, 1e-2, 50)}}
    exact = {"reference": lambda A: np.arctanh(A), **near_zero}
    assert computed("topi.atanh(A)", **exact).verdict == "right"
    assert computed("topi.atanh(A)", rtol=1e-6, **exact).verdict != "right"


def test_no_false_alarm_on_a_vectorized_float_sum_in_mlir():
    program = """func.func @total(%a: memref<64xf32>) -> f32 {
      %zero = arith.constant 0.0 : f32
      %r = affine.for %i = 0 to 64 iter_args(%s = %zero) -> f32 {
        %x = affine.load %a[%i] : memref<64xf32>
        %y = arith.addf %s, %x : f32
        affine.yield %y : f32
      }
      return %r : f32
    }"""
    report = kit.check(
        program, "affine-super-vectorize{virtual-vector-size=8 vectorize-reductions}"
    )
    assert (report.verdict, "vector<8xf32>" in report.ir()) == ("right", True)


def test_an_in_place_kernel_keeps_its_input(kernel):
    report = kernel(each("A[i + 1] = A[i + 1] + A[i]", 7))
    assert (report.verdict, list(report.outputs)) == ("right", ["A"])
    assert np.array_equal(report.outputs["A"].got, np.cumsum(report.inputs["A"]))


def test_a_partly_written_output_is_a_note_unless_the_reference_fills_it(kernel):
    half = each("B[i] = A[i]", 4)
    report = kernel(half)
    assert report.verdict == "right"
    assert report.notes == ["The source itself leaves 4 of the 8 cells of B unwritten."]
    report = kernel(half, reference=lambda A: {"B": A})
    assert (report.verdict, report.cause) == ("source-at-fault", "never-written")


def test_branches_on_data_are_tried_both_ways(kernel):
    positive = each("if A[i] > 0:\n    B[i] = A[i]")
    assert kernel(positive).verdict == "right"
    assert kernel(positive, positive.replace(">", ">=")).verdict == "miscompiled"


def test_nan_and_infinity_equal_themselves_and_nothing_else(kernel):
    odd = {"dtype": "float32", "n": 3, "inputs": {"A": [np.nan, np.inf, -np.inf]}}
    twice = each("B[i] = A[i] * 2", 3)
    assert kernel(twice, each("B[i] = A[i] + A[i]", 3), **odd).verdict == "right"
    report = kernel(twice, each("B[i] = A[2 - i] * 2", 3), **odd)
    assert report.outputs["B"].differs.tolist() == [True, False, True]


def test_a_small_float_error_is_found_and_can_be_allowed(kernel):
    pair = each("B[i] = A[i] * 2"), each("B[i] = A[i] * T.float32(2.0001)")
    report = kernel(*pair, dtype="float32")
    assert (report.verdict, report.cause) == ("miscompiled", "wrong-arithmetic")
    assert any("allow it with --rtol" in note for note in report.notes)
    assert kernel(*pair, dtype="float32", rtol=1e-3).verdict == "right"


def test_a_spoiled_input_is_reported(kernel):
    report = kernel(COPY, each("B[i] = A[i]\nA[i] = 0"))
    assert {name: x.wrong for name, x in report.outputs.items()} == {"A": 8, "B": 0}


def test_a_fault_is_reported_though_the_output_is_right(kernel):
    report = kernel(COPY, "B[0] = A[8]\n" + COPY)
    assert (report.verdict, report.cause) == ("miscompiled", "out-of-bounds")
    assert report.outputs["B"].wrong == 0
    assert "the output happens to be right" in report.summary


def test_an_early_read_that_reaches_no_output_is_a_note(kernel):
    report = kernel(COPY, 'M = T.alloc_buffer((8,), "int32")\nB[0] = M[0]\n' + COPY)
    assert report.verdict == "right"
    assert report.notes == ["1 read came before any write, but no output depends on that."]


def test_a_compiled_program_that_dies_is_miscompiled(kernel):
    report = kernel(COPY, each("B[i * 250000000] = A[i]"))
    assert (report.verdict, report.cause) == ("miscompiled", "out-of-bounds")
    assert "the compiled program died" in report.summary


@pytest.mark.parametrize(
    ("statement", "words"),
    [("B[i] = A[A[i]]", "is outside A"), ("B[i] = 100 // A[i]", "An integer division")],
)
def test_a_fault_that_generated_values_cause_is_undecided(kernel, statement, words):
    report = kernel(each(statement))
    assert (report.verdict, report.cause) == ("undecided", None)
    assert words in report.summary
    assert "define inputs()" in report.summary
    assert kernel(each(statement), inputs={"A": [1, 2, 3, 4] * 2}).verdict == "right"
    assert kernel(each(statement), inputs={"A": [0, 9] * 4}).verdict == "source-at-fault"


def test_a_fault_that_a_guessed_size_causes_is_undecided():
    program = """func.func @ninth(%a: memref<?xi32>) -> i32 {
      %x = affine.load %a[8] : memref<?xi32>
      return %x : i32
    }"""
    report = kit.check(program)
    assert (report.verdict, "Give a_dim0 with --set" in report.summary) == ("undecided", True)
    assert kit.check(program, a_dim0=9).verdict == "right"
    assert kit.check(program, a_dim0=8).verdict == "source-at-fault"


def test_an_untraceable_construct_rests_on_runs(kernel):
    root = each("B[i] = T.call_extern('float32', 'cbrtf', A[i])")
    report = kernel(root, dtype="float32", reference=lambda A: np.cbrt(A))
    assert report.verdict == "right"
    assert "Not traced, because of T.call_extern; the verdict rests on runs alone." in report.notes
    report = kernel(root, COPY, dtype="float32")
    assert (report.verdict, report.step, report.cause) == ("miscompiled", "plant", None)
    report = kernel(root, dtype="float32", reference=lambda A: A)
    assert report.verdict == "source-at-fault"
    assert "cannot rule out the compiler" in report.summary
    assert kernel(root, dtype="float32").verdict == "undecided"


ENDLESS = "B[0] = 1\nwhile B[0] > 0:\n    B[0] = B[0] | 1\n"


def test_an_endless_source_is_undecided(kernel):
    report = kernel(ENDLESS, timeout=1.5)
    assert report.verdict == "undecided"
    assert "the time limit of 1.5 s (raise it with --timeout" in report.summary


def test_a_source_that_asks_for_too_much_memory_is_undecided(kernel):
    report = kernel('M = T.alloc_buffer((1 << 29,), "int32")\nM[0] = A[0]\nB[0] = M[0]', memory=1)
    assert report.verdict == "undecided"
    assert "the memory limit of 1 GB (raise it with --memory" in report.summary


def test_a_step_that_never_ends_is_undecided():
    report = kit.check("reversed-index", passes={"slow": lambda _: time.sleep(600)}, timeout=2)
    assert (report.verdict, "time limit of 2 s" in report.summary) == ("undecided", True)


def test_a_crashing_step_is_named_and_can_be_switched_off():
    passes = {"before": lambda m: m, "fatal": lambda _: os.abort(), "after": lambda m: m}
    report = kit.check("regrouped-sum", passes=passes)
    assert report.summary == "Crashed at fatal. The compiler died (aborted)."
    assert report.without("fatal").verdict == "right"


def test_a_schedule_call_that_kills_tvm_is_named(computed):
    report = computed(SUM, "i, _ = sch.get_loops('S'); sch.merge(i, i)")
    assert (report.verdict, report.summary.split(".")[0]) == ("crashed", "Crashed at merge")


def test_a_refused_step_is_rejected(computed):
    report = computed(SUM, "sch.parallel(sch.get_loops('S')[1])")
    assert (report.verdict, report.summary.split(".")[0]) == ("rejected", "Rejected at parallel")


def test_a_reference_of_another_rank_is_a_wrong_call(kernel):
    with pytest.raises(KitError, match=r"gives B the shape \(\), but it has \(8,\)"):
        kernel(COPY, reference=lambda A: {"B": A.sum()})


def test_a_missing_print_counts_as_wrong():
    report = kit.check("negative-step")
    assert {name: x.wrong for name, x in report.outputs.items()} == {
        f"print#{k}": 1 for k in (1, 2, 3, 4)
    }
    assert "print#3: expected -10, got nothing" in str(report)
    assert report.why().parting == "The compiled program makes no such cell."


@pytest.mark.parametrize(
    ("name", "parting"),
    [
        ("late-init", "src[1, 1]: the compiled program does without it."),
        ("reversed-index", "src[0]: the source reads src[2] in its place."),
        ("zero-padded-max", "src_pad[0, 3]: the source does not use it for this cell."),
        ("fused-overwrite", "times[0]: the source reads it before it is overwritten."),
        ("tiled-wavefront", "grid[1, 2]: the source reads it after it is updated."),
        ("padding-last", "framed[1]: the source reads signal[0] in its place."),
    ],
)
def test_why_points_at_the_place_where_the_histories_part(name, parting):
    assert kit.check(name).why().parting == f"They part at {parting}"


def test_why_speaks_of_any_cell_in_the_users_names():
    report = kit.check("strided-producer", n=32, factor=4)
    story = report.why("E", 9)
    assert [x.text for x in story.source][:3] == ["E[9] = 45", "D[9] = 36", "C[9] = 18"]
    assert [x.text for x in story.compiled if x.parts] == ["D[9] = undefined"]
    assert story.source[1].note == "written at line 25, i = 9"
    assert report.why("E", 7).parting == "Both give the same value."
    assert report.why("D", 7).source[0].text == "D[7] = 28"
    with pytest.raises(KitError, match=r"E has shape \(32,\), so it has no cell 32"):
        report.why("E", 32)
    with pytest.raises(KitError, match="no buffer named 'F'"):
        report.why("F")


def test_why_folds_a_long_history(kernel):
    total = "B[0] = 0\n" + each("B[0] = B[0] + A[i]", 500)
    story = kernel(total, total.replace("range(500)", "range(499)"), n=500).why()
    assert story.source[0].note.startswith("500 updates")
    assert len(story.source) < 10
    assert [x.text.split(" = ")[0] for x in story.source if x.parts] == ["A[499]"]


def test_no_message_quotes_stale_memory():
    report = kit.check("copied-gaps")
    output = report.outputs["print#1"]
    assert output.undefined.tolist() == output.differs.tolist()
    assert "print#1[1]: expected 21, got undefined" in str(report)
    assert not [x for x in output.got[output.differs] if abs(x) > 99 and str(x) in str(report)]
