"""Numba's compiler, with its cache in the user's folder and not in the package's."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    # Numba checks only the file that defines a kernel, not the files of what it inlines.
    package, folders = Path(__file__).parent, ("kernels/cpu", "kernels/recorded", "geometry")
    sources = sorted(path for folder in folders for path in (package / folder).glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("rootward")
    return str(Path(root) / "kernels" / digest[:16])


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function, parallel: Any = False) -> Function:
    compiled = numba.njit(
        nogil=True, parallel=parallel, error_model="numpy", no_cfunc_wrapper=True
    )(function)
    # Numba reads its cache folder here, so other libraries keep theirs.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    with suppress(RuntimeError):  # no folder can be written, as in many a container
        compiled.enable_caching()
    numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def compiled_before() -> bool:
    return any(Path(_CACHE_FOLDER).glob("cpu*/*.nbi"))
