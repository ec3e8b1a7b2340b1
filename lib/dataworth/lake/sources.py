"""A study's input tables, each opened once and pinned for the whole run."""

import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from dataworth.errors import StudyError, redact
from dataworth.lake.delimited import read_delimited
from dataworth.lake.files import Files
from dataworth.lake.table import Table
from dataworth.study import Study
from dataworth.study.base import CATALOG_PREFIX, INTERACTIONS
from dataworth.study.tables import Source

Pin = dict[str, Any]


def sql_name(location: str) -> str:
    """How SQL names the Delta table at a path, or a `catalog:` table or database."""
    if location.startswith(CATALOG_PREFIX):
        parts = location.removeprefix(CATALOG_PREFIX).split(".")
        return ".".join(f"`{part.strip('`').replace('`', '``')}`" for part in parts)
    return f"delta.`{location.replace('`', '``')}`"


def first_line(error: Exception) -> str:
    text = str(error.java_exception) if isinstance(error, Py4JJavaError) else str(error)
    return text.strip().splitlines()[0]


class Sources:
    """`pins` says what was read. An earlier attempt's pins bring back its Delta versions."""

    def __init__(
        self,
        spark: SparkSession,
        study: Study,
        earlier_pins: Mapping[str, Pin] | None = None,
        on_pin: Callable[[], None] = lambda: None,
    ) -> None:
        self.spark = spark
        self.study = study
        self.pins: dict[str, Pin] = dict(earlier_pins or {})
        self._on_pin = on_pin
        self._files = Files(spark)
        self._tables: dict[str, Table] = {}

    def table(self, name: str) -> Table:
        """`interactions` or one of `[tables]`."""
        spec = self.study.source(name)
        if name not in self._tables and spec.query:
            self._tables[name] = Table(name, self._run_query(name, None), spec)
        return self.open(name, spec)

    def open(self, name: str, spec: Source) -> Table:
        """Any stored table, such as `Source(source=study.recommend.items)`."""
        if name not in self._tables:
            is_new = name not in self.pins
            try:
                frame = self._read(name, spec)
            except (PySparkException, Py4JJavaError) as error:
                raise StudyError(
                    f"Cannot read {name} from {spec.source}: {first_line(error)}"
                ) from None
            self._tables[name] = Table(name, frame, spec)
            if is_new:
                self._on_pin()
        return self._tables[name]

    def uses_interactions(self, name: str) -> bool:
        """Whether a table is a query that reads the interactions, directly or through another."""
        return any(
            other == INTERACTIONS or self.uses_interactions(other) for other in self._inputs(name)
        )

    def over_other_interactions(self, name: str, interactions: DataFrame) -> Table:
        """A query's table, had `interactions` held only these rows."""
        return Table(name, self._run_query(name, interactions), self.study.source(name))

    def still_as_pinned(self) -> bool:
        """Whether an earlier attempt's inputs can be read again exactly as they were."""
        for name, pin in dict(self.pins).items():
            if name != INTERACTIONS and name not in self.study.tables:
                return False
            try:
                self.table(name)
            except StudyError:
                return False
            if self.pins[name] != pin or not ({"version", "files"} & pin.keys()):
                return False
        return True

    def _read(self, name: str, spec: Source) -> DataFrame:
        location = spec.source or ""
        pin: Pin = {"source": redact(location)}
        in_catalog = location.startswith(CATALOG_PREFIX)
        if not in_catalog and not self._files.exists(location):
            raise StudyError(
                f"Table {name}: nothing at {location}. Correct its `source`; a relative path "
                "starts at the study file's folder."
            )
        if self._is_delta(location):
            version = self.pins.get(name, {}).get("version")
            if version is None:
                history = self.spark.sql(f"DESCRIBE HISTORY {sql_name(location)} LIMIT 1")
                version = history.collect()[0]["version"]
            frame = self.spark.read.option("versionAsOf", version).table(sql_name(location))
            pin |= {"format": "delta", "version": version}
        elif in_catalog:
            frame = self.spark.table(sql_name(location))
            pin |= {"format": "catalog"}
        else:
            files = [file for file in self._files.data_files(location) if file.size]
            if not files:
                raise StudyError(
                    f"Table {name}: {location} is empty (Spark skips names that start with _ or "
                    "a dot). Correct its `source`."
                )
            if self._files.read(files[0].path, 4) == b"PAR1":
                frame, form = self.spark.read.parquet(location), "parquet"
            else:
                frame, form = read_delimited(self.spark, name, files, spec), "csv"
            pin |= {"format": form, "files": self._files.signature(location)}
        self.pins[name] = pin
        return frame

    def _is_delta(self, location: str) -> bool:
        if not location.startswith(CATALOG_PREFIX):
            return self._files.exists(f"{location}/_delta_log")
        details = self.spark.sql(f"DESCRIBE EXTENDED {sql_name(location)}").collect()
        return any((row[0], (row[1] or "").lower()) == ("Provider", "delta") for row in details)

    def _inputs(self, name: str) -> list[str]:
        """The tables that a query may read: those that it names and that stand before it."""
        query = self.study.source(name).query or ""
        order = list(self.study.tables)
        stored = [other for other in order if self.study.tables[other].source]
        visible = stored
        if name != INTERACTIONS:
            visible = list(dict.fromkeys([INTERACTIONS, *stored, *order[: order.index(name)]]))
        return [other for other in visible if re.search(rf"\b{other}\b", query, re.IGNORECASE)]

    def _run_query(self, name: str, interactions: DataFrame | None) -> DataFrame:
        def frame_of(other: str) -> DataFrame:
            if interactions is not None and other == INTERACTIONS:
                return interactions
            if interactions is not None and self.uses_interactions(other):
                return self._run_query(other, interactions)
            return self.table(other).frame

        # Private views under the study's names leave the caller's session as it was.
        views = {other: f"dataworth_{uuid.uuid4().hex}" for other in self._inputs(name)}
        aliases = ", ".join(f"`{other}` AS (SELECT * FROM {view})" for other, view in views.items())
        query = (self.study.source(name).query or "").strip().rstrip(";")
        try:
            for other, view in views.items():
                frame_of(other).createTempView(view)
            return self.spark.sql(f"{'WITH ' * bool(views)}{aliases} SELECT * FROM (\n{query}\n)")
        except PySparkException as error:
            raise StudyError(f"The query of table {name} failed: {first_line(error)}") from None
        finally:
            for view in views.values():
                self.spark.catalog.dropTempView(view)
