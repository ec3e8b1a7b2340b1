"""Bad input and leaks stop a job, with the cause, and leave nothing behind."""

import numpy as np
import pandas as pd
import pytest

import dataworth
from dataworth import StudyError
from dataworth.cli import main

COUNT = 3000


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    user, item = random.integers(150, size=COUNT), random.integers(300, size=COUNT)
    log = pd.DataFrame(
        {
            "user": user + 2**60,
            "item": [f"{one:04}" for one in item],
            "stars": random.integers(1, 6, COUNT).astype(str),
            "day": 1_700_000_000 + 86_400 * random.integers(400, size=COUNT),
            "city": item % 9,
            "mostly_city": np.where(random.random(COUNT) < 0.95, item % 9, 99),
            "rough_price": 10.0 * item + random.random(COUNT),
            "age": user % 7,
            "weather": random.integers(3, size=COUNT),
        }
    )
    log.to_parquet(folder / "log")
    items = pd.DataFrame({"item": [f"{one:04}" for one in range(300)], "kind": np.arange(300) % 5})
    items.assign(known=1_700_000_000 + 86_400 * 1000 * (np.arange(300) % 2)).to_parquet(
        folder / "items"
    )
    return folder


@pytest.fixture
def study(files, tmp_path):
    def build(features, tables=None, **sections):
        if isinstance(features, str):
            features = [{"kind": "category", "column": column} for column in features.split()]
        interactions = {"source": f"{files}/log", "user": "user", "item": "item", "time": "day"}
        interactions |= {"rating": "stars", "positive_at_least": 4} | sections.pop(
            "interactions", {}
        )
        return {
            "name": "bad",
            "output": str(tmp_path),
            "interactions": interactions,
            "tables": {"items": {"source": f"{files}/items", "item": "item"}} | (tables or {}),
            "dimensions": {"side": {"features": features}},
            **sections,
        }

    return build


@pytest.fixture
def refused(spark, tmp_path):
    def run(study):
        with pytest.raises(StudyError) as caught:
            dataworth.value(spark, study)
        assert [path.name for path in tmp_path.rglob("*")] == ["_scratch"]
        return str(caught.value)

    return run


def test_missing_tables_and_columns_come_all_at_once(study, refused):
    tables = {
        "gone": {"source": "/no/such/table", "item": "item"},
        "odd": {"query": "select no from items", "item": "item"},
    }
    text = refused(study("items.colour gone.x odd.no", tables, interactions={"time": "when"}))
    for cause in (
        "no column 'colour'",
        "nothing at /no/such/table",
        "no column 'when'",
        "query of table odd",
    ):
        assert cause in text


def test_an_unknown_rating_label(study, refused, files):
    log = {"log": {"source": f"{files}/log"}}
    built = study(
        "items.kind",
        log,
        interactions={"query": "select user, item, day, replace(stars, 1, 'Meh') stars from log"},
    )
    del built["interactions"]["source"]
    assert "unknown rating 'Meh'. Add it to `positive_labels`" in refused(built)


def test_no_positives_exits_with_2(spark, files, tmp_path, capsys):
    (tmp_path / "study.toml").write_text(f"""
        name = "bad"
        dimensions.side.features = [{{kind = "category", column = "interactions.weather"}}]
        [interactions]
        source = "{files}/log"
        user = "user"
        item = "item"
        rating = "stars"
        positive_at_least = 6
    """)
    with pytest.raises(SystemExit) as stopped:
        main(["value", str(tmp_path / "study.toml")])
    assert stopped.value.code == 2
    assert "is positive. Lower `positive_at_least`" in capsys.readouterr().err
    assert not (tmp_path / "out" / "runs").exists()


def test_a_diverging_model(study, refused):
    text = refused(study("items.kind", model={"learning_rate": 1e6, "l2": 0, "tuning_budget": 2}))
    assert "diverged" in text and "epoch" in text and "Lower `learning_rate`" in text


def test_joins_that_match_nothing_or_lose_zeros(study, refused):
    tables = {
        "strangers": {"query": "select concat('x', item) item, kind from items", "item": "item"},
        "numbers": {"query": "select int(item) item, kind from items", "item": "item"},
    }
    text = refused(study("strangers.kind numbers.kind", tables))
    assert "None of the 300 item ids of strangers.kind" in text
    assert "Table numbers has the item id '0' where the interactions have '0000'" in text


def test_a_column_that_the_item_nearly_determines(study, refused):
    features = [
        {"kind": "category", "column": "interactions.mostly_city"},
        {"kind": "number", "column": "interactions.rough_price"},
    ]
    text = refused(study(features))
    for column in ("mostly_city", "rough_price"):
        assert f"the item nearly determines interactions.{column}" in text


def test_a_query_that_sees_held_out_rows(study, refused):
    tables = {
        "fame": {
            "query": "select item, avg(int(stars)) stars from interactions group by item",
            "item": "item",
        },
        "tastes": {"query": "select user, city from interactions", "user": "user"},
        "cities": {"query": "select item, city from interactions", "item": "item"},
    }
    text = refused(study("fame.stars tastes.city cities.city", tables))
    assert "fame.stars is computed from the interactions" in text and "tastes.city is" in text
    assert "cities.city" not in text


def test_a_pair_table_whose_coverage_is_the_label(study, refused, files):
    tables = {"tags": {"source": f"{files}/log", "user": "user", "item": "item"}}
    assert "covers 100.0% of positives but 0.0% of sampled negatives" in refused(
        study("tags.weather", tables)
    )


def test_check_sorts_columns_honours_known_at_and_lets_the_user_overrule(
    spark, study, files, tmp_path
):
    tables = {
        "tags": {"source": f"{files}/log", "user": "user", "item": "item"},
        "dated": {"source": f"{files}/items", "item": "item", "known_at": "known"},
    }
    columns = ["interactions.city", "interactions.age", "interactions.weather", "dated.kind"]
    features = [{"kind": "category", "column": column} for column in columns]
    features += [
        {"kind": "category", "column": column, "allow_leak": True}
        for column in ("interactions.mostly_city", "tags.weather")
    ]
    summary = dataworth.check(spark, study(features, tables, candidates={"within": "items.kind"}))
    levels = [feature["level"] for feature in summary["features"]]
    assert levels == ["item", "user", "context", "item", "context", "pair"]
    assert summary["features"][3]["coverage"] == pytest.approx(0.5, abs=0.06)
    assert summary["split"] == "date" and summary["repeats"] > 0
    assert [path.name for path in tmp_path.rglob("*")] == ["_scratch"]


def test_ids_come_back_unchanged_and_a_repeated_pair_keeps_its_latest_rating(spark, study, files):
    quick = {
        "model": {"tuning_budget": 1, "seeds": 2, "max_epochs": 2},
        "evaluation": {"tasks": []},
    }
    result = dataworth.value(
        spark, study("items.kind", candidates={"within": "items.kind"}, **quick)
    )
    examples = result.table("examples").toArrow().to_pandas().set_index("example_id")
    rated, sampled = examples.query("not sampled"), examples.query("sampled")
    log = pd.read_parquet(files / "log").astype({"user": str, "stars": float})
    latest = log[log["day"] == log.groupby(["user", "item"])["day"].transform("max")]
    kept = rated.merge(
        latest, left_on=["user", "item", "rating"], right_on=["user", "item", "stars"]
    )
    assert (
        len(rated)
        == len(kept.drop_duplicates(["user", "item"]))
        == log.groupby(["user", "item"]).ngroups
    )
    partners = rated.loc[sampled.index - 1, "item"].astype(int).to_numpy()
    assert (sampled["item"].astype(int) % 5 == partners % 5).all()
