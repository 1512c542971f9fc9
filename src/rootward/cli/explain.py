"""`rootward explain`"""

from typing import Annotated

from typer import Argument

import rootward
from rootward.cli import options
from rootward.cli.printing import print_json, print_text


def explain(
    folder: options.Folder,
    head: Annotated[str, Argument(metavar="HEAD", help="An entity's id or name.")],
    relation: Annotated[str, Argument(metavar="RELATION", help="A relation's id or name.")],
    tail: Annotated[str, Argument(metavar="TAIL", help="An entity's id or name.")],
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Give the evidence for a fact. It is known, implied, contradicted or new."""
    found = rootward.load(folder, device).explain(head, relation, tail, progress=not quiet)
    if as_json:
        return print_json(found)
    names = (found.get(f"{part}_name", found[part]) for part in ("head", "relation", "tail"))
    verdict = "{} —{}→ {}: ".format(*names) + found["status"]
    if found["confidence"] is not None:
        verdict += f", with confidence {found['confidence']:.3f}"
    return print_text("\n".join([verdict, *(f"  {reason}" for reason in found["reasons"])]))
