"""Parsing RDF and OWL into statements. Imports and remote contexts are never fetched."""

import re
from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse

from rootward.errors import InputError
from rootward.graph import iris
from rootward.graph.readers import limits
from rootward.graph.readers.rdf_terms import REPLACED_BY, TEXT_OF_RESOURCE, TEXT_PROPERTIES
from rootward.graph.text import nfc

SYNTAXES = {
    ".ttl": RdfFormat.TURTLE,
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".trig": RdfFormat.TRIG,
    ".n3": RdfFormat.N3,
    ".jsonld": RdfFormat.JSON_LD,
    ".rdf": RdfFormat.RDF_XML,
}
_OWL_SYNTAXES = {"ofn": "OWL functional syntax", "owx": "OWL/XML"}
# A relative IRI is resolved against this, and then given back as it was written.
_BASE = "rootward:/"
_MEANINGFUL = {*TEXT_PROPERTIES, *TEXT_OF_RESOURCE, *REPLACED_BY}


class Text(NamedTuple):
    value: str
    language: str


class Statements:
    """What a file states. A blank node's id starts with `_:`."""

    def __init__(self, syntax: str) -> None:
        self.syntax = syntax
        self.links: list[tuple[str, str, str]] = []
        # The literals that have a meaning here, by subject, each with its predicate.
        self.texts: dict[str, list[tuple[str, Text]]] = defaultdict(list)
        self.literal_count = 0
        # By id, which is in Unicode's composed form. To RDF, the two forms are different IRIs.
        self.decomposed_iris: dict[str, str] = {}

    def add(self, quad: Quad) -> None:
        subject, predicate, value = self._id(quad.subject), self._id(quad.predicate), quad.object
        if not isinstance(value, Literal):
            self.links.append((subject, predicate, self._id(value)))
            return
        self.literal_count += 1
        if predicate not in TEXT_PROPERTIES and predicate.endswith(("#prefLabel", "/name")):
            predicate = "http://schema.org/name"
        if predicate in _MEANINGFUL or predicate.startswith(iris.OWL):
            self.texts[subject].append((predicate, Text(nfc(value.value), value.language or "")))

    def _id(self, term: Any) -> str:
        if not isinstance(term, NamedNode):
            return f"_:{term}"
        if (iri := term.value).startswith(iris.OWN):
            return nfc(unquote(iri.removeprefix(iris.OWN)))
        if "\n" in iri or "<" in iri:
            raise SyntaxError(f"the IRI <{iri[:80]!r} has no closing >")
        if (id_ := nfc(iri := iri.removeprefix(_BASE))) != iri:
            self.decomposed_iris[id_] = iri
        return id_


def parse_rdf(text: str, suffix: str, where: str, base: str = _BASE) -> Statements:
    syntax = SYNTAXES[suffix]
    if syntax == RdfFormat.JSON_LD:
        limits.refuse_deep_nesting(text, "json", where)
        limits.refuse_chained_terms(text, where)
    elif syntax == RdfFormat.RDF_XML:
        if len(re.findall("parseType\\s*=\\s*.(?!Collection|Resource)", text)) > limits.MAX_NESTING:
            limits.refuse_deep_nesting(text, "xml", where)
    elif text.count("<<") > limits.MAX_NESTING:
        limits.refuse_deep_nesting(text, "turtle", where)
    statements = Statements(syntax.name)
    try:
        # Lenient parsing accepts a blemish in an IRI, such as a space, and no broken syntax.
        for quad in parse(text, syntax, base_iri=base, lenient=True):
            statements.add(quad)
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{where}{line} is not valid {syntax.name}: {error.msg}") from None
    return statements


def parse_owl(text: str, syntax: Any, where: str) -> Statements:
    """OWL in functional syntax ("ofn") or OWL/XML ("owx"), by way of its mapping to RDF."""
    import pyhornedowl

    limits.refuse_deep_nesting(text, "functional" if syntax == "ofn" else "xml", where)
    if syntax == "ofn":  # the syntax declares these four itself
        standard = iris.STANDARD_PREFIXES
        text = "".join(f"Prefix({name}:=<{iri}>)" for name, iri in standard.items()) + text
    base = re.search(r"""\sxml:base=["'](\w+:[^"'\s]+)""", text) if syntax == "owx" else None
    try:
        if syntax == "owx" and "<!ENTITY" in text:  # which that parser does not expand
            text = ElementTree.canonicalize(text)
        rdf = pyhornedowl.open_ontology_from_string(text, syntax).save_to_string("rdf")
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # from Rust, and not an Exception
        if not (is_panic or isinstance(error, ValueError | SyntaxError)):
            raise
        line = re.search(r"line_col: \w+\(\((\d+)", str(error))
        cause = f"see line {line[1]}, or the axiom before it." if line else f"{error!s:.300}"
        raise InputError(f"{where} is not valid {_OWL_SYNTAXES[syntax]}: {cause}") from None
    statements = parse_rdf(rdf, ".rdf", where, base[1] if base else _BASE)
    statements.syntax = _OWL_SYNTAXES[syntax]
    return statements
