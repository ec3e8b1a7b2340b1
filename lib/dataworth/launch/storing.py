"""The stored model: JSON and plain NumPy arrays, so that loading it runs no code."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.errors import StudyError
from dataworth.lake.coldstart_tables import COLDSTART_MODELS
from dataworth.lake.runs import Run
from dataworth.launch.encoder import ItemEncoder
from dataworth.launch.staging import Stage
from dataworth.launch.teaching import School
from dataworth.ranking.sparse import Matrix, from_rows, rows_of
from dataworth.weighting.content import Form
from dataworth.weighting.models import BLEND, Model, Tuning
from dataworth.weighting.warm import Warm

MODEL_FORMAT = 1
_MANIFEST, _ITEMS = "model.json", "items.json"
_CSR = ("offsets", "columns", "values")


def refit(
    run: Run, staged: Stage, school: School, tuning: Tuning, teacher: str | None
) -> DataFrame:
    """The parts of a model with these settings, learned from all items."""
    faculty, encoder, seed = school.faculty, staged.encoder, run.study.seed

    def learn(_: int, inputs: parts.Inputs) -> Iterator[pa.RecordBatch]:
        arena, ids = inputs.get("arena"), inputs.columns("ids") or {}
        size = len(arena.likes)
        matrix = faculty.for_everything(inputs, teacher, size) if teacher else None
        lesson = arena.lesson(np.ones(size, bool), matrix)
        model = Model.learn(tuning, lesson)
        manifest = {"seed": seed, "teacher": teacher, "encoder": encoder.to_json()}
        items = ids["id"][np.argsort(ids["index"])].tolist()
        for name, data in _serialised(model, lesson.warm, manifest, items):
            yield from parts.in_pieces(0, name, data)

    def learned() -> DataFrame:
        ids = parts.pack(staged.log.items, "ids", F.lit(0))
        inputs = parts.union(school.final_inputs(teacher), ids)
        return parts.run_tasks_to_rows(inputs, 1, learn, parts.PARTS)

    return run.scratch.keep("model", learned)


def _serialised(
    model: Model, warm: Warm, manifest: dict[str, Any], items: list[str]
) -> Iterator[tuple[str, bytes]]:
    form = model.form
    manifest |= {"format": MODEL_FORMAT, "tuning": asdict(model.tuning)}
    yield _MANIFEST, json.dumps(manifest | {"bm25": form.bm25, "shrink": form.shrink}).encode()
    yield _ITEMS, json.dumps(items).encode()
    arrays = {
        "weights": form.weights,
        "likes": warm.likes,
        "popularity_weights": warm.popularity_weights,
        **({} if form.factors is None else {"factors": form.factors}),
    }
    teacher = warm.teacher if model.tuning.name == BLEND else Matrix(warm.teacher.shape)
    for name, matrix in {"features": warm.features, "teacher": teacher}.items():
        arrays |= {f"{name}.{part}": one for part, one in zip(_CSR, rows_of(matrix), strict=True)}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array)
        yield f"{name}.npy", buffer.getvalue()


def _array(inputs: parts.Inputs, name: str) -> np.ndarray:
    return np.load(io.BytesIO(inputs.raw(f"{name}.npy")), allow_pickle=False)


def served_weights(model: DataFrame) -> np.ndarray:
    return _array(parts.collect(model.where(F.col("name") == "weights.npy"))[0], "weights")


def load_model(inputs: parts.Inputs) -> tuple[Model, Warm]:
    """In a task that was sent `Stored.parts`."""
    manifest = json.loads(inputs.raw(_MANIFEST))
    weights, likes = _array(inputs, "weights"), _array(inputs, "likes")
    factors = _array(inputs, "factors") if inputs.names("factors.npy") else None

    def matrix(name: str, width: int) -> Matrix:
        offsets, columns, values = (_array(inputs, f"{name}.{part}") for part in _CSR)
        return from_rows(offsets, columns, values, width)

    features, teacher = matrix("features", len(weights)), matrix("teacher", len(likes))
    form = Form(weights, factors, manifest["bm25"], manifest["shrink"])
    warm = Warm(features, likes, teacher, _array(inputs, "popularity_weights"))
    return Model(Tuning(**manifest["tuning"]), form), warm


@dataclass(frozen=True)
class Stored:
    """A finished run's model, as the driver sees it."""

    parts: DataFrame
    name: str
    encoder: ItemEncoder
    seed: int

    @property
    def items(self) -> DataFrame:
        """id and index of the items that the model can draw on: those that somebody liked."""

        def listed(_: int, inputs: parts.Inputs) -> Iterator[pa.RecordBatch]:
            liked = np.flatnonzero(_array(inputs, "likes")).astype(np.int32)
            ids = pa.array(json.loads(inputs.raw(_ITEMS)), pa.string()).take(liked)
            yield pa.record_batch([ids, pa.array(liked)], names=["id", "index"])

        wanted = self.parts.where(F.col("name").isin(_ITEMS, "likes.npy"))
        return parts.run_tasks_to_rows(wanted, 1, listed, "id string, index int")


def find_model(run: Run) -> Stored:
    """The model of `recommend.from_run`, or of the study's latest `coldstart`."""

    def copied() -> DataFrame:
        found = run.results.find_run(run.study.name, run.study.recommend.from_run, "coldstart")
        run.scratch.write_note("model-run", found.run_id)
        rows = run.results.read(COLDSTART_MODELS, found.run_id)
        return rows.select(F.lit(0).cast("long").alias("task"), "name", "piece", "data")

    # A retry must go on with the same model, even if a newer one has finished since.
    model = run.scratch.keep("model", copied)
    run.source_run_id = run.scratch.note("model-run")
    sent = parts.collect(model.where(F.col("name") == _MANIFEST))
    manifest = json.loads(sent[0].raw(_MANIFEST)) if sent else {}
    if manifest.get("format") != MODEL_FORMAT:
        raise StudyError(
            f"The model of run {run.source_run_id} is missing from coldstart_models, or has a "
            "format that this dataworth cannot read. Run `dataworth coldstart` again."
        )
    encoder = ItemEncoder.from_json(manifest["encoder"])
    return Stored(model, manifest["tuning"]["name"], encoder, manifest["seed"])
