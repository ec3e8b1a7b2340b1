"""Tuning and fitting each fold's teachers, and handing them to the tasks that learn from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.lake.runs import Run
from dataworth.launch.plan import entries_of, learned_teachers
from dataworth.launch.reading import own_similarities
from dataworth.launch.staging import Stage, teaching_rows
from dataworth.progress import stage
from dataworth.ranking.products import top_entries
from dataworth.ranking.sparse import Matrix, from_entries
from dataworth.similarity.distributed import (
    Layout,
    Request,
    read_teacher,
    shard_histories,
    teacher_parts,
)
from dataworth.similarity.teachers import NEIGHBORS, Teacher, tune_teachers
from dataworth.study.coldstart import OWN_TEACHER
from dataworth.weighting.folds import A, B, Fold
from dataworth.weighting.models import BLEND

MAX_TEACHING_ROWS = 200_000_000
_EVERYTHING = "all"


@dataclass(frozen=True)
class Faculty:
    """Each fold's tuned teachers, and how a task reads the matrices that were sent to it."""

    settings: list[dict[str, Teacher]]
    seed: int

    def for_fold(
        self, inputs: parts.Inputs, number: int, fold: Fold, name: str | None, model: str
    ) -> dict[int, Matrix]:
        """The teacher on A, and for the blend also the one up to B."""
        ends = [] if name is None else [A, B] if model == BLEND else [A]
        return {
            end: self._read(inputs, f"{number}/{end}", number, name or "", fold.up_to(end))
            for end in ends
        }

    def for_everything(self, inputs: parts.Inputs, name: str, items: int) -> Matrix:
        return self._read(inputs, _EVERYTHING, 0, name, np.ones(items, bool))

    def _read(
        self, inputs: parts.Inputs, request: str, fold: int, name: str, items: np.ndarray
    ) -> Matrix:
        if name != OWN_TEACHER:
            return read_teacher(inputs, request, name, self.settings[fold][name])
        table = inputs.columns(OWN_TEACHER) or {}
        kept = items[table["item"]] & items[table["neighbor"]]
        rows, columns, values = (table[key][kept] for key in ("item", "neighbor", "similarity"))
        matrix = from_entries(rows, columns, values, (len(items), len(items)))
        return top_entries(matrix, NEIGHBORS, np.arange(len(items)), self.seed)


class School:
    """The driver's side. Creating it tunes and fits the teachers of every fold."""

    def __init__(self, run: Run, staged: Stage) -> None:
        self._run, self._staged = run, staged
        study, counts = run.study, staged.log.counts
        # Indices follow a hash, so the first users are a random sample.
        share = min(1, MAX_TEACHING_ROWS / counts["interactions"])
        run.summary["teaching_users"] = users = math.ceil(counts["users"] * share)
        self._layout = Layout.for_size(int(counts["interactions"] * share), users, counts["items"])
        self._table = own_similarities(run, staged.log) if study.coldstart.similarity else None
        with stage("Tuning the teachers"):
            self.faculty = Faculty(self._tune(learned_teachers(study)), study.seed)
        blends = {entry.teacher or "" for entry in entries_of(study) if entry.model == BLEND}
        requests = [
            Request(f"{number}/{end}", fold.up_to(end), teachers)
            for number, (fold, tuned) in enumerate(
                zip(staged.folds, self.faculty.settings, strict=True)
            )
            for end, teachers in ((A, tuned), (B, {t: tuned[t] for t in blends & tuned.keys()}))
            if teachers
        ]
        with stage("Fitting the teachers"):
            self._fitted = self._fit("teachers", requests)

    def inputs(self, tasks: Sequence[tuple[int, str | None]]) -> DataFrame:
        """For tasks given as (fold, teacher): the arena, and that teacher of that fold."""
        fold, _, teacher, _ = (F.split("name", "/")[position] for position in range(4))
        listed = ",".join(f"'{number}/{name}'" for number, name in tasks)
        wanted = F.filter(
            F.sequence(F.lit(0), F.lit(len(tasks) - 1)),
            lambda task: F.expr(f"array({listed})")[task] == F.concat_ws("/", fold, teacher),
        )
        of_table = [task for task, (_, name) in enumerate(tasks) if name == OWN_TEACHER]
        return parts.union(
            parts.route(self._staged.named("arena"), range(len(tasks))),
            *([] if self._fitted is None else [parts.route(self._fitted, wanted)]),
            *([parts.route(self._packed_table(), of_table)] if of_table else []),
        )

    def final_inputs(self, name: str | None) -> DataFrame:
        """For task 0: the arena, and a teacher with the first fold's settings on all items."""
        arena = self._staged.named("arena")
        if name is None or name == OWN_TEACHER:
            return parts.union(arena, self._packed_table()) if name else arena
        teachers = {name: self.faculty.settings[0][name]}
        request = Request(_EVERYTHING, np.ones(self._layout.items, bool), teachers)
        fitted = self._fit("final-teacher", [request])
        assert fitted is not None
        return parts.union(arena, fitted)

    def _packed_table(self) -> DataFrame:
        assert self._table is not None
        return parts.pack(self._table, OWN_TEACHER, F.lit(0))

    def _tune(self, names: list[str]) -> list[dict[str, Teacher]]:
        folds, seed = self._staged.folds, self._run.study.seed
        if not names:
            return [{} for _ in folds]

        def tune(number: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
            warm = inputs.get("sample").on(folds[number].up_to(B), seed)
            yield number, "teachers", tune_teachers(warm, names, seed)

        samples = parts.route(self._staged.named("sample"), range(len(folds)))
        tuned = self._run.scratch.keep("tuned", lambda: parts.run_tasks(samples, len(folds), tune))
        return [inputs.get("teachers") for _, inputs in sorted(parts.collect(tuned).items())]

    def _fit(self, name: str, requests: list[Request]) -> DataFrame | None:
        if not requests:
            return None
        run, layout = self._run, self._layout
        rows = teaching_rows(run.study, self._staged.log).where(F.col("user") < layout.users)
        shards = run.scratch.keep("histories", lambda: shard_histories(rows.drop("time"), layout))
        return run.scratch.keep(
            name, lambda: teacher_parts(shards, layout, requests, run.study.seed)
        )
