"""A run's life: safe to retry, and visible to readers only once it is whole."""

import hashlib
import json
import re
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from dataworth import __version__
from dataworth.errors import StudyError, redact
from dataworth.lake.failures import errors_from_tasks
from dataworth.lake.results import TABLES, Results, Rows
from dataworth.lake.schema import FORMAT_VERSION, RUNS, ResultTable
from dataworth.lake.scratch import Scratch
from dataworth.lake.session import require_delta
from dataworth.lake.sources import Sources
from dataworth.progress import log, stage
from dataworth.study import Study

ATTEMPT = "attempt.json"
_CONCURRENT_WRITES = 3


@dataclass(frozen=True)
class Result:
    """A finished run."""

    run_id: str
    results: Results

    def table(self, name: str) -> DataFrame:
        """This run's rows of a result table."""
        return self.results.read(TABLES[name], self.run_id)

    @property
    def report(self) -> str:
        return self.results.report_path(self.run_id)


class Run:
    """What a job works with. It may add to `summary`, and set `source_run_id`."""

    def __init__(self, results: Results, study: Study, run_id: str, fingerprint: str) -> None:
        self.spark = results.spark
        self.results = results
        self.study = study
        self.id = run_id
        self.scratch = Scratch(self.spark, results.folder, run_id)
        self.summary: dict[str, Any] = {}
        self.source_run_id: str | None = None
        self._attempt = {"fingerprint": fingerprint, "software": __version__, "run_id": run_id}
        earlier = json.loads(self.scratch.note(ATTEMPT) or "{}")
        self.is_retry = bool(earlier)
        self.sources = Sources(self.spark, study, earlier.pop("pins", None), self._save_attempt)
        if earlier == self._attempt and self.sources.still_as_pinned():
            log.info("Resuming run %s from its finished work", run_id)
        else:
            self.scratch.clear()
            self.sources = Sources(self.spark, study, None, self._save_attempt)
            with results.blaming_the_output():
                self._save_attempt()

    def _save_attempt(self) -> None:
        self.scratch.write_note(ATTEMPT, json.dumps(self._attempt | {"pins": self.sources.pins}))


def execute(
    spark: SparkSession,
    study: Study,
    job: str,
    work: Callable[[Run], Mapping[ResultTable, Rows]],
    run_id: str | None = None,
    overwrite: bool = False,
) -> Result:
    """Do `work` and commit the tables that it returns, unless this run has finished before."""
    require_delta(spark)
    started = datetime.now(UTC)
    if run_id is None:
        run_id = f"{job}-{started:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    if not re.fullmatch(r"\w[\w.:+=@-]{0,149}", run_id, re.ASCII):
        raise StudyError(f"Run id {run_id!r}: use up to 150 letters, digits and _ . : + = @ -")
    results = Results(spark, study.output)
    # Defaults stay out, so that a release that adds a setting still recognises a retry.
    fingerprint = hashlib.sha256(
        json.dumps([job, _hidden(study.model_dump(exclude_defaults=True))]).encode()
    ).hexdigest()
    finished = next((run for run in results.finished_runs() if run.run_id == run_id), None)
    if finished and not overwrite:
        if finished.fingerprint != fingerprint:
            raise StudyError(
                f"Run {run_id} has finished with another study or job. Use a new --run-id, or "
                "--overwrite to replace its results."
            )
        log.info("Run %s has already finished: nothing to do", run_id)
        Scratch(spark, results.folder, run_id).clear()
        return Result(run_id, results)

    log.info("Run %s of study %s", run_id, study.name)
    run = Run(results, study, run_id, fingerprint)
    try:
        with errors_from_tasks():
            tables = work(run)
            with stage("Writing results"):
                _replace_tables(run, tables, was_finished=finished is not None)
                record = _record(run, job) | {"started_at": started, "fingerprint": fingerprint}
                results.write(RUNS, run_id, pd.DataFrame([record]))
    except StudyError:
        run.scratch.clear()  # No retry of the same study can get further.
        raise
    run.scratch.clear()
    return Result(run_id, results)


def _replace_tables(run: Run, tables: Mapping[ResultTable, Rows], was_finished: bool) -> None:
    results = run.results
    if was_finished:
        # The old result stands until the new one is wholly computed and stored.
        tables = {table: _stored(run.scratch, table, rows) for table, rows in tables.items()}
        results.delete(RUNS, run.id)
    if was_finished or run.is_retry:
        for table in set(TABLES.values()) - {RUNS, *tables}:
            results.delete(table, run.id)
    with ThreadPoolExecutor(_CONCURRENT_WRITES) as pool:
        list(pool.map(lambda table: results.write(table, run.id, tables[table]), tables))


def _stored(scratch: Scratch, table: ResultTable, rows: Rows) -> Rows:
    return scratch.keep(f"new-{table.name}", lambda: rows) if isinstance(rows, DataFrame) else rows


def _record(run: Run, job: str) -> dict[str, Any]:
    return {
        "job": job,
        "study": run.study.name,
        "finished_at": datetime.now(UTC),
        "config": json.dumps(recorded_config(run.study)),
        "inputs": json.dumps(run.sources.pins),
        "format_version": FORMAT_VERSION,
        "source_run_id": run.source_run_id,
        "summary": json.dumps(run.summary),
        "software": json.dumps({"dataworth": __version__, "spark": run.spark.version}),
    }


def recorded_config(study: Study) -> dict[str, Any]:
    return _hidden(study.model_dump())


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _hidden(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_hidden(inner) for inner in value]
    return redact(value) if isinstance(value, str) else value
