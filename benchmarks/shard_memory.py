"""The peak memory of the task that builds a shard of the demo's study, the largest of any task."""

import argparse
import re
import tempfile
from pathlib import Path

import psutil
from pyspark.sql import functions as F

from dataworth import load_study
from dataworth.lake.results import Results
from dataworth.lake.runs import Run
from dataworth.lake.session import local_session
from dataworth.synthetic.concerts import World
from dataworth.synthetic.lake import write_lake
from dataworth.valuation.preparing import prepare

DEMO = Path(__file__).parents[1] / "conf" / "demo.toml"


def peak_worker_bytes():
    workers = [one for one in psutil.Process().children(recursive=True) if "python" in one.name()]
    statuses = (Path(f"/proc/{worker.pid}/status").read_text() for worker in workers)
    return max(1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interactions", type=int)
    interactions, spark = parser.parse_args().interactions, local_session()
    with tempfile.TemporaryDirectory() as folder:
        write_lake(spark, f"{folder}/lake", World(interactions))
        Path(folder, "study.toml").write_text(DEMO.read_text())
        study = load_study(Path(folder, "study.toml"), ["model.shards=1"])
        prepared = prepare(Run(Results(spark, study.output), study, "benchmark", ""))
        stored = prepared.shards.named("shard").agg(F.sum(F.length("data"))).collect()[0][0]
        print(
            f"{prepared.log.counts['interactions']:,} interactions: the worker peaked at "
            f"{peak_worker_bytes() / 1e9:.2f} GB, and the shard takes {stored / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
