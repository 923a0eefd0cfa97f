"""Finds where a script asks which TVM it has, with `try` or `hasattr`.

A script that is ready for today's TVM gets the true answer. Any other is told that a renamed thing
is there, since the kit rewrites the code that uses it.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from kit.backends.tvm import renames
from kit.backends.tvm.edits import WHOLE, Edit
from kit.backends.tvm.imports import Imports, dotted, dotted_names, every_node, imported

_IS_MISSING = re.compile(r"\b(?:Import|ModuleNotFound|Attribute)Error\b")
_LEAVES = re.compile(r"raise\b|[\w.]*(?:exit|quit|skip)\(")
_REPORTS = re.compile(r"print|str|repr|(?:log\w*|warnings|traceback)\.\w+")


def nodes(tree: ast.Module, imports: Imports) -> Iterator[ast.AST]:
    """Yields all that is in the body of a probe, and the imports that it falls back on."""
    for node in _tries(tree):
        asks_for_removed = any(map(_is_removed, _names(node.body, imports)))
        if asks_for_removed or _knows_today(node.body, node.handlers, imports):
            yield from _inside(node.body)
            yield from filter(_is_import, _inside(node.handlers))


def edits(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields `True` for each `hasattr` of a renamed thing, unless a branch has today's name."""
    answered: set[ast.AST] = set()
    for node in every_node(tree):  # a branch comes before its test
        match node:
            case ast.If(test) | ast.IfExp(test):
                body = node.body if isinstance(node, ast.If) else [node.body]
                other = node.orelse if isinstance(node, ast.If) else [node.orelse]
                if _has_new_name(body, other, imports) or _has_new_name(other, body, imports):
                    answered.update(ast.walk(test))
            case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(member))]):
                old = imports.full_name(f"{dotted(owner)}.{member}")
                unmoved = f"{imports.current_name(owner)}.{member}"
                has_moved = _is_renamed(old) and renames.current_name(old) != unmoved
                if has_moved and node not in answered:
                    yield Edit(node, ast.unparse(node), "True", "True", part=WHOLE)


def open_lines(tree: ast.Module, imports: Imports) -> list[int]:
    """Returns the lines of the questions where either answer may skip the work that was meant."""
    lines = [edit.node.lineno for edit in edits(tree, imports)]
    for question in every_node(tree):
        match question:  # a computed name cannot be renamed
            case ast.Call(ast.Name("hasattr"), [owner, name]) | ast.Call(
                ast.Name("getattr"), [owner, name, _]
            ) if not isinstance(name, ast.Constant):
                if _is_renamed(imports.full_name(dotted(owner))):
                    lines.append(question.lineno)
    for node in _tries(tree):
        names = _names(node.body, imports)
        if not any(map(_is_renamed, names)) or _knows_today(node.body, node.handlers, imports):
            continue
        fallback = _names(node.handlers, imports)
        tries_again = fallback and fallback <= names
        has_other_way = not _does_work(node.body) or _does_work(node.handlers)
        if any(map(_is_removed, names)) or (has_other_way and not tries_again):
            lines.append(node.lineno)
    return sorted(lines)


def _tries(tree: ast.Module) -> Iterator[ast.Try]:
    """Yields each `try` that has a fallback."""
    for node in every_node(tree):
        if isinstance(node, ast.Try) and any(_is_fallback(x, node.body) for x in node.handlers):
            yield node


def _knows_today(body: Sequence[ast.AST], handlers: Sequence[ast.AST], imports: Imports) -> bool:
    """Whether a `try` falls back on today's spelling, or from it on an older one."""
    if any(map(_is_renamed, _names(body, imports))):
        return _has_new_name(body, handlers, imports)
    return any(_is_renamed(x) or _is_removed(x) for x in _names(handlers, imports))


def _has_new_name(old: Sequence[ast.AST], new: Sequence[ast.AST], imports: Imports) -> bool:
    """Whether some code has only today's spellings, and among them that of a name in `old`."""
    offered = _names(new, imports)
    if any(map(_is_renamed, offered)):
        return False
    old_names = _names(old, imports)
    wanted = {_package(renames.current_name(x)) for x in old_names if _is_renamed(x)}
    return bool(wanted & set(map(_package, offered - old_names)))


def _package(name: str) -> str:
    """Returns the first two parts of a name. The two heirs of `tvm.tir` count as one."""
    return ".".join(name.replace("tvm.s_tir", "tvm.tirx").split(".")[:2])


def _names(roots: Sequence[ast.AST], imports: Imports) -> set[str]:
    """Returns the full names of what some code imports or uses of TVM, as it spells them."""
    names = {imports.full_name(written) for x in roots for _, written in dotted_names(x)}
    for node in _inside(roots):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names.update(imported(node, alias) for alias in node.names)
    return {name for name in names if name.startswith(("tvm.", "tvm_ffi"))}


def _is_renamed(name: str) -> bool:
    return renames.current_name(name) != name and not _is_removed(name)


def _is_removed(name: str) -> bool:
    return bool(renames.removed(renames.current_name(name)))


def _is_fallback(handler: ast.ExceptHandler, body: list[ast.stmt]) -> bool:
    """Whether a handler goes on in another way if the body names something that is missing.

    It does not if the body makes real calls and the handler offers no alternative. Left in its
    old spelling, that body would fail, and its work would be skipped.
    """
    if _LEAVES.match(ast.unparse(handler.body[-1])):
        return False
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    if not _does_work(body):
        return bool(_IS_MISSING.search(caught)) or "Exception" in caught
    has_other_way = _does_work(handler.body) or any(map(_is_import, handler.body))
    return has_other_way and bool(_IS_MISSING.search(caught))


def _does_work(statements: Sequence[ast.AST]) -> bool:
    calls = (ast.unparse(x.func) for x in _inside(statements) if isinstance(x, ast.Call))
    return not all(map(_REPORTS.fullmatch, calls))


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _inside(roots: Sequence[ast.AST]) -> Iterator[ast.AST]:
    return (node for root in roots for node in ast.walk(root))
