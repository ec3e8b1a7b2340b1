"""What a run assumed, and what it read."""

import json
from collections.abc import Iterator
from typing import Any

from dataworth.errors import redact
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Section, Table
from dataworth.reporting.words import plain

Fact = tuple[str, str]
_PAYOFFS = {
    "true_positive_benefit": "Offering a wanted item earns",
    "false_positive_cost": "Offering an unwanted item costs",
    "false_negative_cost": "Missing a wanted item costs",
    "true_negative_benefit": "Holding back an unwanted item earns",
}
_DECISIONS = {
    "classification": "Whether or not to offer one item to one user",
    "top_n": "Which item fills one slot in a user's list of {n}",
    "rating": "One predicted rating",
}
_SPLITS = {
    "random": "A random fifth of the interactions",
    "latest": "Each user's latest interactions",
    "date": "The interactions after one date",
}
_COUNTS = {
    "rows_read": "Rows read",
    "repeats": "Repeated rows dropped",
    "interactions": "Interactions used",
    "users": "Users",
    "items": "Items",
}


def valuation_assumptions(run: FinishedRun) -> Section:
    economics, evaluation = run.config["economics"], run.config["evaluation"]
    task, rate, volume = evaluation["decide_by"], economics["base_rate"], economics["volume"]
    facts = [("One decision is", _DECISIONS[task].format(n=evaluation["n"])), *_payoffs(run)]
    if "rating" in (task, *evaluation["tasks"]):
        facts.append(("A rating point of error costs", _money(run, economics["error_cost"])))
    facts += [
        ("Share of items that users want", f"{plain(100 * rate)}%" if rate else "Not given"),
        ("Decisions in the period that costs cover", plain(volume) if volume else "Not given"),
    ]
    if economics["budget"] is not None:
        facts.append(("Budget", _money(run, economics["budget"])))
    facts += [_baseline(run), ("Tested on", _SPLITS[run.summary["split"]])]
    limits = [f"{k.replace('_', ' ')} {v}" for k, v in run.config["candidates"].items() if v]
    facts.append(("Items that could be offered", "; ".join(limits) or "Any in the interactions"))
    if evaluation["predictions"]:
        facts.append(("Models", f"Your own, from {redact(evaluation['predictions'])}"))
    else:
        is_paper = run.config["model"]["preset"] == "paper"
        how = "with the paper's settings, untuned" if is_paper else "each tuned with equal effort"
        facts.append(("Models", f"Factorisation models, {how}"))
    return _assumptions(facts)


def cold_start_assumptions(run: FinishedRun) -> Section:
    summary = run.summary
    which = "The latest items" if summary["split"] == "launch" else "A random fifth of the items"
    facts = [
        ("Tested on", f"{which}, hidden from the model as if they were new"),
        ("Splits averaged", str(summary["folds"])),
        ("Users sampled", f"{summary['sampled_users']:,}"),
        ("Item features used", f"{summary['features_kept']:,} of {summary['features_read']:,}"),
        ("Items with none of them", f"{summary['items_without_features']:,}"),
    ]
    if run.rows("dimension_values"):
        facts += _payoffs(run)
    return _assumptions(facts)


def provenance(run: FinishedRun) -> Section:
    software = json.loads(run.row["software"])
    facts = [("Run", run.row["run_id"]), ("Finished", run.finished)]
    if run.row["source_run_id"]:
        facts.append(("Built on run", run.row["source_run_id"]))
    facts += [
        (label, f"{run.summary[key]:,}") for key, label in _COUNTS.items() if key in run.summary
    ]
    for why, count in run.summary.get("rows_left_out", {}).items():
        facts.append((f"Rows left out: {why.replace('_', ' ')}", f"{count:,}"))
    facts += [
        ("Software", ", ".join(f"{name} {version}" for name, version in software.items())),
        ("Result tables", redact(run.config["output"])),
    ]
    tables = [
        ("This run", facts),
        ("The columns of each source (a “dimension” in the study)", list(_columns(run))),
        ("Tables read", [(name, _pinned(pin)) for name, pin in run.inputs.items()]),
    ]
    return Section(
        "Where the figures come from",
        [Table(caption, [], rows, is_prose=True) for caption, rows in tables if rows],
    )


def _assumptions(facts: list[Fact]) -> Section:
    text = (
        "The figures come from replaying past behaviour, not from a live trial. A 95% range "
        "covers the luck of which users were tested and how training went. It does not cover a "
        "mistake in what follows."
    )
    return Section("Assumptions", [text, Table("", [], facts, is_prose=True)])


def _payoffs(run: FinishedRun) -> list[Fact]:
    return [(label, _money(run, run.config["economics"][key])) for key, label in _PAYOFFS.items()]


def _money(run: FinishedRun, setting: float | str) -> str:
    currency = run.config["economics"]["currency"]
    if isinstance(setting, str):
        return f"The amount in {setting}, in {currency}"
    return f"{plain(setting)} {currency}"


def _baseline(run: FinishedRun) -> Fact:
    owned = [name for name, one in run.config["dimensions"].items() if one["owned"]]
    return "Already owned, and in the baseline", ", ".join(["Past interactions", *owned])


def _columns(run: FinishedRun) -> Iterator[Fact]:
    for name, dimension in run.config["dimensions"].items():
        columns = (
            c for one in dimension["features"] for c in one.get("columns") or [one["column"]]
        )
        yield name, ", ".join(dict.fromkeys(columns))


def _pinned(pin: dict[str, Any]) -> str:
    source = redact(pin["source"])
    if "version" in pin:
        return f"{source} (Delta version {pin['version']})"
    return f"{source} (file signature {pin['files']})" if "files" in pin else source
