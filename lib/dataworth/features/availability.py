"""The columns of `[candidates]` as a catalogue."""

from collections.abc import Iterable

import numpy as np

from dataworth.errors import StudyError
from dataworth.features.channels import Channel
from dataworth.features.encoding import Cells
from dataworth.interactions.candidates import Catalogue


def catalogue_of(
    limits: Iterable[tuple[Channel, Cells]], opens: np.ndarray, weights: np.ndarray
) -> Catalogue:
    """Groups are numbered from 1 in the order of their tokens; items without one are in group 0."""
    opens, closes, groups = (
        opens.copy(),
        np.full(len(opens), np.inf),
        np.zeros(len(opens), np.int64),
    )
    for channel, cells in limits:
        if len(np.unique(cells.keys)) < len(cells.keys):
            raise StudyError(
                f"candidates.{channel.owner}: {channel.label} has several values for one item. "
                "Reduce them to one in a `query`."
            )
        if channel.owner == "available_from":
            opens[cells.keys] = np.maximum(opens[cells.keys], cells.numbers)
        elif channel.owner == "available_until":
            # A date means all of that day.
            closes[cells.keys] = cells.numbers + (86400 - 1e-3) * np.all(cells.numbers % 86400 == 0)
        else:
            groups[cells.keys] = np.unique(cells.tokens, return_inverse=True)[1] + 1
    return Catalogue(opens, closes, groups, weights)
