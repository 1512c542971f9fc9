"""How kernels are shared among threads, and handed their arguments."""

import threading
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rootward.compiling import Function, kernel
from rootward.kernels.recorded.primitives import inline

Array = NDArray[Any]

prange: Callable[[int], range] = numba.prange


# Numba's own thread pool, which serves where OpenMP is missing, aborts on two launches at once.
_LAUNCH = threading.Lock()
_MATCHED = threading.local()  # each Python thread has its own count, in both libraries
# Only `prange` loops are shared out. Looking for other work to share costs time in compiling.
_PRANGE_ONLY = dict.fromkeys(
    ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"), False
)


def threaded_kernel(function: Function) -> Function:
    """A kernel whose `prange` loop is shared among the threads."""
    compiled = kernel(function, parallel=dict(_PRANGE_ONLY))

    def launch(*arguments: Any) -> None:
        with _LAUNCH:
            compiled(*arguments)

    return cast(Function, launch)


def match_threads() -> None:
    """Give Numba PyTorch's thread count. On Linux the two share one pool."""
    threads = torch.get_num_threads()
    if getattr(_MATCHED, "threads", None) == threads:
        return
    _MATCHED.threads = threads
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # starting Numba's pool resets OpenMP's count
        torch.set_num_threads(threads)


def view(tensor: Tensor) -> Array:
    """The tensor's memory as a C-ordered array: one layout, so each kernel compiles once."""
    return tensor.contiguous().numpy()


def empty(*shape: int) -> Array:
    return torch.empty(shape).numpy()  # unlike NumPy's, this memory starts on a cache line


@inline
def workspace(size: int) -> Array:
    """Floats that start on a cache line. Made by their own thread, they stay in its cache."""
    memory = np.empty(size + 16, np.float32)
    return memory[(64 - np.int64(memory.ctypes.data) % 64) // 4 :]


@inline
def share(size: int, part: int, parts: int) -> tuple[int, int]:
    """One part of range(size). By this, every kernel gives a thread the same queries."""
    return part * size // parts, (part + 1) * size // parts


@inline
def tiles(size: int, tile: int) -> int:
    return (size + tile - 1) // tile
