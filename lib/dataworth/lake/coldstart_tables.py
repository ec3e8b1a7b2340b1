"""The result tables of `coldstart` and `recommend`."""

from dataworth.lake.schema import ResultTable

COLDSTART_TABLES: tuple[ResultTable, ...] = ()
