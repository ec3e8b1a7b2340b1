"""Each way of saving one table gives the clean file's rows, or a message that names the cause."""

import gzip
from datetime import UTC, datetime

import pytest

from dataworth import StudyError, load_study
from dataworth.interactions.log import interaction_columns
from dataworth.lake.failures import errors_from_tasks
from dataworth.lake.layout import layout_of
from dataworth.lake.sources import Sources
from dataworth.study.tables import Source

HEADER = "user,item,rating,time,city\n"
BODY = (
    "007,1,4.5,2024-01-31 18:30:00,São Paulo\n"
    "012,2,No,2024-02-01 09:05:00,Zürich\n"
    "013,3,Yes,2024-03-10 02:30:00,\n"
)
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";")
NAMES = {"columns": HEADER.strip().split(",")}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


ROWS = [
    ("007", "1", True, 4.5, utc(2024, 1, 31, 18, 30), "São Paulo"),
    ("012", "2", False, None, utc(2024, 2, 1, 9, 5), "Zürich"),
    ("013", "3", True, None, utc(2024, 3, 10, 2, 30), None),
]


def with_times(*times):
    rows = [line.split(",") for line in BODY.splitlines()]
    lines = (",".join([*row[:3], time, row[4]]) for row, time in zip(rows, times, strict=True))
    return HEADER + "\n".join(lines)


def sources_of(spark, source, options, tables=None):
    interactions = {"source": str(source), "user": "user", "item": "item", "rating": "rating"}
    rule = {"positive_at_least": 4, "positive_labels": ["Yes"], "negative_labels": ["No"]}
    study = {
        "name": "files",
        "interactions": interactions | rule | {"time": "time"} | options,
        "tables": tables or {},
        "dimensions": {"city": {"features": [{"kind": "category", "column": "interactions.city"}]}},
    }
    return Sources(spark, load_study(study))


def rows_of(spark, source, **options):
    sources = sources_of(spark, source, options)
    with errors_from_tasks():
        table = sources.table("interactions")
        found = table.frame.select(*interaction_columns(sources), table.text("city")).collect()
    return sorted(map(tuple, found))


def saved(folder, content, name="ratings.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


SAME = {
    "clean, with leading zeros": (CLEAN, {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "semicolons and decimal commas": (SEMICOLONS.replace("4.5", "4,5"), {}),
    "quoted decimal comma": (CLEAN.replace("4.5", '"4,5"'), {}),
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "empty rows": ("\n" + CLEAN.replace("\n012", "\n\n  \n,,,,\n012") + ",,,,\n\n", {}),
    "title": ("Ratings of 2024\n\n" + CLEAN, {}),
    "padded titles": ("Export;;;;\nMade on;31.12.2024;;;\n;;;;\n" + SEMICOLONS, {}),
    "files joined with cat": (CLEAN.replace("\n012", f"\n{HEADER}012"), {}),
    "case and spaces": (" User ,ITEM,Rating , time,City\n" + BODY.replace("Yes", '" yES "'), {}),
    "spaces in a quoted header": ('" user "," item\n",rating,time,city\n' + BODY, {}),
    "separator ends the rows": (HEADER + BODY.replace("\n", ",\n"), {}),
    "NA": (CLEAN.replace(":00,\n", ":00,NA\n"), {}),
    "question mark": (CLEAN.replace(":00,\n", ":00,?\n"), {}),
    "ids as floats": (CLEAN.replace(",1,", ",1.0,"), {}),
    "no-break spaces": (CLEAN.replace("o P", "o\u00a0P").replace("007", "007\u00a0"), {}),
    "latin-1": (CLEAN.encode("latin-1"), {"encoding": "latin-1"}),
    "Excel's Unicode text": (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "no header": ("\ufeff" + BODY, NAMES),
    "header that repeats the columns": (CLEAN, NAMES),
    "header renamed": ("u,i,r,t,c\n" + BODY, NAMES | {"skip_rows": 1}),
    "day first": (with_times("31/01/2024 18:30", "01/02/2024 09:05", "10/03/2024 02:30"), {}),
    "month first": (with_times("1/31/2024 6:30 PM", "2/1/2024 9:05 AM", "3/10/2024 2:30 AM"), {}),
    "epoch seconds": (with_times(*(f"{row[4]:.0f}" for row in ROWS)), {}),
    "epoch milliseconds": (with_times(*(f"{row[4]:.0f}000" for row in ROWS)), {}),
}
# Enough to pass what the driver looks at, so that only Spark can find the fault.
LONG = CLEAN + f"9,9,1,2024-01-01,{'x' * 5000}\n" * 120
REFUSED = {
    "latin-1": (LONG.encode() + BODY.encode("latin-1"), {}, "S\ufffdo Paulo.*`encoding`"),
    "utf-16": (CLEAN.encode("utf-16"), {}, 'encoding = "utf-16"'),
    "multi-byte encoding": (HEADER, {"encoding": "shift_jis"}, "Save it as UTF-8"),
    "workbook": (b"PK\x03\x04\x14\x00\x06\x00", {}, "Excel workbook"),
    "json": ('{"user": 1, "item": 2}\n', {}, "is JSON"),
    "only blank lines": ("\n\n", {}, "has no rows"),
    "short row": (LONG + "5,6,3\n", {}, "5 columns.*'5,6,3"),
    "long row": (CLEAN + "5,6,3,2024-01-01,Washington, D.C.\n", {}, "5 columns.*Washington"),
    "quote open to the end": (CLEAN.replace("São", '"São'), {}, "São Paulo' seems to swallow"),
    "quote open to an inch mark": (
        CLEAN.replace("007", '"007').replace("012", '12"'),
        {},
        "swallow",
    ),
    "quote open to the next": (
        CLEAN.replace("São", '"São').replace("Zürich", '"Zürich"'),
        {},
        r"ratings.csv has a quoted cell.*line 3\..*quotes = ",
    ),
    "quote open for megabytes": (LONG.replace("São", '"São') + LONG * 2, {}, "has a quoted cell"),
    "no header": (BODY, {}, "no column 'user'.*`columns`"),
    "header and columns": ("u,i,r,t,c\n" + BODY, NAMES, "looks like a header.*`skip_rows`"),
    "columns out of order": (CLEAN.replace("user,item", "item,user"), NAMES, "like a header"),
    "too many columns": (BODY, {"columns": [*NAMES["columns"], "x"]}, "6 columns.*`columns`"),
    "two columns of a name": (CLEAN.replace("city", "USER"), {}, "more than one column 'user'"),
    "day or month": (with_times(*["01/02/2024"] * 3), {}, "'01/02/2024'.*`time_format`"),
    "1,234": (CLEAN.replace("4.5", '"1,234"'), {}, "'1,234'.*`decimal"),
    "1.234": (SEMICOLONS.replace("4.5", "1.234"), {}, r"'1\.234'.*`decimal"),
    "Namibia": (HEADER + "1,1,4,2024,DE\n1,2,4,2024,NA\n", {}, "'NA' among.*`null_values"),
    "id rounded by Excel": (CLEAN.replace("007", "1.23457E+11"), {}, "may have merged"),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_clean_rows(spark, tmp_path, form):
    content, options = SAME[form]
    assert rows_of(spark, saved(tmp_path, content), **options) == ROWS


@pytest.mark.parametrize("form", REFUSED)
def test_names_the_cause(spark, tmp_path, form):
    content, options, message = REFUSED[form]
    with pytest.raises(StudyError, match=message):
        rows_of(spark, saved(tmp_path, content), **options)


@pytest.mark.parametrize(
    ("written", "options", "meant"),
    [
        ('"Main St\nParis, ""Rive Gauche"""', {}, 'Main St\nParis, "Rive Gauche"'),
        ('"Fine\nFast, cheap, hot, fresh, good"', {}, "Fine\nFast, cheap, hot, fresh, good"),
        ('"a\n1,2,3,4,5\n"', {"quotes": "doubled"}, "a\n1,2,3,4,5\n"),
        ('"a \\"b\\", c"', {"quotes": "backslash"}, 'a "b", c'),
        ('"Weird Al', {"quotes": "plain"}, '"Weird Al'),
        ("NA", {"null_values": []}, "NA"),
        ("Škoda €", {"encoding": "windows-1252"}, "Škoda €"),
        ("a\ufffd", {"encoding": "utf-8"}, "a\ufffd"),
    ],
)
def test_a_cell_comes_back_as_meant(spark, tmp_path, written, options, meant):
    content = f"{HEADER}1,1,4,2024,{written}\n2,2,4,2024,DE\n"
    path = saved(tmp_path, content.encode(options.get("encoding", "utf-8")))
    assert [row[-1] for row in rows_of(spark, path, **options)] == [meant, "DE"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_long_quoted_texts_do_not_hide_the_separator(separator):
    review = "Good | bad; it's, well\n" * 70
    head = f"item{separator}review\n" + f'1{separator}"{review}"\n' * 3
    layout = layout_of(head.encode(), True, Source(source="/reviews.csv"), "reviews")
    assert (layout.names, layout.rows) == (["item", "review"], [["1", review.strip()]] * 3)


def test_quotes_are_text_between_double_colons(spark, tmp_path):
    path = saved(tmp_path, BODY.replace(",", "::").replace("São", '"São'))
    rows = rows_of(spark, path, separator="::", **NAMES)
    assert rows == [(*ROWS[0][:-1], '"São Paulo'), *ROWS[1:]]


def test_bad_bytes_in_an_unused_column_do_no_harm(spark, tmp_path):
    content = CLEAN.encode().replace(b"\n", b",caf\xe9\n")
    assert rows_of(spark, saved(tmp_path, content)) == ROWS


def test_a_folder_is_one_table_and_its_headers_must_agree(spark, tmp_path):
    folder, (first, *rest) = tmp_path / "export [2]", BODY.splitlines(keepends=True)
    saved(folder, gzip.compress(f"January\n{HEADER}{first}".encode()), "a.csv.gz")
    saved(folder, "Later\n" + HEADER.upper() + "".join(rest), "more/b.csv")
    assert rows_of(spark, folder) == ROWS
    saved(folder, CLEAN.replace("user,item", "item,user"), "c.csv")
    with pytest.raises(StudyError, match=r"c\.csv has \['item', 'user'"):
        rows_of(spark, folder)


def test_partition_folders_give_a_column(spark, tmp_path):
    saved(tmp_path, "user,item,rating,time\n1,2,4,2024-01-01\n", "city=Rome/part.csv")
    assert rows_of(spark, tmp_path) == [("1", "2", True, 4, utc(2024, 1, 1), "Rome")]


def test_a_query_keeps_a_column_s_spelling_and_never_sees_the_header(spark, tmp_path):
    prices = saved(tmp_path, "Prices\nitem;price\n1;1.234\n2;0,5\n", "prices.csv")
    tables = {
        "prices": {"source": str(prices)},
        "first": {"query": "select * from prices where cast(item as int) = 1", "item": "item"},
    }
    table = sources_of(spark, prices, {}, tables).table("first")
    assert table.frame.select(table.number("price")).collect() == [(1234,)]
