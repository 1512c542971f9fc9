"""Symbolic tensors that trace a formula into a graph, and reverse-mode differentiation of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

Op = IntEnum(
    "Op",
    "CONSTANT LOAD STORE EXPAND DOT ZIP EVENS ODDS SHIFT"
    " ADD SUBTRACT MULTIPLY DIVIDE MAXIMUM ABS SIGN SQRT EXP EXPM1 LOG1P SIN COS"
    " IF_LESS TIMES_SIGN SAVED",  # a model's own formula has none of these three
)


class NotTraceable(NotImplementedError):  # noqa: N818
    """The formula uses an operation that cannot be recorded, so PyTorch must run it."""


@dataclass(frozen=True, eq=False)
class Symbol:
    """`width` numbers for each row. A constant has width 0, and fits any width.

    The methods are the part of `Tensor` that `geometry` and the comparisons use. Models get more
    through `kernels.tracing`.
    """

    op: Op
    width: int
    inputs: tuple["Symbol", ...]
    detail: Any  # a constant's value, a load's (source, column), or a shift's offset

    def __add__(self, other: "Value") -> "Symbol":
        return lanewise(Op.ADD, self, other)

    def __sub__(self, other: "Value") -> "Symbol":
        return lanewise(Op.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> "Symbol":
        return lanewise(Op.SUBTRACT, other, self)

    def __mul__(self, other: "Value") -> "Symbol":
        return lanewise(Op.MULTIPLY, self, other)

    def __truediv__(self, other: "Value") -> "Symbol":
        return lanewise(Op.DIVIDE, self, other)

    def __rtruediv__(self, other: float) -> "Symbol":
        return lanewise(Op.DIVIDE, other, self)

    def __neg__(self) -> "Symbol":
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def __getitem__(self, key: tuple[Any, slice]) -> "Symbol":
        """x[..., a:b], x[..., 0::2] or x[..., 1::2]."""
        start, stop, step = key[1].indices(self.width)
        if step == 1 and self.op is Op.LOAD:
            return load(self.detail[0], stop - start, self.detail[1] + start)
        if step == 1:
            return shift(self, start, stop - start)
        if step != 2 or start > 1 or stop != self.width or self.width % 2:
            raise NotTraceable(f"a slice with the step {step}")
        if self.op is Op.ZIP:
            return self.inputs[start]
        return _symbol((Op.EVENS, Op.ODDS)[start], self.width // 2, (self,))

    @property
    def shape(self) -> tuple[int]:
        return (self.width,)

    def sum(self, dim: int, keepdim: bool) -> "Symbol":
        if dim != -1 or not keepdim:
            raise NotTraceable("a sum other than sum(-1, keepdim=True)")
        if self.width == 1:
            return self
        return _symbol(Op.DOT, 1, self.inputs if self.op is Op.MULTIPLY else (self, constant(1)))

    def square(self) -> "Symbol":
        return self * self

    def sqrt(self) -> "Symbol":
        return lanewise(Op.SQRT, self)

    def abs(self) -> "Symbol":
        return lanewise(Op.ABS, self)

    __abs__ = abs

    def clamp_min(self, floor: "Value") -> "Symbol":
        return lanewise(Op.MAXIMUM, self, floor)

    def clamp_max(self, ceiling: "Value") -> "Symbol":
        return -(-self).clamp_min(-ceiling)

    def exp(self) -> "Symbol":
        return lanewise(Op.EXP, self)

    def expm1(self) -> "Symbol":
        return lanewise(Op.EXPM1, self)

    def log1p(self) -> "Symbol":
        return lanewise(Op.LOG1P, self)

    def sin(self) -> "Symbol":
        return lanewise(Op.SIN, self)

    def cos(self) -> "Symbol":
        return lanewise(Op.COS, self)

    def sinh(self) -> "Symbol":
        return 0.5 * (self.expm1() - (-self).expm1())

    def sigmoid(self) -> "Symbol":
        return 1 / (1 + (-self).exp())

    def softplus(self) -> "Symbol":
        positive = self.clamp_min(0)
        return positive + (self - 2 * positive).exp().log1p()

    def flatten(self, start_dim: int) -> "Symbol":
        """After `torch.stack((a, b), -1)`, whose symbol is flat already."""
        return self

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, arguments: Any, keywords: Any = None
    ) -> Any:
        if function.__name__ == "stack" and arguments[1:] == (-1,):
            return _zip(*arguments[0])
        if function.__name__ in ("ones_like", "full_like"):
            value = constant(arguments[1] if len(arguments) > 1 else 1)
            return _symbol(Op.EXPAND, arguments[0].width, (value,))
        return getattr(arguments[0], function.__name__)(*arguments[1:], **keywords or {})


Value = Symbol | float


class Store(NamedTuple):
    """A value, and the columns of a target matrix that it is to fill."""

    value: Symbol
    target: int
    column: int
    width: int


@cache  # equal expressions are one object, so each is computed once
def _symbol(op: Op, width: int, inputs: tuple[Symbol, ...] = (), detail: Any = None) -> Symbol:
    return Symbol(op, width, inputs, detail)


def constant(value: Value) -> Symbol:
    return value if isinstance(value, Symbol) else _symbol(Op.CONSTANT, 0, (), float(value))


def load(source: int, width: int, column: int = 0) -> Symbol:
    """An input of the graph: `width` columns of a source matrix, from `column` on."""
    return _symbol(Op.LOAD, width, (), (source, column))


def shift(x: Symbol, offset: int, width: int) -> Symbol:
    """`width` numbers: the j-th is x[j + offset], or 0 where x has no such column."""
    if (offset, width) == (0, x.width):
        return x
    return _symbol(Op.SHIFT, width, (x,), offset)


def _widen(x: Symbol, width: int) -> Symbol:
    if x.width in (0, width):
        return x
    if x.width != 1:
        raise ValueError(f"widths {x.width} and {width} do not broadcast")
    return _symbol(Op.EXPAND, width, (x,))


def lanewise(op: Op, *values: Value) -> Symbol:
    """An elementwise operation, with broadcasting. x + 0 and x · 1 become x."""
    inputs = [constant(value) for value in values]
    if op in (Op.ADD, Op.MULTIPLY):
        neutral = constant(float(op is Op.MULTIPLY))
        if neutral in inputs:
            return inputs[inputs[0] is neutral]
    width = max(x.width for x in inputs)
    return _symbol(op, width, tuple(_widen(x, width) for x in inputs))


def _zip(evens: Symbol, odds: Symbol) -> Symbol:
    return _symbol(Op.ZIP, 2 * max(evens.width, odds.width), (evens, odds))


def in_order(outputs: Iterable[Symbol]) -> list[Symbol]:
    """The outputs and all that they depend on, in topological order."""
    ordered: dict[Symbol, None] = {}
    stack = [(output, False) for output in outputs][::-1]  # (symbol, its inputs are done)
    while stack:
        symbol, is_ready = stack.pop()
        if is_ready:
            ordered[symbol] = None
        elif symbol not in ordered:
            stack += [(symbol, True), *((needed, False) for needed in reversed(symbol.inputs))]
    return list(ordered)


def substitute(symbols: Iterable[Symbol], replaced: dict[Symbol, Symbol]) -> dict[Symbol, Symbol]:
    """What each of these, in topological order, becomes once some are replaced."""
    new = dict(replaced)
    for x in symbols:
        if x not in new:
            new[x] = _symbol(x.op, x.width, tuple(new[y] for y in x.inputs), x.detail)
    return new


def sources_of(symbol: Symbol) -> list[int]:
    """The sources that it reads."""
    return sorted({x.detail[0] for x in in_order([symbol]) if x.op is Op.LOAD})


def _of_maximum(g: Symbol, y: Symbol, a: Symbol, b: Symbol) -> tuple[Symbol, Symbol]:
    """The larger input gets the gradient, and in a tie the first."""
    return lanewise(Op.IF_LESS, a, b, 0, g), lanewise(Op.IF_LESS, a, b, g, 0)


# For y = op(a, b) and y's gradient g: the gradients of a and b.
_CHAIN_RULE: dict[Op, Callable[..., tuple[Symbol, ...]]] = {
    Op.ADD: lambda g, y, a, b: (g, g),
    Op.SUBTRACT: lambda g, y, a, b: (g, -g),
    Op.MULTIPLY: lambda g, y, a, b: (g * b, g * a),
    Op.DIVIDE: lambda g, y, a, b: (g / b, -(g / b) * y),
    Op.MAXIMUM: _of_maximum,
    Op.ABS: lambda g, y, a: (g * lanewise(Op.SIGN, a),),
    Op.SQRT: lambda g, y, a: (g / (y + y),),
    Op.EXP: lambda g, y, a: (g * y,),
    Op.EXPM1: lambda g, y, a: (g * (y + 1),),
    Op.LOG1P: lambda g, y, a: (g / (a + 1),),
    Op.SIN: lambda g, y, a: (g * a.cos(),),
    Op.COS: lambda g, y, a: (-g * a.sin(),),
    Op.DOT: lambda g, y, a, b: (_widen(g, max(a.width, b.width)) * b, g * a),
    Op.EXPAND: lambda g, y, a: (g.sum(-1, keepdim=True),),
    Op.EVENS: lambda g, y, a: (_zip(g, constant(0)),),
    Op.ODDS: lambda g, y, a: (_zip(constant(0), g),),
    Op.ZIP: lambda g, y, a, b: (g[..., 0::2], g[..., 1::2]),
    Op.SHIFT: lambda g, y, a: (shift(g, -y.detail, a.width),),
}


def gradients(seeds: list[tuple[Symbol, Symbol]]) -> dict[Symbol, Symbol]:
    """From (output, its gradient) pairs, the gradient of each load that they depend on.

    The loads of the result do not overlap.
    """
    totals: dict[Symbol, Symbol] = {}

    def add(symbol: Symbol, gradient: Symbol) -> None:
        totals[symbol] = totals[symbol] + gradient if symbol in totals else gradient

    for output, gradient in seeds:
        add(output, gradient)
    for y in reversed(in_order(output for output, _ in seeds)):
        if y in totals and y.op in _CHAIN_RULE:
            for x, gradient in zip(
                y.inputs, _CHAIN_RULE[y.op](totals[y], y, *y.inputs), strict=True
            ):
                add(x, gradient)
    return _merge_overlaps({x: total for x, total in totals.items() if x.op is Op.LOAD})


def _merge_overlaps(of_loads: dict[Symbol, Symbol]) -> dict[Symbol, Symbol]:
    """Replace loads that share columns by one load that covers them, and add their gradients."""
    merged: list[tuple[Symbol, Symbol]] = []
    for x in sorted(of_loads, key=lambda x: (x.detail, -x.width)):
        gradient, (source, column) = of_loads[x], x.detail
        if merged:
            last, of_last = merged[-1]
            last_source, start = last.detail
            if last_source == source and column < start + last.width:
                width = max(last.width, column + x.width - start)
                total = shift(of_last, 0, width) + shift(gradient, start - column, width)
                merged[-1] = load(source, width, start), total
                continue
        merged.append((x, gradient))
    return dict(merged)
