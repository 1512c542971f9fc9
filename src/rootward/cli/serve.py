"""`rootward serve`"""

import signal
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from rootward.cli import options
from rootward.errors import SettingsError
from rootward.progress import Reporter


def serve(
    folder: options.Folder,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="On 127.0.0.1. 0 is any free port.")
    ] = 8642,
    decisions: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Keeps the decisions. Further ones are only read. [default: DIR/decisions.csv]",
        ),
    ] = None,
    device: options.Device = "auto",
) -> None:
    """Review facts and new terms in a browser. It has a JSON API too."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise SettingsError("serve needs Starlette and Uvicorn: pip install 'rootward[serve]'")
    from rootward.server.running import listening

    # A request to stop is handled like Ctrl-C, so that a running `suggest` ends too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listening(folder, port, decisions or [], device) as server:
        print(server.url, flush=True)
        Reporter().say(f"Open that address. Decisions go to {server.store.path}. Ctrl-C stops.")
        server.run()
