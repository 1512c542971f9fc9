"""`rootward.compare`"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from rootward.api.evaluating import Selection
from rootward.api.loading import load
from rootward.api.model import TrainedModel
from rootward.api.seeds import SeedRuns
from rootward.arguments import check_type, checked
from rootward.errors import ArgumentError, InputError
from rootward.evaluation.metrics import PER_QUERY
from rootward.evaluation.protocol import RankingTask, filtered_answers
from rootward.evaluation.significance import holm, paired_bootstrap
from rootward.graph.graph import SPLITS, Graph, extent
from rootward.graph.mirrors import pair_codes
from rootward.graph.readers import Source
from rootward.progress import Reporter
from rootward.storage import folder
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd

Compared: TypeAlias = TrainedModel | SeedRuns | str | PathLike[str]

# Runs of one model may differ in these settings.
_NOT_OF_THE_MODEL = {"seed", "hold_out_seed", "device", "threads", "checkpoint_seconds"}


@checked
def compare(
    models: Sequence[Compared] | Mapping[str, Compared],
    split: str | None = None,
    *,
    triples: "Source | None" = None,
    relation: str | Iterable[str] | None = None,
    typed: bool = False,
    candidates: Iterable[str] | None = None,
    metric: str = "mrr",
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> "pd.DataFrame":
    """Test whether models differ from the first one, by a paired bootstrap on the same queries.

    Models with different splits are refused.

    Args:
        models: Two or more, in a list or by name in a dict. Each is a model, the result of
            `train_seeds`, or the folder of either.
        split: `test` (the default) or `valid`.
        triples: Other facts to rank, in place of a split.
        relation: Rank only the facts of this relation, or of these.
        typed: Rank among the entities of each answer's type, as in `TrainedModel.evaluate`.
        candidates: Rank among these entities, as in `TrainedModel.evaluate`.
        metric: The one to test: `mrr`, `mr`, `hits@1`, `hits@3` or `hits@10`.
        device: Where the models that are given as folders are loaded, as for `load`.
        progress: Show progress on standard error.
        **options: How to read `triples`, as for `read_graph`.

    Returns:
        A row for each `model`, with its number of `seeds`, the mean of each metric, and `std`: the
        tested metric's standard deviation over seeds. Each row after the first has its
        `difference` from the first, a 95% interval from `low` to `high`, and a two-sided
        `p_value`, with Holm's correction where there are several.
    """
    import pandas as pd

    selection = Selection(split, triples, relation, typed, candidates, options)
    if metric not in PER_QUERY:
        raise ArgumentError(f"The metric must be one of {', '.join(PER_QUERY)}, not {metric!r}.")
    if isinstance(models, str) or len(models) < 2:
        raise ArgumentError("compare needs a list of two or more models.")
    named = models if isinstance(models, Mapping) else _named(models)
    runs = {name: _runs(name, model, device) for name, model in named.items()}
    task, reporter = _shared_task(runs, selection), Reporter(quiet=not progress)

    rows, values = [], []
    for name, own in runs.items():
        with reporter.task(f"Ranking with {name}") as advance:
            measured = ((run.evaluation_embedding, run.evaluation_pipeline) for run in own)
            ranks = np.array([task.ranks(*model, advance)[0] for model in measured])
        values.append(PER_QUERY[metric](ranks))
        means = {key: of_ranks(ranks).mean() for key, of_ranks in PER_QUERY.items()}
        std = values[-1].mean(1).std(ddof=1) if len(own) > 1 else np.nan
        rows.append({"model": name, "seeds": len(own), **means, "std": std})
    tests = [paired_bootstrap(values[0], own, pair_codes(task.directed)) for own in values[1:]]
    for row, test, p_value in zip(rows[1:], tests, holm([t.p_value for t in tests]), strict=True):
        row |= {"difference": test.mean, "low": test.low, "high": test.high, "p_value": p_value}
    table = pd.DataFrame(rows)
    table.attrs = {"metric": metric, "facts": len(task.facts), "queries": len(task.directed)}
    return table


def _named(models: Sequence[Compared]) -> dict[str, Compared]:
    """A folder goes by its path, and a model by its formula. A repeated name gets a number."""
    names = []
    for model in models:
        first = model.models[0] if isinstance(model, SeedRuns) else model
        if isinstance(first, TrainedModel):
            names.append(first.settings.model + " + ranker" * bool(first._trained.reranker))
        else:
            names.append(str(first))
    repeats = Counter(names)
    return {
        name if repeats[name] == 1 else f"{name} ({place})": model
        for place, (name, model) in enumerate(zip(names, models, strict=True), 1)
    }


def _runs(name: str, model: Compared, device: str) -> list[Trained]:
    check_type("Each of the models", model, Compared)
    if isinstance(model, TrainedModel):
        return [model._trained]
    if isinstance(model, SeedRuns):
        runs = [run._trained for run in model.models]
    else:
        path = Path(model).expanduser()
        paths = [path] if folder.has_model(path) else folder.seed_folders(path) or [path]
        runs = [load(run, device)._trained for run in paths]
    first, *others = (run.settings.model_dump(exclude=_NOT_OF_THE_MODEL) for run in runs)
    if changed := sorted({key for other in others for key in first if first[key] != other[key]}):
        raise InputError(
            f"The runs of {name} differ in more than their seed: {', '.join(changed)}. "
            "Train them again with --seeds, or compare them one by one."
        )
    return runs


def _shared_task(runs: Mapping[str, list[Trained]], selection: Selection) -> RankingTask:
    """The same queries, filter and candidates for every model."""
    labelled = [(name, trained) for name, own in runs.items() for trained in own]
    (first_name, first), graphs = labelled[0], [trained.graph for _, trained in labelled]
    for name, trained in labelled[1:]:
        if cause := _difference(first.graph, trained.graph):
            raise InputError(
                f"{first_name} and {name} have different splits: {cause}. Train both on the same "
                "graph, with the same --hold-out-seed, --hold-out-size and --target-relation."
            )
    # The entities without facts come last. They are candidates only if every model has them.
    vocabularies = [
        t.graph.entities.id_column[: t.evaluation_embedding.entities] for _, t in labelled
    ]
    are_equal = all(ids.equals(vocabularies[0]) for ids in vocabularies)
    entities = None if are_equal else _sizes(first.graph)[0]
    typed = next((t for _, t in labelled if t.graph.entities.types is not None), first)
    task = selection.task(typed, entities)[0]
    for (name, _), graph in zip(labelled, graphs, strict=True):
        if not np.array_equal(
            filtered_answers(graph, task.directed).answers_of(task.directed),
            task.filtered.answers_of(task.directed),
        ):
            raise InputError(
                f"{name} has the same facts as the other models, but filters other answers: its "
                "splits were made in another way, or its relations have other roles. Train all "
                "of them from the same file, with the same --role."
            )
    return task


def _sizes(graph: Graph) -> tuple[int, int]:
    """How many entities and relations the splits have."""
    return extent(np.concatenate([graph.split(name) for name in SPLITS]))


def _difference(first: Graph, second: Graph) -> str | None:
    """Ids are numbered by their split and their text, so equal splits have equal numbers."""
    for name in reversed(SPLITS):
        if not np.array_equal(first.split(name), second.split(name)):
            return f"their {name} facts differ"
    pairs = (first.entities, second.entities), (first.relations, second.relations)
    for (one, other), size in zip(pairs, _sizes(first), strict=True):
        if not one.id_column[:size].equals(other.id_column[:size]):
            return f"their {one.kind} ids differ"
    return None
