"""One pass of SGD, and scoring, for

    score = sum of all active biases + (sum of user-side vectors) . (sum of item-side vectors)

Every feature, ids included, is a row of `vectors` and of `scalars`. Item i is row i.
"""

from typing import Any, NamedTuple

import numpy as np

from dataworth.compiled import inlined, kernel, mix, uniform
from dataworth.factorization.vectors import dot, load, plus, prefetch, store, times, zeros

# The columns of `scalars`: one cache line holds a row's bias and all that its update needs.
BIAS, RATE, L2, BIAS_L2 = range(4)
_AHEAD = 4
_ONE = np.float32(1)
_NEGLIGIBLE = np.float32(1e-9)
_SCALAR_LANES = (True,) * 4


class Side(NamedTuple):
    """Entity e's features are starts[e] to starts[e + 1]; those before ends[e] are latent."""

    starts: np.ndarray
    ends: np.ndarray
    rows: np.ndarray
    values: np.ndarray


class Sides(NamedTuple):
    user: Side
    item: Side
    context: Side
    pair: Side
    first_user_row: int


class Examples(NamedTuple):
    """Run r is examples run_starts[r] to run_starts[r + 1], all of user run_users[r]."""

    run_starts: np.ndarray
    run_users: np.ndarray
    items: np.ndarray
    contexts: np.ndarray
    pairs: np.ndarray


@inlined
def _add_side(
    vector: Any, bias: Any, side: Side, entity: Any, vectors: Any, scalars: Any, lanes: Any
) -> Any:
    for at in range(side.starts[entity], side.starts[entity + 1]):
        row, value = side.rows[at], side.values[at]
        bias += value * scalars[row, BIAS]
        if at < side.ends[entity]:
            vector = plus(vector, times(value, load(vectors, row, lanes)))
    return vector, bias


@inlined
def _entity(row: Any, side: Side, entity: Any, vectors: Any, scalars: Any, lanes: Any) -> Any:
    own = load(vectors, row, lanes)
    return _add_side(own, scalars[row, BIAS], side, entity, vectors, scalars, lanes)


@inlined
def _step_bias(row: Any, pull: Any, visits: Any, rate: Any, scalars: Any) -> None:
    step = rate * scalars[row, RATE]
    kept = _ONE - min(step * visits * scalars[row, BIAS_L2], _ONE)
    scalars[row, BIAS] = kept * scalars[row, BIAS] + step * pull


@inlined
def _step_vector(
    row: Any, pull: Any, toward: Any, visits: Any, rate: Any, vectors: Any, scalars: Any, lanes: Any
) -> None:
    step = rate * scalars[row, RATE]
    kept = _ONE - min(step * visits * scalars[row, L2], _ONE)
    store(vectors, row, plus(times(kept, load(vectors, row, lanes)), times(step * pull, toward)))


@inlined
def _step_side(
    side: Side,
    entity: Any,
    error: Any,
    toward: Any,
    rate: Any,
    vectors: Any,
    scalars: Any,
    lanes: Any,
) -> None:
    for at in range(side.starts[entity], side.starts[entity + 1]):
        row, pull = side.rows[at], error * side.values[at]
        _step_bias(row, pull, _ONE, rate, scalars)
        if at < side.ends[entity]:
            _step_vector(row, pull, toward, _ONE, rate, vectors, scalars, lanes)


@kernel
def train_epoch(
    examples: Examples,
    targets: np.ndarray,
    order: np.ndarray,
    sides: Sides,
    vectors: np.ndarray,
    scalars: np.ndarray,
    rate: np.float32,
    logistic: bool,
    lanes: tuple[bool, ...],
) -> None:
    """Visit the runs in `order`.

    Within a run the user's summed vector moves in registers, as it would if each of its rows took
    every step; the rows receive the run's total, and its decay, at the end.
    """
    starts, users, items, contexts, pairs = examples
    user_side, item_side, context_side, pair_side, first_user_row = sides
    has_context, has_pairs = len(context_side.rows) > 0, len(pair_side.rows) > 0
    for position in range(len(order)):
        if position + 3 < len(order):
            prefetch(starts, order[position + 3], (True,))
            prefetch(users, order[position + 3], (True,))
            later = order[position + 2]
            prefetch(items, starts[later], (True,))
            prefetch(targets, starts[later], (True,))
            prefetch(pairs, starts[later], (True,))
            prefetch(vectors, first_user_row + users[later], lanes)
            prefetch(scalars, first_user_row + users[later], _SCALAR_LANES)
        run = order[position]
        first, last, user = starts[run], starts[run + 1], users[run]
        next_first = starts[order[min(position + 1, len(order) - 1)]]
        user_row = first_user_row + user
        user_vector, user_bias = _entity(user_row, user_side, user, vectors, scalars, lanes)
        vector_step = bias_step = rate * scalars[user_row, RATE]
        for at in range(user_side.starts[user], user_side.starts[user + 1]):
            step = rate * scalars[user_side.rows[at], RATE] * user_side.values[at] ** 2
            bias_step += step
            if at < user_side.ends[user]:
                vector_step += step

        total_pull, total_error = zeros(lanes), np.float32(0)
        for example in range(first, last):
            ahead = example + _AHEAD
            coming = items[
                min(ahead if ahead < last else next_first + ahead - last, len(items) - 1)
            ]
            prefetch(vectors, coming, lanes)
            prefetch(scalars, coming, _SCALAR_LANES)

            item = items[example]
            item_vector, bias = _entity(item, item_side, item, vectors, scalars, lanes)
            left = user_vector
            if has_context:
                context = contexts[example]
                left, bias = _add_side(left, bias, context_side, context, vectors, scalars, lanes)
            if has_pairs:
                _, bias = _add_side(left, bias, pair_side, pairs[example], vectors, scalars, lanes)
            score = dot(left, item_vector) + (bias + user_bias)
            error = targets[example] - (_ONE / (_ONE + np.exp(-score)) if logistic else score)

            _step_bias(item, error, _ONE, rate, scalars)
            _step_vector(item, error, left, _ONE, rate, vectors, scalars, lanes)
            _step_side(item_side, item, error, left, rate, vectors, scalars, lanes)
            if has_context:
                _step_side(context_side, context, error, item_vector, rate, vectors, scalars, lanes)
            if has_pairs:
                _step_side(pair_side, pairs[example], error, left, rate, vectors, scalars, lanes)
            pull = times(error, item_vector)
            user_vector = plus(user_vector, times(vector_step, pull))
            user_bias += bias_step * error
            total_pull, total_error = plus(total_pull, pull), total_error + error

        visits = np.float32(last - first)
        _step_bias(user_row, total_error, visits, rate, scalars)
        _step_vector(user_row, _ONE, total_pull, visits, rate, vectors, scalars, lanes)
        for at in range(user_side.starts[user], user_side.starts[user + 1]):
            row, value = user_side.rows[at], user_side.values[at]
            _step_bias(row, value * total_error, visits, rate, scalars)
            if at < user_side.ends[user]:
                _step_vector(row, value, total_pull, visits, rate, vectors, scalars, lanes)

    # Factors that the penalty is killing would decay into denormals, which many CPUs crawl through.
    numbers = vectors.reshape(-1)
    for at in range(len(numbers)):
        numbers[at] = np.float32(0) if abs(numbers[at]) < _NEGLIGIBLE else numbers[at]


@kernel
def predict(
    examples: Examples,
    sides: Sides,
    vectors: np.ndarray,
    scalars: np.ndarray,
    lanes: tuple[bool, ...],
) -> np.ndarray:
    """Each example's score, before the logistic function."""
    starts, users, items, contexts, pairs = examples
    user_side, item_side, context_side, pair_side, first_user_row = sides
    scores = np.empty(len(items), np.float32)
    for run in range(len(users)):
        user = users[run]
        own, own_bias = _entity(first_user_row + user, user_side, user, vectors, scalars, lanes)
        for example in range(starts[run], starts[run + 1]):
            item, context = items[example], contexts[example]
            right, bias = _entity(item, item_side, item, vectors, scalars, lanes)
            left, bias = _add_side(own, bias, context_side, context, vectors, scalars, lanes)
            _, bias = _add_side(left, bias, pair_side, pairs[example], vectors, scalars, lanes)
            scores[example] = dot(left, right) + (bias + own_bias)
    return scores


@kernel
def predict_catalogue(
    users: np.ndarray,
    contexts: np.ndarray,
    pairs: np.ndarray,
    sides: Sides,
    vectors: np.ndarray,
    scalars: np.ndarray,
    lanes: tuple[bool, ...],
) -> np.ndarray:
    """`predict` for some users and every item, summing each side once. `pairs` is users x items."""
    user_side, item_side, context_side, pair_side, first_user_row = sides
    rights = np.empty((pairs.shape[1], len(lanes)), np.float32)
    item_biases = np.empty(pairs.shape[1], np.float32)
    for item in range(len(rights)):
        right, item_biases[item] = _entity(item, item_side, item, vectors, scalars, lanes)
        store(rights, item, right)
    pair_biases = np.empty(len(pair_side.ends), np.float32)
    for pair in range(len(pair_biases)):
        _, pair_biases[pair] = _add_side(
            zeros(lanes), np.float32(0), pair_side, pair, vectors, scalars, lanes
        )
    scores = np.empty(pairs.shape, np.float32)
    for at, user in enumerate(users):
        left, bias = _entity(first_user_row + user, user_side, user, vectors, scalars, lanes)
        left, bias = _add_side(left, bias, context_side, contexts[at], vectors, scalars, lanes)
        for item in range(len(rights)):
            biases = bias + item_biases[item] + pair_biases[pairs[at, item]]
            scores[at, item] = dot(left, load(rights, item, lanes)) + biases
    return scores


@kernel
def randomise(vectors: np.ndarray, keys: np.ndarray, scales: np.ndarray, seed: int) -> None:
    """A row's start depends on its key alone, so it is the same in every model and shard."""
    for row in range(len(keys)):
        stream = mix(seed, keys[row])
        for factor in range(vectors.shape[1]):
            vectors[row, factor] = scales[row] * (uniform(stream, factor) - 0.5) * 12**0.5


@kernel
def shuffled(count: int, seed: int) -> np.ndarray:
    order = np.empty(count, np.int32)
    for position in range(count):
        other = np.int64(
            (mix(seed, position) >> np.uint64(32)) * np.uint64(position + 1) >> np.uint64(32)
        )
        order[position] = order[other]
        order[other] = position
    return order
