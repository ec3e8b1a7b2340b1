"""Retrying, overwriting and pruning runs, on real Delta tables with a tiny job."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import dataworth
from concerts import GENRE, query, read, study_of
from dataworth import StudyError, load_study
from dataworth.lake.runs import execute
from dataworth.lake.valuation_tables import COVERAGE, DECISIONS

AIRFLOW_ID = "manual__2026-01-02T03:04:05.678+00:00"


class Crash(Exception):
    pass


@pytest.fixture
def study(tmp_path):
    return load_study(study_of(tmp_path, tmp_path / "out", {"genre": [GENRE]}))


def deciding(verdict, source_run_id=None, also=()):
    def work(run):
        run.source_run_id = source_run_id
        rows = pd.DataFrame({"dimension": ["genre"]})
        return {DECISIONS: rows.assign(verdict=verdict), **dict.fromkeys(also, rows)}

    return work


def crashing(run):
    raise Crash


def test_a_finished_run_is_kept_unless_an_overwrite_succeeds(spark, study):
    def verdicts():
        return read(study.output, "decisions", AIRFLOW_ID)["verdict"].tolist()

    execute(spark, study, "value", deciding("buy", also=[COVERAGE]), AIRFLOW_ID)
    execute(spark, study, "value", crashing, AIRFLOW_ID)
    other = load_study(study, ["seed=1"])
    with pytest.raises(StudyError, match="--overwrite"):
        execute(spark, other, "value", deciding("skip"), AIRFLOW_ID)
    with pytest.raises(Crash):
        execute(spark, other, "value", crashing, AIRFLOW_ID, overwrite=True)
    assert verdicts() == ["buy"] and len(read(study.output, "runs", AIRFLOW_ID)) == 1
    execute(spark, other, "value", deciding("skip"), AIRFLOW_ID, overwrite=True)
    assert verdicts() == ["skip"] and read(study.output, "coverage", AIRFLOW_ID).empty
    assert [
        json.loads(one)["seed"] for one in read(study.output, "runs", AIRFLOW_ID)["config"]
    ] == [1]


def test_a_retry_reuses_its_work_only_while_study_and_files_are_the_same(spark, study, tmp_path):
    computed = []

    def compute(run):
        computed.append(run.sources.table("events").frame.count())
        return spark.range(1)

    def attempt(study, rows=None):
        def work(run):
            run.scratch.keep("step", lambda: compute(run))
            raise Crash

        if rows:
            pd.DataFrame({"event_id": range(rows)}).to_parquet(tmp_path / "events")
        with pytest.raises(Crash):
            execute(spark, study, "value", work, "retried")

    attempt(study, rows=1)
    attempt(study)
    attempt(study, rows=2)
    attempt(load_study(study, ["seed=1"]))
    assert computed == [1, 2, 2]


def test_a_retry_reads_the_delta_version_of_its_first_attempt(spark, study, tmp_path):
    append, counts = spark.range(5).write.format("delta").mode("append"), []

    def work(run):
        events = run.sources.table("events").frame
        append.save(f"{tmp_path}/events")
        counts.append(events.count())
        raise Crash

    append.save(f"{tmp_path}/events")
    for run_id in ("first", "first", "second"):
        with pytest.raises(Crash):
            execute(spark, study, "value", work, run_id)
    assert counts == [5, 5, 15]


def test_a_second_run_in_a_catalog_keeps_the_first(spark, study):
    in_catalog = load_study(study, ["output=catalog:shared"])
    for run_id, verdict in (("a", "buy"), ("b", "skip"), ("b", "unclear")):
        execute(spark, in_catalog, "value", deciding(verdict), run_id, overwrite=True)
    rows = spark.table("shared.decisions").select("run_id", "verdict").collect()
    assert sorted(map(tuple, rows)) == [("a", "buy"), ("b", "unclear")]
    assert spark.table("shared.runs").count() == 2


@pytest.mark.parametrize("output", ["nowhere://key:hunter2@bucket/out", "{folder}/a file/out"])
def test_an_output_that_cannot_be_written_is_named(spark, study, tmp_path, output):
    (tmp_path / "a file").touch()
    with pytest.raises(StudyError, match=r"Cannot use the output .*/out") as caught:
        execute(
            spark,
            load_study(study, [f"output={output.format(folder=tmp_path)}"]),
            "value",
            crashing,
        )
    assert "hunter2" not in str(caught.value)


def test_credentials_stay_out_of_runs(spark, study):
    secret = load_study(study, ["tables.events.source=s3a://key:hunter2@bucket/events"])
    execute(spark, secret, "value", deciding("buy"), "secret")
    recorded = read(study.output, "runs", "secret").to_csv()
    assert "hunter2" not in recorded and "s3a://***@bucket/events" in recorded


def test_a_run_id_cannot_leave_the_output(spark, study):
    with pytest.raises(StudyError, match="Run id"):
        execute(spark, study, "value", crashing, "../x' or 1=1")


def test_prune_keeps_the_latest_what_they_rest_on_and_other_studies(spark, study):
    execute(spark, load_study(study, ["name=other"]), "value", deciding("buy"), "other")
    for run_id in ("oldest", "priced", "latest"):
        execute(spark, study, "value", deciding("buy"), run_id)
    execute(spark, study, "price", deciding("buy", source_run_id="priced"), "price")

    def half_written(run):
        run.results.write(DECISIONS, run.id, pd.DataFrame({"dimension": ["genre"]}))
        raise Crash

    scratch = Path(study.output, "_scratch")
    for run_id in ("abandoned", "running"):
        for path in scratch.rglob("*"):
            os.utime(path, (0, 0))
        with pytest.raises(Crash):
            execute(spark, study, "value", half_written, run_id)
    assert dataworth.prune(spark, study, keep=1) == ["abandoned", "oldest"]
    left = query("select run_id from t", t=f"{study.output}/decisions")["run_id"]
    assert set(left) == {"other", "priced", "latest", "price", "running"}
    assert len(list(scratch.iterdir())) == 1
