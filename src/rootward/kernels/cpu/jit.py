"""Helpers for Numba kernels: parallel loops, and arrays for their arguments."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
from numba.extending import register_jitable
from numpy.typing import NDArray
from torch import Tensor

from rootward.compiling import Function, kernel
from rootward.kernels.threads import lost_pool, match_threads

Array = NDArray[Any]

prange: Callable[[int], range] = numba.prange

# Numba's "workqueue" pool, which is used where OpenMP is not, aborts on two launches at once.
_LAUNCH = threading.Lock()
# Only `prange` loops are parallelised. Looking for other parallel work makes compiling slow.
_PRANGE_ONLY = dict.fromkeys(
    ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"), False
)


def threaded_kernel(function: Function) -> Function:
    """Compile a kernel whose `prange` loop runs on as many threads as PyTorch uses.

    Numba kills a forked process that launches its parent's OpenMP pool. Such a process runs a
    serial build of the kernel instead.
    """
    parallel = kernel(function, parallel=dict(_PRANGE_ONLY))
    serial = cache(lambda: kernel(function))

    def launch(*arguments: Any) -> Any:
        match_threads()
        if lost_pool():
            return serial()(*arguments)
        with _LAUNCH:
            return parallel(*arguments)

    return cast(Function, launch)


def view(tensor: Tensor) -> Array:
    """The tensor's memory as a C-ordered array: one layout, so each kernel compiles once."""
    return tensor.contiguous().numpy()


def inline(function: Function) -> Function:
    """Let kernels inline this function. It stays plain Python, so Numba can cache its callers."""
    register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    return function


@inline
def share(size: int, part: int, parts: int) -> tuple[int, int]:
    """(start, stop) of one of `parts` equal slices of range(size)."""
    return part * size // parts, (part + 1) * size // parts
