"""A small run of `benchmarks.calibration`."""

import pandas as pd

from benchmarks.calibration import one_lake, summarise
from dataworth.synthetic.concerts import World


def test_planted_sources_are_bought_and_worthless_ones_are_not(spark):
    lakes = pd.concat(
        [one_lake(spark, World(10_000, seed)) for seed in range(3)], ignore_index=True
    )
    summary = summarise(lakes)
    assert summary["bought"].to_dict() == dict.fromkeys(summary.index, 0) | {"planted": 1}
    assert summary["covered"].mean() >= 0.9
