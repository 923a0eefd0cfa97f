"""Splits one .mlir file into experiments.

A file may hold several commands, several parts and several functions, or a log of dumps. Each
combination is one experiment, with a name such as `test.mlir (RUN line 2, part 3, @f)`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kit import sandbox
from kit.backends.mlir import (
    diffs,
    dumps,
    functions,
    lit,
    opt,
    pipeline,
    releases,
    steps,
    transform,
)
from kit.backends.mlir.pipeline import Chain, Pass, Pipeline
from kit.errors import KitError
from kit.model.experiment import Experiment
from kit.model.program import numbered
from kit.words import listed

# The resource that mlir-opt adds to a module after a crash, and one `key: value` of it.
_RESOURCE_ENTRY = rf"\s*(\w+)\s*:\s*({functions.STRING}|\w+)\s*,?"
_REPRODUCER = re.compile(rf"\bmlir_reproducer\s*:\s*\{{((?:{_RESOURCE_ENTRY})*+)")
# A log of lit's own output has "RUN:" too, but not in a comment of MLIR.
_RUN_COMMENT = re.compile(r"^[ \t]*//.*\bRUN:", re.MULTILINE)
_COMMENTED_COMMAND = re.compile(
    r"(?m)^[ \t]*//.*?(?<![\w-])(\w+-opt[-\d.]* (?:[^`\n]* )?--?[a-z][^`\n]*)"
)
_COMMENTED_FLAG = re.compile(r"(?m)^[ \t]*//.*?(?<![\w/.=-])(--[a-z][\w-]+|-[a-z]+-[\w-]+)")
# A command goes on after a backslash, a bracket or a comma, and before a flag, a pipe or a bracket.
_WRAPPED_COMMENT = re.compile(r"(?:\\|(?<=[(,]))\n[ \t]*//|\n[ \t]*//(?=[ \t]*(?:--?[a-z]|[|)]))")


def pipelines(text: str, path: str, passes: str | None) -> dict[str, Pipeline]:
    """Returns the pipelines of `passes`, or else the file's own, each under a label."""
    written = _written_pipelines(text, path, passes)
    return {label: _with_saved_passes(each, text, path) for label, each in written.items()}


def _with_saved_passes(command: Pipeline, text: str, path: str) -> Pipeline:
    """Returns a pipeline with the module's saved passes first, if it has --run-reproducer."""
    others = tuple(x for x in command.passes if x.name != "run-reproducer")
    if others == command.passes:
        return command
    saved = _saved_pipeline(text)
    if not saved:
        raise KitError(f"{path} has no saved pipeline for --run-reproducer; name the passes")
    return replace(command, passes=saved.passes + others, flags=command.flags + saved.flags)


def _written_pipelines(text: str, path: str, passes: str | None) -> dict[str, Pipeline]:
    if passes is not None:
        return {f"command {k}": x for k, x in enumerate(_given_pipelines(passes, path), 1)}
    if lit.is_test(text):
        chains = lit.chains(text, path)
        labels = numbered(map(_label, chains))
        return {label: chain.pipeline for label, chain in zip(labels, chains, strict=True)}
    if saved := _saved_pipeline(text):
        return {"": saved}
    if commented := _commented_pipelines(text, path):
        return commented
    if transform.has_script(text):
        return {"": Pipeline((Pass(transform.INTERPRETER),))}
    return {"": Pipeline()}


def _commented_pipelines(text: str, path: str) -> dict[str, Pipeline]:
    """Returns the pipelines of the `mlir-opt` commands in a module's comments."""
    commands = "\n".join(_COMMENTED_COMMAND.findall(_WRAPPED_COMMENT.sub(" ", text)))
    with suppress(KitError):  # it may be a sentence, and no command
        found = [x for x in _given_pipelines(commands, path) if x.passes]
        return {f"command {k}": x for k, x in enumerate(found, 1)}
    return {}


def _label(chain: Chain) -> str:
    """Returns words such as `RUN line 2`, or `RUN line 2 with asserts` for a branch of `%if`."""
    condition = f" with {listed(chain.features)}" if chain.features else ""
    return f"RUN line {chain.start}{condition}"


def _given_pipelines(passes: str, path: str) -> list[Pipeline]:
    """Returns the distinct pipelines in the text of `--passes`, which may be pasted RUN lines."""
    chains = pipeline.chains(enumerate(lit.pasted_commands(passes, path)))
    distinct = dict.fromkeys(lit.with_real_paths(chain.pipeline, path) for chain in chains)
    return list(distinct) or [Pipeline()]


def _saved_pipeline(text: str) -> Pipeline | None:
    """Returns the pipeline that `mlir-opt --run-reproducer` would find in a module."""
    resource = _REPRODUCER.search(functions.without_comments(text))
    entries = dict(re.findall(_RESOURCE_ENTRY, resource[1])) if resource else {}
    if "pipeline" not in entries:
        return None
    # An MLIR string spells a quote as \22 or \".
    saved = pipeline.parse(re.sub(r'\\22|\\"', '"', entries["pipeline"][1:-1]))
    if entries.get("verify_each") == "false":
        return replace(saved, flags=("--verify-each=false",))
    return saved


def only_pipeline(text: str, path: str, passes: str | None) -> Pipeline:
    """Returns the pipeline of a program that must be one experiment, or raises."""
    first, *others = pipelines(text, path, passes).values()
    if others or (first.marker and len(_parts(text, first.marker)) > 1):
        raise KitError(
            f"{path} gives several experiments, which only an .mlir file may; keep one command "
            "and one program"
        )
    return first


def notes(text: str, chosen: Pipeline) -> Iterator[str]:
    """Yields notes on where the kit does something other than a reader might assume."""
    if transform.has_script(text) and all(x.name != transform.INTERPRETER for x in chosen.passes):
        yield f"The transform script was not applied: no pass is {transform.INTERPRETER}."
    elif not chosen.passes and lit.is_test(text):
        yield "No pass of a RUN line was applied, so only the source itself was checked."
    if chosen.level:
        yield f"The runner optimises at -O{chosen.level}, as the command asks."
    if chosen.dropped_variables:
        yield f"The command sets {listed(chosen.dropped_variables)}, which the kit dropped."


def split(experiment: Experiment) -> list[Experiment]:
    """Returns one experiment for each command, part and function of an .mlir file."""
    script = experiment.script
    if script.language != "mlir":
        return [experiment]
    if experiment.after:
        for side in (script, experiment.after):
            if reason := functions.confusion(side.text, experiment.entry):
                return [diffs.undecided(experiment, reason)]
        changed = functions.changed(script.text, experiment.after.text)
        lost = diffs.lost_functions(experiment, experiment.after.text)
        return [*diffs.split_diff(experiment, changed), *lost]
    if not dumps.is_log(script.text):
        return [part for each in _on_named_releases(experiment) for part in _split_commands(each)]
    dumps.check_headings(script.path, script.text)
    if not _RUN_COMMENT.search(script.text):
        return diffs.split_log(experiment)
    is_also_log = not experiment.passes and any(dumps.changes(script.text))
    return [*_split_commands(experiment), *(diffs.split_log(experiment) if is_also_log else [])]


def _on_named_releases(experiment: Experiment) -> list[Experiment]:
    """Returns an experiment for each release that the commands name, as `mlir-opt-20` does.

    In a file with no RUN line, any comment may name one.
    """
    text = experiment.script.text
    if experiment.passes is not None:
        commands = experiment.passes
    elif lit.is_test(text):
        commands = "\n".join(re.findall(r"(?:RUN|DEFINE):.*", text))
    else:
        commands = "\n".join(re.findall(r"//.*", text))
    named = releases.of_major_numbers(releases.major_numbers(commands))
    if experiment.release or named in ([], [releases.DEFAULT]):
        return [experiment]
    drivers = [word for word in commands.split() if re.search(r"^[^-].*-opt\b", word)]
    all_are_numbered = drivers and all(map(releases.major_numbers, drivers))
    if not all_are_numbered and releases.DEFAULT not in named:
        named.append(releases.DEFAULT)
    each = [replace(experiment, release=release) for release in named]
    return each if len(each) == 1 else [diffs.labelled(x, [f"on {x.release}"]) for x in each]


def _split_commands(experiment: Experiment) -> list[Experiment]:
    """Returns one experiment for each command, part and function of a module or a lit test."""
    script = experiment.script
    commands = pipelines(script.text, script.path, experiment.passes)
    found = []
    for command_label, command in commands.items():
        for labels, program in _programs(experiment, command):
            all_labels = [command_label, *labels] if len(commands) > 1 else labels
            found.append(diffs.labelled(replace(program, passes=command.text), all_labels))
    if flag := _flag_beside_commands(experiment):
        reason = f"A comment has `{flag}`, which no command in the comments has. Use --passes."
        found.append(diffs.labelled(diffs.undecided(experiment, reason), [flag]))
    if len(found) > 1 or found[0].script != script or found[0].loader != experiment.loader:
        return found
    if len(functions.definitions(script.text)) > 1:  # the entry may not be the usual one
        return [replace(experiment, entry=found[0].entry)]
    return [experiment]


def _programs(experiment: Experiment, command: Pipeline) -> Iterator[tuple[list[str], Experiment]]:
    """Yields an experiment for each part and function that one command compiles, with labels."""
    script = experiment.script
    entry = experiment.entry or command.entry
    is_test = lit.is_test(script.text) or bool(command.marker)
    for part_labels, text in _chosen_parts(script.text, command, entry):
        part = replace(experiment, script=replace(script, text=text), entry=entry)
        if reason := functions.confusion(text, entry) or _unread_command(experiment, command):
            yield part_labels, diffs.undecided(part, reason)
            continue
        entries = [] if entry else _entries(part, command, is_test)
        for name in entries:
            yield [*part_labels, f"@{name}"], replace(part, entry=name)
        if not entries:
            yield part_labels, part


def _unread_command(experiment: Experiment, command: Pipeline) -> str:
    """Returns a sentence if a module has no pass, although a comment has a command or a flag."""
    text = experiment.script.text
    if command.passes or experiment.passes is not None or lit.is_test(text):
        return ""
    found = _COMMENTED_COMMAND.search(text) or _COMMENTED_FLAG.search(text)
    if not found:
        return ""
    return (
        f'The kit cannot read the passes of `{found[1]}`. Give them with --passes, or "" for none.'
    )


def _flag_beside_commands(experiment: Experiment) -> str:
    """Returns a pass that a comment names, if the commands in the comments do not run it."""
    text, path = experiment.script.text, experiment.script.path
    if experiment.passes is not None or lit.is_test(text):
        return ""
    taken = {x.name for each in _commented_pipelines(text, path).values() for x in each.passes}
    rest = _COMMENTED_COMMAND.sub("", _WRAPPED_COMMENT.sub(" ", text))
    for flag in _COMMENTED_FLAG.findall(rest) if taken else ():
        with suppress(KitError):  # it is no pass
            if {x.name for x in pipeline.parse(flag).passes} - taken:
                return str(flag)
    return ""


def _chosen_parts(text: str, command: Pipeline, entry: str | None) -> list[tuple[list[str], str]]:
    """Returns the labels and the text of each part that has the entry, or else the whole file."""
    marker = command.marker
    # --passes may have replaced a RUN line that splits the file. One entry means one program.
    asks_for_split = lit.is_test(text) and "split-input-file" in text
    if not marker and asks_for_split and functions.names(text).count(entry or "main") != 1:
        marker = pipeline.SPLIT_MARKER
    parts = _parts(text, marker) if marker else []
    chosen = []
    for number, part in enumerate(parts, 1):
        if not entry or entry in functions.names(part):
            labels = [f"part {number}"] if len(parts) > 1 else []
            chosen.append((labels, part))
    return chosen or [([], text)]


def _parts(text: str, marker: str) -> list[str]:
    """Returns the parts between split markers that hold code.

    Empty lines replace what comes before a part, so that its lines keep their numbers.
    """
    parts = []
    lines_before = 0
    for part in re.split(rf"{re.escape(marker)}.*", text):
        if functions.without_comments(part).strip():
            parts.append("\n" * lines_before + part)
        lines_before += part.count("\n")
    return parts


def _entries(experiment: Experiment, command: Pipeline, is_test: bool) -> list[str]:
    """Returns the functions to run when none is named. An empty list means the usual entry.

    They are @main, or else a test's public functions, and whatever else the passes change.
    """
    text = experiment.script.text
    public = functions.public_names(text)
    if "main" in functions.names(text):
        usual = ["main"]
    elif is_test or len(public) == 1:
        usual = public
    else:
        usual = []
    others = [name for name in functions.uncalled(text) if name not in usual]
    if len(functions.definitions(text)) > 1 and others and command.passes:
        if experiment.release:
            releases.find(experiment.release)  # a fetch shows progress, so no job may do it
        job = partial(_changed_among, others, text, command, experiment.release)
        answer = sandbox.collect(job, experiment.limits, sandbox.Server(()))
        if changed := others if answer.stop else answer.items:
            return [*usual, *changed]
    return usual if is_test and usual != ["main"] else []


def unchecked_functions(experiment: Experiment, text: str, command: Pipeline, entry: str) -> str:
    """Returns a sentence if the passes change a function that a Python script's run leaves out.

    Such a script is one experiment, so it cannot be split as an .mlir file is.
    """
    is_settled = experiment.entry or command.entry or experiment.script.language == "mlir"
    if shared := [x for x in functions.namesakes(text) if x == entry or not is_settled]:
        return f"several modules define @{shared[0]}; give each function a name of its own"
    others = [name for name in functions.uncalled(text) if name != entry]
    if is_settled or not others or len(functions.definitions(text)) < 2:
        return ""
    changed = [f"@{x}" for x in _changed_among(others, text, command, experiment.release)]
    if not changed:
        return ""
    return f"the steps also change {listed(changed)}, which @{entry} does not call; use --entry"


def _changed_among(
    names: list[str], text: str, command: Pipeline, release: str | None
) -> Iterator[str]:
    """Yields those of the functions that the passes may change. Only a job may call it."""
    changed: set[str] = set()
    answered = False
    for version in [release] if release else releases.installed():
        toolchain = releases.find(version)
        passes, missing = steps.anchored(toolchain, command.passes)
        flag = opt.pipeline(x.text for x in passes if x.name not in missing)
        before = opt.call(toolchain, text, *command.flags, opt.NO_ALIASES)
        after = opt.call(toolchain, text, *command.flags, opt.NO_ALIASES, flag)
        if not before.status and not after.status:
            answered = True
            changed.update(functions.changed(before.text, after.text))
    yield from (name for name in names if not answered or name in changed)
