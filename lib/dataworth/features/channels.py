"""A channel is one column of one table, read for one purpose: a feature, or `[candidates]`."""

from dataclasses import dataclass
from typing import Literal

from dataworth.study import Study
from dataworth.study.base import split_reference
from dataworth.study.dimensions import Distance, Feature, Friends, Number, Same, TimePart
from dataworth.study.tables import Level

Form = Literal["tokens", "number", "time"]


@dataclass(frozen=True)
class Channel:
    """`owner` is the feature's position in `study.features`, or a key of `[candidates]`.

    A column of the interactions has level "context" until `features.levels` has looked at it.
    """

    index: int
    owner: int | str
    reference: str
    form: Form
    level: Level
    dimension: str | None = None
    feature: Feature | None = None

    @property
    def table(self) -> str:
        return split_reference(self.reference)[0]

    @property
    def column(self) -> str:
        return split_reference(self.reference)[1]

    @property
    def label(self) -> str:
        part = f".{self.feature.part}" if isinstance(self.feature, TimePart) else ""
        return self.reference + part

    @property
    def is_encoded(self) -> bool:
        """Whether its values become features as they are, not through a comparison."""
        return not isinstance(self.feature, Same | Distance | Friends | None)

    @property
    def allows_leak(self) -> bool:
        return self.feature is not None and self.feature.allow_leak


def channels_of(study: Study) -> list[Channel]:
    found: list[Channel] = []

    def add(
        owner: int | str, reference: str, form: Form, dimension: str | None, feature: Feature | None
    ) -> None:
        table = study.tables.get(split_reference(reference)[0])
        level = (table and table.level) or "context"
        found.append(Channel(len(found), owner, reference, form, level, dimension, feature))

    for position, (dimension, feature) in enumerate(study.features):
        form: Form = "number" if isinstance(feature, Number | Distance) else "tokens"
        for reference in feature.references:
            add(position, reference, form, dimension, feature)
    for key, reference in study.candidates.model_dump(exclude_none=True).items():
        add(key, reference, "tokens" if key == "within" else "time", None, None)
    return found
