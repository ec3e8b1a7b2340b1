"""Shards, presets, tasks and sources other than the defaults."""

import tomllib
from pathlib import Path

import pytest
from pyspark.sql import functions as F

import dataworth
from concerts import GENRE, QUICK, REGION, read, sorted_rows, study_of
from dataworth import load_study
from dataworth.synthetic.concerts import World

CONF = Path(__file__).parents[2] / "conf"


def test_shards_match_one_shard_and_partitions_change_nothing(spark, lake, tmp_path):
    settings = {"model": QUICK, "evaluation": {"top_n_users": 50}}
    study = study_of(lake, tmp_path, {"both": [GENRE, REGION]}, **settings)
    dataworth.value(spark, study, "one")
    sharded = load_study(study, ["model.shards=4"])
    dataworth.value(spark, sharded, "four")
    partitions = spark.conf.get("spark.sql.shuffle.partitions")
    try:
        spark.conf.set("spark.sql.shuffle.partitions", "7")
        spark.conf.set("spark.sql.adaptive.enabled", "false")
        dataworth.value(spark, sharded, "repartitioned")
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", partitions)
        spark.conf.unset("spark.sql.adaptive.enabled")
    for table in ("predictions", "top_items", "dimension_values"):
        assert sorted_rows(tmp_path, table, "repartitioned") == sorted_rows(tmp_path, table, "four")
    assert sorted_rows(tmp_path, "examples", "four") == sorted_rows(tmp_path, "examples", "one")
    one, four = (read(tmp_path, "model_scores", run).set_index("model") for run in ("one", "four"))
    assert four["auc"]["baseline+both"] == pytest.approx(one["auc"]["baseline+both"], abs=0.01)


def test_the_paper_preset_trains_the_papers_six_models(spark, lake, tmp_path):
    study = tomllib.loads((CONF / "demo.toml").read_text().replace('"lake/', f'"{lake}/'))
    overrides = [f"output={tmp_path}", "model.preset=paper", "model.seeds=2", "evaluation.tasks=[]"]
    dataworth.value(spark, load_study(study, overrides), "paper")
    scores = read(tmp_path, "model_scores", "paper").set_index("model")
    added = ["content", "social", "location", "temporal", "content+social+location+temporal"]
    assert list(scores.index) == ["random", "baseline", *(f"baseline+{name}" for name in added)]
    assert scores["accuracy"]["baseline+location"] > scores["accuracy"]["baseline"] + 0.02
    assert not read(tmp_path, "fits", "paper")["tuning"].any()


def test_ratings_owned_data_a_sample_and_catalog_tables(spark, lake):
    spark.read.format("delta").load(f"{lake}/events").write.format("delta").saveAsTable("gigs")
    sample = {"query": "select * from users where user_id % 2 = 0", "user": "user_id"}
    dimensions = {
        "genre": {"owned": True, "features": [GENRE]},
        "region": {
            "full_coverage": 0.9,
            "features": [{"kind": "same", "columns": ["sample.region", "events.region"]}],
        },
    }
    tables = {"sample": sample, "events": {"source": "catalog:default.gigs", "item": "event_id"}}
    settings = {"model": {"tuning_budget": 3, "seeds": 2}, "evaluation": {"tasks": ["rating"]}}
    result = dataworth.value(
        spark, study_of(lake, "catalog:worth", dimensions, tables=tables, **settings)
    )
    assert spark.table("worth.runs").first().run_id == result.run_id
    scores = {row.model: row for row in result.table("model_scores").collect()}
    assert scores.keys() == {"random", "baseline", "baseline+region", "baseline+placebo:region"}
    (coverage,), (decision,) = (result.table(name).collect() for name in ("coverage", "decisions"))
    assert coverage.share == pytest.approx(0.5, abs=0.1)
    assert decision.break_even == pytest.approx(0.9 * coverage.covered_value)
    assert "from a sample" in decision.reason
    rated = result.table("examples").where("split = 'test' and rating is not null")
    errors = result.table("predictions").join(rated, "example_id").groupBy("model")
    mae = dict(errors.agg(F.avg(F.abs(F.col("rating") - F.col("predicted_rating")))).collect())
    (rating,) = (
        result.table("dimension_values").where("task = 'rating' and method = 'shapley'").collect()
    )
    assert rating.value == pytest.approx(mae["baseline"] - mae["baseline+region"], abs=1e-6)
    assert mae["baseline"] < 0.7


def test_with_many_dimensions_every_verdict_still_has_its_models(spark, lake, tmp_path):
    noise = {
        f"noise{n}": [{"kind": "category", "column": "events.noise", "top": n}] for n in range(2, 7)
    }
    genre_text = [{"kind": "text", "column": "events.genre"}]
    dimensions = {"region": [REGION], "genre": genre_text, **noise}
    settings = {"model": QUICK, "evaluation": {"tasks": [], "max_examples": 4000}}
    dataworth.value(spark, study_of(lake, tmp_path, dimensions, **settings), "many")
    decisions = read(tmp_path, "decisions", "many").set_index("dimension")
    assert decisions["break_even"].notna().all()
    values = read(tmp_path, "dimension_values", "many")
    alone = values.query("method == 'add_one'").set_index("dimension")
    assert alone["value_low"]["region"] > 0
    (everything,) = values.query("dimension == 'all'")["value"]
    assert values.query("method == 'shapley'")["value"].sum() == pytest.approx(everything)
    splits = read(tmp_path, "examples", "many")["split"].value_counts()
    assert splits["test"] + splits["validation"] == pytest.approx(4000, rel=0.15)
    assert splits["unscored"] > 0


def test_the_concerttweets_study_reads_files_of_the_published_layout(spark, tmp_path):
    world, folder = World(3000), tmp_path / "data" / "concerttweets"
    folder.mkdir(parents=True)
    events = world.events().rename(
        columns={"event_id": "eventId", "date": "eventDate", "region": "state"}
    )
    events = events.rename(columns={"lat": "latitude", "lon": "longitude"}).assign(
        venue_name="Hall, The", eventURL=""
    )
    ratings = world.ratings(0).rename(
        columns={"user_id": "userid", "event_id": "eventId", "rated_at": "timestamp"}
    )
    ratings = ratings.merge(events).rename(columns={"genre": "band", "venue_name": "venue"})
    ratings.loc[:9, "eventId"] = None
    for name, rows, header in (
        ("ratings", ratings, "userid,band,rating,eventId,venue,eventURL,timestamp"),
        ("events", events, "eventId,eventDate,city,state,latitude,longitude,venue_name,eventURL"),
    ):
        rows[header.split(",")].to_csv(folder / f"{name}.dat", index=False)
    (tmp_path / "conf").mkdir()
    study = tmp_path / "conf" / "study.toml"
    study.write_text((CONF / "concerttweets.toml").read_text())
    summary = dataworth.check(spark, study)
    assert summary["rows_left_out"] == {"null_id": 10}
    assert all(feature["coverage"] == 1 for feature in summary["features"])
    assert (summary["models"], summary["fits"]) == (11, 33)
