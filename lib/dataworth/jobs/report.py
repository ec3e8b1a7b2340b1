"""Write a finished run's report."""

from collections.abc import Callable, Mapping

from pyspark.sql import SparkSession

from dataworth.lake.results import Rows
from dataworth.lake.runs import Result, Run, execute
from dataworth.lake.schema import ResultTable
from dataworth.study import StudyLike, load_study


def run_and_report(
    spark: SparkSession,
    study: StudyLike,
    job: str,
    work: Callable[[Run], Mapping[ResultTable, Rows]],
    run_id: str | None,
    overwrite: bool,
) -> Result:
    return execute(spark, load_study(study), job, work, run_id, overwrite)
