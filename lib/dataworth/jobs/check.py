"""Validate a study against its tables, and say what `value` would do, without training."""

import uuid
from typing import Any

from pyspark.sql import SparkSession

from dataworth.factorization.shard import SCORED
from dataworth.factorization.sharding import examples_table
from dataworth.lake.failures import errors_from_tasks
from dataworth.lake.results import Results
from dataworth.lake.runs import Run
from dataworth.lake.session import require_delta
from dataworth.study import StudyLike, load_study
from dataworth.valuation.coalitions import planned_coalitions
from dataworth.valuation.preparing import prepare, targets_of
from dataworth.valuation.pricing import read_yardstick


def check(spark: SparkSession, study: StudyLike) -> dict[str, Any]:
    """Raises `StudyError`, or returns the counts that a run would record in `runs.summary`."""
    study = load_study(study)
    require_delta(spark)
    run = Run(Results(spark, study.output), study, f"check-{uuid.uuid4().hex}", fingerprint="")
    try:
        with errors_from_tasks():
            prepared = prepare(run)
            examples = examples_table(prepared.shards.named(SCORED), prepared.log, has_time=False)
            read_yardstick(
                run.sources, examples, {name: at for at, name in enumerate(study.priced)}
            )
    finally:
        run.scratch.clear()
    models, settings = len(planned_coalitions(study)) * len(targets_of(study)), study.model
    trials = (
        (models + len(targets_of(study))) * settings.tuning_budget * (settings.tuning_budget > 1)
    )
    return run.summary | {
        "models": models,
        "tuning_trials": trials,
        "fits": models * settings.seeds,
    }
