"""Train the models, then price each dimension."""

from pyspark.sql import DataFrame, SparkSession

from dataworth.factorization.shard import OTHERS, SCORED
from dataworth.factorization.sharding import examples_table
from dataworth.factorization.training import Trainer
from dataworth.jobs.report import run_and_report
from dataworth.lake import valuation_tables as tables
from dataworth.lake.results import Rows
from dataworth.lake.runs import Result, Run
from dataworth.lake.schema import ResultTable
from dataworth.progress import log, stage
from dataworth.study import StudyLike
from dataworth.valuation import outputs
from dataworth.valuation.coalitions import Coalition, model_name, planned_coalitions
from dataworth.valuation.measuring import Measurements
from dataworth.valuation.portfolio import Market
from dataworth.valuation.preparing import fits_of, prepare, targets_of
from dataworth.valuation.pricing import (
    Predictions,
    measure_predictions,
    measure_random,
    read_yardstick,
)
from dataworth.valuation.tables import result_tables


def value(
    spark: SparkSession, study: StudyLike, run_id: str | None = None, overwrite: bool = False
) -> Result:
    return run_and_report(spark, study, "value", train_and_price, run_id, overwrite)


def train_and_price(run: Run) -> dict[ResultTable, Rows]:
    study, prepared = run.study, prepare(run)
    has_time = study.interactions.time is not None

    def examples(*names: str) -> DataFrame:
        return examples_table(prepared.shards.named(*names), prepared.log, has_time)

    scored = run.scratch.keep("scored", lambda: examples(SCORED))
    run.summary["coverage_bits"] = bits = {name: bit for bit, name in enumerate(study.priced)}
    yardstick = read_yardstick(run.sources, scored, bits)
    trainer = Trainer(run, prepared.shards, prepared.recipe, prepared.log.counts["items"])

    def predictions_of(coalitions: list[Coalition]) -> Predictions:
        names = [model_name(coalition, study.priced) for coalition in coalitions]
        return outputs.predictions_of(trainer, names, prepared.log, study)

    measured: dict[Coalition, Measurements] = {}
    pending = planned_coalitions(study)
    while pending:
        trainer.train([fit for coalition in pending for fit in fits_of(study, coalition)])
        with stage("Pricing"):
            measured |= measure_predictions(run.sources, scored, yardstick, predictions_of(pending))
        # With many dimensions not every set has a model, but the verdicts need these.
        chosen = Market(study, measured).choose()
        neighbours = [] if study.model.is_paper else [chosen ^ {name} for name in study.priced]
        pending = [coalition for coalition in neighbours if coalition not in measured]

    fits, predictions = outputs.fits_table(trainer, study), predictions_of(list(measured))
    if cut_short := int((~fits["converged"] & ~fits["tuning"]).sum()):
        log.warning("%s fits were still improving at `model.max_epochs`; raise it", cut_short)
    return {
        tables.PREDICTIONS: outputs.predictions_table(predictions, "rating" in targets_of(study)),
        tables.EXAMPLES: examples(SCORED, OTHERS),
        tables.FITS: fits,
        **({} if predictions.top_items is None else {tables.TOP_ITEMS: predictions.top_items}),
        **result_tables(study, yardstick, measured, measure_random(yardstick, study)),
    }
