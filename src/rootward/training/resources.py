"""The threads and the memory that a run takes."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from rootward.errors import SettingsError
from rootward.models.base import Model
from rootward.models.embedding import table_shapes
from rootward.settings.recipes import Shape

_RANKING_ON_A_CARD = 10**9  # bytes for a tile of scores, its sums and its candidates


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def memory_needed(model: Model, shape: Shape, processes: int = 1) -> int:
    """One process's bytes: the weights with Adam's moments and two copies, the sampler, a step."""
    own = math.ceil(shape.entities / processes)
    settings, shapes = model.settings, table_shapes(model, own, shape.relations)
    batch = min(settings.batch_size, 2 * shape.facts)
    negatives = (
        shape.entities if settings.negatives == "all" else min(settings.negatives, shape.entities)
    )
    drawn = min(shape.entities, negatives * math.ceil(batch / (settings.group_size or batch)))
    weights = 5 * sum(map(math.prod, shapes.values()))
    step = 6 * batch * negatives + 8 * (batch + drawn) * shapes["entity"][1]
    return 4 * (weights + step) + 56 * shape.facts


def refuse_if_too_large(model: Model, shape: Shape, device: torch.device, processes: int) -> None:
    needed, cure = memory_needed(model, shape, processes), "Lower --dim, batch_size or negatives"
    if device.type == "cuda":
        needed += _RANKING_ON_A_CARD
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free, where = torch.cuda.mem_get_info(device)[0] + unused, "on the card"
        cure += ", or use --device cpu"
    else:
        needed *= int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if processes > 1 else 1
        free, where = psutil.virtual_memory().available, "on this machine"
    if needed > free:
        raise SettingsError(
            f"Training {model.name} with dim {model.dim} on this graph needs about "
            f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free {where}. {cure}."
        )
