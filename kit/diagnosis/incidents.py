"""Words a fault that the tracer caught in the act."""

from dataclasses import replace

from kit.diagnosis.history import Divergence, History
from kit.diagnosis.operations import undefined_noun
from kit.evidence.records import Cause
from kit.trace.record import Event, Incident, Site, Trace
from kit.words import bracketed, shape_text


def gravest(faults: list[Incident]) -> Incident:
    """The first, unless that is a race in a buffer which a barrier would still leave racing."""
    first = faults[0]
    hopeless = (x for x in faults if x.event == Event.RACE and x.block == first.block)
    return next(hopeless, first) if first.event == Event.UNORDERED else first


def describe(trace: Trace, fault: Incident, history: History | None = None) -> Divergence:
    site, block = trace.sites[fault.site], trace.blocks[fault.block]
    where = bracketed(trace.where(site, fault.loops))
    access = _access(trace, fault, history) + where

    def found(cause: Cause, sentence: str) -> Divergence:
        return Divergence(cause, sentence, block.name, fault.time)

    match fault.event:
        case Event.OUTSIDE:
            view = "" if site.shape in (None, block.shape) else "its view of "
            shape = shape_text(site.shape or block.shape)
            sentence = f"{access} is outside {view}{block.name}, of shape {shape}."
            return found(Cause.OUT_OF_BOUNDS, sentence)
        case Event.FREED:
            freed, made = trace.sites[fault.other], trace.sites[block.site]
            if freed.line and freed.line == made.line:  # what a step adds takes an old line
                rest = f"the dealloc. A pass added it, and the allocation, for line {made.line}"
            else:
                rest = f"the dealloc{_line(freed)}, which ended the allocation made"
                rest += _line(made) or " by a step"
            return found(Cause.USE_AFTER_FREE, f"{access} comes after {rest}.")
        case Event.BAD_FREE:
            return found(Cause.USE_AFTER_FREE, f"{access} frees memory that is not its to free.")
        case Event.RACE | Event.UNORDERED if fault.threads:
            cause = Cause.RACE if fault.event == Event.RACE else Cause.MISSING_BARRIER
            return found(cause, _race_of_threads(trace, fault, _access(trace, fault, history)))
        case Event.DIVERGENCE:
            sentence = (
                f"Only {fault.offset} of the block's {fault.other} threads come to a barrier"
                f"{where}. A GPU may then hang, or let them through too early."
            )
            return Divergence(Cause.MISSING_BARRIER, sentence, time=fault.time)
        case Event.RACE:
            other = trace.sites[fault.other]
            rival = f"a {'load' if other.kind == 'read' else 'store'}{_line(other)}"
            sentence = f"{access} races with {rival} in another iteration of a parallel loop."
            return found(Cause.RACE, sentence)
        case Event.CONSTANT_WRITE:
            return found(
                Cause.WRONG_DATAFLOW, f"A store{where} writes into the constant {block.name}."
            )
        case Event.UNDEFINED_CHOICE:
            origin = first_undefined(trace)
            sentence = f"A branch, an address or a divisor{where} depends on {origin.sentence}."
            return replace(origin, sentence=sentence)
        case Event.DIVISION:
            return found(
                Cause.WRONG_ARITHMETIC, f"An integer division{where} is by zero, or overflows."
            )
        case Event.PROMISE | Event.PRECONDITION:
            return found(Cause.BROKEN_PROMISE, f"{site.why}, but that is false{where}.")
        case Event.ASSERTION:
            return found(Cause.WRONG_ARITHMETIC, f"An assertion{where} fails.")
    return found(
        Cause.WRONG_ARITHMETIC, f"A loop{where} has a bound or a step that makes no sense."
    )


def _race_of_threads(trace: Trace, fault: Incident, access: str) -> str:
    (block, thread), (other_block, other_thread) = fault.threads
    site, other = trace.sites[fault.site], trace.sites[fault.other]
    own, rival = f"thread {thread}", f"thread {other_thread}"
    if block != other_block:
        own, rival = f"{own} of block {block}", f"{rival} of block {other_block}"
        why = "Nothing orders the blocks of one kernel."
    elif fault.event == Event.RACE:
        why = "Both are in one statement, so no barrier can go between them."
    else:
        why = f"No barrier for {trace.blocks[fault.block].scope} memory comes between them."
    return (
        f"{access} by {own}{bracketed(trace.where(site, fault.loops))} races with a "
        f"{'load' if other.kind == 'read' else 'store'}{_line(other)} by {rival}. {why}"
    )


def first_undefined(trace: Trace) -> Divergence:
    """The first undefined value of a trace. Its `sentence` is only a noun."""
    first = next((x for x in trace.incidents if x.event in (Event.EARLY_READ, Event.POISON)), None)
    if not first:
        return Divergence(Cause.READ_BEFORE_WRITE, "an undefined value")
    block, site = trace.blocks[first.block], trace.sites[first.site]
    if first.event == Event.EARLY_READ and not (site := trace.sites[block.site]).why:
        noun = f"a cell of {block.name} that nothing has written yet"
        return Divergence(Cause.READ_BEFORE_WRITE, noun, block.name, first.time)
    noun = f"the undefined result of {undefined_noun(site)}{bracketed(trace.where(site, ()))}"
    return Divergence(Cause.UNDEFINED_VALUE, noun, block.name, first.time)


def _access(trace: Trace, fault: Incident, history: History | None) -> str:
    site, block = trace.sites[fault.site], trace.blocks[fault.block]
    if site.kind not in ("read", "write"):
        return f"A dealloc of {block.name}"
    if fault.event == Event.OUTSIDE and (site.shape == block.shape or block.scope == "rows"):
        cell = f"{block.name}[{', '.join(map(str, fault.index))}]"
    elif fault.event == Event.RACE and history and trace.log:
        cell = history.label(history.at(fault.time))
    else:
        cell = block.label(fault.offset // block.width)
    return f"A load of {cell}" if site.kind == "read" else f"A store to {cell}"


def _line(site: Site) -> str:
    return f" on line {site.line}" if site.line else ""
