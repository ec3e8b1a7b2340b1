"""`dataworth init`, as the command line runs it."""

import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake

import dataworth
from dataworth.cli import main

ROWS, USERS, ITEMS = 900, 60, 40


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    user, item = random.integers(USERS, size=ROWS), random.integers(ITEMS, size=ROWS)
    stars, users, items = random.integers(1, 6, ROWS), np.arange(USERS), np.arange(ITEMS)
    log = {
        "review_id": range(ROWS),
        "placeID": item,
        "userID": user,
        "food_rating": stars,
        "rating": stars,
        "date": pd.to_datetime(random.integers(19_000, 19_400, ROWS), unit="D"),
        "minutes": random.integers(200, size=ROWS),
        "mood": np.where(stars > 3, "glad", "sad"),
        "district": [f"d{one}" for one in np.where(random.random(ROWS) < 0.95, item % 5, 9)],
        "company": random.choice(["alone", "family"], ROWS),
    }
    places = {
        "placeID": items,
        "name": [f"Place {one}" for one in items],
        "fax": "?",
        "avg_stars": random.random(ITEMS),
        "country": np.where(items % 2, "NA", np.where(items % 4, "ZA", "DE")),
        'Küche "x".y\\\n]': [f"c{one % 4}|c{one % 3}" for one in items],
        "lat": random.random(ITEMS),
        "lon": random.random(ITEMS),
    }
    people = {
        "id": users,
        "followers": users // 2 + 5,
        "latitude": random.random(USERS),
        "longitude": random.random(USERS),
    }
    pd.DataFrame(log).to_csv("visits.csv", index=False, date_format="%d/%m/%Y")
    pd.DataFrame(places).to_csv("places.csv", index=False, sep=";", decimal=",")
    pd.DataFrame(people).to_parquet("users.parquet")
    friends = {"user_id": user, "friend_id": np.roll(user, 1)}
    pd.DataFrame(friends).to_csv("friends.tsv.gz", index=False, sep="\t")
    pd.DataFrame({"userID": user, "placeID": item, "tag": item % 7}).to_csv("tags.csv", index=False)
    pd.DataFrame({"tagID": items, "colour": items % 3}).to_csv("tag_names.csv", index=False)
    return tmp_path


def init(*arguments, code=0):
    with pytest.raises(SystemExit) as stopped:
        main(["init", *arguments])
    assert stopped.value.code == code


def written(path="study.toml"):
    with open(path, "rb") as file:
        return tomllib.load(file)


def features(study):
    return {
        (one["kind"], *one.get("columns", [one.get("column")]))
        for dimension in study["dimensions"].values()
        for one in dimension["features"]
    }


def test_check_accepts_the_starter_which_has_no_leak(spark, folder):
    init("visits.csv", *sorted(path.name for path in folder.iterdir()), "--study", "new/a.toml")
    study = written("new/a.toml")
    assert study["interactions"] == {
        "source": "../visits.csv",
        "user": "userID",
        "item": "placeID",
        "time": "date",
        "rating": "rating",
        "positive_at_least": 4,
    }
    assert list(study["tables"]) == ["friends", "places", "users"]
    assert features(study) == {
        ("category", "interactions.company"),
        ("friends", "friends.friend_id"),
        ("category", 'places.Küche "x".y\\\n]'),
        *(("number", f"places.{name}") for name in ("lat", "lon")),
        *(("number", f"users.{name}") for name in ("followers", "latitude", "longitude")),
        ("distance", "users.latitude", "users.longitude", "places.lat", "places.lon"),
    }
    comments = (folder / "new/a.toml").read_text()
    assert "# [tables.tags]" in comments and "country (NA may be a value" in comments
    summary = dataworth.check(spark, folder / "new/a.toml")
    assert (summary["rows_read"], summary["users"], summary["items"]) == (ROWS, USERS, ITEMS)


def test_dimensions_past_five_are_comments(folder):
    for number in range(6):
        pd.DataFrame({"placeID": range(ITEMS), "kind": [*"ab"] * 20}).to_csv(f"{number}.csv")
    init("visits.csv", *(f"{number}.csv" for number in range(6)))
    assert list(dataworth.load_study("study.toml").dimensions) == [
        "context",
        *(f"table_{number}" for number in range(4)),
    ]
    assert "# [dimensions.table_5]" in (folder / "study.toml").read_text()


def test_files_without_a_header(folder):
    log = [f"{n % 9}::{n % 20:03}::{n % 11}::{1_365_000_000 + n}\n" for n in range(99)]
    (folder / "r.dat").write_text("".join(log))
    (folder / "m.dat").write_text("".join(f'{n:03}::"{n}::a|g{n % 3}\n' for n in range(20)))
    init("r.dat", "m.dat", "--separator", "::")
    study = dataworth.load_study("study.toml")
    log = study.interactions
    assert [log.user, log.item, log.rating, log.time] == log.columns
    assert (log.positive_at_least, study.tables["m"].item) == (8, "column_1")
    assert [(one.column, one.split) for _, one in study.features] == [("m.column_3", "|")]


def test_a_delta_table_is_seen_as_it_is_now(folder):
    write_deltalake("kinds", pd.DataFrame({"placeID": range(ITEMS), "a": [*"xy"] * 20, "b": "z"}))
    now = pd.DataFrame({"placeID": range(ITEMS), "a": "x", "b": [["x"], ["x", "y"]] * 20})
    write_deltalake("kinds", now, mode="overwrite", schema_mode="overwrite")
    init("visits.csv", "kinds")
    assert written()["dimensions"]["kinds"]["features"] == [
        {"kind": "category", "column": "kinds.b"}
    ]


def test_given_keys_and_rating_labels(folder):
    log = pd.read_csv("visits.csv").rename(columns={"userID": "who", "placeID": "what"})
    log["rating"] = np.where(log["rating"] > 3, "Yes", "No")
    log.to_csv("visits.csv", index=False)
    init("visits.csv", "--user", "WHO", "--item", "what")
    found = dataworth.load_study("study.toml").interactions
    assert (found.user, found.item) == ("who", "what")
    assert (found.positive_labels, found.negative_labels) == (["Yes"], ["No"])


def test_totals_and_faults_do_not_shape_the_rating_rule(folder):
    with open("visits.csv", "a") as file:
        file.write("Total,,,2700,2700,,,,,\n900,1,1,3,#DIV/0!,31/01/2022,5,sad,d1,alone\n")
    init("visits.csv")
    found = dataworth.load_study("study.toml").interactions
    assert (found.positive_at_least, found.positive_labels, found.negative_labels) == (4, [], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("visits.csv --study places.csv", "places.csv exists"),
        ("gone.csv", "Cannot read gone.csv"),
        ("visits.csv --user who", "has no column 'who'"),
        ("visits.csv --encoding klingon", "is no encoding"),
        ("visits.csv --separator ::", "has one column"),
        ("friends.tsv.gz tag_names.csv", "No column could be a feature"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(folder, capsys, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    init(*arguments.split(), code=2)
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_init_loads_neither_spark_nor_numba():
    modules = "import sys, dataworth.cli, dataworth.starter.writing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", modules], capture_output=True, text=True).stdout
    assert "clevercsv" in loaded.split() and not {"pyspark", "numba"} & set(loaded.split())
