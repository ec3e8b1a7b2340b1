"""The manual's code blocks, and its generated part."""

import re
from pathlib import Path

from dataworth.lake.results import TABLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN = "# Not run"


def blocks(language):
    """(page, text) of each fenced block in a language, unless it says that it is not run."""
    found = [
        (page, text)
        for page in PAGES
        for kind, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())
        if kind == language
    ]
    return [(page, text) for page, text in found if not text.startswith(NOT_RUN)]


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def table_reference():
    sections = []
    for table in TABLES.values():
        rows = [f"| `{name}` | `{kind}` | {comment} |" for name, kind, comment in table.columns]
        head = f"## `{table.name}`\n\nOne row per {table.one_row_per}.\n"
        sections.append("\n".join([head, "| Column | Type | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(sections) + "\n"
