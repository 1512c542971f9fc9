"""Evaluates traced formulas on vectors."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from rootward.kernels.comparisons import map_leaves
from rootward.kernels.cpu import elementary
from rootward.kernels.cpu.values import Vector, at_least, at_most, fma, if_less, spread, times_sign
from rootward.kernels.recorded.symbols import Op, Symbol, constant, in_order, load

LANEWISE: dict[Op, Callable[..., Vector]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.MAXIMUM: at_least,
    Op.ABS: operator.abs,
    Op.SIGN: lambda x: if_less(0.0, abs(x), times_sign(1.0, x), 0.0),
    Op.SQRT: Vector.sqrt,
    Op.EXP: lambda x: elementary.exp(at_most(x, 80.0)),
    Op.EXPM1: lambda x: elementary.expm1(at_least(at_most(x, 80.0), -80.0)),
    Op.LOG1P: elementary.log1p,
    Op.SIN: elementary.sine,
    Op.COS: elementary.cosine,
    Op.IF_LESS: if_less,
    Op.TIMES_SIGN: times_sign,
    Op.SAVED: lambda x: x,
}
# Sees each value that a formula marks as `saved`, in a fixed order, and returns what stands for it.
OnSaved = Callable[[Vector], Vector]


def evaluate(
    symbols: Sequence[Symbol],
    given: dict[Symbol, Vector],
    lanes: int,
    on_saved: OnSaved | None = None,
) -> dict[Symbol, Vector]:
    """The values of constants and elementwise symbols, in topological order, and the given ones.

    A product with no other use is fused with an addition, and never with a subtraction.
    """
    values, uses = dict(given), Counter(x for symbol in symbols for x in symbol.inputs)
    for symbol in symbols:
        inputs = symbol.inputs
        products = [x for x in inputs if x.op is Op.MULTIPLY and x not in given and uses[x] == 1]
        if symbol.op is Op.CONSTANT:
            values[symbol] = spread(symbol.detail, lanes)
        elif symbol.op is Op.ADD and products:
            a, b = (values[x] for x in products[0].inputs)
            values[symbol] = fma(a, b, values[inputs[inputs[0] is products[0]]])
        elif symbol.op is Op.SIGN and inputs[0].op is Op.SIN and inputs[0] not in given:
            angle = values[inputs[0].inputs[0]]  # the gradient of |sin x| needs no sine
            values[symbol] = LANEWISE[Op.SIGN](elementary.with_sign_of_sine(angle))
        elif symbol.op is Op.SAVED and on_saved:
            values[symbol] = on_saved(values[inputs[0]])
        else:
            values[symbol] = LANEWISE[symbol.op](*(values[x] for x in inputs))
    return values


def apply(formula: Callable[..., Any], *arguments: Any, on_saved: OnSaved | None = None) -> Any:
    """Call a term or a link on vectors, which may be nested in tuples as its result is."""
    given: dict[Symbol, Vector] = {}

    def as_symbol(vector: Vector) -> Symbol:
        given[symbol := load(len(given), 1)] = vector
        return symbol

    result = formula(*map_leaves(as_symbol, arguments))
    outputs: list[Symbol] = []
    map_leaves(lambda value: outputs.append(constant(value)), result)
    lanes = max(vector.lanes for vector in given.values())
    given = {symbol: spread(vector, lanes) for symbol, vector in given.items()}
    values = evaluate([x for x in in_order(outputs) if x not in given], given, lanes, on_saved)
    return map_leaves(lambda value: values[constant(value)], result)
