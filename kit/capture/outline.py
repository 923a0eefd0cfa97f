"""What the top level of a script defines, as far as can be seen without running it."""

import ast
import pickle
import re

from kit.model import excerpt
from kit.model.script import Script

_STEPS = {"schedule", "passes"}  # the functions in which a file names its steps


def names_its_steps(script: Script) -> bool:
    """Whether a file is written for the kit, so that it is imported and needs no watching."""
    given = set(pickle.loads(script.live) if script.live else ())
    # A file that imports the kit may check itself when it is run as a script.
    imports_kit = re.search(r"(?m)^\s*(?:import (?:.*, *)?|from )kit\b", script.text)
    if "program" in given or (binds_program(script) and imports_kit):
        return True
    defined = given | _functions(script)
    return "program" in defined and bool(defined & _STEPS) and not _works_by_itself(script)


def _works_by_itself(script: Script) -> bool:
    """Whether a file has a main block or a test, or calls its own steps at the top level."""
    for statement in _statements(script):
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        if is_definition and getattr(statement, "name", "").startswith(("test", "Test")):
            return True
        calls = {ast.unparse(x.func) for x in ast.walk(statement) if isinstance(x, ast.Call)}
        if "__name__" in excerpt.names(statement) or (not is_definition and calls & _STEPS):
            return True
    return False


def binds_program(script: Script) -> bool:
    """Whether a statement defines, assigns or imports the name `program`."""
    return any("program" in excerpt.bound_by(statement) for statement in _statements(script))


def defines_steps(script: Script) -> bool:
    """Whether a file has a `def schedule` or a `def passes`."""
    return bool(_functions(script) & _STEPS)


def _functions(script: Script) -> set[str]:
    """Returns the names that `def` statements define."""
    return {x.name for x in _statements(script) if isinstance(x, ast.FunctionDef)}


def _statements(script: Script) -> list[ast.stmt]:
    """Returns a file's top-level statements. Raises KitError if it is not Python."""
    with script.errors():
        return ast.parse(script.text, script.path).body
