"""The starter study as commented TOML."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dataworth.errors import StudyError
from dataworth.starter import roles
from dataworth.starter.proposal import (
    MATCH,
    Dimension,
    Proposed,
    propose_dimensions,
    propose_interactions,
    propose_table,
)
from dataworth.starter.samples import read_sample
from dataworth.study.base import INTERACTIONS

_ECONOMICS = """
# Without these, a wrong decision costs 100, so a value is a gain in accuracy points. With them,
# and a `cost` on each dimension, it is money.
[economics]
# true_positive_benefit = 4.0  # what a good recommendation earns
# false_positive_cost = 0.2    # what a bad one costs
# false_negative_cost = 0      # what a missed one costs, besides the lost benefit
# base_rate = 0.05             # the share of real decisions that are positive
# volume = 10_000_000          # decisions in the period that the costs cover
# currency = "USD"
"""


def write_starter(
    study: Path,
    interactions: Path,
    side_tables: Sequence[Path],
    keys: dict[str, str | None],
    options: dict[str, Any],
) -> str:
    """Write the study, and return what the user should confirm. `options` are for text files."""
    if os.path.lexists(study):
        raise StudyError(f"{study} exists. Remove it, or name another file with --study.")
    log = propose_interactions(read_sample(interactions, options), keys)
    tables = [log]
    # A shell's * brings the interactions along again.
    for path in dict.fromkeys(path.resolve() for path in side_tables):
        if path != interactions.resolve():
            tables.append(propose_table(read_sample(path, options), log, [t.name for t in tables]))
    dimensions = propose_dimensions(tables)
    if not dimensions:
        raise StudyError(
            "No column could be a feature. Add side tables that have the column "
            f"{log.settings['user']!r} or {log.settings['item']!r}.",
            *(f"{table.sample.path}: {note}" for table in tables for note in _notes(table)),
        )
    text = "\n".join(_lines(study.resolve().parent, tables, dimensions)) + _ECONOMICS
    try:
        study.parent.mkdir(parents=True, exist_ok=True)
        with study.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StudyError(f"Cannot write {study}: {error.strerror}") from None
    return "\n".join(_summary(study, tables, dimensions))


def _lines(folder: Path, tables: list[Proposed], dimensions: list[Dimension]) -> Iterator[str]:
    log = tables[0]
    yield from _comment(
        "A starter study, guessed from the first rows of each file. Confirm the columns, and "
        "remove any feature that is not known at the moment of recommending."
    )
    yield from _settings(
        {"name": log.sample.path.resolve().parent.name or "study", "output": "out"}
    )
    for table in tables:
        path = table.sample.path.resolve()
        relative = os.path.relpath(path, folder)
        source = str(path) if relative.startswith(("../../", "~")) else relative
        title = INTERACTIONS if table is log else f"tables.{table.name}"
        settings = {"source": source} | table.sample.options | table.settings
        yield from _section(title, list(_settings(settings)), table.doubt)
        for hint in _hints(table, table is log):
            yield from _comment(hint)
    for dimension in dimensions:
        features = [f"  {_toml(feature)}," for feature in dimension.features]
        body = ["features = [", *features, "]"]
        if dimension.doubt:
            yield from _section(f"dimensions.{dimension.name}", body, dimension.doubt)
        else:
            cost = "# cost = 10_000  # price plus engineering; or `owned = true` if you have it"
            yield from _section(f"dimensions.{dimension.name}", [cost, *body], None)
        if dimension.name == MATCH:
            yield "# These features need the tables on both sides, so their cost includes both."
    yield ""


def _section(title: str, body: list[str], doubt: str | None) -> Iterator[str]:
    yield ""
    if doubt:
        yield from _comment(f"Left out: {doubt}")
    yield from (f"# {line}" if doubt else line for line in (f"[{title}]", *body))


def _hints(table: Proposed, is_log: bool) -> Iterator[str]:
    rows, settings = table.sample.rows, table.settings
    if not table.sample.has_header:
        yield f"The file has no header. Its first row is {rows.iloc[0].tolist()}."
    if is_log and "rating" in settings:
        seen = sorted(rows[settings["rating"]].value_counts().index[:12], key=lambda x: (len(x), x))
        yield f"The commonest ratings are {', '.join(seen)}. Confirm which are positive."
    elif is_log:
        yield "With no `rating`, every row counts as a positive."
    if is_log and "time" in settings and roles.date_order_is_open(rows[settings["time"]]):
        yield 'Day or month first is unclear: set time_format = "day_first" or "month_first".'
    yield from (f"Not used: {note}" for note in _left_out_columns(table))


def _left_out_columns(table: Proposed) -> Iterator[str]:
    for reason in dict.fromkeys(use.reason for use in table.uses.values() if use.reason):
        names = [name for name, use in table.uses.items() if use.reason == reason]
        yield f"{', '.join(names)} ({reason})"


def _notes(table: Proposed) -> list[str]:
    return [*filter(None, [table.doubt]), *_left_out_columns(table)]


def _summary(study: Path, tables: list[Proposed], dimensions: list[Dimension]) -> Iterator[str]:
    yield f"Wrote {study}. Confirm these guesses in it:"
    yield from (f"  {line}" for line in _settings(tables[0].settings))
    chosen = [dimension.name for dimension in dimensions if not dimension.doubt]
    yield f"  dimensions: {', '.join(chosen) or 'none yet; uncomment one'}"
    doubted = [one.name for one in tables if one.doubt] + [
        one.name for one in dimensions if one.doubt
    ]
    if doubted:
        yield f"  left out, with the reason in the file: {', '.join(dict.fromkeys(doubted))}"
    yield f"Then run: dataworth check {study}"


def _settings(settings: Mapping[str, Any]) -> Iterator[str]:
    return (f"{key} = {_toml(value)}" for key, value in settings.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_settings(value))} }}"
    # JSON's strings, numbers and arrays are TOML's, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> list[str]:
    """A line break in a column's name must not end the comment."""
    return [f"# {line}" for line in textwrap.wrap(re.sub(r"[\x00-\x1f\x7f]", " ", text), 98)]
