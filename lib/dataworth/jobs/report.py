"""Write a finished run's report."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as F

from dataworth.lake import coldstart_tables as cold
from dataworth.lake import valuation_tables as valuation
from dataworth.lake.results import Results, Rows
from dataworth.lake.runs import Result, Run, execute
from dataworth.lake.schema import ResultTable
from dataworth.lake.session import require_delta
from dataworth.progress import stage
from dataworth.reporting.finished import VALUATION_JOBS, FinishedRun
from dataworth.reporting.page import render
from dataworth.study import StudyLike, load_study

_OF_DECISION = (valuation.DECISIONS, valuation.PORTFOLIOS)
_OF_VALUATION = (
    *_OF_DECISION,
    valuation.DIMENSION_VALUES,
    valuation.MODEL_SCORES,
    valuation.SENSITIVITY,
    valuation.COVERAGE,
    valuation.FITS,
)
_OF_MODEL = (cold.COLDSTART_SCORES, cold.FEATURE_WEIGHTS)
# For each job: the tables of the run itself, and those of the earlier run that it refers to.
_TABLES: dict[str, tuple[Sequence[ResultTable], Sequence[ResultTable]]] = {
    "value": (_OF_VALUATION, _OF_DECISION),
    "price": (_OF_VALUATION, _OF_DECISION),
    "coldstart": ((*_OF_MODEL, valuation.DIMENSION_VALUES), ()),
    "recommend": ((cold.ITEM_NEIGHBORS,), _OF_MODEL),
}
_CONCURRENT_READS = 4
_SAMPLED_ITEMS, _NEIGHBORS_EACH = 8, 5


def report(spark: SparkSession, study: StudyLike, run_id: str | None = None) -> Result:
    """Write the report of a finished run again; by default, of the study's latest."""
    loaded = load_study(study)
    require_delta(spark)
    results = Results(spark, loaded.output)
    result = Result(results.find_run(loaded.name, run_id).run_id, results)
    _write_report(result)
    return result


def run_and_report(
    spark: SparkSession,
    study: StudyLike,
    job: str,
    work: Callable[[Run], Mapping[ResultTable, Rows]],
    run_id: str | None,
    overwrite: bool,
) -> Result:
    def work_and_withdraw_report(run: Run) -> Mapping[ResultTable, Rows]:
        tables = work(run)
        # The report of a run that is being replaced must not outlive its tables.
        run.results.files.delete(run.results.report_path(run.id))
        return tables

    result = execute(spark, load_study(study), job, work_and_withdraw_report, run_id, overwrite)
    if not result.results.files.exists(result.report):
        _write_report(result)
    return result


def _write_report(result: Result) -> None:
    with stage("Writing the report"):
        result.results.files.write(result.report, render(_read_run(result)))


def _read_run(result: Result) -> FinishedRun:
    runs = result.results.finished_runs()
    row = next(run for run in runs if run.run_id == result.run_id)
    earlier = next((other for other in runs if _refers_to(row, other)), None)
    with ThreadPoolExecutor(_CONCURRENT_READS) as pool:
        reading = [
            (run, {t.name: pool.submit(_read, result.results, t, run) for t in tables})
            for run, tables in zip((row, earlier), _TABLES[row.job], strict=True)
            if run is not None
        ]
    this, *before = (
        FinishedRun(run.asDict(), {name: read.result() for name, read in reads.items()})
        for run, reads in reading
    )
    return replace(this, earlier=before[0]) if before else this


def _refers_to(run: Row, other: Row) -> bool:
    if run.job not in VALUATION_JOBS:
        return other.run_id == run.source_run_id
    is_older = other.finished_at < run.finished_at
    return is_older and other.study == run.study and other.job in VALUATION_JOBS


def _read(results: Results, table: ResultTable, run: Row) -> pd.DataFrame:
    run_id = run.run_id
    if table is valuation.FITS and not json.loads(run.config)["evaluation"]["predictions"]:
        run_id = run.source_run_id or run_id  # `price` trains nothing: its models are its source's.
    if table is not cold.ITEM_NEIGHBORS:
        return results.read_small(table, run_id)
    nearest = results.read(table, run_id).where(F.col("rank") <= _NEIGHBORS_EACH)
    items = nearest.where("rank = 1").select("item").orderBy(F.xxhash64("item"), "item")
    return nearest.join(F.broadcast(items.limit(_SAMPLED_ITEMS)), "item").toArrow().to_pandas()
