"""Chooses the program, and its command or the program made of it, among a report's pieces.

The report's words may decide what is taken. They never show that the rest is harmless.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kit.backends.mlir import functions, pipeline
from kit.errors import KitError
from kit.extract import printed, release
from kit.extract.commands import (
    command_and_its_sequel,
    flags_in_prose,
    longest,
    own_steps,
    run_lines_by_name,
)
from kit.extract.markup import Report
from kit.extract.pieces import Ambiguous, Kind, Piece, by_number
from kit.extract.scripts import only_defines, whole_script
from kit.words import listed

_SAYS_RESULT = re.compile(
    r"\b(after|outputs?|results?|actual|got|gives?|produce[sd]?|becomes?|generate[sd]|into"
    r"|gets?|prints?|yields?|emits?|obtain(?:ed)?"
    r"|(?:transform|lower|convert|fold|optimi[sz]|rewritt)(?:ed|en))\b",
    re.IGNORECASE,
)
_FILLERS = "the|this|these|a|an|following|below|is|as|follows|like|me|us|in|to|IR|MLIR|code|module"
# A result is the last thing that the sentence names, or the first, or it comes "after" something.
_INTRODUCES_RESULT = re.compile(
    rf"{_SAYS_RESULT.pattern}(?:\W+(?:{_FILLERS}|wrong|incorrect))*\W*$"
    r"|^\W*(?:the |actual )*(?:output|result\w*)\b(?!.*\b(?:for|with|on)\W*$)|\bafter\b",
    re.IGNORECASE,
)
_LABEL_WORDS = 4  # a line with no more is a label, and no sentence
_LABELS_RESULT = re.compile(r"\W*(?:actual )?(?:outputs?|results?)(?: IR)?\W*", re.IGNORECASE)
_LABELS_NO_INPUT = re.compile(
    r"\W*(?:the )?(?:(?:actual|expected|observed|wrong|outputs?|results?|after|got)\b\W*)+"
    r"(?:(?:IR|MLIR|is)\b\W*)*",
    re.IGNORECASE,
)
# After "after", a verb that is not among these says what a person did, as in "after switching to".
_COMPILING = (
    "runn|apply|call|execut|build|compil|lower|optimi[sz]|transform|schedul|convert|canonicaliz"
    "|til|unroll|inlin|vectoriz|fus|fold|bufferiz|splitt|reorder"
)
_SAYS_BY_HAND = re.compile(
    r"\b(?:reduc(?:ed|ing)|minimi[sz]\w+|shrink\w*|by hand|manually"
    rf"|after (?:(?!(?:{_COMPILING})ing)\w+ing|(?:I|we) (?!r[au]n\b|{_COMPILING})\w+))\b",
    re.IGNORECASE,
)
_STARTS_WITH_RESULT = re.compile(r"\W*(?:the |IR )*(?:after|outputs?|results?|actual|got)\b", re.I)
_ENDS_IN_COMPILED = re.compile(
    r"\b(?:produce[sd]?|becomes?|generate[sd]|emits?|into|outputs?"
    r"|(?:transform|lower|convert|fold|optimi[sz]|rewritt)(?:ed|en))\b"
    rf"(?:\W+(?:{_FILLERS}))*\W*$",
    re.IGNORECASE,
)
_SAYS_WISH = re.compile(r"\b(expect\w*|should|correct)\b", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w.-]+\.mlir\b")
_WRITTEN = re.compile(rf"(?:-o|>)\s*(?:\S*/)?({_FILE_NAME.pattern})")
_PROGRAMS = (Kind.MLIR, Kind.PYTHON, Kind.LOG)
_PYTHON = (Kind.PYTHON, Kind.MORE_PYTHON, Kind.BROKEN_PYTHON, Kind.IMPORTED)


@dataclass(frozen=True)
class Wishes:
    """What the user chose, by the numbers of blocks."""

    program: Sequence[int] = ()  # several are joined
    after: int | None = None
    command: int | None = None
    passes: str | None = None

    @property
    def has_passes(self) -> bool:
        """Whether the user has chosen the passes, by a command's number or as text."""
        return self.command is not None or self.passes is not None


@dataclass(frozen=True)
class Choice:
    """What goes into the case."""

    program: Sequence[Piece]
    after: Piece | None = None
    passes: str | None = None  # None if the program has its own steps
    passes_from: str = ""  # where they were found
    command_blocks: frozenset[int] = frozenset()  # the numbers of the commands that they are from
    release: str | None = None  # of MLIR

    @property
    def is_python(self) -> bool:
        """Whether the program is a script, and not MLIR."""
        return any(x.kind in _PYTHON for x in self.program)


def choose(report: Report, pieces: Sequence[Piece], wishes: Wishes) -> Choice:
    """Returns what to take. Raises Ambiguous if the kit would have to guess."""
    choice = _choose(report, pieces, wishes)
    broken = [piece for piece in pieces if piece.kind == Kind.BROKEN_PYTHON]
    if broken and choice.is_python and not wishes.program:
        flags = " ".join(f"--program {piece.number}" for piece in choice.program)
        raise Ambiguous(
            f"block {broken[0].number} may belong to the script, but it is not plain Python; "
            f"mend it in the report, or take the program as it is with {flags}"
        )
    return choice if choice.is_python else replace(choice, release=release.likeliest(report))


def is_output(piece: Piece) -> bool:
    """True if a piece raises no doubt: it seems to be an output, or is a module of MLIR."""
    if piece.kind in (Kind.OUTPUT, Kind.LOG, Kind.MLIR):  # `_program` asks about modules
        return True
    if re.search(r"(?m)^# from tvm\.script import|\b(?:error|note|warning): ", piece.text):
        return True
    return bool(_SAYS_RESULT.search(piece.lead)) or _is_wished_for(piece)


def _choose(report: Report, pieces: Sequence[Piece], wishes: Wishes) -> Choice:
    """Returns the program, with its steps or its result."""
    program = [by_number(pieces, number) for number in wishes.program]
    after = by_number(pieces, wishes.after) if wishes.after is not None else None
    if any(piece.kind == Kind.COMMAND for piece in filter(None, [*program, after])):
        raise Ambiguous("a command is no program; choose it with --command N")
    if not program:
        program = _program([piece for piece in pieces if piece is not after], wishes)
    choice = Choice(program, after)
    has_steps = wishes.passes is not None or wishes.command is not None
    if has_steps and (after or choice.is_python):
        raise KitError("--command and --passes are only for one MLIR module, with no --after")
    if after or program[0].kind == Kind.LOG:
        return choice
    if not choice.is_python:
        return _with_passes(choice, report, pieces, wishes)
    if all(map(only_defines, program)):
        return replace(choice, after=_result_of(program[0], pieces))
    return choice


def _program(pieces: Sequence[Piece], wishes: Wishes) -> list[Piece]:
    """Returns the one program, which may be a script in several blocks."""
    programs = [piece for piece in pieces if piece.kind in _PROGRAMS]
    if not programs:
        raise Ambiguous("it has no whole MLIR module or TVM script; --program N takes any block")
    scripts = [x for x in programs if x.kind == Kind.PYTHON and not only_defines(x)]
    commands = [piece for piece in pieces if piece.kind == Kind.COMMAND]
    if wishes.command is not None:
        commands = [piece for piece in commands if piece.number == wishes.command]
    named = [x for x in programs if any(_is_input_of(x, command) for command in commands)]
    modules = [x for x in programs if x.kind == Kind.MLIR and commands]
    if named and wishes.command is None:  # the command may be meant for each module in turn
        named += [x for x in modules if x not in named and not _is_explained(x, named[0], commands)]
        named.sort(key=lambda x: x.number)
    candidates = named or scripts or modules or programs
    first, *others = candidates
    # Two scripts are two programs, but a later module may be what a command made of the first.
    is_settled = not named and not scripts and all(_is_made_of(x, first, commands) for x in others)
    if others and not is_settled:
        numbers = listed([str(x.number) for x in candidates])
        raise Ambiguous(f"blocks {numbers} may each be the program; choose with --program N")
    if not named and not scripts and _may_be_output(first, commands):
        raise Ambiguous(
            f"block {first.number} may be what the compiler made, and not its input; "
            f"if it is the input, choose it with --program {first.number}"
        )
    return whole_script(first, pieces) if first.kind == Kind.PYTHON else [first]


def _is_explained(module: Piece, program: Piece, commands: Sequence[Piece]) -> bool:
    """True if a module beside the program is a file that a command writes, or another result."""
    written = {name for command in commands for name in _WRITTEN.findall(command.text)}
    is_written = written & set(_FILE_NAME.findall(module.lead))
    return bool(is_written) or _is_made_of(module, program, commands)


def _may_be_output(program: Piece, commands: Sequence[Piece]) -> bool:
    """True if the line before a program is a label for a result, or brings a command's result."""
    if program.kind == Kind.LOG:
        return False
    if _LABELS_NO_INPUT.fullmatch(program.lead):
        return True
    follows_command = any(command.number < program.number for command in commands)
    is_introduced = _INTRODUCES_RESULT.search(program.lead.rpartition(". ")[2])
    return follows_command and bool(is_introduced) and printed.is_mlir(program.text)


def _is_input_of(program: Piece, command: Piece) -> bool:
    """True if the line before a program names a file that the command reads."""
    names = _FILE_NAME.findall(program.lead)
    read = set(_FILE_NAME.findall(command.text)) - set(_WRITTEN.findall(command.text))
    is_made_of_it = "-opt" in program.lead or _SAYS_RESULT.search(program.lead)
    return len(set(names)) == 1 and names[0] in read and not is_made_of_it


def _is_made_of(later: Piece, first: Piece, commands: Sequence[Piece]) -> bool:
    """True if a later program seems to be what the compiler makes of the first, or should make."""
    if later.kind == first.kind and _LABELS_RESULT.fullmatch(later.lead):
        return True
    if later.kind != first.kind or not _function_names(later) & _function_names(first):
        return False
    is_printed = commands and printed.is_mlir(later.text) and not printed.is_mlir(first.text)
    if is_printed or _is_wished_for(later):
        return True
    sentence = later.lead.rpartition(". ")[2]
    earlier = [command for command in commands if command.number < later.number]
    if earlier and earlier[-1].number == later.number - 1 and later.lead in ("", earlier[-1].lead):
        return True
    if commands and not _INTRODUCES_RESULT.search(sentence):
        return False
    # Before any command, a whole sentence with "result" in it may as well bring a second input.
    is_label = len(later.lead.split()) <= _LABEL_WORDS or re.search(
        r"(?i)\b(after|into|to)\b", later.lead
    )
    return bool(_SAYS_RESULT.search(later.lead) and (earlier or not commands or is_label))


def _is_wished_for(piece: Piece) -> bool:
    """True if the line before a piece, or its heading, calls it what should have come out."""
    is_under_wish = _SAYS_WISH.search(piece.heading) and "actual" not in piece.heading.lower()
    return bool(_SAYS_WISH.search(piece.lead) or is_under_wish)


def _function_names(program: Piece) -> set[str]:
    """Returns the names of the functions that a module or a script defines."""
    if program.kind == Kind.PYTHON:
        return {"a function"}  # before and after, TVMScript is often given different names
    return set(functions.definitions(program.text))


def _result_of(program: Piece, pieces: Sequence[Piece]) -> Piece | None:
    """Returns what the report says that the compiler made of a program, if it shows that."""
    later = [x for x in pieces[program.number :] if _function_names(x) & _function_names(program)]
    results = [
        piece
        for piece in later
        if piece.kind == Kind.OUTPUT or (piece.kind == program.kind and _is_called_result(piece))
    ]
    if len(results) > 1:
        numbers = listed([str(x.number) for x in results])
        raise Ambiguous(f"blocks {numbers} may each be the result; choose with --after N")
    return results[0] if results else None


def _is_called_result(piece: Piece) -> bool:
    """True if the line before a piece calls it what came out, and not what should have."""
    if not _SAYS_RESULT.search(piece.lead) or _is_wished_for(piece):
        return False
    if printed.is_mlir(piece.text) or printed.is_tvmscript(piece.text):
        return True
    # What a person wrote may as well be a second input, so a word such as "prints" is not enough.
    is_label = len(piece.lead.split()) <= _LABEL_WORDS and _STARTS_WITH_RESULT.match(piece.lead)
    is_plain = is_label or re.match(r"(?i)\W*(?:IR )?after\b", piece.lead)
    says_so = is_plain or _ENDS_IN_COMPILED.search(piece.lead)
    return bool(says_so) and not _SAYS_BY_HAND.search(piece.lead)


def _with_passes(choice: Choice, report: Report, pieces: Sequence[Piece], wishes: Wishes) -> Choice:
    """Completes the choice of an MLIR module with its steps, from the best source for them."""
    if wishes.passes is not None:
        return replace(choice, passes=pipeline.parse(wishes.passes).text, passes_from="--passes")
    program = choice.program[0]
    commands = [piece for piece in pieces if piece.kind == Kind.COMMAND]
    if wishes.command is not None and by_number(pieces, wishes.command) not in commands:
        raise Ambiguous(f"block {wishes.command} is no command")
    try:
        command = longest(commands, wishes.command, pieces)
        chains = [command] if command else run_lines_by_name(program, pieces)
        steps = "" if chains else own_steps(program)
    except Ambiguous:
        raise
    except KitError as error:  # the kit cannot run the command, but its result may be there
        if wishes.command is None and (after := _result_of(program, pieces)):
            return replace(choice, after=after)
        raise Ambiguous(f"{error}; or choose with --command N or --passes TEXT") from None
    if chains:
        first = chains[0]
        taken = command_and_its_sequel(commands, first.start)
        return replace(
            choice,
            passes="\n".join(chain.pipeline.text for chain in chains),
            passes_from=f"block {first.start}",
            command_blocks=frozenset(x.number for x in taken),
        )
    if steps:
        return choice
    if after := _result_of(program, pieces):
        return replace(choice, after=after)
    if flags := flags_in_prose(report):
        return replace(choice, passes=pipeline.parse(flags).text, passes_from="the report's words")
    raise Ambiguous("it has no mlir-opt command with a pass; give the passes with --passes TEXT")
