"""Finished runs made without Spark. Valuations go through the product's own pricing."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from dataworth.lake import coldstart_tables as cold
from dataworth.lake.valuation_tables import DIMENSION_VALUES
from dataworth.reporting.finished import FinishedRun
from dataworth.study import Study
from dataworth.valuation.coalitions import planned_coalitions
from dataworth.valuation.formulas import Payoffs
from dataworth.valuation.intervals import BUCKETS
from dataworth.valuation.measuring import Held, Yardstick
from dataworth.valuation.tables import result_tables

ECONOMICS = {
    "true_positive_benefit": 4.0,
    "false_positive_cost": 1.0,
    "false_negative_cost": 0.0,
    "base_rate": 0.2,
    "volume": 1_000_000,
    "currency": "EUR",
}
AWKWARD = '<img src=x onerror=alert(1)> $a_b$ & "東京"'
_EXAMPLES = 4000


def study_of(names, costs=None, **sections):
    feature = {"kind": "category", "column": "items.genre"}
    dimensions = {name: {"features": [feature], "cost": (costs or {}).get(name)} for name in names}
    return Study.model_validate(
        {
            "name": "synthetic",
            "output": "/lake/out",
            "interactions": {"source": "/lake/ratings", "user": "user", "item": "item"},
            "tables": {"items": {"source": "/lake/items", "item": "item"}},
            "dimensions": dimensions,
        }
        | sections
    )


def finished(job, study, tables, summary, earlier=None):
    row = {
        "run_id": f"{job}-1",
        "job": job,
        "study": study.name,
        "finished_at": datetime(2026, 3, 1, 12, tzinfo=UTC),
        "config": study.model_dump_json(),
        "inputs": json.dumps({"items": {"source": "/lake/items", "version": 3}}),
        "summary": json.dumps(summary),
        "source_run_id": None,
        "software": json.dumps({"dataworth": "0.1.0"}),
    }
    stored = {table.name: _as_stored(table, rows) for table, rows in tables.items()}
    return FinishedRun(row, stored, earlier)


def _as_stored(table, rows):
    records = pd.DataFrame(rows).replace({np.nan: None}).to_dict("records")
    return pa.Table.from_pylist(records, table.arrow_schema).drop_columns("run_id").to_pandas()


def valuation(strengths, costs=None, models=None, **sections):
    """A model's score is the sum of its dimensions' signals, each of the given strength.

    `models` limits the sets that have predictions, as in a `price` run on the user's own.
    """
    study, generator = study_of(strengths, costs, **sections), np.random.default_rng(0)
    labels = generator.random(2 * _EXAMPLES) < 0.4
    payoffs = Payoffs(**{k: np.full(_EXAMPLES, v) for k, v in study.economics.payoffs.items()})
    held = [
        Held(
            ids,
            labels[ids],
            ~labels[ids] & (ids % 3 > 0),
            np.full(_EXAMPLES, np.nan),
            np.where(ids % 4, -1, -2),  # The first dimension lacks a quarter of the rows.
            ids % BUCKETS,
            payoffs,
        )
        for ids in np.split(np.arange(2 * _EXAMPLES), 2)
    ]
    bits = {name: bit for bit, name in enumerate(strengths)}
    yardstick = Yardstick(*held, study.economics, None, bits)
    signals = {
        name: strength * (strength * labels + generator.normal(size=len(labels)))
        for name, strength in {"": 0.5, **strengths}.items()
    }

    def measure(scores, in_depth):
        return {key: one[None] for key, one in yardstick.measure(scores, in_depth).items()}

    measured = {
        one: measure(
            sum(signals.get(name, 0) for name in ["", *sorted(one)]),
            len(one) in (0, 1, len(strengths)),
        )
        for one in (map(frozenset, models) if models else planned_coalitions(study))
    }
    random = measure(generator.random(len(labels)), False)
    tables = result_tables(study, yardstick, measured, random)
    return finished("value", study, tables, {"split": "random", "users": 1234})


def cold_start(chosen="cfw_d", gain=0.02, feature="items.genre = jazz"):
    """The learned model is `gain` ahead of the baseline, give or take 0.01."""
    scores = [
        {
            "model": model,
            "teacher": "rp3beta" if model == "cfw_d" else None,
            "k": k,
            "chosen": model == chosen,
            "baseline": model == "cbf",
            **dict.fromkeys(["precision", "recall", "mrr", "map", "ndcg"], (0.2 + ahead) * 10 / k),
            "ndcg_gain": ahead,
            "ndcg_gain_low": ahead - 0.01 * bool(ahead),
            "ndcg_gain_high": ahead + 0.01 * bool(ahead),
        }
        for model, ahead in {"random": -0.15, "cbf": 0.0, "cfw_d": gain}.items()
        for k in (5, 10)
    ]
    weights = [
        {"dimension": "content", "feature": feature, "weight": 3.0, "items": 40},
        {"dimension": "content", "feature": "items.genre = pop", "weight": 0.0, "items": 90},
        {"dimension": "place", "feature": "items.city = Oslo", "weight": 1.0, "items": 10},
    ]
    values = [
        {"dimension": name, "task": "cold_start", "method": "add_one"}
        | {"value": 0.25, "value_low": 0.125, "value_high": 0.375}
        for name in ("content", "all")
    ]
    summary = {"split": "random", "folds": 5, "sampled_users": 500, "items_without_features": 0}
    summary |= {"features_kept": 3, "features_read": 4}
    tables = {
        cold.COLDSTART_SCORES: scores,
        cold.FEATURE_WEIGHTS: weights,
        DIMENSION_VALUES: values,
    }
    return finished("coldstart", study_of(["content"], economics=ECONOMICS), tables, summary)


def serving(items, model_run=None):
    neighbours = [
        {"item": item, "neighbor": f"old{rank}", "rank": rank} for item in items for rank in (2, 1)
    ]
    summary = {"model": "cfw_d", "new_items": len(items)}
    if items:
        summary |= {"served_users": 2500, "users_without_history": 7, "unseen_features": 0}
    tables = {cold.ITEM_NEIGHBORS: neighbours}
    return finished("recommend", study_of(["content"]), tables, summary, model_run)


def crowded():
    """As many dimensions as a study may have, with long and awkward names."""
    names = [AWKWARD, *(f"{'W' * 30}_vendor_feed_{'x' * 60}_{number}" for number in range(29))]
    strengths = dict.fromkeys(names, 0.2) | {AWKWARD: 1.0}
    economics = ECONOMICS | {"volume": 5e10}
    return valuation(strengths, dict.fromkeys(names, 1e8), economics=economics)
