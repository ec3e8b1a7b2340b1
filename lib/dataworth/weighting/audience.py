"""The users to rank cold items for, and which of those each could be shown."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dataworth.compiled import inlined, kernel
from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.sparse import Matrix, Rows, rows_of


@dataclass(frozen=True)
class Audience:
    """A row for each of `users`, and `catalogue` for the cold items.

    A user may be shown an item that is open at some time within their `periods` row, and is in
    one of their `groups` if they have any. They may always be shown what is `relevant`, and never
    what they have `seen`.
    """

    users: np.ndarray
    history: Matrix
    relevant: Matrix
    seen: Matrix
    periods: np.ndarray
    groups: Matrix
    catalogue: Catalogue

    def rows(self, positions: np.ndarray | slice) -> "Audience":
        by_user = ("users", "history", "relevant", "seen", "periods", "groups")
        return replace(self, **{name: getattr(self, name)[positions] for name in by_user})

    def mask(self, start: int, scores: np.ndarray) -> None:
        """Set to -inf what the users from `start` on cannot be shown."""
        _mask(scores, start, *self._limits)

    @cached_property
    def _limits(self) -> tuple[tuple[Rows, ...], np.ndarray, np.ndarray, np.ndarray, int]:
        items = self.catalogue
        by_user = rows_of(self.seen), rows_of(self.relevant), rows_of(self.groups)
        windows = np.array([items.opens, items.closes], np.float64)
        periods = np.array(self.periods if np.isfinite(windows).any() else [[]], np.float64)
        return by_user, periods, windows, items.groups.astype(np.uint32), self.groups.shape[1]


@inlined
def _columns(matrix: Rows, row: int) -> np.ndarray:
    return matrix[1][matrix[0][row] : matrix[0][row + 1]]


@kernel
def _mask(
    scores: np.ndarray,
    start: int,
    by_user: tuple[Rows, ...],
    periods: np.ndarray,
    windows: np.ndarray,
    item_groups: np.ndarray,
    group_count: int,
) -> None:
    seen, relevant, groups = by_user
    hidden, opens, closes = np.float32(-np.inf), windows[0], windows[1]
    latest_member, exempt = np.full(group_count, -1), np.empty(len(opens), np.float32)
    for user in range(start, start + len(scores)):
        own = scores[user - start]
        for item in _columns(seen, user):
            own[item] = hidden
        for place, item in enumerate(_columns(relevant, user)):
            exempt[place] = own[item]
        if periods.size:
            since, until = periods[user, 0], periods[user, 1]
            for item in range(len(own)):
                is_open = (opens[item] <= until) & (since <= closes[item])
                own[item] = own[item] if is_open else hidden
        if group_count > 1 and len(_columns(groups, user)):
            for group in _columns(groups, user):
                latest_member[group] = user
            for item in range(len(own)):
                own[item] = own[item] if latest_member[item_groups[item]] == user else hidden
        for place, item in enumerate(_columns(relevant, user)):
            own[item] = exempt[place]
