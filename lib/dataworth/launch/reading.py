"""The interactions, and what was known of each item at its launch."""

from dataclasses import dataclass
from itertools import count

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.errors import Problems, StudyError
from dataworth.features.cells import read_cells, require_columns
from dataworth.features.channels import Channel, channels_of
from dataworth.features.fitting import fit_encodings
from dataworth.features.levels import interaction_values, settle_levels
from dataworth.features.matching import match_keys
from dataworth.features.query_leaks import refuse_leaking_queries
from dataworth.interactions.log import Log, index_interactions, read_interactions, with_index
from dataworth.lake.runs import Run
from dataworth.launch.encoder import ItemEncoder, counted_cells
from dataworth.progress import stage
from dataworth.study import Study
from dataworth.study.base import INTERACTIONS, split_reference
from dataworth.study.coldstart import OWN_TEACHER

MAX_ITEMS = 1_000_000
_LAUNCH = "launched_at"


@dataclass(frozen=True)
class Described:
    """`cells` and `items` (item, likes, launch) are keyed by index. `encoder` filters nothing."""

    log: Log
    items: DataFrame
    cells: DataFrame
    encoder: ItemEncoder
    limits: list[Channel]


def describe(run: Run) -> Described:
    channels = _launch_channels(run.study)
    with stage("Reading the interactions"):
        _require_inputs(run, channels)
        usable = _core(run, read_interactions(run, interaction_values(run.sources, channels)))
        channels = [one for one in settle_levels(usable, channels) if one.level == "item"]
        _require_features(channels)
        log = index_interactions(run, usable, {}, splits_rows=False)
        if log.counts["items"] > MAX_ITEMS:
            raise StudyError(
                f"{log.counts['items']:,} items is past cold start's limit of {MAX_ITEMS:,}. Set "
                "coldstart.core, or narrow the interactions with a `query`."
            )
    with stage("Encoding the features"):
        text_cells = read_cells(run, channels, usable)
        run.summary["matches"] = match_keys(text_cells, channels, log.users, log.items)
        refuse_leaking_queries(run, channels, log)
        cells = with_index(text_cells, "item", log.items)
        items = _items(log, cells, channels)
        if any(table.known_at for table in run.study.tables.values()):
            in_time = F.col("known_at") <= F.coalesce("launch", F.lit(float("-inf")))
            is_feature = F.col("channel").isin([one.index for one in channels if one.feature])
            cells = cells.join(items, "item").where(in_time | ~is_feature)
        cells = run.scratch.keep("cells", lambda: counted_cells(cells))
        # Every item weighs the same, so that no interaction of a test item picks a feature.
        weighted = cells.withColumns({"user": F.lit(0), "context": F.lit(0), "weight": F.lit(1)})
        encodings = fit_encodings(weighted, channels, min(2, run.study.coldstart.min_items))
    encoded = [channel for channel in channels if channel.feature]
    columns = list(range(sum(encoding.width for encoding in encodings.values())))
    encoder = ItemEncoder(encoded, [encodings[channel.index] for channel in encoded], columns)
    limits = [one for one in channels if one.feature is None and one.owner != _LAUNCH]
    return Described(log, items, cells, encoder, limits)


def own_similarities(run: Run, log: Log) -> DataFrame:
    """The user's own teacher as item, neighbor (indices) and similarity."""
    spec = run.study.coldstart.similarity
    assert spec
    table = run.sources.open(f"coldstart.{OWN_TEACHER}", spec)
    pairs = table.frame.select(
        table.id(spec.item).alias("item"),
        table.id(spec.neighbor).alias("neighbor"),
        table.number(spec.similarity).alias("similarity"),
    )
    pairs = with_index(with_index(pairs, "item", log.items), "neighbor", log.items)
    by_pair = pairs.where("similarity > 0 AND item != neighbor").groupBy("item", "neighbor")
    kept = run.scratch.keep("table", lambda: by_pair.agg(F.max("similarity").alias("similarity")))
    if kept.isEmpty():
        raise StudyError(
            "coldstart.similarity has no positive similarity between two items of the "
            "interactions. Check its `item`, `neighbor` and `similarity` columns."
        )
    return kept


def _launch_channels(study: Study) -> list[Channel]:
    """The features that may describe a new item, `[candidates]`, and the launch date."""
    every = channels_of(study)
    channels = [
        one
        for one in every
        if one.level in ("item", "context")
        and (one.feature is None or (one.is_encoded and one.feature.at_launch))
    ]
    settings = study.coldstart
    if settings.launched_at:
        table = study.tables.get(split_reference(settings.launched_at)[0])
        if table is None or table.level != "item":
            raise StudyError(
                f"coldstart.launched_at: {settings.launched_at} must be a column of one of "
                "[tables] that is keyed by item alone."
            )
        channels.append(Channel(len(every), _LAUNCH, settings.launched_at, "time", "item"))
    elif settings.split == "launch" and not study.interactions.time:
        raise StudyError(
            f'coldstart.split = "launch" needs coldstart.launched_at, or `time` under '
            f"[{INTERACTIONS}]."
        )
    return channels


def _require_inputs(run: Run, channels: list[Channel]) -> None:
    problems, study = Problems(), run.study
    with problems.gather():
        _require_features(channels)
    with problems.gather():
        require_columns(run.sources, channels)
    for payoff in study.economics.payoffs.values():
        if isinstance(payoff, str) and study.coldstart.value_dimensions:
            with problems.gather():
                table, column = split_reference(payoff)
                run.sources.table(table).field(column)
    problems.raise_any()


def _require_features(channels: list[Channel]) -> None:
    if not any(channel.feature for channel in channels):
        raise StudyError(
            "No feature describes a new item. Cold start needs a category, text, number or time "
            "feature from a table keyed by item, without `at_launch = false`."
        )


def _core(run: Run, rows: DataFrame) -> DataFrame:
    """The rows left when users and items with fewer than `core` partners go, again and again."""
    least = run.study.coldstart.core
    if least == 1:
        return rows

    def pruned(pairs: DataFrame) -> DataFrame:
        for key in ("user", "item"):
            pairs = pairs.join(pairs.groupBy(key).count().where(f"count >= {least}"), key, "semi")
        return pairs

    pairs, size = rows.select("user", "item").distinct(), None
    for turn in count():
        pairs = run.scratch.keep(f"core-{turn}", lambda: pruned(pairs))  # noqa: B023
        before, size = size, pairs.count()
        if size == before:
            break
    if not size:
        raise StudyError(f"No interaction is left in the {least}-core. Lower coldstart.core.")
    kept = rows.join(pairs, ["user", "item"], "semi")
    run.summary["rows_left_out"]["outside_core"] = rows.count() - kept.count()
    return kept


def _items(log: Log, cells: DataFrame, channels: list[Channel]) -> DataFrame:
    """Without a launch date of its own, an item launched with its first interaction."""
    items = log.rows.groupBy("item").agg(
        F.count_if("label").alias("likes"), F.min("time").alias("launch")
    )
    for channel in channels:
        if channel.owner == _LAUNCH:
            dates = cells.where(F.col("channel") == channel.index).groupBy("item")
            items = items.join(dates.agg(F.min("number").alias("date")), "item", "left")
            items = items.select("item", "likes", F.coalesce("date", "launch").alias("launch"))
    return items
