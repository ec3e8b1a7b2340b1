"""What each item dimension is worth for new items: the chosen model, tuned afresh without it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.compiled import derive_seed, uniforms
from dataworth.interactions.log import with_id
from dataworth.lake.runs import Run
from dataworth.launch.plan import Entry
from dataworth.launch.staging import Stage
from dataworth.launch.teaching import Faculty, School
from dataworth.ranking.metrics import hits_of
from dataworth.ranking.sparse import Matrix, from_entries
from dataworth.study import Study
from dataworth.valuation.coalitions import NOTHING, Coalition, placebo_of
from dataworth.valuation.lists import measure_lists
from dataworth.valuation.measuring import Key
from dataworth.valuation.tables import task_values
from dataworth.weighting.folds import C, Fold
from dataworth.weighting.models import RANDOM
from dataworth.weighting.protocol import Arena, contest

TASK = "cold_start"
_LISTED_USERS = 2000
_SLOTS = "model int, fold int, user int, item int, rank int, hit boolean"


@dataclass(frozen=True)
class _Ablations:
    """A task for each fold and coalition. `dimensions` names each feature's."""

    study: Study
    chosen: Entry
    faculty: Faculty
    folds: list[Fold]
    dimensions: np.ndarray
    coalitions: list[Coalition]

    def __call__(self, task: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        position, number = divmod(task, len(self.folds))
        fold, evaluation = self.folds[number], self.study.evaluation
        arena = self._with_only(inputs.get("arena"), self.coalitions[position])
        name = self.chosen.model if len(arena.groups) else RANDOM
        family = name.partition(".")[0]
        teachers = self.faculty.for_fold(inputs, number, fold, self.chosen.teacher, family)
        users = evaluation.top_n_users or _LISTED_USERS
        outcomes = contest(family, arena, fold, teachers, evaluation.n, users)
        outcome = next(one for one in outcomes if one.model.tuning.name == name)
        rows, ranks = np.nonzero(outcome.lists >= 0)
        slots = {
            "model": np.full(len(rows), position),
            "fold": np.full(len(rows), number),
            "user": outcome.audience.users[rows],
            "item": fold.items(C)[outcome.lists[rows, ranks]],
            "rank": ranks + 1,
            "hit": hits_of(outcome.lists, outcome.audience.relevant)[rows, ranks],
        }
        yield from parts.in_packs(task, "slots", slots)

    def _with_only(self, arena: Arena, coalition: Coalition) -> Arena:
        features, included = arena.features, set(coalition)
        for name, dimension in self.study.dimensions.items():
            if coalition == placebo_of(name):
                seed = derive_seed(self.study.seed, "placebo", name)
                features = _shuffled(features, self.dimensions == name, seed)
            if dimension.owned or coalition == placebo_of(name):
                included.add(name)
        columns = np.flatnonzero(np.isin(self.dimensions, list(included)))
        return replace(arena, features=features[:, columns], groups=arena.groups[columns])


def _shuffled(features: Matrix, columns: np.ndarray, seed: int) -> Matrix:
    """A mask of columns, with its values dealt anew among the items that have any."""
    entries = features.tocoo()
    moving, items = columns[entries.col], entries.row.copy()
    covered, positions = np.unique(items[moving], return_inverse=True)
    items[moving] = covered[np.argsort(uniforms(seed, covered.astype(np.int64)))][positions]
    return from_entries(items, entries.col, entries.data, features.shape)


def value_dimensions(run: Run, staged: Stage, school: School, chosen: Entry) -> pd.DataFrame:
    """Rows of `dimension_values`. Folds take the place that seeds have in the other tasks."""
    dimensions, folds = staged.encoder.dimensions, staged.folds
    of_items = {name: one for name, one in run.study.dimensions.items() if name in set(dimensions)}
    study = run.study.model_copy(update={"dimensions": of_items})
    if not study.priced:
        return pd.DataFrame()
    everything = frozenset(study.priced)
    coalitions = [NOTHING, everything]
    for name in study.priced:
        coalitions += [frozenset([name]), everything - {name}, placebo_of(name)]
    coalitions = list(dict.fromkeys(coalitions))
    tasks = [(number, chosen.teacher) for _ in coalitions for number in range(len(folds))]
    work = _Ablations(study, chosen, school.faculty, folds, dimensions, coalitions)
    listed = run.scratch.keep(
        "lists", lambda: parts.run_tasks(school.inputs(tasks), len(tasks), work)
    )

    slots = with_id(parts.unpack(listed, _SLOTS), "user", staged.log.users)
    slots = with_id(slots, "item", staged.log.items).withColumns(
        {
            "model": F.col("model").cast("string"),
            "seed": F.lit(0),
            "split": F.col("fold").cast("string"),
        }
    )
    liked = slots.where("hit").withColumn("label", F.lit(1))
    fits = [(str(position), 0) for position in range(len(coalitions))]
    measured = measure_lists(run.sources, liked, slots.drop("hit"), fits)
    worth = {
        coalition: np.stack([own[Key("top_n", str(number))] for number in range(len(folds))])
        for coalition, own in zip(coalitions, measured, strict=True)
    }
    return pd.DataFrame(list(task_values(study, TASK, worth)))
