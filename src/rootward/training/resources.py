"""The device, the threads and the memory that a run takes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from rootward.errors import SettingsError
from rootward.models.base import Model
from rootward.models.embedding import table_shapes
from rootward.settings.recipes import Shape


def choose_device(name: str) -> torch.device:
    """`auto` is the CPU, which has the kernels."""
    if name == "cuda" and not torch.cuda.is_available():
        raise SettingsError("PyTorch finds no CUDA card here. Use --device cpu.")
    return torch.device("cpu" if name == "auto" else name)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def memory_needed(model: Model, shape: Shape) -> int:
    """Bytes for the weights with Adam's moments and one copy, the sampler, and a step."""
    settings, shapes = model.settings, table_shapes(model, shape.entities, shape.relations)
    batch = min(settings.batch_size, 2 * shape.facts)
    negatives = (
        shape.entities if settings.negatives == "all" else min(settings.negatives, shape.entities)
    )
    drawn = min(shape.entities, negatives * math.ceil(batch / (settings.group_size or batch)))
    weights = 4 * sum(map(math.prod, shapes.values()))
    step = 6 * batch * negatives + 8 * (batch + drawn) * shapes["entity"][1]
    return 4 * (weights + step) + 56 * shape.facts


def refuse_if_too_large(model: Model, shape: Shape, device: torch.device) -> None:
    needed = memory_needed(model, shape)
    free = (
        torch.cuda.mem_get_info(device)[0]
        if device.type == "cuda"
        else psutil.virtual_memory().available
    )
    if needed > free:
        raise SettingsError(
            f"Training {model.name} with dim {model.dim} on this graph needs about "
            f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. Lower --dim, batch_size "
            "or negatives."
        )
