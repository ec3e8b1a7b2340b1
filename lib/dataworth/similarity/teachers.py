"""Every teacher behind one call, and the choice of its settings on held-out warm interactions."""

from collections.abc import Sequence

import numpy as np

from dataworth.compiled import derive_seed, uniforms
from dataworth.ranking.metrics import ranking_metrics
from dataworth.ranking.products import padded_columns, top_product
from dataworth.ranking.sparse import Matrix, keep_entries, lengths, per_entry, stacked, transposed
from dataworth.similarity.cooccurrence import ON_RATINGS, Knn, Measure, Walk, cooccurrence_rows
from dataworth.similarity.histories import Histories, Totals
from dataworth.similarity.slim import SlimBpr, SlimNet, slim_rows

Teacher = Knn | Walk | SlimNet | SlimBpr

NEIGHBORS = 100
_MEASURES: tuple[Measure, ...] = ("cosine", "jaccard", "pearson", "adjusted_cosine")
GRIDS: dict[str, list[Teacher]] = {
    "knn": [Knn(measure, shrink) for measure in _MEASURES for shrink in (0.0, 10.0, 100.0)],
    "p3alpha": [Walk(alpha) for alpha in (0.25, 0.5, 0.75, 1.0, 1.5)],
    "rp3beta": [Walk(alpha, beta) for alpha in (0.5, 1.0) for beta in (0.25, 0.5, 0.75)],
    "slim": [SlimNet(l1, l2) for l1 in (0.1, 2.0) for l2 in (10.0, 100.0, 1000.0)],
    "slim_bpr": [SlimBpr(rate, l2) for rate in (0.005, 0.05) for l2 in (0.01, 0.3)],
}
_HOLDOUT = 0.2
_TUNING_USERS = 3000
_TUNING_K = 10


def needs_every_user(teacher: Teacher) -> bool:
    return isinstance(teacher, SlimNet | SlimBpr)


def needs_every_item(teacher: Teacher) -> bool:
    return isinstance(teacher, SlimBpr)


def teacher_rows(
    histories: Histories,
    totals: Totals,
    items: np.ndarray,
    teachers: Sequence[Teacher],
    seed: int,
    k: int = NEIGHBORS,
) -> list[Matrix]:
    """One block of each teacher. `histories` needs the users of `items`; `totals` has all."""
    counting = [teacher for teacher in teachers if isinstance(teacher, Knn | Walk)]
    learning = [teacher for teacher in teachers if isinstance(teacher, SlimNet | SlimBpr)]
    counted = cooccurrence_rows(histories, totals, items, counting, k, seed)
    learned = slim_rows(histories, totals, items, learning, k, seed)
    return [counted[one] if isinstance(one, Knn | Walk) else learned[one] for one in teachers]


def assembled(teacher: Teacher, blocks: Sequence[Matrix]) -> Matrix:
    """S from its blocks in order of item, such that a user's scores are history @ S."""
    return transposed(stacked(blocks)) if needs_every_user(teacher) else stacked(blocks)


def similarities(
    histories: Histories, teachers: Sequence[Teacher], seed: int, k: int = NEIGHBORS
) -> list[Matrix]:
    """Whole teachers in one process."""
    items = np.arange(histories.liked.shape[1])
    blocks = teacher_rows(histories, histories.totals(), items, teachers, seed, k)
    return [assembled(one, [block]) for one, block in zip(teachers, blocks, strict=True)]


def tune_teachers(warm: Histories, names: Sequence[str], seed: int) -> dict[str, Teacher]:
    """For each name, the settings with the best NDCG on a fifth of the interactions."""

    def held_out(matrix: Matrix) -> np.ndarray:
        pairs = per_entry(matrix, warm.users.astype(np.int64) << 32) + matrix.indices
        return uniforms(derive_seed(seed, "holdout"), pairs) < _HOLDOUT

    rest = Histories(warm.users, *(keep_entries(m, ~held_out(m)) for m in (warm.liked, warm.rated)))
    relevant = keep_entries(warm.liked, held_out(warm.liked))
    judges = np.flatnonzero(lengths(relevant))[:_TUNING_USERS]
    known, relevant = rest.liked[judges], relevant[judges]
    trials = [
        teacher
        for name in names
        for teacher in GRIDS[name]
        if warm.rated.nnz or not (isinstance(teacher, Knn) and teacher.measure in ON_RATINGS)
    ]
    quality = {}
    for teacher, matrix in zip(trials, similarities(rest, trials, seed), strict=True):
        top = top_product(known, matrix, _TUNING_K, warm.users[judges], seed, known, ordered=True)
        lists = padded_columns(top, _TUNING_K)
        quality[teacher] = ranking_metrics(lists, relevant, _TUNING_K)["ndcg"].sum()
    return {name: max(GRIDS[name], key=lambda one: quality.get(one, -1)) for name in names}
