"""From the arguments of `evaluate` and `compare` to the queries to rank, and on to the results."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rootward.api import inputs
from rootward.completion.predicting import fact_table
from rootward.errors import ArgumentError, InputError
from rootward.evaluation.metrics import Metrics, Ranks
from rootward.evaluation.protocol import RankingTask, untrained
from rootward.graph.directed import side_of
from rootward.graph.facts import Triples, as_facts
from rootward.graph.readers import Source
from rootward.progress import Reporter
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd


class Selection(NamedTuple):
    """Which facts the user wants ranked, and among which entities."""

    split: str | None
    triples: "Source | None"
    relation: str | Iterable[str] | None
    typed: bool
    candidates: Iterable[str] | None
    options: Mapping[str, Any]

    def task(self, trained: Trained, entities: int | None = None) -> tuple[RankingTask, int]:
        """The queries, and how many given triples were left out as training facts.

        Only the first `entities` are candidates. By default, those that the measured weights have.
        """
        graph, (facts, trained_on) = trained.graph, self._facts(trained)
        if entities is None and trained.evaluation_embedding.entities < len(graph.entities):
            entities = trained.evaluation_embedding.entities
        if self.relation is not None:
            named = inputs.as_list(self.relation)
            wanted = graph.relations.find_all(named)
            if not named:
                raise ArgumentError("The list of relations is empty. Name one, or leave it out.")
            if absent := graph.relations.labels_of(np.setdiff1d(wanted, facts[:, 1])):
                present = graph.relations.labels_of(np.unique(facts[:, 1])[:20])
                raise InputError(
                    f"No fact to rank has the relation {absent[0]}. "
                    f"Choose among: {', '.join(present)}."
                )
            facts = facts[np.isin(facts[:, 1], wanted)]
        among = inputs.limited(graph, self.candidates, None, None)
        if entities is not None:
            if (facts[:, ::2] >= entities).any():
                raise InputError("Some of these facts are about entities that not every model has.")
            among = np.arange(entities) if among is None else among[among < entities]
        return RankingTask.of(graph, facts, typed=self.typed, among=among), trained_on

    def _facts(self, trained: Trained) -> tuple[Triples, int]:
        graph = trained.graph
        if self.triples is not None:
            if self.split is not None:
                raise ArgumentError("Give either a split or other triples to rank, not both.")
            facts = inputs.facts_from(graph, self.triples, self.options, true_only=True)
            return untrained(trained.evaluation_embedding, graph, facts)
        inputs.refuse_options(self.options, "triples")
        split = "test" if self.split is None else self.split
        if split not in ("valid", "test"):
            raise InputError(f"The split must be test or valid, not {split!r}.")
        if not len(graph.split(split)):
            notes = " ".join(trained.record.notes)
            raise InputError(
                f"This model has no {split} split. {notes} Give other facts with --triples."
            )
        return graph.split(split), 0


def evaluate(trained: Trained, selection: Selection, ranks: bool, reporter: Reporter) -> Metrics:
    task, trained_on = selection.task(trained)
    with reporter.task("Ranking") as advance:
        found = task.ranks(trained.evaluation_embedding, trained.evaluation_pipeline, advance)
    metrics = task.metrics(*found)
    if selection.triples is not None:
        metrics["trained_on"] = trained_on
    if selection.typed or selection.candidates is not None:
        metrics["candidates"] = float(task.candidate_counts.mean())
    return metrics | ({"ranks": _rank_table(task, *found)} if ranks else {})


def _rank_table(task: RankingTask, ranks: Ranks, of_embedding: Ranks | None) -> "pd.DataFrame":
    others = ({} if of_embedding is None else {"embedding": of_embedding}) | task.baselines
    return fact_table(
        task.graph,
        as_facts(task.directed),
        side=np.where(side_of(task.directed[:, 1]), "head", "tail"),
        rank=ranks,
        **{f"{name}_rank": own for name, own in others.items()},
        candidates=task.candidate_counts,
    )
