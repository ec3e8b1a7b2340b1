"""An input table, and its columns read as ids, text, numbers or times."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dataworth.errors import StudyError
from dataworth.lake.failures import refuse
from dataworth.study.tables import Source, folded


def as_text(value: Column, data_type: T.DataType) -> Column:
    """One spelling for an id or a category, whatever its type: 7, 7.0 and " 7" are all "7"."""
    text = value.cast("string")
    if isinstance(data_type, T.BinaryType):
        return F.hex(value)
    if isinstance(data_type, T.FractionalType):
        whole = value.try_cast("decimal(38,0)")
        return F.when(whole == value, whole.cast("string")).when(~F.isnan(value), text)
    return F.nullif(F.trim(text), F.lit("")) if isinstance(data_type, T.StringType) else text


def parse_time(text: Column) -> Column:
    """Seconds since 1970, or null."""
    number = text.try_cast("double")
    epoch = F.when(F.abs(number) >= 1e11, number / 1000).otherwise(number)
    zoned = text.rlike(r"\d:\d\d.*(Z|UTC|[+-]\d\d(:?\d\d)?)$")
    return F.coalesce(
        epoch,
        F.when(zoned, F.unix_micros(text.try_cast("timestamp")) / 1e6),
        _wall_clock_seconds(text.try_cast("timestamp_ntz")),
    )


def _wall_clock_seconds(value: Column) -> Column:
    days = F.unix_date(value.cast("date")).cast("double")
    return days * 86400 + F.hour(value) * 3600 + F.minute(value) * 60 + F.second(value)


@dataclass(frozen=True)
class Table:
    """The columns returned belong to `frame`. A bad value stops the job when it is read."""

    name: str
    frame: DataFrame
    spec: Source

    def field(self, column: str) -> T.StructField:
        fields = self.frame.schema.fields
        matches = [field for field in fields if field.name == column] or [
            field for field in fields if folded([field.name]) == folded([column])
        ]
        if len(matches) == 1:
            return matches[0]
        cause = "more than one column" if matches else "no column"
        raise StudyError(f"Table {self.name} has {cause} {column!r}; it has {self.frame.columns}")

    def raw(self, column: str) -> Column:
        return F.col("`" + self.field(column).name.replace("`", "``") + "`")

    def text(self, column: str) -> Column:
        return as_text(self.raw(column), self.field(column).dataType)

    def id(self, column: str) -> Column:
        return self.text(column)

    def is_array(self, column: str) -> bool:
        return isinstance(self.field(column).dataType, T.ArrayType)

    def texts(self, column: str, split: str | None = None) -> Column:
        """An array of the distinct values in a scalar, an array or a delimited string."""
        data_type = self.field(column).dataType
        if isinstance(data_type, T.ArrayType):
            values = F.transform(self.raw(column), lambda one: as_text(one, data_type.elementType))
        elif split:
            pieces = F.split(self.text(column), "\\Q" + split.replace("\\E", "\\E\\\\E\\Q") + "\\E")
            values = F.transform(pieces, lambda one: as_text(one, T.StringType()))
        else:
            values = F.array(self.text(column))
        return F.array_distinct(F.array_compact(values))

    def number_or_null(self, column: str) -> Column:
        """For a column in which numbers and labels mix."""
        if isinstance(self.field(column).dataType, T.BooleanType):
            return self.raw(column).cast("double")
        number = self.text(column).try_cast("double")
        return F.when(F.abs(number) < float("inf"), number)

    def number(self, column: str) -> Column:
        return self._checked(column, self.number_or_null(column), "a number")

    def time(self, column: str) -> Column:
        """Seconds since 1970. A time without a zone is read as UTC, whatever the session's zone."""
        data_type = self.field(column).dataType
        if isinstance(data_type, T.TimestampType):
            return F.unix_micros(self.raw(column)) / 1e6
        return self._checked(column, parse_time(self.text(column)), "a time")

    def _checked(self, column: str, parsed: Column, expected: str) -> Column:
        text = self.text(column)
        problem = refuse(
            f"{self.name}.{column} holds '",
            text,
            f"', which is not {expected}. Correct it, or list it in `null_values`.",
        )
        return F.coalesce(parsed, F.when(text.isNotNull(), problem))
