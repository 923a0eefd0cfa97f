"""The one explainer. It follows a wrong cell's two histories to the place where they diverge.

The cause, the summary and the why view all read its result.
"""

from collections.abc import Callable
from dataclasses import replace

from kit.diagnosis import incidents, operations, provenance
from kit.diagnosis.history import Divergence, History, Side, Version
from kit.evidence.comparison import Comparison
from kit.evidence.records import Cause
from kit.trace.record import Flag
from kit.words import bracketed, listed, show

ONLY_IN_RUN = Divergence(
    None, "It is right in the last stage that the kit can trace, and wrong in the real run."
)
UNLOGGED = Divergence(None, "The trace is too long to log, so the cause is not known.")
_MOST_STORES = 10_000


def from_source(label: str, source: Side | None, compiled: Side | None, subject: str) -> Divergence:
    """`subject` names the compiled program at the start of a sentence."""
    if compiled and not source:
        return Divergence(Cause.WRONG_DATAFLOW, f"The source makes no {label}.", compiled.buffer)
    if found := of_state(label, compiled, source.version if source else None):
        return found
    assert source
    assert compiled
    if not source.history.trace.log or not compiled.history.trace.log:
        return UNLOGGED
    if compiled.version.wrote and not source.version.wrote:
        where = bracketed(compiled.history.trace.where_at(compiled.version.wrote))
        text = f"{label} is written{where}, but the source leaves it alone."
        return replace(compiled.at(Cause.WRONG_DATAFLOW, text), source=(source.version,))
    if apart := provenance.difference(source, compiled):
        return _other_cells(label, source, compiled, apart)
    if found := operations.difference(label, source, compiled, subject):
        return found
    text = f"{label} is made from the same cells as in the source, by too many operations to log."
    return compiled.at(Cause.WRONG_ARITHMETIC, text)


def from_reference(
    label: str, source: Side | None, uses_more: Callable[[set[tuple[str, int]]], bool]
) -> Divergence:
    """A reference has no history, so this can only look for signs."""
    found = of_state(label, source, None)
    if not found and source and source.history.trace.log:
        found = _against_reference(label, source, uses_more)
    return replace(found, source=found.compiled, compiled=()) if found else UNLOGGED


def of_right_cell(label: str, source: Side | None, compiled: Side | None) -> Divergence:
    if source and source.version.bad:
        found = _of_undefined(label, source)
        text = "The source gives it no value, so any value is right." if compiled else ""
        return Divergence(None, text or found.sentence, source=found.compiled)
    if not source or not compiled:
        return Divergence(None, "")
    if show(source.version.value) == show(compiled.version.value):
        return Divergence(None, "Both give the same value.")
    return Divergence(None, "The two differ by no more than the language allows.")


def of_state(label: str, side: Side | None, due: Version | None) -> Divergence | None:
    """What the shadow memory shows by itself. `due` is the same cell in the source."""
    if not side:
        return Divergence(Cause.NEVER_WRITTEN, f"The program never makes {label}.")
    got, due_state = side.version, due.state if due else Flag.WRITTEN
    torn = got.state & Flag.TORN and not due_state & Flag.TORN
    if torn and got.written_bytes not in (0, 2**got.value.itemsize - 1):
        return side.at(Cause.PARTIAL_WRITE, f"{label} has only {got.describe_bytes()}.")
    if got.state & Flag.UNDEFINED:
        return _of_undefined(label, side)
    store_is_lost = due_state & Flag.WRITTEN and side.history.allocation(got).kind != "constant"
    if not got.state & Flag.WRITTEN and (store_is_lost or not got.state & Flag.PRESENT):
        found = side.at(Cause.NEVER_WRITTEN, f"Nothing writes {label}.")
        return replace(found, source=(due,) if due else ())
    if torn:
        text = f"{label} is made from a cell that was only partly written."
        return side.at(Cause.PARTIAL_WRITE, text)
    return None


def of_text(output: Comparison, subject: str) -> Divergence:
    """A printed string is a constant, so it was another path that led to it."""
    texts = (
        x.tobytes().rstrip(b"\0").decode(errors="replace") for x in (output.expected, output.got)
    )
    due, got = (repr(x) if x else "nothing" for x in texts)
    text = f"As {output.name}, the source prints {due}. {subject} prints {got}."
    return Divergence(Cause.WRONG_DATAFLOW, text)


def _of_undefined(label: str, side: Side) -> Divergence:
    history, origin = side
    if history.trace.log and (term := operations.undefined_origin(side)) and term.site:
        where = history.trace.where(term.site, ())
        text = f"{label} is undefined: it comes from {operations.undefined_noun(term.site, term)}"
        return side.at(Cause.UNDEFINED_VALUE, f"{text}{bracketed(where)}.", term.version)
    while bad := [x for x in history.parents(origin) if x.bad]:
        origin = bad[0]
    trace, buffer = history.trace, history.allocation(origin).name
    made = trace.sites[history.allocation(origin).site]
    if made.why and not origin.lost and not origin.state & Flag.PRESENT:
        text = f"{label} is undefined: it comes from {made.why}{bracketed(trace.where(made, ()))}."
        return side.at(Cause.UNDEFINED_VALUE, text, origin)
    if origin.state & Flag.OUTSIDE:
        cause, trouble = Cause.OUT_OF_BOUNDS, f"is outside {buffer}"
    elif origin.state & Flag.FREED:
        cause, trouble = Cause.USE_AFTER_FREE, "has been freed"
    elif origin.state & Flag.TORN:
        cause, trouble = Cause.PARTIAL_WRITE, "is only partly written"
    else:
        cause, trouble = Cause.READ_BEFORE_WRITE, "nothing has written yet"
    if not origin.read and not origin.wrote:
        return side.at(Cause.NEVER_WRITTEN, f"Nothing writes {label}.")
    if origin.wrote and origin.state & Flag.PRESENT and not origin.lost:  # no load brought it in
        found = incidents.first_undefined(trace)
        text = f"{label} is made from {found.sentence}."
        return replace(found, sentence=text, compiled=side.path(origin))
    cell, where = history.label(origin), bracketed(trace.where_at(origin.read))
    text = f"{label} is made from {'its own old value' if cell == label else cell}, which {trouble}"
    loops = [trace.loops[k].name for k in trace.sites[history.allocation(origin).site].loops]
    if not origin.lost and history.allocation(origin).scope == "rows":
        return side.at(cause, f"{text}{where}. Each thread has its own {buffer}.", origin)
    if not origin.lost and (named := list(filter(None, loops))):
        return side.at(
            cause, f"{text}{where}. {buffer} is allocated anew for each {named[-1]}.", origin
        )
    return side.at(cause, f"{text}{where}.", origin)


def _other_cells(
    label: str, source: Side, compiled: Side, apart: provenance.Difference
) -> Divergence:
    extra, lost = _labels(compiled.history, apart.extra), _labels(source.history, apart.lost)
    if not extra:
        text = f"is made without {lost}, which the source uses"
    elif apart.kind == "too late":
        text = f"reads {extra} after it is overwritten; the source reads it before"
    elif apart.kind == "too early":
        text = f"reads {extra} before it is updated; the source reads it after"
    else:
        if apart.kind == "constants":
            extra = compiled.history.label(apart.extra[0])
            lost += f" = {show(apart.lost[0].value)}" if lost == extra else ""
            extra += f" = {show(apart.extra[0].value)}"
        instead = (
            f"where the source uses {lost}" if lost else "which the source does not use for it"
        )
        text = f"is made from {extra}, {instead}"
    found = compiled.at(Cause.WRONG_DATAFLOW, f"{label} {text}.", *apart.extra[:1])
    if apart.kind == "inputs" and apart.extra:  # the buffer that handed over the wrong input
        carrier = found.compiled[-2:][0]
        buffer = compiled.history.allocation(carrier).name
        found = replace(found, buffer=buffer, time=carrier.read or carrier.wrote)
    return replace(
        found,
        source=source.path(apart.lost[0]) if apart.lost else (),
        compiled=found.compiled if apart.extra else (),
    )


def _against_reference(
    label: str, side: Side, uses_more: Callable[[set[tuple[str, int]]], bool]
) -> Divergence:
    history, root = side
    behind = [version for version, _ in history.ancestry(root)]
    used = {version.wrote for version in behind}
    latest_first = history.writes(root.block, root.cell, root.wrote)[::-1]
    for time in map(int, latest_first[:_MOST_STORES]):
        if time not in used and history.log.sources(time):
            where = bracketed(history.trace.where_at(time))
            text = f"A value stored in {label}{where} is overwritten unread."
            return Divergence(Cause.WRONG_DATAFLOW, text, side.buffer, time)
    if uses_more({history.place(x) for x in behind if history.is_input(x)}):
        text = f"The reference makes {label} from inputs that the source does not use for it."
        return Divergence(Cause.WRONG_DATAFLOW, text, side.buffer, root.wrote)
    text = f"No access faults, but the source computes another {label} than its reference does."
    return Divergence(Cause.WRONG_ARITHMETIC, text, side.buffer, root.wrote)


def _labels(history: History, versions: list[Version]) -> str:
    shown = [history.label(x) for x in versions[:3]]
    return listed(shown + [""] * len(versions[3:]), most=3)
