"""The papers' tables. Trains the rows that match the patterns, and writes docs/tables.md.

It prints validation figures alone, so that settings can be tried without seeing the test's.
"""

import argparse
import json
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
from common import hardware
from filelock import FileLock
from table_page import page
from table_rows import FILES, ROWS, Row

import rootward

MEASURED = Path(__file__).with_name("tables.json")
PAGE = Path(__file__).parents[1] / "docs" / "tables.md"
_UNREMARKABLE = {"model", "dim", "recipe", "seed", "device", "threads"}


def train(row: Row, data: Path, **where: Any) -> dict[str, Any]:
    graph = rootward.read_graph(data / FILES[row.graph])
    rootward.train(**row.settings | where | {"epochs": 1}, progress=False)  # compiles the kernels
    # One thread's processor time is the same on a busy machine, so rows can run side by side.
    on_one_core = where["threads"] == 1 and not torch.cuda.is_available()
    clock = time.process_time if on_one_core else time.perf_counter
    started = clock()
    model = rootward.train(graph, progress=False, **{"recipe": "best"} | row.settings | where)
    seconds, record, settings = clock() - started, model.record, model.settings
    measured = {
        "valid": round(record["valid"]["mrr"], 4),
        "mrr": round(record["test"]["mrr"], 4),
        "hits@10": round(record["test"]["hits@10"], 4),
        "seconds": round(seconds),
        "hardware": hardware(settings.threads, settings.device),
        "settings": settings.model_dump(exclude_defaults=True, exclude=_UNREMARKABLE)
        | {"epochs": settings.epochs},
    }
    if row.by_relation:
        structure = rootward.inspect(graph)["by_relation"]
        measured["by_relation"] = {
            relation: {"facts": metrics["queries"] // 2, "hits@10": round(metrics["hits@10"], 4)}
            | {key: structure[relation][key] for key in ("curvature", "hierarchy")}
            for relation, metrics in record["test"]["by_relation"].items()
        }
    return measured


def record(new: dict[str, Any]) -> None:
    with FileLock(MEASURED.with_suffix(".lock")):
        known = (json.loads(MEASURED.read_text("utf-8")) if MEASURED.exists() else {}) | new
        lines = [f"{json.dumps(name)}: {json.dumps(known[name])}" for name in ROWS if name in known]
        MEASURED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
        PAGE.write_text(page(known), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The rows: {', '.join(ROWS)}")
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'wn18rr/*-32'")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    names = [name for name in ROWS if any(fnmatch(name, p) for p in arguments.patterns)]
    if not names:
        parser.error(f"no row matches. The rows: {', '.join(ROWS)}")
    for name in names:
        found = train(ROWS[name], arguments.data, threads=arguments.threads)
        record({name: found})
        print(f"{name}: validation MRR {found['valid']:.4f}, {found['seconds']} s", flush=True)
