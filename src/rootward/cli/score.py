"""`rootward score`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

import rootward
from rootward.cli import options
from rootward.cli.option_groups import Reading, TableOutput


def score(
    *,
    folder: options.Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="A table of facts.")],
    output: TableOutput,
    device: options.Device = "auto",
    reading: Reading,
) -> None:
    """Score each fact in a file, and keep the file's other columns."""
    output.write_or_print(rootward.load(folder, device).score_table(file, **reading.keywords()))
