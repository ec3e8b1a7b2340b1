"""spark-submit on a standalone cluster, by hand and from Airflow."""

import json
import os
import re
import signal

import pytest

import dataworth
from concerts import query, sorted_rows
from dataworth.lake.results import TABLES
from processes import ROOT, SMALL_DATA, SPARK_HOME, Process, java_children, mapped_by_python_workers

pytestmark = pytest.mark.system

AIRFLOW = ROOT / ".venv-airflow/bin"
JOB_TABLES = {
    "value": ["examples", "predictions", "top_items", "dimension_values", "decisions"],
    "coldstart": ["coldstart_scores", "feature_weights", "dimension_values"],
    "recommend": ["item_neighbors", "recommendations"],
}


def assert_same_rows(output, run_id, local_output, job):
    for table in JOB_TABLES[job]:
        expected = sorted_rows(local_output, table, job)
        assert len(expected) > 1 and sorted_rows(output, table, run_id) == expected, table


def executors(cluster):
    return [pid for worker in cluster.workers for pid in java_children(worker.pid)]


def test_the_cluster_gives_local_results_although_an_executor_is_killed(
    cluster, study_file, local_output, tmp_path
):
    options = study_file, "--set", f"output=file://{tmp_path}/out"
    value = cluster.submit(tmp_path, "value", *options, "--run-id", "value")
    value.wait_for_line("round 3")
    victim, survivor = executors(cluster)
    libraries = mapped_by_python_workers(victim) + mapped_by_python_workers(survivor)
    assert re.search(r"/work-\d/.*/environment/.*/numba/", libraries) and str(ROOT) not in libraries
    os.kill(victim, signal.SIGKILL)
    log = value.finish()
    assert "Lost executor" in log
    assert re.search(r"INFO dataworth: Pricing: done in [\d.]+ s", log) and "\x1b" not in log
    for job in ("coldstart", "recommend"):
        cluster.submit(tmp_path, job, *options, "--run-id", job).finish()
    for job in JOB_TABLES:
        assert_same_rows(tmp_path / "out", job, local_output, job)


def test_deltalake_reads_every_table_and_the_documented_query_finds_the_latest_decisions(
    spark, study_file, local_output
):
    latest = dataworth.price(spark, study_file).run_id
    for name in TABLES:
        assert query("select * from t", t=f"{local_output}/{name}").size, name
    sql = re.search(r"```sql\n(.*?)```", (ROOT / "docs/tables.md").read_text(), re.DOTALL)[1]
    sql = sql.replace("'concerts'", "'synthetic'")
    found = query(sql, runs=f"{local_output}/runs", decisions=f"{local_output}/decisions")
    assert set(found["run_id"]) == {latest} and sorted(found["dimension"]) == ["genre", "region"]


@pytest.fixture
def airflow(cluster, study_file, tmp_path):
    """Runs a command of Airflow's own environment, set up for the cluster."""
    home = tmp_path / "home"
    (home / "conf").mkdir(parents=True)
    (home / "jobs").symlink_to(ROOT / "jobs")
    settings = [(ROOT / "conf/spark-defaults.conf").read_text(), *map(" ".join, SMALL_DATA.items())]
    (home / "conf/spark-defaults.conf").write_text("\n".join(settings))
    study = re.sub(r"(?m)^output = .*", f'output = "{tmp_path}/out"', study_file.read_text())
    (tmp_path / "study.toml").write_text(study)
    variables = {
        "PATH": f"{SPARK_HOME}/bin:{AIRFLOW}:{os.environ['PATH']}",
        "AIRFLOW_HOME": tmp_path / "airflow",
        "AIRFLOW__CORE__DAGS_FOLDER": ROOT / "deploy/airflow",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": cluster.url}),
        "AIRFLOW_VAR_DATAWORTH_HOME": home,
        "AIRFLOW_VAR_DATAWORTH_STUDY": tmp_path / "study.toml",
        "AIRFLOW_VAR_DATAWORTH_ENVIRONMENT": cluster.archive,
        "AIRFLOW_VAR_DATAWORTH_PYTHON": cluster.driver_python,
    }

    def run(program, *arguments):
        return Process([AIRFLOW / program, *arguments], tmp_path, **variables).finish()

    run("airflow", "db", "migrate")
    return run


# `airflow dags test` always supplies a logical date; `DAG.test` can leave it out.
WITHOUT_A_DATE = """
import sys
from airflow.configuration import conf
sys.path.insert(0, conf.get("core", "dags_folder"))
from dataworth_dags import nightly
run = nightly.test(logical_date=None)
assert run.logical_date is None and run.state == "success", (run.logical_date, run.state)
"""


def test_airflow_runs_the_dags_with_and_without_a_logical_date(airflow, local_output, tmp_path):
    airflow("airflow", "dags", "test", "dataworth_train", "2026-03-01")
    airflow("python", "-c", WITHOUT_A_DATE)
    runs = query("select job, run_id from t", t=tmp_path / "out/runs")
    assert sorted(runs["job"]) == sorted(JOB_TABLES)
    for job, run_id in runs.to_numpy():
        assert run_id.startswith(f"{job}-manual__")
        assert_same_rows(tmp_path / "out", run_id, local_output, job)
