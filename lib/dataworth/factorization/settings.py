"""What to train, how the rate changes, when to stop, and the search for penalties."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dataworth.compiled import derive_seed
from dataworth.features.space import FeatureSpace
from dataworth.study.valuation import ModelSettings

Point = tuple[int, int, int]

_MIN_GAIN = 5e-4
_COOLING = 0.55
_LEAST_HOLD = 12


@dataclass(frozen=True)
class Recipe:
    """What all of a run's fits share."""

    settings: ModelSettings
    space: FeatureSpace
    seed: int
    rating_mean: float
    rating_spread: float
    list_length: int


@dataclass(frozen=True)
class Penalty:
    """A row met n times an epoch is penalised by l2 * n + prior."""

    l2: float
    prior: float

    @classmethod
    def at(cls, point: Point, settings: ModelSettings, target: str) -> "Penalty":
        _, strength, tilt = point
        # Squared loss bends about three times as sharply as log loss.
        scale = 1.4**strength * (3 if target == "rating" and not settings.is_paper else 1)
        prior = 0 if settings.is_paper else 2.5
        return cls(settings.l2 * scale * 1.5**tilt, prior * scale / 1.5**tilt)


@dataclass(frozen=True)
class Fit:
    """`point` is a place in the search for penalties: (side features, strength, tilt).

    Its first step moves the dimensions that the model adds, or the owned ones if it adds none.
    `side_steps` are steps that earlier searches found for single dimensions.
    """

    model: str
    owned: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    placebo: str | None = None
    target: str = "label"
    seed: int = 0
    point: Point = (0, 0, 0)
    side_steps: Mapping[str, int] = field(default_factory=dict)

    @property
    def searched(self) -> tuple[str, ...]:
        return (self.placebo,) if self.placebo else self.added or self.owned

    def side_factor(self, dimension: str) -> float:
        """How much harder than the ids a dimension's features are penalised."""
        step = self.point[0] * (dimension in self.searched)
        return 4.0 ** (self.side_steps.get(dimension, 0) + step)

    @property
    def key(self) -> int:
        return fit_key(self.model, self.seed, self.target)


def fit_key(model: str, seed: int, target: str = "label") -> int:
    return derive_seed(model, target, seed)


def starting_rate(settings: ModelSettings, target: str) -> float:
    return settings.learning_rate / (3 if target == "rating" and not settings.is_paper else 1)


def rate_share(losses: Sequence[float], settings: ModelSettings) -> float | None:
    """The share of the starting rate for epoch `len(losses)`, or None to stop.

    `losses[e]` is the validation loss before epoch e, which is all that several shards know by
    then. The rate holds until the loss stalls, and cools over a few last epochs. Cooling at the
    first stall strands a model before its factors take off, and flatters any side data.
    """
    patience, cooling_epochs = (5, 0) if settings.is_paper else (3, 6)
    cooling_epochs = min(cooling_epochs, settings.max_epochs // 2)
    hold, best, stalled = settings.max_epochs - cooling_epochs, math.inf, 0
    for epoch, loss in enumerate(losses[1:hold], start=1):
        if not math.isfinite(loss):
            return None
        stalled = 0 if loss < best * (1 - _MIN_GAIN) else stalled + 1
        best = min(best, loss)
        if stalled >= patience and epoch + 1 >= _LEAST_HOLD:
            hold = epoch + 1
            break
    cooled = len(losses) - hold + 1
    return None if cooled > cooling_epochs else _COOLING ** max(cooled, 0)


def best_epoch(losses: Sequence[float]) -> int:
    """After how many epochs, at least one, the model was at its best."""
    return min(
        range(1, len(losses)), key=lambda e: losses[e] if math.isfinite(losses[e]) else math.inf
    )


def has_diverged(losses: Sequence[float]) -> bool:
    return not all(map(math.isfinite, losses)) or losses[best_epoch(losses)] > 2 * losses[0] + 1e-3


def search(
    loss_at: Callable[[Point], float], start: Point, budget: int, has_side_features: bool
) -> Point:
    """Spend exactly `budget` trials, each on an untried neighbour of the best point so far."""
    losses: dict[Point, float] = {}
    upcoming = start
    moves = [(-1, 0, 0), (1, 0, 0)] * has_side_features
    moves += [(0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]
    for _ in range(budget):
        losses[upcoming] = loss_at(upcoming)
        ranked = sorted(losses, key=losses.__getitem__)
        neighbours = ((a + x, b + y, c + z) for a, b, c in ranked for x, y, z in moves)
        upcoming = next(point for point in neighbours if point not in losses)
    return ranked[0]
