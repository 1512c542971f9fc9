"""The model folder. The manifest, written last and atomically, is what makes it a model."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from rootward.errors import RootwardError, StorageError
from rootward.graph.graph import Graph
from rootward.models import MODELS, is_built_in
from rootward.models.base import Model
from rootward.models.definition import agree, check_definition, fingerprint
from rootward.models.embedding import Embedding, columns_of, table_shapes
from rootward.settings import Settings
from rootward.storage import graph_files
from rootward.storage.atomic import flush_folder, publish, writing_to
from rootward.trained import Trained, TrainingRecord

FORMAT = 2
MANIFEST = "rootward.json"
# Every other file that a save writes has this form, so that a user's files are never touched.
_OWN_FILE = re.compile(r"\w+\.rootward-[0-9a-f]{12}\.(safetensors|arrow|json)")
# A save is written here first, so that the next one can remove what a killed one left.
_DRAFTS = ".rootward-drafts"
_LOAD_ATTEMPTS = 100


def has_model(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def seed_folders(folder: Path) -> list[Path]:
    """The model folders that `train_seeds` made inside this one, in the order of their seeds."""
    found = [run for run in folder.glob("seed-*") if re.fullmatch(r"seed-[0-9]+", run.name)]
    return sorted(found, key=lambda run: int(run.name.removeprefix("seed-")))


def prepare(folder: Path) -> None:
    """Create the folder, and check that it can be written."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as probe:
            os.write(probe.fileno(), b"probe")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Prepare the folder, and keep other runs out of it."""
    prepare(folder)
    lock = FileLock(folder / ".rootward.lock", timeout=0)
    with writing_to(folder):
        try:
            lock.acquire()
        except Timeout:
            raise StorageError(
                f"Another run is writing to {folder}. Wait, or choose another folder."
            ) from None
    try:
        yield
    finally:
        lock.release()


def refuse_to_replace(folder: Path) -> None:
    if has_model(folder):
        raise StorageError(
            f"{folder} holds a model already. Choose another folder, or give --overwrite."
        )


def _own_name(role: str, suffix: str) -> str:
    return f"{role}.rootward-{secrets.token_hex(6)}.{suffix}"


def save(trained: Trained, folder: Path) -> None:
    """Save into a claimed folder. An old model stays intact until the new one is complete."""
    drafts = folder / _DRAFTS
    try:
        with writing_to(folder, SafetensorError):
            drafts.mkdir(exist_ok=True)
            paths = _write(trained, drafts)
            mode = paths[-1].stat().st_mode
            for path in paths:
                path.chmod(mode)  # safetensors writes for the owner alone
                publish(path, folder / path.name)
            flush_folder(folder)  # before the old model's files are removed
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        _remove_unlisted(folder)


def _write(trained: Trained, folder: Path) -> list[Path]:
    """The files, with the manifest last."""
    files: dict[str, Path] = {}

    def new_path(role: str, suffix: str) -> Path:
        files[role] = folder / _own_name(role, suffix)
        return files[role]

    embeddings = {"weights": trained.embedding, "hold_out": trained.hold_out}
    for role, embedding in embeddings.items():
        if embedding:
            tables: Any = embedding.tables
            save_file(tables, new_path(role, "safetensors"))
    graph_files.write_graph(trained.graph, new_path)
    if trained.reranker:
        from rootward.storage.reranker_files import write_reranker

        write_reranker(trained.reranker, new_path)
    if trained.placer:
        from rootward.storage.placer_files import write_placer

        write_placer(trained, new_path)
    manifest = {
        "format": FORMAT,
        "settings": trained.settings.model_dump(),
        "columns": _columns(trained.embedding.model),
        "files": {role: {"name": p.name, "bytes": p.stat().st_size} for role, p in files.items()},
        "record": trained.record.as_dict(),
    }
    if not is_built_in(type(model := trained.embedding.model)):
        manifest["own_model"] = {"fingerprint": fingerprint(model)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False), "utf-8")
    return [*files.values(), folder / MANIFEST]


def _remove_unlisted(folder: Path) -> None:
    # A manifest that cannot be read keeps every file. On Windows a file in use stays too.
    with suppress(StorageError, OSError, KeyError):
        listed = _read_manifest(folder)["files"].values() if has_model(folder) else ()
        names = {file["name"] for file in listed}
        for path in folder.iterdir():
            if _OWN_FILE.fullmatch(path.name) and path.name not in names:
                path.unlink()


def _columns(model: Model) -> dict[str, dict[str, list[int]]]:
    return {
        kind: {name: [span.start, span.stop] for name, span in columns.items()}
        for kind, columns in columns_of(model).items()
    }


def _read_manifest(folder: Path) -> dict[str, Any]:
    if not has_model(folder):
        if seeds := seed_folders(folder):
            raise StorageError(f"{folder} has a model for each seed. Name one, such as {seeds[0]}.")
        raise StorageError(
            f"There is no model in {folder}. Make one with: rootward train GRAPH --out {folder}"
        )
    with _reading(folder):
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_text("utf-8"))
        newer = manifest["format"] > FORMAT
    if newer:
        raise StorageError(
            f"The model in {folder} has format {manifest['format']}, and this Rootward reads "
            f"formats up to {FORMAT}. Upgrade Rootward."
        )
    return manifest


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, SafetensorError, RootwardError) as error:
        raise StorageError(
            f"The model in {folder} is damaged ({error}). Copy it again, or train it again."
        ) from None


def revision(folder: Path) -> str | None:
    """A text that differs after every save into the folder. None if it holds no model."""
    try:
        return hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()
    except OSError:
        return None


def load(folder: Path, kind: type[Model] | None = None) -> Trained:
    """The weights, facts and ids are mapped into memory, and not copied.

    `kind` is the class for a user's own model. A built-in model ignores it.

    A save by another process removes the files of the manifest that was read. The load then starts
    again, so it needs no lock and works in a read-only folder.
    """
    for _ in range(_LOAD_ATTEMPTS):
        before = revision(folder)
        try:
            return _load(folder, kind)
        except (StorageError, RuntimeError):  # PyTorch raises the latter for a vanished file
            if revision(folder) == before:
                raise
    raise StorageError(f"Another run keeps replacing the model in {folder}. Wait for it to end.")


def load_graph(folder: Path) -> Graph:
    """The graph alone, which needs no model's class."""
    manifest = _read_manifest(folder)
    with _reading(folder):
        return graph_files.read_graph(_paths(folder, manifest))


def _paths(folder: Path, manifest: dict[str, Any]) -> dict[str, Path]:
    paths = {}
    for role, file in manifest["files"].items():
        paths[role] = folder / Path(file["name"]).name
        if (size := paths[role].stat().st_size) != file["bytes"]:
            raise ValueError(f"{file['name']} has {size:,} of its {file['bytes']:,} bytes")
    return paths


def _model(folder: Path, manifest: dict[str, Any], kind: type[Model] | None) -> Model:
    """A folder names no code to import, so a user's own model needs its class."""
    with _reading(folder):
        settings, columns = Settings(**manifest["settings"]), manifest["columns"]
        name, own = settings.model, manifest.get("own_model")
        if name in MODELS and not own:
            return MODELS[name](settings)
        saved = own and [score if score is None else float(score) for score in own["fingerprint"]]
    if kind is None:
        raise StorageError(
            f"The model in {folder} is {name!r}, which is not built in, and a folder holds no "
            "code. Open it in Python, with its class: rootward.load(FOLDER, model=TheClass)."
        )
    model = kind(settings.changed(model=kind.name))
    check_definition(model)
    if _columns(model) != columns:
        difference = "has other parameters"
    elif saved and not agree(fingerprint(model), saved):
        difference = "gives other scores for the same weights"
    else:
        return model
    raise StorageError(
        f"{kind.__name__} {difference} than the class that the model {name!r} in {folder} was "
        "trained with. Give that class as it was then."
    )


def _load(folder: Path, kind: type[Model] | None) -> Trained:
    manifest = _read_manifest(folder)
    model = _model(folder, manifest, kind)
    with _reading(folder):
        paths = _paths(folder, manifest)
        graph = graph_files.read_graph(paths)
        record = TrainingRecord(**manifest["record"])
        # Format 1 does not say whose splits they are, but has leakage for given ones alone.
        if manifest["format"] == 1 and graph.is_split and not record.leakage:
            graph = replace(graph, own_hold_out=True, format_1_hold_out=True)
        tables: dict[str, Any] = {
            r: load_file(paths[r]) for r in ("weights", "hold_out") if r in paths
        }
        hold_out = Embedding(model, tables["hold_out"]) if "hold_out" in tables else None
        trained = Trained(graph, Embedding(model, tables["weights"]), hold_out, record)
        _check(trained, manifest["columns"])
        if "ranker" in paths:
            from rootward.storage.reranker_files import read_reranker

            sizes = len(graph.entities), trained.evaluation_embedding.entities
            trained.reranker = read_reranker(paths, *sizes)
        if "placer" in paths:
            from rootward.storage.placer_files import read_placer

            trained.placer = read_placer(paths, trained)
    return trained


def _check(trained: Trained, columns: dict[str, Any]) -> None:
    """The kernels check no bounds, so every table must have its expected shape."""
    graph = trained.graph
    sizes = len(graph.entities), len(graph.relations)
    for embedding in (trained.embedding, trained.evaluation_embedding):
        own = sizes if embedding is trained.embedding else (embedding.entities, embedding.relations)
        shapes = {kind: t.shape for kind, t in embedding.tables.items() if t.dtype == torch.float32}
        if shapes != table_shapes(embedding.model, *own) or _columns(embedding.model) != columns:
            raise ValueError("its weights do not fit its settings")
