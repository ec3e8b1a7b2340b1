"""What a report is made from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC
from functools import cached_property
from typing import Any

import pandas as pd

VALUATION_JOBS = ("value", "price")


@dataclass(frozen=True)
class FinishedRun:
    """A row of `runs` and that run's result tables, by name.

    `earlier` is the study's previous valuation, or the run whose model a `recommend` run served.
    """

    row: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    earlier: "FinishedRun | None" = None

    @cached_property
    def config(self) -> dict[str, Any]:
        return json.loads(self.row["config"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads(self.row["summary"])

    @cached_property
    def inputs(self) -> dict[str, dict[str, Any]]:
        return json.loads(self.row["inputs"])

    @property
    def finished(self) -> str:
        # Spark hands over a naive time in the driver's zone, which is how `astimezone` reads one.
        return f"{self.row['finished_at'].astimezone(UTC):%Y-%m-%d %H:%M} UTC"

    def rows(self, table: str, **equal_to: object) -> list[Any]:
        """The matching rows as named tuples; none if the run did not write the table."""
        rows = self.tables.get(table, pd.DataFrame()).itertuples(index=False)
        return [r for r in rows if all(getattr(r, k) == v for k, v in equal_to.items())]

    def values(self, task: str, method: str) -> dict[str, Any]:
        """Rows of `dimension_values` by dimension, the most valuable first."""
        rows = self.rows("dimension_values", task=task, method=method)
        return {row.dimension: row for row in sorted(rows, key=lambda r: (-r.value, r.dimension))}
