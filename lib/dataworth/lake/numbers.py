"""Text read as a number."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from dataworth.lake.expressions import let
from dataworth.lake.failures import refuse
from dataworth.lake.spellings import EITHER_WAY, GROUPING, number_pattern

# In place of a decimal mark: the file may come from a place where 1.234 is over a thousand.
DOUBTFUL = "?"


def parse_number(text: Column, decimal: str | None, where: str) -> Column:
    """A finite double, or null for a word. A number whose marks are unclear stops the job."""
    # A short cut for ratings, which are too short to be infinite or to group thousands.
    rating = F.when(F.octet_length(text) < 5, _plain(text, decimal))
    any_number = let(let(text, lambda one: _parsed(one, decimal, where)), finite)
    # Digits, signs and marks all sort before the colon, and letters after it.
    return F.when(text < ":", F.coalesce(rating, any_number))


def finite(number: Column) -> Column:
    return F.when(F.abs(number) < float("inf"), number)


def _plain(text: Column, decimal: str | None) -> Column:
    fits = F.substring(text, -1, 1) <= "9"  # Spark's cast also takes "3d" and "5f".
    return F.when(fits & ~text.contains(".") if decimal == "," else fits, text.try_cast("double"))


def _parsed(text: Column, decimal: str | None, where: str) -> Column:
    plain = _plain(text, decimal)
    readings = [F.when(~text.rlike(EITHER_WAY), plain) if decimal == DOUBTFUL else plain]
    if decimal in GROUPING:
        # `translate` deletes the characters that have no counterpart.
        bare = F.translate(text, f"{decimal}{GROUPING[decimal]}", ".")
        readings.append(F.when(text.rlike(number_pattern(decimal)), bare.try_cast("double")))
    unclear = refuse(
        f"{where} holds '",
        text,
        '\', and its decimal mark is unclear or differs between rows. Set `decimal = ","` or '
        '`decimal = "."` on the table, and use one mark throughout.',
    )
    marked = text.rlike("[.,]") & text.rlike("|".join(map(number_pattern, GROUPING)))
    return F.coalesce(*readings, F.when(marked, unclear))
