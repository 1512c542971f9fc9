"""Turns a Python function that is written in `values` into a kernel that is called on tensors.

LLVM takes a tenth of the time over such a kernel that Numba takes over the same loops.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from rootward.kernels.cpu.launching import Call, launch
from rootward.kernels.cpu.machine_code import load_kernel
from rootward.kernels.cpu.values import (
    FUNCTION,
    Function,
    Index,
    Matrix,
    Pointer,
    Vector,
    choose,
    compute,
)

_ELEMENTS = {torch.float32: "float", torch.int64: "i64", torch.int32: "i32"}
_INTEGERS = {int, bool, np.int64}
_NUMBERS = {*_INTEGERS, float, type(None)}
_PARAMETERS = "ptr noalias %arguments, ptr noalias align 64 %scratch, i64 %part, i64 %parts"


class Thread(NamedTuple):
    """A kernel's first argument: which of how many threads it is, and that thread's own memory."""

    number: Index
    total: Index
    scratch: Pointer

    def share(self, size: Index, is_split: str = "true") -> tuple[Index, Index]:
        """(start, stop) of this thread's equal part of range(size), or of all if it is not split.

        All kernels split their queries with this, so a thread finds its rows in its own cache.
        """
        number, total = choose(is_split, self.number, 0), choose(is_split, self.total, 1)
        return number * size // total, (number + 1) * size // total


class Kernel:
    """`write(thread, *arguments)` as machine code, compiled once for each list of argument types.

    It sees a tensor as a `Matrix`, an int as an `Index`, and a float as a `Vector` of one lane.
    None stays None.
    """

    def __init__(self, write: Callable[..., None]) -> None:
        self._write = write
        self._compiled: dict[tuple[Any, ...], tuple[int, struct.Struct]] = {}

    def __call__(self, *arguments: Any, threads: int, scratch: int = 0) -> None:
        """Run it on that many threads, each with `scratch` floats of its own."""
        kinds: list[Any] = []
        words: list[float] = []
        tensors = {}
        for argument in arguments:
            if (kind := type(argument)) in _NUMBERS:
                words.append(argument or 0)
            elif argument.is_cpu and argument.is_contiguous():
                kind, shape, tensors[len(words)] = argument.dtype, argument.shape, argument
                words += argument.data_ptr(), shape[0], shape[-1]
            else:
                raise ValueError("A CPU kernel takes only contiguous tensors in main memory.")
            kinds.append(kind)
        if (key := tuple(kinds)) not in self._compiled:
            formats = ("qqq" if k in _ELEMENTS else "d" if k is float else "q" for k in key)
            self._compiled[key] = load_kernel(self._source(key)), struct.Struct("".join(formats))
        address, layout = self._compiled[key]
        packed = np.frombuffer(layout.pack(*words), np.int64)
        launch(Call(address, packed, tensors, scratch), max(1, threads))

    def _source(self, kinds: tuple[Any, ...]) -> str:
        token = FUNCTION.set(function := Function())
        try:
            words = (Pointer("%arguments", "i64") + place for place in range(3 * len(kinds)))
            thread = Thread(Index("%part"), Index("%parts"), Pointer("%scratch"))
            self._write(thread, *(_parameter(kind, words) for kind in kinds))
        finally:
            FUNCTION.reset(token)
        header = f'define void @kernel({_PARAMETERS}) nounwind "no-builtins" {{'
        body = *function.variables, *function.lines, "ret void"
        return "\n".join((*function.declarations, header, *body, "}"))


def _parameter(kind: Any, words: Iterator[Pointer]) -> Matrix | Index | Vector | None:
    """Read the next argument from the 64-bit words that `Kernel.__call__` packs."""
    word = next(words)
    if kind in _ELEMENTS:
        shape = next(words).integer(0), next(words).integer(0)
        return Matrix(compute(f"load ptr, ptr {word.name}"), _ELEMENTS[kind], *shape)
    if kind is float:
        double = compute(f"load <1 x double>, ptr {word.name}")
        return Vector(compute(f"fptrunc <1 x double> {double} to <1 x float>"), 1)
    if kind in _INTEGERS:
        return word.integer(0)
    if kind is type(None):
        return None
    raise TypeError(f"A CPU kernel cannot take {kind}.")
