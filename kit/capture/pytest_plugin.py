"""Runs the tests of a script with pytest, on the module that has already been executed."""

import inspect
import tempfile
import unittest
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import pytest
import tvm

from kit.errors import KitError

# A project's `addopts` might move the tests to other processes, where nothing would watch them.
_OPTIONS = ("-o", "addopts=", "--capture=no", "--assert=plain", "--tb=no", "-p", "no:faulthandler")
_REAL_MAIN = pytest.main


class Listener(Protocol):
    """Is told what pytest does."""

    def has_run_itself(self, function: object) -> bool: ...

    def tests_planned(self, names: Sequence[str]) -> None: ...

    def test_starts(self, name: str) -> None: ...

    def test_skipped(self) -> None: ...

    def failed(self, error: BaseException) -> None: ...

    def test_ends(self) -> None: ...


@contextmanager
def main_replaced(main: Callable[..., int]) -> Iterator[None]:
    """Replaces `pytest.main`. A file of tests often ends by calling it, and it imports the file."""
    pytest.main = main
    try:
        yield
    finally:
        pytest.main = _REAL_MAIN


def run_tests(module: ModuleType, listener: Listener, given: Sequence[str] = ()) -> None:
    """Runs all the tests of a module. `given` has the script's own arguments for pytest."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(str(module.__file__)).absolute()
        if path.suffix != ".py" or not path.is_file():  # a notebook, or standard input
            path = Path(folder, "test_script.py")
            path.touch()
        options = [x for x in given if x.partition("::")[0] not in (module.__file__, path.name)]
        arguments = [str(path), *options, *_OPTIONS, "--maxfail=0", "-o", f"cache_dir={folder}"]
        status = _REAL_MAIN(arguments, plugins=[_Plugin(module, path, listener)])
    if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
        listener.failed(KitError(f"pytest does not start on it; see `pytest {module.__file__}`"))


class _ExecutedModule(pytest.Module):
    """A collector that does not import its file, which would execute that a second time."""

    get_module: Callable[[], ModuleType]

    def _getobj(self) -> ModuleType:
        return self.get_module()


class _Plugin:
    def __init__(self, module: ModuleType, path: Path, listener: Listener) -> None:
        self.module = module
        self.path = path
        self.listener = listener

    @pytest.fixture
    def target(self) -> str:
        """The target for a test that names none. An older TVM had this fixture, and `dev`."""
        return "llvm"

    @pytest.fixture
    def dev(self, target: Any) -> Any:
        return tvm.device_from_target(target)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> pytest.Module | None:
        if module_path.resolve() != self.path.resolve():
            return None
        collector: _ExecutedModule = _ExecutedModule.from_parent(parent, path=module_path)
        collector.get_module = lambda: self.module
        return collector

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            last_line = report.longreprtext.strip().rpartition("\n")[2].removeprefix("E ").strip()
            self.listener.failed(KitError(f"pytest cannot collect its tests: {last_line}"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """Keeps the file's tests, with those that `-k` or the like drops: one may show the bug."""
        collected = list(items)
        yield
        items[:] = [
            item
            for item in dict.fromkeys([*items, *collected])
            if item.path.resolve() == self.path.resolve() and not self._is_done(item)
        ]
        self.listener.tests_planned([_name(item) for item in items])

    def _is_done(self, item: pytest.Item) -> bool:
        """Whether the script has called a test by itself.

        That call stands for pytest's only if nothing can differ between them: the test has no
        parameter and no fixture, and its class does not inherit it.
        """
        if not isinstance(item, pytest.Function) or inspect.signature(item.obj).parameters:
            return False
        owner = item.cls
        sets_itself_up = owner is not None and issubclass(owner, unittest.TestCase)
        if item.fixturenames and not sets_itself_up:
            return False
        is_inherited = owner is not None and item.name not in vars(owner)
        return not is_inherited and self.listener.has_run_itself(item.function)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self.listener.test_starts(_name(item))
        result = yield
        self.listener.test_ends()
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if report.skipped and not hasattr(report, "wasxfail"):
            self.listener.test_skipped()
        elif isinstance(error, pytest.FixtureLookupError):
            # If the script has called it, it is a helper that only has the name of a test.
            if not self.listener.has_run_itself(getattr(item, "function", None)):
                self.listener.failed(KitError(f"pytest has no fixture named {error.argname!r}"))
        elif error:
            self.listener.failed(error)
        return report


def _name(item: pytest.Item) -> str:
    """Returns a test's name within its file, such as `TestPad::test_it[4]`."""
    return item.nodeid.partition("::")[2]
