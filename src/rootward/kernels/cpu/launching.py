"""Runs compiled kernels on Numba's threads: one at a time, or a recorded sequence in one call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor

from rootward.kernels.cpu.jit import Array, inline, prange, threaded_kernel


class Call(NamedTuple):
    """A kernel with its arguments."""

    address: int
    words: Array  # the arguments, as 64-bit words
    tensors: dict[int, Tensor]  # by the word that holds each one's address
    scratch: int  # floats for each thread
    thread: int = 0  # the call does this thread's share of the work
    threads: int = 1


Task = Sequence[Call]  # one thread makes these calls in order
Stage = Sequence[Task]  # these run in parallel

_RECORDED: ContextVar[list[Call] | None] = ContextVar("recorded", default=None)


def launch(call: Call, threads: int) -> None:
    """Share the call among that many threads, or record it if `recording` is in force."""
    if (recorded := _RECORDED.get()) is not None:
        recorded.append(call)
        return
    calls, tasks, stages = _one_call(call.address, threads)
    _run(calls, tasks, stages, call.words, call.scratch)


@cache
def _one_call(address: int, threads: int) -> tuple[Array, Array, Array]:
    calls = [(address, 0, thread, threads) for thread in range(threads)]
    return _integers(calls), _integers(range(threads + 1)), _integers((0, threads))


@contextmanager
def recording() -> Iterator[list[Call]]:
    """Kernels that are called in this block do not run. They are appended to the list."""
    calls: list[Call] = []
    token = _RECORDED.set(calls)
    try:
        yield calls
    finally:
        _RECORDED.reset(token)


class CallGraph:
    """Recorded calls that run again and again with no Python in between, like a CUDA graph.

    Where the calls were recorded on `inputs`, or on views of them, each run reads other tensors of
    the same shapes and types in their place. All other tensors stay the same.
    """

    def __init__(self, stages: Sequence[Stage], inputs: Sequence[Tensor]) -> None:
        tasks = [task for stage in stages for task in stage]
        self._calls = calls = [call for task in tasks for call in task]  # keeps the tensors alive
        starts = list(accumulate((len(call.words) for call in calls), initial=0))
        self._words = np.concatenate([call.words for call in calls])
        self._scratch = max(call.scratch for call in calls)
        self._tables = (
            _integers([(c.address, starts[i], c.thread, c.threads) for i, c in enumerate(calls)]),
            _integers(list(accumulate(map(len, tasks), initial=0))),
            _integers(list(accumulate(map(len, stages), initial=0))),
        )
        # For each address within an input: its word, that input, and the offset in bytes.
        numbers = {x.untyped_storage().data_ptr(): number for number, x in enumerate(inputs)}
        moved = [
            (start + word, number, tensor.data_ptr() - inputs[number].data_ptr())
            for start, call in zip(starts, calls, strict=False)
            for word, tensor in call.tensors.items()
            if (number := numbers.get(tensor.untyped_storage().data_ptr())) is not None
        ]
        self._moved_words, self._moved_inputs, self._offsets = (
            _integers(moved).reshape(-1, 3).T.copy()
        )

    def __call__(self, inputs: Sequence[Tensor]) -> None:
        addresses = _integers([x.data_ptr() for x in inputs])
        self._words[self._moved_words] = addresses[self._moved_inputs] + self._offsets
        _run(*self._tables, self._words, self._scratch)


def _integers(values: Any) -> Array:
    return np.array(values, np.int64)


def _call_address(typing_context: Any, address: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, pointer = ir.IntType(64), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, pointer, word, word])
        arguments, scratch, *numbers = (builder.extract_value(values[1], i) for i in range(4))
        pointers = [builder.inttoptr(value, pointer) for value in (arguments, scratch)]
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [*pointers, *numbers])

    return types.void(types.int64, types.UniTuple(types.int64, 4)), emit


_call: Callable[[int, tuple[Any, ...]], None] = intrinsic(_call_address)


@inline
def _run_task(calls: Array, tasks: Array, task: Any, words: Array, memory: Array, at: Any) -> None:
    scratch = (np.int64(memory.ctypes.data) + 63) // 64 * 64 + at
    for i in range(tasks[task], tasks[task + 1]):
        arguments = np.int64(words.ctypes.data) + 8 * calls[i, 1]
        _call(calls[i, 0], (arguments, scratch, calls[i, 2], calls[i, 3]))
    memory[at] = 0  # Numba frees an array after its last use, and does not see the kernels' uses


@threaded_kernel
def _run(calls: Array, tasks: Array, stages: Array, words: Array, scratch: int) -> None:
    """Stage s has the tasks from stages[s] on, and task t the calls from tasks[t] on.

    A row of `calls` is (the kernel's address, its first word, thread, threads).
    """
    stride = (scratch + 31) // 16 * 64  # in bytes: whole cache lines, and one to spare
    for stage in range(len(stages) - 1):
        first, count = stages[stage], stages[stage + 1] - stages[stage]
        memory = np.empty(count * stride, np.uint8)
        if count == 1:  # no other thread need be woken
            _run_task(calls, tasks, first, words, memory, np.int64(0))
        else:
            for thread in prange(count):
                number = np.int64(thread)
                _run_task(calls, tasks, first + number, words, memory, number * stride)
