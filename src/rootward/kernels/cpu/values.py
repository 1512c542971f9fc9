"""A small language for SIMD kernels, whose operations write LLVM IR instead of computing.

A kernel is a Python function that is run once, on symbolic arguments. Each operation on an `Index`,
a `Vector` or a `Pointer` appends an instruction. `loop` and `when` become the kernel's control
flow, while Python's own `for` and `if` are unrolled, so a list of `Variable`s is a register tile.

No fast-math flag is set. LLVM may thus choose instructions, but not change a result: a formula
rounds alike in every kernel and every lane. Offsets count elements, and are not checked.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from rootward.kernels.cpu.lanes import WIDE, WIDTH

CACHE_LINE = 16  # in floats


@dataclass
class Function:
    """The text of the function that is being written."""

    declarations: dict[str, None] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


FUNCTION: ContextVar[Function] = ContextVar("function")


def _do(*instructions: str) -> None:
    FUNCTION.get().lines += instructions


def compute(instruction: str) -> str:
    """Append an instruction, and return the name of its result."""
    lines = FUNCTION.get().lines
    name = f"%v{len(lines)}"
    lines.append(f"{name} = {instruction}")
    return name


def _call(result: str, intrinsic: str, *arguments: tuple[str, str]) -> str:
    """A call of an LLVM intrinsic, whose arguments are given as (type, value)."""
    types = ", ".join(kind for kind, _ in arguments)
    FUNCTION.get().declarations[f"declare {result} @llvm.{intrinsic}({types})"] = None
    return f"call {result} @llvm.{intrinsic}({', '.join(map(' '.join, arguments))})"


class Index:
    """A 64-bit integer. A comparison gives a condition for `when`."""

    type = "i64"

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    def _with(self, instruction: str, other: "Integer") -> "Index":
        return Index(compute(f"{instruction} i64 {self}, {other}"))

    def __add__(self, other: "Integer") -> "Index":
        return self._with("add nsw", other)

    def __sub__(self, other: "Integer") -> "Index":
        return self._with("sub nsw", other)

    def __mul__(self, other: "Integer") -> "Index":
        return self._with("mul nsw", other)

    def __floordiv__(self, other: "Integer") -> "Index":
        return self._with("udiv", other)

    def __mod__(self, other: "Integer") -> "Index":
        return self._with("urem", other)

    def __and__(self, other: "Integer") -> "Index":
        return self._with("and", other)

    def __xor__(self, other: "Integer") -> "Index":
        return self._with("xor", other)

    def __lshift__(self, other: "Integer") -> "Index":
        return self._with("shl", other)

    def count_ones(self) -> "Index":
        return Index(compute(_call("i64", "ctpop.i64", ("i64", self.name))))

    def lowest_one(self) -> "Index":
        """The place of the lowest bit that is set. There must be one."""
        return Index(compute(_call("i64", "cttz.i64", ("i64", self.name), ("i1", "true"))))

    def equals(self, other: "Integer") -> str:
        return compute(f"icmp eq i64 {self}, {other}")

    def __lt__(self, other: "Integer") -> str:
        return compute(f"icmp slt i64 {self}, {other}")

    def __gt__(self, other: "Integer") -> str:
        return compute(f"icmp sgt i64 {self}, {other}")

    __radd__, __rmul__ = __add__, __mul__

    def at_most(self, other: "Integer") -> "Index":
        return choose(self < other, self, other)

    def at_least(self, other: "Integer") -> "Index":
        return choose(self > other, self, other)


Integer = Index | int


def choose(condition: str, x: Integer, y: Integer) -> Index:
    """x if the condition holds, else y"""
    return Index(compute(f"select i1 {condition}, i64 {x}, i64 {y}"))


class Vector:
    """Lanes of float32. In an operation, a Python number or a single lane is broadcast."""

    def __init__(self, name: str, lanes: int) -> None:
        self.name, self.lanes, self.type = name, lanes, f"<{lanes} x float>"

    def __str__(self) -> str:
        return self.name

    def __add__(self, other: "Operand") -> "Vector":
        return _arithmetic("fadd", self, other)

    def __sub__(self, other: "Operand") -> "Vector":
        return _arithmetic("fsub", self, other)

    def __rsub__(self, other: float) -> "Vector":
        return _arithmetic("fsub", other, self)

    def __mul__(self, other: "Operand") -> "Vector":
        return _arithmetic("fmul", self, other)

    def __truediv__(self, other: "Operand") -> "Vector":
        return _arithmetic("fdiv", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Vector":
        return Vector(compute(f"fneg {self.type} {self}"), self.lanes)

    def __abs__(self) -> "Vector":
        return _intrinsic("fabs", self)

    def sqrt(self) -> "Vector":
        return _intrinsic("sqrt", self)

    def differs_from(self, other: "Operand") -> str:
        """The condition that any lane differs, or is NaN."""
        x, y = _alike(self, other)
        lanes = compute(f"fcmp une {x.type} {x}, {y}")
        bits = compute(f"bitcast <{x.lanes} x i1> {lanes} to i{x.lanes}")
        return compute(f"icmp ne i{x.lanes} {bits}, 0")

    def lanes_below(self, other: "Operand") -> Index:
        """Bit i is set where lane i is less than the other's. A NaN is not."""
        x, y = _alike(self, other)
        lanes = compute(f"fcmp olt {x.type} {x}, {y}")
        bits = compute(f"bitcast <{x.lanes} x i1> {lanes} to i{x.lanes}")
        return Index(compute(f"zext i{x.lanes} {bits} to i64"))

    def bitwise(self, instruction: str, other: "Vector | int") -> "Vector":
        """An integer instruction, such as `xor` or `shl`, on the bits of each lane."""
        kind = f"<{self.lanes} x i32>"

        def bits(x: Vector | int) -> str:
            if isinstance(x, int):
                return f"splat (i32 {x})"
            return compute(f"bitcast {self.type} {spread(x, self.lanes)} to {kind}")

        result = compute(f"{instruction} {kind} {bits(self)}, {bits(other)}")
        return Vector(compute(f"bitcast {kind} {result} to {self.type}"), self.lanes)

    def shuffled(self, sources: Iterable[int], other: "Operand" = 0.0) -> "Vector":
        """The listed lanes of this vector and `other`, laid end to end."""
        order = [f"i32 {source}" for source in sources]
        inputs = f"{self.type} {self}, {self.type} {spread(other, self.lanes)}"
        name = compute(f"shufflevector {inputs}, <{len(order)} x i32> <{', '.join(order)}>")
        return Vector(name, len(order))

    def halves(self) -> tuple["Vector", "Vector"]:
        half = self.lanes // 2
        return self.shuffled(range(half)), self.shuffled(range(half, 2 * half))

    def summed_to(self, lanes: int) -> "Vector":
        """That many lanes with the same total: padded with zeros, or added half to half."""
        if self.lanes < lanes:
            return self.shuffled(min(lane, self.lanes) for lane in range(lanes))
        return self if self.lanes == lanes else Vector.__add__(*self.halves()).summed_to(lanes)

    def highest_of(self, lanes: int) -> "Vector":
        """That many lanes with the same maximum."""
        return self if self.lanes == lanes else at_least(*self.halves()).highest_of(lanes)


Operand = Vector | float


def spread(value: Operand, lanes: int) -> Vector:
    """The value in that many lanes."""
    if isinstance(value, Vector):
        return value if value.lanes == lanes else value.shuffled([0] * lanes)
    # LLVM takes a float32 as the bits of the equal float64.
    bits = struct.pack(">d", ctypes.c_float(value).value).hex()
    return Vector(f"splat (float 0x{bits})", lanes)


def _alike(*values: Operand) -> list[Vector]:
    lanes = max(x.lanes for x in values if isinstance(x, Vector))
    return [spread(x, lanes) for x in values]


def _arithmetic(instruction: str, *values: Operand) -> Vector:
    x, y = _alike(*values)
    return Vector(compute(f"{instruction} {x.type} {x}, {y}"), x.lanes)


def _intrinsic(name: str, *values: Operand) -> Vector:
    x, *_ = vectors = _alike(*values)
    call = _call(x.type, f"{name}.v{x.lanes}f32", *((x.type, v.name) for v in vectors))
    return Vector(compute(call), x.lanes)


def fma(a: Operand, b: Operand, c: Operand) -> Vector:
    """a·b + c, rounded once where the processor can do that."""
    return _intrinsic("fmuladd", a, b, c)


def if_less(a: Operand, b: Operand, x: Operand, y: Operand) -> Vector:
    """x if a < b else y"""
    a, b, x, y = _alike(a, b, x, y)
    is_less = compute(f"fcmp olt {a.type} {a}, {b}")
    name = compute(f"select <{a.lanes} x i1> {is_less}, {a.type} {x}, {a.type} {y}")
    return Vector(name, a.lanes)


def at_least(x: Operand, floor: Operand) -> Vector:
    return if_less(x, floor, floor, x)


def at_most(x: Operand, ceiling: Operand) -> Vector:
    return if_less(ceiling, x, ceiling, x)


def times_sign(x: Operand, y: Operand) -> Vector:
    """x, negated where y's sign bit is set."""
    x, y = _alike(x, y)
    return x.bitwise("xor", y.bitwise("and", -(1 << 31)))


def transposed(rows: list[Vector]) -> list[Vector]:
    """The columns of a square of vectors. Each round swaps blocks of twice the size."""
    size, rows = len(rows), list(rows)
    for block in (1 << power for power in range(size.bit_length() - 1)):
        low = [size + lane - block if lane & block else lane for lane in range(size)]
        for top in (row for row in range(size) if not row & block):
            a, b = rows[top], rows[top + block]
            rows[top] = a.shuffled(low, b)
            rows[top + block] = a.shuffled((lane + block for lane in low), b)
    return rows


class Span(NamedTuple):
    """Consecutive elements of an array. With a mask, only those lanes are read and written."""

    start: Integer
    lanes: int
    mask: str | None = None


def lanes_within(start: Integer, lanes: int, stop: Integer) -> str:
    """The mask of the lanes i for which 0 ≤ start + i < stop."""
    kind = f"<{lanes} x i32>"

    def in_every_lane(value: Integer) -> str:
        one = compute(f"bitcast i32 {compute(f'trunc i64 {value} to i32')} to <1 x i32>")
        return compute(f"shufflevector <1 x i32> {one}, <1 x i32> poison, {kind} zeroinitializer")

    numbers = ", ".join(f"i32 {lane}" for lane in range(lanes))
    places = compute(f"add {kind} {in_every_lane(start)}, <{numbers}>")
    return compute(f"icmp ult {kind} {places}, {in_every_lane(stop)}")


class Pointer:
    """An address in an array of float32, int32 or int64. `pointer + n` is n elements further."""

    def __init__(self, name: str, element: str = "float") -> None:
        self.name, self.element = name, element

    def __add__(self, offset: Integer) -> "Pointer":
        address = compute(f"getelementptr {self.element}, ptr {self.name}, i64 {offset}")
        return Pointer(address, self.element)

    def as_integers(self) -> "Pointer":
        """The same memory, as int32."""
        return Pointer(self.name, "i32")

    def _address(self, offset: Integer, element: str) -> str:
        if element != self.element:
            raise TypeError(f"A CPU kernel got a tensor of {self.element} in place of {element}.")
        return (self + offset).name

    def integer(self, offset: Integer) -> Index:
        if self.element == "i32":
            short = compute(f"load i32, ptr {self._address(offset, 'i32')}")
            return Index(compute(f"sext i32 {short} to i64"))
        return Index(compute(f"load i64, ptr {self._address(offset, 'i64')}"))

    def set_integer(self, offset: Integer, value: Integer) -> None:
        if self.element == "i32":
            short = compute(f"trunc i64 {value} to i32")
            _do(f"store i32 {short}, ptr {self._address(offset, 'i32')}")
        else:
            _do(f"store i64 {value}, ptr {self._address(offset, 'i64')}")

    def number(self, offset: Integer) -> Vector:
        return self[Span(offset, 1)]

    def __getitem__(self, span: Span) -> Vector:
        return self.load(span, 0.0)

    def load(self, span: Span, fill: float) -> Vector:
        """Lanes that the span's mask leaves out get `fill`."""
        (start, lanes, mask), others = span, spread(fill, span.lanes)
        address = self._address(start, "float")
        if mask is None:
            return Vector(compute(f"load {others.type}, ptr {address}, align 4"), lanes)
        arguments = ("ptr", address), ("i32", "4"), (f"<{lanes} x i1>", mask)
        name = f"masked.load.v{lanes}f32.p0"
        return Vector(
            compute(_call(others.type, name, *arguments, (others.type, others.name))), lanes
        )

    def __setitem__(self, span: Span, value: Operand) -> None:
        (start, lanes, mask), value = span, spread(value, span.lanes)
        address = self._address(start, "float")
        if mask is None:
            _do(f"store {value.type} {value}, ptr {address}, align 4")
        else:
            arguments = ("ptr", address), ("i32", "4"), (f"<{lanes} x i1>", mask)
            _do(_call("void", f"masked.store.v{lanes}f32.p0", (value.type, value.name), *arguments))

    def prefetch(self, offset: Integer, level: int = 1) -> None:
        """Start to bring that element into the cache of that level."""
        hints = ("i32", "0"), ("i32", str(4 - level)), ("i32", "1")  # to read; locality; data
        _do(_call("void", "prefetch.p0", ("ptr", (self + offset).name), *hints))


class Matrix(Pointer):
    """A contiguous tensor. `rows` is the size of its first axis, and `width` that of its last."""

    def __init__(self, name: str, element: str, rows: Index, width: Index) -> None:
        super().__init__(name, element)
        self.rows, self.width = rows, width

    def row(self, number: Integer) -> Pointer:
        return self + self.width * number


_Value = TypeVar("_Value", Index, Vector)


class Variable(Generic[_Value]):
    """A value that a loop or a branch can change. LLVM keeps it in a register where it can."""

    def __init__(self, initial: _Value) -> None:
        variables = FUNCTION.get().variables
        self._initial: _Value = initial
        self._address = f"%variable{len(variables)}"
        variables.append(f"{self._address} = alloca {initial.type}")
        self.value = initial

    @property
    def value(self) -> _Value:
        value = copy(self._initial)
        value.name = compute(f"load {value.type}, ptr {self._address}")
        return value

    @value.setter
    def value(self, value: _Value) -> None:
        _do(f"store {value.type} {value}, ptr {self._address}")


def zeros(lanes: int = WIDTH) -> Variable[Vector]:
    return Variable(spread(0.0, lanes))


def _new_block() -> str:
    label = f"block{len(FUNCTION.get().lines)}"
    _do(f"br label %{label}", f"{label}:")
    return label


@contextmanager
def when(condition: str, holds: bool = True) -> Iterator[None]:
    """The kernel runs the block only if the condition holds, or else only if it does not."""
    label = f"when{len(FUNCTION.get().lines)}"
    targets = [f"label %{label}", f"label %{label}.end"][:: 1 if holds else -1]
    _do(f"br i1 {condition}, {', '.join(targets)}", f"{label}:")
    yield
    _do(f"br label %{label}.end", f"{label}.end:")


def loop(start: Integer, stop: Integer, step: Integer = 1) -> Iterator[Index]:
    """`range` in the kernel. Python runs the body once, and must not leave it early."""
    counter = Variable(Index(str(start)))
    for index in loop_while(counter, lambda index: index < stop):
        yield index
        counter.value = index + step


def loop_while(variable: Variable[Index], condition: Callable[[Index], str]) -> Iterator[Index]:
    """Repeats the body with the variable's value, for as long as that meets the condition."""
    top, value = _new_block(), variable.value
    with when(condition(value)):
        yield value
        _do(f"br label %{top}", f"{top}.unreachable:")


def spans(size: Integer, lanes: int = WIDE) -> Iterator[Span]:
    """Loops over range(size): first in whole spans of `lanes`, and then over the rest.

    The rest is one shorter span if the size is a Python number, and otherwise masked registers.
    """
    whole = size // lanes * lanes
    if whole:
        for start in loop(0, whole, lanes):
            yield Span(start, lanes)
    if isinstance(size, Index):
        for start in loop(whole, size, WIDTH):
            yield Span(start, WIDTH, lanes_within(start, WIDTH, size))
    elif size % lanes:
        yield Span(whole, size % lanes)
