"""The evaluation protocol: which facts are ranked, among which entities, and what is filtered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rootward.errors import InputError
from rootward.evaluation.baselines import baseline_ranks
from rootward.evaluation.candidates import CandidateSets, typed_candidates
from rootward.evaluation.metrics import Metrics, Ranks, by_relation, by_side, summarise
from rootward.evaluation.ranking import rank
from rootward.graph import mirrors
from rootward.graph.entailment import Entailment
from rootward.graph.facts import FactIndex, Integers, Triples, both_directions
from rootward.graph.graph import SPLITS, Graph, extent
from rootward.models.embedding import Embedding
from rootward.progress import SILENT, Advance, Reporter, unwatched

if TYPE_CHECKING:
    from rootward.evaluation.shortlists import Retrieved
    from rootward.reranking.pipeline import Pipeline


def filtered_answers(graph: Graph, directed: Triples, splits: Sequence[str] = SPLITS) -> FactIndex:
    """The answers that never count against these directed facts when they are ranked.

    They are the facts themselves and those of `splits`, as in the papers. Our own hold-outs also
    filter whatever those splits imply, and the likely mirrors of training facts. Such facts are
    probably true, and are never held out.
    """
    sources = [graph.split(name) for name in splits]
    parts = [directed, both_directions(graph.facts_about(directed[:, 0], *sources))]
    if graph.own_hold_out and not graph.format_1_hold_out:
        parts.append(Entailment(graph, np.concatenate(sources)).directed_answers(directed))
        about = graph.facts_about(directed[:, 0], graph.train)
        parts.append(both_directions(mirrors.implied(about, mirrors.likely(graph))))
    return FactIndex(np.concatenate(parts), len(graph.entities), len(graph.relations))


@dataclass(frozen=True)
class RankingTask:
    """The queries to rank, each with its candidates. Several models can be given the same one."""

    graph: Graph
    facts: Triples
    is_asked: NDArray[np.bool_]  # for each of `both_directions(facts)`
    sets: CandidateSets | None  # of the queries that are asked; None means all entities

    @classmethod
    def of(
        cls, graph: Graph, facts: Triples, *, typed: bool = False, among: Integers | None = None
    ) -> "RankingTask":
        """A query is left out if its answer is not `among` the given entities."""
        is_asked, sets = np.ones(2 * len(facts), bool), None
        if among is not None:
            is_answer = np.isin(facts[:, (2, 0)].T, among)
            facts, is_asked = facts[is_answer.any(0)], is_answer[:, is_answer.any(0)].ravel()
            if not len(facts):
                raise InputError(
                    "None of the facts to rank has its head or its tail among the candidates."
                )
            sets = CandidateSets.same_for_all(int(is_asked.sum()), among)
        if typed:
            sets = typed_candidates(graph, both_directions(facts)).take(is_asked)
            sets = sets if among is None else sets.within(among)
        return cls(graph, facts, is_asked, sets)

    @cached_property
    def directed(self) -> Triples:
        return both_directions(self.facts)[self.is_asked]

    @cached_property
    def filtered(self) -> FactIndex:
        return filtered_answers(self.graph, self.directed)

    @cached_property
    def candidate_counts(self) -> Integers:
        """For each query, the entities that are left after filtering, with its answer."""
        queries, entities = len(self.directed), np.arange(len(self.graph.entities))
        counts = np.empty(queries, np.int64)
        for places, members in self.sets or CandidateSets.same_for_all(queries, entities):
            rows, answers = self.filtered.answers_of(self.directed[places])
            known = np.bincount(rows[np.isin(answers, members)], minlength=len(places))
            counts[places] = len(members) - known + 1
        return counts

    @cached_property
    def baselines(self) -> dict[str, Ranks]:
        return baseline_ranks(self.graph, self.directed, self.filtered, self.sets)

    def ranks(
        self,
        embedding: Embedding,
        pipeline: "Pipeline | None",
        advance: Advance = unwatched,
        retrieved: "list[Retrieved] | None" = None,
    ) -> tuple[Ranks, Ranks | None]:
        """The embedding's ranks and None, or its pipeline's ranks and then the embedding's own.

        `retrieved` are the pipeline's shortlists for `directed`, if they have been made already.
        """
        directed, filtered, sets = self.directed, self.filtered, self.sets
        if pipeline is None:
            return rank(embedding, directed, filtered, advance, sets), None
        from rootward.evaluation.shortlists import two_stage_ranks

        return two_stage_ranks(pipeline, directed, filtered, advance, retrieved, sets)

    def metrics(self, ranks: Ranks, of_embedding: Ranks | None) -> Metrics:
        """What `evaluate` gives for the result of `ranks`."""
        found = self._breakdown(ranks)
        found["baselines"] = {name: self.summary(own) for name, own in self.baselines.items()}
        if of_embedding is not None:
            found["embedding"] = self._breakdown(of_embedding)
        return found

    def _breakdown(self, ranks: Ranks) -> Metrics:
        """Both sides pooled, with `by_side` and `by_relation`."""
        of_relations = by_relation(self._padded(ranks), self.facts)
        ids = self.graph.relations.ids_of(list(of_relations))
        return self.summary(ranks) | {
            "by_side": by_side(self._padded(ranks), self.facts),
            "by_relation": dict(zip(ids, of_relations.values(), strict=True)),
        }

    def summary(self, ranks: Ranks) -> Metrics:
        return summarise(self._padded(ranks), self.facts)

    def _padded(self, ranks: Ranks) -> Ranks:
        """In the order of `both_directions(facts)`, with NaN for the queries that are not asked."""
        padded = np.full(len(self.is_asked), np.nan)
        padded[self.is_asked] = ranks
        return padded


def evaluate(
    embedding: Embedding,
    graph: Graph,
    triples: Triples,
    reporter: Reporter = SILENT,
    pipeline: "Pipeline | None" = None,
    retrieved: "list[Retrieved] | None" = None,
) -> Metrics:
    """The metrics of these facts among all entities. See `RankingTask.ranks`."""
    task = RankingTask.of(graph, triples)
    with reporter.task("Ranking") as advance:
        ranks = task.ranks(embedding, pipeline, advance, retrieved)
    return task.metrics(*ranks)


def untrained(embedding: Embedding, graph: Graph, triples: Triples) -> tuple[Triples, int]:
    """The distinct triples that training never saw, and the number of the others."""
    triples = np.unique(triples, axis=0)
    fresh = triples[~graph.holds(triples, graph.train)]
    refuse_added_ids(embedding, fresh)
    if not len(fresh):
        raise InputError("None of these facts would be a test: the model was trained on them.")
    return fresh, len(triples) - len(fresh)


def refuse_added_ids(embedding: Embedding, triples: Triples) -> None:
    if not embedding.knows(triples).all():
        raise InputError("The weights that are measured do not know the ids that extend added.")


def sample(triples: Triples, size: int) -> Triples:
    """At most `size` of the triples, chosen at random with a fixed seed."""
    if len(triples) <= size:
        return triples
    return triples[np.sort(np.random.default_rng(0).choice(len(triples), size, replace=False))]


def validator(graph: Graph, size: int) -> Callable[[Embedding], float]:
    """The MRR for early stopping. The test split gives it neither filters nor candidates."""
    directed = both_directions(sample(graph.valid, size))
    known = filtered_answers(graph, directed, ("train", "valid"))
    entities, relations = map(max, zip(extent(graph.train), extent(graph.valid), strict=True))

    def validate(embedding: Embedding) -> float:
        resized = embedding.resized(entities, relations)
        resized.scorer = embedding.scorer  # so that no check traces the formula again
        return float(np.mean(1 / rank(resized, directed, known)))

    return validate
