"""Every model on every fold, one task for each fold and teacher."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dataworth.blocks import parts
from dataworth.lake.runs import Run
from dataworth.launch.plan import WEIGHED, Entry, entries_of
from dataworth.launch.teaching import Faculty, School
from dataworth.ranking.metrics import ranking_metrics
from dataworth.valuation.intervals import BUCKETS, bucket_means
from dataworth.weighting.folds import A, Fold
from dataworth.weighting.models import RANDOM, Tuning
from dataworth.weighting.protocol import TUNING_K, Arena, Outcome, contest


@dataclass(frozen=True)
class Trial:
    """One model on one fold. `metrics` maps (metric, k) to a value for each bucket of users.

    For CFW D, `weights` holds each feature's weight and its lift over IDF.
    """

    tuning: Tuning
    validation: float
    users: int
    metrics: dict[tuple[str, int], np.ndarray]
    weights: np.ndarray | None


Standings = dict[Entry, list[Trial]]


def hold_contests(run: Run, folds: list[Fold], school: School) -> Standings:
    """Each model's and each part's trials, by fold."""
    entries, cutoffs = entries_of(run.study), sorted({TUNING_K, *run.study.coldstart.k})
    by_teacher = defaultdict(list)
    for entry in entries:
        by_teacher[entry.teacher].append(entry)
    tasks = [(number, group) for group in by_teacher.values() for number in range(len(folds))]
    inputs = school.inputs([(number, group[0].teacher) for number, group in tasks])
    work = partial(_contest, tasks, folds, school.faculty, cutoffs)
    done = run.scratch.keep("trials", lambda: parts.run_tasks(inputs, len(tasks), work))
    standings = defaultdict(list)
    for _, sent in sorted(parts.collect(done).items()):
        for entry, trial in sent.get("trials"):
            standings[entry].append(trial)
    return dict(standings)


def validation_ndcg(trials: list[Trial]) -> float:
    return float(np.mean([trial.validation for trial in trials]))


def choose(standings: Standings) -> Entry:
    """The best on the validation items; on a tie, the one listed first, which is a baseline."""
    serious = (entry for entry in standings if entry.model != RANDOM)
    return max(serious, key=lambda entry: validation_ndcg(standings[entry]))


def _contest(
    tasks: list[tuple[int, list[Entry]]],
    folds: list[Fold],
    faculty: Faculty,
    cutoffs: list[int],
    task: int,
    inputs: parts.Inputs,
) -> Iterator[parts.Output]:
    (number, entries), arena, trials = tasks[task], inputs.get("arena"), []
    fold = folds[number]
    for model, teacher in entries:
        teachers = faculty.for_fold(inputs, number, fold, teacher, model)
        for outcome in contest(model, arena, fold, teachers, cutoffs[-1]):
            entry = Entry(outcome.model.tuning.name, teacher)
            trials.append((entry, _trial(outcome, arena, fold, cutoffs)))
    yield task, "trials", trials


def _trial(outcome: Outcome, arena: Arena, fold: Fold, cutoffs: list[int]) -> Trial:
    audience, model, weights = outcome.audience, outcome.model, None
    equal, buckets = np.ones(len(audience.users)), audience.users % BUCKETS
    metrics = {
        (name, k): bucket_means(values, equal, buckets)
        for k in cutoffs
        for name, values in ranking_metrics(outcome.lists, audience.relevant, k).items()
    }
    if model.tuning.name == WEIGHED:
        idf = arena.warm(fold.up_to(A), None).idf
        weights = np.stack([model.form.weights, model.form.weights / idf**2])
    return Trial(model.tuning, float(outcome.validation), len(equal), metrics, weights)
