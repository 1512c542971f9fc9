"""A curator's own files: an ontology with no flags, ten million rows, and the diagnostics."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from common import command, main, report, run, seconds
from pyarrow import csv

import rootward

READ_AND_SPLIT = """
import sys, rootward
from rootward.graph.splitting import hold_out
print(len(hold_out(rootward.read_graph(sys.argv[1]), 0)[0].test))
"""


def write_hierarchy(path: Path, entities: int, facts: int) -> None:
    """A random tree, and facts of 19 more relations that lead up it or to near relatives."""
    random = np.random.default_rng(0)
    parents = (np.arange(entities) * random.uniform(0.1, 0.3, entities)).astype(np.int32)
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    schema = pa.schema([(name, pa.string()) for name in ("head", "relation", "tail")])
    with csv.CSVWriter(path, schema, write_options=options) as writer:
        for start in range(0, facts, 500_000):
            number = np.arange(start, min(start + 500_000, facts))
            in_tree = number < entities
            heads = np.where(in_tree, number, random.integers(entities, size=len(number)))
            kinds = np.where(in_tree, 0, random.integers(1, 20, len(number)))
            near = (parents[heads] + random.integers(1, 1000, len(number))) % entities
            columns = (
                ("entity_", heads),
                ("relation_", kinds),
                ("entity_", np.where(in_tree, parents[heads], near)),
            )
            texts = [
                pc.binary_join_element_wise(p, pa.array(n).cast(pa.string()), "")
                for p, n in columns
            ]
            writer.write(pa.record_batch(texts, schema=schema))


def ontology(data: Path) -> None:
    from against_pykeen import Rival

    path = data / "user-files/po.obo"
    model = rootward.train(path, progress=False)
    ours = seconds(lambda: rootward.train(path, progress=False), 3)
    theirs = Rival(model.graph, "rotate").train(100, 256, 1)  # its defaults
    report(
        "po.obo with no flags, test MRR",
        model.record["test"]["mrr"],
        "≥ 0.24",
        f"validation {model.record['valid']['mrr']:.3f}",
    )
    report(
        "po.obo, share of PyKEEN's time for 100 epochs of RotatE",
        ours / theirs,
        "≤ 0.2",
        f"{ours:.1f} s; {theirs:.0f} s",
    )


def large_table(data: Path) -> None:
    with TemporaryDirectory() as folder:
        write_hierarchy(path := Path(folder, "facts.tsv"), 2_000_000, 10_000_000)
        done = run("-c", READ_AND_SPLIT, path)
    report("Ten million rows read and split, seconds", done.seconds, "≤ 15", "2 million entities")
    report("Ten million rows read and split, peak GB", done.gigabytes, "≤ 2")


def diagnostics(data: Path) -> None:
    for name, limit, published in (("WN18RR", "≤ 5", -2.54), ("FB15k-237", "≤ 15", -0.65)):
        done = command("inspect", data / f"benchmarks/{name}.tar.gz", "--json")
        report(
            f"inspect {name}, seconds",
            done.seconds,
            limit,
            f"ξ {done.value['curvature']:.2f}; published {published}",
        )
    with TemporaryDirectory() as folder:
        graph = rootward.read_graph(
            data / "benchmarks/WN18RR.tar.gz", names=data / "names/wn18rr.tsv"
        )
        rootward.train(graph, epochs=2, out=folder, progress=False)
        report(
            "report on WN18RR, seconds",
            command("report", folder, "--out", page := Path(folder, "r.html")).seconds,
            "≤ 15",
        )
        report("report on WN18RR, MB", page.stat().st_size / 1e6, "≤ 10")


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (ontology, large_table, diagnostics)})
