"""From the arguments of `classify` to its metrics and its table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rootward.api import inputs
from rootward.completion.predicting import fact_table
from rootward.errors import ArgumentError, InputError
from rootward.evaluation import classification
from rootward.evaluation.classification import Labelled, Scores
from rootward.evaluation.metrics import Metrics
from rootward.evaluation.protocol import refuse_added_ids
from rootward.graph.mirrors import pair_codes
from rootward.graph.readers import Source
from rootward.progress import Reporter
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd

_HOW_TO_LABEL = "Add a column named label, with true or false, or give the false triples with"


class _LabelledRows:
    """The rows of a labelled source, and then those of a source of false triples."""

    def __init__(
        self,
        trained: Trained,
        source: Source,
        negatives: "Source | None",
        options: Mapping[str, Any],
    ) -> None:
        self._trained, graph = trained, trained.graph
        self.parts = [inputs.rows_from(graph, source, options)]
        if negatives is not None:
            false = inputs.rows_from(graph, negatives, options)
            self.parts.append(false._replace(labels=np.zeros(len(false.facts))))
        self.facts = np.concatenate([part.facts for part in self.parts])
        self.labels = np.concatenate([part.labels for part in self.parts])
        refuse_added_ids(trained.evaluation_embedding, self.facts)
        self.is_trained_on = graph.holds(self.facts, graph.train)
        self.is_counted = ~np.isnan(self.labels) & ~self.is_trained_on

    def require_both_labels(self, name: str, option: str) -> None:
        for label, word in ((0, "false"), (1, "true")):
            if not (self.labels == label).any():
                raise InputError(f"No triple {name} is labelled {word}. {_HOW_TO_LABEL} {option}.")
            if not (self.labels[self.is_counted] == label).any():
                raise InputError(
                    f"The model was trained on every {word} triple {name}, so none would be a "
                    "test. Use triples that were held out from its training."
                )

    def scores(self, reporter: Reporter) -> Scores:
        with reporter.task("Scoring") as advance:
            return classification.triple_scores(self._trained, self.facts, advance)

    def labelled(self, scores: Scores) -> Labelled:
        return Labelled(self.facts, scores, self.labels == 1).take(self.is_counted)


def classify(
    trained: Trained,
    sources: "tuple[Source, Source | None]",
    for_thresholds: "tuple[Source | None, Source | None]",
    table: bool,
    options: Mapping[str, Any],
    reporter: Reporter,
) -> Metrics:
    """Each pair of sources is a labelled one, and one of false triples."""
    graph, asked = trained.graph, _LabelledRows(trained, *sources, options)
    asked.require_both_labels("to classify", "--negatives")
    others = _threshold_triples(trained, asked, *for_thresholds, options)
    scores = asked.scores(reporter)
    examples = others.labelled(others.scores(reporter)) if others else asked.labelled(scores)

    def thresholds_by(examples: Labelled) -> Scores:
        if others:
            by_relation = classification.choose_thresholds(examples, len(graph.relations))
            return np.asarray(by_relation[asked.facts[:, 1]])
        return classification.cross_validated_thresholds(
            examples, asked.facts, len(graph.relations)
        )

    thresholds, (_, counted, is_true) = thresholds_by(examples), asked.labelled(scores)
    # With the same score for every triple, the best threshold gives a relation's usual label.
    usual = thresholds_by(examples._replace(scores=0 * examples.scores)) <= 0
    found = {
        "auc": classification.area_under_roc(counted, is_true),
        **classification.decision_metrics((scores >= thresholds)[asked.is_counted], is_true),
        "true": int(is_true.sum()),
        "false": int((~is_true).sum()),
        "trained_on": int(asked.is_trained_on.sum()),
        "threshold_triples": len(examples.facts) if others else None,
        "baselines": {
            "majority": classification.decision_metrics(usual[asked.is_counted], is_true)
        },
    }
    return found | ({"table": _table(trained, asked, scores, thresholds)} if table else {})


def _threshold_triples(
    trained: Trained,
    asked: _LabelledRows,
    source: "Source | None",
    negatives: "Source | None",
    options: Mapping[str, Any],
) -> _LabelledRows | None:
    """Without those that are to be classified. None means that folds of those serve instead."""
    if source is None:
        if negatives is not None:
            raise ArgumentError("--threshold-negatives needs the true triples: --thresholds-from.")
        if len(np.unique(pair_codes(asked.facts[asked.is_counted]))) < classification.FOLDS:
            raise InputError(
                f"Triples about fewer than {classification.FOLDS} pairs of entities are too few to "
                "choose their own thresholds. Give other labelled triples with --thresholds-from."
            )
        return None
    others = _LabelledRows(trained, source, negatives, options)
    others.require_both_labels("for the thresholds", "--threshold-negatives")
    others.is_counted &= ~trained.graph.holds(others.facts, asked.facts[asked.is_counted])
    if len(set(others.labels[others.is_counted])) < 2:
        raise InputError(
            "Thresholds must be chosen on other true and false triples than those to classify. "
            "Give others, or leave --thresholds-from out to cross-validate."
        )
    return others


def _table(
    trained: Trained, asked: _LabelledRows, scores: Scores, thresholds: Scores
) -> "pd.DataFrame":
    import pandas as pd

    columns = {
        "triple_score": scores,
        "threshold": thresholds,
        "predicted": scores >= thresholds,
        "actual": pd.arrays.BooleanArray(asked.labels == 1, np.isnan(asked.labels)),
        "trained_on": asked.is_trained_on,
    }
    whole, tables, start = fact_table(trained.graph, asked.facts, **columns), [], 0
    for part in asked.parts:
        own = whole.iloc[start : (start := start + len(part.facts))]
        tables.append(part.added_to(own.reset_index(drop=True)))
    return pd.concat(tables, ignore_index=True)
