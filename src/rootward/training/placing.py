"""Fitting a placer: hide some terms from the graph, and learn to put them back.

A hidden term takes its descendants and all their facts with it, so nothing that is left shows
where it was. Terms with neighbouring ids are hidden together, since curators add terms in batches
of similar ones, and a term that is really new has no such siblings to be found by.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from rootward.evidence.arrays import NONE, Array
from rootward.evidence.encoder import load_encoder
from rootward.evidence.source import Evidence
from rootward.graph.directed import directed_count
from rootward.graph.facts import Triples
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import hierarchy_relations
from rootward.placement.links import Links
from rootward.placement.placer import Fitted, Placer, confidence_inputs
from rootward.placement.retriever import TermRetriever
from rootward.placement.terms import Terms
from rootward.progress import Advance
from rootward.reranking.examples import MEMBERS, Labelled, fit_scaling, make_examples
from rootward.reranking.learning import Schedule, fit_ranker
from rootward.settings import Settings
from rootward.trained import answering_facts

_FOLDS = 4
_LONGEST_BATCH = 64  # of terms with neighbouring ids
_MOST_DESCENDANTS = 30  # of a term that is hidden
_MOST_TERMS, _MOST_OTHER_QUERIES = 2400, 1000
_SMALL, _SMALL_PASSES = 200, 3  # with under 200 terms, each is hidden three times
_FEWEST_TERMS = 30  # for a ranker, for metrics, or for a confidence
# The shares of hidden terms that show their name alone, and that keep some of their facts.
_NAME_ALONE, _WITH_FACTS = 0.2, 0.25
_CALIBRATED = 10  # the confidence is fitted on this many of each list's best answers
_SCHEDULE = Schedule(epochs=10, rivals=11, rate=0.015, decay=0.5, fewest_steps=100, most_steps=300)


class _Fold(NamedTuple):
    """The shortlists of some hidden terms."""

    labelled: Labelled
    # For each query:
    penalties: Array  # of its candidates' logits
    entities: Array  # the hidden term
    is_plain: Array  # whether it shows all of its text, and none of its facts


def can_be_measured(graph: Graph) -> bool:
    """Whether the graph has a hierarchy that may be large enough for `placement` metrics."""
    facts = answering_facts(graph)
    return bool(np.isin(facts[:, 1], hierarchy_relations(graph, facts)[:1]).sum() >= _FEWEST_TERMS)


def fit_placer(
    graph: Graph, evidence: Evidence, settings: Settings, seconds: float | None, advance: Advance
) -> Placer:
    """From the facts that the model answers by. With `seconds`, it learns less to fit them."""
    started, links = time.monotonic(), Links.reduced(graph, answering_facts(graph))
    folds: list[_Fold] = []
    for fold in _Hiding(links, evidence, settings, np.random.default_rng(settings.seed)).folds():
        folds.append(fold)
        advance(0.5 * min(1, len(folds) / _FOLDS), "")
        if seconds and time.monotonic() - started > seconds / 2:
            break
    entities = np.concatenate([np.empty(0, int), *(fold.entities for fold in folds)])
    if len(np.unique(entities)) < _FEWEST_TERMS:
        return Placer(evidence, None, None)

    batches = [fold.labelled for fold in folds]
    scaling = fit_scaling([batch.lists for batch in batches], np.array([0]))
    examples = make_examples(batches, scaling)
    members = np.random.default_rng(settings.seed).integers(MEMBERS, size=links.size)[entities]
    examples = examples._replace(left_out_of=members[examples.rows])
    ranker = fit_ranker(
        examples,
        directed_count(len(graph.relations)),
        _SCHEDULE,
        settings.seed,
        seconds and seconds / 2,
        lambda done, note: advance((1 + done) / 2, note),
    )

    # From here on, each term is scored by the network that never saw it.
    candidates = examples.rivals.copy()
    candidates[examples.rows, examples.places] = 0
    logits = ranker.logits(examples.relations, candidates, examples.inputs, examples.context)
    logits = logits[np.arange(len(logits)), :, members].astype(np.float64)
    logits -= _stacked([fold.penalties for fold in folds], 0)
    listed = _stacked([batch.lists.candidates for batch in batches], NONE)
    is_entity = (listed != NONE) & (listed != links.size)  # that number stands for no answer
    is_true = _stacked([batch.is_masked for batch in batches], False) & is_entity
    is_parent = examples.relations == links.questions.parent
    calibration = [
        _calibrate(logits[rows], is_entity[rows], is_true[rows]) for rows in (~is_parent, is_parent)
    ]
    is_plain = np.concatenate([fold.is_plain for fold in folds])
    measured = np.flatnonzero(is_parent & is_plain & links.has_parent[entities])
    measured = measured[np.unique(entities[measured], return_index=True)[1]]
    metrics = _metrics(np.where(is_entity, logits, -np.inf)[measured], is_true[measured])
    return Placer(evidence, Fitted(scaling, ranker, np.array(calibration)), metrics)


@dataclass
class _Hiding:
    """Hides terms in turn, and retrieves for them from the rest of the graph."""

    links: Links
    evidence: Evidence
    settings: Settings
    random: np.random.Generator

    def folds(self) -> Iterator[_Fold]:
        links = self.links
        is_small = links.ancestors.sum(0) <= min(_MOST_DESCENDANTS, links.size / (2 * _FOLDS))
        terms = np.flatnonzero(
            (links.has_parent if links.is_taxonomy else links.has_facts) & is_small
        )
        passes = _SMALL_PASSES if len(terms) < _SMALL else 1
        total = wanted = min(_MOST_TERMS, passes * len(terms))
        for part in (part for _ in range(passes) for part in self._dealt(terms)):
            if len(some := part[:wanted]) and (fold := self._fold(some, len(some) / total)):
                yield fold
            wanted -= len(some)

    def _dealt(self, terms: Array) -> list[Array]:
        """Into folds, in batches of neighbours whose lengths are random."""
        longest = int(np.clip(len(terms) // (4 * _FOLDS), 1, _LONGEST_BATCH))
        lengths = self.random.integers(1, longest + 1, len(terms))
        batches = np.searchsorted(np.cumsum(lengths), np.arange(len(terms)), "right")
        order = np.argsort(self.random.permutation(len(terms))[batches], kind="stable")
        return np.array_split(terms[order], _FOLDS)

    def _fold(self, terms: Array, share: float) -> _Fold | None:
        """Hides these terms, which are that share of all that will be hidden."""
        links, graph, random = self.links, self.links.graph, self.random
        marked = sparse.csr_array((np.ones(len(terms)), terms, [0, len(terms)]), (1, links.size))
        is_hidden = links.below(marked).toarray()[0]
        rest = links.without(is_hidden)
        own = links.of(terms)
        own = own[~is_hidden[own[:, 2]]]
        # A term whose parents are all hidden has no place left.
        has_place = ~links.has_parent[terms]
        has_place[own[own[:, 1] == links.questions.parent, 0]] = True
        own = own[has_place[own[:, 0]]]
        kept, own[:, 0] = np.unique(own[:, 0], return_inverse=True)
        if not (len(entities := terms[kept]) and len(rest.facts)):
            return None

        is_bare = random.random(len(entities)) < _NAME_ALONE
        given = self._given(own, len(entities))
        # A parent that has lost all its links is still an answer.
        retriever = TermRetriever(rest, self.evidence, links.has_facts & ~is_hidden)
        search = retriever.index.search(self._terms(entities, is_bare, given))
        queries = retriever.queries(search, always_parent=True)
        others = np.flatnonzero(queries[:, 1] != links.questions.parent)
        most = _MOST_OTHER_QUERIES + _MOST_OTHER_QUERIES * (not links.is_taxonomy)
        queries = np.delete(queries, random.permutation(others)[int(most * share) :], axis=0)
        if not len(queries):
            return None
        lists = retriever.shortlists(search, queries)

        # A term's row stands for its anchor. That is safe, as there are fewer terms than entities.
        is_true = graph.directed_index(own).contains_each(queries, lists.candidates)
        is_true |= (lists.candidates == retriever.no_answer) & ~is_true.any(1, keepdims=True)
        rows, places = np.nonzero(is_true)
        directed = np.column_stack((queries[rows], lists.candidates[rows, places]))
        is_plain = ~is_bare & ~np.isin(np.arange(len(entities)), given[:, 0])
        asked = queries[:, 0]
        labelled = Labelled(lists, rows, directed, is_true)
        return _Fold(labelled, retriever.penalties(search, lists), entities[asked], is_plain[asked])

    def _given(self, own: Triples, terms: int) -> Triples:
        """Some terms keep the facts of some relations. None links a term to a hidden answer."""
        random, (parent, others) = self.random, self.links.questions
        groups, group_of = np.unique(own[:, :2], axis=0, return_inverse=True)
        is_given = random.random(len(groups)) < np.where(groups[:, 1] == parent, 0.3, 0.8)
        is_given = (is_given & (random.random(terms) < _WITH_FACTS)[groups[:, 0]])[group_of.ravel()]
        pairs = own[:, 0].astype(np.int64) << 32 | own[:, 2]
        is_asked = ~is_given & np.isin(own[:, 1], [parent, *others])
        return own[is_given & ~np.isin(pairs, pairs[is_asked])]

    def _terms(self, entities: Array, is_bare: Array, given: Triples) -> Terms:
        """A user rarely gives a type, and does not always give a definition."""
        vocabulary, encoded = self.links.graph.entities.take(entities), self.evidence.encoded
        shown = {
            "definitions": ~is_bare,
            "synonyms": ~is_bare,
            "types": np.isin(np.arange(len(entities)), given[:, 0]),
        }
        columns: dict[str, Any] = {
            name: pc.if_else(pa.array(is_shown), column, None)
            for name, is_shown in shown.items()
            if (column := getattr(vocabulary, name)) is not None
        }
        vocabulary = replace(vocabulary, **columns)
        if encoded is not None:
            encoded = encoded[entities]
            if vocabulary.definitions is not None and len(bare := np.flatnonzero(is_bare)):
                encoded[bare] = load_encoder(self.settings.encoder)(vocabulary.take(bare))
        return Terms.of(vocabulary, self.evidence, encoded, given)


def _stacked(parts: list[Array], empty: float) -> Array:
    """The rows of all the parts, padded to the widest."""
    width = max(part.shape[1] for part in parts)
    return np.vstack(
        [np.pad(p, ((0, 0), (0, width - p.shape[1])), constant_values=empty) for p in parts]
    )


def _calibrate(logits: Array, is_entity: Array, is_true: Array) -> Array:
    """Logistic regression on each list's best answers. No weight is negative, so order is kept."""
    if is_true.any(1).sum() < _FEWEST_TERMS:
        return np.full(4, np.nan)
    ranks = np.argsort(np.argsort(np.where(is_entity, -logits, np.inf), axis=1), axis=1)
    chosen = is_entity & (ranks < _CALIBRATED)
    inputs, labels = confidence_inputs(logits)[chosen], is_true[chosen]
    plain = np.array([1.0, 1.0, 0.0, 0.0])  # these weights give the softmax itself

    def loss(weights: Array) -> tuple[float, Array]:
        odds, drift = inputs @ weights, weights - plain
        value = np.logaddexp(0, odds).sum() - odds @ labels + drift @ drift
        return value, (expit(odds) - labels) @ inputs + 2 * drift

    bounds = [(0.01, None), (0, None), (0, None), (None, None)]
    return np.asarray(minimize(loss, plain, jac=True, method="L-BFGS-B", bounds=bounds).x)


def _metrics(logits: Array, is_true: Array) -> dict[str, Any] | None:
    """By each term's best true parent. One that is not on the shortlist counts as never found."""
    if len(logits) < _FEWEST_TERMS:
        return None
    best = np.where(is_true, logits, -np.inf).max(1, keepdims=True)
    ranks = np.where(is_true.any(1), 1 + ((logits >= best) & ~is_true).sum(1), np.inf)
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits, "terms": len(ranks)}
