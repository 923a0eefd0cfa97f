"""Rewrites a script for an older TVM in today's spelling, in memory.

The syntax tree says what to change, and the change is made in the text, since TVMScript parses the
text of a function. Every line keeps its number. Importing this module does not import TVM.
"""

import ast
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kit.backends.tvm import default_schedules, probes, renames
from kit.backends.tvm.edits import WHOLE, Edit, applied
from kit.backends.tvm.imports import (
    TVMSCRIPT,
    Imports,
    dotted,
    dotted_names,
    every_node,
    imported,
    left_out,
)
from kit.errors import KitError
from kit.model.script import Script

_OLD_VIEWS = (f"{TVMSCRIPT}.Buffer", f"{TVMSCRIPT}.buffer_decl")
_LEFT_OUT = "nothing"  # as the new spelling in a note
# Each of these takes the place of tvm.lower, so that its arguments are still evaluated.
_IDENTITY = "(lambda mod, *args, **keywords: mod)"
_ANYTHING = "__kit_anything__"  # where the result is only printed; no quotes, for an f-string
# These chose the machines on which TVM's own tests ran.
_TEST_DECORATORS = re.compile(r"tvm\.testing\.(requires_\w+|uses_gpu|\w+_targets)")
# If a script imports only these, an old name such as `.asnumpy` can only be TVM's.
KNOWN_PACKAGES = {"tvm", "tvm_ffi", "numpy", "onnx", "pytest", "torch", *sys.stdlib_module_names}
_SCALAR_TYPE = re.compile(rf"{re.escape(TVMSCRIPT)}\.(?:(?:u?int|b?float)\d+(?:x\d+)?|bool)")


def modernised(script: Script) -> tuple[Script, dict[str, str]]:
    """Returns the script in today's spelling, and each old spelling with its new one."""
    edits = _edits(script.text)
    renamed = {edit.old: edit.new for edit in edits if edit.new}
    return replace(script, text=applied(script.text, edits)), renamed


def open_questions(text: str) -> list[int]:
    """Returns the lines on which a script asks for an old name, and either answer may skip work."""
    tree = _parsed(text)
    return probes.open_lines(tree, Imports(tree))


def missing_imports(text: str) -> str:
    """Returns the statements that import what a script takes for granted, such as `np` or `te`."""
    lines = [f"from unittest.mock import MagicMock as {_ANYTHING}\n"] if _ANYTHING in text else []
    for bound, meaning in left_out(_parsed(text)).items():
        name = renames.current_name(meaning)
        package, _, last = name.rpartition(".")
        if not renames.removed(name):
            start = f"from {package} " if package else ""
            alias = "" if last == bound else f" as {bound}"
            lines.append(f"{start}import {last}{alias}\n")
    return "".join(lines)


def advice(script: Script, error: KitError) -> KitError:
    """Returns the error, reworded if it comes from something that TVM no longer has."""
    for file, text in {script.path: script.text, **script.cells}.items():
        if said := _on_removed(text, str(error)):
            return KitError(f"{file}, {said}")
    # A function of a running notebook has already been compiled, so it cannot be rewritten.
    for file, text in script.cells.items():
        for edit in _edits(text):
            if edit.new and f"'{edit.old.rpartition('.')[2]}'" in str(error):
                return KitError(
                    f"{file}, line {edit.node.lineno}: `{edit.old}` is an older TVM's spelling; "
                    f"write {edit.new}"
                )
    return error


def on_imported_file(script: Script, error: BaseException) -> str:
    """Returns words to put after the message, if an error is from an older file of the user's."""
    folder = Path(script.path).absolute().parent
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if script.owns(frame.f_code.co_filename):
            break
        file = Path(frame.f_code.co_filename)
        is_users = file.is_relative_to(folder) and "site-packages" not in file.parts
        if is_users and file.is_file() and _edits(file.read_text(errors="replace")):
            return (
                f"; that is on line {line} of {file.relative_to(folder)}, which is for an older "
                "TVM. The kit rewrites only the file that it checks, so move that code into it"
            )
    return ""


def _on_removed(text: str, message: str) -> str:
    """Returns the line and the advice, if a message quotes a name that TVM has removed."""
    tree = _parsed(text)
    imports = Imports(tree)
    uses = []
    for node, written in dotted_names(tree):
        name = renames.current_name(imports.full_name(written))
        if key := renames.removed(name):
            uses.append((node.lineno, written, key))
    for line, written, key in sorted(uses):
        if any(f"'{part}'" in message for part in written.split(".")):
            # The advice for an importer serves the whole script, wherever Relay first appears.
            related = [other for _, _, other in uses if renames.is_within(other, key)]
            instead = renames.REMOVED[max(related, key=len)]
            return f"line {line}: TVM no longer has `{written}`; {instead}"
    return ""


def _parsed(text: str) -> ast.Module:
    """Returns the syntax tree, or an empty one. Whoever runs the text will report its error."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _edits(text: str) -> list[Edit]:
    """Returns all the changes that a file needs."""
    tree = _parsed(text)
    imports = Imports(tree)
    edits = [
        *_in_imports(tree),
        *_in_names(tree, imports),
        *_in_members(tree, imports),
        *_in_prim_funcs(tree, imports),
        *_in_allocations(tree, imports),
        *_in_compared_functions(tree, imports),
        *_dropped(tree, imports),
        *_printed_lowerings(tree, imports),
        *default_schedules.edits(tree, imports),
        *probes.edits(tree, imports),
    ]
    probing = set(probes.nodes(tree, imports))
    edits = [edit for edit in edits if edit.node not in probing]
    # TVM prints a module's imports as comments, so those may be the only sign of its age.
    if edits or re.search(r"(?m)^# from tvm\.script import tir as T$", text):
        edits += _in_old_file(tree, imports)
    return edits


def _in_imports(tree: ast.Module) -> Iterator[Edit]:
    """Yields imports of the new names under the old ones.

    An import of something removed is dropped. Many scripts import Relay and never use it.
    """
    for node in every_node(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        names = {alias: imported(node, alias) for alias in node.names}
        current = {alias: renames.current_name(name) for alias, name in names.items()}
        changed = [x for x in names if current[x] != names[x] or renames.removed(current[x])]
        text = "; ".join(_import_of(current[alias], alias, node) for alias in node.names)
        for alias in changed:
            new = "" if renames.removed(current[alias]) else current[alias]
            yield Edit(node, *_difference(names[alias], new), text)


def _import_of(name: str, alias: ast.alias, statement: ast.Import | ast.ImportFrom) -> str:
    """Returns a statement that imports `name`, and binds what `alias` used to bind."""
    if renames.removed(name):
        return "pass"
    package, _, last = name.rpartition(".")
    if isinstance(statement, ast.Import) or not package:
        bound = alias.asname or (alias.name if isinstance(statement, ast.ImportFrom) else "")
        return f"import {name} as {bound}" if bound else f"import {name}"
    bound = alias.asname or alias.name
    return f"from {package} import {last}" + ("" if bound == last else f" as {bound}")


def _difference(old: str, new: str) -> tuple[str, str]:
    """Returns two dotted names without the members that both end in, as `tvm.tir`, `tvm.tirx`."""
    old_parts = old.split(".")
    new_parts = new.split(".")
    while min(len(old_parts), len(new_parts)) > 2 and old_parts[-1] == new_parts[-1]:
        if new_parts[-2] == "s_tir":  # only some members went there, so name them
            break
        old_parts.pop()
        new_parts.pop()
    return ".".join(old_parts), ".".join(new_parts)


def _in_names(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the new names of modules and their members."""
    for node, written in dotted_names(tree):
        name = imports.current_name(node)
        if not name or renames.removed(name):
            continue
        new = imports.as_written(name, like=written)
        if new != written:
            yield Edit(node, *_difference(written, new), new)


def _in_members(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the new names of methods and keywords, and `T.Buffer(…)` for `T.Buffer[…]`."""
    attributes = _own_attributes(tree)
    parameters = {node.arg for node in every_node(tree) if isinstance(node, ast.arg)}
    parameters |= _class_members(tree)
    for node in every_node(tree):
        match node:
            case ast.Attribute(attr=old) if old in renames.ATTRIBUTES and old not in attributes:
                new = renames.ATTRIBUTES[old]
                yield Edit(node, old, new, new, part=rf"{old}\Z")
            case ast.keyword(arg=str(old)) if old in renames.KEYWORDS and old not in parameters:
                new = renames.KEYWORDS[old]
                yield Edit(node, old, new, new, part=rf"\A{old}")
            case ast.keyword("out_dtype", ast.Constant("void")):  # as the printer wrote None
                yield Edit(node.value, 'out_dtype="void"', "out_dtype=None", "None", part=WHOLE)
            case ast.Subscript() if imports.current_name(node.value) == f"{TVMSCRIPT}.Buffer":
                yield Edit(node, "T.Buffer[…]", "T.Buffer(…)", "(", part=r"\[")
                yield Edit(node, "T.Buffer[…]", "T.Buffer(…)", ")", part=r"\]\Z")


def _own_attributes(tree: ast.Module) -> set[str]:
    """Returns the attributes that may be of an object which is not TVM's.

    They keep their names in the text. If the object is TVM's after all, old_calls.py makes the old
    name work at run time.
    """
    names = _class_members(tree)
    for node in every_node(tree):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store()) | ast.keyword(arg=str(name)):
                names.add(name)
            case ast.Constant(str(text)):  # as for argparse, namedtuple or setattr
                names.update(re.findall(r"\w+", text.lstrip("-").replace("-", "_")))
            case ast.Import() | ast.ImportFrom():
                packages = {imported(node, alias).partition(".")[0] for alias in node.names}
                if packages - KNOWN_PACKAGES:
                    names.update(renames.ATTRIBUTES)
    return names


def _class_members(tree: ast.Module) -> set[str]:
    """Returns the methods and the fields of the file's own classes."""
    classes = [node for node in every_node(tree) if isinstance(node, ast.ClassDef)]
    names = set()
    for member in (member for each in classes for member in each.body):
        match member:
            case ast.FunctionDef(name) | ast.AnnAssign(ast.Name(name)):
                names.add(name)
            case ast.Assign(targets):
                names |= {x.id for y in targets for x in ast.walk(y) if isinstance(x, ast.Name)}
    return names


def _in_prim_funcs(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the changes that make an older PrimFunc one that can be scheduled.

    That now takes `s_tir=True`. `T.alloc_buffer` still parses, but makes another kind of buffer.
    """
    for function in every_node(tree):
        for decorator in getattr(function, "decorator_list", ()):
            called = decorator.func if isinstance(decorator, ast.Call) else decorator
            keywords = [keyword.arg for keyword in getattr(decorator, "keywords", ())]
            if imports.current_name(called) != f"{TVMSCRIPT}.prim_func" or "s_tir" in keywords:
                continue
            used = {node: imports.current_name(node) for node, _ in dotted_names(function)}
            has_old_import = "tvm.script.tir." in imports.full_name(dotted(called))
            if not has_old_import and f"{TVMSCRIPT}.sblock" not in used.values():
                continue
            spellings = "T.prim_func", "T.prim_func(s_tir=True)"
            if called is decorator:
                yield Edit(decorator, *spellings, "(s_tir=True)", part=r"\Z")
            else:
                yield Edit(decorator, *spellings, "(s_tir=True, ", part=r"\(")
            yield from _in_buffers_of_blocks(function, imports)
            yield from _in_bindings(function, imports)


def _in_compared_functions(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the changes in the PrimFuncs of a `CompareBeforeAfter`, which have no decorator."""
    used = {imports.current_name(node) for node, _ in dotted_names(tree)}
    if "tvm.testing.CompareBeforeAfter" not in used:
        return
    for node in every_node(tree):
        match node:
            case ast.FunctionDef("before" | "expected") | ast.ClassDef("before" | "expected"):
                if not node.decorator_list:
                    yield from _in_buffers_of_blocks(node, imports)
                    yield from _in_bindings(node, imports)


def _in_buffers_of_blocks(function: ast.AST, imports: Imports) -> Iterator[Edit]:
    """Yields today's name for each `T.alloc_buffer` of an older PrimFunc."""
    used = {node: imports.current_name(node) for node, _ in dotted_names(function)}
    if f"{TVMSCRIPT}.sblock_alloc_buffer" in used.values():
        return
    for node, name in used.items():
        if name == f"{TVMSCRIPT}.alloc_buffer":
            new = "sblock_alloc_buffer"
            yield Edit(node, "T.alloc_buffer", f"T.{new}", new, part=r"alloc_buffer\Z")


def _in_bindings(function: ast.AST, imports: Imports) -> Iterator[Edit]:
    """Yields `T.let` for each `x: T.int32 = …` of an older PrimFunc. Today that allocates."""
    for node in every_node(function):
        match node:
            case ast.AnnAssign(value=None | ast.Call(args=[], keywords=[])):  # it declares a size
                pass
            case ast.AnnAssign(ast.Name(), kind):
                if _SCALAR_TYPE.fullmatch(imports.current_name(kind)):
                    text = f"{dotted(kind).rpartition('.')[0]}.let[{dotted(kind)}]"
                    yield Edit(kind, "x: T.int32 = …", "x: T.let[T.int32] = …", text)


def _in_allocations(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields `T.alloc_buffer` for `T.allocate`, which gave a buffer in 0.9, and later a pointer."""
    for node in every_node(tree):
        match node:
            case ast.Assign([target], ast.Call(called, [shape, dtype, scope], keywords=[]) as call):
                if imports.current_name(called) == f"{TVMSCRIPT}.allocate":
                    function = dotted(called).removesuffix("allocate") + "alloc_buffer"
                    sizes, kind, place = map(ast.unparse, (shape, dtype, scope))
                    data = "" if _is_next_used_as_buffer(target, tree) else ".data"
                    text = f"{function}({sizes}, {kind}, scope={place}){data}"
                    yield Edit(call, "T.allocate(…)", f"T.alloc_buffer(…){data}", text, part=WHOLE)


def _is_next_used_as_buffer(variable: ast.expr, tree: ast.Module) -> bool:
    """Whether the next use of a variable indexes it or takes a member, as `tmp.data` does."""
    nodes = every_node(tree)
    uses = [x for x in nodes if isinstance(x, ast.Name) and x.id == dotted(variable)]
    later = [use for use in uses if use.lineno > variable.lineno]
    first = min(later, key=lambda use: (use.lineno, use.col_offset), default=None)
    return any(isinstance(x, ast.Subscript | ast.Attribute) and x.value is first for x in nodes)


def _dropped(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the removal of what TVM no longer has, where that changes no result."""
    for node in every_node(tree):
        match node:
            case ast.Expr(ast.Call(called)):
                if imports.current_name(called) == f"{TVMSCRIPT}.preflattened_buffer":
                    yield Edit(node, "T.preflattened_buffer(…)", _LEFT_OUT, "pass")
            case ast.Call(called) if imports.current_name(called) == "tvm.build":
                yield from _lowered_first(node, imports)
        for decorator in getattr(node, "decorator_list", ()):
            called = decorator.func if isinstance(decorator, ast.Call) else decorator
            name = imports.current_name(called)
            if name == "tvm.testing.parametrize_targets" and called is not decorator:
                targets = ", ".join(map(ast.unparse, decorator.args)) or '"llvm"'
                text = f'__import__("pytest").mark.parametrize("target", [{targets}])'
                yield Edit(decorator, dotted(called), "pytest.mark.parametrize", text, part=WHOLE)
            elif _TEST_DECORATORS.fullmatch(name):
                yield Edit(decorator, dotted(called), _LEFT_OUT, "(lambda test: test)", part=WHOLE)


def _printed_lowerings(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields a stand-in for each `tvm.lower` whose result is only printed."""
    kept = default_schedules.under_unused_options(tree)
    for node in every_node(tree):
        match node:
            case ast.Expr(ast.Call(ast.Name("print") | ast.Attribute(attr="show")) as call):
                for called in _lowerings_in([call.func, *call.args], imports):
                    if called not in kept:
                        yield Edit(called, "tvm.lower inside print", _LEFT_OUT, f"{_ANYTHING}()")


def _lowerings_in(printed: list[ast.expr], imports: Imports) -> Iterator[ast.expr]:
    """Yields each `tvm.lower` that gives only text, as in `"IR: " + tvm.lower(m).script()`."""
    for value in printed:
        match value:
            case ast.Call(called) if imports.current_name(called) == "tvm.lower":
                yield called
            case ast.Call(
                ast.Name("str" | "repr") | ast.Attribute(ast.Constant(), "format"), parts
            ):
                yield from _lowerings_in(parts, imports)
            case ast.Call(x) | ast.Attribute(x) | ast.Subscript(x) | ast.FormattedValue(x):
                yield from _lowerings_in([x], imports)
            case ast.JoinedStr(parts):
                yield from _lowerings_in(parts, imports)
            case ast.BinOp(left, _, right):
                yield from _lowerings_in([left, right], imports)


def _lowered_first(build: ast.Call, imports: Imports) -> Iterator[Edit]:
    """Yields the removal of `tvm.lower` from `tvm.build(tvm.lower(…))`, which lowers anyway."""
    match build.args:
        case [ast.Call(called), *_] if imports.current_name(called) == "tvm.lower":
            yield Edit(called, "tvm.lower inside tvm.build", _LEFT_OUT, _IDENTITY)


def _in_old_file(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the changes that are safe only once a file is known to be for an older TVM."""
    for node, written in dotted_names(tree):
        if name := renames.CHANGED_MEANING.get(imports.current_name(node)):
            new = imports.as_written(name, like=written)
            yield Edit(node, written, new, new)
    for found in every_node(tree):
        match found:
            case ast.Assign(value=ast.Call(called, keywords=keywords)):
                # A view of another buffer's data must now be declared.
                is_view = any(keyword.arg == "data" for keyword in keywords)
                if is_view and imports.current_name(called) in _OLD_VIEWS:
                    old = f"{dotted(called)}(data=…)"
                    yield Edit(called, old, "T.decl_buffer(data=…)", "decl_buffer", part=r"\w+\Z")
            case ast.Dict(values=values):
                yield from _in_attribute_values(values, imports)
            case ast.Constant(str(old)):
                new = renames.current_string(old)
                if new != old:
                    yield Edit(found, f'"{old}"', f'"{new}"', new, part=re.escape(old))


def _in_attribute_values(values: list[ast.expr], imports: Imports) -> Iterator[Edit]:
    """Yields `True` for `T.bool(True)`, which still parses in an attribute but does not compile."""
    for value in values:
        match value:
            case ast.Call(called, [ast.Constant(int(truth))]):
                if imports.current_name(called) == f"{TVMSCRIPT}.bool":
                    new = str(bool(truth))
                    yield Edit(value, f"T.bool({truth}) in an attribute", new, new, part=WHOLE)
