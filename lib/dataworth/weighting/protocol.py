"""One model on one fold: learn on A, tune on B, and rank C once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dataworth.compiled import derive_seed, uniforms
from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.metrics import ranking_metrics
from dataworth.ranking.products import one_per_row, top_entries
from dataworth.ranking.sparse import Matrix, keep_entries, lengths
from dataworth.weighting.audience import Audience
from dataworth.weighting.blend import draw_examples
from dataworth.weighting.content import Cold, Form
from dataworth.weighting.folds import A, B, C, Fold
from dataworth.weighting.models import (
    BLEND,
    NEIGHBOR_COUNTS,
    POWERS,
    RANDOM,
    WITH_PARTS,
    Lesson,
    Model,
    Tuning,
    family_of,
    part_of,
)
from dataworth.weighting.scoring import Scorer
from dataworth.weighting.signals import blend_signals
from dataworth.weighting.warm import Warm

TUNING_K = 10
_TUNING_USERS = 3000
_TUNING_ITEMS = 8000


@dataclass(frozen=True)
class Arena:
    """Every item's features, likes and availability, and a sample of users to judge models by.

    `liked` has a row for each of `users`; `times` goes with its entries.
    """

    features: Matrix
    groups: np.ndarray
    likes: np.ndarray
    catalogue: Catalogue
    users: np.ndarray
    liked: Matrix
    times: np.ndarray
    seed: int

    def history(self, items: np.ndarray) -> Matrix:
        return keep_entries(self.liked, items[self.liked.indices])

    def warm(self, items: np.ndarray, teacher: Matrix | None) -> Warm:
        return Warm.of(self.features, self.likes * items, teacher)

    def lesson(self, items: np.ndarray, teacher: Matrix | None) -> Lesson:
        return Lesson(self.warm(items, teacher), self.history(items), self.groups, self.seed)

    def cold(self, items: np.ndarray) -> Cold:
        return Cold(self.features[items], items, self.seed)

    def audience(self, warm: np.ndarray, cold: np.ndarray) -> Audience:
        """The users who like one of the `cold` items, with their history on a mask of items."""
        history, relevant = self.history(warm), self.liked[:, cold]
        times = self.times[np.isin(self.liked.indices, cold)]
        judges = np.flatnonzero(lengths(relevant))
        starts, ends = relevant.indptr[judges], (np.minimum, np.maximum)
        periods = np.full((len(self.users), 2), np.nan)
        periods[judges] = np.column_stack([ufunc.reduceat(times, starts) for ufunc in ends])
        of_item = one_per_row(self.catalogue.groups, self.catalogue.groups.max() + 1)
        groups = history @ of_item + relevant @ of_item[cold]
        catalogue = Catalogue(*(values[cold] for values in vars(self.catalogue).values()))
        unseen = Matrix(relevant.shape)
        everyone = Audience(self.users, history, relevant, unseen, periods, groups, catalogue)
        return everyone.rows(judges)


@dataclass(frozen=True)
class Outcome:
    """A tuned model, its NDCG on B, and its lists of C's positions for `audience`."""

    model: Model
    validation: float
    audience: Audience
    lists: np.ndarray


def contest(
    name: str,
    arena: Arena,
    fold: Fold,
    teachers: dict[int, Matrix],
    n: int,
    users: int | None = None,
) -> Iterator[Outcome]:
    """The outcome of a model, then those of its parts if it has any, for at most `users`.

    `teachers` holds the teacher fitted on A, and for `blend` also the one fitted up to B.
    """
    items = fold.items(B)
    draws = uniforms(derive_seed(arena.seed, "tuning items"), items)
    items = np.sort(items[np.argsort(draws)[:_TUNING_ITEMS]])
    judges = arena.audience(fold.up_to(A), items).rows(slice(_TUNING_USERS))
    tuner = _Tuner(arena.lesson(fold.up_to(A), teachers.get(A)), arena.cold(items), judges)
    tuned = list(tuner.tune(name))

    warm, cold = arena.warm(fold.up_to(B), teachers.get(B)), arena.cold(fold.items(C))
    audience = arena.audience(fold.up_to(B), fold.items(C)).rows(slice(users))
    for validation, model in tuned:
        scorer = _random(cold) if name == RANDOM else model.scorer(warm, cold)
        yield Outcome(model, validation, audience, scorer.top(audience, n, arena.seed)[0])


def _random(cold: Cold) -> Scorer:
    ties = np.zeros(len(cold.keys))
    return Scorer([], ties, ties)


@dataclass(frozen=True)
class _Tuner:
    lesson: Lesson
    cold: Cold
    judges: Audience

    def tune(self, name: str) -> Iterator[tuple[float, Model]]:
        if name == RANDOM:
            quality = self._ndcg(_random(self.cold), self.judges).mean()
            yield quality, Model(Tuning(name, {}), Form(np.zeros(0)))
            return
        family = family_of(name)
        trials = self._blends if name == BLEND else self._neighborhoods
        quality, model = _best(
            trial
            for value in family.values
            for trial in trials(name, {family.setting: value}, family.learn(self.lesson, value))
        )
        yield quality, model
        for part in [f"{name}.d", f"{name}.v"] if name in WITH_PARTS else []:
            yield _best(trials(part, model.tuning.settings, part_of(model.form, part)))

    def _ndcg(self, scorer: Scorer, judges: Audience) -> np.ndarray:
        lists, _ = scorer.top(judges, TUNING_K, self.cold.seed)
        return ranking_metrics(lists, judges.relevant, TUNING_K)["ndcg"]

    def _neighborhoods(
        self, name: str, settings: dict[str, float], form: Form
    ) -> Iterator[tuple[float, Model]]:
        warm, cold = self.lesson.warm, self.cold
        fallback = warm.expected_log_likes(cold.features)
        widest = form.neighbors(warm, cold, NEIGHBOR_COUNTS[0], POWERS)
        for power, links in zip(POWERS, widest, strict=True):
            for k in NEIGHBOR_COUNTS:
                if k < NEIGHBOR_COUNTS[0]:
                    links = top_entries(links, k, cold.keys, cold.seed)
                quality = self._ndcg(Scorer([links], 0 * fallback, fallback), self.judges).mean()
                tuning = Tuning(name, settings | {"norm_power": power, "neighbors": k})
                yield quality, Model(tuning, form)

    def _blends(
        self, name: str, settings: dict[str, float], form: Form
    ) -> Iterator[tuple[float, Model]]:
        """The blend is fitted on B, so each half of the users is scored by the other half's fit."""
        warm, judges = self.lesson.warm, self.judges
        links, traits = blend_signals(warm, self.cold, form)
        fallback = warm.expected_log_likes(self.cold.features)
        scorer = Scorer(links, 0 * fallback, fallback)
        examples = draw_examples(scorer, traits, judges, derive_seed(self.cold.seed, "rivals"))
        odd, quality = np.arange(len(judges.users)) % 2 == 1, []
        for half in (odd, ~odd):
            curves, weights = examples.fit(~half)
            fitted = replace(scorer, prior=weights @ traits, curves=curves)
            quality.append(self._ndcg(fitted, judges.rows(np.flatnonzero(half))))
        curves, weights = examples.fit(odd | ~odd)
        tuning = Tuning(name, settings, curves.tolist(), weights.tolist())
        yield np.concatenate(quality).mean(), Model(tuning, form)


def _best(trials: Iterator[tuple[float, Model]]) -> tuple[float, Model]:
    return max(trials, key=lambda trial: trial[0])
