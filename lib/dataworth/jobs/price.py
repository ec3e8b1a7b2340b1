"""Price stored predictions: a run's own under new economics, or those of the user's models."""

import json

from pyspark.sql import SparkSession

from dataworth.errors import StudyError
from dataworth.jobs.report import run_and_report
from dataworth.lake.results import Rows
from dataworth.lake.runs import Result, Run
from dataworth.lake.schema import ResultTable
from dataworth.lake.valuation_tables import EXAMPLES
from dataworth.progress import stage
from dataworth.study import StudyLike
from dataworth.valuation.pricing import measure_predictions, measure_random, read_yardstick
from dataworth.valuation.stored import stored_predictions
from dataworth.valuation.tables import result_tables


def price(
    spark: SparkSession, study: StudyLike, run_id: str | None = None, overwrite: bool = False
) -> Result:
    return run_and_report(spark, study, "price", _price, run_id, overwrite)


def _price(run: Run) -> dict[ResultTable, Rows]:
    study = run.study
    source = run.results.find_run(study.name, study.evaluation.from_run, "value")
    if source.run_id == run.id:
        raise StudyError(
            f"Run {run.id} holds the examples that are to be priced. Use another --run-id."
        )
    run.source_run_id, run.summary = source.run_id, json.loads(source.summary)
    bits = {name: bit for name, bit in run.summary["coverage_bits"].items() if name in study.priced}
    with stage(f"Pricing on the examples of run {source.run_id}"):
        predictions = stored_predictions(run, source)
        examples = run.results.read(EXAMPLES, source.run_id)
        yardstick = read_yardstick(run.sources, examples, bits)
        measured = measure_predictions(run.sources, examples, yardstick, predictions)
    run.sources.pins = json.loads(source.inputs) | run.sources.pins
    return {**result_tables(study, yardstick, measured, measure_random(yardstick, study))}
