"""Follows each page of the manual. A `text` block right after an example is what that prints."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
from helpers import PLANTS, facts_of, write_splits

import rootward
from rootward.cli import app
from rootward.models import MODELS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNOAK = Path(os.environ.get("OAKLIB_ENV", ROOT / ".venv-oaklib")) / "bin" / "runoak"

EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
COMMAND = re.compile(r"^[^#\n].*<<END\n(?:.*\n)*?END$|^[^#\n].*", re.MULTILINE)
MEASURED = re.compile(r"[-+]?\d[\d,]*(\.\d+|%)")
WHOLE_CELL = re.compile(r"(?<=  )\d[\d,]*(?=  |$)")


def words_of(line):
    """The line without its alignment, and without the numbers that another CPU may change."""
    return " ".join(WHOLE_CELL.sub("#", MEASURED.sub("#", line)).split())


def lines_not_printed(shown, printed):
    """In a line that is shown, "…" stands for any text."""
    printed = list(map(words_of, printed.splitlines()))
    patterns = {line: re.escape(words_of(line)).replace("…", ".*") for line in shown.splitlines()}
    return [line for line, p in patterns.items() if not any(re.fullmatch(p, q) for q in printed)]


def test_outputs_may_differ_only_in_their_measurements():
    printed = "3 facts.\nleaf (EX:01)  is_a   12  -0.25  by a rule"
    assert lines_not_printed("3 facts.\nleaf (EX:01)  is_a  1  0.9  by …", printed) == []
    for line in ("4 facts.", "leaf (EX:02)  is_a  …", "root (EX:01)  …", "leaf (EX:01)  is_a"):
        assert lines_not_printed(line, printed) == [line]


def write_small_wn18rr(folder):
    """A folder of that name is read in place of the benchmark, which is a download."""
    facts = sorted(facts_of(rootward.read_graph(PLANTS)))
    facts = [(h, "_hypernym", t) for h, r, t in facts if r == "is_a"] + [
        (t, "_has_part", h) for h, r, t in facts if r == "part_of"
    ]
    train = [fact for place, fact in enumerate(facts) if place % 10 > 1]
    write_splits(folder, train=train, valid=facts[::10], test=facts[1::10])


@pytest.fixture
def shell(run, plants_folder):
    """Runs a script in the current folder, and gives what it printed."""

    def run_rootward(words):
        if words[:2] == ["train", "examples/plants.obo"]:
            # This is the shared model's run. Resuming it checks that, and prints its outcome.
            shutil.copytree(plants_folder, words[3], dirs_exist_ok=True)
            words = [word for word in words if word != "--overwrite"] + ["--resume"]
        if words[0] == "serve":  # it waits for a person, and has tests of its own
            decisions = Path(words[words.index("--decisions") + 1])
            decisions.write_text("head,relation,tail,decision\npetal vein,part_of,petal,true\n")
            words = [*words, "--help"]
        status, out, error = run(*words)
        assert status == 0, error
        return error + out

    def run_command(command):
        program, *words = shlex.split(command.partition("\n")[0], comments=True)
        if program == "rootward":
            return run_rootward(words)
        if program == "scripts/demo":
            return shell((ROOT / program).read_text("utf-8"))
        if program in ("scripts/test", "source", "torchrun"):  # tests/parallel runs torchrun
            return ""
        if program == "runoak":
            if not RUNOAK.exists():
                pytest.skip("scripts/oaklib-env has not been run")
            command = f"PYSTOW_HOME=. PYTHONPATH= {shlex.quote(str(RUNOAK))} {shlex.join(words)}"
        return subprocess.check_output(command, shell=True, encoding="utf-8")

    def shell(script):
        return "".join(map(run_command, COMMAND.findall(script)))

    return shell


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_print_what_is_shown(page, shell, plants_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(plants_folder, "runs/plants")  # the curator's guide makes it
    write_small_wn18rr(tmp_path / "wn18rr")
    names = {}
    for language, code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "sh":
            printed = shell(code)
        else:
            exec(code, names)
            printed = capsys.readouterr().out
        assert lines_not_printed(shown, printed) == [], printed
        for path in re.findall(r"""(?:--out |savefig\(")([\w./-]+)""", code):
            assert Path(path).exists() or code.startswith("torchrun")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    for target, heading in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)[)"]', text):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]


def test_the_readme_leads_to_every_page():
    text = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text] == []


def test_every_setting_model_and_command_is_described():
    commands = [command.callback.__name__ for command in app.registered_commands]
    described = {"settings": rootward.Settings.model_fields, "models": MODELS, "commands": commands}
    for page, names in described.items():
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
        assert [name for name in names if not re.search(f"`{name}[` ]", text)] == []


def test_every_option_that_the_manual_names_exists():
    options = {"--help", "--version"}
    for command in typer.main.get_command(app).commands.values():
        options |= {
            name for option in command.params for name in option.opts + option.secondary_opts
        }
    of_other_programs = {"--changes-format", "--nnodes", "--node-rank", "--master-addr"}
    of_other_programs |= {"--terms", "--commands", "--earlier"}  # the benchmarks
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        named = set(re.findall(r"`(?:rootward [^`]*?)?(--[a-z-]+)", page.read_text("utf-8")))
        assert named - options - of_other_programs == set(), page.name
