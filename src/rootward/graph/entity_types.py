"""Entities' types: those that the source declares, and the classes that they are instances of."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rootward.errors import InputError
from rootward.graph.facts import Integers
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import subtree
from rootward.graph.iris import TYPE
from rootward.graph.roles import roles_of
from rootward.graph.text import nfc

_NAMESPACE = re.compile(r".*[:#/]")
_MOST_LISTED = 20


def type_matrix(graph: Graph) -> sparse.csr_array | None:
    """Entities by declared types; None where the graph declares none."""
    if (types := graph.entities.types) is None:
        return None
    rows, kinds = pc.list_parent_indices(types), pc.list_flatten(types).dictionary_encode()
    cells = np.ones(len(rows), np.float32), (np.asarray(rows), np.asarray(kinds.indices))
    return sparse.csr_array(cells, (len(types), len(kinds.dictionary)))


def entities_of_type(graph: Graph, text: str) -> Integers:
    """Those with this declared type, which may lack its namespace; or this class's instances."""
    types, declared, text = graph.entities.types, list[str](), nfc(text)
    if types is not None:
        declared = sorted(pc.unique(kinds := pc.list_flatten(types)).to_pylist())
        alike = [kind for kind in declared if _NAMESPACE.sub("", kind).lower() == text.lower()]
        if len(matches := [text] if text in declared else alike) > 1:
            raise InputError(f"Several types are called {text!r}. Give one of: {', '.join(alike)}.")
        if matches:
            has = pc.is_in(kinds, pa.array(matches, kinds.type))
            return np.unique(np.asarray(pc.list_parent_indices(types).filter(has), np.int64))
    class_ = graph.entities.lookup([text])[0]
    if class_ >= 0 and len(found := _instances(graph, class_)):
        return found
    known = f"The graph's types are: {', '.join(declared[:_MOST_LISTED])}."
    advice = "The graph declares none: train with --names FILE and a type column, or use a subtree."
    raise InputError(f"No entity has the type {text!r}. {known if declared else advice}")


def _instances(graph: Graph, class_: int) -> Integers:
    """By `rdf:type` or instance-of, of the class or of its subclasses."""
    roles, facts = roles_of(graph), graph.triples
    is_a = [r for r, role in enumerate(roles) if role.hierarchy == "is_a"]
    typing = [r for r in is_a if roles[r].upward and not roles[r].transitive]
    typing += [r for r, id_ in enumerate(graph.relations.ids) if id_ in (TYPE, "rdf:type", "type")]
    classes = subtree(graph, class_, [r for r in is_a if roles[r].transitive])
    heads = facts[np.isin(facts[:, 1], typing) & np.isin(facts[:, 2], classes), 0]
    return np.unique(heads).astype(np.int64)
