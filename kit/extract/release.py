"""Finds the releases of MLIR that a report is about."""

import re

from kit.backends.mlir import releases
from kit.extract.markup import Report

# Such a report may name the last release that was right.
_SAYS_REGRESSION = re.compile(
    r"(?i)\b(?:regress|work(?:s|ed)\b|used to|fine\b|upgrad|trunk|latest|newer|(?:on|from) main)"
)


def likeliest(report: Report) -> str | None:
    """Returns the release on which a report's bug should show, or None for the default."""
    numbers = _major_numbers(report)
    if _SAYS_REGRESSION.search(report.prose) or len(numbers) != 1:
        return None
    return next((x for x in releases.of_major_numbers(numbers) if x != releases.DEFAULT), None)


def others(report: Report, taken: str | None) -> list[str]:
    """Returns the kit's releases and any that the report names, except the one that is `taken`.

    All are checked, since the kit may miss which one the report means.
    """
    every = {*releases.RELEASES, *releases.of_major_numbers(_major_numbers(report))}
    return sorted(every - {taken or releases.DEFAULT})


def _major_numbers(report: Report) -> set[str]:
    text = "\n".join([report.title, *(passage.text for passage in report.passages)])
    return releases.major_numbers(text)
