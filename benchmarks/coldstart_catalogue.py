"""`coldstart` and `recommend` on a large synthetic catalogue, with their peak memory.

python -m benchmarks.coldstart_catalogue FOLDER [--items 200000] [--features 190000]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.lakes import latest
from benchmarks.watching import DATAWORTH, watch

TOPICS, NEW_ITEMS, PER_USER = 2000, 5000, 40
STUDY = """
name = "catalogue (synthetic)"
interactions = { source = "likes.parquet", user = "user", item = "item" }
tables.tags = { source = "tags.parquet", item = "item" }
dimensions.tags.features = [{ kind = "category", column = "tags.tag" }]
"""


def write_lake(folder: Path, items: int, features: int, interactions: int) -> Path:
    """Item i has topic i % TOPICS. Every tag is dealt six times, so nearly all pass the filter."""
    rng = np.random.default_rng(0)

    def of_topics(topics: np.ndarray, count: int, skew: float) -> np.ndarray:
        """Numbers below `count` with these topics; a higher skew favours the low ones."""
        return (rng.random(len(topics)) ** skew * (count // TOPICS)).astype(int) * TOPICS + topics

    spread = np.repeat(np.arange(features), 6)
    described = np.repeat(np.arange(items + NEW_ITEMS), 5)
    tags = {
        "item": [of_topics(spread % TOPICS, items, 1), described, described],
        "tag": [
            spread,
            of_topics(described % TOPICS, features, 3),
            (features ** rng.random(len(described))).astype(int),
        ],
    }
    users = (rng.random(interactions) ** 1.5 * (interactions // PER_USER)).astype(int)
    tastes = rng.integers(TOPICS, size=(interactions // PER_USER, 4))
    liked = of_topics(tastes[users, rng.integers(4, size=interactions)], items, 2)
    liked[:items] = rng.permutation(items)
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({k: np.concatenate(v) for k, v in tags.items()}).to_parquet(
        folder / "tags.parquet"
    )
    pd.DataFrame({"user": users, "item": liked}).to_parquet(folder / "likes.parquet")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--features", type=int, default=190_000)
    parser.add_argument("--interactions", type=int, default=2_000_000)
    study = write_lake(**vars(parser.parse_args())).resolve()
    for job in ("coldstart", "recommend"):
        usage = watch(*DATAWORTH, job, study)
        print(f"{job}: {usage.seconds:.0f} s, peak {usage.peak_gb['all']:.1f} GB")
        print(latest(study, "runs")["summary"][0], flush=True)
        if job == "coldstart":
            print(latest(study, "coldstart_scores").query("k == 10")[["model", "ndcg", "chosen"]])


if __name__ == "__main__":
    main()
