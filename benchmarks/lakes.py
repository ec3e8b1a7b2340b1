"""Synthetic lakes, and the parts of the `value` job that benchmarks run alone."""

import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import tomli_w
from deltalake import DeltaTable

from dataworth import load_study
from dataworth.jobs.value import train_and_price
from dataworth.lake.results import Results
from dataworth.lake.runs import Run
from dataworth.lake.session import local_session
from dataworth.synthetic.lake import write_lake

CONF = Path(__file__).parents[1] / "conf"

# On small data Spark's own planning and compiling outweigh the work.
SMALL_DATA = {
    "spark.master": "local[1]",
    "spark.driver.memory": "1500m",
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
}


def small_data_session():
    return local_session(SMALL_DATA)


def demo_study():
    return tomllib.loads((CONF / "demo.toml").read_text())


@contextmanager
def concerts_lake(world, only=None):
    """The path of the demo's study, or of one dimension of it, beside the world in Delta."""
    study = demo_study()
    if only:
        study["dimensions"] = {only: study["dimensions"][only]}
    with tempfile.TemporaryDirectory() as folder:
        spark = local_session()
        write_lake(spark, f"{folder}/lake", world)
        spark.stop()
        path = Path(folder, "demo.toml")
        path.write_text(tomli_w.dumps(study))
        yield path


def latest(study, table):
    """The last run's rows of a small result table."""
    runs, rows = (DeltaTable(study.parent / "out" / name).to_pandas() for name in ("runs", table))
    last = runs["run_id"][runs["finished_at"].idxmax()]
    return rows[rows["run_id"] == last].reset_index()


def save_world(world, folder):
    """The world as Parquet; returns a study over it, without dimensions or economics."""
    blocks, demo = range(world.block_count), demo_study()
    world.events().to_parquet(folder / "events")
    for name, rows_of in (("ratings", world.ratings), ("users", world.users)):
        pd.concat(map(rows_of, blocks)).to_parquet(folder / name, index=False)
    return {
        "name": "synthetic",
        "seed": world.seed,
        "interactions": demo["interactions"] | {"source": f"{folder}/ratings"},
        "tables": {
            name: demo["tables"][name] | {"source": f"{folder}/{name}"}
            for name in ("events", "users")
        },
        "candidates": demo["candidates"],
    }


@contextmanager
def unrecorded_run(spark, study):
    """A run that writes no result table, and makes no top-N lists."""
    with tempfile.TemporaryDirectory() as output:
        study = load_study(study, [f"output={output}", "evaluation.tasks=[]"])
        yield Run(Results(spark, study.output), study, "benchmark", "")


def small_tables(spark, study):
    """The small result tables of `value`, by name."""
    with unrecorded_run(spark, study) as run:
        tables = train_and_price(run)
    return {table.name: rows for table, rows in tables.items() if isinstance(rows, pd.DataFrame)}
