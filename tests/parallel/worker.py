"""What each process does in test_sharding.py. Arguments: the folder to work in."""

import json
import sys
import time
from datetime import timedelta
from pathlib import Path

from helpers import as_text, random_facts
from torch.distributed.distributed_c10d import _set_pg_timeout

from rootward.api.training import _Request
from rootward.errors import RootwardError
from rootward.models import RotH
from rootward.parallel.process_group import joined
from rootward.storage import checkpoints
from rootward.training.step import Stepper

FACTS = as_text(random_facts(200, 3, 1500))
COMMON = {"dim": 6, "epochs": 2, "batch_size": 250, "negatives": 16, "threads": 1, "device": "cpu"}
RUNS = {
    "roth": COMMON | {"model": "roth", "learning_rate": 0.003},
    "hake": COMMON | {"model": "hake", "group_size": 50, "learning_rate": 0.003},
}


class Untraced(RotH):
    def root_c(self, relation):
        return super().root_c(relation).erf()


def after_one_epoch(event):
    return event.kind == "epoch"


def main(folder, processes):
    """Every number of processes trains the `RUNS`. Only two go on to the other cases."""
    seen = {"rows": 0}
    step = Stepper.__call__

    def watched(stepper, *arguments):
        seen["rows"] = max(seen["rows"], len(stepper.embedding.tables["entity"]))
        return step(stepper, *arguments)

    def train(out, graph=FACTS, resume=False, start_from=None, callback=None, **settings):
        request = _Request(graph, None, settings, start_from, callback)
        request.processes = processes
        try:
            request.run_into(folder / out, False, resume)
        except RootwardError as error:
            seen[out] = str(error)

    Stepper.__call__ = watched
    for name, settings in RUNS.items():
        train(name, **settings)
    train("warm", start_from=folder.parent / "alone", **RUNS["roth"])
    if processes.size == 2:
        other_cases(train, folder, processes)
    (folder / f"{processes.rank}.json").write_text(json.dumps(seen))


def other_cases(train, folder, processes):
    roth = RUNS["roth"]
    train("unbroken", validations=0, **roth)
    train("timed", **roth | {"epochs": 10**6, "time_limit": 0.5})
    # An untraced model of the user's, which the main process's callback stops after one epoch.
    train("own", callback=after_one_epoch, **roth | {"model": Untraced, "epochs": 5})
    train("all", **roth | {"negatives": "all"})
    train("other graph", FACTS[processes.rank :], **roth)
    train("no graph", FACTS if processes.is_main else "absent.tsv", **roth)

    # Stop after the leader's checkpoint is in place and before the others' are, in each fit.
    checkpoints.CheckpointFile.due, replace = lambda _: True, Path.replace
    for last in (2, 3):
        left = [last]

        def failing(path, target, left=left):
            left[0] -= path.parent.suffix == ".draft"
            if not left[0] and not processes.is_main:
                raise OSError(28, "No space left on device")
            return replace(path, target)

        Path.replace = failing
        train("resumed", resume=True, validations=0, **roth)
    Path.replace = replace
    train("resumed", resume=True, validations=0, **roth)

    # The main process's own work, such as fitting the ranker, may outlast a step's timeout.
    _set_pg_timeout(timedelta(seconds=0.2))
    with processes.together():
        time.sleep(1 if processes.is_main else 0)


if __name__ == "__main__":
    with joined() as everyone:
        main(Path(sys.argv[1]), everyone)
