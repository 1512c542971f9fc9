"""`rootward.train`"""

from os import PathLike
from pathlib import Path
from typing import Any

from rootward.api.model import TrainedModel, load
from rootward.errors import SettingsError, StorageError
from rootward.graph.graph import Graph
from rootward.graph.readers import Source, read_graph
from rootward.kernels.cpu.jit import compiled_before
from rootward.models import model_class
from rootward.progress import Reporter
from rootward.settings import Settings
from rootward.storage import checkpoints, folder
from rootward.storage.trained import Trained
from rootward.training.fitting import Job


def train(
    graph: "Graph | Source | None" = None,
    settings: Settings | None = None,
    *,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    start_from: "TrainedModel | str | PathLike[str] | None" = None,
    progress: bool = True,
    **values: Any,
) -> TrainedModel:
    """Train on a graph, or on anything that `read_graph` takes.

    Keywords such as `model`, `dim`, `recipe`, `epochs` and `seed` are the fields of `Settings`; the
    recipe fills in the rest. With `out`, the run keeps checkpoints there and saves the model there.
    With `start_from`, it goes on from that model's weights, on a graph that has grown.
    """
    given, reporter = (settings or Settings()).changed(**values), Reporter(quiet=not progress)
    model_class(given.model)(given).parameters()  # these mistakes need not wait for the graph
    earlier = load(start_from) if isinstance(start_from, str | PathLike) else start_from
    if out is None:
        if resume:
            raise SettingsError("resume needs out: the folder of the run to go on with.")
        return TrainedModel(_plan(graph, given, earlier, reporter).run(reporter))

    path = Path(out).expanduser()
    with folder.claimed(path):
        unfinished = (path / checkpoints.NAME).exists()
        if not (overwrite or resume):
            folder.refuse_to_replace(path)
            if unfinished:
                raise StorageError(
                    f"{path} holds an unfinished run. Go on with --resume, or start afresh with "
                    "--overwrite."
                )
        job = _plan(graph, given, earlier, reporter)
        if resume and not (unfinished or overwrite) and folder.has_model(path):
            return TrainedModel(_finished_already(job, path))
        file = checkpoints.CheckpointFile(
            path, job.identity(), job.model.settings.checkpoint_seconds
        )
        trained = job.run(reporter, file, resume and unfinished)
        folder.save(trained, path)
        file.path.unlink(missing_ok=True)
    return TrainedModel(trained)


def as_graph(graph: "Graph | Source | None", reporter: Reporter) -> Graph:
    graph = graph if isinstance(graph, Graph) else read_graph(graph)
    for reading in graph.readings:
        reporter.say(f"Read {reading}.")
    return graph


def _plan(
    graph: "Graph | Source | None",
    given: Settings,
    earlier: TrainedModel | None,
    reporter: Reporter,
) -> Job:
    job = Job.plan(as_graph(graph, reporter), given, earlier._trained if earlier else None)
    settings = job.model.settings
    reporter.say(f"{job.graph.describe()}.")
    for note in job.notes:
        reporter.say(note)
    reporter.say(
        f"Model {settings.model}, dim {settings.dim}, recipe {settings.recipe}: "
        f"{settings.epochs} epochs on {settings.threads} threads."
    )
    if not compiled_before():
        reporter.say("The kernels are compiled as they are first used, which takes some seconds.")
    return job


def _finished_already(job: Job, path: Path) -> Trained:
    trained = folder.load(path)
    then = trained.settings.model_dump() | {"graph": trained.record["identity"]}
    if changed := checkpoints.differences(then, job.identity()):
        raise StorageError(
            f"{path} holds the model of another run: {changed}. To replace it, add --overwrite."
        )
    trained.record["resumed_from_step"] = trained.record["steps"]
    return trained
