"""Lists the code of a report that its case does not judge, so that the case cannot be `right`.

A report claims that something is wrong. So code that was left out is harmless only by its content:
it repeats what was taken, or a run or the compiler printed it. The words around it never count.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations

from kit.backends.mlir.pipeline import Pipeline
from kit.errors import KitError
from kit.extract import leftovers
from kit.extract.choice import Choice, Wishes, is_output
from kit.extract.commands import chains_in, own_steps
from kit.extract.compiled import is_printed, passes_of_log, pipelines
from kit.extract.markup import SPAN, Report
from kit.extract.others import Others
from kit.extract.pieces import EDITING_COMMAND, MLIR_OPERATION, Kind, Piece, printable
from kit.extract.snippets import TakenModule, TakenScript

_MOST_IN_WORDS = 8
_GAP = re.compile(r"\.\.\.|…")
_TRACEBACK = re.compile(r"(?ms)^\s*Traceback \(most.*?(?:^\w[^\n]*|\Z)")
# A call of a method, a definition, or a statement of C++.
_STATEMENT = re.compile(
    r"\s*(?:>>> |In \[\d*\]: )?(?:(?:\w[\w, ]*= *)?\w+(?:\.\w+)+\(|def \w+\(|\w.*\(.*\);\s*$)"
)


def doubts(
    report: Report, found: Sequence[Piece], choice: Choice, others: Others, wishes: Wishes
) -> list[str]:
    """Returns what keeps a case from being right, each with how to have it judged."""
    unused = left_out(choice, others, found)
    listed = [f"{x.label} ({_advice(x, choice)})" for x in _blocks(unused, choice, wishes)]
    for command in _commands_beside_taken(found, choice, others):
        listed.append(f"`{printable(command)}` (extract it with --passes)")
    for span in _spans(report, choice, wishes):
        listed.append(f"`{span}` in the text (put it into the case's program)")
    in_words = dict.fromkeys(_in_words(report, found, choice, wishes))
    return list(dict.fromkeys([*listed, *islice(in_words, _MOST_IN_WORDS)]))


def left_out(choice: Choice, others: Others, found: Sequence[Piece]) -> list[Piece]:
    """Returns the blocks of which the case has nothing."""
    taken = {x.number for x in filter(None, [*choice.program, choice.after, *others.programs])}
    return [
        piece
        for piece in found
        if piece.number not in taken | choice.command_blocks
        and piece.kind != Kind.IMPORTED
        and not _is_checked_too(piece, choice, others)
    ]


def _is_checked_too(piece: Piece, choice: Choice, others: Others) -> bool:
    """True for a block of commands, each of which the case runs."""
    if piece.kind != Kind.COMMAND or not others.passes:
        return False
    with suppress(KitError):
        taken = pipelines(choice) + _wanted_by("\n".join(others.passes))
        return all(_is_among(x, taken) for x in _wanted_by(piece.text))
    return False


def _in_words(
    report: Report, found: Sequence[Piece], choice: Choice, wishes: Wishes
) -> Iterator[str]:
    """Yields the passes, steps and changes that the text has, and the case lacks."""
    program = choice.program
    # In a diff, the second module is taken for the output of the report's command. If the report
    # has no command, a pass that its prose names is still unchecked.
    has_result = choice.after and any(piece.kind == Kind.COMMAND for piece in found)
    is_module = not choice.is_python and program[0].kind != Kind.LOG
    if (
        is_module
        and not has_result
        and not wishes.has_passes
        and (choice.passes or not wishes.program)
    ):
        yield from leftovers.other_passes(report, found, choice.passes or own_steps(program[0]))
    if wishes.program:
        return
    yield from leftovers.edits(report, program)
    yield from leftovers.unread_files(report)
    yield from leftovers.linked_input(report, found, program[0])
    if choice.after:  # a diff then shows how the two differ
        return
    yield from leftovers.patches(report, program)
    if choice.is_python:
        yield from leftovers.other_steps(report, program)
        yield from leftovers.other_values(report, program)
    if program[0].kind != Kind.LOG:
        yield from leftovers.other_code(report, found, program, is_output)


def _blocks(unused: Sequence[Piece], choice: Choice, wishes: Wishes) -> list[Piece]:
    """Returns those of the left-out blocks that may show the bug.

    A user who has chosen the program, or its passes, has answered for the others of that sort.
    """
    commands = [x for x in unused if x.kind == Kind.COMMAND]
    others = [x for x in unused if x.kind != Kind.COMMAND]
    is_diff_of_it = choice.after and len(commands) == 1  # its result is judged in its place
    found = []
    if not wishes.has_passes and not is_diff_of_it:
        found += [x for x in commands if not _is_run(x, choice)]
    if not wishes.program and wishes.after is None:
        found += [x for x in others if not _is_repeat(x, choice) and not is_printed(x, choice)]
    return sorted(found, key=lambda x: x.number)


def _commands_beside_taken(found: Sequence[Piece], choice: Choice, others: Others) -> list[str]:
    """Returns the other commands in the blocks from which the case has its passes."""
    text = "\n".join(x.text for x in found if x.number in choice.command_blocks)
    taken = pipelines(choice) + _wanted_by("\n".join(others.passes))
    return [x.text for x in _wanted_by(text) if not _is_among(x, taken)]


def _advice(piece: Piece, choice: Choice) -> str:
    """Returns how to have a left-out block judged."""
    if piece.kind == Kind.COMMAND:
        takes_passes = choice.program[0].kind == Kind.MLIR and not choice.after
        if takes_passes:
            return f"extract it with --command {piece.number}"
        return "give its input to `kit check` with --passes"
    if piece.kind not in (Kind.MLIR, Kind.OUTPUT, Kind.PYTHON, Kind.LOG):
        return "put it into the case's program"
    as_result = f" or --after {piece.number}" if choice.after else ""
    return f"extract it with --program {piece.number}{as_result}"


def _spans(report: Report, choice: Choice, wishes: Wishes) -> Iterator[str]:
    """Yields the code in backticks that may replace a part of the program.

    That is a new operation, or a quoted part of the program with other numbers, as in
    "with `[1, 4]` instead of `[1, 3]`".
    """
    for sentence in [] if wishes.program else report.sentences:
        found = SPAN.findall(sentence)
        others = [x for x in found if MLIR_OPERATION.match(x) and "=" in x]
        others = [x for x in others if not is_printed(Piece(Kind.OTHER, x), choice)]
        for own, other in permutations(dict.fromkeys(found[:20]), 2):
            form = _form(own)
            if form == _form(other) and re.search(r"[^-0.]", form) and _is_taken(own, choice):
                others.append(other)
        yield from (printable(x)[:70] for x in others if not _is_taken(x, choice))


def _form(code: str) -> str:
    """Returns code without its spaces, and with 0 for each number."""
    return re.sub(r"\d+", "0", "".join(code.split()))


def _is_taken(code: str, choice: Choice) -> bool:
    """True if the case has some code, or each stretch of it between gaps such as `...`."""
    taken = TakenScript if choice.is_python else TakenModule
    texts = ["\n".join(x.text for x in choice.program)]
    texts += [choice.after.text] if choice.after else []
    return any(all(map(taken(text).contains, _GAP.split(code))) for text in texts)


def _is_repeat(piece: Piece, choice: Choice) -> bool:
    """True if a block has no code that the case lacks. What a run prints has no code at all."""
    text = _TRACEBACK.sub("", piece.text)
    if piece.kind != Kind.OTHER:
        return _is_taken(text, choice)
    patterns = (MLIR_OPERATION, EDITING_COMMAND, _STATEMENT)
    code = [line for line in text.split("\n") if any(x.match(line) for x in patterns)]
    return all(_is_taken(line, choice) for line in code)


def _is_run(command: Piece, choice: Choice) -> bool:
    """True if the case does all that a command does, or its log shows that."""
    try:
        wanted = _wanted_by(command.text)
    except KitError:
        return False
    if choice.program[0].kind == Kind.LOG:
        shown = passes_of_log(choice.program[0])
        return all(not x.level and {step.name for step in x.passes} <= shown for x in wanted)
    taken = pipelines(choice)
    return all(_is_among(x, taken) for x in wanted)


def _is_among(wanted: Pipeline, taken: Sequence[Pipeline]) -> bool:
    """True if one of the taken pipelines does all that `wanted` does, and in the same way.

    Passes, flags, a level or a runner that `wanted` leaves out match anything.
    """
    return any(
        wanted.passes in ((), x.passes)
        and wanted.flags in ((), x.flags)
        and wanted.level in (0, x.level)
        and wanted.entry in (None, x.entry or "main")
        and (not wanted.entry or wanted.environment == x.environment)
        for x in taken or [Pipeline()]
    )


def _wanted_by(commands: str) -> list[Pipeline]:
    """Returns the pipelines of some commands. Each one that has a runner names its entry."""
    return [
        replace(x.pipeline, entry=x.pipeline.entry or "main") if x.has_runner else x.pipeline
        for x in chains_in(commands)
    ]
