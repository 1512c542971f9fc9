import hashlib
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from helpers import SHARED, facts_of, needs_shared

from rootward import read_graph
from rootward.errors import InputError
from rootward.graph.benchmarks import BENCHMARKS, Benchmark, recognise


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOTWARD_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "toy.tsv").write_bytes(b"a\tr\tb\n")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        checksum = hashlib.sha256(b"a\tr\tb\n").hexdigest()
        toy = Benchmark(f"http://127.0.0.1:{httpd.server_port}", {"toy.tsv": checksum}, None)
        monkeypatch.setitem(BENCHMARKS, "toy", toy)
        yield tmp_path
        httpd.shutdown()


def test_a_benchmark_is_downloaded_once(server):
    assert facts_of(read_graph("Toy")) == {("a", "r", "b")}
    (server / "toy.tsv").unlink()
    assert facts_of(read_graph("toy")) == {("a", "r", "b")}


def test_a_wrong_checksum_is_refused(server):
    (server / "toy.tsv").write_text("a\tr\tc\n")
    with pytest.raises(InputError, match="checksum is wrong"):
        read_graph("toy")


def test_a_failed_download_says_which_file_to_put_where(server):
    (server / "toy.tsv").unlink()
    with pytest.raises(InputError, match=r"Get http://\S+/toy.tsv .* save it as \S+cache.toy.tsv"):
        read_graph("toy")


@needs_shared
@pytest.mark.parametrize("name", [name for name in BENCHMARKS if name != "yago3-10"])
def test_checksums_and_fingerprints_are_those_of_the_real_files(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ROOTWARD_DATA", str(tmp_path))
    for file, checksum in BENCHMARKS[name].files.items():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(SHARED / "benchmarks" / file, tmp_path / file)
        assert hashlib.sha256((tmp_path / file).read_bytes()).hexdigest() == checksum
    assert recognise(read_graph(name)) == name


def test_yago_is_told_by_its_sizes():
    facts, other = np.zeros((1_079_040, 3), np.int32), read_graph()
    facts[0, 1] = 36
    assert recognise(replace(other, train=facts)) == "yago3-10"
    assert recognise(replace(other, train=facts[:-1])) is None
