"""The arithmetic that grows with the number of candidates. Kernels know nothing of models."""

import warnings
from functools import cache

import torch

from rootward.kernels import reference
from rootward.kernels.interface import Kernels


@cache
def for_device(device: torch.device) -> Kernels:
    """Compiled kernels on the CPU, Triton's on a card, and otherwise the PyTorch definitions."""
    if device.type == "cpu":
        from rootward.kernels import cpu

        return cpu
    try:
        from rootward.kernels import cuda

        # Triton may be absent, lack its C compiler, or not know the card. Only a launch tells.
        scores = torch.zeros(1, 2, device=device)
        cuda.loss("logistic", scores, scores[:, 0], 0.0)[0].item()
    except Exception as error:
        warnings.warn(
            f"Triton cannot run here ({error}), so much slower plain PyTorch is used. "
            "--device cpu may be faster.",
            stacklevel=2,
        )
        return reference
    return cuda
