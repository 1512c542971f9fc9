"""The `rootward` command: argument parsing and printing, and nothing else."""

import gc
import io
import sys

from rootward.cli import answering, curating, showing, training
from rootward.cli.shared import app
from rootward.errors import RootwardError

__all__ = ["answering", "app", "curating", "main", "showing", "training"]

# In the help, the commands that make a model come first.
app.registered_commands.sort(key=lambda command: command.callback.__module__ != training.__name__)


def main() -> None:
    # Importing PyTorch and Numba makes a million objects that never become garbage.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="rootward")
    except RootwardError as error:
        from rootward.progress import Reporter

        Reporter().say(f"Error: {error}")
        sys.exit(2)
    finally:
        gc.freeze()
