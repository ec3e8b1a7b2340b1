"""What every model is compared on: the arena, the folds, and the teachers' settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.errors import StudyError
from dataworth.features.channels import Channel
from dataworth.interactions.log import Log
from dataworth.lake.runs import Run
from dataworth.launch.encoder import ItemEncoder, candidates_of, hashed_tokens
from dataworth.launch.plan import fold_count, uses_ratings
from dataworth.launch.reading import describe
from dataworth.progress import log as logger
from dataworth.progress import stage
from dataworth.ranking.sparse import column_sums, lengths
from dataworth.similarity.histories import Histories
from dataworth.study import Study
from dataworth.weighting.cfw import require_sparse_pairs
from dataworth.weighting.folds import A, B, C, Fold, fold_by_launch, random_folds, usable_features
from dataworth.weighting.protocol import Arena

_LEAST_JUDGES = 4


@dataclass(frozen=True)
class Stage:
    """`parts` holds "arena", and "sample": the histories that teachers are tuned on."""

    log: Log
    encoder: ItemEncoder
    feature_items: np.ndarray
    folds: list[Fold]
    parts: DataFrame

    def named(self, name: str) -> DataFrame:
        return self.parts.where(F.col("name") == name)


def teaching_rows(study: Study, log: Log) -> DataFrame:
    ratings = ["rating"] * uses_ratings(study)
    return (log.rows if ratings else log.rows.where("label")).select(
        "user", "item", "label", *ratings, "time"
    )


def set_stage(run: Run) -> Stage:
    study, described = run.study, describe(run)
    log, encoder = described.log, described.encoder
    inputs = {
        "cells": hashed_tokens(described.cells),
        "items": described.items,
        "rows": teaching_rows(study, log).where(F.col("user") < study.coldstart.max_users),
    }
    with stage("Splitting the items"):
        packed = parts.union(*(parts.pack(rows, name, F.lit(0)) for name, rows in inputs.items()))
        build = partial(_build, study, encoder, described.limits)
        built = run.scratch.keep("arena", lambda: parts.run_tasks(packed, 1, build))
        outline = parts.collect(built.where(F.col("name") == "outline"))[0].get("outline")
    kept, feature_items, folds, bare = outline
    run.summary |= {
        "features_read": len(encoder.kept),
        "features_kept": len(kept),
        "items_without_features": bare,
        "folds": len(folds),
        "split": study.coldstart.split,
        "sampled_users": min(study.coldstart.max_users, log.counts["users"]),
    }
    encoder = replace(encoder, kept=kept)
    for position in sorted(set(range(len(encoder.channels))) - set(encoder.groups)):
        label = encoder.channels[position].label
        logger.warning("No value of %s passes coldstart.min_items and max_share", label)
    return Stage(log, encoder, feature_items, folds, built)


def _build(
    study: Study, encoder: ItemEncoder, limits: list[Channel], _: int, inputs: parts.Inputs
) -> Iterator[parts.Output]:
    settings = study.coldstart
    cells, items, rows = (inputs.columns(name) for name in ("cells", "items", "rows"))
    if not (items and rows):
        raise StudyError("No sampled user has a positive. Raise coldstart.max_users.")
    order, size = np.argsort(items["item"]), len(items["item"])
    features = encoder.encode(cells, size)
    kept = usable_features(features, settings.min_items, settings.max_share)
    if not len(kept):
        raise StudyError(
            f"None of the {features.shape[1]:,} item features is on at least {settings.min_items} "
            f"and at most {settings.max_share:.0%} of the {size:,} items. Lower "
            "coldstart.min_items or raise coldstart.max_share."
        )
    features = features[:, kept]
    require_sparse_pairs(features)
    if settings.split == "launch":
        folds = [fold_by_launch(items["launch"][order], study.seed)]
    else:
        folds = random_folds(size, fold_count(study, size), study.seed)
    sample = Histories.from_rows(rows, size)
    by_entry = np.lexsort((rows["item"], rows["user"]))
    arena = Arena(
        features,
        encoder.groups[kept],
        items["likes"][order].astype(np.float64),
        candidates_of(cells, limits, size),
        sample.users,
        sample.liked,
        rows["time"][by_entry][rows["label"][by_entry]],
        study.seed,
    )
    for fold in folds:
        _require_judges(arena, fold)
    bare = int((lengths(features) == 0).sum())
    yield 0, "outline", (kept.tolist(), column_sums(features).astype(np.int64), folds, bare)
    yield 0, "arena", arena
    yield 0, "sample", sample


def _require_judges(arena: Arena, fold: Fold) -> None:
    users = [np.count_nonzero(lengths(arena.history(fold.parts == part))) for part in (A, B, C)]
    if min(users) < _LEAST_JUDGES:
        raise StudyError(
            f"Only {users[A]}, {users[B]} and {users[C]} users like a training, a validation and "
            f"a test item, and cold start needs {_LEAST_JUDGES} for each. Use more interactions, "
            "or raise coldstart.max_users."
        )
