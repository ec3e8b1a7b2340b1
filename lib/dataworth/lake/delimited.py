"""CSV and its relatives. The driver sees each file's first bytes, and Spark reads the rest."""

import codecs
import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dataworth.errors import QUOTES_ADVICE, StudyError
from dataworth.lake import spellings
from dataworth.lake.failures import refuse
from dataworth.lake.files import Entry, Files
from dataworth.lake.layout import BLANKS, MAX_CELL, UNDECODED, Layout, Row, layout_of
from dataworth.lake.numbers import DOUBTFUL
from dataworth.study.tables import Source, folded

_FIRST_HEAD, _OTHER_HEADS = 2**19, 2**15
_UNICODE = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
}
_MALFORMED = "_dataworth_malformed"


def read_delimited(
    spark: SparkSession, name: str, files: Sequence[Entry], spec: Source
) -> DataFrame:
    """Every column as trimmed text, so that ids keep their leading zeros.

    A column's metadata says how it spells numbers and times, and passes through a query.
    """
    layout, above = _common_layout(Files(spark), name, files, spec)
    charset, code_page = _charset(name, spec)
    positions = [f"_dataworth_{at}" for at in range(len(layout.names))]
    schema = T.StructType([T.StructField(one, T.StringType()) for one in (*positions, _MALFORMED)])
    location = spec.source or ""
    partitioned = "=" in files[0].path.removeprefix(Files(spark).qualified(location))
    frame = spark.read.csv(
        re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", location),  # Spark takes a path as a pattern.
        schema,
        sep=layout.separator.replace("\\", "\\\\"),
        encoding=charset,
        quote="" if layout.quotes == "plain" else '"',
        escape="\\" if layout.quotes == "backslash" else '"',
        unescapedQuoteHandling="RAISE_ERROR",
        maxCharsPerColumn=MAX_CELL,
        multiLine=True,
        lineSep=layout.line_end,
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        columnNameOfCorruptRecord=_MALFORMED,
        recursiveFileLookup=not partitioned,
    )
    cells = [F.translate(one, *code_page) if code_page else F.col(one) for one in positions]
    samples = [list(set(layout.values(at))) for at in range(len(cells))]
    columns = [
        _value(cell, f"{name}.{column}", sample, layout, spec).alias(column, metadata=spelling)
        for cell, column, sample, spelling in zip(
            cells, layout.names, samples, _spellings(samples, layout, spec), strict=True
        )
    ]
    from_folders = [frame[one] for one in frame.columns if one not in schema.names]
    return frame.where(_is_data(name, cells, layout, above, spec)).select(*columns, *from_folders)


def _common_layout(
    system: Files, name: str, files: Sequence[Entry], spec: Source
) -> tuple[Layout, list[Row]]:
    """The first file's layout, and the titles and headers of all. Spark binds by position."""

    def layout_in(file: Entry, size: int, spec: Source) -> Layout:
        head = system.read(file.path, size, decompress=True)
        return layout_of(head, len(head) < size, spec, f"Table {name}: {file.name}")

    first = layout_in(files[0], _FIRST_HEAD, spec)
    above = list(first.above)
    for file in files[1:]:
        other = layout_in(
            file, _OTHER_HEADS, spec.model_copy(update={"separator": first.separator})
        )
        if folded(other.names) != folded(first.names):
            raise StudyError(
                f"Table {name}: {files[0].name} has the columns {first.names}, but {file.name} "
                f"has {other.names}. The files of one folder need the same header."
            )
        above += other.above
    return first, above


def _charset(name: str, spec: Source) -> tuple[str, tuple[str, str] | None]:
    """Spark knows few encodings, so a code page is read as Latin-1 and then translated."""
    encoding = codecs.lookup(spec.encoding or "utf-8").name
    if encoding in _UNICODE:
        return _UNICODE[encoding], None
    upper_half = bytes(range(128, 256))
    latin, meant = upper_half.decode("latin-1"), upper_half.decode(encoding, errors="replace")
    if meant != "".join(bytes([byte]).decode(encoding, errors="replace") for byte in upper_half):
        raise StudyError(f"Table {name}: Spark cannot read {spec.encoding}. Save it as UTF-8.")
    return "ISO-8859-1", None if latin == meant else (latin, meant)


def _is_among(cells: list[Column], rows: list[Row]) -> Column:
    """Spark cannot skip lines, so titles and headers go by their content, repeated ones too."""
    filled = [list(filter(None, row[: len(cells)])) for row in rows]
    first = F.btrim(F.coalesce(*cells), F.lit(BLANKS))
    # Spark and Python differ on blanks inside quotes.
    blank = r"[\x00-\x20]"
    content = F.regexp_replace(F.concat_ws("", *cells), blank, "")
    contents = {re.sub(blank, "", "".join(row)) for row in filled}
    return first.isin(sorted({"", *(row[0] for row in filled if row)})) & content.isin(
        sorted({"", *contents})
    )


def _is_data(
    name: str, cells: list[Column], layout: Layout, above: list[Row], spec: Source
) -> Column:
    """False for an empty row, a title or a header. A row that is malformed stops the job."""
    ragged = refuse(
        f"Table {name} has {len(cells)} columns separated by {layout.separator!r}, but this row "
        "has another number: '",
        F.regexp_replace(F.left(F.col(_MALFORMED), F.lit(200)), r"[\r\n]+", " "),
        "'. Correct the row or its quotes, or set `separator`, `columns` or `skip_rows`.",
    )
    verdict = F.when(F.coalesce(*cells).isNull() | _is_among(cells, above), False)
    verdict = verdict.when(F.col(_MALFORMED).isNotNull(), ragged)
    if spec.quotes is None and layout.quotes != "plain" and len(cells) > 1:
        swallowed = refuse(
            f"Table {name}: a quote in the row '",
            F.regexp_extract(F.concat_ws(layout.separator, *cells), r"^.{0,200}", 0),
            f"' seems to swallow the rows below it. {QUOTES_ADVICE} If the row is right, set "
            '`quotes = "doubled"`.',
        )
        verdict = verdict.when(_is_several_rows(cells, layout.separator), swallowed)
    return verdict.otherwise(True)


def _is_several_rows(cells: list[Column], separator: str) -> Column:
    """The parser lets a stray quote run to the end of the file, or to an inch mark."""
    mark = rf"\x{{{ord(separator):x}}}"
    # In prose, a space follows a comma.
    row = rf"[^\n{mark}]*+(?:{mark}(?! )[^\n{mark}]*+){{{len(cells) - 1}}}"
    unquoted = F.concat_ws(separator, *(F.coalesce(cell, F.lit("")) for cell in cells))
    has_break = F.concat_ws("", *cells).contains("\n")
    return has_break & unquoted.rlike(rf"\A{row}(?:\s*\n{row})++\s*\z")


def _value(cell: Column, where: str, sample: list[str], layout: Layout, spec: Source) -> Column:
    """These checks run only for the columns that a study uses."""
    text = F.trim(cell)  # The parser has trimmed all but quoted cells.
    value = F.when(cell.contains("\u00a0"), F.trim(F.translate(cell, "\u00a0", " "))).when(
        ~text.isin(["", *layout.null_values]), text
    )
    if spec.null_values is None and spellings.na_may_be_a_code(sample):
        doubt = refuse(
            f"{where} holds 'NA' among codes such as {min(sample)!r}, so it may be a value. Set "
            '`null_values = []` on the table if it is, or `null_values = ["NA"]` if it is missing.'
        )
        value = F.when(cell == "NA", doubt).otherwise(value)
    if not (spec.encoding or "").lower().startswith("utf"):
        garbled = refuse(
            f"{where} holds '",
            F.regexp_extract(text, f".{{0,40}}{UNDECODED}.{{0,40}}", 0),
            f"', which is not {spec.encoding or 'UTF-8'}. Set the table's `encoding`, such as "
            '"latin-1" or "windows-1252", or "utf-8" to keep it as it is.',
        )
        value = F.when(cell.contains(UNDECODED), garbled).otherwise(value)
    return value


def _spellings(
    samples: list[list[str]], layout: Layout, spec: Source
) -> list[dict[str, str | None]]:
    decimals = [spec.decimal or spellings.decimal_shown(sample) for sample in samples]
    default = DOUBTFUL if layout.separator == ";" or "," in decimals else None
    return [
        {
            "separator": layout.separator,
            "decimal": decimal or default,
            "time_format": spec.time_format or spellings.time_format_shown(sample),
        }
        for decimal, sample in zip(decimals, samples, strict=True)
    ]
