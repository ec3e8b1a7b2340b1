"""Each source against its cost, and the sets of sources that could be bought."""

from typing import Any

import pandas as pd

from dataworth.reporting.charts import Row, interval_chart
from dataworth.reporting.decision import chosen_portfolio, cost_of, has_costs
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Cell, Cells, Exhibit, Section, Table
from dataworth.reporting.words import ABSENT, Unit, amount, estimate_in, ranged

_TONES = {"buy": "good", "unclear": "unsure", "skip": "bad"}
_BEST_SETS = 6
_NAMES_IN_A_SET = 8


def ranked_decisions(run: FinishedRun) -> list[Any]:
    def order(row: Any) -> tuple[int, float, str]:
        loss = float("inf") if pd.isna(row.break_even) else row.cost - row.break_even
        return list(_TONES).index(row.verdict), loss, row.dimension

    return sorted(run.rows("decisions"), key=order)


def verdict_of(run: FinishedRun, row: Any) -> Cell:
    """Nobody should read "buy" beside a source whose price is unknown."""
    is_unpriced = row.verdict == "buy" and cost_of(run, row.dimension) is None
    return Cell("adds value" if is_unpriced else row.verdict, tone=_TONES[row.verdict])


def value_against_cost(run: FinishedRun, unit: Unit) -> Section:
    decisions, columns = ranked_decisions(run), 5 if has_costs(run) else 3
    marks = []
    rows: Cells = []
    for row in decisions:
        worth, cost = estimate_in(row, "break_even"), cost_of(run, row.dimension)
        marks.append(Row(row.dimension, [worth], cost))
        rows.append(
            [
                row.dimension,
                verdict_of(run, row),
                ranged(worth),
                "not given" if cost is None else amount(cost),
                ABSENT if pd.isna(row.roi) else f"{row.roi:+,.0%}",
            ][:columns]
        )
    return Section(
        "Value against cost" if has_costs(run) else "The value of each source",
        [
            "A source's value is what it adds to the rest of the chosen set, and so the most that "
            "is worth paying for it. Sources overlap, so these values do not add up to the "
            "set's. Below zero, a source made the recommendations worse. Lines and small figures "
            "are 95% ranges.",
            Exhibit(
                interval_chart(unit.caption, ["Value"], marks),
                Table(
                    unit.caption, ["Source", "Verdict", "Value", "Cost", "Return"][:columns], rows
                ),
            ),
            Table("Why", [], [[row.dimension, row.reason] for row in decisions], is_prose=True),
        ],
    )


def portfolios(run: FinishedRun, unit: Unit) -> Section:
    offers = sorted(run.rows("portfolios"), key=lambda row: (-row.net, list(row.dimensions)))
    everything = [row.dimension for row in run.rows("decisions")]
    shown = [
        row
        for place, row in enumerate(offers)
        if place < _BEST_SETS or row.chosen or len(row.dimensions) in (0, len(everything))
    ]
    marks = []
    rows: Cells = []
    for row in shown:
        name, net = _set_name(list(row.dimensions), everything), estimate_in(row, "net")
        marks.append(Row(f"{'Chosen set: ' * row.chosen}{name}", [net]))
        status = "chosen set" if row.chosen else "" if row.within_budget else "over budget"
        cost = [amount(row.cost)] * has_costs(run)
        rows.append([Cell(name, status), *cost, ranged(net)])
    measure = "Net gain" if has_costs(run) else "Value"
    text = (
        "The chosen set is the smallest that does about as well as any other. It is picked mainly "
        "on one part of the data and measured on another, so it need not come first here."
    )
    if len(shown) < len(offers):
        text += f" These are {len(shown)} of the {len(offers):,} sets measured."
    if not len(chosen_portfolio(run).dimensions):
        text += " Here it is to buy nothing."
    table = Table(unit.caption, ["Set", *["Cost"] * has_costs(run), measure], rows)
    return Section(
        "Sets of sources", [text, Exhibit(interval_chart(unit.caption, [measure], marks), table)]
    )


def _set_name(names: list[str], everything: list[str]) -> str:
    left_out = sorted(set(everything) - set(names))
    if not names:
        return "Nothing"
    if not left_out and len(names) > 1:
        return f"All {len(names)} sources"
    if len(names) > max(_NAMES_IN_A_SET, len(left_out)):
        return f"All but {', '.join(left_out)}"
    return " + ".join(names)
