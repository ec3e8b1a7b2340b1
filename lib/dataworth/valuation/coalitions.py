"""Which sets of dimensions get a model, what the models are called, and Shapley values."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from dataworth.errors import StudyError
from dataworth.study import Study
from dataworth.study.study import PLACEBO_PREFIX

Coalition = frozenset[str]
NOTHING: Coalition = frozenset()
BASELINE, RANDOM = "baseline", "random"
EXACT_UP_TO = 5
_ORDER_PAIRS = 4


def placebo_of(dimension: str) -> Coalition:
    return frozenset([PLACEBO_PREFIX + dimension])


def model_name(coalition: Coalition, dimensions: Sequence[str]) -> str:
    in_order = [name for name in dimensions if name in coalition]
    return "+".join([BASELINE, *in_order, *coalition.difference(dimensions)])


def parse_model(name: str, dimensions: Sequence[str]) -> Coalition:
    first, *added = name.split("+")
    coalition = frozenset(added)
    is_known = coalition <= set(dimensions) or coalition in map(placebo_of, dimensions)
    if first != BASELINE or not is_known:
        raise StudyError(
            f"Unknown model {name!r}. Call the models {BASELINE!r} and, for example, "
            f"'{BASELINE}+{dimensions[0]}', with dimensions from {list(dimensions)}."
        )
    return coalition


def subsets(dimensions: Sequence[str]) -> list[Coalition]:
    sizes = range(len(dimensions) + 1)
    return [frozenset(one) for size in sizes for one in itertools.combinations(dimensions, size)]


def sampled_orders(dimensions: Sequence[str], seed: int) -> list[tuple[list[str], list[str]]]:
    """Random orders, each with its reverse, in which every dimension is as late as it was early."""
    generator = np.random.default_rng(seed)
    orders = [
        [dimensions[at] for at in generator.permutation(len(dimensions))]
        for _ in range(_ORDER_PAIRS)
    ]
    return [(order, order[::-1]) for order in orders]


def planned_coalitions(study: Study) -> list[Coalition]:
    priced, everything = study.priced, frozenset(study.priced)
    planned = [NOTHING, *(frozenset([name]) for name in priced), everything]
    if study.model.is_paper:
        return list(dict.fromkeys(planned))
    if len(priced) <= EXACT_UP_TO:
        planned += subsets(priced)
    else:
        planned += [everything - {name} for name in priced]
        for order in itertools.chain(*sampled_orders(priced, study.seed)):
            planned += [frozenset(order[:size]) for size in range(len(order))]
    return list(dict.fromkeys([*planned, *map(placebo_of, priced)]))


def shapley_values(
    worth: Mapping[Coalition, np.ndarray], dimensions: Sequence[str], seed: int
) -> dict[str, np.ndarray]:
    """Exact, or with a leading axis of sampled orders; empty if `worth` lacks a set it needs."""
    count = len(dimensions)

    def gain(name: str, before: Coalition) -> np.ndarray:
        return worth[before | {name}] - worth[before]

    def exact(name: str) -> np.ndarray:
        others = subsets([other for other in dimensions if other != name])
        return (
            np.sum([gain(name, one) / math.comb(count - 1, len(one)) for one in others], 0) / count
        )

    def sampled(name: str) -> np.ndarray:
        pairs = sampled_orders(dimensions, seed)
        gains = [[gain(name, frozenset(one[: one.index(name)])) for one in pair] for pair in pairs]
        return np.mean(gains, axis=1)

    try:
        return {name: exact(name) if count <= EXACT_UP_TO else sampled(name) for name in dimensions}
    except KeyError:
        return {}
