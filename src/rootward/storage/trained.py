"""Everything that a training run leaves."""

from dataclasses import dataclass
from typing import Any

from rootward.graph.graph import Graph
from rootward.models.embedding import Embedding
from rootward.settings import Settings


@dataclass
class Trained:
    graph: Graph
    embedding: Embedding  # the one that answers
    # The one that has seen no held-out fact, where that is another.
    hold_out: Embedding | None
    # Metrics, timings and notes, as JSON values. docs/model-folder.md lists the keys.
    record: dict[str, Any]

    @property
    def settings(self) -> Settings:
        return self.embedding.model.settings

    @property
    def judged(self) -> Embedding:
        return self.hold_out or self.embedding
