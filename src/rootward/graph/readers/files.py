"""Opening files: pipes, compression, encodings and archives."""

import codecs
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import pyarrow as pa

from rootward.errors import InputError
from rootward.graph.readers import limits

PARQUET = {".parquet", ".pq"}
SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_CHUNK_BYTES = 1 << 20


class File(NamedTuple):
    """A file that is ready to parse: regular, uncompressed and, if it is text, in UTF-8."""

    path: Path
    format: str  # the suffix
    where: str  # what messages call it
    transcoded: bool = False

    def text(self, encoding: str = "utf-8") -> str:
        try:
            return self.path.read_text("utf-8-sig" if is_utf8(encoding) else encoding)
        except UnicodeError:
            raise not_text(self.where, encoding) from None

    def lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                yield from file
        except UnicodeError:
            raise not_text(self.where, "utf-8") from None

    def xml(self) -> str:
        """The document in the encoding that it declares, without that declaration."""
        with self.path.open("rb") as file:
            declared = re.search(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""", file.read(200))
        try:
            text = self.text(declared[1].decode() if declared and not self.transcoded else "utf-8")
        except LookupError as error:
            raise InputError(f"{self.where} declares an {error}. Give --encoding.") from None
        limits.refuse_entity_expansion(text, self.where)
        return re.sub(r"\A\s*<\?xml\s[^>]*>", "", text)


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def not_text(where: str, encoding: str) -> InputError:
    return InputError(
        f"{where} is not {encoding} text. Name its encoding with --encoding: spreadsheets write "
        "cp1252, or utf-16 for 'Unicode text'."
    )


def format_of(path: Path) -> str:
    """The suffix that names the format, under any compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in _COMPRESSIONS else name.suffix


@contextmanager
def opened(path: Path, where: str, encoding: str) -> Iterator[File]:
    """The file itself if it is ready to parse, and otherwise a temporary copy that is."""
    suffix, compression = format_of(path), _COMPRESSIONS.get(path.suffix.lower())
    transcoded = not is_utf8(encoding) and suffix not in PARQUET | SPREADSHEETS
    if not (compression or transcoded) and path.is_file():
        yield File(path, suffix, where)
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, f"copy{suffix}")
        limit = _room_for(path, folder) if compression else limits.MAX_UNPACKED_BYTES
        try:
            with _decompressed(path, compression) as source, copy.open("wb") as target:
                chunks = _chunks(source, limit, where)
                if transcoded:
                    chunks = map(str.encode, codecs.iterdecode(chunks, encoding))
                target.writelines(chunks)
        except UnicodeError:
            raise not_text(where, encoding) from None
        except (lzma.LZMAError, EOFError) as error:
            raise InputError(f"{where} is damaged: {error}") from None
        yield File(copy, suffix, where, transcoded)


def _decompressed(path: Path, compression: str | None) -> Any:
    if compression == "xz":
        return lzma.open(path)
    return pa.input_stream(str(path), compression) if compression else path.open("rb")


def _room_for(packed: Path, folder: str) -> int:
    return min(limits.most_bytes(packed.stat().st_size), shutil.disk_usage(folder).free)


def _chunks(source: IO[bytes], limit: int, where: str) -> Iterator[bytes]:
    while chunk := source.read(_CHUNK_BYTES):
        if (limit := limit - len(chunk)) < 0:
            raise _too_large(where)
        yield chunk


def _too_large(where: str) -> InputError:
    return InputError(
        f"{where} unpacks to more than the limit: {limits.MAX_EXPANSION} times its size, "
        f"{limits.MAX_UNPACKED_BYTES >> 30} GiB, or the free space of the temporary folder. "
        "Unpack it yourself, and give the result."
    )


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """A folder of the archive's plain files. Their paths never decide where they go."""
    with TemporaryDirectory() as folder:
        room = _room_for(archive, folder)
        try:
            for index, (name, size, content) in enumerate(_members(archive)):
                if (room := room - size) < 0:
                    raise _too_large(archive.name)
                if not is_hidden(PurePosixPath(name).parts):
                    target = Path(folder, str(index), Path(PurePosixPath(name).name).name)
                    target.parent.mkdir()
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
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


def is_hidden(parts: tuple[str, ...]) -> bool:
    return parts[-1].startswith((".", "~$")) or "__MACOSX" in parts
