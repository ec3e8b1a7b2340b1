"""The manual is true: its links, references, studies and commands."""

import re
import shlex
import subprocess
import tomllib

import pytest

import dataworth
from dataworth.cli import main
from dataworth.study.loading import known_keys
from dataworth.synthetic.concerts import World
from dataworth.synthetic.lake import write_lake
from docs import PAGES, ROOT, blocks, commands, table_reference


def test_the_table_reference_is_current():
    assert (ROOT / "docs/tables.md").read_text().endswith(table_reference()), table_reference()


def test_every_key_of_the_study_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in set(known_keys()) if not re.search(rf"[`\[.\n]{key}\b", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.fixture(scope="module")
def workplace(spark, tmp_path_factory):
    """What the manual takes for granted: the demo's folder, and a user's own files."""
    folder, world = tmp_path_factory.mktemp("manual"), World(4000)
    write_lake(spark, f"{folder}/demo/lake", world)
    study = (ROOT / "conf/demo.toml").read_text() + "\n[model]\ntuning_budget = 1\nseeds = 2\n"
    (folder / "demo/demo.toml").write_text(study)
    dataworth.value(spark, folder / "demo/demo.toml")
    world.ratings(0).iloc[:, :4].to_csv(folder / "ratings.csv", index=False)
    world.events()[["event_id", "genre", "city"]].to_csv(folder / "items.csv", index=False)
    world.users(0)[["user_id", "followers"]].to_csv(folder / "users.csv", index=False)
    orders = world.ratings(0).set_axis(["Kunde", "Artikel", "-", "Datum", "--", "---"], axis=1)
    orders.to_csv(folder / "demo/orders.csv", index=False, date_format="%d/%m/%Y")
    articles = world.events().rename(columns={"event_id": "Artikel", "margin": "Preis"})
    articles.assign(size="groß").to_csv(
        folder / "demo/articles.csv", index=False, sep=";", decimal=",", encoding="windows-1252"
    )
    return folder


@pytest.mark.system
def test_the_commands_run_in_the_order_shown(spark, workplace, monkeypatch):
    monkeypatch.chdir(workplace)
    for page, text in blocks("sh"):
        for line in commands(text):
            program, *arguments = shlex.split(line, comments=True)
            if program == "make":
                # CI runs `make test`, and the install tests run what `make demo` does.
                dry_run = ["make", "--dry-run", "--no-print-directory", *arguments]
                plan = subprocess.check_output(dry_run, cwd=ROOT, text=True)
                assert plan.rstrip().endswith(("dataworth demo", "pytest")), line
                continue
            assert program == "dataworth", f"{page.name}: run `{line}` here, or mark it as not run"
            with pytest.raises(SystemExit) as stopped:
                main(arguments)
            assert stopped.value.code == 0, f"{page.name}: {line}"


@pytest.mark.system
def test_the_python_examples_run(spark, workplace, monkeypatch, capsys):
    monkeypatch.chdir(workplace)
    for _, text in blocks("python"):
        exec(text, {"spark": spark})
    assert "verdict" in capsys.readouterr().out


@pytest.mark.system
def test_the_studies_pass_check(spark, workplace, monkeypatch):
    monkeypatch.chdir(workplace / "demo")
    demo = tomllib.loads((ROOT / "conf/demo.toml").read_text())
    for page, text in blocks("toml"):
        shown = tomllib.loads(text)
        assert dataworth.check(spark, shown if "name" in shown else demo | shown)["fits"], page
