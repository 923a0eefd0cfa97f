"""Reads a log of the IR dumps that -mlir-print-ir-before and -mlir-print-ir-after write."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from kit.backends.mlir import functions, tools
from kit.errors import KitError

# `// -----// IR Dump After CSE (cse) //----- //`, or in old releases `*** IR Dump After CSE ***`.
_HEADING = re.compile(
    r"^[ \t]*(?://[ \t]*)?(?:-+//|\*\*\*) IR Dump "
    r"(?P<when>Before|After) (?P<title>\S+)(?P<rest>.*)",
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
# What stands before a heading, such as the time in the log of a CI job, and the line after it.
_PREFIXED_HEADING = re.compile(
    r"^(?![ \t]*(?://|-+//|\*\*\*))(?P<prefix>.{1,200}?)(?://[ \t]*)?(?:-+//|\*\*\*) IR Dump "
    r".*\n(?P<next>.*)",
    re.MULTILINE,
)
_START_OF_IR = re.compile(r'[#!][\w.]+ = |"?(?:builtin\.)?module[ "]|"?\w+\.func[ "]')
# What differs between the prefixes of two lines: a number, or a logger's level.
_VARYING = r"(?: *\d++| *(?i:trace|debug|info|warn(?:ing)?|error|std(?:out|err))(?: +(?=[]:|]))?)"
# What is printed after an operation, and belongs to it: locations, and large constants.
_TRAILER = re.compile(r"(?:\s*#loc.*)*(?:\s*\{-#(?s:.*?)#-\})?")
# An error stops the pipeline, and mlir-opt prints the marker between the parts of a split file.
_END_OF_PROGRAM = re.compile(r": error: |^// -----$", re.MULTILINE)
_DECLARATION = re.compile(r"\s*\w+\.func .*[^,(\s]\s*$")  # if the line opens no region
_MODULE = re.compile(r'^[ \t]*"?(?:builtin\.)?module\b', re.MULTILINE)


@dataclass(frozen=True)
class Dump:
    """The IR of a module or a function, just before or after one pass."""

    line: int  # of its heading
    is_after: bool
    pass_name: str
    text: str  # with an empty line for each earlier line of the log
    has_failed: bool  # the pass failed, so the text may not be valid IR
    rest: str  # whatever follows it in the log, up to the next dump

    @cached_property
    def names(self) -> list[str]:
        """The functions that it defines."""
        return list(functions.definitions(self.text))

    @property
    def is_module(self) -> bool:
        """Whether it shows a whole module, and not one function."""
        return bool(_MODULE.search(self.text))


def title(earlier: Dump, later: Dump) -> str:
    """Returns words for the change between two dumps, such as `after cse, line 40`."""
    if later.is_after:
        return f"after {later.pass_name}, line {later.line}"
    if earlier.is_after:  # the passes that made the change have no dump
        return f"between {earlier.pass_name} and {later.pass_name}, line {later.line}"
    return f"from {earlier.pass_name} up to {later.pass_name}, line {later.line}"


def is_log(text: str) -> bool:
    """True if the text has several dumps. One alone is an ordinary module."""
    return "IR Dump" in text and len(_HEADING.findall(_without_prefixes(text))) > 1


def check_headings(path: str, text: str) -> None:
    """Raises KitError if a log has the heading of a dump that `read` would pass over."""
    text = _without_prefixes(text) if "IR Dump" in text else ""
    if heading := _PREFIXED_HEADING.search(text):
        line = text.count("\n", 0, heading.start()) + 1
        raise KitError(
            f"{path}, line {line}: the kit cannot tell this dump's IR from what a logger put "
            "before each line; remove those prefixes"
        )


def _without_prefixes(text: str) -> str:
    """Returns a log without its colours, and without what a logger put before each line."""
    text = _COLOUR.sub("", text)
    for heading in _PREFIXED_HEADING.finditer(text):
        words = re.split(_VARYING, heading["prefix"].rstrip())
        prefix = _VARYING.join(map(re.escape, words))
        if re.match(prefix, heading["next"]):
            return re.sub(rf"(?m)^\ufeff?{prefix} ?", "", text)
        if _START_OF_IR.match(heading["next"]):  # the logger was called once for each dump
            return re.sub(rf"(?m)^\ufeff?{prefix} ?(?=.* IR Dump )", "", text)
    return text


def read(text: str) -> Iterator[Dump]:
    """Yields the dumps of a log."""
    text = _without_prefixes(text)
    headings = list(_HEADING.finditer(text))
    ends = [heading.start() for heading in headings[1:]] + [len(text)]
    line = 1
    position = 0
    for heading, end in zip(headings, ends, strict=True):
        line += text.count("\n", position, heading.start())
        position = heading.start()
        flag = re.search(r"\(([\w-]+)\)", heading["rest"])
        pass_name = flag[1] if flag else heading["title"].rstrip(":")
        operation = _first_operation(text[heading.end() : end])
        yield Dump(
            line,
            is_after=heading["when"] == "After",
            pass_name=pass_name,
            text="\n" * (line - 1) + operation,
            has_failed=heading["rest"].startswith(" Failed"),
            rest=text[heading.end() + len(operation) - 1 : end],
        )


def _first_operation(text: str) -> str:
    """Returns the text up to the end of its first operation. Other output may follow a dump."""
    depth = 0
    length = 0
    for line in text.splitlines(keepends=True):
        length += len(line)
        was_inside = depth > 0
        depth += functions.depth_change(line)
        if depth <= 0 and (was_inside or _DECLARATION.match(line)):
            trailer = _TRAILER.match(text, length)
            return text[: trailer.end() if trailer else length] + "\n"
    return text


def _openers(dumps: Sequence[Dump]) -> dict[Dump, Dump]:
    """Returns, for each dump after a pass, the one before that run of the pass, if there is one."""
    stack: list[Dump] = []
    found = {}
    for dump in dumps:
        if not dump.is_after:
            stack.append(dump)
        elif runs := [x for x in reversed(stack) if x.pass_name == dump.pass_name]:
            # Threads run a pass on several functions at once.
            found[dump] = next((x for x in runs if set(x.names) & set(dump.names)), runs[0])
            stack.remove(found[dump])
    return found


def _outermost(text: str) -> list[Dump]:
    """Returns the dumps, less those of passes that another one runs, as the inliner does.

    The dumps around the outer pass cover their work.
    """
    dumps = list(read(text))
    position = {dump: k for k, dump in enumerate(dumps)}
    inner = set()
    for after, before in _openers(dumps).items():
        between = [] if after.has_failed else dumps[position[before] + 1 : position[after]]
        inner |= {x for x in between if x.names and set(x.names) <= set(before.names)}
    return [dump for dump in dumps if dump not in inner]


def _by_function(text: str) -> dict[str, list[Dump]]:
    """Returns the dumps of each function, in order, unless another function has its name."""
    by_name: dict[str, list[Dump]] = {}
    shared: set[str] = set()
    for dump in _outermost(text):
        shared.update(functions.namesakes(dump.text))
        for name in dump.names:
            by_name.setdefault(name, []).append(dump)
    return {name: dumps for name, dumps in by_name.items() if name not in shared}


def _rounds(name: str, dumps: list[Dump], restarts: Sequence[Dump]) -> list[list[Dump]]:
    """Cuts a function's dumps where another program may begin, given the log's `restarts`.

    Under -split-input-file, the whole pipeline runs again on another program that may have the
    same names. So each round stands alone, unless it begins with the very text that the last one
    ended with.
    """
    starts = _possible_starts(dumps, restarts)
    rounds = [dumps[:1]]
    for earlier, later in pairwise(dumps):
        if later in starts and not _has_same(name, earlier.text, later.text):
            rounds.append([])
        rounds[-1].append(later)
    return rounds


def _possible_starts(dumps: list[Dump], restarts: Sequence[Dump]) -> set[Dump]:
    """Returns the dumps of a function at which the pipeline may have begun again."""
    before = [dump for dump in dumps if not dump.is_after]
    # -mlir-print-ir-after-change leaves out only dumps after a pass.
    starts = {*_restarts(dumps), *_restarts(before)}
    openers = _openers(dumps)
    closed = set(openers.values())
    for earlier, later in pairwise(dumps):
        # A function prints differently alone and in its module, so such texts say nothing.
        if earlier in openers and later in closed and earlier.is_module == later.is_module:
            starts.add(later)  # two whole logs that were joined look like this
        if any(tools.names_compiler([word]) for word in earlier.rest.split()):
            starts.add(later)  # a new command may read another file
        if _are_around_one_pass(earlier, later):
            continue
        # A function need not reach the end of the pipeline: it may be inlined and dropped.
        is_repeat = any(x.pass_name == later.pass_name for x in dumps if x.line < later.line)
        if is_repeat and any(earlier.line < x.line <= later.line for x in restarts):
            starts.add(later)
        has_ended = earlier.has_failed or _END_OF_PROGRAM.search(earlier.rest)
        # With dumps on both sides of the passes, no pass explains a change before the first one.
        is_first_again = later in before and later.pass_name == before[0].pass_name
        is_interrupted = earlier.is_after and not later.is_after and earlier.rest.strip()
        if has_ended or is_interrupted or (is_first_again and len(before) < len(dumps)):
            starts.add(later)
    return starts


def _are_around_one_pass(earlier: Dump, later: Dump) -> bool:
    return later.is_after and not earlier.is_after and later.pass_name == earlier.pass_name


def _has_same(name: str, first: str, second: str) -> bool:
    """True if two texts have one function, and it is the same with all that it uses."""
    return name in functions.definitions(second) and name not in functions.changed(first, second)


def histories(text: str) -> Iterator[tuple[str, list[Dump]]]:
    """Yields the name of each function, with a run of its dumps that are of one program."""
    restarts = _restarts(_outermost(text))
    for name, dumps in _by_function(text).items():
        for history in _rounds(name, dumps, restarts):
            yield name, history


def _restarts(dumps: Sequence[Dump]) -> list[Dump]:
    """Returns each dump that is like the first, and directly follows one that is like the last."""
    places = [(dump.pass_name, dump.is_after) for dump in dumps]
    pairs = zip(pairwise(places), dumps[1:], strict=True)
    return [dump for pair, dump in pairs if pair == (places[-1], places[0])]


def changes(text: str) -> Iterator[tuple[Dump, Dump, list[str]]]:
    """Yields each dump that differs from the last dump of its functions.

    It yields the earlier dump, the later one, and the names of the functions that differ.
    """
    earlier_dumps: dict[Dump, dict[str, Dump]] = {}  # for each function of a later dump
    for name, dumps in histories(text):
        for earlier, later in pairwise(dump for dump in dumps if not dump.has_failed):
            earlier_dumps.setdefault(later, {})[name] = earlier
    for later in sorted(earlier_dumps, key=lambda dump: dump.line):
        earlier = _joined(set(earlier_dumps[later].values()))
        changed = functions.changed(earlier.text, later.text)
        if names := [name for name in changed if name in earlier_dumps[later]]:
            yield earlier, later, names


def _joined(dumps: Collection[Dump]) -> Dump:
    """Returns the module that some dumps of single functions make up. Lines keep their numbers.

    A pass on a module may change a private function together with its callers.
    """
    first, *others = sorted(dumps, key=lambda dump: dump.line)
    text = first.text
    for dump in others:
        if functions.definitions(dump.text).keys() & functions.definitions(text).keys():
            text = functions.replaced(text, dump.text)
        else:
            text += dump.text[text.count("\n") :]
    return replace(first, text=text)


def unseen_callers(earlier: Dump, later: Dump, entries: Sequence[str]) -> str:
    """Returns a sentence if one of these functions cannot be judged without its callers.

    A pass on the module may fit a private function to the arguments that its callers give it, as
    sccp does. Such a pass may have run between any two dumps that are not around one pass.
    """
    shows_callers = earlier.is_module and later.is_module
    private = [name for name in entries if functions.is_private(name, earlier.text)]
    if not private or shows_callers or _are_around_one_pass(earlier, later):
        return ""
    return (
        f"The private function @{private[0]} changes before line {later.line}, and these dumps "
        "lack its callers. A pass may have fitted it to them. Add -mlir-print-ir-module-scope, or "
        "-mlir-print-ir-before-all and -mlir-print-ir-after-all."
    )


def gaps(text: str, entry: str | None) -> list[tuple[Dump, str]]:
    """Returns a dump at each part of the pipeline that no diff covers, with the reason."""
    chosen = [(name, dumps) for name, dumps in histories(text) if entry in (None, name)]
    with_earlier = {dump for _, dumps in chosen for dump in dumps[1:]}
    with_later = {dump for _, dumps in chosen for dump in dumps[:-1]}
    omits_unchanged = _omits_unchanged(text)
    found: dict[str, Dump] = {}
    for dump in sorted({dump for _, dumps in chosen for dump in dumps}, key=lambda x: x.line):
        if dump.has_failed:
            reason = f"The pass {dump.pass_name} failed, so it has no result to check."
        elif dump.is_after and dump not in with_earlier:
            reason = (
                f"The log has no dump before {dump.pass_name}, so that pass was not checked. "
                "Add -mlir-print-ir-before-all."
            )
        elif dump.is_after or dump in with_later or _changed_nothing(dump, omits_unchanged):
            continue
        else:
            reason = (
                f"The log has no dump after {dump.pass_name}, so that pass was not checked. Add "
                "-mlir-print-ir-after-all, and leave out -mlir-print-ir-after-change."
            )
        found.setdefault(reason, dump)
    for dump in read(text):
        if reason := functions.confusion(dump.text, entry):
            found.setdefault(reason, dump)
    for dump, what in _unread(_outermost(text), entry):
        found.setdefault(f"{what}, so the kit could not check {dump.pass_name}.", dump)
    if restart := _first_restart(chosen):
        reason, dump = restart
        found[reason] = dump
    return [(dump, reason) for reason, dump in found.items()]


def _unread(dumps: Sequence[Dump], entry: str | None) -> Iterator[tuple[Dump, str]]:
    """Yields each dump that differs from the one before in a way that no diff shows, with how."""
    openers = _openers(dumps)
    closed = set(openers.values())
    for previous, dump in pairwise([replace(dumps[0], text=""), *dumps]):
        if dump in closed or dump.has_failed:
            continue
        earlier = openers.get(dump, previous).text
        lost = [x for x in functions.lost(earlier, dump.text) if entry in (None, x)]
        others = functions.outside(dump.text)
        regions = [x for x in others if x.endswith("{") and not x.startswith("transform.")]
        if lost and dump.is_after and (dump in openers or dump.is_module):
            yield dump, f"This dump has no func.func or llvm.func @{lost[0]} any more"
        elif regions and not entry and others != functions.outside(earlier):
            yield dump, f"`{regions[0].split()[0]}` is neither a func.func nor an llvm.func"


def _first_restart(chosen: Sequence[tuple[str, list[Dump]]]) -> tuple[str, Dump] | None:
    """Returns the first place where a function changes between two rounds, with a sentence."""
    for (name, earlier), (next_name, later) in pairwise(chosen):
        if name == next_name:
            reason = (
                f"@{name} differs between the dumps on lines {earlier[-1].line} and "
                f"{later[0].line}. Passes with no dump changed it, or it is another program. Add "
                "-mlir-print-ir-before-all and -mlir-print-ir-after-all, or use `kit diff`."
            )
            return reason, later[0]
    return None


def _omits_unchanged(text: str) -> bool:
    """True if a log shows that a pass has no dump after it only when it changed nothing.

    It may quote the flag for that, if dumps after passes were on at all. Or else one pass has
    such a dump at one place, and none at another.
    """
    prints_after = "-mlir-print-ir-after-all" in text or "IR Dump After" in text
    if "-mlir-print-ir-after-change" in text and prints_after:
        return True
    with_result = set()
    without_result = set()
    for dumps in _by_function(text).values():
        with_result |= {dump.pass_name for dump in dumps if dump.is_after}
        for earlier, later in pairwise(dumps):
            if not earlier.is_after and not later.is_after:
                without_result.add(earlier.pass_name)
    return bool(with_result & without_result)


def _changed_nothing(last: Dump, omits_unchanged: bool) -> bool:
    """True if the log shows that the pass after a function's last dump left it as it was."""
    if not last.rest.strip():  # a crash would have left a message
        return omits_unchanged
    names = functions.definitions(last.text)  # the rest may be the output of mlir-opt
    return all(_has_same(name, last.text, last.rest) for name in names)
