"""A SIMD vector of `WIDE` float32 lanes, as a Numba type.

Numba's loop vectoriser gives up on loops that branch or hold several sums. With this type a kernel
says what is in each register, and LLVM picks the instructions for the processor at hand.
Arithmetic works lane by lane, and a number is broadcast to every lane.

Everything here runs only inside compiled code. Offsets count elements from an array's start, and
are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any  # for annotations

_FEATURES = config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
WIDTH = 16 if "+avx512f" in _FEATURES else 8  # the lanes of one register
WIDE = 32  # it takes several registers to keep the processor busy with a long formula

_F32, _I32 = ir.FloatType(), ir.IntType(32)
_FUSE = ("contract",)  # a·b + c may become one instruction; nothing is reordered


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm = ir.VectorType(_F32, width)
        super().__init__(name=f"lanes{width}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, lanes.llvm)


_LANES = _LanesType(WIDE)


def _integers(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(_I32, len(values)), values)


def _spread(builder: Any, value: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, empty, _integers([0] * width))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach Numba a function of vectors and numbers. `emit` sees vectors only."""

    def result(*arguments: Any) -> Any:
        return next((kind for kind in arguments if isinstance(kind, _LanesType)), None)

    # Numba binds arguments to the typer's own signature, which cannot be *arguments.
    typers = {2: lambda a, b: result(a, b), 4: lambda a, b, c, d: result(a, b, c, d)}
    type_callable(function)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = signature.return_type.width
        vectors = [
            value
            if isinstance(kind, _LanesType)
            else _spread(builder, context.cast(builder, value, kind, types.float32), width)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    for first_vector in range(arity):
        after = [types.Any] * (arity - first_vector - 1)
        lower_builtin(function, *[types.Number] * first_vector, _LanesType, *after)(lower)


def if_less(a: Lanes, b: Lanes, x: Lanes, y: Lanes) -> Lanes:
    """x if a < b else y"""
    raise TypeError("lanes exist only in compiled code")


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=_FUSE)


for _instruction, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv,),
}.items():
    for _operator in _operators:
        _lanewise(_operator, 2, _arithmetic(_instruction))
_lanewise(if_less, 4, lambda b, p, q, x, y: b.select(b.fcmp_ordered("<", p, q), x, y))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _first_lanes(builder: Any, count: Any, width: int) -> Any:
    spread = _spread(builder, builder.trunc(count, _I32), width)
    return builder.icmp_signed("<", _integers(range(width)), spread)


def _is_float32(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _repeat(typing_context: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], _F32)
        return _spread(builder, builder.load(address), WIDE)

    return (_LANES(array, types.intp), emit) if _is_float32(array) else None


def _load(typing_context: Any, array: Any, offset: Any, count: Any, fill: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], _LANES.llvm)
        loaded = cgutils.alloca_once(builder, _LANES.llvm)
        whole = builder.icmp_signed(">=", values[2], values[2].type(WIDE))
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(builder.load(address, align=4), loaded)
            with otherwise:
                mask = _first_lanes(builder, values[2], WIDE)
                arguments = address, _I32(4), mask, _spread(builder, values[3], WIDE)
                name = f"llvm.masked.load.v{WIDE}f32.p0"
                builder.store(_call(builder, name, _LANES.llvm, *arguments), loaded)
        return builder.load(loaded)

    if _is_float32(array):
        return _LANES(array, types.intp, types.intp, types.float32), emit
    return None


def _store(typing_context: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], lanes.llvm)
        whole = builder.icmp_signed(">=", values[2], values[2].type(lanes.width))
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(values[3], address, align=4)
            with otherwise:
                # Lane by lane: AVX2's masked store is slower than this on AMD's processors.
                # The atomic load keeps LLVM from turning the loop into a call of memcpy.
                held = builder.bitcast(
                    cgutils.alloca_once_value(builder, values[3]), _F32.as_pointer()
                )
                target = builder.bitcast(address, _F32.as_pointer())
                with cgutils.for_range(builder, values[2]) as loop:
                    lane = builder.load_atomic(builder.gep(held, [loop.index]), "monotonic", 4)
                    builder.store(lane, builder.gep(target, [loop.index]))

    if _is_float32(array):
        return types.void(array, types.intp, types.intp, lanes), emit
    return None


def _fold(builder: Any, vectors: list[Any], combine: Callable[..., Any]) -> list[Any]:
    """Reduce each vector to a number by halving. Two vectors share each instruction."""
    count, run = len(vectors), vectors[0].type.count  # a run of lanes belongs to one vector
    while run > 1:
        if len(vectors) > 1:
            pairs, size = zip(vectors[::2], vectors[1::2], strict=True), 2 * vectors[0].type.count
        else:
            pairs, size = zip(vectors, vectors, strict=True), vectors[0].type.count
        low = [lane for lane in range(size) if lane % run < run // 2]
        halves = _integers(low), _integers(lane + run // 2 for lane in low)
        vectors = [combine(*(builder.shuffle_vector(x, y, h) for h in halves)) for x, y in pairs]
        run //= 2
    return [builder.extract_element(vectors[0], _I32(lane)) for lane in range(count)]


def _totals(typing_context: Any, vectors: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = _fold(builder, cgutils.unpack_tuple(builder, values[0]), builder.fadd)
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float32, vectors.count)(vectors), emit


def _not_below(typing_context: Any, lanes: Any, floor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        reaches = builder.fcmp_ordered(">=", values[0], _spread(builder, values[1], WIDE))
        return builder.zext(builder.bitcast(reaches, ir.IntType(WIDE)), ir.IntType(64))

    return types.int64(lanes, types.float32), emit


# repeat(array, offset) has that element in every lane
repeat: Callable[..., Lanes] = intrinsic(_repeat)
# load(array, offset, count, fill) has up to `count` elements, and `fill` in any other lanes
load: Callable[..., Lanes] = intrinsic(_load)
# store(array, offset, count, vector) writes the first `count` lanes
store: Callable[..., None] = intrinsic(_store)
# totals((a, b, …)) = the sum of each of 1, 2, 4 or 8 vectors, always added in the same order
totals: Callable[..., Any] = intrinsic(_totals)
# not_below(vector, floor) has bit i set where lane i is at least the floor
not_below: Callable[..., int] = intrinsic(_not_below)
