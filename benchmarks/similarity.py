"""The similarity, SLIM and top-N kernels beside their peers, on one core, with NDCG@10 for each.

python -m benchmarks.similarity [--data FOLDER] [--only cosine rp3beta top_n slim]

Needs the `benchmarks` extra. Times are the least CPU time of a few runs, after compilation.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import similaripy
from implicit.nearest_neighbours import CosineRecommender, ItemItemRecommender
from irspack import SLIMRecommender
from scipy.sparse import csr_matrix

from dataworth.ranking.metrics import ranking_metrics
from dataworth.ranking.products import padded_columns, top_product
from dataworth.ranking.sparse import Matrix, from_entries, keep_entries, lengths
from dataworth.similarity.cooccurrence import Knn, Walk
from dataworth.similarity.histories import Histories
from dataworth.similarity.slim import SlimNet
from dataworth.similarity.teachers import Teacher, similarities

FILES = {
    "citeulike": "citeulike/libraries.csv",
    "movies": "movies/ratings.csv",
    "douban": "douban/ratings.csv",
}
K, N = 100, 10
Runners = dict[str, Callable[[], Any]]


def data_sets(folder: Path) -> Iterator[tuple[str, Matrix]]:
    for name, file in FILES.items():
        pairs = pd.read_csv(folder / file)
        yield name, _binary(*(pd.factorize(pairs.iloc[:, column])[0] for column in (0, 1)))
    rng = np.random.default_rng(0)
    users = (rng.random(1_200_000) ** 2 * 6000).astype(int)
    items = (rng.random(len(users)) ** 3 * 3700 + users % 20 * 185).astype(int) % 3700
    yield "synthetic, dense", _binary(users, items)


def _binary(users: np.ndarray, items: np.ndarray) -> Matrix:
    return from_entries(users, items, 1, (users.max() + 1, items.max() + 1)).sign()


def contests(train: Matrix) -> dict[str, Runners]:
    """Each runner returns an item-by-item matrix, or for `top_n` each user's list."""
    by_user, users = csr_matrix(train), np.arange(train.shape[0])
    options = {"k": K + 1, "verbose": False, "format_output": "csr", "num_threads": 1}

    def ours(teacher: Teacher) -> Matrix:
        return similarities(Histories.of(train), [teacher], seed=0, k=K)[0]

    def implicit_cosine() -> Any:
        model = CosineRecommender(K=K + 1, num_threads=1)
        model.fit(by_user, show_progress=False)
        return model.similarity

    net, cosine, server = SlimNet(l1=1.0, l2=100.0), ours(Knn()), ItemItemRecommender()
    server.__setstate__(vars(server) | {"similarity": csr_matrix(cosine, dtype=np.float64)})
    penalty, doubles = net.l1 + net.l2, by_user.astype(np.float64)
    slim = {"alpha": penalty / len(users), "l1_ratio": net.l1 / penalty, "top_k": K, "n_threads": 1}
    return {
        "cosine": {
            "dataworth": lambda: ours(Knn()),
            "similaripy": lambda: similaripy.cosine(by_user.T, **options),
            "implicit": implicit_cosine,
        },
        "rp3beta": {
            "dataworth": lambda: ours(Walk(1.0, 0.5)),
            "similaripy": lambda: similaripy.rp3beta(by_user.T, alpha=1.0, beta=0.5, **options),
        },
        "top_n": {
            "dataworth": lambda: top_lists(train, cosine),
            "implicit": lambda: server.recommend(users, doubles, N)[0],
        },
        "slim": {
            "dataworth": lambda: ours(net),
            "irspack": lambda: SLIMRecommender(by_user, **slim).learn().W,
        },
    }


def top_lists(train: Matrix, similarity: Matrix) -> np.ndarray:
    users = np.arange(train.shape[0])
    return padded_columns(top_product(train, similarity, N, users, 0, train, ordered=True), N)


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 8:
        started = time.process_time()
        result = run()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--only", nargs="+", default=["cosine", "rp3beta", "top_n", "slim"])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="implicit")
    similarities(Histories.of(Matrix(np.ones((2, 2), np.float32))), [SlimNet()], seed=0)
    print("| data | work | library | seconds | times ours | NDCG@10 |\n" + "|---" * 6 + "|")
    for name, liked in data_sets(arguments.data):
        held_out = np.random.default_rng(0).random(liked.nnz) < 0.2
        train, test = keep_entries(liked, ~held_out), keep_entries(liked, held_out)
        # similaripy fails on a last item that has no training user.
        seen = np.unique(train.indices)
        train, test = train[:, seen], test[:, seen]
        judges, runners = np.flatnonzero(lengths(test)), contests(train)
        for work in arguments.only:
            results = {library: timed(run) for library, run in runners[work].items()}
            for library, (seconds, result) in results.items():
                lists = result if work == "top_n" else top_lists(train, Matrix(result))
                ndcg = ranking_metrics(lists[judges], test[judges], N)["ndcg"].mean()
                cells = f"{seconds:.3f} | {seconds / results['dataworth'][0]:.1f} | {ndcg:.4f}"
                print(f"| {name} | {work} | {library} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
