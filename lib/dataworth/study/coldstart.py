"""`[coldstart]` and `[recommend]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dataworth.study.base import ColumnReference, Count, Location, Section, Text
from dataworth.study.tables import Source

ModelName = Literal["cbf", "cbf_idf", "cbf_bm25", "cfw_d", "cfw_dv", "lfw", "fbsm", "blend"]
TeacherName = Literal["knn", "p3alpha", "rp3beta", "slim", "slim_bpr", "table"]
ListLength = Annotated[int, Field(ge=1, le=1000)]
OWN_TEACHER: TeacherName = "table"


class SimilarityTable(Source):
    """The user's own teacher: liking `item` suggests `neighbor`, by `similarity`."""

    source: Location
    item: Text = "item"
    neighbor: Text = "neighbor"
    similarity: Text = "similarity"


class ColdStart(Section):
    preset: Literal["paper"] | None = None
    models: list[ModelName] | None = None
    teachers: Annotated[list[TeacherName], Field(min_length=1)] | None = None
    similarity: SimilarityTable | None = None
    split: Literal["random", "launch"] = "random"
    launched_at: ColumnReference | None = None
    folds: Annotated[int, Field(ge=1, le=5)] | None = None
    min_items: Count = 5
    max_share: Annotated[float, Field(gt=0, le=1)] = 0.3
    core: Count = 1
    k: list[ListLength] = [5, 10, 20]
    max_users: Annotated[int, Field(ge=100, le=1_000_000)] = 20_000
    value_dimensions: bool = True

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.teachers and (OWN_TEACHER in self.teachers) != (self.similarity is not None):
            raise ValueError(f"the teacher {OWN_TEACHER!r} and [coldstart.similarity] go together")
        if self.split == "launch" and (self.folds or 1) > 1:
            raise ValueError('`split = "launch"` makes one fold: drop `folds`')
        return self


class Recommend(Section):
    items: Location | None = None
    item: Text | None = None
    n: ListLength = 10
    neighbors: ListLength = 20
    from_run: Text | None = None
    as_of: Text | None = None
