"""Reads the text of `--passes`: flags, a textual pipeline, or whole commands from a bug report."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from kit.backends.mlir import tools
from kit.backends.mlir.shell import Command, commands, split_outside_brackets, unquote
from kit.backends.mlir.tools import Call, Tool
from kit.errors import KitError

SPLIT_MARKER = "// -----"
_MODULE = "builtin.module"
_NAME = r"[A-Za-z_][\w.-]*"
_FILE = re.compile(r".*\.mlir(?:bc)?|.*[/\\].*|[%$].*")

# Flags that change what mlir-opt accepts or does.
_PASSED_ON_FLAGS = re.compile(
    r"allow-unregistered-dialect|verify-each|load-(?:pass|dialect)-plugin|irdl-file"
    r"|mlir-very-unsafe-disable-verifier-on-parsing"
)
# Flags that make mlir-opt do something other than compile.
_REFUSED_FLAGS = re.compile(
    r"h|help(?:-list)?(?:-hidden)?|version|list-passes|show-dialects"
    r"|mlir-debug-counter|mlir-enable-debugger-hook"
)
# Flags that change only what mlir-opt prints.
_IGNORED_FLAGS = re.compile(
    r"mlir-.*|debug|debug-.*|print-ir-(?:after|before|module)\b.*|color|dump-pass-pipeline|o"
    r"|emit-bytecode.*|elide-resource-data-from-bytecode|(?:log|profile)-actions-to|remarks?-.*"
    r"|log-mlir-actions-filter|no-implicit-module|output-split-marker|print-pipeline-passes"
    r"|stats|threads|verify-(?:diagnostics|roundtrip|region-info)"
)
# No release has these two passes, and the kit does their work itself.
_DONE_BY_KIT = ("test-transform-dialect-erase-schedule", "test-lower-to-llvm")
# Programs that hand on a text as it is.
_COPIERS = ("cat", "cp", "echo", "mv", "tee")
# Programs that may stand before a runner too, since they change only the program's form.
_TRANSLATORS = ("mlir-translate", "llvm-as", "llvm-dis", "as", "ld", "cc", "gcc")
# Variables that would make the runner load other code, or undo the kit's poisoning of memory.
_UNSAFE_VARIABLE = re.compile(r"(?:DY)?LD_|GLIBC_TUNABLES=|GCONV_PATH=|LLVM_")
# Flags of mlir-opt whose value may be the next word.
_OPT_FLAGS_WITH_VALUE = re.compile(
    r"o|debug-only|threads|\w+-actions-(?:to|filter)|mlir-print-ir-(?:after|before|tree-dir)"
    r"|load-\w+-plugin|irdl-file|output-split-marker|emit-bytecode-version"
    r"|mlir-.*-(?:larger|display|level)|mlir-generate-reproducer|mlir-.*-crash-reproducer"
)

# The same for a runner.
_RUNNER_FLAGS_WITH_VALUE = re.compile(r"--?(?:e|o|entry-[\w-]+|shared-libs|march|mattr|mcpu)")


@dataclass(frozen=True)
class Pass:
    """One pass, with the text of its options and the operations that it is nested in."""

    name: str
    options: str = ""
    anchors: tuple[str, ...] = ()
    # False if it stands in a textual pipeline, which says how it is nested.
    is_flag: bool = field(default=False, compare=False)

    @property
    def argument(self) -> str:
        """An argument of mlir-opt that `parse` reads as this pass."""
        if self.is_flag:
            return f"--{self.name}={self.options}" if self.options else f"--{self.name}"
        return f"--pass-pipeline={_MODULE}({self.text})"

    @property
    def text(self) -> str:
        """Its element of a textual pipeline: `func.func(affine-loop-tile{tile-size=2})`."""
        text = f"{self.name}{{{self.options}}}" if self.options else self.name
        for anchor in reversed(self.anchors):
            text = f"{anchor}({text})"
        return text


@dataclass(frozen=True)
class Pipeline:
    """What a chain of commands does to the program, on its way from the file to the runner."""

    passes: tuple[Pass, ...] = ()
    entry: str | None = None  # the function that the runner calls
    flags: tuple[str, ...] = ()  # for mlir-opt
    level: int = 0  # the runner's -O
    marker: str = ""  # the text at which --split-input-file cuts the file
    environment: tuple[str, ...] = ()  # the runner's variables, each as NAME=VALUE
    dropped_variables: tuple[str, ...] = field(default=(), compare=False)  # only their names

    @property
    def text(self) -> str:
        """A command that `parse` reads as this pipeline."""
        split = [f"--split-input-file={self.marker}"] if self.marker else []
        dropped = [f"{name}=" for name in self.dropped_variables]
        runner = [*self.environment, "mlir-runner", f"-O{self.level}"]
        if self.entry:
            runner += ["-e", self.entry]
        opt = [*dropped, "mlir-opt", *self.flags, *split, *(x.argument for x in self.passes)]
        if self.environment or self.level or self.entry:
            return f"{shlex.join(opt)} | {shlex.join(runner)}"
        return shlex.join(opt)


@dataclass(frozen=True)
class Chain:
    """A series of commands, in which each reads what the one before it wrote."""

    pipeline: Pipeline
    start: int  # the number, such as a line number, given with its first command
    origin: str  # the file that it starts from, if it names one
    filters: tuple[str, ...] = ()  # other programs that the text has gone through
    calls: tuple[int, ...] = ()  # the positions of its mlir-opt and runner commands
    has_runner: bool = False
    features: tuple[str, ...] = ()  # lit's features, under which a `%if` yields this command


class _File(str):
    """An argument that is neither a pass nor a flag."""


def parse(text: str) -> Pipeline:
    """Returns the one pipeline in a text. Nothing in the text is ever run."""
    found = chains(enumerate(commands(text)))
    if len(found) > 1:
        raise KitError("the passes hold several independent commands; keep one")
    return found[0].pipeline if found else Pipeline()


def chains(numbered: Iterable[tuple[int, Command]], all_programs: bool = False) -> list[Chain]:
    """Groups commands into chains, by following their pipes and files.

    Equal pipelines count once. With `all_programs`, a command never begins with a bare pass.
    """
    found: list[Chain] = []
    writers: dict[str, Chain] = {}  # by the file that each wrote
    previous = None
    for position, call in enumerate(tools.calls(numbered, all_programs)):
        inputs = _input_files(call)
        chain = _chain_read_by(call, inputs, previous, writers)
        if chain is None and call.tool is Tool.RUNNER and found and not all_programs:
            chain = found[-1]  # reports often leave out how the runner's file was saved
        if chain is None:
            chain = Chain(Pipeline(), call.number, origin=inputs[0] if inputs else "")
        chain = _extend_chain(chain, call, position)
        if call.command.words[:1] == ["cat"] and len(inputs) + call.command.piped > 1:
            chain = _filtered(chain, "`cat`, to join it to other text")
        if call.tool is not Tool.OTHER:
            found.append(chain)
        if call.tool is Tool.OTHER and not tools.is_utility(call.command.words):
            for file in writers.keys() & inputs:  # it may edit them in place, as `sed -i` does
                writers[file] = _filtered(writers[file], call.command.words[0])
        for file in _output_files(call.command):
            is_joined = call.command.appends and file in writers
            writers[file] = (
                _filtered(chain, "`>>`, to join it to other text") if is_joined else chain
            )
        previous = chain
    return _complete_chains(found)


def _chain_read_by(
    call: Call, inputs: list[str], previous: Chain | None, writers: dict[str, Chain]
) -> Chain | None:
    """Returns the chain whose output the call reads, through a pipe or a file."""
    ignores_pipe = call.tool is Tool.OPT and inputs
    if call.command.piped and not ignores_pipe:
        return previous
    for file in inputs:
        if writer := _writer(file, writers):
            return writer
    return previous if call.tool is Tool.BARE_PASSES else None


def _writer(file: str, writers: dict[str, Chain]) -> Chain | None:
    """Returns the chain that wrote a file.

    A report may call a file `next` in one line and `next.mlir` in the following one.
    """
    if exact := writers.get(file.removeprefix("./")):
        return exact
    without_suffix = writers.get(file.removesuffix(".mlir"))
    if without_suffix and without_suffix.origin != file:
        return without_suffix
    return None


def _extend_chain(chain: Chain, call: Call, position: int) -> Chain:
    """Returns the chain with one more command at its end."""
    words = call.command.words
    if call.tool is Tool.OTHER:
        if chain.calls and not chain.has_runner and not tools.is_utility(words):
            raise _cannot_filter(words[0])
        return _filtered(chain, *words[:1])
    harmless = _COPIERS + _TRANSLATORS if call.tool is Tool.RUNNER else _COPIERS
    for program in chain.filters:
        if re.sub(r".*[/\\]|-[\d.]+$|\.exe$", "", program) not in harmless:
            raise _cannot_filter(program)
    calls = (*chain.calls, position)
    pipeline = _add_environment(chain.pipeline, call)
    if call.tool is Tool.RUNNER:
        pipeline = _add_runner_arguments(pipeline, words)
        return replace(chain, pipeline=pipeline, calls=calls, has_runner=True)
    pipeline = _add_opt_arguments(pipeline, words, call.tool is Tool.BARE_PASSES)
    return replace(chain, pipeline=pipeline, calls=calls)


def _filtered(chain: Chain, *programs: str) -> Chain:
    return replace(chain, filters=(*chain.filters, *programs))


def _cannot_filter(program: str) -> KitError:
    return KitError(f"a command puts the program through {program}, which the kit cannot run")


def _cannot_know(word: str) -> KitError:
    return KitError(f"the kit cannot know what {word} stands for; write it out")


def _add_environment(before: Pipeline, call: Call) -> Pipeline:
    """Returns the pipeline with a command's variables. Only a runner is given them."""
    kept = list(before.environment)
    dropped = list(before.dropped_variables)
    for variable in call.environment:
        name, _, value = variable.partition("=")
        if call.tool is not Tool.RUNNER or _UNSAFE_VARIABLE.match(variable):
            dropped.append(name)
        elif unknown := re.search(r"\$\{?\w+\}?|%\{?[a-z_][\w-]+\}?", value):
            raise _cannot_know(unknown[0])
        else:
            kept.append(f"{name}={unquote(value)}")
    return replace(before, environment=tuple(kept), dropped_variables=tuple(dict.fromkeys(dropped)))


def _complete_chains(found: list[Chain]) -> list[Chain]:
    """Returns the distinct chains that no later command continues."""
    continued = {position for chain in found for position in chain.calls[:-1]}
    complete = [chain for chain in found if chain.calls[-1] not in continued]
    distinct = {(chain.pipeline, chain.origin): chain for chain in complete}
    return list(distinct.values())


def _input_files(call: Call) -> list[str]:
    """Returns the words that may name a file which the command reads."""
    if call.tool is Tool.OPT:
        return _opt_input_files(call.command)
    words = call.command.words
    if call.tool is not Tool.OTHER:
        words = ["", *words]  # in the place of the program's name
    elif words[0] in ("cp", "mv"):
        words = words[:-1]
    files = [
        word
        for before, word in pairwise(words)
        if word[0] != "-" and not _RUNNER_FLAGS_WITH_VALUE.fullmatch(before)
    ]
    if call.command.stdin:
        files.append(call.command.stdin)
    return files


def _opt_input_files(command: Command) -> list[str]:
    """Returns the files that mlir-opt reads. Raises if a word may hide more flags."""
    arguments = _opt_arguments(iter(command.words), bare_names=False)
    files = [str(x) for x in arguments if isinstance(x, _File)]
    hidden = [x for x in files if x.startswith("@")]  # a response file
    # mlir-opt takes one input, so a variable beside it stands for flags.
    if len(files) > 1 or command.piped or command.stdin:
        hidden += [x for x in files if re.match(r"\$|%(?!/?[sStTp](?![a-z]))", x)]
    if hidden:
        raise _cannot_know(hidden[-1])
    return [x for x in [*files, command.stdin] if x.strip("-") and x != "/dev/stdin"]


def _output_files(command: Command) -> list[str]:
    """Returns the files that a command writes with `>`, `-o`, tee, cp or mv."""
    files = [command.stdout, *_flag_values("o", command.words)]
    if command.words[:1] == ["tee"]:
        files += command.words[1:]
    if command.words[:1] in (["cp"], ["mv"]):
        files += command.words[-1:]
    return [x.removeprefix("./") for x in files if x and x != "-"]


def _flag_values(name_pattern: str, words: list[str]) -> list[str]:
    """Returns the values of a flag, which is given as `-e main` or as `--e=main`."""
    values = []
    for word, following in pairwise([*words, ""]):
        if flag := re.fullmatch(rf"--?(?:{name_pattern})(?:=(.+))?", word):
            values.append(flag[1] or following)
    return values


def _add_runner_arguments(before: Pipeline, words: list[str]) -> Pipeline:
    """Returns the pipeline with a runner's entry function and optimisation level."""
    for word in words:
        if re.match(r"--?(?:O(?!=?[0-3]$)|passes\b|ffast-math|[$%])", word):
            raise KitError(f"the kit cannot give {word} to its runner, which takes -O0 to -O3")
    entries = _flag_values("e|entry-point|entry-function", words)
    entry = entries[0] if entries else before.entry
    levels = [int(x[-1]) for x in words if re.fullmatch(r"--?O=?[0-3]", x)]
    return replace(before, entry=entry, level=max([before.level, *levels]))


def _add_opt_arguments(before: Pipeline, words: list[str], bare_names: bool) -> Pipeline:
    """Returns the pipeline with the passes and flags of one more call of mlir-opt."""
    passes = list(before.passes)
    flags = list(before.flags)
    marker = before.marker
    for argument in _opt_arguments(iter(words), bare_names):
        if isinstance(argument, Pass):
            if argument.name not in _DONE_BY_KIT:
                passes.append(argument)
        elif argument.startswith("--split-input-file"):
            marker = argument.partition("=")[2] or SPLIT_MARKER
        elif not isinstance(argument, _File) and argument not in flags:
            flags.append(argument)
    return replace(before, passes=tuple(passes), flags=tuple(flags), marker=marker)


def _opt_arguments(words: Iterator[str], bare_names: bool) -> Iterator[Pass | str]:
    """Yields the passes among mlir-opt's arguments, the flags worth keeping, and the files."""
    for word in words:
        flag = re.fullmatch(rf"--?({_NAME})(?:=(.*))?", word, re.DOTALL)
        if flag is None:
            if re.match(r"-.*[$%]", word):
                raise _cannot_know(word)
            if _is_file(word, bare_names):
                yield _File(word)
            else:
                yield from _parse_textual_pipeline(word)
            continue
        name, value = flag.groups()
        if value is None and _OPT_FLAGS_WITH_VALUE.fullmatch(name):
            value = next(words, None)
        if name in ("pass-pipeline", "p"):
            pipeline = value or next(words, "")
            if not pipeline:
                raise KitError(f"{word} needs a pipeline, such as builtin.module(canonicalize)")
            yield from _parse_textual_pipeline(pipeline)
        elif _PASSED_ON_FLAGS.fullmatch(name) or name == "split-input-file":
            yield f"--{name}" if value is None else f"--{name}={value}"
        elif _REFUSED_FLAGS.fullmatch(name):
            raise KitError(f"--{name} is a flag of mlir-opt that the kit cannot pass on; drop it")
        elif not _IGNORED_FLAGS.fullmatch(name):
            yield Pass(name, _clean_options(value or ""), is_flag=True)


def _is_file(word: str, bare_names: bool) -> bool:
    """True if a word that is not a flag names a file.

    After `mlir-opt`, a plain word is its input. With no program before it, it is a pass.
    """
    if re.match(rf"-*{_NAME}\s*[({{=]", word) and not word.endswith(".mlir"):
        return False
    if word.startswith("-"):
        return not word.strip("-")
    return not bare_names or _FILE.fullmatch(word) is not None


def _parse_textual_pipeline(text: str) -> Iterator[Pass]:
    """Yields the passes of a textual pipeline, with or without the top module around it."""
    for found in _parse_elements(text, anchors=()):
        if found.anchors and found.anchors[0] in (_MODULE, "any"):
            yield replace(found, anchors=found.anchors[1:])
        else:
            yield replace(found, is_flag=not found.anchors)  # a bare name is taken as a flag


def _parse_elements(text: str, anchors: tuple[str, ...]) -> Iterator[Pass]:
    """Yields the passes of a list that is nested in the operations `anchors`."""
    for element in _split_elements(text):
        if nested := re.fullmatch(rf"({_NAME})\s*\((.*)\)", element, re.DOTALL):
            anchor, inner = nested.groups()
            yield from _parse_elements(inner, (*anchors, anchor))
            continue
        single = re.fullmatch(rf"-{{0,2}}({_NAME})\s*(?:=(.*)|(\{{.*\}}))?", element, re.DOTALL)
        if not single:
            raise KitError(
                f"cannot read {element!r} as a pass; write name, name{{option=value}} "
                "or func.func(name)"
            )
        name, after_equals, in_braces = single.groups()
        yield Pass(name, _clean_options(after_equals or in_braces or ""), anchors)


def _split_elements(text: str) -> list[str]:
    """Splits a list of passes, but not a list of numbers such as the one in name=sizes=2,2."""
    elements: list[str] = []
    for piece in split_outside_brackets(text):
        if elements and re.match(r"-?\d", piece) and re.match(rf"-*{_NAME}=", elements[-1]):
            elements[-1] += f",{piece}"
        else:
            elements.append(piece)
    return elements


def _clean_options(text: str) -> str:
    """Returns a pass's options on one line, without the quotes or braces around them."""
    text = unquote(text.strip())
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    if variable := re.search(r"(?<![\w@])\$\{?\w+\}?", text):
        raise _cannot_know(variable[0])
    # mlir-opt takes only a plain space between options.
    return re.sub(r"\s*[\n\t]\s*", " ", text).strip()
