"""`rootward place`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import Reading, TableOutput
from rootward.cli.printing import print_text
from rootward.errors import ArgumentError
from rootward.progress import Reporter

# These repeat what the user gave, or what the notes say. Files and JSON keep them.
_NOT_PRINTED = ["existing", "existing_name", "term", "name", "definition", "synonyms", "type"]


def place(
    *,
    folder: options.Folder,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="A table of terms: id, name, definition, synonyms, type."),
    ] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="The name of one term.")] = None,
    definition: Annotated[str | None, Option(metavar="TEXT", help="Its definition.")] = None,
    synonym: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A synonym of it. Repeatable.")
    ] = None,
    fact: Annotated[
        list[str] | None,
        Option(metavar="R=X", help="A known fact of it, such as part_of=leaf. Repeatable."),
    ] = None,
    facts: Annotated[
        Path | None, Option(metavar="FILE", help="A table of the terms' known facts.")
    ] = None,
    relation: options.Relation = None,
    top: Annotated[
        int, Option(metavar="K", min=1, help="How many answers for each term and relation.")
    ] = 10,
    decisions: options.Decisions = None,
    output: TableOutput,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    reading: Reading,
) -> None:
    """Give new terms their likeliest parents and other relations."""
    if fact and (name is None or facts):
        raise ArgumentError(
            "--fact goes with --name. For a table of terms, give --facts FILE alone."
        )
    known = facts or [_fact_of(str(name), text) for text in fact or ()] or None
    table = rootward.load(folder, device).place(
        file,
        name=name,
        definition=definition,
        synonyms=synonym or None,
        facts=known,
        relation=relation,
        top=top,
        decisions=decisions,
        progress=not quiet,
        **reading.keywords(),
    )
    for note in table.attrs["notes"]:
        (Reporter().say if output.as_json else print_text)(note)
    if not (output.out or output.as_json):
        table = table.drop(columns=_NOT_PRINTED + ["known"] * (not table["known"].any()))
    output.write_or_print(table)


def _fact_of(name: str, text: str) -> dict[str, str]:
    relation, equals, tail = text.partition("=")
    if not equals:
        raise ArgumentError(f"Write --fact RELATION=TERM, such as --fact part_of={text}.")
    return {"head": name, "relation": relation, "tail": tail}
