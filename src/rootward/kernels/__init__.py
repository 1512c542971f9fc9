"""The arithmetic that grows with the number of candidates. Kernels know nothing of models."""

import warnings
from functools import cache

import torch

from rootward.errors import SettingsError
from rootward.kernels import reference
from rootward.kernels.interface import Kernels


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA card where there is one."""
    if name not in ("auto", "cpu", "cuda"):
        raise SettingsError(f"The device must be auto, cpu or cuda, not {name!r}.")
    has_card = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not has_card:
        cause = "" if torch.version.cuda else ": this build of it is for CPUs alone"
        raise SettingsError(f"PyTorch finds no CUDA card here{cause}. Use --device cpu.")
    return torch.device("cuda" if has_card else "cpu")


@cache
def for_device(device: torch.device) -> Kernels:
    """Numba kernels on the CPU, Triton's on a card, and otherwise the PyTorch definitions."""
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
            f"Triton cannot run here ({error}), so the much slower PyTorch definitions serve. "
            "--device cpu may be faster.",
            stacklevel=2,
        )
        return reference
    return cuda
