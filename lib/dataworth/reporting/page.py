"""Which sections each job's report has, and the page as HTML."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from dataworth.reporting import cold_start, evidence, provenance, purchases, serving
from dataworth.reporting.changes import changes
from dataworth.reporting.decision import decision
from dataworth.reporting.finished import VALUATION_JOBS, FinishedRun
from dataworth.reporting.layout import Page, Section
from dataworth.reporting.sensitivity import sensitivity
from dataworth.reporting.words import unit_of

_TEMPLATES = Environment(
    loader=PackageLoader("dataworth.reporting", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(run: FinishedRun) -> str:
    return _TEMPLATES.get_template("page.html.j2").render(page=page_of(run), run=run)


def page_of(run: FinishedRun) -> Page:
    if run.row["job"] in VALUATION_JOBS:
        return _valuation(run)
    return _cold_start(run) if run.row["job"] == "coldstart" else _serving(run)


def _valuation(run: FinishedRun) -> Page:
    task = run.config["evaluation"]["decide_by"]
    unit = unit_of(run, task)
    sections = [
        purchases.value_against_cost(run, unit),
        purchases.portfolios(run, unit),
        evidence.overlap(run, task, "How the sources overlap"),
        evidence.placebos(run, task),
        sensitivity(run),
        evidence.accuracy_and_value(run),
        evidence.coverage(run),
        changes(run),
        provenance.valuation_assumptions(run),
        provenance.provenance(run),
    ]
    return Page("What the data is worth", decision(run, unit), sections)


def _cold_start(run: FinishedRun) -> Page:
    sections = [cold_start.comparison(run), cold_start.heaviest_features(run)]
    if run.rows("dimension_values"):
        slot = (
            f"A slot is one place in a user's list of {run.config['evaluation']['n']} new items, "
            "for users who like at least one of them. The gain is over the sources already "
            "owned, or over a random order if there are none."
        )
        sections += [
            evidence.overlap(run, cold_start.TASK, "What each source is worth for new items", slot),
            evidence.placebos(run, cold_start.TASK),
        ]
    sections += [
        serving.neighbours(run),
        provenance.cold_start_assumptions(run),
        provenance.provenance(run),
    ]
    return Page("Recommending new items", cold_start.choice(run), sections)


def _serving(run: FinishedRun) -> Page:
    of_model: list[Section] = []
    if run.earlier:
        of_model = [cold_start.comparison(run.earlier), cold_start.heaviest_features(run.earlier)]
    sections = [serving.neighbours(run), *of_model, provenance.provenance(run)]
    return Page("New items served", serving.served(run), sections)
