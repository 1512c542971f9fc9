"""The result of a training run: the graph, the weights, and the record of what was measured."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from rootward.graph.facts import Triples
from rootward.graph.graph import Graph
from rootward.models.embedding import Embedding
from rootward.settings import Settings

if TYPE_CHECKING:
    from rootward.placement.placer import Placer
    from rootward.reranking.pipeline import Pipeline
    from rootward.reranking.reranker import Reranker


class TrainingRecord(BaseModel):
    """Metrics, timings and notes. Every field is a JSON value."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    valid: dict[str, Any] | None  # the metrics of `evaluate`, or None without that split
    test: dict[str, Any] | None
    epochs: int  # that the measured fit ran
    fresh_epochs: int  # that a fit from random weights should run, as for a fold
    steps: int
    seconds_per_epoch: float
    best_progress: float  # how far along the schedule validation was best, from 0 to 1
    losses: list[float]  # the mean of each epoch
    checks: list[dict[str, float]]  # the epoch, progress and mrr of each validation
    leakage: dict[str, dict[str, float]]  # of given splits: see `graph.leakage`
    notes: list[str]
    readings: list[str]
    source: str | None = None  # the name of the first file or object that was read
    placement: dict[str, Any] | None = None  # mrr, hits@k and terms, of held-out terms' parents
    seconds: float = 0.0
    resumed_from_step: int = 0
    identity: str | None = None  # the graph's digest; None once the model has been extended
    start_from: str | None = None  # the digest of the model that training started from
    # Only in a model as `tune` left it.
    trials: int | None = None
    chosen: dict[str, Any] | None = None

    def changed(self, **values: Any) -> Self:
        return type(self)(**dict(self) | values)

    def as_dict(self) -> dict[str, Any]:
        """A copy, as users and the manifest see it."""
        return self.model_dump(exclude={"trials", "chosen"} if self.trials is None else None)


def answering_facts(graph: Graph) -> Triples:
    """The facts that the answering model learns. Given validation and test splits stay out."""
    if graph.own_hold_out:
        return graph.triples
    return np.concatenate((graph.train, graph.added)) if len(graph.added) else graph.train


@dataclass
class Trained:
    graph: Graph
    embedding: Embedding  # the one that `predict` uses
    # Weights trained on `graph.train` alone. None unless the model was refitted or extended.
    hold_out: Embedding | None
    record: TrainingRecord
    reranker: "Reranker | None" = None
    placer: "Placer | None" = None  # it shares the ranker's text, if there is a ranker

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy leaves out what is cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def pipeline(self) -> "Pipeline | None":
        """The ranker over all facts that serve answers. None for a model without a ranker."""
        if self.reranker is None:
            return None
        facts, evidence = answering_facts(self.graph), self.reranker.evidence
        return self.reranker.pipeline(self.graph, facts, self.embedding, evidence)

    @cached_property
    def evaluation_pipeline(self) -> "Pipeline | None":
        """The same ranker, with `graph.train` alone as its evidence."""
        if self.reranker is None or self.hold_out is None:
            return self.pipeline
        graph = self.graph.before_extending(self.hold_out.entities, self.hold_out.relations)
        evidence = self.reranker.evaluation_evidence
        return self.reranker.pipeline(graph, graph.train, self.hold_out, evidence)

    @cached_property
    def cache(self) -> dict[str, Any]:
        """What commands fit when they first need it. It is never saved or copied."""
        return {}

    @property
    def settings(self) -> Settings:
        return self.embedding.model.settings

    @property
    def evaluation_embedding(self) -> Embedding:
        return self.hold_out or self.embedding

    @cached_property
    def has_own_vector(self) -> NDArray[np.bool_]:
        """For each entity, whether `embedding` has trained it. The others share the stand-in."""
        own = self.graph.entity_mask(answering_facts(self.graph))
        if not own.all():  # in format 1, an entity that `extend` gave facts kept the stand-in
            table = self.embedding.tables["entity"]
            own &= (table != table[int(own.argmin())]).any(1).cpu().numpy()
        return own

    def to(self, device: torch.device) -> "Trained":
        hold_out = self.hold_out and self.hold_out.to(device)
        return replace(self, embedding=self.embedding.to(device), hold_out=hold_out)

    def gathered(self) -> "Trained":
        """With the shards of a sharded run brought together in the main process."""
        hold_out = self.hold_out and self.hold_out.gathered()
        return replace(self, embedding=self.embedding.gathered(), hold_out=hold_out)
