import json
import shutil

import pytest
from helpers import same_weights

import rootward
from rootward.errors import StorageError
from rootward.storage import atomic, checkpoints, folder


@pytest.fixture
def saved(sample_folder, tmp_path):
    return shutil.copytree(sample_folder, tmp_path / "model")


def is_same(a, b):
    a, b = a._trained, b._trained
    return same_weights(a.embedding, b.embedding) and same_weights(
        a.evaluation_embedding, b.evaluation_embedding
    )


@pytest.mark.parametrize("name", ["hake", "atth"])
def test_a_model_comes_back_whole(tmp_path, name):
    graph = rootward.read_graph(names={"France": "République"})
    model = rootward.train(graph, model=name, dim=8, epochs=2, progress=False)
    model.save(tmp_path)
    loaded = rootward.load(tmp_path)
    assert is_same(loaded, model)
    assert (loaded.record, loaded.settings.model_dump()) == (
        model.record,
        model.settings.model_dump(),
    )
    assert loaded.predict("République", "borders").equals(model.predict("France", "borders"))


def test_only_overwrite_replaces_a_model_and_other_files_stay(saved):
    for name in ("notes.txt", "manifest.json", "weights.safetensors"):
        (saved / name).write_text("mine")
    old_files, old = set(saved.glob("*.rootward-*")), rootward.load(saved)
    for attempt in (lambda: old.save(saved), lambda: rootward.train(out=saved)):
        with pytest.raises(StorageError, match="--overwrite"):
            attempt()
    new = rootward.train(out=saved, epochs=1, evidence="embedding", overwrite=True, progress=False)
    assert is_same(rootward.load(saved), new)
    assert not is_same(old, new)
    assert old_files and not any(path.exists() for path in old_files)
    assert (saved / "weights.safetensors").read_text() == "mine"


def test_a_full_disk_leaves_the_last_model_whole(saved, sample_model, monkeypatch):
    def full(path):
        raise OSError(28, "No space left on device")

    before = set(saved.iterdir())
    monkeypatch.setattr(atomic, "flush", full)
    with pytest.raises(StorageError, match="No space left"):
        rootward.train(out=saved, epochs=1, evidence="embedding", overwrite=True, progress=False)
    assert set(saved.iterdir()) == before
    assert is_same(rootward.load(saved), sample_model)


def test_an_unwritable_or_busy_folder_is_found_before_the_graph_is_read(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Cannot write"):
        rootward.train("no such graph", out=tmp_path / "file" / "model")
    with folder.claimed(tmp_path), pytest.raises(StorageError, match="Another run"):
        rootward.train("no such graph", out=tmp_path)


@pytest.mark.parametrize(
    "pattern", ["rootward.json", "weights.*", "hold_out.*", "facts.*", "entities.*"]
)
def test_a_truncated_file_is_reported(saved, pattern):
    (path,) = saved.glob(pattern)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(StorageError, match="damaged"):
        rootward.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=99), "Upgrade"),
        (lambda m: m["settings"].update(dim=2), "do not fit"),
    ],
)
def test_a_manifest_that_does_not_fit_is_reported(saved, change, message):
    manifest = json.loads((saved / folder.MANIFEST).read_text())
    change(manifest)
    (saved / folder.MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(StorageError, match=message):
        rootward.load(saved)


RUN = {"epochs": 6, "batch_size": 64, "progress": False, "evidence": "embedding"}


@pytest.fixture
def interrupt(monkeypatch):
    """Stops a run just after its n-th checkpoint."""
    monkeypatch.setattr(checkpoints.CheckpointFile, "due", lambda self: True)
    save = checkpoints.CheckpointFile.save

    def interrupt(out, after):
        countdown = iter(range(after - 1, -1, -1))

        def save_and_stop(*arguments):
            save(*arguments)
            if not next(countdown):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoints.CheckpointFile, "save", save_and_stop)
            rootward.train(out=out, resume=True, **RUN)

    return interrupt


@pytest.mark.parametrize("stops", [[1], [9], [30], [3, 12, 12, 2]])
def test_a_resumed_run_ends_with_the_very_weights(tmp_path, interrupt, stops, monkeypatch):
    if len(stops) > 1:
        monkeypatch.setitem(RUN, "evidence", "words")
    for after in stops:
        interrupt(tmp_path, after)
    resumed, unbroken = rootward.train(out=tmp_path, resume=True, **RUN), rootward.train(**RUN)
    assert resumed.record["resumed_from_step"] > 0
    assert is_same(resumed, unbroken)
    assert all(resumed.record[key] == unbroken.record[key] for key in ("losses", "checks", "test"))
    assert not (tmp_path / checkpoints.NAME).exists()
    assert is_same(rootward.train(out=tmp_path, resume=True, **RUN), unbroken)


def test_resume_names_what_differs(tmp_path, interrupt):
    interrupt(tmp_path, 2)
    with pytest.raises(StorageError, match="--resume"):
        rootward.train(out=tmp_path, **RUN)
    with pytest.raises(StorageError, match="dim was 64 and is 8"):
        rootward.train(out=tmp_path, resume=True, dim=8, **RUN)
    with pytest.raises(StorageError, match="from a different graph"):
        rootward.train([("a", "r", "b")], out=tmp_path, resume=True, **RUN)
