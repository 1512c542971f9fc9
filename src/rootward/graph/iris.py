"""OBO's ids and their IRIs, by the OBO Foundry's identifier policy."""

import re

OBO = "http://purl.obolibrary.org/obo/"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
XSD = "http://www.w3.org/2001/XMLSchema#"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
OWN = "urn:rootward:"  # followed by an id that has no IRI, percent-encoded
TYPE, SUBCLASS = f"{RDF}type", f"{RDFS}subClassOf"
STANDARD_PREFIXES = {"owl": OWL, "rdf": RDF, "rdfs": RDFS, "xsd": XSD}

_IRI = re.compile(r"[a-z][a-z0-9+.-]*://|urn:", re.IGNORECASE)
_OBO_IRI = re.compile(re.escape(OBO) + r"(?:([A-Za-z][\w.]*?)_([^_/#]+)|[^#]+#(.+))")


def is_iri(text: str) -> bool:
    return bool(_IRI.match(text))


def obo_iri(curie: str) -> str:
    """PO:0009002 as http://purl.obolibrary.org/obo/PO_0009002."""
    return OBO + curie.replace(":", "_", 1)


def obo_id(iri: str) -> str:
    """The id that an OBO file has for this IRI. Other IRIs stay as they are."""
    if iri == SUBCLASS:
        return "is_a"
    if match := _OBO_IRI.fullmatch(iri):
        return match[3] or f"{match[1]}:{match[2]}"
    return iri


def local_name(iri: str) -> str:
    return re.split("[#/]", iri.rstrip("#/"))[-1]
