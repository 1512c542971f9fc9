"""`rootward export`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options
from rootward.progress import Reporter, count


def export(
    folder: options.Folder,
    format_: Annotated[
        str, Option("--format", metavar="F", help="numpy, parquet, word2vec or projector")
    ],
    out: Annotated[Path, Option(metavar="PATH", help="A file; for projector, a folder.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write the entities' vectors for other programs."""
    model = rootward.load(folder, "cpu")
    model.export(format_, out, overwrite=overwrite)
    if untrained := int((~model.has_own_vector).sum()):
        Reporter().say(f"Left out {count(untrained, 'entity')} with no trained facts or vector.")
