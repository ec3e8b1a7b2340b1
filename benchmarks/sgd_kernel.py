"""Examples per second of the SGD kernel beside LightFM with logistic loss, on one core each.

Both get the same examples, features and factors. A rate is from the CPU time of the fastest epoch,
shuffling included, and an AUC is the best on validation data after any epoch.
"""

import itertools
import time
from dataclasses import replace

import numpy as np
from lightfm import LightFM
from scipy import sparse
from sklearn.metrics import roc_auc_score

from benchmarks.lakes import CONF, small_data_session, unrecorded_run
from benchmarks.watching import show
from dataworth.blocks import parts
from dataworth.factorization.model import Model, ShardData
from dataworth.factorization.settings import Fit, rate_share
from dataworth.interactions.kinds import TRAIN, VALIDATION
from dataworth.valuation.preparing import prepare

CASES = {"yelp": ("categories", "city"), "douban": ("author", "publisher", "year", "location")}
EPOCHS = 3


def shard_of(spark, name):
    with unrecorded_run(spark, CONF / f"{name}.toml") as run:
        prepared = prepare(run)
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


def with_ids(shard, recipe, dimensions):
    """The users' features and the items', each after a column for every id."""
    columns, sides = recipe.space.columns_of(recipe.space.select(dimensions, None)), []
    for matrix in (shard.matrices["user"], shard.matrices["item"]):
        both = sparse.csr_matrix(sparse.hstack([sparse.eye(matrix.shape[0]), matrix[:, columns]]))
        both.indices, both.indptr = both.indices.astype("i4"), both.indptr.astype("i4")
        both.data = both.data.astype("f4")
        sides.append(both)
    return sides


def pairs_of(split):
    users = np.repeat(np.arange(len(split.user_starts) - 1), np.diff(split.user_starts))
    return users.astype("i4"), split.items.astype("i4")


def lightfm(shard, recipe, dimensions):
    names = "user_features", "item_features"
    features = dict(zip(names, with_ids(shard, recipe, dimensions), strict=True))
    train, validation = shard.splits[TRAIN], shard.splits[VALIDATION]
    shape = tuple(matrix.shape[0] for matrix in features.values())
    signs = sparse.coo_matrix(
        (np.where(train.targets["label"], 1, -1).astype("f4"), pairs_of(train)), shape
    )
    model = LightFM(recipe.settings.factors, loss="logistic", learning_rate=0.1, random_state=0)
    return race(
        lambda _: model.fit_partial(signs, **features),
        lambda: model.predict(*pairs_of(validation), **features),
        validation.targets["label"],
    )


def compare(name, shard, recipe):
    millions = len(shard.splits[TRAIN].items) / 1e6
    for factors, dimensions in itertools.product((32, 128), ((), CASES[name])):
        sized = replace(recipe, settings=recipe.settings.model_copy(update={"factors": factors}))
        our_time, our_auc = ours(shard, sized, dimensions)
        seconds, auc = lightfm(shard, sized, dimensions)
        yield (
            {"data": name, "factors": factors, "side features": bool(dimensions)}
            | {"ours M/s": millions / our_time, "LightFM M/s": millions / seconds}
            | {"ratio": seconds / our_time, "our AUC": our_auc, "LightFM AUC": auc}
        )


def main():
    spark = small_data_session()
    shards = {name: shard_of(spark, name) for name in CASES}
    spark.stop()
    show("SGD kernel", [row for name in CASES for row in compare(name, *shards[name])])


if __name__ == "__main__":
    main()
