"""`rootward changes`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rootward
from rootward.cli import options
from rootward.cli.printing import print_json, print_text
from rootward.progress import count


def changes(
    folder: options.Folder,
    decisions: Annotated[
        list[Path], Argument(metavar="DECISIONS...", help="Tables with a filled decision column.")
    ],
    format: Annotated[str, Option(metavar="kgcl|robot|rdf", help="Which tool's language.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="Its suffix chooses the syntax, such as .ttl or .ru.")
    ],
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write decisions as changes to the graph's source. It does not edit that file."""
    summary = rootward.load(folder, "cpu").changes(decisions, format, out, overwrite=overwrite)
    if as_json:
        return print_json(summary)
    nouns = {"additions": "addition", "removals": "removal", "new_terms": "new term"}
    counts = [count(summary[key], noun) for key, noun in nouns.items()]
    return print_text("Wrote {}, {} and {} to {}.".format(*counts, out))
