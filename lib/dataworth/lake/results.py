"""The Delta tables under a study's `output`."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
from filelock import FileLock
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from dataworth.errors import StudyError
from dataworth.lake.coldstart_tables import COLDSTART_TABLES
from dataworth.lake.files import Files
from dataworth.lake.schema import FORMAT_VERSION, RUNS, ResultTable
from dataworth.lake.sources import first_line, sql_name
from dataworth.lake.valuation_tables import VALUATION_TABLES
from dataworth.study.base import CATALOG_PREFIX

TABLES = {table.name: table for table in (RUNS, *VALUATION_TABLES, *COLDSTART_TABLES)}
_PROPERTIES = {
    # They would lock older readers out, and some platforms turn them on.
    "delta.enableDeletionVectors": "false",
    # A run's files are in no order, so their minima and maxima would let a reader skip none.
    "delta.dataSkippingNumIndexedCols": "0",
}
_COMMIT_ATTEMPTS = 6
_CONFLICTS = (
    "DELTA_CONCURRENT",
    "DELTA_PROTOCOL_CHANGED",
    "DELTA_METADATA_CHANGED",
    "TABLE_OR_VIEW_ALREADY_EXISTS",
)

Rows: TypeAlias = DataFrame | pd.DataFrame


def sql_text(text: str) -> str:
    """A string literal that holds any text, whatever the session's escaping rules."""
    return f"CAST(X'{text.encode().hex()}' AS STRING)"


def write_table(frame: DataFrame, location: str, note: str) -> None:
    """Replace a Delta table that is no result, with a note in its history."""
    options = {"userMetadata": note, "overwriteSchema": "true"}
    frame.write.format("delta").mode("overwrite").options(**options).save(location)


class Results:
    def __init__(self, spark: SparkSession, output: str) -> None:
        self.spark = spark
        self.output = output
        self.files = Files(spark)
        self._in_catalog = output.startswith(CATALOG_PREFIX)
        with self.blaming_the_output():
            self.files.exists(self.folder)

    @contextmanager
    def blaming_the_output(self) -> Iterator[None]:
        """Around the first read and the first write, where a failure means a wrong `output`."""
        try:
            yield
        except (PySparkException, Py4JJavaError) as error:
            raise StudyError(
                f"Cannot use the output {self.output}: {first_line(error)}. Correct `output`, or "
                "give Spark access to it."
            ) from None

    @cached_property
    def folder(self) -> str:
        """Where reports and scratch data go: the output, or its database's own location."""
        if not self._in_catalog:
            return self.output
        database = sql_name(self.output)
        if not self.spark.catalog.databaseExists(database):
            self.spark.sql(f"CREATE DATABASE IF NOT EXISTS {database}")
        return self.spark.catalog.getDatabase(database).locationUri.rstrip("/")

    def location(self, table: ResultTable) -> str:
        return self.output + ("." if self._in_catalog else "/") + table.name

    def report_path(self, run_id: str) -> str:
        # Airflow's run ids hold colons, which Hadoop's file names cannot.
        return f"{self.folder}/reports/{quote(run_id, safe='+=@')}.html"

    def exists(self, table: ResultTable) -> bool:
        if self._in_catalog:
            return self.spark.catalog.tableExists(sql_name(self.location(table)))
        log = self.files.children(f"{self.location(table)}/_delta_log")
        return any(entry.name.endswith(".json") and entry.name[0].isdigit() for entry in log)

    def read(self, table: ResultTable, run_id: str | None = None) -> DataFrame:
        """One run's rows, or all. A table that no run has written yet is empty."""
        if self.exists(table):
            frame = self.spark.table(sql_name(self.location(table)))
        else:
            frame = self._to_spark(table, pd.DataFrame())
        return frame if run_id is None else frame.where(F.col("run_id") == run_id)

    def read_small(self, table: ResultTable, run_id: str) -> pd.DataFrame:
        return self.read(table, run_id).drop("run_id").toArrow().to_pandas()

    def finished_runs(self, study: str | None = None, *jobs: str) -> list[Row]:
        """Rows of `runs`, newest first."""
        rows = self.read(RUNS).collect() if self.exists(RUNS) else []
        rows = [r for r in rows if study in (None, r.study) and (not jobs or r.job in jobs)]
        return sorted(rows, key=lambda row: row.finished_at, reverse=True)

    def find_run(self, study: str, run_id: str | None, *jobs: str) -> Row:
        """The named finished run, or the study's latest one of these jobs."""
        runs = self.finished_runs(None if run_id else study, *jobs)
        found = next((run for run in runs if run_id in (None, run.run_id)), None)
        if found is None:
            which = f"with id {run_id!r}" if run_id else f"of study {study!r}"
            job = jobs[0] if jobs else "value"
            raise StudyError(
                f"{self.output} has no finished {' or '.join(jobs) + ' ' if jobs else ''}run "
                f"{which}. Run `dataworth {job}` first, or name a run from the `runs` table."
            )
        if found.format_version > FORMAT_VERSION:
            raise StudyError(
                f"Run {found.run_id} has format {found.format_version}; this dataworth reads up "
                f"to {FORMAT_VERSION}. Upgrade dataworth."
            )
        return found

    def write(self, table: ResultTable, run_id: str, rows: Rows) -> None:
        """Replace the run's rows in one commit. Columns that `rows` lacks are null."""
        unknown = set(rows.columns) - set(table.schema.names)
        if unknown:
            raise ValueError(f"{table.name} has no columns {sorted(unknown)}")
        frame = self._to_spark(table, rows) if isinstance(rows, pd.DataFrame) else rows
        given = {name: F.col(name) for name in frame.columns} | {"run_id": F.lit(run_id)}
        columns = [
            given.get(field.name, F.lit(None))
            .cast(field.dataType)
            .alias(field.name, metadata=field.metadata)
            for field in table.schema
        ]
        frame, location = frame.select(columns), self.location(table)
        writer = frame.write.format("delta").partitionBy("run_id").options(**_PROPERTIES)

        def commit() -> None:
            if not self._in_catalog:
                writer.save(location, mode="overwrite", replaceWhere=f"run_id = {sql_text(run_id)}")
            elif self.exists(table):
                # To a catalog, `saveAsTable` in overwrite mode means replacing the whole table.
                frame.writeTo(sql_name(location)).overwrite(F.col("run_id") == run_id)
            else:
                writer.saveAsTable(sql_name(location), mode="append")

        self._commit(table, commit)

    def delete(self, table: ResultTable, *run_ids: str) -> None:
        if run_ids and self.exists(table):
            listed = ", ".join(map(sql_text, run_ids))
            statement = f"DELETE FROM {sql_name(self.location(table))} WHERE run_id IN ({listed})"
            self._commit(table, lambda: self.spark.sql(statement))

    def _to_spark(self, table: ResultTable, rows: pd.DataFrame) -> DataFrame:
        schema = table.arrow_schema
        arrays = [
            pa.array(rows[field.name], field.type, from_pandas=True)
            if field.name in rows and len(rows)
            else pa.nulls(len(rows), field.type)
            for field in schema
        ]
        return self.spark.createDataFrame(pa.table(arrays, schema=schema)).coalesce(1)

    def _commit(self, table: ResultTable, action: Callable[[], object]) -> None:
        for attempt in range(1, _COMMIT_ATTEMPTS + 1):
            try:
                with self._local_lock(table):
                    action()
                return
            except Exception as error:
                if attempt == _COMMIT_ATTEMPTS or not any(c in str(error) for c in _CONFLICTS):
                    raise
                time.sleep(random.uniform(0, attempt))

    def _local_lock(self, table: ResultTable) -> AbstractContextManager[object]:
        """On a local disk Delta's commit is not atomic between processes."""
        local = self.files.local_path(self.folder)
        return FileLock(Path(local, "_locks", table.name)) if local else nullcontext()
