"""From a graph and settings to a trained model: hold out, fit, measure, refit and rerank."""

import hashlib
import statistics
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from rootward.errors import SettingsError, warn_caller
from rootward.evaluation.protocol import validator
from rootward.evaluation.recorded import embedding_metrics, most_recorded
from rootward.graph.facts import Triples
from rootward.graph.graph import SPLITS, Graph, extent
from rootward.graph.leakage import leakage
from rootward.graph.roles import roles_of
from rootward.graph.splitting import hold_out
from rootward.models import is_built_in
from rootward.models.base import Model
from rootward.models.definition import fingerprint_digest, untraced_note
from rootward.models.embedding import Embedding
from rootward.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from rootward.parallel.sharded import shard_of
from rootward.progress import SILENT, Reporter
from rootward.settings import Settings
from rootward.storage.checkpoints import CheckpointFile, FirstFit
from rootward.trained import Trained, TrainingRecord, answering_facts
from rootward.training import warm_start
from rootward.training.devices import choose_device
from rootward.training.events import Callback
from rootward.training.fitting import Fit, choose_model, fit_embedding, initial_embedding
from rootward.training.loop import History
from rootward.training.resources import TimeLimits, using_threads

# With fewer validation facts, chance would choose the best check.
_MIN_VALIDATION_FACTS = 50
# Each validation ranks at most this many pairs of a query and a candidate, or 200 facts.
_VALIDATION_PAIRS = 2 * 10**9
_RANKER_SHARE, _PLACER_SHARE = 0.15, 0.05  # of a time limit


def validation_size(graph: Graph, settings: Settings) -> int:
    return min(
        settings.validation_sample, max(200, _VALIDATION_PAIRS // (2 * extent(graph.train)[0]))
    )


@dataclass
class Job:
    """A graph in its splits, and the model to fit to it."""

    graph: Graph
    model: Model
    notes: list[str]
    started: float = field(default_factory=time.monotonic)
    earlier: Trained | None = None  # the model to start from
    processes: ProcessGroup = SINGLE_PROCESS
    callback: Callback | None = None  # is called during the first fit only

    @classmethod
    def plan(
        cls,
        graph: Graph,
        given: Settings,
        earlier: Trained | None = None,
        processes: ProcessGroup = SINGLE_PROCESS,
        kind: type[Model] | None = None,
    ) -> "Job":
        """`kind` is the model's class, where a user gave that in place of a name."""
        if earlier:
            given = warm_start.settings_after(earlier, given)
            kind = kind or type(earlier.embedding.model)
        started = time.monotonic()
        model = choose_model(graph, given.with_evidence(), processes.size, kind)
        if earlier:
            warm_start.refuse_other_parameters(earlier, model)
        if note := untraced_note(model):
            warn_caller(note)
        named = given.target_relation
        targets = graph.relations.find_all([named] if isinstance(named, str) else named or [])
        learned = warm_start.learned_facts(earlier, graph) if earlier else None
        if graph.is_split:
            if given.hold_out_size is not None or given.hold_out_seed is not None:
                raise SettingsError(
                    "The graph came split, so there is no hold-out whose size or seed can be set."
                )
            notes = ["The graph came split, so its splits are kept."] if named else []
        else:
            seed = given.seed if given.hold_out_seed is None else given.hold_out_seed
            size = given.hold_out_size
            graph, notes = hold_out(graph, seed, targets.tolist() or None, learned, size)
        valid = len(graph.valid)
        if graph.is_split and valid < _MIN_VALIDATION_FACTS:
            notes.append(
                f"{valid} validation facts are too few for early stopping, so all epochs are run."
            )
        elif valid > (most := validation_size(graph, model.settings)):
            notes.append(f"Early stopping uses a sample of {most:,} validation facts.")
        return cls(graph, model, notes, started, earlier, processes)

    @cached_property
    def refits(self) -> bool:
        """Whether the model that answers learns more facts than the one that is measured."""
        return len(answering_facts(self.graph)) > len(self.graph.train)

    @property
    def reranks(self) -> bool:
        return self.model.settings.evidence != "embedding"

    @cached_property
    def fits(self) -> int:
        """How many embeddings the run trains."""
        if not self.reranks:
            return 1 + self.refits
        from rootward.training.second_stage import plan_folds

        return 1 + self.refits + plan_folds(self.graph, self.model.settings).folds

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything that determines the weights. A run resumes only with the same identity."""
        graph, digest = self.graph, hashlib.sha256()
        for split in SPLITS:
            digest.update(np.ascontiguousarray(graph.split(split)).ravel().data)
            digest.update(b"|")
        digest.update(np.ascontiguousarray(graph.added).ravel().data)
        for ids in (graph.entities.id_column, graph.relations.id_column):
            digest.update(ids.buffers()[2])
        if self.reranks:
            for column in graph.entities.columns.values():
                digest.update(pa.record_batch({"text": column}).serialize())
            digest.update(repr(roles_of(graph)).encode())
        return self.model.settings.model_dump(exclude={"checkpoint_seconds"}) | {
            "graph": digest.hexdigest(),
            "formula": None if is_built_in(type(self.model)) else fingerprint_digest(self.model),
            "start_from": warm_start.digest(self.earlier) if self.earlier else None,
            "processes": self.processes.size,
        }

    def run(
        self, reporter: Reporter = SILENT, checkpoints: CheckpointFile | None = None
    ) -> Trained:
        """Fit on `train`, measure on `valid` and `test`, refit, and add the ranker.

        It resumes from `checkpoints` if they have been loaded. Of a sharded run's processes, only
        the main one gets the whole model.
        """
        with using_threads(self.model.settings.threads):
            if checkpoints and checkpoints.first_fit:
                first, record = self._restored(checkpoints.first_fit)
            else:
                first, history = self._fit(reporter, checkpoints)
                record = self._measure(first, history, reporter)
            final = self._refit(first, record, reporter, checkpoints) if self.refits else first
            trained = Trained(self.graph, final, first if self.refits else None, record).gathered()
            del first, final
            with self.processes.together():
                if self.reranks and self.processes.is_main:
                    from rootward.training.finishing import with_second_stage

                    trained = with_second_stage(trained, self._time_limits, reporter)
        trained.record = trained.record.changed(
            seconds=time.monotonic() - self.started,
            resumed_from_step=checkpoints.resumed_from_step if checkpoints else 0,
        )
        return trained

    def _fit(self, reporter: Reporter, checkpoints: CheckpointFile | None) -> Fit:
        graph, validate, source = self.graph, None, None
        if len(graph.valid) >= _MIN_VALIDATION_FACTS:
            validate = validator(graph, validation_size(graph, self.model.settings))
        if earlier := self.earlier:
            # A model that is measured must start from weights that never saw its hold-out.
            source = earlier.evaluation_embedding if graph.is_split else earlier.embedding
        return self._train(
            "Training",
            graph.train,
            source,
            reporter,
            checkpoints,
            validate=validate,
            callback=self.callback,
        )

    def _refit(
        self,
        first: Embedding,
        record: TrainingRecord,
        reporter: Reporter,
        checkpoints: CheckpointFile | None,
    ) -> Embedding:
        """The same schedule on all facts, up to the point where validation was best."""
        if checkpoints:
            checkpoints.first_fit = FirstFit(first.tables, record)
        facts = answering_facts(self.graph)
        source = self.earlier.embedding if self.earlier else None
        return self._train(
            "Fitting all facts", facts, source, reporter, checkpoints, stop_at=record.best_progress
        ).embedding

    def _train(
        self,
        label: str,
        facts: Triples,
        source: Embedding | None,
        reporter: Reporter,
        checkpoints: CheckpointFile | None,
        **schedule: Any,
    ) -> Fit:
        """An embedding with a row for every id, started from the earlier model's `source`."""
        graph, start = self.graph, None
        if self.earlier and source:
            start = initial_embedding(self.model, facts, self.processes)
            warm_start.copy_weights(source, self.earlier.graph, start, graph)
        with reporter.task(label) as advance:
            embedding, history = fit_embedding(
                self.model,
                facts,
                start=start,
                seconds=self._time_limits.each_fit,
                checkpoints=checkpoints,
                processes=self.processes,
                advance=advance,
                **schedule,
            )
        return Fit(embedding.resized(len(graph.entities), len(graph.relations)), history)

    @property
    def _time_limits(self) -> TimeLimits:
        """All fits get equal time, so that the measured model resembles the one that answers."""
        if not (limit := self.model.settings.time_limit):
            return TimeLimits()
        each_fit = (0.9 - _RANKER_SHARE * self.reranks) * limit / self.fits
        return TimeLimits(each_fit, _RANKER_SHARE * limit, _PLACER_SHARE * limit)

    def _restored(self, saved: FirstFit) -> tuple[Embedding, TrainingRecord]:
        device = choose_device(self.model.settings.device)
        embedding = Embedding(self.model, saved.tables).to(device)
        return shard_of(embedding, self.processes, len(self.graph.entities)), saved.record

    def _measure(
        self, embedding: Embedding, history: History, reporter: Reporter
    ) -> TrainingRecord:
        graph, notes, most = self.graph, list(self.notes), most_recorded(self.graph)
        # With a ranker, the metrics are taken after it is fitted, and include the embedding's.
        metrics = {} if self.reranks else embedding_metrics(embedding, graph, reporter)
        for name in ("valid", "test"):
            if most < len(graph.split(name)):
                notes.append(
                    f"The {name} metrics are of a sample of {most:,} facts; evaluate ranks all."
                )
        if note := untraced_note(self.model):
            notes.append(note)
        if history.stopped_by_callback:
            notes.append("Training stopped early, because the callback asked for it.")
        elif history.progress < 1:
            notes.append("Training stopped early, because validation had stopped improving.")
        earlier = self.earlier
        return TrainingRecord(
            valid=metrics.get("valid"),
            test=metrics.get("test"),
            epochs=len(history.losses),
            fresh_epochs=earlier.record.fresh_epochs if earlier else history.planned_epochs,
            steps=history.step,
            seconds_per_epoch=statistics.median(history.epoch_seconds),
            best_progress=min(1.0, history.best["progress"] if history.best else history.progress),
            losses=history.losses,
            checks=history.checks,
            leakage={} if graph.own_hold_out else leakage(graph),
            notes=notes,
            readings=[str(reading) for reading in graph.readings],
            source=graph.readings[0].source if graph.readings else None,
            identity=self.identity["graph"],
            start_from=self.identity["start_from"],
        )
