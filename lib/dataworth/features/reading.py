"""Each channel's values as cells: one row per key and token, or per key and number."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dataworth.features.channels import Channel
from dataworth.lake.table import Table
from dataworth.study.dimensions import MONTHS, WEEKDAYS, Friends, TimePart, Words
from dataworth.study.tables import SideTable

KEYS = ("user", "item", "context")


def channel_value(channel: Channel, table: Table) -> Column:
    """A double, or a sorted array of texts; null if the row has no value."""
    feature, column = channel.feature, channel.column
    if channel.form != "tokens":
        return table.number(column) if channel.form == "number" else table.time(column)
    if isinstance(feature, TimePart):
        tokens = F.array(_time_part(table.time(column), feature.part))
    elif isinstance(feature, Friends) and not table.is_array(column):
        tokens = F.array(table.id(column))
    elif isinstance(feature, Words):
        text = F.lower(F.array_join(table.texts(column), " "))
        tokens = F.regexp_extract_all(text, F.lit(r"[\p{L}\p{M}\p{N}]+"), 0)
    else:
        tokens = table.texts(column, getattr(feature, "split", None))
    tokens = F.sort_array(F.array_distinct(F.array_compact(tokens)))
    return F.when(F.size(tokens) > 0, tokens)


def table_keys(table: Table) -> dict[str, Column]:
    spec = table.spec
    assert isinstance(spec, SideTable)
    return {key: table.id(name) for key, name in (("user", spec.user), ("item", spec.item)) if name}


def table_cells(table: Table, channels: Sequence[Channel]) -> DataFrame:
    """The cells of a keyed table's channels, keyed by ids as text."""
    assert isinstance(table.spec, SideTable)
    values = [(channel, channel_value(channel, table)) for channel in channels]
    known_at = table.time(table.spec.known_at) if table.spec.known_at else None
    return to_cells(table.frame, table_keys(table), values, known_at)


def to_cells(
    frame: DataFrame,
    keys: dict[str, Column],
    values: Sequence[tuple[Channel, Column]],
    known_at: Column | None = None,
) -> DataFrame:
    """Columns: channel, user, item, context, token, number, known_at (-inf without one)."""
    no_token, no_number = F.lit(None).cast("string"), F.lit(None).cast("double")

    def cell(channel: Channel, token: Column, number: Column) -> Column:
        index = F.lit(channel.index).alias("channel")
        return F.struct(index, token.alias("token"), number.alias("number"))

    def cells(channel: Channel, value: Column) -> Column:
        if channel.form == "tokens":
            return F.transform(value, lambda token: cell(channel, token, no_number))
        return F.when(value.isNotNull(), F.array(cell(channel, no_token, value)))

    every = F.flatten(F.array_compact(F.array(*(cells(*pair) for pair in values))))
    found = frame.select(
        *(keys.get(key, no_token).alias(key) for key in KEYS),
        (F.lit(float("-inf")) if known_at is None else known_at).alias("known_at"),
        F.inline(every),
    )
    return found.dropna(subset=list(keys))


def _time_part(seconds: Column, part: str) -> Column:
    date = F.date_from_unix_date(F.floor(seconds / 86400).cast("int"))
    parts = {
        "weekday": F.get(F.lit(WEEKDAYS), F.weekday(date)),
        "weekend": F.when(F.weekday(date) >= 5, "weekend").when(date.isNotNull(), "weekday"),
        "hour": F.floor(F.pmod(seconds, F.lit(86400)) / 3600),
        "day": F.dayofmonth(date),
        "month": F.get(F.lit(MONTHS), F.month(date) - 1),
        "year": F.year(date),
    }
    return parts[part].cast("string")
