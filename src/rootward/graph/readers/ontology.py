"""An ontology's statements, collected one at a time by the reader of its format."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from rootward.graph.facts import Fact
from rootward.graph.graph import Restriction
from rootward.graph.read_report import ReadReport
from rootward.graph.readers.edges import Declarations, Edges
from rootward.graph.roles import Role
from rootward.graph.text import TEXT, TEXT_LIST, nfc, normalised
from rootward.graph.vocabulary import COLUMNS, Vocabulary


class Ontology:
    """Readers give it ids in Unicode's composed form, so that two spellings are one term."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self.negatives: list[Fact] = []
        self.left_out = Counter[str]()  # statements, by reason
        self.terms: set[str] = set()  # declared entities, which need have no facts
        self.obsolete: set[str] = set()
        self.replacements: dict[str, list[str]] = defaultdict(list)
        self.declared = Declarations()
        # Each column of a Vocabulary, by id. Entities and relations share these.
        self.text: dict[str, dict[str, Any]] = {name: {} for name in COLUMNS}

    def describe(self, id_: str, column: str, text: str | None) -> None:
        """Add to an id's synonyms, types or former ids; or set a column that has no value yet."""
        if not text or not (text := nfc(text.strip())):
            return
        if COLUMNS[column] != TEXT_LIST:
            self.text[column].setdefault(id_, text)
        elif text not in (texts := self.text[column].setdefault(id_, [])):
            texts.append(text)

    def declare(self, relation: str, **role: Any) -> None:
        roles = self.declared.roles
        roles[relation] = replace(roles.get(relation, Role()), **role)

    def declare_inverses(self, first: str, second: str) -> None:
        self.declare(first, inverse=second)
        self.declare(second, inverse=first)

    def declare_restriction(self, relation: str, kind: Restriction = "someValuesFrom") -> None:
        """That the relation's facts are restrictions on a class, which its subclasses inherit."""
        if relation not in self.declared.restrictions:
            self.declared.restrictions[relation] = kind
            self.declare(relation, inherited=True)

    def edges(self, where: str, how: str, unit: str) -> Edges:
        """The statements, less those about obsolete terms, with an account of them all."""
        facts, negatives = (
            [fact for fact in stated if self.obsolete.isdisjoint(fact)]
            for stated in (self.facts, self.negatives)
        )
        dropped = len(self.facts) + len(self.negatives) - len(facts) - len(negatives)
        left_out = self.left_out + Counter(obsolete=dropped)
        rows = len(facts) + len(negatives) + left_out.total()
        reading = ReadReport(where, how, unit, rows, left_out=dict(left_out))
        edges = Edges.from_facts(facts + negatives, reading)
        if negatives:
            edges.negated = np.arange(len(edges.rows)) >= len(facts)
        entities = (self.terms - self.obsolete).union(*(fact[::2] for fact in facts + negatives))
        obsolete = {id_: self.replacements.get(id_, []) for id_ in sorted(self.obsolete)}
        edges.declared = replace(
            self.declared,
            entities=replace(self._vocabulary("entity", list(entities)), obsolete=obsolete),
            relations=self._vocabulary("relation", edges.relations.to_pylist()),
        )
        return edges

    def _vocabulary(self, kind: Any, ids: list[str]) -> Vocabulary:
        columns: dict[str, Any] = {
            name: pa.array([values.get(id_) for id_ in ids], COLUMNS[name])
            for name, values in self.text.items()
            if values
        }
        return Vocabulary(kind, normalised(pa.array(ids, TEXT)), **columns)
