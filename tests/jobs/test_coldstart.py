"""`coldstart` and `recommend` on a synthetic lake with planted features."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable

import dataworth
from dataworth import StudyError, load_study
from dataworth.blocks.parts import Inputs
from dataworth.lake.results import Results
from dataworth.lake.runs import Run
from dataworth.launch import serving
from dataworth.launch.encoder import ItemEncoder
from dataworth.launch.plan import entries_of
from dataworth.launch.reading import describe
from dataworth.launch.storing import load_model
from dataworth.ranking.sparse import Matrix
from dataworth.weighting.content import Cold
from dataworth.weighting.scoring import add_curves, history_scales
from planted import VALUES, Planted

WORLD = Planted.draw()
TODAY = "2024-06-01"
STUDY = """
name = "planted"
tables.items = { source = "items.csv", item = "item" }
tables.users = { source = "users.csv", user = "user" }
dimensions.topic.features = [{ kind = "category", column = "items.topic" }]
dimensions.noise.features = [{ kind = "category", column = "items.noise" }]
economics = { true_positive_benefit = 3.0, false_positive_cost = 1.0, false_negative_cost = 0.0 }
coldstart.folds = 2

[interactions]
source = "likes.csv"
user = "user"
item = "item"
time = "time"
"""
NEW_ITEMS = [
    *({"item": f"new{n}", "topic": f"v{n % 8}", "noise": f"v{n % 12}"} for n in range(24)),
    {"item": "novel", "topic": "v0", "noise": "never seen"},
    {"item": "bare", "topic": "nor this"},
]


def write_lake(folder, liked=WORLD.liked):
    users, items = np.nonzero(liked)
    likes = {"user": [f"u{n}" for n in users], "item": [f"{n:04}" for n in items], "time": TODAY}
    values = {name: [f"v{value}" for value in WORLD.values[name]] for name in VALUES}
    launches = pd.date_range("2023-01-01", periods=300).astype(str)
    old = pd.DataFrame({"item": [f"{n:04}" for n in range(300)], "launch": launches, **values})
    tables = {
        "likes": pd.DataFrame(likes),
        "items": pd.concat([old, pd.DataFrame(NEW_ITEMS)]),
        "users": pd.DataFrame({"user": ["u0", "newcomer"]}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def read(study, name, run_id):
    table = DeltaTable(Path(study).parent / "out" / name).to_pandas(engine="datafusion")
    return table[table["run_id"] == run_id].drop(columns="run_id").reset_index(drop=True)


def lists(study, run_id):
    return read(study, "recommendations", run_id).sort_values(["user", "rank"], ignore_index=True)


def summary(study, run_id):
    return json.loads(read(study, "runs", run_id)["summary"][0])


@pytest.fixture(scope="module")
def study(spark, tmp_path_factory):
    study = write_lake(tmp_path_factory.mktemp("planted"))
    dataworth.coldstart(spark, study, "train")
    dataworth.recommend(spark, study, "serve")
    return study


def test_the_model_chosen_on_validation_items_beats_the_baseline_on_test_items(study):
    scores = read(study, "coldstart_scores", "train").query("k == 10").set_index("model")
    assert set(scores.index) == {"random", "cbf", "cbf_idf", "cbf_bm25", "cfw_d", "blend"}
    (chosen,), (baseline,) = scores.index[scores["chosen"]], scores.index[scores["baseline"]]
    assert chosen == scores["validation_ndcg"].idxmax()
    assert baseline == scores["ndcg"].filter(like="cbf").idxmax()
    assert scores["ndcg"][chosen] > scores["ndcg"][baseline] > 2 * scores["ndcg"]["random"]
    np.testing.assert_allclose(scores["ndcg_gain"], scores["ndcg"] - scores["ndcg"][baseline])
    by_fold = read(study, "coldstart_fits", "train").groupby("model")["ndcg"].mean()
    np.testing.assert_allclose(by_fold[scores.index], scores["ndcg"])


def test_planted_features_outweigh_noise_under_readable_names(study):
    weights = read(study, "feature_weights", "train").set_index("feature")
    assert weights["items"]["items.topic = v3"] == (WORLD.values["topic"] == 3).sum()
    by_dimension = weights.groupby("dimension")["weight"]
    assert by_dimension.min()["topic"] > by_dimension.max()["noise"]


def test_a_dimension_is_worth_the_hits_that_it_adds(study):
    values = read(study, "dimension_values", "train")
    assert set(values["task"]) == {"cold_start"}
    value = values.set_index(["dimension", "method"])["value"]
    scores = read(study, "coldstart_scores", "train").query("k == 10").set_index("model")
    added = scores["precision"][scores["chosen"]].item() - scores["precision"]["random"]
    assert value["all", "add_one"] == pytest.approx(added * (3.0 + 1.0))
    worthless = value[[("noise", "add_one"), ("noise", "drop_one"), ("topic", "placebo")]]
    assert value["topic", "add_one"] > 5 * worthless.abs().max()


def test_recommendations_are_the_stored_models_best_scores(spark, study):
    """This process, which trained nothing, loads the model without Spark and scores densely."""
    inputs = Inputs()
    for part in read(study, "coldstart_models", "train").itertuples():
        inputs.add(part.name, part.piece, part.data)
    model, warm = load_model(inputs)
    names = ItemEncoder.from_json(json.loads(inputs.raw("model.json"))["encoder"]).names
    has = [[f"items.{key} = {value}" for key, value in item.items()] for item in NEW_ITEMS]
    features = Matrix(np.array([np.isin(names, own) for own in has], np.float32))
    ids = [item["item"] for item in NEW_ITEMS]
    hashed = spark.createDataFrame([[one] for one in ids], "id string").selectExpr("xxhash64(id)")
    keys = np.array([row[0] for row in hashed.collect()])
    scorer = model.scorer(warm, Cold(features, keys, 0))
    history = WORLD.liked[:, [int(item) for item in json.loads(inputs.raw("items.json"))]]
    expected = np.tile(scorer.prior.astype(np.float32), (300, 1))
    for position, links in enumerate(scorer.links):
        signal = np.ascontiguousarray(history @ links.toarray().T, np.float32)
        if scorer.curves is None:
            expected += signal
        else:
            scale, fine, coarse = scorer.curves[position]
            add_curves(signal, history_scales(Matrix(history)) * scale, fine, coarse, expected)
    served = lists(study, "serve").query("user != 'newcomer' and fallback != 'no_history'")
    rows, columns = served["user"].str[1:].astype(int), pd.Index(ids).get_indexer(served["item"])
    assert len(served) > 2900
    np.testing.assert_allclose(served["score"], expected[rows, columns], atol=1e-4)
    ranked = -np.sort(-expected)
    np.testing.assert_allclose(served["score"], ranked[rows, served["rank"] - 1], atol=1e-4)


def test_neighbours_share_the_planted_topic_and_keep_their_ids(study):
    nearest = read(study, "item_neighbors", "serve").query("rank <= 3")
    topics = {item["item"]: item["topic"] for item in NEW_ITEMS if item["item"] != "bare"}
    assert nearest.groupby("item").size().to_dict() == dict.fromkeys(topics, 3)
    assert (nearest["neighbor"].str.len() == 4).all()
    found = WORLD.values["topic"][nearest["neighbor"].astype(int)]
    assert [f"v{topic}" for topic in found] == nearest["item"].map(topics).tolist()


def test_unseen_features_are_counted_and_newcomers_get_the_fallback(study):
    counts = summary(study, "serve")
    assert (counts["new_items"], counts["unseen_features"]) == (26, 2)
    assert counts["items_without_features"] == 1
    assert counts["users_without_history"] == 1
    newcomer = lists(study, "serve").query("user == 'newcomer'")
    assert newcomer["fallback"].tolist() == ["no_history"] * 10
    assert read(study, "runs", "serve")["source_run_id"][0] == "train"


def test_serving_in_blocks_and_shards_changes_no_score(spark, study, monkeypatch):
    monkeypatch.setattr(serving, "ITEMS_PER_BLOCK", 10)
    monkeypatch.setattr(serving, "ROWS_PER_SHARD", 3000)
    dataworth.recommend(spark, study, "split")
    whole, split = (lists(study, run_id) for run_id in ("serve", "split"))
    pd.testing.assert_frame_equal(
        whole[["user", "rank", "score"]], split[["user", "rank", "score"]]
    )
    untied = ~whole.duplicated(["user", "score"], keep=False) & (whole["rank"] < 10)
    assert untied.mean() > 0.5 and (whole["item"] == split["item"])[untied].all()


def test_a_table_of_new_items_brings_its_own_features_and_candidates_are_honoured(spark, study):
    """Everyone's likes are from TODAY. Here `maker` stands in for a market."""
    rows = {
        "open": ("v1", "v0", "2024-05-01", TODAY),
        "other market": ("v1", "v1", "2024-05-01", TODAY),
        "over": ("v1", "v0", "2024-05-01", "2024-05-31"),
        "far off": ("v1", "v0", "2099-01-01", "2099-02-01"),
        "featureless": (None, "v0", None, None),
        "0007": (None, None, None, None),
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["topic", "maker", "opens", "closes"])
    table.to_csv(study.parent / "arriving.csv", index_label="item")
    limits = '{within="items.maker", available_from="items.opens", available_until="items.closes"}'
    overrides = [f"candidates={limits}", f"recommend.items={study.parent}/arriving.csv"]
    dataworth.recommend(
        spark, load_study(study, [*overrides, "recommend.from_run=train"]), "listed"
    )

    served, makers = lists(study, "listed").query("user != 'newcomer'"), WORLD.values["maker"]

    def in_market(maker):
        return WORLD.liked[:, makers == maker].any(axis=1)

    expected = {
        "open": in_market(0),
        "other market": in_market(1),
        "featureless": in_market(0),
        "0007": in_market(makers[7]) & ~WORLD.liked[:, 7],
    }
    assert served.groupby("item")["user"].agg(set).to_dict() == {
        item: {f"u{user}" for user in np.flatnonzero(users)} for item, users in expected.items()
    }
    assert set(served["item"][served["fallback"] == "no_features"]) == {"featureless"}
    assert read(study, "item_neighbors", "listed").query("item == neighbor").empty


def test_other_likes_of_the_test_items_change_no_weight_and_no_setting(spark, tmp_path):
    changed = WORLD.liked.copy()
    changed[:, 240:] = np.random.default_rng(1).random((300, 60)) < 0.2
    first, second = np.nonzero(WORLD.values["topic"][:, None] == WORLD.values["topic"])
    pairs = pd.DataFrame({"item": first, "neighbor": second}).map("{:04}".format)
    pairs.assign(similarity=1).to_csv(tmp_path / "similar.csv", index=False)
    settings = (
        'coldstart={split="launch", launched_at="items.launch", value_dimensions=false, '
        'teachers=["rp3beta", "table"], similarity={source="similar.csv"}}'
    )
    for run_id, liked in (("before", WORLD.liked), ("after", changed)):
        study = write_lake(tmp_path, liked)
        dataworth.coldstart(spark, load_study(study, [settings]), run_id)

    def both(name, key):
        return [
            read(study, name, run).sort_values(key, ignore_index=True)
            for run in ("before", "after")
        ]

    before, after = both("coldstart_fits", ["model", "teacher"])
    tuned = ["model", "teacher", "settings", "teacher_settings", "validation_ndcg"]
    pd.testing.assert_frame_equal(before[tuned], after[tuned], check_exact=True)
    assert (before["ndcg"] != after["ndcg"]).all()
    quality = before.set_index(["model", "teacher"])["ndcg"]
    assert quality["cfw_d", "table"] > 2 * quality["random"].item()
    before, after = both("feature_weights", "feature")
    assert before["weight"].tolist() == after["weight"].tolist()
    assert summary(study, "before")["model"] == summary(study, "after")["model"]


def test_the_core_and_late_facts_are_left_out(spark, tmp_path):
    study = write_lake(tmp_path)
    # Without c, item z has one user left; without z, user b has one item.
    pairs = ["a,x", "a,y", "d,x", "d,y", "b,x", "b,z", "c,z"]
    (tmp_path / "likes.csv").write_text(
        "user,item,time\n" + "".join(f"{p},{TODAY}\n" for p in pairs)
    )
    (tmp_path / "items.csv").write_text(
        f"item,topic,noise,at\nx,early,n,2024-01-01\ny,early,n,{TODAY}\n"
        "x,late,n,2024-06-02\ny,late,n,2025-01-01\n"
    )
    loaded = load_study(study, ["coldstart.core=2", "tables.items.known_at=at"])
    run = Run(Results(spark, loaded.output), loaded, "core", "")
    described = describe(run)
    assert (described.log.counts["interactions"], run.summary["rows_left_out"]) == (
        4,
        {"outside_core": 3},
    )
    assert described.encoder.names == ["items.topic = early", "items.noise = n"]


@pytest.mark.parametrize(
    ("job", "overrides", "message"),
    [
        ("recommend", [], "Run `dataworth coldstart` first"),
        ("coldstart", ["tables.items={source='items.csv', user='item'}"], "describes a new item"),
        ("coldstart", ["coldstart.launched_at=users.user"], "keyed by item alone"),
        ("coldstart", ["coldstart.teachers=['table']"], "go together"),
        ("coldstart", ["coldstart.min_items=200"], "Lower coldstart.min_items"),
    ],
)
def test_what_cannot_work_is_refused_with_its_fix(spark, tmp_path, job, overrides, message):
    with pytest.raises(StudyError, match=message):
        getattr(dataworth, job)(spark, load_study(write_lake(tmp_path), overrides))


@pytest.mark.parametrize("section", ["coldstart", "model"])
def test_the_paper_preset_plans_the_rows_of_its_two_tables(tmp_path, section):
    entries = entries_of(load_study(write_lake(tmp_path), [f"{section}.preset=paper"]))
    assert set(entries) == {
        *((model, None) for model in ("random", "cbf", "cbf_idf", "cbf_bm25", "fbsm")),
        *(("cfw_d", teacher) for teacher in ("knn", "p3alpha", "rp3beta", "slim", "slim_bpr")),
        ("lfw", "slim"),
        ("cfw_dv", "rp3beta"),
    }


@pytest.mark.system
def test_another_process_serves_identical_recommendations(study):
    command = [sys.executable, "-m", "dataworth", "recommend", str(study), "--run-id", "elsewhere"]
    subprocess.run(command, check=True)
    pd.testing.assert_frame_equal(
        lists(study, "serve"), lists(study, "elsewhere"), check_exact=True
    )
