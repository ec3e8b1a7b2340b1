"""What stands behind the values: overlap, placebos, coverage, and the models' accuracy."""

from dataclasses import replace
from typing import Any

import pandas as pd

from dataworth.reporting.charts import Row, interval_chart
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Block, Cell, Cells, Exhibit, Section, Table
from dataworth.reporting.words import (
    ABSENT,
    amount,
    listed,
    percent,
    ranged,
    source_name,
    unit_of,
)
from dataworth.study.study import ALL, PLACEBO_PREFIX
from dataworth.valuation.coalitions import BASELINE, RANDOM

_METHODS = {"add_one": "Alone", "shapley": "Fair share", "drop_one": "Added last"}
_MEANINGS = {
    "add_one": "“Alone” is what a source adds when no other is bought.",
    "shapley": "“Fair share” splits the value of all sources among them (the Shapley value).",
    "drop_one": "“Added last” is what it still adds once all the others are there: far below "
    "“alone”, it says that they hold much the same information.",
}
_TASKS = {
    "classification": "Yes or no",
    "ranking": "Any cut-off",
    "top_n": "Top of the list",
    "rating": "Ratings",
}


def overlap(run: FinishedRun, task: str, title: str, *preface: str) -> Section:
    unit = unit_of(run, task)
    values = {method: found for method in _METHODS if (found := run.values(task, method))}
    names = dict.fromkeys(name for found in values.values() for name in found if name != ALL)
    if not names:
        return Section(title, [])
    rows = [Row(name, [unit.of(found.get(name)) for found in values.values()]) for name in names]
    series, table = [_METHODS[method] for method in values], _cells(rows)
    if len(names) > 1 and (together := values.get("add_one", {}).get(ALL)):
        table.append([source_name(ALL), ranged(unit.of(together)), *[""] * (len(series) - 1)])
    text = [*(_MEANINGS[method] for method in values), "All are before costs.", *_as_sampled(run)]
    exhibit = Exhibit(
        interval_chart(unit.caption, series, rows), Table(unit.caption, ["Source", *series], table)
    )
    return Section(title, [*preface, " ".join(text), exhibit])


def placebos(run: FinishedRun, task: str) -> Section:
    title, unit = "Placebo check", unit_of(run, task)
    real, shuffled = run.values(task, "add_one"), run.values(task, "placebo")
    if not shuffled:
        return Section(title, ["This run has no shuffled copies, so this check was not made."])
    failed = [name for name, row in shuffled.items() if row.value_low > 0]
    names = dict.fromkeys([*failed, *(name for name in real if name in shuffled), *shuffled])
    rows = [Row(name, [unit.of(real.get(name)), unit.of(shuffled[name])]) for name in names]
    results = {True: Cell("failed", tone="bad"), False: Cell("passed", tone="good")}
    table: Cells = [
        [*cells, results[name in failed]] for name, cells in zip(names, _cells(rows), strict=True)
    ]
    finding = "No shuffled copy clearly gains."
    if failed:
        finding = f"It failed for {listed(failed)}: do not rely on the value measured there."
    if unchecked := [name for name in real if name not in shuffled and name != ALL]:
        finding += f" It was not made for {listed(unchecked)}."
    series = ["Real, alone", "Shuffled"]
    return Section(
        title,
        [
            "Each source was tried again with its values shuffled, which leaves nothing to learn "
            f"from them. If the shuffled copy gains too, the gain is suspect. {finding}",
            Exhibit(
                interval_chart(unit.caption, series, rows),
                Table(unit.caption, ["Source", *series, "Check"], table),
            ),
        ],
    )


def coverage(run: FinishedRun) -> Section:
    rows = sorted(run.rows("coverage"), key=lambda row: (row.share, row.dimension))
    if not rows:
        return Section("Coverage", [])
    if all(row.share == 1 for row in rows):
        return Section("Coverage", ["Every source has data for every decision tested."])
    per_decision = replace(unit_of(run, "classification").per_decision, decision="covered decision")
    table: Cells = []
    for row in rows:
        full = run.config["dimensions"][row.dimension]["full_coverage"]
        note = f"a sample; the full set is taken to cover {percent(full)}" if full else ""
        covered = ranged(per_decision.of(row, "covered_value"))
        table.append([Cell(row.dimension, note), percent(row.share), covered])
    text = (
        "A source can only help with the decisions that it has data for, so a vendor's sample "
        "looks less valuable than the full data set."
    )
    headers = ["Source", "Decisions covered", "Value alone, where covered"]
    return Section("Coverage", [text, Table(per_decision.caption, headers, table)])


def accuracy_and_value(run: FinishedRun) -> Section:
    scores = {row.model: row for row in run.rows("model_scores")}
    count, baseline = len(run.rows("decisions")), scores[BASELINE]
    labels = {RANDOM: "A coin toss", BASELINE: "Baseline: no source bought"}
    for model in sorted(scores, key=lambda model: (model.count("+"), -scores[model].accuracy)):
        added = model.split("+")[1:]
        if len(added) == 1 and not added[0].startswith(PLACEBO_PREFIX):
            labels[model] = f"With {added[0]}"
        elif len(added) == count > 1:
            labels[model] = "With all sources"
    rows = [_score(label, scores[m], baseline) for m, label in labels.items() if m in scores]
    blocks: list[Block] = [
        "Accuracy is the share of test examples that a model gets right; AUC is how often it "
        "ranks a wanted item above an unwanted one. The payoff weighs each outcome by what it "
        "earns or costs, so it can rise while accuracy falls.",
        Table(
            f"Payoffs in {unit_of(run, 'classification').per_decision}",
            ["Model", "Accuracy", "AUC", "Payoff", "Over baseline"],
            rows,
        ),
        *_by_task(run),
    ]
    return Section("Accuracy and value", blocks)


def _score(label: str, row: Any, baseline: Any) -> list[str]:
    gain = ABSENT if row is baseline else amount(row.expected_value - baseline.expected_value)
    auc = ABSENT if pd.isna(row.auc) else f"{row.auc:.3f}"
    return [label, f"{row.accuracy:.2%}", auc, amount(row.expected_value), gain]


def _by_task(run: FinishedRun) -> list[Table]:
    values = {task: found for task in _TASKS if (found := run.values(task, "add_one"))}
    if len(values) < 2:
        return []
    units = {task: unit_of(run, task).per_decision for task in values}
    rows = [
        Row(source_name(name), [units[task].of(found.get(name)) for task, found in values.items()])
        for name in values["classification"]
    ]
    headers = [f"{_TASKS[task]}: {unit}" for task, unit in units.items()]
    caption = "Each source alone, by the use that is made of the model. Columns do not add up"
    return [Table(caption, ["Source", *headers], _cells(rows))]


def _cells(rows: list[Row]) -> Cells:
    return [[row.label, *map(ranged, row.marks)] for row in rows]


def _as_sampled(run: FinishedRun) -> list[str]:
    sampled = [name for name, one in run.config["dimensions"].items() if one["full_coverage"]]
    return [f"The sample of {listed(sampled)} is not scaled up here."] if sampled else []
