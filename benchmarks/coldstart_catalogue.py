"""`coldstart` and `recommend` on a large synthetic catalogue, with their peak memory.

python benchmarks/coldstart_catalogue.py FOLDER [--items 200000] [--features 190000]

Linux only: it samples the proportional set size of this process, the JVM and the Python workers.
"""

import argparse
import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import dataworth
from dataworth.lake.coldstart_tables import COLDSTART_SCORES
from dataworth.lake.schema import RUNS
from dataworth.lake.session import get_session
from dataworth.progress import log_to_stderr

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


def tree_bytes(pid: int) -> int:
    total = 0
    with suppress(OSError, StopIteration):  # Processes and threads end while they are read.
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total = 1024 * next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                total += sum(tree_bytes(int(child)) for child in listing.read_text().split())
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--features", type=int, default=190_000)
    parser.add_argument("--interactions", type=int, default=2_000_000)
    arguments = parser.parse_args()
    study = write_lake(**vars(arguments))
    samples: list[int] = []

    def watch() -> None:
        while True:
            samples.append(tree_bytes(os.getpid()))
            time.sleep(0.5)

    threading.Thread(target=watch, daemon=True).start()
    log_to_stderr()
    spark = get_session()
    for job in (dataworth.coldstart, dataworth.recommend):
        first, started = len(samples), time.monotonic()
        result = job(spark, study)
        seconds, peak = time.monotonic() - started, max(samples[first:]) / 1e9
        print(f"{job.__name__}: {seconds:.0f} s, peak {peak:.1f} GB")
        summary = json.loads(result.results.read_small(RUNS, result.run_id)["summary"][0])
        print({key: value for key, value in summary.items() if isinstance(value, int)})
        scores = result.results.read_small(COLDSTART_SCORES, result.run_id).query("k == 10")
        if len(scores):
            print(scores[["model", "ndcg", "chosen"]].to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
