"""`rootward.train_seeds`: the same training under several seeds."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rootward.api.model import TrainedModel
from rootward.api.training import GraphLike, as_graph, refuse_forgotten_graph, refuse_used, train
from rootward.arguments import checked
from rootward.errors import ArgumentError, StorageError
from rootward.evaluation.metrics import PER_QUERY
from rootward.progress import SILENT, Reporter
from rootward.settings import Settings
from rootward.storage import folder


@dataclass(frozen=True)
class SeedRuns:
    """Models that differ only in their seed. `compare` takes them as one model.

    Attributes:
        models: A `TrainedModel` for each seed.
    """

    models: list[TrainedModel]

    def __repr__(self) -> str:
        text = f"{self.models[0].settings.model}, {len(self.models)} seeds"
        if test := self.record["test"]:
            text += f": test MRR {test['mrr']:.3f} ± {test['std']['mrr']:.3f}"
        return f"<{text}>"

    @property
    def record(self) -> dict[str, Any]:
        """`seeds`, and `valid` and `test` (or None), each with the mean of every metric.

        Their `std` has the sample standard deviations, and their `runs` each seed's metrics.
        """
        records = [model.record for model in self.models]
        found: dict[str, Any] = {"seeds": [model.settings.seed for model in self.models]}
        for split in ("valid", "test"):
            runs = [record[split] for record in records]
            found[split] = _across_seeds(runs) if all(runs) else None
        return found


def _across_seeds(runs: list[dict[str, Any]]) -> dict[str, Any]:
    values = {name: [run[name] for run in runs] for name in PER_QUERY}
    found: dict[str, Any] = {name: statistics.fmean(own) for name, own in values.items()}
    found["std"] = {name: statistics.stdev(own) for name, own in values.items()}
    found["runs"] = [{name: run[name] for name in PER_QUERY} for run in runs]
    if any("embedding" in run for run in runs):
        found["embedding"] = _across_seeds([run.get("embedding", run) for run in runs])
    return found


@checked
def train_seeds(
    graph: GraphLike = None,
    settings: Settings | None = None,
    *,
    seeds: int | Iterable[int] = 5,
    out: str | PathLike[str] | None = None,
    progress: bool = True,
    **values: Any,
) -> SeedRuns:
    """Train once for each of several seeds, all on the same split.

    Args:
        graph: Anything that `train` takes. Where it has no splits, the hold-out is that of
            `hold_out_seed`, or else of the first seed.
        settings: As for `train`.
        seeds: The seeds; or how many, counting up from the setting `seed`.
        out: A folder. Each model is saved inside it, as `seed-0`, `seed-1` and so on.
        progress: Show progress on standard error.
        **values: The other arguments of `train`, such as `model`, `overwrite` and `resume`.

    Returns:
        The models, with the mean and the standard deviation of each metric in `record`.
    """
    chosen = (settings or Settings()).changed(
        **{name: values[name] for name in ("seed", "hold_out_seed") if name in values}
    )
    if isinstance(seeds, Iterable) and "seed" in values:
        raise ArgumentError("Give either a list of seeds, or their number and the first seed.")
    listed = seeds if isinstance(seeds, Iterable) else range(chosen.seed, chosen.seed + seeds)
    numbers = [Settings(seed=seed).seed for seed in listed]
    if len(set(numbers)) < max(2, len(numbers)):
        raise ArgumentError("seeds must be a number from 2 up, or two or more different seeds.")
    paths = dict.fromkeys(numbers) if out is None else _folders(Path(out).expanduser(), numbers)
    for path in filter(None, paths.values()):
        refuse_used(path, bool(values.get("overwrite") or values.get("resume")))
        if graph is None:
            refuse_forgotten_graph(None, path)
    if graph is None:
        refuse_forgotten_graph(values.get("start_from"), None)

    reporter, models = Reporter(quiet=not progress), []
    graph = as_graph(graph, SILENT)
    if not graph.is_split and chosen.hold_out_seed is None:
        values["hold_out_seed"] = numbers[0]
    for place, (seed, path) in enumerate(paths.items(), 1):
        reporter.say(f"Run {place} of {len(paths)}, with seed {seed}.")
        values["seed"] = seed
        models.append(train(graph, settings, out=path, progress=progress, **values))
    return SeedRuns(models)


def _folders(out: Path, seeds: list[int]) -> dict[int, Path]:
    paths = {seed: out / f"seed-{seed}" for seed in seeds}
    if folder.has_model(out):
        raise StorageError(f"{out} holds a single model. Choose another folder for the seeds.")
    saved = filter(folder.has_model, folder.seed_folders(out))
    if others := [run.name for run in saved if run not in paths.values()]:
        raise StorageError(
            f"{out} also holds {', '.join(others)}, which compare would count among these runs. "
            "Include those seeds, or choose another folder."
        )
    return paths
