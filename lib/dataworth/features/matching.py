"""How well each table's keys match the interactions. A failed join must not look like no value."""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dataworth.errors import StudyError
from dataworth.features.channels import Channel
from dataworth.study.dimensions import Friends


def match_keys(
    cells: DataFrame, channels: Sequence[Channel], users: DataFrame, items: DataFrame
) -> list[dict[str, object]]:
    """For each column and key, how many ids it has values for and how many of those are known.

    `cells` are keyed by text; `users` and `items` have a column `id`.
    """
    friends = [channel.index for channel in channels if isinstance(channel.feature, Friends)]
    roles = {
        "user": (F.col("user"), users),
        "item": (F.col("item"), items),
        "friend": (F.when(F.col("channel").isin(friends), F.col("token")), users),
    }
    wanted = [(channel, role) for channel in channels for role in _roles(channel)]
    frames = [
        _count_matches(cells.select("channel", key.alias("id")), known).withColumn(
            "role", F.lit(role)
        )
        for role, (key, known) in roles.items()
        if any(role == used for _, used in wanted)
    ]
    rows = reduce(DataFrame.unionByName, frames).collect() if frames else []
    found = {(row.channel, row.role): row for row in rows}
    problems, matches = [], {}
    for channel, role in wanted:
        row = found.get((channel.index, role))
        if row is None:
            problems.append(
                f"{channel.reference} has no value on any row with a key: check the table."
            )
        elif row.near_miss:
            ours, theirs = row.near_miss
            problems.append(
                f"Table {channel.table} has the {role} id {ours!r} where the interactions have "
                f"{theirs!r}: one side has lost its leading zeros. Store both as text, or pad "
                "them in a `query` with lpad()."
            )
        elif not row.matched:
            example = roles[role][1].agg(F.min("id")).collect()[0][0]
            problems.append(
                f"None of the {row.ids:,} {role} ids of {channel.reference} is in the "
                f"interactions: it has ids like {row.example!r}, they have {example!r}. Check "
                f"the keys of [tables.{channel.table}]."
            )
        else:
            matches[channel.reference, role] = {"ids": row.ids, "matched": row.matched}
    if problems:
        raise StudyError(*dict.fromkeys(problems))
    return [{"column": column, "key": role} | counts for (column, role), counts in matches.items()]


def _roles(channel: Channel) -> list[str]:
    keys = {"user": ["user"], "item": ["item"], "pair": ["user", "item"], "context": []}
    return keys[channel.level] + ["friend"] * isinstance(channel.feature, Friends)


def _count_matches(ids: DataFrame, known: DataFrame) -> DataFrame:
    def unpadded(name: str) -> Column:
        return F.regexp_replace(name, r"^0+(?=\d+$)", "")

    theirs = known.select(F.col("id").alias("theirs"))
    joined = ids.dropna().distinct().join(theirs, unpadded("id") == unpadded("theirs"), "left")
    by_id = joined.groupBy("channel", "id").agg(
        F.bool_or(F.col("id").eqNullSafe(F.col("theirs"))).alias("exact"),
        F.min("theirs").alias("theirs"),
    )
    near_miss = F.when(~F.col("exact") & F.col("theirs").isNotNull(), F.array("id", "theirs"))
    return by_id.groupBy("channel").agg(
        F.count("*").alias("ids"),
        F.count_if("exact").alias("matched"),
        F.min("id").alias("example"),
        F.min(near_miss).alias("near_miss"),
    )
