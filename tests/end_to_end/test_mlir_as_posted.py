"""MLIR is judged as it was posted: all its functions, its environment, its logs and its release."""

import json
from dataclasses import replace

import pytest
from mlir_help import build, plan
from paths import TESTS

import kit
from kit.backends.mlir import dumps, experiments, functions, pipeline
from kit.cli import main
from kit.errors import KitError
from kit.reducer import reduce
from kit.subject import split

WRONG = (TESTS / "programs/as-written/define_line.mlir").read_text().split("\n", 2)[2]
MAIN = "func.func @main() -> i32 {\n  %c = arith.constant 0 : i32\n  return %c : i32\n}\n"
READS_TENSOR0 = """
func.func private @getTensorFilename(index) -> !llvm.ptr
func.func @main() {
  %first = arith.constant 0 : index
  %name = func.call @getTensorFilename(%first) : (index) -> !llvm.ptr
  vector.print %first : index
  return
}
"""


def difference(name="f", operands="%a, %b"):
    return (
        f"func.func @{name}(%a: i32, %b: i32) -> i32 {{\n"
        f"  %d = arith.subi {operands} : i32\n  return %d : i32\n}}\n"
    )


def dump(when, name, text):
    return f"// -----// IR Dump {when} {name.upper()} ({name}) //----- //\n{text}\n"


def entries(text, **settings):
    return [x.entry for x in split(kit.load(text, **settings))]


def test_a_function_that_main_does_not_call_is_run_if_a_step_changed_it():
    text = MAIN + WRONG + difference("untouched")
    assert entries(text, passes="-affine-scalrep") == ["main", "f"]
    assert entries(text, passes="-affine-scalrep", entry="main") == ["main"]
    assert kit.check(text, passes="-affine-scalrep").verdict == "miscompiled"


def test_a_script_that_leaves_a_changed_function_out_is_undecided():
    text = MAIN + WRONG
    report = kit.check(lambda: text, passes="-affine-scalrep")
    assert (report.verdict, "also change @f" in report.summary) == ("undecided", True)


def test_a_change_is_seen_through_callers_globals_and_aliases():
    module = """#map = affine_map<(i) -> (i + 1)>
    module {
      memref.global @table : memref<1xi8> = dense<1>
      func.func private @declared()
      func.func private @inner() {
        %t = memref.get_global @table : memref<1xi8>
        return
      }
      func.func @"outer//one"() {
        call @inner() : () -> ()
        return
      }
      func.func @mapped(%i: index) {
        %j = affine.apply #map(%i)
        return
      }
    }"""
    assert functions.uncalled(module) == ["outer//one", "mapped"]
    assert functions.changed(module, module) == []
    assert functions.changed(module, module.replace("<1>", "<2>")) == ["inner", "outer//one"]
    assert functions.changed(module, module.replace("+ 1", "+ 2")) == ["mapped"]


@pytest.mark.parametrize("name", ['"model/double-it"', '"größe"', '"1st"'])
def test_a_quoted_function_is_the_entry(name):
    built = build(difference(name), "-cse", entry=name)
    first, second = (parameter.name for parameter in built.plan.parameters)
    run = next(built.run([{first: 5, second: 3}]))
    assert run.outputs["result#0"] == 2


def test_a_private_entry_survives_the_kits_own_inlining():
    text = """
    func.func @first(%t: tensor<?xi32>) -> i32 {
      %z = arith.constant 0 : index
      %x = tensor.extract %t[%z] : tensor<?xi32>
      return %x : i32
    }
    func.func private @start() -> i32 {
      %k = arith.constant 8 : i32
      %t = tensor.from_elements %k, %k : tensor<2xi32>
      %d = tensor.cast %t : tensor<2xi32> to tensor<?xi32>
      %x = call @first(%d) : (tensor<?xi32>) -> i32
      return %x : i32
    }"""
    run = next(build(text, "-convert-arith-to-llvm", entry="start").run([{}]))
    assert run.outputs["result#0"] == 8


def test_a_tensor_of_complex_numbers_is_printed():
    text = """
    func.func private @printMemrefC32(tensor<*xcomplex<f32>>) attributes {llvm.emit_c_interface}
    func.func @main() {
      %z = arith.constant dense<(1.0, -2.0)> : tensor<1xcomplex<f32>>
      %u = tensor.cast %z : tensor<1xcomplex<f32>> to tensor<*xcomplex<f32>>
      func.call @printMemrefC32(%u) : (tensor<*xcomplex<f32>>) -> ()
      return
    }"""
    assert next(build(text).run([{}])).outputs["print#1"].tolist() == [[1, -2]]


def test_only_a_flag_is_nested_for_the_user():
    def texts(passes, release="21"):
        return [step.text for step in plan(MAIN, passes, release).steps]

    assert texts("-affine-scalrep") == ["func.func(affine-scalrep)"]
    assert texts("-p 'builtin.module(affine-scalrep)'") == ["affine-scalrep"]
    assert texts("--sparsifier", "20") == ["sparsifier"]


def test_a_pipeline_survives_being_written_as_a_command():
    first = pipeline.parse("X=1 mlir-opt -a='b=1 c' -p 'builtin.module(d)' | Y='1 2' mlir-runner")
    second = pipeline.parse(first.text)
    assert second == first
    assert [x.is_flag for x in second.passes] == [True, False]
    assert (second.environment, second.dropped_variables) == (("Y=1 2",), ("X",))


def test_a_reproducer_has_its_keys_in_any_order():
    resource = r'mlir_reproducer: { verify_each: false, pipeline: "builtin.module(a{b=\22c\22})" }'
    saved = experiments.only_pipeline(
        f"{MAIN}{{-# external_resources: {{{resource}}} #-}}", "", None
    )
    assert ([x.text for x in saved.passes], saved.flags) == (['a{b="c"}'], ("--verify-each=false",))


def test_the_runner_gets_its_environment_but_loads_nothing():
    command = "mlir-opt -cse | env TENSOR0=a LD_PRELOAD=b.so mlir-runner"
    report = kit.check(READS_TENSOR0, passes=command)
    assert report.verdict == "right"
    assert "The command sets LD_PRELOAD, which the kit dropped." in report.notes


def test_a_run_that_dies_shows_its_stderr():
    summary = kit.check(READS_TENSOR0, passes="-cse").summary
    assert "Environment variable TENSOR0 is not set" in summary


def test_a_missing_symbol_is_the_programs_omission():
    text = READS_TENSOR0.replace("getTensorFilename", "nowhere")
    report = kit.check(text, passes="-cse")
    assert (report.verdict, "the program calls nowhere" in report.summary) == ("undecided", True)


def test_only_python_is_told_to_define_a_function():
    text = "func.func @f(%a: tensor<2xi32>) -> tensor<2xi32> {\n"
    text += "%b = tosa.abs %a : (tensor<2xi32>) -> tensor<2xi32>\nreturn %b : tensor<2xi32>\n}"
    as_file = kit.check(text, passes="-tosa-to-linalg")
    assert (as_file.verdict, "()" in as_file.summary) == ("undecided", False)
    assert "define reference()" in kit.check(lambda: text, passes="-tosa-to-linalg").summary


def test_a_pass_that_this_build_lacks_is_left_out():
    report = kit.check(WRONG, passes="-test-print-nesting -affine-scalrep")
    assert (report.verdict, report.step) == ("miscompiled", "affine-scalrep")
    assert any(note.startswith("This is without test-print-nesting") for note in report.notes)
    rest = report.without("affine-scalrep")
    assert (rest.verdict, "MLIR_INCLUDE_TESTS" in rest.summary) == ("rejected", True)
    assert rest.without("test-print-nesting").verdict == "right"


def test_a_pass_of_another_release_is_pointed_to():
    (step,) = plan(MAIN, "func.func(buffer-deallocation)").steps
    assert step.missing.endswith("but 20.1.8 has (--mlir 20.1.8)")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("iree-compile --iree-hal-target-backends=llvm-cpu", "iree-compile"),
        ("mlir-opt a.mlir -cse | timeout 9 build/iree-run-mlir -", "iree-run-mlir"),
        ("./bin/toyc -emit=jit a.mlir", "toyc"),
        ("mlir-opt a.mlir -cse | rewrite | mlir-opt -sccp", "rewrite"),
    ],
)
def test_another_driver_is_refused_by_name(command, name):
    with pytest.raises(KitError, match=f"cannot run {name}|through {name}"):
        pipeline.parse(command)


def test_another_release_parses_what_the_default_cannot():
    text = "func.func @f() -> tensor<i8> {\n"
    text += '%c = "tosa.const"() {value = dense<1> : tensor<i8>} : () -> tensor<i8>\n'
    text += "return %c : tensor<i8>\n}"
    report = kit.check(text, passes="-cse")
    assert (report.verdict, report.compiler) == ("right", "mlir 20.1.8")
    assert "21.1.8 cannot parse this module" in report.notes[0]
    with pytest.raises(KitError, match=r"--mlir 20\.1\.8"):
        kit.check(text, passes="-cse", mlir=21)


def test_a_log_gives_a_diff_for_each_pass_that_changed_something(tmp_path, capsys):
    log = tmp_path / "passes.txt"
    log.write_text(
        "$ mlir-opt a.mlir -mlir-print-ir-after-all\n"
        + dump("After", "one", difference())
        + dump("After", "one", difference("g"))
        + dump("After", "two", difference().replace("%d", "%e"))
        + dump("After", "two", difference("g"))
        + dump("After", "three", difference(operands="%b, %a"))
        + f"module {{\n{difference()}}}\n"  # the final output
    )
    assert main(["check", str(log), "--json"]) == 1
    rows = [(x["name"], x["verdict"]) for x in json.loads(capsys.readouterr().out)]
    assert rows == [
        (f"{log} (after two, line 14)", "right"),
        (f"{log} (after three, line 26)", "miscompiled"),
        (f"{log} (one, line 2)", "undecided"),
    ]


@pytest.mark.parametrize(
    ("whens", "said"),
    [
        (["After", "After"], "no dump before a,"),
        (["Before", "Before"], "no dump after b,"),
        (["Before", "After", "After"], "The pass c failed"),
    ],
)
def test_a_pass_that_a_log_does_not_cover_is_undecided(whens, said):
    log = "".join(dump(when, name, difference()) for when, name in zip(whens, "abc", strict=False))
    report = kit.check(split(kit.load(log.replace("C (c)", "C Failed (c)")))[-1])
    assert report.verdict == "undecided"
    assert said in report.summary


def rows_of(log):
    return [x.name.partition("(")[2].rstrip(")") for x in split(kit.load(log))]


@pytest.mark.parametrize("names", ["aa", "ab"], ids=["one pass twice", "two logs joined"])
def test_a_change_between_two_runs_of_passes_is_neither_accused_nor_passed_over(names):
    parts = zip(names, [difference(), difference(operands="%b, %a")], strict=True)
    log = "".join(dump("Before", name, part) + dump("After", name, part) for name, part in parts)
    report = kit.check(log)
    assert report.verdict == "undecided"
    assert "@f differs between the dumps on lines 7 and 13" in report.summary


def test_a_function_that_prints_differently_in_its_module_leaves_no_gap():
    inside = f"module {{\n{difference().replace('%d', '%e')}}}\n"
    log = dump("Before", "a", inside) + dump("After", "a", inside)
    log += dump("Before", "b", difference()) + dump("After", "b", difference())
    assert kit.check(log).verdict == "right"


def test_a_pass_that_runs_twice_in_a_row_leaves_no_gap():
    renamed = difference().replace("%d", "%e")
    log = dump("Before", "a", difference()) + dump("After", "a", renamed)
    log += dump("Before", "a", renamed) + dump("After", "a", renamed)
    assert rows_of(log) == ["after a, line 7"]


@pytest.mark.parametrize(
    ("when", "rows"),
    [
        (
            "Before",
            ["from a up to b, line 7", "from a up to b, line 19", "b, line 7", "a, line 13"],
        ),
        ("After", ["after b, line 7", "after b, line 19", "a, line 1", "a, line 13"]),
    ],
)
def test_a_pipeline_that_starts_again_may_be_on_another_program(when, rows):
    parts = (difference(), difference(operands="%b, %a"))
    log = "".join(dump(when, "a", x) + dump(when, "b", x.replace("%d", "%e")) for x in parts)
    assert rows_of(log) == rows


@pytest.mark.parametrize(
    ("when", "name", "verdict"), [("After", "a", "undecided"), ("Before", "b", "miscompiled")]
)
def test_a_private_function_is_judged_alone_only_across_one_pass(when, name, verdict):
    first, second = (
        difference(operands=operands).replace("func.func", "func.func private")
        for operands in ("%a, %b", "%a, %a")
    )
    log = dump("Before", "a", first) if when == "After" else ""
    log += dump(when, name, first) + dump("After", "b", second)
    assert kit.check(log).verdict == verdict


def test_a_change_between_two_named_passes_is_blamed_on_neither():
    log = dump("Before", "a", difference()) + dump("After", "a", difference())
    log += dump("Before", "b", difference(operands="%b, %a"))
    assert rows_of(log)[0] == "between a and b, line 13"


@pytest.mark.parametrize(
    ("start", "end", "has_gap"),
    [
        ("", "", True),
        ("$ mlir-opt -mlir-print-ir-after-change\n", "", False),
        ("$ mlir-opt -mlir-print-ir-after-change\n", "Stack dump:\n", True),
        (dump("Before", "a", difference()), "", False),
        ("", difference().replace("%d", "%e"), False),
        ("", difference(operands="%b, %a"), True),
    ],
    ids=["no sign", "the flag", "a crash", "an idle run", "the same output", "another output"],
)
def test_a_last_pass_needs_no_dump_if_the_log_shows_that_it_changed_nothing(start, end, has_gap):
    renamed = difference().replace("%d", "%e")
    log = dump("Before", "a", difference()) + dump("After", "a", renamed)
    rows = rows_of(start + log + dump("Before", "b", renamed) + end)
    assert len(rows) == 1 + has_gap


def test_a_dump_of_a_module_is_run_at_the_function_that_changed():
    before = f"module {{\n{MAIN}{difference()}}}"
    log = dump("Before", "a", before) + dump("After", "a", before.replace("%a, %b :", "%b, %a :"))
    (diff,) = split(kit.load(log))
    assert diff.entry == "f"
    assert diff.after.text.split("\n").index("module {") == 12  # its line in the log, less one
    assert split(diff) == [diff]


def test_a_diff_cannot_be_reduced(tmp_path):
    log = dump("Before", "a", difference()) + dump("After", "a", difference(operands="%b, %a"))
    with pytest.raises(KitError, match="is a diff"):
        kit.reduce(log, out=tmp_path)


def test_a_log_with_nothing_to_compare_is_refused():
    with pytest.raises(KitError, match="no two dumps of one function"):
        split(kit.load(dump("After", "a", difference()) + dump("After", "a", MAIN)))


def test_a_function_in_a_nested_module_is_run():
    def nested(function):
        return f"module @other {{\n}}\nmodule @inner {{\n{function}}}\n"

    before, after = nested(difference()), nested(difference(operands="%b, %a"))
    assert kit.check(before, passes="--canonicalize").verdict == "right"
    assert (
        kit.check(
            dump("Before", "a", f"module {{\n{before}}}\n")
            + dump("After", "a", f"module {{\n{after}}}\n")
        ).verdict
        == "miscompiled"
    )


def test_a_reproducer_keeps_the_runners_environment(tmp_path, monkeypatch):
    monkeypatch.setattr(reduce, "_BUDGET", 4)
    bug = """  %a = memref.alloc() : memref<4xf32>
  %wide = arith.constant dense<4.0> : vector<4xf32>
  %narrow = arith.constant dense<1.0> : vector<2xf32>
  affine.vector_store %wide, %a[0] : memref<4xf32>, vector<4xf32>
  affine.vector_store %narrow, %a[0] : memref<4xf32>, vector<2xf32>
  %last = memref.load %a[%three] : memref<4xf32>
  vector.print %last : f32
"""
    text = f"func.func @main() {{\n  %three = arith.constant 3 : index\n{bug}  return\n}}"
    command = "mlir-opt -affine-scalrep | env 'GREETING=a b' mlir-runner"
    assert kit.reduce(text, passes=command, out=tmp_path).confirmed
    assert "env 'GREETING=a b'" in (tmp_path / "repro.sh").read_text()


def test_dumps_of_functions_make_up_the_module_before_a_pass():
    callee = "func.func private @g(%a: i32) -> i32 {{\n{}  return %{} : i32\n}}\n"
    three = "  %c = arith.constant 3 : i32\n"
    call = "  %r = call @g(%c) : (i32) -> i32\n  return %r : i32\n"
    caller = f"func.func @f() -> i32 {{\n{three}{call}}}\n"
    log = dump("Before", "a", callee.format("", "a")) + dump("Before", "a", caller)
    log += dump("After", "b", f"module {{\n{callee.format(three, 'c')}{caller}}}\n")
    assert kit.check(log).verdict == "right"


@pytest.mark.parametrize(
    "headings",
    [
        ["Before a", "After a", "Before b", None, "Before a", "Before b", "After b"],
        ["Before a", None, "Before a", "Before b", "After b"],
        ["Before a", "Before b", None, "Before a", "After a"],
        ["After a", "a.mlir:1:1: error: no", None, "After a", "After b"],
        ["After b", "// -----", None, "After a"],
        ["After a", "After a", "After b", None, "After a", "After b"],
    ],
)
def test_the_parts_of_a_split_file_are_not_compared(headings):
    log = ""
    text = difference()
    for heading in headings:
        if heading is None:
            text = difference(operands="%b, %a")
        elif heading.startswith(("Before", "After")):
            log += dump(*heading.split(), text)
        else:
            log += f"{heading}\n"
    assert list(dumps.changes(log)) == []
    assert any("another program" in reason for _, reason in dumps.gaps(log, None))


def test_a_part_of_a_split_file_may_drop_a_function_early():
    other = difference(operands="%b, %a")
    log = dump("After", "a", difference()) + dump("After", "b", MAIN)
    log += dump("After", "a", other) + dump("After", "b", other)
    assert list(dumps.changes(log)) == []


def test_after_change_alone_prints_no_dump_after_a_pass():
    log = "$ mlir-opt -mlir-print-ir-before-all -mlir-print-ir-after-change\n"
    log += dump("Before", "a", difference()) + dump("Before", "b", difference())
    assert any("no dump after b" in reason for _, reason in dumps.gaps(log, None))


def test_the_dump_of_a_declaration_ends_with_its_line():
    log = dump("Before", "a", difference()) + dump("After", "a", difference())
    log += dump("After", "a", "func.func private @g(i32)\n") + f"module {{\n{difference()}}}\n"
    assert [each.names for each in dumps.read(log)] == [["f"], ["f"], []]


def test_an_llvm_function_is_run_on_all_values_although_its_header_is_wrapped():
    text = f"""{MAIN}llvm.func @scaled(%n: i64,
                  %unused: i64) -> i64 {{
      %cap = arith.constant 40 : i64
      %k = arith.constant 1000 : i64
      %by = arith.minui %n, %cap : i64
      %r = arith.shrui %k, %by : i64
      llvm.return %r : i64
    }}"""
    narrowing = "--arith-int-range-narrowing=int-bitwidths-supported=32"
    assert kit.check(text, passes=narrowing).verdict == "miscompiled"


def test_a_flag_in_a_comment_is_not_hidden_by_a_command():
    comments = "// Right: mlir-opt bug.mlir --cse\n// But add --affine-scalrep, and it is wrong.\n"
    rows = [kit.check(row) for row in split(kit.load(comments + WRONG))]
    assert [row.verdict for row in rows] == ["right", "undecided"]
    assert "--affine-scalrep" in rows[1].summary


def test_a_run_line_may_ask_for_the_saved_pipeline():
    saved = 'mlir_reproducer: { pipeline: "builtin.module(func.func(affine-scalrep))" }'
    text = f"// RUN: mlir-opt %s --run-reproducer\n{WRONG}"
    report = kit.check(f"{text}\n{{-#\n external_resources: {{ {saved} }}\n#-}}\n")
    assert (report.verdict, report.step) == ("miscompiled", "affine-scalrep")
    with pytest.raises(KitError, match="no saved pipeline"):
        kit.check(text)


def test_functions_that_only_call_each_other_are_run():
    calls = {"ping": "pong", "pong": "ping", "outer": "inner", "inner": "inner"}
    text = "".join(f"func.func @{x}() {{\n  call @{y}()\n  return\n}}\n" for x, y in calls.items())
    assert functions.uncalled(text) == ["ping", "pong", "outer"]


def test_functions_of_one_name_are_not_taken_for_each_other(tmp_path):
    first = difference()
    second = difference(operands="%b, %a")
    both = f"module {{\nmodule @a {{\n{first}}}\nmodule @b {{\n{second}}}\n}}\n"
    log = dump("Before", "cse", both) + dump("After", "cse", both)
    for text in (first, second):
        log += dump("Before", "sccp", text) + dump("After", "sccp", text)
    (tmp_path / "passes.log").write_text(log)
    for report in (kit.check(both, passes="-cse"), kit.check(tmp_path / "passes.log")):
        assert (report.verdict, "modules define @f" in report.summary) == ("undecided", True)


@pytest.mark.parametrize("beside", ["", MAIN])
def test_a_function_that_is_no_longer_recognised_gets_a_row(beside):
    before = f"module {{\n{beside}{difference()}}}\n"
    after = before.replace("func.func @f", "emitc.func @f")
    log = dump("Before", "a", before) + dump("After", "a", before) + dump("After", "b", after)
    assert rows_of(log)[-1].startswith("b, line")


def test_a_pass_inside_another_is_no_restart():
    old = difference()
    new = old.replace("%d", "%e")
    log = dump("Before", "a", old) + dump("After", "a", old) + dump("Before", "inline", old)
    log += dump("Before", "a", new) + dump("After", "a", new) + dump("After", "inline", new)
    assert rows_of(log) == ["after inline, line 31"]


def test_the_data_of_a_resource_is_run_and_compared():
    before = (
        "func.func @f() -> tensor<2xi32> {\n"
        "  %c = arith.constant dense_resource<w> : tensor<2xi32>\n  return %c : tensor<2xi32>\n}\n"
        '{-#\n  dialect_resources: { builtin: { w: "0x040000000100000002000000" } }\n#-}\n'
    )
    after = before.replace("02000000", "03000000")
    assert kit.check(before, passes="--cse").verdict == "right"
    assert functions.changed(before, after) == ["f"]
    assert (
        kit.check(dump("Before", "a", before) + dump("After", "a", after)).verdict == "miscompiled"
    )


@pytest.mark.parametrize("prefix", ["2030-01-02T03:04:{:02}.5Z ", "job\t[{:3}] ", "\x1b[0m| "])
def test_a_log_may_have_a_prefix_on_each_line(prefix):
    log = dump("Before", "cse", difference()) + dump("After", "cse", difference(operands="%b, %a"))
    prefixed = "".join(prefix.format(k * 3) + x for k, x in enumerate(log.splitlines(True)))
    assert dumps.is_log(prefixed)
    assert list(dumps.read(prefixed)) == list(dumps.read(log))


def test_the_level_in_a_prefix_may_vary_and_another_word_is_named(tmp_path):
    log = dump("Before", "cse", difference()) + dump("After", "cse", difference(operands="%b, %a"))

    def prefixed(heading, other):
        return "".join(f"[{heading if 'Dump' in x else other}] {x}" for x in log.splitlines(True))

    assert list(dumps.read(prefixed("INFO ", "DEBUG"))) == list(dumps.read(log))
    only_headings = log.replace("// -----// IR", "INFO:driver:// -----// IR")
    assert only_headings != log
    assert list(dumps.read(only_headings)) == list(dumps.read(log))
    (path := tmp_path / "passes.log").write_text(prefixed("driver", "printer"))
    with pytest.raises(KitError, match=r"line 1: .* remove those prefixes"):
        kit.check(path)


def test_a_callee_that_a_dump_leaves_out_has_not_changed():
    callee = "func.func @g() {\n  return\n}\n"
    caller = "func.func @f() {\n  call @g() : () -> ()\n  return\n}\n"
    log = dump("After", "cse", f"module {{\n{callee}{caller}}}\n") + dump("Before", "sccp", caller)
    assert list(dumps.changes(log)) == []


def test_a_new_command_in_a_log_starts_another_program():
    other = difference(operands="%b, %a")
    log = dump("Before", "a", difference()) + dump("After", "a", difference())
    log += "+ mlir-opt other.mlir --b\n" + dump("Before", "b", other) + dump("After", "b", other)
    assert list(dumps.changes(log)) == []
    assert any("another program" in reason for _, reason in dumps.gaps(log, None))


@pytest.mark.parametrize(("operands", "diffs"), [("%a, %b", 0), ("%b, %a", 1)])
def test_headings_of_dumps_do_not_hide_a_run_line(operands, diffs):
    text = "// RUN: mlir-opt %s -split-input-file -cse\n// *** IR Dump Before A (a) ***\n"
    text += f"{difference()}// -----\n// *** IR Dump After A (a) ***\n{difference('f', operands)}"
    rows = split(kit.load(text))
    assert ["cse" in x.passes for x in rows] == [True, True] + [False] * diffs


def test_a_public_function_that_a_diff_loses_is_undecided():
    report = kit.diff(MAIN + difference(), MAIN + difference("renamed", "%b, %a"))
    assert (report.verdict, "no function @f" in report.summary) == ("undecided", True)


def test_a_command_in_a_comment_gives_the_passes():
    report = kit.check(f"// To reproduce:\n//   mlir-opt bug.mlir --affine-scalrep\n{WRONG}")
    assert (report.verdict, report.step) == ("miscompiled", "affine-scalrep")


def test_functions_in_the_old_generic_form_are_not_passed_over():
    function = '"func.func"() ({{\n"func.return"() : () -> ()\n}}) {{sym_name = "{}"}} : () -> ()\n'
    assert "old generic form" in functions.confusion(function.format("f") + function.format("main"))


def test_a_program_with_no_outputs_says_that_its_steps_did_not_crash():
    report = kit.check("func.func @main() {\n  return\n}\n", passes="-cse")
    assert report.verdict == "undecided"
    assert "took every step, and did not crash" in report.summary


def test_a_bufferized_tensor_may_be_written_in_place():
    def put(kind, body):
        signature = f"func.func @put(%a: {kind}<4xi32>, %x: i32) -> {kind}<4xi32>"
        return f"{signature} {{\n%i = arith.constant 1 : index\n{body} : {kind}<4xi32>\n}}\n"

    before = put("tensor", "%b = tensor.insert %x into %a[%i] : tensor<4xi32>\nreturn %b")
    after = put("memref", "memref.store %x, %a[%i] : memref<4xi32>\nreturn %a")
    assert kit.diff(before, after).verdict == "right"


def test_two_logs_in_one_file_are_not_compared_with_each_other():
    logs = [
        dump("Before", name, text) + dump("After", name, text)
        for name, text in (("cse", difference()), ("sccp", difference(operands="%b, %a")))
    ]
    assert not list(dumps.changes("==> b.log <==\n".join(logs)))


def test_a_pipeline_in_a_comment_may_take_several_lines():
    lines = [
        'mlir-opt a.mlir --pass-pipeline="builtin.module(',
        "func.func(affine-scalrep),",
        'cse)"',
    ]
    comment = "\n".join(f"// {line}" for line in lines)
    assert kit.check(f"{comment}\n{WRONG}").verdict == "miscompiled"


def test_a_command_in_a_comment_that_cannot_be_read_rules_out_right():
    assert kit.check(f"// mlir-opt a.mlir --cse $MORE\n{WRONG}").verdict == "undecided"


def test_a_flag_in_a_comment_that_is_not_applied_leaves_the_verdict_open(tmp_path):
    path = tmp_path / "a.mlir"
    path.write_text("// $TOOL a.mlir --cse\nfunc.func @f(%a: i32) -> i32 {\n return %a : i32\n}\n")
    assert kit.check(path).verdict == "undecided"


@pytest.mark.parametrize(
    ("comment", "given", "wanted"),
    [
        ("", None, ["20.1.8"]),
        ("", "21", ["21"]),
        ("// RUN: mlir-opt %s --cse\n", None, ["20.1.8"] * 2 + ["21.1.8"] * 2),
    ],
)
def test_a_command_names_its_release(comment, given, wanted, tmp_path):
    path = tmp_path / "test.mlir"
    path.write_text(comment + (TESTS / "programs/reports/freed_in_20.mlir").read_text())
    experiment = replace(kit.load(str(path)), release=given)
    assert [each.release for each in experiments.split(experiment)] == wanted


def test_a_comment_beside_run_lines_chooses_no_release(tmp_path):
    path = tmp_path / "test.mlir"
    path.write_text(f"// mlir-opt-20 got this right.\n// RUN: circt-opt %s --cse\n{MAIN}")
    assert [each.release for each in experiments.split(kit.load(str(path)))] == [None]


def test_a_lit_test_is_run_on_the_release_that_it_calls():
    assert kit.check(TESTS / "programs/reports/freed_in_20.mlir").cause == "use-after-free"


def test_the_dump_of_a_function_may_call_the_runners_prints(tmp_path):
    def printing(number):
        body = f"  %c = arith.constant {number} : i64\n  call @printI64(%c) : (i64) -> ()\n"
        return f"func.func @main() {{\n{body}  return\n}}\n"

    path = tmp_path / "passes.log"
    path.write_text(dump("Before", "cse", printing(1)) + dump("After", "cse", printing(2)))
    assert kit.check(path).verdict == "miscompiled"
