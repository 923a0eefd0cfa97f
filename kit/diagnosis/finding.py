"""The kinds of mistake, and the record of one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    cause: str | None
    sentence: str
    block: str = ""  # the buffer at the heart of it
    time: int = 0  # of the first access that shows it
