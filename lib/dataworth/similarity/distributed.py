"""Teachers on Spark: users are packed in shards, and each block of items gets only its users."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.ranking.sparse import Matrix
from dataworth.similarity.histories import Histories
from dataworth.similarity.teachers import (
    Teacher,
    assembled,
    needs_every_item,
    needs_every_user,
    teacher_rows,
)

ROWS_PER_SHARD = 5_000_000
ROWS_PER_BLOCK = 10_000_000
_LEAST_BLOCKS = 2


@dataclass(frozen=True)
class Request:
    """Some teachers by name, to be fitted on a mask of items."""

    name: str
    items: np.ndarray
    teachers: Mapping[str, Teacher]


@dataclass(frozen=True)
class Layout:
    """How the work is cut. It follows the data, and changes no similarity."""

    users: int
    items: int
    shards: int
    blocks: int

    @classmethod
    def for_size(cls, rows: int, users: int, items: int) -> "Layout":
        blocks = max(_LEAST_BLOCKS, math.ceil(rows / ROWS_PER_BLOCK))
        return cls(users, items, math.ceil(rows / ROWS_PER_SHARD), min(blocks, items))

    def block(self, number: int) -> np.ndarray:
        return np.array_split(np.arange(self.items), self.blocks)[number]


def shard_histories(rows: DataFrame, layout: Layout) -> DataFrame:
    """`rows` are distinct pairs: user and item (indices), label, and perhaps rating."""
    shard = F.floor(F.col("user").cast("long") * layout.shards / layout.users)

    def build(task: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        yield task, "histories", Histories.from_rows(inputs.columns("rows") or {}, layout.items)

    return parts.run_tasks(parts.pack(rows, "rows", shard), layout.shards, build)


def teacher_parts(
    histories: DataFrame, layout: Layout, requests: Sequence[Request], seed: int
) -> DataFrame:
    """Parts for `read_teacher`. Each one's task is its request's position."""

    def shard_totals(shard: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        own = inputs.get("histories")
        yield 0, f"{shard:06}", [own.on(request.items, seed).totals() for request in requests]

    def all_totals(_: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        by_shard = (inputs.get(name) for name in inputs.names())
        yield 0, "totals", reduce(lambda sums, more: list(map(add, sums, more)), by_shard)

    def to_blocks(shard: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        own = inputs.get("histories")
        everyone = any(needs_every_user(t) for one in requests for t in one.teachers.values())
        for block in range(layout.blocks):
            wanted = np.isin(np.arange(layout.items), layout.block(block))
            yield block, f"users/{shard:06}", own if everyone else own.touching(wanted)

    totals = parts.run_tasks(parts.run_tasks(histories, layout.shards, shard_totals), 1, all_totals)
    users = parts.run_tasks(histories, layout.shards, to_blocks)
    inputs = parts.union(users, parts.route(totals, range(layout.blocks)))
    return parts.run_tasks(inputs, layout.blocks, partial(_fit_block, layout, requests, seed))


def _fit_block(
    layout: Layout, requests: Sequence[Request], seed: int, block: int, inputs: parts.Inputs
) -> Iterator[parts.Output]:
    users = Histories.joined([inputs.get(name) for name in inputs.names("users/")])
    for position, (request, totals) in enumerate(zip(requests, inputs.get("totals"), strict=True)):
        histories = users.on(request.items, seed)
        whole = {name: one for name, one in request.teachers.items() if needs_every_item(one)}
        split = {name: one for name, one in request.teachers.items() if name not in whole}
        work = [(split, layout.block(block))]
        if position % layout.blocks == block:
            work.append((whole, np.arange(layout.items)))
        for teachers, items in work:
            rows = teacher_rows(histories, totals, items, list(teachers.values()), seed)
            for name, matrix in zip(teachers, rows, strict=True):
                yield position, f"{request.name}/{name}/{block:06}", matrix


def read_teacher(inputs: parts.Inputs, request: str, name: str, teacher: Teacher) -> Matrix:
    return assembled(teacher, [inputs.get(part) for part in inputs.names(f"{request}/{name}/")])
