"""The runner's print functions, which both the harness and the translation stand in for."""

import re

_CELLS = {
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64", "Ind": "int64",
    "F16": "float16", "F32": "float32", "F64": "float64",
}  # fmt: skip
# vector.print widens every integer to 64 bits.
SCALARS = {
    "printI64": "int64", "printU64": "int64",
    "printF16": "float16", "printF32": "float32", "printF64": "float64",
}  # fmt: skip
SILENT = ("printComma", "printNewline", "printString")


def memref_printer(name: str) -> tuple[str, int | None] | None:
    """The type of cell that such a function prints, and its rank if it takes only one."""
    found = re.fullmatch(r"(?:_mlir_ciface_)?printMemref(?:(\d)d)?(\w+)", name)
    if not found or found[2] not in _CELLS:
        return None
    return _CELLS[found[2]], int(found[1]) if found[1] else None
