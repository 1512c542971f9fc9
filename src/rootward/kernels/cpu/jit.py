"""How kernels are compiled, cached and handed their arguments."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
import torch
from numpy.typing import NDArray
from torch import Tensor

from rootward.kernels.recorded.primitives import inline

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

prange: Callable[[int], range] = numba.prange


def _cache_folder() -> str:
    # Numba checks only the file that defines a kernel, not the files of what it inlines.
    package = Path(__file__).parents[2]
    folders = "kernels/cpu", "kernels/recorded", "geometry"
    sources = sorted(path for folder in folders for path in (package / folder).glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("rootward")
    return str(Path(root) / "kernels" / digest[:16])


_CACHE_FOLDER = _cache_folder()


# Numba's own thread pool, which serves where OpenMP is missing, aborts on two launches at once.
_LAUNCH = threading.Lock()
_MATCHED = threading.local()  # each Python thread has its own count, in both libraries
# Only `prange` loops are shared out. Looking for other work to share costs time in compiling.
_PRANGE_ONLY = dict.fromkeys(
    ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"), False
)


def _compile(function: _Function, *, parallel: Any) -> _Function:
    # Numba reads its cache folder as it decorates, so other libraries keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compiled: _Function = numba.njit(
            cache=True, nogil=True, parallel=parallel, error_model="numpy", no_cfunc_wrapper=True
        )(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return compiled


def compiled_before() -> bool:
    return any(Path(_CACHE_FOLDER).rglob("*.nbi"))


def kernel(function: _Function) -> _Function:
    return _compile(function, parallel=False)


def threaded_kernel(function: _Function) -> _Function:
    """A kernel whose `prange` loop is shared among the threads."""
    compiled = _compile(function, parallel=dict(_PRANGE_ONLY))

    def launch(*arguments: Any) -> None:
        with _LAUNCH:
            compiled(*arguments)

    return cast(_Function, launch)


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
