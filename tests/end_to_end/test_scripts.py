"""TVM scripts as people write them, with no program() added."""

import json
import re
import sys
from pathlib import Path

import pytest
import tvm
from paths import TESTS

import kit
from kit.backends.tvm import PRELUDE, prepared
from kit.capture import lowerings
from kit.capture.modules import is_literal
from kit.checker.investigation import investigate
from kit.checker.process import ScriptProcess
from kit.cli import main
from kit.model.script import Script
from kit.reducer import reduce
from kit.reducer.user_text import needed_text

WRITTEN = TESTS / "programs" / "as-written"
SCRIPTS = TESTS / "programs" / "scripts"
MAX = """
src = te.placeholder((2, 3), "int32", name="src")
k = te.reduce_axis((0, 3), "k")
f = te.create_prim_func([src, te.compute((2,), lambda i: te.max(src[i, k], k), name="out")])
"""
SPLIT = MAX + "sch = tvm.s_tir.Schedule(f)\nsch.split(sch.get_loops('out')[0], [None, 2])\n"
PAD = "sch.pad_einsum('out', [1, 4])\n"
HEAD = "import numpy as np, tvm\nfrom tvm import te\n"
ABORT = "T.call_extern('int32', 'abort')"
FAILS = "def fail(): {}[3]\n"
LIBRARY = "tvm.compile(sch.mod, 'llvm').export_library('lib.so')\n"
CALL = "\nlib(*(tvm.runtime.tensor(np.ones(shape, 'int32')) for shape in [(2, 3), 2]))"
COUNT = "open('log', 'a').write('x')\n"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A script's tests would load this project's plugins, which takes longer than the whole check.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def table(capsys):
    """Runs `kit check --json`, and returns its exit status and its rows by label."""

    def check(path, *flags):
        status = main(["check", str(path), "--json", *flags])
        rows = json.loads(capsys.readouterr().out)
        return status, {row["name"].removeprefix(str(path)).strip(" ()"): row for row in rows}

    return check


@pytest.mark.parametrize(
    ("name", "step", "note"),
    [
        ("top_level", "pad_einsum", ""),
        ("top_level_and_program", "pad_einsum", ""),
        ("report_two_builds", "reverse_compute_at", "own check fails on line 27"),
        ("report_pytest", "reorder", "own check fails on line 27"),
        ("report_passes", None, "own check fails on line 26"),
        ("report_segfault", "rescale", "in its compiled code"),
    ],
)
def test_a_script_needs_no_edit(name, step, note):
    report = kit.check(WRITTEN / f"{name}.py")
    assert (report.verdict, report.step) == ("miscompiled", step)
    assert note in " ".join(report.notes)


@pytest.mark.slow
def test_a_script_reduces_to_a_reproducer(tmp_path, monkeypatch):
    monkeypatch.setattr(reduce, "_BUDGET", 4)
    reduction = kit.reduce(WRITTEN / "report_two_builds.py", out=tmp_path / "out", n=4)
    assert reduction.confirmed


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("main_goes_on", ["annotate", "pad_einsum"]),
        ("named_pipeline", ["my_pipeline"]),
        ("plain_rewrite", ["line 20", "LegalizeOps"]),
        ("positional_pipeline", ["ExpandMatmulOfSum", "DispatchSampling"]),
        ("required_pass", ["ExpandMatmulOfSum", "after_expansion"]),
        ("tuning_database", ["pad_einsum"]),
    ],
)
def test_the_steps_lead_to_the_module_that_was_compiled(name, steps):
    report = kit.check(SCRIPTS / f"{name}.py")
    assert (report.verdict, report.steps[:2]) == ("miscompiled", steps)


def test_a_rewrite_after_a_schedule_is_a_step_named_for_its_line(script):
    report = script(
        SPLIT + "kernel = sch.mod['main']\n"
        "tvm.compile(kernel.with_body(tvm.tirx.Evaluate(0)), 'llvm')"
    )
    assert (report.steps, report.step) == (["split", "line 11"], "line 11")


def test_a_pass_that_does_not_replay_gives_the_result_that_was_seen(script):
    report = script(
        f"{MAX}multiples = []\n"
        "@tvm.transform.module_pass(opt_level=0)\n"
        "def mine(mod, ctx):\n"
        "    sch = tvm.s_tir.Schedule(mod)\n"
        "    for multiple in multiples:\n"
        "        sch.pad_einsum('out', [1, multiple])\n"
        "    return sch.mod\n"
        "multiples.append(4)\n"
        "mine(tvm.IRModule({'main': f}))"
    )
    assert (report.verdict, report.step) == ("miscompiled", "mine")


def test_the_passes_of_an_importer_are_no_steps(script):
    report = script(
        """
from tvm import relax
from tvm.script import relax as R
importer = {"__name__": "tvm.relax.frontend.mine", "relax": relax}
exec("def load(mod): return relax.transform.LegalizeOps()(mod)", importer)
@R.function
def main(x: R.Tensor((4,), "int32")):
    return R.negative(x)
relax.transform.DeadCodeElimination()(importer["load"](tvm.IRModule({"main": main})))
"""
    )
    assert (report.verdict, report.steps) == ("right", ["DeadCodeElimination"])


def test_each_test_of_a_file_is_a_row(table):
    status, rows = table(SCRIPTS / "file_of_tests.py")
    by_test = {label.partition(", ")[2]: row for label, row in rows.items()}
    assert status == 1
    assert {test: (row["verdict"], row["step"]) for test, row in by_test.items()} == {
        "test_fixtures[4-4]": ("miscompiled", "pad_einsum"),
        "TestFour::test_inherited[4]": ("miscompiled", "pad_einsum"),
        "test_split": ("right", None),
        "test_wrong_expectation": ("undecided", None),
        "test_unknown_fixture": ("undecided", None),
        "test_dies": ("undecided", None),
        "test_too_late": ("undecided", None),
    }
    assert "nobody_has_this" in by_test["test_unknown_fixture"]["summary"]
    assert "ended in test_dies" in by_test["test_too_late"]["summary"]
    assert "pytest skips test_marked and test_needs_gpu." in by_test["test_split"]["notes"]


def test_a_file_whose_tests_are_all_skipped_is_not_right(script):
    report = script(f"{MAX}import pytest\ndef test_it():\n    pytest.skip('no GPU')")
    assert (report.verdict, "pytest skips" in report.summary) == ("undecided", True)


@pytest.mark.parametrize(
    ("name", "function"), [("other_function", "row_max"), ("vm_other_function", "decode")]
)
def test_a_function_besides_main_is_run(name, function):
    report = kit.check(SCRIPTS / f"{name}.py")
    assert report.verdict == "miscompiled"
    assert f"(function {function}), one of 2" in report.notes[0]


def test_a_schedule_function_may_change_another_function(table):
    Path("two.py").write_text(
        f"{HEAD}{COUNT}{MAX}"
        "def program():\n"
        "    copy = te.compute((2, 3), lambda i, j: src[i, j], name='copy')\n"
        "    main = te.create_prim_func([src, copy])\n"
        "    names = {'main': main, 'row_max': f, 'unchanged': f}\n"
        "    return tvm.IRModule({k: x.with_attr('global_symbol', k) for k, x in names.items()})\n"
        "def reference(src):\n"
        "    return {'copy': src}\n"
        "def schedule(sch):\n"
        "    sch.split(sch.get_loops('copy')[0], [None, 2])\n"
        f"    sch.work_on('row_max')\n    {PAD}"
    )
    _, rows = table("two.py")
    steps = {label: row["step"] for label, row in rows.items()}
    assert steps == {"": None, "function row_max": "pad_einsum"}
    assert (rows[""]["verdict"], Path("log").read_text()) == ("right", "x")


def test_a_failing_check_that_the_kit_cannot_explain_is_undecided():
    report = kit.check(SCRIPTS / "own_check_fails.py")
    assert report.verdict in ("undecided", "source-at-fault")
    assert "own check fails on line 18" in " ".join([report.summary, *report.notes])


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("assert False", "own check fails on line 10"),
        ("import not_installed", "could not be run: .*line 10: ModuleNotFoundError"),
        ("tvm.lower(sch.mod)", "line 10: TVM no longer has `tvm.lower`"),
        (f"import sys; sys.exit()\n{PAD}", "exits on line 10"),
        ("tvm.compile(sch.mod, 'c')", "compiles for c,"),
        ("tvm.compile(sch.mod, 'llvm', tir_pipeline='s_tir')", "its own `pipeline`"),
        ("try: assert False\nexcept AssertionError: print('bug')", "own check fails on line 10"),
        ("try: sch.paad()\nexcept Exception: print('oh')", "line 10: AttributeError"),
        ("import multiprocessing as mp; mp.Process().start()", "another process on line 10"),
        ("import subprocess, sys; subprocess.run([sys.executable, '-c', ''])", "another process"),
        ("import os; os.system('true && ./steps.sh')", "another process on line 10"),
        ("import os\nif not os.fork(): os._exit(0)", "another process on line 11"),
        ("import contextlib\nwith contextlib.suppress(Exception): sch.paad()", "AttributeError"),
        (
            f"{FAILS}from threading import *; t = Thread(target=fail); t.start(); t.join()",
            "KeyError",
        ),
        (
            f"{FAILS}import concurrent.futures as c\nc.wait([c.ThreadPoolExecutor().submit(fail)])",
            "KeyError",
        ),
        (
            f"{LIBRARY}import tvm_ffi; lib = tvm_ffi.load_module('./lib.so'){CALL}",
            "cannot repeat the call",
        ),
    ],
)
def test_what_the_kit_cannot_follow_is_undecided(script, rest, said):
    report = script(SPLIT + rest)
    assert report.verdict == "undecided"
    assert re.search(said, report.summary)


def test_a_doubt_about_the_script_goes_when_a_step_is_switched_off(script):
    assert script(SPLIT + "assert False").without("split").verdict == "right"


def test_an_error_that_the_script_expects_is_no_failure(script):
    probes = (
        "try: import not_installed\nexcept Exception: pass\n"
        "try: sch.parallel(sch.get_loops('out')[-1])\nexcept tvm.s_tir.ScheduleError: pass\n"
        f"import contextlib, unittest\n{FAILS}"
        "try: fail()\nexcept KeyError: pass\n"
        "with contextlib.suppress(KeyError): fail()\n"
        "with unittest.TestCase().assertRaises(KeyError): fail()\n"
        "unittest.TestCase().assertRaises(KeyError, fail)\n"
    )
    assert script(SPLIT + probes).verdict == "right"


def test_an_exit_at_the_end_is_no_failure(script):
    assert script(f"{SPLIT}import sys; sys.exit(0)\nprint('no')").verdict == "right"


def test_a_schedule_that_is_never_reached_is_not_passed_over(script):
    report = script(
        f"{MAX}import sys\nif sys.argv[1:]:\n    sch = tvm.s_tir.Schedule(f)\n    {PAD}"
    )
    assert (report.verdict, "never reaches line 10" in report.summary) == ("undecided", True)


def test_the_arguments_of_a_printed_lowering_are_evaluated(script):
    printed = f"print(tvm.lower({PAD}or sch.mod)[0].script())"
    report = script(f"{MAX}sch = tvm.s_tir.Schedule(f)\n{printed}\ntvm.compile(sch.mod, 'llvm')")
    assert (report.step, "could not be run" in " ".join(report.notes)) == ("pad_einsum", False)


def test_a_test_that_the_file_deselects_is_run(script):
    tests = f"def test_a(): pass\ndef test_b():\n    sch = tvm.s_tir.Schedule(f)\n    {PAD}"
    start = "import pytest\npytest.main([__file__ + '::test_a', '-k', 'test_a'])"
    assert script(MAX + tests + start).step == "pad_einsum"


def test_an_imported_file_in_an_old_spelling_is_named(script):
    Path("old_kernels.py").write_text("from tvm.script import tir as T")
    assert "line 1 of old_kernels.py" in script(f"{SPLIT}import old_kernels").summary


def test_a_file_in_a_package_may_import_from_it():
    Path("bugs").mkdir()
    Path("bugs/__init__.py").touch()
    Path("bugs/common.py").write_text(HEAD + MAX)
    Path("bugs/a.py").write_text(f"{HEAD}from .common import f\nsch = tvm.s_tir.Schedule(f)\n{PAD}")
    report = kit.check("bugs/a.py")
    assert (report.step, "older TVM" in " ".join(report.notes)) == ("pad_einsum", False)


def test_a_reproducer_has_the_imports_that_the_kit_supplied():
    text = "import math\ndef passes():\n    return np.sum, te.max, math.pi\ntopi.add"
    supplied, _ = prepared(Script("bare.py", text), PRELUDE)
    namespace = {}
    exec(needed_text(supplied, {}, ["passes"]), namespace)
    assert (namespace["passes"]()[1], "topi" in namespace) == (tvm.te.max, False)


def test_a_variable_that_a_shell_command_sets_loses_its_older_value():
    namespace = {}
    exec(kit.load(notebook(HEAD + "n = 1\nn = !echo 4")).script.text, namespace)
    assert "n" not in namespace


def test_steps_in_a_function_that_nothing_calls_are_not_passed_over(script):
    report = script(f"{MAX}def reproduce():\n    sch = tvm.s_tir.Schedule(f)\n    {PAD}")
    assert report.verdict == "undecided"
    assert "nothing calls its function reproduce" in report.summary


def test_a_rewrite_that_is_only_printed_is_a_step(script):
    report = script(
        "from tvm.relax.dpl import is_op, rewrite_call, wildcard\n"
        "from tvm.script import relax as R\n"
        "@R.function\n"
        "def f(x: R.Tensor((4,), 'int32')):\n"
        "    with R.dataflow():\n"
        "        y = R.negative(x)\n"
        "        R.output(y)\n"
        "    return y\n"
        "a = wildcard()\n"
        "after = rewrite_call(is_op('relax.negative')(a), lambda _, found: R.abs(found[a]), f)\n"
        "print(after)\n"
    )
    assert report.verdict == "miscompiled"
    assert re.fullmatch(r"line \d+", report.step)


def test_one_call_of_a_test_does_not_stand_for_its_other_parameters(script):
    report = script(
        f"{MAX}import pytest\n"
        "@pytest.mark.parametrize('pads', [False, True])\n"
        "def test_it(pads):\n"
        "    sch = tvm.s_tir.Schedule(f)\n"
        f"    if pads: {PAD}"
        "test_it(False)\n"
    )
    assert (report.verdict, report.step) == ("miscompiled", "pad_einsum")


def test_an_older_test_gets_its_target_and_device(script):
    report = script(
        f"{MAX}import tvm.testing\n"
        "@tvm.testing.parametrize_targets('llvm')\n"
        "def test_it(target, dev):\n"
        "    assert (target, dev) == ('llvm', tvm.cpu())\n"
        f"    sch = tvm.s_tir.Schedule(f)\n    {PAD}"
    )
    assert (report.verdict, report.step) == ("miscompiled", "pad_einsum")


def test_a_missing_symbol_is_no_miscompile():
    report = kit.check(SCRIPTS / "unlinked_extern.py")
    assert (report.verdict, "double4" in report.summary) == ("undecided", True)
    assert kit.check(SCRIPTS / "unlinked_extern.py", linked=True).verdict == "right"


def test_a_missing_packed_function_is_no_miscompile(kernel):
    copy = "for i in range(8):\n    B[i] = A[i]"
    report = kernel(copy, f"{copy}\nT.call_packed('not.registered')")
    assert (report.verdict, "not.registered" in report.summary) == ("undecided", True)


def test_a_run_that_dies_shows_what_it_wrote(kernel):
    copy = "for i in range(8):\n    B[i] = A[i]"
    report = kernel(copy, "T.call_extern('int32', 'perror', 'last words')\n" + ABORT)
    assert report.verdict == "miscompiled"
    assert 'aborted, after it wrote "last words' in report.summary


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("makes_a_folder", "miscompiled"),
        ("argparse_with_program", "miscompiled"),
        ("option_named_release", "right"),
    ],
)
def test_a_file_runs_once_with_its_own_arguments_and_options(name, verdict):
    assert kit.check(SCRIPTS / f"{name}.py").verdict == verdict


def test_a_file_with_program_and_steps_runs_once(script):
    report = script(f"{COUNT}{SPLIT}{PAD}def program():\n    return f")
    assert (report.step, report.without("pad_einsum").verdict) == ("pad_einsum", "right")
    assert Path("log").read_text() == "x"


def test_such_a_file_survives_its_compiled_code():
    text = (WRITTEN / "report_segfault.py").read_text()
    Path("dies.py").write_text(text.replace("lib =", "program = lambda: copy\nlib ="))
    assert kit.check("dies.py").step == "rescale"


def test_the_script_runs_once_and_its_passes_toggle(script, tmp_path):
    log = tmp_path / "log"
    text = f"{SPLIT}{PAD}open({str(log)!r}, 'a').write('x')\n"
    report = script(text + "tvm.tirx.transform.RemoveNoOp()(sch.mod)")
    assert (report.steps, report.needs) == (["split", "pad_einsum", "RemoveNoOp"], ["pad_einsum"])
    assert report.without("pad_einsum").verdict == "right"
    assert log.read_text() == "x"


@pytest.mark.parametrize(
    "rest",
    [
        f"if __name__ == '__main__':\n    {PAD}",
        f"def tile(sch):\n    {PAD}if __name__ == '__main__':\n    tile(sch)",
        f"sch = sch.copy()\n{PAD}",
        f"{PAD}tvm.compile(sch.mod['main'].with_attr('mine', 1), 'llvm')",
        f"{PAD}def program():\n    return sch.mod",
        f"{PAD}try:\n    sch.compute_inline('out')\nexcept Exception:\n    pass",
    ],
)
def test_no_step_is_missed(script, rest):
    report = script(SPLIT + rest)
    assert (report.verdict, report.steps) == ("miscompiled", ["split", "pad_einsum"])


def test_work_in_a_main_that_nothing_calls(script):
    assert (
        script(f"{MAX}def main():\n    sch = tvm.s_tir.Schedule(f)\n    {PAD}").step == "pad_einsum"
    )


def test_work_in_a_class_of_tests(script):
    test = f"class TestPad:\n  def test_it(self):\n    sch = tvm.s_tir.Schedule(f)\n    {PAD}"
    assert script(MAX + test).step == "pad_einsum"


def test_several_candidates_are_rows_of_one_execution(table):
    Path("two.py").write_text(f"{HEAD}{COUNT}{SPLIT}sch = tvm.s_tir.Schedule(f)\n{PAD}")
    status, rows = table("two.py")
    assert {label: row["verdict"] for label, row in rows.items()} == {
        "candidate 1, the Schedule on line 8: split": "right",
        "candidate 2, the Schedule on line 10: pad_einsum": "miscompiled",
    }
    assert (status, Path("log").read_text()) == (1, "x")
    assert kit.check("two.py").verdict == "miscompiled"
    assert kit.check("two.py", candidate=1).verdict == "right"
    with pytest.raises(kit.KitError, match=r"(?s)has 2 candidates.*2: the Schedule on line 10"):
        kit.check("two.py", candidate=3)


def test_builds_with_different_options_are_different_candidates(table):
    build = "with tvm.transform.PassContext(opt_level=level):\n        tvm.compile(sch.mod)"
    Path("two.py").write_text(f"{HEAD}{SPLIT}for level in (0, 3, 3):\n    {build}")
    assert [row["verdict"] for row in table("two.py")[1].values()] == ["right", "right"]


def test_a_refused_step_is_rejected(script):
    assert script(SPLIT + "sch.compute_inline('out')").summary.startswith("Rejected at compute_inl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("assert False", "line 4: AssertionError"),
        (SPLIT + "program = lambda: te.create_prim_func([src, topi.negative(src)])", "not apply"),
        ("from tvm import relay\nrelay.var('x')", "line 5: .*`relay.var`; write .* in Relax"),
        ("from tvm import relay\nrelay.frontend.from_onnx(0)", "`kit check model.onnx`"),
        ("te.create_schedule(0)[0].unroll(0)", "line 4: .*te.create_prim_func"),
    ],
)
def test_a_script_with_no_usable_program_gets_one_message(script, text, message):
    with pytest.raises(kit.KitError, match=message):
        script(text)


def test_the_arguments_on_which_the_script_failed_are_tried(script):
    report = script(
        """
def make(rare):
    A = te.placeholder((4,), "int32", name="A")
    B = te.compute((4,), lambda i: te.if_then_else(A[i] * 3 == 370368, rare, A[i]), name="B")
    return te.create_prim_func([A, B])
@tvm.tirx.transform.prim_func_pass(opt_level=0)
def swap(func, mod, ctx):
    return make(1)
b = tvm.runtime.empty((4,), "int32")
lib = tvm.compile(swap(tvm.IRModule({"main": make(0)})), "llvm")
lib(tvm.runtime.tensor(np.full(4, 123456, "int32")), b)
assert not b.numpy().any()
"""
    )
    assert (report.step, report.inputs["A"][0]) == ("swap", 123456)


def test_a_pass_inside_a_function_is_a_step(script):
    report = script(
        f"{MAX}def main():\n    @tvm.transform.module_pass(opt_level=0)\n    def mine(mod, ctx):\n"
        f"        sch = tvm.s_tir.Schedule(mod)\n        {PAD}        return sch.mod\n"
        "    mine(tvm.IRModule({'main': f}))"
    )
    assert report.step == "mine"


def test_a_printed_module_with_its_printed_trace(tmp_path):
    namespace = {}
    exec((WRITTEN / "top_level.py").read_text(), namespace)
    mod, trace = namespace["mod"], namespace["sch"].trace
    (path := tmp_path / "dump.py").write_text(f"{mod.script()}\n\n{trace}")
    for report in (kit.check(path), kit.check(mod, trace), kit.check(mod.script(), trace)):
        assert (report.verdict, report.steps) == ("miscompiled", ["pad_einsum"])


def test_an_older_dump_just_runs():
    text = (WRITTEN / "before.py").read_text().replace("sblock", "block").replace("tirx", "tir")
    Path("old.py").write_text(text.replace("(s_tir=True)", ""))
    assert kit.check("old.py").verdict == "right"


@pytest.mark.parametrize(
    ("name", "sizes", "verdict", "rename"),
    [
        ("old_out_sinfo", {}, "right", "out_sinfo → out_ty"),
        ("old_te", {"rows": 5}, "right", "tvm.device(target) → tvm.device_from_target(target)"),
        ("old_allocate", {}, "miscompiled", "T.allocate(…) → T.alloc_buffer(…)"),
        ("old_parameters", {}, "miscompiled", "tvm.testing.parameters"),
        ("exported_notebook", {}, "miscompiled", "get_block"),
        ("old_tvmscript", {}, "miscompiled", "T.alloc_buffer → T.sblock_alloc_buffer"),
    ],
)
def test_an_older_script_just_runs(name, sizes, verdict, rename):
    report = kit.check(SCRIPTS / f"{name}.py", **sizes)
    (note,) = (note for note in report.notes if "older TVM" in note)
    assert (report.verdict, rename in note) == (verdict, True)


def test_an_older_target_string_is_followed(script):
    report = script(
        f"from tvm import relay\n{SPLIT}tvm.build(sch.mod, 'llvm -mcpu=generic -opt-level 1')"
    )
    assert report.verdict == "right"
    assert "{'kind': 'llvm', 'mcpu': 'generic', 'opt-level': 1}" in report.notes[0]


def test_an_older_dump_of_a_lowered_function_runs(script):
    report = script(
        """
# from tvm.script import tir as T
@T.prim_func
def main(A: T.Buffer((2, 2), "int32"), B: T.Buffer((4,), "int32")):
    T.func_attr({"tir.noalias": T.bool(True)})
    C = T.allocate([4], "int32", "global")
    C_1 = T.Buffer((4,), "int32", data=C)
    for i in range(4):
        A_1 = T.Buffer((4,), "int32", data=A.data)
        C_1[i] = A_1[i]
    for i in range(4):
        B[i] = C_1[3 - i]
"""
    )
    assert report.verdict == "right"
    assert (report.outputs["B"].got == report.inputs["A"].ravel()[::-1]).all()


def test_older_tvmscript_in_a_string_is_read(script):
    text = (WRITTEN / "before.py").read_text().replace("sblock", "block")
    report = script(f"mod = tvm.script.from_source({text!r})")
    assert (report.verdict, "T.block → T.sblock" in report.notes[0]) == ("right", True)


def test_a_notebook_is_its_code_cells():
    sources = [
        "!pip install apache-tvm\n%matplotlib inline",
        "%%bash\nexit 1",
        f"{HEAD}{SPLIT}odd = (3\n%2)\ndisplay(sch.mod)",
        f"%%time\n%time {PAD}",
    ]
    cells = [{"cell_type": "code", "source": x.splitlines(keepends=True)} for x in sources]
    cells.insert(0, {"cell_type": "markdown", "source": "# A bug"})
    Path("bug.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}))
    assert kit.check("bug.ipynb").step == "pad_einsum"


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not a notebook"), ("[]", "not a notebook"), ('{"cells": []}', "no code")],
)
def test_a_damaged_notebook_gets_one_message(text, message):
    Path("bug.ipynb").write_text(text)
    with pytest.raises(kit.KitError, match=message):
        kit.check("bug.ipynb")


@pytest.mark.parametrize(
    "arguments",
    [
        "('read', 0), lambda i, j: (j, i)",
        "('read', 0), lambda i, j: (i, j // 2, j % 2), pad_value=0",
        "('write', 0), lambda i: (i // 4, i % 4), pad_value=0",
    ],
)
def test_a_parameter_is_checked_through_its_index_map(script, arguments):
    report = script(f"{MAX}sch = tvm.s_tir.Schedule(f)\nsch.transform_layout('out', {arguments})")
    assert (report.verdict, report.steps) == ("right", ["transform_layout"])


def test_a_new_layout_hides_no_mistake(script):
    swap = "sch.transform_layout('out', ('read', 0), lambda i, j: (j, i))\n"
    assert script(f"{MAX}sch = tvm.s_tir.Schedule(f)\n{swap}{PAD}").step == "pad_einsum"


def test_a_dump_with_a_symbolic_size():
    from tvm import te

    a = te.placeholder((te.var("n"),), "int32", name="a")
    dump = te.create_prim_func([a, te.compute(a.shape, lambda i: a[i] * 3, name="b")]).script()
    assert kit.check(dump, n=9).outputs["b"].size == 9


@pytest.mark.slow
def test_another_interpreter_is_used_or_refused():
    assert kit.check(WRITTEN / "top_level.py", tvm=sys.executable).verdict == "miscompiled"
    with pytest.raises(kit.KitError, match="cannot be run"):
        kit.check(WRITTEN / "top_level.py", tvm=WRITTEN / "python")


RUN = """
out = tvm.runtime.tensor(np.zeros(2, "int32"))
lib(tvm.runtime.tensor(np.full((2, 3), {value}, "int32")), out)
"""


def test_what_was_built_is_judged_although_a_later_step_is_refused(script):
    built = f"{SPLIT}{PAD}tvm.compile(sch.mod)\n"
    assert script(f"{built}sch.parallel(sch.get_loops('out')[-1])").verdict == "miscompiled"


def test_a_compile_in_one_thread_hides_no_step_of_another(script):
    start = "import threading, time\nthreading.Thread(target=lambda: tvm.compile(f)).start()\n"
    steps = f"time.sleep(0.01)\nsch = tvm.s_tir.Schedule(f)\n{PAD}tvm.compile(sch.mod)"
    assert script(MAX + start + steps).verdict == "miscompiled"


def test_a_failure_that_unittest_catches_is_seen(script):
    test = "class T(unittest.TestCase):\n  def test(self):\n    tvm.compile(f)\n    self.fail()\n"
    report = script(f"import unittest{MAX}{test}unittest.main(argv=[''], exit=False)")
    assert report.verdict == "undecided"


def test_a_check_on_the_cpu_counts_after_one_that_needs_a_gpu(script):
    on_gpu = (
        "sch = tvm.s_tir.Schedule(f)\nsch.bind(sch.get_loops('out')[0], 'threadIdx.x')\n"
        "lib = tvm.compile(sch.mod, 'opencl')"
    )
    check = RUN.format(value=1) + "np.testing.assert_equal(out.numpy(), {})\n"
    both = MAX + on_gpu + check.format(1) + "lib = tvm.compile(f)"
    assert script(both + check.format(1)).verdict == "right"
    assert script(both + check.format(2)).verdict == "undecided"


def test_a_function_of_the_script_does_not_keep_an_old_method_from_its_new_name(script):
    own = "def get_block(sch):\n    return sch.get_block('out')\n"
    steps = "sch = tvm.tir.Schedule(f)\nsch.pad_einsum(get_block(sch), [1, 4])"
    assert script(MAX + own + steps).step == "pad_einsum"


@pytest.mark.parametrize(
    ("name", "settings", "verdict"),
    [
        ("onnx_two_levels", {"candidate": 1}, "right"),
        ("fuzzer_printed", {"candidate": 2}, "miscompiled"),
        ("prints_mismatch", {}, "undecided"),
        ("exported_by_colab", {}, "miscompiled"),
        ("exported_timed_cell", {}, "miscompiled"),
        ("bind_weights", {}, "right"),
        ("pipeline_class", {}, "right"),
        ("lowered_first", {"candidate": 2}, "miscompiled"),
        ("packed_weights", {"seq_len": 3}, "right"),
    ],
)
def test_a_script_in_the_style_of_a_report(name, settings, verdict):
    assert kit.check(SCRIPTS / f"{name}.py", **settings).verdict == verdict


@pytest.mark.parametrize(
    ("comparison", "verdict"),
    [
        ("(got == a).all()", "undecided"),
        ("np.all(got == a)", "undecided"),
        ("np.abs(got - a).max() < 1e-5", "undecided"),
        ("(got == a + 1).all()", "right"),
        ("(got < 0).all()", "right"),
        ("'done')\nif np.all(got == 0):\n    print('all zero'", "right"),
    ],
)
def test_a_comparison_that_is_only_printed_is_a_check(comparison, verdict, tmp_path):
    path = tmp_path / "printed.py"
    path.write_text(
        'A = te.placeholder((4,), "int32")\n'
        "run = tvm.compile(te.create_prim_func([A, te.compute((4,), lambda i: A[i] + 1)]))\n"
        'a, out = np.arange(4, dtype="int32"), tvm.runtime.empty((4,), "int32")\n'
        "run(tvm.runtime.tensor(a), out)\n"
        f"got = out.numpy()\nprint({comparison})\n"
    )
    assert kit.check(path).verdict == verdict


def test_each_shape_that_a_script_passes_is_a_candidate():
    calls = """
a = te.placeholder((te.var("n"),), "int32", name="a")
lib = tvm.compile(te.create_prim_func([a, te.compute(a.shape, lambda i: a[i] * 3, name="b")]))
for n in (6, 6, 4):
    lib(*(tvm.runtime.tensor(np.ones(n, "int32")) for _ in "ab"))
"""
    Path("calls.py").write_text(HEAD + calls)
    experiments = [kit.load("calls.py", candidate=number) for number in (1, 2)]
    process = ScriptProcess(experiments[0])
    plans = [investigate(experiment, process).baseline.setup.plan for experiment in experiments]
    assert [plan.parameters[0].shape for plan in plans] == [(6,), (4,)]
    assert len(process.candidates) == 2


def test_older_tests_of_a_pass_are_rows(table):
    _, rows = table(SCRIPTS / "before_and_after.py")
    assert [(row["verdict"], row["step"]) for row in rows.values()] == [
        ("right", None),
        ("undecided", None),
        ("miscompiled", "erase"),
    ]


def test_a_script_that_chooses_its_device_is_judged_on_what_it_builds(script):
    choice = "target = 'vulkan' if tvm.vulkan().exist else 'llvm'\n"
    report = script(f"{choice}{SPLIT}{PAD}tvm.compile(sch.mod, target)")
    assert (report.verdict, report.step) == ("miscompiled", "pad_einsum")
    assert "Line 4 asks for a device that this machine lacks" in report.notes[0]


def test_the_data_of_a_scripts_own_pass_is_computed_once(script):
    report = script(
        f"{SPLIT}multiple = np.int64(open('log', 'a').write('four'))\n"
        "@tvm.transform.module_pass(opt_level=0)\n"
        "def mine(mod, ctx):\n"
        "    sch = tvm.s_tir.Schedule(mod)\n"
        "    sch.pad_einsum('out', [1, int(multiple)])\n"
        "    return sch.mod\n"
        "mine(tvm.tirx.transform.RemoveNoOp()(tvm.IRModule({'main': f})))"
    )
    assert (report.needs, Path("log").read_text()) == (["mine"], "four")


def test_an_older_schedule_with_no_primitive_is_the_plain_function(script):
    report = script(
        "A = te.placeholder((4,), 'int32', name='A')\n"
        "B = te.compute((4,), lambda i: A[i] * 3, name='B')\n"
        "s = te.create_schedule(B.op)\n"
        "print(tvm.lower(s, [A, B], simple_mode=True))\n"
        "tvm.build(tvm.lower(s, [A, B]), 'llvm')\n"
        "tvm.build(s, [A, B], target='llvm', name='triple')"
    )
    assert report.verdict == "right"
    assert (report.outputs["B"].got == report.inputs["A"] * 3).all()


def test_pytest_finds_tests_however_they_are_made():
    tests = """
def make(multiple):
    def check():
        tvm.s_tir.Schedule(f).pad_einsum("out", [1, multiple])
    return check
test_called = make(2)
if True:
    test_made = make(4)
import functools
test_partial = functools.partial(make(5))
test_called()
"""
    Path("made.py").write_text(HEAD + MAX + tests)
    experiment = kit.load("made.py", candidate=1)
    process = ScriptProcess(experiment)
    investigate(experiment, process)
    assert len(process.candidates) == 3


RARE = """
def make(rare):
    A = te.placeholder((4,), "int32", name="A")
    is_rare = lambda x: (x ^ (x >> 3)) == 123456 ^ (123456 >> 3)
    B = te.compute((4,), lambda i: te.if_then_else(is_rare(A[i]), rare, A[i]), name="B")
    return te.create_prim_func([A, B])
@tvm.tirx.transform.prim_func_pass(opt_level=0)
def swap(func, mod, ctx):
    return make(1)
lib = tvm.compile(swap(tvm.IRModule({"main": make(0)})), "llvm")
for value in VALUES:
    lib(*(tvm.runtime.tensor(np.full(4, value, "int32")) for _ in "AB"))
"""


@pytest.mark.parametrize(
    ("values", "verdict"), [("5, 123456, 7", "miscompiled"), ("*range(40), 123456", "undecided")]
)
def test_no_call_of_a_script_is_passed_over(values, verdict, script):
    assert script(RARE.replace("VALUES", values)).verdict == verdict


CONSTANT = """
from tvm import relax
from tvm.script import relax as R
@R.function
def main():
    with R.dataflow():
        x = R.arange(0, 4, 1, "float32")
        y = R.subtract(x, R.const(1, "float32"))
        R.output(y)
    return y
a, b = relax.dpl.wildcard(), relax.dpl.wildcard()
pattern = relax.dpl.is_op("relax.subtract")(a, b)
new = relax.dpl.rewrite_call(pattern, lambda _, found: R.add(found[a], found[b]), main)
"""


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        ("new", "miscompiled"),
        ("tvm.script.from_source(new.script())", "undecided"),
        ("tvm.ir.load_json(tvm.ir.save_json(new))", "undecided"),
    ],
)
def test_a_rewrite_is_never_a_new_source(function, verdict, script):
    built = f"tvm.compile(tvm.IRModule({{'main': {function}}}), 'llvm')"
    assert script(CONSTANT + built).verdict == verdict


def row_maximum(first, options="s_tir=True"):
    return f"""
@tvm.script.ir_module
class Module:
    @T.prim_func({options})
    def main(src: T.Buffer((2, 3), "int32"), out: T.Buffer((2,), "int32")):
        for i, k in T.grid(2, 3):
            with T.sblock("out"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    out[vi] = {first}
                out[vi] = T.max(out[vi], src[vi, vk])
"""


def test_a_class_that_is_defined_again():
    cells = [
        "import tvm\nfrom tvm.script import tirx as T",
        row_maximum(0),
        row_maximum(-99),
        f"sch = tvm.s_tir.Schedule(Module)\n{PAD}",
    ]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    Path("again.ipynb").write_text(json.dumps(notebook))
    assert kit.check("again.ipynb").verdict == "miscompiled"
    Path("again.py").write_text("\n".join(cells))  # here TVM parses the first class twice
    assert "did not parse the class Module on line 17" in kit.check("again.py").summary


def test_a_private_function_with_an_older_build(script):
    report = script(
        "from tvm.script import tirx as T\n"
        + row_maximum(-99, "private=True, s_tir=True")
        + f"sch = tvm.s_tir.Schedule(Module['main'])\n{PAD}"
        + "kernel = sch.mod['main'].with_attr('global_symbol', 'main')\n"
        + "tvm.build(kernel, [], 'llvm', target_host='llvm')"
    )
    assert (report.verdict, report.step) == ("miscompiled", "pad_einsum")
    assert "tvm.build(mod, args, target)" in " ".join(report.notes)


def test_a_call_of_a_test_does_not_stand_for_its_fixture(script):
    report = script(
        f"import pytest\n{MAX}@pytest.fixture\ndef multiple():\n    return 4\n"
        "def test_pad(multiple):\n    tvm.s_tir.Schedule(f).pad_einsum('out', [1, multiple])\n"
        "test_pad(3)"
    )
    assert report.verdict == "miscompiled"


@pytest.mark.parametrize(("argument", "verdict"), [("", "right"), ("4", "miscompiled")])
def test_a_main_block_counts_if_it_takes_other_steps(script, argument, verdict):
    report = script(
        f"{MAX}def program():\n    return f\n"
        "def schedule(sch, multiple=1):\n    sch.pad_einsum('out', [1, multiple])\n"
        f"if __name__ == '__main__':\n    schedule(tvm.s_tir.Schedule(program()), {argument})"
    )
    assert report.verdict == verdict
    assert any("2 experiments" in note for note in report.notes) == bool(argument)


def test_a_variable_may_be_called_program(script):
    report = script(
        f"{MAX}def schedule(func, multiple):\n    sch = tvm.s_tir.Schedule(func)\n"
        "    sch.pad_einsum('out', [1, multiple])\n    return sch.mod\n"
        "assert f.buffer_map[f.params[0]].shape[1] == 3\n"
        "program = tvm.compile(schedule(f, 4), 'llvm')"
    )
    assert (report.verdict, report.step) == ("miscompiled", "pad_einsum")


def test_a_notebook_whose_magics_may_do_work_is_undecided():
    sources = ["!pip install x\n%matplotlib inline", HEAD + MAX, f"%%writefile a.py\n{PAD}"]
    sources += ["%run -i a.py", "%%bash\nls\nls && python a.py"]
    notebook(*sources)
    left_out = ("%%writefile a.py", "%run -i a.py", "ls && python a.py")
    assert kit.load("bug.ipynb").script.left_out == left_out
    report = kit.check("bug.ipynb")
    assert (report.verdict, left_out[0] in report.summary) == ("undecided", True)


def test_a_comparison_by_cells_that_is_only_printed_is_a_check(script):
    build = "lib = tvm.compile(sch.mod, 'llvm')"
    report = script(SPLIT + build + CALL + "\nprint(np.isclose([1, 2], [1, 3]).all())")
    assert (report.verdict, "own check fails" in report.summary) == ("undecided", True)


@pytest.mark.parametrize("line", ["assert not np.allclose(1, 0)", "np.isclose([0, 1], 0).sum()"])
def test_a_comparison_that_is_meant_to_be_false_is_no_failed_check(script, line):
    build = "lib = tvm.compile(sch.mod, 'llvm')"
    assert script(f"{SPLIT}{build}{CALL}\n{line}").verdict == "right"


def test_a_test_is_run_although_pytest_is_told_to_stop_early(script):
    first = "import pytest\ndef test_a():\n    assert False\n"
    second = f"def test_b():\n    tvm.s_tir.Schedule(f).{PAD.removeprefix('sch.')}"
    assert script(MAX + first + second + "pytest.main([__file__, '-x'])").verdict == "miscompiled"


def test_a_rewrite_that_is_only_printed_is_judged_beside_other_steps():
    assert kit.check(WRITTEN / "printed_rewrite.py").verdict == "miscompiled"


def test_a_computed_name_of_an_older_tvm_is_an_open_question(script):
    report = script(SPLIT + "for name in ['Simplify']:\n    hasattr(tvm.tir.transform, name)\n")
    assert (report.verdict, "older TVM" in report.summary) == ("undecided", True)


def test_a_file_of_tests_may_call_its_helpers_program_and_schedule(script):
    helpers = MAX + "def program(): return f\ndef schedule(sch, size=3):\n"
    helpers += "    sch.pad_einsum('out', [1, size])\n"
    test = "def test_padded():\n    schedule(tvm.s_tir.Schedule(program()), 4)\n"
    assert script(helpers + test).verdict == "miscompiled"


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source} for source in sources]
    Path("bug.ipynb").write_text(json.dumps({"cells": cells}))
    return "bug.ipynb"


@pytest.mark.parametrize(
    ("command", "may_work"),
    [
        ("!cat a.py | python", True),
        ("!echo $(python a.py)", True),
        ("!ls & python a.py", True),
        ("!echo n = 3 >> sizes.py", True),
        ("!pip install 'numpy>=2; os_name != \"nt\"' 2>&1 | tail -1  # it's needed", False),
        ("files = !ls", False),
        ("!conda run -n tvm python a.py", True),
        ("pip list", False),
        ("run a.py", True),
        ("tvm.compile?", False),
    ],
)
def test_each_part_of_a_shell_command_counts(command, may_work):
    assert bool(kit.load(notebook(HEAD, command)).script.left_out) == may_work


def test_a_notebook_of_only_magics_names_the_first():
    with pytest.raises(kit.KitError, match="does not run `%%python`"):
        kit.check(notebook("%%python\nprint(1)"))


def test_cells_are_read_as_ipython_reads_them():
    future = "from __future__ import annotations\ndef f(x: undefined): pass"
    report = kit.check(notebook("\n!pip install \\\n  tvm", HEAD + SPLIT, future, "assert False"))
    assert "own check fails on line 14" in report.summary


@pytest.mark.parametrize("run", ["%run a.py", "!python3 a.py"])
def test_a_notebook_that_only_writes_a_file_and_runs_it_is_that_file(run):
    cells = ["!pip install tvm", f"%%writefile a.py\n{HEAD}{SPLIT}"]
    script = kit.load(notebook(*cells, run)).script
    assert (script.text, script.left_out) == (f"\n\n{HEAD}{SPLIT}\n", ())
    assert kit.load(notebook(*cells, f"{run} 4")).script.left_out
    assert kit.load(notebook(*cells, run, "n = 4")).script.left_out


def test_a_script_that_changes_the_compiler_is_not_right(script):
    report = script(
        """
tvm.tirx.register_intrin_lowering("tirx.popcount", "llvm", f=lambda x: x.args[0], level=99)
A = te.placeholder((4,), "int32", name="A")
B = te.compute((4,), lambda i: tvm.tirx.popcount(A[i]), name="B")
tvm.compile(te.create_prim_func([A, B]), "llvm")
"""
    )
    assert (report.verdict, "other code" in report.summary) == ("undecided", True)


def test_the_order_in_which_relax_computes_its_sizes_is_no_change_of_the_compiler():
    def hashes(first, second):
        text = f"@T.prim_func\ndef sizes(H: T.Buffer((3,), 'int64')):\n    {first}\n    {second}"
        module, found = tvm.IRModule({"sizes": tvm.script.from_source(text)}), []
        with lowerings.hashing(found.append, is_relax=True):
            tvm.transform.Sequential([])(module)
        return found

    twice, thrice = "H[1] = H[0] * 2", "H[2] = H[0] * 3"
    assert hashes(twice, thrice) == hashes(thrice, twice) != hashes(twice, "H[2] = H[0] + 3")


def test_a_schedule_inherits_the_doubts_of_its_module(script):
    edited = "tvm.script.from_source(f.script().replace('T.max(', 'T.min('))"
    report = script(SPLIT.replace("Schedule(f)", f"Schedule({edited})"))
    assert (report.verdict, "did not see how" in report.summary) == ("undecided", True)


SWAPPED = """
def make(rare):
    A = te.placeholder((4,), "int32", name="A")
    B = te.compute((4,), lambda i: te.if_then_else(A[i] * 3 == 370368, rare, A[i]), name="B")
    return te.create_prim_func([A, B])
@tvm.tirx.transform.prim_func_pass(opt_level=0)
def swap(func, mod, ctx):
    return make(1)
mod = swap(tvm.IRModule({"main": make(0)}))
a, b = (tvm.runtime.tensor(np.full(4, 123456, "int32")) for _ in "ab")
"""


@pytest.mark.parametrize(
    "rest",
    [
        "tvm.compile(mod).export_library('a.so'); tvm.runtime.load_module('a.so')['main'](a, b)",
        "tvm.compile(mod).mod.time_evaluator('main', tvm.cpu(), number=1)(a, b)",
        "s = tvm.s_tir.Schedule(mod); s.unroll(*s.get_loops('B')); tvm.compile(s.mod)(a, b)",
    ],
)
def test_the_arguments_of_a_call_reach_the_pass_that_led_to_its_code(rest, script):
    report = script(SWAPPED + rest)
    assert (report.step, report.inputs["A"][0]) == ("swap", 123456)


@pytest.mark.slow
def test_a_call_with_packed_weights_is_tried():
    assert kit.check(SCRIPTS / "packed_weights.py").inputs["ids"].tolist() == [1, 7, 3]


def test_a_command_that_only_shows_something_raises_no_doubt(script):
    report = script(f"{SPLIT}import os, subprocess\nos.system('ls'); subprocess.run(['uname'])")
    assert report.verdict == "right"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rest", "said"),
    [
        (
            "from tvm.relax.frontend.torch import from_fx\n"
            "graph = torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.ReLU()))\n"
            "mod = from_fx(graph, [((2,), 'float32')])",
            "goes through from_fx",
        ),
        (
            f"{SPLIT}lib = tvm.compile(sch.mod, 'llvm'){CALL}\n"
            "print(torch.ones(1).equal(torch.zeros(1)))",
            "own check fails",
        ),
    ],
    ids=["importer", "comparison"],
)
def test_a_script_with_torch_is_not_right_unless_its_model_is_compared(script, rest, said):
    pytest.importorskip("torch")
    report = script(f"import torch\n{rest}")
    assert (report.verdict, said in report.summary) == ("undecided", True)


@pytest.mark.parametrize(
    ("rest", "verdict", "said"),
    [
        ("\nnp.testing.assert_equal(1, 2)", "undecided", "own check fails"),
        (f"{CALL}\nnp.testing.assert_equal(1, 2)", "right", "so it was skipped"),
        (f"{CALL}\nassert False\nprint('ok')", "right", "so the script ends there"),
        (f"{CALL}\nassert False\n{PAD}", "undecided", "needs a GPU"),
    ],
)
def test_only_a_check_after_a_gpu_call_is_skipped(script, rest, verdict, said):
    report = script(
        f"{MAX}sch = tvm.s_tir.Schedule(f)\nsch.bind(sch.get_loops('out')[0], 'threadIdx.x')\n"
        f"lib = tvm.compile(sch.mod, 'opencl'){rest}"
    )
    assert report.verdict == verdict
    assert said in " ".join([report.summary, *report.notes])


@pytest.mark.parametrize(("arguments", "verdict"), [("a, a, b", "right"), ("a, b, a", "undecided")])
def test_one_tensor_may_be_passed_twice_only_to_be_read(script, arguments, verdict):
    report = script(
        "A, B = (te.placeholder((2,), 'int32', name=name) for name in 'AB')\n"
        "f = te.create_prim_func([A, B, te.compute((2,), lambda i: A[i] + B[i], name='C')])\n"
        "a, b = (tvm.runtime.tensor(np.ones(2, 'int32')) for _ in 'ab')\n"
        f"tvm.compile(f, 'llvm')({arguments})"
    )
    assert report.verdict == verdict


def test_a_call_that_does_not_fit_the_source_is_a_doubt(script):
    report = script(
        "from tvm import relax\n"
        "def graph(size):\n"
        "    x = relax.Var('x', relax.TensorType((size,), 'int32'))\n"
        "    builder = relax.BlockBuilder()\n"
        "    with builder.function('main', [x]):\n"
        "        builder.emit_func_output(builder.emit(relax.op.sum(x)))\n"
        "    return builder.get()\n"
        "widen = tvm.transform.module_pass(lambda mod, ctx: graph(3), opt_level=0, name='widen')\n"
        "vm = relax.VirtualMachine(tvm.compile(widen(graph(2)), 'llvm'), tvm.cpu())\n"
        "vm['main'](tvm.runtime.tensor(np.ones(3, 'int32')))"
    )
    assert report.verdict != "right"
    assert "shapes that its source does not take" in " ".join([report.summary, *report.notes])


@pytest.mark.parametrize(
    ("timed", "verdict"),
    [
        ("%%timeit -n1\nfor n in (1, 3):\n    np.zeros(n)", "miscompiled"),
        ("%timeit n = 3", "miscompiled"),
        ("%time n = 3", "right"),
        ("n = 3\nt = %timeit -o np.zeros(n)", "undecided"),
    ],
)
def test_timeit_keeps_its_variables_and_its_result_to_itself(timed, verdict):
    sources = [f"{HEAD}{SPLIT}n = 4", timed, "sch.pad_einsum('out', [1, n])"]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    Path("bug.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}))
    assert kit.check("bug.ipynb").verdict == verdict


BUILD = "\nlib = tvm.compile(sch.mod, 'llvm')"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (MAX + "sch = tir.Schedule(f)\nnp.ones(1)\n" + PAD, "miscompiled"),
        (SPLIT + "class Mine:\n    get_block = 1\nMine.get_block, sch.get_block('out')", "right"),
        (MAX + "lib = tvm.build(f, target='llvm', name='g')['g']" + CALL, "right"),
        (
            MAX.replace("f = te.create_prim_func(", "args = (")
            + "s = te.create_schedule(args[1].op)\nlib = tvm.build(s, args, 'llvm', name='g')['g']"
            + CALL,
            "right",
        ),
        (SPLIT + "def test_it(n):" + BUILD.strip() + "\ntest_it(1)", "right"),
        (SPLIT + BUILD + CALL + "\nprint('MISMATCH' if 2 > 1 else 'OK')", "undecided"),
        (SPLIT + BUILD + CALL + "\nif 1 > 2: pass\nelse: print(f'{1} cell differs')", "undecided"),
        (SPLIT + BUILD + CALL + "\nprint('FAILED' if 1 > 2 else 'no mismatch')", "right"),
    ],
    ids=["imports", "field", "name", "te name", "helper", "complaint", "else", "no complaint"],
)
def test_a_script_as_it_was_posted(text, verdict):
    Path("posted.py").write_text(text)
    assert kit.check("posted.py").verdict == verdict


def test_a_missing_fixture_is_named(table):
    Path("posted.py").write_text(HEAD + SPLIT + BUILD + CALL + "\ndef test_it(n): pass")
    _, rows = table("posted.py")
    assert "no fixture named 'n'" in rows["candidate 2, test_it"]["summary"]


@pytest.mark.parametrize(("branch", "verdict"), [("old", "miscompiled"), ("not old", "undecided")])
def test_a_step_behind_a_question_about_an_old_name_is_never_right(branch, verdict):
    question = "try: from tvm import tir; old = True\nexcept ImportError: old = False\n"
    Path("asks.py").write_text(f"{HEAD}{question}{SPLIT}if {branch}: {PAD}")
    assert kit.check("asks.py").verdict == verdict


def test_a_plain_build_beside_a_workaround_is_judged():
    report = kit.check(SCRIPTS / "baseline_and_workaround.py")
    assert (report.verdict, report.step) == ("miscompiled", None)


def test_a_trace_that_a_later_one_replaces_rules_out_right():
    report = kit.check(SCRIPTS / "two_traces.py")
    assert report.verdict == "undecided"
    assert "defines apply_trace again" in report.summary


def test_a_changed_kernel_that_no_graph_calls_rules_out_right():
    report = kit.check(SCRIPTS / "uncalled_kernel.py")
    assert report.verdict == "undecided"
    assert "row_max" in report.summary


def test_a_call_of_schedule_at_the_top_level_is_watched():
    assert kit.check(SCRIPTS / "unguarded_call.py").verdict == "miscompiled"


def test_a_rewrite_that_is_only_printed_gets_a_row():
    assert kit.check(SCRIPTS / "printed_rewrite.py").verdict == "miscompiled"


def test_two_functions_with_the_same_variables_are_no_rewrite():
    assert kit.check(SCRIPTS / "shared_variables.py").verdict == "undecided"


def test_a_program_whose_variable_is_bound_again_gets_a_row(table):
    flipped = "te.compute((5,), lambda i: src[{}], name='out')"
    lines = [f"f = te.create_prim_func([src, {flipped.format(x)}])" for x in ("(2 - i) % 5", "i")]
    Path("a.py").write_text(HEAD + "src = te.placeholder((5,), 'int32')\n" + "\n".join(lines))
    _, rows = table("a.py")
    assert [row["verdict"] for row in rows.values()] == ["right", "miscompiled"]


def test_watching_a_pass_prints_no_object_of_tvms():
    class Unprintable:
        def __repr__(self):
            raise AssertionError

    assert not is_literal([(Unprintable(),), {}])
    assert is_literal([(1, "a", None, 0.5), {"key": [True]}])


@pytest.mark.slow
def test_weights_that_are_bound_in_two_ways_are_no_rewrite():
    assert kit.check(SCRIPTS / "bound_twice.py").verdict != "miscompiled"


def test_a_pass_is_replayed_with_the_attributes_that_it_saw():
    assert kit.check(SCRIPTS / "attribute_between_passes.py").verdict == "right"


def test_each_test_gets_the_steps_of_a_shared_fixture(table):
    tests = "".join(f"def test_{x}(mod):\n    tvm.compile(mod, 'llvm')\n" for x in "ab")
    Path("test_it.py").write_text(
        f"{HEAD}import pytest{MAX}@pytest.fixture(scope='module')\ndef mod():\n"
        f"    sch = tvm.s_tir.Schedule(f)\n    {PAD}    return sch.mod\n{tests}"
    )
    _, rows = table("test_it.py")
    assert [row["step"] for row in rows.values()] == ["pad_einsum", "pad_einsum"]
