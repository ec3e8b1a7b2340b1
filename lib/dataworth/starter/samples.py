"""The first rows of a local table, as text."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from pydantic import ValidationError

from dataworth.errors import StudyError
from dataworth.lake.layout import layout_of
from dataworth.lake.spellings import is_number
from dataworth.study.tables import Source

_BYTES, _ROWS = 2**23, 300_000
ARRAY_SPLIT = "\x1f"


@dataclass(frozen=True)
class Sample:
    """`options` go in the study. `is_whole` says that `rows` are all that the table has."""

    path: Path
    rows: pd.DataFrame
    is_whole: bool
    options: dict[str, Any] = field(default_factory=dict)
    separator: str | None = None
    with_na: frozenset[str] = frozenset()

    @property
    def has_header(self) -> bool:
        return "columns" not in self.options

    @property
    def stem(self) -> str:
        return self.path.name.split(".")[0]

    def ids(self, column: str) -> pd.Series:
        return self.rows[column].str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)


def words(name: str) -> list[str]:
    """userID, user_id and "User Id" are all ["user", "id"]."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def read_sample(path: Path, options: dict[str, Any]) -> Sample:
    """`options` are those of a `Source`, and apply to text files."""
    below = sorted(path.rglob("*")) if path.is_dir() else [path]
    try:
        files = [
            file
            for file in below
            if not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
            and not file.is_dir()
            and file.stat().st_size
        ]
        if not files:
            raise StudyError(f"{path} is empty.")
        with pa.input_stream(files[0]) as stream:
            head = stream.read(_BYTES)
        if head.startswith(b"PAR1"):
            return _parquet(path, files)
    except (OSError, pa.ArrowException) as error:
        raise StudyError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. `init` takes local "
            "files and folders."
        ) from None
    return _text(path, head, len(files) == 1, options)


def _text(path: Path, head: bytes, is_only_file: bool, options: dict[str, Any]) -> Sample:
    is_whole = len(head) < _BYTES
    try:
        spec = Source(source=str(path), **options)
    except ValidationError as error:
        raise StudyError(*(f"--{one['loc'][0]}: {one['msg']}" for one in error.errors())) from None
    layout = layout_of(head, is_whole, spec, str(path))
    top, below = layout.above[-1], layout.rows[0] if layout.rows else []
    # A header has no numbers, unless they follow a word above a number, as in "item,2023,2024".
    if any(map(is_number, top)) and (is_number(top[0]) or not any(map(is_number, below[:1]))):
        options = options | {"columns": [f"column_{at + 1}" for at in range(len(layout.names))]}
        layout = layout_of(head, is_whole, spec.model_copy(update=options), str(path))
    if len(layout.names) < 2:
        raise StudyError(f"{path} has one column, {layout.names[0]!r}. Give its --separator.")
    width = len(layout.names)
    full = [row for row in layout.rows if len(row) == width]
    if not full:
        raise StudyError(f"{path} has no row that fits its header, {layout.names}.")
    rows = pd.DataFrame(full, columns=layout.names, dtype=object)
    # A study cannot name either of two columns that share a name.
    rows = rows.loc[:, ~rows.columns.str.lower().duplicated(keep=False)]
    with_na = frozenset(rows.columns[rows.eq("NA").any()])
    rows = rows.mask(rows.isin(["", *layout.null_values]), None)
    return Sample(path, rows, is_whole and is_only_file, options, layout.separator, with_na)


def _parquet(path: Path, files: list[Path]) -> Sample:
    logs = (log.read_text(encoding="utf-8") for log in path.glob("_delta_log/*.json"))
    actions = (json.loads(line) for log in logs for line in log.splitlines())
    replaced = {path / unquote(one["remove"]["path"]) for one in actions if "remove" in one}
    # Delta keeps deletion vectors in .bin files. The rows that they delete do a sample no harm.
    dataset = pyarrow.dataset.dataset(
        [str(file) for file in files if file not in replaced and file.suffix != ".bin"],
        partitioning="hive",
        partition_base_dir=str(path),
    )
    table = dataset.head(_ROWS)
    columns = {
        name: pd.Series([_as_text(value) for value in table[name].to_pylist()], dtype=object)
        for name, kind in zip(table.schema.names, table.schema.types, strict=True)
        if not pa.types.is_struct(kind) and not pa.types.is_map(kind)
    }
    return Sample(path, pd.DataFrame(columns), len(table) < _ROWS)


def _as_text(value: object) -> str | None:
    if isinstance(value, list):
        # Even one value gets the mark, so that the column is known for an array.
        return "".join(f"{ARRAY_SPLIT}{one}" for one in value if one is not None) or None
    return None if value is None or value != value else str(value).strip() or None
