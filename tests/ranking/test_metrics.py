import numpy as np
import pytest
import pytrec_eval

from dataworth.ranking.metrics import ranking_metrics
from dataworth.ranking.sparse import Matrix


@pytest.mark.parametrize("k", [1, 5, 10])
def test_metrics_match_trec_eval(k):
    rng = np.random.default_rng(k)
    relevant = rng.random((200, 40)) < rng.random((200, 1)) * 0.5
    relevant[np.arange(200), rng.integers(0, 40, 200)] = True
    lists = np.argsort(rng.random((200, 40)))[:, :10]
    lists[::7, 3:] = -1
    truth = {str(u): {str(i): 1 for i in np.flatnonzero(row)} for u, row in enumerate(relevant)}
    run = {
        str(user): {str(item): -float(rank) for rank, item in enumerate(row[:k]) if item >= 0}
        for user, row in enumerate(lists)
    }
    names = {
        "precision": f"P_{k}",
        "recall": f"recall_{k}",
        "mrr": "recip_rank",
        "map": f"map_cut_{k}",
        "ndcg": f"ndcg_cut_{k}",
    }
    theirs = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)
    ours = ranking_metrics(lists, Matrix(relevant), k)
    counts = relevant.sum(1)
    for metric, name in names.items():
        expected = np.array([theirs[str(user)][name] for user in range(200)])
        if metric == "map":  # trec_eval divides by the number relevant, even above k.
            expected *= counts / np.minimum(counts, k)
        np.testing.assert_allclose(ours[metric], expected, atol=1e-9, err_msg=metric)


def test_a_row_with_nothing_relevant_is_refused():
    with pytest.raises(ValueError, match="relevant"):
        ranking_metrics(np.array([[0]]), Matrix((1, 2)), 1)
