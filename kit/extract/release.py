"""Finds the release of MLIR that a report is about."""

import re

from kit.backends.mlir import releases
from kit.extract.markup import Report

# As in `mlir-opt-20`, `/usr/lib/llvm-20`, `llvmorg-20.1.8` or "LLVM version 20.1.8".
_MAJOR_NUMBER = re.compile(r"(?i)\b(?:mlir-opt|llvm(?:org)?|mlir)(?:-| | version:? )(\d\d)\b")
# Such a report may name the last release that was right.
_SAYS_REGRESSION = re.compile(
    r"(?i)\b(?:regress|work(?:s|ed)\b|used to|fine\b|upgrad|trunk|latest|newer|(?:on|from) main)"
)


def named_in(report: Report) -> str | None:
    """Returns the kit's release for the one major number that a report names, if it has one.

    The default release needs no name.
    """
    if _SAYS_REGRESSION.search(report.prose):
        return None
    text = "\n".join([report.title, *(passage.text for passage in report.passages)])
    numbers = set(_MAJOR_NUMBER.findall(text))
    older = (x for x in releases.KNOWN if x != releases.DEFAULT)
    return next((x for x in older if numbers == {x.partition(".")[0]}), None)
