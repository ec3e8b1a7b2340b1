"""The order of training: short runs of one user's examples, laid out for the CPU's caches."""

import numpy as np

from dataworth.compiled import kernel, mix
from dataworth.factorization.kernel import Examples

# Short runs keep most of the speed of going user by user, and the convergence of a random order.
_RUN_LENGTH = 16
_LEAST_STRETCHES, _LONGEST_STRETCH = 2048, 128


def in_runs(user_starts: np.ndarray, *columns: np.ndarray) -> Examples:
    """`columns` are the items, contexts and pairs of examples that are in order of user."""
    runs = -(-np.diff(user_starts) // _RUN_LENGTH)
    users = np.repeat(np.arange(len(runs)), runs)
    nth_run = np.arange(len(users)) - (np.cumsum(runs) - runs)[users]
    run_starts = np.append(user_starts[users] + nth_run * _RUN_LENGTH, user_starts[-1])
    return Examples(run_starts, *(one.astype(np.uint32) for one in (users, *columns)))


def scattered(examples: Examples, targets: np.ndarray, seed: int) -> tuple[Examples, np.ndarray]:
    """The same runs, stored in a random order."""
    order = shuffled(len(examples.run_users), seed)
    sizes = np.diff(examples.run_starts)[order]
    starts = np.append(0, np.cumsum(sizes))
    sources = np.repeat(examples.run_starts[order] - starts[:-1], sizes)
    sources += np.arange(len(sources))
    columns = (column[sources] for column in examples[2:])
    return Examples(starts, examples.run_users[order], *columns), targets[sources]


@kernel
def epoch_order(runs: int, seed: int) -> np.ndarray:
    """Scattered runs are shuffled again in stretches, so that memory is read in long lines.

    Small data fits the caches anyway, and is shuffled run by run.
    """
    stretch = min(max(runs // _LEAST_STRETCHES, 1), _LONGEST_STRETCH)
    order, count = np.empty(runs, np.uint32), 0
    for number in shuffled(-(-runs // stretch), seed):
        for run in range(number * stretch, min((number + 1) * stretch, runs)):
            order[count] = run
            count += 1
    return order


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
