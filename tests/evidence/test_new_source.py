"""The architecture page's example: one class is enough for training, saving and explaining."""

import re
from pathlib import Path

import numpy as np
import pytest

import rootward
from rootward.errors import StorageError
from rootward.reranking import retriever

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


def test_the_example_is_learned_saved_and_explained(monkeypatch, tmp_path, plants_folder):
    section = PAGE.read_text("utf-8").partition("## Adding a source of evidence")[2]
    exec(re.findall(r"```python\n(.*?)```", section, re.DOTALL)[0], names := {})
    monkeypatch.setattr(retriever, "SOURCES", [*retriever.SOURCES, names["Prefixes"]])
    # Facts are random within each of 25 prefixes. One epoch learns next to nothing of that.
    random = np.random.default_rng(0)
    ends = zip(random.integers(25, size=900), *random.integers(25, size=(2, 900)), strict=True)
    facts = sorted({(f"O{p}:{a}", "near", f"O{p}:{b}") for p, a, b in ends if a != b})
    rootward.train(facts, out=tmp_path, evidence="graph", epochs=1, dim=4, progress=False)

    model = rootward.load(tmp_path)
    head = facts[0][0]
    table = model.predict(head, "near", top=5)
    assert {tail.split(":")[0] for tail in table["tail"]} == {head.split(":")[0]}
    assert "from the same ontology" in model.explain(head, "near", table["tail"][0])["reasons"]
    assert "from the same ontology" not in model.explain(head, "near", facts[-1][0])["reasons"]
    # A model that was saved without the source answers as it did.
    with_source = rootward.load(plants_folder).predict("petal vein", "part_of")

    monkeypatch.undo()
    assert rootward.load(plants_folder).predict("petal vein", "part_of").equals(with_source)
    with pytest.raises(StorageError, match="source of evidence 'prefixes'"):
        rootward.load(tmp_path)
