"""Where two values that are made of the same cells come apart: at which operation, or which term.

A compiler may regroup a sum or a product, so those are compared as collections of terms.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from kit.diagnosis.history import Divergence, Side
from kit.diagnosis.terms import Term
from kit.evidence.records import Cause
from kit.nest.language import bits
from kit.trace.record import Site
from kit.words import bracketed, counted, listed, show

Pair = tuple[Term, Term]  # of the source, and of the compiled program
_IDENTITY = {"add": 0, "mul": 1}
_COMMUTING = ("add", "mul", "min", "max", "and", "or", "xor", "eq", "ne", "minimum", "maximum")
_MOST = 20_000  # operations that one walk visits
_SHOWN = 4


def difference(label: str, source: Side, compiled: Side, subject: str) -> Divergence | None:
    """`subject` names the compiled program at the start of a sentence. None if the log ends."""
    due, got = Term.of(source), Term.of(compiled)
    for _ in range(_MOST):
        if not due.known or not got.known:
            break
        pairs: list[Pair] = []
        for operation, ours, theirs in _chains(due, got):
            lost, extra = _unmatched(ours, theirs)
            if bool(lost) != bool(extra):
                found = _other_terms(operation, ours, theirs, lost or extra, got, subject)
                return _placed(found, label, (source, compiled), (due, got))
            if len(lost) == len(extra):
                pairs = pairs or _paired(lost, extra)
        pairs = pairs or ([] if _is_narrower(got, due) else _differing_operands(due, got))
        pair = next((x for x in pairs if not _within_rounding(*x)), next(iter(pairs), None))
        if pair and ((pair[0].site and pair[1].site) or _wraps(*pair) or _wraps(*pair[::-1])):
            due, got = pair
            continue
        if pair:  # one of them is an input or a constant, so show the operations that use them
            due, got = pair[0].user or due, pair[1].user or got
        found = Divergence(Cause.WRONG_ARITHMETIC, _side_by_side(due, got, subject))
        return _placed(found, label, (source, compiled), (due, got))
    return None


def undefined_origin(side: Side) -> Term | None:
    """The operation that made an undefined value, if it is not memory that held nothing."""
    term = Term.of(side)
    while bad := [x for x in term.deciding if x.undefined]:
        term = bad[0]
    return term if term.site and term.undefined else None


def undefined_noun(site: Site, term: Term | None = None) -> str:
    """What an operation did to have no defined result."""
    if site.why or site.operation == "undefined":
        return site.why or "an operation with no value"
    shown = f"{term.formula()}, " if term else ""
    if site.operation in ("shl", "shr"):
        return f"{shown}a shift of an {site.dtype.lstrip('u')} by a count outside its width"
    if site.operation == "cast":
        return f"{shown}a conversion to {site.dtype} of a value that does not fit"
    return f"{shown}a division by zero, or one that overflows"


def _chains(due: Term, got: Term) -> Iterator[tuple[str, list[Term], list[Term]]]:
    """Both values as sums, or as products. A chain is taken whole at its top, and only there."""
    for operation in dict.fromkeys((due.operation, got.operation)):
        inside = due.user and due.user.operation == operation
        # A sum may have lost all its terms but one. A lone factor is better shown as it is.
        whole = operation == "add" or due.operation == got.operation == "mul"
        if whole and not inside:
            ours, theirs = _terms(due, operation), _terms(got, operation)
            if all(x.known for x in ours + theirs) and len(ours + theirs) < _MOST:
                yield operation, ours, theirs


def _terms(top: Term, operation: str) -> list[Term]:
    terms, stack = list[Term](), [top]
    while stack and len(terms) + len(stack) < _MOST:
        if (term := stack.pop()).operation == operation:
            stack += reversed(term.operands)
        elif term.value != _IDENTITY[operation] or term.site or term.is_input:
            terms.append(term)
    return terms + stack


def _unmatched(ours: list[Term], theirs: list[Term]) -> tuple[list[Term], list[Term]]:
    """The terms that only one side has. Their inputs tell equal values apart, where that helps."""
    for key in (lambda x: (x.exact, _inputs(x)), lambda x: x.exact):
        lost, extra = _without(ours, theirs, key), _without(theirs, ours, key)
        if not lost or not extra or set(map(_inputs, lost)) == set(map(_inputs, extra)):
            break
    return lost, extra


def _without(these: list[Term], those: list[Term], key: Callable[[Term], Hashable]) -> list[Term]:
    spare, left = Counter(map(key, those)), []
    for term in these:
        spare[key(term)] -= 1
        if spare[key(term)] < 0:
            left.append(term)
    return left


def _inputs(term: Term) -> frozenset[tuple[str, int]]:
    """The first few input cells behind a term."""
    history, queue = term.history, [term]
    for each in islice(queue, 16):
        queue += each.operands
    return frozenset(history.place(history.at(x.flow)) for x in queue if x.is_input)


def _paired(lost: list[Term], extra: list[Term]) -> list[Pair]:
    twins = {_inputs(x): x for x in reversed(extra)}
    pairs = zip(lost, extra, strict=True)
    return [(x, twins.get(key, y) if (key := _inputs(x)) else y) for x, y in pairs]


def _differing_operands(due: Term, got: Term) -> list[Pair]:
    if due.operation.replace("if", "select") != got.operation.replace("if", "select"):
        return []
    orders = [got.deciding, got.deciding[::-1]] if due.operation in _COMMUTING else [got.deciding]
    pairings = (zip(due.deciding, order, strict=False) for order in orders)
    return min(([(x, y) for x, y in pairs if x.exact != y.exact] for pairs in pairings), key=len)


def _is_narrower(got: Term, due: Term) -> bool:
    """Two sums of other terms: their types tell more than any pair of their operands."""
    if not (got.site and due.site and got.operation == due.operation == "add"):
        return False
    return "int" in got.site.dtype and bits(got.site.dtype) < bits(due.site.dtype)


def _within_rounding(a: Term, b: Term) -> bool:
    if not isinstance(a.value, np.floating):
        return False
    return abs(float(a.value) - float(b.value)) <= 4 * float(np.spacing(abs(a.value)))


def _wraps(outer: Term, inner: Term) -> bool:
    """Whether `outer` is one more operation on the value of `inner`."""
    return any((x.exact, x.operation) == (inner.exact, inner.operation) for x in outer.deciding)


def _side_by_side(due: Term, got: Term, subject: str) -> str:
    if due.site and got.site and due.operation == got.operation:
        types = [
            f" in {x.dtype}" if due.site.dtype != got.site.dtype else ""
            for x in (due.site, got.site)
        ]
        return f"The source computes {due}{types[0]}. {subject} computes {got}{types[1]}."
    ours, theirs = (f"{'computes' if x.site else 'takes'} {x}" for x in (due, got))
    if due.site and got.site and not _wraps(got, due) and _wraps(due, got):
        theirs += ", and stops there"
    elif due.site and _wraps(got, due):
        theirs = f"goes on to compute {got}"
    return f"The source {ours}. {subject} {theirs}."


def _other_terms(
    operation: str, ours: list[Term], theirs: list[Term], odd: list[Term], got: Term, subject: str
) -> Divergence:
    fewer = len(theirs) < len(ours)
    if operation == "add" and (iterations := _iterations(ours, theirs)):
        if fewer and _all_computed(odd[0], got):
            text = f"{subject} takes a stale value, {show(got.value)}, from before {iterations}."
        else:
            text = f"The source adds up {counted(len(ours), 'term')}. {subject} adds up"
            text += f" {len(theirs)}: it {'misses' if fewer else 'also runs'} {iterations}."
        return Divergence(Cause.WRONG_DATAFLOW, text)
    moved = len(odd) > 1 or _inputs(odd[0])
    cause = Cause.WRONG_DATAFLOW if moved and operation == "add" else Cause.WRONG_ARITHMETIC
    noun = "term" if operation == "add" else "factor"
    repeated = odd[0].exact in {x.exact for x in (theirs if fewer else ours)}
    if len(odd) == 1 and not repeated and (user := odd[0].user):
        value = f"the {noun} {show(odd[0].value)}"
        if fewer:
            return Divergence(cause, f"The source computes {user}. {subject} lacks {value}.")
        return Divergence(cause, f"{subject} computes {user}. The source lacks {value}.")
    values = listed([show(x.value) for x in odd], _SHOWN)
    text = f"The source has {counted(len(ours), noun)}. {subject} has {len(theirs)}"
    return Divergence(cause, f"{text}: it {'leaves out' if fewer else 'adds'} {values}.")


def _iterations(ours: Sequence[Term], theirs: Sequence[Term]) -> str:
    """Those that only one side runs, if each term is stored and both name their loops alike."""
    due, got = (
        Counter(x.history.trace.where_at(x.version.wrote) for x in side) for side in (ours, theirs)
    )
    places = list((due - got) + (got - due))
    missing = not got - due and not any(x in got for x in places)
    extra = not due - got and len(due) > 1
    if not (missing or extra) or not all(" = " in x for x in places):
        return ""
    line = places[0].partition(", ")[0]
    shared = line.startswith("line ") and all(x.startswith(f"{line}, ") for x in places)
    shown = [f"({x.removeprefix(f'{line}, ') if shared else x})" for x in places]
    noun = "the iteration" if len(places) == 1 else "the iterations"
    return f"{noun} {listed(shown, _SHOWN)}{f' of {line}' if shared else ''}"


def _all_computed(lost: Term, got: Term) -> bool:
    """Whether the compiled program adds on that line as often as the source, if to no avail."""
    if not lost.user or not (site := lost.user.site) or not site.line:
        return False

    def count(term: Term) -> int:
        sites = enumerate(term.history.trace.sites)
        heads = [k + 1 for k, x in sites if (x.line, x.operation) == (site.line, site.operation)]
        return int(np.isin(term.history.log.operations["head"] >> 8, heads).sum())

    return count(got) == count(lost)


def _placed(found: Divergence, label: str, sides: tuple[Side, Side], pair: Pair) -> Divergence:
    (source, compiled), (due, got) = sides, pair
    cell = label if due.version == source.version else source.history.label(due.version)
    line = next((x.site.line for x in pair if x.site and x.site.line), 0)
    lead = f"The first difference is at {cell}{bracketed(f'line {line}' if line else '')}."
    assert found.cause
    placed = compiled.at(found.cause, f"{lead} {found.sentence}", got.version)
    return replace(placed, source=source.path(due.version))
