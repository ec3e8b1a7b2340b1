"""Spreading fits over the cluster, in batches that are kept as they finish."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.factorization import tasks
from dataworth.factorization.rounds import Rounds
from dataworth.factorization.settings import Fit, Recipe
from dataworth.factorization.sharding import TUNING_ROWS, Shards
from dataworth.factorization.tasks import Record
from dataworth.lake.runs import Run
from dataworth.progress import log, stage

# About half a minute of work: little to lose in a crash, and much beside the cost of a Spark job.
_ROWS_PER_TASK = 25_000_000
_MIN_FITS_PER_TASK = 4


class Trainer:
    def __init__(self, run: Run, shards: Shards, recipe: Recipe, item_count: int) -> None:
        self._run, self._shards, self._recipe = run, shards, recipe
        self._cores = run.spark.sparkContext.defaultParallelism
        self._rounds = Rounds(run.scratch, shards, recipe, item_count, self._cores)
        self._batches: dict[str, list[DataFrame]] = {"tuning": [], "fits": []}
        self.records: dict[str, dict[int, Record]] = {"tuning": {}, "fits": {}}
        for kind in self._batches:
            while run.scratch.has(name := self._next_name(kind)):
                self._register(kind, run.scratch.read(name))
        if any(self.records.values()):
            log.info("Reusing %s tunings and %s fits", *map(len, self.records.values()))

    @property
    def outputs(self) -> DataFrame:
        """Parts `scores`, `ratings` and `top`, by the key of the fit for labels."""
        return parts.union(*self._batches["fits"])

    def train(self, models: Sequence[Fit]) -> None:
        """Tune each model, then train it once per seed."""
        settings, shards = self._recipe.settings, self._shards
        if settings.tuning_budget > 1:
            rows = min(shards.train_rows, TUNING_ROWS) * settings.tuning_budget
            with stage(
                f"Tuning {len(models)} models, {settings.tuning_budget} trials each"
            ) as report:
                self._run_batches(
                    "tuning",
                    models,
                    max(1, _ROWS_PER_TASK // rows) * self._cores,
                    self._tune,
                    report,
                )
            models = [self.records["tuning"][model.key].fit for model in models]
        fits = [replace(model, seed=seed) for model in models for seed in range(settings.seeds)]
        with stage(
            f"Training {len(fits)} fits on {shards.count} shard{'s' * (shards.count > 1)}"
        ) as report:
            if shards.count == 1:
                per_task = max(_MIN_FITS_PER_TASK, _ROWS_PER_TASK // shards.train_rows)
                self._run_batches("fits", fits, per_task * self._cores, self._train_alone, report)
            else:
                train = partial(self._rounds.train, report=report)
                self._run_batches("fits", fits, self._rounds.batch_size, train, report)

    def _run_batches(
        self,
        kind: str,
        fits: Sequence[Fit],
        most: int,
        compute: Callable[[Sequence[Fit]], DataFrame],
        report: Callable[[str], None],
    ) -> None:
        pending = [fit for fit in fits if fit.key not in self.records[kind]]
        count = math.ceil(len(pending) / most)
        for batch in (pending[start::count] for start in range(count)):
            self._register(
                kind, self._run.scratch.keep(self._next_name(kind), partial(compute, batch))
            )
            self._rounds.clean_up()
            report(f"{sum(fit.key in self.records[kind] for fit in fits)} of {len(fits)} finished")

    def _next_name(self, kind: str) -> str:
        return f"{kind}-{len(self._batches[kind])}"

    def _register(self, kind: str, batch: DataFrame) -> None:
        self._batches[kind].append(batch)
        records = parts.collect(batch.where(F.col("name") == "record"))
        self.records[kind] |= {key: inputs.get("record") for key, inputs in records.items()}

    def _tune(self, fits: Sequence[Fit]) -> DataFrame:
        shard = (F.col("task") == self._shards.tuning) & (F.col("name") == "shard")
        return self._spread(self._shards.parts.where(shard), fits, tasks.tune)

    def _train_alone(self, fits: Sequence[Fit]) -> DataFrame:
        return self._spread(self._shards.named("shard", "lists"), fits, tasks.train_alone)

    def _spread(self, shard: DataFrame, fits: Sequence[Fit], work: Callable) -> DataFrame:
        count, recipe = min(self._cores, len(fits)), self._recipe
        # Dealt back and forth by size, so that each task gets a like share of the work.
        groups: list[list[Fit]] = [[] for _ in range(count)]
        by_size = sorted(fits, key=lambda fit: len(fit.dimensions) + bool(fit.placebo))
        for group, fit in zip(itertools.cycle(groups + groups[::-1]), by_size):
            group.append(fit)
        copies = parts.route(shard, range(count))
        return parts.run_tasks(
            copies, count, lambda task, inputs: work(recipe, groups[task], inputs)
        )
