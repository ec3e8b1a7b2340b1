"""One pass of SGD, and scoring, for

    score = sum of all active biases + (sum of user-side vectors) . (sum of item-side vectors)

Every feature, ids included, is a row of `vectors` and of `scalars`. Item i is row i.
"""

from typing import Any, NamedTuple

import numpy as np

from dataworth.compiled import inlined, kernel, mix, uniform
from dataworth.factorization.vectors import dot, load, plus, prefetch, store, times, zeros

# One cache line holds a row's bias and all that its update needs.
SCALARS = np.dtype([(name, "f4") for name in ("bias", "rate", "l2", "bias_l2")], align=True)
_STEPS = np.dtype([(name, "f4") for name in ("bias", "step", "kept", "bias_kept")], align=True)
# `latent` is the value again, or 0 for a feature that has only a bias.
ENTRY = np.dtype([("row", "u4"), ("value", "f4"), ("latent", "f4")], align=True)

# So many examples are scored before any of them steps, which lets the CPU overlap them.
BATCH = 4
_ONE = np.float32(1)
_NEGLIGIBLE = np.float32(1e-9)
_ABOVE = tuple(map(np.float32, (2_162_160, 69_300, 378, 0.25)))
_BELOW = tuple(map(np.float32, (8_648_640, 997_920, 12_600, 28)))
_ONE_LINE = (True,)


class Side(NamedTuple):
    """Entity e's features are entries[starts[e] : starts[e + 1]]."""

    starts: np.ndarray
    entries: np.ndarray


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
def _span(starts: np.ndarray, at: Any) -> Any:
    """Unsigned, or numba tests every index for being negative."""
    return np.uint64(starts[np.uint64(at)]), np.uint64(starts[np.uint64(at + 1)])


@inlined
def _add_side(
    vector: Any, bias: Any, side: Side, entity: Any, vectors: Any, scalars: Any, lanes: Any
) -> Any:
    first, last = _span(side.starts, entity)
    for at in range(first, last):
        entry = side.entries[at]
        bias += entry.value * scalars[entry.row].bias
        vector = plus(vector, times(entry.latent, load(vectors, entry.row, lanes)))
    return vector, bias


@inlined
def _entity(row: Any, side: Side, entity: Any, vectors: Any, scalars: Any, lanes: Any) -> Any:
    own, bias = load(vectors, row, lanes), scalars[np.uint64(row)].bias
    return _add_side(own, bias, side, entity, vectors, scalars, lanes)


@inlined
def _after(visits: Any, kept: Any) -> Any:
    return kept if visits == _ONE else max(_ONE - visits * (_ONE - kept), np.float32(0))


@inlined
def _step_bias(own: Any, pull: Any, visits: Any) -> None:
    own.bias = _after(visits, own.bias_kept) * own.bias + own.step * pull


@inlined
def _step_vector(
    row: Any, own: Any, value: Any, pull: Any, visits: Any, vectors: Any, lanes: Any
) -> None:
    kept = times(_after(visits, own.kept), load(vectors, row, lanes))
    store(vectors, row, plus(kept, times(own.step * value, pull)))


@inlined
def _step_side(
    side: Side, entity: Any, error: Any, pull: Any, visits: Any, state: Any, lanes: Any
) -> None:
    vectors, steps = state
    first, last = _span(side.starts, entity)
    for at in range(first, last):
        entry = side.entries[at]
        row, value = entry.row, entry.value
        _step_vector(row, steps[row], entry.latent, pull, visits, vectors, lanes)
        _step_bias(steps[row], value * error, visits)


@inlined
def _step_entity(
    row: Any, side: Side, entity: Any, error: Any, pull: Any, visits: Any, state: Any, lanes: Any
) -> None:
    vectors, steps = state
    _step_vector(row, steps[np.uint64(row)], _ONE, pull, visits, vectors, lanes)
    _step_bias(steps[np.uint64(row)], error, visits)
    _step_side(side, entity, error, pull, visits, state, lanes)


@inlined
def _fetch(
    entities: Any, at: Any, lead: int, first_row: Any, side: Side, state: Any, lanes: Any
) -> None:
    """Start loading the entity 2 * `lead` places on, and the features of the one `lead` on."""
    vectors, steps = state
    last = np.uint64(len(entities) - 1)
    near = entities[min(np.uint64(at) + np.uint64(lead), last)]
    far = entities[min(np.uint64(at) + np.uint64(2 * lead), last)]
    prefetch(vectors, first_row + far, lanes)
    prefetch(steps, first_row + far, _ONE_LINE)
    prefetch(side.starts, far, _ONE_LINE)
    prefetch(side.entries, side.starts[near], _ONE_LINE)


@inlined
def _cubic(terms: Any, x: Any) -> Any:
    return (terms[0] + terms[1] * x) + (x * x) * (terms[2] + terms[3] * x)


@inlined
def _logistic(score: Any) -> Any:
    """A Padé approximant, within 5e-5. A call to exp would empty the vector registers."""
    x = min(max(score, np.float32(-9.9)), np.float32(9.9))
    return np.float32(0.5) + x * _cubic(_ABOVE, x * x) / _cubic(_BELOW, x * x)


@inlined
def _steps_at(rate: Any, scalars: np.ndarray) -> np.ndarray:
    steps = np.empty(len(scalars), _STEPS)
    for row in range(len(scalars)):
        given, own = scalars[row], steps[row]
        own.bias, own.step = given.bias, rate * given.rate
        own.kept = _ONE - min(own.step * given.l2, _ONE)
        own.bias_kept = _ONE - min(own.step * given.bias_l2, _ONE)
    return steps


@inlined
def _user_steps(own: Any, side: Side, user: Any, steps: np.ndarray) -> Any:
    """The step sizes of a user's summed vector and summed bias."""
    vector_step = bias_step = own.step
    first, last = _span(side.starts, user)
    for at in range(first, last):
        entry = side.entries[at]
        vector_step += steps[entry.row].step * entry.latent * entry.latent
        bias_step += steps[entry.row].step * entry.value * entry.value
    return vector_step, bias_step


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
    """Visit the runs in `order`. It is fastest where that follows their order in memory.

    Within a run the user's summed vector moves in registers, as it would if each of its rows took
    every step; the rows receive the run's total, and its decay, at the end.
    """
    starts, users, items, contexts, pairs = examples
    user_side, item_side, context_side, pair_side, first_user_row = sides
    has_context, has_pairs = len(context_side.entries) > 0, len(pair_side.entries) > 0
    steps = _steps_at(rate, scalars)
    state, errors = (vectors, steps), np.empty(BATCH, np.float32)
    lefts = np.empty((BATCH, len(lanes)), np.float32)
    rights = np.empty((BATCH, len(lanes)), np.float32)
    for run in order:
        _fetch(users, run, 2, first_user_row, user_side, state, lanes)
        user, user_row = users[run], first_user_row + users[run]
        user_vector, user_bias = _entity(user_row, user_side, user, vectors, steps, lanes)
        vector_step, bias_step = _user_steps(steps[user_row], user_side, user, steps)
        total_pull, total_error = zeros(lanes), np.float32(0)
        start, end = _span(starts, run)
        visits = np.float32(end - start)
        while start < end:
            size = min(np.uint64(BATCH), end - start)
            for slot in range(size):
                at = start + slot
                _fetch(items, at, 8, 0, item_side, state, lanes)
                right, bias = _entity(items[at], item_side, items[at], vectors, steps, lanes)
                left = user_vector
                if has_context:
                    left, bias = _add_side(
                        left, bias, context_side, contexts[at], vectors, steps, lanes
                    )
                if has_pairs:
                    _, bias = _add_side(left, bias, pair_side, pairs[at], vectors, steps, lanes)
                score = dot(left, right) + (bias + user_bias)
                errors[slot] = targets[at] - (_logistic(score) if logistic else score)
                store(lefts, slot, left)
                store(rights, slot, right)
            for slot in range(size):
                at, error = start + slot, errors[slot]
                item_pull = times(error, load(lefts, slot, lanes))
                pull = times(error, load(rights, slot, lanes))
                _step_entity(items[at], item_side, items[at], error, item_pull, _ONE, state, lanes)
                if has_context:
                    _step_side(context_side, contexts[at], error, pull, _ONE, state, lanes)
                if has_pairs:
                    first, last = _span(pair_side.starts, pairs[at])
                    for place in range(first, last):
                        entry = pair_side.entries[place]
                        _step_bias(steps[entry.row], entry.value * error, _ONE)
                user_vector = plus(user_vector, times(vector_step, pull))
                user_bias += bias_step * error
                total_pull, total_error = plus(total_pull, pull), total_error + error
            start += size
        _step_entity(user_row, user_side, user, total_error, total_pull, visits, state, lanes)

    for row in range(len(scalars)):
        scalars[row].bias = steps[row].bias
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
        start, end = _span(starts, run)
        for example in range(start, end):
            _fetch(items, example, 8, 0, item_side, (vectors, scalars), lanes)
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
    pair_biases = np.empty(len(pair_side.starts) - 1, np.float32)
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
