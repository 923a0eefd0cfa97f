"""Which cell of the source each access of a later stage stands for.

A step such as cache_read puts a copy between a buffer and its user. A load of `A_shared[0, 1]`
then stands for the cell of A that was copied there, and a store to `C_local[0, 1]` for the cell
of C to which it will be copied.
"""

import numpy as np

from kit.explain.history import History
from kit.nest.language import Array

BUFFER_SHIFT = 32  # a cell's number is (its buffer's number << BUFFER_SHIFT) + its flat index
_TIME_BITS = 26  # no log is longer


class Origins:
    """A logged trace, with a number for the cell of each access that is the same in every stage.

    A buffer that the source lacks, and that is no copy of one that it has, has a negative number.
    """

    def __init__(self, history: History, source: History) -> None:
        self.history = history
        self.cells = _numbered_cells(history, source)  # by time
        numbers = _buffer_numbers(source)
        outer = (block for block in source.trace.blocks if block.kind == "argument")
        self.parameters = {numbers[block.name, block.size] for block in outer}  # their numbers
        writes = np.flatnonzero(history.kinds == b"w")
        is_printed = np.array([block.kind == "printed" for block in history.trace.blocks])
        self.stores = writes[~is_printed[history.rows["block"][writes]]]  # their times
        is_new = self.cells[self.stores] < 0
        if is_new.any():
            self._see_through_copies()

    def _see_through_copies(self) -> None:
        """Renumbers the cells of the stage's own copies, and drops the stores that only copy."""
        history = self.history
        copies = self._copies()
        loads = history.rows["link"][copies].astype("i8")
        involves_new = (self.cells[copies] < 0) | (self.cells[loads] < 0)
        written = np.unique(history.rows["block"][self.stores[self.cells[self.stores] < 0]])
        pending = list(dict.fromkeys(history.trace.blocks[block].name for block in written))
        while pending:  # a copy of a copy has to wait for the first
            left = [name for name in pending if not self._renumber(name, copies, loads)]
            if left == pending:
                break
            pending = left
        only_moves = involves_new & (self.cells[copies] == self.cells[loads])
        self.stores = np.setdiff1d(self.stores, copies[only_moves], assume_unique=True)

    def _copies(self) -> Array:
        """Returns the times of the stores whose statement always stores just what it loaded."""
        rows = self.history.rows
        links = rows["link"][self.stores]
        same = (links > 0) & (rows["bits"][self.stores] == rows["bits"][links.clip(0)])
        sites = rows["head"][self.stores] >> 8
        computes = np.bincount(sites[~same], minlength=len(self.history.trace.sites)) > 0
        return np.asarray(self.stores[~computes[sites]])

    def _renumber(self, name: str, copies: Array, loads: Array) -> bool:
        """Gives a buffer's cells the numbers of those that they copy. False if those have none.

        `copies` are the times of all copying stores, and `loads` those of their loads.
        """
        history = self.history
        is_own = np.array([block.name == name for block in history.trace.blocks])
        writes = history.times(name, "write")
        inward = is_own[history.rows["block"][copies]]
        is_filled = inward.sum() == len(writes)
        if is_filled:
            own_ends, far_ends = copies[inward], loads[inward]
        else:
            outward = is_own[history.rows["block"][loads]]
            own_ends, far_ends = loads[outward], copies[outward]
        if not len(own_ends) or (self.cells[far_ends] < 0).any():
            return False

        def by_cell_and_time(times: Array) -> Array:
            return np.asarray((history.rows["offset"][times].astype("i8") << _TIME_BITS) + times)

        order = np.argsort(by_cell_and_time(own_ends))
        ends = by_cell_and_time(own_ends)[order]
        times = np.concatenate([writes, history.times(name, "read")])
        keys = by_cell_and_time(times)
        # An access belongs to the last copy into its cell, or else to the next copy out of it.
        if is_filled:
            nearest = np.searchsorted(ends, keys, "right") - 1
        else:
            nearest = np.searchsorted(ends, keys)
        nearest = nearest.clip(0, len(ends) - 1)
        found = ends[nearest] >> _TIME_BITS == keys >> _TIME_BITS
        self.cells[times[found]] = self.cells[far_ends[order][nearest[found]]]
        return True


def _buffer_numbers(source: History) -> dict[tuple[str, int], int]:
    """Returns a number for each buffer of the source, by its name and its size."""
    buffers = dict.fromkeys((block.name, block.size) for block in source.trace.blocks)
    return {buffer: number for number, buffer in enumerate(buffers, 1)}


def _numbered_cells(history: History, source: History) -> Array:
    """Returns the number of each row's cell.

    Two buffers of one size are the same if they have one name, or end up as the same output.
    """
    blocks = history.trace.blocks
    in_source = [(block.name, block.size) for block in source.trace.blocks]
    numbers = _buffer_numbers(source)
    own = [numbers.get((x.name, x.size), -2 - slot) for slot, x in enumerate(blocks)]
    for name in history.trace.outputs.keys() & source.trace.outputs.keys():
        slot, twin = (_holder(each, name) for each in (history, source))
        if slot and twin and own[slot] < 0 and blocks[slot].size == source.trace.blocks[twin].size:
            own[slot] = numbers[in_source[twin]]
    slots = history.rows["block"]
    cells = (np.array(own, "i8") << BUFFER_SHIFT)[slots]
    cells += history.rows["offset"] // np.array([block.width for block in blocks], "i4")[slots]
    shrunk = {x.name for x, number in zip(blocks, own, strict=True) if number < 0}
    shrunk &= {name for name, _ in in_source}
    if shrunk and history.named:
        # Lowering shrinks a temporary, but keeps the order of its accesses.
        before_lowering = _numbered_cells(history.named, source)
        for name in shrunk:
            for kind in ("read", "write"):
                ours, theirs = history.times(name, kind), history.named.times(name, kind)
                if len(ours) == len(theirs):
                    cells[ours] = before_lowering[theirs]
    return np.asarray(cells)


def _holder(history: History, output: str) -> int:
    """Returns the block that holds an output's first cell, or 0 if that is not known."""
    blocks = history.trace.outputs[output].block
    return int(blocks.flat[0]) if blocks.size else 0
