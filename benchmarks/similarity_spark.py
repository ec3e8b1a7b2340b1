"""Top-100 cosine on Spark, beside a Spark SQL self-join with a window, on synthetic interactions.

python -m benchmarks.similarity_spark [--interactions 5000000]

Both read the same Parquet table of indices, and write (item, neighbor, similarity) as Parquet.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator

import numpy as np
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from benchmarks.watching import show
from dataworth.blocks import parts
from dataworth.lake.session import get_session
from dataworth.similarity.cooccurrence import Knn
from dataworth.similarity.distributed import (
    Layout,
    Request,
    read_teacher,
    shard_histories,
    teacher_parts,
)
from dataworth.similarity.teachers import NEIGHBORS

PER_USER, PER_ITEM = 50, 200


def skewed(spark: SparkSession, rows: int) -> DataFrame:
    def index(purpose: str, count: int, skew: float) -> F.Column:
        share = F.pmod(F.xxhash64("id", F.lit(purpose)), F.lit(2**40)) / 2**40
        return (share**skew * count).cast("int").alias(purpose)

    pairs = index("user", rows // PER_USER, 1.2), index("item", rows // PER_ITEM, 3)
    return spark.range(rows).select(*pairs).distinct()


def by_kernel(pairs: DataFrame, folder: str) -> DataFrame:
    rows, users, items = pairs.agg(F.count("*"), F.max("user") + 1, F.max("item") + 1).collect()[0]
    layout = Layout.for_size(rows, users, items)
    labelled = pairs.withColumn("label", F.lit(True))
    shard_histories(labelled, layout).write.mode("overwrite").parquet(f"{folder}/histories")
    histories = pairs.sparkSession.read.parquet(f"{folder}/histories")
    request = Request("all", np.ones(items, bool), {"cosine": Knn()})

    def entries(task: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        found = read_teacher(inputs, "all", "cosine", Knn()).tocoo()
        columns = {"item": found.row, "neighbor": found.col, "similarity": found.data}
        return parts.in_packs(task, "entries", columns)

    listed = parts.run_tasks(teacher_parts(histories, layout, [request], seed=0), 1, entries)
    return parts.unpack(listed, "item int, neighbor int, similarity double")


def by_self_join(pairs: DataFrame, _: str) -> DataFrame:
    likes = pairs.groupBy("item").count()
    both = pairs.join(pairs.withColumnRenamed("item", "neighbor"), "user").where("item != neighbor")
    shared = both.groupBy("item", "neighbor").count()
    shared = shared.join(F.broadcast(likes.toDF("item", "a")), "item")
    shared = shared.join(F.broadcast(likes.toDF("neighbor", "b")), "neighbor")
    cosines = shared.selectExpr("item", "neighbor", "count / sqrt(a * b) AS similarity")
    rank = F.row_number().over(Window.partitionBy("item").orderBy(F.desc("similarity")))
    return cosines.withColumn("rank", rank).where(F.col("rank") <= NEIGHBORS).drop("rank")


def race(spark: SparkSession, rows: int) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        skewed(spark, rows).write.parquet(f"{folder}/pairs")
        pairs = spark.read.parquet(f"{folder}/pairs")
        for method in (by_kernel, by_self_join):
            started, path = time.monotonic(), f"{folder}/{method.__name__}"
            method(pairs, folder).write.parquet(path)
            seconds = time.monotonic() - started
            totals = F.count("*").alias("neighbours"), F.sum("similarity").alias("their sum")
            found = spark.read.parquet(path).agg(*totals).collect()[0].asDict()
            yield {
                "interactions": pairs.count(),
                "way": method.__name__,
                "seconds": seconds,
            } | found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interactions", type=int, default=5_200_000)
    rows, spark = parser.parse_args().interactions, get_session()
    show("Warming up", race(spark, 50_000))
    show("Top-100 cosine on Spark", race(spark, rows))


if __name__ == "__main__":
    main()
