"""Opening files: compression, archives, and the files of a split graph."""

import codecs
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa

from rootward.errors import InputError

MAX_UNPACKED_BYTES = 32 << 30
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_SPLIT_WORDS = {
    "train": {"train", "training"},
    "valid": {"valid", "validation", "val", "dev"},
    "test": {"test", "testing"},
}


def format_of(path: Path) -> str:
    """The suffix that names the format, under any compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in _COMPRESSIONS else name.suffix


def rereadable(path: Path) -> Path | pa.Buffer:
    """A pipe gives its bytes only once, so they are kept."""
    return _buffered(path.open("rb")) if path.is_fifo() else path


def open_bytes(source: Path | pa.Buffer) -> Any:
    # Arrow reads ahead in a thread, which aborts the process if it touches Python as that exits.
    # So it is given its own kind of file, and never a Python one.
    if isinstance(source, pa.Buffer):
        return pa.BufferReader(source)
    return pa.input_stream(pa.OSFile(str(source)), _COMPRESSIONS.get(source.suffix.lower()))


def open_as_utf8(source: Path | pa.Buffer, encoding: str) -> Any:
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        source = _buffered(pa.transcoding_input_stream(open_bytes(source), encoding, "utf-8"))
    return open_bytes(source)


def _buffered(file: Any) -> pa.Buffer:
    with file:
        shutil.copyfileobj(file, copy := pa.BufferOutputStream())
    return copy.getvalue()


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """A folder of the archive's plain files. Their paths never decide where they go."""
    with TemporaryDirectory() as folder:
        limit, total = min(MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free), 0
        try:
            for index, (name, size, content) in enumerate(_members(archive)):
                if (total := total + size) > limit:
                    raise InputError(
                        f"{archive} unpacks to more than {limit / 2**30:.1f} GiB, which is the "
                        "limit here. Unpack it yourself, and give the folder."
                    )
                if not _is_hidden(PurePosixPath(name).parts):
                    target = Path(folder, str(index), Path(PurePosixPath(name).name).name)
                    target.parent.mkdir()
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError, RuntimeError) as error:
            raise InputError(f"{archive} is damaged, or is not an archive: {error}") from None
        yield Path(folder)


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, zipped.open(info)
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return parts[-1].startswith((".", "~$")) or "__MACOSX" in parts


def files_in(folder: Path) -> list[Path]:
    """The folder's own files if they hold a training split, and otherwise its subfolders' too."""
    own = [
        path for path in sorted(folder.iterdir()) if path.is_file() and not _is_hidden((path.name,))
    ]
    if any(_split_of(path) == "train" for path in own):
        return own
    return own + [
        p for p in sorted(folder.glob("*/*")) if p.is_file() and not _is_hidden(p.parts[-2:])
    ]


def _split_of(path: Path) -> str | None:
    words = set(re.split(r"[^a-z0-9]+", path.name.lower()))
    return next((split for split, names in _SPLIT_WORDS.items() if words & names), None)


def split_files(files: list[Path], where: str) -> dict[str, Path]:
    """Each split's file. A lone file is an unsplit graph."""
    files = [path for path in files if format_of(path) not in (".md", ".dict", ".py", ".pickle")]
    found = {}
    for split, words in _SPLIT_WORDS.items():
        matches = [path for path in files if _split_of(path) == split]
        matches = [path for path in matches if path.name.lower().split(".")[0] in words] or matches
        if len(matches) > 1:
            names = " and ".join(path.name for path in matches)
            raise InputError(f"{where} has several {split} files: {names}. Keep one of them there.")
        if matches:
            found[split] = matches[0]
    if "train" in found:
        return found
    if len(data := [p for p in files if not re.match("readme|licen[cs]e", p.name.lower())]) == 1:
        return {"train": data[0]}
    raise InputError(
        f"{where} has no train file. Give one file of facts, or a folder or archive with files "
        "named like train.tsv, valid.tsv and test.tsv."
    )
