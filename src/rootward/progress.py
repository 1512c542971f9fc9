"""Progress bars and status messages. All of them go to standard error."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# A progress callback. It takes the fraction that is done, and a short note such as the loss.
Advance = Callable[[float, str], None]

_LINE_SECONDS = 10


def portion(advance: Advance, done: float, size: float, total: float) -> Advance:
    """For a part of the work: `size` units of the `total`, after those that are `done`."""
    return lambda share, note: advance((done + share * size) / total, note)


def unwatched(done: float, note: str) -> None:
    """An `Advance` that shows nothing."""


class Reporter:
    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False
        )

    def say(self, text: str) -> None:
        self._console.print(printable(text), soft_wrap=True)

    @property
    def _can_redraw(self) -> bool:
        console = self._console
        # In a notebook, rich draws through ipywidgets.
        live = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
        return bool(live) and not console.quiet

    def waiting(self, name: str) -> AbstractContextManager[object]:
        """A spinner, for work that cannot tell how far it has come."""
        return self._console.status(name) if self._can_redraw else nullcontext()

    @contextmanager
    def task(self, name: str) -> Iterator[Advance]:
        """A progress bar with the time left. In a log file, a line every ten seconds instead."""
        if not self._can_redraw:
            yield self._lines(name)
            return
        columns = (
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left {task.fields[note]}"),
        )
        with Progress(
            name, *columns, console=self._console, transient=True, refresh_per_second=4
        ) as bar:
            task = bar.add_task(name, total=1, note="")
            yield lambda done, note: bar.update(task, completed=done, note=note)

    def _lines(self, name: str) -> Advance:
        start, done_at_start, last = 0.0, -1.0, 0.0

        def advance(done: float, note: str) -> None:
            nonlocal start, done_at_start, last
            now = time.monotonic()
            if done_at_start < 0:  # time from the first report, to leave out compiling
                start, done_at_start, last = now, done, now
            elif done > done_at_start and now - last > _LINE_SECONDS:
                seconds = (now - start) * (1 - done) / (done - done_at_start)
                last, left = now, timedelta(seconds=round(seconds))
                self.say(f"{name}: {done:.0%}, {left} left  {note}")

        return advance


def is_progress_line(line: str) -> bool:
    """Whether `Reporter.task` wrote this line of a log."""
    return bool(re.search(r": \d+%, .+ left  ", line))


def count(number: int, noun: str) -> str:
    """Such as "1 epoch" or "1,200 epochs"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot control the terminal."""
    return "".join(
        c if c == "\n" or (c >= " " and not "\x7f" <= c <= "\x9f") else repr(c)[1:-1] for c in text
    )


SILENT = Reporter(quiet=True)
