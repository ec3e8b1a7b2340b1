"""A verdict for each dimension, with its reason in plain words."""

import math
from collections.abc import Iterator
from typing import Any

from dataworth.valuation.coalitions import NOTHING, Coalition, model_name
from dataworth.valuation.intervals import Estimate
from dataworth.valuation.measuring import Key
from dataworth.valuation.portfolio import Market

_PARTLY_COVERED = 0.8
_ALMOST_NOTHING = 0.1


def money(amount: float) -> str:
    """Three significant digits at least, and never an exponent."""
    if amount == 0 or not math.isfinite(amount):
        return f"{amount:.0f}"
    return f"{amount:,.{min(max(0, 2 - math.floor(math.log10(abs(amount)))), 8)}f}"


def decide(
    market: Market, chosen: Coalition, name: str, coverage: dict[str, Any] | None
) -> dict[str, Any]:
    """A row of `decisions`. `coverage` is the dimension's row of that table, if it has one."""
    study, margin = market.study, market.margin(name, chosen)
    cost = market.cost(frozenset([name]))
    row: dict[str, Any] = {
        "dimension": name,
        "cost": cost,
        "task": study.evaluation.decide_by,
        "volume": market.volume,
        "currency": study.economics.currency,
    }
    if margin is None:
        missing = model_name(chosen ^ {name}, study.priced)
        reason = (
            f"It cannot be judged beside the chosen set: there are no predictions for {missing}."
        )
        return row | {"verdict": "unclear", "reason": reason}
    verdict, conclusion = _verdict(market, chosen, name, margin, cost)
    sentences = [
        _worth(market, chosen, name, margin),
        conclusion,
        *_caveats(market, chosen, name, coverage),
    ]
    roi = (margin.value - cost) / cost if cost else None
    return (
        row
        | margin.columns("break_even")
        | {"verdict": verdict, "reason": " ".join(sentences), "roi": roi}
    )


def _amount(market: Market, amount: Estimate) -> str:
    currency = market.study.economics.currency
    return f"{money(amount.value)} {currency} (95%: {money(amount.low)} to {money(amount.high)})"


def _worth(market: Market, chosen: Coalition, name: str, margin: Estimate) -> str:
    others = [other for other in market.study.priced if other in chosen - {name}]
    beside = f"Beside {' and '.join(others)} it" if others else "It"
    volume = market.study.economics.volume
    period = f"over {volume:,.0f} decisions" if volume else "per decision"
    return f"{beside} adds {_amount(market, margin)} {period}."


def _verdict(
    market: Market, chosen: Coalition, name: str, margin: Estimate, cost: float
) -> tuple[str, str]:
    bar = f"its cost of {money(cost)}" if cost else "zero"
    if placebo := market.placebo_gain(name):
        return "unclear", (
            f"But a shuffled copy of it also gains, {_amount(market, placebo)}, so some of the "
            "gain may come from which keys it covers, or from the model, and not from its values."
        )
    if margin.high < cost:
        return "skip", f"The whole range is below {bar}."
    if not market.affordable(chosen | {name}):
        budget = money(market.study.economics.budget or 0)
        return "skip", f"At {money(cost)} it does not fit the budget of {budget}."
    if margin.low > cost and name in chosen:
        return "buy", f"The whole range is above {bar}."
    if margin.low > cost:
        return "unclear", f"That is above {bar}, but the set with it did not hold up as a whole."
    return "unclear", f"The range includes {bar}; more data or more seeds would narrow it."


def _caveats(
    market: Market, chosen: Coalition, name: str, coverage: dict[str, Any] | None
) -> Iterator[str]:
    study = market.study
    alone, margin = market.margin(name, NOTHING), market.margin(name, chosen)
    if alone and margin and alone.low > max(margin.high, 0):
        yield f"Alone it would add {money(alone.value)}: it overlaps with the chosen set."
    if coverage and study.dimensions[name].full_coverage:
        yield (
            f"This is an estimate for a set that covers {coverage['full_coverage']:.0%} of "
            f"decisions, from a sample that covers {coverage['share']:.0%}."
        )
    elif coverage and coverage["share"] < _PARTLY_COVERED:
        yield (
            f"It has data for {coverage['share']:.0%} of decisions; if it is a sample, set "
            "`full_coverage` to price the full set."
        )
    if study.evaluation.decide_by == "classification":
        measured = market.measured[chosen | {name}]
        share, rate = measured[Key("share_recommended")].mean(), study.economics.base_rate
        if share < _ALMOST_NOTHING * (rate or 0.1):
            yield (
                f"At this base rate and these payoffs the best policy recommends almost nothing "
                f"({share:.2%} of decisions), so no data can be worth much; see `sensitivity`."
            )
        if share > 0.99:
            yield (
                "With these payoffs the best policy recommends almost everything, so no data "
                "can be worth much; see `sensitivity`."
            )
