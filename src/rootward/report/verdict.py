"""The report's opening summary: how often the model is right, overall and for each relation."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rootward.trained import Trained

# A rate measured on n facts has a 95% interval of up to ±1/√n: here, about ±22 points.
ENOUGH_FACTS = 20


class Rates(NamedTuple):
    """How often the true answer came first, and among the first ten."""

    name: str
    facts: int
    first: float
    top_ten: float
    mrr: float

    @property
    def too_few(self) -> bool:
        return self.facts < ENOUGH_FACTS


@dataclass(frozen=True)
class Verdict:
    split: str  # test, or valid where there is no test split
    overall: Rates
    baseline: Rates  # the best one
    by_relation: dict[str, Rates]  # by id, the most often right first

    @property
    def beats_baseline(self) -> bool:
        return self.overall.mrr > self.baseline.mrr

    @property
    def measured(self) -> list[Rates]:
        """The relations with enough held-out facts."""
        return [rates for rates in self.by_relation.values() if not rates.too_few]


def verdict_on(trained: Trained) -> Verdict | None:
    """None where no fact was held out."""
    split = "test" if trained.record.test else "valid"
    if not (metrics := getattr(trained.record, split)):
        return None
    relations = trained.graph.relations
    ids = list(metrics["by_relation"])
    by_relation = {
        id_: _rates(name, metrics["by_relation"][id_])
        for id_, name in zip(ids, relations.labels_of(relations.find_all(ids)), strict=True)
    }
    baselines = (_rates(name, own) for name, own in metrics["baselines"].items())
    return Verdict(
        split,
        _rates(split, metrics),
        max(baselines, key=lambda rates: rates.mrr),
        dict(sorted(by_relation.items(), key=lambda item: (-item[1].first, -item[1].top_ten))),
    )


def percent(share: float) -> str:
    """In whole percent, without rounding to "never" or to "always"."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _rates(name: str, metrics: dict[str, Any]) -> Rates:
    facts = metrics.get("facts", metrics["queries"] // 2)  # older models counted only queries
    return Rates(name, facts, metrics["hits@1"], metrics["hits@10"], metrics["mrr"])
