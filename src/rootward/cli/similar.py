"""`rootward similar`"""

from typing import Annotated

from typer import Argument

import rootward
from rootward.cli import options
from rootward.cli.option_groups import TableOutput


def similar(
    *,
    folder: options.Folder,
    entity: Annotated[str, Argument(metavar="ENTITY", help="An id or a name.")],
    top: options.Top = 10,
    output: TableOutput,
) -> None:
    """Give the nearest entities in the model's own geometry."""
    output.write_or_print(rootward.load(folder, "cpu").similar(entity, top))
