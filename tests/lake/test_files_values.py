"""Spellings of times, numbers and ids."""

from datetime import UTC, datetime

import pytest
from pyspark.sql import functions as F

from dataworth import StudyError
from dataworth.lake import spellings
from dataworth.lake.failures import errors_from_tasks
from dataworth.lake.table import Table
from dataworth.lake.times import parse_time
from dataworth.study.tables import Source


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def table_of(spark, values, data_type="string", **options):
    frame = spark.range(1).select(F.explode(F.lit(list(values))).alias("x"))
    return Table("t", frame.select(F.col("x").cast(data_type)), Source(query="-", **options))


def read(table, how):
    with errors_from_tasks():
        return [row[0] for row in table.frame.select(getattr(table, how)("x")).collect()]


EVENING, DAY = utc(2024, 1, 31, 18, 30), utc(2024, 1, 31)
TIMES = {
    None: {
        **dict.fromkeys(
            [
                *["2024-01-31T18:30:00", "2024-01-31 18:30", "2024-01-31T18:30:00.000Z"],
                *["2024-01-31 19:30:00+01:00", "2024-01-31T13:30-0500", "2024-01-31 18:30:00 UTC"],
                *["2024/01/31 18:30:00", "31.01.2024, 18:30", "31-01-2024 18:30"],
                *["1/31/2024 6:30:00 PM", "31 Jan 2024 18:30", "January 31st, 2024 6:30pm"],
                *["Wed Jan 31 18:30:00 +0000 2024", "Wed, 31 Jan 2024 18:30:00 GMT"],
                *["202401311830", "20240131183000", "20240131T183000Z", "1706725800"],
                *["1706725800.0", "1706725800000", "1706725800000000", "1706725800000000000"],
            ],
            EVENING,
        ),
        **dict.fromkeys(
            ["2024-01-31", "20240131", "31-JAN-2024", "Jan 31, 2024", "2024.1.31"], DAY
        ),
        "2024": utc(2024, 1, 1),
        "2024-02": utc(2024, 2, 1),
        "02/02/2024": utc(2024, 2, 2),
        "01.02.2024": utc(2024, 2, 1),
        "2024-01-31 12:05 AM": utc(2024, 1, 31, 0, 5),
        "2024-01-31 12:05 PM": utc(2024, 1, 31, 12, 5),
        # This hour does not exist in the session's zone.
        "2024-03-10 02:30:00.25": utc(2024, 3, 10, 2, 30) + 0.25,
        **dict.fromkeys(["01/02/2024", "31/01/24", "45322", "0", "18:30:00", "2024-02-30"]),
        **dict.fromkeys(["2024-01-31 18:30:00 EST", "2024-01-31 18:30 PM", "31 Foo 2024"]),
        **dict.fromkeys(["now", "2024-01-31 soon", "20241301", "1.70673E+12"]),
    },
    "day_first": {"01/02/2024": utc(2024, 2, 1), "31/01/24": DAY, "1/31/2024": None},
    "month_first": {"01/02/2024": utc(2024, 1, 2), "1/2/99": utc(1999, 1, 2), "2024-01-31": DAY},
    "seconds": {"0": 0, "2024": 2024, "-86400": -86400, "2024-01-31": DAY},
    "milliseconds": {"1500": 1.5},
    "spreadsheet": {"45322": DAY, "45322.7708333333": EVENING},
    "compact": {"2024013118": utc(2024, 1, 31, 18)},
}


@pytest.mark.parametrize("time_format", TIMES)
def test_times(spark, time_format):
    texts = table_of(spark, TIMES[time_format]).frame
    assert (
        dict(texts.select("x", parse_time(F.col("x"), time_format)).collect()) == TIMES[time_format]
    )


@pytest.mark.parametrize(
    ("value", "data_type", "seconds"),
    [
        ("2024-01-31", "date", DAY),
        ("2024-01-31 18:30:00", "timestamp_ntz", EVENING),
        ("2024-01-31 18:30:00Z", "timestamp", EVENING),
        ("20240131", "int", DAY),
        ("1706725800.5", "double", EVENING + 0.5),
    ],
)
def test_typed_times(spark, value, data_type, seconds):
    assert read(table_of(spark, [value], data_type), "time") == [seconds]


@pytest.mark.parametrize(
    ("decimal", "numbers"),
    [
        (None, {"1.234": 1.234, "-2": -2, "1e3": 1000, "5.": 5, "3d": None, "inf": None}),
        (".", {"1,234": 1234, "1,234,567.5": 1234567.5, "1.234": 1.234}),
        (",", {"1,234": 1.234, "1.234": 1234, "-1\u00a0234,5": -1234.5, "7": 7, "Yes": None}),
    ],
)
def test_numbers(spark, decimal, numbers):
    assert read(table_of(spark, numbers, decimal=decimal), "number_or_null") == [*numbers.values()]


@pytest.mark.parametrize(
    ("text", "decimal", "message"),
    [("4.5", ",", "decimal mark"), ("4,5", ".", "decimal mark"), ("12 kg", None, "not a number")],
)
def test_a_number_that_does_not_fit_is_refused(spark, text, decimal, message):
    with pytest.raises(StudyError, match=f"t.x holds '{text}'.*{message}"):
        read(table_of(spark, [text], decimal=decimal), "number")


def test_a_typed_number_ignores_the_decimal_mark(spark):
    assert read(table_of(spark, ["1.234"], "double", decimal=","), "number") == [1.234]


@pytest.mark.parametrize("data_type", ["string", "bigint", "double", "decimal(9,2)"])
def test_an_id_is_the_same_in_every_type(spark, data_type):
    written = ["7", " 7", "7.0"][: 2 if data_type == "bigint" else 3]
    assert set(read(table_of(spark, written, data_type), "id")) == {"7"}


def test_ids_that_differ_stay_apart(spark):
    ids = ["007", "7", "7.10", "7.1", "1e5", "v1.0", "9007199254740993"]
    assert read(table_of(spark, ids), "id") == ids
    with pytest.raises(StudyError, match="may have merged"):
        read(table_of(spark, ids[-1:], "double"), "id")


def test_a_column_settles_a_spelling_only_if_its_values_agree():
    assert spellings.decimal_shown(["1.234", "4,5"]) == ","
    assert spellings.decimal_shown(["1.234", "7"]) is None
    assert spellings.decimal_shown(["4.5", "4,5"]) is None
    assert spellings.time_format_shown(["13/01/2024", "01/13/2024"]) is None
    assert spellings.time_format_shown(["2024013118", "2024020109"]) == "compact"
    assert spellings.time_format_shown(["1706725800"]) is None
