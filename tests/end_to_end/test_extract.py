"""`kit extract` takes the program and the command of a bug report, and runs nothing."""

import html
import io
import shutil
import tomllib
from email.message import EmailMessage
from textwrap import indent

import pytest
from markdown_it import MarkdownIt
from paths import TESTS

import kit
from kit.cli import main

REPORT = (TESTS / "programs" / "reports" / "dropped_store.md").read_text()
MODULE = """\
#map = affine_map<(i) -> (i)>
func.func @f(%a: tensor<f32>,
             %b: i32, %c: i32) -> i32 {

  %d = arith.subi %b, %c : i32
  return %d : i32
}
"""
SWAPPED = MODULE.replace("%b, %c :", "%c, %b :")
OUTPUT = """\
module {
  func.func @f(%arg0: tensor<f32>, %arg1: i32, %arg2: i32) -> i32 {
    %c0_i32 = arith.constant 0 : i32
    %0 = arith.subi %c0_i32, %arg2 : i32
    return %0 : i32
  }
}
"""
KERNEL = """\
@T.prim_func(s_tir=True)
def main(a: T.Buffer((2,), "int32")):
    a[0] = 1
"""
IMPORTS = "import tvm\nfrom tvm.script import tirx as T\n"
SCRIPT = f"{IMPORTS}\n{KERNEL}\nif 1 < 2:\n    open('ran', 'w')\n"


def fenced(text):
    return f"```\n{text.rstrip()}\n```\n"


def mail(body, attachment=None, **options):
    message = EmailMessage()
    message["From"] = "Zoë <zoe@example.org>"
    message["Subject"] = "A wrong result"
    message.set_content(body, **options)
    if attachment:
        message.add_attachment(attachment.encode(), "application", "x-mlir", filename="a.mlir")
    return message.as_string()


@pytest.fixture
def extract(tmp_path, monkeypatch, capsys):
    """Returns the files of the case, with some keys of case.toml; or else the error."""
    monkeypatch.chdir(tmp_path)

    def run(text, *flags):
        (tmp_path / "report").write_text(text)
        shutil.rmtree(tmp_path / "case", ignore_errors=True)
        if main(["extract", "report", "--out", "case", *flags]):
            assert not (tmp_path / "case").exists()
            return capsys.readouterr().err
        files = {path.name: path.read_text() for path in (tmp_path / "case").iterdir()}
        settings = tomllib.loads(files.pop("case.toml"))
        keys = ("passes", "other_passes", "unjudged", "release")
        return files | {key: settings[key] for key in keys if key in settings}

    return run


def test_a_report_becomes_a_case_that_blames_its_pass(extract, capsys):
    assert extract(REPORT)["passes"] == "mlir-opt --cse --test-print-nesting --affine-scalrep"
    assert "program.mlir from block 2" in capsys.readouterr().out
    report = kit.check("case")
    assert (report.verdict, report.step) == ("miscompiled", "affine-scalrep")


PLAIN = f"Try this:\n{fenced(MODULE)}with\n{fenced('$ mlir-opt a.mlir -cse')}It's wrong."
UNFENCED = f"Hello,\n\n{MODULE}\nmlir-opt a.mlir \\\n  -cse\n\nIt's wrong (I think.\n"
RENDERED = MarkdownIt().render(PLAIN)
FORMS = {
    "Markdown": PLAIN,
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "tildes": PLAIN.replace("```", "~~~"),
    "quoted": indent(PLAIN, "> ", lambda line: True),
    "in a list": "1. Steps\n" + indent(PLAIN, "   "),
    "in details": f"<div><details><summary>More</summary>\n{PLAIN}\n</details></div>",
    "indented": f"Try:\n\n{indent(MODULE, '    ')}\nand\n\n    mlir-opt -cse a.mlir\n",
    "unfenced": UNFENCED,
    "inline": f"{fenced(MODULE)}I ran ```/x/mlir-opt -cse a.mlir | /x/mlir-runner``` on it.",
    "in a comment": "Look:\n" + fenced(MODULE) + fenced("// mlir-opt -cse a.mlir"),
    "command first": fenced(f"mlir-opt a.mlir -cse\n\n{MODULE}"),
    "in a loop": fenced(MODULE) + fenced("for i in 1 2; do mlir-opt a.mlir -cse; done"),
    "RUN lines apart": fenced("// DEFINE: %{a} = -cse\n// RUN: mlir-opt %s %{a}") + fenced(MODULE),
    "only named": f"# `--cse` is wrong\n{fenced(MODULE)}",
    "a session": fenced(
        f"$ mlir-opt --version\n$ cat a.mlir\n{MODULE}me@box:~$ mlir-opt a.mlir -cse\n{OUTPUT}"
    ),
    "with its output": f"{PLAIN} It gives:\n{fenced(OUTPUT)}",
    "with numbers": f"{PLAIN} Expected:\n{fenced('[1, 2]')}Actual:\n{fenced('x = [0, 0]')}",
    "with a quotation": f"{PLAIN} See `%d = arith.subi %b, %c : i32` in\n"
    + fenced("func.func @f(...\n  return %d : i32\n}"),
    "with a crash": PLAIN + "\n" + fenced("mlir-opt: a.cpp:1: failed\n0. Program arguments: x -y"),
    "HTML": f"<html><head><style>p {{}}</style></head><body>{RENDERED}</body></html>",
    "highlighted": RENDERED.replace("func.func", '<span class="k">func.func</span>'),
    "an archive": f"<html><pre>\n{html.escape(PLAIN)}\n</pre></html>",
    "line breaks": html.escape(PLAIN).replace("\n", "<br>\n").replace("  ", "&nbsp; "),
    "a div a line": "".join(f"<div>{html.escape(x) or '<br>'}</div>" for x in PLAIN.split("\n")),
    "quoted-printable": mail(PLAIN, cte="quoted-printable"),
    "base64": mail(UNFENCED, cte="base64", charset="utf-16"),
    "HTML mail": mail(RENDERED, subtype="html"),
    "attached": mail("Run `mlir-opt a.mlir -cse`.", attachment=MODULE),
    "mbox": "From zoe@example.org Mon Jan  5 10:00:00 2026\n" + mail(PLAIN, cte="base64"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_report_gives_the_same_case(form, extract):
    assert extract(FORMS[form]) == {"program.mlir": MODULE, "passes": "mlir-opt --cse"}


@pytest.mark.parametrize(
    ("commands", "taken"),
    [
        (["mlir-opt a.mlir -a -b -c", "mlir-opt a.mlir -a -c"], "--a --b --c"),
        (["mlir-opt a.mlir -a", "mlir-opt a.mlir -a=x=1"], "--a=x=1"),
        (["mlir-opt a.mlir -a -o b.mlir", "mlir-opt b.mlir -b"], "--a --b"),
        (
            ["mlir-opt a.mlir -a |\n mlir-opt\n -b\n| mlir-runner -e f"],
            "--a --b | mlir-runner -O0 -e f",
        ),
        (["mlir-opt -a | mlir-runner", "mlir-opt -a | mlir-runner -O3"], "--a | mlir-runner -O3"),
    ],
)
def test_the_command_that_does_most_is_taken(commands, taken, extract):
    report = "and\n".join(map(fenced, [MODULE, *commands]))
    assert extract(report)["passes"] == f"mlir-opt {taken}"


WRONG = (TESTS / "programs/as-written/define_line.mlir").read_text().split("\n", 2)[2]
SHORT = "mlir-opt a.mlir -cse"
LONG = "mlir-opt a.mlir -sccp -cse"


@pytest.mark.parametrize(
    "words",
    [
        f"{fenced(SHORT)}That is bad.\n\nA workaround:\n{fenced(LONG)}",
        fenced(f"{SHORT}  # correct\n{LONG}  # bad"),
        f"This is fine:\n{fenced(SHORT)}This is bad:\n{fenced(LONG)}",
    ],
)
def test_a_shorter_command_is_checked_too_whatever_is_said_of_it(words, extract):
    taken = extract(fenced(MODULE) + words)
    assert taken["passes"] == "mlir-opt --sccp --cse"
    assert taken["other_passes"] == ["mlir-opt --cse"]
    assert "unjudged" not in taken


@pytest.mark.parametrize("other", [fenced("mlir-opt a.mlir -affine-scalrep"), "`-affine-scalrep`"])
def test_the_longer_command_may_be_a_workaround(other, extract):
    workaround = fenced("mlir-opt a.mlir -lower-affine -affine-scalrep")
    extract(f"{fenced(WRONG)}{workaround}Compare with\n{other}")
    report = kit.check("case")
    assert (report.verdict, report.step) == ("miscompiled", "affine-scalrep")


def test_a_report_is_right_if_all_that_it_compiles_is(extract):
    extract(f"{fenced(MODULE)}{fenced(SHORT)}and\n{fenced(LONG)}Output:\n{fenced(SWAPPED)}")
    assert kit.check("case").verdict == "right"


def test_a_second_module_is_checked_too(extract):
    extract(f"{fenced(MODULE)}{fenced('mlir-opt a.mlir -affine-scalrep')}Output:\n{fenced(WRONG)}")
    assert kit.check("case").verdict == "miscompiled"


def test_each_message_of_a_mailbox_is_read(extract):
    messages = [mail(fenced(SHORT), attachment=MODULE), mail(f"Try\n{fenced(LONG)}")]
    mailbox = "".join(f"From a@example.org Mon Jan  1 2024\n{x}\n" for x in messages)
    assert extract(mailbox)["passes"] == "mlir-opt --sccp --cse"


def doubts(answer):
    """Returns the question of `kit extract`, or what keeps its case from being right."""
    return answer if isinstance(answer, str) else "\n".join(answer.get("unjudged", []))


@pytest.mark.parametrize(
    "lead",
    [
        "I would expect 0 for:",
        "The correct input is:",
        "After CSE:",
        "Output:",
        "But this one:",
        "",
    ],
)
@pytest.mark.parametrize("position", [1, 2])
def test_no_words_clear_a_second_module(lead, position, extract):
    parts = [fenced(MODULE), f"{lead}\n{fenced(SWAPPED)}"]
    parts.insert(position, fenced(SHORT))
    case = extract("".join(parts))
    assert "--program " in doubts(case) or SWAPPED in case.values()


LOG = "".join(f"// -----// IR Dump {x} CSE (cse) //----- //\n{OUTPUT}" for x in ("Before", "After"))
OTHER_OUTPUT = OUTPUT.replace("subi", "addi")


@pytest.mark.parametrize(
    ("report", "doubt"),
    [
        (
            f"{fenced(MODULE)}Output:\n{fenced(OUTPUT)}Not correct:\n{fenced(OTHER_OUTPUT)}",
            "--after 3",
        ),
        (f"{fenced(LOG)}Then:\n{fenced(LONG)}", "block 2, command"),
        (fenced(f"{LOG}$ {LONG}"), "block 2, command"),
        (f"{PLAIN}\n" + fenced("func.func @g(%x: i8) {\n  return"), "block 3, fragment"),
        (f"{fenced(SHORT)}{fenced(OUTPUT)}Input: https://godbolt.org/z/a", "hold the input"),
        (fenced(MODULE) + fenced(f"sed -i s/subi/divsi/ a.mlir\n{SHORT}"), "block 3, other text"),
        (f"{PLAIN} I expect `%d = arith.divsi %b, %c : i32` to fail.", "`%d = arith.divsi"),
        (f"{PLAIN} It takes `i8` in the place of `i32`.", "`i8` in the text"),
        (fenced(f"{SCRIPT}f([1, 3])") + "With `[1, 4]` for `[1, 3]` it is 0.", "`[1, 4]` in the"),
        (f"{fenced(SCRIPT)}It gives\n" + fenced(KERNEL.replace("= 1", "= 2")), "with --program 2"),
        (f'{PLAIN} It fails once I add "--sccp".', "`--sccp` in the text"),
        (f"{PLAIN} It fails with more (**--sccp**).", "`--sccp` in the text"),
        (f"{PLAIN} My driver then calls `createSCCPPass()`.", "`createSCCPPass` in the text"),
        (
            f"{fenced(IMPORTS + KERNEL)}With this one the result is wrong:\n"
            + fenced(KERNEL.replace("= 1", "= 2")),
            "with --program 2",
        ),
    ],
)
def test_code_that_is_not_judged_is_listed_in_the_case(report, doubt, extract):
    (entry,) = extract(report)["unjudged"]
    assert doubt in entry


@pytest.mark.parametrize(
    "report",
    [
        fenced(SHORT) + fenced(LOG),
        fenced(f"// RUN: mlir-opt %s -cse\n{MODULE}") + "Output:\n" + fenced(OUTPUT),
        fenced(SCRIPT) + fenced("# from tvm.script import tirx as T\n" + KERNEL.replace("1", "2")),
        fenced(SCRIPT) + fenced("Traceback (most recent call last):\n  np.f(a)\nValueError: a"),
    ],
)
def test_what_a_run_or_the_compiler_printed_is_no_doubt(report, extract):
    assert not doubts(extract(report))


def test_unjudged_code_turns_right_into_undecided(extract):
    extract(f"{PLAIN} It needs `--sccp` too.")
    report = kit.check("case")
    assert (report.verdict, "`-sccp` in the text" in report.summary) == ("undecided", True)


@pytest.mark.parametrize("forwarded", [False, True])
def test_a_part_of_a_mail_with_no_name_is_read(forwarded, extract):
    message, inner = EmailMessage(), EmailMessage()
    message["From"] = "zoe@example.org"
    message.set_content(PLAIN)
    inner.set_content(LONG)
    message.add_attachment(inner if forwarded else LONG)
    assert extract(message.as_string())["passes"] == "mlir-opt --sccp --cse"


def test_a_run_line_may_call_the_only_module_by_a_name(extract):
    assert "block 1: the command" in extract(fenced(f"// RUN: mlir-opt %S/b.mlir -cse\n{MODULE}"))
    test = f"// RUN: {SHORT}\n{MODULE}"
    assert extract(fenced(test)) == {"program.mlir": test, "passes": "mlir-opt --cse"}


@pytest.mark.parametrize(
    "kind", ["memref<?xi32>", "memref<index>", "tensor<complex<f32>>", "memref<!llvm.ptr>"]
)
def test_a_type_in_html_is_no_tag(kind, extract):
    module = MODULE.replace("tensor<f32>", kind)
    marked = module.replace("return", '<span class="k">return</span>')
    report = f"<p>See<!-- this --></p><pre>\n{marked}</pre><p>Run <code>{SHORT}</code></p>"
    assert extract(report)["program.mlir"] == module


def test_commands_that_disagree_are_listed(extract):
    report = "\n".join(map(fenced, [MODULE, "mlir-opt a.mlir -a", "mlir-opt a.mlir -b"]))
    assert extract(report).splitlines() == [
        "kit: report: the commands in blocks 2 and 3 disagree; choose with --command N",
        "  block 1, MLIR module: #map = affine_map<(i) -> (i)>",
        "  block 2, command: mlir-opt a.mlir -a",
        "  block 3, command: mlir-opt a.mlir -b",
    ]
    assert extract(report, "--command", "3")["passes"] == "mlir-opt --b"


def test_two_programs_are_not_guessed_between(extract):
    report = f"One:\n{fenced(MODULE)}Another:\n{fenced(SWAPPED)}{fenced('mlir-opt -cse')}"
    assert "blocks 1 and 2 may each be the program; choose with --program N" in extract(report)
    assert extract(report, "--program", "2")["program.mlir"] == SWAPPED


def test_the_program_is_the_file_that_the_command_reads(extract):
    report = f"a.mlir:\n{fenced(MODULE)}b.mlir:\n{fenced(SWAPPED)}{fenced('mlir-opt b.mlir -cse')}"
    assert "blocks 1 and 2 may each be the program" in extract(report)
    assert extract(report, "--command", "3")["program.mlir"] == SWAPPED


def test_a_file_that_the_command_writes_is_no_second_program(extract):
    command = fenced("mlir-opt b.mlir -cse -o a.mlir")
    report = f"a.mlir:\n{fenced(MODULE)}b.mlir:\n{fenced(SWAPPED)}{command}"
    assert extract(report)["program.mlir"] == SWAPPED


def test_a_lit_test_keeps_its_own_run_lines(extract):
    test = f"// RUN: mlir-opt %s -cse\n\n{MODULE}"
    assert extract(fenced(test)) == {"program.mlir": test}


@pytest.mark.parametrize("command", ["", fenced("iree-compile a.mlir -o b")])
def test_before_and_after_become_a_diff(command, extract):
    wish = MODULE.replace("%d", "%e")
    report = f"Before:\n{fenced(MODULE)}{command}Expected:\n{fenced(wish)}After:\n{fenced(SWAPPED)}"
    taken = extract(report)
    assert "MLIR module" in taken.pop("unjudged")[0]
    assert taken == {"program.mlir": MODULE, "after.mlir": SWAPPED}
    if not command:
        report = kit.check("case")
        assert (report.verdict, report.step) == ("miscompiled", "after")


@pytest.mark.parametrize(
    ("report", "flags", "message"),
    [
        ("It is broken.", [], "has no MLIR module and no TVM script"),
        (fenced(MODULE), [], "give the passes with --passes"),
        (fenced(OUTPUT + OUTPUT.replace("@f", "@g")) + fenced(SHORT), [], "blocks 1 and 2 may"),
        (fenced(MODULE.replace("return", "...\nreturn")), [], "no whole MLIR module"),
        (fenced(f"$ mlir-opt a.mlir -cse\n{MODULE}"), [], "block 2, output of a command"),
        (fenced(MODULE) + fenced("iree-compile a.mlir"), [], "cannot run iree-compile"),
        (PLAIN + "\n" + fenced("mlir-opt a.mlir -cse ... -b"), [], "leaves a part of the command"),
        (PLAIN + "\n" + fenced("mlir-opt a.mlir $MORE"), [], "what $MORE stands for"),
        (PLAIN, ["--program", "7"], "there is no block 7"),
        (PLAIN, ["--program", "2"], "a command is no program"),
        (PLAIN, ["--command", "1"], "block 1 is no command"),
        (fenced(SCRIPT), ["--passes", "-cse"], "only for one MLIR module"),
        (fenced(SCRIPT) + fenced(SCRIPT + "print(1)"), [], "may each be the program"),
        (fenced(SCRIPT) + fenced("tvm.compile(main)"), [], "--program 1 --program 2, or with"),
        (fenced(SCRIPT) + fenced(">>> tvm.compile(main)\n<module>"), [], "may continue the script"),
        (fenced(SCRIPT) + fenced("import tvm\ntvm.compile(main)\n..."), [], "may continue"),
    ],
)
def test_what_cannot_be_taken_is_refused(report, flags, message, extract):
    assert message in extract(report, *flags)


@pytest.mark.parametrize(
    "report",
    [
        f"{fenced(SCRIPT)}It prints\n{fenced(KERNEL)}{fenced('[1 2]')}{fenced('Traceback (most')}",
        MarkdownIt().render(fenced(SCRIPT)),
        mail(f"Hello,\n\n{SCRIPT}\nIt's wrong.\n\nThanks\n"),
    ],
)
def test_a_script_is_taken_and_not_run(report, extract, tmp_path):
    assert extract(report) == {"program.py": SCRIPT}
    assert not (tmp_path / "ran").exists()


def test_a_script_in_two_blocks_is_joined(extract):
    steps = "sch = tvm.s_tir.Schedule(main)\n"
    report = f"{fenced(IMPORTS + KERNEL)}Then:\n{fenced(steps)}"
    assert extract(report) == {"program.py": f"{IMPORTS}{KERNEL}\n{steps}"}


def test_two_printed_kernels_become_a_diff(extract):
    after = KERNEL.replace("= 1", "= 2")
    report = f"Before:\n{fenced(KERNEL)}After my pass:\n{fenced(after)}"
    assert extract(report) == {"program.py": KERNEL, "after.py": after}
    assert kit.check("case").verdict == "miscompiled"


def test_nothing_is_overwritten(tmp_path, monkeypatch, capsys):
    for status in (0, 2):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
        assert main(["extract", "-", "--out", str(tmp_path)]) == status
        if not status:
            (tmp_path / "program.mlir").write_text("mine")
    assert "never overwritten" in capsys.readouterr().err
    assert (tmp_path / "program.mlir").read_text() == "mine"


def test_a_printed_trace_becomes_the_schedule(extract):
    report = fenced(IMPORTS + KERNEL) + "The trace:\n" + fenced("b0 = sch.get_block(name='B')")
    assert "def apply_trace(sch):\n    b0 = sch.get_block" in extract(report)["program.py"]


def test_a_command_within_a_sentence_is_not_passed_over(extract):
    report = fenced(MODULE) + fenced("mlir-opt a.mlir --cse")
    assert "`--sccp`" in doubts(extract(report + "It is wrong with mlir-opt a.mlir --sccp --cse."))


def test_a_module_that_is_labelled_as_the_output_is_not_the_program(extract):
    output = "**Output:**\n" + fenced(SWAPPED.replace("@f", "@g"))
    assert extract(fenced("mlir-opt --cse") + fenced(MODULE) + output)["program.mlir"] == MODULE


RUN_LINE = fenced(f"// RUN: mlir-opt %s -cse | FileCheck %s --check-prefix=A\n{MODULE}")
SCHEDULED = fenced(f"{IMPORTS}{KERNEL}sch = tvm.s_tir.Schedule(main)\nsch.split(i, [None, 2])")


@pytest.mark.parametrize("baseline", [PLAIN, RUN_LINE, f"`--cse` is fine.\n{fenced(MODULE)}"])
@pytest.mark.parametrize(
    "more",
    [
        "With the `affine-scalrep` pass in front, it is wrong.",
        "Add -affine-scalrep to see it.",
        "It takes affine-scalrep too.",
        "Run the my-own pass first.",
        "It goes wrong after SCCP.",
        "Add these:\n" + fenced("--sccp --inline"),
        fenced("""subprocess.run("mlir-opt a.mlir -cse -sccp", shell=True)"""),
        fenced("""xargs mlir-opt --pass-pipeline='builtin.module(cse, sccp)'"""),
        "But when I ran `mlir-opt -sccp -cse a.mlir | mlir-runner -e f",
    ],
)
def test_a_pass_that_was_not_taken_raises_a_doubt(baseline, more, extract):
    assert "--passes" in doubts(extract(f"{baseline}\n{more}"))


@pytest.mark.parametrize("baseline", [PLAIN, RUN_LINE])
def test_other_words_with_a_hyphen_are_no_passes(baseline, extract):
    more = "CSE in `mlir-opt` of `llvm-project` drops a vector-valued, loop-carried value."
    more += " It will remove `%d`. If I change `i32` to i64, it works. Add `-mlir-timing`."
    assert not doubts(extract(f"{baseline}\n{more}"))


@pytest.mark.parametrize(
    "heading", ["### Expected behavior", "**What should happen**", "Expected:"]
)
def test_what_stands_under_a_wish_is_no_result(heading, extract):
    report = f"{fenced(MODULE)}{heading}\n\nIt is kept in the output:\n{fenced(SWAPPED)}"
    assert "give the passes" in extract(report)
    actual = SWAPPED.replace("%d", "%e")
    assert extract(f"{report}### Actual behavior\n{fenced(actual)}")["after.mlir"] == actual


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (SCHEDULED + "Then `sch.vectorize(i)` breaks it.", "put it into"),
        (SCHEDULED + "It is wrong with sch.split(i, [None, 3]).", "put it into"),
        (SCHEDULED + "Apply relax.transform.FoldConstant() now.", "put it into"),
        (SCHEDULED + "Then:\n\n    sch.unroll(i)\n\nThanks", "may continue the script"),
        (SCHEDULED + "Now change `int32` to `int8`.", "make that change"),
        (PLAIN + " If you replace `arith.subi` by a division, I get 0.", "make that change"),
    ],
)
def test_a_step_or_a_change_in_words_raises_a_doubt(report, message, extract):
    assert message in doubts(extract(report))
    assert not doubts(extract(report, "--program", "1"))


def test_a_mail_with_a_sentence_between_its_code_is_one_script(extract):
    steps = "sch = tvm.s_tir.Schedule(main)\nsch.unroll(i)\n"
    code = [indent(x, "    ") for x in (IMPORTS + KERNEL, steps)]
    report = mail(
        f"Hi,\n\n{code[0]}\nand I schedule it so:\n\n{code[1]}\nIs `sch.unroll(...)` wrong?"
    )
    assert extract(report) == {"program.py": f"{IMPORTS}{KERNEL}\n{steps}"}


SIZED = fenced(f"{SCRIPT}n = 1\nprint(sys.argv, os.environ['SIZE'])")
SETTINGS = fenced(
    f"{IMPORTS}{KERNEL}n, dtype = 32, 'int32'\ns = tvm.s_tir.Schedule(main)\n"
    "# s.unroll(i)\ns.split(i, [None, 32])\nout = tvm.compile(s.mod, target='llvm')"
)
TWO_PASSES = fenced(MODULE) + fenced("mlir-opt a.mlir --cse --sccp")
TILED = fenced(MODULE) + fenced("mlir-opt a.mlir --affine-loop-tile=tile-size=16")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (SIZED + fenced("$ python repro.py 4\n[0 0]"), "`python repro.py 4`"),
        (SIZED + fenced("export SIZE=4"), "`SIZE=4`"),
        (SIZED + "It is wrong for `n = 4`.", "`n = 4`"),
        (SCHEDULED + "Now use `Schedule.unroll` on it.", "put it into"),
        (fenced(IMPORTS + KERNEL) + "Apply padding to it.", "takes no step"),
        (fenced(f"{SCRIPT}assert 'PAD' in os.environ") + fenced("$ PAD=1 python a.py"), "`PAD=1`"),
        (SETTINGS, "`s.unroll(i)`"),
        (SCHEDULED + "Now change `int32` to `int8`, and it is no longer correct.", "that change"),
        (fenced(f"{SCRIPT}PAD = 1\n# PAD = 4  # try this"), "`PAD = 4`"),
        (TWO_PASSES + fenced("passes:\n  - cse\n  - affine-scalrep"), "`affine-scalrep`"),
        (TILED + "With tile-size=1 it differs.", "`tile-size=1`"),
        (TILED + "With `--affine-loop-tile=separate` it differs.", "`separate`"),
        (f"{PLAIN}\n" + fenced("-  return %d : i32\n+  return %b : i32"), "a diff with"),
        (f"{PLAIN} But a swap produces garbage:\n{fenced(SWAPPED)}", "may each be the program"),
    ],
)
def test_another_value_step_or_input_raises_a_doubt(report, message, extract):
    assert message in doubts(extract(report))


def test_a_right_verdict_names_the_blocks_that_were_left_out(extract, capsys):
    extract(f"{PLAIN} I expected:\n{fenced('[1, 2]')}")
    block = "block 3, other text: [1, 2]"
    assert f"The kit left out:\n  {block}\n\n" in capsys.readouterr().out
    report = kit.check("case")
    assert (report.verdict, report.notes[0].endswith(f"They are: {block}")) == ("right", True)


@pytest.mark.parametrize(
    "report",
    [
        SETTINGS + "With `n = 3` it is wrong.",
        SETTINGS + "It needs\n" + fenced("dtype = 'int8'"),
        SETTINGS + 'Only for `target="cuda"`.',
        SETTINGS + "With `s.unroll(i)` it is wrong.",
        SETTINGS + "With `s.split(i, [None, 3])` it is wrong.",
        fenced("my_rewrite(s.mod)") + "comes before the build in\n" + SETTINGS,
        SETTINGS + "Or take\n" + fenced(KERNEL.replace("= 1", "= 2")),
        SCHEDULED.replace("sch.split", "# sch.split"),
        f"{PLAIN} Try this line too:\n{fenced('%d = arith.divsi %b, %c : i32')}",
        f"{PLAIN} Try `%d = arith.divsi %b, %c : i32` too.",
    ],
)
def test_code_that_is_left_out_and_works_on_the_program_raises_a_doubt(report, extract):
    assert "put it into the case's program" in doubts(extract(report))


def test_code_that_quotes_the_script_or_its_output_raises_no_doubt(extract):
    more = 'With `n=32` and `target="llvm"`, `s.split(i, [None,32])` in `main()` gives `out = [0]`.'
    more += " I expect `np.zeros(2)` from `s.split(...)`."
    assert not doubts(extract(SETTINGS.replace("# s.unroll(i)", "") + more))


def test_a_block_between_two_parts_of_a_script_raises_a_doubt(extract):
    blocks = [IMPORTS + KERNEL, "s = Schedule(main)", "s.unroll(i)", f"{IMPORTS}tvm.compile(s.mod)"]
    assert "--program 2 --program 3 --program 4, or" in extract("and\n".join(map(fenced, blocks)))


@pytest.mark.parametrize(
    "report",
    [
        fenced(f"// RUN: mlir-opt %s -cse\n// TODO: add --sccp\n{MODULE}"),
        fenced(f"// RUN: mlir-opt %s -cse\n// sccp\n{MODULE}") + "It is wrong with `--sccp`.",
        fenced(MODULE)
        + fenced("mlir-opt a.mlir -affine-loop-unroll-jam")
        + "Add affine-loop-unroll.",
        fenced(MODULE) + fenced("cat a.mlir | mlir-opt -cse $OPTS"),
        fenced(MODULE) + fenced("mlir-opt -cse $OPTS < a.mlir"),
        fenced(MODULE) + fenced('OPTS="--sccp"\nmlir-opt -cse $OPTS'),
    ],
)
def test_only_the_passes_that_will_run_count_as_taken(report, extract):
    assert "--passes TEXT" in doubts(extract(report))


@pytest.mark.parametrize("lead", ["Actual output:", "**Expected result**", "It then prints this:"])
def test_the_only_module_is_not_taken_if_it_is_an_output(extract, lead):
    report = f"{fenced('mlir-opt a.mlir -cse')}\n{lead}\n{fenced(OUTPUT)}"
    assert "may be what the compiler made" in extract(report)
    assert "program.mlir" in extract(report, "--program", "2")


@pytest.mark.parametrize("step", [">>> s.unroll(i)", "In [2]: s.unroll(", "s.unroll(i)"])
def test_a_step_in_a_block_that_does_not_parse_raises_a_question(extract, step):
    script = fenced(f"{IMPORTS}{KERNEL}s = tvm.s_tir.Schedule(main)")
    session = fenced(f"$ python -i bug.py\n[1 2]\n{step}")
    assert "s.unroll(" in doubts(extract(f"{script}\nThen:\n{session}"))


START = f"{IMPORTS}{KERNEL}s = tvm.s_tir.Schedule(main)\n"


def test_the_code_under_a_magic_is_kept(extract):
    taken = extract(fenced(f"!pip install apache-tvm\n{START}%time s.unroll(i)"))
    assert taken == {"program.py": f"pass\n{START}s.unroll(i)\n"}


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (fenced(">>> import tvm\n>>> s = tvm.s_tir.Schedule(f)\ns.unroll(i)"), "`s.unroll(i)`"),
        (fenced(f"{START}%run steps.py"), "block 1, Python that cannot run"),
        (fenced(START) + fenced("%time s.unroll(i)"), "may continue the script"),
        (mail(f"{START}\n# a comment that is\nwrapped here\ns.unroll(i)\n"), "not plain Python"),
        (fenced(START + " s.unroll(i)") + "A cure:\n" + fenced(START), "not plain Python"),
        (mail(f"{START}\nAnd then I do\n\nrewrite(s)\n"), "`rewrite(s)`"),
        (f"{PLAIN} See [this](https://example.org/files/bad.mlir.txt).", "bad.mlir.txt, which"),
        (f'{RENDERED}<p><a href="https://example.org/bad.zip">More</a></p>', "bad.zip, which"),
        (mail(PLAIN, attachment=MODULE).replace('"a.mlir"', '"a.zip"'), "a.zip, which"),
    ],
)
def test_code_that_the_kit_cannot_read_raises_a_doubt(report, message, extract):
    assert message in doubts(extract(report))


def test_a_link_to_the_compilers_own_code_raises_no_doubt(extract):
    link = "https://example.org/tvm/blob/main/schedule.py#L1"
    assert extract(f"{fenced(START)}See {link}") == {"program.py": START}


@pytest.mark.parametrize("runner", ["mlir-runner -e g", "mlir-runner", "A=1 mlir-runner -e f"])
def test_a_command_that_runs_the_module_in_another_way_is_no_repeat(extract, runner):
    commands = [fenced(f"mlir-opt a.mlir -cse | {x}") for x in ("mlir-runner -e f", runner)]
    assert len(extract(fenced(MODULE) + "".join(commands))["other_passes"]) == 1


@pytest.mark.parametrize("lead", ["After:", "Or:"])
def test_python_that_is_nested_differently_is_no_repeat(extract, lead):
    outside = f"{KERNEL}    if a[1] > 0:\n        a[0] = 2\n    a[1] = 3\n"
    inside = outside.replace("a[1] = 3", "    a[1] = 3")
    case = extract(f"Before:\n{fenced(outside)}{lead}\n{fenced(inside)}")
    assert "block 2" in str(case) or any(inside in text for text in case.values())


@pytest.mark.parametrize(
    "lead", ["After reducing it, it happens here:", "After switching to `c`:", "After I edit it:"]
)
def test_a_second_input_is_not_taken_for_a_result(lead, extract):
    case = extract(f"I ran `--cse` on:\n{fenced(MODULE)}{lead}\n{fenced(SWAPPED)}")
    assert "after.mlir" not in str(case)
    assert SWAPPED in case.values() if isinstance(case, dict) else "--program" in case


@pytest.mark.parametrize(
    ("command", "words", "release"),
    [
        ("mlir-opt-20", "", "20.1.8"),
        ("/usr/lib/llvm-20/bin/mlir-opt", "", "20.1.8"),
        ("mlir-opt", "LLVM version 20.1.2", "20.1.8"),
        ("mlir-opt-20", "It is the same with LLVM 21.", None),
        ("mlir-opt", "This worked in LLVM 20.", None),
        ("mlir-opt-15", "", None),
    ],
)
def test_the_release_that_a_report_names_is_taken(command, words, release, extract):
    case = extract(fenced(MODULE) + fenced(f"{command} a.mlir --cse") + words)
    assert case.get("release") == release


def test_each_release_is_checked_whatever_the_prose_says(extract):
    program = (TESTS / "programs/reports/freed_in_20.mlir").read_text()
    command = program.partition("\n")[0].removeprefix("// RUN: ").replace("%s", "a.mlir")
    report = fenced(program.partition("\n")[2]) + fenced(command.replace("-opt-20", "-opt"))
    assert "release" not in extract(f"{report}I use release/20.x.")
    report = kit.check("case")
    assert (report.verdict, report.cause) == ("miscompiled", "use-after-free")


@pytest.mark.parametrize(
    "line",
    [
        f"echo '{MODULE}' | mlir-opt --cse",
        f'$ echo "{MODULE}" \\\n  | mlir-opt --cse',
        f"mlir-opt --cse <<< '{MODULE}'",
    ],
)
def test_a_module_that_a_command_is_fed_is_the_program(line, extract):
    assert extract(fenced(line)) == {"program.mlir": MODULE, "passes": "mlir-opt --cse"}


@pytest.mark.parametrize("form", [str, fenced, mail])
def test_a_test_that_a_patch_adds_is_the_program(form, extract):
    test = f"// RUN: mlir-opt %s --cse\n{MODULE}"
    header = "diff --git a/t.mlir b/t.mlir\nnew file mode 100644\n--- /dev/null\n+++ b/t.mlir\n"
    added = indent(test, "+", lambda line: True)
    assert extract(form(f"{header}@@ -0,0 +1,8 @@\n{added}")) == {"program.mlir": test}


def test_a_file_that_the_script_imports_is_written_beside_it(extract):
    script = "import tvm\nfrom kernels import main\ntvm.compile(main)\n"
    case = extract(f"**kernels.py**\n{fenced(IMPORTS + KERNEL)}repro.py:\n{fenced(script)}")
    assert case == {"program.py": script, "kernels.py": IMPORTS + KERNEL}
    assert kit.check("case").verdict == "right"


def test_a_quotation_from_a_file_of_tvm_hides_no_package(extract):
    quotation = fenced("def convert(node):\n    return node.op()")
    case = extract(f"In onnx.py:\n{quotation}" + fenced(f"import onnx\n{SCRIPT}"))
    assert {name for name in case if name.endswith(".py")} == {"program.py"}


def test_a_run_line_is_checked_beside_another_command(extract):
    case = extract(
        fenced(f"// RUN: mlir-opt %s --sccp\n{MODULE}") + fenced("mlir-opt a.mlir --cse")
    )
    assert (case["passes"], case["other_passes"]) == ("mlir-opt --cse", ["mlir-opt --sccp"])


def test_a_diff_does_not_answer_for_a_pass_that_the_report_only_names(extract):
    report = f"# `--sccp` is wrong\n{fenced(MODULE)}Last year it was turned into:\n{fenced(OUTPUT)}"
    assert "--sccp" in str(doubts(extract(report)))


def test_a_call_in_a_comment_raises_a_doubt(extract):
    script = f"{SCRIPT}\ndef check(n):\n    tvm.compile(main)\ncheck(3)\n# check(4)\n"
    assert "check(4)" in str(doubts(extract(fenced(script))))


def test_a_session_may_begin_with_its_command(extract):
    session = "$ python\nPython 3.11.7\n>>> import tvm\n>>> tvm.compile(tvm.IRModule())\nerror"
    assert extract(fenced(session))["program.py"] == "import tvm\ntvm.compile(tvm.IRModule())\n"


def test_a_call_of_the_scripts_own_function_raises_a_doubt(extract):
    script = f"{SCRIPT}\ndef padded():\n    tvm.compile(main)\n"
    assert doubts(extract(f"{fenced(script)}Then:\n{fenced('padded()')}"))


def test_a_command_is_also_tried_without_a_pass_that_the_prose_names(extract):
    case = extract(f"{fenced(MODULE)}{fenced(LONG)}Without sccp it differs.")
    assert case["other_passes"] == ["mlir-opt --sccp", "mlir-opt --cse"]


def test_a_word_in_a_label_does_not_make_a_result(extract):
    case = extract(f"Case 1 (prints 5):\n{fenced(MODULE)}Case 2 (prints 7):\n{fenced(SWAPPED)}")
    assert "--passes" in case
