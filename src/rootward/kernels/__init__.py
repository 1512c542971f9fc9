"""The arithmetic that grows with the number of candidates. Kernels know nothing of models."""

import torch

from rootward.kernels.interface import Kernels


def for_device(device: torch.device) -> Kernels:
    """Numba kernels on the CPU, and the PyTorch definitions elsewhere."""
    if device.type == "cpu":
        from rootward.kernels import cpu

        return cpu
    from rootward.kernels import reference

    return reference
