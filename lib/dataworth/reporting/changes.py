"""What has changed since the study's previous valuation."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dataworth.errors import redact
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Block, Cell, Cells, Section, Table
from dataworth.reporting.purchases import ranked_decisions, verdict_of
from dataworth.reporting.words import ABSENT, Unit, estimate_in, listed, plain, ranged, unit_of

_TITLE = "Since the previous run"
_NO_BEARING = ("output", "coldstart.", "recommend.")


def changes(run: FinishedRun) -> Section:
    if run.earlier is None:
        return Section(_TITLE, ["No earlier valuation of this study is stored."])
    runs = run.earlier, run
    then, now = ({row.dimension: row for row in ranked_decisions(one)} for one in runs)
    moved = [name for name in now if name in then and now[name].verdict != then[name].verdict]
    text = [
        f"The previous run, {run.earlier.row['run_id']}, finished on {run.earlier.finished}.",
        f"The verdict has changed for {listed(moved)}." if moved else "No verdict has changed.",
    ]
    (unit_then, length_then), (unit, length) = map(_basis, runs)
    compares = (unit_then, length_then) == (unit, length)
    if not compares:
        text.append(
            f"Its amounts were in {unit_then}{length_then} and these are in {unit}{length}, so "
            "they are not set side by side."
        )
    elif _best_set(run.earlier) != _best_set(run):
        text.append("The chosen set has changed, and each value is measured beside it.")
    if changed := [n for n, pin in run.inputs.items() if run.earlier.inputs.get(n, pin) != pin]:
        text.append(f"The data has changed in {listed(changed)}.")
    rows: Cells = []
    for name in now | then:
        pair = then.get(name), now.get(name)
        verdicts = [
            verdict_of(one, row) if row else Cell(ABSENT, "not priced")
            for one, row in zip(runs, pair, strict=True)
        ]
        values = [ranged(estimate_in(row, "break_even")) for row in pair if compares]
        rows.append([name, *verdicts, *values])
    headers = ["Source", "Verdict then", "Verdict now", *["Value then", "Value now"] * compares]
    blocks: list[Block] = [" ".join(text), Table(unit.caption if compares else "", headers, rows)]
    if settings := list(_changed_settings(*runs)):
        blocks.append(Table("Changes to the study", [], settings, is_prose=True))
    return Section(_TITLE, blocks)


def _basis(run: FinishedRun) -> tuple[Unit, str]:
    """A slot is worth less in a longer list, so the length is part of the unit."""
    task, length = (run.config["evaluation"][key] for key in ("decide_by", "n"))
    return unit_of(run, task), f", in lists of {length}" if task == "top_n" else ""


def _best_set(run: FinishedRun) -> set[str]:
    return {name for row in run.rows("portfolios", chosen=True) for name in row.dimensions}


def _changed_settings(earlier: FinishedRun, run: FinishedRun) -> Iterator[list[str]]:
    then, now = (pd.json_normalize(one.config).to_dict("records")[0] for one in (earlier, run))
    for key, value in now.items():
        if then.get(key, value) != value and not key.startswith(_NO_BEARING):
            is_long = isinstance(value, list) or key.endswith(".query")
            yield [key, "changed" if is_long else f"from {_shown(then[key])} to {_shown(value)}"]


def _shown(setting: Any) -> str:
    if setting is None:
        return "not set"
    return plain(setting) if isinstance(setting, float) else redact(str(setting))
