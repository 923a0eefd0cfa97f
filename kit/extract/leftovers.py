"""Finds a pass, a step or a change that a report has and that its case does not take.

A report may show a baseline that works, and only say in words what makes it go wrong. A case made
of that baseline must not be called right, so each finding becomes one of its doubts.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from kit.backends.mlir import pipeline, transform
from kit.errors import KitError
from kit.extract import printed
from kit.extract.markup import LINK_TO_FILE, SPAN, Report
from kit.extract.pieces import Kind, Piece, parse_python, printable
from kit.extract.scripts import only_defines
from kit.extract.snippets import TakenModule, TakenScript, tokens

_FLAG = re.compile(r"""(?<![^\s"'])--?[a-z][\w-]*(?:=(?:"[^"]*"|'[^']*'|[^\s"'])+)?""")
_LATER_TOOL = re.compile(  # with its arguments, which are no passes
    r"(?:runner|FileCheck|translate|llc|lli|clang|gcc|(?<![\w-])opt)\b(?:(?!-opt\b)[^|])*"
)
_ARGUMENTS_OF_DRIVER = re.compile(r"\w-opt\b(?![:/])([^|`\n]*)")
_LINE_OF_FLAGS = re.compile(  # alone, or as the value of a shell's variable
    r"""(?m)^[ \t]*(?:(?:export )?\w+\+?=["'(]*)?(--?[a-z]\w*-[\w-]+.*|--[a-z].*)"""
)
_HYPHENATED = r"[a-z][a-z\d]*(?:-[a-z\d]+)+"
_ONE_WORD_PASSES = "cse|sccp|sroa|mem2reg|canonicalize|sparsifier"
# MLIR names most passes for their dialect, or for what they do.
_PASS_PREFIXES = (
    "affine|arith|buffer|bufferization|convert|expand|fold|func|int-range|linalg|loop-invariant"
    "|lower|math|memref|one-shot|remove|scf|sparse|symbol|tensor|test|tosa|vector"
)
_PASS_NAMES = (
    re.compile(rf"`({_HYPHENATED}|inline)(?:[{{=][^`]*)?`"),
    re.compile(rf"(?<![\w./-])({_HYPHENATED}|inliner?) pass\b"),
    re.compile(rf"(?<![\w./-])((?:{_PASS_PREFIXES})(?:-[a-z\d]+)+)(?![\w/-]|\.\w)"),
    re.compile(rf"(?<![\w./-])({_ONE_WORD_PASSES})(?![\w/-]|\.\w)", re.IGNORECASE),
)
_MAKES_PASS = re.compile(r"\b(?:create[A-Z]\w*Pass|addPass|addNestedPass)\b")
# Tools, and English such as "vector-valued" or "lower-level".
_NO_PASS = re.compile(
    r"(?:mlir|llvm|iree|torch|clang)-.*|.*-(?:opt|\w+ed|wise|like|level|bound|case|only|specific)"
)
_CALL_OF_STEP = re.compile(r"\b(?:sch\w*|transform)\.(?P<name>\w+)\((?P<arguments>[^`\n]*)")
_NAME_OF_STEP = re.compile(  # with no call; the exceptions are files, and parts of a Schedule
    r"(?<![\w/])(?:[Ss]ch\w*|transform)\.(?!(?:py|cc|h|mod|trace|state)\b)(?P<name>\w+)\b(?![(.]\w)"
)
_SAYS_STEP = re.compile(
    r"\b(?:schedul\w+|primitives?|pass(?:es)?|transform\w*|appl(?:y|ying|ied))\b", re.I
)
_OPTION = re.compile(r"(?<![\w%-])(?P<name>[a-z][\w-]*)=(?P<value>\w+(?:[,.]\w+)*)")
_READS_ARGUMENTS = re.compile(r"\b(?:argv|argparse|optparse|click|typer|fire|absl)\b")
_SCRIPT_WITH_ARGUMENTS = re.compile(r"(?:\bpython[\d.]* .*?|\./|\brun )\S+\.py +[^\s|>&;#`][^`\n]*")
_SAYS_CURE = re.compile(
    r"\b(work[- ]?arounds?|works|fine|correct(?:ly)?|fix(?:e[sd])?|avoids?|goes away|disappears"
    r"|right|ok(?:ay)?|succeeds|as expected|the expected|no (?:problem|error|issue))\b",
    re.IGNORECASE,
)
_SAYS_HARM = re.compile(r"\b(?:no longer|not|never|but|wrong\w*|fail\w*|break\w*)\b|n't\b", re.I)
_SCHEDULES = re.compile(r"(\w+) *= *[\w.]*\bSchedule\(")  # the variables that hold one
_LINK_TO_PLAYGROUND = re.compile(r"https?://[\w.]*(?:godbolt|compiler-explorer|paste)[^\s<>()]+")
_SAYS_EDIT = re.compile(r"\b(?:chang|replac|swapp?|uncomment|remov|delet)(?:e|ing)?\b", re.I)


def other_passes(report: Report, pieces: Sequence[Piece], taken: str) -> Iterator[str]:
    """Yields each pass or option that the report has and `taken` lacks."""
    commands = [piece.text for piece in pieces if piece.kind == Kind.COMMAND]
    commands += [x for piece in pieces for x in re.findall(r"(?:RUN|DEFINE):(.*)", piece.text)]
    of_other_tools = [x for command in commands for x in _LATER_TOOL.findall(command)]
    known = " ".join([taken, *of_other_tools, transform.INTERPRETER])
    known_words = set(re.findall(r"\w[\w-]*", known))
    lacking = [x for x in _flags(report) if not known_words.issuperset(_passes_in(x))]
    lacking += [x for x in _bare_names(report) if not _is_among(x, known_words)]
    lacking += _other_options(report, known)
    lacking += _MAKES_PASS.findall(report.prose)  # its flag cannot be told from its name in C++
    yield from (f"`{printable(x)}` in the text (extract it with --passes TEXT)" for x in lacking)


def _is_among(name: str, words: set[str]) -> bool:
    """True if a name is one of the words, or its end: people call affine-loop-tile `loop-tile`."""
    spellings = (name.lower(), name.lower().removesuffix("r"))  # they call `inline` the inliner
    return any(f"-{word}".endswith(f"-{x}") for word in words for x in spellings)


def _other_options(report: Report, known: str) -> Iterator[str]:
    """Yields each option of a pass that the report has and the text `known` lacks."""
    taken = {option[0] for option in _OPTION.finditer(known)}
    names = {option["name"] for option in _OPTION.finditer(known)}
    for option in _OPTION.finditer(report.prose):
        if option[0] not in taken and (option["name"] in names or "-" in option["name"]):
            yield option[0]
    for flags in _flags(report):
        for step in _parsed(flags):
            for given in step.options.split():
                if not re.search(rf"(?<![\w-]){re.escape(given)}(?![\w,-])", known):
                    yield given


def other_steps(report: Report, program: Sequence[Piece]) -> Iterator[str]:
    """Yields each call of a primitive or a pass that the report has and a script lacks."""
    text = "\n".join(piece.text for piece in program)
    script = TakenScript(text)
    for passage in report.passages:
        if "Traceback (most recent call last)" in passage.text:  # it quotes TVM's own code
            continue
        for call in _CALL_OF_STEP.finditer(passage.text):
            given = takewhile(lambda x: x not in (")", "...", "…"), tokens(call["arguments"]))
            if not script.has([".", call["name"], "(", *given]):
                yield _in_text(call[0])
    schedules = _SCHEDULES.findall(text)
    callees = [rf"{name}\.\w+" for name in schedules] + re.findall(r"(?m)^def (\w+)", text)
    for comment in re.findall(r"(?m)^\s*#+\s*(\w.*)", text):
        is_step = any(re.match(rf"(?:[\w, ]+= *)?{callee}\(", comment) for callee in callees)
        is_setting = re.match(r"\w+ *= *[^(]*$", comment.partition("#")[0])
        if (is_step or is_setting) and (addition := script.addition_in(comment)):
            yield _in_text(addition)
    # Beside a script that only runs passes, a primitive's name describes what those do.
    has_only_passes = "Schedule" not in text and "transform." in text
    for step in _NAME_OF_STEP.finditer(report.prose):
        is_described = has_only_passes and step[0].lower().startswith("sch")
        if not is_described and not script.has([step["name"]]):
            yield _in_text(step[0])
    word = _SAYS_STEP.search(report.prose)
    if word and all(map(only_defines, program)):
        yield f'the word "{word[0]}", beside a script that takes no step (add the step to it)'


def other_values(report: Report, program: Sequence[Piece]) -> Iterator[str]:
    """Yields each argument and environment variable that the report gives a script."""
    script = "".join(piece.text for piece in program)
    text = "\n".join(passage.text for passage in report.passages)
    given = _SCRIPT_WITH_ARGUMENTS.findall(text) if _READS_ARGUMENTS.search(script) else []
    strings = re.findall(r"""["'](\w+)["']""", script)
    for name in strings if re.search("environ|getenv", script) else ():
        given += [x for x in re.findall(rf"\b{name}=\S+", text) if x not in script]
    yield from map(_in_text, given)


def unread_files(report: Report) -> Iterator[str]:
    """Yields each file that the report attaches or links to, which may be the real program."""
    for name in [*report.other_attachments, *LINK_TO_FILE.findall(report.prose)]:
        yield f"{printable(name)[:100]}, which the kit does not open (check that file itself)"


def linked_input(report: Report, pieces: Sequence[Piece], program: Piece) -> Iterator[str]:
    """Yields a link that may hold the input, if the module looks like what a command printed."""
    follows_command = any(x.kind == Kind.COMMAND and x.number < program.number for x in pieces)
    if follows_command and printed.is_mlir(program.text):
        for link in _LINK_TO_PLAYGROUND.findall(report.prose):
            yield f"{printable(link)[:100]}, which may hold the input (save it, and check that)"


def other_code(
    report: Report,
    pieces: Sequence[Piece],
    program: Sequence[Piece],
    is_output: Callable[[Piece], bool],
) -> Iterator[str]:
    """Yields the code that a block, a span or a line adds, and that uses the program's names.

    Earlier fragments and printed programs do not count.
    """
    text = "\n".join(piece.text for piece in program)
    is_module = program[0].kind == Kind.MLIR
    taken = TakenModule(text) if is_module else TakenScript(text)
    snippets = [x for x in pieces if x.number not in {piece.number for piece in program}]
    for sentence in report.sentences:
        for span in SPAN.finditer(sentence):
            snippets.append(Piece(Kind.OTHER, span[1], lead=sentence[: span.start()]))
    if not is_module:
        own_lines = {line.strip() for piece in pieces for line in piece.text.split("\n")}
        lines = [x for x in map(str.strip, report.prose.split("\n")) if x not in own_lines]
        snippets += [Piece(Kind.OTHER, line) for line in lines if parse_python(line)]
    for snippet in snippets:
        # A compiler prints programs, and no statements of a script.
        may_be_printed = is_module or (snippet.kind == Kind.PYTHON and only_defines(snippet))
        is_preview = snippet.kind == Kind.FRAGMENT and snippet.number < program[0].number
        if is_preview or (may_be_printed and is_output(snippet)):
            continue
        if addition := taken.addition_in(snippet.text):
            yield _in_text(addition)


def patches(report: Report, program: Sequence[Piece]) -> Iterator[str]:
    """Yields the first change of each diff that has a line of the program, or that only adds."""
    own_lines = {_without_spaces(x) for piece in program for x in piece.text.split("\n")}
    for passage in report.passages:
        lines = [x for x in passage.text.split("\n") if x.strip()]
        marked = [x for x in lines if re.match(r"[+-](?![+-])|[<>] ", x)]
        if not passage.is_code or not marked or _without_spaces(marked[0]) in own_lines:
            continue
        quoted = [_without_spaces(x[1:]) for x in lines if x[0] in " -<"]
        only_adds = all(x.startswith("+ ") for x in lines)
        if only_adds or any(len(x) > 3 and x in own_lines for x in quoted):
            yield f"a diff with `{printable(marked[0])[:70]}` (apply it to the case's program)"


def edits(report: Report, program: Sequence[Piece]) -> Iterator[str]:
    """Yields each sentence that changes a part of the program, and not to make it work."""
    text = "".join(piece.text for piece in program)
    for sentence in report.sentences:
        edit = _SAYS_EDIT.search(sentence)
        is_cure = _SAYS_CURE.search(sentence) and not _SAYS_HARM.search(sentence)
        if not edit or is_cure:
            continue
        # "The pass will remove `%a`" describes the bug, and asks nothing of the reader.
        before = sentence[: edit.start()]
        is_request = re.search(r"(?:^|\b(?:I|you|we|now|then|just|to see it,?))\W*$", before, re.I)
        spans = SPAN.findall(sentence[edit.end() :])
        if is_request and any(span in text for span in spans):
            yield f'"{printable(sentence)[:70]}" (make that change in the case\'s program)'


def _in_text(code: str) -> str:
    return f"`{printable(code)[:70]}` in the text (put it into the case's program)"


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _flags(report: Report) -> Iterator[str]:
    """Yields the flags in prose and comments, and those that follow a driver or stand alone."""
    yield from sorted(report.spans_of_flags)
    code = "\n".join(x.text for x in report.passages if x.is_code).replace("\\\n", " ")
    stretches = _ARGUMENTS_OF_DRIVER.findall(f"{report.prose}\n{code}")
    stretches += _LINE_OF_FLAGS.findall(code)
    for stretch in stretches:
        yield from _FLAG.findall(stretch)
    words = "\n".join([report.prose, *_comments(code)])
    yield from re.findall(r"(?<![\w/.=-])(?:--[a-z][\w-]+|-[a-z]+-[\w-]+)", words)


def _comments(code: str) -> list[str]:
    """Returns the comments of MLIR, other than those for lit and the headings of dumps."""
    found = re.findall(r"(?m)(?:^|\s)//(?!.*(?:(?:RUN|DEFINE|CHECK[\w-]*):|IR Dump))(.*)", code)
    return [_LATER_TOOL.sub("", comment) for comment in found]


def _passes_in(flags: str) -> list[str]:
    """Returns the names of the passes that some flags stand for."""
    return [step.name for step in _parsed(flags)]


def _parsed(flags: str) -> Sequence[pipeline.Pass]:
    """Returns the passes that some flags stand for."""
    try:
        return pipeline.parse(flags).passes
    except KitError:  # it is no flag of mlir-opt's
        return []


def _bare_names(report: Report) -> Iterator[str]:
    """Yields the words that look like the name of a pass, without its dashes.

    They may be in the prose or a comment, or be the items of a list in a block.
    """
    code = "\n".join(x.text for x in report.passages if x.is_code)
    items = re.findall(r"""(?m)^[\s*"',-]*([a-z][\w-]*)["',\s]*$""", code)
    text = "\n".join([report.prose, *_comments(code), *items])
    for pattern in _PASS_NAMES:
        for name in pattern.findall(text):
            if not _NO_PASS.fullmatch(name) and _passes_in(f"--{name}"):
                yield name
