"""From a graph and settings to a trained model: hold out, fit, measure, and fit whole."""

import hashlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from rootward.evaluation.protocol import evaluate, sample, validator
from rootward.graph import benchmarks
from rootward.graph.facts import Triples
from rootward.graph.graph import SPLITS, Graph, extent
from rootward.graph.splitting import hold_out, leakage
from rootward.models import model_class
from rootward.models.base import Model
from rootward.models.embedding import Embedding
from rootward.progress import SILENT, Reporter
from rootward.settings import Settings
from rootward.settings.recipes import Shape, complete, default_model
from rootward.storage.checkpoints import CheckpointFile
from rootward.storage.trained import Trained
from rootward.training import warm_start
from rootward.training.loop import History, Run
from rootward.training.resources import choose_device, refuse_if_too_large, using_threads
from rootward.training.sampling import Sampler, seeded

# With fewer validation facts, chance would choose the best check.
_ENOUGH_TO_STEER = 50
# Each validation ranks at most this many pairs of a query and a candidate, or 200 facts.
_VALIDATION_PAIRS = 2 * 10**9


def shape_of(graph: Graph) -> Shape:
    return Shape(*extent(graph.train), len(graph.train), benchmarks.recognise(graph.fingerprint))


def choose_model(graph: Graph, given: Settings) -> Model:
    """The model, with every setting filled in."""
    shape = shape_of(graph)
    if "model" not in given.given():
        given = given.changed(model=default_model(shape)[0])
    kind = model_class(given.model)
    settings = complete(given, kind.family, shape)
    model = kind(settings.changed(threads=settings.threads or torch.get_num_threads()))
    refuse_if_too_large(model, shape, choose_device(settings.device))
    return model


def start_run(
    model: Model,
    facts: Triples,
    validate: Callable[[Embedding], float] | None = None,
    stop_at: float = 1.0,
) -> Run:
    """Its tables end with a stand-in for the entities, and for the relations, that `facts` lack."""
    settings, device = model.settings, choose_device(model.settings.device)
    entities, relations = (count + 1 for count in extent(facts))
    sampler = Sampler(facts, entities, relations, settings, device)
    embedding = Embedding.initial(model, entities, relations, seeded(settings.seed, 0))
    return Run(embedding.to(device), sampler, validate, stop_at)


def validation_size(graph: Graph, settings: Settings) -> int:
    return min(
        settings.validation_sample, max(200, _VALIDATION_PAIRS // (2 * extent(graph.train)[0]))
    )


@dataclass
class Job:
    """A graph in its splits, and the model to fit to it."""

    graph: Graph
    model: Model
    refit: bool  # whether the hold-out is our own, so that its facts are learned afterwards
    notes: list[str]
    started: float = field(default_factory=time.monotonic)
    earlier: Trained | None = None  # a model to go on from

    @classmethod
    def plan(cls, graph: Graph, given: Settings, earlier: Trained | None = None) -> "Job":
        given = warm_start.settings_after(earlier, given) if earlier else given
        started, model = time.monotonic(), choose_model(graph, given)
        target = graph.relations.find(given.target_relation) if given.target_relation else None
        learned = warm_start.learned_facts(earlier, graph) if earlier else None
        if graph.is_split:
            notes = [] if target is None else ["The graph came split, so its splits are kept."]
            job = cls(graph, model, False, notes, started, earlier)
        else:
            split, notes = hold_out(graph, given.seed, target, learned)
            job = cls(split, model, split.is_split, notes, started, earlier)
        valid = len(job.graph.valid)
        if job.graph.is_split and valid < _ENOUGH_TO_STEER:
            notes.append(
                f"{valid} validation facts are too few to steer by, so the schedule is fixed."
            )
        elif valid > (size := validation_size(job.graph, model.settings)):
            notes.append(f"Training is steered by a sample of {size:,} validation facts.")
        return job

    def identity(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for split in SPLITS:
            digest.update(np.ascontiguousarray(self.graph.split(split)).tobytes() + b"|")
        for ids in (self.graph.entities.ids, self.graph.relations.ids):
            digest.update(ids.buffers()[2])
        settings = self.model.settings.model_dump(exclude={"checkpoint_seconds"})
        return settings | {"graph": digest.hexdigest()}

    def run(
        self,
        reporter: Reporter = SILENT,
        checkpoints: CheckpointFile | None = None,
        resume: bool = False,
    ) -> Trained:
        graph, settings = self.graph, self.model.settings
        tensors, state = checkpoints.load() if checkpoints and resume else ({}, {})
        record: dict[str, Any] = state.get("kept", {})
        resumed_from = record.get("steps", 0) + state.get("history", {}).get("step", 0)
        seconds = self._seconds_for_each_fit()

        def fit(name: str, run: Run) -> tuple[Embedding, History]:
            if state:
                run.restore(tensors, state.pop("history"))
                state.clear()
            elif earlier := self.earlier:
                # What is measured starts from weights that never saw the hold-out either.
                source = earlier.embedding if record or not graph.is_split else earlier.judged
                warm_start.copy_weights(source, earlier.graph, run.embedding, graph)
            with reporter.task(name) as advance:
                history = run.fit(advance, checkpoints, seconds)
            return run.embedding.resized(len(graph.entities), len(graph.relations)), history

        with using_threads(settings.threads):
            if record:
                tables: Any = {k[5:]: t for k, t in tensors.items() if k.startswith("kept.")}
                first = Embedding(self.model, tables)
            else:
                steers = len(graph.valid) >= _ENOUGH_TO_STEER
                validate = validator(graph, validation_size(graph, settings)) if steers else None
                first, history = fit("Training", start_run(self.model, graph.train, validate))
                record = self._measure(first, history)
            final = first
            if self.refit:
                if checkpoints:
                    checkpoints.kept = record
                    checkpoints.kept_tensors = {f"kept.{k}": t for k, t in first.tables.items()}
                whole = start_run(self.model, graph.triples, None, record["best_progress"])
                final, _ = fit("Fitting all facts", whole)
        record |= {"seconds": time.monotonic() - self.started, "resumed_from_step": resumed_from}
        record["identity"] = self.identity()["graph"]
        return Trained(graph, final, first if self.refit else None, record)

    def _seconds_for_each_fit(self) -> float | None:
        """Equal, or the metrics would be of a better model than the one that answers."""
        limit = self.model.settings.time_limit
        return limit and 0.9 * limit / (1 + self.refit)

    def _measure(self, embedding: Embedding, history: History) -> dict[str, Any]:
        graph, notes, record = self.graph, list(self.notes), dict[str, Any]()
        most = max(200, 10 * _VALIDATION_PAIRS // (2 * len(graph.entities)))
        for name in ("valid", "test"):
            triples = sample(graph.split(name), most)
            record[name] = evaluate(embedding, graph, triples) if len(triples) else None
            if len(triples) < len(graph.split(name)):
                notes.append(
                    f"The {name} metrics are of a sample of {most:,} facts; evaluate ranks all."
                )
        if history.progress < 1:
            notes.append("Training stopped early, because validation had stopped improving.")
        return record | {
            "epochs": len(history.losses),
            "fresh_epochs": self.earlier.record["fresh_epochs"]
            if self.earlier
            else history.whole_schedule,
            "steps": history.step,
            "seconds_per_epoch": statistics.median(history.epoch_seconds),
            "best_progress": min(1.0, history.best["progress"]) if history.best else 1.0,
            "losses": history.losses,
            "checks": history.checks,
            "leakage": {} if self.refit else leakage(graph),
            "notes": notes,
            "readings": [str(reading) for reading in graph.readings],
        }
