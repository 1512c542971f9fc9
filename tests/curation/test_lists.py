"""`suggest`, `audit` and `place` with decisions."""

import re

import organs
import pandas as pd
import pytest
from helpers import facts_of

import rootward

OBO = "http://purl.obolibrary.org/obo/"


def facts(table):
    return list(zip(table["head"], table["relation"], table["tail"], strict=True))


def test_place_remembers_and_its_table_gives_the_changes(organs_folder, run, tmp_path):
    def place(*options):
        asked = "--name", "young leaf tip", "--definition", "=A tip.", "--top", 3
        assert run("place", organs_folder, *asked, "--out", out, "--overwrite", *options)[0] == 0
        return pd.read_csv(out, dtype=str)

    out, decided = tmp_path / "placed.csv", tmp_path / "decided.csv"
    first = place().query("relation == 'is_a'")
    assert first["decision"].isna().all()
    assert list(first.columns[5:7]) == ["tail_name", "decision"]  # where a curator sees both
    first.assign(decision=["no", "no", ""]).to_csv(decided, index=False)
    second = place("--decisions", decided).query("relation == 'is_a'")
    assert facts(second)[0] == facts(first)[2] and second["rank"].tolist() == ["1", "2", "3"]
    first.assign(decision=["yes", "no", ""], term="P:500").to_csv(decided, index=False)
    assert "is_a" not in place("--decisions", decided)["relation"].tolist()  # it has its parent

    run("changes", organs_folder, decided, "--format", "kgcl", "--out", tmp_path / "c.kgcl")
    assert (tmp_path / "c.kgcl").read_text().splitlines() == [
        "create node P:500 'young leaf tip'",
        "add definition '=A tip.' to P:500",
        f"create edge P:500 rdfs:subClassOf {first['tail'].iloc[0]}",
    ]


def test_placements_as_n_triples_need_an_id(organs_folder, tmp_path):
    model, path = rootward.load(organs_folder), tmp_path / "t.nt"
    with pytest.raises(rootward.RootwardError, match="invents none"):
        rootward.write_table(model.place(name="young leaf tip"), path)
    table = model.place([{"id": "P:500", "name": "young leaf tip"}], relation="part_of", top=1)
    rootward.write_table(table, path)
    tail = OBO + table["tail"][0].replace(":", "_")
    assert facts_of(rootward.read_graph(path)) == {(f"{OBO}P_500", f"{OBO}BFO_0000050", tail)}


def test_decided_facts_do_not_come_back(organs_folder, run, tmp_path):
    def listed(command, *options):
        out = tmp_path / f"{command}{len(options)}.csv"
        assert run(command, organs_folder, "--top", 8, "--out", out, *options)[0] == 0
        return pd.read_csv(out, dtype=str), out

    for command, options in (("suggest", ()), ("audit", ("--folds", 2))):
        first, path = listed(command, *options)
        assert len(first) == 8 and first["decision"].isna().all()
        first.assign(decision=["yes", "no"] * 3 + ["", ""]).to_csv(path, index=False)
        second, _ = listed(command, *options, "--decisions", path, "--decisions", path)
        assert len(second) == 8 and not {*facts(first)[:6]} & {*facts(second)}


def test_a_true_fact_counts_as_known(organs_folder):
    model = rootward.load(organs_folder)
    table = model.suggest("part_of", 1, progress=False)
    ((head, relation, tail),) = facts(table)
    table.loc[0, ["head", "tail", "decision"]] = tail, head, True  # the other would close a cycle
    assert (head, relation, tail) not in facts(model.suggest(decisions=table, progress=False))
    assert facts(model.suggest("part_of", 1, progress=False)) == [(head, relation, tail)]


def test_decisions_carry_over_to_the_next_release(organs_folder, tmp_path, capsys):
    """There, every id has been renamed, and one term is obsolete."""
    table = rootward.load(organs_folder).suggest(top=6, progress=False).assign(decision=False)
    text = re.sub(r"\nid: N:(\d+)", r"\g<0>\nalt_id: P:\1", organs.ontology().replace("P:", "N:"))
    gone = table["head"].iloc[-1]
    text = text.replace(f"alt_id: {gone}\n", f"alt_id: {gone}\nis_obsolete: true\n")
    (tmp_path / "next.obo").write_text(text)
    later = rootward.train(tmp_path / "next.obo", dim=8, epochs=20, progress=False)
    rejected = {(h.replace("P", "N"), r, t.replace("P", "N")) for h, r, t in facts(table)}
    assert rejected & {*facts(later.suggest(progress=False))}
    assert not rejected & {*facts(later.suggest(decisions=table))}
    assert f"obsolete or unknown ids, such as {gone}" in capsys.readouterr().err
