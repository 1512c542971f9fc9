"""The trained model that users hold."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rootward.api import inputs
from rootward.arguments import check_type, checked
from rootward.completion.predicting import fact_table, predict, score_columns
from rootward.errors import ArgumentError
from rootward.evaluation.metrics import Metrics
from rootward.graph.graph import Graph
from rootward.graph.readers import Source
from rootward.models.module import EmbeddingModule
from rootward.progress import Reporter
from rootward.settings import Settings
from rootward.storage import folder
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from rootward.curation.decisions import Sources


class TrainedModel:
    """A trained model. Its methods take entities and relations by id or by name.

    Facts come from anything that `read_graph` takes as one table, with the same `options`.
    """

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy leaves out what the model has cached."""
        return type(self), (self._trained,)

    def __repr__(self) -> str:
        return f"<{self.settings.model}, dim {self.settings.dim}: {self.graph.describe()}>"

    @property
    def graph(self) -> Graph:
        """The graph that it knows, with its splits."""
        return self._trained.graph

    @property
    def settings(self) -> Settings:
        """Every setting of the run. `train(graph, model.settings)` uses the same ones."""
        return Settings(**self._trained.settings.model_dump())

    @property
    def has_own_vector(self) -> NDArray[np.bool_]:
        """For each entity, whether it was trained. The others share one stand-in vector."""
        return self._trained.has_own_vector.copy()

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """A copy of each parameter, with a row per entity, relation or directed relation."""
        return {name: w.cpu().numpy().copy() for name, w in self._trained.embedding.weights.items()}

    @property
    def record(self) -> dict[str, Any]:
        """What training measured: `valid`, `test`, `epochs`, `seconds`, `notes` and more."""
        return self._trained.record.as_dict()

    @checked
    def as_module(self) -> EmbeddingModule:
        """The embedding as a differentiable `torch.nn.Module`, with a copy of `weights`.

        Returns:
            A module whose `forward(heads, relations, tails)` takes ids by number. Its scores are
            those of `score`, or with a ranker those in the column `embedding_score`.
        """
        return EmbeddingModule(self._trained.embedding)

    @checked
    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model into a folder, which `load` opens.

        Args:
            path: The folder. It is made if need be, and other files in it are left alone.
            overwrite: Replace a model that is there.
        """
        with folder.claimed(target := Path(path).expanduser()):
            if not overwrite:
                folder.refuse_to_replace(target)
            folder.save(self._trained, target)

    @checked
    def evaluate(
        self,
        split: str | None = None,
        *,
        triples: "Source | None" = None,
        relation: str | Iterable[str] | None = None,
        typed: bool = False,
        candidates: Iterable[str] | None = None,
        ranks: bool = False,
        progress: bool = True,
        **options: Any,
    ) -> Metrics:
        """Rank held-out facts afresh, with weights and evidence that never saw them.

        Args:
            split: `test` (the default) or `valid`.
            triples: Other facts to rank, in place of a split. Those that were trained on are left
                out, and counted under `trained_on`.
            relation: Rank only the facts of this relation, or of these.
            typed: Rank each answer among the entities that share a declared type with it. One
                without a type is ranked among the entities at that end of the relation.
            candidates: Rank among these entities. A query with another answer is left out.
            ranks: Also give a table with a row for each query, under the key `ranks`.
            progress: Show progress on standard error.
            **options: How to read `triples`, as for `read_graph`.

        Returns:
            The filtered `mrr`, `mrr_interval`, `mr`, `hits@1`, `hits@3` and `hits@10`, and the
            numbers of `facts` and `queries`. The same stand under `by_side`, `by_relation`,
            `baselines` and, with a ranker, `embedding`. Where the candidates are limited,
            `candidates` is their mean number.
        """
        from rootward.api.evaluating import Selection, evaluate

        selection = Selection(split, triples, relation, typed, candidates, options)
        return evaluate(self._trained, selection, ranks, Reporter(quiet=not progress))

    @checked
    def classify(
        self,
        triples: Source,
        *,
        negatives: "Source | None" = None,
        thresholds_from: "Source | None" = None,
        threshold_negatives: "Source | None" = None,
        table: bool = False,
        progress: bool = True,
        **options: Any,
    ) -> Metrics:
        """Tell true triples from false ones, with the weights and evidence that `evaluate` uses.

        Triples that those were trained on, and rows with an empty label, count in no metric.

        Args:
            triples: The triples, with a column `label` of true or false. Without one, all are true.
            negatives: More triples, all false.
            thresholds_from: Other labelled triples, on which each relation's threshold is chosen.
                By default, ten-fold cross-validation over `triples` chooses them.
            threshold_negatives: More triples for `thresholds_from`, all false.
            table: Also give a row for each triple, under the key `table`.
            progress: Show progress on standard error.
            **options: How to read the tables, as for `read_graph`.

        Returns:
            `auc`, `accuracy`, `f1`, `precision` and `recall`; the numbers of `true`, `false` and
            `trained_on` triples, and of `threshold_triples`; and under `baselines`, the metrics of
            giving each relation its `majority` label.
        """
        from rootward.api.classifying import classify

        sources = (triples, negatives), (thresholds_from, threshold_negatives)
        return classify(self._trained, *sources, table, options, Reporter(quiet=not progress))

    @checked
    def score(self, triples: Source, **options: Any) -> NDArray[np.floating]:
        """Score each fact as an answer to (head, relation, ?), as `predict` does.

        Args:
            triples: The facts.
            **options: How to read them, as for `read_graph`.

        Returns:
            A score for each row, in their order. Higher is more plausible, within one query.
        """
        facts = inputs.facts_from(self.graph, triples, options)
        return np.asarray(score_columns(self._trained, facts)["score"])

    @checked
    def score_table(self, triples: Source, **options: Any) -> "pd.DataFrame":
        """`score`, as a table that keeps the source's other columns.

        Args:
            triples: The facts.
            **options: How to read them, as for `read_graph`.

        Returns:
            For each row: `head`, `relation`, `tail`, `score` and `known`; with a ranker,
            `embedding_score` and `implied`; the names; and then the source's other columns. Those
            of a file stay text. One whose name is taken gets `input_` in front of it.
        """
        rows = inputs.rows_from(self.graph, triples, options)
        columns = score_columns(self._trained, rows.facts)
        return rows.added_to(fact_table(self.graph, rows.facts, **columns))

    @checked
    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        *,
        queries: "Source | None" = None,
        top: int = 10,
        include_known: bool = False,
        skip_implied: bool = False,
        candidates: Iterable[str] | None = None,
        prefix: str | None = None,
        under: str | None = None,
        along: str | Iterable[str] | None = None,
        progress: bool = True,
        **options: Any,
    ) -> "pd.DataFrame":
        """The best new tails for a head, or heads for a tail, for one query or for many.

        Args:
            head: Ask for this entity's tails.
            relation: The query's relation. It may be left out if the graph has only one.
            tail: Ask for this entity's heads.
            queries: In place of those three, a table of facts with `?` for the head or the tail.
            top: How many answers to give for each query.
            include_known: Also give known facts and stated negatives, and the query's own entity
                where the relation has no such loops.
            skip_implied: With a ranker, leave out the answers that follow from known facts.
                Otherwise they come first.
            candidates: Only these answers.
            prefix: Only answers whose id starts with this.
            under: Only answers at or under this entity.
            along: The relations that `under` follows. By default is-a and part-of.
            progress: Show progress on standard error.
            **options: How to read `queries`, as for `read_graph`.

        Returns:
            A row for each answer, best first within each query, with `head`, `relation`, `tail`,
            `score`, `known` and the names. A ranker adds `embedding_score`, `implied` and `reason`.
        """
        graph = self.graph
        asked = inputs.queries_from(graph, (head, relation, tail), queries, options)
        if skip_implied and (include_known or self._trained.reranker is None):
            cause = (
                "include_known keeps every answer" if include_known else "the model has no ranker"
            )
            raise ArgumentError(f"skip_implied has no effect, since {cause}.")
        followed = inputs.subtree_relations(graph, along, under)
        among = inputs.limited(graph, candidates, prefix, under, followed)
        top = inputs.at_least_one("top", top)
        with Reporter(quiet=queries is None or not progress).task("Answering") as advance:
            return predict(
                self._trained,
                asked,
                top,
                among,
                include_known=include_known,
                skip_implied=skip_implied,
                advance=advance,
            )

    @checked
    def examples(self, count: int = 5) -> "pd.DataFrame":
        """Some test facts, drawn at random, each beside the guess of a model that never saw it.

        Args:
            count: How many to give.

        Returns:
            A row for each fact, with the true tail's filtered `rank`, and as `guess` the name of
            the tail that came first.
        """
        from rootward.completion.examples import held_out_examples

        return held_out_examples(self._trained, inputs.at_least_one("count", count))

    @checked
    def suggest(
        self,
        relation: str | None = None,
        top: int = 100,
        *,
        entity: str | None = None,
        subtree: str | None = None,
        candidates: Iterable[str] | None = None,
        prefix: str | None = None,
        under: str | None = None,
        tail_type: str | None = None,
        head_candidates: Iterable[str] | None = None,
        head_prefix: str | None = None,
        head_under: str | None = None,
        head_type: str | None = None,
        along: str | Iterable[str] | None = None,
        keep_obvious: bool = False,
        decisions: "Sources | None" = None,
        progress: bool = True,
    ) -> "pd.DataFrame":
        """The facts most likely to be missing. Known facts and stated negatives never are.

        Args:
            relation: Only facts of this relation.
            top: How many rows to give.
            entity: Only facts with this entity at one end.
            subtree: Only facts with one end at or under this entity.
            candidates: Only these tails.
            prefix: Only tails whose id starts with this.
            under: Only tails at or under this entity.
            tail_type: Only tails of this declared type, or instances of this class.
            head_candidates: Only these heads.
            head_prefix: Only heads whose id starts with this.
            head_under: Only heads at or under this entity.
            head_type: Only heads of this declared type, or instances of this class.
            along: The relations that subtrees follow. By default is-a and part-of.
            keep_obvious: Also give mirrors, loops, what the known facts imply or contradict, and
                what breaks a relation's usual types or cardinality. They have no confidence.
            decisions: Tables with a filled `decision` column, as for `changes`. Decided facts are
                left out. True ones count as known, and false ones as no evidence.
            progress: Show progress and the notes on standard error.

        Returns:
            A row for each fact, best first, with its `rank`, `confidence` (NaN where none can be
            justified), `score` as in `score`, the strongest `reason`, and a shortest `path`. The
            table's `attrs` hold `notes` for the reader, and the estimated `missing_share`.
            `decision` is empty, for a curator to fill.
        """
        from rootward.completion.suggesting import Limits, suggest
        from rootward.curation.lists import knowledge_after, with_decision_column

        graph, reporter = self.graph, Reporter(quiet=not progress)
        followed = inputs.subtree_relations(graph, along, subtree, under, head_under)
        number = inputs.relation_number(graph, relation)
        limits = Limits(
            np.arange(len(graph.relations)) if number is None else np.array([number]),
            inputs.limited(graph, entity, None, subtree, followed),
            inputs.limited(graph, head_candidates, head_prefix, head_under, followed, head_type),
            inputs.limited(graph, candidates, prefix, under, followed, tail_type),
        )
        top = inputs.at_least_one("top", top)
        knowledge = knowledge_after(self._trained, decisions, reporter)
        return with_decision_column(suggest(knowledge, top, limits, keep_obvious, reporter))

    @checked
    def audit(
        self,
        top: int = 100,
        *,
        relation: str | None = None,
        folds: int = 5,
        decisions: "Sources | None" = None,
        progress: bool = True,
    ) -> "pd.DataFrame":
        """The known facts most likely to be wrong, each judged by evidence that never saw it.

        Args:
            top: How many rows to give.
            relation: Only facts of this relation.
            folds: The number of cross-validation folds. Each trains an embedding.
            decisions: Tables with a filled `decision` column, as for `changes`. Decided facts are
                left out. True ones count as known, and false ones as no evidence.
            progress: Show progress and the notes on standard error.

        Returns:
            A row for each fact, the most doubtful first; a fact and its mirrors have one. `score`
            is lower the less supports the fact, and the better its rival is. `best_new_tail` names
            the best other tail. `rival` is that tail's id, or the best other head's in a relation
            that points down; `rival_side` says `tail` or `head`, and `reason` is the evidence for
            it. The table's `attrs` hold `notes` for the reader, and whether the ranker
            `is_measured`. `decision` is empty, as in `suggest`.
        """
        from rootward.completion.auditing import audit
        from rootward.curation.lists import knowledge_after, with_decision_column

        number = inputs.relation_number(self.graph, relation)
        top, reporter = inputs.at_least_one("top", top), Reporter(quiet=not progress)
        knowledge = knowledge_after(self._trained, decisions, reporter)
        return with_decision_column(audit(knowledge, top, folds, number, reporter))

    @checked
    def explain(
        self, head: str, relation: str, tail: str, *, progress: bool = True
    ) -> dict[str, Any]:
        """Where one fact stands, and the evidence for it.

        Args:
            head: An entity's id or name.
            relation: A relation's id or name.
            tail: An entity's id or name.
            progress: Show progress on standard error, if a ranker has to be fitted first.

        Returns:
            The fact's ids and names; its `status`, which is `known`, `implied`, `contradicted` or
            `new`; and a list of `reasons`: any chain or conflict, and then the ranker's evidence,
            the strongest first. Also `score` as in `score`, the tail's `rank` among the new tails
            on the shortlist, and `confidence` as in `suggest`. The last two may be None.
        """
        from rootward.completion.explaining import explain
        from rootward.completion.knowledge import Knowledge

        entities, reporter = self.graph.entities, Reporter(quiet=not progress)
        fact = entities.find(head), self.graph.relations.find(relation), entities.find(tail)
        return explain(Knowledge.of(self._trained, reporter), np.array([fact], np.int32), reporter)

    @checked
    def place(
        self,
        terms: "Source | None" = None,
        *,
        name: str | None = None,
        definition: str | None = None,
        synonyms: str | Iterable[str] | None = None,
        facts: "Source | None" = None,
        relation: str | None = None,
        top: int = 10,
        decisions: "Sources | None" = None,
        progress: bool = True,
        **options: Any,
    ) -> "pd.DataFrame":
        """The likeliest parents and other relations of new terms, from their text.

        Args:
            terms: A table with the columns id, name, definition, synonyms and type, or some of
                them. Each term is placed on its own, among the model's entities.
            name: The name of one term, in place of a table.
            definition: That term's definition.
            synonyms: That term's synonyms.
            facts: Known facts that have a term, by id or name, at one end. They are evidence, and
                their relations are not asked about again unless `relation` names one.
            relation: Give answers for this relation alone. By default they are parents, and the
                other facts whose confidence is 0.1 or more.
            top: The most answers for each term and relation.
            decisions: Tables with a filled `decision` column, as for `changes`. A term's decided
                facts are left out, and its true ones count as `facts`.
            progress: Show progress on standard error.
            **options: How to read the table of terms, as for `read_graph`.

        Returns:
            A row for each answer: `head`, `relation` and `tail`; its `rank` for that term and
            relation; the `confidence` that a curator would state it, which is NaN where that could
            not be measured; a `reason`; and whether it is `known`. `existing` is an entity that the
            term may repeat. `term`, `name`, `definition`, `synonyms` and `type` describe the term,
            which is the head unless the hierarchy's relation points down. The table's `attrs` hold
            `notes` for the reader, and the `placement` metrics of held-out terms. `decision` is
            empty, for a curator to fill.
        """
        from rootward.api import new_terms
        from rootward.curation.lists import place_undecided

        listed = new_terms.terms_from(terms, name, definition, synonyms, options)
        return place_undecided(
            self._trained,
            listed,
            new_terms.facts_of_terms(self.graph, listed, facts),
            inputs.relation_number(self.graph, relation),
            inputs.at_least_one("top", top),
            decisions,
            Reporter(quiet=not progress),
        )

    @checked
    def changes(
        self,
        decisions: "Sources",
        format: str,
        path: str | PathLike[str],
        *,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Write the accepted additions, removals and new terms, to apply to the graph's source.

        Args:
            decisions: A table from `suggest`, `audit` or `place` with its `decision` column filled
                in, as a file or a DataFrame; or a list of such tables.
            format: `kgcl`, `robot` for a ROBOT template, or `rdf`.
            path: The file to write. Its suffix chooses the syntax: `.json` for KGCL's JSON; `.tsv`
                or `.csv`; `.ttl`, `.nt`, `.rdf`, `.owl`, or `.ru` for a SPARQL update.
            overwrite: Replace a file that is there, unless it holds decisions or is the source.

        Returns:
            How many `additions`, `removals` and `new_terms` the file has, and `notes` on what it
            lacks. The notes are also printed.
        """
        from rootward.curation.decisions import read_decisions
        from rootward.curation.writing import write_changes

        decided = read_decisions(self.graph, decisions)
        summary = write_changes(self._trained, decided, format, Path(path).expanduser(), overwrite)
        for note in summary["notes"]:
            Reporter().say(note)
        return summary

    @checked
    def extend(
        self,
        triples: "Source | None" = None,
        *,
        names: "Source | Mapping[str, str] | None" = None,
        allow_new: bool = False,
        progress: bool = True,
        **options: Any,
    ) -> "TrainedModel":
        """Add facts, and train the ids in them that have no vector yet. Other vectors stay.

        Args:
            triples: The facts. An unknown entity becomes a new one, and is listed. It may instead
                be a table of terms that have no facts, with the columns that `place` takes.
            names: A table or mapping of ids and their names. Without `triples`, these are the terms
                to add.
            allow_new: Also accept new relations, obsolete ids, and near-duplicates of entities.
            progress: Show progress on standard error.
            **options: How to read `triples`, as for `read_graph`.

        Returns:
            A new model. This one is unchanged.
        """
        from rootward.api import new_terms
        from rootward.completion.extending import extend, refuse_doubtful_ids

        grown, facts = new_terms.additions(self.graph, triples, names, options)
        if not allow_new:
            refuse_doubtful_ids(self.graph, grown)
        return TrainedModel(extend(self._trained, grown, facts, Reporter(quiet=not progress)))

    @checked
    def similar(self, entity: str, top: int = 10) -> "pd.DataFrame":
        """An entity's nearest neighbours in the model's own geometry, with no relation applied.

        Entities without a vector of their own are left out, and cannot be asked about.

        Args:
            entity: Its id or name.
            top: How many to give.

        Returns:
            A row for each neighbour, nearest first, with its `entity` id, `distance` and name.
        """
        from rootward.completion.entities import similar

        return similar(
            self._trained, self.graph.entities.find(entity), inputs.at_least_one("top", top)
        )

    @checked
    def levels(self, relation: str | None = None) -> "pd.DataFrame":
        """Each entity's learned level, beside its true depth in a hierarchy.

        Args:
            relation: The hierarchical relation to take depths along. By default the main hierarchy.

        Returns:
            A row for each `entity`, with its `level` (NaN without a vector of its own) and, if the
            graph has a hierarchy, its `depth`. The table's `attrs` then hold that `relation`, and
            the two columns' rank `correlation`.
        """
        from rootward.completion.entities import levels

        return levels(self._trained, relation)

    @checked
    def export(self, format: str, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the entities' vectors for other programs.

        Entities without a vector of their own are left out.

        Args:
            format: `numpy`, `parquet`, `word2vec` or `projector`.
            path: The file to write; for `projector`, a folder.
            overwrite: Replace files that are there.
        """
        from rootward.storage.exports import export

        export(self._trained, format, Path(path).expanduser(), overwrite)

    @checked
    def plot(
        self,
        kind: str,
        *,
        relation: str | Sequence[str] | None = None,
        head: str | None = None,
        tail: str | None = None,
        root: str | None = None,
        beside: "TrainedModel | None" = None,
    ) -> "Figure":
        """A Matplotlib figure of what the model has learned.

        Args:
            kind: moduli, phases, polar, disk, curvature, attention, levels or training.
            relation: The relation to draw. A histogram takes several.
            head: For polar: the first entity to draw.
            tail: For polar: the second.
            root: For disk: the entity whose subtree is drawn.
            beside: A second model, drawn in a panel of its own.

        Returns:
            The figure. Its `savefig` writes it to a file.
        """
        from rootward.report.plots import Choice, plot

        check_type("beside", beside, TrainedModel | None)
        models = [self._trained] + ([beside._trained] if beside else [])
        return plot(kind, models, Choice(inputs.as_list(relation), head, tail, root))

    @checked
    def report(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one HTML page, which opens offline. docs/report.md describes it.

        Args:
            path: The file to write.
            overwrite: Replace a file that is there.
        """
        from rootward.report.page import write_report

        write_report(self._trained, Path(path).expanduser(), overwrite)
