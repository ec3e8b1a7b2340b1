"""The users to rank cold items for, and which of those each could be shown."""

from dataclasses import dataclass, replace

import numpy as np

from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.sparse import Matrix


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
        rows, items = slice(start, start + len(scores)), self.catalogue
        if self.seen.nnz:
            scores[self.seen[rows].nonzero()] = -np.inf
        dated = np.isfinite(items.opens).any() or np.isfinite(items.closes).any()
        if not dated and self.groups.shape[1] == 1:
            return
        since, until = self.periods[rows].T
        groups = self.groups[rows].toarray() > 0
        groups[~groups.any(axis=1)] = True
        allowed = groups[:, items.groups]
        if dated:
            allowed &= (items.opens <= until[:, None]) & (since[:, None] <= items.closes)
        allowed[self.relevant[rows].nonzero()] = True
        scores[~allowed] = -np.inf
