"""Training on several shards: each round is an epoch on every shard, then a merge by shuffle."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.factorization import tasks
from dataworth.factorization.model import require_convergence
from dataworth.factorization.settings import Fit, Recipe, best_epoch, rate_share
from dataworth.factorization.sharding import Shards
from dataworth.lake.scratch import Scratch

_PARAMETER_BYTES_PER_TASK = 512 * 2**20
_MOST_FITS = 64
_MERGED_ROWS_PER_TASK = 2_000_000


class Rounds:
    """Only losses reach the driver. A round's output is kept while a fit may still need it."""

    def __init__(
        self, scratch: Scratch, shards: Shards, recipe: Recipe, item_count: int, cores: int
    ) -> None:
        self._scratch, self._shards, self._recipe = scratch, shards, recipe
        self._item_count = item_count
        self._groups = math.ceil(cores / shards.count)
        self._kept: dict[int, str] = {}
        rows = item_count + recipe.space.width + shards.user_count / shards.count
        fits = _PARAMETER_BYTES_PER_TASK // (4 * (recipe.settings.factors + 1) * rows)
        self.batch_size = int(min(max(fits, 1), _MOST_FITS)) * self._groups

    def train(self, fits: Sequence[Fit], report: Callable[[str], None]) -> DataFrame:
        recipe, losses = self._recipe, [list[float]() for _ in fits]
        active, epoch = list(range(len(fits))), 0
        while active:
            report(f"round {epoch + 1}, {len(active)} fits running")
            shares = {at: rate_share(losses[at], recipe.settings) for at in active}
            work = [(at, fits[at], share) for at, share in shares.items()]
            on_shard = partial(tasks.play_round, recipe, epoch)
            play = partial(
                self._on_shards, fits, dict.fromkeys(active, epoch), work, on_shard, "shard"
            )
            self._kept[epoch + 1] = f"round-{uuid.uuid4().hex}"
            output = self._scratch.keep(self._kept[epoch + 1], play)
            for at, sent in parts.collect(output.where(F.col("name").startswith("loss:"))).items():
                totals, counts = zip(*map(sent.get, sent.names()), strict=True)
                losses[at].append(sum(totals) / sum(counts))
            active, epoch = [at for at in active if shares[at] is not None], epoch + 1
            self.clean_up(epoch, *(best_epoch(own) for own in losses if len(own) > 1))
        for fit, own in zip(fits, losses, strict=True):
            require_convergence(fit, own)
        records = list(enumerate(map(tasks.Record, fits, losses)))
        best = {at: best_epoch(own) for at, own in enumerate(losses)}
        return self._on_shards(fits, best, records, partial(tasks.finish, recipe), "shard", "lists")

    def clean_up(self, *needed_epochs: int) -> None:
        for epoch in self._kept.keys() - set(needed_epochs):
            self._scratch.drop(self._kept.pop(epoch))

    @cached_property
    def _visits(self) -> DataFrame:
        def total(_: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
            counts = inputs.get(inputs.names()[0])
            for name in inputs.names()[1:]:
                counts = {
                    target: counts[target] + more for target, more in inputs.get(name).items()
                }
            yield 0, "visits", counts

        each = self._shards.named("visits").withColumn("name", F.col("task").cast("string"))
        return self._scratch.keep(
            "visits", lambda: parts.run_tasks(parts.route(each, [0]), 1, total)
        )

    def _on_shards(
        self,
        fits: Sequence[Fit],
        epochs: dict[int, int],
        work: Sequence[tuple],
        function: Callable,
        *shard_parts: str,
    ) -> DataFrame:
        """Run `function` on every shard, with each fit's parameters as they were after its epoch.

        A fit is known by its position in `fits`, the first field of its entry in `work`. Task
        g * shards + s serves shard s for the fits whose position is g modulo the groups.
        """
        shards, groups = self._shards.count, self._groups
        own_shard = F.transform(
            F.sequence(F.lit(0), F.lit(groups - 1)), lambda g: g * shards + F.col("task")
        )
        inputs = [
            parts.route(self._shards.named(*shard_parts), own_shard),
            parts.route(self._visits, range(groups * shards)),
        ]
        outputs = [
            self._scratch.read(self._kept[epoch]).where(
                F.col("task").isin([at for at, own in epochs.items() if own == epoch])
            )
            for epoch in set(epochs.values()) - {0}
        ]
        if outputs:
            earlier, first = parts.union(*outputs), F.col("task") % groups * shards
            users = earlier.where(F.col("name").startswith("users:"))
            inputs.append(
                parts.route(users, F.array(first + F.substring_index("name", ":", -1).cast("long")))
            )
            inputs.append(
                parts.route(self._merged(fits, earlier), F.sequence(first, first + shards - 1))
            )

        def on_shard(task: int, received: parts.Inputs) -> Iterator[parts.Output]:
            own = [entry for entry in work if entry[0] % groups == task // shards]
            return function(own, task % shards, received)

        return parts.run_tasks(parts.union(*inputs), groups * shards, on_shard)

    def _merged(self, fits: Sequence[Fit], output: DataFrame) -> DataFrame:
        rows = self._item_count + self._recipe.space.width
        blocks = math.ceil(rows / tasks.MERGE_BLOCK_ROWS)
        together = max(1, _MERGED_ROWS_PER_TASK // (rows * self._shards.count))
        changes = output.where(
            F.col("name").startswith("change:") | F.col("name").startswith("start:")
        )
        block = F.split_part("name", F.lit(":"), F.lit(2)).cast("long")
        by_block = parts.route(changes, F.array(F.col("task") * blocks + block))
        return parts.run_tasks(by_block, len(fits) * blocks, tasks.merge_blocks, together)
