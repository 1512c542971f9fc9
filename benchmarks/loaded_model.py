"""Times a saved model's calls. `speed.py` runs this with each version's source on the path."""

import json
import sys
from functools import partial

import numpy as np
from common import seconds

import rootward
from rootward.graph.facts import both_directions

try:
    from rootward.models.retrieval import best_answers
except ImportError:  # its place in commit 04cd58b
    from rootward.completion.predicting import best_answers


def timings(folder: str, repeats: int) -> dict[str, float]:
    model = rootward.load(folder, "cpu")
    directed = both_directions(model.graph.test)
    known = model.graph.answers_to(directed)
    queries = np.unique(directed[:, 1::-1], axis=0)[:, ::-1]  # sorted by relation

    def retrieve(count: int | None = None) -> None:
        best_answers(model._trained.embedding, queries[:count], 100, known)

    evaluate = partial(model.evaluate, progress=False)
    for work in (evaluate, retrieve, partial(retrieve, 1)):
        work()  # compiles and imports, which a smaller job might not
    return {
        "an epoch": model.record["seconds_per_epoch"],
        "evaluate()": seconds(evaluate, repeats),
        "top-100 retrieval": seconds(retrieve, repeats),
        "one query": seconds(lambda: retrieve(1), 21),
    }


if __name__ == "__main__":
    print(json.dumps(timings(sys.argv[1], int(sys.argv[2]))))
