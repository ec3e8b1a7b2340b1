"""Dense indices for ids of any type, the same on every cluster."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

_BUCKETS = 256


def dictionary(ids: DataFrame) -> DataFrame:
    """From a column `id` of distinct texts to (id, index), with the indices 0 to n - 1.

    Indices follow a hash of the id, so any arithmetic slice of them is a random sample.
    """
    hashed = ids.select("id", F.xxhash64("id").alias("hash"))
    bucketed = hashed.withColumn("bucket", F.pmod("hash", F.lit(_BUCKETS)))
    before = Window.partitionBy(F.lit(0)).orderBy("bucket")
    offsets = (
        bucketed.groupBy("bucket")
        .count()
        .select("bucket", (F.sum("count").over(before) - F.col("count")).alias("offset"))
    )
    position = F.row_number().over(Window.partitionBy("bucket").orderBy("hash", "id"))
    numbered = bucketed.withColumn("position", position).join(F.broadcast(offsets), "bucket")
    return numbered.select(
        "id", (F.col("offset") + F.col("position") - 1).cast("int").alias("index")
    )
