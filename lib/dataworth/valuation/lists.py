"""The money in top-N lists, where a decision is one slot."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.errors import StudyError
from dataworth.lake.sources import Sources
from dataworth.valuation.intervals import BUCKETS, bucket_ratios
from dataworth.valuation.measuring import Key, Measurements
from dataworth.valuation.payoffs import user_bucket, with_payoffs


def measure_lists(
    sources: Sources, examples: DataFrame, top_items: DataFrame, fits: Sequence[tuple[str, int]]
) -> list[Measurements]:
    """For each (model, seed) of `fits`, the payoff per slot and the share of slots that hit."""
    keys = ["split", "user", "item"]
    liked = (
        examples.where((F.col("label") == 1) & (F.col("split") != "train")).select(keys).distinct()
    )
    slots = top_items.where(F.col("rank") <= sources.study.evaluation.n)
    slots = with_payoffs(slots.join(liked.withColumn("hit", F.lit(True)), keys, "left"), sources)
    gain = F.when(
        F.col("hit"), F.col("true_positive_benefit") + F.col("false_negative_cost")
    ).otherwise(-F.col("true_negative_benefit") - F.col("false_positive_cost"))
    totals = slots.groupBy("model", "seed", "split", user_bucket()).agg(
        # Decimals add up exactly, in any order.
        F.sum(gain.cast("decimal(28,12)")).cast("double").alias("gain"),
        F.count("hit").alias("hits"),
        F.count("*").alias("slots"),
    )
    grouped = dict(iter(totals.toArrow().to_pandas().groupby(["model", "seed", "split"])))
    measured: list[Measurements] = [{} for _ in fits]
    for split in sorted({split for _, _, split in grouped}):
        first_slots = None
        for own, (model, seed) in zip(measured, fits, strict=True):
            rows = grouped.get((model, seed, split))
            gains, hits, counts = (
                np.zeros(BUCKETS)
                if rows is None
                else np.bincount(rows["bucket"], rows[name], BUCKETS)
                for name in ("gain", "hits", "slots")
            )
            first_slots = counts if first_slots is None else first_slots
            if not np.array_equal(counts, first_slots):
                raise StudyError(
                    f"The {split} lists of {model}, seed {seed}, have {counts.sum():,.0f} slots, "
                    f"and other users or lengths than the first model's {first_slots.sum():,.0f}. "
                    "List the same users for every model."
                )
            own[Key("top_n", split)] = bucket_ratios(gains, counts)
            own[Key("precision_at_n", split)] = bucket_ratios(hits, counts)
    return measured
