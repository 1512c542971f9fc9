"""Starting and stopping the server."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import uvicorn

from rootward.api.loading import load
from rootward.curation.store import DecisionStore
from rootward.errors import SettingsError
from rootward.kernels.threads import prepare_threads
from rootward.server.answers import Answers
from rootward.server.app import application
from rootward.server.guards import MOST_HEAD_BYTES
from rootward.server.review import Review
from rootward.server.worklists import Worklists

DEFAULT_FILE = "decisions.csv"


class Listening(NamedTuple):
    url: str
    store: DecisionStore
    run: Callable[[], None]  # answers requests, until a signal comes or `server.should_exit` is set
    server: uvicorn.Server


@contextmanager
def listening(
    folder: Path, port: int, decisions: Sequence[Path], device: str
) -> Iterator[Listening]:
    """A server on a port of loopback, with its model ready. The port 0 stands for any free one."""
    with ExitStack() as stack:
        listener = stack.enter_context(_bound(port))
        folder = folder.expanduser()
        trained = load(folder, device)._trained
        store = DecisionStore(trained.graph, decisions or [folder / DEFAULT_FILE])
        worklists, answers = Worklists(folder, store.paths, device), Answers(trained, store)
        model_thread = stack.enter_context(ThreadPoolExecutor(1, initializer=prepare_threads))
        stack.callback(worklists.stop)
        model_thread.submit(answers.warm_up).result()
        config = uvicorn.Config(
            application(answers, Review(trained, store, worklists), model_thread),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            h11_max_incomplete_event_size=2 * MOST_HEAD_BYTES,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        url = "http://{}:{}/".format(*listener.getsockname())
        yield Listening(url, store, lambda: server.run([listener]), server)


def _bound(port: int) -> socket.socket:
    # asyncio turns off Nagle's delay of 40 ms only for a socket that names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":  # lets a restart take the same port. On Windows it would share the port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise SettingsError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port, or give "
            "--port 0 for any free one."
        ) from None
    return listener
