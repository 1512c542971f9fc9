"""`rootward train`"""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import GraphReading, TrainingOptions
from rootward.cli.printing import (
    METRIC_TITLES,
    print_columns,
    print_json,
    print_metrics,
    print_text,
    with_baselines,
)
from rootward.errors import ArgumentError
from rootward.progress import count
from rootward.storage.tables import records

_JSON_KEYS = (
    *("valid", "test", "placement", "epochs", "seconds", "seconds_per_epoch"),
    *("resumed_from_step", "leakage", "notes"),
)


def train(
    *,
    out: options.Out,
    graph: Annotated[
        str | None, Argument(metavar="[GRAPH]", help=f"{options.GRAPH_HELP} [default: the sample]")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="hake, roth, refh, atth, … [default: by the graph]")
    ] = None,
    dim: Annotated[
        int | None, Option(metavar="N", help="[default: by the model and graph]")
    ] = None,
    recipe: Annotated[str | None, Option(metavar="fast|best|paper", help="[default: fast]")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="[default: by the recipe]")] = None,
    seeds: Annotated[
        str | None,
        Option(metavar="N|A,B,…", help="Train N seeds, or these, on one split, into DIR/seed-*."),
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Shorten the schedule to fit this time.")
    ] = None,
    training: TrainingOptions,
    resume: Annotated[bool, Option("--resume", help="Continue from the last checkpoint.")] = False,
    start_from: Annotated[
        Path | None,
        Option("--from", metavar="DIR", help="Start from this model's weights."),
    ] = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    reading: GraphReading,
) -> None:
    """Train a model on a graph, measure it, and save it."""
    settings = training.settings(
        model=model, dim=dim, recipe=recipe, epochs=epochs, time_limit=time_limit
    )
    if graph is None:
        from rootward.api.training import refuse_forgotten_graph
        from rootward.storage.folder import seed_folders

        for path in (out, *seed_folders(out)) if seeds else (out,):
            refuse_forgotten_graph(start_from, path)
    is_sharded = int(os.environ.get("WORLD_SIZE", 1)) > 1  # as torchrun sets it
    read = partial(reading.read, graph)
    run: dict[str, Any] = {"out": out, "overwrite": overwrite, "resume": resume}
    run |= {"start_from": start_from, "progress": not quiet}
    if seeds is not None:
        if is_sharded:
            raise ArgumentError("--seeds runs in one process. Under torchrun, give one --seed.")
        chosen = _seeds(seeds, "seed" in settings.given())
        runs = rootward.train_seeds(read, settings, seeds=chosen, **run)
        _print_seeds(runs, out, as_json)
        return
    call = rootward.train_sharded if is_sharded else rootward.train
    if trained := call(read, settings, **run):  # of a sharded run, only the main process has it
        print_outcome(trained, out, as_json)


def _seeds(text: str, has_first: bool) -> int | list[int]:
    try:
        numbers = [int(word) for word in text.split(",")]
    except ValueError:
        raise ArgumentError(f"Write --seeds 5 or --seeds 1,2,3, not --seeds {text}.") from None
    if len(numbers) > 1 and has_first:
        raise ArgumentError("--seed has no effect beside a list of --seeds.")
    return numbers if len(numbers) > 1 else numbers[0]


def _print_seeds(runs: "rootward.SeedRuns", out: Path, as_json: bool) -> None:
    record = runs.record
    if as_json:
        return print_json(record | {"settings": runs.models[0].settings.model_dump()})
    rows = []
    for split in filter(record.get, ("valid", "test")):
        means = {split: record[split], "  by the embedding alone": record[split].get("embedding")}
        for name in filter(means.get, means):
            mean, std = means[name], means[name]["std"]
            rows.append([name, *(f"{mean[key]:.3f} ± {std[key]:.3f}" for key in METRIC_TITLES)])
    if rows:
        print_columns(["", *METRIC_TITLES.values()], rows)
        print_text(f"\nMean ± standard deviation of {len(runs.models)} seeds, on one split.")
    return print_text(f"Saved in {out}, as {', '.join(f'seed-{n}' for n in record['seeds'])}.")


def print_outcome(trained: "rootward.TrainedModel", out: Path, as_json: bool) -> None:
    record = trained.record
    if as_json:
        return print_json(
            {key: record[key] for key in _JSON_KEYS} | {"settings": trained.settings.model_dump()}
        )
    rows: dict[str, Any] = {}
    for split in filter(record.get, ("valid", "test")):
        last = split == "test" or not record["test"]
        rows |= with_baselines(split, record[split]) if last else {split: record[split]}
    if rows:
        print_metrics(rows)
    else:
        print_text(" ".join(record["notes"]))
    if placement := record["placement"]:
        summary = (
            "Placing {terms:,} held-out terms by their text: the first guess is a parent for "
            "{hits@1:.0%}, and one is in the top ten for {hits@10:.0%} (MRR {mrr:.3f})."
        )
        print_text(("\n" if rows else "") + summary.format_map(placement))
    for split, shares in record["leakage"].items():
        if any(shares.values()):
            print_text(
                f"Of the {split} facts, training repeats {shares['repeated']:.1%}, has the "
                f"mirror of {shares['mirrored']:.1%} and entails {shares['entailed']:.1%}."
            )
    if record["test"]:
        print_text("\nSome held-out facts, and the tail that the model put first:")
        parts = ("head", "relation", "tail", "guess")
        examples = [
            [*(row.get(f"{part}_name", row[part]) for part in parts), round(row["rank"])]
            for row in records(trained.examples())
        ]
        print_columns([*parts, "true tail's rank"], examples)
    elif rows:
        print_text(" ".join(record["notes"]))
    return print_text(
        f"\nSaved in {out} after {count(record['epochs'], 'epoch')} and {record['seconds']:.1f} s."
    )
