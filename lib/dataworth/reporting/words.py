"""Numbers, units and lists as the reader sees them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Cell
from dataworth.study.study import ALL
from dataworth.study.valuation import Economics
from dataworth.valuation.decisions import money
from dataworth.valuation.intervals import Estimate

ABSENT = "\N{EN DASH}"
_NAMES_LISTED, _LETTERS_LISTED = 5, 120
_DECISIONS = {"top_n": "list slot", "cold_start": "new-item slot", "rating": "rating"}


@dataclass(frozen=True)
class Unit:
    """What an amount is in. Amounts compare only where their units are equal."""

    currency: str
    decision: str
    volume: float | None
    is_notional: bool

    def __str__(self) -> str:
        currency = f"notional {self.currency}" if self.is_notional else self.currency
        if self.volume is None:
            return f"{currency} per {self.decision}"
        return f"{currency} across {self.volume:,.0f} {self.decision}s"

    @property
    def caption(self) -> str:
        return f"In {self}"

    @property
    def per_decision(self) -> "Unit":
        return replace(self, volume=None)

    def of(self, row: Any, column: str = "value") -> Estimate | None:
        """A row's amount per decision, in this unit."""
        found = estimate_in(row, column)
        return found and found.scaled(self.volume or 1.0)


def unit_of(run: FinishedRun, task: str) -> Unit:
    """The study's volume counts the decisions of its deciding task, and of no other."""
    economics, defaults = run.config["economics"], Economics()
    stakes = {"error_cost": defaults.error_cost} if task == "rating" else defaults.payoffs
    return Unit(
        economics["currency"],
        _DECISIONS.get(task, "decision"),
        economics["volume"] if task == run.config["evaluation"]["decide_by"] else None,
        all(economics[name] == default for name, default in stakes.items()),
    )


def notional_caution(unit: Unit) -> list[str]:
    caution = (
        "These amounts are not real money. The study keeps the default payoffs, so use them to "
        "rank the sources, and have your own payoffs put in before you compare them with a price."
    )
    return [caution] if unit.is_notional else []


def estimate_in(row: Any, column: str) -> Estimate | None:
    """The columns `x`, `x_low` and `x_high`; None without the row or the measurement."""
    if row is None or pd.isna(getattr(row, column)):
        return None
    return Estimate(*(getattr(row, column + end) for end in ("", "_low", "_high")))


def amount(value: float) -> str:
    text = money(value)
    return text if text.strip("-0.") else "0"


def span(found: Estimate) -> str:
    return f"{amount(found.low)} to {amount(found.high)}"


def ranged(found: Estimate | None) -> Cell:
    if found is None:
        return Cell(ABSENT)
    return Cell(amount(found.value), span(found) if found.low < found.high else "")


def plain(value: float) -> str:
    """A setting as it was typed: no exponent, and no trailing zeros."""
    whole, point, rest = np.format_float_positional(round(value, 12), trim="-").partition(".")
    return f"{whole if abs(value) < 1 else format(int(whole), ',')}{point}{rest}"


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if pd.isna(share):
        return ABSENT
    if 0 < share < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def listed(names: Iterable[str]) -> str:
    """As many as a sentence can carry."""
    names = list(names)
    letters = accumulate(map(len, names[:_NAMES_LISTED]))
    kept = max(1, sum(count <= _LETTERS_LISTED for count in letters))
    if len(names) > kept + 1:
        names[kept:] = [f"{len(names) - kept} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def source_name(dimension: str) -> str:
    return "All sources together" if dimension == ALL else dimension
