"""What the formats share: compact IRIs, and the properties that hold a term's text."""

import re
from typing import NamedTuple

from rootward.curation.changes import Changes
from rootward.graph.iris import OBO, OBO_IN_OWL, RDFS, SKOS
from rootward.storage.statements import PREFIXES

_OBO_PURL = re.compile(re.escape(OBO) + r"([A-Za-z]+)_(\w+)")


class TextProperties(NamedTuple):
    name: str
    definition: str
    synonym: str


def text_properties(changes: Changes) -> TextProperties:
    if changes.is_thesaurus:
        return TextProperties(f"{SKOS}prefLabel", f"{SKOS}definition", f"{SKOS}altLabel")
    if changes.graph.source_language in ("obo", "owl"):
        # "Related" is OBO's scope for a synonym that states none.
        return TextProperties(f"{RDFS}label", f"{OBO}IAO_0000115", f"{OBO_IN_OWL}hasRelatedSynonym")
    return TextProperties(f"{RDFS}label", f"{RDFS}comment", f"{SKOS}altLabel")


def curie(iri: str) -> str | None:
    """The compact form of an IRI whose prefix every OBO tool knows; otherwise None."""
    if match := _OBO_PURL.fullmatch(iri):
        return f"{match[1]}:{match[2]}"
    for prefix, base in PREFIXES.items():
        if prefix != "obo" and iri.startswith(base):
            return f"{prefix}:{iri.removeprefix(base)}"
    return None
