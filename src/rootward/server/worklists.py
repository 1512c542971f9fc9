"""The lists behind the queue. `suggest` and `audit` make them, each in a process of its own.

So the server keeps answering while they work, and stops at once when it is told to.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any, NamedTuple

from rootward.progress import is_progress_line

ROWS = 200
_COMMANDS = {"missing": "suggest", "doubtful": "audit"}


class Worklist(NamedTuple):
    state: str  # working, ready or failed
    rows: list[dict[str, Any]]
    notes: list[str]  # what the command said, such as how far to trust its confidence


class _Run:
    def __init__(self, arguments: list[str]) -> None:
        self._output, self._messages = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        self._result: Worklist | None = None
        self._process = subprocess.Popen(
            # With -P, no file in the current folder is taken for a module.
            [sys.executable, "-P", "-X", "utf8", "-m", "rootward", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._messages,
        )

    def status(self) -> Worklist:
        if self._result is None and (code := self._process.poll()) is not None:
            lines = _text(self._messages).splitlines()
            notes = [line for line in lines if not is_progress_line(line)]
            if code == 0:
                self._result = Worklist("ready", json.loads(_text(self._output)), notes)
            else:
                self._result = Worklist("failed", [], notes[-1:] or [f"It ended with {code}."])
        return self._result or Worklist("working", [], [])

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()
        self._messages.close()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


class Worklists:
    """Makes each list when it is first asked for, and keeps it."""

    def __init__(self, folder: Path, decisions: Sequence[Path], device: str) -> None:
        self._arguments = [str(folder.resolve()), f"--top={ROWS}", f"--device={device}", "--json"]
        self._arguments += [f"--decisions={path}" for path in decisions]
        self._runs: dict[tuple[str, str | None], _Run] = {}
        self._lock = Lock()

    def get(self, kind: str, relation: str | None, *, anew: bool = False) -> Worklist:
        """Only one of each kind is made at a time. Another counts as working until its turn."""
        with self._lock:
            key, runs = (kind, relation), self._runs
            if anew and key in runs:
                runs.pop(key).stop()
            if key not in runs:
                if any(other == kind and run.is_running for (other, _), run in runs.items()):
                    return Worklist("working", [], [])
                limit = [] if relation is None else [f"--relation={relation}"]
                runs[key] = _Run([_COMMANDS[kind], *self._arguments, *limit])
            return runs[key].status()

    def stop(self) -> None:
        with self._lock:
            while self._runs:
                self._runs.popitem()[1].stop()
