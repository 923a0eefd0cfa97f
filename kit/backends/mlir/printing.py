"""The runner's print functions and clocks. The harness and the translation both replace them."""

import re

# The type of cell for each suffix of printMemref.
CELLS = {
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64", "Ind": "int64",
    "F16": "float16", "F32": "float32", "F64": "float64",
    "BF16": "bfloat16", "C32": "complex64", "C64": "complex128",
}  # fmt: skip
# The type that each scalar print takes. vector.print widens every integer to 64 bits.
SCALARS = {
    "printI64": "int64", "printU64": "int64",
    "printF16": "float16", "printBF16": "bfloat16", "printF32": "float32", "printF64": "float64",
}  # fmt: skip
# Types that the tracer lacks, each with the bytes of one cell.
UNTRACED = {"bfloat16": 2, "complex64": 8, "complex128": 16}
# Prints that are not compared: layout, and a speed on standard error.
SILENT = ("printComma", "printNewline", "printFlops")
CLOCKS = {"rtclock": "f64", "nanoTime": "i64"}  # each with the type that it returns
_CALL = re.compile(r"\bcall @(\w+)\(.*?\) : (\(.*?\) -> (?:\(\)|\w+))")


def with_declarations(dump: str) -> str:
    """Returns the dump of a function, and a declaration of each print or clock that it calls."""
    lines = []
    for name, signature in dict(_CALL.findall(dump)).items():
        is_the_runners = is_print(name) or name in CLOCKS
        if is_the_runners and not re.search(rf"func\.func .*@{name}\(", dump):
            lines.append(f"\nfunc.func private @{name}{signature}")
    return dump + "".join(lines)


def is_print(name: str) -> bool:
    """Whether a function is one of the runner's, and prints numbers or their layout."""
    return name in (*SCALARS, *SILENT) or bool(memref_printer(name))


def memref_printer(name: str) -> tuple[str, int | None] | None:
    """Returns the type of cell that a printMemref function prints, and the rank that it takes.

    The rank is None if it takes any. The result is None for any other function.
    """
    found = re.fullmatch(r"(?:_mlir_ciface_)?printMemref(?:(\d)d)?(\w+)", name)
    if not found or found[2] not in CELLS:
        return None
    rank = int(found[1]) if found[1] else None
    return CELLS[found[2]], rank
