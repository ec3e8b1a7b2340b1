"""What training produced, as the tables `predictions`, `top_items` and `fits`."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.factorization.settings import Penalty, best_epoch, fit_key, starting_rate
from dataworth.factorization.training import Trainer
from dataworth.interactions.kinds import SPLIT_NAMES
from dataworth.interactions.log import Log, with_id
from dataworth.study import Study
from dataworth.valuation.pricing import Predictions


def predictions_of(trainer: Trainer, models: Sequence[str], log: Log, study: Study) -> Predictions:
    named = [(model, seed) for model in models for seed in range(study.model.seeds)]
    packs = parts.renumber(trainer.outputs, [fit_key(model, seed) for model, seed in named])
    top_items = None
    if "top_n" in study.evaluation.all_tasks:
        slots = parts.unpack(
            packs.where("name = 'top'"), "task int, split int, user int, item int, rank int"
        )
        slots = slots.withColumn("split", F.get(F.lit(list(SPLIT_NAMES)), F.col("split")))
        top_items = with_id(with_id(_with_fit(slots, named), "user", log.users), "item", log.items)
    return Predictions(named, packs.where(F.col("name").isin("scores", "ratings")), top_items)


def predictions_table(predictions: Predictions, has_ratings: bool) -> DataFrame:
    packs = predictions.packs
    if has_ratings:
        packs = parts.run_tasks(packs, len(predictions.fits), _side_by_side)
    rows = parts.unpack(packs, "task int, example_id long, score float, predicted_rating float")
    return _with_fit(rows, predictions.fits)


def fits_table(trainer: Trainer, study: Study) -> pd.DataFrame:
    trials = [trial for record in trainer.records["tuning"].values() for trial in record.trials]
    rows = []
    for is_trial, records in ((True, trials), (False, trainer.records["fits"].values())):
        for record in records:
            fit, epochs = record.fit, len(record.losses) - 1
            penalty = Penalty.at(fit.point, study.model, fit.target)
            dimensions = dict.fromkeys(fit.owned + fit.searched)
            rows.append(
                {"model": fit.model, "seed": fit.seed, "target": fit.target, "tuning": is_trial}
                | {"learning_rate": starting_rate(study.model, fit.target), **vars(penalty)}
                | {"side_factors": json.dumps({name: fit.side_factor(name) for name in dimensions})}
                | {"epochs": epochs, "converged": epochs < study.model.max_epochs}
                | {"validation_loss": record.losses[best_epoch(record.losses)]}
            )
    return pd.DataFrame(rows)


def _with_fit(rows: DataFrame, fits: Sequence[tuple[str, int]]) -> DataFrame:
    names = pd.DataFrame(fits, columns=["model", "seed"]).rename_axis("task").reset_index()
    lookup = rows.sparkSession.createDataFrame(pa.Table.from_pandas(names))
    return rows.join(F.broadcast(lookup), "task").drop("task")


def _side_by_side(task: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
    joined: parts.Columns = {}
    for name in ("scores", "ratings"):
        columns = inputs.columns(name) or {}
        order = np.argsort(columns["example_id"])
        joined |= {key: values[order] for key, values in columns.items()}
    return parts.in_packs(task, "both", joined)
