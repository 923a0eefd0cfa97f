"""Runs the user's schedule function, and writes down its calls as lines of Python."""

import ast
import re
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any

from tvm import s_tir, tirx

_NOT_STEPS = re.compile(
    r"_|get|sample_|can_|enter_postproc|copy|seed|fork_seed|show|work_on|remove"
)


@dataclass(frozen=True)
class Recording:
    lines: tuple[str, ...]  # `l2, l3 = sch.split(loop=l1, factors=[None, 16])`
    module: Any  # what they made
    unfinished: bool  # the last line raised, or would kill the process
    refusal: str = ""


class _Stop(BaseException):
    """Leaves the user's function, past any `except Exception` of theirs."""


def is_step(method: str) -> bool:
    return not _NOT_STEPS.match(method)


def parse(line: str) -> tuple[list[str], str, ast.Call]:
    """The names that a line assigns, the schedule's method, and the call."""
    statement: Any = ast.parse(line).body[0]
    targets = getattr(statement, "targets", [])
    outputs = [x.id for target in targets for x in ast.walk(target) if isinstance(x, ast.Name)]
    return outputs, statement.value.func.attr, statement.value


def reason(error: BaseException) -> str:
    """TVM's message without the program that it prints above it."""
    listing, _, message = str(error).rpartition("Error message:")

    def name(mark: re.Match[str]) -> str:  # `tirx.For#0` refers to a comment in the listing
        line = re.search(rf'# {mark[0]}\n\s*(?:for (\w+)|with T.sblock\(("[^"]*"))', listing)
        return (line[1] or line[2]) if line else mark[0]

    words = " ".join(re.sub(r"\w+\.\w+#\d+", name, message).split()).replace(" 's", "'s")
    words = re.sub(r'ir\.Op\(.*?\bname="([^"]+)".*', r"\1", words)
    words = re.sub(r"^Check failed: .*?(is false|\)) ?: (?=\S)", "", words)
    return (words[:297] + "…" if len(words) > 300 else words) or type(error).__name__


def record(
    schedule: Callable[[Any], Any], module: Any, entry: str, stop_at: int | None
) -> Generator[int, None, Recording]:
    """Yields each call's number before that call is made.

    A generator cannot yield from inside the user's function, so that runs in a thread which
    waits while we do.
    """
    numbers: SimpleQueue[int | None] = SimpleQueue()
    permits: SimpleQueue[None] = SimpleQueue()
    result: Future[Recording] = Future()

    def announce(number: int) -> None:
        numbers.put(number)
        permits.get()

    def work() -> None:
        try:
            result.set_result(_watch(schedule, module, entry, stop_at, announce))
        except BaseException as error:
            result.set_exception(error)
        numbers.put(None)

    Thread(target=work, daemon=True).start()
    for number in iter(numbers.get, None):
        yield number
        permits.put(None)
    return result.result()


def _watch(
    schedule: Callable[[Any], Any],
    module: Any,
    entry: str,
    stop_at: int | None,
    announce: Callable[[int], None],
) -> Recording:
    calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []
    refusals: list[BaseException] = []

    def watched(method: str) -> Callable[..., Any]:
        def call(*args: Any, **keywords: Any) -> Any:
            calls.append((method, args[1:], keywords))
            if len(calls) - 1 == stop_at:
                raise _Stop
            announce(len(calls) - 1)
            try:
                return getattr(s_tir.Schedule, method)(*args, **keywords)
            except RuntimeError as error:  # a ScheduleError, or a failed check inside TVM
                refusals.append(error)
                raise

        return call

    methods = [k for k, v in vars(s_tir.Schedule).items() if callable(v) and is_step(k)]
    sch = type("Schedule", (s_tir.Schedule,), {k: watched(k) for k in methods})(module, seed=1)
    sch.work_on(entry)
    try:
        returned = schedule(sch)
    except (_Stop, RuntimeError) as error:
        if not isinstance(error, _Stop) and error not in refusals[-1:]:
            raise
        lines = _lines(sch.trace)
        last = _spell(sch.trace, lines, *calls[-1])
        return Recording((*lines, last), sch.mod, True, reason(error))
    sch = returned if isinstance(returned, s_tir.Schedule) and returned.trace else sch
    return Recording(_lines(sch.trace), sch.mod, False)


def _lines(trace: Any) -> tuple[str, ...]:
    """TVM prints an int32 pad value as a bare number, which it does not read back."""
    bare = re.compile(r"(pad_value=lambda [^:]*: \()(-?\d+),")
    return tuple(bare.sub(r"\1T.int32(\2),", str(line)) for line in trace.as_python())


def _spell(
    trace: Any, lines: tuple[str, ...], method: str, args: tuple[Any, ...], keywords: dict[str, Any]
) -> str:
    """The line for a call that never reached the trace."""
    names = {
        handle.__chandle__(): name
        for instruction, line in zip(trace.insts, lines, strict=True)
        for handle, name in zip(instruction.outputs, parse(line)[0], strict=True)
    }

    def spell(value: Any) -> str:
        if isinstance(value, tuple):
            return f"({''.join(spell(x) + ', ' for x in value)})"
        if isinstance(value, list):
            return f"[{', '.join(map(spell, value))}]"
        if hasattr(value, "__chandle__") and value.__chandle__() in names:
            return names[value.__chandle__()]
        if isinstance(value, tirx.IndexMap):
            return str(value).removeprefix("T.index_map")
        if callable(value):
            return spell(tirx.IndexMap.from_func(value, index_dtype="int32"))
        return repr(value)

    spelled = [*map(spell, args), *(f"{key}={spell(value)}" for key, value in keywords.items())]
    return f"sch.{method}({', '.join(spelled)})"
