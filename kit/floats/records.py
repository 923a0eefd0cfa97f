"""What goes into the float64 check, and what comes out of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from kit.floats.evaluator import Arrays
from kit.nest.language import Array

Masks = dict[str, Array]  # some cells of each output


@dataclass(frozen=True)
class Policy:
    """What counts as a mistake, for one kind of comparison."""

    # The error that is usual whatever the standard's is, as a share of a cell's size.
    # 0 stands for a few roundings of the output's type, and None for any error at all.
    usual_error: float | None = 0
    close_enough: float = 2.0**-17  # for float32, a difference that needs no second look
    standard_rounds: bool = False  # its float64 copy may still round in a narrow type
    excuses_overflow: bool = True  # on inputs that leave the standard little room itself
    keeps_types: bool = True  # the candidate computes in the same float types as the standard
    moves_a_tie: bool = False  # it has `x > c` in the place of the standard's `x >= c`, say
    # The standard's outputs that depend on no comparison of a rounded float; see nest/rounding.py.
    stable: frozenset[str] = frozenset()
    no_longer_stable: frozenset[str] = frozenset()  # those of them that do so in the candidate
    coarsest: str = "float64"  # a type in which any float may be computed, whatever its own


@dataclass(frozen=True)
class Difference:
    """The real outputs of both programs on one set of inputs."""

    arrays: Arrays  # the inputs
    expected: Arrays  # of the standard
    got: Arrays  # of the candidate
    cells: Masks  # in which they differ
    generated: Collection[str] = ()  # the inputs that the kit chose
    # The typical size of each output's cells on the usual inputs.
    ordinary: Mapping[str, float] = field(default_factory=dict)


class Outcome(Enum):
    ROUNDING = auto()
    MISTAKE = auto()
    LOST_PRECISION = auto()
    UNCLEAR = auto()  # there are no float64 copies, and the difference may be either


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    cells: Masks = field(default_factory=dict)  # that the outcome is about


def nonempty(masks: Masks) -> Masks:
    """Drops the outputs with no cell, so that the result is false if there is none at all."""
    return {name: np.asarray(mask) for name, mask in masks.items() if mask.any()}


def common(first: Masks, second: Masks) -> Masks:
    """Returns the cells that are in both."""
    return nonempty({name: mask & second[name] for name, mask in first.items() if name in second})
