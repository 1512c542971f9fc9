"""`rootward.train` and `rootward.train_sharded`"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from rootward.api.loading import load
from rootward.api.model import TrainedModel
from rootward.arguments import check_type, checked
from rootward.compiling import compiled_before
from rootward.errors import ArgumentError, InputError, SettingsError, StorageError
from rootward.graph.graph import Graph
from rootward.graph.readers import Source, read_graph
from rootward.models import model_class, split_class
from rootward.models.usage import refuse_unused, requested, unused_settings
from rootward.parallel.process_group import SINGLE_PROCESS, joined
from rootward.progress import SILENT, Reporter, count
from rootward.settings import Settings
from rootward.storage import checkpoints, folder
from rootward.trained import Trained
from rootward.training.devices import CUDA, choose_group_device, requested_device
from rootward.training.events import Callback
from rootward.training.job import Job

# A function is called only after the settings and the folder have been checked.
GraphLike: TypeAlias = "Graph | Source | Callable[[], Graph] | None"
Earlier: TypeAlias = "TrainedModel | str | PathLike[str] | None"


@checked
def train(
    graph: GraphLike = None,
    settings: Settings | None = None,
    *,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    start_from: Earlier = None,
    callback: Callback | None = None,
    progress: bool = True,
    **values: Any,
) -> TrainedModel:
    """Train on a graph, or on anything that `read_graph` takes.

    Args:
        graph: By default the bundled sample.
        settings: Such as another model's. The recipe fills in whatever is not given.
        out: A folder for the checkpoints and the model.
        overwrite: Replace a model or an unfinished run in `out`.
        resume: Continue from the checkpoint in `out`, if there is one.
        start_from: A model or its folder. Training starts from its weights.
        callback: Called with a `TrainingEvent` after each epoch and validation check of the fit
            that is measured. If it returns True, that fit stops, and the run goes on from there.
        progress: Show progress on standard error.
        **values: Fields of `Settings`, such as `model`, `dim`, `recipe`, `epochs` and `seed`.
            `model` is a built-in model's name, or a subclass of `Model`.

    Returns:
        The model, with its metrics in `record`.
    """
    request = _Request(graph, settings, values, start_from, callback)
    request.reporter = Reporter(quiet=not progress)
    requested_device(request.given.device)
    if graph is None:
        refuse_forgotten_graph(start_from, out)
    if out is not None:
        trained = request.run_into(Path(out).expanduser(), overwrite, resume)
        assert trained
        return TrainedModel(trained)
    needs_out = {"resume": resume, "overwrite": overwrite}
    needs_out["checkpoint_seconds"] = "checkpoint_seconds" in request.requested
    if name := next(filter(needs_out.get, needs_out), None):
        raise SettingsError(f"{name} needs out: the folder that the run is saved in.")
    return TrainedModel(request.plan().run(request.reporter))


@checked
def train_sharded(
    graph: GraphLike = None,
    settings: Settings | None = None,
    *,
    out: str | PathLike[str],
    overwrite: bool = False,
    resume: bool = False,
    start_from: Earlier = None,
    callback: Callback | None = None,
    progress: bool = True,
    **values: Any,
) -> TrainedModel | None:
    """`train`, with the entity table shared out among the processes that torchrun started.

    Every process makes the same call. docs/scaling.md has an example.

    Args:
        graph: As for `train`. Every process must be able to read it.
        settings: As for `train`.
        out: A folder for the checkpoints and the model.
        overwrite: Replace a model or an unfinished run in `out`.
        resume: Continue from the checkpoint in `out`, if there is one.
        start_from: A model or its folder. Training starts from its weights.
        callback: As for `train`.
        progress: Show the first process's progress on standard error.
        **values: Fields of `Settings`, as for `train`.

    Returns:
        The model in the first process, and None in the others.
    """
    request = _Request(graph, settings, values, start_from, callback)
    if graph is None:
        refuse_forgotten_graph(start_from, out)
    with joined() as processes:
        device = choose_group_device(request.given.device, processes)
        request.given = request.given.changed(device=device.type)
        request.processes = processes.on_cards() if device == CUDA else processes
        request.reporter = Reporter(quiet=not (progress and processes.is_main))
        trained = request.run_into(Path(out).expanduser(), overwrite, resume)
    return TrainedModel(trained) if trained else None


def as_graph(graph: GraphLike, reporter: Reporter) -> Graph:
    with reporter.waiting("Reading"):
        graph = graph() if callable(graph) else graph
        graph = graph if isinstance(graph, Graph) else read_graph(graph)
    for reading in graph.readings:
        reporter.say(f"Read {reading}.")
    return graph


def refuse_bad_encoder(given: Settings) -> None:
    """An encoder that cannot be loaded must fail before training, and not after it."""
    if given.with_evidence().encoder and given.encoder:
        from rootward.evidence.encoder import load_encoder

        load_encoder(given.encoder)


def refuse_forgotten_graph(start_from: Earlier, out: str | PathLike[str] | None) -> None:
    """For a run that names no graph: the sample must not take the place of a user's own work."""
    if start_from is not None:
        raise ArgumentError("--from needs the graph to train on: rootward train GRAPH --from DIR")
    if out is None:
        return
    with suppress(StorageError):  # no model is there, or a damaged one
        saved = folder.load_graph(path := Path(out).expanduser())
        if (saved.entities.lookup(read_graph().entities.id_column) < 0).any():
            raise ArgumentError(
                f"No graph is given, and the bundled sample would replace the model in {path}. "
                "Name the graph to train on, or choose another folder."
            )


class _Request:
    """A run's arguments. The mistakes that show before the graph is read are refused at once."""

    def __init__(
        self,
        graph: GraphLike,
        settings: Settings | None,
        values: dict[str, Any],
        start_from: Earlier,
        callback: Callback | None,
    ) -> None:
        check_type("start_from", start_from, TrainedModel | str | PathLike | None)
        self.graph, self.start_from, self.callback = graph, start_from, callback
        self.reporter, self.processes = SILENT, SINGLE_PROCESS
        settings = settings or Settings()
        values, self.kind = split_class(values)  # `kind` is a class that was given as the model
        self.given = given = settings.changed(**values)
        if not (self.kind or isinstance(start_from, TrainedModel)):  # those bring their own class
            model_class(given.model)(given).parameters()  # refuses an unknown name or a bad dim
        refuse_bad_encoder(given)
        # The settings that must have an effect.
        self.requested = requested(settings.given()) - values.keys() | requested(values)

    def plan(self) -> Job:
        with self.processes.together():
            earlier = self.start_from
            if isinstance(earlier, str | PathLike):
                earlier = load(earlier, "cpu", model=self.kind)
            graph = as_graph(self.graph, self.reporter)
            job = Job.plan(
                graph, self.given, earlier._trained if earlier else None, self.processes, self.kind
            )
            job.callback = self.callback
            refuse_unused(self.requested, unused_settings(job.model))
        # Machines may differ in their number of threads, and in nothing else.
        of_main, *others = self.processes.gather(job.identity | {"threads": None})
        for rank, identity in enumerate(others, 1):
            if changed := checkpoints.differences(of_main, identity):
                raise InputError(f"Process {rank} was not given the run of process 0: {changed}.")
        self._announce(job)
        return job

    def _announce(self, job: Job) -> None:
        settings, say = job.model.settings, self.reporter.say
        say(f"{job.graph.describe()}.")
        for note in job.notes:
            say(note)
        on_cpu = settings.device == "cpu"
        where = count(settings.threads or 1, "thread") if on_cpu else "a CUDA card"
        where += f" in each of {self.processes.size} processes" if self.processes.size > 1 else ""
        say(
            f"Model {settings.model}, dim {settings.dim}, recipe {settings.recipe}: "
            f"{count(settings.epochs, 'epoch')} on {where}."
        )
        if not job.reranks and "evidence" not in self.given.given():
            say(
                "The embedding answers alone. To rerank with paths and words, add --evidence words."
            )
        if on_cpu and not compiled_before():
            say("The kernels are compiled as they are first used, which takes some seconds.")

    def run_into(self, path: Path, overwrite: bool, resume: bool) -> Trained | None:
        """Train with checkpoints, and save. Only the main process gets the model."""
        processes = self.processes
        with ExitStack() as held:
            with processes.together():
                if processes.is_main:
                    held.enter_context(folder.claimed(path))
                    refuse_used(path, overwrite or resume)
                else:
                    folder.prepare(path)
                unfinished, has_model = (path / checkpoints.NAME).exists(), folder.has_model(path)
                # Without --overwrite, a run may replace only the model that was there at its start.
                if processes.is_main and unfinished and has_model and not overwrite:
                    unfinished = not checkpoints.is_outdated(path)
            unfinished, has_model = processes.gather((unfinished, has_model))[0]
            job = self.plan()
            seconds = job.model.settings.checkpoint_seconds
            file = checkpoints.CheckpointFile(path, job.identity, seconds, processes)
            if resume and has_model and not (unfinished or overwrite):
                with processes.together():
                    finished = _finished_already(job, path) if processes.is_main else None
                self.reporter.say(f"{path} holds this run's finished model, so nothing is trained.")
                return finished
            if resume and unfinished:
                file.load()
            try:
                trained = job.run(self.reporter, file)
            except KeyboardInterrupt:
                if file.path.exists():
                    self.reporter.say("Stopped. To continue, repeat the command with --resume.")
                raise
            with processes.together():
                if processes.is_main:
                    folder.save(trained, path)
                    file.remove()
            file.remove()  # the other processes' files go last, so that a resume finds them
        return trained if processes.is_main else None


def refuse_used(path: Path, allowed: bool) -> None:
    if allowed:
        return
    folder.refuse_to_replace(path)
    if (path / checkpoints.NAME).exists():
        raise StorageError(
            f"{path} holds an unfinished run. Continue it with --resume, or start afresh with "
            "--overwrite."
        )


def _finished_already(job: Job, path: Path) -> Trained:
    trained = folder.load(path, type(job.model))
    record = trained.record
    then = job.identity | trained.settings.model_dump()
    then |= {"graph": record.identity, "start_from": record.start_from}
    if changed := checkpoints.differences(then, job.identity):
        raise StorageError(
            f"{path} holds the model of another run: {changed}. To replace it, add --overwrite."
        )
    return replace(trained, record=record.changed(resumed_from_step=record.steps))
