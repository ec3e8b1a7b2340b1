"""Running a plain function per task over named parts: the one bridge from Spark to the kernels.

A frame of parts has rows (task, name, piece, data). Spark only moves the bytes; they are our own
pickles of arrays, written to scratch by the same run.
"""

import math
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dataworth.lake.failures import errors_to_driver
from dataworth.lake.schema import arrow_schema

PARTS = "task long, name string, piece long, data binary"
_ARROW_PARTS = arrow_schema(PARTS)
_PIECE_BYTES = 4 * 2**20
_ROWS_PER_PACK = 250_000

Columns = dict[str, np.ndarray]
Output = tuple[int, str, Any]


class Inputs:
    """A task's parts by name, unpacked on demand."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[tuple[int, pa.Buffer]]] = defaultdict(list)

    def add(self, name: str, piece: int, data: pa.Buffer) -> None:
        self._pieces[name].append((piece, data))

    def names(self, prefix: str = "") -> list[str]:
        return sorted(name for name in self._pieces if name.startswith(prefix))

    def get(self, name: str) -> Any:
        """An object that one earlier task sent under this name."""
        return pickle.loads(self.raw(name))

    def raw(self, name: str) -> bytes:
        pieces = sorted(self._pieces[name], key=lambda piece: piece[0])
        return b"".join(data for _, data in pieces)

    def columns(self, name: str) -> Columns | None:
        """The rows that `pack` sent, in no particular order; None if there were none."""
        packs = [pickle.loads(data) for _, data in self._pieces.get(name, [])]
        return {key: np.concatenate([p[key] for p in packs]) for key in packs[0]} if packs else None

    def release(self, name: str) -> None:
        """Free the bytes of a part that has been unpacked."""
        self._pieces.pop(name, None)


def pack(frame: DataFrame, name: str, task: Column | str) -> DataFrame:
    """Send each row to a task, as NumPy columns. Null floats arrive as NaN; ints must be set.

    A `task` given by name is a column that is not sent.
    """

    def to_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in _gathered(batches):
            columns = {key: table[key].to_numpy() for key in table.column_names}
            tasks = columns.pop("_task")
            order = np.argsort(tasks, kind="stable")
            starts = np.flatnonzero(np.diff(tasks[order], prepend=tasks[order[0]] - 1))
            for rows in np.split(order, starts[1:]):
                data = pickle.dumps({key: values[rows] for key, values in columns.items()}, 5)
                yield _batch(int(tasks[rows[0]]), name, 0, data)

    if isinstance(task, str):
        return frame.withColumnRenamed(task, "_task").mapInArrow(to_parts, PARTS)
    return frame.withColumn("_task", task).mapInArrow(to_parts, PARTS)


def in_packs(task: int, name: str, columns: Columns) -> Iterator[Output]:
    """A task's output in the form of `pack`, for `Inputs.columns` or `unpack`."""
    rows = max(1, (_PIECE_BYTES - 4096) // sum(values.itemsize for values in columns.values()))
    for start in range(0, len(next(iter(columns.values()))), rows):
        yield task, name, {key: values[start : start + rows] for key, values in columns.items()}


def unpack(packs: DataFrame, schema: str) -> DataFrame:
    """Packs as rows again. NaN becomes null, and a column `task` holds the pack's task."""
    types = arrow_schema(schema)

    def to_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for task, data in zip(batch["task"].to_pylist(), batch["data"], strict=True):
                columns = pickle.loads(data.as_buffer())
                size = len(next(iter(columns.values())))
                columns["task"] = np.full(size, task)
                arrays = [
                    pa.array(columns[field.name], from_pandas=True).cast(field.type)
                    if field.name in columns
                    else pa.nulls(size, field.type)
                    for field in types
                ]
                yield pa.record_batch(arrays, schema=types)

    return packs.mapInArrow(to_rows, schema)


def union(*frames: DataFrame) -> DataFrame:
    return reduce(DataFrame.unionByName, frames)


def route(parts: DataFrame, tasks: Sequence[int] | Column) -> DataFrame:
    """Copy each part to several tasks: a list, or an array expression over the part's columns."""
    targets = tasks if isinstance(tasks, Column) else F.expr(f"array({','.join(map(str, tasks))})")
    copies = parts.select(F.explode(targets).alias("target"), "name", "piece", "data")
    return copies.select(F.col("target").cast("long").alias("task"), "name", "piece", "data")


def renumber(parts: DataFrame, tasks: Sequence[int]) -> DataFrame:
    """Keep the parts of these tasks, and number the tasks by their position."""
    listed = F.expr(f"array({','.join(f'{task}L' for task in tasks)})")
    return parts.withColumn("task", F.array_position(listed, F.col("task")) - 1).where("task >= 0")


def run_tasks(
    parts: DataFrame,
    tasks: int,
    function: Callable[[int, Inputs], Iterable[Output]],
    together: int = 1,
) -> DataFrame:
    """Call `function(task, inputs)` for each task from 0 to `tasks` - 1 that has parts.

    It yields (task, name, object) for later tasks, and those are the parts returned. Up to
    `together` tasks share one Spark task and its memory, for work that is shorter than a start.
    """

    def to_parts(task: int, inputs: Inputs) -> Iterator[pa.RecordBatch]:
        for target, name, value in function(task, inputs):
            yield from in_pieces(target, name, pickle.dumps(value, 5))

    return run_tasks_to_rows(parts, tasks, to_parts, PARTS, together)


def in_pieces(task: int, name: str, data: bytes) -> Iterator[pa.RecordBatch]:
    """Bytes as rows of parts, for `Inputs.raw`."""
    for start in range(0, len(data), _PIECE_BYTES):
        yield _batch(task, name, start, memoryview(data)[start : start + _PIECE_BYTES])


def run_tasks_to_rows(
    parts: DataFrame,
    tasks: int,
    function: Callable[[int, Inputs], Iterable[pa.RecordBatch]],
    schema: str,
    together: int = 1,
) -> DataFrame:
    """Like `run_tasks`, for a function that yields ordinary rows as Arrow batches."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        received = _by_task(batches)
        with errors_to_driver():
            for task in list(received):
                yield from function(task, received.pop(task))

    # Plain hashing would put two tasks on one core and leave another idle.
    cores = parts.sparkSession.sparkContext.defaultParallelism
    partitions = min(tasks, cores * math.ceil(tasks / together / cores))
    keys = ",".join(map(str, _keys_by_partition(partitions)))
    own_partition = F.expr(f"array({keys})[CAST(task % {partitions} AS int)]")
    return parts.repartition(partitions, own_partition).mapInArrow(run, schema)


def collect(parts: DataFrame) -> dict[int, Inputs]:
    """Small parts on the driver, by task."""
    return _by_task(parts.toArrow().to_batches())


def _by_task(batches: Iterable[pa.RecordBatch]) -> dict[int, Inputs]:
    by_task: dict[int, Inputs] = defaultdict(Inputs)
    for batch in batches:
        labels = (batch[column].to_pylist() for column in ("task", "name", "piece"))
        for task, name, piece, data in zip(*labels, batch["data"], strict=True):
            by_task[task].add(name, piece, data.as_buffer())
    return dict(sorted(by_task.items()))


def _keys_by_partition(partitions: int) -> list[int]:
    """For each partition, an int that Spark's hash (Murmur3, seed 42) sends there."""

    def rotated(bits: np.ndarray, by: int) -> np.ndarray:
        return (bits << by) | (bits >> (32 - by))

    bits = np.arange(64 * partitions, dtype=np.uint32)
    bits = rotated(bits * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    bits = (rotated(bits ^ 42, 13) * 5 + np.uint32(0xE6546B64)) ^ 4
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    hashes = (bits ^ (bits >> 16)).view(np.int32)
    return np.unique(hashes % partitions, return_index=True)[1].tolist()


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        rows += batch.num_rows
        if rows >= _ROWS_PER_PACK:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _batch(task: int, name: str, piece: int, data: bytes | memoryview) -> pa.RecordBatch:
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int32)), pa.py_buffer(data)]
    uncopied = pa.Array.from_buffers(pa.binary(), 1, buffers)
    return pa.record_batch([[task], [name], [piece], uncopied], schema=_ARROW_PARTS)
