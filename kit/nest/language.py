"""Loops, branches, loads, stores, alloc and free, all on scalars.

A vector operation becomes one scalar operation for each lane, and a call becomes its callee's body.
Types are spelled as in NumPy: bool, int8, uint32, float16.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]
INDEX = "int64"
ALLREDUCE = "allreduce"  # the text of the Group in which threads combine their values
ADDED = "added by the kit"  # the kind of a loop that is no part of the user's program
RELAID = "_relaid"  # ends the name of the copy that holds a parameter in a new layout
BLOCK_AXES = ("blockIdx.z", "blockIdx.y", "blockIdx.x")
THREAD_AXES = ("threadIdx.z", "threadIdx.y", "threadIdx.x")
# On a GPU, a block of threads has its own `shared` buffers, and a thread its `local` ones. `rows`
# is all the copies of a local one, and `registers` what threads hand each other directly.
Scope = Literal["global", "shared", "local", "rows", "registers"]
_serial = count(1)


class Unsupported(Exception):
    """The program has a construct that the language lacks. The message names it."""


def is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def bits(dtype: str) -> int:
    return 1 if dtype == "bool" else int(dtype.lstrip("uintfloa"))


def width(dtype: str) -> int:
    """Bytes that one cell takes in memory."""
    if bits(dtype) not in (1, 8, 16, 32, 64):
        raise Unsupported(f"buffers of {dtype}")
    return max(1, bits(dtype) // 8)


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    line: int = 0  # in the user's source; 0 where the compiler kept none
    key: int = field(default_factory=_serial.__next__)  # an identity that survives pickling


@dataclass(frozen=True)
class Const:
    value: int | float
    dtype: str = INDEX


@dataclass(frozen=True, eq=False)
class Var:
    name: str
    dtype: str = INDEX
    mutable: bool = False  # assigned in more than one place


@dataclass(frozen=True, eq=False)
class Op(Node):
    name: str
    args: tuple[Expr, ...]
    dtype: str
    strict: bool = False  # the compiler may assume no overflow and no NaN
    why: str = ""  # where the result is undefined, a noun for what made it: `T.clz of 0`


@dataclass(frozen=True, eq=False)
class Buffer:
    """A typed, strided view of a block of memory."""

    name: str
    dtype: str
    block: Expr
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]  # in cells
    offset: Expr = Const(0)  # in bytes
    per_axis: bool = True  # false where only the block's own ends bound an access


@dataclass(frozen=True, eq=False)
class Load(Node):
    buffer: Buffer
    indices: tuple[Expr, ...]
    promises: tuple[Promise, ...] = ()  # checked whenever the access happens

    @property
    def dtype(self) -> str:
        return self.buffer.dtype


Expr = Const | Var | Op | Load


@dataclass(frozen=True, eq=False)
class Assign(Node):
    var: Var
    value: Expr


@dataclass(frozen=True, eq=False)
class Store(Node):
    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr
    promises: tuple[Promise, ...] = ()


@dataclass(frozen=True, eq=False)
class Alloc(Node):
    """Makes a fresh block, each time it runs, and binds `block` to it."""

    block: Var
    dtype: str
    shape: tuple[Expr, ...]
    kind: Literal["heap", "scoped", "argument", "global", "constant", "printed"]
    content: Array | None = None
    why: str = ""  # the operation, such as tensor.empty, whose undefined value a new block holds
    scope: Scope = "global"


@dataclass(frozen=True, eq=False)
class Free(Node):
    buffer: Buffer
    scope_end: bool = False


@dataclass(frozen=True, eq=False)
class For(Node):
    var: Var
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    # The iterations of a "parallel" loop may race. A bound loop has its axis's name.
    kind: str = "serial"


@dataclass(frozen=True, eq=False)
class While(Node):
    head: Body  # runs before each test
    condition: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class If(Node):
    condition: Expr
    body: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Label(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Goto(Node):
    label: Label


@dataclass(frozen=True, eq=False)
class Group(Node):
    """Statements that read as one: the lanes of a vector store, a copy, a print."""

    text: str
    body: Body


@dataclass(frozen=True, eq=False)
class Assert(Node):
    condition: Expr


@dataclass(frozen=True, eq=False)
class Promise(Node):
    """What a compiler may believe. It is checked in the source, and has no effect elsewhere."""

    condition: Expr
    text: str  # a clause: `T.assume promises that A[i] >= 0`
    precondition: bool = False  # it is about inputs or sizes, so the kit may have to choose others


@dataclass(frozen=True, eq=False)
class Emit(Node):
    """Hands a buffer's cells to the outside. `open` and `close` bracket one printed vector."""

    kind: Literal["print", "text", "result", "open", "close"]
    buffer: Buffer | None = None


@dataclass(frozen=True)
class Axis:
    name: str
    index: Var
    extent: Expr


@dataclass(frozen=True, eq=False)
class Kernel(Node):
    """Every thread of every block runs the body. threads.py turns that into plain loops."""

    axes: tuple[Axis, ...]
    block: Var  # its number in the grid
    thread: Var  # its number in the block
    body: Body
    synchronized: bool  # otherwise, the barriers round shared memory are still to be supplied


@dataclass(frozen=True, eq=False)
class Barrier(Node):
    """The threads of a block wait for each other."""

    orders: tuple[str, ...]  # the scopes in which accesses before it cannot race with those after
    implicit: bool = False
    warp: int = 0  # if it holds only among this many neighbours


@dataclass(frozen=True, eq=False)
class Reduction(Node):
    """The threads along some axes update one result in turn, as if their leader did it all."""

    across: tuple[str, ...]
    leader: Expr
    takes_part: Expr
    body: Body


@dataclass(frozen=True, eq=False)
class Turn(Node):
    """In a split kernel, the accesses that follow are this thread's."""

    block: Expr
    thread: Expr
    leader: Expr | None = None  # for whom it acts, in a reduction


@dataclass(frozen=True, eq=False)
class Release(Node):
    """In a split kernel, each of the `threads` has had its turn to reach the barrier."""

    barrier: Barrier
    threads: Expr


Statement = (
    Assign
    | Store
    | Alloc
    | Free
    | For
    | While
    | If
    | Label
    | Goto
    | Group
    | Assert
    | Promise
    | Emit
    | Kernel
    | Barrier
    | Reduction
    | Turn
    | Release
)
Body = tuple[Statement, ...]


def parts(node: Statement | Expr) -> Sequence[Statement | Expr]:
    match node:
        case Op():
            return node.args
        case Load():
            return node.indices
        case Store():
            return (*node.indices, node.value)
        case Assign():
            return (node.value,)
        case For():
            return (node.start, node.stop, node.step, *node.body)
        case While():
            return (*node.head, node.condition, *node.body)
        case If():
            return (node.condition, *node.body, *node.otherwise)
        case Group() | Kernel() | Reduction():
            return node.body
        case Assert() | Promise():
            return (node.condition,)
    return ()


def walk(nodes: Sequence[Statement | Expr]) -> Iterator[Statement | Expr]:
    """Every node, parents first."""
    stack = list(reversed(nodes))
    while stack:
        yield (node := stack.pop())
        stack.extend(reversed(parts(node)))


_NESTED = (
    "args", "indices", "value", "promises", "condition", "start", "stop", "step", "head", "body",
    "otherwise",
)  # fmt: skip


def rewritten(body: Body, change: Callable[[Node], Node | Body]) -> Body:
    """Each node changed, children first. A statement may become several, or none."""

    def visit(x: Any) -> Any:
        if isinstance(x, tuple):
            made = [visit(each) for each in x]
            return tuple(z for y in made for z in (y if isinstance(y, tuple) else [y]))
        if not isinstance(x, Node):
            return x
        return change(replace(x, **{k: visit(v) for k, v in vars(x).items() if k in _NESTED}))

    return tuple(visit(body))
