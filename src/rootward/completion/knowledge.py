"""What `suggest`, `audit` and `explain` work from: the known facts, and a scorer of any triple."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rootward.completion.confidence import Confidence, estimate_confidence
from rootward.completion.obvious import Obvious
from rootward.graph.facts import Triples
from rootward.graph.graph import SPLITS, no_triples
from rootward.models.base import Model
from rootward.progress import Reporter
from rootward.reranking.pointwise import FactScorer
from rootward.trained import Trained
from rootward.training.evidence import with_updated_evidence
from rootward.training.resources import using_threads
from rootward.training.second_stage import SecondStage

NOTHING_MEASURED = (
    "Nothing could be measured: too few facts can be held out to fit a ranker. The order is the "
    "embedding's alone, and there is no confidence."
)


class Knowledge:
    """A model with a ranker, and the facts that count as known."""

    def __init__(self, model: Trained, ranked: Trained) -> None:
        """`ranked` is `model` with a ranker, and with any decisions in its graph."""
        assert ranked.reranker
        self.model, self.ranked, self.graph = model, ranked, ranked.graph
        self.reranker = ranked.reranker
        self.accepted = no_triples()  # the facts that decisions call true

    @classmethod
    def of(cls, trained: Trained, reporter: Reporter) -> "Knowledge":
        """A model without a ranker fits one now. That changes neither its scores nor its folder."""
        if "knowledge" not in trained.cache:
            ranked = trained
            if trained.reranker is None:
                with using_threads(trained.settings.threads):
                    ranked = _with_reranker(trained, reporter)
            trained.cache["knowledge"] = cls(trained, ranked)
        knowledge: Knowledge = trained.cache["knowledge"]
        return knowledge

    def after(self, true: Triples, false: Triples) -> "Knowledge":
        """With a curator's decisions. The true facts become known, and the false ones negatives."""
        graph = self.graph
        if not len(true) + len(false):
            return self

        def without(facts: Triples, others: Triples) -> Triples:
            return facts[~graph.holds(facts, others)]

        parts: dict[str, Any] = {name: without(graph.split(name), false) for name in SPLITS}
        added = np.concatenate((without(graph.added, false), without(true, graph.triples)))
        negatives = np.concatenate((without(graph.negatives, true), false))
        graph = replace(graph, added=added, negatives=negatives, **parts)
        decided = Knowledge(self.model, replace(self.ranked, graph=graph))
        decided.accepted = np.concatenate((self.accepted, true))
        return decided

    @property
    def is_fitted(self) -> bool:
        """Whether the ranker learned from held-out facts. If not, it follows the embedding."""
        return bool(self.reranker.ranker.first.any())

    @cached_property
    def scorer(self) -> FactScorer:
        assert self.ranked.pipeline
        return FactScorer(self.ranked.pipeline, self.reranker.pointwise)

    @cached_property
    def obvious(self) -> Obvious:
        return Obvious(self.graph, self.graph.triples)

    @cached_property
    def confidence(self) -> Confidence:
        return estimate_confidence(self.graph, self.scorer, self.obvious)


def fresh_model(trained: Trained) -> Model:
    """The model's formula and settings, for a fold: on its device, and with a ranker's evidence."""
    evidence = trained.settings.evidence
    settings = trained.settings.changed(
        device=trained.embedding.device.type,
        evidence=evidence if evidence == "graph" else "words",
    )
    return type(trained.embedding.model)(settings)


def _with_reranker(trained: Trained, reporter: Reporter) -> Trained:
    """It is fitted on the graph as it was before any `extend`, which the measured weights know."""
    measured, model = trained.evaluation_embedding, fresh_model(trained)
    old = trained.graph.before_extending(measured.entities, measured.relations)
    stage = SecondStage(replace(trained, graph=old), reporter, model=model)
    ranked = replace(trained, reranker=stage.fit().reranker or stage.unfitted())
    return ranked if old is trained.graph else with_updated_evidence(ranked, old, reporter)
