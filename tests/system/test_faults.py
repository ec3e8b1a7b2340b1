"""Drivers that die, and runs that share their output or their input with others."""

import json
import re
import shutil

import pytest

import dataworth
from concerts import read, sorted_rows
from dataworth import load_study
from dataworth.lake.valuation_tables import VALUATION_TABLES
from processes import submit_locally

pytestmark = pytest.mark.system

# 72 fits: more than one batch on one core.
SETTINGS = ["model.shards=1", "model.seeds=12", "model.tuning_budget=2"]


@pytest.fixture(scope="module")
def undisturbed(spark, study_file, tmp_path_factory):
    """From local[2], with three shuffle partitions; the runs below have local[1] and two."""
    output = tmp_path_factory.mktemp("undisturbed")
    dataworth.value(spark, load_study(study_file, [*SETTINGS, f"output={output}"]), "run")
    return output


@pytest.fixture
def start(study_file, tmp_path):
    started = []

    def submit(run_id, *overrides):
        settings = [f"--set={one}" for one in (*SETTINGS, f"output={tmp_path}/out", *overrides)]
        started.append(submit_locally(tmp_path, "value", study_file, "--run-id", run_id, *settings))
        return started[-1]

    yield submit
    for process in started:
        process.kill()


def assert_whole(output, run_id, undisturbed):
    assert len(read(output, "runs", run_id)) == 1
    for table in VALUATION_TABLES:
        expected = sorted_rows(undisturbed, table.name, "run")
        assert sorted_rows(output, table.name, run_id) == expected, table.name


def test_a_killed_driver_leaves_no_run_and_its_retry_goes_on_from_there(
    start, undisturbed, tmp_path
):
    out = tmp_path / "out"
    first = start("run")
    kept = int(first.wait_for_line(r"Training 72 fits.*: (\d+) finished")[1])
    first.kill()
    assert kept < 72 and not (out / "runs").exists()
    (batch,) = out.glob("_scratch/*/fits-0/_SUCCESS")
    written = batch.stat().st_mtime_ns

    second = start("run")
    second.wait_until(lambda: any(out.glob("examples/_delta_log/*.json")))
    second.kill()
    assert not (out / "runs").exists() and not any(out.glob("decisions/_delta_log/*.json"))
    reused = int(re.search(r"Reusing 7 tunings and (\d+) fits", second.output)[1])
    assert kept <= reused < 72 and batch.stat().st_mtime_ns == written

    log = start("run").finish()
    assert "Reusing 7 tunings and 72 fits" in log and not re.search(r"\d+ finished", log)
    assert_whole(out, "run", undisturbed)
    assert not any((out / "_scratch").iterdir())


def test_two_runs_share_an_output_while_their_input_grows(
    spark, start, undisturbed, lake, tmp_path
):
    ratings = shutil.copytree(lake / "ratings", tmp_path / "ratings")
    runs = {run_id: start(run_id, f"interactions.source={ratings}") for run_id in ("a", "b")}
    attempts = tmp_path / "out/_scratch"
    runs["a"].wait_until(
        lambda: sum('"version"' in p.read_text() for p in attempts.glob("*/attempt.json")) == 2
    )
    newcomers = (
        spark.read.format("delta")
        .load(str(ratings))
        .selectExpr("user_id + 1000000 as user_id", "* except (user_id)")
    )
    newcomers.write.format("delta").mode("append").save(str(ratings))
    assert "Writing results" not in runs["a"].output + runs["b"].output
    for run_id, process in runs.items():
        process.finish()
        assert_whole(tmp_path / "out", run_id, undisturbed)
        (inputs,) = read(tmp_path / "out", "runs", run_id)["inputs"]
        assert json.loads(inputs)["interactions"]["version"] == 0
