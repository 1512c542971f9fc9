"""The commands that make a curator's worklist."""

from typing import Annotated

from typer import Argument, Option

import rootward
from rootward.cli import shared
from rootward.cli.printing import deliverer
from rootward.cli.shared import app


@app.command()
def suggest(
    folder: shared.Folder,
    relation: shared.Relation = None,
    top: shared.Top = 100,
    entity: Annotated[str | None, Option(metavar="X", help="Only facts about this entity.")] = None,
    subtree: Annotated[
        str | None, Option(metavar="X", help="Only facts about it or what is under it.")
    ] = None,
    candidates: shared.Candidates = None,
    prefix: shared.Prefix = None,
    under: shared.Under = None,
    keep_obvious: Annotated[
        bool, Option("--keep-obvious", help="Keep loops, mirrors, implied facts and cycles.")
    ] = False,
    out: shared.TableOut = None,
    overwrite: shared.Overwrite = False,
    device: shared.Device = "auto",
    quiet: shared.Quiet = False,
    as_json: shared.Json = False,
) -> None:
    """Give the facts most likely to be missing. Each has a confidence and a supporting path."""
    deliver, limits = deliverer(out, overwrite, as_json), shared.limits(candidates, prefix, under)
    deliver(
        rootward.load(folder, device).suggest(
            relation,
            top,
            entity=entity,
            subtree=subtree,
            keep_obvious=keep_obvious,
            progress=not quiet,
            **limits,
        )
    )


@app.command()
def audit(
    folder: shared.Folder,
    top: shared.Top = 100,
    relation: shared.Relation = None,
    folds: Annotated[int, Option(metavar="N", help="Each one trains a model.")] = 5,
    out: shared.TableOut = None,
    overwrite: shared.Overwrite = False,
    device: shared.Device = "auto",
    quiet: shared.Quiet = False,
    as_json: shared.Json = False,
) -> None:
    """Give the known facts most likely to be wrong. Models that never saw them judge them."""
    deliver = deliverer(out, overwrite, as_json)
    model = rootward.load(folder, device)
    deliver(model.audit(top, relation=relation, folds=folds, progress=not quiet))


@app.command()
def similar(
    folder: shared.Folder,
    entity: Annotated[str, Argument(metavar="ENTITY", help="An id or a name.")],
    top: shared.Top = 10,
    out: shared.TableOut = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Give the nearest entities in the model's own geometry."""
    deliverer(out, overwrite, as_json)(rootward.load(folder, "cpu").similar(entity, top))
