"""Evidence from a sentence encoder's vectors of the entities' text."""

from functools import lru_cache
from importlib.util import find_spec

import numpy as np
import torch

from rootward.errors import SettingsError
from rootward.evidence import tokens
from rootward.evidence.arrays import Array, Candidates, Features, Queries
from rootward.evidence.scores import as_candidates
from rootward.evidence.similarity import (
    ANALOGIES,
    Vectors,
    analogies,
    answers_of_similar,
    describe_peers,
)
from rootward.evidence.source import Context, Evidence, Source
from rootward.graph.facts import FactIndex
from rootward.graph.vocabulary import Vocabulary
from rootward.models.classic import DistMult
from rootward.models.embedding import Embedding
from rootward.models.retrieval import best_answers
from rootward.progress import Advance, unwatched
from rootward.settings import Settings

_MOST_TOKENS = 64
_TEXTS_AT_ONCE = 512
# Proposals: the nearest entities, and the commonest answers of that many voters.
_NEAREST, _BY_VOTES, _VOTERS = 32, 16, 48
_LEAST_COSINE = 0.3  # that is given as a reason


class SentenceEncoder:
    """A sentence-transformers model, by its name on the Hugging Face hub or by its folder."""

    def __init__(self, name: str) -> None:
        if not find_spec("sentence_transformers"):
            raise SettingsError(
                "An encoder needs sentence-transformers. Install it with: "
                "pip install sentence-transformers"
            )
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._model = SentenceTransformer(name, device="cpu")
        except (OSError, ValueError) as error:
            raise SettingsError(
                f"Cannot load the encoder {name!r}: {str(error).splitlines()[0]} Give a model's "
                "folder or its name on the hub, such as sentence-transformers/all-MiniLM-L6-v2."
            ) from None
        self._model.max_seq_length = min(self._model.max_seq_length or _MOST_TOKENS, _MOST_TOKENS)

    def __call__(
        self, entities: Vocabulary, advance: Advance = unwatched, device: str = "cpu"
    ) -> Array:
        """A vector of length 1 for each entity."""
        texts = texts_to_encode(entities)
        # Texts of like length share a batch, which then has little padding.
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        sizes, parts = np.cumsum([len(text[: 5 * _MOST_TOKENS]) + 1 for text in distinct]), []
        for start in range(0, len(distinct), _TEXTS_AT_ONCE):
            some = distinct[start : start + _TEXTS_AT_ONCE]
            parts.append(
                self._model.encode(
                    some, device=device, normalize_embeddings=True, show_progress_bar=False
                )
            )
            advance(sizes[start + len(some) - 1] / sizes[-1], "")
        place = {text: number for number, text in enumerate(distinct)}
        return np.concatenate(parts, dtype=np.float32)[[place[text] for text in texts]]


load_encoder = lru_cache(1)(SentenceEncoder)


def texts_to_encode(entities: Vocabulary) -> list[str]:
    """Each entity's "name: definition"."""
    names: list[str] = tokens.names_of(entities).to_pylist()
    if entities.definitions is None:
        return names
    pairs = zip(names, entities.definitions.to_pylist(), strict=True)
    return [f"{name}: {definition}" if definition else name for name, definition in pairs]


class Meanings(Source):
    name, features = "encoder", ANALOGIES

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        graph, vectors = self.graph, context.evidence.encoded
        assert vectors is not None
        self._vectors = Vectors.of(vectors)
        # DistMult with relations of ones is the inner product, so the embedding's kernels serve.
        width, table = vectors.shape[1], torch.from_numpy(self._vectors.dense)
        ones = torch.ones(2 * len(graph.relations), width)
        model = DistMult(Settings(model="distmult", dim=width))
        self._products = Embedding(model, {"entity": table, "direction": ones})

    @classmethod
    def is_available(cls, evidence: Evidence) -> bool:
        return evidence.encoded is not None

    def propose(self, queries: Queries, excluded: FactIndex) -> Candidates:
        nearest = best_answers(self._products, queries, self.breadth * _VOTERS, None)
        similar = as_candidates(nearest), np.maximum(nearest.scores, 0)
        votes = answers_of_similar(self.links, queries, similar, excluded, _BY_VOTES)
        return np.hstack((similar[0][:, : self.breadth * _NEAREST], votes))

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        return analogies(self._vectors, self.links, queries, candidates)

    def explain(self, queries: Queries, candidates: Candidates) -> list[list[str | None]]:
        reasons = describe_peers(self.graph, self._vectors, self.links, queries, candidates)
        similarities = self.measure(queries, candidates)
        own, peer = similarities[..., 0], similarities[..., 1]
        for row, column in np.argwhere(own >= peer):
            cosine = own[row, column]
            is_close = cosine > _LEAST_COSINE
            reasons[row][column] = f"close in meaning (cosine {cosine:.2f})" if is_close else None
        return reasons
