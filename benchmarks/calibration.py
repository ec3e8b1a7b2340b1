"""Over many synthetic lakes: how often a worthless source is bought, and an interval is right.

Nothing has a cost, so any interval above zero is a purchase: the hardest case.
"""

import argparse
import tempfile
from functools import cached_property
from pathlib import Path

import pandas as pd

from benchmarks.lakes import save_world, small_data_session, small_tables
from dataworth.synthetic.concerts import World

DIMENSIONS = {
    "planted": {"kind": "category", "column": "events.genre"},
    "noise": {"kind": "category", "column": "events.noise"},
    "random context": {"kind": "category", "column": "interactions.device"},
    "attribute on the row": {"kind": "category", "column": "interactions.ticket_code"},
}


class OneCatalogue(World):
    """Other users in every lake, but the same events, so that the true value stays put."""

    @cached_property
    def _events(self):
        return World(self.interactions)._events


def one_lake(spark, world, dimensions=DIMENSIONS):
    with tempfile.TemporaryDirectory() as folder:
        study = save_world(world, Path(folder))
        study["dimensions"] = {name: {"features": [DIMENSIONS[name]]} for name in dimensions}
        tables = small_tables(spark, study)
    values = tables["dimension_values"].query("method == 'add_one'")
    return values.merge(tables["decisions"][["dimension", "verdict"]])


def summarise(rows):
    mean = rows.groupby("dimension")["value"].transform("mean")
    rows = rows.assign(
        bought=rows["verdict"] == "buy",
        covered=mean.between(rows["value_low"], rows["value_high"]),
        half_width=(rows["value_high"] - rows["value_low"]) / 2,
    )
    return rows.groupby("dimension", sort=False).agg(
        lakes=("value", "size"),
        mean=("value", "mean"),
        spread=("value", "std"),
        half_width=("half_width", "mean"),
        bought=("bought", "mean"),
        covered=("covered", "mean"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lakes", type=int, default=100)
    parser.add_argument("--interactions", type=int, default=10_000)
    parser.add_argument("--one-catalogue", action="store_true", help="the planted source only")
    options, spark, rows = parser.parse_args(), small_data_session(), []
    for seed in range(options.lakes):
        if options.one_catalogue:
            rows.append(one_lake(spark, OneCatalogue(options.interactions, seed), ["planted"]))
        else:
            rows.append(one_lake(spark, World(options.interactions, seed)))
        if len(rows) % 10 == 0 or len(rows) == options.lakes:
            print(summarise(pd.concat(rows, ignore_index=True)).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
