"""The study's inputs: `[interactions]`, `[tables.*]` and `[candidates]`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from dataworth.study.base import ColumnReference, Location, Section, Text

Level = Literal["user", "item", "pair", "context"]
TimeFormat = Literal["day_first", "month_first", "seconds", "milliseconds", "spreadsheet"]


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="replace")
    except (LookupError, ValueError):
        raise ValueError(f'{name!r} is no encoding; try "latin-1" or "windows-1252"') from None
    return name


class Source(Section):
    """Where rows come from and, for a text file, how it is written."""

    source: Location | None = None
    query: Text | None = None
    columns: list[Text] | None = None
    separator: Annotated[str, Field(pattern=r'^[^"\r\n\x00]+$')] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    null_values: list[str] | None = None
    skip_rows: Annotated[int, Field(ge=0, le=1000)] | None = None
    quotes: Literal["doubled", "backslash", "plain"] | None = None
    decimal: Literal[".", ","] | None = None
    time_format: TimeFormat | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.source is None) == (self.query is None):
            raise ValueError("give either `source` or `query`")
        return self


class Interactions(Source):
    user: Text
    item: Text
    rating: Text | None = None
    time: Text | None = None
    positive_at_least: float | None = None
    positive_labels: list[Text] = []
    negative_labels: list[Text] = []

    @model_validator(mode="after")
    def _ratings_have_a_rule(self) -> Self:
        has_rule = self.positive_at_least is not None or bool(self.positive_labels)
        if self.rating and not has_rule:
            raise ValueError("`rating` needs `positive_at_least` or `positive_labels`")
        if not self.rating and (has_rule or self.negative_labels):
            raise ValueError("thresholds and labels need `rating`, the column that they apply to")
        both = set(folded(self.positive_labels)) & set(folded(self.negative_labels))
        if both:
            raise ValueError(f"{sorted(both)} are in both `positive_labels` and `negative_labels`")
        if folded([self.user]) == folded([self.item]):
            raise ValueError("`user` and `item` name the same column")
        return self


class SideTable(Source):
    user: Text | None = None
    item: Text | None = None
    known_at: Text | None = None

    @property
    def level(self) -> Level | None:
        if self.user and self.item:
            return "pair"
        return "user" if self.user else "item" if self.item else None

    @model_validator(mode="after")
    def _known_at_has_a_key(self) -> Self:
        if self.known_at and self.level is None:
            raise ValueError("`known_at` needs a table with a `user` or `item` key")
        return self


class Candidates(Section):
    """What the live system could have shown at all."""

    available_from: ColumnReference | None = None
    available_until: ColumnReference | None = None
    within: ColumnReference | None = None


def folded(names: list[str]) -> list[str]:
    """Headers and rating labels match whatever their case and surrounding spaces."""
    return [name.strip().lower() for name in names]
