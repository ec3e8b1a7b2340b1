"""Every model's measurements to the small result tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dataworth.lake import valuation_tables as tables
from dataworth.lake.schema import ResultTable
from dataworth.study import Study
from dataworth.study.study import ALL
from dataworth.valuation.coalitions import (
    NOTHING,
    RANDOM,
    Coalition,
    model_name,
    placebo_of,
    shapley_values,
)
from dataworth.valuation.decisions import decide
from dataworth.valuation.intervals import estimate
from dataworth.valuation.measuring import Key, Measurements, Yardstick
from dataworth.valuation.portfolio import Market

Row = dict[str, Any]
Measured = Mapping[Coalition, Measurements]
_TASKS = ("classification", "ranking", "top_n", "rating")


def result_tables(
    study: Study, yardstick: Yardstick, measured: Measured, random: Measurements
) -> dict[ResultTable, pd.DataFrame]:
    market = Market(study, measured)
    chosen = market.choose()
    coverage = {row["dimension"]: row for row in _coverage(study, yardstick, measured)}
    named = {RANDOM: random} | {model_name(one, study.priced): own for one, own in measured.items()}
    rows = {
        tables.MODEL_SCORES: [_model_score(name, own) for name, own in named.items()],
        tables.DIMENSION_VALUES: _dimension_values(study, measured),
        tables.PORTFOLIOS: [_portfolio(market, one, chosen) for one in market.offers],
        tables.DECISIONS: [
            decide(market, chosen, name, coverage.get(name)) for name in study.priced
        ],
        tables.SENSITIVITY: _sensitivity(study, yardstick, measured),
        tables.COVERAGE: coverage.values(),
    }
    return {table: pd.DataFrame(list(own)) for table, own in rows.items()}


def _alone(study: Study, measured: Mapping[Coalition, object]) -> dict[str, Coalition]:
    """The models behind the `add_one` values."""
    named = {name: frozenset([name]) for name in study.priced} | {ALL: frozenset(study.priced)}
    return {name: coalition for name, coalition in named.items() if coalition in measured}


def _model_score(name: str, measured: Measurements) -> Row:
    tn, fp, fn, tp = measured[Key("confusion")].mean(axis=0)
    means = {"expected_value": "classification"} | {
        column: column for column in ("auc", "share_recommended", "precision_at_n", "mae")
    }
    return {
        "model": name,
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "accuracy": (tp + tn) / (tp + fp + tn + fn),
        "recall": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        **{
            column: measured[Key(key)].mean()
            for column, key in means.items()
            if Key(key) in measured
        },
    }


def _dimension_values(study: Study, measured: Measured) -> Iterator[Row]:
    for task in (task for task in _TASKS if task in study.evaluation.all_tasks):
        worth = {one: own[Key(task)] for one, own in measured.items() if Key(task) in own}
        yield from task_values(study, task, worth)


def task_values(study: Study, task: str, worth: Mapping[Coalition, np.ndarray]) -> Iterator[Row]:
    """Rows of `dimension_values`, by every method for which `worth` has the models."""
    everything = frozenset(study.priced)
    pairs = [(name, "add_one", one, NOTHING) for name, one in _alone(study, worth).items()]
    pairs += [(name, "drop_one", everything, everything - {name}) for name in study.priced]
    pairs += [(name, "placebo", placebo_of(name), NOTHING) for name in study.priced]
    gains: dict[tuple[str, str], np.ndarray] = {
        (name, method): worth[with_it] - worth[without]
        for name, method, with_it, without in pairs
        if with_it in worth and without in worth
    }
    shapley = shapley_values(worth, study.priced, study.seed)
    gains |= {(name, "shapley"): samples for name, samples in shapley.items()}
    for (name, method), samples in gains.items():
        row: Row = {"dimension": name, "task": task, "method": method}
        yield row | estimate(samples).columns("value")


def _portfolio(market: Market, coalition: Coalition, chosen: Coalition) -> Row:
    return estimate(market.net(coalition, "test")).columns("net") | {
        "dimensions": [name for name in market.study.priced if name in coalition],
        "cost": market.cost(coalition),
        "validation_net": market.net(coalition, "validation").mean(),
        "within_budget": market.affordable(coalition),
        "chosen": coalition == chosen,
    }


def _sensitivity(study: Study, yardstick: Yardstick, measured: Measured) -> Iterator[Row]:
    for name, coalition in _alone(study, measured).items():
        own = measured[coalition]
        for scenario in yardstick.scenarios:
            key = Key("classification", "test", scenario)
            yield estimate(own[key] - measured[NOTHING][key]).columns("value") | {
                "dimension": name,
                "scenario": scenario.name,
                "setting": scenario.setting,
                "share_recommended": own[Key("share_recommended", "test", scenario)].mean(),
            }


def _coverage(study: Study, yardstick: Yardstick, measured: Measured) -> Iterator[Row]:
    test = yardstick.test
    for name, bit in yardstick.coverage_bits.items():
        share = np.average(yardstick.coverage(name, test), weights=yardstick.weights(test))
        full = study.dimensions[name].full_coverage or 1.0
        row: Row = {"dimension": name, "bit": bit, "share": share, "full_coverage": full}
        if frozenset([name]) in measured:
            key = Key("classification", "test", name)
            covered = estimate(measured[frozenset([name])][key] - measured[NOTHING][key])
            row |= covered.columns("covered_value") | covered.scaled(full).columns("full_value")
        yield row
