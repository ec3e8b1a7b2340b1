"""Time and memory of the jobs as a synthetic lake grows, is cut into shards, or is skewed."""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.lakes import concerts_lake, latest, unrecorded_run
from benchmarks.watching import DATAWORTH, ROOT, show, watch
from dataworth.lake.session import local_session
from dataworth.synthetic.concerts import World
from dataworth.valuation.preparing import prepare

JOBS = "value", "coldstart", "recommend"
HEAVY_USER = 100_000


@dataclass(frozen=True)
class SkewedWorld(World):
    """User 0 has been to HEAVY_USER events, and everybody to one event."""

    def ratings(self, block):
        ratings, events = super().ratings(block), self.events()["event_id"]
        everybody = ratings.drop_duplicates("user_id").assign(event_id=events[len(events) // 2])
        heavy = ratings.sample(HEAVY_USER * (block == 0), replace=True, random_state=0)
        heavy = heavy.assign(user_id=0, event_id=events[: len(heavy)].to_numpy())
        return pd.concat([ratings, everybody.assign(rating="Yes"), heavy])


def run(job, study, *settings):
    with tempfile.NamedTemporaryFile() as clock:
        usage = watch(
            *DATAWORTH,
            job,
            study,
            *(f"--set={setting}" for setting in settings),
            PYSPARK_SUBMIT_ARGS="--conf spark.python.daemon.module=benchmarks.kernel_clock "
            "pyspark-shell",
            PYTHONPATH=ROOT,
            KERNEL_CLOCK=clock.name,
        )
        in_kernels = sum(map(float, Path(clock.name).read_text().split()))
    summary = json.loads(latest(study, "runs")["summary"][0])
    row = {"job": job} | {name: summary.get(name) for name in ("interactions", "users", "items")}
    row |= {"seconds": usage.seconds, "core seconds": usage.core_seconds}
    row |= {f"{role} GB": size for role, size in sorted(usage.peak_gb.items())}
    if job == "value":
        aucs = latest(study, "model_scores").query("model != 'random'")["auc"]
        row |= {"in kernels": in_kernels, "least AUC": aucs.min(), "best AUC": aucs.max()}
    elif job == "coldstart":
        row["NDCG@10"] = latest(study, "coldstart_scores").query("chosen & k == 10")["ndcg"].item()
    print(row, usage.stages, flush=True)
    return row


def growth(sizes):
    # The smallest lake also fills the cache of compiled kernels.
    for size in sizes or (60_000, 2_000_000, 20_000_000):
        with concerts_lake(World(size)) as study:
            yield from (run(job, study) for job in JOBS)


def shards(sizes):
    for size in sizes or (2_000_000,):
        with concerts_lake(World(size), only="content") as study:
            for count in (1, 16):
                yield {"shards": count} | run("value", study, f"model.shards={count}")


def skew(sizes):
    for size in sizes or (1_000_000,):
        for kind in (World, SkewedWorld):
            world = kind(size, event_count=3 * HEAVY_USER // 2)
            with concerts_lake(world, only="content") as study:
                yield from ({"lake": kind.__name__} | run(job, study) for job in JOBS)


def payload(sizes):
    """The bytes that Spark moves to hand a shard to a task."""
    for size in sizes or (500_000,):
        with concerts_lake(World(size)) as study, unrecorded_run(local_session(), study) as run:
            prepared = prepare(run)
            (total,) = prepared.shards.named("shard").selectExpr("sum(length(data))").first()
            yield {"bytes per interaction": total / prepared.log.counts["interactions"]}


def main():
    parts = {part.__name__: part for part in (growth, shards, skew, payload)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--interactions", nargs="+", type=int)
    arguments = parser.parse_args()
    for name in arguments.only:
        show(name, list(parts[name](arguments.interactions)))


if __name__ == "__main__":
    main()
