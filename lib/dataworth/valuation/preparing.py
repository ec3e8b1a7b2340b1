"""From a study's tables to shards that are ready to train on, with every check on the way."""

import math
from dataclasses import dataclass

import numpy as np
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.errors import Problems, StudyError
from dataworth.factorization.settings import Fit, Recipe
from dataworth.factorization.shard import ShardPlan
from dataworth.factorization.sharding import Shards, build_shards
from dataworth.features.cells import index_cells, read_cells, require_columns
from dataworth.features.channels import channels_of
from dataworth.features.fitting import fit_encodings, training_cells
from dataworth.features.levels import context_of, interaction_values, settle_levels
from dataworth.features.matching import match_keys
from dataworth.features.query_leaks import refuse_leaking_queries
from dataworth.features.space import FeatureSpace, feature_space
from dataworth.interactions.kinds import TEST, TRAIN, VALIDATION
from dataworth.interactions.log import Log, index_interactions, read_interactions
from dataworth.lake.runs import Run
from dataworth.progress import log as logger
from dataworth.progress import stage
from dataworth.study import Study
from dataworth.study.base import split_reference
from dataworth.study.study import PLACEBO_PREFIX
from dataworth.valuation.coalitions import Coalition, model_name

_LISTED_PAIRS = 5_000_000
_LISTED_USERS = (50, 2000)
_LEAK_RATIO, _LEAK_GAP, _LEAK_EXAMPLES = 3.0, 0.01, 20
_KINDS = ("rated negatives", "positives", "sampled negatives")


@dataclass(frozen=True)
class Prepared:
    log: Log
    shards: Shards
    recipe: Recipe


def prepare(run: Run) -> Prepared:
    study, channels = run.study, channels_of(run.study)
    with stage("Reading the interactions"):
        _require_inputs(run)
        usable = read_interactions(run, interaction_values(run.sources, channels))
        channels = settle_levels(usable, channels)
        log = index_interactions(run, usable, context_of(channels))
        _require_examples(study, log)
    with stage("Encoding the features"):
        text_cells = read_cells(run, channels, usable)
        problems = Problems()
        with problems.gather():
            run.summary["matches"] = match_keys(text_cells, channels, log.users, log.items)
        with problems.gather():
            refuse_leaking_queries(run, channels, log)
        problems.raise_any()
        cells = index_cells(run, channels, text_cells, log)
        seen = training_cells(cells, channels, log.rows.where(F.col("split") == TRAIN))
        space = feature_space(study, channels, fit_encodings(seen, channels))
    with stage("Drawing the examples"):
        plan = ShardPlan(
            space,
            [channel for channel in channels if channel.feature is None],
            study.priced,
            log.counts["items"],
            study.seed,
            study.evaluation.negatives == "popularity",
            targets_of(study),
            *_user_samples(study, log.counts),
        )
        shards = build_shards(run, log, cells, plan)
        _check_coverage(run, space, shards)
    run.summary |= {"shards": shards.count, "scored_users": plan.scored_users, "split": study.split}
    ratings = log.rating_mean, log.rating_spread
    return Prepared(
        log, shards, Recipe(study.model, space, study.seed, *ratings, study.evaluation.n)
    )


def targets_of(study: Study) -> list[str]:
    return ["label", *["rating"] * ("rating" in study.evaluation.all_tasks)]


def fits_of(study: Study, coalition: Coalition) -> list[Fit]:
    """What to tune for one model: a fit for each target."""
    owned = tuple(name for name in study.dimensions if name not in study.priced)
    added = tuple(name for name in study.priced if name in coalition)
    placebo = next((name.removeprefix(PLACEBO_PREFIX) for name in coalition - set(added)), None)
    name = model_name(coalition, study.priced)
    return [Fit(name, owned, added, placebo, target) for target in targets_of(study)]


def _require_inputs(run: Run) -> None:
    problems = Problems()
    if not run.study.priced:
        problems.found.append("Every dimension is `owned`, so there is nothing to price.")
    with problems.gather():
        require_columns(run.sources, channels_of(run.study))
    for payoff in run.study.economics.payoffs.values():
        if isinstance(payoff, str):
            with problems.gather():
                table, column = split_reference(payoff)
                run.sources.table(table).field(column)
    problems.raise_any()


def _require_examples(study: Study, log: Log) -> None:
    counts = log.counts
    in_training = counts["positives"] - counts["validation_positives"] - counts["test_positives"]
    if not min(in_training, counts["validation_positives"], counts["test_positives"]):
        raise StudyError(
            f"The splits have {in_training} training, {counts['validation_positives']} validation "
            f"and {counts['test_positives']} test positives, and each needs some. Use more "
            "interactions, or another `evaluation.split`."
        )
    if (
        "rating" in targets_of(study)
        and min(counts["train_ratings"], counts["validation_ratings"]) < 10
    ):
        raise StudyError(
            "Too few ratings are numbers for the rating task. Drop it from `evaluation.tasks`."
        )


def _user_samples(study: Study, counts: dict[str, int]) -> tuple[int, dict[int, int]]:
    """How many of the first users are scored, and how many get top-N lists in each split."""
    evaluation, users = study.evaluation, counts["users"]
    held_out = 2 * (counts["validation"] + counts["test"])
    scored = min(users, math.ceil(users * evaluation.max_examples / held_out))
    if "top_n" not in evaluation.all_tasks:
        return scored, {}
    wanted = evaluation.top_n_users or int(
        np.clip(_LISTED_PAIRS // counts["items"], *_LISTED_USERS)
    )
    eligible = {VALIDATION: counts["validation_users"], TEST: counts["test_users"]}
    return scored, {
        split: min(scored, math.ceil(users * wanted / n)) for split, n in eligible.items()
    }


def _check_coverage(run: Run, space: FeatureSpace, shards: Shards) -> None:
    """Record each feature's coverage, and refuse a pair table whose coverage is the label."""
    sent = parts.collect(shards.named("coverage")).values()
    totals, *covered = np.sum([inputs.get("coverage") for inputs in sent], axis=0)
    unpaired = int(totals[0] + totals[1] - totals[2])
    run.summary |= {
        "examples": int(totals.sum()),
        "rows_without_negative": unpaired,
        "features": [],
    }
    if unpaired:
        logger.warning(
            "Rows with no negative, as their user has run out of candidates: %s", f"{unpaired:,}"
        )
    problems = Problems()
    for block, counts in zip((b for b in space.blocks if not b.placebo), covered, strict=True):
        label, shares = ", ".join(c.label for c in block.channels), counts / np.maximum(totals, 1)
        run.summary["features"].append(
            {
                "dimension": block.dimension,
                "kind": block.kind,
                "columns": label,
                "level": block.level,
            }
            | {"width": len(block.columns), "coverage": float(counts.sum() / totals.sum())}
        )
        if not counts.any():
            problems.found.append(
                f"dimensions.{block.dimension}: no example has a value for {label}. Check the "
                "tables' keys and `known_at`."
            )
        first = block.channels[0]
        for other in (0, 2) if first.level == "pair" and not first.allows_leak else ():
            low, high = sorted(shares[[1, other]])
            enough = high * min(totals[1], totals[other]) >= _LEAK_EXAMPLES
            if enough and high > _LEAK_RATIO * low and high - low > _LEAK_GAP:
                problems.found.append(
                    f"dimensions.{block.dimension}: {label} is a leak. Its table is keyed by user "
                    f"and item, and covers {shares[1]:.1%} of positives but {shares[other]:.1%} of "
                    f"{_KINDS[other]}, so having a row gives the label away. Key it by item or by "
                    "user alone, or, if its rows come before the decision, set `allow_leak`."
                )
    problems.raise_any()
