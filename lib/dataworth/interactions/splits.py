"""Which split each (user, item) pair belongs to: 70% train, 10% validation, 20% test."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dataworth.errors import StudyError
from dataworth.interactions.kinds import TEST, TRAIN, VALIDATION
from dataworth.lake.times import parse_time
from dataworth.study import Study

_TRAIN_END, _VALIDATION_END = 0.7, 0.8
_TIME_SAMPLE = 100_000


def hashed_uniform(seed: int, purpose: str, *keys: str) -> Column:
    """A number in [0, 1) that depends only on the seed and the row's keys."""
    bits = F.xxhash64(F.lit(seed).cast("long"), F.lit(purpose), *keys)
    return F.shiftrightunsigned(bits, 11) / float(2**53)


def with_split(rows: DataFrame, study: Study, method: str) -> DataFrame:
    """`rows` has user, item and time. All rows of a pair share a split, that of the latest."""
    pair_hash = hashed_uniform(study.seed, "split", "user", "item")
    if method == "random":
        return rows.withColumn("split", _by_position(pair_hash, _TRAIN_END, _VALIDATION_END))
    timed = rows.withColumn("pair_time", F.max("time").over(Window.partitionBy("user", "item")))
    if method == "date":
        split = _by_position(F.col("pair_time"), *_split_dates(rows, study))
        return timed.withColumn("split", split).drop("pair_time")
    history = Window.partitionBy("user")
    ranked = timed.withColumn(
        "rank", F.dense_rank().over(history.orderBy("pair_time", pair_hash, "item"))
    )
    # Rounding at random keeps the shares right even if every history is short.
    position = (F.col("rank") - hashed_uniform(study.seed, "rounding", "user")) / F.max(
        "rank"
    ).over(history)
    split = _by_position(position, _TRAIN_END, _VALIDATION_END)
    return ranked.withColumn("split", split).drop("pair_time", "rank")


def _by_position(position: Column, train_end: float, validation_end: float) -> Column:
    split = F.when(position < train_end, TRAIN).when(position < validation_end, VALIDATION)
    return split.otherwise(TEST).cast("byte")


def _split_dates(rows: DataFrame, study: Study) -> tuple[float, float]:
    order = hashed_uniform(study.seed, "dates", "user", "item", "time")
    sample = rows.orderBy(order).limit(_TIME_SAMPLE).select("time").toArrow()
    times = sorted(sample["time"].to_pylist())
    if study.evaluation.test_from is None:
        return times[int(len(times) * _TRAIN_END)], times[int(len(times) * _VALIDATION_END)]
    given = study.evaluation.test_from
    test_from = rows.sparkSession.range(1).select(parse_time(F.lit(given))).collect()[0][0]
    if test_from is None:
        raise StudyError(f'evaluation.test_from: {given!r} is not a date such as "2026-01-31"')
    before = [time for time in times if time < test_from]
    if not 0 < len(before) < len(times):
        raise StudyError(f"evaluation.test_from: {given} must fall within the interactions' times")
    return before[int(len(before) * _TRAIN_END / _VALIDATION_END)], test_from
