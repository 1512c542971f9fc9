"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

GRAPH_HELP = "A file, a folder or archive with train, valid and test files, or a benchmark's name."
GraphSource = Annotated[str, Argument(metavar="GRAPH", help=GRAPH_HELP)]
Folder = Annotated[Path, Argument(metavar="DIR", help="A model folder.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to save the model in.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is there.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
Top = Annotated[int, Option(metavar="K", min=1, help="How many rows to give.")]
Device = Annotated[
    str, Option(metavar="auto|cpu|cuda", help="auto is a CUDA card that passes a self-check.")
]
Names = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table of ids with names, definitions, synonyms or types."),
]
Decisions = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Leave out what this table has decided. Repeatable."),
]
Relation = Annotated[str | None, Option(metavar="R", help="A relation's id or name.")]
