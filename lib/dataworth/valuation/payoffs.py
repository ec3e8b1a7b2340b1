"""The four payoffs of each (user, item), from numbers or from columns."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dataworth.features.reading import table_keys
from dataworth.lake.failures import refuse
from dataworth.lake.sources import Sources
from dataworth.study.base import INTERACTIONS, split_reference
from dataworth.valuation.intervals import BUCKETS


def user_bucket() -> Column:
    """From the column `user`, an id as text."""
    return F.pmod(F.xxhash64("user"), F.lit(BUCKETS)).cast("int").alias("bucket")


def with_payoffs(pairs: DataFrame, sources: Sources) -> DataFrame:
    """Add a column for each payoff to `pairs`, which has user and item as text."""
    for name, payoff in sources.study.economics.payoffs.items():
        if not isinstance(payoff, str):
            pairs = pairs.withColumn(name, F.lit(float(payoff)))
            continue
        table_name, column = split_reference(payoff)
        table = sources.table(table_name)
        if table_name == INTERACTIONS:
            # A sampled negative has no row of its own, so the column must describe the item.
            keys = {"item": table.id(sources.study.interactions.item)}
        else:
            keys = table_keys(table)
        amount = table.number(column)
        by_key = table.frame.groupBy(*(key.alias(role) for role, key in keys.items()))
        amounts = by_key.agg(F.min(amount).alias("_least"), F.max(amount).alias("_most"))
        least, whose = (
            F.col("_least"),
            F.concat_ws(" and ", *(F.concat(F.lit(f"{k} "), k) for k in keys)),
        )
        fault = (
            F.when(least.isNull(), "no value")
            .when(least < 0, "a negative value")
            .when(least != F.col("_most"), "several values")
        )
        problem = refuse(
            f"economics.{name}: {payoff} has ", fault, " for ", whose,
            ". Every key needs one amount of 0 or more; a `query` can fill the gaps.",
        )  # fmt: skip
        checked = F.when(fault.isNull(), least).otherwise(problem)
        pairs = (
            pairs.join(amounts, list(keys), "left")
            .withColumn(name, checked)
            .drop("_least", "_most")
        )
    return pairs
