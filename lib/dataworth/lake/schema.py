"""How a result table is declared, and the table that every job writes."""

from dataclasses import dataclass

from pyspark.sql import types as T

FORMAT_VERSION = 1

_TYPES: dict[str, T.DataType] = {
    "string": T.StringType(),
    "int": T.IntegerType(),
    "long": T.LongType(),
    "float": T.FloatType(),
    "double": T.DoubleType(),
    "boolean": T.BooleanType(),
    "binary": T.BinaryType(),
    "timestamp": T.TimestampType(),
    "array<string>": T.ArrayType(T.StringType()),
}


@dataclass(frozen=True)
class ResultTable:
    """`columns` are (name, type, comment). Every table also has `run_id`, and is split by it."""

    name: str
    one_row_per: str
    columns: tuple[tuple[str, str, str], ...]

    @property
    def schema(self) -> T.StructType:
        columns = [("run_id", "string", "The run that wrote the row."), *self.columns]
        return T.StructType(
            [
                T.StructField(name, _TYPES[kind], metadata={"comment": comment})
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
