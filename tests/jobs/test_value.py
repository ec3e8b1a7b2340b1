"""`value` and `price` on a lake with planted effects, read back through deltalake."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable
from sklearn.metrics import confusion_matrix, roc_auc_score

import dataworth
from concerts import GENRE, REGION, query, read, sorted_rows, study_of
from dataworth import StudyError, load_study
from dataworth.lake.valuation_tables import VALUATION_TABLES
from dataworth.valuation.formulas import best_threshold

PRICED_TABLES = ("model_scores", "dimension_values", "portfolios", "decisions", "sensitivity")
COSTS = [f"dimensions.{name}.cost=500" for name in ("genre", "twin", "region", "noise")]
VOLUME = ["economics.volume=100000", "economics.base_rate=0.3"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def study(spark, lake, out):
    dimensions = {
        "genre": [GENRE],
        "twin": [{"kind": "category", "column": "events.genre_again"}],
        "region": [REGION],
        "noise": [
            {"kind": "number", "column": "users.noise"},
            {"kind": "category", "column": "interactions.device"},
            {"kind": "category", "column": "interactions.ticket_code"},
        ],
    }
    settings = {"model": {"tuning_budget": 4}, "evaluation": {"top_n_users": 150}}
    study = load_study(study_of(lake, out, dimensions, **settings))
    dataworth.value(spark, study, "first")
    return study


def values(out, run_id="first", task="classification"):
    return (
        read(out, "dimension_values", run_id)
        .query("task == @task")
        .set_index(["method", "dimension"])
    )


def test_planted_sources_have_value_and_noise_has_none(study, out):
    for task in ("classification", "ranking"):
        add_one = values(out, task=task).loc["add_one"]
        assert (add_one["value_low"][["genre", "twin", "region", "all"]] > 0).all()
        assert add_one["value_low"]["noise"] < 0
    assert values(out, task="top_n")["value_low"]["add_one", "all"] > 0
    assert (values(out).loc["placebo", "value_low"] < 0).all()


def test_twins_share_their_shapley_value_and_all_shares_add_up(study, out):
    found = values(out)
    shapley = found.loc["shapley"]
    assert shapley["value_low"]["genre"] < shapley["value"]["twin"] < shapley["value_high"]["genre"]
    assert shapley["value"].sum() == pytest.approx(found["value"]["add_one", "all"])


def test_with_default_economics_value_is_100_times_the_gain_in_accuracy(study, out):
    accuracy = read(out, "model_scores", "first").set_index("model")["accuracy"]
    gain = accuracy["baseline+region"] - accuracy["baseline"]
    assert values(out)["value"]["add_one", "region"] == pytest.approx(100 * gain)
    assert accuracy["random"] == pytest.approx(0.5, abs=0.02)


def test_stored_predictions_give_the_stored_scores_in_scikit_learn(study, out):
    scored = read(out, "predictions", "first").query("model == 'baseline+genre'")
    expected = []
    for _, rows in scored.merge(read(out, "examples", "first")).groupby("seed"):
        validation, test = rows.query("split == 'validation'"), rows.query("split == 'test'")
        cut = best_threshold(
            validation["score"].to_numpy(float), 2 * validation["label"].to_numpy() - 1
        )
        counts = confusion_matrix(test["label"], test["score"].astype(float) > cut).ravel()
        expected.append([*counts, roc_auc_score(test["label"], test["score"])])
    stored = read(out, "model_scores", "first").set_index("model").loc["baseline+genre"]
    assert stored[["tn", "fp", "fn", "tp", "auc"]].tolist() == pytest.approx(np.mean(expected, 0))


def test_top_n_is_the_payoff_of_the_stored_lists(study, out):
    examples, slots = read(out, "examples", "first"), read(out, "top_items", "first")
    slots = slots.query("split == 'test'")
    liked = examples.query("split == 'test' and label == 1")[["user", "item"]].drop_duplicates()
    precision = slots.merge(liked).groupby("model").size() / slots.groupby("model").size()
    gain = precision["baseline+region"] - precision["baseline"]
    assert values(out, task="top_n")["value"]["add_one", "region"] == pytest.approx(200 * gain)
    seen = examples.query("split != 'test' and not sampled")[["user", "item"]]
    assert slots.merge(seen).empty


def test_examples_keep_the_leak_rules(study, out, lake):
    examples = read(out, "examples", "first")
    rated, sampled = examples.query("not sampled"), examples.query("sampled")
    assert examples.groupby(["user", "item"])["split"].nunique().max() == 1
    assert sampled.merge(rated, on=["user", "item"]).empty
    shares = examples["split"].value_counts(normalize=True)[["train", "validation", "test"]]
    assert shares.tolist() == pytest.approx([0.7, 0.1, 0.2], abs=0.02)
    pairs = rated.groupby(["user", "item", "split"])["time"].max()
    ends = pairs.groupby(["user", "split"]).agg(["min", "max"]).unstack().dropna()
    assert (ends["max", "train"] <= ends["min", "validation"]).all()
    assert (ends["max", "validation"] <= ends["min", "test"]).all()
    assert (sampled["time"] >= sampled["item"].map(rated.groupby("item")["time"].min())).all()
    dates = query("select * from t", t=lake / "events").set_index("event_id")["date"]
    assert (sampled["time"].dt.date <= sampled["item"].map(dates)).all()
    partners = rated.set_index("example_id").loc[sampled["example_id"] - 1]
    for column in ("user", "time", "context", "split"):
        assert partners[column].tolist() == sampled[column].tolist()
    assert json.loads(sampled["context"].iloc[0]).keys() == {"device"}


def test_every_model_gets_the_same_effort(study, out):
    fits = read(out, "fits", "first")
    assert set(fits.query("tuning").groupby("model").size()) == {4}
    assert set(fits.query("not tuning").groupby("model").size()) == {3}
    assert fits["model"].nunique() == 16 + 4 + 1


def test_tables_are_plain_documented_delta_and_the_run_leaves_only_its_report(study, out):
    for name in ("runs", *(table.name for table in VALUATION_TABLES)):
        table = DeltaTable(out / name)
        assert (table.protocol().min_reader_version, table.protocol().min_writer_version) == (1, 2)
        assert all(field.metadata["comment"] for field in table.schema().fields)
        assert len(read(out, name, "first"))
    (run,) = read(out, "runs", "first").itertuples()
    assert json.loads(run.inputs)["interactions"]["version"] == 0 and run.format_version == 1
    assert not list(Path(out, "_scratch").iterdir())
    assert "region" in Path(out, "reports", "first.html").read_text()


def test_price_repeats_value_without_training(spark, study, out):
    dataworth.price(spark, study, "again")
    for table in PRICED_TABLES:
        assert sorted_rows(out, table, "again") == sorted_rows(out, table, "first")
    assert read(out, "fits", "again").empty
    assert read(out, "runs", "again")["source_run_id"].tolist() == ["first"]


def test_with_costs_one_twin_is_bought_and_noise_is_not(spark, study, out):
    dataworth.price(spark, load_study(study, COSTS + VOLUME), "costs")
    verdicts = read(out, "decisions", "costs").set_index("dimension")["verdict"]
    assert verdicts["region"] == "buy" and verdicts["noise"] != "buy"
    assert (verdicts[["genre", "twin"]] == "buy").sum() == 1
    (chosen,) = read(out, "portfolios", "costs").query("chosen").itertuples()
    assert len(chosen.dimensions) == 2 and chosen.cost == 1000 and chosen.net_low > 0


@pytest.fixture
def own(study, out, tmp_path):
    """A team's predictions, on a scale of their own, and the study that prices them."""
    rows = read(out, "predictions", "first").query("model in ('baseline', 'baseline+region')")
    rows = rows.assign(score=rows["score"].astype(float) * 8 - 3).drop(columns="predicted_rating")

    def save(frame, *overrides):
        frame.to_csv(tmp_path / "own.csv", index=False)
        return load_study(study, [f"evaluation.predictions={tmp_path}/own.csv", *overrides])

    return rows, save


def test_a_teams_own_predictions_get_the_same_price(spark, own, out):
    rows, save = own
    dataworth.price(spark, save(rows), "own")
    key = ("add_one", "region")
    assert values(out, "own").loc[key].tolist() == values(out).loc[key].tolist()
    verdicts = read(out, "decisions", "own").set_index("dimension")["verdict"]
    assert (verdicts["region"], verdicts["genre"]) == ("buy", "unclear")


def test_a_payoff_column_is_each_items_own(spark, own, out, lake):
    rows, save = own
    economics = [
        "true_positive_benefit=events.margin",
        "false_positive_cost=1",
        "false_negative_cost=0",
    ]
    overrides = ["evaluation.threshold=1.0", *(f"economics.{one}" for one in economics)]
    dataworth.price(spark, save(rows, *overrides), "margins")
    events = query("select * from t", t=lake / "events")
    test = rows.merge(read(out, "examples", "first").query("split == 'test'"))
    test = test.merge(events, left_on="item", right_on="event_id")
    payoff = (
        ((test["score"] > 1) * test["margin"].where(test["label"] == 1, -1))
        .groupby(test["model"])
        .mean()
    )
    expected = payoff["baseline+region"] - payoff["baseline"]
    assert values(out, "margins")["value"]["add_one", "region"] == pytest.approx(expected)


def test_missing_and_repeated_predictions_are_refused_with_counts(spark, own, out):
    rows, save = own
    first = rows.query("model == 'baseline' and seed == 0")
    broken = pd.concat([rows.drop(first.index[:3]), first[-2:]])
    with pytest.raises(StudyError, match=r"baseline, seed 0: .* 3 missing and 2 repeated"):
        dataworth.price(spark, save(broken), "broken")
    assert read(out, "runs", "broken").empty


def test_price_refuses_a_study_that_needs_new_models(spark, study):
    changed = load_study(study, ['dimensions.genre.features=[{kind="text",column="events.city"}]'])
    with pytest.raises(StudyError, match=r"changed in dimensions\.genre\.features"):
        dataworth.price(spark, changed)
