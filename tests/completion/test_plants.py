"""The curator's commands on examples/plants.obo, whose header lists its gaps and wrong facts."""

import json

import pandas as pd
import pytest

LEFT_OUT = {
    ("bract apex", "part_of", "bract"),
    ("petal vein", "part_of", "petal"),
    ("rhizome phloem", "part_of", "rhizome"),
    ("sepal margin", "part_of", "sepal"),
    ("tuber cortex", "part_of", "tuber"),
}
WRONG = {
    ("drupe", "is_a", "dry fruit"): None,
    ("petal epidermis", "part_of", "sepal"): "petal",
    ("root xylem", "is_a", "phloem"): "xylem",
}


def named(table):
    return list(zip(table["head_name"], table["relation"], table["tail_name"], strict=True))


@pytest.fixture(scope="module")
def suggested(plants_model):
    return plants_model.suggest(top=200, progress=False)


def test_suggest_lists_the_facts_that_were_left_out_with_their_reasons(suggested):
    assert set(named(suggested[:8])) >= LEFT_OUT
    for fact, reason in zip(named(suggested), suggested["reason"], strict=True):
        assert fact not in LEFT_OUT or fact[2] in reason
    is_left_out = pd.Series([fact in LEFT_OUT for fact in named(suggested)])
    assert suggested["confidence"][is_left_out].mean() > 5 * suggested["confidence"][20:].mean()


def test_the_estimate_of_missing_facts_is_near_the_five_that_were_left_out(suggested):
    """Rivals of the held-out facts score well while those are away, and must not count."""
    assert 2 < suggested.attrs["missing_share"] * 637 < 15


def test_suggest_lists_nothing_that_is_known_implied_or_contradicted(plants_model, suggested):
    for fact in suggested[["head", "relation", "tail"]].to_numpy()[::10]:
        assert plants_model.explain(*fact, progress=False)["status"] == "new"


def test_a_whole_is_not_suggested_as_a_part_of_its_own_part(plants_model):
    """A palmate leaf is a compound leaf, and so has leaflets."""
    assert plants_model.explain("palmate leaf", "has_part", "leaflet")["status"] == "implied"
    asked = {"relation": "part_of", "head_candidates": ["palmate leaf"], "candidates": ["leaflet"]}
    assert len(plants_model.suggest(**asked, keep_obvious=True, progress=False)) == 1
    assert plants_model.suggest(**asked, progress=False).empty


def test_audit_lists_the_wrong_facts_and_names_their_rivals(plants_model):
    table = plants_model.audit(999, progress=False)
    assert set(named(table[:15])) >= set(WRONG)
    rivals = dict(zip(named(table), table["best_new_tail"], strict=True))
    assert all(rivals[fact] == rival for fact, rival in WRONG.items() if rival)
    assert table["score"].is_monotonic_increasing
    for (head, relation, _), rival in rivals.items():
        assert rival != head
        assert (head, relation, rival) not in rivals


@pytest.mark.parametrize(
    ("fact", "status", "reason"),
    [
        (("petal margin", "part_of", "petal"), "known", "the graph states it"),
        (("petal margin", "part_of", "flower"), "implied", "petal margin —part_of→ petal"),
        (("flower", "part_of", "petal margin"), "contradicted", "cycle"),
        (("sepal margin", "part_of", "sepal"), "new", "“sepal”"),
    ],
)
def test_explain_gives_a_facts_status_and_its_grounds(run, plants_folder, fact, status, reason):
    found = json.loads(run("explain", plants_folder, *fact, "--json")[1])
    assert found["status"] == status
    assert any(reason in text.replace("part of", "part_of") for text in found["reasons"])


@pytest.mark.parametrize(
    ("fact", "reason"),
    [
        (("sepal margin", "part_of", "sepal"), "the name “sepal margin” contains “sepal”"),
        (
            ("cauline leaf", "develops_from", "stem"),
            "“cauline leaf” has the synonym “stem leaf”, which contains “stem”",
        ),
    ],
)
def test_a_reason_quotes_the_labels_that_match(plants_model, fact, reason):
    reasons = plants_model.explain(*fact)["reasons"]
    assert reason in reasons
    assert sum(text.startswith("like the known fact") for text in reasons) <= 1


def test_place_finds_the_parent_and_the_whole_of_a_new_part(plants_model):
    table = plants_model.place(name="tepal nectary", definition="A nectary on a tepal.")
    assert {("tepal nectary", "is_a", "nectary"), ("tepal nectary", "part_of", "tepal")} <= set(
        named(table[table["rank"] == 1])
    )


def test_place_knows_a_term_by_its_synonym(plants_model):
    assert set(plants_model.place(name="Individual plants")["existing_name"]) == {"whole plant"}


def test_a_given_fact_may_lead_to_another_term_of_the_table(plants_model):
    (bract,) = plants_model.graph.entities.ids_of([plants_model.graph.entities.find("bract")])
    terms = pd.DataFrame({"id": ["N:1", "N:2", bract], "name": ["bract nectary", "zorb", "bract"]})
    facts = [("N:1", "part_of", bract), ("N:2", "part_of", "N:1")]
    table = plants_model.place(terms, facts=facts)
    assert "part_of" not in set(table["relation"][table["term"] == "N:1"])
    assert any(note.startswith("Not used: 1 fact between new") for note in table.attrs["notes"])


def test_decided_rows_become_changes_and_leave_the_list(run, plants_folder, suggested, tmp_path):
    decided, changes = tmp_path / "decided.csv", tmp_path / "changes.kgcl"
    suggested[:2].assign(decision=["true", "false"]).to_csv(decided, index=False)
    assert run("changes", plants_folder, decided, "--format", "kgcl", "--out", changes)[0] == 0
    (line,) = (line for line in changes.read_text().splitlines() if "edge" in line)
    assert line.split()[:3] + line.split()[-1:] == [
        *("create", "edge"),
        *suggested[["head", "tail"]].iloc[0],
    ]
    listed = json.loads(run("suggest", plants_folder, "--decisions", decided, "--json")[1])
    again = set(named(pd.DataFrame(listed)))
    assert again.isdisjoint(named(suggested[:2]))
    assert again >= set(named(suggested[2:4]))
