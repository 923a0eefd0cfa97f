"""The forms in which each program is tried, and the source and versions that a seed gives."""

from dataclasses import dataclass
from random import Random

from soak import mistakes, programs, rewrites, truth
from soak.language import Program

TYPES = ("int32", "float32", "float16")
# The languages that each form is written in. Its seeds take them in turn.
LANGUAGES = {
    "small": ("tvm",),
    "mlir": ("mlir",),
    "symbolic": ("tvm", "mlir", "tvm", "relax"),
    "large": ("tvm", "relax", "tvm", "mlir"),
    "untraced": ("tvm",),
    "graph": ("relax",),
}
FORMS = tuple(LANGUAGES)
VERSIONS = 6  # of a source, on average: after real steps, one or two rewrites, and the mistakes
_MOST_REWRITES = 2
_MOST_MISTAKES = 4
_LARGE_CELLS = 270_000  # in one input


@dataclass(frozen=True)
class Version:
    """What a compiler might make of a source. It is wrong if it has a witness, and else right."""

    name: str
    program: Program
    witness: truth.Witness | None = None


@dataclass(frozen=True)
class Subject:
    """One source in one form. Seed and type say what it computes, whatever the form."""

    seed: int
    form: str
    dtype: str

    @property
    def language(self) -> str:
        languages = LANGUAGES[self.form]
        return languages[(self.seed + TYPES.index(self.dtype)) % len(languages)]

    def random(self, purpose: str) -> Random:
        """Returns a generator that is the same in every form."""
        return Random(f"{self.seed} {self.dtype} {purpose}")

    def source(self) -> Program:
        """Returns the source. Seeds take the families in turn, from another start in each type."""
        families = programs.families_of(self.dtype)
        family = families[(self.seed + 6 * TYPES.index(self.dtype)) % len(families)]

        def of_size(rows: int, columns: int | None) -> Program:
            return programs.draw(self.random("source"), family, self.dtype, rows, columns)

        random = self.random("sizes")
        rows = random.choice([2, 3, 4, 8])
        columns = random.choice([9, 13, 16, 23, 31, 64, 67])
        # A long sum that is kept in float16 stalls, so it would be no right program to start from.
        is_long = random.random() < 0.4 and not of_size(rows, columns).has_float16_sum
        if self.form == "symbolic":
            return of_size(rows, None)
        if self.form == "large" and is_long:
            return of_size(rows, _LARGE_CELLS // rows + 1)
        if self.form == "large":
            return of_size(_LARGE_CELLS // columns, columns)
        return of_size(rows, random.choice([301, 1003]) if is_long else columns)

    def versions(self) -> list[Version]:
        """Returns some right rewrites of the source, and some mistakes that change a result."""
        source = self.source()
        random = self.random("versions")
        right = [Version(*each) for each in rewrites.right_versions(random, source)]
        random.shuffle(right)

        wrong = []
        for name, host, program in _candidates(random, source):
            witness = truth.find_witness(source, program, self.seed, planted_in=host)
            if witness:
                wrong.append(Version(name, program, witness))
            if len(wrong) == _MOST_MISTAKES:
                break
        return right[:_MOST_REWRITES] + wrong


def _candidates(random: Random, source: Program) -> list[tuple[str, Program, Program]]:
    """Returns one mistake of each kind: its name, the right program, and the wrong one.

    The rare kinds come first. Some are planted in regrouped code, where rounding may hide them.
    """
    plain = mistakes.planted(random, source)
    regrouped = rewrites.regrouped(source, lanes=4)
    hidden = mistakes.planted(random, regrouped) if regrouped != source else {}
    kinds = random.sample(sorted(plain), len(plain))
    kinds.sort(key=lambda kind: kind not in mistakes.RARE)
    candidates = []
    for kind in kinds:
        if kind in hidden and random.random() < 0.4:
            candidates.append((f"{kind}, regrouped", regrouped, hidden[kind]))
        else:
            candidates.append((kind, source, plain[kind]))
    return candidates
