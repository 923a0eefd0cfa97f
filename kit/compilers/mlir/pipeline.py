"""Reads the text of `--passes`: flags, a textual pipeline, or a whole command from a bug report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kit.compilers.mlir.pasted import commands, split_outside_brackets, unquote
from kit.errors import KitError

_MODULE = "builtin.module"
_NAME = r"[A-Za-z_][\w.-]*"
# Some passes end in -opt too, so another project's driver is known only by its path.
_OPT = re.compile(r"(?:(?:.*[/\\])?mlir-opt(?:-[\w.]+)?|.*[/\\][\w-]+-opt)(?:\.exe)?")
_RUNNER = re.compile(r"(?:.*[/\\])?(?:mlir-(?:cpu-)?runner|lli)(?:-[\d.]+)?(?:\.exe)?")
_OTHER_PROGRAM = re.compile(
    r"(?:.*[/\\])?(?:mlir-translate|llc|opt|clang(?:\+\+)?|gcc|FileCheck|cat|cd|diff|echo|export"
    r"|grep|head|set|tail|tee)(?:-[\d.]+)?(?:\.exe)?"
)
# `NAME=…` and `timeout 10` come before a program's name. Capitals tell NAME from a pass.
_ASSIGNMENT = re.compile(r"[A-Z_][A-Z\d_]*=.*", re.DOTALL)
_WRAPPERS = {"env", "gdb", "lldb", "nice", "not", "stdbuf", "sudo", "time", "timeout", "valgrind"}
_VARIABLE_OPT = re.compile(r"\$\{?\w*opt\w*\}?", re.IGNORECASE)
_FILE = re.compile(r".*\.mlir(?:bc)?|.*[/\\].*|[%$].*|-+")

# mlir-opt's own flags. The first kind changes what it accepts; the rest, only what it prints.
_KEPT = re.compile(r"allow-unregistered-dialect|verify-each")
_DROPPED = re.compile(
    r"mlir-.*|debug|debug-.*|print-ir-(?:after|before|module)\b.*|color|dump-pass-pipeline|o"
    r"|emit-bytecode.*|log-actions-to|no-implicit-module|output-split-marker|split-input-file"
    r"|stats|threads|verify-(?:diagnostics|roundtrip)"
    # No release has these two passes, and the kit does their work itself.
    r"|test-transform-dialect-erase-schedule|test-lower-to-llvm"
)
_TAKES_VALUE = re.compile(
    r"o|debug-only|threads|log-actions-to|mlir-print-ir-(?:after|before|tree-dir)"
    r"|mlir-.*-(?:larger|display|level)|mlir-generate-reproducer|mlir-.*-crash-reproducer"
)


@dataclass(frozen=True)
class Pass:
    """One pass, with the text of its options and the operations that it is nested in."""

    name: str
    options: str = ""
    anchors: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """Its element of a textual pipeline: `func.func(affine-loop-tile{tile-size=2})`."""
        text = f"{self.name}{{{self.options}}}" if self.options else self.name
        for anchor in reversed(self.anchors):
            text = f"{anchor}({text})"
        return text


@dataclass(frozen=True)
class Pipeline:
    """The passes in order, the runner's entry function, and the flags that mlir-opt should keep."""

    passes: tuple[Pass, ...]
    entry: str | None = None
    flags: tuple[str, ...] = ()


def parse(text: str) -> Pipeline:
    """Parse what was given to `--passes`. Nothing in it is ever run."""
    passes: list[Pass] = []
    flags: list[str] = []
    entry = None
    for program, words in _calls(text):
        if program == "runner":
            entry = _entry(words) or entry
        elif program != "other":
            for item in _arguments(iter(words), bare_names=program == "passes"):
                if isinstance(item, Pass):
                    passes.append(item)
                elif item not in flags:
                    flags.append(item)
    return Pipeline(tuple(passes), entry, tuple(flags))


def _calls(text: str) -> list[tuple[str, list[str]]]:
    """Each command as "opt", "runner", "other" or just "passes", with its arguments."""
    named = [_call(words) for words in commands(text)]
    whole_command = any(program == "opt" for program, _ in named)
    calls: list[tuple[str, list[str]]] = []
    for program, words in named:
        if program:
            calls.append((program, words))
        elif calls and re.match(r"--?[a-z]", words[0]):  # a line that lost its backslash
            calls[-1][1].extend(words)
        elif not whole_command:  # else it is some other program, or pasted output
            calls.append(("passes", words))
    return calls


def _call(words: list[str]) -> tuple[str | None, list[str]]:
    wrapped = words[0].rpartition("/")[2] in _WRAPPERS or _ASSIGNMENT.fullmatch(words[0])
    for position, word in enumerate(words if wrapped else words[:1], start=1):
        if _ASSIGNMENT.fullmatch(word):
            continue
        if _OPT.fullmatch(word) or _VARIABLE_OPT.fullmatch(word):
            return "opt", words[position:]
        if _RUNNER.fullmatch(word):
            return "runner", words[position:]
    if wrapped or _OTHER_PROGRAM.fullmatch(words[0]):
        return "other", []
    return None, words


def _entry(words: list[str]) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        if found := re.fullmatch(r"--?(?:e|entry-point|entry-function)(?:=(.+))?", word):
            return found[1] or following
    return None


def _arguments(words: Iterator[str], bare_names: bool) -> Iterator[Pass | str]:
    """The passes among mlir-opt's arguments, and the flags worth keeping."""
    for word in words:
        flag = re.fullmatch(rf"--?({_NAME})(?:=(.*))?", word, re.DOTALL)
        if flag is None:
            if not _is_file(word, bare_names):
                yield from _top_level(word)
            continue
        name, value = flag.groups()
        if name in ("pass-pipeline", "p"):
            if not (pipeline := value or next(words, "")):
                raise KitError(f"{word} needs a pipeline, such as builtin.module(canonicalize)")
            yield from _top_level(pipeline)
        elif _KEPT.fullmatch(name):
            yield f"--{word.lstrip('-')}"
        elif not _DROPPED.fullmatch(name):
            yield Pass(name, _options(value or ""))
        elif value is None and _TAKES_VALUE.fullmatch(name):
            next(words, None)


def _is_file(word: str, bare_names: bool) -> bool:
    """After `mlir-opt`, a plain word is its input. With no program before it, it is a pass."""
    if re.match(rf"-*{_NAME}\s*[({{=]", word) and not word.endswith(".mlir"):
        return False
    return not bare_names or _FILE.fullmatch(word) is not None


def _top_level(text: str) -> Iterator[Pass]:
    """The passes of a textual pipeline, with or without the top module around it."""
    for each in _elements(text, ()):
        in_module = each.anchors[:1] in ((_MODULE,), ("any",))
        yield Pass(each.name, each.options, each.anchors[1:]) if in_module else each


def _elements(text: str, anchors: tuple[str, ...]) -> Iterator[Pass]:
    elements: list[str] = []
    for piece in split_outside_brackets(text):
        if elements and re.match(r"-?\d", piece) and re.match(rf"-*{_NAME}=", elements[-1]):
            elements[-1] += f",{piece}"  # a list of numbers, as in name=sizes=2,2
        else:
            elements.append(piece)
    for element in elements:
        if found := re.fullmatch(rf"({_NAME})\s*\((.*)\)", element, re.DOTALL):
            yield from _elements(found[2], (*anchors, found[1]))
        elif found := re.fullmatch(rf"-{{0,2}}({_NAME})\s*(?:=(.*)|(\{{.*\}}))?", element, re.S):
            yield Pass(found[1], _options(found[2] or found[3] or ""), anchors)
        else:
            raise KitError(
                f"cannot read {element!r} as a pass; write name, name{{option=value}} "
                "or func.func(name)"
            )


def _options(text: str) -> str:
    text = unquote(text.strip())
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    # mlir-opt takes only a plain space between options.
    return re.sub(r"\s*[\n\t]\s*", " ", text).strip()
