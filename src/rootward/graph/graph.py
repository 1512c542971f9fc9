"""A knowledge graph in memory."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rootward.graph.facts import FactIndex, Triples, both_directions, directed_as
from rootward.graph.reading import Reading
from rootward.graph.vocabulary import Vocabulary
from rootward.progress import count

SPLITS = ("train", "valid", "test")


def no_triples() -> Triples:
    return np.empty((0, 3), np.int32)


@dataclass(frozen=True, repr=False, eq=False)
class Graph:
    """Numbered facts, each split sorted and without repeats. An unsplit graph is all `train`.

    Ids are numbered in text order: those of `train` first, then those that `valid` adds, then the
    rest. So neither the order of a file's rows nor the test split changes what training sees.
    """

    entities: Vocabulary
    relations: Vocabulary
    train: Triples
    valid: Triples = field(default_factory=no_triples)
    test: Triples = field(default_factory=no_triples)
    readings: tuple[Reading, ...] = ()

    def __repr__(self) -> str:
        return f"<Graph: {self.describe()}>"

    def describe(self) -> str:
        splits = ", ".join(f"{len(self.split(name)):,} {name}" for name in SPLITS)
        facts = sum(len(self.split(name)) for name in SPLITS)
        numbers = len(self.entities), len(self.relations), facts
        sizes = ", ".join(map(count, numbers, ("entity", "relation", "fact")))
        return f"{sizes} ({splits})" if self.is_split else sizes

    @property
    def is_split(self) -> bool:
        return bool(len(self.valid) or len(self.test))

    def split(self, name: str) -> Triples:
        return {"train": self.train, "valid": self.valid, "test": self.test}[name]

    @property
    def triples(self) -> Triples:
        """The facts of all splits."""
        return np.concatenate((self.train, self.valid, self.test)) if self.is_split else self.train

    def index(self, triples: Triples) -> FactIndex:
        return FactIndex(both_directions(triples), len(self.entities), len(self.relations))

    def answers_to(self, directed: Triples, *sources: Triples) -> FactIndex:
        """An index that is complete for these queries, and so is quick to make for a few.

        Its facts are those of all splits, unless `sources` are given.
        """
        asked = np.zeros(len(self.entities), bool)
        asked[directed[:, 0]] = True
        parts = sources or (self.train, self.valid, self.test)
        return self.index(np.concatenate([p[asked[p[:, 0]] | asked[p[:, 2]]] for p in parts]))

    def holds(self, facts: Triples, *sources: Triples) -> NDArray[np.bool_]:
        """Whether each fact is in some split, or in the given sources."""
        directed = directed_as(facts, 0)
        return self.answers_to(directed, *sources).contains(directed)

    @cached_property
    def has_loops(self) -> NDArray[np.bool_]:
        """For each relation, whether any fact leads from an entity to itself."""
        looped = [facts[facts[:, 0] == facts[:, 2], 1] for facts in map(self.split, SPLITS)]
        return np.isin(np.arange(len(self.relations)), np.concatenate(looped))

    @cached_property
    def fingerprint(self) -> str:
        """Of the training facts alone, whatever their file's name, format or order."""
        return hashlib.sha256(np.ascontiguousarray(self.train, "<i4").data).hexdigest()[:16]


def extent(triples: Triples) -> tuple[int, int]:
    """How many entities and relations it takes to number these facts."""
    head, relation, tail = (int(column.max()) for column in triples.T)
    return max(head, tail) + 1, relation + 1
