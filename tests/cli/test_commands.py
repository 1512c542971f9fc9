import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from helpers import write_splits

METRICS = {"mrr", "mr", "hits@1", "hits@3", "hits@10", "queries"}
ROW = {"head", "relation", "tail", "score", "known"}


def test_the_sample_prints_metrics_and_predictions(run, sample_folder, tmp_path):
    status, out, err = run(
        "train", "--out", shutil.copytree(sample_folder, tmp_path / "m"), "--resume"
    )
    assert status == 0
    assert all(words in out for words in ("MRR", "by frequency", "held-out facts", "Saved in"))
    assert "1,303 kept" in err
    assert "nothing is trained" in err


def test_json_keeps_its_keys_and_ids_keep_their_zeros(run, tmp_path):
    facts = [(f"{i:03}", "_next", f"{(i + step) % 40:03}") for i in range(40) for step in (1, 2, 3)]
    graph, out = (
        write_splits(tmp_path / "g", train=facts[10:], valid=facts[:5], test=facts[5:10]),
        tmp_path / "m",
    )

    def value(*arguments):
        status, text, _ = run(*arguments, "--json")
        assert status == 0
        return json.loads(text)

    settings = "--epochs", 3, "--set", "anchor_handicap=none", "--set", "negatives=5"
    trained = value("train", graph, "--out", out, *settings)
    assert (trained["epochs"], trained["resumed_from_step"]) == (3, 0)
    assert trained["settings"]["negatives"] == 5
    assert trained["seconds"] > trained["seconds_per_epoch"] > 0
    for split in ("valid", "test"):
        fresh = value("evaluate", out, "--split", split, "--by-relation")
        assert fresh.keys() >= METRICS
        assert fresh == trained[split]
    rows = value("predict", out, "--head", "007", "--relation", "_next", "--top", 99)
    assert {row["tail"] for row in rows} == {f"{i:03}" for i in range(40)} - {
        "007",
        "008",
        "009",
        "010",
    }
    assert rows[0].keys() - {"embedding_score", "implied", "reason"} == ROW
    scored = value("score", out, graph / "valid.txt")
    assert [(row["head"], row["relation"], row["tail"], row["known"]) for row in scored] == [
        (*f, True) for f in facts[:5]
    ]


def test_names_are_taken_and_shown_as_plain_text(run, tmp_path):
    (tmp_path / "names.tsv").write_text("France\t[bold]Gaul\x1b[2J\n")
    run(
        "train",
        "--out",
        tmp_path / "m",
        "--epochs",
        1,
        "--evidence",
        "embedding",
        "--names",
        tmp_path / "names.tsv",
    )
    _, out, _ = run(
        "predict", tmp_path / "m", "--head", "[bold]Gaul\x1b[2J", "--relation", "borders"
    )
    assert r"[bold]Gaul\x1b[2J (France)" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere.tsv --out {new}", "no file or folder"),
        ("train wn18r --out {new}", "Did you mean wn18rr"),
        ("train --out {model}", "--overwrite"),
        ("train --out {new} --recipe slow", "'fast', 'best' or 'paper'"),
        ("train --out {new} --set oops", "NAME=VALUE"),
        ("train --out {new} --target-relation bordrs", "closest: borders"),
        ("predict {new} --head a --relation b", "no model"),
        ("predict {model} --head Frnce --relation borders", "closest: France"),
        ("score {model} {model}", "has no train file"),
        pytest.param(
            "train --out {new} --device cuda",
            "no CUDA card",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a card"),
        ),
    ],
)
def test_a_mistake_ends_with_status_2_and_its_cause(
    run, sample_folder, tmp_path, arguments, message
):
    status, out, err = run(
        *(word.format(new=tmp_path / "new", model=sample_folder) for word in arguments.split())
    )
    assert (status, out) == (2, "")
    assert message in err


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rootward", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "predict" in done.stdout
    assert "...\n" not in done.stdout.partition("Commands")[2]
    assert not any(f" {name}\n" in done.stderr for name in ("torch", "numpy", "pydantic", "pandas"))


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (
            "suggest {model} --top 3 --relation borders",
            ROW | {"rank", "confidence", "reason", "path", "decision"},
        ),
        (
            "audit {model} --top 3 --folds 2",
            ROW | {"best_new_tail", "rival", "rival_side", "reason", "decision"},
        ),
        ("similar {model} France --top 3", {"entity", "distance"}),
    ],
)
def test_tables_are_printed_or_written(run, sample_folder, tmp_path, arguments, keys):
    words = [word.format(model=sample_folder) for word in arguments.split()]
    rows = json.loads(run(*words, "--json")[1])
    assert [row.keys() for row in rows] == [keys] * 3
    assert run(*words, "--out", tmp_path / "t.json")[:2] == (0, "")
    assert json.loads((tmp_path / "t.json").read_text("utf-8")) == rows
    assert (
        run(*words, "--out", tmp_path / "t.json")[0]
        == run(*words, "--out", tmp_path / "t.doc")[0]
        == 2
    )


def test_the_other_commands_leave_their_files(run, sample_folder, tmp_path):
    (tmp_path / "new.tsv").write_text("Atlantis\tborders\tSpain\n")
    assert (
        json.loads(run("inspect", tmp_path / "new.tsv", "--json")[1])["by_relation"]["borders"][
            "triples"
        ]
        == 1
    )
    for name, arguments in {
        "m/rootward.json": ("extend", sample_folder, tmp_path / "new.tsv", "--out", tmp_path / "m"),
        "d.pdf": ("plot", tmp_path / "m", "disk", "--out", tmp_path / "d.pdf"),
        "r.html": ("report", tmp_path / "m", "--out", tmp_path / "r.html"),
        "v.npz": ("export", tmp_path / "m", "--format", "numpy", "--out", tmp_path / "v.npz"),
        "l.csv": ("levels", tmp_path / "m", "--out", tmp_path / "l.csv"),
    }.items():
        assert run(*arguments)[0] == 0
        assert (tmp_path / name).stat().st_size > 1000


@pytest.mark.parametrize(
    "arguments",
    [
        "train {book} --out {new} --epochs 1 --evidence embedding",
        "tune {book} --out {new} --time-limit 9 --trials 1 --model rote --set epochs=1",
        "inspect {book}",
        "extend {model} {book} --out {new}",
        "score {model} {book}",
        "evaluate {model} --triples {book}",
    ],
)
def test_the_option_that_a_message_names_is_there(run, sample_folder, tmp_path, arguments):
    countries = "Peru", "Laos", "Chad", "Mali", "Iran", "Oman", "Cuba", "Fiji"
    facts = pd.DataFrame(
        [(head, "borders", tail) for head in countries for tail in countries if head < tail],
        columns=["head", "relation", "tail"],
    )
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        for sheet in ("old", "new"):
            facts.to_excel(writer, sheet_name=sheet, index=False)
    words = arguments.split()
    words = [word.format(book=book, new=tmp_path / "new", model=sample_folder) for word in words]
    status, _, err = run(*words)
    assert (status, "--sheet" in err) == (2, True)
    assert run(*words, "--sheet", "new", "--header")[0] == 0


def test_a_path_under_the_home_folder_cannot_replace_decisions(
    run, sample_folder, tmp_path, monkeypatch
):
    """A shell leaves the ~ of --out=~/… as it is."""
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (decided := tmp_path / "d.csv").write_text(
        "head,relation,tail,decision\nPeru,borders,Laos,no\n"
    )
    (tmp_path / "some.txt").write_text("Laos\n")
    query = "predict", sample_folder, "--head=Peru", "--relation=borders", "--candidates=~/some.txt"
    assert "Laos" in run(*query)[1]
    status, _, err = run(*query, "--out=~/d.csv", "--overwrite")
    assert (status, "holds decisions" in err) == (2, True)
    assert decided.read_text().endswith("no\n")


def test_predict_says_how_to_leave_out_implied_answers(run, plants_folder):
    query = "predict", plants_folder, "--head", "sepal margin", "--relation", "part_of", "--json"
    _, out, err = run(*query)
    assert (json.loads(out)[0]["implied"], "--skip-implied" in err) == (True, True)
    assert "--skip-implied" not in run(*query, "--skip-implied")[2]


def test_a_table_without_rows_has_its_header_and_columns_of_text(run, plants_folder, plants_model):
    limits = ("--relation", "part_of", "--candidates", candidates := plants_folder.parent / "c.txt")
    candidates.write_text("leaf\n")
    status, out, _ = run("predict", plants_folder, "--head", "petiole", *limits)
    assert (status, out.split()[:3], out.count("\n")) == (0, ["head", "relation", "tail"], 1)
    table = plants_model.predict("petiole", "part_of", candidates=["leaf"])
    assert table["tail_name"].str.len().tolist() == []
