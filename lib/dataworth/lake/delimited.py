"""CSV and its relatives."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from dataworth.study.tables import Source

NULL_VALUES = ["NA", "N/A", "?", "NULL", "null", "NaN", "\\N"]


def read_delimited(spark: SparkSession, name: str, location: str, spec: Source) -> DataFrame:
    """Every column as trimmed text, so that ids keep their leading zeros."""
    frame = spark.read.csv(
        location,
        sep=spec.separator or ",",
        header=spec.columns is None,
        encoding=spec.encoding,
        escape='"',
        multiLine=True,
        mode="FAILFAST",
    )
    names = spec.columns or [column.strip() for column in frame.columns]
    nulls = ["", *(NULL_VALUES if spec.null_values is None else spec.null_values)]
    frame = frame.toDF(*(f"c{position}" for position in range(len(names))))
    cells = [F.trim(column) for column in frame.columns]
    return frame.select([F.when(~cell.isin(nulls), cell) for cell in cells]).toDF(*names)
