"""From samples to the tables and dimensions of a study."""

import re
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from dataworth.errors import StudyError
from dataworth.starter import roles
from dataworth.starter.columns import Use, coordinate, log_column_use, side_column_use
from dataworth.starter.samples import Sample, words
from dataworth.study.base import INTERACTIONS
from dataworth.study.study import ALL

# Up to here the Shapley values are exact, and every portfolio is measured.
MOST_DIMENSIONS = 5
_MOST_FEATURES = 30
_DATE_PARTS = ("day", "month", "year", "timestamp")
MATCH = "user_item_match"

Feature = dict[str, Any]


@dataclass
class Proposed:
    """A table. With a `doubt`, it and its dimension are written as comments."""

    name: str
    sample: Sample
    settings: dict[str, Any]
    uses: dict[str, Use] = field(default_factory=dict)
    doubt: str | None = None

    def columns(self, *kinds: str) -> list[str]:
        return [name for name, use in self.uses.items() if use.kind in kinds]

    @property
    def features(self) -> list[Feature]:
        return [
            {"kind": use.kind, "column": f"{self.name}.{name}", **use.settings}
            for name, use in self.uses.items()
            if use.kind
        ]


@dataclass(frozen=True)
class Dimension:
    name: str
    features: list[Feature]
    doubt: str | None = None


def propose_interactions(log: Sample, given: dict[str, str | None]) -> Proposed:
    keys = roles.key_columns(log, given)
    log = replace(log, rows=log.rows.dropna(subset=list(keys.values())))  # Such as a row of totals.
    if log.rows.empty:
        raise StudyError(f"No row of {log.path} has both of {keys}. Give --user and --item.")
    time = roles.time_column(log, list(keys.values()))
    rating = roles.rating_column(log, [*keys.values(), *filter(None, [time])])
    named = {role: name for role, name in (keys | {"time": time, "rating": rating}).items() if name}
    others = log.rows.columns.drop(list(named.values()))
    uses = {name: log_column_use(log, name, keys, rating) for name in others}
    rule = roles.rating_rule(log.rows[rating]) if rating else {}
    return Proposed(INTERACTIONS, log, named | rule, _capped(uses))


def propose_table(table: Sample, log: Proposed, taken: list[str]) -> Proposed:
    name = _unique(table.stem, [*taken, INTERACTIONS, MATCH])
    log_keys = {side: log.settings[side] for side in ("user", "item")}
    keys, doubt = roles.side_keys(table, log.sample, log_keys), None
    if not keys:
        doubt = (
            f"none of its columns {list(table.rows.columns)} looks like the user or the item. "
            "Name its `user` or `item` column, or join it to another table in a `query`."
        )
        return Proposed(name, table, {}, doubt=doubt)
    if len(keys) == 2:
        doubt = (
            "it has rows for (user, item) pairs, and having a row usually gives the label away. "
            "Keyed by the item alone, as here, it leaks less, but still holds what the tested "
            "users did."
        )
    side = "item" if "item" in keys else "user"
    key, known = keys[side], log.sample.ids(log_keys[side])
    if log.sample.is_whole and table.is_whole:
        matching = table.rows[table.ids(key).isin(set(known))]
        if matching.empty:
            doubt = f"none of the ids in {key!r} is in the interactions. Compare their spelling."
        else:
            table = replace(table, rows=matching)
    settings = {side: key}
    is_dated = "time" in log.settings and side == "user" and not table.rows[key].is_unique
    known_at = roles.time_column(table, [key]) if is_dated else None
    if known_at and not roles.date_order_is_open(table.rows[known_at]):
        settings["known_at"] = known_at
    others = table.rows.columns.drop(list({*keys.values(), *settings.values()}))
    users = known if side == "user" else None
    uses = {other: side_column_use(table, other, key, users) for other in others}
    if len(keys) == 2:
        dates = [one for one in uses if one.lower() in _DATE_PARTS or uses[one].kind == "time"]
        uses |= dict.fromkeys(dates, Use(reason="dates the pair, not the item"))
    return Proposed(name, table, settings, _capped(uses), doubt)


def propose_dimensions(tables: list[Proposed]) -> list[Dimension]:
    """One for each table, as data is bought by the table, and one that compares the two sides."""
    found = [Dimension(table.name, table.features, table.doubt) for table in tables]
    found = [replace(one, name="context") if one.name == INTERACTIONS else one for one in found]
    found.append(Dimension(MATCH, _comparisons([table for table in tables if not table.doubt])))
    sure = [one for one in found if one.features and not one.doubt]
    if len(sure) == 1 and 1 < len(sure[0].features) <= MOST_DIMENSIONS:
        sure = [Dimension(one["column"].partition(".")[2], [one]) for one in sure[0].features]
    too_many = f"each dimension past {MOST_DIMENSIONS} makes the run longer."
    sure[MOST_DIMENSIONS:] = [replace(one, doubt=too_many) for one in sure[MOST_DIMENSIONS:]]
    named: list[Dimension] = []
    for one in (*sure, *(one for one in found if one.features and one.doubt)):
        named.append(replace(one, name=_unique(one.name, [ALL, *(other.name for other in named)])))
    return named


def _comparisons(tables: list[Proposed]) -> list[Feature]:
    users = [table for table in tables[1:] if "user" in table.settings]
    items = [table for table in tables[1:] if "item" in table.settings]
    features: list[Feature] = []
    for ours, theirs in product(users, items):
        if len(places := [*_place(ours), *_place(theirs)]) == 4:
            features.append({"kind": "distance", "columns": places})
        for left, right in product(ours.columns("category"), theirs.columns("category")):
            is_alike = ours.sample.has_header and words(left) == words(right)
            if is_alike and roles.overlap(ours.sample.rows[left], theirs.sample.rows[right]):
                columns = [f"{ours.name}.{left}", f"{theirs.name}.{right}"]
                split = ours.uses[left].settings | theirs.uses[right].settings
                features.append({"kind": "same", "columns": columns, **split})
    return features[:_MOST_FEATURES]


def _place(table: Proposed) -> list[str]:
    found = {coordinate(name): f"{table.name}.{name}" for name in table.columns("number")}
    return [found[one] for one in ("latitude", "longitude") if one in found]


def _capped(uses: dict[str, Use]) -> dict[str, Use]:
    surplus = [name for name, use in uses.items() if use.kind][_MOST_FEATURES:]
    return uses | dict.fromkeys(surplus, Use(reason=f"is past the first {_MOST_FEATURES} features"))


def _unique(wanted: str, taken: list[str]) -> str:
    """A name that needs no quotes in TOML or SQL."""
    name = re.sub(r"[^a-z0-9]+", "_", wanted.lower()).strip("_")
    name = name if name[:1].isalpha() else f"table_{name}".rstrip("_")
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(one for one in (name, *numbered) if one not in taken)
