"""Further ways to try one experiment: at other sizes, or on inputs aimed at a suspicion."""

from dataclasses import dataclass

from kit.nest.paths import Path

Sizes = dict[str, int]  # a value for each symbolic size


@dataclass(frozen=True)
class InputHints:
    """The numbers in a program that suggest sets of inputs to screen."""

    edges: tuple[int, ...] = ()  # of its tiles, if it tests its data or takes a length
    paths: tuple[Path, ...] = ()  # values of scalars on which it takes one branch or another


@dataclass(frozen=True)
class Aim:
    """Where the compiled program may have a mistake that no set of the baseline has shown."""

    cells: tuple[tuple[str, int], ...] = ()  # of inputs, which only one of the programs uses
    indices: tuple[int, ...] = ()  # that only the compiled program singles out
    constants: tuple[float, ...] = ()  # that only the compiled program compares its data with
    fills: tuple[float, ...] = ()  # huge numbers that only it has, as the −10⁴ of a mask
    at_float16_limit: bool = False  # only the compiled program computes in float16
    sets: tuple[str, ...] = ()  # the names of sets on which plain runs of the two differ
    hints: InputHints = InputHints()  # from which those sets were made


@dataclass(frozen=True)
class Variant:
    """How a baseline differs from the experiment's first one. By default it does not."""

    sizes: tuple[tuple[str, int], ...] = ()  # a value for each symbolic size
    aim: Aim | None = None


@dataclass(frozen=True)
class SizeHints:
    """The numbers in a program that suggest values for its symbolic sizes."""

    tiles: frozenset[int] = frozenset()  # by which it is cut up, or which its steps change
    limits: frozenset[int] = frozenset()  # past which it may do something new
    tests_sizes: bool = False  # it may choose a path by its sizes, as with `n > 512`


@dataclass(frozen=True)
class LongRuns:
    """What plain runs of the source and the compiled program have shown at long sizes."""

    suspects: tuple[Sizes, ...] = ()  # at which they differ enough to deserve a baseline
    longest: Sizes | None = None  # at which they agree
