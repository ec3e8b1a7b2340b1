import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataworth import StudyError, load_study
from dataworth.errors import redact

CONF = Path(__file__).parents[2] / "conf"
DEMO = CONF / "demo.toml"


def problems(*overrides):
    with pytest.raises(StudyError) as caught:
        load_study(DEMO, overrides)
    return str(caught.value)


@pytest.mark.parametrize("path", sorted(CONF.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_studies_load(path):
    assert load_study(path).dimensions


def test_relative_paths_start_at_the_file_and_other_locations_stay():
    assert load_study(DEMO).interactions.source == f"file:{CONF}/lake/ratings"
    for location in ("s3a://bucket/out", "catalog:db", "/mnt/out", "dbfs:/out"):
        assert load_study(DEMO, [f"output={location}"]).output == location


def test_a_loaded_study_can_be_overridden_again():
    study = load_study(load_study(DEMO, ["seed=3"]), ["economics.base_rate=0.2"])
    assert study == load_study(DEMO, ["seed=3", "economics.base_rate=0.2"])


def test_the_paper_preset_fills_in_only_what_is_not_given():
    study = load_study(DEMO, ["model.preset=paper", "model.factors=8"])
    assert (study.model.factors, study.model.learning_rate, study.model.l2) == (8, 0.015, 0.004)
    assert (study.split, study.evaluation.threshold) == ("random", 0.5)


def test_dated_facts_about_items_make_the_split_one_date():
    assert load_study(DEMO).split == "latest"
    assert load_study(DEMO, ["tables.events.known_at=date"]).split == "date"


def test_all_errors_come_at_once():
    text = problems(
        "sed=1", "model.factors=0", "economics.base_rate=5", "economics.false_positive_cost=-1"
    )
    assert "sed: unknown key; did you mean `seed`?" in text
    for key in ("model.factors", "economics.base_rate", "economics.false_positive_cost"):
        assert f"{key}: " in text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ('dimensions.all.features=[{kind="number",column="users.x"}]', "result tables reserve"),
        ('dimensions.x.features=[{kind="number",column="nowhere.x"}]', "add [tables.nowhere]"),
        ('dimensions.x.features=[{kind="number",column="interactions.Rating"}]', "rating itself"),
        (
            'dimensions.x.features=[{kind="friends",column="events.x"}]',
            "give [tables.events] `user`",
        ),
        ('dimensions.x.features=[{kind="colour",column="events.x"}]', "'category', 'text'"),
        ('dimensions.x.features=[{kind="number",column="x"}]', '"table.column"'),
        (
            'dimensions.x.features=[{kind="time",column="events.d",part="weekday",keep=["Fri"]}]',
            "'fri'",
        ),
        ("economics={}", "dimensions.content.cost needs `volume`"),
        ("economics={volume=5}", "`volume` needs `base_rate`"),
        ("evaluation.decide_by=ranking", "evaluation.decide_by"),
        ('interactions.negative_labels=["yes "]', "in both"),
        ("tables.events.query=select 1", "either `source` or `query`"),
        ("name.x=1", "is not inside a section"),
        ("nonsense", "write key=value"),
    ],
)
def test_a_mistake_is_named(override, message):
    assert message in problems(override)


def test_too_many_dimensions_are_refused():
    features = 'features=[{kind="number",column="users.x"}]'
    assert "at most 30" in problems(*(f"dimensions.d{n}.{features}" for n in range(27)))


def places(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


RAW = tomllib.loads(DEMO.read_text())
scalars = st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.dates()
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


def loads_or_explains(*arguments):
    try:
        assert load_study(*arguments).dimensions
    except StudyError as error:
        assert error.problems and all(len(problem) > 15 for problem in error.problems)
        assert "function-after" not in str(error)


@settings(max_examples=400)
@given(st.sampled_from(list(places(RAW))), st.none() | values)
def test_any_changed_or_missing_value_loads_or_gets_a_clear_error(place, value):
    raw = parent = tomllib.loads(DEMO.read_text())
    for key in place[:-1]:
        parent = parent[key]
    if value is None:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    loads_or_explains(raw)


@settings(max_examples=200)
@given(
    st.integers(0, len(DEMO.read_bytes())),
    st.integers(0, 20),
    st.binary(max_size=6),
    st.lists(st.text(max_size=12), max_size=1),
)
def test_any_damaged_file_or_override_loads_or_gets_a_clear_error(
    tmp_path_factory, start, cut, junk, overrides
):
    path, content = tmp_path_factory.getbasetemp() / "damaged.toml", DEMO.read_bytes()
    path.write_bytes(content[:start] + junk + content[start + cut :])
    loads_or_explains(path, overrides)


@pytest.mark.parametrize(
    "text",
    [
        "s3a://AKIA:hunter2@bucket/x",
        "s3a://AKIA:hun/ter2@bucket/x",
        "https://host/x?sv=1&sig=hunter2",
        "jdbc:postgresql://host/db;password=hunter2;ssl=true",
        "spark.hadoop.fs.s3a.secret.key=hunter2",
        "select * from f(token = 'hunter2 x')",
    ],
)
def test_credentials_are_hidden(text):
    assert "ter2" not in redact(text) and "***" in redact(text)


def test_plain_locations_are_not_hidden():
    for text in ("abfss://box@account.dfs.core.windows.net/x", "hdfs://host:8020/a@b/c"):
        assert redact(text) == text


@pytest.mark.parametrize(
    ("arguments", "code", "expected"),
    [(["--help"], 0, "price"), (["value", str(DEMO), "--set", "sed=1"], 2, "unknown key")],
)
def test_help_and_study_errors_need_neither_spark_nor_numba(arguments, code, expected):
    command = [sys.executable, "-X", "importtime", "-m", "dataworth", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code and expected in done.stdout + done.stderr
    assert "pyspark" not in done.stderr and "numba" not in done.stderr


def test_a_missing_java_gets_one_clear_line():
    command = [sys.executable, "-m", "dataworth", "value", str(DEMO)]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/nowhere"})
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and "Java 17" in done.stderr
