"""Prints each trial that went badly, and then the table. Exits with 1 if a target is missed."""

import sys
from argparse import ArgumentParser
from functools import partial

from tqdm import tqdm

from kit import progress
from kit.sandbox.pool import together
from soak import tally
from soak.trials import VERSIONS, trials

_FINDINGS = {
    "false accusation": tally.is_false_accusation,
    "missed": tally.is_miss,
    "undecided": tally.is_undecided,
    "a bug of the compiler's own": tally.is_real_bug,
}


def main() -> int:
    parser = ArgumentParser("python -m soak", description=__doc__)
    parser.add_argument("--programs", type=int, default=10_008)
    parser.add_argument("--seed", type=int, default=0, help="that of the first source")
    arguments, done = parser.parse_args(), []
    seeds = range(arguments.seed, arguments.seed - -arguments.programs // VERSIONS)
    groups = together(partial(trials, seed) for seed in seeds)
    for group in tqdm(groups, total=len(seeds), unit="source", mininterval=5):
        done += group
        for x in group:
            if found := next((name for name, test in _FINDINGS.items() if test(x)), ""):
                tqdm.write(
                    f"{found}: seed {x.seed}, {x.compiler}, {x.dtype}, {x.name}: {x.verdict}"
                )
    print(*tally.table(done), sep="\n")
    print(*(missed := list(tally.missed_targets(done))), sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    with progress.hidden():
        sys.exit(main())
