"""Finds the programs and the commands in a report's passages, by their text alone."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from textwrap import dedent

from kit.backends.mlir import dumps, functions, shell, tools
from kit.errors import KitError
from kit.extract.markup import Passage
from kit.model import notebook

# A line with which MLIR may begin at the top level: an alias, a module, a function or a global.
_MLIR_START = re.compile(
    r'\s*(?:[#!][\w.]+ *=|"?(?:builtin\.)?module\b *(?:[{@"]|attributes)|"func\.func"'
    r"|(?:func|[a-z_]+\.[a-z_.]+) [^@=%]*@|\{-#)"
)
_MODULE_START = re.compile(r'\s*"?(?:builtin\.)?module\b')
# A line that may stand between two of those, or continue one.
_MLIR_BETWEEN = re.compile(r"\s*(?://|$)|\s+\S|[{}>\])]|->|attributes\b")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?P<code>(?:[^`\n]|\n(?!\n))++)\1")
_ELLIPSIS = re.compile(r"…|\.\.\.(?!\))|\(\.\.\.\)(?! ->)")  # printf(ptr, ...) is real MLIR
_TVM_CODE = re.compile(r"^\s*(?:(?:import|from) tvm\b|@(?:tvm\.script|[TRI])\.\w+)", re.MULTILINE)
_HEADING = re.compile(  # in Markdown, in bold, or as a label
    r"^(?:#+ .*|\*\*.*\*\*:?|(?:Expected|Actual|Observed|After|Got|Output|Result)[\w ]{0,20}:?)$",
    re.MULTILINE,
)
_PYTHON_START = re.compile(r"^[ \t]*(?:import \w|from [\w.]+ import |@[\w.]+)", re.MULTILINE)
_MAGIC = re.compile(r"(?m)^[ \t]*(?:\w[\w, ]*= *)?(?:%%?|!)[a-z]\w*\b(?! *[=,:])")  # IPython's
_CALL_OF_METHOD = re.compile(r"(?m)^[ \t]*(?:%\w+ +)?((?:\w[\w, ]*= *)?\w+(?:\.\w+)+\(.*)")
MLIR_OPERATION = re.compile(r"\s*(?:%[\w$.:, %]+= *\S|(?:[a-z_]+\.[\w.]+|return|call) +[%@])")
# It may change a file, or do anything.
EDITING_COMMAND = re.compile(r"\s*(?:\S*\$ )?(?:(?:sed|awk|perl|patch|sh|bash) |\S+\.sh\b)")
# A module in quotes that a command is fed: `echo '…' | mlir-opt`, or `mlir-opt <<< '…'`.
_QUOTED = r"""(?P<module>'[^']*'|"(?:[^"\\]|\\.)*+")"""
_ECHOED = re.compile(rf"(?ms)^(?P<start>[^\n'\"|]*?)\becho +{_QUOTED}\s*\\?\s*\|")
_HERE_STRING = re.compile(rf"(?ms)^(?P<start>[^\n]*?)<<< *{_QUOTED}")
_TRACEBACK = re.compile(r'Traceback \(most|\bFile "')


class Kind(StrEnum):
    """What a piece of a report is, in the words that the user reads."""

    MLIR = "MLIR module"
    LOG = "log of MLIR dumps"
    PYTHON = "TVM script"
    MORE_PYTHON = "Python without TVM's imports"
    BROKEN_PYTHON = "Python that cannot run as it is"
    IMPORTED = "Python file that a script imports"
    COMMAND = "command"
    OUTPUT = "output of a command"
    FRAGMENT = "fragment"
    OTHER = "other text"


@dataclass(frozen=True)
class Piece:
    """A program, a command or the like. The user calls it a block, and chooses it by number."""

    kind: Kind
    text: str
    lead: str = ""  # the line of prose or the shell command just before it
    number: int = 0
    heading: str = ""  # of the section that it is in

    @property
    def label(self) -> str:
        """The line that stands for it in a list of blocks."""
        return f"block {self.number}, {self.kind}: {self.first_line}"

    @property
    def first_line(self) -> str:
        """Its start, short and safe to print. For a module, that is its first function."""
        lines = [line for line in self.text.split("\n") if line.strip()]
        if self.kind == Kind.COMMAND:
            lines = [self.text.replace("\\\n", " ")]
        telling = [line for line in lines if re.match(r"\s*(func\.func|def) .*[{:]\s*$", line)]
        line = printable((telling or lines)[0])
        return line if len(line) <= 70 else f"{line[:69]}…"


class Ambiguous(KitError):
    """The report does not settle a choice. The message says which flag does."""


def by_number(pieces: Sequence[Piece], number: int) -> Piece:
    """Returns the piece that the user calls by this number."""
    if not 1 <= number <= len(pieces):
        raise Ambiguous(f"there is no block {number}")
    return pieces[number - 1]


def printable(text: str) -> str:
    """Returns a stranger's text on one line, without anything that could steer a terminal."""
    return " ".join("".join(x if x.isprintable() else " " for x in text).split())


def find(passages: Sequence[Passage]) -> list[Piece]:
    """Returns the pieces in the order of the report, numbered from 1. A repeat counts once."""
    found: dict[str, Piece] = {}
    lead = ""
    heading = ""
    for passage in passages:
        own_pieces = list(_pieces_in(passage, lead))
        if passage.is_code and passage.text.strip() and not own_pieces:
            own_pieces = [Piece(Kind.OTHER, passage.text, lead)]
        elif stray := _stray_code(passage, own_pieces):
            own_pieces.append(Piece(Kind.OTHER, stray, lead))
        for piece in own_pieces:
            before = (
                "" if passage.is_code else passage.text.partition(piece.text.strip()[:20] or " ")[0]
            )
            own_heading = _last_heading(before, found) or heading
            found.setdefault(
                _identity(piece), replace(piece, number=len(found) + 1, heading=own_heading)
            )
        if not passage.is_code:
            heading = _last_heading(passage.text, found) or heading
        lead = "" if passage.is_code else passage.text.strip().rpartition("\n")[2]
    return list(found.values())


def _identity(piece: Piece) -> str:
    """Returns what a repeat of a piece shares with it. In Python, indentation has a meaning."""
    words = " ".join(piece.text.split())
    tree = parse_python(dedent(piece.text))
    return f"{words}\n{nesting(tree)}" if tree else words


def nesting(node: ast.AST) -> str:
    """Returns how the statements of some Python are nested, which is all that indentation says."""
    blocks = (getattr(node, name, None) for name in ("body", "handlers", "orelse", "finalbody"))
    inner = (" ".join(map(nesting, block)) for block in blocks if isinstance(block, list))
    return f"({'|'.join(inner)})"


def _stray_code(passage: Passage, own_pieces: Sequence[Piece]) -> str:
    """Returns the operations of MLIR and the editing commands that stand beside some pieces."""
    covered = "".join(piece.text for piece in own_pieces)
    lines = [x.strip() for x in passage.text.split("\n") if x.strip() not in covered]
    is_code = [MLIR_OPERATION.match, *([EDITING_COMMAND.match] if passage.is_code else [])]
    return "".join(f"{x}\n" for x in lines if any(test(x) for test in is_code))


def _last_heading(prose: str, found: Collection[str]) -> str:
    """Returns the last heading in some prose. One before all pieces may be the title, so not it."""
    headings = _HEADING.findall(prose) if found else []
    return str(headings[-1]) if headings else ""


def parse_python(text: str) -> ast.Module | None:
    """Returns the syntax tree of Python, or None if the text is something else."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _pieces_in(passage: Passage, lead: str) -> Iterator[Piece]:
    """Yields the pieces of one passage."""
    text = dedent(passage.text).strip("\n") + "\n"
    unprompted = []
    if passage.is_code and re.search(r"(?m)^>>> ", text) and not parse_python(text):
        # Of several lines that are pasted at once, only the first may have a prompt.
        unprompted = [x for x in re.findall(r"(?m)^\w.*\n", text) if _CALL_OF_METHOD.match(x)]
        text = _typed_at_prompts(text)
    if passage.is_code and (_TVM_CODE.search(text) or _CALL_OF_METHOD.search(text)):
        text = _without_magics(text)
    if dumps.is_log(text):
        yield Piece(Kind.LOG, text, lead)
        beside = _modules_and_commands(text.split("\n"), passage.is_code, lead)
        yield from (piece for piece in beside if piece.kind == Kind.COMMAND)
    elif _TVM_CODE.search(text) and passage.is_code:
        yield _python_piece(text, lead)
    elif _TVM_CODE.search(text):
        script, rest = _python_in_prose(text)
        yield _python_piece(script, lead)
        yield from _pieces_in(Passage(rest, is_code=False), lead)
    elif passage.is_code and _is_more_python(text):
        yield Piece(Kind.MORE_PYTHON, text, lead)
    elif passage.is_code:
        text = _HERE_STRING.sub(_module_first, _ECHOED.sub(_module_first, text))
        yield from _modules_and_commands(text.split("\n"), True, lead)
    else:
        yield from _modules_and_commands(_CODE_SPAN.sub(_unwrap, text).split("\n"), False, lead)
        yield from _more_python_in_prose(text)
    if unprompted:
        yield Piece(Kind.OTHER, "".join(unprompted))


def _module_first(fed: re.Match[str]) -> str:
    """Returns the module that a command is fed, and then the start of that command's line."""
    module = fed["module"][1:-1].replace('\\"', '"').strip("\n")
    return f"{module}\n{fed['start']}" if _MLIR_START.search(module) else fed[0]


def _typed_at_prompts(session: str) -> str:
    """Returns the code in a session of Python's prompt, without what it printed."""
    return "".join(re.findall(r"(?m)^(?:>>>|\.\.\.)(?: |$)(.*\n)", session))


def _unwrap(span: re.Match[str]) -> str:
    """Returns a command or a module that stands in backticks within prose on lines of its own."""
    code = span["code"].strip()
    is_command = _is_command(code) and " -" in code
    is_module = _MLIR_START.match(code) and "{" in code
    return f"\n{code}\n" if is_command or is_module else span[0]


def _without_magics(text: str) -> str:
    """Returns a notebook's cell as the notebook reader has it, if that loses no work."""
    if parse_python(text) or not _MAGIC.search(text):
        return text
    python = notebook.plain_python(text)
    return python if python and parse_python(python) else text


def _python_piece(text: str, lead: str) -> Piece:
    """Returns a script, or a fragment if it leaves something out or is only a quotation."""
    tree = parse_python(text)
    if tree:
        has_gap = any(map(_is_ellipsis, ast.walk(tree)))
        return Piece(Kind.FRAGMENT if has_gap else Kind.PYTHON, text, lead)
    is_meant_to_run = re.search(r"(?m)^\s*(?:import|from) tvm\b", text) or _MAGIC.search(text)
    is_broken = is_meant_to_run and not _TRACEBACK.search(text)
    return Piece(Kind.BROKEN_PYTHON if is_broken else Kind.FRAGMENT, text, lead)


def _is_ellipsis(node: ast.AST) -> bool:
    """True for a statement that is only `...`."""
    return isinstance(node, ast.Expr) and getattr(node.value, "value", None) is ...


def _is_more_python(text: str) -> bool:
    """True for Python that calls or defines something, as printed numbers do not."""
    tree = parse_python(text)
    statements = tree.body if tree else []
    if all(isinstance(statement, ast.Expr) for statement in statements):
        return bool(statements and re.search(r"^\w+(\.\w+)+\(", text, re.MULTILINE))
    return "(" in text or "import " in text


def _python_in_prose(text: str) -> tuple[str, str]:
    """Returns the paragraphs from the first import on, as far as they are Python, and the rest."""
    start = _PYTHON_START.search(text)
    paragraphs = text[start.start() if start else 0 :].split("\n\n")
    for count in range(min(len(paragraphs), 200), 0, -1):
        code = dedent("\n\n".join(paragraphs[:count])).rstrip() + "\n"
        is_greeting = re.fullmatch(r"[\w\s,-]*", paragraphs[count - 1])  # "Thanks," parses too
        if not is_greeting and parse_python(code):
            return code, "\n\n".join(paragraphs[count:])
    return text, ""


def _more_python_in_prose(text: str) -> Iterator[Piece]:
    """Yields each run of paragraphs that are Python, between the sentences of some prose.

    A paragraph in which only some lines are Python may be code that a mailer has wrapped.
    """
    paragraphs = text.split("\n\n")
    for is_python, run in groupby(paragraphs, lambda x: _is_more_python(dedent(x))):
        together = list(run)
        code = dedent("\n\n".join(together)).strip("\n") + "\n"
        if is_python and parse_python(code):
            yield Piece(Kind.MORE_PYTHON, code)
        elif not _TRACEBACK.search(code):
            for paragraph in together:
                if any(map(parse_python, _CALL_OF_METHOD.findall(paragraph))):
                    yield Piece(Kind.BROKEN_PYTHON, dedent(paragraph).strip("\n") + "\n")


def _modules_and_commands(lines: list[str], is_code: bool, lead: str) -> Iterator[Piece]:
    """Yields the modules and commands among some lines, such as those of a terminal session."""
    comments: list[str] = []  # those just before a module belong to it, such as RUN lines
    follows_command = False
    position = 0
    while position < len(lines):
        line = lines[position]
        end = position + 1
        if _MLIR_START.match(line):
            end = _end_of_module(lines, position)
            text = dedent("\n".join([*comments, *lines[position:end]])) + "\n"
            yield from _commands_in_comments(comments)
            yield Piece(_kind_of_module(text, follows_command), text, lead)
            comments = []
        elif line.lstrip().startswith("//") or (comments and not line.strip()):
            comments.append(line)
        elif _is_command(line):
            end = _end_of_command(lines, position)
            yield Piece(Kind.COMMAND, "\n".join(lines[position:end]).strip(), lead)
            # Only in a terminal session is the text after a command surely what it printed.
            is_session = is_code and shell.without_prompt(line) != line
            follows_command = is_session and "<<" not in line  # a here-document is its input
        elif line.strip():
            lead = line
            ends_output = shell.without_prompt(line) != line or re.search(r"\.mlir:?\s*$", line)
            follows_command = follows_command and not ends_output
        position = end
    if any("RUN:" in comment for comment in comments):
        yield Piece(Kind.COMMAND, "\n".join(comments), lead)
    else:
        yield from _commands_in_comments(comments)


def _commands_in_comments(comments: list[str]) -> Iterator[Piece]:
    """Yields commands such as `// mlir-opt -cse a.mlir`. RUN lines stay with their module."""
    if not any("RUN:" in comment for comment in comments):
        lines = [comment.lstrip().removeprefix("//").strip() for comment in comments]
        for position, line in enumerate(lines):
            continues = position and lines[position - 1].endswith(("\\", "|"))
            if _is_command(line) and not continues:
                end = _end_of_command(lines, position)
                yield Piece(Kind.COMMAND, "\n".join(lines[position:end]))


def _end_of_module(lines: list[str], start: int) -> int:
    """Returns the position after the last line of the MLIR that begins at `start`.

    A second `module` begins another file, unless it is a transform script or a part of a test.
    """
    depth = 0
    end = start + 1
    is_in_module = False
    after_module = None
    for position in range(start, len(lines)):
        line = lines[position]
        starts = _MLIR_START.match(line)
        if depth <= 0 and not starts and (not _MLIR_BETWEEN.match(line) or _is_command(line)):
            break
        if depth <= 0 and _MODULE_START.match(line):
            between = "".join(lines[after_module : position + 1])
            if after_module and not re.search(r"// -----|transform\.with_named_sequence", between):
                return after_module
            is_in_module = True
        code = re.sub(f"{functions.STRING}|//.*", "", line)
        was_inside = depth > 0
        depth += sum(map(code.count, "({[")) - sum(map(code.count, ")}]"))
        if starts or was_inside or depth > 0 or "RUN:" in line:
            end = position + 1
        if is_in_module and depth <= 0:
            is_in_module = False
            after_module = end
    return end


def _kind_of_module(text: str, follows_command: bool) -> Kind:
    """Returns whether MLIR is a whole module, a fragment, or what a command printed."""
    code = re.sub(f"{functions.STRING}|//.*", "", text)
    has_body = functions.definitions(text) or '"func.return"' in text
    is_whole = has_body and code.count("{") == code.count("}")
    if not is_whole or _ELLIPSIS.search(code):
        return Kind.FRAGMENT
    return Kind.OUTPUT if follows_command else Kind.MLIR


def _is_command(line: str) -> bool:
    """True if a line calls a compiler or a runner, other than to ask for its version."""
    if re.search(r" --?(?:version|help)\b", line):
        return False
    for part in re.split(r"\||&&|;", shell.without_prompt(line)):
        if tools.names_compiler(part.split()):
            return True
    return False


def _end_of_command(lines: list[str], start: int) -> int:
    """Returns the position after the last line of the command that begins at `start`."""
    end = start + 1
    while end < len(lines):
        text = "\n".join(lines[start:end]).rstrip()
        is_open = text.endswith(("\\", "|", "&&")) or text.count("(") > text.count(")")
        goes_on = re.match(r"\s*(?:--?[a-zA-Z][\w-]*(?:[=\s]|$)|\|)", lines[end])
        if not (is_open or goes_on) or not lines[end].strip():
            break
        end += 1
    return end
