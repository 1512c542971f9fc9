"""The `rootward` command: argument parsing and printing, and nothing else."""

import gc
import io
import os
import sys
import time
from typing import NoReturn

from rootward.cli import answering, curating, showing, training
from rootward.cli.shared import app
from rootward.errors import LostProcessError, RootwardError

__all__ = ["answering", "app", "curating", "main", "showing", "training"]

# In the help, the commands that make a model come first.
app.registered_commands.sort(key=lambda command: command.callback.__module__ != training.__name__)


def _stop(error: RootwardError) -> NoReturn:
    from rootward.progress import Reporter

    # The processes of a sharded run share their mistakes, so one on each machine tells of them.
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
        gc.freeze()
