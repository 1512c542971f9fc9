"""What the report says, read from its HTML."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest

import rootward
from rootward.completion.examples import held_out_examples
from rootward.models import MODELS
from rootward.report import page
from rootward.report.terms import graph_name
from rootward.report.verdict import percent


@pytest.fixture
def verdict_of(tmp_path, monkeypatch):
    """The text of the verdict, for a model whose record has these values."""
    monkeypatch.setattr(page, "KINDS", {})

    def verdict_of(model, **values):
        trained = replace(model._trained, record=model._trained.record.changed(**values))
        page.write_report(trained, tmp_path / "r.html", overwrite=True)
        text = (tmp_path / "r.html").read_text("utf-8")
        section = text.partition('<section id="verdict" class="card">')[2].partition("</section>")
        return " ".join(html.unescape(re.sub("<[^>]*>", "", section[0])).split())

    return verdict_of


def with_facts(metrics, facts):
    return metrics | {"facts": facts, "queries": 2 * facts}


def test_it_gives_the_test_rates_and_only_relations_with_enough_facts(sample_model, verdict_of):
    test = sample_model.record["test"]
    perfect = test["by_relation"]["borders"] | {"hits@1": 1.0, "hits@10": 1.0}
    by_relation = {"borders": with_facts(perfect, 20), "part_of": with_facts(perfect, 19)}
    text = verdict_of(sample_model, test=test | {"by_relation": by_relation})
    assert text.startswith(f"The model's first guess is right {test['hits@1']:.0%} of the time.")
    assert f"top ten {test['hits@10']:.0%} of the time" in text
    assert "borders 20 facts 100% first" in text
    assert "part_of" not in text
    assert "6 other relations had under 20 test facts each" in text
    assert "no better" not in text


def test_it_starts_with_what_could_not_be_measured(sample_model, verdict_of):
    few = with_facts(sample_model.record["test"], 3)
    assert verdict_of(sample_model, test=few).startswith("Only 3 facts could be tested: too few")
    assert verdict_of(sample_model, test=None, valid=None).startswith("Nothing could be measured")
    assert "helped to steer" in verdict_of(sample_model, test=None)


@pytest.mark.parametrize(
    ("name", "words"), [("frequency", "frequent"), ("mirror", "reversing"), ("entailment", "imply")]
)
def test_it_admits_to_losing_against_a_baseline(sample_model, verdict_of, name, words):
    test = sample_model.record["test"]
    baselines = test["baselines"] | {name: test | {"mrr": 0.99}}
    text = verdict_of(sample_model, test=test | {"baselines": baselines})
    assert "no better overall than learning nothing" in text
    assert words in text


def test_it_sets_the_embedding_alone_beside_the_ranker(sample_model, verdict_of):
    test = sample_model.record["test"]
    alone = test | {"hits@1": 0.12, "hits@10": 0.34}
    assert "reranked, gets 12% and 34%" in verdict_of(
        sample_model, test=test | {"embedding": alone}
    )


def test_it_gives_the_placement_of_new_terms(sample_model, verdict_of):
    assert "new term" not in verdict_of(sample_model, placement=None)
    placement = {"mrr": 0.5, "hits@1": 0.41, "hits@10": 0.83, "terms": 7}
    text = verdict_of(sample_model, placement=placement)
    assert "right 41% of the time, and a right one is in the top ten 83%" in text
    assert "on 7 hidden terms. too few to tell" in text


def test_a_relations_name_may_break_at_underscores_and_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "KINDS", {})
    model = rootward.train([("a", "<i>_&", "b")], model="rote", dim=2, epochs=1, progress=False)
    model.report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;i&gt;_<wbr>&amp;" in text
    assert "<i>_" not in text


def test_rounding_never_says_never_or_always():
    shares = (0, 0.001, 0.5, 0.999, 1)
    assert [percent(share) for share in shares] == ["0%", "under 1%", "50%", "over 99%", "100%"]


@pytest.mark.parametrize(
    ("source", "readings", "name"),
    [
        ("po (1).obo", [], "po (1).obo"),
        ("/home/someone/wn18rr/train.txt", [], "wn18rr"),
        (None, ["po.obo (OBO): 9 clauses; 9 kept"], "po.obo"),  # as format 1 has it
    ],
)
def test_the_graph_is_named_after_its_source(sample_model, source, readings, name):
    record = sample_model._trained.record.changed(source=source, readings=readings)
    assert graph_name(record) == name


def test_every_test_fact_is_as_likely_an_example(sample_model):
    trained = sample_model._trained
    graph = trained.graph
    share = np.mean(graph.test[:, 1] == graph.relations.find("borders"))
    drawn = held_out_examples(trained, 40)
    assert not drawn.duplicated().any()
    # Taking the seven relations in turn would give about a seventh.
    assert (drawn["relation"] == "borders").mean() == pytest.approx(share, abs=0.17)


@pytest.mark.parametrize("name", [name for name in MODELS if name[:3] not in ("ref", "att")])
def test_every_family_gets_a_report_even_of_one_fact(name, tmp_path):
    model = rootward.train([("a", "is_a", "b")], model=name, dim=2, epochs=1, progress=False)
    model.report(tmp_path / "r.html")
    assert "Nothing could be measured" in (tmp_path / "r.html").read_text("utf-8")
