"""The new items to serve, their cells, and the users to serve them to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks.ids import dictionary
from dataworth.errors import StudyError
from dataworth.features.cells import read_cells, require_columns
from dataworth.features.channels import Channel, channels_of
from dataworth.features.levels import interaction_values
from dataworth.features.reading import channel_value, table_keys, to_cells
from dataworth.interactions.log import Log, index_interactions, read_interactions, with_index
from dataworth.lake.runs import Run
from dataworth.lake.table import Table
from dataworth.lake.times import parse_time
from dataworth.launch.encoder import ItemEncoder, counted_cells
from dataworth.study.base import INTERACTIONS
from dataworth.study.tables import Source, folded


@dataclass(frozen=True)
class Arrivals:
    """`items` and `users` map id to index. `cells` are those of `items`, keyed by index.

    `groups` has the `within` token of every item that has one, by id.
    """

    log: Log
    items: DataFrame
    users: DataFrame
    cells: DataFrame
    limits: list[Channel]
    groups: DataFrame | None
    as_of: float


def read_arrivals(run: Run, encoder: ItemEncoder) -> Arrivals:
    study, keep = run.study, run.scratch.keep
    of_candidates = (one for one in channels_of(study) if one.feature is None)
    first = len(encoder.channels)
    limits = [replace(one, index=at, level="item") for at, one in enumerate(of_candidates, first)]
    channels = [*encoder.channels, *limits]
    listed = None
    if study.recommend.items:
        listed = run.sources.open("recommend.items", Source(source=study.recommend.items))
    inline = [one for one in channels if listed and _has(listed, one.column)]
    in_study = [one for one in channels if one not in inline or _in_study(run, one)]
    _require_tables(run, in_study)
    usable = read_interactions(run, interaction_values(run.sources, in_study))
    log = index_interactions(run, usable, {}, splits_rows=False)

    known = read_cells(run, in_study, usable) if in_study else None
    if listed is None:
        assert known is not None
        described = known.where(F.col("channel") < first).select(F.col("item").alias("id"))
        ids, cells = described.join(log.items, "id", "anti"), known
    else:
        key = listed.id(_key_column(run, listed))
        ids, frames = listed.frame.select(key.alias("id")).dropna(), [known] if known else []
        if inline:
            values = [(one, channel_value(one, listed)) for one in inline]
            own = to_cells(listed.frame, {"item": key}, values).distinct()
            frames = [own, *(frame.join(own, ["channel", "item"], "anti") for frame in frames)]
        cells = reduce(DataFrame.unionByName, frames)
    items = keep("new-items", lambda: dictionary(ids.distinct()))
    new_cells = keep("new-cells", lambda: counted_cells(with_index(cells, "item", items)))
    within = [one.index for one in limits if one.owner == "within"]
    groups = cells.where(F.col("channel").isin(within)).select("item", "token").distinct()
    as_of = _as_of(run, log, new_cells, limits)
    users = _every_user(run, log)
    return Arrivals(log, items, users, new_cells, limits, groups if within else None, as_of)


def _has(table: Table, column: str) -> bool:
    return folded([column])[0] in folded(table.frame.columns)


def _in_study(run: Run, channel: Channel) -> bool:
    table = run.study.tables.get(channel.table)
    is_there = channel.table == INTERACTIONS or (table is not None and table.level == "item")
    return is_there and _has(run.sources.table(channel.table), channel.column)


def _require_tables(run: Run, channels: Sequence[Channel]) -> None:
    """The model brings its own features, which the study may have dropped since."""
    missing = sorted({one.reference for one in channels if not _in_study(run, one)})
    if missing:
        raise StudyError(
            f"Serving needs {', '.join(missing)} for new items. Restore the table, keyed by item, "
            "or add the column to `recommend.items`, or run `dataworth coldstart` again."
        )
    require_columns(run.sources, channels)


def _key_column(run: Run, listed: Table) -> str:
    study = run.study
    usual = [study.interactions.item, *filter(None, (t.item for t in study.tables.values()))]
    found = study.recommend.item or next((name for name in usual if _has(listed, name)), None)
    if found is None:
        raise StudyError(
            f"recommend.items has no column {usual[0]!r}; it has {listed.frame.columns}. Name its "
            "id column in `recommend.item`."
        )
    return found


def _every_user(run: Run, log: Log) -> DataFrame:
    """Those with interactions keep their indices; those only in a table keyed by user follow."""
    tables = [run.sources.table(n) for n, spec in run.study.tables.items() if spec.level == "user"]
    if not tables:
        return log.users
    ids = [table.frame.select(table_keys(table)["user"].alias("id")) for table in tables]
    others = reduce(DataFrame.unionByName, ids).dropna().distinct().join(log.users, "id", "anti")
    numbered = run.scratch.keep("other-users", lambda: dictionary(others))
    return log.users.unionByName(numbered.withColumn("index", F.col("index") + log.counts["users"]))


def _as_of(run: Run, log: Log, cells: DataFrame, limits: Sequence[Channel]) -> float:
    """By default the latest moment that the data knows of: an interaction, or a launch by now."""
    given = run.study.recommend.as_of
    if given:
        moment = run.spark.range(1).select(parse_time(F.lit(given))).collect()[0][0]
        if moment is None:
            raise StudyError(f'recommend.as_of: {given!r} is not a date such as "2026-01-31"')
        return moment
    if not any(one.form == "time" for one in limits):
        return 0.0
    opening = [one.index for one in limits if one.owner == "available_from"]
    launches = cells.where(F.col("channel").isin(opening) & (F.col("number") <= time.time()))
    moments = log.rows.select("time").union(launches.select("number"))
    return run.scratch.keep("as-of", lambda: moments.agg(F.max("time").alias("time"))).collect()[0][
        0
    ]
