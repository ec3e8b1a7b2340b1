"""Guesses at which columns are the user, the item, the rating and the time."""

import re
from typing import Any

import pandas as pd

from dataworth.errors import StudyError
from dataworth.lake import spellings
from dataworth.starter.samples import Sample, words
from dataworth.study.tables import folded

_NAMES = {
    "user": "user|customer|member|visitor|client|account|reviewer|listener|buyer|reader",
    "item": "item|product|movie|film|book|isbn|artist|track|song|place|event|business|article|sku"
    "|asin|video|game|hotel|restaurant|recipe",
}
_RATING = re.compile("ratings?|stars?|score|liked?|label|overall")
_TIME = re.compile(r"\b(at|on|ts|when|since)$|time|date|created")
_DATE_START = (
    r"\d{4}[-/.]\d\d?[-/.]\d"
    r"|(\d\d?[-/.]\d\d?[-/.]|\d\d?[ -][A-Z]\w+[ -]|[A-Z]\w+ \d\d?, )\d{4}"
)
_EPOCH_OR_COMPACT = r"(1\d{9}|[4-9]\d{8})(\d{3}){0,3}(\.\d+)?$|(19|20)\d\d[01]\d[0-3]\d$"
_LIKES = {"yes", "y", "true", "like", "liked", "love", "up", "good", "positive", "maybe"}
_DISLIKES = {"no", "n", "false", "dislike", "disliked", "down", "bad", "negative"}
_MOST_LABELS = 12


def key_columns(log: Sample, given: dict[str, str | None]) -> dict[str, str]:
    """The user and item columns: those given, or so named, or else ids, or else the first."""
    names, keys = list(log.rows.columns), {}
    for side, name in given.items():
        if name and folded([name])[0] not in folded(names):
            raise StudyError(f"--{side}: {log.path} has no column {name!r}; it has {names}.")
        if name:
            keys[side] = names[folded(names).index(folded([name])[0])]
    if len(set(keys.values())) < len(keys) or len(names) < 2:
        raise StudyError(f"The user and the item need a column each; {log.path} has {names}.")
    for side in [side for side in _NAMES if side not in keys]:
        free = [name for name in names if name not in keys.values()]
        ranks = {
            name: (_names_a(side, name), not any(_names_a(s, name) for s in _NAMES), is_id(name))
            for name in free
            # A row's own id is neither.
            if len(free) <= 2 or _names_a(side, name) or not log.rows[name].is_unique
        }
        keys[side] = max(ranks, key=ranks.__getitem__, default=free[0])
    return {side: keys[side] for side in _NAMES}


def side_keys(table: Sample, log: Sample, keys: dict[str, str]) -> dict[str, str]:
    """A side table's keys. Numbers overlap by chance, so numeric ids need a name that fits too."""
    found: dict[str, str] = {}
    for side, key in keys.items():
        subject = _subject(key)
        is_numeric = log.ids(key).dropna().str.isdigit().all()
        about = _subject(table.stem).removesuffix("s")
        is_about = about.startswith(subject) if subject else False
        if not log.has_header or not table.has_header:
            is_about = bool(re.match(_NAMES["user"], about)) == (side == "user")
        for at, name in enumerate(table.rows.columns):
            named = table.has_header and (_subject(name) == subject != "" or _names_a(side, name))
            is_own_id = words(name) == ["id"] or (at == 0 and not table.has_header)
            shared = overlap(table.ids(name), log.ids(key))
            if table.has_header and words(name) == words(key):
                found[side] = name
                break
            if shared >= 0.5 and (named or (is_own_id and is_about) or not is_numeric):
                found.setdefault(side, name)
    return found


def overlap(ours: pd.Series, theirs: pd.Series) -> float:
    """The share of the smaller set of values that is in the other."""
    first, second = set(ours.dropna()), set(theirs.dropna())
    return len(first & second) / max(1, min(len(first), len(second)))


def is_id(name: str) -> bool:
    return bool(
        re.search(r"(\b(id|code|zip|zipcode|postcode)|(user|item)id)$", " ".join(words(name)))
    )


def time_column(table: Sample, taken: list[str]) -> str | None:
    """A row without a time is left out, so the column must be nearly full."""
    for name in table.rows.columns.drop(taken):
        if table.rows[name].notna().mean() > 0.95 and holds_times(table, name):
            return name
    return None


def holds_times(table: Sample, name: str) -> bool:
    values = table.rows[name].dropna()
    is_named = not table.has_header or _TIME.search(" ".join(words(name)))
    pattern = f"{_DATE_START}|{_EPOCH_OR_COMPACT}" if is_named else _DATE_START
    return bool(len(values) and values.str.match(pattern).all())


def date_order_is_open(values: pd.Series) -> bool:
    texts = values.dropna().unique().tolist()
    is_year_last = any(re.match(spellings.DAY_AND_MONTH, text) for text in texts)
    return is_year_last and spellings.time_format_shown(texts) is None


def rating_column(log: Sample, taken: list[str]) -> str | None:
    free = [name for name in log.rows.columns.drop(taken) if log.rows[name].nunique() > 1]
    if not log.has_header:
        return next((name for name in free if log.rows[name].nunique() <= _MOST_LABELS), None)
    named = [name for name in free if words(name) and _RATING.fullmatch(words(name)[-1])]
    # "rating" before "food_rating".
    return min(named, key=lambda name: len(words(name)), default=None)


def rating_rule(ratings: pd.Series) -> dict[str, Any]:
    """The top quarter of the scale is positive, and so are labels such as Yes."""
    texts = ratings.value_counts().index.tolist()
    numbers = sorted(float(text.replace(",", ".")) for text in texts if _is_rating(text))
    labels = list({text.lower(): text for text in texts if not _is_rating(text)}.values())
    rule: dict[str, Any] = {}
    if numbers:
        lowest = min(numbers[0], 1)
        cut = lowest + 0.75 * (numbers[-1] - lowest)
        rule["positive_at_least"] = next((one for one in numbers if one >= cut), numbers[-1])
    if labels := labels[:_MOST_LABELS]:
        liked = [label for label in labels if label.lower() in _LIKES]
        rule["positive_labels"] = liked if liked or numbers else labels[:1]
        # Among numbers a stray word is more likely a fault, which `check` will name.
        others = [one for one in labels if one.lower() in _DISLIKES] if numbers else labels
        rule["negative_labels"] = [one for one in others if one not in rule["positive_labels"]]
    return rule


def _is_rating(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+([.,]\d+)?([eE][+-]?\d\d?)?", text))


def _subject(name: str) -> str:
    """What an id column identifies: "movie" for movieId."""
    return "".join(words(name)).removesuffix("id")


def _names_a(side: str, name: str) -> bool:
    return bool(
        re.fullmatch(_NAMES[side], _subject(name) or "".join(words(name)))
        or words(name) == [f"{side[0]}id"]
    )
