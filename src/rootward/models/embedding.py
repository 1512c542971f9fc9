"""A model with its weights: the one route from ids to scores."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor

from rootward.graph.directed import HEADS, TAILS, direct, directed_count, relation_of, side_of
from rootward.graph.facts import Integers, Triples
from rootward.kernels import for_device, reference
from rootward.kernels.comparisons import Candidates, Query
from rootward.kernels.eager import EagerScorer
from rootward.kernels.interface import Formula, Kernels, Known, Lookup, Scorer
from rootward.kernels.tracing import Obstacle, find_obstacle, on_symbols
from rootward.models.base import Kind, Model, Rows, predicts_relations

QUERY_TILE = 1024
_DRAWN_ROWS = 1 << 14  # initial weights are drawn this many rows at a time


def columns_of(model: Model) -> dict[Kind, dict[str, slice]]:
    """Each parameter's columns. Those of one kind share a table, and the entities' is first."""
    columns: dict[Kind, dict[str, slice]] = {"entity": {}}
    for name, parameter in model.parameters().items():
        start = _width(columns.setdefault(parameter.per, {}))
        columns[parameter.per][name] = slice(start, start + parameter.width)
    return columns


def _width(columns: dict[str, slice]) -> int:
    return max((span.stop for span in columns.values()), default=0)


def new_table(shape: tuple[int, ...], device: torch.device | None = None) -> Tensor:
    """Zeros, allocated by NumPy: on Linux it uses huge pages, which speed up random access."""
    if device and device.type != "cpu":
        return torch.zeros(shape, device=device)
    return torch.from_numpy(np.zeros(shape, np.float32))


def table_shapes(model: Model, entities: int, relations: int) -> dict[Kind, tuple[int, int]]:
    rows = {
        "entity": entities,
        "relation": relations,
        "direction": directed_count(relations),
        "model": 1,
    }
    return {kind: (rows[kind], _width(columns)) for kind, columns in columns_of(model).items()}


def table_rows(entities: Integers, relations: Integers) -> dict[Kind, Integers]:
    """The rows that these ids have in each kind of table. An id of −1 gives negative rows."""
    return {
        "entity": entities,
        "relation": relations,
        "direction": direct(relations[:, None], np.array([TAILS, HEADS])).ravel(),
        "model": np.zeros(1, np.int64),
    }


@dataclass
class Embedding:
    model: Model
    tables: dict[Kind, Tensor]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy leaves out the cached kernels, which are built again on first use."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def initial(
        cls,
        model: Model,
        entities: int,
        relations: int,
        generator: Generator,
        own: range | None = None,
    ) -> "Embedding":
        """Random weights. With `own`, only those entities' rows of the same whole table."""
        own = range(entities) if own is None else own
        shapes = table_shapes(model, len(own), relations)
        embedding = cls(model, {kind: new_table(shape) for kind, shape in shapes.items()})
        for name, parameter in model.parameters().items():
            weights, is_entity = embedding.weights[name], parameter.per == "entity"
            rows, kept = (entities, own) if is_entity else (len(weights), range(len(weights)))
            for top in range(0, rows, _DRAWN_ROWS):
                drawn = torch.empty(min(_DRAWN_ROWS, rows - top), parameter.width)
                first = bisect_left(kept, top)
                skipped = kept.start + first * kept.step - top
                values = parameter.initialise(drawn, generator)[skipped :: kept.step]
                weights[first : first + len(values)] = values
        return embedding

    @cached_property
    def columns(self) -> dict[Kind, dict[str, slice]]:
        return columns_of(self.model)

    @property
    def weights(self) -> Rows:
        """Each parameter's view of its table."""
        return {
            name: view
            for kind, table in self.tables.items()
            for name, view in self._named(kind, table).items()
        }

    @property
    def device(self) -> torch.device:
        return self.tables["entity"].device

    @cached_property
    def kernels(self) -> Kernels:
        return for_device(self.device)

    def to(self, device: torch.device) -> "Embedding":
        return Embedding(self.model, {kind: t.to(device) for kind, t in self.tables.items()})

    def resized(self, entities: int, relations: int) -> "Embedding":
        """With each table cut to size, or padded with copies of its last entity or relation."""
        tables = {}
        for kind, (rows, _) in table_shapes(self.model, entities, relations).items():
            table, last = self.tables[kind], directed_count(1) if kind == "direction" else 1
            copies = table[-last:].repeat(max(0, rows - len(table)) // last, 1)
            tables[kind] = torch.cat((table, copies)) if len(copies) else table[:rows]
        return Embedding(self.model, tables)

    @property
    def entities(self) -> int:
        return len(self.tables["entity"])

    @property
    def relations(self) -> int:
        return (
            len(self.tables["relation"])
            if "relation" in self.tables
            else len(self.tables["direction"]) // directed_count(1)
        )

    def knows(self, facts: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Whether it has a row for each fact's head, relation and tail."""
        return np.asarray((facts < (self.entities, self.relations, self.entities)).all(1))

    # A sharded embedding overrides the next five. Here, one process holds every entity.

    @property
    def local_entities(self) -> Integers | None:
        """The entities whose rows this process holds, in rising order. None means all of them."""
        return None

    def local_rows(self, entities: Integers) -> Integers:
        """Each entity's row in this process's table, or −1."""
        return entities

    def for_facts(self, directed: Triples) -> tuple["Embedding", Triples]:
        """An embedding that can score these facts here, and the facts in its numbering."""
        return self, directed

    def sum_over_shards(self, tensor: Tensor) -> Tensor:
        return tensor

    def gathered(self) -> "Embedding":
        """The whole embedding, in one process."""
        return self

    def ids(self, array: NDArray[np.integer]) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=torch.int64, device=self.device)

    def known(
        self, answers: NDArray[np.int32], start: NDArray[np.integer], stop: NDArray[np.integer]
    ) -> Known:
        return Known(torch.as_tensor(answers, device=self.device), self.ids(start), self.ids(stop))

    def lookups(self, anchors: Tensor, relations: Tensor) -> list[Lookup]:
        """The rows of each table for these anchors and directed relations, and then `for_heads`."""
        ids = {"entity": anchors, "direction": relations}
        if "relation" in self.tables:
            ids["relation"] = relation_of(relations)
        if "model" in self.tables:
            ids["model"] = torch.zeros_like(anchors)
        lookups = [Lookup(self.tables[kind], ids[kind]) for kind in self.columns]
        if "relation" in self.tables:
            lookups.append(Lookup(self._zero_and_one, side_of(relations)))
        return lookups

    @cached_property
    def _zero_and_one(self) -> Tensor:
        return self.tables["entity"].new_tensor([[0], [1]])

    def _named(self, kind: Kind, rows: Tensor) -> Rows:
        return {name: rows[..., span] for name, span in self.columns[kind].items()}

    def _anchor_and_relation(self, rows: Sequence[Tensor]) -> tuple[Rows, Rows]:
        anchor, *others = map(self._named, self.columns, rows)
        relation = {name: view for named in others for name, view in named.items()}
        return anchor, relation | ({"for_heads": rows[-1]} if "relation" in self.tables else {})

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """What keeps the formula from being traced. PyTorch then computes the queries."""
        return find_obstacle(self.formula)

    @cached_property
    def scorer(self) -> Scorer:
        return self._scorer_of(self.formula, self.obstacle)

    @cached_property
    def relation_scorer(self) -> Scorer:
        """Scores directed relations. Its lookups are those, the anchors and the answers."""
        model = self.model
        assert predicts_relations(model)

        def query(rows: Sequence[Tensor]) -> Query:
            return model.relation_query(*(self._named("entity", row) for row in rows[1:]))

        widths = tuple(_width(self.columns[kind]) for kind in ("direction", "entity", "entity"))
        formula = Formula(widths, query, lambda row: Candidates((row,)))
        return self._scorer_of(formula, find_obstacle(formula))

    def _scorer_of(self, formula: Formula, obstacle: Obstacle | None) -> Scorer:
        if self.kernels.scorer is reference.scorer:
            return reference.scorer(formula)
        if obstacle:
            return EagerScorer(formula, self.kernels)
        return self.kernels.scorer(on_symbols(formula))

    @property
    def formula(self) -> Formula:
        model, strength = self.model, self.model.settings.regularisation

        def query(rows: Sequence[Tensor]) -> Query:
            return model.query(*self._anchor_and_relation(rows))

        def penalty(rows: Sequence[Tensor], answer: Tensor) -> Tensor:
            named = *self._anchor_and_relation(rows), self._named("entity", answer)
            return strength * model.penalty(*named)

        widths = [_width(columns) for columns in self.columns.values()]
        return Formula(
            widths=(*widths, 1) if "relation" in self.tables else tuple(widths),
            query=query,
            candidates=lambda rows: model.candidates(self._named("entity", rows)),
            penalty=penalty if strength else None,
        )

    def score(self, directed: NDArray[np.integer]) -> Tensor:
        """The score of each (anchor, directed relation, answer), bit-equal to `score_all`'s."""
        anchors, relations, answers = self.ids(directed.T)
        scores = torch.empty(len(anchors), device=self.device)
        for start in range(0, len(anchors), self._entity_tile):
            part = slice(start, start + self._entity_tile)
            block = torch.arange(len(answers[part]), device=self.device)[:, None]
            lookups = self.lookups(anchors[part], relations[part])
            scores[part] = self.scorer.score(lookups, answers[part], block)[:, 0]
        return scores

    def score_all(
        self, queries: NDArray[np.integer], candidates: Tensor
    ) -> Iterator[tuple[int, Tensor]]:
        """Scores of every query against every candidate, as pairs of (first column, tile)."""
        lookups = self.lookups(*self.ids(queries.T[:2]))
        step = max(1, min(self.kernels.TILE_SCORES // len(queries), self._entity_tile))
        for first in range(0, len(candidates), step):
            some = candidates[first : first + step]
            block = torch.arange(len(some), device=self.device)[None]
            yield first, self.scorer.score(lookups, some, block)

    @property
    def _entity_tile(self) -> int:
        """The most candidates in a tile. Their rows may take twice the memory of its scores."""
        return max(1, 2 * self.kernels.TILE_SCORES // self.tables["entity"].shape[1])
