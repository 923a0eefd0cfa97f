"""The jobs that say what a stage costs: its memory traffic, and the time of its machine code."""

from contextlib import suppress

from kit.backends.base import Refused, Unrunnable, message_of
from kit.checker.record import built
from kit.checker.setup import build
from kit.model.baseline import Baseline
from kit.model.budget import Budget
from kit.model.evidence import StageId
from kit.model.program import Steps
from kit.model.reasons import BackendSays, NotTraced, Plain, Problem
from kit.nest.intervals import accesses
from kit.nest.language import Alloc, Body, Unsupported, walk
from kit.nest.threads import has_kernel, split
from kit.sandbox.messages import heartbeat
from kit.trace import locality
from kit.trace.record import Cache, Traffic


def traffic(baseline: Baseline, stage: StageId, cache: Cache) -> dict[str, Traffic] | Problem:
    """Returns each buffer's loads, stores and misses on the baseline's only set of inputs."""
    setup = baseline.setup
    (input_set,) = baseline.expectations.sets.values()
    try:
        nest = built(baseline, stage).without_safety_copies().nest()
        if not Budget.can_count(accesses(split(nest))):
            return Plain.TOO_LONG_TO_COUNT
        heartbeat()
        return locality.count(
            nest,
            input_set.arrays,
            cache,
            scalars=[each.name for each in setup.plan.parameters if each.value is not None],
            on_gpu=has_kernel(nest) or (_has_scopes(nest) and _ends_on_gpu(baseline)),
            uninitialised=baseline.expectations.uninitialised,
            generated=setup.generated,
        )
    except locality.Unfinished:
        return Plain.COUNT_UNFINISHED
    except Unsupported as lack:
        return NotTraced(str(lack))
    except (Refused, Unrunnable) as error:
        return BackendSays(message_of(error))


def _has_scopes(nest: Body) -> bool:
    """Whether a nest declares a buffer in shared or local memory."""
    return any(isinstance(x, Alloc) and x.scope != "global" for x in walk(nest))


def _ends_on_gpu(baseline: Baseline) -> bool:
    """Whether the program has a kernel after the last step that has a nest."""
    names = tuple(step.name for step in baseline.setup.plan.steps)
    for count in range(len(names), 0, -1):
        with suppress(Unsupported, Refused, Unrunnable):
            return has_kernel(built(baseline, StageId(names[count - 1], names[:count])).nest())
    return False


def seconds(baseline: Baseline, steps: Steps) -> float | Problem:
    """Returns how long one call of the machine code takes on the baseline's only set of inputs."""
    (input_set,) = baseline.expectations.sets.values()
    try:
        return build(baseline.setup, steps).seconds(input_set.arrays)
    except (Refused, Unrunnable) as error:
        return BackendSays(message_of(error))
