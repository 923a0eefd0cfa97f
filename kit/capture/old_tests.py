"""Stand-ins for the parts of `tvm.testing` that older tests use, and TVM no longer has."""

import inspect
import sys
from collections.abc import Sequence
from itertools import count
from textwrap import dedent
from typing import Any

import pytest
import tvm
import tvm.testing
from tvm.script import tirx as T

from kit.backends.tvm import old_calls
from kit.capture.modules import as_module, same

_groups = count()


def install() -> None:
    """Adds the stand-ins to `tvm.testing`."""
    vars(tvm.testing).update(CompareBeforeAfter=CompareBeforeAfter, parameters=parameters)


def parameters(*rows: Sequence[Any], ids: Sequence[str] | None = None) -> list[Any]:
    """Returns a fixture for each column of some rows. A test runs once for each row.

    The columns vary together, since each depends on one fixture for the row. That is added to the
    caller's globals, where pytest finds it.
    """
    old_calls.used["tvm.testing.parameters"] = "the kit's stand-in for it"
    name = f"kit_row_{next(_groups)}"
    ids = ids or ["-".join(map(str, row)) for row in rows]
    of_row = pytest.fixture(lambda request: request.param, params=rows, ids=ids, name=name)
    sys._getframe(1).f_globals[name] = of_row
    return [_column(name, position) for position in range(len(rows[0]))]


def _column(row: str, position: int) -> Any:
    """Returns a fixture for one value of the fixture named `row`."""

    def column(*_self: Any, **fixtures: Any) -> Any:
        return fixtures[row][position]

    arguments = [inspect.Parameter("_self", inspect.Parameter.VAR_POSITIONAL)]
    arguments.append(inspect.Parameter(row, inspect.Parameter.KEYWORD_ONLY))
    vars(column)["__signature__"] = inspect.Signature(arguments)
    return pytest.fixture(column)


class CompareBeforeAfter:
    """A test that the pass `transform` turns the program `before` into `expected`.

    A subclass gives each of the three as a value, a method or a fixture. A program may also be
    TVMScript with no decorator. `expected` may be the class of an error that the pass must raise.
    """

    def __init_subclass__(cls) -> None:
        old_calls.used["tvm.testing.CompareBeforeAfter"] = "the kit's stand-in for it"
        for name in ("before", "transform", "expected"):
            member = inspect.getattr_static(cls, name, None)
            if member is not None and not _is_fixture(member):
                setattr(cls, name, _as_fixture(name, member))

    def test_compare(self, before: Any, transform: Any, expected: Any) -> None:
        """Applies the pass, and compares its result."""
        if _is_error(expected):
            with pytest.raises(expected):
                transform(as_module(before))
        elif not same(transform(as_module(before)), as_module(expected)):
            pytest.fail("the pass does not give `expected`")


def _is_fixture(member: Any) -> bool:
    """Whether pytest takes it for a fixture. Before pytest 8.4 that was a marked function."""
    return type(member).__module__ == "_pytest.fixtures" or hasattr(
        member, "_pytestfixturefunction"
    )


def _is_error(member: Any) -> bool:
    return inspect.isclass(member) and issubclass(member, Exception)


def _as_fixture(name: str, member: Any) -> Any:
    """Returns a fixture for a member, so that a mistake in it fails only its own test."""

    def fixture(self: Any) -> Any:
        if inspect.isfunction(member) and "self" in inspect.signature(member).parameters:
            return member(self)
        if inspect.isclass(member) and not _is_error(member):
            functions = {key: x for key, x in vars(member).items() if not key.startswith("_")}
            return tvm.IRModule({key: _parsed(x) for key, x in functions.items()})
        return _parsed(member)

    return pytest.fixture(fixture, name=name)


def _parsed(member: Any) -> Any:
    """Returns the PrimFunc for TVMScript with no decorator. Anything else stays as it is."""
    if not inspect.isfunction(member):
        return member
    lines, first = inspect.getsourcelines(member)
    padding = "\n" * (first - 2)  # so that each line keeps its number
    text = f"{padding}@T.prim_func(s_tir=True)\n{dedent(''.join(lines))}"
    return tvm.script.from_source(text, {"T": T, **member.__globals__})
