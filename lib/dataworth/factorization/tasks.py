"""What one Spark task does with its shard: tune, train alone, or play one round of many shards."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dataworth.blocks.parts import Inputs, Output, in_packs
from dataworth.errors import StudyError
from dataworth.factorization.merging import Change, merge
from dataworth.factorization.model import Model, ShardData, require_convergence
from dataworth.factorization.settings import (
    Fit,
    Point,
    Recipe,
    best_epoch,
    fit_key,
    has_diverged,
    search,
)
from dataworth.ranking.selection import top_n

MERGE_BLOCK_ROWS = 2**18


@dataclass(frozen=True)
class Record:
    """A finished fit and its loss after 0, 1, ... epochs; after tuning, the trials too."""

    fit: Fit
    losses: list[float]
    trials: tuple["Record", ...] = ()


def tune(recipe: Recipe, fits: Sequence[Fit], inputs: Inputs) -> Iterator[Output]:
    data = _unpacked(inputs, recipe)
    for fit in fits:
        yield fit.key, "record", _search(data, fit)


def _search(data: ShardData, fit: Fit) -> Record:
    trials: dict[Point, Record] = {}

    def loss_at(point: Point) -> float:
        trial = replace(fit, point=point)
        losses = Model(data, trial).train_alone()
        trials[point] = Record(trial, losses)
        return math.inf if has_diverged(losses) else losses[best_epoch(losses)]

    budget = data.recipe.settings.tuning_budget
    best = trials[search(loss_at, fit.point, budget, bool(fit.searched))]
    require_convergence(fit, best.losses)
    return replace(best, trials=tuple(trials.values()))


def train_alone(recipe: Recipe, fits: Sequence[Fit], inputs: Inputs) -> Iterator[Output]:
    data, lists = _unpacked(inputs, recipe), inputs.get("lists")
    for fit in fits:
        model = Model(data, fit)
        record = Record(fit, model.train_alone())
        require_convergence(fit, record.losses)
        yield from _predictions(model, lists, record)
        yield fit.key, "record", record


def play_round(
    recipe: Recipe,
    epoch: int,
    fits: Sequence[tuple[int, Fit, float | None]],
    shard: int,
    inputs: Inputs,
) -> Iterator[Output]:
    """For each (position in the batch, fit, rate share): validate, then train for one epoch."""
    data = _unpacked(inputs, recipe)
    for position, fit, rate_share in fits:
        model = _restored(data, fit, position, inputs)
        yield position, f"loss:{shard:05}", model.validation_loss()
        if rate_share is None:
            continue
        start = model.parameters(np.s_[: model.shared_rows])
        model.train_epoch(epoch, rate_share)
        yield position, f"users:{position}:{shard}", model.parameters(np.s_[model.shared_rows :])
        travel = model.travel(rate_share)
        for block, first in enumerate(range(0, len(start), MERGE_BLOCK_ROWS)):
            rows = np.flatnonzero(travel[first : first + MERGE_BLOCK_ROWS]).astype(np.int32)
            moves = model.parameters(first + rows) - start[first + rows]
            change = Change(rows, travel[first + rows], _in_transit(moves))
            yield position, f"change:{block}:{shard:05}", change
            if shard == 0:
                yield (
                    position,
                    f"start:{block}",
                    (position, block, start[first : first + MERGE_BLOCK_ROWS]),
                )


def merge_blocks(_: int, inputs: Inputs) -> Iterator[Output]:
    """Changes add up in shard order, so that the bits do not depend on their arrival."""
    (name,) = inputs.names("start:")
    position, block, start = inputs.get(name)
    changes = [inputs.get(name) for name in inputs.names("change:")]
    yield position, f"shared:{position}:{block:05}", _in_transit(merge(start, changes))


def _in_transit(parameters: np.ndarray) -> np.ndarray:
    """Moving bytes costs more than training, and three digits are far below the noise of SGD."""
    with np.errstate(over="ignore"):  # Only a fit that has diverged, which its loss reports.
        return parameters.astype(np.float16)


def finish(
    recipe: Recipe, records: Sequence[tuple[int, Record]], shard: int, inputs: Inputs
) -> Iterator[Output]:
    data = _unpacked(inputs, recipe)
    lists = inputs.get("lists")
    for position, record in records:
        yield from _predictions(_restored(data, record.fit, position, inputs), lists, record)
        if shard == 0:
            yield record.fit.key, "record", record


def _unpacked(inputs: Inputs, recipe: Recipe) -> ShardData:
    shard = inputs.get("shard")
    inputs.release("shard")
    return ShardData(shard, recipe, inputs.get("visits") if inputs.names("visits") else None)


def _restored(data: ShardData, fit: Fit, position: int, inputs: Inputs) -> Model:
    model = Model(data, fit)
    names = inputs.names(f"shared:{position}:") + inputs.names(f"users:{position}:")
    if names:
        model.set_parameters(np.concatenate([inputs.get(name) for name in names]))
    return model


def _predictions(model: Model, lists: dict, record: Record) -> Iterator[Output]:
    fit, recipe = model.fit, model.data.recipe
    ids, scores = model.predictions()
    if not np.isfinite(scores).all() or (len(scores) > 100 and np.ptp(scores) == 0):
        raise StudyError(
            f"Model {fit.model} gives constant or non-finite scores after epoch "
            f"{best_epoch(record.losses)}. Check `learning_rate` and `l2` under [model]."
        )
    owner = fit_key(fit.model, fit.seed)
    if fit.target == "rating":
        yield from in_packs(owner, "ratings", {"example_id": ids, "predicted_rating": scores})
        return
    yield from in_packs(owner, "scores", {"example_id": ids, "score": scores})
    for split, own in lists.items():
        for users, block in model.catalogue_scores(own):
            items, _ = top_n(block, recipe.list_length, users, recipe.seed)
            rows, ranks = np.nonzero(items >= 0)
            slots = {"user": users[rows], "item": items[rows, ranks], "rank": ranks + 1}
            yield from in_packs(owner, "top", slots | {"split": np.full(len(rows), split)})
