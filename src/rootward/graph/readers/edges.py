"""What one source states: its facts in their order, and what it says about their ids."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rootward.graph.facts import Fact, Triples, renumber
from rootward.graph.graph import Restriction, SourceLanguage
from rootward.graph.read_report import ReadReport
from rootward.graph.roles import Role
from rootward.graph.text import TEXT, normalised
from rootward.graph.vocabulary import Vocabulary

if TYPE_CHECKING:
    from rootward.graph.readers.other_columns import OtherColumns

ONLY_RELATION = "related_to"
_PIECE_BYTES = 1 << 28  # text is numbered this much at a time, so that repeats do not pile up


def no_texts() -> pa.Array:
    return pa.array([], TEXT)


@dataclass
class Declarations:
    """What a source says besides its facts. The fields mean what they do in `Graph`."""

    # Each of these entities is in the graph, even if it has no facts. A relation needs a fact.
    entities: Vocabulary = field(default_factory=lambda: Vocabulary("entity", no_texts()))
    relations: Vocabulary = field(default_factory=lambda: Vocabulary("relation", no_texts()))
    roles: dict[str, Role] = field(default_factory=dict)
    language: SourceLanguage | None = None
    language_tag: str | None = None
    restrictions: dict[str, Restriction] = field(default_factory=dict)
    defining_facts: list[Fact] = field(default_factory=list)


@dataclass
class Edges:
    entities: pa.Array
    relations: pa.Array
    rows: Triples  # places in those two, with repeats and stated negatives
    reading: ReadReport
    negated: NDArray[np.bool_] | None = None  # for each row, where the source says true or false
    declared: Declarations = field(default_factory=Declarations)
    has_relation_column: bool = True  # without one, every row has the relation ONLY_RELATION
    other_columns: "OtherColumns | None" = None  # of a table of facts, where they were asked for

    @classmethod
    def from_batches(cls, batches: Iterable[Sequence[pa.Array]], reading: ReadReport) -> "Edges":
        """From (heads, relations, tails), some rows at a time. The ids are normalised."""
        pieces, waiting = [], [[no_texts()] * 3]
        size = 0
        for batch in batches:
            waiting.append([column.cast(TEXT) for column in batch])
            size += sum(column.nbytes for column in waiting[-1])
            if size > _PIECE_BYTES:
                pieces.append(cls._encode(waiting, reading))
                waiting, size = waiting[:1], 0
        pieces.append(cls._encode(waiting, reading))
        del waiting
        pa.default_memory_pool().release_unused()
        return join(pieces)

    @classmethod
    def from_facts(cls, facts: Sequence[Fact], reading: ReadReport) -> "Edges":
        columns = [pa.array([fact[i] for fact in facts], TEXT) for i in range(3)]
        return cls.from_batches([columns], reading)

    @classmethod
    def _encode(cls, batches: list[list[pa.Array]], reading: ReadReport) -> "Edges":
        heads, kinds, tails = zip(*batches, strict=True)
        (entities, ends), (relations, middle) = _number([*heads, *tails]), _number(kinds)
        rows = np.column_stack((ends[: len(middle)], middle, ends[len(middle) :]))
        return cls(entities, relations, rows, reading)

    @property
    def triples(self) -> Triples:
        """The rows that state a true fact."""
        return self.rows if self.negated is None else self.rows[~self.negated]

    @property
    def negatives(self) -> Triples:
        return self.rows[:0] if self.negated is None else self.rows[self.negated]

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        self.rows = self.rows[kept]
        self.negated = None if self.negated is None else self.negated[kept]
        self.other_columns = self.other_columns and self.other_columns.keep_rows(kept)

    def without_unused(self) -> "Edges":
        """Without the ids that only rows which were left out had."""
        entities, entity_places = in_order(self.entities, [self.rows[:, 0::2]])
        relations, relation_places = in_order(self.relations, [self.rows[:, 1]])
        rows = renumber(self.rows, entity_places, relation_places)
        return replace(self, entities=entities, relations=relations, rows=rows)

    def rows_with(self, entities: Any, relations: Any) -> NDArray[np.bool_]:
        """The rows that use an id of which these masks are true."""
        entities, relations, rows = np.asarray(entities), np.asarray(relations), self.rows
        if not (entities.any() or relations.any()):
            return np.zeros(len(rows), bool)
        found: NDArray[np.bool_] = (
            entities[rows[:, 0]] | relations[rows[:, 1]] | entities[rows[:, 2]]
        )
        return found


def _number(chunks: Sequence[pa.Array]) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct texts, and each text's place among them."""
    encoded = pa.chunked_array(chunks, TEXT).dictionary_encode()
    if not len(encoded):
        return no_texts(), np.empty(0, np.int32)
    distinct = encoded.chunks[-1].dictionary
    places = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    if (clean := normalised(distinct)).equals(distinct):
        return distinct, places
    distinct, merged = _number([clean])
    return distinct, merged[places]


def join(pieces: Sequence[Edges]) -> Edges:
    """The pieces' rows one after another, over one list of ids."""
    if len(pieces) == 1:
        return pieces[0]
    entities, entity_places = _number([piece.entities for piece in pieces])
    relations, relation_places = _number([piece.relations for piece in pieces])
    rows = []
    for piece in pieces:
        rows.append(renumber(piece.rows, entity_places, relation_places))
        entity_places = entity_places[len(piece.entities) :]
        relation_places = relation_places[len(piece.relations) :]
    joined = Edges(entities, relations, np.concatenate(rows), pieces[0].reading)
    if any(piece.negated is not None for piece in pieces):
        joined.negated = np.concatenate(
            [np.zeros(len(p.rows), bool) if p.negated is None else p.negated for p in pieces]
        )
    return joined


def in_order(ids: pa.Array, uses: list[NDArray[np.int32]]) -> tuple[pa.Array, NDArray[np.int32]]:
    """The ids in use, by their first use and then as text; and each old place's new one."""
    first_use = np.full(len(ids), len(uses), np.int8)
    for index, places in reversed(list(enumerate(uses))):
        first_use[places] = index
    order = pc.sort_indices(ids).to_numpy()
    order = order[np.argsort(first_use[order], kind="stable")][: (first_use < len(uses)).sum()]
    numbers = np.empty(len(ids), np.int32)
    numbers[order] = np.arange(len(order))
    return ids.take(order), numbers
