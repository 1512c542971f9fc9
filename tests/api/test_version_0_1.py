"""What the manual of version 0.1 documented. Programs rely on it, so take nothing away here."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
import typer
from helpers import PLANTS

import rootward
from rootward.cli import app

READING = "--columns --header --no-header --separator --encoding --sheet"
TABLE = "--out --overwrite --json"
FIT = (
    f"--model --dim --seed --device --threads --time-limit --set --names --quiet {TABLE} {READING}"
)
LIMITS = "--relation --top --candidates --prefix --under --device --quiet"
OPTIONS = {
    "train": f"--recipe --epochs --target-relation --resume --from {FIT}",
    "tune": f"--trials {FIT}",
    "extend": f"--names --device --quiet {TABLE} {READING}",
    "evaluate": f"--split --triples --by-relation --device --quiet --json {READING}",
    "predict": f"--head --tail --queries --include-known {LIMITS} {TABLE} {READING}",
    "score": f"--device {TABLE} {READING}",
    "suggest": f"--entity --subtree --keep-obvious {LIMITS} {TABLE}",
    "audit": f"--top --relation --folds --device --quiet {TABLE}",
    "similar": f"--top {TABLE}",
    "inspect": f"--names --json {READING}",
    "levels": f"--relation {TABLE}",
    "plot": "--out --relation --head --tail --root --beside --overwrite",
    "report": "--out --overwrite",
    "export": "--format --out --overwrite",
}
# Each call's positional parameters in their order, and then its keywords.
CALLS = {
    "inspect": "graph |",
    "load": "path device |",
    "read_graph": "source | names",
    "train": "graph settings | out overwrite resume start_from progress",
    "train_sharded": "graph settings | out overwrite resume start_from progress",
    "tune": "graph out time_limit | trials overwrite progress",
    "write_table": "table path | overwrite",
    "save": "self path | overwrite",
    "evaluate": "self split | triples progress",
    "score": "self triples |",
    "score_table": "self triples |",
    "predict": "self head relation tail | queries top include_known candidates prefix under",
    "suggest": "self relation top | entity subtree candidates prefix under keep_obvious progress",
    "audit": "self top | relation folds progress",
    "extend": "self triples | names progress",
    "similar": "self entity top |",
    "levels": "self relation |",
    "export": "self format path | overwrite",
    "plot": "self kind | relation head tail root beside",
    "report": "self path | overwrite",
}
SETTINGS = """model dim recipe epochs seed device threads time_limit target_relation
checkpoint_seconds margin curvature translation_before parts mixture_bias modulus_weight
phase_weight norm initial_scale loss temperature batch_size negatives group_size anchor_handicap
near_negatives triple_weights regularisation stand_in_share optimiser learning_rate bias_rate
map_rate phase_rate weight_rate beta1 beta2 epsilon schedule warmup validations patience
validation_sample"""

METRICS = "mrr mr hits@1 hits@3 hits@10 queries by_side baselines"
RECORD = "valid test epochs seconds seconds_per_epoch resumed_from_step leakage notes"
ROW = "head relation tail score known head_name relation_name tail_name"
KEYS = {
    "train {graph} --from {model} --model roth --epochs 1 --out {new}": f"{RECORD} settings",
    "evaluate {model} --split valid --by-relation": f"{METRICS} by_relation",
    "predict {model} --tail leaf --relation part_of --prefix EX: --under tissue": ROW,
    "score {model} {facts}": ROW,
    "suggest {model} --entity petal --keep-obvious --top 3": f"{ROW} rank confidence path",
    "audit {model} --relation has_part --folds 2 --top 3": f"{ROW} best_new_tail",
    "similar {model} leaf": "entity distance",
    "levels {model}": "entity level depth",
    "inspect {graph}": "entities relations triples splits curvature by_relation suggested_model "
    "reason readings",
}


def lacking(names, present):
    return [name for name in names.split() if name not in present]


def test_the_options_calls_and_settings_remain():
    commands = typer.main.get_command(app).commands
    for name, options in OPTIONS.items():
        present = [o for each in commands[name].params for o in each.opts + each.secondary_opts]
        assert lacking(options, present) == [], name
    for name, parameters in CALLS.items():
        call = getattr(rootward.TrainedModel if "self" in parameters else rootward, name)
        signature, (positional, keywords) = inspect.signature(call), parameters.split("|")
        assert lacking(keywords, signature.parameters) == [], name
        bound = signature.bind_partial(*positional.split()).arguments
        assert list(bound) == positional.split()
    assert lacking(SETTINGS, rootward.Settings.model_fields) == []


@pytest.mark.parametrize("command", KEYS, ids=lambda command: command.split()[0])
def test_the_json_keys_remain(command, run, plants_folder, tmp_path):
    (facts := tmp_path / "facts.tsv").write_text("petiole\tpart_of\tleaf\n")
    paths = {"graph": PLANTS, "model": plants_folder, "facts": facts, "new": tmp_path / "new"}
    status, out, error = run(*(word.format(**paths) for word in command.split()), "--json")
    assert status == 0, error
    value = json.loads(out)
    assert lacking(KEYS[command], value[0] if isinstance(value, list) else value) == []


def test_the_python_results_keep_their_types(plants_model, tmp_path):
    model, fact = plants_model, ("petiole", "part_of", "leaf")
    assert lacking(f"{RECORD} losses checks readings", model.record) == []
    assert lacking("frequency mirror", model.evaluate()["baselines"]) == []
    assert isinstance(model.score([fact]), np.ndarray)
    assert isinstance(table := model.predict("petiole", "part_of", top=2), pd.DataFrame)
    ids = model.graph.entities.ids.to_pylist()
    assert len(model.weights["entity"]) == len(ids) == 340

    rootward.write_table(model.score_table([fact]), tmp_path / "scored.csv")
    assert pd.read_csv(tmp_path / "scored.csv")["known"].tolist() == [True]
    model.export("numpy", tmp_path / "vectors.npz")
    assert lacking("vectors ids names space", np.load(tmp_path / "vectors.npz")) == []
    extended = model.extend([("my new leaf", "part_of", "shoot system")], progress=False)
    assert list(extended.predict("my new leaf", "is_a").columns) == list(table.columns)


def test_a_model_that_was_added_as_the_architecture_page_said_has_every_command(
    run, monkeypatch, tmp_path
):
    from rootward.geometry.hyperboloid import inner
    from rootward.kernels.comparisons import Euclidean, Query
    from rootward.models import MODELS
    from rootward.models.base import Model, Parameter, constant, normal

    class Householder(Model):
        name, family = "householder", "mapped"

        def parameters(self):
            return {
                "entity": Parameter("entity", self.dim, normal(1e-3)),
                "tail_bias": Parameter("entity", 1, constant(0)),
                "normal": Parameter("direction", self.dim, normal(1)),
                "translation": Parameter("direction", self.dim, normal(1e-3)),
            }

        def query(self, anchor, relation):
            x, n = anchor["entity"], relation["normal"]
            moved = x - 2 * inner(x, n) / inner(n, n) * n + relation["translation"]
            return Query(((-1.0, Euclidean(moved, squared=True)),))

    monkeypatch.setitem(MODELS, "householder", Householder)
    assert run("train", "--model", "householder", "--epochs", 5, "--out", tmp_path)[0] == 0
    metrics = json.loads(run("evaluate", tmp_path, "--json")[1])
    assert metrics["mrr"] > 2 * metrics["baselines"]["frequency"]["mrr"]
