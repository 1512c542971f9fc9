"""How a graph's source states facts, so that new facts can be written in the same way."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np

from rootward.errors import InputError
from rootward.graph import iris
from rootward.graph.facts import Fact
from rootward.graph.graph import Graph, SourceLanguage
from rootward.graph.iris import SUBCLASS, TYPE

# The key under which a table of facts has its graph's `SourceForm`, in `DataFrame.attrs`.
TABLE_ATTRIBUTE = "source_form"

_NOT_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\]')
_NUMBERED_CURIE = re.compile(r"[A-Za-z]+:\d+")
_HAS_PREFIX = re.compile(r"[A-Za-z][\w+.-]*:\S+")


@dataclass(frozen=True)
class SourceForm:
    """What it takes to write facts about some of a graph's entities. The default is a table."""

    language: SourceLanguage | None = None
    iris: dict[str, str] = field(default_factory=dict)  # where they do not follow from the ids
    restrictions: dict[str, str] = field(default_factory=dict)  # as in `Graph`
    individuals: list[str] = field(default_factory=list)  # the entities that are not classes

    @classmethod
    def of(cls, graph: Graph, entities: Any) -> "SourceForm":
        """For every relation, and for the entities with these numbers."""
        language, entities = graph.source_language, np.unique(entities)
        # A table that was saved as N-Triples reads back with the table's own ids.
        if language is None or (language == "rdf" and ":" not in graph.entities.ids[0]):
            return cls()
        stated: dict[str, str] = {}
        for vocabulary in (graph.relations, graph.entities.take(entities)):
            if vocabulary.iris is not None:
                pairs = zip(vocabulary.ids.to_pylist(), vocabulary.iris.to_pylist(), strict=True)
                stated |= {id_: iri for id_, iri in pairs if iri not in (None, iris.obo_iri(id_))}
        ids = graph.relations.ids.to_pylist()
        typing = [number for number, id_ in enumerate(ids) if stated.get(id_, id_) == TYPE]
        individuals = []
        if typing and language != "rdf":
            facts = graph.facts_about(entities)
            typed = np.intersect1d(facts[np.isin(facts[:, 1], typing), 0], entities)
            individuals = graph.entities.ids_of(typed)
        return cls(language, stated, dict(graph.restrictions), individuals)

    @classmethod
    def from_json(cls, text: str) -> "SourceForm":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def iri(self, id_: str) -> str:
        """The IRI of an id. Only a table's ids, which have none, go under `urn:rootward:`."""
        if self.language is None:
            return _iri_in_table(id_)
        if id_ in self.iris:
            iri = self.iris[id_]
        elif not (iris.is_iri(id_) or _HAS_PREFIX.fullmatch(id_)):
            raise InputError(
                f"{id_!r} is not an id of this ontology's kind, and Rootward invents none. "
                "Give the term its id."
            )
        elif iris.is_iri(id_) or not (self.language == "obo" or _NUMBERED_CURIE.fullmatch(id_)):
            iri = id_
        else:
            iri = iris.obo_iri(id_)
        return _NOT_IN_IRI.sub(lambda match: quote(match[0]), iri)

    def is_individual(self, id_: str) -> bool:
        return id_ in self._individuals

    @cached_property
    def _individuals(self) -> set[str]:
        return set(self.individuals)

    def restriction_of(self, fact: Fact) -> str | None:
        """`someValuesFrom` or `hasValue`; or None for a plain statement."""
        return None if self.is_individual(fact[0]) else self.restrictions.get(fact[1])

    def typed_by(self, facts: Iterable[Fact]) -> list[str]:
        """The heads that these facts make instances of a class."""
        return [head for head, relation, _ in facts if self.iri(relation) == TYPE]


def _iri_in_table(id_: str) -> str:
    if iris.is_iri(id_) and not _NOT_IN_IRI.search(id_):
        return id_
    if _NUMBERED_CURIE.fullmatch(id_):
        return iris.obo_iri(id_)
    return SUBCLASS if id_ == "is_a" else iris.OWN + quote(id_, "")
