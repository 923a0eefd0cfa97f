"""Finds the releases of MLIR that a report is about."""

import re

from kit.backends.mlir import releases
from kit.extract.markup import Report

# As in `mlir-opt-20`, `/usr/lib/llvm-20`, `llvmorg-20.1.8` or "LLVM version 20.1.8".
_MAJOR_NUMBER = re.compile(r"(?i)\b(?:mlir-opt|llvm(?:org)?|mlir)(?:-| | version:? )(\d\d)\b")
# Such a report may name the last release that was right.
_SAYS_REGRESSION = re.compile(
    r"(?i)\b(?:regress|work(?:s|ed)\b|used to|fine\b|upgrad|trunk|latest|newer|(?:on|from) main)"
)


def named_in(report: Report) -> list[str]:
    """Returns the kit's releases for the major numbers that a report names."""
    return releases.of_major_numbers(_major_numbers(report))


def likeliest(report: Report) -> str | None:
    """Returns the release on which a report's bug should show, or None for the default."""
    if _SAYS_REGRESSION.search(report.prose) or len(_major_numbers(report)) != 1:
        return None
    return next((x for x in named_in(report) if x != releases.DEFAULT), None)


def _major_numbers(report: Report) -> set[str]:
    text = "\n".join([report.title, *(passage.text for passage in report.passages)])
    return set(_MAJOR_NUMBER.findall(text))
