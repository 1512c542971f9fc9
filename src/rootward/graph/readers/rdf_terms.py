"""The terms of RDFS, OWL, SKOS, OBO and Dublin Core that the RDF reader knows."""

import re

from rootward.graph.iris import OBO, OBO_IN_OWL, OWL, RDF, RDFS, SKOS, SUBCLASS, TYPE, XSD

SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
_DC = ("http://purl.org/dc/terms/", "http://purl.org/dc/elements/1.1/")
_SCHEMA_ORG = ("http://schema.org/", "https://schema.org/")


def _terms(namespaces: str | tuple[str, ...], names: str) -> list[str]:
    namespaces = (namespaces,) if isinstance(namespaces, str) else namespaces
    return [namespace + name for name in names.split() for namespace in namespaces]


EQUIVALENT = f"{OWL}equivalentClass"
BROADER, NARROWER = f"{SKOS}broader", f"{SKOS}narrower"
# The languages' own namespaces, and those of their relations that state facts.
SCHEMA = (RDF, RDFS, OWL, OBO_IN_OWL, XSD, "http://www.w3.org/2003/11/swrl")
FACTUAL = {TYPE, SUBCLASS, EQUIVALENT, f"{OWL}sameAs"}
NOT_SUBJECT_MATTER = re.compile(
    f"({RDF}|{OWL})(\\w*Property|Ontology|Axiom|Annotation|Restriction)|{RDFS}Datatype"
    f"|{SKOS_XL}Label|{OBO_IN_OWL}(Synonym|Definition|DbXref|Subset|SynonymType)"
    "|http://www.w3.org/2003/11/swrl#.*"
)
CLASSES = {f"{OWL}Class", f"{RDFS}Class"}
OBSOLETE_CLASSES = {f"{OBO_IN_OWL}ObsoleteClass", f"{OWL}DeprecatedClass"}
REPLACED_BY = {f"{OBO}IAO_0100001", f"{OBO_IN_OWL}replacedBy", f"{_DC[0]}isReplacedBy"}
CHARACTERISTICS = {
    f"{OWL}TransitiveProperty": {"transitive": True},
    f"{OWL}SymmetricProperty": {"symmetric": True},
    f"{OWL}AsymmetricProperty": {"symmetric": False},
    f"{OWL}FunctionalProperty": {"functional": True},
}

# The properties that fill each column of a Vocabulary, the preferred first.
_TEXT = {
    "names": [
        *_terms((SKOS, SKOS_XL), "prefLabel"),
        f"{RDFS}label",
        *_terms((*_SCHEMA_ORG, "http://xmlns.com/foaf/0.1/"), "name"),
        *_terms(_DC, "title"),
    ],
    "definitions": [
        f"{OBO}IAO_0000115",
        f"{SKOS}definition",
        f"{OBO_IN_OWL}hasDefinition",
        *_terms((*_DC, *_SCHEMA_ORG), "description"),
        f"{SKOS}scopeNote",
        f"{RDFS}comment",
    ],
    "synonyms": [
        *_terms((SKOS, SKOS_XL), "altLabel hiddenLabel"),
        *_terms(OBO_IN_OWL, "hasExactSynonym hasSynonym hasNarrowSynonym hasBroadSynonym"),
        *_terms(OBO_IN_OWL, "hasRelatedSynonym"),
        *_terms(_SCHEMA_ORG, "alternateName"),
        f"{OBO}IAO_0000118",
    ],
    "types": [f"{OBO_IN_OWL}hasOBONamespace"],
    "former_ids": [f"{OBO_IN_OWL}hasAlternativeId"],
}
TEXT_PROPERTIES = {
    iri: (column, rank) for column, listed in _TEXT.items() for rank, iri in enumerate(listed)
}
# Where a label or a note is a resource, these hold its text.
TEXT_OF_RESOURCE = {f"{SKOS_XL}literalForm", f"{RDF}value"}

_SKOS_NOTES = "note changeNote editorialNote historyNote example"
NOTES = {*_terms(SKOS, _SKOS_NOTES), *TEXT_PROPERTIES, *REPLACED_BY, f"{SKOS_XL}labelRelation"}
# Who made a record, and where it is published. About a book, say, these are facts.
EDITORIAL = re.compile(
    f"({'|'.join(_DC)})(?!isPartOf|hasPart|relation|requires|isRequiredBy|subject)"
    r"|http://(www.w3.org/ns/prov#|purl.org/pav/|creativecommons.org/ns#|rdfs.org/ns/void#"
    r"|xmlns.com/foaf/0.1/(page|homepage|depiction|isPrimaryTopicOf))"
    f"|{OBO}IAO_0000(11[1-9]|23[1-4]|412)"
)
