"""Fitting one embedding, and choosing its model and settings."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from rootward.errors import SettingsError
from rootward.graph import benchmarks
from rootward.graph.facts import Triples
from rootward.graph.graph import Graph, extent
from rootward.kernels.threads import thread_count
from rootward.models import is_built_in, model_class, recipe_name
from rootward.models.base import Kind, Model
from rootward.models.definition import check_definition
from rootward.models.embedding import Embedding
from rootward.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from rootward.parallel.sharded import shard_of
from rootward.progress import Advance, unwatched
from rootward.settings import Settings
from rootward.settings.recipes import Shape, complete, default_model
from rootward.training.devices import choose_device
from rootward.training.events import Callback
from rootward.training.loop import Checkpoints, History, TrainingLoop
from rootward.training.resources import memory_needed, refuse_if_too_large, using_threads
from rootward.training.sampling import Sampler, WeightedFacts, seeded
from rootward.training.sharded_step import ShardedStepper
from rootward.training.step import Stepper


def shape_of(graph: Graph) -> Shape:
    return Shape(*extent(graph.train), len(graph.train), benchmarks.recognise(graph))


def choose_model(
    graph: Graph, given: Settings, processes: int = 1, kind: type[Model] | None = None
) -> Model:
    """The model, with every setting filled in. `kind` is its class, where a user gave that."""
    shape = shape_of(graph)
    if "model" not in given.given():
        given = given.changed(model=default_model(shape)[0])
    kind = kind or model_class(given.model)
    settings = complete(given.changed(model=recipe_name(kind)), kind.family, shape)
    settings = settings.changed(model=given.model)
    if not is_built_in(kind):
        check_definition(kind(settings))
    device = choose_device(settings.device, memory_needed(kind(settings), shape, processes))
    model = kind(settings.changed(device=device.type, threads=thread_count(settings.threads)))
    if processes > 1 and settings.negatives == "all":
        raise SettingsError(
            "negatives=all would bring every entity to every process. Give a number, such as "
            "--set negatives=1024, or train in one process."
        )
    refuse_if_too_large(model, shape, device, processes)
    return model


class Fit(NamedTuple):
    embedding: Embedding
    history: History


class FineTuning(NamedTuple):
    """Limits a fit to some of its facts and rows."""

    facts: WeightedFacts  # the only ones that batches are drawn from
    frozen: Mapping[Kind, int]  # how many of each table's first rows stay as they are


def initial_embedding(
    model: Model, facts: Triples, processes: ProcessGroup = SINGLE_PROCESS
) -> Embedding:
    """Seeded random weights for the ids of `facts`, followed by a stand-in entity and relation."""
    settings, device = model.settings, choose_device(model.settings.device)
    entities, relations = (count + 1 for count in extent(facts))
    own = range(processes.rank, entities, processes.size)
    embedding = Embedding.initial(model, entities, relations, seeded(settings.seed, 0), own)
    return shard_of(embedding.to(device), processes, entities)


def fit_embedding(
    model: Model,
    facts: Triples,
    *,
    epochs: int | None = None,
    start: Embedding | None = None,
    fine_tuning: FineTuning | None = None,
    validate: Callable[[Embedding], float] | None = None,
    stop_at: float = 1.0,
    seconds: float | None = None,
    checkpoints: Checkpoints | None = None,
    processes: ProcessGroup = SINGLE_PROCESS,
    advance: Advance = unwatched,
    callback: Callback | None = None,
) -> Fit:
    """Train an embedding on `facts`, with the device and threads of the model's settings.

    The result ends with the stand-in rows: `resized` to a graph, it gives them to every later id.

    Args:
        epochs: In place of the settings' own.
        start: Weights to train in place, instead of `initial_embedding(model, facts)`.
        validate: Gives an MRR. The fit stops early by it, and returns the best weights.
        stop_at: The share of the learning-rate schedule to run.
        seconds: The schedule speeds up to end within this time.
        checkpoints: Where to save the state, and to resume from if one was loaded.
        callback: Sees each epoch and validation check, and may stop the fit.
    """
    settings = model.settings
    with using_threads(settings.threads):
        embedding = start or initial_embedding(model, facts, processes)
        subset, frozen = fine_tuning or (None, None)
        entities, relations = embedding.entities, embedding.relations
        sampler = Sampler(facts, entities, relations, settings, embedding.device, subset)
        parts = max(sampler.groups, sampler.batch_size // sampler.groups)
        if processes.size > min(entities, parts):
            raise SettingsError(
                f"This graph or its batches are too small for {processes.size} processes."
            )
        stepper = (
            ShardedStepper(embedding, processes, sampler.log_expected)
            if processes.size > 1
            else Stepper(embedding, frozen, sampler.log_expected)
        )
        loop = TrainingLoop(
            stepper, sampler, epochs or settings.epochs, validate, stop_at, processes, callback
        )
        history = loop.run(advance, checkpoints, seconds)
    if not fine_tuning:
        _fill_gaps(embedding, facts)
    return Fit(embedding, history)


def _fill_gaps(embedding: Embedding, facts: Triples) -> None:
    """Give the stand-in to entities without facts that are numbered among those with some."""
    last = embedding.entities - 1
    is_gap = np.ones(last + 1, bool)
    is_gap[facts[:, 0]] = is_gap[facts[:, 2]] = is_gap[last] = False
    if is_gap.any():
        holder, (stand_in,) = embedding.for_facts(np.array([[last, 0, last]], np.int32))
        rows = embedding.local_rows(np.flatnonzero(is_gap))
        row = holder.tables["entity"][int(stand_in[0])].clone()
        embedding.tables["entity"][embedding.ids(rows[rows >= 0])] = row
