"""Fitting a reranker on facts that its evidence has not seen: the validation split, and folds."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from rootward.evaluation.protocol import filtered_answers, sample
from rootward.evaluation.recorded import most_recorded
from rootward.evaluation.shortlists import Retrieved, retrieve
from rootward.evidence.arrays import Array
from rootward.evidence.source import Evidence
from rootward.graph.directed import directed_count
from rootward.graph.facts import FactIndex, Triples, both_directions
from rootward.graph.graph import Graph, no_triples
from rootward.graph.splitting import Fold, folds
from rootward.models.base import Model
from rootward.models.embedding import Embedding
from rootward.progress import Advance, Reporter
from rootward.reranking.examples import Labelled, count_listed, fit_scaling, make_examples
from rootward.reranking.learning import Schedule, cross_fitted_gain, fit_ranker
from rootward.reranking.network import Ranker, Scaling
from rootward.reranking.pointwise import Pointwise
from rootward.reranking.pointwise_learning import HoldOut, fit_pointwise
from rootward.reranking.reranker import Reranker
from rootward.reranking.retriever import Retriever, Shortlists
from rootward.settings import Settings
from rootward.trained import Trained, TrainingRecord, answering_facts
from rootward.training.evidence import text_evidence, with_rules
from rootward.training.fitting import fit_embedding, shape_of
from rootward.training.resources import TimeLimits

_ENOUGH_FACTS, _WANTED_FACTS = 1500, 3000  # with under 1,500 in `valid`, folds make up 3,000
_MOST_FACTS = 10_000
_FEWEST_ANSWERS = 150  # on the shortlists
_MOST_FOLDS = 4
_MOST_TO_REFIT = 500_000  # facts; past this, relations that `valid` lacks are not worth a fold
_FEWEST_PARTS, _MOST_PARTS = 6, 1000  # that `train` is dealt into; each fold holds out one
_WIDEST_SCORE = 32  # an unfitted ranker divides the embedding's scores by this, so none is clipped
_TOO_FEW = "Too few facts can be held out to fit a ranker, so the embedding answers alone."
_NO_GAIN = "A ranker did no better on held-out facts, so the embedding answers alone."


class Folding(NamedTuple):
    parts: int
    folds: int  # how many of the parts are held out in turn, each with an embedding of its own


def plan_folds(graph: Graph, settings: Settings) -> Folding:
    """None are needed where the validation split is large and covers the usual relations."""
    sizes = np.bincount(graph.train[:, 1], minlength=len(graph.relations))
    covers = sizes[np.unique(graph.valid[:, 1])].sum() >= 0.8 * len(graph.train)
    usable = len(graph.valid) if covers or len(graph.train) > _MOST_TO_REFIT else 0
    # A sparse graph's ranker gains from more facts. On FB15k-237, which is dense, folds mislead it.
    wants_more = settings.recipe == "best" and shape_of(graph).is_sparse
    if usable >= _ENOUGH_FACTS and wants_more and len(graph.train) <= _MOST_TO_REFIT:
        return Folding(_FEWEST_PARTS, 1)
    if usable >= _ENOUGH_FACTS or 2 * len(graph.triples) < _FEWEST_ANSWERS:
        return Folding(0, 0)
    parts = int(np.clip(len(graph.train) // (_WANTED_FACTS - usable), _FEWEST_PARTS, _MOST_PARTS))
    needed = math.ceil((_WANTED_FACTS - usable) * parts / len(graph.train) - 0.1)
    return Folding(parts, min(_MOST_FOLDS, needed))


def fit_fold(
    model: Model,
    graph: Graph,
    facts: Triples,
    record: TrainingRecord,
    advance: Advance,
    seconds: float | None = None,
) -> Embedding:
    """An embedding of some of the graph's facts, trained for as long as the recorded one was."""
    fit = fit_embedding(
        model,
        facts,
        epochs=record.fresh_epochs,
        stop_at=record.best_progress,
        seconds=seconds,
        advance=advance,
    )
    return fit.embedding.resized(len(graph.entities), len(graph.relations))


class Outcome(NamedTuple):
    reranker: Reranker | None
    note: str | None  # why there is none, or why it should not answer
    retriever: Retriever | None = None  # over `graph.train`
    # The validation facts that it was fitted on, and their shortlists, for the metrics to reuse.
    fitted: Triples = no_triples()
    retrieved: list[Retrieved] | None = None


class SecondStage:
    """Fits a reranker beside the weights of a trained model that know `graph.train` alone."""

    def __init__(
        self,
        trained: Trained,
        reporter: Reporter,
        limits: TimeLimits | None = None,
        model: Model | None = None,
    ) -> None:
        """`model` has the settings for the evidence and the folds, if not the embedding's own."""
        self.graph, self.record = trained.graph, trained.record
        self.embedding = trained.evaluation_embedding
        self.model = model or self.embedding.model
        self.reporter, self.limits = reporter, limits or TimeLimits()
        self.texts = text_evidence(self.graph, self.model.settings, reporter)
        self._most_facts = min(most_recorded(self.graph), _MOST_FACTS)  # of each hold-out
        self._whole = self._retriever(self.graph.train, self.embedding)

    def fit(self) -> Outcome:
        graph, settings, reporter = self.graph, self.model.settings, self.reporter
        retriever, valid = self._whole, sample(graph.valid, self._most_facts)
        directed = both_directions(valid)
        with reporter.task("Retrieving for the validation facts") as advance:
            retrieved = list(retrieve(retriever, directed, advance))
        true = filtered_answers(graph, directed, ("train", "valid"))
        hold_outs = [self._labelled(retriever, retrieved, true), *self._from_folds()]
        batches = [batch for part in hold_outs for batch in part.batches]
        if count_listed(batches) < _FEWEST_ANSWERS:
            return Outcome(None, _TOO_FEW, None, valid, retrieved)

        scaling = fit_scaling([batch.lists for batch in batches], retriever.ranked_features)
        examples, relations = make_examples(batches, scaling), directed_count(len(graph.relations))
        with reporter.task("Fitting the ranker") as advance:
            ranker = fit_ranker(
                examples, relations, Schedule(), settings.seed, self.limits.ranker, advance
            )
        note = None if cross_fitted_gain(ranker, examples) > 0 else _NO_GAIN
        del examples
        with reporter.waiting("Fitting the pointwise output"):
            pointwise = fit_pointwise(hold_outs, scaling, ranker, settings.seed)
        reranker = self._reranker(scaling, ranker, pointwise)
        return Outcome(reranker, note, retriever, valid, retrieved)

    def unfitted(self) -> Reranker:
        """A reranker that follows the embedding. Its sources still find paths and words to show."""
        ranked = self._whole.ranked_features
        width = len(self._whole.feature_names) + len(ranked)
        scale = np.full(width, 1 / _WIDEST_SCORE, np.float32)
        ranker = Ranker.following(width, _WIDEST_SCORE)
        return self._reranker(Scaling(ranked, 0 * scale, scale), ranker, Pointwise.unfitted(width))

    def _reranker(self, scaling: Scaling, ranker: Ranker, pointwise: Pointwise) -> Reranker:
        evidence = answering = self._whole.evidence
        if len(facts := answering_facts(self.graph)) > len(self.graph.train):
            answering = self._evidence(self.graph.index(facts))
        return Reranker(self._whole.feature_names, scaling, ranker, pointwise, answering, evidence)

    def _retriever(self, facts: Triples, embedding: Embedding) -> Retriever:
        index = self.graph.index(facts)
        return Retriever(self.graph, facts, embedding, self._evidence(index), index)

    def _evidence(self, index: FactIndex) -> Evidence:
        with self.reporter.waiting("Counting paths"):
            return with_rules(self.texts, index, self.model.settings)

    def _folds(self) -> list[Fold]:
        """They leave the evidence connected, unless too few facts could then be held out.

        That is so in a tree, where every fact is some entity's only link to the root.
        """
        graph, (parts, count) = self.graph, plan_folds(self.graph, self.model.settings)
        deal = partial(folds, graph, graph.train, parts, self.model.settings.seed)
        dealt = list(islice(deal(connected=True), count))
        if len(graph.valid) + sum(fold.held_out.sum() for fold in dealt) < _FEWEST_ANSWERS:
            dealt = list(islice(deal(connected=False), count))
        return [fold for fold in dealt if fold.held_out.any()]

    def _from_folds(self) -> Iterator[HoldOut]:
        graph, dealt = self.graph, self._folds()
        for number, fold in enumerate(dealt, 1):
            facts = graph.train[fold.evidence]
            with self.reporter.task(f"Fold {number} of {len(dealt)}") as advance:
                embedding = fit_fold(
                    self.model, graph, facts, self.record, advance, self.limits.each_fit
                )
            directed = both_directions(sample(graph.train[fold.held_out], self._most_facts))
            true = filtered_answers(graph, directed, ("train", "valid"))
            retriever = self._retriever(facts, embedding)
            yield self._labelled(retriever, list(retrieve(retriever, directed)), true)

    @cached_property
    def _stated(self) -> FactIndex:
        """The training and validation facts, which are the same for every fold."""
        return self.graph.index(np.concatenate((self.graph.train, self.graph.valid)))

    def _labelled(
        self, retriever: Retriever, retrieved: list[Retrieved], true: FactIndex
    ) -> HoldOut:
        """In our own hold-outs an entity with no facts is never held out, so it is no negative."""
        graph = self.graph
        has_facts = graph.entity_mask(graph.train) | graph.has_given_splits

        def mask(lists: Shortlists, true: FactIndex = self._stated) -> Array:
            queries, candidates = lists.queries, lists.candidates
            return np.asarray(true.contains_each(queries, candidates) | ~has_facts[candidates])

        # What a held-out fact implies is true, but is not the missing fact. So it is a negative
        # for the pointwise output alone.
        batches = [
            Labelled(f.lists, f.batch.rows, f.directed, mask(f.lists, true)) for f in retrieved
        ]
        return HoldOut(retriever, batches, mask)
