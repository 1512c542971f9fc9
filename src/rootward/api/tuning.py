"""`rootward.tune`"""

import time
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from rootward.api.inputs import at_least_one
from rootward.api.model import TrainedModel
from rootward.api.training import GraphLike, as_graph, refuse_bad_encoder
from rootward.arguments import checked
from rootward.errors import SettingsError
from rootward.models import split_class
from rootward.progress import Reporter
from rootward.settings import Settings
from rootward.storage import folder
from rootward.training.job import Job


@checked
def tune(
    graph: GraphLike,
    out: str | PathLike[str],
    time_limit: float,
    *,
    trials: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **fixed: Any,
) -> TrainedModel:
    """Search models and settings within `time_limit` seconds, and leave the best model in `out`.

    A search that `out` already holds is continued.

    Args:
        graph: Anything that `train` takes.
        out: A folder for the search's journal and the best model.
        time_limit: The seconds for the search and for training the best settings once more.
        trials: Also stop once this many have finished, counting those of earlier runs.
        overwrite: Start afresh, and replace whatever model `out` holds.
        progress: Show progress on standard error.
        **fixed: Settings that the search must keep. Each applies to the models that use it.
            `model` may be a subclass of `Model`.

    Returns:
        The best model. Its `record` also has `trials`, and the `chosen` settings.
    """
    if not find_spec("optuna"):
        raise SettingsError("tune needs Optuna. Install it with: pip install optuna")
    from rootward.training import tuning

    Settings(time_limit=time_limit)  # refuses a limit that is out of range
    if trials is not None:
        at_least_one("trials", trials)
    fixed, kind = split_class(fixed)
    deadline, given = time.monotonic() + time_limit, Settings(**fixed).with_evidence()
    refuse_bad_encoder(given)
    path, reporter = Path(out).expanduser(), Reporter(quiet=not progress)
    with folder.claimed(path):
        journal = path / tuning.JOURNAL
        kept = None if overwrite or not folder.has_model(path) else folder.load(path, kind).record
        # A search may replace the model that it left itself, and no other.
        if kept and not (kept.chosen and journal.exists()):
            folder.refuse_to_replace(path)
        facts = as_graph(graph, reporter)
        models = [given.model] if "model" in fixed else tuning.MODELS
        search = tuning.Search(facts, given, models, path, afresh=overwrite, kind=kind)
        if kept and not search.has_made(kept):
            folder.refuse_to_replace(path)
        best = search.run(deadline, trials, reporter)
        trained = Job.plan(facts, best, kind=kind).run(reporter)
        trained.record = trained.record.changed(trials=len(search.finished()), chosen=best.given())
        folder.save(trained, path)
    return TrainedModel(trained)
