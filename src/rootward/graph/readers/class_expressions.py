"""The facts that follow from an OWL class expression."""

from collections import defaultdict
from collections.abc import Iterator

from rootward.graph.graph import Restriction
from rootward.graph.iris import OWL, RDF, SUBCLASS
from rootward.graph.readers.ontology import Ontology
from rootward.graph.readers.rdf import Statements
from rootward.graph.readers.rdf_terms import SCHEMA


def is_blank(id_: str) -> bool:
    return id_.startswith("_:")


class ClassExpressions:
    def __init__(self, statements: Statements, ontology: Ontology) -> None:
        self._ontology = ontology
        self._parts: dict[str, dict[str, str]] = defaultdict(dict)  # by node and local name
        for subject, predicate, value in statements.links:
            if predicate.startswith(OWL) or predicate in (f"{RDF}first", f"{RDF}rest"):
                self._parts[subject][predicate.partition("#")[2]] = value
        for subject, texts in statements.texts.items():
            for predicate, text in texts:
                if predicate.startswith(OWL) and predicate.endswith("ardinality"):
                    self._parts[subject][predicate.removeprefix(OWL)] = text.value.strip()

    def is_expression(self, node: str) -> bool:
        return is_blank(node) or "onProperty" in self._parts.get(node, ())

    def state(self, subject: str, relation: str, expression: str) -> None:
        """That the subject is a subclass, or an instance, of the expression.

        S ⊑ A ⊓ ∃p.B gives the facts (S, relation, A) and (S, p, B), and S ⊑ ¬∃p.B a negative.
        """
        for conjunct in self._conjuncts(expression):
            parts = self._parts.get(conjunct, {})
            if not self.is_expression(conjunct):
                self._add(subject, relation, conjunct, true=True)
            elif "complementOf" in parts and not self.is_expression(parts["complementOf"]):
                self._add(subject, relation, parts["complementOf"], true=False)
            elif "complementOf" in parts:
                denied = self._parts.get(parts["complementOf"], {})
                filler = denied.get("someValuesFrom") or denied.get("hasValue")
                self._add(subject, denied.get("onProperty"), filler, true=False)
            elif "unionOf" in parts:
                self._ontology.left_out["unions"] += 1
            else:
                self._restrict(subject, parts, of_class=relation == SUBCLASS)

    def state_members(self, subject: str, members: str) -> None:
        """For a named class that is itself an intersection."""
        for member in self._items(members):
            self.state(subject, SUBCLASS, member)

    def deny(self, assertion: str) -> None:
        """For an owl:NegativePropertyAssertion."""
        parts = self._parts.get(assertion, {})
        names = "sourceIndividual", "assertionProperty", "targetIndividual"
        head, relation, tail = map(parts.get, names)
        self._add(head, relation, tail, true=False)

    def _restrict(self, subject: str, parts: dict[str, str], *, of_class: bool) -> None:
        relation, exactly = parts.get("onProperty"), parts.get("qualifiedCardinality")
        at_least = exactly or parts.get("minQualifiedCardinality", "0")
        filler = parts.get("someValuesFrom") or parts.get("hasValue")
        filler = filler or (parts.get("onClass") if at_least != "0" else None)
        if "0" in (exactly, parts.get("maxQualifiedCardinality")):
            self._add(subject, relation, parts.get("onClass"), true=False)
        elif filler is None:  # "only not B" denies, and any other "only" or "at most" says nothing
            only = self._parts.get(parts.get("allValuesFrom", ""), {})
            self._add(subject, relation, only.get("complementOf"), true=False)
        else:
            named = [c for c in self._conjuncts(filler) if not self.is_expression(c)]
            for tail in named or [filler]:
                if self._add(subject, relation, tail, true=True) and relation and of_class:
                    kind: Restriction = "hasValue" if "hasValue" in parts else "someValuesFrom"
                    self._ontology.declare_restriction(relation, kind)

    def _add(self, head: str | None, relation: str | None, tail: str | None, *, true: bool) -> bool:
        """Add a fact or a negative. Returns whether the three made one."""
        if not (head and relation and tail) or any(map(is_blank, (head, relation, tail))):
            self._ontology.left_out["restrictions that state no fact"] += 1
            return False
        if tail.startswith(SCHEMA):
            return False
        (self._ontology.facts if true else self._ontology.negatives).append((head, relation, tail))
        return True

    def _conjuncts(self, expression: str) -> Iterator[str]:
        """The expression, with intersections taken apart to any depth."""
        waiting, seen = [expression], {expression}
        for node in waiting:
            members = self._parts.get(node, {}).get("intersectionOf") if is_blank(node) else None
            if members is None:
                yield node
            else:
                new = [member for member in self._items(members) if member not in seen]
                seen.update(new)
                waiting += new

    def _items(self, cell: str) -> Iterator[str]:
        """Of an RDF list, which a broken file may close into a loop."""
        seen = set()
        while cell not in seen and "first" in (parts := self._parts.get(cell, {})):
            seen.add(cell)
            yield parts["first"]
            cell = parts.get("rest", "")
