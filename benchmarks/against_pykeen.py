"""PyKEEN on the same facts. Its slow jobs run in part, and are scaled up by the caller."""

import logging
import warnings

import torch
from common import seconds
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import model_resolver
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from rootward import Graph

logging.disable(logging.WARNING)
warnings.simplefilter("ignore")


class Rival:
    def __init__(self, graph: Graph, name: str, facts: int | None = None, **options: int) -> None:
        self._graph = graph
        self._facts = CoreTriplesFactory.create(
            torch.tensor(
                graph.train[:: len(graph.train) // facts][:facts] if facts else graph.train
            ).long(),
            num_entities=len(graph.entities),
            num_relations=len(graph.relations),
        )
        self._model = model_resolver.make(
            name, triples_factory=self._facts, random_seed=0, **options
        )

    def train(self, epochs: int, batch: int, negatives: int) -> float:
        loop = SLCWATrainingLoop(
            model=self._model,
            triples_factory=self._facts,
            negative_sampler_kwargs={"num_negs_per_pos": negatives},
            automatic_memory_optimization=False,
        )
        return seconds(
            lambda: loop.train(self._facts, num_epochs=epochs, batch_size=batch, use_tqdm=False)
        )

    def rank_test_set(self, facts: int, batch: int) -> float:
        graph = self._graph
        test, *known = (torch.tensor(t).long() for t in (graph.test, graph.train, graph.valid))
        elapsed = seconds(
            lambda: RankBasedEvaluator().evaluate(
                self._model, test[:facts], batch, additional_filter_triples=known, use_tqdm=False
            )
        )
        return elapsed * len(test) / facts
