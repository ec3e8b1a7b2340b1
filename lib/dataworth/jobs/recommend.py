"""Serve new items with a stored cold-start model."""

import pandas as pd
from pyspark.sql import SparkSession

from dataworth.jobs.report import run_and_report
from dataworth.lake.coldstart_tables import ITEM_NEIGHBORS, RECOMMENDATIONS
from dataworth.lake.results import Rows
from dataworth.lake.runs import Result, Run
from dataworth.lake.schema import ResultTable
from dataworth.launch.arrivals import read_arrivals
from dataworth.launch.serving import Server
from dataworth.launch.storing import find_model
from dataworth.progress import log, stage
from dataworth.study import StudyLike


def recommend(
    spark: SparkSession, study: StudyLike, run_id: str | None = None, overwrite: bool = False
) -> Result:
    return run_and_report(spark, study, "recommend", serve, run_id, overwrite)


def serve(run: Run) -> dict[ResultTable, Rows]:
    with stage("Reading the model, the interactions and the new items"):
        stored = find_model(run)
        arrivals = read_arrivals(run, stored.encoder)
        item_count = arrivals.items.count()
    run.summary |= {"model": stored.name, "new_items": item_count}
    if not item_count:
        log.warning("There is no new item, so nothing to recommend")
        return {ITEM_NEIGHBORS: pd.DataFrame(), RECOMMENDATIONS: pd.DataFrame()}
    with stage("Finding the new items' neighbours"):
        server = Server(run, stored, arrivals, item_count)
    with stage("Ranking them for every user"):
        return {ITEM_NEIGHBORS: server.neighbors(), RECOMMENDATIONS: server.recommendations()}
