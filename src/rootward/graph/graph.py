"""A knowledge graph in memory."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rootward.graph.directed import TAILS
from rootward.graph.facts import Fact, FactIndex, Triples, both_directions, directed_as
from rootward.graph.read_report import ReadReport
from rootward.graph.roles import Role
from rootward.graph.vocabulary import Vocabulary
from rootward.progress import count

SPLITS = ("train", "valid", "test")
SourceLanguage = Literal["obo", "owl", "rdf"]  # "rdf" is SKOS or plain RDF
Restriction = Literal["someValuesFrom", "hasValue"]


def no_triples() -> Triples:
    return np.empty((0, 3), np.int32)


@dataclass(frozen=True, repr=False, eq=False)
class Graph:
    """Numbered facts, each split sorted and without repeats. An unsplit graph is all `train`.

    Ids are numbered in text order: those of `train` first, then those that `valid` adds, then
    those that `test` adds, and last those that have no facts. So neither the order of a file's rows
    nor the test split changes what training sees.

    Attributes:
        entities: Their `ids`, a sequence of strings in the order of their numbers, and their text.
            `find(text)` gives the number of an id or a name.
        relations: The same, for the relations.
        train: An array (facts, 3) of the numbers of each head, relation and tail.
        valid: The same for the validation facts.
        test: The same for the test facts.
        added: The same for facts that serve answers and never evaluation, such as those of
            `extend`.
        negatives: The same for facts that the source says are false.
        readings: For each source, what was read and what was left out.
    """

    entities: Vocabulary
    relations: Vocabulary
    train: Triples
    valid: Triples = field(default_factory=no_triples)
    test: Triples = field(default_factory=no_triples)
    readings: tuple[ReadReport, ...] = ()
    negatives: Triples = field(default_factory=no_triples)
    added: Triples = field(default_factory=no_triples)
    declared_roles: Mapping[str, Role] = field(default_factory=dict)  # by the source, by id
    given_roles: Mapping[str, Role] = field(default_factory=dict)  # by the user, by id
    # Format 1's hold-outs may hold implied facts. They keep the filter that they were measured by.
    format_1_hold_out: bool = False
    own_hold_out: bool = False  # whether Rootward made the splits, and not the user
    # How the source states its facts, so that changes can be written alike. None is a table.
    source_language: SourceLanguage | None = None
    language_tag: str | None = None  # that most of its names have in RDF, such as "en"
    # The relations that it states through OWL restrictions, by id, and not as plain statements.
    restrictions: Mapping[str, Restriction] = field(default_factory=dict)
    # The facts that are part of a logical definition (OBO's `intersection_of`), by id.
    defining_facts: tuple[Fact, ...] = ()

    def __repr__(self) -> str:
        return f"<Graph: {self.describe()}>"

    def describe(self) -> str:
        """Say how large the graph is.

        Returns:
            One line, with the numbers of entities, relations and facts.
        """
        splits = ", ".join(f"{len(self.split(name)):,} {name}" for name in SPLITS)
        facts = sum(map(len, self._parts))
        numbers = len(self.entities), len(self.relations), facts
        sizes = ", ".join(map(count, numbers, ("entity", "relation", "fact")))
        return f"{sizes} ({splits})" if self.is_split else sizes

    @property
    def is_split(self) -> bool:
        """Whether it has validation or test facts."""
        return bool(len(self.valid) or len(self.test))

    @property
    def has_given_splits(self) -> bool:
        """Whether the user made its splits, and not Rootward."""
        return self.is_split and not self.own_hold_out

    def entity_mask(self, facts: Triples) -> NDArray[np.bool_]:
        """For each entity, whether it is the head or the tail of one of these facts."""
        mask = np.zeros(len(self.entities), bool)
        mask[facts[:, ::2]] = True
        return mask

    def split(self, name: str) -> Triples:
        """One split's facts.

        Args:
            name: `train`, `valid` or `test`.

        Returns:
            The attribute of that name.
        """
        return {"train": self.train, "valid": self.valid, "test": self.test}[name]

    @property
    def triples(self) -> Triples:
        """Every known fact: those of all splits, and those added later."""
        parts = self._parts
        return np.concatenate(parts) if any(map(len, parts[1:])) else self.train

    @property
    def _parts(self) -> tuple[Triples, ...]:
        return self.train, self.valid, self.test, self.added

    def index(self, triples: Triples) -> FactIndex:
        return self.directed_index(both_directions(triples))

    def directed_index(self, directed: Triples) -> FactIndex:
        return FactIndex(directed, len(self.entities), len(self.relations))

    def before_extending(self, entities: int, relations: int) -> "Graph":
        """The graph with only its first `entities` and `relations`, as it was before `extend`."""
        if (entities, relations) == (len(self.entities), len(self.relations)):
            return self
        sizes = entities, relations, entities
        return replace(
            self,
            entities=self.entities.take(range(entities)),
            relations=self.relations.take(range(relations)),
            negatives=self.negatives[(self.negatives < sizes).all(1)],
            added=self.added[(self.added < sizes).all(1)],
        )

    def answers_to(self, directed: Triples, *sources: Triples) -> FactIndex:
        """An index of the facts about these queries' anchors, which is quick to build for a few.

        They are taken from all known facts, unless `sources` are given.
        """
        return self.index(self.facts_about(directed[:, 0], *sources))

    def facts_about(self, entities: NDArray[np.integer], *sources: Triples) -> Triples:
        """The known facts, or those of `sources`, with one of these entities at either end."""
        asked = np.zeros(len(self.entities), bool)
        asked[entities] = True
        parts = sources or self._parts
        return np.concatenate(
            [p.compress(asked.take(p[:, 0]) | asked.take(p[:, 2]), 0) for p in parts]
        )

    def holds(self, facts: Triples, *sources: Triples) -> NDArray[np.bool_]:
        """Whether each fact is known, or is in the given sources."""
        directed = directed_as(facts, TAILS)
        return self.answers_to(directed, *sources).contains(directed)

    @cached_property
    def has_loops(self) -> NDArray[np.bool_]:
        """For each relation, whether any fact leads from an entity to itself."""
        looped = [facts[facts[:, 0] == facts[:, 2], 1] for facts in self._parts]
        return np.isin(np.arange(len(self.relations)), np.concatenate(looped))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the training facts alone, whatever their file's name, format or order."""
        return hashlib.sha256(np.ascontiguousarray(self.train, "<i4").data).hexdigest()[:16]


def extent(triples: Triples) -> tuple[int, int]:
    """How many entities and relations it takes to number these facts."""
    head, relation, tail = (int(column.max()) for column in triples.T)
    return max(head, tail) + 1, relation + 1
