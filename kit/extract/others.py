"""Finds what else a report on an MLIR module compiles, so that its case can check that too."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kit.backends.mlir import pipeline
from kit.backends.mlir.pipeline import Pipeline
from kit.errors import KitError
from kit.extract import release
from kit.extract.choice import Choice, Wishes
from kit.extract.commands import chains_in, own_steps
from kit.extract.compiled import is_printed, pipelines
from kit.extract.markup import Report
from kit.extract.pieces import Kind, Piece

_MOST = 8  # of each sort; any more stay in doubt


@dataclass(frozen=True)
class Others:
    """Further commands for the case's module, further modules, and further releases."""

    passes: tuple[str, ...] = ()
    programs: tuple[Piece, ...] = ()
    releases: tuple[str, ...] = ()


def find(report: Report, found: Sequence[Piece], choice: Choice, wishes: Wishes) -> Others:
    """Returns the other commands, modules and releases that the user's choice leaves open."""
    program = choice.program[0]
    if program.kind != Kind.MLIR or choice.after:
        return Others()
    taken = pipelines(choice)
    commands = []
    if not wishes.has_passes:
        texts = [piece.text for piece in found if piece.kind == Kind.COMMAND]
        with suppress(KitError):
            texts.append(own_steps(program).partition("\ntransform.")[0])
        commands = [x for text in texts for x in _commands_in(text)]
        commands += _parts_of(taken, sorted(report.spans_of_flags))
        commands += _around_named_passes(taken, report.prose)
    known = [each.text for each in taken]
    passes = [x for x in dict.fromkeys(commands) if x not in known]
    modules = [x for x in found if x.kind == Kind.MLIR and x is not program]
    modules = [x for x in modules if not is_printed(x, choice)]
    if wishes.program or not choice.passes:
        modules = []
    versions = release.others(report, choice.release)
    return Others(tuple(passes[:_MOST]), tuple(modules[:_MOST]), tuple(versions))


def _commands_in(text: str) -> list[str]:
    """Returns each command of a text in the kit's own spelling, or none if it cannot run one."""
    with suppress(KitError):
        return [chain.pipeline.text for chain in chains_in(text)]
    return []


def _around_named_passes(taken: Sequence[Pipeline], prose: str) -> list[str]:
    """Returns, for each pass of a command that the prose names, it alone and the rest alone."""
    found = []
    for command in (each for each in taken if len(each.passes) > 1):
        for step in command.passes:
            if re.search(rf"(?<![\w/.]){re.escape(step.name)}(?![\w-])", prose):
                rest = tuple(other for other in command.passes if other != step)
                found += [replace(command, passes=part).text for part in ((step,), rest)]
    return found


def _parts_of(taken: Sequence[Pipeline], spans: Sequence[str]) -> list[str]:
    """Returns the flags among `spans` that have only passes which are taken, in any order."""
    names = {step.name for each in taken for step in each.passes}
    parts = []
    for span in spans:
        with suppress(KitError):  # it is no flag of mlir-opt's
            quoted = pipeline.parse(span)
            if quoted.passes and {step.name for step in quoted.passes} <= names:
                parts.append(quoted.text)
    return parts
