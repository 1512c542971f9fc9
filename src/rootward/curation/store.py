"""The decisions file that the server writes. Tabs, servers and spreadsheets may share it."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from rootward.curation import journal
from rootward.curation.decisions import Decisions, current_sheet
from rootward.curation.journal import Entry
from rootward.curation.sheet import NEEDED, Sheet, read_sheet, version_of
from rootward.errors import ConflictError, InputError, StorageError
from rootward.graph.facts import Fact
from rootward.graph.graph import Graph
from rootward.storage.atomic import flush_folder, new_file, writing_to
from rootward.storage.tables import write_rows

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_LOCK_SECONDS = 10
_SAVE_SECONDS = 0.3
_WORDS = {True: "true", False: "false", None: ""}


class Change(NamedTuple):
    fact: Fact
    decision: bool | None  # None withdraws the decision
    previous: bool | None  # what the curator believes the decision to be now
    cells: Mapping[str, str]  # the row's other columns


class DecisionStore:
    """Writes to the first of `paths`, and only reads the others."""

    def __init__(self, graph: Graph, paths: Sequence[Path]) -> None:
        self.graph, self.paths = graph, [path.expanduser().resolve() for path in paths]
        self.path, self._journal = self.paths[0], journal.journal_of(paths[0])
        if self.path.suffix.lower() not in _SEPARATORS:
            raise InputError(
                f"New decisions are written to the first --decisions file, and {self.path.name} "
                "is not a .csv or .tsv. Name one before it: it need not exist."
            )
        self.warning: str | None = None  # why the file is behind its journal
        self._thread_lock = RLock()
        self._file_lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), _LOCK_SECONDS)
        self._cached: tuple[Any, Decisions] | None = None
        with writing_to(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self.current()

    def current(self) -> Decisions:
        """What the files say now. A file that has fallen behind its journal is mended."""
        with self._thread_lock:
            if self.warning or not self._cached or self._cached[0] != self._versions():
                with self._locked():
                    return self._commit([])
            return self._cached[1]

    def decide(self, changes: Sequence[Change]) -> None:
        """All are on disk when this returns. ConflictError if one was decided differently since."""
        with self._thread_lock, self._locked():
            self._commit(changes)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with writing_to(self.path):
            try:
                with self._file_lock:
                    yield
            except Timeout:
                raise StorageError(f"Another server keeps {self.path} locked. Stop it.") from None

    def _commit(self, changes: Sequence[Change]) -> Decisions:
        versions, earlier = self._versions(), journal.read_entries(self._journal)
        sheet = self._read()
        is_behind = journal.replay(sheet, earlier) or not self.path.exists()
        sheets = [sheet, *map(current_sheet, self.paths[1:])]
        decisions = Decisions(self.graph, sheets)
        entries = [entry for change in changes for entry in _entries(decisions, sheet, change)]
        if entries := journal.stamped(entries, earlier):
            journal.replay(sheet, earlier + entries)
            decisions = Decisions(self.graph, sheets)  # checks them before anything is written
            journal.append(self._journal, entries)
            flush_folder(self.path.parent)
        self.warning = None
        if is_behind and versions[0] and time.time() - versions[0][-1] / 1e9 < _SAVE_SECONDS:
            time.sleep(_SAVE_SECONDS)  # a spreadsheet may be halfway through saving it
        if is_behind or entries:
            try:
                self._write(sheet, versions[0])
            except StorageError as error:
                if not (earlier or entries):
                    raise
                self.warning = (
                    f"{error} Is it open in a spreadsheet? Nothing is lost: the decisions are in "
                    f"{self._journal.name}, and will be copied over."
                )
        # What was just written is read again, in case another program has changed it already.
        self._cached = versions, decisions
        return decisions

    def _read(self) -> Sheet:
        if self.path.exists() and self.path.stat().st_size:
            return read_sheet(self.path)
        return Sheet(self.path.name, list(NEEDED), separator=_SEPARATORS[self.path.suffix.lower()])

    def _write(self, sheet: Sheet, version: Any) -> None:
        with new_file(self.path, overwrite=True) as draft:
            write_rows([*sheet.titles, sheet.header, *sheet.rows], draft, sheet.separator)
            with suppress(FileNotFoundError):
                shutil.copymode(self.path, draft)
            if version_of(self.path) != version:
                raise StorageError(f"{self.path.name} was saved by another program just now.")

    def _versions(self) -> list[Any]:
        return [
            version_of(file) for path in self.paths for file in (path, journal.journal_of(path))
        ]


def _entries(decisions: Decisions, sheet: Sheet, change: Change) -> list[Entry]:
    """An entry for each of the sheet's rows that decide the fact, or else one for a new row."""
    rows, present = decisions.rows_about(change.fact), decisions.truth_of(change.fact)
    if present == change.decision:
        return []
    described = decisions.describe(change.fact)
    if present != change.previous:
        state = "undecided" if present is None else _WORDS[present]
        raise ConflictError(f"{described} has been marked {state} elsewhere. Nothing was changed.")
    if elsewhere := [row for row in rows if row.sheet is not sheet]:
        raise InputError(f"{described} is decided in {elsewhere[0].place}. Change it there.")
    written = sheet.facts()
    return [
        Entry(
            dict(zip(NEEDED, (*fact, _WORDS[change.decision]), strict=True))
            | (dict(change.cells) if not rows else {}),
            present,
        )
        for fact in dict.fromkeys([written[row.row] for row in rows] or [change.fact])
    ]
