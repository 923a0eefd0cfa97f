"""The kinds of mistake, and the record of one."""

from dataclasses import dataclass

CAUSES = {
    "read-before-write": "a cell is read before anything has written it",
    "use-after-free": "a buffer is used after it was freed",
    "out-of-bounds": "an access falls outside its buffer",
    "never-written": "an output cell is never written",
    "partial-write": "only some bytes of a cell are written",
    "race": "parallel iterations touch one cell, and one of them writes it",
    "wrong-dataflow": "a cell is made from other cells, or from other versions of them",
    "wrong-arithmetic": "a cell is made from the same cells, by other operations",
}


@dataclass(frozen=True)
class Finding:
    cause: str | None
    sentence: str
    block: str = ""  # the buffer at the heart of it
    time: int = 0  # of the first access that shows it
