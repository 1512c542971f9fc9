"""`rootward report`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options


def report(
    folder: options.Folder,
    out: Annotated[Path, Option(metavar="FILE", help="An .html file.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write one HTML page: a verdict, the metrics and a term browser."""
    rootward.load(folder, "cpu").report(out, overwrite=overwrite)
