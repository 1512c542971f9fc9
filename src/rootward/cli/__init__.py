"""The `rootward` command: argument parsing and printing, and nothing else."""

import gc
import io
import os
import sys
import time
from importlib import import_module
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer

import rootward
from rootward.cli.option_groups import with_groups_expanded
from rootward.errors import LostProcessError, RootwardError
from rootward.progress import Reporter

app = Typer(
    help="Hierarchy-aware knowledge graph embeddings: train a model, then ask it what is missing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

# In the order of the help. Each is the function of that name, in the module of that name.
_COMMANDS = (
    *("train", "tune", "extend"),
    *("evaluate", "compare", "classify", "predict", "score"),
    *("place", "suggest", "audit", "explain", "similar"),
    *("serve", "changes"),
    *("inspect", "levels", "plot", "report", "export"),
)
for _name in _COMMANDS:
    app.command()(with_groups_expanded(getattr(import_module(f"{__name__}.{_name}"), _name)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rootward {rootward.__version__}")
        raise Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _stop(error: RootwardError) -> NoReturn:
    # The processes of a sharded run share their errors, so one on each machine prints them.
    if os.environ.get("LOCAL_RANK", "0") == "0" or isinstance(error, LostProcessError):
        Reporter().say(f"Error: {error}")
    else:
        time.sleep(3)  # torchrun ends them all as soon as one exits
    sys.exit(2)


def main() -> None:
    # Importing PyTorch and Numba makes a million objects that never become garbage.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="rootward")
    except RootwardError as error:
        _stop(error)
    finally:
        # This shortens the exit. But Triton would report each of its frozen objects as a leak.
        if "triton" not in sys.modules:
            gc.freeze()
