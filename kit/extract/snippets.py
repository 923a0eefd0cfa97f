"""Tells whether a snippet of a report says something that the taken program does not.

It compares whole tokens of the code that will run. A comment or a longer number is no match.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from textwrap import dedent

from kit.backends.mlir import functions
from kit.extract.pieces import MLIR_OPERATION, nesting, parse_python
from kit.model.script import FUNCTIONS

_STRING = r"""("{3}|'{3})(?s:.*?)\1|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(rf"{_STRING}|#.*|\.\.\.|\d[\w.]*|\w+|\S")
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.:?|In \[\d*\]:|\(Pdb\)|i?pdb>) ")
_MLIR_NAME = re.compile(r"[%@][\w$.]+")


def tokens(code: str) -> list[str]:
    """Returns the tokens of Python, which may be incomplete. Comments are left out."""
    found = (token[0] for token in _TOKEN.finditer(code))
    return [token.replace("'", '"') for token in found if not token.startswith("#")]


class TakenScript:
    """The script that goes into the case."""

    def __init__(self, text: str) -> None:
        self._tokens = _joined(tokens(text))
        tree = parse_python(text) or ast.Module([], [])
        self._statements = [x for x in ast.walk(tree) if isinstance(x, ast.stmt)]
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        for name, value in _settings(tree):
            self._values[name].append(value)
        self._variables = {name for node in ast.walk(tree) for name in _bound_by(node)}
        self._idle = _idle_functions(tree)

    def has(self, wanted: list[str]) -> bool:
        """Whether its code has these tokens in a row."""
        return _joined(wanted) in self._tokens

    def contains(self, code: str) -> bool:
        """Whether some code is a part of it, and is nested in the same way."""
        if not self.has(tokens(code)):
            return False
        tree = parse_python(dedent(code))
        return all(map(self._has_nesting_of, tree.body if tree else []))

    def _has_nesting_of(self, statement: ast.stmt) -> bool:
        """Whether a statement is simple, or the script has all of it, decorators aside."""
        if not hasattr(statement, "body"):
            return True
        alike = (x for x in self._statements if nesting(x) == nesting(statement))
        return any(ast.unparse(x).endswith(ast.unparse(statement)) for x in alike)

    def addition_in(self, snippet: str) -> str:
        """Returns the first statement of a snippet that would change what the script does."""
        text = dedent(snippet).strip()
        tree = parse_python(text)
        if not tree:
            return next(filter(None, map(self._addition_in_line, _lines_of_code(text))), "")
        for statement in tree.body:
            written = ast.get_source_segment(text, statement) or ""
            if self._sets_another_value(statement) or self._calls_idle_function(statement):
                return written
            if self._works_on_variable(statement) and not self.has(tokens(written)):
                return written
        return ""

    def _addition_in_line(self, line: str) -> str:
        """Does the same for one line of a block that is not Python as a whole."""
        if parse_python(line):
            return self.addition_in(line)
        call = re.match(r"(?:[\w, ]+= *)?(\w+)(?:\.\w+)*\(", line)  # it goes on in the next line
        is_new = call and call[1] in self._variables and not self.has(tokens(line))
        return line if is_new else ""

    def _sets_another_value(self, statement: ast.stmt) -> bool:
        """Whether it is like `n = 3` beside `n = 32`. What the script computes is no setting."""
        for name, value in _settings(statement) if isinstance(statement, ast.Assign) else ():
            own = [ast.unparse(x) for x in self._values[name] if not _has_call(x)]
            if own and ast.unparse(value) not in own:
                return True
        return False

    def _calls_idle_function(self, statement: ast.stmt) -> bool:
        calls = (x for x in ast.walk(statement) if isinstance(x, ast.Call))
        return any(ast.unparse(call.func) in self._idle for call in calls)

    def _works_on_variable(self, statement: ast.stmt) -> bool:
        """Whether it defines or calls something, and names one of the script's own things."""
        nodes = list(ast.walk(statement))
        if isinstance(statement, ast.Expr) and _is_only_mention(statement.value):
            return False
        names = {x.id for x in nodes if isinstance(x, ast.Name)}
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return statement.name in self._variables
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        # `out[0] = 5` may quote a result, but `config["cols"] = 4` is a setting.
        sets_a_key = any(re.search(r"\['|\.\w+$", ast.unparse(target)) for target in targets)
        return (_has_call(statement) or sets_a_key) and bool(names & self._variables)


def _idle_functions(tree: ast.Module) -> set[str]:
    """Returns the plain functions that neither the script nor the kit would call."""
    plain = (x.name for x in tree.body if isinstance(x, ast.FunctionDef) and not x.decorator_list)
    used = {x.id for x in ast.walk(tree) if isinstance(x, ast.Name)}
    used |= {*FUNCTIONS, "main", "apply_trace"}
    return {name for name in plain if name not in used and not name.startswith("test")}


def _lines_of_code(text: str) -> Iterator[str]:
    """Yields the lines that a user may have typed. A traceback or a printed program has none."""
    is_printed = re.search(r"Traceback \(most|\bFile \"|\b[TRI]\.\w+\(", text)
    for line in text.split("\n"):
        if prompt := _PROMPT.match(line):
            yield line[prompt.end() :].strip()
        elif not is_printed:
            yield line.strip()


def _is_only_mention(node: ast.expr) -> bool:
    """Whether a call is written as `f()` or `f(...)`, which only names the function."""
    if not isinstance(node, ast.Call):
        return False
    return not node.keywords and all(getattr(x, "value", None) is ... for x in node.args)


def _joined(some: list[str]) -> str:
    return "".join(f"\0{token}" for token in some) + "\0"


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(x, ast.Call) for x in ast.walk(node))


def _bound_by(node: ast.AST) -> list[str]:
    """Returns the name that a node defines or assigns, if it does. An import does not count."""
    match node:
        case ast.Name(id=name, ctx=ast.Store()):
            return [name]
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
    return []


def _settings(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yields each name with a value that it gets: as a variable, as a keyword or as a default."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                yield from zip(map(ast.unparse, names), values, strict=False)
            case ast.Assign(targets=targets, value=value):
                yield from ((x.id, value) for x in targets if isinstance(x, ast.Name))
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                yield name, value
            case ast.keyword(arg=str(name), value=value):
                yield name, value
            case ast.arguments(args=parameters, defaults=values):
                yield from zip([x.arg for x in parameters][::-1], values[::-1], strict=False)


class TakenModule:
    """The MLIR module that goes into the case."""

    def __init__(self, text: str) -> None:
        code = functions.without_comments(text)
        self._tokens = _mlir_tokens(code)
        self._names = set(_MLIR_NAME.findall(code))

    def contains(self, code: str) -> bool:
        """Whether some code is a part of it."""
        return _mlir_tokens(functions.without_comments(code)) in self._tokens

    def addition_in(self, snippet: str) -> str:
        """Returns the first operation of a snippet that names a part of the module, and is new."""
        for line in functions.without_comments(snippet).split("\n"):
            is_about_it = MLIR_OPERATION.match(line) and self._names & set(_MLIR_NAME.findall(line))
            if is_about_it and _mlir_tokens(re.split(r"\.\.\.|…", line)[0]) not in self._tokens:
                return line
        return ""


def _mlir_tokens(code: str) -> str:
    return _joined(re.findall(r"[\w.]+|\S", code))
