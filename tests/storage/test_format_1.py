"""A saved model must open in every later version. Never write these files again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rootward

SAVED = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("name", ["hake", "atth"])
def test_a_saved_model_gives_the_scores_that_it_gave(name):
    model, expected = rootward.load(SAVED / name), pd.read_json(SAVED / f"{name}.json")
    np.testing.assert_allclose(model.score(expected), expected["score"], rtol=1e-5, atol=1e-5)
    assert model.evaluate()["mrr"] == pytest.approx(model.record["test"]["mrr"], abs=1e-3)
    assert model.graph.entities.find("root") == model.graph.entities.find("e0")
