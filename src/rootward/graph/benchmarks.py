"""The field's benchmarks, by name and by fingerprint."""

import os
from pathlib import Path
from typing import NamedTuple

import platformdirs

from rootward.errors import InputError
from rootward.graph.graph import Graph, extent

SAMPLE = Path(__file__).parent / "sample" / "geography.tsv"

_CONVE = (
    "https://raw.githubusercontent.com/TimDettmers/ConvE/f3c0eb286025410fa5b4c04696c918264163d0ca"
)
_CODEX = (
    "https://raw.githubusercontent.com/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440"
    "/data/triples"
)


class Benchmark(NamedTuple):
    address: str
    files: dict[str, str]  # SHA-256, by path
    # `Graph.fingerprint`; where that is not on record, the numbers of relations and training facts
    fingerprint: str | tuple[int, int]


BENCHMARKS = {
    "wn18rr": Benchmark(
        _CONVE,
        {"WN18RR.tar.gz": "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060"},
        "d0d24c885f9293e4",
    ),
    "fb15k-237": Benchmark(
        _CONVE,
        {"FB15k-237.tar.gz": "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8"},
        "2b6738137e08b6ea",
    ),
    "yago3-10": Benchmark(
        _CONVE,
        {"YAGO3-10.tar.gz": "9a3bdd5fd08c064bd4b9ffdbe972f37ba0b8799f4e9f868ff70f5d2f5331fb92"},
        (37, 1_079_040),
    ),
    "codex-s": Benchmark(
        _CODEX,
        {
            "codex-s/train.txt": "64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59",
            "codex-s/valid.txt": "3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c",
            "codex-s/test.txt": "27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1",
        },
        "0bd5d08bd6ebdef7",
    ),
    "umls": Benchmark(
        _CONVE,
        {"umls.tar.gz": "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd"},
        "121cffe192ed576a",
    ),
    "kinship": Benchmark(
        _CONVE,
        {"kinship.tar.gz": "a3cb9ca67213eb38133aebc12901195e283d844ebd59f1a6cbf2d4fa12ced4e6"},
        "c2401798cc5b746e",
    ),
    "nations": Benchmark(
        _CONVE,
        {"nations.tar.gz": "feb3e3e027103089934ea7dfb67d2048d8a43e65d6757a86f2e037acb66f640b"},
        "df5e425b24077b3f",
    ),
}


def recognise(graph: Graph) -> str | None:
    marks = graph.fingerprint, (extent(graph.train)[1], len(graph.train))
    return next((name for name, b in BENCHMARKS.items() if b.fingerprint in marks), None)


def fetch(name: str) -> Path:
    """The benchmark's archive or folder, downloaded once and checked."""
    import pooch

    benchmark = BENCHMARKS[name]
    folder = Path(os.environ.get("ROOTWARD_DATA") or platformdirs.user_cache_dir("rootward"))
    for file, checksum in benchmark.files.items():
        address, path = f"{benchmark.address}/{file}", folder / file
        try:
            pooch.retrieve(address, f"sha256:{checksum}", path.name, path.parent)
        except (OSError, ValueError) as error:
            cause = (
                "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            )
            raise InputError(
                f"Could not download {name} ({cause}). Get {address} some other way, and save it "
                f"as {path}. Its SHA-256 is {checksum}."
            ) from None
    return path if len(benchmark.files) == 1 else path.parent
