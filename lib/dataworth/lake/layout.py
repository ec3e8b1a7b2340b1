"""Where the table sits in a text file, from its first bytes. Needs no Spark."""

import csv
import io
import re
import statistics
from dataclasses import dataclass

import clevercsv

from dataworth.errors import QUOTES_ADVICE, StudyError
from dataworth.lake.spellings import is_number
from dataworth.study.tables import Source, folded

MAX_CELL = 1_000_000
NULL_VALUES = ["NA", "N/A", "n/a", "#N/A", "?", "NULL", "null", "NaN", "nan", "\\N"]
UNDECODED = "\ufffd"
_SEPARATORS = [",", ";", "\t", "|"]
_TOP_ROWS = 100
BLANKS = "".join(map(chr, range(33)))  # What Spark's parser strips around a cell.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """`above` is the titles and the header; `rows` is the data that the first bytes held."""

    separator: str
    quotes: str
    line_end: str
    names: list[str]
    above: list[Row]
    rows: list[Row]
    null_values: list[str]

    def values(self, position: int) -> list[str]:
        """A column's cells among `rows`, without the missing ones."""
        missing = {"", *self.null_values}
        cells = (row[position] for row in self.rows if position < len(row))
        return [cell for cell in cells if cell not in missing]


def layout_of(head: bytes, is_whole: bool, spec: Source, where: str) -> Layout:
    """`head` is the start of the file that `where` names in messages, or all of it."""
    text = _decode(head, spec, where)
    separator = spec.separator or _sniff_separator(text, spec.skip_rows or 0)
    # No CSV writer puts `::` between cells, and the scripts that do so quote nothing.
    quotes = spec.quotes or ("doubled" if len(separator) == 1 else "plain")
    rows = _split(text, separator, quotes, where)
    if not is_whole and len(rows) > 1:
        rows.pop()
    skipped, rows = rows[: spec.skip_rows or 0], list(filter(any, rows[spec.skip_rows or 0 :]))
    if not rows:
        raise StudyError(f"{where} has no rows. Correct its `source` or `skip_rows`.")
    null_values = NULL_VALUES if spec.null_values is None else spec.null_values
    if spec.columns:
        start, header = _start_of_data(rows, spec, null_values, where), spec.columns
    else:
        start = _header_position(rows, spec) + 1
        header = rows[start - 1]
    names = _names(header, rows[start] if rows[start:] else header)
    line_end = "\r" if "\r" in text and "\n" not in text else "\n"
    above = list(filter(any, skipped + rows[:start]))
    return Layout(separator, quotes, line_end, names, above, rows[start:], null_values)


def _looks_like_header(rows: list[Row], null_values: list[str]) -> bool:
    """Whether the first row has no number, and a word above a column of numbers."""
    missing = {"", *null_values}
    if any(map(is_number, rows[0])):
        return False
    columns = zip(*rows[:_TOP_ROWS], strict=False)
    below = (
        [cell for cell in rest if cell not in missing]
        for top, *rest in columns
        if top not in missing
    )
    return any(cells and all(map(is_number, cells)) for cells in below)


def _decode(head: bytes, spec: Source, where: str) -> str:
    if head.startswith(_WORKBOOKS):
        raise StudyError(f"{where} is an Excel workbook or a zip archive. Save the table as CSV.")
    text = head.decode(spec.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    if text.startswith(('{"', '[{"')):
        raise StudyError(f"{where} is JSON. Save the table as CSV, Parquet or Delta.")
    if "\0" in text[:16]:
        raise StudyError(
            f"{where} is neither Parquet nor text in {spec.encoding or 'UTF-8'}. If it is Excel's "
            '"Unicode text", set `encoding = "utf-16"`; if it is compressed, end its name in .gz.'
        )
    return text


def _sniff_separator(text: str, skip_rows: int) -> str:
    # A few long quoted texts would outvote the rows around them.
    outline = re.sub(r'"[^"]*"?', "x", text.replace("\0", ""))
    lines = outline[:30_000].splitlines()[skip_rows:][:_TOP_ROWS]
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _split(text: str, separator: str, quotes: str, where: str) -> list[Row]:
    """Forgiving, as Spark judges every row when it reads the file."""
    stand_in = separator if len(separator) == 1 else "\x1f"  # `csv` takes one character.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(
        io.StringIO(text.replace(separator, stand_in), newline=""),
        delimiter=stand_in,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if quotes == "plain" else csv.QUOTE_MINIMAL,
        escapechar="\\" if quotes == "backslash" else None,
    )
    try:
        return [[cell.strip(BLANKS) for cell in row] for row in reader]
    except csv.Error as error:
        raise StudyError(f"{where}, line {reader.line_num}: {error}. {QUOTES_ADVICE}") from None


def _header_position(rows: list[Row], spec: Source) -> int:
    """The first row that names the study's keys or, failing that, fills most columns."""
    if spec.skip_rows is not None:
        return 0
    keys = set(folded([key for side in ("user", "item") if (key := getattr(spec, side, None))]))
    naming = (at for at, row in enumerate(rows[:_TOP_ROWS]) if keys and keys <= set(folded(row)))
    # pandas leaves its index column without a name.
    filled = [len(row) if all(row[1:]) else sum(map(bool, row)) for row in rows[:_TOP_ROWS]]
    usual = statistics.median_high(filled)
    return next(naming, next(at for at, count in enumerate(filled) if 2 * count > usual))


def _start_of_data(rows: list[Row], spec: Source, null_values: list[str], where: str) -> int:
    """With `columns`, a header is left out if it repeats them, and refused if it may not."""
    names = folded(spec.columns or [])
    if spec.skip_rows is not None:
        return 0
    # Only a line of one cell is surely a title: a longer one may be data that lacks values.
    start = next((at for at, row in enumerate(rows[:_TOP_ROWS]) if len(row) > 1), 0)
    if folded(rows[start]) == names:
        return start + 1
    if set(folded(rows[start])) & set(names) or _looks_like_header(rows[start:], null_values):
        raise StudyError(
            f"{where} starts with {rows[start]}, which looks like a header, but `columns` is for "
            "a file without one. Drop `columns`, or set `skip_rows` to the number of lines above "
            "the data (0 if this row is data)."
        )
    return start


def _names(header: Row, first_row: Row) -> list[str]:
    """A separator may end the header, the rows or both; it adds a column without a name."""
    named = max((at + 1 for at, name in enumerate(header) if name), default=0)
    fits = len(first_row) >= named and not any(first_row[len(header) :])
    padded = [*header, *[""] * len(first_row)][: len(first_row) if fits else len(header)]
    return [name.strip() or f"column_{at + 1}" for at, name in enumerate(padded)]
