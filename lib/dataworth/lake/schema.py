"""How a result table is declared, and the table that every job writes."""

from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import types as T

FORMAT_VERSION = 1

_TYPES: dict[str, tuple[T.DataType, pa.DataType]] = {
    "string": (T.StringType(), pa.string()),
    "byte": (T.ByteType(), pa.int8()),
    "int": (T.IntegerType(), pa.int32()),
    "long": (T.LongType(), pa.int64()),
    "float": (T.FloatType(), pa.float32()),
    "double": (T.DoubleType(), pa.float64()),
    "boolean": (T.BooleanType(), pa.bool_()),
    "binary": (T.BinaryType(), pa.binary()),
    "timestamp": (T.TimestampType(), pa.timestamp("us", "UTC")),
    "array<string>": (T.ArrayType(T.StringType()), pa.list_(pa.string())),
}


def arrow_schema(columns: str) -> pa.Schema:
    """From Spark's "name type, name type"."""
    pairs = (column.split() for column in columns.split(","))
    return pa.schema([(name, _TYPES[kind][1]) for name, kind in pairs])


@dataclass(frozen=True)
class ResultTable:
    """`columns` are (name, type, comment). Every table also has `run_id`, and is split by it."""

    name: str
    one_row_per: str
    columns: tuple[tuple[str, str, str], ...]

    @property
    def arrow_schema(self) -> pa.Schema:
        return arrow_schema(",".join(["run_id string", *(f"{c[0]} {c[1]}" for c in self.columns)]))

    @property
    def schema(self) -> T.StructType:
        columns = [("run_id", "string", "The run that wrote the row."), *self.columns]
        return T.StructType(
            [
                T.StructField(name, _TYPES[kind][0], metadata={"comment": comment})
                for name, kind, comment in columns
            ]
        )


RUNS = ResultTable(
    "runs",
    "finished run. It is committed last: rows elsewhere count only if their run is here",
    (
        ("job", "string", "value, price, coldstart or recommend."),
        ("study", "string", "The study's name."),
        ("started_at", "timestamp", "When the attempt that finished began."),
        ("finished_at", "timestamp", "When the run finished."),
        ("config", "string", "The study as JSON, defaults filled in and credentials hidden."),
        ("inputs", "string", "JSON: each input's source, and its Delta version or file signature."),
        ("format_version", "int", "The version of the result tables' format."),
        ("source_run_id", "string", "The run whose examples or stored model this one used."),
        ("summary", "string", "JSON: counts of rows used and left out, and the job's notes."),
        ("fingerprint", "string", "A hash of job and study, by which a retry is recognised."),
        ("software", "string", "JSON: the versions of dataworth and Spark."),
    ),
)
