"""Rewrites a script that calls `te.create_schedule` only because an older `tvm.build` needed that.

A schedule with no primitive gave the loops that `te.create_prim_func` gives today. One with a
primitive is left as it is: another scheduler's steps would make it a different program.
"""

import ast
import re
from collections.abc import Iterator

from kit.backends.tvm.edits import Edit
from kit.backends.tvm.imports import Imports, every_node

_SPELLINGS = "te.create_schedule with no primitive", "te.create_prim_func"
_FUNCTION = 'tvm.te.create_prim_func(list(args)).with_attr("global_symbol", name)'
_MODULE = f"tvm.IRModule({{name: {_FUNCTION}}})"
# The functions that took a schedule and its tensors, each with what stands in for it.
_STAND_INS = {
    "tvm.build": (
        '(lambda sch, args, target=None, target_host=None, name="main": '
        f"tvm.build({_MODULE}, target))"
    ),
    "tvm.lower": f'(lambda sch, args, name="main", simple_mode=False: {_MODULE})',
}


def edits(tree: ast.Module, imports: Imports) -> Iterator[Edit]:
    """Yields the changes for all of a file's schedules, if it only builds and lowers them."""
    calls = [node for node in every_node(tree) if isinstance(node, ast.Call)]
    created = [x for x in calls if imports.current_name(x.func) == "tvm.te.create_schedule"]
    takers = {x.args[0]: x for x in calls if x.args and imports.current_name(x.func) in _STAND_INS}
    uses = [use for call in created for use in _uses(call, tree)]
    if not all(use in takers for use in uses) or under_unused_options(tree).intersection(uses):
        return
    for call in created:
        yield Edit(call.func, *_SPELLINGS, "(lambda *args, **keywords: None)")
    for use in uses:
        called = takers[use].func
        yield Edit(called, *_SPELLINGS, _STAND_INS[imports.current_name(called)])


def under_unused_options(tree: ast.Module) -> set[ast.AST]:
    """Returns all that is in a `with PassContext(…)` which builds nothing.

    A `tvm.lower` there can have no stand-in, or those options would be lost.
    """
    found: set[ast.AST] = set()
    for node in every_node(tree):
        if isinstance(node, ast.With) and any("PassContext" in ast.unparse(x) for x in node.items):
            builds = re.search(r"\.(?:build|compile)\(", ast.unparse(node))
            found.update(() if builds else ast.walk(node))
    return found


def _uses(call: ast.Call, tree: ast.Module) -> list[ast.expr]:
    """Returns each read of the variable that a call is assigned to, or else the call itself."""
    for node in every_node(tree):
        match node:
            case ast.Assign([ast.Name(variable)], value) if value is call:
                names = [x for x in every_node(tree) if isinstance(x, ast.Name)]
                return [x for x in names if x.id == variable and isinstance(x.ctx, ast.Load)]
    return [call]
