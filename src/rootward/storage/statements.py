"""Facts as RDF statements, in the form that their source uses."""

import hashlib
from collections.abc import Iterable, Iterator

from pyoxigraph import BlankNode, NamedNode, RdfFormat, Triple, serialize

from rootward.errors import InputError
from rootward.graph import iris
from rootward.graph.facts import Fact
from rootward.graph.iris import SUBCLASS, TYPE
from rootward.graph.source_form import SourceForm

PREFIXES = {
    "obo": iris.OBO,
    "oboInOwl": iris.OBO_IN_OWL,
    "owl": iris.OWL,
    "rdf": iris.RDF,
    "rdfs": iris.RDFS,
    "skos": iris.SKOS,
}


def node(iri: str) -> NamedNode:
    try:
        return NamedNode(iri)
    except ValueError as error:
        raise InputError(f"<{iri}> is not a valid IRI ({error}). Correct the id.") from None


def statements(form: SourceForm, fact: Fact) -> Iterator[Triple]:
    """One plain statement, or the four of "head subClassOf (relation some tail)"."""
    head, relation, tail = (node(form.iri(id_)) for id_ in fact)
    kind = form.restriction_of(fact)
    if kind is None:
        yield Triple(head, relation, tail)
        return
    # A label made from the fact lets files be joined without their blank nodes merging.
    restriction = BlankNode("r" + hashlib.sha256(repr(fact).encode()).hexdigest()[:24])
    yield Triple(head, node(SUBCLASS), restriction)
    yield Triple(restriction, node(TYPE), node(f"{iris.OWL}Restriction"))
    yield Triple(restriction, node(f"{iris.OWL}onProperty"), relation)
    yield Triple(restriction, node(iris.OWL + kind), tail)


def serialised(triples: Iterable[Triple], syntax: RdfFormat = RdfFormat.N_TRIPLES) -> bytes:
    return serialize(list(triples), format=syntax, prefixes=PREFIXES) or b""
