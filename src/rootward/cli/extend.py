"""`rootward extend`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import Reading
from rootward.cli.printing import print_json, print_text


def extend(
    *,
    folder: options.Folder,
    out: options.Out,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="The facts to add, or a table of terms that have none."),
    ] = None,
    allow_new: Annotated[
        bool,
        Option("--allow-new", help="Accept new relations, obsolete ids and near-duplicates."),
    ] = False,
    overwrite: options.Overwrite = False,
    names: options.Names = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    reading: Reading,
) -> None:
    """Add terms and facts to a model. Its trained vectors stay as they are."""
    from rootward.storage.folder import refuse_to_replace

    if not overwrite:
        refuse_to_replace(out.expanduser())
    model = rootward.load(folder, device)
    extended = model.extend(
        file, names=names, allow_new=allow_new, progress=not quiet, **reading.keywords()
    )
    extended.save(out, overwrite=overwrite)
    summary = {key: extended.record[key] for key in ("seconds", "notes")}
    for part in ("entities", "relations"):
        before, after = getattr(model.graph, part), getattr(extended.graph, part)
        summary[f"new_{part}"] = after.ids[len(before) :].to_pylist()
    return print_json(summary) if as_json else print_text(f"{summary['notes'][-1]} Saved in {out}.")
