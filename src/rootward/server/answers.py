"""The API's calls that ask the model. Each returns a JSON value."""

from contextlib import suppress
from typing import Any

from rootward.api.model import TrainedModel
from rootward.curation.store import DecisionStore
from rootward.errors import InputError
from rootward.report.terms import Terms, graph_name, own_levels
from rootward.server import arguments
from rootward.storage.tables import records
from rootward.trained import Trained

Row = dict[str, Any]


class Answers:
    def __init__(self, trained: Trained, store: DecisionStore) -> None:
        self._trained, self._model, self._store = trained, TrainedModel(trained), store
        self._graph, self._terms = trained.graph, Terms(trained.graph, own_levels(trained))

    def warm_up(self) -> None:
        """Builds the indexes and loads the kernels, which the first calls would wait for."""
        head, tail = self._graph.entities.ids_of(self._graph.train[0, ::2])
        (relation,) = self._graph.relations.ids_of(self._graph.train[:1, 1])
        self.search(arguments.Search(q=head[:100]))
        self.term(arguments.TermId(id=head))
        self.predict(arguments.Predict(head=head, relation=relation))
        if self._trained.reranker:  # otherwise one is fitted when a call first needs it
            self.explain(arguments.Explain(head=head, relation=relation, tail=tail))
            with suppress(InputError):  # the graph has no text
                self.place(arguments.Place(name="a new term"))

    def model(self, _: arguments.Arguments) -> Row:
        relations = self._graph.relations
        names = zip(relations.ids, relations.labels_of(range(len(relations))), strict=True)
        return {
            "name": graph_name(self._trained.record),
            "entities": len(self._graph.entities),
            "facts": len(self._graph.triples),
            "relations": [{"id": id_, "name": name} for id_, name in names],
            "language": self._graph.source_language,
        }

    def overview(self, _: arguments.Arguments) -> Row:
        return self._terms.overview()

    def search(self, asked: arguments.Search) -> Row:
        return self._terms.search(asked.q, asked.limit)

    def term(self, asked: arguments.TermId) -> Row:
        return self._terms.describe(self._graph.entities.find(asked.id))

    def predict(self, asked: arguments.Predict) -> list[Row]:
        table = self._model.predict(asked.head, asked.relation, asked.tail, top=asked.top)
        return self._with_decisions(records(table))

    def explain(self, asked: arguments.Explain) -> Row:
        explanation = self._model.explain(asked.head, asked.relation, asked.tail, progress=False)
        return self._with_decisions([explanation])[0]

    def place(self, asked: arguments.Place) -> list[Row]:
        term = asked.model_dump(include={"name", "definition", "synonyms"})
        id_ = asked.id or self._store.current().id_of_new_term(asked.name)
        table = self._model.place(
            [term | {"id": id_}], relation=asked.relation, top=asked.top, progress=False
        )
        return self._with_decisions(records(table))

    def _with_decisions(self, rows: list[Row]) -> list[Row]:
        truth_of = self._store.current().truth_of
        return [r | {"decision": truth_of((r["head"], r["relation"], r["tail"]))} for r in rows]
