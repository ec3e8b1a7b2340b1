"""Results as tables in the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from dataworth.errors import redact
from dataworth.lake import valuation_tables as tables
from dataworth.lake.coldstart_tables import COLDSTART_SCORES
from dataworth.lake.runs import Result
from dataworth.lake.schema import RUNS
from dataworth.valuation.decisions import money


def _console() -> Console:
    """Users' names are never read as markup. Without a terminal, lines do not wrap early."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 110
    return console


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    _console().print(table)


def show_result(result: Result) -> None:
    run = result.results.read_small(RUNS, result.run_id).iloc[0]
    if run["job"] in ("value", "price"):
        _show_valuation(result)
    elif run["job"] == "coldstart":
        _show_coldstart(result)
    elif run["job"] == "recommend":
        _show_serving(json.loads(run["summary"]))
    show_locations(result)


def show_locations(result: Result) -> None:
    footer = f"Run {result.run_id}\nTables: {result.results.output}\nReport: {result.report}"
    _console().print(redact(re.sub(" file:/+", " /", footer)), soft_wrap=True)


def _range(row: Any) -> str:
    return f"{money(row.value)} ({money(row.value_low)} to {money(row.value_high)})"


def _show_values(title: str, values: pd.DataFrame) -> None:
    by_method: dict[str, dict[str, str]] = {}
    for row in values.itertuples():
        by_method.setdefault(row.method, {})[row.dimension] = _range(row)
    methods = [method for method in ("add_one", "shapley", "placebo") if method in by_method]
    print_table(
        title,
        ["dimension", *methods],
        pd.DataFrame(by_method)[methods].fillna("").itertuples(),
    )


def _show_valuation(result: Result) -> None:
    scores, values, decisions = (
        result.results.read_small(table, result.run_id)
        for table in (tables.MODEL_SCORES, tables.DIMENSION_VALUES, tables.DECISIONS)
    )
    added = scores["model"].str.count(r"\+")
    shown = scores[
        ((added <= 1) | (added == added.max())) & ~scores["model"].str.contains(r"\+placebo:")
    ]
    print_table(
        "Models, on test examples",
        ["model", "accuracy", "AUC", "payoff per decision"],
        [
            (m.model, f"{m.accuracy:.4f}", f"{m.auc:.4f}", f"{m.expected_value:.4f}")
            for m in shown.itertuples()
        ],
    )
    task, currency = decisions["task"][0], decisions["currency"][0]
    title = f"Value in {currency} per decision, for {task} (95% interval)"
    _show_values(title, values[values["task"] == task])
    print_table(
        "Decisions",
        ["dimension", "verdict", "reason"],
        decisions[["dimension", "verdict", "reason"]].to_numpy(),
    )


def _show_coldstart(result: Result) -> None:
    scores = result.results.read_small(COLDSTART_SCORES, result.run_id).query("k == 10")
    print_table(
        "Cold-start models at 10, on test items",
        ["model", "teacher", "precision", "recall", "MRR", "MAP", "NDCG", "gain (95%)", ""],
        [
            (
                m.model,
                m.teacher or "",
                *(f"{x:.4f}" for x in (m.precision, m.recall, m.mrr, m.map, m.ndcg)),
                "baseline" if m.baseline else f"{m.ndcg_gain_low:+.4f} to {m.ndcg_gain_high:+.4f}",
                "chosen" * m.chosen,
            )
            for m in scores.itertuples()
        ],
    )
    if scores["model"][scores["chosen"]].str.startswith("cbf").all():
        _console().print("No learned model beat content KNN on the validation items.")
    values = result.results.read_small(tables.DIMENSION_VALUES, result.run_id)
    if len(values):
        _show_values("Value per slot of a list of new items (95% interval)", values)


def _show_serving(summary: dict[str, Any]) -> None:
    keys = ["new_items", "items_without_features", "unseen_features"]
    keys += ["served_users", "users_without_history"]
    print_table(
        f"Served with {summary['model']}",
        ["", "count"],
        [(key.replace("_", " "), f"{summary.get(key, 0):,}") for key in keys],
    )


def show_check(summary: dict[str, Any]) -> None:
    left_out = {key.replace("_", " "): count for key, count in summary["rows_left_out"].items()}
    counts = {
        "rows read": summary["rows_read"],
        **{f"left out: {why}": count for why, count in left_out.items()},
        "repeats dropped": summary["repeats"],
        **{
            key: summary[key]
            for key in ("users", "items", "positives", "train", "validation", "test")
        },
        "rows without a negative": summary["rows_without_negative"],
    }
    print_table(
        f"Interactions ({summary['split']} split)",
        ["", "count"],
        [(k, f"{n:,}") for k, n in counts.items()],
    )
    # A table's fullest column stands for it; the features below have each column's coverage.
    by_size = sorted(summary["matches"], key=lambda match: match["ids"])
    keys = {(match["column"].partition(".")[0], match["key"]): match for match in by_size}
    print_table(
        "Keys",
        ["table", "key", "ids with a value", "of those, in the interactions"],
        [(*key, f"{m['ids']:,}", f"{m['matched']:,}") for key, m in sorted(keys.items())],
    )
    print_table(
        "Features",
        ["dimension", "kind", "columns", "describes", "width", "examples covered"],
        [
            (
                f["dimension"],
                f["kind"],
                f["columns"],
                f["level"],
                f"{f['width']:,}",
                f"{f['coverage']:.1%}",
            )
            for f in summary["features"]
        ],
    )
    _console().print(
        f"No leak suspected. `value` will train {summary['models']} models on {summary['shards']} "
        f"shard(s): {summary['tuning_trials']} tuning trials and {summary['fits']} fits."
    )
