"""`rootward plot`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rootward
from rootward.cli import options


def plot(
    folder: options.Folder,
    kind: Annotated[
        str,
        Argument(
            metavar="KIND",
            help="moduli, phases, polar, disk, curvature, attention, levels or training",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf file.")],
    relation: Annotated[
        list[str] | None, Option(metavar="R", help="A histogram takes several.")
    ] = None,
    head: Annotated[str | None, Option(metavar="X", help="For polar.")] = None,
    tail: Annotated[str | None, Option(metavar="X", help="For polar.")] = None,
    root: Annotated[str | None, Option(metavar="X", help="For disk: the subtree to draw.")] = None,
    beside: Annotated[
        Path | None, Option(metavar="DIR", help="A second model to draw beside it.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a picture of what a model has learned."""
    from rootward.report.style import save_figure

    other = rootward.load(beside, "cpu") if beside else None
    figure = rootward.load(folder, "cpu").plot(
        kind, relation=relation, head=head, tail=tail, root=root, beside=other
    )
    save_figure(figure, out, overwrite)
