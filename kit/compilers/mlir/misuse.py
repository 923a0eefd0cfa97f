"""Transforms that, by their own documentation, leave it to the caller whether they are legal."""

import re
from collections.abc import Sequence

from kit.compilers.mlir import opt
from kit.compilers.mlir.pipeline import Pass
from kit.compilers.mlir.releases import Toolchain


def find(
    toolchain: Toolchain, source: str, flags: Sequence[str], passes: Sequence[Pass]
) -> list[str]:
    """For each pass, a sentence if it applies such a transform."""

    def misuse(position: int) -> str:
        if passes[position].name != "transform-interpreter":
            return ""
        so_far = opt.pipeline(x.text for x in passes[: position + 1])
        said = opt.call(toolchain, source, *flags, so_far).said if "forall" in source else ""
        if found := re.search(r"tiling is not thread safe at axis #(\d+)", said):
            return (
                f"tile_using_forall leaves it to the caller to tile only parallel axes, and "
                f"mlir-opt warns that axis {found[1]} is not one."
            )
        if re.search(r"^[^/\n]*transform\.loop\.fuse_sibling", source, re.MULTILINE):
            return "fuse_sibling leaves it to the caller to fuse only loops that are independent."
        return ""

    return [misuse(position) for position in range(len(passes))]
