import numpy as np
import pandas as pd
import pytest

from dataworth.blocks import parts
from dataworth.ranking.sparse import Matrix
from dataworth.similarity.cooccurrence import Knn, Walk
from dataworth.similarity.distributed import (
    Layout,
    Request,
    read_teacher,
    shard_histories,
    teacher_parts,
)
from dataworth.similarity.histories import Histories
from dataworth.similarity.slim import SlimBpr, SlimNet
from dataworth.similarity.teachers import similarities

COUNTING = {
    "pearson": Knn("pearson"),
    "adjusted": Knn("adjusted_cosine", 2.0),
    "walk": Walk(1, 0.5),
}
LEARNING = {"slim": SlimNet(0.1, 5.0), "bpr": SlimBpr()}


@pytest.mark.parametrize(("teachers", "shards", "blocks"), [(COUNTING, 3, 4), (LEARNING, 2, 3)])
def test_teachers_on_spark_equal_those_of_one_process(spark, teachers, shards, blocks):
    rng = np.random.default_rng(0)
    ratings = rng.integers(1, 6, (200, 150)) * (rng.random((200, 150)) < 0.04) * 1.0
    users, items = np.nonzero(ratings)
    rows = pd.DataFrame({"user": users, "item": items, "rating": ratings[users, items]})
    frame = spark.createDataFrame(
        rows.assign(label=rows["rating"] >= 3).sample(frac=1, random_state=0)
    )
    masks = [np.arange(150) % 3 > 0, np.ones(150, bool)]
    requests = [Request(f"r{at}", mask, teachers) for at, mask in enumerate(masks)]
    layout = Layout(200, 150, shards, blocks)

    sent = parts.collect(teacher_parts(shard_histories(frame, layout), layout, requests, seed=5))

    whole = Histories.of(Matrix((ratings >= 3).astype(np.float32)), Matrix(ratings))
    for position, request in enumerate(requests):
        expected = similarities(whole.on(request.items, 5), list(teachers.values()), 5)
        for (name, teacher), matrix in zip(teachers.items(), expected, strict=True):
            found = read_teacher(sent[position], request.name, name, teacher)
            assert matrix.nnz > 100
            np.testing.assert_allclose(found.toarray(), matrix.toarray(), atol=1e-6, err_msg=name)
