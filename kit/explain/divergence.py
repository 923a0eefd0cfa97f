"""Follows a wrong cell's two histories to the place where they diverge.

The cause, the summary and the why view all read the result.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kit.explain import faults, operations, provenance
from kit.explain.history import History, Mistake, Side, Version
from kit.model import findings
from kit.model.comparison import Comparison
from kit.model.evidence import Cell
from kit.model.findings import Access, Cause, NoCause
from kit.model.location import Location
from kit.nest.build import TESTS
from kit.trace.record import Flag
from kit.words import show

NOT_LOGGED = Mistake(NoCause.NOT_LOGGED)
_MOST_STORES = 10_000  # to one cell, that are searched for one which nothing reads
_MOST_NAMED = 3  # cells in a finding


def from_source(label: str, source: Side | None, compiled: Side | None, stage: str) -> Mistake:
    """Returns how a cell of the compiled program differs from the same cell of the source.

    `label` is the cell's name, and `stage` is the stage that is to blame, if one is.
    """
    if compiled and not source:
        return Mistake(findings.ExtraOutput(label), compiled.buffer)
    if found := of_state(label, compiled, source.version if source else None):
        return found
    assert source
    assert compiled
    if not source.history.trace.log or not compiled.history.trace.log:
        return NOT_LOGGED
    if compiled.version.wrote and not source.version.wrote:
        where = Location.at_time(compiled.history.trace, compiled.version.wrote)
        found = compiled.mistake(findings.UnexpectedWrite(label, where))
        return replace(found, source=(source.version,))
    try:
        difference = provenance.difference(source, compiled)
    except provenance.TooLong:
        return NOT_LOGGED
    if difference and not _may_be_unswitched(source, compiled, difference):
        return _other_cells(label, source, compiled, difference)
    found = operations.difference(label, source, compiled, stage)
    return found or compiled.mistake(findings.TooManyOperations(label))


def from_reference(
    label: str, source: Side | None, uses_more: Callable[[frozenset[Cell]], bool]
) -> Mistake:
    """Returns a sign of why a cell of the source differs from the reference, which has no history.

    `uses_more` says whether the reference's cell depends on input cells besides the given ones.
    """
    found = of_state(label, source, None)
    if not found and source and source.history.trace.log:
        found = _against_reference(label, source, uses_more)
    return replace(found, source=found.compiled, compiled=()) if found else NOT_LOGGED


def of_right_cell(label: str, source: Side | None, compiled: Side | None) -> Mistake | None:
    """Returns what can be said of a cell that is not wrong."""
    if source and source.version.bad:
        found = _of_undefined(label, source)
        finding = NoCause.ANY_VALUE_IS_RIGHT if compiled else found.finding
        return Mistake(finding, source=found.compiled)
    if not source or not compiled:
        return None
    same = show(source.version.value) == show(compiled.version.value)
    return Mistake(NoCause.SAME_VALUE if same else NoCause.WITHIN_TOLERANCE)


def of_state(label: str, side: Side | None, in_source: Version | None) -> Mistake | None:
    """Returns what the state of a cell's bytes shows by itself, if anything."""
    if not side:
        return Mistake(findings.NeverMade(label))
    got = side.version
    source_state = in_source.state if in_source else Flag.WRITTEN
    torn = got.state & Flag.TORN and not source_state & Flag.TORN
    if torn and got.written_bytes not in (0, 2**got.value.itemsize - 1):
        return side.mistake(findings.PartlyWritten(label, got.bytes()))
    if got.state & Flag.UNDEFINED:
        return _of_undefined(label, side)
    store_is_lost = source_state & Flag.WRITTEN and side.history.allocation(got).kind != "constant"
    if not got.state & Flag.WRITTEN and (store_is_lost or not got.state & Flag.PRESENT):
        found = side.mistake(findings.NeverWritten(label))
        return replace(found, source=(in_source,) if in_source else ())
    return side.mistake(findings.PartlyWritten(label, None)) if torn else None


def of_text(output: Comparison, stage: str) -> Mistake:
    """Returns the two versions of a printed string. It is a constant, so it has no history."""
    expected, got = (
        array.tobytes().rstrip(b"\0").decode(errors="replace")
        for array in (output.expected, output.got)
    )
    return Mistake(findings.OtherText(output.name, expected, got, stage))


def _of_undefined(label: str, side: Side) -> Mistake:
    """Follows an undefined value back to the operation or the load that brought it in."""
    history, origin = side
    trace = history.trace
    term = operations.undefined_origin(side) if trace.log else None
    if term and term.site:
        result = faults.undefined_result(term.site, term.formula())
        return side.mistake(findings.UndefinedValue(label, result), term.version)

    while bad := [parent for parent in history.parents(origin) if parent.bad]:
        origin = bad[0]
    allocation = history.allocation(origin)
    allocated = trace.sites[allocation.site]
    if allocated.why and not origin.lost and not origin.state & Flag.PRESENT:
        result = faults.undefined_result(allocated)
        return side.mistake(findings.UndefinedValue(label, result), origin)
    if not origin.read and not origin.wrote:
        return side.mistake(findings.NeverWritten(label))
    if origin.wrote and origin.state & Flag.PRESENT and not origin.lost:  # no load brought it in
        first, buffer, time = faults.first_undefined(trace)
        finding = findings.MadeFromUndefined(label, first)
        return Mistake(finding, buffer, time, compiled=side.path(origin))

    where = Location.at_time(trace, origin.read)
    load = Access("read", history.label(origin), allocation.name, where)
    made_from = findings.MadeFromBadCell(label, load, _cause_of_bad(origin))
    loops = [trace.loops[k].name for k in allocated.loops if trace.loops[k].name]
    if not origin.lost and allocation.scope == "rows":
        made_from = replace(made_from, private_to_thread=True)
    elif not origin.lost and loops:
        made_from = replace(made_from, allocated_in=loops[-1])
    return side.mistake(made_from, origin)


def _cause_of_bad(version: Version) -> Cause:
    if version.state & Flag.OUTSIDE:
        return Cause.OUT_OF_BOUNDS
    if version.state & Flag.FREED:
        return Cause.USE_AFTER_FREE
    return Cause.PARTIAL_WRITE if version.state & Flag.TORN else Cause.READ_BEFORE_WRITE


def _may_be_unswitched(source: Side, compiled: Side, difference: provenance.Difference) -> bool:
    """Whether the compiled cell lacks only scalars that the compiled program branches on."""
    lost = [source.history.allocation(version) for version in difference.lost]
    if difference.kind != "inputs" or difference.extra or any(each.shape for each in lost):
        return False
    trace, log = compiled.history.trace, compiled.history.log
    is_test = np.array([site.operation in TESTS for site in trace.sites])
    operands = log.operations["flows"][is_test[(log.operations["head"] >> 8).astype(int) - 1]]
    tested = {trace.blocks[block].name for block in log.rows["block"][operands[operands > 0]]}
    return all(each.name in tested for each in lost)


def _other_cells(
    label: str, source: Side, compiled: Side, difference: provenance.Difference
) -> Mistake:
    extra = _labels(compiled.history, difference.extra)
    lost = _labels(source.history, difference.lost)
    if difference.kind == "constants" and extra:  # they are told apart by their values
        if lost == extra[:1]:
            lost = (f"{lost[0]} = {show(difference.lost[0].value)}",)
        extra = (f"{extra[0]} = {show(difference.extra[0].value)}",)
    finding = findings.OtherCells(label, difference.kind, extra, lost)
    found = compiled.mistake(finding, *difference.extra[:1])
    if difference.kind == "inputs" and extra:  # blame the buffer that handed over the wrong input
        carrier = found.compiled[-2:][0]
        buffer = compiled.history.allocation(carrier).name
        found = replace(found, buffer=buffer, time=carrier.read or carrier.wrote)
    return replace(
        found,
        source=source.path(difference.lost[0]) if lost else (),
        compiled=found.compiled if extra else (),
    )


def _against_reference(
    label: str, side: Side, uses_more: Callable[[frozenset[Cell]], bool]
) -> Mistake:
    history, root = side
    behind = [version for version, _ in history.ancestry(root)]
    used_stores = {version.wrote for version in behind}
    latest_first = history.writes(root.block, root.cell, root.wrote)[::-1]
    for time in map(int, latest_first[:_MOST_STORES]):
        if time not in used_stores and history.log.sources(time):
            where = Location.at_time(history.trace, time)
            return Mistake(findings.DeadStore(label, where), side.buffer, time)
    if uses_more(frozenset(history.place(x) for x in behind if history.is_input(x))):
        return Mistake(findings.ReferenceUsesMore(label), side.buffer, root.wrote)
    return Mistake(findings.DiffersFromReference(label), side.buffer, root.wrote)


def _labels(history: History, versions: list[Version]) -> tuple[str, ...]:
    """Returns the names of the first few cells, and an empty name for each of the others."""
    named = [history.label(version) for version in versions[:_MOST_NAMED]]
    return (*named, *[""] * len(versions[_MOST_NAMED:]))
