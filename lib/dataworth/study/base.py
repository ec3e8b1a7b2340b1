"""What every section of the study file shares."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

CATALOG_PREFIX = "catalog:"
INTERACTIONS = "interactions"
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")


class Section(BaseModel):
    """Unknown keys are errors, and nothing is coerced: `"4"` is no number and `1` is not true."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def resolve_location(location: str, folder: Path) -> str:
    """Anchor a relative path at `folder`, on the file system that holds the study file."""
    if location.startswith((CATALOG_PREFIX, "/")) or _SCHEME.match(location):
        return location.rstrip("/")
    return f"file:{(folder / Path(location).expanduser()).resolve()}"


def _anchor(location: str, info: ValidationInfo) -> str:
    return resolve_location(location, (info.context or {}).get("folder", Path.cwd()))


def _require_table_and_column(reference: str) -> str:
    if not all(reference.partition(".")):
        raise ValueError(f'write {reference!r} as "table.column", such as "events.city"')
    return reference


def split_reference(reference: str) -> tuple[str, str]:
    table, _, column = reference.partition(".")
    return table, column


Text = Annotated[str, Field(min_length=1)]
Location = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$"), AfterValidator(_anchor)]
ColumnReference = Annotated[str, AfterValidator(_require_table_and_column)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Money = Annotated[float, Field(ge=0)]
