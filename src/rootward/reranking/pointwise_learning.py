"""Fitting the pointwise output, by logistic regression of held-out facts against other triples.

The other triples come from any query, and most of those lack no answer. They are drawn with a known
chance, which is higher for the likelier ones; an offset in the logit then undoes the sampling.

Some of them are true, being missing from the graph. With a share h of the facts held out and a
share m missing, a triple with the score s is a held-out one with the odds h / (m + e⁻ˢ).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rootward.evidence.arrays import NONE, Array, Queries
from rootward.graph.directed import reverse
from rootward.graph.facts import FactIndex, Triples, as_facts
from rootward.reranking.examples import MEMBERS, Labelled, member_without
from rootward.reranking.network import Ranker, Scaling
from rootward.reranking.pipeline import Pipeline, Scored, log_sum_exp
from rootward.reranking.pointwise import SUMMARIES, FactScorer, Pointwise
from rootward.reranking.retriever import QUERIES_AT_ONCE, Retriever, Shortlists

_QUERIES = 1200  # that negatives are drawn from, over all hold-outs
_MOST_FACTS = 3000
_MOST_CONSIDERED = 200_000  # queries of one hold-out
_FEWEST_OF_EACH = 30  # held-out and other triples; with fewer, nothing is fitted
# Precisions of the normal priors on the weights.
_INPUT_PRECISION, _SUMMARY_PRECISION, _BIAS_PRECISION = 200.0, 1.0, 4.0
_MOST_OWN_BIASES = 100  # the rarer relations share one
_STEPS, _LEAST_GAIN = 15, 0.05
_USUAL_LOG_MISSING = -4.0

# Gives the (Q, K) candidates that are true or not known to be false, and so are no negatives.
Mask = Callable[[Shortlists], Array]


class HoldOut(NamedTuple):
    """Some held-out facts with their shortlists, and the evidence that lacks them."""

    retriever: Retriever
    batches: list[Labelled]
    mask: Mask


class Ends(NamedTuple):
    """Triples, each as one of its two queries sees it."""

    directed: Triples
    inputs: Array
    chances: Array  # of being drawn from that query's shortlist
    is_held_out: Array


class Sample(NamedTuple):
    triples: Triples
    inputs: Array  # (N, 2, S + I)
    is_held_out: Array
    offsets: Array


def fit_pointwise(
    hold_outs: Sequence[HoldOut], scaling: Scaling, ranker: Ranker, seed: int
) -> Pointwise:
    """A triple's inputs come from the ranker's network that was not fitted on it."""
    start, random = Pointwise.unfitted(len(scaling.mean)), np.random.default_rng(seed)
    sizes = np.array([sum(len(b.directed) for b in part.batches) // 2 for part in hold_outs])
    samples = [
        _sample(FactScorer(Pipeline(part.retriever, scaling, ranker), start), part, share, random)
        for part, share in zip(hold_outs, sizes / sizes.sum(), strict=True)
        if share
    ]
    sample = Sample(*map(np.concatenate, zip(*samples, strict=True)))
    if np.bincount(sample.is_held_out, minlength=2).min() < _FEWEST_OF_EACH:
        return start
    return _fitted(sample, start, len(hold_outs[0].retriever.graph.relations))


def _sample(
    scorer: FactScorer, hold_out: HoldOut, share: float, random: np.random.Generator
) -> Sample:
    """`share` is this hold-out's part of the budgets."""
    expected, graph = scorer.expected, hold_out.retriever.graph
    relations = expected.directed(np.arange(len(graph.relations)))
    anchors = np.flatnonzero(expected.has_facts)
    queries, rates = expected.likeliest(anchors, relations, _MOST_CONSIDERED)
    scale = _scale_to_total(np.sqrt(rates), share * _QUERIES)
    queries = queries[random.random(len(queries)) < scale * np.sqrt(rates)]

    held_out = np.concatenate([as_facts(batch.directed) for batch in hold_out.batches])
    held_out = random.permutation(np.unique(held_out, axis=0))[: math.ceil(share * _MOST_FACTS)]
    parts = (
        *_held_out(scorer, hold_out.batches, graph.index(held_out)),
        *_others(scorer, queries, hold_out.mask, random),
    )
    ends = Ends(*map(np.concatenate, zip(*parts, strict=True)))

    # A triple counts if it could be drawn from its end with fewer answers.
    is_first = expected.has_fewer_answers(ends.directed[:, 1])
    firsts = np.flatnonzero(is_first & (ends.chances > 0) & expected.has_facts[ends.directed[:, 0]])
    directed, index = ends.directed[firsts], graph.directed_index(ends.directed)
    seconds = np.argsort(index.places(ends.directed))[index.places(_reversed(directed))]
    chances = ends.chances[firsts] * np.minimum(1, scale * np.sqrt(expected(directed)))
    rate = 2 * len(held_out) / len(hold_out.retriever.known.answers)
    inputs = np.stack((ends.inputs[firsts], ends.inputs[seconds]), axis=1)
    return Sample(as_facts(directed), inputs, ends.is_held_out[firsts], np.log(rate / chances))


def _held_out(scorer: FactScorer, batches: list[Labelled], chosen: FactIndex) -> Iterator[Ends]:
    """Both ends of the chosen facts, from the shortlists that the ranker was fitted on."""
    for batch in batches:
        if (is_chosen := chosen.contains(batch.directed)).any():
            used, rows = np.unique(batch.rows[is_chosen], return_inverse=True)
            scored = scorer.pipeline.rerank(batch.lists.rows(used))
            yield _ends(scorer, scored, rows, batch.directed[is_chosen], is_held_out=True)


def _others(
    scorer: FactScorer, queries: Queries, mask: Mask, random: np.random.Generator
) -> Iterator[Ends]:
    """Both ends of some of these queries' candidates."""
    drawn = [np.empty((0, 3), np.int32)]
    for top in range(0, len(queries), QUERIES_AT_ONCE):
        scored = scorer.pipeline.scored(queries[top : top + QUERIES_AT_ONCE])
        lists, chances = scored.lists, _candidate_chances(scored)
        rows, columns = np.nonzero((random.random(chances.shape) < chances) & ~mask(lists))
        drawn.append(np.column_stack((lists.queries[rows], lists.candidates[rows, columns])))
        yield _ends(scorer, scored, rows, drawn[-1], is_held_out=False)
    from_other_end = _reversed(np.concatenate(drawn))
    for batch, scored in scorer.pipeline.batches(from_other_end):
        yield _ends(scorer, scored, batch.rows, from_other_end[batch.facts], is_held_out=False)


def _ends(
    scorer: FactScorer, scored: Scored, rows: Array, directed: Triples, *, is_held_out: bool
) -> Ends:
    inputs = scorer.inputs_of(scored, rows, directed[:, 2], member_without(directed))
    is_answer = scored.lists.candidates[rows] == directed[:, 2:]
    chances = (_candidate_chances(scored)[rows] * is_answer).sum(1)
    return Ends(directed, inputs, chances, np.full(len(rows), is_held_out))


def _reversed(directed: Triples) -> Triples:
    """The same facts, asked from their other ends."""
    return np.column_stack((directed[:, 2], reverse(directed[:, 1]), directed[:, 0]))


def _candidate_chances(scored: Scored) -> Array:
    """(Q, K): higher for a likelier candidate, by the network that was not fitted on its fact."""
    queries, candidates = scored.lists[:2]
    pairs = np.stack(np.broadcast_arrays(queries[:, :1], 0, candidates), axis=2).reshape(-1, 3)
    members = member_without(pairs).reshape(*candidates.shape, 1)
    listwise = scored.logits - log_sum_exp(scored.logits)[:, None]
    chances = np.exp(np.take_along_axis(listwise, members, 2)[..., 0])
    return np.asarray(np.minimum(1, 1.5 * chances + 0.002) * (candidates != NONE))


def _scale_to_total(weights: Array, total: float) -> float:
    """About the c for which min(1, c·weight) adds up to the total."""
    scale = total / weights.sum()
    for _ in range(10):
        scale *= total / np.minimum(1, scale * weights).sum()
    return float(scale)


def _fitted(sample: Sample, start: Pointwise, relations: int) -> Pointwise:
    """The mean of `MEMBERS` fits, each of which leaves out some triples and scores those."""
    kinds, width = sample.triples[:, 1], start.by_input.size
    own = np.argsort(-np.bincount(kinds, minlength=relations), kind="stable")[:_MOST_OWN_BIASES]
    inputs = sample.inputs.reshape(len(kinds), width)
    design = np.column_stack((inputs, kinds[:, None] == own, np.ones(len(kinds))))
    precisions = np.full(start.by_input.shape, _INPUT_PRECISION)
    precisions[:, : len(SUMMARIES)] = _SUMMARY_PRECISION
    precisions = np.concatenate((precisions.ravel(), [_BIAS_PRECISION] * len(own), [0.01]))
    prior = np.append(start.by_input, np.zeros(len(own) + 1))

    members, scores, mean = member_without(sample.triples), np.zeros(len(kinds)), 0 * prior
    for member in range(MEMBERS):
        seen = members != member
        data = design[seen], sample.is_held_out[seen], sample.offsets[seen]
        weights = regress(*data, prior, precisions)
        scores[~seen] = design[~seen] @ weights
        mean += weights / MEMBERS
    bias = np.full(relations + 1, mean[-1])
    bias[own] += mean[width:-1]
    calibration = sample.triples, sample.is_held_out, scores, sample.offsets
    return Pointwise(mean[:width].reshape(2, -1), bias, *calibration)


def regress(
    design: Array,
    labels: Array,
    offsets: Array,
    prior: Array,
    precisions: Array,
    log_missing: Array | None = None,
) -> Array:
    """The likeliest weights w of the odds eᵒᶠᶠˢᵉᵗ / (m + exp(−design·w)), by Fisher scoring.

    Their prior is normal. log m is fitted with them, unless it is given for each row.
    """
    is_free = log_missing is None
    given = _USUAL_LOG_MISSING if log_missing is None else log_missing
    prior, precisions = np.append(prior, 0), np.append(precisions, 0.5)  # the last adds to log m

    def logits_and_loss(weights: Array) -> tuple[Array, float]:
        logits = offsets - np.logaddexp(given + weights[-1], -(design @ weights[:-1]))
        misfit = np.logaddexp(0, np.where(labels, -logits, logits)).sum()
        return logits, misfit + precisions @ (weights - prior) ** 2 / 2

    weights, (logits, loss) = prior, logits_and_loss(prior)
    for _ in range(_STEPS):
        missing, chances = expit(design @ weights[:-1] + given + weights[-1]), expit(logits)
        slopes = np.column_stack((design * (1 - missing)[:, None], -missing * is_free))
        gradient = (chances - labels) @ slopes + precisions * (weights - prior)
        slopes *= np.sqrt(chances * (1 - chances))[:, None]
        step = np.linalg.solve(slopes.T @ slopes + np.diag(precisions), gradient)
        while (tried := logits_and_loss(weights - step))[1] > loss + 1e-6:
            step /= 2
        gain, weights, (logits, loss) = loss - tried[1], weights - step, tried
        if gain < _LEAST_GAIN:
            break
    return np.asarray(weights[:-1])
