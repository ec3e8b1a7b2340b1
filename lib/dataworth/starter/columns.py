"""What feature a column could make, or why it should make none."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dataworth.lake import spellings
from dataworth.lake.layout import UNDECODED
from dataworth.starter.roles import date_order_is_open, holds_times, is_id, overlap
from dataworth.starter.samples import ARRAY_SPLIT, Sample, words

_OUTCOME = re.compile(
    r"rating|rated\b|\b(stars?|scores?|reviews?|votes?|likes?|liked|clicks?|clicked|plays"
    r"|playcount|popularity|purchased|comments?|feedback|label)\b"
)
_FRIEND = re.compile("friend|follow|trust|user.?user")
_COORDINATES = {"lat": "latitude", "lon": "longitude", "lng": "longitude", "long": "longitude"}
# Below the share at which `check` refuses, as a sample's figure is rough.
_NEARLY_DETERMINED = 0.4


@dataclass(frozen=True)
class Use:
    """A feature of a `kind` with its `settings`, or the `reason` for none."""

    kind: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    reason: str | None = None


def side_column_use(table: Sample, name: str, key: str, users: pd.Series | None) -> Use:
    """`users` are the interactions' users, if the table is keyed by them."""
    # A count of followers has one value for a user.
    has_many_rows = table.rows.groupby(key)[name].nunique().mean() > 1.2
    title = name if table.has_header else table.stem
    is_friend = users is not None and has_many_rows and _FRIEND.search(title.lower())
    if is_friend and table.rows[name].nunique() > 1 and overlap(table.ids(name), users) >= 0.5:
        return Use("friends")
    return _use(table, name, key)


def log_column_use(log: Sample, name: str, keys: dict[str, str], rating: str | None) -> Use:
    """What differs between one item's rows may be the occasion, or the outcome itself."""
    rows = log.rows.dropna(subset=[name])
    for key in (keys["item"], keys["user"]):
        if not rows[key].is_unique and rows.groupby(key)[name].nunique().max() == 1:
            return _use(log, name, key)
    use = _use(log, name, keys["item"])
    if use.reason:
        return use
    tells_rating = rating and _share_explained(rows[rating], rows[name]) > _NEARLY_DETERMINED
    if use.kind != "category" or rows[name].map(spellings.is_number).all() or tells_rating:
        return Use(reason="may be an outcome of the interaction, unknown when recommending")
    if _share_explained(rows[keys["item"]], rows[name]) > _NEARLY_DETERMINED:
        return Use(reason="the item nearly determines it; put it in a table keyed by item")
    return use


def coordinate(name: str) -> str | None:
    last = words(name)[-1] if words(name) else ""
    return _COORDINATES.get(last, last if last in _COORDINATES.values() else None)


def _use(table: Sample, name: str, key: str) -> Use:
    pairs = table.rows[[key, name]].dropna().drop_duplicates()
    values = pairs[name]
    distinct = values.unique().tolist()
    if len(distinct) < 2:
        return Use(reason="has one value" if distinct else "is empty")
    if _OUTCOME.search(" ".join(words(name))):
        return Use(reason="may come from the ratings that the models are tested on")
    if "encoding" not in table.options and any(UNDECODED in value for value in distinct):
        return Use(reason='is not UTF-8: set `encoding`, such as "latin-1"')
    if name in table.with_na and spellings.na_may_be_a_code(distinct):
        return Use(reason="NA may be a value here: set `null_values`")
    if holds_times(table, name):
        if date_order_is_open(values):
            return Use(reason="day or month first is unclear: set `time_format`")
        years = values.str.extract(r"\b((?:19|20)\d\d)\b")[0].nunique()
        return Use("time", {"part": "year" if years > 5 else "weekday"})
    if all(map(spellings.is_number, distinct)) and not _are_codes(name, pairs[key], values):
        is_marked = any("," in one or (table.separator == ";" and "." in one) for one in distinct)
        if is_marked and spellings.decimal_shown(distinct) is None:
            return Use(reason="its decimal mark is unclear: set `decimal`")
        return Use("number")
    return _tokens_use(values)


def _tokens_use(values: pd.Series) -> Use:
    if values.str.count(" ").mean() >= 8 and values.nunique() > len(values) / 2:
        return Use("text")
    marks = (ARRAY_SPLIT, "|", ";")
    split = next((one for one in marks if values.str.contains(one, regex=False).mean() > 0.1), None)
    tokens = values.str.split(split, regex=False).explode() if split else values
    if tokens[tokens != ""].duplicated(keep=False).mean() < 0.5 or len(values) < 10:
        return Use(reason="too few of its values repeat")
    return Use("category", {"split": split} if split and split != ARRAY_SPLIT else {})


def _are_codes(name: str, keys: pd.Series, values: pd.Series) -> bool:
    """Whole numbers that name things: ids, several for one key, or 1 to n with few gaps."""
    if not values.str.fullmatch("[0-9]{1,18}").all():
        return is_id(name)
    numbers = values.astype("int64")
    is_dense = numbers.min() <= 1 and numbers.nunique() > numbers.max() / 2
    return is_id(name) or is_dense or not keys.is_unique or values.str.match(r"0\d").any()


def _share_explained(groups: pd.Series, values: pd.Series) -> float:
    """How much more often two rows of one group agree than any two rows do, from 0 to 1."""

    def pairs(counts: pd.Series) -> float:
        return float((counts * (counts - 1)).sum())

    rows = pd.DataFrame({"group": groups, "value": values}).dropna()
    in_groups = pairs(rows["group"].value_counts())
    by_chance = pairs(rows["value"].value_counts()) / max(1, len(rows) * (len(rows) - 1))
    if not in_groups or by_chance == 1:
        return 1.0
    return (pairs(rows.value_counts()) / in_groups - by_chance) / (1 - by_chance)
