"""Synthetic lakes, and the `value` job without its Delta writes, for runs by the hundred."""

import tempfile
from pathlib import Path

import pandas as pd

from dataworth import load_study
from dataworth.jobs.value import train_and_price
from dataworth.lake.results import Results
from dataworth.lake.runs import Run
from dataworth.lake.session import local_session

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


def save_world(world, folder):
    """The world as Parquet; returns a study over it, without dimensions."""
    blocks = range(world.block_count)
    world.events().to_parquet(folder / "events")
    for name, rows_of in (("ratings", world.ratings), ("users", world.users)):
        pd.concat(map(rows_of, blocks)).to_parquet(folder / name, index=False)
    return {
        "name": "synthetic",
        "seed": world.seed,
        "interactions": {
            "source": f"{folder}/ratings",
            "user": "user_id",
            "item": "event_id",
            "rating": "rating",
            "time": "rated_at",
            "positive_at_least": 4.0,
            "positive_labels": ["Yes", "Maybe"],
            "negative_labels": ["No"],
        },
        "tables": {
            "events": {"source": f"{folder}/events", "item": "event_id"},
            "users": {"source": f"{folder}/users", "user": "user_id"},
        },
        "candidates": {"available_until": "events.date"},
    }


def small_tables(spark, study):
    """The small result tables of `value`, by name."""
    with tempfile.TemporaryDirectory() as output:
        study = load_study(study, [f"output={Path(output)}", "evaluation.tasks=[]"])
        tables = train_and_price(Run(Results(spark, study.output), study, "benchmark", ""))
    return {table.name: rows for table, rows in tables.items() if isinstance(rows, pd.DataFrame)}
