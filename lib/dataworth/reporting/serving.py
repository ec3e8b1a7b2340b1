"""What a `recommend` run served, and a sample of what it takes the new items to resemble."""

from collections import defaultdict

from dataworth.errors import redact
from dataworth.reporting.cold_start import model_label
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Cell, Lead, Section, Table

_FIGURES = {"new_items": "New items", "served_users": "Users"}
_CAUTIONS = {
    "items_without_features": "New items with no feature that the model uses",
    "users_without_history": "Users with no liked item to go by, whose lists are not personal",
    "unseen_features": "Feature values that the model has not seen, and ignores",
}


def served(run: FinishedRun) -> Lead:
    summary = run.summary
    if not summary["new_items"]:
        return Lead("There was no new item to recommend.", [])
    return Lead(
        "The new items are ranked for each user.",
        [
            f"Each list has up to {run.config['recommend']['n']} of them, chosen by "
            f"{model_label(summary['model']).text} ({summary['model']}). The lists are in the "
            "table “recommendations”."
        ],
        [(label, Cell(f"{summary[key]:,}")) for key, label in _FIGURES.items()],
        [f"{label}: {summary[key]:,}." for key, label in _CAUTIONS.items() if summary.get(key)],
    )


def neighbours(run: FinishedRun) -> Section:
    nearest = defaultdict(list)
    for row in sorted(run.rows("item_neighbors"), key=lambda row: (row.item, row.rank)):
        nearest[row.item].append(redact(row.neighbor))
    rows = [[redact(item), ", ".join(others)] for item, others in nearest.items()]
    text = (
        "A new item is offered to the users who liked the items that it resembles. Someone who "
        "knows the catalogue can tell from this sample whether those make sense."
    )
    table = Table("", ["New item", "Resembles, nearest first"], rows, is_prose=True)
    return Section("What the new items resemble", [text, table] if rows else [])
