"""The cold-start models: what each learns for given settings, and how it scores cold items."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from dataworth.compiled import derive_seed
from dataworth.ranking.sparse import Matrix
from dataworth.weighting.cfw import Student
from dataworth.weighting.content import Cold, Form
from dataworth.weighting.fbsm import fit_fbsm
from dataworth.weighting.scoring import Scorer
from dataworth.weighting.signals import SIGNALS, TRAITS, blend_signals
from dataworth.weighting.warm import Warm

RANDOM, BLEND = "random", "blend"
BASELINES = ("cbf", "cbf_idf", "cbf_bm25")
# Every KNN model is tuned over three values of one setting of its own, and all of these.
POWERS = (0.0, 0.5, 1.0)
NEIGHBOR_COUNTS = (1000, 200, 50, 10)


@dataclass(frozen=True)
class Lesson:
    """What models learn from. `groups` numbers the column that each feature came from."""

    warm: Warm
    liked: Matrix
    groups: np.ndarray
    seed: int

    @cached_property
    def student(self) -> Student:
        return Student(self.warm)


@dataclass(frozen=True)
class Family:
    setting: str
    values: tuple[float, ...]
    learn: Callable[[Lesson, float], Form]


FAMILIES = {
    "cbf": Family(
        "shrink", (0, 0.3, 2), lambda on, value: Form(np.ones(len(on.groups)), shrink=value)
    ),
    "cbf_idf": Family("idf_power", (1, 2, 3), lambda on, value: Form(on.warm.idf**value)),
    "cbf_bm25": Family("b", (0.25, 0.5, 0.75), lambda on, value: Form(on.warm.idf**2, bm25=value)),
    "lfw": Family("steps", (10, 50, 250), lambda on, value: on.student.least_squares(int(value))),
    "cfw_d": Family("penalty", (0.01, 0.1, 1), lambda on, value: on.student.diagonal(value)),
    "cfw_dv": Family(
        "penalty",
        (0.01, 0.1, 1),
        lambda on, value: on.student.with_factors(value, derive_seed(on.seed, "cfw_dv")),
    ),
    "fbsm": Family(
        "rate",
        (0.003, 0.02, 0.1),
        lambda on, value: fit_fbsm(on.warm, on.liked, value, derive_seed(on.seed, "fbsm") >> 1),
    ),
    BLEND: Family("penalty", (3,), lambda on, value: on.student.pooled(value, on.groups)),
}
WITH_PARTS = ("cfw_dv", "fbsm")


def family_of(name: str) -> Family:
    return FAMILIES[name.partition(".")[0]]


def part_of(form: Form, name: str) -> Form:
    """`cfw_dv.d` is the D of `cfw_dv` alone, `cfw_dv.v` its V, and likewise for `fbsm`."""
    if name.endswith(".d"):
        return replace(form, factors=None)
    return replace(form, weights=0 * form.weights) if name.endswith(".v") else form


@dataclass(frozen=True)
class Tuning:
    """What was chosen on the validation items. Only `blend` has curves and traits."""

    name: str
    settings: dict[str, float]
    curves: list[list[float]] = field(default_factory=list)
    traits: list[float] = field(default_factory=list)

    def described(self) -> dict[str, object]:
        named = zip((*SIGNALS, *TRAITS), (*self.curves, *self.traits), strict=False)
        return {**self.settings, **dict(named)}


@dataclass(frozen=True)
class Model:
    tuning: Tuning
    form: Form

    @classmethod
    def learn(cls, tuning: Tuning, lesson: Lesson) -> Self:
        family = family_of(tuning.name)
        form = family.learn(lesson, tuning.settings[family.setting])
        return cls(tuning, part_of(form, tuning.name))

    def scorer(self, warm: Warm, cold: Cold) -> Scorer:
        tuning, fallback = self.tuning, warm.expected_log_likes(cold.features)
        if tuning.name == BLEND:
            links, traits = blend_signals(warm, cold, self.form)
            return Scorer(links, tuning.traits @ traits, fallback, np.array(tuning.curves))
        k, power = int(tuning.settings["neighbors"]), tuning.settings["norm_power"]
        return Scorer(self.form.neighbors(warm, cold, k, [power]), 0 * fallback, fallback)
