"""How well new items can be recommended, by which model, and from which features."""

from typing import Any

from dataworth.errors import redact
from dataworth.reporting.charts import MAX_ROWS, Row, interval_chart
from dataworth.reporting.finished import FinishedRun
from dataworth.reporting.layout import Block, Cell, Cells, Exhibit, Lead, Section, Table
from dataworth.reporting.words import (
    amount,
    estimate_in,
    notional_caution,
    percent,
    ranged,
    span,
    unit_of,
)
from dataworth.study.study import ALL
from dataworth.valuation.coalitions import RANDOM
from dataworth.valuation.intervals import Estimate

TASK = "cold_start"
_K = 10
_PLAIN = "cbf"
_MODELS = {
    RANDOM: "random order",
    "cbf": "plain matching",
    "cbf_idf": "plain matching, rare features first",
    "cbf_bm25": "plain matching, search-engine weights",
    "lfw": "least-squares weights",
    "cfw_d": "learned weights",
    "cfw_dv": "learned weights and pairs",
    "fbsm": "weights and pairs learned from likes",
    "blend": "a blend of learned models",
}
_PARTS = {"d": ", the weights only", "v": ", the pairs only"}


def model_label(model: str, teacher: str | None = None) -> Cell:
    """In plain words, above the name that the result tables use."""
    family, _, part = model.partition(".")
    words = _MODELS.get(family, family) + _PARTS.get(part, "")
    return Cell(words, f"{model}, taught by {teacher}" if teacher else model)


def choice(run: FinishedRun) -> Lead:
    chosen, rival, random = (
        run.rows("coldstart_scores", k=_K, **which)[0]
        for which in ({"chosen": True}, {"baseline": True}, {"model": RANDOM})
    )
    label, gain = model_label(chosen.model, chosen.teacher), estimate_in(chosen, "ndcg_gain")
    assert gain is not None
    if chosen.model.startswith(_PLAIN):
        headline = "For new items, plain matching on their features is enough."
        verdict = "No learned model beat it on the items used to choose."
    else:
        outcome = (
            "beats" if gain.low > 0 else "lost to" if gain.high < 0 else "does not clearly beat"
        )
        headline = f"For new items, the learned model {outcome} plain matching."
        verdict = (
            f"Its ranking score is {amount(chosen.ndcg)} against {amount(rival.ndcg)}, a "
            f"difference of {amount(gain.value)} (95% range: {span(gain)})."
        )
    sentences = [f"The stored model is {label.text} ({label.note}).", verdict]
    unit = unit_of(run, TASK)
    cautions = notional_caution(unit) if run.rows("dimension_values") else []
    if worth := unit.of(run.values(TASK, "add_one").get(ALL)):
        sentences.append(
            f"Against lists made without it, the item data on offer adds {amount(worth.value)} "
            f"{unit} (95% range: {span(worth)}), for users who like a new item."
        )
    if chosen.ndcg_gain_low <= random.ndcg_gain_high:
        cautions.insert(0, "The stored model is not clearly better than a random order.")
    compared = {"Stored model": chosen, "Plain matching": rival, "Random order": random}
    note = f"of a top {_K} is liked"
    figures = [(name, Cell(f"{row.precision:.2%}", note)) for name, row in compared.items()]
    return Lead(headline, sentences, figures, cautions)


def comparison(run: FinishedRun) -> Section:
    scores = sorted(run.rows("coldstart_scores", k=_K), key=lambda row: (-row.ndcg, row.model))
    marks = []
    gains: Cells = []
    metrics: Cells = []
    for row in scores:
        label, gain = model_label(row.model, row.teacher), estimate_in(row, "ndcg_gain")
        taught = f" ({row.teacher})" if row.teacher else ""
        marks.append(Row(f"{'Stored: ' * row.chosen}{label.text}{taught}", [gain]))
        label = Cell(label.text, label.note + " (stored)" * row.chosen)
        gains.append([label, f"{row.ndcg:.4f}", "the yardstick" if row.baseline else ranged(gain)])
        metrics.append(
            [label, f"{row.precision:.2%}", f"{row.recall:.2%}", f"{row.mrr:.4f}", f"{row.map:.4f}"]
        )
    caption = "Ranking score, less that of the best plain matching"
    blocks: list[Block] = [
        "Plain matching offers new items that share features with those a user liked. The other "
        "models learn from past behaviour which features matter. The ranking score "
        f"(NDCG@{_K}) is 1 when the items a user likes come first. The stored model is picked on "
        "other items than these, so it need not come first.",
        Exhibit(
            interval_chart(caption, ["Difference, with its 95% range"], marks),
            Table("On the test items", ["Model", "Ranking score", "Difference"], gains),
        ),
        Table(
            f"Other measures of each user's top {_K}, for users who like a test item",
            ["Model", "Slots liked (precision)", "Likes found (recall)", "MRR", "MAP"],
            metrics,
        ),
    ]
    return Section("The models compared", blocks if scores else [])


def heaviest_features(run: FinishedRun) -> Section:
    title, features = "The features that matter most", run.rows("feature_weights")
    heavy = sorted((f for f in features if f.weight > 0), key=lambda f: (-f.weight, f.feature))
    if not heavy:
        return Section(title, ["No feature earned a weight."] if features else [])
    top, total = heavy[:MAX_ROWS], sum(feature.weight for feature in heavy)
    marks = [Row(_feature_name(f), [Estimate(f.weight, f.weight, f.weight)]) for f in top]
    rows: Cells = [
        [Cell(_feature_name(f), f.dimension), amount(f.weight), f"{f.items:,}"] for f in top
    ]
    by_source = run.tables["feature_weights"].groupby("dimension")["weight"]
    totals = by_source.agg(["size", "mean", "sum"]).sort_values("sum", ascending=False)
    sources = [
        [name, f"{size:,}", amount(mean), percent(weight / total)]
        for name, size, mean, weight in totals.itertuples()
    ]
    caption = f"The {len(top)} heaviest of {len(features):,} features"
    return Section(
        title,
        [
            "A weight says how much alike two items are, going by who likes them, when they "
            "share the feature. Weights are not money. They come from the model cfw_d, whichever "
            "model is stored, and a source with many features gathers more of them.",
            Exhibit(
                interval_chart(caption, ["Weight"], marks),
                Table(caption, ["Feature", "Weight", "Items with it"], rows),
            ),
            Table("By source", ["Source", "Features", "Mean weight", "Share of weight"], sources),
        ],
    )


def _feature_name(row: Any) -> str:
    # Only the value: `redact` would take "books.tokens = dragon" for a secret.
    column, equals, value = row.feature.partition(" = ")
    return column + equals + redact(value)
