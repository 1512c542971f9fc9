"""`rootward classify`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import Reading, TableOutput
from rootward.cli.printing import print_columns, print_json, print_text

_TITLES = {name.lower(): name for name in ("AUC", "accuracy", "F1", "precision", "recall")}


def classify(
    *,
    folder: options.Folder,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Triples, with a column label: true or false.")
    ],
    negatives: Annotated[
        Path | None, Option(metavar="FILE", help="False triples, where they are kept apart.")
    ] = None,
    thresholds_from: Annotated[
        Path | None,
        Option(metavar="FILE", help="Other labelled triples. [default: cross-validation]"),
    ] = None,
    threshold_negatives: Annotated[
        Path | None, Option(metavar="FILE", help="False triples that go with --thresholds-from.")
    ] = None,
    output: TableOutput,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    reading: Reading,
) -> None:
    """Tell true triples from false ones: AUC, accuracy and F1."""
    found = rootward.load(folder, device).classify(
        file,
        negatives=negatives,
        thresholds_from=thresholds_from,
        threshold_negatives=threshold_negatives,
        table=output.out is not None,
        progress=not quiet,
        **reading.keywords(),
    )
    if output.out:
        output.write(found.pop("table"))
    if output.as_json:
        return print_json(found)
    rows = {file.name: found, "  by each relation's usual label": found["baselines"]["majority"]}
    cells = [[name, *map(row.get, _TITLES)] for name, row in rows.items()]
    print_columns(["", *_TITLES.values()], cells)
    others = found["threshold_triples"]
    print_text(
        f"\n{found['true']:,} true and {found['false']:,} false triples. Each relation's threshold "
        f"is chosen {f'on {others:,} other triples' if others else 'by cross-validation'}."
    )
    if found["trained_on"]:
        print_text(f"Triples left out, as the model was trained on them: {found['trained_on']:,}.")
    return None
