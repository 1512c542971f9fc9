"""`rootward levels`"""

import rootward
from rootward.cli import options
from rootward.cli.option_groups import TableOutput
from rootward.progress import Reporter


def levels(
    *, folder: options.Folder, relation: options.Relation = None, output: TableOutput
) -> None:
    """Give each entity's learned level beside its true depth."""
    table = rootward.load(folder, "cpu").levels(relation)
    output.write_or_print(table)
    if table.attrs:
        note = "Rank correlation with depth along {relation}: {correlation:.3f}"
        Reporter().say(note.format_map(table.attrs))
