"""Reads mlir-opt's generic form into plain records. Only this file knows xDSL."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any

import numpy as np
from xdsl import ir
from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir.affine import AffineDimExpr
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException

from kit.compilers.mlir import types
from kit.nest.language import Unsupported

Place = tuple[int, int]  # a line and a column of the source; zeros where the compiler kept none
DYNAMIC = -(2**63)  # in a list of sizes or offsets, stands for the next operand


@dataclass(frozen=True, eq=False)
class Value:
    type: types.Type
    place: Place


@dataclass(frozen=True, eq=False)
class Block:
    arguments: list[Value]
    operations: list[Operation]


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    operands: list[Value]
    results: list[Value]
    attributes: dict[str, Any]
    regions: list[list[Block]]
    successors: list[Block]
    place: Place

    def __getitem__(self, name: str) -> Any:
        return self.attributes.get(name)

    @property
    def type(self) -> types.Type:
        return self.results[0].type

    @property
    def groups(self) -> list[list[Value]]:
        """The operands, for an operation that has several lists of them."""
        operands = iter(self.operands)
        return [list(islice(operands, size)) for size in self["operandSegmentSizes"]]

    def inside(self) -> Iterator[Operation]:
        for region in self.regions:
            for block in region:
                for operation in block.operations:
                    yield operation
                    yield from operation.inside()


def parse(generic: str) -> Operation:
    text = re.sub(r'dense<("?)0x(\w+)\1> : (\w+<[^<>]*>)', _safe_constant, generic)
    try:
        return _Reader().operation(_parser(text).parse_module())
    except (ParseError, VerifyException, NotImplementedError) as error:
        reason = str(error).strip().rpartition("\n")[2].strip()
        raise Unsupported(f"MLIR that xDSL cannot read ({reason})") from None


def signature(text: str) -> tuple[list[types.Type], list[types.Type]]:
    """The inputs and results of the function type with which `text` begins."""
    try:
        found = _parser(text).parse_function_type()
    except (ParseError, VerifyException, NotImplementedError):
        raise Unsupported("the types in its signature") from None
    inputs, results = ([types.parse(str(x)) for x in xs] for xs in (found.inputs, found.outputs))
    return inputs, results


def _parser(text: str) -> Parser:
    context = Context(allow_unregistered=True)
    context.load_dialect(builtin.Builtin)
    return Parser(context, text)


def _safe_constant(found: re.Match[str]) -> str:
    """xDSL silently misreads a float in hexadecimal, and booleans packed eight to a byte."""
    quoted, digits, kind = found[1], found[2], types.parse(found[3])
    if not quoted:
        digits = bytes.fromhex(digits)[::-1].hex()
    elif kind.element == "i1" and len(digits) < 2 * prod(kind.sizes):
        packed = np.frombuffer(bytes.fromhex(digits), "uint8")
        digits = np.unpackbits(packed, count=prod(kind.sizes), bitorder="little").tobytes().hex()
    return f'dense<"0x{digits}"> : {kind.text}'


def _place(location: object) -> Place:
    found = re.search(r'"<stdin>":(\d+):(\d+)', str(location))
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _plain(attribute: ir.Attribute) -> Any:
    match attribute:
        case builtin.IntegerAttr() | builtin.FloatAttr():
            return attribute.value.data
        case builtin.StringAttr():
            return attribute.data
        case builtin.SymbolRefAttr():
            return attribute.root_reference.data
        case builtin.ArrayAttr():
            return [_plain(x) for x in attribute.data]
        case builtin.DenseArrayBase():
            return list(attribute.iter_values())
        case builtin.DenseIntOrFPElementsAttr():
            kind = types.parse(str(attribute.type))
            if kind.dtype not in np.sctypeDict:
                raise Unsupported(f"constants of {kind.element}")
            raw = np.frombuffer(attribute.data.data, kind.dtype.replace("bool", "uint8"))
            return np.resize(raw, kind.sizes).astype(kind.dtype)
        case builtin.AffineMapAttr():  # for each result, the axis that it names, if it names one
            results = attribute.data.results
            return [x.position if isinstance(x, AffineDimExpr) else None for x in results]
        case builtin.UnregisteredAttr():  # `add` of #vector.kind<add>
            return attribute.value.data
    return str(attribute)


class _Reader:
    """Makes each value and block when it is first named, since a use may come first."""

    def __init__(self) -> None:
        self.values: dict[ir.SSAValue, Value] = {}
        self.blocks: dict[ir.Block, Block] = {}

    def value(self, value: ir.SSAValue) -> Value:
        if value not in self.values:
            located = value if isinstance(value, ir.BlockArgument) else value.owner
            place = _place(getattr(located, "location", None))
            self.values[value] = Value(types.parse(str(value.type)), place)
        return self.values[value]

    def block(self, block: ir.Block) -> Block:
        if block not in self.blocks:
            self.blocks[block] = Block([self.value(x) for x in block.args], [])
        return self.blocks[block]

    def operation(self, op: ir.Operation) -> Operation:
        for region in op.regions:
            for block in region.blocks:
                self.block(block).operations.extend(map(self.operation, block.ops))
        return Operation(
            op.op_name.data if isinstance(op, builtin.UnregisteredOp) else op.name,
            [self.value(x) for x in op.operands],
            [self.value(x) for x in op.results],
            {name: _plain(x) for name, x in (op.attributes | op.properties).items()},
            [[self.block(x) for x in region.blocks] for region in op.regions],
            [self.block(x) for x in op.successors],
            _place(op.location),
        )
