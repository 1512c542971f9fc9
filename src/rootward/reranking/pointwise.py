"""The ranker's pointwise output: a score for any triple, which compares across queries.

The listwise output says which answer a query lacks, supposing that it lacks one. The pointwise
output also weighs whether it does. It is linear in what the ranker sees and says from both ends of
the triple, and in the number of answers that the two queries are expected to lack.

It is a log-odds: where a share m of the facts is missing, an unknown triple with the score s is one
of them with the odds m·eˢ.
"""

from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import Array
from rootward.graph.directed import relation_of
from rootward.graph.facts import Triples, both_directions
from rootward.progress import Advance, unwatched
from rootward.reranking.expected_answers import ExpectedAnswers
from rootward.reranking.pipeline import Pipeline, Scored, log_sum_exp

# For each end of a triple, these S numbers come before the ranker's I inputs.
SUMMARIES = (
    "listwise log-probability",
    "log of the expected missing answers",
    "log-probability of the other answers",
    "listwise probability",
    "listwise logit",
)
LISTWISE, EXPECTED = 0, 1
_LEAST_REST = 1e-3


class Pointwise(NamedTuple):
    """The weights, and the N held-out and other triples that confidence is calibrated on."""

    by_input: Array  # (2, S + I): for the end with fewer answers, and for the other
    bias: Array  # (R + 1,), by relation; the last serves any later relation
    triples: Triples  # (N, 3)
    is_held_out: Array
    scores: Array  # by weights that were fitted without the triple
    offsets: Array  # log of (share of the facts held out / chance that another triple was drawn)

    @classmethod
    def unfitted(cls, inputs: int) -> "Pointwise":
        """The mean of both ends' log of (expected missing answers × listwise probability)."""
        by_input = np.zeros((2, len(SUMMARIES) + inputs))
        by_input[:, (LISTWISE, EXPECTED)] = 0.5
        nothing = np.empty((0, 3), np.int32), np.empty(0, bool), np.empty(0), np.empty(0)
        return cls(by_input, np.zeros(1), *nothing)

    def fits(self, inputs: int, entities: int) -> bool:
        """Whether the arrays have the right shapes, and the triples' ids exist."""
        size, limits = len(self.triples), (entities, len(self.bias) - 1, entities)
        expected = [(2, len(SUMMARIES) + inputs), (max(1, len(self.bias)),), (size, 3)]
        if [array.shape for array in self] != expected + [(size,)] * 3:
            return False
        return bool(((self.triples >= 0) & (self.triples < limits)).all())


class FactScorer:
    """Gives the pointwise scores of triples, with one pipeline's facts as the evidence."""

    def __init__(self, pipeline: Pipeline, pointwise: Pointwise) -> None:
        self.pipeline, self.pointwise = pipeline, pointwise
        retriever = pipeline.retriever
        self.expected = ExpectedAnswers(retriever.graph, retriever.known.adjacency)

    def score(self, facts: Triples, advance: Advance = unwatched) -> Array:
        """For each (head, relation, tail). A known fact is scored with its own link hidden."""
        directed, halves = both_directions(facts), np.zeros(2 * len(facts))
        for batch, scored in self.pipeline.batches(directed, advance):
            own = directed[batch.facts]
            halves[batch.facts] = self.halves(own, self.inputs_of(scored, batch.rows, own[:, 2]))
        return np.asarray(halves.reshape(2, -1).sum(0))

    def halves(self, directed: Triples, inputs: Array) -> Array:
        """What each directed fact's end adds to its score. The other end adds the rest."""
        by_input, bias = self.pointwise[:2]
        weights = by_input[np.where(self.expected.has_fewer_answers(directed[:, 1]), 0, 1)]
        own_bias = bias[np.minimum(relation_of(directed[:, 1]), len(bias) - 1)]
        return np.asarray((inputs * weights).sum(1) + own_bias / 2)

    def inputs_of(
        self, scored: Scored, rows: Array, entities: Array, members: Array | None = None
    ) -> Array:
        """(answers, S + I), for any answers to these rows' queries.

        The summaries are the mean over the ranker's networks, or of one of `members` for each.
        """
        pipeline, lists = self.pipeline, scored.lists
        inputs = pipeline.inputs_of(scored, rows, entities)
        logits = pipeline.logits_of(scored, rows, inputs[:, None])[:, 0]
        totals = log_sum_exp(scored.logits)[rows]
        is_listed = (lists.candidates[rows] == entities[:, None]).any(1, keepdims=True)
        listwise = np.minimum(logits - np.where(is_listed, totals, np.logaddexp(totals, logits)), 0)
        expected = np.log(self.expected(lists.queries))[rows, None]
        chances = np.exp(listwise)
        parts = listwise, expected, np.log(1 - chances + _LEAST_REST), chances, logits
        summaries = np.stack(np.broadcast_arrays(*parts), axis=2)
        own = summaries.mean(1) if members is None else summaries[np.arange(len(rows)), members]
        return np.hstack((own, inputs))
