import numpy as np
import pytest

from dataworth.errors import StudyError
from dataworth.features.encoding import Cells, Encoding, quantile_knots, unit_rows


def token_cells(keys, tokens):
    return Cells(np.array(keys), np.array(tokens), np.full(len(keys), np.nan), np.ones(len(keys)))


def number_cells(keys, numbers, copies=None):
    copies = np.array(copies or [1] * len(keys))
    return Cells(np.array(keys), np.zeros(len(keys), int), np.array(numbers, float), copies)


def test_unknown_tokens_are_dropped_or_become_other():
    cells = token_cells([0, 0, 1, 1], [20, 10, 98, 99])
    plain = Encoding("t.c", [10, 20], ["a", "b"])
    assert plain.encode(cells, 3).toarray().tolist() == [[1, 1], [0, 0], [0, 0]]
    with_other = Encoding("t.c", [10, 20], ["a", "b"], has_other=True)
    assert with_other.encode(cells, 3).toarray().tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert with_other.names == ["t.c = a", "t.c = b", "t.c = (other)"]
    np.testing.assert_allclose(unit_rows(plain.encode(cells, 3)).toarray()[0], [0.5**0.5] * 2)


def test_a_number_is_shared_between_its_knots_and_clamped_beyond_them():
    cells = number_cells([0, 1, 2, 4, 4], [-5, 2.5, 1e12, 10, 70], copies=[1, 1, 1, 1, 3])
    encoded = Encoding("t.n", knots=[0, 10, 100]).encode(cells, 5).toarray()
    assert encoded.tolist() == [[1, 0, 0], [0.75, 0.25, 0], [0, 0, 1], [0, 0, 0], [0, 0.5, 0.5]]


def test_the_scale_of_a_number_does_not_matter():
    numbers = np.random.default_rng(0).lognormal(0, 4, 500)
    encoded = [
        Encoding("n", knots=quantile_knots(x)).encode(number_cells(range(500), x), 500).toarray()
        for x in (numbers, numbers * 1e9 - 7)
    ]
    np.testing.assert_allclose(*encoded, atol=1e-5)


def test_a_rare_flag_keeps_both_its_values():
    assert quantile_knots(np.array([0.0] * 999 + [1.0])) == [0, 1]


def test_too_many_values_on_one_key_are_refused():
    tokens = list(range(10_001))
    with pytest.raises(StudyError, match="10,001 values for one key"):
        Encoding("t.c", tokens, list(map(str, tokens))).encode(token_cells([0] * 10_001, tokens), 1)
