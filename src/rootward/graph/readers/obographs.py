"""OBO Graphs JSON. Its IRIs are shortened to the ids that the same ontology has as OBO."""

from typing import Any

from rootward.errors import InputError
from rootward.graph import iris
from rootward.graph.readers.edges import Edges
from rootward.graph.readers.obo import declare_obo
from rootward.graph.readers.ontology import Ontology
from rootward.graph.readers.rdf_terms import REPLACED_BY
from rootward.graph.text import nfc

_PROPERTY_VALUES = {
    f"{iris.OBO_IN_OWL}hasOBONamespace": "types",
    f"{iris.OBO_IN_OWL}hasAlternativeId": "former_ids",
}
_PLAIN = {"is_a": "is_a", "type": "instance_of", "equivalent_to": "equivalent_to"}


def read_obographs(document: dict[str, Any], where: str) -> Edges:
    ontology = Ontology()
    try:
        for graph in document["graphs"]:
            _read_graph(graph, ontology)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{where} is not valid OBO Graphs JSON: {error!r}") from None
    declare_obo(ontology)
    return ontology.edges(where, "OBO Graphs JSON", "axioms")


def _read_graph(graph: dict[str, Any], ontology: Ontology) -> None:
    shorthands = {
        node["id"]: value["val"]
        for node in graph.get("nodes", ())
        for value in node.get("meta", {}).get("basicPropertyValues", ())
        if value["pred"] == f"{iris.OBO_IN_OWL}shorthand"
    }

    def short(iri: str) -> str:
        if (id_ := nfc(shorthands.get(iri) or iris.obo_id(iri))) != iri:
            ontology.text["iris"].setdefault(id_, iri)
        return id_

    def state(head: str, relation: str, tail: str) -> None:
        ontology.facts.append((short(head), _PLAIN.get(relation) or short(relation), short(tail)))
        if relation not in _PLAIN and head not in individuals:
            ontology.declare_restriction(short(relation))

    individuals, annotations = set(), set()
    for node in graph.get("nodes", ()):
        id_, meta = short(node["id"]), node.get("meta", {})
        if node.get("type") == "INDIVIDUAL":
            individuals.add(node["id"])
        if node.get("propertyType") == "ANNOTATION":
            annotations.add(node["id"])
        if node.get("type") in ("CLASS", "INDIVIDUAL") and not node["id"].startswith(iris.OWL):
            ontology.terms.add(id_)
        if meta.get("deprecated"):
            ontology.obsolete.add(id_)
        ontology.describe(id_, "names", node.get("lbl"))
        ontology.describe(id_, "definitions", meta.get("definition", {}).get("val"))
        for synonym in meta.get("synonyms", ()):
            ontology.describe(id_, "synonyms", synonym.get("val"))
        for value in meta.get("basicPropertyValues", ()):
            if value["pred"] in REPLACED_BY:
                ontology.replacements[id_].append(iris.obo_id(value["val"]))
            elif value["pred"] in _PROPERTY_VALUES:
                ontology.describe(id_, _PROPERTY_VALUES[value["pred"]], value.get("val"))
    for edge in graph.get("edges", ()):
        if edge["pred"] == "inverseOf":
            ontology.declare_inverses(short(edge["sub"]), short(edge["obj"]))
        if edge["pred"] in ("inverseOf", "subPropertyOf") or edge["obj"].startswith(iris.OWL):
            ontology.left_out["schema"] += 1
        elif edge["pred"] in annotations:
            ontology.left_out["annotations"] += 1
        else:
            state(edge["sub"], edge["pred"], edge["obj"])
    before_definitions = len(ontology.facts)
    for definition in graph.get("logicalDefinitionAxioms", ()):
        for genus in definition.get("genusIds", ()):
            state(definition["definedClassId"], "is_a", genus)
        for some in filter(None, definition.get("restrictions") or ()):
            state(definition["definedClassId"], some["propertyId"], some["fillerId"])
    ontology.declared.defining_facts += ontology.facts[before_definitions:]
    for equivalent in graph.get("equivalentNodesSets", ()):
        for other in equivalent["nodeIds"][1:]:
            state(equivalent["nodeIds"][0], "equivalent_to", other)
