"""Compare cold-start models, store the best, and value the item dimensions for new items."""

from pyspark.sql import SparkSession

from dataworth.jobs.report import run_and_report
from dataworth.lake import coldstart_tables as tables
from dataworth.lake.results import Rows
from dataworth.lake.runs import Result, Run
from dataworth.lake.schema import ResultTable
from dataworth.lake.valuation_tables import DIMENSION_VALUES
from dataworth.launch.contests import choose, hold_contests
from dataworth.launch.staging import set_stage
from dataworth.launch.storing import refit, served_weights
from dataworth.launch.tables import fits_table, scores_table, weights_table
from dataworth.launch.teaching import School
from dataworth.launch.valuing import value_dimensions
from dataworth.progress import stage
from dataworth.study import StudyLike


def coldstart(
    spark: SparkSession, study: StudyLike, run_id: str | None = None, overwrite: bool = False
) -> Result:
    return run_and_report(spark, study, "coldstart", compare_and_store, run_id, overwrite)


def compare_and_store(run: Run) -> dict[ResultTable, Rows]:
    staged = set_stage(run)
    school = School(run, staged)
    with stage("Comparing the models"):
        standings = hold_contests(run, staged.folds, school)
    chosen = choose(standings)
    run.summary |= chosen._asdict()
    with stage(f"Refitting {chosen.model} on all items"):
        model = refit(run, staged, school, standings[chosen][0].tuning, chosen.teacher)
    results: dict[ResultTable, Rows] = {
        tables.COLDSTART_MODELS: model.drop("task"),
        tables.COLDSTART_SCORES: scores_table(standings, chosen),
        tables.COLDSTART_FITS: fits_table(standings, school.faculty),
        tables.FEATURE_WEIGHTS: weights_table(standings, staged, served_weights(model)),
    }
    if run.study.coldstart.value_dimensions:
        with stage("Valuing the dimensions for new items"):
            results[DIMENSION_VALUES] = value_dimensions(run, staged, school, chosen)
    return results
