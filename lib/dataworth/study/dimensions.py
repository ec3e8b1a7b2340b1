"""`[dimensions.*]`: the sources of side data, each a list of features."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dataworth.study.base import ColumnReference, Count, Money, Section, Text
from dataworth.study.tables import folded

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = [
    *["January", "February", "March", "April", "May", "June", "July"],
    *["August", "September", "October", "November", "December"],
]
PART_VALUES = {
    "weekday": WEEKDAYS,
    "weekend": ["weekday", "weekend"],
    "month": MONTHS,
    "hour": [str(hour) for hour in range(24)],
    "day": [str(day) for day in range(1, 32)],
}


class _Feature(Section):
    latent: bool | None = None
    at_launch: bool = True
    allow_leak: bool = False


class _OneColumn(_Feature):
    column: ColumnReference

    @property
    def references(self) -> list[str]:
        return [self.column]


class _Columns(_Feature):
    columns: list[ColumnReference]

    @property
    def references(self) -> list[str]:
        return self.columns


class Category(_OneColumn):
    kind: Literal["category"]
    split: Text | None = None
    top: Count | None = None
    keep: list[str | int] | None = None


class Words(_OneColumn):
    kind: Literal["text"]
    top: Count | None = None


class Number(_OneColumn):
    kind: Literal["number"]


class TimePart(_OneColumn):
    kind: Literal["time"]
    part: Literal["weekday", "weekend", "hour", "day", "month", "year"]
    keep: list[str | int] | None = None

    @model_validator(mode="after")
    def _keeps_real_values(self) -> Self:
        known = PART_VALUES.get(self.part)
        for value in folded([str(value) for value in self.keep or []]):
            if known and value not in folded(known):
                raise ValueError(f"`keep` has {value!r}, but a {self.part} is one of {known}")
        return self


class Friends(_OneColumn):
    kind: Literal["friends"]


class Same(_Columns):
    kind: Literal["same"]
    columns: list[ColumnReference] = Field(min_length=2, max_length=2)
    split: Text | None = None


class Distance(_Columns):
    kind: Literal["distance"]
    columns: list[ColumnReference] = Field(min_length=4, max_length=4)


Feature = Category | Words | Number | TimePart | Friends | Same | Distance


class Dimension(Section):
    features: list[Annotated[Feature, Field(discriminator="kind")]] = Field(min_length=1)
    cost: Money | None = None
    owned: bool = False
    full_coverage: Annotated[float, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _owned_is_free(self) -> Self:
        if self.owned and (self.cost or self.full_coverage):
            raise ValueError("an `owned` dimension is not priced: drop `cost` and `full_coverage`")
        return self
