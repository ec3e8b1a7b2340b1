"""The time for one model to reach a test AUC, beside Spark MLlib's FMClassifier.

Both get the same examples and features, ready in one warm session on all cores. MLlib's time is
its `fit` alone. Ours is a Spark job that reads the shard, trains, and returns the test scores.
"""

import argparse
import itertools
import time
from dataclasses import replace

import numpy as np
from pyspark.ml.classification import FMClassifier
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.linalg import SparseVector
from scipy import sparse
from sklearn.metrics import roc_auc_score

from benchmarks.lakes import CONF, unrecorded_run
from benchmarks.sgd_kernel import CASES, pairs_of, with_ids
from benchmarks.watching import show
from dataworth.blocks import parts
from dataworth.factorization import tasks
from dataworth.factorization.settings import Fit
from dataworth.factorization.shard import SCORED
from dataworth.factorization.sharding import examples_table
from dataworth.interactions.kinds import TEST, TRAIN
from dataworth.lake.session import local_session
from dataworth.valuation.preparing import prepare

GRID = {"stepSize": (0.03, 0.1), "regParam": (0.01, 0.1), "maxIter": (5, 15)}
EPOCHS = 1, 2, 3, 4, 6, 8, 12, 100


def as_vectors(spark, sides, split, labels):
    matrix = sparse.hstack([side[keys] for side, keys in zip(sides, pairs_of(split), strict=True)])
    matrix = matrix.tocsr().sorted_indices()
    ends = itertools.pairwise(matrix.indptr)
    rows = [
        (float(label), SparseVector(matrix.shape[1], matrix.indices[a:b], matrix.data[a:b]))
        for label, (a, b) in zip(labels, ends, strict=True)
    ]
    frame = spark.sparkContext.parallelize(rows).toDF(["label", "features"]).cache()
    frame.count()
    return frame


def mllib(train, test, **settings):
    started = time.monotonic()
    model = FMClassifier(seed=0, **settings).fit(train)
    seconds = time.monotonic() - started
    auc = BinaryClassificationEvaluator(numBins=0).evaluate(model.transform(test))
    print(settings, round(seconds, 1), round(auc, 4), flush=True)
    return {"settings": settings, "seconds": seconds, "auc": auc}


def tuned_mllib(train, test, factors):
    """A grid, then changes to its best point. It is tuned on the test data, in its favour."""
    points = [dict(zip(GRID, point, strict=True)) for point in itertools.product(*GRID.values())]
    trials = [mllib(train, test, factorSize=factors, **point) for point in points]
    for change in ({"factorSize": factors // 2}, {"maxIter": 40}, {"miniBatchFraction": 0.25}):
        best = max(trials, key=lambda trial: trial["auc"])
        trials.append(mllib(train, test, **best["settings"] | change))
    return trials


def ours(prepared, dimensions, labels, epochs):
    settings = prepared.recipe.settings.model_copy(update={"max_epochs": epochs})
    recipe, fit = replace(prepared.recipe, settings=settings), Fit("benchmark", added=dimensions)
    started, shard = time.monotonic(), prepared.shards.named("shard", "lists")
    job = parts.run_tasks(shard, 1, lambda _, inputs: tasks.train_alone(recipe, [fit], inputs))
    scores = parts.collect(job)[fit.key].columns("scores")["score"]
    seconds = time.monotonic() - started
    auc = roc_auc_score(labels, scores[-len(labels) :])
    return {"our epoch limit": epochs, "our seconds": seconds, "our auc": auc}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=CASES, default="yelp")
    name, spark = parser.parse_args().data, local_session()
    with unrecorded_run(spark, CONF / f"{name}.toml") as run:
        prepared = prepare(run)
        shard = parts.collect(prepared.shards.named("shard"))[0].get("shard")
        scored = examples_table(prepared.shards.named(SCORED), prepared.log, has_time=False)
        labels = scored.where("split = 'test'").orderBy("example_id").toArrow()["label"].to_numpy()
        warming = [EPOCHS[0]] * 6
        mine = [ours(prepared, CASES[name], labels, epochs) for epochs in (*warming, *EPOCHS)]
    mine, sides = mine[len(warming) :], with_ids(shard, prepared.recipe, CASES[name])
    train = as_vectors(spark, sides, shard.splits[TRAIN], shard.splits[TRAIN].targets["label"])
    test = as_vectors(spark, sides, shard.splits[TEST], labels)
    FMClassifier(maxIter=3).fit(train)  # To warm it up too.
    rows, reached = [], -np.inf
    trials = tuned_mllib(train, test, prepared.recipe.settings.factors)
    for trial in sorted(trials, key=lambda trial: trial["seconds"]):
        if trial["auc"] > reached:
            reached = trial["auc"]
            own = next((one for one in mine if one["our auc"] >= reached), mine[-1])
            rows.append(trial | own | {"ratio": trial["seconds"] / own["our seconds"]})
    show("dataworth", mine)
    show(f"MLlib's fastest way to each AUC on {name}", rows)


if __name__ == "__main__":
    main()
