"""Predictions from a table: a finished run's, or those of the user's own models."""

import json
from collections import defaultdict
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.errors import StudyError
from dataworth.lake.failures import refuse
from dataworth.lake.runs import Run, recorded_config
from dataworth.lake.table import Table
from dataworth.lake.valuation_tables import PREDICTIONS, TOP_ITEMS
from dataworth.study.tables import Source, folded
from dataworth.valuation.coalitions import BASELINE, NOTHING, RANDOM, Coalition, parse_model
from dataworth.valuation.pricing import HELD_OUT, Predictions

_SHAPE_THE_EXAMPLES = (
    *("seed", "interactions", "candidates"),
    *(f"evaluation.{key}" for key in ("split", "test_from", "negatives", "max_examples")),
)
_SHAPE_THE_MODELS = ("tables", "dimensions", "model", "evaluation.top_n_users")


def stored_predictions(run: Run, source: Row) -> Predictions:
    study, evaluation = run.study, run.study.evaluation
    _require_same_training(run, source)
    top_items: DataFrame | None = None
    if evaluation.predictions:
        rows = _own_predictions(
            run.sources.open("predictions", Source(source=evaluation.predictions))
        )
        if evaluation.top_items:
            top_items = _own_lists(
                run.sources.open("top_items", Source(source=evaluation.top_items))
            )
    else:
        rows = run.results.read(PREDICTIONS, source.run_id)
        top_items = run.results.read(TOP_ITEMS, source.run_id)
    rows = rows.where(F.col("model") != RANDOM)
    listed = rows.groupBy("model", "seed").agg(F.count("predicted_rating")).collect()
    order = {name: at for at, name in enumerate(study.priced)}

    def position(row: Row) -> tuple[Any, ...]:
        coalition = parse_model(row.model, study.priced)
        return (
            not coalition <= order.keys(),
            len(coalition),
            sorted(order.get(n, 0) for n in coalition),
            *row,
        )

    fits = [(row.model, row.seed) for row in sorted(listed, key=position)]
    _require_comparable(fits, study.priced)
    has_ratings = all(row[2] for row in listed)
    listed_splits = 0
    if top_items is not None and "top_n" in evaluation.all_tasks:
        listed_splits = top_items.select("split").distinct().count()
    for task, present, needs in (
        ("rating", has_ratings, "a `predicted_rating`"),
        ("top_n", listed_splits == len(HELD_OUT), "`top_items` in both splits"),
    ):
        if evaluation.decide_by == task and not present:
            raise StudyError(
                f'`decide_by = "{task}"` needs {needs} for every model, and these predictions '
                f'have none. Supply it, or run `dataworth value` with "{task}" in `tasks`.'
            )
    models, seeds = zip(*fits, strict=True)
    tasks = run.spark.createDataFrame(
        pa.table({"model": models, "seed": seeds, "task": range(len(fits))})
    )
    rows = rows.join(F.broadcast(tasks), ["model", "seed"])
    columns = {"scores": "score"} | ({"ratings": "predicted_rating"} if has_ratings else {})
    packs = [
        parts.pack(rows.select("task", "example_id", one), name, "task")
        for name, one in columns.items()
    ]
    return Predictions(fits, parts.union(*packs), top_items if listed_splits else None)


def _require_comparable(fits: list[tuple[str, int]], priced: list[str]) -> None:
    seeds: dict[Coalition, list[int]] = defaultdict(list)
    for model, seed in fits:
        seeds[parse_model(model, priced)].append(seed)
    if NOTHING not in seeds or len(seeds) < 2:
        found = sorted({model for model, _ in fits})
        raise StudyError(
            f"Pricing needs predictions of {BASELINE!r} and of a model with a dimension; "
            f"there are {found}."
        )
    for model, _ in fits:
        if (own := sorted(seeds[parse_model(model, priced)])) != seeds[NOTHING]:
            raise StudyError(
                f"Model {model} has predictions for seeds {own}, but {BASELINE} for "
                f"{seeds[NOTHING]}. Give every model the same seeds."
            )


def _whole_number(table: Table, column: str) -> Column:
    text = table.id(column)
    problem = refuse(
        f"{table.name}.{column} holds '", F.coalesce(text, F.lit("")), "', not a whole number."
    )
    return F.coalesce(text.try_cast("long"), problem).alias(column)


def _fit_columns(table: Table) -> list[Column]:
    has_seed = "seed" in folded(table.frame.columns)
    model = F.coalesce(table.text("model"), F.lit("")).alias("model")
    return [model, _whole_number(table, "seed") if has_seed else F.lit(0).alias("seed")]


def _own_predictions(table: Table) -> DataFrame:
    has_ratings = "predicted_rating" in folded(table.frame.columns)
    rating = table.number("predicted_rating") if has_ratings else F.lit(None).cast("double")
    score = table.number("score").alias("score")
    return table.frame.select(
        *_fit_columns(table),
        _whole_number(table, "example_id"),
        score,
        rating.alias("predicted_rating"),
    )


def _own_lists(table: Table) -> DataFrame:
    ids = [table.id(key).alias(key) for key in ("user", "item")]
    slots = table.frame.select(
        *_fit_columns(table), table.text("split").alias("split"), *ids, _whole_number(table, "rank")
    )
    repeats = (
        slots.groupBy("model", "seed", "split", "user", "item").count().where("count > 1").count()
    )
    strays = slots.where(~F.coalesce(F.col("split").isin(*HELD_OUT), F.lit(False))).count()
    if repeats or strays:
        raise StudyError(
            f"top_items repeats an item within a list {repeats:,} times, and has {strays:,} rows "
            f"whose split is not one of {list(HELD_OUT)}."
        )
    return slots


def _require_same_training(run: Run, source: Row) -> None:
    """Old predictions under a changed study would be prices for data that it no longer names."""
    then, now = _flattened(json.loads(source.config)), _flattened(recorded_config(run.study))
    is_own = bool(run.study.evaluation.predictions)
    sections = _SHAPE_THE_EXAMPLES + (() if is_own else _SHAPE_THE_MODELS)
    # A table that only one of them has may be there for a payoff; a dimension shows in `features`.
    changed = [
        key
        for key in sorted(
            then.keys() & now.keys()
            | {k for k in then.keys() ^ now.keys() if k.endswith(".features")}
        )
        if f"{key}.".startswith(tuple(f"{section}." for section in sections))
        and not key.endswith((".cost", ".full_coverage"))
        and then.get(key) != now.get(key)
    ]
    if not is_own and now["evaluation.n"] > then["evaluation.n"]:
        changed.append("evaluation.n")
    if changed:
        raise StudyError(
            f"Since run {source.run_id} the study has changed in {', '.join(changed)}, which "
            "needs new models. Run `dataworth value`, or name the run that matches in "
            "`evaluation.from_run`."
        )


def _flattened(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= (
            _flattened(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else {prefix + key: value}
        )
    return flat
