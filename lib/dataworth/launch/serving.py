"""Neighbours and lists for new items: a task for each block of them and shard of users."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.features.channels import Channel
from dataworth.interactions.candidates import Catalogue
from dataworth.interactions.log import with_id
from dataworth.lake.runs import Run
from dataworth.launch.arrivals import Arrivals
from dataworth.launch.encoder import ItemEncoder, candidates_of, cells_of, hashed_tokens
from dataworth.launch.storing import Stored, load_model
from dataworth.progress import log
from dataworth.ranking.products import top_entries
from dataworth.ranking.sparse import Matrix, from_entries, keep_entries, lengths, per_entry
from dataworth.weighting.audience import Audience
from dataworth.weighting.content import Cold
from dataworth.weighting.scoring import Scorer

ITEMS_PER_BLOCK = 10_000
ROWS_PER_SHARD = 2_000_000
_SCORES_PER_TASK = 1_000_000_000
_NONE = -1


@dataclass(frozen=True)
class _Offer:
    """A block of new items, ready to score. `group_tokens` are those of groups 1, 2, ..."""

    scorer: Scorer
    catalogue: Catalogue
    group_tokens: np.ndarray
    is_bare: np.ndarray
    warm_count: int


@dataclass(frozen=True)
class _Offering:
    encoder: ItemEncoder
    limits: list[Channel]
    neighbors: int
    block_size: int
    seed: int

    def __call__(self, block: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        (model, warm), cells = load_model(inputs), inputs.columns("cells")
        items = inputs.columns("items") or {}
        order = np.argsort(items["item"])
        keys, own = items["key"][order], items["source"][order]
        features = self.encoder.encode(cells, len(keys))
        scorer = model.scorer(warm, Cold(features, keys, self.seed))
        within = [cells_of(cells, one).tokens for one in self.limits if one.owner == "within"]
        catalogue, is_bare = candidates_of(cells, self.limits, len(keys)), lengths(features) == 0
        yield block, "offer", _Offer(scorer, catalogue, np.unique(within), is_bare, len(warm.likes))
        yield block, "counts", (int(is_bare.sum()), self.encoder.unseen(cells))

        similar = scorer.similarity()
        others = keep_entries(similar, similar.indices != per_entry(similar, own))
        top = top_entries(others, self.neighbors, keys, self.seed, ordered=True)
        neighbors = {
            "item": per_entry(top, block * self.block_size + np.arange(len(keys))),
            "neighbor": top.indices,
            "similarity": top.data,
            "rank": np.arange(top.nnz) - per_entry(top, top.indptr[:-1]) + 1,
        }
        yield from parts.in_packs(block, "neighbors", neighbors)


@dataclass(frozen=True)
class _Listing:
    """Task t lists block t % blocks for the users u with u % shards == t // blocks."""

    user_count: int
    shards: int
    blocks: int
    block_size: int
    as_of: float
    n: int
    seed: int

    def __call__(self, task: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
        shard, block = divmod(task, self.blocks)
        offer, users = inputs.get("offer"), np.arange(shard, self.user_count, self.shards)
        size, first = len(offer.is_bare), block * self.block_size
        rows = inputs.columns("rows") or defaultdict(lambda: np.empty(0, np.int64))

        def by_user(columns: np.ndarray, width: int) -> Matrix:
            kept = (columns >= 0) & (columns < width)
            owners = rows["user"][kept] // self.shards
            return from_entries(owners, columns[kept], 1, (len(users), width))

        groups = Matrix((len(users), 1))
        if "group" in rows:
            # The last column is for groups that have no item in this block.
            found = pd.Index(offer.group_tokens).get_indexer(rows["group"])
            numbers = np.where(found < 0, len(offer.group_tokens), found) + 1
            groups = by_user(numbers * rows["has_group"], len(offer.group_tokens) + 2)
        history = by_user(rows["source"], offer.warm_count)
        periods = np.full((len(users), 2), self.as_of)
        seen = by_user(rows["new"] - first, size)
        audience = Audience(
            users, history, Matrix(seen.shape), seen, periods, groups, offer.catalogue
        )
        lists, scores = offer.scorer.top(audience, self.n, self.seed)
        owners, ranks = np.nonzero(lists >= 0)
        slots = {
            "user": users[owners],
            "item": first + lists[owners, ranks],
            "score": scores[owners, ranks],
            "rank": ranks + 1,
            "no_history": (lengths(history) == 0)[owners],
            "no_features": offer.is_bare[lists[owners, ranks]],
        }
        yield from parts.in_packs(task, "slots", slots)
        if block == 0:
            yield task, "counts", int((lengths(history) == 0).sum())


class Server:
    """Creating it works out every new item's links to the model's items."""

    def __init__(self, run: Run, stored: Stored, arrivals: Arrivals, item_count: int) -> None:
        self._run, self._arrivals, self._seed = run, arrivals, stored.seed
        self._item_count, self._blocks = item_count, math.ceil(item_count / ITEMS_PER_BLOCK)
        self._known = run.scratch.keep("known-items", lambda: stored.items)
        items = arrivals.items.join(self._indices(self._known, "source"), "id", "left").select(
            F.col("index").alias("item"),
            F.xxhash64("id").alias("key"),
            F.coalesce("source", F.lit(_NONE)).alias("source"),
        )
        within_block = {
            "block": F.floor(F.col("item") / ITEMS_PER_BLOCK),
            "item": F.col("item") % ITEMS_PER_BLOCK,
        }
        inputs = parts.union(
            parts.pack(items.withColumns(within_block), "items", "block"),
            parts.pack(hashed_tokens(arrivals.cells).withColumns(within_block), "cells", "block"),
            parts.route(stored.parts, range(self._blocks)),
        )
        neighbors = run.study.recommend.neighbors
        work = _Offering(stored.encoder, arrivals.limits, neighbors, ITEMS_PER_BLOCK, stored.seed)
        self._offers = run.scratch.keep(
            "offers", lambda: parts.run_tasks(inputs, self._blocks, work)
        )
        self._count_ignored()

    def neighbors(self) -> DataFrame:
        schema = "item int, neighbor int, similarity double, rank int"
        rows = parts.unpack(self._offers.where("name = 'neighbors'"), schema)
        return with_id(with_id(rows, "item", self._arrivals.items), "neighbor", self._known)

    def recommendations(self) -> DataFrame:
        run, arrivals, blocks = self._run, self._arrivals, self._blocks
        users, n = arrivals.users.count(), run.study.recommend.n
        scores = users * min(self._item_count, ITEMS_PER_BLOCK)
        rows = arrivals.log.counts["interactions"]
        shards = min(users, math.ceil(max(rows / ROWS_PER_SHARD, scores / _SCORES_PER_TASK)))

        def listed() -> DataFrame:
            task, every_shard = F.col("task"), F.sequence(F.lit(0), F.lit(shards - 1))
            histories = parts.pack(self._histories(), "rows", F.col("user") % shards)
            offers = self._offers.where("name = 'offer'")
            inputs = parts.union(
                parts.route(histories, F.sequence(task * blocks, task * blocks + blocks - 1)),
                parts.route(offers, F.transform(every_shard, lambda shard: shard * blocks + task)),
            )
            work = _Listing(users, shards, blocks, ITEMS_PER_BLOCK, arrivals.as_of, n, self._seed)
            return parts.run_tasks(inputs, shards * blocks, work)

        done = run.scratch.keep("lists", listed)
        counts = parts.collect(done.where("name = 'counts'")).values()
        run.summary |= {
            "served_users": users,
            "users_without_history": sum(sent.get("counts") for sent in counts),
        }
        if any(one.form == "time" for one in arrivals.limits):
            run.summary["as_of"] = datetime.fromtimestamp(arrivals.as_of, UTC).isoformat()
        schema = (
            "user int, item int, score double, rank int, no_history boolean, no_features boolean"
        )
        slots = parts.unpack(done.where("name = 'slots'"), schema)
        if blocks > 1:
            tie = F.xxhash64(F.lit(self._seed), "user", "item")
            best_first = Window.partitionBy("user").orderBy(F.desc("score"), tie)
            slots = slots.withColumn("rank", F.row_number().over(best_first)).where(f"rank <= {n}")
        fallback = F.when(F.col("no_history"), "no_history").when(
            F.col("no_features"), "no_features"
        )
        slots = slots.select("user", "item", "score", "rank", fallback.alias("fallback"))
        return with_id(with_id(slots, "user", arrivals.users), "item", arrivals.items)

    @staticmethod
    def _indices(dictionary: DataFrame, name: str) -> DataFrame:
        return dictionary.withColumnRenamed("index", name)

    def _histories(self) -> DataFrame:
        """Each interaction's item among the model's (if liked) and among the new, and its group."""
        arrivals = self._arrivals
        items = self._indices(arrivals.log.items, "item")
        for name, dictionary in {"source": self._known, "new": arrivals.items}.items():
            items = items.join(self._indices(dictionary, name), "id", "left")
        columns = {
            "source": F.coalesce(F.when(F.col("label"), F.col("source")), F.lit(_NONE)),
            "new": F.coalesce("new", F.lit(_NONE)),
        }
        if arrivals.groups is not None:
            items = items.join(arrivals.groups.withColumnRenamed("item", "id"), "id", "left")
            columns |= {"group": F.xxhash64("token"), "has_group": F.col("token").isNotNull()}
        rows = arrivals.log.rows.join(items, "item")
        return rows.select("user", *(value.alias(name) for name, value in columns.items()))

    def _count_ignored(self) -> None:
        sent = parts.collect(self._offers.where("name = 'counts'")).values()
        bare, unseen = zip(*(one.get("counts") for one in sent), strict=True)
        by_column = {
            label: len(np.unique(np.concatenate([block[label] for block in unseen])))
            for label in unseen[0]
        }
        self._run.summary |= {
            "items_without_features": sum(bare),
            "unseen_features": sum(by_column.values()),
            "unseen_features_by_column": by_column,
        }
        if any(by_column.values()):
            log.warning(
                "Ignored %s feature values that the model has not seen", sum(by_column.values())
            )
        if any(bare):
            log.warning("%s new items have no feature that the model uses", sum(bare))
