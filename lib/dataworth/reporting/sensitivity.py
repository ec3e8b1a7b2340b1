"""How the values move when the study's assumptions do."""

from collections.abc import Callable, Iterator

from dataworth.reporting.charts import MAX_CURVES, Scale, curve_chart
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Block, Cells, Exhibit, Section, Table
from dataworth.reporting.words import amount, percent, plain, ranged, source_name, unit_of
from dataworth.study.study import ALL
from dataworth.valuation.coalitions import BASELINE
from dataworth.valuation.intervals import Estimate

_TASK = "classification"
_RATE_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5)
Curves = dict[str, dict[float, Estimate]]


def base_rate_of(run: FinishedRun) -> float:
    """The study's, or else that of the test examples."""
    counts = run.rows("model_scores", model=BASELINE)[0]
    tested = (counts.tp + counts.fn) / (counts.tp + counts.fn + counts.tn + counts.fp)
    return run.config["economics"]["base_rate"] or tested


def base_rate_caution(run: FinishedRun) -> Iterator[str]:
    """If the next base rate up or down halves the value of all the sources."""
    if run.config["evaluation"]["decide_by"] != _TASK:
        return
    if run.config["economics"]["base_rate"] is None:
        yield (
            "The study does not say how often a user really wants an item on offer, so the test "
            f"examples' own {percent(base_rate_of(run))} is used. Real rates may be far "
            "lower, and the values depend on them."
        )
        return
    assumed = base_rate_of(run)
    if curve := _curves(run, "base_rate", assumed).get(ALL):
        worst = min(_around(curve, assumed), key=lambda rate: curve[rate].value)
        if curve[worst].value < curve[assumed].value / 2 > 0:
            yield (
                f"The value depends on users wanting {_rate(assumed)} of the items on offer, as "
                f"the study assumes. At {_rate(worst)}, all the sources together would be worth "
                f"{amount(curve[worst].value)} and not {amount(curve[assumed].value)}, "
                "before costs."
            )


def sensitivity(run: FinishedRun) -> Section:
    title, assumed = "If the assumptions are wrong", base_rate_of(run)
    rates, ratios = _curves(run, "base_rate", assumed), _curves(run, "cost_ratio", 1.0)
    if not rates:
        return Section(title, [])
    text = (
        "These are the values of each source alone, before costs, with the recommender adjusted "
        "to each case. Data is worth little where it is best to recommend nearly nothing, or "
        "nearly everything."
    )
    if run.config["evaluation"]["decide_by"] != _TASK:
        text += " They are for yes-or-no decisions, which is not what the verdicts rest on."
    ratio_ticks = {ratio: _times(ratio) for ratio in next(iter(ratios.values()))}
    rate_scale = Scale({rate: _rate(rate) for rate in _RATE_TICKS}, assumed)
    blocks: list[Block] = [
        text,
        _exhibit(run, "By the share of items that users want", rates, rate_scale, _rate),
        _exhibit(run, "By the cost of a wrong offer", ratios, Scale(ratio_ticks, 1.0), _times),
        *_rated_only(run),
    ]
    return Section(title, blocks)


def _curves(run: FinishedRun, scenario: str, assumed: float) -> Curves:
    unit, curves = unit_of(run, _TASK), {}
    for name, alone in run.values(_TASK, "add_one").items():
        rows = {
            row.setting: row for row in run.rows("sensitivity", dimension=name, scenario=scenario)
        }
        if rows:
            points = {setting: unit.of(row) for setting, row in (rows | {assumed: alone}).items()}
            curves[name] = {setting: found for setting, found in points.items() if found}
    return curves


def _around(curve: dict[float, Estimate], assumed: float) -> list[float]:
    """The assumed setting between its neighbours, passing over one that is all but the same."""
    below = sorted(setting for setting in curve if setting < assumed / 1.1)
    above = sorted(setting for setting in curve if setting > assumed * 1.1)
    return [*below[-1:], assumed, *above[:1]]


def _exhibit(
    run: FinishedRun, title: str, curves: Curves, scale: Scale, label: Callable[[float], str]
) -> Exhibit:
    caption = f"{title}, in {unit_of(run, _TASK)}"
    sources = {name: curve for name, curve in curves.items() if name != ALL} or curves
    drawn = {source_name(name): sources[name] for name in list(sources)[:MAX_CURVES]}
    which = f". The {MAX_CURVES} most valuable sources" if len(sources) > MAX_CURVES else ""
    settings = _around(next(iter(curves.values())), scale.assumed)
    headers = [label(one) + " (assumed)" * (one == scale.assumed) for one in settings]
    rows: Cells = [
        [source_name(name), *(ranged(curve.get(setting)) for setting in settings)]
        for name, curve in curves.items()
    ]
    return Exhibit(
        curve_chart(caption + which, drawn, scale), Table(caption, ["Source", *headers], rows)
    )


def _rated_only(run: FinishedRun) -> list[Block]:
    found = {row.dimension: row for row in run.rows("sensitivity", scenario="rated_only")}
    if not found:
        return []
    unit = unit_of(run, _TASK).per_decision
    rows: Cells = [
        [
            source_name(name),
            ranged(unit.of(row)),
            ranged(unit.of(found[name])),
            percent(found[name].share_recommended),
        ]
        for name, row in run.values(_TASK, "add_one").items()
        if name in found
    ]
    return [
        "Items that a user never rated count as unwanted. Here is the value without them. It is "
        "near zero for any source if nearly all rated items are worth offering anyway.",
        Table(unit.caption, ["Source", "All items", "Rated items only", "Of those, offered"], rows),
    ]


def _rate(rate: float) -> str:
    return f"{plain(float(f'{100 * rate:.3g}'))}%"


def _times(ratio: float) -> str:
    return f"\N{MULTIPLICATION SIGN}{plain(ratio)}"
