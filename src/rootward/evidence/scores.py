"""Evidence from the embedding: its scores in both directions, and how alike its vectors are."""

from functools import cached_property

import numpy as np
import torch

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.rules import is_sparse
from rootward.evidence.similarity import ANALOGIES, Vectors, analogies, describe_peers
from rootward.evidence.source import Context, Source
from rootward.graph.directed import reverse
from rootward.graph.facts import FactIndex
from rootward.models.retrieval import Answers, best_answers

_MOST_DIMENSIONS = 128  # longer vectors are projected at random, which keeps their angles


class EmbeddingScores(Source):
    name = "embedding"
    features = ("score", "score from the other end", *ANALOGIES)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._embedding = context.embedding
        # In a dense graph, fewer answers are found by paths.
        self._proposals = self.breadth * (48 if is_sparse(self.links) else 80)

    @cached_property
    def _vectors(self) -> Vectors:
        embedding = self._embedding
        vectors = torch.cat(embedding.model.candidates(embedding.weights).vectors, 1).cpu()
        if (width := vectors.shape[1]) > _MOST_DIMENSIONS:
            generator = torch.Generator().manual_seed(0)
            vectors = vectors @ torch.randn(width, _MOST_DIMENSIONS, generator=generator)
        vectors -= vectors.mean(0)
        return Vectors.of(torch.nn.functional.normalize(vectors, out=vectors).numpy())

    def propose(self, queries: Queries, excluded: FactIndex) -> Candidates:
        return as_candidates(best_answers(self._embedding, queries, self._proposals, excluded))

    def score(self, queries: Queries, candidates: Candidates) -> Array:
        """(Q, K). An empty place gets the score of entity 0."""
        embedding = self._embedding
        distinct, places = np.unique(np.maximum(candidates, 0), return_inverse=True)
        lookups, block = embedding.lookups(*embedding.ids(queries.T)), embedding.ids(places)
        return embedding.scorer.score(lookups, embedding.ids(distinct), block).cpu().numpy()

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        values = np.zeros((*candidates.shape, len(self.features)), np.float32)
        values[..., 0] = self.score(queries, candidates)
        rows, columns = np.nonzero(candidates != NONE)
        back = candidates[rows, columns], reverse(queries[rows, 1]), queries[rows, 0]
        values[rows, columns, 1] = self._embedding.score(np.column_stack(back)).cpu().numpy()
        values[..., 2:] = analogies(self._vectors, self.links, queries, candidates)
        return values

    def explain(self, queries: Queries, candidates: Candidates) -> list[list[str | None]]:
        return describe_peers(self.graph, self._vectors, self.links, queries, candidates)


def as_candidates(answers: Answers) -> Candidates:
    return np.where(answers.scores > -np.inf, answers.entities, NONE).astype(np.int32)
