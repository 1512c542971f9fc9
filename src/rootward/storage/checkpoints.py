"""An unfinished run's state, in one file that is replaced atomically."""

import json
import time
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from rootward.errors import StorageError
from rootward.storage.folder import flush, own_name
from rootward.storage.tables import writing_to

NAME = "rootward-checkpoint.safetensors"
_MOST_OF_THE_TIME = 0.05  # that saving may take


def differences(then: dict[str, Any], now: dict[str, Any]) -> str:
    """What tells two runs' identities apart, in words."""
    return "; ".join(
        "the graph is another"
        if name == "graph"
        else f"{name} was {then.get(name)!r} and is {value!r}"
        for name, value in now.items()
        if then.get(name) != value
    )


class CheckpointFile:
    def __init__(self, folder: Path, identity: dict[str, Any], seconds: float) -> None:
        """`identity` is all that a run must share with this one to go on from its state."""
        self.path, self._identity, self._seconds = folder / NAME, identity, seconds
        self._next = time.monotonic() + seconds
        # What earlier stages of the run left, which is saved with each checkpoint.
        self.kept_tensors: dict[str, Tensor] = {}
        self.kept: dict[str, Any] = {}

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, tensors: dict[str, Tensor], history: dict[str, Any]) -> None:
        started, draft = (
            time.monotonic(),
            self.path.with_name(own_name("checkpoint", "safetensors")),
        )
        state = json.dumps({"identity": self._identity, "history": history, "kept": self.kept})
        try:
            with writing_to(self.path.parent, SafetensorError):
                save_file(tensors | self.kept_tensors, draft, {"state": state})
                flush(draft)
                draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        now = time.monotonic()
        self._next = now + max(self._seconds, (now - started) / _MOST_OF_THE_TIME)

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors, and the state with its `history` and `kept`."""
        try:
            with safe_open(self.path, "pt") as file:
                state = json.loads(file.metadata()["state"])
            tensors = load_file(self.path)
        except (OSError, SafetensorError, ValueError) as error:
            raise StorageError(
                f"{self.path} is damaged ({error}). Start afresh with --overwrite."
            ) from None
        if changed := differences(state["identity"], self._identity):
            raise StorageError(
                f"Cannot resume the run in {self.path.parent}: {changed}. Give what it had, or "
                "start afresh with --overwrite."
            )
        return tensors, state
