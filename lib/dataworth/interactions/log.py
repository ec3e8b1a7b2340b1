"""The interactions, labelled, without repeats, split, and indexed by user, item and context."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dataworth.blocks.ids import dictionary
from dataworth.errors import Problems, StudyError
from dataworth.interactions.kinds import TEST, TRAIN, VALIDATION
from dataworth.interactions.labels import label_and_rating
from dataworth.interactions.splits import with_split
from dataworth.lake.runs import Run
from dataworth.lake.sources import Sources
from dataworth.progress import log
from dataworth.study.base import INTERACTIONS

MAX_ITEMS = 10_000_000
MAX_USERS = 2_000_000_000


@dataclass(frozen=True)
class Log:
    """`rows`: user, item, context (indices), label, rating, time (seconds), split.

    `users`, `items` and `contexts` map id to index. A context's id is its values as JSON.
    """

    rows: DataFrame
    users: DataFrame
    items: DataFrame
    contexts: DataFrame
    counts: dict[str, int]
    rating_mean: float
    rating_spread: float


def interaction_columns(sources: Sources) -> list[Column]:
    """user and item (text), label, rating and time, over the interactions table."""
    table, spec = sources.table(INTERACTIONS), sources.study.interactions
    problems = Problems()
    for column in filter(None, (spec.user, spec.item, spec.rating, spec.time)):
        with problems.gather():
            table.field(column)
    problems.raise_any()
    label, rating = label_and_rating(table, spec)
    time = table.time(spec.time) if spec.time else F.lit(None).cast("double")
    return [
        table.id(spec.user).alias("user"),
        table.id(spec.item).alias("item"),
        label.alias("label"),
        rating.alias("rating"),
        time.alias("time"),
    ]


def read_interactions(run: Run, extra: Sequence[Column] = ()) -> DataFrame:
    """The usable rows, with `extra` columns of the table. Those left out go in the summary."""
    frame = run.sources.table(INTERACTIONS).frame
    columns = [*interaction_columns(run.sources), *extra]
    parsed = run.scratch.keep("parsed", lambda: frame.select(columns))
    fault = (
        F.when(F.col("user").isNull() | F.col("item").isNull(), "null_id")
        .when(F.col("label").isNull(), "null_rating")
        .when(F.col("time").isNull() & F.lit(bool(run.study.interactions.time)), "null_time")
    )
    groups = parsed.groupBy(fault.alias("fault")).agg(F.count("*"), F.count_if("label")).collect()
    counts = {fault: rows for fault, rows, _ in groups}
    run.summary["rows_read"] = sum(counts.values())
    run.summary["rows_left_out"] = {key: counts[key] for key in sorted(filter(None, counts))}
    for key, count in run.summary["rows_left_out"].items():
        log.warning("Left out %s interactions with a %s", f"{count:,}", key.replace("_", " "))
    if None not in counts:
        raise StudyError(
            f"The interactions have no usable row: {run.summary['rows_read']:,} read, left out "
            f"{run.summary['rows_left_out']}. Check `source` and the columns under [interactions]."
        )
    if not any(positives for fault, _, positives in groups if fault is None):
        raise StudyError(
            f"None of the {counts[None]:,} interactions is positive. Lower `positive_at_least` "
            "or correct `positive_labels`."
        )
    return parsed.where(fault.isNull())


def index_interactions(
    run: Run, usable: DataFrame, context: Mapping[str, Column], splits_rows: bool = True
) -> Log:
    """A repeated pair keeps its latest row in each `context`.

    A job that splits items instead of rows gets the cheapest split, and no summary of it.
    """
    keep, method = run.scratch.keep, run.study.split if splits_rows else "random"
    rows = usable.withColumn("context", context_id(context))
    users = keep("users", lambda: dictionary(rows.select(F.col("user").alias("id")).distinct()))
    items = keep("items", lambda: dictionary(rows.select(F.col("item").alias("id")).distinct()))
    contexts = run.spark.range(1).select(F.lit("{}").alias("id"), F.lit(0).alias("index"))
    if context:
        ids = rows.select(F.col("context").alias("id")).distinct()
        contexts = keep("contexts", lambda: dictionary(ids))

    def indexed() -> DataFrame:
        frame = rows.select("user", "item", "context", "label", "rating", "time")
        for key, ids in (("user", users), ("item", items), ("context", contexts)):
            frame = with_index(frame, key, ids)
        # Without times no row is the latest, and a hash picks one without favouring any rating.
        arbitrary = F.xxhash64("user", "item", "label", "rating")
        repeats = Window.partitionBy("user", "item", "context").orderBy(F.desc("time"), arbitrary)
        numbered = frame.repartition("user").withColumn("repeat", F.row_number().over(repeats))
        return with_split(numbered.where("repeat = 1").drop("repeat"), run.study, method)

    log_rows = keep("rows", indexed)
    counts, rating_mean, rating_spread = _summarise(log_rows)
    for what, limit in (("items", MAX_ITEMS), ("users", MAX_USERS)):
        if counts[what] > limit:
            raise StudyError(f"{counts[what]:,} {what} is past the limit of {limit:,}.")
    left_out = sum(run.summary["rows_left_out"].values())
    recorded = counts if splits_rows else ("interactions", "positives", "users", "items")
    run.summary |= {name: counts[name] for name in recorded} | {
        "repeats": run.summary["rows_read"] - left_out - counts["interactions"]
    }
    return Log(log_rows, users, items, contexts, counts, rating_mean, rating_spread)


def context_id(context: Mapping[str, Column]) -> Column:
    named = [value.alias(name) for name, value in context.items()]
    return F.to_json(F.struct(*named)) if named else F.lit("{}")


def with_index(frame: DataFrame, key: str, ids: DataFrame) -> DataFrame:
    """Replace a column of ids by their indices, and drop the rows whose id has none."""
    indices = ids.select(F.col("id").alias(key), F.col("index").alias("_index"))
    return frame.join(indices, key).withColumn(key, F.col("_index")).select(frame.columns)


def with_id(frame: DataFrame, key: str, ids: DataFrame) -> DataFrame:
    """Replace a column of indices by their ids."""
    texts = ids.select(F.col("index").alias(key), F.col("id").alias("_id"))
    return frame.join(texts, key).withColumn(key, F.col("_id")).select(frame.columns)


def _summarise(rows: DataFrame) -> tuple[dict[str, int], float, float]:
    split, label = F.col("split"), F.col("label")
    # Decimals add up exactly, in any order.
    rating = F.when(split == TRAIN, F.col("rating")).try_cast("decimal(18,4)")
    totals = {
        "interactions": F.count("*"),
        "positives": F.count_if(label),
        "users": F.max("user") + 1,
        "items": F.max("item") + 1,
        "train": F.count_if(split == TRAIN),
        "validation": F.count_if(split == VALIDATION),
        "test": F.count_if(split == TEST),
        "validation_positives": F.count_if(label & (split == VALIDATION)),
        "test_positives": F.count_if(label & (split == TEST)),
        "validation_users": F.count_distinct(F.when(label & (split == VALIDATION), F.col("user"))),
        "test_users": F.count_distinct(F.when(label & (split == TEST), F.col("user"))),
        "train_ratings": F.count(rating),
        "validation_ratings": F.count(F.when(split == VALIDATION, F.col("rating"))),
    }
    *counts, mean, square = rows.agg(
        *totals.values(), F.try_avg(rating), F.try_avg(rating * rating)
    ).collect()[0]
    spread = float(square - mean * mean) ** 0.5 if square and square > mean * mean else 1.0
    return dict(zip(totals, counts, strict=True)), float(mean or 0), spread
