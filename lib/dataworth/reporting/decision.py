"""The top of a valuation's report: what to buy, for how much, and what to beware of."""

from collections.abc import Iterator
from typing import Any

from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Cell, Lead
from dataworth.reporting.sensitivity import base_rate_caution
from dataworth.reporting.words import (
    Unit,
    amount,
    estimate_in,
    listed,
    notional_caution,
    ranged,
    span,
)
from dataworth.valuation.intervals import Estimate


def cost_of(run: FinishedRun, dimension: str) -> float | None:
    """None if the study gives none, which `decisions` records as 0."""
    return run.config["dimensions"].get(dimension, {}).get("cost")


def has_costs(run: FinishedRun) -> bool:
    return any(cost_of(run, name) is not None for name in run.config["dimensions"])


def chosen_portfolio(run: FinishedRun) -> Any:
    return run.rows("portfolios", chosen=True)[0]


def decision(run: FinishedRun, unit: Unit) -> Lead:
    chosen = chosen_portfolio(run)
    names, net = list(chosen.dimensions), Estimate(chosen.net, chosen.net_low, chosen.net_high)
    cautions = [*notional_caution(unit), *_cautions(run, names, net, chosen.validation_net)]
    if not names:
        return Lead(_headline(run), [*_nearest_miss(run, unit), *_the_rest(run, [])], (), cautions)
    subject = f"The chosen set is {listed(names)}. It"
    if set(names) == set(_judged(run, "buy")):
        subject = "It" if len(names) == 1 else "This set"
    if has_costs(run):
        gain = (
            f"{subject} brings a net gain of {amount(net.value)} {unit} (95% range: {span(net)}), "
            f"after its cost of {amount(chosen.cost)}."
        )
        figures = [
            (f"Value, {unit.currency}", ranged(net.scaled(1, minus=-chosen.cost))),
            (f"Cost, {unit.currency}", Cell(amount(chosen.cost))),
            (f"Net gain, {unit.currency}", ranged(net)),
        ]
    else:
        gain = (
            f"{subject} adds {amount(net.value)} {unit} (95% range: {span(net)}). The study gives "
            "no costs, so none is deducted."
        )
        figures = []
    return Lead(_headline(run), [gain, *_the_rest(run, names)], figures, cautions)


def _judged(run: FinishedRun, verdict: str) -> list[str]:
    order = list(run.config["dimensions"])
    return sorted((r.dimension for r in run.rows("decisions", verdict=verdict)), key=order.index)


def _headline(run: FinishedRun) -> str:
    buy = _judged(run, "buy")
    if not buy and chosen_portfolio(run).net_low > 0:
        gains = "pays" if has_costs(run) else "adds value"
        return f"The chosen set {gains}, but the case for each source in it is open."
    if not has_costs(run):
        return f"Worth having: {listed(buy)}." if buy else "No source is shown to add value."
    if buy:
        return f"Buy {listed(buy)}."
    return "No purchase is proven to pay yet." if _judged(run, "unclear") else "Buy nothing."


def _nearest_miss(run: FinishedRun, unit: Unit) -> Iterator[str]:
    measured = [(r, e) for r in run.rows("decisions") if (e := estimate_in(r, "break_even"))]
    if measured:
        row, worth = max(measured, key=lambda pair: pair[1].value - pair[0].cost)
        cost = f", and costs {amount(row.cost)}" if row.cost else ""
        yield (
            f"The nearest to paying, {row.dimension}, adds {amount(worth.value)} {unit} "
            f"(95% range: {span(worth)}){cost}."
        )


def _the_rest(run: FinishedRun, chosen: list[str]) -> Iterator[str]:
    if skip := _judged(run, "skip"):
        yield f"Skip {listed(skip)}."
    if unclear := _judged(run, "unclear"):
        inside = [name for name in unclear if name in chosen]
        counted = f"; the figure above counts {listed(inside)} in" if inside else ""
        yield f"The evidence does not settle {listed(unclear)}{counted}."


def _cautions(
    run: FinishedRun, chosen: list[str], net: Estimate, validation_net: float
) -> Iterator[str]:
    if has_costs(run) and (free := [name for name in chosen if cost_of(run, name) is None]):
        yield f"The study gives no cost for {listed(free)}, so none is deducted."
    if sampled := [name for name in chosen if run.config["dimensions"][name]["full_coverage"]]:
        yield f"The value of {listed(sampled)} is scaled up from a sample to the full data set."
    # Validation data is half the size, so noise alone rarely parts them by the range's full width.
    if abs(net.value - validation_net) > net.high - net.low:
        yield (
            "On the part of the data that was used to pick this set, the same figure was "
            f"{amount(validation_net)} and not {amount(net.value)}. The gain may vary by more "
            "than its range says."
        )
    if chosen:
        yield from base_rate_caution(run)
    if cut_short := len(run.rows("fits", tuning=False, converged=False)):
        yield (
            f"Training was stopped while {cut_short:,} of the models were still improving, which "
            "can overstate a source's value."
        )
