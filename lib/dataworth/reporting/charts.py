"""Charts as inline SVG, drawn at the width of a phone so that no screen shrinks their text."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from dataworth.reporting.layout import Chart, Key
from dataworth.reporting.words import plain
from dataworth.valuation.intervals import Estimate

MAX_ROWS = 15
_WIDTH, _FONT_SIZE, _AXIS_HEIGHT, _LABEL_HEIGHT, _MARK_HEIGHT = 330, 12, 24, 22, 9
_INK, _GREY, _TRACK, _COST = "#1c2430", "#5b6573", "#eef1f5", "#b3261e"
# Shapes differ as well as colours, for a page printed in grey.
_SERIES = (
    ("o", "●", "#1f5fa8"),
    ("s", "■", "#c26a00"),
    ("D", "◆", "#1b7f5c"),
    ("^", "▲", "#8a4fb0"),
)
MAX_CURVES = len(_SERIES)
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dataworth",
    "text.parse_math": False,
    "font.size": _FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": _INK,
    "axes.edgecolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    **{f"{axis}tick.color": _GREY for axis in "xy"},
    **{f"{axis}tick.labelsize": _FONT_SIZE - 1 for axis in "xy"},
}
# matplotlib's settings are global, and jobs may run in threads.
_DRAWING = threading.Lock()


class Row(NamedTuple):
    """`marks` has one entry for each series."""

    label: str
    marks: Sequence[Estimate | None]
    cost: float | None = None


@dataclass(frozen=True)
class Scale:
    """A logarithmic axis. `assumed` is marked with a line."""

    ticks: Mapping[float, str]
    assumed: float


def interval_chart(caption: str, series: Sequence[str], rows: Sequence[Row]) -> Chart:
    """A track for each row, below its label, with a mark and a range for each series."""
    if len(rows) > MAX_ROWS:
        caption += f". The first {MAX_ROWS} of the table's {len(rows)} rows"
    rows, track = rows[:MAX_ROWS], _MARK_HEIGHT * (len(series) + 1)
    tops = np.arange(len(rows)) * (track + _LABEL_HEIGHT) + _LABEL_HEIGHT
    costs = [(row.cost, top) for row, top in zip(rows, tops, strict=True) if row.cost is not None]
    ends = [0.0, *(end for row in rows for mark in row.marks if mark for end in mark)]
    ends += [cost for cost, _ in costs]
    margin = 0.04 * (max(ends) - min(ends) or 25)
    left, right = min(ends) - margin, max(ends) + margin
    # Tick labels are centred, and one at the very edge would be cut off.
    ticks = [t for t in _ticks(left, right) if t == 0 or left + margin < t < right - 2 * margin]
    with _canvas(tops[-1] + track + 3, left=2) as axes:
        axes.set(xlim=(left, right), ylim=(tops[-1] + track + 3, 0), yticks=[])
        axes.set_xticks(ticks, [_short(tick) for tick in ticks])
        axes.spines[:].set_visible(False)
        axes.hlines(tops + track / 2, left, right, _TRACK, linewidth=track)
        for tick in ticks:
            axes.vlines([tick] * len(tops), tops, tops + track, "white" if tick else _GREY, lw=1)
        for row, top in zip(rows, tops, strict=True):
            axes.text(left, float(top - 5), _fitted(row.label))
        for at, (marker, _, colour) in enumerate(_SERIES[: len(series)]):
            lines = zip(rows, tops + _MARK_HEIGHT * (at + 1), strict=True)
            marks = [(*mark, y) for row, y in lines if (mark := row.marks[at])]
            value, low, high, y = np.array(marks, float).reshape(-1, 4).T
            axes.hlines(y, low, high, colour, linewidth=2)
            axes.plot(value, y, marker, color=colour, markersize=5.5)
        for cost, top in costs:
            axes.plot([cost, cost], [top + 1, top + track - 1], color=_COST, linewidth=2.5)
        return Chart(caption, _svg(axes), _keys(series) + [Key("Cost", "┃", _COST)] * bool(costs))


def curve_chart(
    caption: str, curves: Mapping[str, Mapping[float, Estimate]], scale: Scale
) -> Chart:
    """A line with a band for each name, through its estimates by setting."""
    with _canvas(190, left=52) as axes:
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.axhline(0, color=_GREY, linewidth=0.6)
        axes.axvline(scale.assumed, color=_INK, linewidth=1, linestyle=":")
        for points, (marker, _, colour) in zip(curves.values(), _SERIES, strict=False):
            settings = sorted(points)
            value, low, high = np.transpose([points[setting] for setting in settings])
            axes.fill_between(settings, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(settings, value, marker=marker, color=colour, markersize=4, linewidth=1.5)
        axes.set_xticks(list(scale.ticks), list(scale.ticks.values()))
        ticks = _ticks(*axes.get_ylim())
        axes.set_yticks(ticks, [_short(tick) for tick in ticks])
        return Chart(caption, _svg(axes), [*_keys(list(curves)), Key("Assumed", "┊", _INK)])


@contextmanager
def _canvas(height: float, left: float) -> Iterator[Axes]:
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, in fonts that have the glyphs which matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        whole = height + _AXIS_HEIGHT + 6
        figure = Figure(figsize=(_WIDTH / 72, whole / 72))
        yield figure.add_axes(
            (left / _WIDTH, _AXIS_HEIGHT / whole, 1 - (left + 4) / _WIDTH, height / whole)
        )


def _svg(axes: Axes) -> Markup:
    out, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(out, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = out.getvalue()
    # Every chart numbers its groups from 1, and ids are unique in a page.
    return Markup(re.sub(r'<g id="\w+"', "<g", svg[svg.index("<svg") :]))


def _keys(labels: Sequence[str]) -> list[Key]:
    return [Key(label, *style[1:]) for label, style in zip(labels, _SERIES, strict=False)]


def _ticks(low: float, high: float) -> list[float]:
    ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    return [round(float(tick), 12) + 0.0 for tick in ticks if low <= tick <= high]


def _short(tick: float) -> str:
    for size, suffix in ((1e12, "tn"), (1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(tick) >= size:
            return plain(tick / size) + suffix
    return plain(tick)


def _fitted(label: str) -> str:
    """On one line of the chart. The table beside it has the label in full."""
    label, font = " ".join(label.split()), FontProperties()
    width = text_to_path.get_text_width_height_descent(label, font, ismath=False)[0]
    if width <= _WIDTH - 6:
        return label
    # Long names tend to differ at their ends.
    half = int(len(label) * (_WIDTH - 30) / width / 2)
    return f"{label[:half]}…{label[-half:]}"
