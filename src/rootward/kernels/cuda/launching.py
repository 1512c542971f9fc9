"""How kernels are launched."""

from typing import Any, TypeAlias

import triton.language as tl

# In annotations: whatever a kernel is given at run time, be it a pointer, a number or a block.
Block: TypeAlias = tl.tensor


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, warps: int = 4) -> None:
    # From Triton 3.10, a·b + c is one instruction only if that is asked for.
    kernel[grid](*arguments, num_warps=warps, enable_fp_fusion=True)
