import subprocess
import sys
from dataclasses import replace

import pytest

from dataworth.reporting.layout import Cell, Exhibit, Table
from dataworth.reporting.page import page_of, render
from dataworth.reporting.words import Unit, amount, listed, percent, plain, unit_of
from dataworth.valuation.decisions import money
from report.finished_runs import AWKWARD, ECONOMICS, cold_start, crowded, serving, valuation

STRENGTHS = {"genre": 1.2, "weather": 0.0}
COSTS = {"genre": 50_000, "weather": 40_000}


@pytest.fixture(scope="module")
def run():
    return valuation(STRENGTHS, COSTS, economics=ECONOMICS)


def blocks(run, title):
    return next(section.blocks for section in page_of(run).sections if section.title == title)


def tables(run, title):
    found = (one.table if isinstance(one, Exhibit) else one for one in blocks(run, title))
    return [one for one in found if isinstance(one, Table)]


def texts(table):
    """Each row's cells by header, under the row's name."""
    rows = [[cell.text if isinstance(cell, Cell) else cell for cell in row] for row in table.rows]
    return {row[0]: dict(zip(table.headers, row, strict=True)) for row in rows}


def changed(run, table, where, **values):
    frame = run.tables[table].copy()
    for column, value in values.items():
        frame.loc[frame.eval(where), column] = value
    return replace(run, tables={**run.tables, table: frame})


def test_the_decision_comes_first_with_its_money_and_range(run):
    lead, best = page_of(run).lead, run.rows("portfolios", chosen=True)[0]
    assert lead.headline == "Buy genre."
    assert lead.sentences == [
        f"It brings a net gain of {money(best.net)} EUR across 1,000,000 decisions (95% range: "
        f"{money(best.net_low)} to {money(best.net_high)}), after its cost of 50,000.",
        "Skip weather.",
    ]
    figures = [cell.text for _, cell in lead.figures]
    assert figures == [money(best.net + 50_000), "50,000", money(best.net)]


def test_amounts_per_decision_are_scaled_to_the_period_once(run):
    worth = money(run.rows("decisions", dimension="genre")[0].break_even)
    assert texts(tables(run, "Value against cost")[0])["genre"]["Value"] == worth
    assert texts(tables(run, "How the sources overlap")[0])["genre"]["Alone"] == worth
    by_rate, by_cost, rated_only = tables(run, "If the assumptions are wrong")
    assert texts(by_rate)["genre"]["20% (assumed)"] == worth
    at_ten = run.rows("sensitivity", dimension="genre", scenario="base_rate", setting=0.1)[0]
    assert texts(by_rate)["genre"]["10%"] == money(at_ten.value * 1e6)
    assert by_cost.caption.endswith("EUR across 1,000,000 decisions")
    alone = run.values("classification", "add_one")["genre"].value
    assert rated_only.caption == "In EUR per decision"
    assert texts(rated_only)["genre"]["All items"] == money(alone)


def test_the_volume_counts_only_the_deciding_task(run):
    by_lists = run.row["config"].replace('"decide_by":"classification"', '"decide_by":"top_n"')
    run = replace(run, row=run.row | {"config": by_lists})
    assert str(unit_of(run, "top_n")) == "EUR across 1,000,000 list slots"
    assert unit_of(run, "classification") == Unit("EUR", "decision", None, False)
    assert tables(run, "If the assumptions are wrong")[0].caption.endswith("EUR per decision")


def test_default_payoffs_are_not_passed_off_as_money_nor_an_unpriced_source_as_a_buy():
    run = valuation(STRENGTHS)
    lead = page_of(run).lead
    assert lead.headline == "Worth having: genre."
    assert "notional USD per decision" in lead.sentences[0]
    assert lead.cautions[0].startswith("These amounts are not real money.")
    row = texts(tables(run, "The value of each source")[0])["genre"]
    assert row["Verdict"] == "adds value"
    assert "Cost" not in row


def test_when_nothing_pays_the_lead_gives_the_nearest():
    lead = page_of(valuation(STRENGTHS, dict.fromkeys(STRENGTHS, 9e6), economics=ECONOMICS)).lead
    assert lead.headline == "Buy nothing."
    assert lead.sentences[0].startswith("The nearest to paying, genre, adds ")
    assert lead.sentences[0].endswith("and costs 9,000,000.")


def test_an_unproven_member_of_the_chosen_set_is_not_called_a_buy(run):
    run = changed(run, "decisions", "dimension == 'genre'", verdict="unclear")
    assert page_of(run).lead.headline.startswith("The chosen set pays, but the case for each")
    lead = page_of(changed(run, "portfolios", "chosen", net_low=-1.0)).lead
    assert lead.headline == "No purchase is proven to pay yet."
    assert lead.sentences[-1].endswith("settle genre; the figure above counts genre in.")


def test_the_lead_warns_of_what_the_range_leaves_out(run):
    assert not any("used to pick" in caution for caution in page_of(run).lead.cautions)
    shaky = changed(run, "portfolios", "chosen", validation_net=-1234.0)
    shaky = changed(shaky, "sensitivity", "setting == 0.35", value=0.001)
    picked, rate = page_of(shaky).lead.cautions
    assert "was -1,234 and not" in picked
    assert "At 35%, all the sources together would be worth 1,000 and not" in rate
    free = valuation(STRENGTHS, {"weather": 40_000}, economics=ECONOMICS)
    assert "no cost for genre" in page_of(free).lead.cautions[0]


def test_a_placebo_that_gains_fails_the_check(run):
    where = "dimension == 'weather' and method == 'placebo'"
    run = changed(run, "dimension_values", where, value=0.2, value_low=0.1, value_high=0.3)
    rows = texts(tables(run, "Placebo check")[0])
    assert [(name, row["Check"]) for name, row in rows.items()] == [
        ("weather", "failed"),
        ("genre", "passed"),
    ]


def test_missing_models_leave_gaps_and_not_zeros():
    strengths = STRENGTHS | {"city": 0.5}
    run = valuation(strengths, COSTS, models=[[], ["genre"]], economics=ECONOMICS)
    assert texts(tables(run, "Value against cost")[0])["city"]["Value"] == "\N{EN DASH}"
    assert tables(run, "How the sources overlap")[0].headers == ["Source", "Alone"]
    assert "was not made" in blocks(run, "Placebo check")[0]
    assert ">nan" not in render(run)


def test_the_papers_preset_shows_the_papers_models():
    run = valuation(STRENGTHS | {"city": 0.5}, model={"preset": "paper"})
    rows = texts(tables(run, "Accuracy and value")[0])
    assert len(rows) == 6
    # With the paper's payoffs, value is the gain in points of accuracy.
    with_genre, without = (rows[name] for name in ("With genre", "Baseline: no source bought"))
    points = float(with_genre["Accuracy"][:-1]) - float(without["Accuracy"][:-1])
    assert float(with_genre["Over baseline"]) == pytest.approx(points, abs=0.06)


def test_coverage_is_given_with_the_value_per_covered_decision(run):
    (table,) = tables(run, "Coverage")
    assert table.caption == "In EUR per covered decision"
    assert texts(table)["genre"]["Decisions covered"].startswith("7")


def test_changes_since_the_previous_run(run):
    dearer = valuation(STRENGTHS, COSTS | {"genre": 9e6}, economics=ECONOMICS)
    text, verdicts, settings = blocks(replace(dearer, earlier=run), "Since the previous run")
    assert "The verdict has changed for genre." in text
    row = texts(verdicts)["genre"]
    assert (row["Verdict then"], row["Verdict now"]) == ("buy", "skip")
    assert row["Value then"] == row["Value now"]
    assert settings.rows == [["dimensions.genre.cost", "from 50,000 to 9,000,000"]]


@pytest.mark.parametrize("other", [{"currency": "USD"}, {"volume": 2e6}])
def test_amounts_in_other_units_are_not_compared(run, other):
    earlier = valuation(STRENGTHS, COSTS, economics=ECONOMICS | other)
    text, verdicts, _ = blocks(replace(run, earlier=earlier), "Since the previous run")
    assert "not set side by side" in text
    assert verdicts.headers == ["Source", "Verdict then", "Verdict now"]


def test_thirty_sources_are_all_listed_but_not_their_hundreds_of_sets():
    run = crowded()
    assert len(run.rows("portfolios")) > 200
    assert len(tables(run, "Value against cost")[0].rows) == 30
    (sets,) = tables(run, "Sets of sources")
    assert len(sets.rows) < 10
    assert [row[0].note for row in sets.rows].count("chosen set") == 1


@pytest.mark.parametrize(
    ("chosen", "gain", "headline"),
    [
        ("cfw_d", 0.02, "the learned model beats plain matching"),
        ("cfw_d", 0.005, "the learned model does not clearly beat plain matching"),
        ("cfw_d", -0.02, "the learned model lost to plain matching"),
        ("cbf", -0.02, "plain matching on their features is enough"),
    ],
)
def test_cold_start_says_plainly_who_won(chosen, gain, headline):
    assert page_of(cold_start(chosen, gain)).lead.headline == f"For new items, {headline}."


def test_cold_start_is_at_ten_and_never_scaled_by_the_volume():
    run = cold_start()
    lead = page_of(run).lead
    assert [cell.text for _, cell in lead.figures] == ["22.00%", "20.00%", "5.00%"]
    assert "0.250 EUR per new-item slot" in lead.sentences[-1]
    features, sources = tables(run, "The features that matter most")
    assert list(texts(features)) == ["items.genre = jazz", "items.city = Oslo"]
    assert texts(sources)["content"]["Share of weight"] == "75.0%"


def test_serving_shows_neighbours_and_the_model_behind_them():
    run = serving(["007"], cold_start())
    assert tables(run, "What the new items resemble")[0].rows == [["007", "old1, old2"]]
    assert len(tables(run, "The models compared")[0].rows) == 3
    assert [caution[-4:] for caution in page_of(run).lead.cautions] == [": 7."]
    assert "There was no new item to recommend." in render(serving([]))


def test_names_are_escaped_in_text_and_charts_and_the_page_is_reproducible():
    run = valuation({AWKWARD: 1.0}, name="</title><script>")
    html = render(run)
    assert "<img" not in html
    assert "<script" not in html
    assert '$a_b$ &amp; "東京"</text>' in html
    assert render(run) == html


def test_credentials_stay_out():
    secret = "https://ann:hunter2@host/a?sig=hunter2"
    runs = [
        valuation(STRENGTHS, output=secret, evaluation={"predictions": secret}),
        cold_start(feature=f"items.poster = {secret}"),
        serving([secret]),
    ]
    for run in runs:
        inputs = f'{{"items": {{"source": "{secret}"}}}}'
        html = render(replace(run, row=run.row | {"inputs": inputs}))
        assert "hunter2" not in html
        assert "https://***@host/a?***" in html
    assert "books.tokens = dragon" in render(cold_start(feature="books.tokens = dragon"))


def test_numbers_and_lists_in_words():
    assert [amount(x) for x in (-1e-12, 0.0, 100.0, -0.5)] == ["0", "0", "100", "-0.500"]
    assert [plain(x) for x in (1e7, 0.00001, -0.25, 1234.5)] == [
        "10,000,000",
        "0.00001",
        "-0.25",
        "1,234.5",
    ]
    assert [percent(x) for x in (0, 1e-5, 0.9999, 1)] == [
        "0.0%",
        "under 0.1%",
        "over 99.9%",
        "100.0%",
    ]
    assert listed("abcdefgh") == "a, b, c, d, e and 3 more"
    assert listed(["x" * 200, "y", "z"]) == "x" * 200 + " and 2 more"


def test_rendering_does_not_load_spark():
    code = "import sys, dataworth.reporting.page; sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
