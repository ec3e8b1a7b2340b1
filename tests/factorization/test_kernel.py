import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from dataworth.factorization import kernel
from dataworth.factorization.runs import epoch_order, in_runs, scattered, shuffled
from dataworth.factorization.vectors import lanes

ITEMS, USERS, CONTEXTS, PAIRS, COLUMNS = 7, 5, 3, 4, 4
LEVELS = {"user": USERS, "item": ITEMS, "context": CONTEXTS, "pair": PAIRS}
FIRST_USER = ITEMS + len(LEVELS) * COLUMNS
ROWS = FIRST_USER + USERS


class Case:
    """A random model, as the kernel takes it and as dense vectors of feature values."""

    def __init__(self, seed, factors, run_length):
        random = np.random.default_rng(seed)
        self.lanes = lanes(factors)
        self.vectors = random.normal(0, 0.3, (ROWS, factors)).astype("f4")
        scalars = random.uniform([-1, 0.2, 0, 0], [1, 1, 0.1, 0.1], (ROWS, 4)).astype("f4")
        self.scalars = scalars.view(kernel.SCALARS).ravel()
        self.latent, self.dense, sides = np.ones(ROWS, bool), {}, {}
        for position, (level, count) in enumerate(LEVELS.items()):
            first = ITEMS + position * COLUMNS
            self.latent[first + (0 if level == "pair" else 3) : first + COLUMNS] = False
            dense = np.zeros((count, ROWS), "f4")
            shape = count, COLUMNS
            dense[:, first : first + COLUMNS] = random.random(shape) * (random.random(shape) < 0.6)
            matrix = sparse.csr_array(dense)
            fields = matrix.indices, matrix.data, matrix.data * self.latent[matrix.indices]
            entries = np.array(list(zip(*fields, strict=True)), kernel.ENTRY)
            sides[level] = kernel.Side(matrix.indptr.astype("u4"), entries)
            self.dense[level] = dense
        self.vectors[~self.latent] = 0
        self.dense["user"][:, FIRST_USER:] = np.eye(USERS)
        self.dense["item"][:, :ITEMS] = np.eye(ITEMS)
        self.sides = kernel.Sides(**sides, first_user_row=FIRST_USER)
        runs, count = 12, 12 * run_length
        sizes = (USERS, runs), (ITEMS, count), (CONTEXTS, count), (PAIRS, count)
        columns = (random.integers(high, size=size).astype("u4") for high, size in sizes)
        self.examples = kernel.Examples(np.arange(runs + 1) * run_length, *columns)
        self.users = np.repeat(self.examples.run_users, run_length)
        self.targets = random.integers(2, size=count).astype("f4")

    def features(self, at):
        keys = self.users, self.examples.items, self.examples.contexts, self.examples.pairs
        return [self.dense[level][key[at]] for level, key in zip(LEVELS, keys, strict=True)]

    def score(self, at, vectors, biases):
        user, item, context, pair = self.features(at)
        left, right = (user + context) * self.latent @ vectors, item * self.latent @ vectors
        return (user + item + context + pair) @ biases + left @ right, left, right

    def train(self, order, rate, logistic):
        state = self.sides, self.vectors, self.scalars
        order = np.array(order, "u4")
        rate = np.float32(rate)
        kernel.train_epoch(self.examples, self.targets, order, *state, rate, logistic, self.lanes)

    def numpy_epoch(self, order, rate, logistic):
        """SGD in small batches. The user's rows decay once per run, from their start values."""
        vectors, biases = self.vectors.astype("f8"), self.scalars["bias"].astype("f8")
        steps = rate * self.scalars["rate"]
        decay, bias_decay = (
            steps * self.scalars["l2"] * self.latent,
            steps * self.scalars["bias_l2"],
        )
        for run in order:
            examples = range(*self.examples.run_starts[run : run + 2])
            start_vectors, start_biases = vectors.copy(), biases.copy()
            for nth, at in enumerate(examples):
                if nth % kernel.BATCH == 0:
                    before_batch = vectors.copy(), biases.copy()
                user, item, context, pair = self.features(at)
                score, left, right = self.score(at, *before_batch)
                error = self.targets[at] - (expit(score) if logistic else score)
                others = item + context + pair != 0
                vectors -= (others * decay)[:, None] * vectors
                biases -= others * bias_decay * biases
                pull = np.outer(user + context, right) + np.outer(item, left)
                vectors += (steps * self.latent)[:, None] * error * pull
                biases += steps * error * (user + item + context + pair)
            vectors -= len(examples) * ((user != 0) * decay)[:, None] * start_vectors
            biases -= len(examples) * (user != 0) * bias_decay * start_biases
        return vectors, biases


@pytest.mark.parametrize("logistic", [True, False])
@pytest.mark.parametrize(("factors", "run_length"), [(16, 1), (16, 6), (5, 3)])
def test_an_epoch_agrees_with_numpy(factors, run_length, logistic):
    case = Case(factors + run_length, factors, run_length)
    order = shuffled(12, seed=3)
    vectors, biases = case.numpy_epoch(order, 0.05, logistic)
    assert np.abs(vectors - case.vectors).max() > 0.01
    case.train(order, 0.05, logistic)
    np.testing.assert_allclose(case.vectors, vectors, atol=2e-5)
    np.testing.assert_allclose(case.scalars["bias"], biases, atol=2e-5)


@pytest.mark.parametrize("logistic", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_follows_the_numerical_gradient(seed, logistic):
    case = Case(seed, 5, run_length=1)
    before = np.column_stack([case.vectors, case.scalars["bias"]]).astype("f8")
    active = sum(case.features(0)) != 0

    def loss(parameters):
        vectors, biases = parameters[:, :-1], parameters[:, -1]
        score, target = case.score(0, vectors, biases)[0], case.targets[0]
        misfit = np.logaddexp(0, score) - target * score if logistic else (score - target) ** 2 / 2
        squares = case.scalars["l2"] * case.latent * (vectors**2).sum(1)
        return misfit + active @ (squares + case.scalars["bias_l2"] * biases**2) / 2

    gradient = np.zeros_like(before)
    for index in np.ndindex(before.shape):
        nudge = np.zeros_like(before)
        nudge[index] = 1e-5
        gradient[index] = (loss(before + nudge) - loss(before - nudge)) / 2e-5
    case.train([0], 0.1, logistic)
    after = np.column_stack([case.vectors, case.scalars["bias"]])
    np.testing.assert_allclose(
        after - before, -0.1 * case.scalars["rate"][:, None] * gradient, atol=1e-6
    )


def test_both_ways_of_scoring_agree_with_the_formula():
    case = Case(1, 16, run_length=4)
    state = case.sides, case.vectors, case.scalars, case.lanes
    expected = [case.score(at, case.vectors, case.scalars["bias"])[0] for at in range(48)]
    np.testing.assert_allclose(kernel.predict(case.examples, *state), expected, atol=1e-5)
    pairs = np.repeat(case.examples.pairs[:, None], ITEMS, axis=1)
    every_item = kernel.predict_catalogue(case.users, case.examples.contexts, pairs, *state)
    np.testing.assert_allclose(every_item[np.arange(48), case.examples.items], expected, atol=1e-5)


def test_shuffles_are_uniform_permutations():
    orders = np.array([shuffled(4, seed) for seed in range(4800)])
    assert (np.sort(orders) == np.arange(4)).all()
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 24 and counts.min() > 150


def test_the_error_of_any_score_is_that_of_the_logistic_function():
    for bias in np.linspace(-30, 30, 121):
        case = Case(0, 5, run_length=1)
        item = case.examples.items[0]
        case.scalars[item] = bias, 1, 0, 0
        score = case.score(0, case.vectors, case.scalars["bias"])[0]
        case.train([0], 1, logistic=True)
        error = case.scalars["bias"][item] - bias
        assert error == pytest.approx(case.targets[0] - expit(score), abs=6e-5)


@pytest.mark.parametrize("runs", [0, 1, 100, 10_001, 300_007])
def test_an_epoch_visits_each_run_once_in_an_order_of_its_own(runs):
    order = epoch_order(runs, 0)
    assert np.array_equal(np.sort(order), np.arange(runs))
    assert runs < 2 or not np.array_equal(order, epoch_order(runs, 1))


def test_scattering_keeps_each_example_with_its_user_and_target():
    user_starts, numbers = np.array([0, 40, 40, 43, 100]), np.arange(100)
    examples, targets = scattered(in_runs(user_starts, numbers, numbers, numbers), numbers, 0)
    users = np.repeat(examples.run_users, np.diff(examples.run_starts))
    assert sorted(targets) == list(numbers) != list(targets)
    assert all(np.array_equal(column, targets) for column in examples[2:])
    assert np.array_equal(users, np.searchsorted(user_starts, targets, "right") - 1)
