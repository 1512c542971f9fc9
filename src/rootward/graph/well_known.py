"""Relations with a fixed meaning in OBO, RDFS, OWL, SKOS, Biolink, WordNet and Wikidata."""

import re
from typing import Any

from rootward.graph.vocabulary import Vocabulary

_IS_A, _PART_OF, _BROADER = (
    {"hierarchy": kind, "transitive": True} for kind in ("is_a", "part_of", "broader")
)
# Terms are written as `_term` gives them: lower case, letters and digits only.
# Each row has a relation's terms, its inverse's terms, and what the two have in common.
# In a hierarchy, the first terms lead from the child to the parent.
_FAMILIES: list[tuple[str, str, dict[str, Any]]] = [
    (
        "isa subclassof subtypeof kindof isakindof p279",
        "superclassof hassubclass supertypeof hassubtype inverseisa",
        _IS_A,
    ),
    ("hypernym hashypernym hyponymof", "hyponym hashyponym hypernymof", _IS_A),
    (
        "instancehypernym instanceof p31",
        "instancehyponym hasinstance",
        _IS_A | {"transitive": False},
    ),
    (
        "partof ispartof partholonym bfo0000050 p361",
        "haspart partmeronym bfo0000051 p527",
        _PART_OF,
    ),
    # SKOS keeps `broader` for direct links, and `broaderTransitive` for all that follow from them.
    # A link to a further ancestor is therefore no news, and both count as transitive.
    (
        "broader broaderterm broaderthan hasbroader",
        "narrower narrowerterm narrowerthan hasnarrower",
        _BROADER,
    ),
    ("broadertransitive", "narrowertransitive", _BROADER),
    ("broadergeneric", "narrowergeneric", _BROADER),
    ("broaderpartitive", "narrowerpartitive", _BROADER),
    ("subcategoryof", "hassubcategory", _BROADER),
    # A grandparent is no parent, so these are transitive only where the facts show it.
    (
        "parent hasparent childof ischildof",
        "child haschild parentof isparentof",
        {"hierarchy": "broader"},
    ),
    ("topconceptof", "hastopconcept", {}),
    ("broadmatch", "narrowmatch", {}),
    ("developsfrom ro0002202", "developsinto ro0002203", {"transitive": True}),
    ("precededby bfo0000062", "precedes bfo0000063", {"transitive": True}),
    ("sameas equivalentclass exactmatch", "", {"symmetric": True, "transitive": True}),
    ("closematch relatedmatch disjointwith", "", {"symmetric": True}),
]
_BY_TERM = {
    term: (family, forward)
    for family, (forwards, backwards, _) in enumerate(_FAMILIES)
    for forward, terms in ((True, forwards), (False, backwards))
    for term in terms.split()
}
_SUBCLASS = {"isa", "subclassof"}
# The Relation Ontology's relations, by id or by their common names. Beside `is_a`, their facts are
# between classes. RO:0002161, "never in taxon", is a denial, and does not pass to a wider taxon.
_OF_CLASSES = re.compile(
    r"(?!ro0002161)(ro|bfo)\d{7}|partof|haspart|developsfrom|developsinto|derivesfrom|precededby"
    r"|precedes|locatedin|occursin|adjacentto|overlaps|participatesin|hasparticipant|hasquality"
    r"|hasrole|capableof|(positively|negatively)?regulates"
)
_OBO_ID = re.compile(r"(?:^|[/#:])(RO|BFO)[:_](\d{7})$")
# That of an IRI, a CURIE or ConceptNet. Freebase's paths, such as /people/…/child, are none.
_NAMESPACE = re.compile(r"^(.*:(.*[#/])?|.*#|/r/)")


def properties(relations: Vocabulary, is_table: bool) -> list[dict[str, Any]]:
    """For each relation, the fields of `Role` that its IRI, or else its id or name, settles.

    A table cannot say that its facts are between classes. With an `is_a`, they are taken to be.
    """
    ids = relations.ids.to_pylist()
    columns = [c.to_pylist() for c in (relations.iris, relations.id_column, relations.names) if c]
    terms = [[_term(text) for text in row if text] for row in zip(*columns, strict=True)]
    matches = [next((_BY_TERM[t] for t in own if t in _BY_TERM), None) for own in terms]
    id_of = dict(zip(reversed(matches), reversed(ids), strict=True))
    found: list[dict[str, Any]] = [{} for _ in ids]
    for role, match in zip(found, matches, strict=True):
        if match:
            family, forward = match
            role |= _FAMILIES[family][2] | {"inverse": id_of.get((family, not forward))}
            role["upward"] = forward or "hierarchy" not in role
    is_ontology = is_table and any(_SUBCLASS.intersection(own) for own in terms)
    is_thesaurus = any("broader" in own or "narrower" in own for own in terms)
    for role, own in zip(found, terms, strict=True):
        if is_ontology and any(map(_OF_CLASSES.fullmatch, own)):
            role["inherited"] = True
        if is_thesaurus and "related" in own:
            role |= {"symmetric": True, "associative": True}
    return found


def _term(text: str) -> str:
    """`rdfs:subClassOf` gives "subclassof", and `…/obo/BFO_0000050` gives "bfo0000050"."""
    obo_id = _OBO_ID.search(text)
    local = "".join(obo_id.groups()) if obo_id else _NAMESPACE.sub("", text)
    return re.sub(r"[\W_]", "", local.lower())
