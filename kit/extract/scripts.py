"""Joins the blocks of a report that make up one TVM script."""

import ast
import builtins
import re
from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

from kit.backends.tvm.spelling import KNOWN_PACKAGES
from kit.extract.pieces import Ambiguous, Kind, Piece, parse_python

_PYTHON_FILE = re.compile(r"\b[A-Za-z_]\w{0,60}\.py\b", re.ASCII)


def only_defines(script: Piece) -> bool:
    """True if a script has nothing but imports and TVMScript, so that it takes no step."""
    tree = parse_python(script.text)
    for statement in tree.body if tree else []:
        decorators = [ast.unparse(x) for x in getattr(statement, "decorator_list", [])]
        is_tvmscript = any(re.match(r"(?:tvm\.script|[TRI])\.", x) for x in decorators)
        if not is_tvmscript and not isinstance(statement, ast.Import | ast.ImportFrom):
            return False
    return True


def with_imported_files(pieces: Sequence[Piece]) -> list[Piece]:
    """Returns the pieces, with the kind IMPORTED for each file that another one imports."""
    python = [x for x in pieces if x.kind in (Kind.PYTHON, Kind.MORE_PYTHON)]

    names = [file_name(piece) for piece in python]

    def importers(piece: Piece) -> list[Piece]:
        is_unique = names.count(file_name(piece)) == 1
        return [other for other in python if is_unique and _imports(other, piece)]

    # A file with a `__main__` block may be the very script that shows the bug.
    imported = [x for x in python if importers(x) and "__main__" not in x.text]
    kinds = {x.number: Kind.PYTHON for each in imported for x in importers(each)}
    kinds |= {x.number: Kind.IMPORTED for x in imported}
    return [replace(x, kind=kinds.get(x.number, x.kind)) for x in pieces]


def only_imported_by(program: Sequence[Piece], pieces: Sequence[Piece]) -> list[Piece]:
    """Returns the pieces, with the kind IMPORTED only for what the chosen program needs."""
    files = [piece for piece in pieces if piece.kind == Kind.IMPORTED]
    needed = list(program)
    for importer in needed:  # which grows
        needed += [file for file in files if file not in needed and _imports(importer, file)]
    unused = [file for file in files if file not in needed]
    return [replace(x, kind=Kind.PYTHON) if x in unused else x for x in pieces]


def _imports(script: Piece, file: Piece) -> bool:
    """True if a block imports another one, by the name that the report gives that."""
    name = file_name(file).removesuffix(".py")
    # A block that is called onnx.py quotes a part of TVM, and `import onnx` does not mean it.
    if not name or name in KNOWN_PACKAGES or script is file:
        return False
    return bool(re.search(rf"(?m)^\s*(?:from|import) +{name}\b(?!\.)", script.text))


def file_name(piece: Piece) -> str:
    """Returns the name that the line before a block, or its first comment, gives it, if any."""
    comments = re.findall(r"\A\s*#.*\.py\b", piece.text)
    names = set(_PYTHON_FILE.findall(" ".join(comments) or piece.lead))
    names -= {"program.py", "after.py"}  # the case's own
    return names.pop() if len(names) == 1 else ""


def whole_script(script: Piece, pieces: Sequence[Piece]) -> list[Piece]:
    """Returns a script with the earlier blocks whose names it needs.

    A script that only defines a module also gets the next block that uses the module.
    """
    python = [x for x in pieces if x.kind in (Kind.PYTHON, Kind.MORE_PYTHON)]
    parts = [script]
    if only_defines(script):
        later = [x for x in python if x.number > script.number and not only_defines(x)]
        parts += [x for x in later if _needs(x) & _binds(script)][:1]
        if len(parts) == 1:
            parts += [_as_function(x) for x in later if "sch" in _needs(x)][:1]
    for piece in reversed(python):
        lacking = set().union(*map(_needs, parts)) - set().union(*map(_binds, parts))
        if piece.number < parts[-1].number and lacking & _binds(piece):
            parts = sorted([piece, *parts], key=lambda x: x.number)
    taken = [part.number for part in parts]
    left_out = [x for x in pieces if x.number > taken[0] and x.number not in taken]
    _refuse_sequels(parts, list(filter(_is_python, left_out)))
    return parts


def _as_function(trace: Piece) -> Piece:
    """Returns calls of a schedule `sch` as the function that TVM prints for a trace."""
    return replace(trace, text=f"def apply_trace(sch):\n{indent(trace.text, '    ')}")


def _is_python(piece: Piece) -> bool:
    """True for a script, a part of one, or a fragment of one that leaves something out."""
    kinds = (Kind.PYTHON, Kind.MORE_PYTHON, Kind.FRAGMENT)
    return piece.kind in kinds and parse_python(piece.text) is not None


def _refuse_sequels(parts: Sequence[Piece], later: Sequence[Piece]) -> None:
    """Raises Ambiguous if a block after the first part of a script could be another part.

    It may hold the very steps that go wrong, or it may be a workaround.
    """
    bound = set().union(*map(_binds, parts))
    variables = set().union(*map(_assigns, parts))
    sequels = []
    for piece in later:
        needed = _needs(piece) - set(dir(builtins))
        goes_on = needed and (needed <= bound or needed & variables)
        if goes_on and not only_defines(piece):
            sequels.append(piece)
            bound |= _binds(piece)
    if sequels:
        alone = " ".join(f"--program {x.number}" for x in parts)
        numbers = sorted(x.number for x in (*parts, *sequels))
        together = " ".join(f"--program {number}" for number in numbers)
        raise Ambiguous(
            f"block {sequels[0].number} may continue the script; "
            f"choose with {together}, or with {alone} alone"
        )


def _binds(script: Piece) -> set[str]:
    """Returns every name that a script gives a value, at any depth."""
    names = set()
    for node in ast.walk(ast.parse(script.text)):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
    return names


def _assigns(script: Piece) -> set[str]:
    """Returns the variables that a script assigns at its top level."""
    statements = ast.parse(script.text).body
    targets = [x for each in statements if isinstance(each, ast.Assign) for x in each.targets]
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _needs(script: Piece) -> set[str]:
    """Returns the names that a script uses, and never gives a value."""
    nodes = ast.walk(ast.parse(script.text))
    return {node.id for node in nodes if isinstance(node, ast.Name)} - _binds(script)
