"""The parts of a page. Every string is plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup


@dataclass(frozen=True)
class Cell:
    """`note` goes below in small type; a `tone` of good, bad or unsure makes the text a badge."""

    text: str
    note: str = ""
    tone: str = ""


Cells = list[list[Cell | str]]


@dataclass(frozen=True)
class Table:
    """The first column names the row. The others are figures, unless the table `is_prose`."""

    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    is_prose: bool = False


@dataclass(frozen=True)
class Key:
    label: str
    glyph: str
    colour: str


@dataclass(frozen=True)
class Chart:
    caption: str
    svg: Markup
    keys: Sequence[Key]


@dataclass(frozen=True)
class Exhibit:
    """A chart beside the table of its figures."""

    chart: Chart
    table: Table


Block = str | Table | Exhibit


@dataclass(frozen=True)
class Section:
    """A string among the `blocks` is a paragraph. A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Lead:
    """The top of the page: all that a reader in a hurry sees."""

    headline: str
    sentences: Sequence[str]
    figures: Sequence[tuple[str, Cell]] = ()
    cautions: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    subject: str
    lead: Lead
    sections: Sequence[Section]
