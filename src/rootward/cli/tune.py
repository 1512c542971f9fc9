"""`rootward tune`"""

from functools import partial
from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import GraphReading, TrainingOptions
from rootward.cli.printing import print_text
from rootward.cli.train import print_outcome
from rootward.errors import SettingsError


def tune(
    *,
    graph: options.GraphSource,
    out: options.Out,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="For the search and the final model.")
    ],
    model: Annotated[str | None, Option(metavar="NAME", help="Search this model alone.")] = None,
    dim: Annotated[int | None, Option(metavar="N", help="Keep this dimension.")] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Also stop after this many.")] = None,
    training: TrainingOptions,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    reading: GraphReading,
) -> None:
    """Search models and settings, and save the best. Run it again to continue."""
    read, fixed = partial(reading.read, graph), training.settings(model=model, dim=dim).given()
    if "time_limit" in fixed:
        raise SettingsError("Give the time limit of a search with --time-limit, not with --set.")
    tuned = rootward.tune(
        read, out, time_limit, trials=trials, overwrite=overwrite, progress=not quiet, **fixed
    )
    print_outcome(tuned, out, as_json)
    if not as_json:
        chosen = " ".join(f"--set {name}={value}" for name, value in tuned.record["chosen"].items())
        print_text(f"The best of {tuned.record['trials']} finished trials: {chosen}")
