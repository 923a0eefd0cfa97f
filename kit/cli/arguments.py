"""The commands and their flags."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from itertools import pairwise
from typing import NoReturn

from kit.errors import KitError, unknown

# JupyterLab's flags that take no value. After any other, a word is a value and not the folder.
LAB_SWITCHES = {
    "--allow-root", "--autoreload", "--collaborative", "--core-mode", "--custom-css", "--debug",
    "--dev-mode", "--expose-app-in-browser", "--extensions-in-dev-mode", "--generate-config",
    "--no-browser", "--no-script", "--script", "--show-config", "--show-config-json",
    "--skip-dev-build", "--splice-source", "--watch", "-y", "--y", "--",
}  # fmt: skip


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise KitError(f"{message}; see `{self.prog} --help`")


def parse(words: list[str]) -> Namespace:
    parser = _Parser(
        prog="kit",
        description="Shows why a tensor compiler's result is wrong.",
        epilog="Exit status: 0 right, 1 miscompiled, 2 wrong call, 3 source at fault, 4 rejected, "
        "5 crashed, 6 undecided.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: str, text: str) -> ArgumentParser:
        made = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        made.set_defaults(handler=handler)
        return made

    lab = command("lab", "machine:lab", "open the lessons in JupyterLab")
    lab.add_argument("folder", nargs="?", help="for your copy (default: miscompile-lessons)")
    lab.epilog = "Other flags, such as --no-browser and --port=8890, go to JupyterLab."
    listing = command("list", "judge:catalogue", "list the catalogue of cases")
    listing.add_argument("--verify", action="store_true", help="run them all")
    listing.add_argument("--json", action="store_true", help="print a list of objects")
    run = command("run", "judge:check", "run cases, or case folders")
    run.add_argument("subjects", metavar="CASE", nargs="+")
    check = command("check", "judge:check", "judge .py, .mlir or .onnx files; Python is run")
    check.add_argument("subjects", metavar="FILE", nargs="+", help="or - for standard input")
    diff = command("diff", "judge:diff", "judge a program against the one that it was made from")
    diff.add_argument("before", metavar="BEFORE")
    diff.add_argument("after", metavar="AFTER")
    for each in (run, check, diff):
        _checking(each)
    reduce = command("reduce", "search:reduce", "shrink a miscompile to a minimal reproducer")
    reduce.add_argument("--out", metavar="FOLDER", required=True, help="a new folder")
    reduce.add_argument("subject", metavar="FILE_OR_CASE")
    _judging(reduce)
    hunt = command("hunt", "search:hunt", "try random programs, and reduce what goes wrong")
    hunt.add_argument("--compiler", metavar="NAME", help="tvm (the default) or mlir")
    hunt.add_argument("--mlir", metavar="RELEASE", help="hunt in this release or build of MLIR")
    hunt.add_argument("--target", metavar="NAME", help="opencl, to hunt in GPU schedules")
    hunt.add_argument("--seed", metavar="N", type=int, default=0, help="(default: 0)")
    hunt.add_argument("--count", metavar="N", type=int, default=SUPPRESS, help="trials to make")
    hunt.add_argument("--out", metavar="FOLDER", required=True, help="a new folder")
    hunt.add_argument("--json", action="store_true", help="print {tried, groups}")
    setup = command("setup", "machine:setup", "fetch MLIR ahead of time")
    setup.add_argument("releases", metavar="RELEASE", nargs="*", help="(default: the lessons')")
    command("doctor", "machine:doctor", "say what works here, and how to cure what does not")

    if words and not words[0].startswith("-") and words[0] not in commands.choices:
        raise unknown("command", words[0], commands.choices)
    if words[:1] != ["lab"]:
        parsed = parser.parse_args(_joined(words) or ["--help"])
        if getattr(parsed, "interactive", False) and not parsed.html:
            raise KitError("--interactive needs a file to write: add --html FILE")
        return parsed
    for k, (before, word) in enumerate(pairwise(words), 1):
        is_value = before.startswith("-") and "=" not in before and before not in LAB_SWITCHES
        if not (is_value or word.startswith("-")) or (k == 1 and word in ("-h", "--help")):
            return parser.parse_args(["lab", word], Namespace(extra=words[1:k] + words[k + 1 :]))
    return parser.parse_args(["lab"], Namespace(extra=words[1:]))


def _joined(words: list[str]) -> list[str]:
    """argparse would take the value in `--passes -canonicalize` for a flag of its own."""
    result, rest = [], iter(words)
    for word in rest:
        value = next(rest, None) if word in ("--passes", "--without") else None
        result.append(word if value is None else f"{word}={value}")
    return result


def check_flags() -> dict[str, bool]:
    """The flags of `kit check`, and whether each takes a value."""
    _checking(parser := ArgumentParser(add_help=False))
    return {flag: x.nargs != 0 for x in parser._actions for flag in x.option_strings}


def _checking(parser: ArgumentParser) -> None:
    _judging(parser)
    parser.add_argument("--junit", metavar="FILE", help="also write the verdicts as JUnit XML")


def _judging(parser: ArgumentParser) -> None:
    for flag, value, text in [
        ("--without", "STEP", "switch a step off"),
        ("--set", "NAME=VALUE", "change an option, a symbolic size or a scalar"),
        ("--mlir", "RELEASE", "a release, or the folder of an LLVM build; repeat it to compare"),
    ]:
        parser.add_argument(flag, metavar=value, action="append", default=[], help=text)
    for flag, value, text in [
        ("--passes", "TEXT", "MLIR passes: flags, a pipeline, or a whole pasted command"),
        ("--entry", "NAME", "the function to call"),
        ("--inputs", "FILE.npz", "arrays, by parameter name"),
        ("--target", "NAME", "for TVM: opencl, cuda, metal, webgpu, or a CPU such as haswell"),
        ("--tvm", "PYTHON", "the interpreter of your own TVM build"),
        ("--html", "FILE", "also write the report as one page"),
    ]:
        parser.add_argument(flag, metavar=value, help=text)
    for flag, value, text in [
        ("--timeout", "S", "seconds for one compile, trace or run (default: 20)"),
        ("--memory", "GB", "memory for one (default: 4)"),
        ("--rtol", "X", "relative tolerance for floats, in place of the computed one"),
        ("--atol", "X", "absolute tolerance, likewise"),
    ]:
        parser.add_argument(flag, metavar=value, type=float, help=text)
    parser.add_argument("--interactive", action="store_true", help="make that page the explorer")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--bisect", action="store_true", help="exit with 125 in place of 2 to 6")
