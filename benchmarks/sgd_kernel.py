"""Examples per second of the SGD kernel beside LightFM with logistic loss, on one core each.

Both get the same examples, features and factors. A rate is from the CPU time of the fastest epoch,
shuffling included, and an AUC is the best on validation data after any epoch.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lightfm import LightFM
from scipy import sparse
from sklearn.metrics import roc_auc_score

from benchmarks.lakes import small_data_session
from dataworth import load_study
from dataworth.blocks import parts
from dataworth.factorization.model import Model, ShardData
from dataworth.factorization.settings import Fit, rate_share
from dataworth.interactions.kinds import TRAIN, VALIDATION
from dataworth.lake.results import Results
from dataworth.lake.runs import Run
from dataworth.valuation.preparing import prepare

CONF = Path(__file__).parents[1] / "conf"
CASES = {"yelp": ("categories", "city"), "douban": ("author", "publisher", "year", "location")}
EPOCHS = 3


def shard_of(spark, name):
    with tempfile.TemporaryDirectory() as output:
        study = load_study(CONF / f"{name}.toml", [f"output={output}", "evaluation.tasks=[]"])
        prepared = prepare(Run(Results(spark, study.output), study, "benchmark", ""))
        return parts.collect(prepared.shards.named("shard"))[0].get("shard"), prepared.recipe


def race(train_epoch, score, labels):
    seconds, aucs = [], []
    for epoch in range(EPOCHS):
        started = time.process_time()
        train_epoch(epoch)
        seconds.append(time.process_time() - started)
        aucs.append(roc_auc_score(labels, score()))
    return min(seconds), max(aucs)


def ours(shard, recipe, dimensions):
    model = Model(ShardData(shard, recipe), Fit("benchmark", added=dimensions, point=(0, 1, 0)))
    labels = shard.splits[VALIDATION].targets["label"]
    settings = recipe.settings.model_copy(update={"max_epochs": EPOCHS})

    def train_epoch(epoch):
        model.train_epoch(epoch, rate_share([1.0] * epoch, settings))

    return race(train_epoch, lambda: model.predictions()[1][: len(labels)], labels)


def lightfm(shard, recipe, dimensions):
    columns = recipe.space.columns_of(recipe.space.select(dimensions, None))

    def with_ids(matrix):
        both = sparse.csr_matrix(sparse.hstack([sparse.eye(matrix.shape[0]), matrix[:, columns]]))
        both.indices, both.indptr = both.indices.astype("i4"), both.indptr.astype("i4")
        both.data = both.data.astype("f4")
        return both

    def pairs(split):
        users = np.repeat(np.arange(len(shard.user_indices)), np.diff(split.user_starts))
        return users.astype("i4"), split.items.astype("i4")

    features = {f"{side}_features": with_ids(shard.matrices[side]) for side in ("user", "item")}
    train, validation = shard.splits[TRAIN], shard.splits[VALIDATION]
    shape = tuple(matrix.shape[0] for matrix in features.values())
    signs = sparse.coo_matrix(
        (np.where(train.targets["label"], 1, -1).astype("f4"), pairs(train)), shape
    )
    model = LightFM(recipe.settings.factors, loss="logistic", learning_rate=0.1, random_state=0)
    return race(
        lambda _: model.fit_partial(signs, **features),
        lambda: model.predict(*pairs(validation), **features),
        validation.targets["label"],
    )


def main():
    spark = small_data_session()
    shards = {name: shard_of(spark, name) for name in CASES}
    spark.stop()
    rows = []
    for name, (shard, recipe) in shards.items():
        millions = len(shard.splits[TRAIN].items) / 1e6
        for factors in (32, 128):
            sized = replace(
                recipe, settings=recipe.settings.model_copy(update={"factors": factors})
            )
            for dimensions in ((), CASES[name]):
                (our_time, our_auc), (time_taken, auc) = (
                    one(shard, sized, dimensions) for one in (ours, lightfm)
                )
                rows.append(
                    (
                        name,
                        factors,
                        bool(dimensions),
                        millions / our_time,
                        millions / time_taken,
                        time_taken / our_time,
                        our_auc,
                        auc,
                    )
                )
    columns = [
        "data",
        "factors",
        "side features",
        "ours M/s",
        "LightFM M/s",
        "ratio",
        "our AUC",
        "LightFM AUC",
    ]
    print(pd.DataFrame(rows, columns=columns).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
