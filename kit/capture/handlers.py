"""Adds hooks to a script's syntax tree, which tell where an error or a failed check goes.

A report often lets an error pass, so that the steps or the check after it never run. The script may
catch it, or leave it to a thread, a future or a context manager, which may drop it.
"""

import ast
import re

# The globals that the hooks use. Each ends in two underscores, so that no class renames it.
CAUGHT = "__kit_caught__"  # is called first in an `except` for any error
EXPECTED = "__kit_expected__"  # is called first in an `except` for a particular error
LEAVING = "__kit_leaving__"  # a context manager, inside each function and each `with`
EXPECTING = "__kit_expecting__"  # takes its place inside a `with` that expects an error
COMPLAINT = "__kit_complaint__"  # gets and returns the words with which a branch reports a failure
COMPARED = "__kit_compared__"  # gets and returns the result of a printed check

# A clause that names one of these does not expect a particular error. TVMError was a RuntimeError.
_ANY_ERROR = {"BaseException", "Exception", "RuntimeError", "AssertionError"}
_ANY_ERROR_OF_TVM = {"TVMError", "InternalError"}
_LARGEST_TOLERANCE = 0.1
_TVMSCRIPT = re.compile(r"[\w.]*\b(?:prim_func|function|macro)\b")
_SAYS_FAILURE = re.compile(
    r"(?<!\bno )(?<!\bnot )\b(?:mismatch|fail|wrong|incorrect|inconsisten|differ(?:s|ent)?\b"
    r"|bug(?! (?:is |was )?(?:not reproduced|fixed)))"
    r"|(?:\bnot|n't) (?:match|equal|close|correct|ok)|[❌✗✘]",
    re.IGNORECASE,
)


def with_hooks(text: str, path: str) -> ast.Module:
    """Returns a script's syntax tree, with the hooks."""
    tree = ast.parse(text, path)
    _Hooks().visit(tree)
    _PrintedChecks().visit(tree)
    return ast.fix_missing_locations(tree)


class _Hooks(ast.NodeVisitor):
    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.generic_visit(node)
        hook = CAUGHT if node.type is None or _names_any_error(node.type) else EXPECTED
        call = ast.Expr(ast.Call(ast.Name(hook, ast.Load()), [], []))
        node.body.insert(0, ast.copy_location(call, node))

    def visit_If(self, node: ast.If) -> None:
        self.generic_visit(node)
        if "__name__" in ast.unparse(node.test):
            return
        for statement in [*node.body, *node.orelse]:
            match statement:
                case ast.Expr(ast.Call() as call):
                    call.args = list(map(_with_complaint, call.args))
                case ast.Assign():
                    statement.value = _with_complaint(statement.value)

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.generic_visit(node)
        node.body = _with_complaint(node.body)
        node.orelse = _with_complaint(node.orelse)

    def visit_With(self, node: ast.With) -> None:
        self.generic_visit(node)
        expects = any(_expects_error(item.context_expr) for item in node.items)
        node.items.append(_item(EXPECTING if expects else LEAVING))

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        # Python never runs TVMScript, but it does limit how deep its loops and blocks are nested.
        if any(_TVMSCRIPT.match(ast.unparse(x)) for x in node.decorator_list):
            return
        self.generic_visit(node)
        start = 0 if ast.get_docstring(node) is None else 1
        is_protocol = node.name.startswith("__get")  # its error only says that nothing is there
        if node.body[start:] and not is_protocol:
            guarded = ast.With([_item(LEAVING)], node.body[start:])
            node.body[start:] = [ast.copy_location(guarded, node.body[start])]

    visit_AsyncFunctionDef = visit_FunctionDef


class _PrintedChecks(ast.NodeTransformer):
    """Puts the hook around each printed test such as `(a == b).all()` or `error < 1e-5`."""

    def __init__(self) -> None:
        self.prints = 0  # the calls of `print` around the node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        is_print = ast.unparse(node.func) == "print"
        self.prints += is_print
        self.generic_visit(node)
        self.prints -= is_print
        return _through(COMPARED, node) if self.prints and _is_all_equal(node) else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Compare(_, [ast.Lt() | ast.LtE()], [ast.Constant(float(limit))]):
                if self.prints and 0 < limit <= _LARGEST_TOLERANCE:
                    return _through(COMPARED, node)
        return node


def _is_all_equal(call: ast.Call) -> bool:
    """Whether a call is like `(a == b).all()`, `np.all(a == b)` or `all(a == b)`."""
    match call:
        case ast.Call(ast.Attribute(ast.Compare(_, [ast.Eq()]), "all"), [], []):
            return True
        case ast.Call(ast.Attribute(_, "all") | ast.Name("all"), [ast.Compare(_, [ast.Eq()])]):
            return True
    return False


def _through(hook: str, value: ast.expr) -> ast.expr:
    """Returns a call of a hook on an expression."""
    return ast.copy_location(ast.Call(ast.Name(hook, ast.Load()), [value], []), value)


def _with_complaint(value: ast.expr) -> ast.expr:
    """Returns an expression, inside the hook if it is a text that reports a failure."""
    match value:
        case ast.Constant(str(words)):
            pass
        case ast.JoinedStr(parts):
            words = " ".join(str(x.value) for x in parts if isinstance(x, ast.Constant))
        case ast.BinOp(ast.Constant(str(words))):
            pass
        case ast.Call(ast.Attribute(ast.Constant(str(words)), "format")):
            pass
        case _:
            return value
    return _through(COMPLAINT, value) if _SAYS_FAILURE.search(words) else value


def _item(name: str) -> ast.withitem:
    return ast.withitem(ast.Name(name, ast.Load()))


def _expects_error(manager: ast.expr) -> bool:
    """Whether a context manager is one like `pytest.raises(…)` or `suppress(KeyError)`."""
    if not isinstance(manager, ast.Call):
        return False
    name = ast.unparse(manager.func).lower()
    return "raises" in name or (name.endswith("suppress") and not _names_any_error(manager))


def _names_any_error(node: ast.expr) -> bool:
    names = {getattr(x, "id", None) or getattr(x, "attr", None) for x in ast.walk(node)}
    return bool(names & (_ANY_ERROR | _ANY_ERROR_OF_TVM))
