"""Measuring predictions on Spark: one task per model and seed, whoever made them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.compiled import derive_seed
from dataworth.errors import StudyError
from dataworth.lake.sources import Sources
from dataworth.study import Study
from dataworth.study.valuation import PAYOFFS
from dataworth.valuation.coalitions import Coalition, parse_model
from dataworth.valuation.formulas import Payoffs
from dataworth.valuation.lists import measure_lists
from dataworth.valuation.measuring import Held, Measurements, Yardstick
from dataworth.valuation.payoffs import user_bucket, with_payoffs

HELD_OUT = ("validation", "test")
MIN_BUCKETS = 10
_SCORES_PER_TASK = 10_000_000


@dataclass(frozen=True)
class Predictions:
    """Packs `scores` and `ratings`, whose task is a position in `fits`; and rows of `top_items`."""

    fits: Sequence[tuple[str, int]]
    packs: DataFrame
    top_items: DataFrame | None


def read_yardstick(
    sources: Sources, examples: DataFrame, coverage_bits: dict[str, int]
) -> Yardstick:
    """The held-out examples, of which `evaluation.max_examples` bounds the number."""
    study = sources.study
    columns = ["example_id", "label", "sampled", "rating", "covered", *PAYOFFS]
    held_out = with_payoffs(examples.where(F.col("split").isin(*HELD_OUT)), sources)
    table = held_out.select(
        *columns, user_bucket(), (F.col("split") == "test").alias("is_test")
    ).toArrow()
    table = table.sort_by("example_id")

    def held(split: str) -> Held:
        own = table.filter(table["is_test"].to_numpy() == (split == "test"))
        column = {name: own[name].to_numpy() for name in own.column_names}
        labels, buckets = column["label"] == 1, column["bucket"].astype(np.uint8)
        if labels.all() or not labels.any() or len(np.unique(buckets)) < MIN_BUCKETS:
            raise StudyError(
                f"The {split} split has {labels.sum()} positives and {(~labels).sum()} negatives, "
                f"from too few users or of one kind only. An interval needs both kinds, from more "
                f"than {MIN_BUCKETS} users: use more interactions, or another `evaluation.split`."
            )
        payoffs = Payoffs(*(column[name] for name in PAYOFFS))
        ratings = column["rating"].astype(np.float64)
        return Held(
            column["example_id"],
            labels,
            column["sampled"],
            ratings,
            column["covered"],
            buckets,
            payoffs,
        )

    yardstick = Yardstick(
        held("validation"), held("test"), study.economics, study.evaluation.threshold, coverage_bits
    )
    _require_coverage(study, yardstick)
    return yardstick


def _require_coverage(study: Study, yardstick: Yardstick) -> None:
    for name in study.priced:
        splits = yardstick.validation, yardstick.test
        is_known = name in yardstick.coverage_bits
        if study.dimensions[name].full_coverage and not (
            is_known and all(yardstick.coverage(name, held).any() for held in splits)
        ):
            raise StudyError(
                f"dimensions.{name}: its sample covers no held-out example, so nothing can be "
                "scaled up to `full_coverage`. Ask for a larger sample."
            )


def measure_predictions(
    sources: Sources, examples: DataFrame, yardstick: Yardstick, predictions: Predictions
) -> dict[Coalition, Measurements]:
    """Each model's measurements, with a leading axis of seeds."""
    priced, fits = sources.study.priced, predictions.fits
    coalitions = [parse_model(model, priced) for model, _ in fits]
    in_depth = [
        len(one) in (0, len(priced)) or (len(one) == 1 and one <= set(priced)) for one in coalitions
    ]
    work = partial(_measure_fit, yardstick, in_depth)
    together = max(1, _SCORES_PER_TASK // len(yardstick.ids))
    results = parts.collect(parts.run_tasks(predictions.packs, len(fits), work, together))
    problems = [
        f"Predictions of {model}, seed {seed}: {results[at].get('problem')}"
        for at, (model, seed) in enumerate(fits)
        if results[at].names("problem")
    ]
    if problems:
        fix = "Score every validation and test row of `examples` once for each model and seed."
        raise StudyError(
            *problems[:10], *[f"... and {len(problems) - 10} more."] * (len(problems) > 10), fix
        )
    by_fit = [results[at].get("measured") for at in range(len(fits))]
    if predictions.top_items is not None:
        from_lists = measure_lists(sources, examples, predictions.top_items, fits)
        for own, lists in zip(by_fit, from_lists, strict=True):
            own |= lists
    seeds: dict[Coalition, list[Measurements]] = defaultdict(list)
    for at in sorted(range(len(fits)), key=lambda at: fits[at][1]):
        seeds[coalitions[at]].append(by_fit[at])
    return {coalition: _stacked(seeds[coalition]) for coalition in dict.fromkeys(coalitions)}


def measure_random(yardstick: Yardstick, study: Study) -> Measurements:
    """The paper's baseline of random predictions: a fair coin for each example."""
    seeds = [derive_seed(study.seed, "random", seed) for seed in range(study.model.seeds)]
    scores = (np.random.default_rng(seed).random(len(yardstick.ids)) for seed in seeds)
    return _stacked([yardstick.measure(own, with_scenarios=False, threshold=0.5) for own in scores])


def _stacked(seeds: list[Measurements]) -> Measurements:
    shared = [key for key in seeds[0] if all(key in own for own in seeds)]
    return {key: np.stack([own[key] for own in seeds]) for key in shared}


def _measure_fit(
    yardstick: Yardstick, in_depth: Sequence[bool], task: int, inputs: parts.Inputs
) -> Iterator[parts.Output]:
    found: Measurements = {}
    try:
        scores = _aligned(
            yardstick, inputs.columns("scores"), "score", np.ones(len(yardstick.ids), bool)
        )
        if np.ptp(scores) == 0:
            raise StudyError(f"every score is {scores[0]:g}.")
        found |= yardstick.measure(scores, in_depth[task])
        if ratings := inputs.columns("ratings"):
            is_rated = ~np.isnan(
                np.concatenate([yardstick.validation.ratings, yardstick.test.ratings])
            )
            found |= yardstick.measure_ratings(
                _aligned(yardstick, ratings, "predicted_rating", is_rated)
            )
    except StudyError as problem:
        yield task, "problem", str(problem)
    yield task, "measured", found


def _aligned(
    yardstick: Yardstick, given: parts.Columns | None, column: str, needed: np.ndarray
) -> np.ndarray:
    """One value per held-out example. Rows for other examples, such as training's, are ignored."""
    assert given is not None
    positions = yardstick.positions(given["example_id"])
    values, positions = given[column][positions >= 0], positions[positions >= 0]
    counts = np.bincount(positions, minlength=len(needed))
    aligned = np.zeros(len(needed))
    aligned[positions] = values
    faults = {
        "missing": (counts == 0) & needed,
        "repeated": counts > 1,
        f"without a finite {column}": ~np.isfinite(aligned) & needed,
    }
    if found := [f"{mask.sum():,} {fault}" for fault, mask in faults.items() if mask.any()]:
        raise StudyError(f"of {needed.sum():,} examples, {' and '.join(found)}.")
    return aligned
