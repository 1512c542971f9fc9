"""Fitting a reranker on facts that its evidence has not seen: the validation split, and folds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from rootward.evaluation.protocol import filtered_answers, sample
from rootward.evaluation.shortlists import Retrieved, retrieve
from rootward.evidence.arrays import Array
from rootward.evidence.encoder import load_encoder, texts_to_encode
from rootward.evidence.rules import Rules, count_rules
from rootward.evidence.source import Evidence
from rootward.evidence.text import MOST_ENTITIES, Text, has_words
from rootward.graph.directed import directed_count
from rootward.graph.facts import FactIndex, Triples, both_directions
from rootward.graph.graph import Graph, no_triples
from rootward.graph.splitting import folds
from rootward.models.base import Model
from rootward.models.embedding import Embedding
from rootward.progress import SILENT, Reporter
from rootward.reranking.examples import Labelled, count_listed, fit_scaling, make_examples
from rootward.reranking.learning import Schedule, cross_fitted_gain, fit_ranker
from rootward.reranking.pointwise_learning import HoldOut, fit_pointwise
from rootward.reranking.reranker import Reranker
from rootward.reranking.retriever import Retriever, Shortlists
from rootward.settings import Settings
from rootward.trained import answering_facts
from rootward.training.fitting import fit_embedding, shape_of

_ENOUGH_FACTS = 1500  # with fewer validation facts, folds of `train` add to them
_WANTED_FACTS = 3000
_MOST_FACTS = 10_000
_FEWEST_ANSWERS = 150  # on the shortlists
_MOST_FOLDS = 4
_MOST_TO_REFIT = 500_000  # facts; past this, relations that `valid` lacks are not worth a fold
_FEWEST_PARTS, _MOST_PARTS = 6, 1000  # that `train` is dealt into; each fold holds out one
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
    return Folding(
        parts,
        min(_MOST_FOLDS, math.ceil((_WANTED_FACTS - usable) * parts / len(graph.train) - 0.1)),
    )


def text_evidence(graph: Graph, settings: Settings, reporter: Reporter) -> Evidence:
    """The part of the evidence that does not depend on which facts are known. It has no rules."""
    entities, evidence = graph.entities, Evidence()
    if settings.evidence == "words" and has_words(entities):
        if len(entities) > MOST_ENTITIES:
            reporter.say(f"Words are not used, as there are over {MOST_ENTITIES:,} entities.")
        else:
            is_training = np.zeros(len(entities), bool)
            is_training[graph.train[:, ::2]] = True
            with reporter.waiting("Reading the words"):
                evidence = evidence._replace(words=Text.fit(entities, is_training))
    if settings.encoder:
        encoder = load_encoder(settings.encoder)
        with reporter.task("Encoding the text") as advance:
            evidence = evidence._replace(encoded=encoder(entities, advance, settings.device))
    return evidence


def _count_rules(index: FactIndex, settings: Settings) -> Rules:
    return count_rules(index.adjacency, settings.seed, 2 if settings.recipe == "best" else 1)


class Outcome(NamedTuple):
    reranker: Reranker | None
    note: str | None  # why there is none, or why it should not answer
    retriever: Retriever | None = None  # over `graph.train`
    # The validation facts that it was fitted on, and their shortlists, for the metrics to reuse.
    fitted: Triples = no_triples()
    retrieved: list[Retrieved] | None = None


@dataclass
class SecondStage:
    graph: Graph
    model: Model
    embedding: Embedding  # trained on `graph.train` alone
    epochs: int  # for a fold's embedding
    stop_at: float = 1.0
    reporter: Reporter = SILENT
    seconds_per_fit: float | None = None
    ranker_seconds: float | None = None
    most_facts: int = _MOST_FACTS  # of the validation split
    connected: bool = True  # whether a fold must leave the evidence connected
    texts: Evidence = field(default=Evidence(), init=False)

    def fit(self) -> Outcome:
        graph, settings, reporter = self.graph, self.model.settings, self.reporter
        self.texts = text_evidence(graph, settings, reporter)
        retriever = self.retriever(graph.train, self.embedding)
        valid = sample(graph.valid, min(self.most_facts, _MOST_FACTS))
        directed = both_directions(valid)
        with reporter.task("Retrieving for the validation facts") as advance:
            # The test split filters the embedding's ranks here, which only the metrics use.
            retrieved = list(
                retrieve(retriever, directed, filtered_answers(graph, directed), advance)
            )
        true = filtered_answers(graph, directed, ("train", "valid"))
        hold_outs = [self._labelled(retriever, retrieved, true), *self._from_folds()]
        batches = [batch for part in hold_outs for batch in part.batches]
        if count_listed(batches) < _FEWEST_ANSWERS:
            return Outcome(None, _TOO_FEW, None, valid, retrieved)

        scaling = fit_scaling([batch.lists for batch in batches], retriever.ranked_features)
        examples, relations = make_examples(batches, scaling), directed_count(len(graph.relations))
        with reporter.task("Fitting the ranker") as advance:
            ranker = fit_ranker(
                examples, relations, Schedule(), settings.seed, self.ranker_seconds, advance
            )
        note = None if cross_fitted_gain(ranker, examples) > 0 else _NO_GAIN
        del examples
        with reporter.waiting("Fitting the pointwise output"):
            pointwise = fit_pointwise(hold_outs, scaling, ranker, settings.seed)
        evidence = answering = retriever.evidence
        if len(facts := answering_facts(graph)) > len(graph.train):
            answering = self._evidence(graph.index(facts))
        names = retriever.feature_names
        reranker = Reranker(names, scaling, ranker, pointwise, answering, evidence)
        return Outcome(reranker, note, retriever, valid, retrieved)

    def retriever(self, facts: Triples, embedding: Embedding) -> Retriever:
        index = self.graph.index(facts)
        return Retriever(self.graph, facts, embedding, self._evidence(index), index)

    def _evidence(self, index: FactIndex) -> Evidence:
        with self.reporter.waiting("Counting paths"):
            return self.texts._replace(rules=_count_rules(index, self.model.settings))

    def _from_folds(self) -> Iterator[HoldOut]:
        graph, (parts, count) = self.graph, plan_folds(self.graph, self.model.settings)
        deal = partial(folds, graph, graph.train, parts, self.model.settings.seed)
        dealt = list(islice(deal(self.connected), count))
        # A graph that is nearly a tree has few facts to spare, unless entities may be cut off.
        spared = len(graph.valid) + sum(fold.held_out.sum() for fold in dealt)
        if graph.is_split and spared < _FEWEST_ANSWERS:
            dealt = list(islice(deal(False), count))
        for number, fold in enumerate(dealt, 1):
            if not fold.held_out.any():
                continue
            facts = graph.train[fold.evidence]
            with self.reporter.task(f"Fold {number} of {count}") as advance:
                embedding = fit_embedding(
                    self.model,
                    facts,
                    epochs=self.epochs,
                    stop_at=self.stop_at,
                    seconds=self.seconds_per_fit,
                    advance=advance,
                ).embedding
            embedding = embedding.resized(len(graph.entities), len(graph.relations))
            directed = both_directions(sample(graph.train[fold.held_out], self.most_facts))
            true = filtered_answers(graph, directed, ("train", "valid"))
            retriever = self.retriever(facts, embedding)
            yield self._labelled(retriever, list(retrieve(retriever, directed, true)), true)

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


def after_extending(
    reranker: Reranker, graph: Graph, settings: Settings, old: Graph, reporter: Reporter
) -> Reranker:
    """With the answers' evidence brought up to date. The ranker and its evaluation stay."""
    rules = _count_rules(graph.index(answering_facts(graph)), settings)
    texts = texts_after_extending(reranker.evidence, graph, settings, old, reporter)
    return replace(reranker, evidence=texts._replace(rules=rules))


def texts_after_extending(
    before: Evidence, graph: Graph, settings: Settings, old: Graph, reporter: Reporter
) -> Evidence:
    """As `text_evidence`, but only new or changed text is encoded."""
    words, encoded, facts = before.words, before.encoded, answering_facts(graph)
    if words is not None:
        words = Text.fit(graph.entities, graph.entity_mask(facts))
    if encoded is not None and settings.encoder:
        texts, old_texts = (texts_to_encode(g.entities) for g in (graph, old))
        changed = [n for n, text in enumerate(texts) if n >= len(old_texts) or text != old_texts[n]]
        encoded = np.resize(encoded, (len(texts), encoded.shape[1]))
        if changed:
            with reporter.task("Encoding the new text") as advance:
                encoder = load_encoder(settings.encoder)
                encoded[changed] = encoder(graph.entities.take(changed), advance)
    return Evidence(words=words, encoded=encoded)
