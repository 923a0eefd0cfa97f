"""Reads a Jupyter notebook as one script."""

import ast
import json
import re
import shlex
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from kit.errors import KitError
from kit.model.script import LARGEST_FILE, Script

_LARGEST_NOTEBOOK = 200_000_000  # bytes, most of which are the saved outputs
# A magic that only wraps Python code, with its options.
_TIMER = re.compile(r"%%capture\b.*|%%?(?:time|timeit|prun)\b(?:\s+-[nrp]\s*\d+|\s+-\w\b)*\s*")
# What only installs, fetches or shows something. Any other command may do the notebook's work.
_HARMLESS = re.compile(
    r"%%(?:markdown|html|latex|svg|bash|sh)$"
    r"|%(?:matplotlib|(?:re)?load_ext|autoreload|config|whos?|pinfo2?|psearch)\b"
    r"|[!%]?\s*(?:sudo )?(?:(?:python[\d.]* -m |uv )?pip3?|apt|apt-get|wget|curl"
    r"|(?:conda|mamba)(?! +run)|git(?! +(?:bisect|apply|am|submodule foreach))"
    r"|ls|pwd|cat|echo|which|uname|lscpu|nvidia-smi|grep|head|tail|wc|\S+ (?:--version|-V))(?:\s|$)"
)
# In a cell of one line, IPython takes a magic without its `%`.
_BARE_MAGIC = re.compile(
    r"(?:pip|conda|mamba|uv|ls|cat|cd|env|run|load_ext|matplotlib) +[\w./~-].*"
)
_PRELUDE = "display = print  # IPython has it built in\n"
_MAGIC_PREFIXES = {"run_line_magic": "%", "magic": "%", "run_cell_magic": "%%"}
_DISCARDED_OUTPUT = re.compile(r"[\d&]?>>?\s*(?:/dev/null|&\d)")


@dataclass(frozen=True)
class _Cell:
    """A code cell."""

    lines: list[str]  # as it was written, each with its line end
    python: str  # with as many lines
    commands: list[str]  # the magics and shell commands that are left out, and may do work


def read(path: Path) -> Script:
    """Returns the script that a notebook's code cells make, in order.

    Line numbers count through those cells. Shell commands and magics are not run.
    """
    if path.stat().st_size > _LARGEST_NOTEBOOK:
        raise KitError(f"{path} is over the limit of 200 MB for a notebook; clear its outputs")
    try:
        cells = json.loads(path.read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        converted = _with_file_run([_read_cell(source) for source in sources if source.strip()])
        text = "".join(cell.python for cell in converted)
        size = len(text.encode())
    except (ValueError, LookupError, TypeError, RuntimeError, SyntaxError):
        raise KitError(f"{path} is not a notebook of format 4, or it is damaged") from None
    left_out = tuple(command for cell in converted for command in cell.commands)
    if left_out and not text.strip():
        raise KitError(f"{path} has no Python code, and the kit does not run `{left_out[0]}`")
    if not text.strip():
        raise KitError(f"{path} has no code cells")
    if size > LARGEST_FILE:
        raise KitError(f"the code in {path} is over the limit of 5 MB")
    return Script(str(path), text, prelude=_PRELUDE, left_out=left_out)


def is_exported(text: str) -> bool:
    """Whether a script was exported from a notebook, so that its magics are calls of IPython."""
    return bool(re.search(r"(?m)^get_ipython\(\)\.|^# In\[[ \d]*\]:$", text))


def read_exported(path: Path, text: str) -> Script:
    """Returns an exported notebook as a script. Its magics are treated as in the notebook."""
    lines = [_without_command(line + "\n") for line in text.removesuffix("\n").split("\n")]
    python = "".join(python for python, _ in lines)
    left_out = _doing_work([command for _, command in lines])
    return Script(str(path), python, prelude=_PRELUDE, left_out=tuple(left_out))


def plain_python(source: str) -> str | None:
    """Returns a cell without its magics, or None if one may do work or cannot be read."""
    try:
        cell = _read_cell(source)
    except (ValueError, LookupError, TypeError, RuntimeError, SyntaxError):
        return None
    return None if cell.commands else cell.python


def _read_cell(source: str) -> _Cell:
    """Splits a cell into its Python and its commands. IPython itself finds the commands."""
    from IPython.core.inputtransformer2 import TransformerManager  # it is slow to import

    manager: Any = TransformerManager()  # type: ignore[no-untyped-call]
    written = [x + "\n" for x in re.split(r"\r\n?|\n", source.removesuffix("\n"))]
    lines = written
    if _BARE_MAGIC.fullmatch(source.strip()) and not _is_python(source):
        return _Cell(written, "\n" * len(written), _doing_work([f"%{source.strip()}"]))
    is_timed = False
    while True:
        for clean in manager.cleanup_transforms:
            lines = clean(lines)
        if not (lines and lines[0].startswith("%%") and (timer := _TIMER.match(lines[0].rstrip()))):
            break
        is_timed |= timer[0].startswith("%%timeit")
        lines = [lines[0].rstrip()[timer.end() :] + "\n", *lines[1:]]
    if lines and lines[0].startswith("%%"):
        commands = [lines[0]]
        if re.match(r"%%(?:bash|sh)\b", lines[0]):
            commands += "".join(lines[1:]).replace("\\\n", " ").splitlines()
        return _Cell(written, "\n" * len(written), _doing_work(commands))

    commands = []
    lines = ["\n"] * (len(written) - len(lines)) + lines
    while True:
        has_changed, changed = manager.do_one_token_transform(lines)
        if not has_changed:
            python = (
                _in_own_scope("".join(lines)) + "\n" * len(lines) if is_timed else "".join(lines)
            )
            return _Cell(written, python, _doing_work(commands))
        position = next(k for k, line in enumerate(changed) if line != lines[k])
        python, command = _without_command(changed[position])
        commands.append(command)
        changed[position : position + 1] = [python] + ["\n"] * (len(lines) - len(changed))
        lines = changed


def _is_python(source: str) -> bool:
    try:
        ast.parse(source.strip())
    except SyntaxError:
        return False
    return True


def _without_command(line: str) -> tuple[str, str]:
    """Returns plain Python for a line that IPython has rewritten, and the command that it had."""
    call = re.fullmatch(r"(\s*)(.*?)get_ipython\(\)\.(\w+)\((.+)\)\n", line)
    if not call:
        return line, ""
    indent, assignment, method, arguments = call.groups()
    try:
        words = " ".join(ast.literal_eval(f"[{arguments}]"))
    except (ValueError, TypeError, SyntaxError):  # a person has written this call
        return line, ""
    command = _MAGIC_PREFIXES.get(method, "!") + words
    timer = None if command.startswith("%%") else _TIMER.match(command)
    if not timer:
        # A variable must not keep an older value in the place of the command's output.
        python = f"{assignment}None; del {assignment.rstrip(' =')}" if assignment else "pass"
        return f"{indent}{python}\n", command
    code = command[timer.end() :] or "None"
    if command.startswith("%timeit"):
        code = _in_own_scope(code)
    gives_measurement = assignment and not command.startswith("%time ")
    return f"{indent}{assignment}{code}\n", assignment + command if gives_measurement else ""


def _in_own_scope(code: str) -> str:
    """Returns an expression that runs code once, and forgets its variables as `%timeit` does."""
    return f"exec({code!r}, globals() | locals())"


def _doing_work(commands: list[str]) -> list[str]:
    return [command.strip() for command in commands if may_do_work(command)]


def may_do_work(command: str) -> bool:
    """Whether a command writes a file, or some part of it is not known to be harmless."""
    if re.search(r"\$\(|`", command):  # it may hold another command, even within quotes
        return True
    lexer = shlex.shlex(_DISCARDED_OUTPUT.sub("", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        runs = [list(run) for _, run in groupby(lexer, lambda x: x in ("&&", "||", "|", ";", "&"))]
    except ValueError:  # a quote is not closed
        return True
    parts = [words for words in runs if words[0].strip("&|;")]
    has_other_operator = any(re.fullmatch(r"[<>()&|;]+", word) for words in parts for word in words)
    return has_other_operator or not all(_HARMLESS.match(" ".join(words)) for words in parts)


def _with_file_run(cells: list[_Cell]) -> list[_Cell]:
    """Returns the cells with a file's text as Python, if they only write that file and run it.

    Beside other code it would share its variables and its process, which it does not in IPython.
    """
    commands = "\n".join(command for cell in cells for command in cell.commands)
    pattern = r"%%(?:writefile|file) +(\S+\.py)\n(?:%run|! *python[\d.]*) +(?:\./)?\1"
    has_code = any(re.sub(r"#.*|\bpass\b|\s", "", cell.python) for cell in cells)
    if has_code or not re.fullmatch(pattern, commands):
        return cells
    writer = next(cell for cell in cells if cell.commands)
    start = next(k for k, line in enumerate(writer.lines, 1) if line.strip())
    text = "\n" * start + "".join(writer.lines[start:])
    return [_Cell(x.lines, text if x is writer else "\n" * len(x.lines), []) for x in cells]
