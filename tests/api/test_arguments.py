"""Every public call refuses a wrong type, and whatever it would not use."""

import inspect

import numpy as np
import pytest
from helpers import random_embedding

import rootward
from rootward.errors import InputError, SettingsError
from rootward.models import MODELS
from rootward.models.embedding import Embedding
from rootward.models.usage import unused_settings
from rootward.training.sampling import seeded

FACT = [("Peru", "borders", "Laos")]
QUICK = {"dim": 4, "epochs": 1, "evidence": "embedding", "progress": False}
METHODS = [
    name
    for name, member in vars(rootward.TrainedModel).items()
    if inspect.isfunction(member) and not name.startswith("_")
]
FUNCTIONS = [name for name in rootward.__all__ if name[0].islower()]


@pytest.mark.parametrize("name", METHODS + FUNCTIONS)
def test_every_call_refuses_an_unknown_keyword_and_a_wrong_type(sample_model, tmp_path, name):
    call = getattr(sample_model if name in METHODS else rootward, name)
    parameters = inspect.signature(call).parameters
    examples = {"path": tmp_path / "t.csv", "out": tmp_path, "time_limit": 5, "graph": FACT}
    examples |= {"triples": FACT, "entity": "Peru", "format": "numpy", "kind": "training"}
    examples["models"] = [sample_model, sample_model]
    good = {
        key: examples.get(key, "Peru")
        for key, p in parameters.items()
        if p.default is p.empty and p.kind is not p.VAR_KEYWORD
    }
    with pytest.raises(rootward.RootwardError, match="by_banana"):
        call(**good, by_banana=True)
    for key, parameter in parameters.items():
        # A sharded run reads its graph only once torchrun has joined the processes.
        if parameter.kind is not parameter.VAR_KEYWORD and (name, key) != (
            "train_sharded",
            "graph",
        ):
            with pytest.raises(InputError):
                call(**good | {key: 2.5j})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict("Peru", "borders", top=2.5), "whole number"),
        (lambda m: m.predict("Peru", "borders", top=True), "whole number"),
        (lambda m: m.predict("Peru", "borders", include_known="no"), "True or False"),
        (lambda m: m.predict("Peru", "borders", candidates=[1, 2]), "in quotes"),
        (lambda m: m.predict("Peru", "borders", header=True), "no effect"),
        (lambda m: m.evaluate(prefix="P"), "no option 'prefix'"),
        (lambda m: m.evaluate(sheet="new"), "no effect"),
        (lambda m: m.evaluate("valid", triples=FACT), "not both"),
        (lambda m: m.score(FACT, seperator=","), "Did you mean separator"),
        (lambda m: m.score(FACT, open_ends=True), "no option"),
        (lambda m: m.score(FACT, encoding=8), "encoding must be"),
        (lambda m: m.score(7), "Give a path"),
        (lambda m: m.examples(-1), "count"),
        (lambda m: m.plot("training", beside="other"), "TrainedModel"),
        (lambda m: rootward.train(settings={"dim": 4}), "Settings"),
        (lambda m: rootward.train(FACT, start_from=3), "start_from"),
        (lambda m: rootward.write_table([1], "t.csv"), "DataFrame"),
    ],
)
def test_the_message_names_the_argument(sample_model, call, message):
    with pytest.raises(InputError, match=message):
        call(sample_model)


def test_numpy_values_and_any_iterable_are_taken(sample_model):
    for listed in (np.array(["Laos", "Chad"]), iter(["Laos", "Chad"]), {"Laos", "Chad"}):
        table = sample_model.predict(
            np.str_("Peru"), "borders", top=np.int64(5), include_known=np.True_, candidates=listed
        )
        assert set(table["tail"]) == {"Laos", "Chad"}


@pytest.mark.parametrize(
    "arguments",
    [
        "predict {model} --head Peru --relation borders --sheet new",
        "predict {model} --head Peru --relation borders --overwrite",
        "evaluate {model} --no-header",
        "train --out {new} --model roth --set parts=phase",
        "train --out {new} --dim 8 --set dim=4",
        "tune {facts} --out {new} --time-limit 5 --set time_limit=3",
        "tune {facts} --out {new} --time-limit 5 --set progress=3",
        "tune {facts} --out {new} --time-limit 5 --trials 0",
    ],
)
def test_commands_refuse_what_they_would_not_use(run, sample_folder, tmp_path, arguments):
    places = {"model": sample_folder, "new": tmp_path / "new", "facts": tmp_path / "absent.tsv"}
    status, out, err = run(*(word.format(**places) for word in arguments.split()))
    assert (status, out) == (2, "")
    assert "absent" not in err


@pytest.mark.parametrize(
    "settings",
    [
        {"parts": "phase"},
        {"model": "rote", "curvature": 1},
        {"model": "hake", "parts": "phase", "mixture_bias": False},
        {"model": "rote", "relation_prediction": 0.5},
        {"loss": "logistic", "temperature": 2},
        {"optimiser": "adagrad", "beta1": 0.5},
        {"negatives": "all", "group_size": 4},
        {"validations": 0, "patience": 9},
        {"checkpoint_seconds": 1},
        {"overwrite": True},
    ],
    ids=str,
)
def test_a_setting_without_effect_is_refused(settings):
    with pytest.raises(SettingsError, match=[*settings][-1]):
        rootward.train(**QUICK | settings)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_setting_is_called_unused_only_if_it_changes_nothing(name):
    def outcome(**settings):
        model = random_embedding(name, **settings).model
        start = Embedding.initial(model, 5, 2, seeded(0))
        rates = {key: parameter.rate for key, parameter in model.parameters().items()}
        query = start.formula.query([t[ids] for t, ids in start.lookups(*start.ids(np.eye(2)))])
        scores = query.define(start.formula.candidates(start.tables["entity"][2:4]))
        return rates, scores.tolist()

    others = {"parts": "phase", "norm": 2, "translation_before": False, "mixture_bias": False}
    numbers = ["margin", "curvature", "modulus_weight", "phase_weight", "initial_scale"]
    others |= dict.fromkeys([*numbers, "bias_rate", "map_rate", "phase_rate", "weight_rate"], 0.3)
    ignored = {key for key, value in others.items() if outcome(**{key: value}) == outcome()}
    assert unused_settings(random_embedding(name).model).keys() & others.keys() == ignored


def test_a_models_own_settings_can_be_given_again(sample_model):
    first = rootward.train(**QUICK)
    for again in (
        rootward.train(None, first.settings, progress=False),
        rootward.train(**first.settings.model_dump(), progress=False),
    ):
        assert again.record["test"] == first.record["test"]
    assert rootward.train(None, sample_model.settings, loss="logistic", **QUICK).record["test"]
    with pytest.raises(SettingsError, match="norm"):
        rootward.train(None, sample_model.settings, norm=2)
