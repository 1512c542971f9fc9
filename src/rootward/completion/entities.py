"""What a model says of entities alone: their neighbours and their levels."""

import numpy as np
import pandas as pd

from rootward.completion.predicting import best_answers
from rootward.errors import InputError
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import main_hierarchy
from rootward.kernels.comparisons import Candidates, Query
from rootward.models.base import Model, Parameter, Rows
from rootward.models.embedding import Embedding
from rootward.models.hyperbolic import HyperbolicModel
from rootward.storage.trained import Trained


class _Nearness(Model):
    """Another model's `nearness` as a score, so that the same kernels serve."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.settings)
        self._model = model

    def parameters(self) -> dict[str, Parameter]:
        return self._model.parameters()

    def query(self, anchor: Rows, relation: Rows) -> Query:
        return self._model.nearness(anchor, relation)

    def candidates(self, entity: Rows) -> Candidates:
        return Candidates(self._model.candidates(entity).vectors)


def _entity_table(graph: Graph, entities: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({"entity": graph.entities.ids_of(entities)} | columns)
    if graph.entities.names is not None:
        table["entity_name"] = graph.entities.labels_of(entities)
    return table


def similar(trained: Trained, entity: int, top: int) -> pd.DataFrame:
    """A hyperbolic model has a curvature per relation; here their parameters are averaged."""
    source = trained.embedding
    tables = {
        k: t if k == "entity" else t.mean(0, keepdim=True).repeat(2, 1)
        for k, t in source.tables.items()
    }
    answers = best_answers(
        Embedding(_Nearness(source.model), tables), np.array([[entity, 0]]), top + 1, None
    )
    others = np.flatnonzero(answers.entities[0] != entity)[:top]
    distances = -answers.scores[0, others]
    distances = np.sqrt(distances) if isinstance(source.model, HyperbolicModel) else distances
    return _entity_table(trained.graph, answers.entities[0, others], distance=distances)


def learned_levels(embedding: Embedding) -> np.ndarray:
    return embedding.model.level(embedding.weights)[:, 0].cpu().numpy()


def levels(trained: Trained, relation: str | None) -> pd.DataFrame:
    graph, learned = trained.graph, learned_levels(trained.embedding)
    try:
        number, hierarchy = main_hierarchy(graph, relation)
    except InputError:
        if relation is not None:
            raise
        return _entity_table(graph, np.arange(len(learned)), level=learned)
    table = _entity_table(graph, np.arange(len(learned)), level=learned, depth=hierarchy.depths)
    correlation = (
        table["level"].corr(table["depth"], method="spearman") if hierarchy.depth else np.nan
    )
    table.attrs = {
        "relation": graph.relations.labels_of([number])[0],
        "correlation": float(correlation),
    }
    return table
