"""A user's program with the functions around it, from a file or from live objects."""

import __future__

import ast
import inspect
import io
import linecache
import pickle
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, BinaryIO

from kit.errors import KitError, left_by_pasting

if TYPE_CHECKING:
    from kit.model.notes import Note
    from kit.model.reasons import Reason

FUNCTIONS = ("program", "schedule", "passes", "inputs", "reference")
LARGEST_FILE = 5_000_000  # bytes
_PARSE_ERROR = re.compile(r"error: (.*?)\n --> ([^\n]+):(\d+):\d+\n", re.DOTALL)  # TVMScript's
Option = bool | int | float | str
# What a sentence calls the code of a notebook. In the kit, a "cell" is an element of an array.
NOTEBOOK_CODE = "your box of code"

# The globals of each script that this process has executed, so that none is executed twice.
_executed: dict[tuple[str, str], dict[str, Any]] = {}


def read_text(path: Path) -> str:
    """Returns the text of a user's file, with plain line ends."""
    try:
        with path.open("rb") as file:
            return text_of(file, str(path))
    except OSError as error:
        raise KitError(f"cannot read {path}: {error.strerror}") from None


def text_of(file: BinaryIO, path: str) -> str:
    """Returns the text of an open file. `path` is what an error calls it."""
    content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise KitError(f"{path} is over the limit of 5 MB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise KitError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise KitError(f"{path} holds a NUL byte, so it is not UTF-8 text; save it as UTF-8")
    if not text.strip():
        raise KitError(f"{path} is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class Script:
    """A user's program, with the functions around it.

    It holds only text and bytes, so that nothing of the user's runs before `load`, in a child.
    """

    path: str
    text: str = ""
    language: str = "python"  # or the name of the compiler that reads the text itself
    live: bytes = b""  # pickled functions, which replace those of the text
    cells: Mapping[str, str] = field(default_factory=dict)  # the source of those, by file name
    prelude: str = ""  # runs before the text
    left_out: tuple[str, ...] = ()  # the commands in its file that are no Python, and may do work
    # Functions made of what the script did by itself. Only a child sets them.
    taken: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    title: str = ""  # what a sentence calls a text that came in no file, and so has a made-up path

    @property
    def has_code(self) -> bool:
        """Whether it is code of the user's, in which they can define more functions."""
        return self.language == "python" or bool(self.live)

    def module(self, name: str = "kit_program") -> ModuleType:
        """Returns a fresh module in which to run the text, set up as Python sets up a script."""
        for file, text in {**self.cells, self.path: self.text}.items():
            # TVMScript parses a function's source, which it gets through this cache.
            # str.splitlines would also break at a form feed or U+2028, which Python does not.
            linecache.cache[file] = (len(text), None, io.StringIO(text).readlines(), file)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = self.path
        sys.argv = [self.path]
        sys.path.insert(0, str(Path(self.path).absolute().parent))
        if re.search(r"(?m)^\s*from +\.", self.text):
            _join_package(module, Path(self.path).resolve().parent)
        exec(self.prelude, vars(module))
        return module

    def execute(self, namespace: dict[str, Any], tree: ast.Module | None = None) -> None:
        """Runs the text in a namespace, or in its place a syntax tree that was made of it."""
        # TVM prints T.Buffer(("n",)) and then uses n, which Python must not evaluate.
        printed = re.search(r'T\.Buffer\(\([^()]*"', self.text) and "# from tvm" in self.text
        flags = __future__.annotations.compiler_flag if printed else 0
        parts: list[str | ast.Module] = [tree or self.text]
        if self.path.endswith(".ipynb"):
            parts = [*_cut_at_futures(tree or ast.parse(self.text, self.path))]
        for part in parts:
            code = compile(part, self.path, "exec", flags, dont_inherit=True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, namespace)

    def remember_globals(self, namespace: dict[str, Any]) -> None:
        """Notes that the text has been executed, so that `load` will not do that again."""
        _executed[self.path, self.text] = namespace

    def load(self, options: Mapping[str, Option]) -> "Functions":
        """Returns the script's functions, after executing it if this process has not yet."""
        with self.errors():
            found = self._globals() | dict(self.taken)
            if self.live:
                found |= pickle.loads(self.live)
        functions = {name: found[name] for name in FUNCTIONS if callable(found.get(name))}
        if "program" not in functions:
            raise self.no_program()
        return Functions(self, functions, options)

    def no_program(self) -> KitError:
        """Returns the error for a file in which there is nothing to check."""
        return KitError(
            f"{self.path} defines no program(), and builds no Schedule or module that the kit "
            "can see; add a program() that returns an IRModule, a PrimFunc or MLIR text "
            "(te.create_prim_func makes a PrimFunc of tensors)"
        )

    def _globals(self) -> dict[str, Any]:
        """Returns the names that the text defines, after executing it if need be."""
        if self.language != "python":
            return {"program": lambda: self.text}
        if (self.path, self.text) not in _executed:
            namespace = vars(self.module())
            self.execute(namespace)
            self.remember_globals(namespace)
        return _executed[self.path, self.text]

    def owns(self, file: str) -> bool:
        """Whether a file name in a traceback is the user's."""
        return file == self.path or file in self.cells

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns an exception in the user's code into one message that names their line."""
        try:
            yield
        except (KitError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise self.as_kit_error(error) from None

    def as_kit_error(self, error: BaseException) -> KitError:
        """Returns one message for an exception in the user's code, with their line."""
        if isinstance(error, SyntaxError):
            hint = left_by_pasting(error.text or "", 1)
            return KitError(f"{error.filename}, line {error.lineno}: {error.msg}{hint}")
        if parsed := _PARSE_ERROR.match(str(error)):
            message, file, number = parsed.groups()
            return KitError(f"{file}, line {number}: {_brief(message)}")
        line = self.line_of(error)
        place = f"{self.path}, line {line}" if line else self.path
        return KitError(f"{place}: {type(error).__name__}: {_brief(str(error))}")

    def line_of(self, error: BaseException) -> int:
        """Returns the last of the user's lines that an exception came through, or 0."""
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if self.owns(frame.f_code.co_filename)]
        return lines[-1] if lines else 0


def _join_package(module: ModuleType, folder: Path) -> None:
    """Makes a module a part of the package that its folder is, if any, as pytest would."""
    names: list[str] = []
    while folder.name and (folder / "__init__.py").is_file():
        names.insert(0, folder.name)
        folder = folder.parent
    if names:
        module.__package__ = ".".join(names)
        sys.path.insert(0, str(folder))


def _cut_at_futures(tree: ast.Module) -> list[ast.Module]:
    """Cuts a notebook's code before each `from __future__`, with which any cell may begin."""
    parts = [ast.Module([], [])]
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            parts.append(ast.Module([], []))
        parts[-1].body.append(statement)
    return parts


def _brief(message: str) -> str:
    """Returns a message on one line, without the listing that TVM prints above an error."""
    words = " ".join(message.rpartition("Error message:")[2].split())
    return words if len(words) <= 500 else words[:500] + "…"


class Functions:
    """A loaded script. Each function is called with the options that it names."""

    def __init__(
        self, script: Script, found: Mapping[str, Callable[..., Any]], chosen: Mapping[str, Option]
    ) -> None:
        self.script = script
        self.found = found
        self.observed: Any = None  # the backend's record of how the script compiled by itself
        self.notes: tuple[Note, ...] = ()  # on how the script was read
        self.release: dict[str, str] = {}  # see `give_release`
        self.defaults: dict[str, Option] = {}
        for function in found.values():
            for name, parameter in inspect.signature(function).parameters.items():
                if isinstance(parameter.default, Option):
                    self.defaults.setdefault(name, parameter.default)
        self.options = {
            name: coerce(name, chosen.get(name, default), default)
            for name, default in self.defaults.items()
        }

    def __contains__(self, name: str) -> bool:
        return name in self.found

    def give_release(self, version: str) -> None:
        """From now on a parameter called `release` is no option, and gets this version of MLIR."""
        self.release = {"release": version}
        self.options.pop("release", None)

    def names(self, name: str) -> set[str]:
        """Returns the parameters of one function."""
        return set(inspect.signature(self.found[name]).parameters)

    def bound(self, name: str, offered: Mapping[str, object] | None = None) -> Callable[..., Any]:
        """Returns a function with its options, and whatever it names of `offered`, filled in."""
        function = self.found[name]
        known = {**self.options, **self.release, **(offered or {})}
        parameters = inspect.signature(function).parameters
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            known = {key: value for key, value in known.items() if key in parameters}
        return lambda *args: function(*args, **known)

    def call(self, name: str, offered: Mapping[str, object] | None = None) -> Any:
        """Calls a function as `bound` makes it. An error in it names the user's line."""
        with self.script.errors():
            return self.bound(name, offered)()


@dataclass(frozen=True)
class Candidate:
    """One program that a script works on, with its steps. Each gets a verdict of its own."""

    functions: Functions | None  # None for a test that failed before it had a program
    label: str = ""  # tells it from the others of its file
    name: str = ""  # of its variable, if the script only defines it; `--entry` can choose it
    doubts: "tuple[Reason, ...]" = ()  # each keeps the verdict from being `right`
    builds_source: bool = False  # the script also builds the program before its steps


def coerce(name: str, value: Option, default: Option) -> Option:
    """Returns an option's value, read as the type of its default if it was typed as text."""
    if not isinstance(value, str) or isinstance(default, str):
        return value
    truth = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    try:
        return truth[value.lower()] if isinstance(default, bool) else type(default)(value)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[type(default)]
        raise KitError(f"the option {name} takes {wanted}, not {value!r}") from None
