"""Generates Triton source from a traced formula."""

import hashlib
import linecache
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import triton
import triton.language as tl

from rootward.kernels.cuda import elementary
from rootward.kernels.recorded.symbols import Op, Symbol, constant, in_order, load

# {0}, {1}, … are the inputs. A row of w numbers is a block (rows, the power of two from w).
_EXPRESSIONS = {
    Op.CONSTANT: "tl.full((), {symbol.detail!r}, tl.float32)",
    Op.EXPAND: "tl.broadcast_to({0}, (ROWS, {padded}))",
    Op.DOT: "tl.sum(tl.where(tl.arange(0, {padded})[None, :] < {width}, {0} * {1}, 0.0), 1, True)",
    Op.ZIP: "tl.interleave(tl.broadcast_to({0}, (ROWS, {half})), "
    "tl.broadcast_to({1}, (ROWS, {half})))",
    Op.EVENS: "tl.split(tl.reshape({0}, (ROWS, {half}, 2)))[0]",
    Op.ODDS: "tl.split(tl.reshape({0}, (ROWS, {half}, 2)))[1]",
    Op.ADD: "{0} + {1}",
    Op.SUBTRACT: "{0} - {1}",
    Op.MULTIPLY: "{0} * {1}",
    Op.DIVIDE: "{0} / {1}",
    Op.MAXIMUM: "tl.where({0} < {1}, {1}, {0})",  # NaN stays NaN
    Op.ABS: "tl.abs({0})",
    Op.SIGN: "tl.where({0} > 0.0, 1.0, tl.where({0} < 0.0, -1.0, 0.0))",
    Op.SQRT: "tl.sqrt({0})",
    Op.EXP: "exp({0})",
    Op.EXPM1: "expm1({0})",
    Op.LOG1P: "log1p({0})",
    Op.SIN: "tl.sin({0})",
    Op.COS: "tl.cos({0})",
    Op.IF_LESS: "tl.where({0} < {1}, {2}, {3})",
    Op.TIMES_SIGN: "times_sign({0}, {1})",
    Op.SAVED: "{0}",
}


def statements(
    outputs: Iterable[Symbol], read: Callable[[Symbol], str]
) -> tuple[list[str], dict[Symbol, str]]:
    """Lines that compute the outputs, and each symbol's variable. `read` gives a load's source."""
    lines, names = [], dict[Symbol, str]()
    for symbol in in_order(outputs):
        if symbol.op is Op.LOAD:
            expression = read(symbol)
        elif symbol.op is Op.SHIFT:
            expression = _shifted(symbol, names[symbol.inputs[0]])
        else:
            width = max(1, *(x.width for x in (symbol, *symbol.inputs)))
            padded = triton.next_power_of_2(width)
            expression = _EXPRESSIONS[symbol.op].format(
                *map(names.get, symbol.inputs),
                symbol=symbol,
                width=width,
                padded=padded,
                half=padded // 2,
            )
        names[symbol] = f"v{len(names)}"
        lines.append(f"{names[symbol]} = {expression}")
    return lines, names


def _shifted(symbol: Symbol, source: str) -> str:
    padded, width = triton.next_power_of_2(symbol.width), symbol.inputs[0].width
    columns = f"(tl.arange(0, {padded})[None, :] + {symbol.detail})"
    if width > 1:  # a single column is broadcast
        inside = f"tl.minimum(tl.maximum({columns}, 0), {width - 1})"
        source = f"tl.gather({source}, tl.broadcast_to({inside}, (ROWS, {padded})), 1)"
    return f"tl.where(({columns} >= 0) & ({columns} < {width}), {source}, 0.0)"


@cache
def jit(kind: str, parameters: tuple[str, ...], lines: tuple[str, ...]) -> Any:
    """A Triton function with this body. Triton reads source by way of `linecache`."""
    text = f"({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines)
    name = f"{kind}_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    text, file = f"def {name}{text}", f"<rootward {name}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    functions = {f: getattr(elementary, f) for f in ("exp", "expm1", "log1p", "times_sign")}
    namespace: dict[str, Any] = {"__name__": __name__, "tl": tl, **functions}
    exec(compile(text, file, "exec"), namespace)
    return triton.jit(namespace[name], do_not_specialize=["count"])


def lanewise_function(kind: str, formula: Callable[..., Sequence[Any]], arguments: int) -> Any:
    """An elementwise formula with several outputs, as a Triton function."""
    outputs = list(map(constant, formula(*(load(index, 1) for index in range(arguments)))))
    lines, names = statements(outputs, lambda symbol: f"x{symbol.detail[0]}")
    lines.append(f"return {', '.join(names[output] for output in outputs)}")
    return jit(kind, tuple(f"x{index}" for index in range(arguments)), tuple(lines))
