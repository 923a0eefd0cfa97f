"""What the kit can afford at a program's size. Nothing else asks whether a program is large.

The budget counts work and not time, so its answers are the same on every machine.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from math import prod

from kit.model.program import Plan
from kit.trace.record import LONGEST_LOG

_TRACED_ACCESSES = 1 << 27  # in one whole trace, and in all the traces of one stage
_RUN_ACCESSES = 1 << 33  # in all the runs of one stage
_COUNTED_ACCESSES = 1 << 30  # in a trace that only counts cache misses
_SMALL_CELLS = 1 << 18  # in the parameters of a program that is traced in detail
_TRACED_GRAPH_CELLS = 1 << 22  # in all the tensors of a graph that is traced
_OUTLINED_NODES = 100
# Guesses, for a graph whose loops are not counted. A matrix product reads each cell many times.
_ACCESSES_PER_CELL = 8
_ACCESSES_PER_CELL_OF_PRODUCT = 256
_PRODUCTS = re.compile("conv|mm|mat|linear|attention|einsum|lstm|gru|rnn|call", re.IGNORECASE)
_STORED_CELLS = 1 << 23  # in all the sets of inputs
_FEWEST_SETS = 3
_SCREENED_CELLS = 1 << 27  # in all the sets that are only run, and not kept
_SHARE_AT_OTHER_SIZES = 16  # each of the extra sizes gets this many times less work
_FEW_CANDIDATES = 16  # steps or nodes, which can be tried one by one


@dataclass(frozen=True)
class Allowance:
    """The most that a program may take in one of the runs at long sizes."""

    length: int  # of any symbolic size
    cells: int
    accesses: int


MODERATE_RUN = Allowance(140_000, 1 << 21, 1 << 24)  # can be traced, and run on several sets
LONGEST_RUN = Allowance(9_000_000, 10_000_000, 1 << 28)
LONGEST_TRACE = Allowance(9_000_000, 10_000_000, 1 << 25)


class Tracing(Enum):
    """How much of a program the tracer follows."""

    DETAILED = auto()  # all of it, with a log of every access on demand
    LEAN = auto()  # all of it for faults and values, and one cell's slice for explanations
    SLICES = auto()  # only one cell's slice at a time, or a few blocks of a GPU's threads
    NONE = auto()  # nothing: a large graph is explained by cutting it into nodes


@dataclass(frozen=True)
class Budget:
    """The answers to every question of the form "can we afford this?"."""

    tracing: Tracing = Tracing.DETAILED
    accesses: int = 0  # about how many loads and stores the source makes
    cells: int = 0  # in its parameters
    is_first: bool = True  # if not, the program is being tried again at other sizes
    reads_outlines: bool = True  # false for a large graph of so many nodes that this is slow too

    @staticmethod
    def of(plan: Plan, accesses: int = 0, is_first: bool = True) -> "Budget":
        """Returns the budget for a program. `accesses` is 0 while that is not known."""
        cells = sum(prod(parameter.shape) for parameter in plan.parameters)
        every = cells + plan.inner_cells
        if plan.is_graph and (every > _TRACED_GRAPH_CELLS or accesses > _TRACED_ACCESSES):
            has_product = any(_PRODUCTS.search(node.operator) for node in plan.nodes)
            guess = every * (_ACCESSES_PER_CELL_OF_PRODUCT if has_product else _ACCESSES_PER_CELL)
            has_few_nodes = len(plan.nodes) <= _OUTLINED_NODES
            return Budget(Tracing.NONE, accesses or guess, every, is_first, has_few_nodes)
        if accesses > _TRACED_ACCESSES:
            tracing = Tracing.SLICES
        elif accesses > LONGEST_LOG or every > _SMALL_CELLS:
            tracing = Tracing.LEAN
        else:
            tracing = Tracing.DETAILED
        return Budget(tracing, accesses, cells, is_first)

    @staticmethod
    def can_trace(accesses: int) -> bool:
        """Whether a nest of this length can be traced whole."""
        return accesses <= _TRACED_ACCESSES

    @staticmethod
    def can_count(accesses: int) -> bool:
        """Whether the cache misses of a nest of this length can be counted."""
        return accesses <= _COUNTED_ACCESSES

    @property
    def traces_whole(self) -> bool:
        """Whether every access of a stage is traced."""
        return self.tracing in (Tracing.DETAILED, Tracing.LEAN)

    @property
    def traces_anything(self) -> bool:
        return self.tracing != Tracing.NONE

    @property
    def logs_whole(self) -> bool:
        """Whether a log can hold every access of a stage."""
        return self.traces_anything and self.accesses <= LONGEST_LOG

    @property
    def explains_by_slice(self) -> bool:
        """Whether an explanation comes from a trace of only what one cell depends on."""
        return self.tracing in (Tracing.LEAN, Tracing.SLICES)

    @property
    def keeps_details(self) -> bool:
        """Whether records keep counts for each cell, and the inputs that a run left unchanged."""
        return self.tracing == Tracing.DETAILED

    @property
    def repeats_work(self) -> bool:
        """Whether a build is cheap enough to run again: twice, or for each step or each node."""
        return self.tracing == Tracing.DETAILED

    @property
    def input_sets(self) -> int:
        """The most sets of inputs to try. If they are few, each mixes several kinds of values."""
        work = _TRACED_ACCESSES if self.traces_whole else _RUN_ACCESSES
        affordable = min(work // max(self.accesses, 1), _STORED_CELLS // max(self.cells, 1))
        return max(_FEWEST_SETS, self._share(affordable))

    @property
    def sets_at_once(self) -> int:
        """How many sets of inputs may be in memory together."""
        return max(1, _STORED_CELLS // max(self.cells, 1))

    def screened_sets(self, traces: bool) -> int:
        """Returns on how many more sets the two programs can be run, or else traced."""
        if traces and not self.traces_whole:
            return 0
        by_accesses = (_TRACED_ACCESSES if traces else _RUN_ACCESSES) // max(2 * self.accesses, 1)
        return self._share(min(by_accesses, _SCREENED_CELLS // max(self.cells, 1)))

    def _share(self, count: int) -> int:
        return count if self.is_first else count // _SHARE_AT_OTHER_SIZES

    @property
    def affords_sets_by_trait(self) -> bool:
        """Whether a program with few sets can have three more: positive, negative and tiny."""
        return self.accesses * (_FEWEST_SETS + 3) <= _RUN_ACCESSES

    @property
    def is_beyond_means(self) -> bool:
        """Whether this is one of the extra sizes that the kit tries, and it would take too long."""
        return not self.is_first and self.accesses * _FEWEST_SETS > _RUN_ACCESSES

    def tries_one_by_one(self, candidates: int) -> bool:
        """Whether a search tries each of so many steps or nodes. If not, it bisects."""
        return self.repeats_work and candidates <= _FEW_CANDIDATES

    def input_set_for_blame(self, wrong_set: int) -> int | None:
        """Returns the one set on which to judge other choices of steps, or None for all sets."""
        return None if self.repeats_work else wrong_set
