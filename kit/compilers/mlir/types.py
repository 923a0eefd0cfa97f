"""MLIR's types, as plain records."""

import re
from dataclasses import dataclass, replace
from functools import cache

from kit.nest.language import Unsupported

Size = int | None  # None is MLIR's `?`
_SHAPED = re.compile(r"(memref|tensor|vector)<(\*x|(?:(?:\d+|\?)x)*)(\w+(?:<[^<>]*>)?)(?:, (.*))?>")
_STRIDED = re.compile(r"strided<\[(.*)\](?:, offset: (\S+?))?>")
_NAMED = {"i1": "bool", "index": "int64", "f16": "float16", "f32": "float32", "f64": "float64"}


@dataclass(frozen=True)
class Type:
    text: str
    kind: str  # scalar, memref, tensor or vector
    element: str
    shape: tuple[Size, ...] = ()
    ranked: bool = True
    strides: tuple[Size, ...] | None = None  # None for row-major
    offset: Size = 0
    lanes: tuple[int, ...] = ()  # the shape of one element, in a memref of vectors

    @property
    def dtype(self) -> str:
        if "affine_map" in self.text or "#sparse" in self.text:
            raise Unsupported(f"the layout of {self.text}")
        if found := re.fullmatch(r"(?:s|(u))?i(\d+)", self.element):
            return _NAMED.get(self.element) or f"{found[1] or ''}int{found[2]}"
        if self.element not in _NAMED:
            raise Unsupported(f"the type {self.element}")
        return _NAMED[self.element]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The shape of a vector or a constant, where no size is dynamic."""
        return tuple(size or 0 for size in self.shape)


@cache
def parse(text: str) -> Type:
    if not (found := _SHAPED.fullmatch(text)):
        return Type(text, "scalar", text)
    kind, sizes, element, layout = found.groups()
    shape = () if sizes == "*x" else tuple(map(_size, sizes.split("x")[:-1]))
    result = Type(text, kind, element, shape, ranked=sizes != "*x")
    if (inner := parse(element)).kind == "vector":
        result = replace(result, element=inner.element, lanes=inner.sizes)
    if strided := _STRIDED.match(layout or ""):
        strides = tuple(map(_size, re.findall(r"[^, ]+", strided[1])))
        result = replace(result, strides=strides, offset=_size(strided[2] or "0"))
    return result


def _size(text: str) -> Size:
    return None if text == "?" else int(text)
