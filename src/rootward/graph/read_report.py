"""The account of what was read from a source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_MOST_LINES = 5


@dataclass
class ReadReport:
    """Every row is counted once: rows = kept + repeated + those left out."""

    source: str
    how: str = ""  # the format, and the columns chosen
    unit: str = "rows"
    rows: int = 0
    kept: int = 0
    repeated: int = 0
    left_out: dict[str, int] = field(default_factory=dict)  # by reason
    lines: dict[str, list[int]] = field(default_factory=dict)  # the first few, by reason

    def count_left_out(self, reason: str, count: int) -> None:
        if count:
            self.left_out[reason] = self.left_out.get(reason, 0) + count

    def leave_out(self, reason: str, lines: Sequence[int] | NDArray[np.intp]) -> None:
        if len(lines):
            self.count_left_out(reason, len(lines))
            first = [*self.lines.get(reason, []), *map(int, lines[:_MOST_LINES])]
            self.lines[reason] = sorted(first)[:_MOST_LINES]

    def absorb(self, other: "ReadReport") -> None:
        """Count another file's rows too. Line numbers then say nothing."""
        self.source += f" and {other.source}"
        self.rows += other.rows
        self.lines = {}
        for reason, count in other.left_out.items():
            self.count_left_out(reason, count)

    def __str__(self) -> str:
        counts = [f"{self.kept:,} kept"] + [f"{self.repeated:,} repeated"] * bool(self.repeated)
        counts += [f"{n:,} left out as {why}{self._where(why)}" for why, n in self.left_out.items()]
        return f"{self.source} ({self.how}): {self.rows:,} {self.unit}; {', '.join(counts)}"

    def _where(self, reason: str) -> str:
        if not (lines := self.lines.get(reason)):
            return ""
        more = ", …" if self.left_out[reason] > len(lines) else ""
        return f" (line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}{more})"
