"""What runs first in a child process: warming up, and executing the user's script."""

from collections.abc import Iterator, Sequence
from copy import copy
from importlib import import_module

from kit.backends import registry
from kit.backends.base import Refused, failure_of
from kit.errors import KitError
from kit.model.baseline import Baseline, Pending, Setup, Undecidable
from kit.model.experiment import Experiment
from kit.model.reasons import Failure
from kit.model.script import Candidate, Functions, Script, coerce
from kit.model.variant import Variant

CANDIDATE = "candidate"  # the option that chooses one, counting from 1
Labels = tuple[tuple[str, str], ...]  # the label and the name of each candidate of a script
_MOST_LISTED = 12
_OF_THE_ENTRY = ("inputs", "reference")  # these functions know nothing of the module's others
# The candidates of each script that this process has executed, or the host that it is a fork of.
_loaded: list[tuple[Script, list[Candidate]]] = []


def warm() -> None:
    """Imports what the jobs need, and compiles the tracer's runtime.

    Whatever is left to be loaded on first use is loaded again by every job.
    """
    for module in ("baseline", "costs", "examine", "hidden", "jobs", "lowering", "nodes", "record"):
        import_module(f"kit.checker.{module}")
    import_module("kit.checker.long_runs")
    import_module("kit.checker.screen")
    import_module("numpy.ma")  # for np.median
    import_module("multiprocessing.popen_fork")
    import_module("kit.trace.jit").runtime()


def load(experiment: Experiment) -> Functions:
    """Returns the functions of an experiment's script, which is executed on the first call."""
    chosen = candidate(experiment)
    if not chosen.functions:
        raise KitError(f"{experiment.script.path}: {chosen.label} failed before it had a program")
    if not experiment.function:
        return chosen.functions
    functions = copy(chosen.functions)
    functions.found = {k: x for k, x in functions.found.items() if k not in _OF_THE_ENTRY}
    return functions


def candidate(experiment: Experiment) -> Candidate:
    """Returns the candidate that an experiment chooses. Raises KitError if it chooses none."""
    candidates = _candidates(experiment)
    number = choice(experiment, _labels(candidates))
    if number is None:
        raise _must_choose(experiment, _labels(candidates))
    return candidates[number - 1]


def choice(experiment: Experiment, labels: Labels) -> int | None:
    """Returns the number of the candidate that `--set candidate=N` or `--entry` chooses, if any."""
    if len(labels) <= 1:
        return 1
    if CANDIDATE in experiment.options:
        number = int(coerce(CANDIDATE, str(experiment.options[CANDIDATE]), 1))
        if not 0 < number <= len(labels):
            raise _must_choose(experiment, labels)
        return number
    names = [name for _, name in labels]
    return names.index(experiment.entry) + 1 if experiment.entry in names else None


def _must_choose(experiment: Experiment, labels: Labels) -> KitError:
    """Returns the error that lists a script's candidates."""
    rows = [f"\n  {k}: {label}" for k, (label, _) in enumerate(labels[:_MOST_LISTED], 1)]
    if len(labels) > _MOST_LISTED:
        rows.append("\n  …")
    return KitError(
        f"{experiment.script.path} has {len(labels)} candidates; choose one with "
        f"--set candidate=N, or candidate=N in Python:{''.join(rows)}"
    )


def _labels(candidates: Sequence[Candidate]) -> Labels:
    return tuple((each.label, each.name) for each in candidates)


def _candidates(experiment: Experiment) -> list[Candidate]:
    """Returns the programs that an experiment's script works on, and executes it if need be."""
    for script, candidates in _loaded:
        if script == experiment.script:
            return candidates
    compiler = registry.likely(experiment)
    try:
        if experiment.loader:
            candidates = experiment.loader(experiment)
        else:
            candidates = [Candidate(compiler.load(experiment))]
    except KitError as error:
        raise compiler.advise(experiment.script, error) from None
    for number, each in enumerate(candidates, 1):
        if each.functions and len(candidates) > 1:
            each.functions.options[CANDIDATE] = number
    _loaded.append((experiment.script, candidates))
    return candidates


def load_scripts(experiment: Experiment) -> Iterator[Labels | Failure]:
    """Executes an experiment's scripts. Yields the candidates, or how the compiler stopped one."""
    try:
        if second := experiment.second():
            _candidates(second)
        yield _labels(_candidates(experiment))
    except Refused as error:
        yield failure_of(error)


def compute_baseline(
    experiment: Experiment, empty: Setup, variant: Variant
) -> Iterator[Baseline | Pending]:
    """The job that finds the baseline. Its import waits until here, as those of jobs.py do."""
    from kit.checker import baseline

    chosen = candidate(experiment)
    if chosen.functions:
        yield from baseline.compute_baseline(experiment, empty, variant)
    else:
        yield Undecidable(empty, reason=chosen.doubts[0])
