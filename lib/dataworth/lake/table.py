"""An input table, and its columns read as ids, text, numbers or times."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dataworth.errors import StudyError
from dataworth.lake.failures import refuse
from dataworth.lake.numbers import finite, parse_number
from dataworth.lake.times import parse_time
from dataworth.study.tables import Source, folded

# From here on a floating-point type has gaps between whole numbers.
_EXACT_UNTIL = {T.FloatType(): 2**24, T.DoubleType(): 2**53}
_TIME_ADVICE = (
    "is not a time, or could be several. Correct it, list it in `null_values`, or set the "
    "table's `time_format` to day_first, month_first, seconds, milliseconds or spreadsheet."
)


def as_text(value: Column, data_type: T.DataType) -> Column:
    """Trimmed text, or null for none. A whole number has no decimals, whatever its type."""
    text = value.cast("string")
    if isinstance(data_type, T.BinaryType):
        return F.hex(value)
    if isinstance(data_type, T.FractionalType):
        whole = value.try_cast("decimal(38,0)")
        return F.when(whole == value, whole.cast("string")).when(~F.isnan(value), text)
    if isinstance(data_type, T.StringType):
        return F.nullif(F.trim(text), F.lit(""))
    return text


def as_key(value: Column, data_type: T.DataType) -> Column:
    """One spelling for an id or a category: 7, 7.0, "7.0" and " 7" are all "7"."""
    text = as_text(value, data_type)
    if not isinstance(data_type, T.StringType):
        return text
    # pandas writes a column of whole numbers this way once one of them is missing.
    whole = F.regexp_replace(F.trim(value), r"^(-?\d+)[.,]0$", "$1")
    return F.when(value.contains(".0") | value.contains(",0"), whole).otherwise(text)


@dataclass(frozen=True)
class Table:
    """The columns returned belong to `frame`. A bad value stops the job when it is read."""

    name: str
    frame: DataFrame
    spec: Source

    def field(self, column: str) -> T.StructField:
        fields = self.frame.schema.fields
        matches = [field for field in fields if folded([field.name]) == folded([column])]
        if len(matches) == 1:
            return matches[0]
        cause = "more than one column" if matches else "no column"
        problem = f"Table {self.name} has {cause} {column!r}; it has {self.frame.columns}."
        if not matches and self.spec.source and "separator" in fields[0].metadata:
            problem += (
                " If those are not its columns, set `separator`, `skip_rows` or, for a file "
                "without a header, `columns`."
            )
        raise StudyError(problem)

    def raw(self, column: str) -> Column:
        return F.col("`" + self.field(column).name.replace("`", "``") + "`")

    def text(self, column: str) -> Column:
        return as_text(self.raw(column), self.field(column).dataType)

    def id(self, column: str) -> Column:
        raw, data_type = self.raw(column), self.field(column).dataType
        if isinstance(data_type, T.StringType):
            rounded = raw.contains("+") & raw.rlike(r"^\d([.,]\d+)?[eE]\+\d+$")
        elif isinstance(data_type, T.FloatType | T.DoubleType):
            rounded = ~F.isnan(raw) & (F.abs(raw) >= _EXACT_UNTIL[data_type])
        else:
            return as_key(raw, data_type)
        problem = self._refuse(
            column,
            "was rounded as a floating-point number, so different ids may have merged. Export "
            "the column as text.",
        )
        return F.when(rounded, problem).otherwise(as_key(raw, data_type))

    def is_array(self, column: str) -> bool:
        return isinstance(self.field(column).dataType, T.ArrayType)

    def texts(self, column: str, split: str | None = None) -> Column:
        """An array of the distinct values in a scalar, an array or a delimited string."""
        data_type = self.field(column).dataType
        if isinstance(data_type, T.ArrayType):
            values = F.transform(self.raw(column), lambda one: as_key(one, data_type.elementType))
        elif split:
            pieces = F.split(self.text(column), "\\Q" + split.replace("\\E", "\\E\\\\E\\Q") + "\\E")
            values = F.transform(pieces, lambda one: as_key(one, T.StringType()))
        else:
            values = F.array(as_key(self.raw(column), data_type))
        return F.array_distinct(F.array_compact(values))

    def number_or_null(self, column: str) -> Column:
        """For a column in which numbers and labels mix."""
        data_type = self.field(column).dataType
        if isinstance(data_type, T.BooleanType | T.IntegralType | T.DoubleType):
            return finite(self.raw(column).cast("double"))
        decimal = self._spelling(column, "decimal") if isinstance(data_type, T.StringType) else None
        return parse_number(self.text(column), decimal, f"{self.name}.{column}")

    def number(self, column: str) -> Column:
        advice = "is not a number. Correct it, or list it in `null_values`."
        return self._checked(column, self.number_or_null(column), advice)

    def time(self, column: str) -> Column:
        """Seconds since 1970. A time without a zone is read as UTC, whatever the session's zone."""
        data_type = self.field(column).dataType
        if isinstance(data_type, T.TimestampType):
            return F.unix_micros(self.raw(column)) / 1e6
        if isinstance(data_type, T.DateType):
            return F.unix_date(self.raw(column)).cast("double") * 86400
        seconds = parse_time(self.text(column), self._spelling(column, "time_format"))
        return self._checked(column, seconds, _TIME_ADVICE)

    def _spelling(self, column: str, option: str) -> str | None:
        """What the study says or, for a column of a text file, what its first rows show."""
        return getattr(self.spec, option) or self.field(column).metadata.get(option)

    def _checked(self, column: str, parsed: Column, fault: str) -> Column:
        problem = self._refuse(column, fault)
        return F.coalesce(parsed, F.when(self.text(column).isNotNull(), problem))

    def _refuse(self, column: str, fault: str) -> Column:
        return refuse(f"{self.name}.{column} holds '", self.text(column), f"', which {fault}")
