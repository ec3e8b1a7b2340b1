"""The demo's study as a data scientist would script it with LightFM, a process on each core.

python -m benchmarks.lightfm_study FOLDER

It has `value`'s 20 models, 16 factors, 8 trials and 3 seeds. It is spared the rest: it takes the
split and the negatives from `value`'s `examples`, and makes no top-N lists, intervals or tables.
LightFM has no pair features, so it learns distance from the two cities, and has no friends.
"""

import copy
import itertools
import json
import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd
from deltalake import DeltaTable
from lightfm import LightFM
from scipy import sparse
from sklearn.metrics import roc_auc_score

DIMENSIONS = {
    "content": {"item": ["genre"]},
    "social": {"user": ["followers"]},
    "location": {"user": ["city", "region"], "item": ["city", "region"]},
    "temporal": {"item": ["weekday"]},
}
TRIALS = list(itertools.product((0.05, 0.15), (0, 1e-7, 1e-6, 1e-5)))
SEEDS, FACTORS, PATIENCE, MAX_EPOCHS = 3, 16, 3, 100


def read(folder):
    def table(name):
        return DeltaTable(folder / name).to_pandas()

    users, events, examples = table("lake/users"), table("lake/events"), table("out/examples")
    users["followers"] = pd.qcut(users["followers"], 10, duplicates="drop")
    events["weekday"] = pd.to_datetime(events["date"]).dt.weekday.map({4: "Fri", 5: "Sat"})
    examples["user"] = pd.Index(users["user_id"].astype(str)).get_indexer(examples["user"])
    examples["item"] = pd.Index(events["event_id"]).get_indexer(examples["item"])
    splits = {
        split: [rows[name].to_numpy("i4") for name in ("user", "item", "label")]
        for split, rows in examples.groupby("split")
    }
    return {"user": users, "item": events}, splits


def features(sides, dimensions, is_placebo):
    matrices = {}
    for side, rows in sides.items():
        columns = [name for one in dimensions for name in DIMENSIONS[one].get(side, [])]
        values = rows.sample(frac=1, random_state=0) if is_placebo else rows
        blocks = [sparse.csr_array(pd.get_dummies(values[name], dtype="f4")) for name in columns]
        matrix = sparse.hstack([sparse.eye(len(rows), dtype="f4"), *blocks])
        matrices[f"{side}_features"] = sparse.csr_matrix(matrix)
    return matrices


def fit(splits, given, rate, penalty, seed):
    """The best validation loss, its model, and the epochs run. It stalls by `value`'s rule."""
    users, items, labels = splits["train"]
    shape = [matrix.shape[0] for matrix in given.values()]
    signs = sparse.coo_matrix((2 * labels - 1, (users, items)), shape, dtype="f4")
    penalties = {"item_alpha": penalty, "user_alpha": penalty}
    model = LightFM(FACTORS, loss="logistic", learning_rate=rate, random_state=seed, **penalties)
    *pairs, truth = splits["validation"]
    least, best, stalled, epochs = np.inf, None, 0, 0
    while stalled < PATIENCE and epochs < MAX_EPOCHS:
        model.fit_partial(signs, **given)
        loss = np.logaddexp(0, model.predict(*pairs, **given) * (1 - 2 * truth)).mean()
        stalled, epochs = 0 if loss < least * (1 - 5e-4) else stalled + 1, epochs + 1
        if loss < least:
            least, best = loss, copy.deepcopy(model)
    return least, best, epochs


def study_model(sides, splits, dimensions, is_placebo):
    given = features(sides, dimensions, is_placebo)
    trials = {trial: fit(splits, given, *trial, seed=0) for trial in TRIALS}
    chosen = min(trials, key=lambda trial: trials[trial][0])
    repeats = [fit(splits, given, *chosen, seed) for seed in range(1, SEEDS)]
    *pairs, truth = splits["test"]
    models = [model for _, model, _ in (trials[chosen], *repeats)]
    return {
        "model": "+".join(["baseline", *("placebo:" * is_placebo + name for name in dimensions)]),
        "auc": np.mean([roc_auc_score(truth, one.predict(*pairs, **given)) for one in models]),
        "settings": chosen,
        "epochs": sum(epochs for *_, epochs in (*trials.values(), *repeats)),
    }


def main():
    sizes = range(len(DIMENSIONS), -1, -1)
    models = [(one, False) for size in sizes for one in itertools.combinations(DIMENSIONS, size)]
    models += [((name,), True) for name in DIMENSIONS]
    folder = Path(sys.argv[1])
    data = read(folder)
    with Pool() as pool:
        results = pool.starmap(study_model, [(*data, *model) for model in models], chunksize=1)
    (folder / "lightfm.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
