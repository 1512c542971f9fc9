"""RDF in the source's own form: statements to merge, or a SPARQL update, which also removes."""

from collections.abc import Iterator

from pyoxigraph import Literal, RdfFormat, Triple

from rootward.curation.changes import Changes
from rootward.curation.formats.vocabulary import text_properties
from rootward.errors import InputError
from rootward.graph.facts import Fact
from rootward.graph.iris import OWL, RDFS, SKOS, TYPE
from rootward.graph.source_form import SourceForm
from rootward.storage.statements import node, serialised, statements

_SYNTAXES = {
    ".ttl": RdfFormat.TURTLE,
    ".nt": RdfFormat.N_TRIPLES,
    ".rdf": RdfFormat.RDF_XML,
    ".owl": RdfFormat.RDF_XML,
}
UPDATES = (".ru", ".sparql")
_PROLOGUE = f"PREFIX owl: <{OWL}>\nPREFIX rdfs: <{RDFS}>\n"


def write(changes: Changes, suffix: str) -> bytes:
    if suffix not in (*_SYNTAXES, *UPDATES):
        raise InputError(
            f"An RDF file must end in {', '.join(_SYNTAXES)} or, for a SPARQL update, .ru."
        )
    form = changes.source_form()
    added = list(_new_terms(changes, form))
    added += [statement for fact in changes.additions for statement in statements(form, fact)]
    if suffix in _SYNTAXES:
        return serialised(added, _SYNTAXES[suffix])
    steps = [step for fact in changes.removals for step in _deletions(form, fact)]
    steps.append(f"INSERT DATA {{\n{serialised(added).decode()}}}\n")
    return (_PROLOGUE + " ;\n".join(steps)).encode()


def _new_terms(changes: Changes, form: SourceForm) -> Iterator[Triple]:
    properties = text_properties(changes)
    for term in changes.new_terms:
        subject = node(form.iri(term.id))
        if changes.is_thesaurus:
            yield Triple(subject, node(TYPE), node(f"{SKOS}Concept"))
        elif form.language in ("obo", "owl"):
            kind = "NamedIndividual" if form.is_individual(term.id) else "Class"
            yield Triple(subject, node(TYPE), node(OWL + kind))
        texts = [(properties.name, term.name), (properties.definition, term.definition)]
        for iri, text in texts + [(properties.synonym, synonym) for synonym in term.synonyms]:
            if text:
                yield Triple(subject, node(iri), Literal(text, language=changes.graph.language_tag))


def _deletions(form: SourceForm, fact: Fact) -> Iterator[str]:
    """The SPARQL operations that remove one fact."""
    head, relation, tail = (str(node(form.iri(id_))) for id_ in fact)
    predicate, value, shape = relation, tail, ""
    if kind := form.restriction_of(fact):
        predicate, value = "rdfs:subClassOf", "?r"
        shape = f"?r owl:onProperty {relation} ; owl:{kind} {tail} ."
    if form.language in ("obo", "owl"):  # OWL tools would restore the fact from its annotations
        yield (
            f"DELETE {{ ?axiom ?p ?o }} WHERE {{ ?axiom owl:annotatedSource {head} ; "
            f"owl:annotatedProperty {predicate} ; owl:annotatedTarget {value} ; ?p ?o . {shape} }}"
        )
    link = f"{head} {predicate} {value} ."
    yield f"DELETE {{ {link} }} WHERE {{ {link} {shape} }}"
    if shape:  # the restriction itself goes only if no other axiom uses it
        yield (
            f"DELETE {{ ?r ?p ?o }} WHERE {{ {shape} ?r ?p ?o . FILTER NOT EXISTS {{ ?s ?q ?r }} "
            "FILTER NOT EXISTS { ?r rdfs:subClassOf|owl:equivalentClass|owl:disjointWith ?c } }"
        )
