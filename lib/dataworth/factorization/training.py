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

# About a minute of work: little to lose in a crash, and much beside the cost of a Spark job.
_ROWS_PER_TASK = 60_000_000
_FITS_PER_TASK = 8, 32
_PILOT = "pilot"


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
            name = f"Tuning {len(models)} models, {settings.tuning_budget} trials each"
            with stage(name) as report:
                models = self._tune_all(models, report)
        fits = [replace(model, seed=seed) for model in models for seed in range(settings.seeds)]
        with stage(
            f"Training {len(fits)} fits on {shards.count} shard{'s' * (shards.count > 1)}"
        ) as report:
            if shards.count == 1:
                fewest, most = _FITS_PER_TASK
                per_task = min(max(fewest, _ROWS_PER_TASK // shards.train_rows), most)
                self._run_batches("fits", fits, per_task * self._cores, self._train_alone, report)
            else:
                train = partial(self._rounds.train, report=report)
                self._run_batches("fits", fits, self._rounds.batch_size, train, report)

    def _tune_all(self, models: Sequence[Fit], report: Callable[[str], None]) -> list[Fit]:
        """Every model, the baseline too, searches from one start: the end of a first search on
        the baseline. Models of several dimensions also start from each one's own side factor.
        """
        rows = min(self._shards.train_rows, TUNING_ROWS) * self._recipe.settings.tuning_budget
        batch_size = max(1, _ROWS_PER_TASK // rows) * self._cores
        records = self.records["tuning"]

        def pilot(model: Fit) -> Fit:
            return Fit(_PILOT, model.owned, target=model.target)

        def at_start(model: Fit) -> Fit:
            side, strength, tilt = records[pilot(model).key].fit.point
            steps = dict.fromkeys(model.owned, side)
            for single in (record.fit for record in records.values()):
                if single.target == model.target and len(single.added) == 1 < len(model.added):
                    steps[single.added[0]] = single.point[0]
            return replace(model, point=(0, strength, tilt), side_steps=steps)

        pilots = list({model.target: pilot(model) for model in models}.values())
        self._run_batches("tuning", pilots, batch_size, self._tune, report)
        for has_several in (False, True):
            wave = [at_start(model) for model in models if (len(model.added) > 1) == has_several]
            self._run_batches("tuning", wave, batch_size, self._tune, report)
        return [records[model.key].fit for model in models]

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
            report(f"{sum(r.fit.model != _PILOT for r in self.records[kind].values())} finished")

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
        by_size = sorted(fits, key=lambda fit: len(fit.added) + bool(fit.placebo))
        for group, fit in zip(itertools.cycle(groups + groups[::-1]), by_size):
            group.append(fit)
        copies = parts.route(shard, range(count))
        return parts.run_tasks(
            copies, count, lambda task, inputs: work(recipe, groups[task], inputs)
        )
