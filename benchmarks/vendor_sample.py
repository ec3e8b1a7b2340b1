"""The estimate from a sample of 20% of the keys, beside the full set's measured value."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.lakes import CONF, save_world, small_data_session, small_tables
from dataworth import load_study
from dataworth.synthetic.concerts import World


def compare(spark, study, table, feature, samples):
    """`feature` builds the feature from the name of a table."""
    (role, key), *_ = ((k, v) for k, v in study["tables"][table].items() if k in ("user", "item"))

    def coverage_of(name, tables):
        changed = {
            "tables": study["tables"] | tables,
            "dimensions": {"x": {"features": [feature(name)]}},
        }
        found = small_tables(spark, study | changed)
        return found["coverage"].iloc[0], found["dimension_values"].iloc[0]

    full_coverage, full = coverage_of(table, {})
    for sample in range(samples):
        query = f"select * from {table} where pmod(xxhash64(string({key}), {sample}), 5) = 0"
        coverage, measured = coverage_of("sample", {"sample": {"query": query, role: key}})
        estimate = (
            coverage[["covered_value", "covered_value_low", "covered_value_high"]]
            * full_coverage["share"]
        )
        yield {
            "keys": role,
            "covered": coverage["share"],
            "sample": measured["value"],
            **dict(zip(["estimate", "low", "high"], estimate, strict=True)),
            "full": full["value"],
            "ratio": estimate.iloc[0] / full["value"],
        }


def category(column):
    return lambda table: {"kind": "category", "column": f"{table}.{column}"}


def same_region(table):
    return {"kind": "same", "columns": [f"{table}.region", "events.region"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2)
    samples, spark = parser.parse_args().samples, small_data_session()

    def show(name, *case):
        rows = pd.DataFrame(compare(spark, *case, samples))
        print(name, rows.round(2).to_string(index=False), sep="\n", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        synthetic = save_world(World(100_000), Path(folder))
        show("synthetic genre", synthetic, "events", category("genre"))
        show("synthetic region", synthetic, "users", same_region)
    douban = load_study(CONF / "douban.toml").model_dump(exclude_unset=True)
    show("douban author", douban, "authors", category("author"))
    show(
        "douban friends",
        douban,
        "friends",
        lambda table: {"kind": "friends", "column": f"{table}.friend"},
    )


if __name__ == "__main__":
    main()
