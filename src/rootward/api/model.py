"""The trained model that users hold."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rootward.api import inputs
from rootward.completion.predicting import best_answers, fact_table
from rootward.errors import InputError
from rootward.evaluation.metrics import Metrics
from rootward.graph.facts import Triples, as_facts, directed_as
from rootward.graph.graph import Graph
from rootward.graph.readers import Source
from rootward.settings import Settings
from rootward.storage import folder
from rootward.storage.trained import Trained

if TYPE_CHECKING:
    import pandas as pd


def load(path: str | PathLike[str]) -> "TrainedModel":
    """Open a model folder."""
    return TrainedModel(folder.load(Path(path).expanduser()))


class TrainedModel:
    """Entities and relations are given by id or by name.

    Facts come from anything that `read_graph` takes as one table, with the same `options`.
    """

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def __repr__(self) -> str:
        return f"<{self.settings.model}, dim {self.settings.dim}: {self.graph.describe()}>"

    @property
    def graph(self) -> Graph:
        return self._trained.graph

    @property
    def settings(self) -> Settings:
        return self._trained.settings

    @property
    def record(self) -> dict[str, Any]:
        """What training measured: `valid`, `test`, `epochs`, `seconds`, `notes` and more."""
        return self._trained.record

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        with folder.claimed(target := Path(path).expanduser()):
            if not overwrite:
                folder.refuse_to_replace(target)
            folder.save(self._trained, target)

    def evaluate(
        self, split: str = "test", *, triples: "Source | None" = None, **options: Any
    ) -> Metrics:
        """Rank a held-out split afresh, or other `triples`, with weights that never saw them.

        Given triples that were trained on are left out, and counted under `trained_on`.
        """
        from rootward.evaluation.protocol import evaluate, untrained

        graph, judged = self.graph, self._trained.judged
        if triples is not None:
            facts, trained_on = untrained(graph, inputs.facts_from(graph, triples, options))
            return evaluate(judged, graph, facts) | {"trained_on": trained_on}
        if split not in ("valid", "test"):
            raise InputError(f"The split must be test or valid, not {split!r}.")
        if not len(graph.split(split)):
            notes = " ".join(self.record["notes"])
            raise InputError(
                f"This model has no {split} split. {notes} Give other facts with --triples."
            )
        return evaluate(judged, graph, graph.split(split))

    def score(self, triples: Source, **options: Any) -> NDArray[np.float32]:
        """Each fact's score as an answer to (head, relation, ?). Higher is more plausible."""
        return self._score(inputs.facts_from(self.graph, triples, options))

    def score_table(self, triples: Source, **options: Any) -> "pd.DataFrame":
        """The facts with their `score`, and whether each is `known`."""
        facts = inputs.facts_from(self.graph, triples, options)
        return fact_table(
            self.graph, facts, score=self._score(facts), known=self.graph.holds(facts)
        )

    def _score(self, facts: Triples) -> NDArray[np.float32]:
        return self._trained.embedding.score(directed_as(facts, 0)).cpu().numpy()

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        *,
        queries: "Source | None" = None,
        top: int = 10,
        include_known: bool = False,
        **options: Any,
    ) -> "pd.DataFrame":
        """The likeliest new tails of a head, or heads of a tail; or so for many `queries`."""
        graph = self.graph
        if queries is None:
            if options:
                raise TypeError(
                    f"predict() got an unexpected keyword argument {next(iter(options))!r}"
                )
            asked = inputs.query_from(graph, head, relation, tail)
        elif (head, relation, tail) == (None, None, None):
            asked = inputs.queries_from(graph, queries, options)
        else:
            raise InputError("Give either queries, or a relation with a head or a tail.")
        known = graph.answers_to(asked)
        skip = None if include_known else known
        answers = best_answers(self._trained.embedding, asked, inputs.positive(top), skip)
        directed, scores = answers.as_directed(asked)
        return fact_table(graph, as_facts(directed), score=scores, known=known.contains(directed))

    def examples(self, count: int = 5) -> "pd.DataFrame":
        """Some test facts, each with the `guess` of a model that never saw it."""
        from rootward.completion.examples import held_out_examples

        return held_out_examples(self._trained, count)
