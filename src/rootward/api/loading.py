"""`rootward.load`"""

from os import PathLike
from pathlib import Path

import torch

from rootward.api.model import TrainedModel
from rootward.arguments import checked
from rootward.errors import ArgumentError, SettingsError
from rootward.kernels.threads import prepare_threads
from rootward.models import checked_class
from rootward.storage import folder
from rootward.training.devices import choose_device, report_fallback, requested_device


@checked
def load(
    path: str | PathLike[str], device: str = "auto", *, model: type | None = None
) -> TrainedModel:
    """Open a model folder.

    Args:
        path: The folder that `train`, `tune` or `save` wrote.
        device: `cpu`, `cuda`, or `auto` for a CUDA card that passes a self-check and has room.
        model: For a model of your own, its class. A folder holds no code.

    Returns:
        The model, with the graph that it was trained on.
    """
    prepare_threads()
    kind = None if model is None else checked_class(model)
    device, trained = requested_device(device), folder.load(Path(path).expanduser(), kind)
    if kind and type(trained.embedding.model) is not kind:
        raise ArgumentError(
            f"{path} holds the built-in model {trained.settings.model}, not {kind.name}."
        )
    embeddings = filter(None, (trained.embedding, trained.hold_out))
    size = sum(table.nbytes for embedding in embeddings for table in embedding.tables.values())
    try:
        return TrainedModel(trained.to(choose_device(device, size)))
    except torch.OutOfMemoryError:
        if device == "auto":
            report_fallback("the model does not fit on it")
            return TrainedModel(trained)
        raise SettingsError("This model does not fit on the card. Use --device cpu.") from None
