"""Changes in the languages of the tools that edit ontologies."""

import re
from typing import NamedTuple

from rootward.curation.changes import Changes
from rootward.curation.formats import kgcl, rdf, robot
from rootward.errors import InputError
from rootward.graph.iris import OWN
from rootward.progress import count

FORMATS = {"kgcl": kgcl.write, "robot": robot.write, "rdf": rdf.write}


class Rendered(NamedTuple):
    content: bytes
    removals: int  # how many of them it makes
    notes: list[str]


def render(changes: Changes, format: str, suffix: str) -> Rendered:
    """A file's suffix, such as `.ttl`, chooses among the format's syntaxes."""
    if format not in FORMATS:
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
    content, notes = FORMATS[format](changes, suffix := suffix.lower()), list(changes.notes)
    can_remove = format == "kgcl" or suffix in rdf.UPDATES
    if changes.removals and not can_remove:
        notes.append(
            f"This format can only add, so it lacks {count(len(changes.removals), 'removal')}. "
            "KGCL has them, and so has RDF as a SPARQL update, a file that ends in .ru."
        )
    if format == "kgcl" and suffix != ".json" and re.search(rb"edge .*<https?://", content):
        notes.append(
            "Some terms go by their whole IRI, which oaklib reads in a command only if it knows a "
            "prefix for it. In KGCL's JSON, a file that ends in .json, it reads them all."
        )
    if format != "kgcl" and OWN.encode() in content:
        notes.append(f"The model knows no IRIs for its ids, so they are written under {OWN}.")
    return Rendered(content, len(changes.removals) if can_remove else 0, notes)
