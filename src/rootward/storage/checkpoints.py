"""The state of an unfinished run, in one file for each process.

Every process writes a draft. The main process publishes its draft, which commits the checkpoint,
and then the others publish theirs. So after a crash each has the committed step in its file or in
its draft.
"""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from rootward.errors import StorageError
from rootward.models.base import Kind
from rootward.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from rootward.storage.atomic import flush, publish, writing_to
from rootward.storage.folder import revision
from rootward.trained import TrainingRecord

NAME = "rootward-checkpoint.safetensors"  # of the main process
_MAX_SHARE_OF_TIME = 0.05  # that saving may take
_FIRST_FIT = "kept."  # the prefix of the first fit's tensors, in a checkpoint of the refit
# These parts of an identity are digests, which would tell a reader nothing.
_DIGESTS = {
    "formula": "the model's class has changed",
    "graph": "it was made from a different graph",
    "start_from": "it was made with a different --from",
}


def differences(then: dict[str, Any], now: dict[str, Any]) -> str:
    """How two runs' identities differ, in words. Empty if they are the same."""
    return "; ".join(
        _DIGESTS.get(name, f"{name} was {then.get(name)!r} and is {value!r}")
        for name, value in now.items()
        if then.get(name) != value
    )


def is_outdated(folder: Path) -> bool:
    """Whether a model was saved in the folder after its checkpoint's run had started."""
    return _read_state(folder / NAME).get("revision") != revision(folder)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, ValueError) as error:
        raise StorageError(f"{path} is damaged ({error}). Start afresh with --overwrite.") from None


def _read_state(path: Path) -> dict[str, Any]:
    with _reading(path), safe_open(path, "pt") as file:
        return dict(json.loads(file.metadata()["state"]))


class FirstFit(NamedTuple):
    """The finished first fit of a run. Every checkpoint of the refit holds it too."""

    tables: dict[Kind, Tensor]
    record: TrainingRecord


class CheckpointFile:
    def __init__(
        self,
        folder: Path,
        identity: dict[str, Any],
        seconds: float,
        processes: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        """Only a run with the same `identity` may resume from this file."""
        self._identity, self._seconds, self._processes = identity, seconds, processes
        self.path = folder / (
            NAME if processes.is_main else NAME.replace(".", f"-{processes.rank}.")
        )
        # The draft has its own folder, so that a killed write's temporary files are removed too.
        self._draft = self.path.with_suffix(".draft") / NAME
        self._next_save = time.monotonic() + seconds
        self._revision = revision(folder)  # of the model that this run was allowed to replace
        self._state: tuple[dict[str, Tensor], dict[str, Any]] | None = None
        self.first_fit: FirstFit | None = None
        self.resumed_from_step = 0

    def due(self) -> bool:
        return bool(self._processes.agree(time.monotonic() >= self._next_save))

    def save(self, tensors: dict[str, Tensor], history: dict[str, Any]) -> None:
        started, processes, folder = time.monotonic(), self._processes, self.path.parent
        state: dict[str, Any] = {"identity": self._identity, "history": history, "kept": {}}
        state["revision"] = self._revision
        if first := self.first_fit:
            state["kept"] = first.record.as_dict()
            tensors = tensors | {_FIRST_FIT + kind: table for kind, table in first.tables.items()}
        try:
            with processes.together(), writing_to(folder, SafetensorError):
                self._drop_draft()
                self._draft.parent.mkdir()
                save_file(tensors, self._draft, {"state": json.dumps(state)})
                flush(self._draft)  # it must be on disk before the main process commits
        except StorageError:
            self._drop_draft()
            raise
        for my_turn in (processes.is_main, not processes.is_main):
            with processes.together(), writing_to(folder):
                if my_turn:
                    publish(self._draft, self.path)
                    self._drop_draft()
        now = time.monotonic()
        self._next_save = now + max(self._seconds, (now - started) / _MAX_SHARE_OF_TIME)

    def load(self) -> None:
        """Read the last checkpoint into `first_fit` and `take_state`, to resume from it."""
        tensors, state = self._read_committed()
        self._state, self.resumed_from_step = (tensors, state["history"]), _step(state)
        if state["kept"]:
            tables: Any = {
                name.removeprefix(_FIRST_FIT): tensor.clone()  # not mapped: the file is replaced
                for name, tensor in tensors.items()
                if name.startswith(_FIRST_FIT)
            }
            self.first_fit = FirstFit(tables, TrainingRecord(**state["kept"]))

    def take_state(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """The loaded tensors and history of the interrupted fit. Later calls return None."""
        state, self._state = self._state, None
        return state

    def _read_committed(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        step, folder = None, self.path.parent
        with self._processes.together():
            if self._processes.is_main:
                step = _step(self._read(self.path)[1])
        step = self._processes.gather(step)[0]
        with self._processes.together(), writing_to(folder):
            for path in filter(Path.exists, (self.path, self._draft)):
                tensors, state = self._read(path)
                if _step(state) == step:
                    path.replace(self.path)
                    return tensors, state
            raise StorageError(
                f"{folder} lacks {self.path.name} for the step that the run had reached. Start "
                "each process on the machine that it had, or start afresh with --overwrite."
            )

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self._drop_draft()

    def _drop_draft(self) -> None:
        shutil.rmtree(self._draft.parent, ignore_errors=True)

    def _read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        state = _read_state(path)
        with _reading(path):
            tensors = load_file(path)
        if changed := differences(state["identity"], self._identity):
            raise StorageError(
                f"Cannot resume the run in {self.path.parent}: {changed}. Repeat its command, or "
                "start afresh with --overwrite."
            )
        return tensors, state


def _step(state: dict[str, Any]) -> int:
    return int(state["kept"].get("steps", 0) + state["history"]["step"])
