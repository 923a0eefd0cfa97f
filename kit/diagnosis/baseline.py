"""What an experiment's untouched source says is right. Every stage is judged against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kit.compilers import Plan
from kit.diagnosis.compare import Tolerance, Wanted
from kit.nest.language import Array
from kit.sandbox import Limits
from kit.script import Option
from kit.trace.record import Event, Incident, Trace
from kit.trace.tracer import Tracer


@dataclass(frozen=True)
class Baseline:
    plan: Plan
    options: Mapping[str, Option]  # as they now stand
    limits: Limits
    tolerance: Tolerance
    sets: list[dict[str, Array]] = field(default_factory=list)
    wanted: list[dict[str, Wanted]] = field(default_factory=list)  # for each set; inputs too
    blank: frozenset[str] = frozenset()  # parameters that hold nothing before the call
    generated: frozenset[str] = frozenset()  # parameters whose values the kit chose
    guessed: frozenset[str] = frozenset()  # sizes and scalars that the kit chose
    outputs: tuple[str, ...] = ()
    verdict: str = ""  # one that holds whatever the steps; empty if the source is sound
    reason: str = ""
    lacks: str = ""  # the construct that kept the tracer from the source
    seconds: float = 0  # that one trace of the source took
    notes: tuple[str, ...] = ()

    def trace(self, tracer: Tracer, number: int, coverage: bool = False) -> Trace:
        return tracer.trace(
            self.sets[number],
            blank=self.blank,
            generated=self.generated,
            seconds=self.limits.seconds,
            coverage=coverage,
        )

    def distinct_sets(self) -> list[dict[str, Array]]:
        """All the sets of inputs, or only the first if they differ in nothing that matters."""
        scalars = {p.name for p in self.plan.parameters if p.value is not None}
        return self.sets if self.generated - self.blank - scalars else self.sets[:1]

    def undecided(self, reason: str) -> "Baseline":
        return replace(self, verdict="undecided", reason=reason)


def faults(trace: Trace, races: bool) -> list[Incident]:
    """A race counts only where it is known to survive lowering."""
    return [x for x in trace.faults if races or x.event != Event.RACE]


def hit_limit(trace: Trace) -> bool:
    return trace.stopped in ("time", "memory")
