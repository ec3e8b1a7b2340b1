"""A synthetic world of concerts, with planted effects. Every draw derives from (seed, block)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

GENRES = np.array(
    [
        "rock",
        "pop",
        "jazz",
        "folk",
        "metal",
        "blues",
        "soul",
        "techno",
        "punk",
        "reggae",
        "country",
        "classical",
    ]
)
USERS_PER_BLOCK = 2000
_REGIONS, _CITIES_PER_REGION = 5, 4
_START, _DAY, _DAYS = 1_672_531_200, 86_400, 730
_ON_SALE_DAYS = 120
_CIRCLE_SIZE, _FRIENDS = 20, 8
_TASTE_FACTORS = 3
_CONSIDERED = 24


@dataclass(frozen=True)
class Effects:
    """How much each thing adds to the appeal of an event, in logits."""

    taste: float = 0.5
    genre: float = 3.5
    region: float = 2.6
    friends: float = 6.0
    weekend: float = 0.15


@dataclass(frozen=True)
class World:
    """`noise`, `device` and `ticket_code` mean nothing; `genre_again` repeats `genre`."""

    interactions: int
    seed: int = 0
    effects: Effects = Effects()
    per_user: int = 30
    event_count: int | None = None

    @property
    def user_count(self) -> int:
        return max(self.interactions // self.per_user, _CIRCLE_SIZE)

    @property
    def block_count(self) -> int:
        return -(-self.user_count // USERS_PER_BLOCK)

    def _random(self, purpose: int, block: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, block])

    @cached_property
    def _events(self) -> dict[str, np.ndarray]:
        random, count = self._random(0), self.event_count or int(self.interactions**0.7)
        # The last events go on sale after the log ends, so they are new items.
        days = np.sort(random.integers(0, _DAYS + _ON_SALE_DAYS + 40, count))
        return {
            "day": days,
            "genre": random.integers(len(GENRES), size=count),
            "city": random.integers(_REGIONS * _CITIES_PER_REGION, size=count),
            "draw": random.lognormal(0, 1.0, count),
            "taste": random.normal(size=(count, _TASTE_FACTORS)),
            "noise": random.integers(12, size=count),
            "ticket_code": random.integers(8, size=count),
            "margin": np.round(random.uniform(2, 8, count), 2),
        }

    def events(self) -> pd.DataFrame:
        events = self._events
        return pd.DataFrame(
            {
                "event_id": _ids("e", np.arange(len(events["day"]))),
                "date": pd.to_datetime(_START + events["day"] * _DAY, unit="s").date,
                "genre": GENRES[events["genre"]],
                "genre_again": np.char.upper(GENRES[events["genre"]]),
                "noise": _ids("n", events["noise"]),
                "margin": events["margin"],
                "is_new": events["day"] - _ON_SALE_DAYS > _DAYS,
                **_place(events["city"]),
            }
        )

    def _users(self, block: int) -> dict[str, np.ndarray]:
        random, first = self._random(1, block), block * USERS_PER_BLOCK
        ids = np.arange(first, min(first + USERS_PER_BLOCK, self.user_count))
        return {
            "id": ids,
            "genres": random.integers(len(GENRES), size=(len(ids), 2)),
            "city": random.integers(_REGIONS * _CITIES_PER_REGION, size=len(ids)),
            "taste": random.normal(size=(len(ids), _TASTE_FACTORS)),
            "activity": random.lognormal(-0.405, 0.9, len(ids)),
            "followers": np.floor(random.lognormal(4, 1.8, len(ids))).astype(np.int64),
            "noise": random.normal(size=len(ids)),
        }

    def users(self, block: int) -> pd.DataFrame:
        users = self._users(block)
        columns = {"user_id": users["id"], "followers": users["followers"], "noise": users["noise"]}
        return pd.DataFrame(columns | _place(users["city"]))

    def follows(self, block: int) -> pd.DataFrame:
        """Friends are members of one circle, and a circle shares some favourite events."""
        random, users = self._random(2, block), np.repeat(self._users(block)["id"], _FRIENDS)
        friends = users - users % _CIRCLE_SIZE + random.integers(_CIRCLE_SIZE, size=len(users))
        when = _START + random.integers(-_DAYS, _DAYS // 4, len(users)) * _DAY
        follows = pd.DataFrame(
            {"user_id": users, "friend_id": friends, "followed_at": _times(when)}
        )
        return follows[users != friends].drop_duplicates(["user_id", "friend_id"])

    def ratings(self, block: int) -> pd.DataFrame:
        """At each visit a user looks at some events on sale, and reacts to the most appealing."""
        random, users, events = self._random(3, block), self._users(block), self._events
        who = np.repeat(
            np.arange(len(users["id"])), 1 + random.poisson(users["activity"] * (self.per_user - 1))
        )
        days = random.uniform(0, _DAYS, len(who))
        fame = np.concatenate([[0], np.cumsum(events["draw"])])
        low, high = (
            fame[np.searchsorted(events["day"], days + ahead)] for ahead in (0, _ON_SALE_DAYS)
        )
        points = random.uniform(low[:, None], high[:, None], (len(who), _CONSIDERED))
        seen = np.searchsorted(fame, points, side="right") - 1
        appeal = self._appeal({name: values[who] for name, values in users.items()}, seen)
        picks = np.argmax(appeal + random.gumbel(size=seen.shape), axis=1)
        visits = np.arange(len(who))
        chosen, liking = seen[visits, picks], appeal[visits, picks]
        stars = np.clip(
            np.round(2 * (3.5 + 0.25 * liking + random.normal(0, 0.6, len(who)))) / 2, 0.5, 5
        )
        words = np.where(stars >= 4.5, "Yes", np.where(stars >= 4, "Maybe", "No"))
        return pd.DataFrame(
            {
                "user_id": users["id"][who],
                "event_id": _ids("e", chosen),
                "rating": np.where(random.random(len(who)) < 0.6, words, stars.astype(str)),
                "rated_at": _times(_START + (days * _DAY).astype(np.int64)),
                "device": random.choice(["phone", "tablet", "laptop"], len(who)),
                "ticket_code": _ids("t", events["ticket_code"][chosen]),
            }
        )

    def _appeal(self, users: dict[str, np.ndarray], seen: np.ndarray) -> np.ndarray:
        events, effects = self._events, self.effects
        circles = (users["id"] // _CIRCLE_SIZE)[:, None]
        mixed = (
            circles * 2_654_435_761 + seen * 40_503 + circles * seen * 97 + self.seed
        ) % 1_000_003
        same_region = (
            events["city"][seen] // _CITIES_PER_REGION
            == users["city"][:, None] // _CITIES_PER_REGION
        )
        # Day 0 is a Sunday.
        return (
            effects.taste * np.einsum("uk,uek->ue", users["taste"], events["taste"][seen])
            + effects.genre * (events["genre"][seen][:, :, None] == users["genres"][:, None]).any(2)
            + effects.region * same_region
            + effects.friends * (mixed % 80 == 0)
            + effects.weekend * (events["day"][seen] % 7 >= 5)
        )


def _ids(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.char.add(prefix, numbers.astype(str))


def _times(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.to_datetime(seconds, unit="s", utc=True).as_unit("us")


def _place(cities: np.ndarray) -> dict[str, np.ndarray]:
    region, within = np.divmod(cities, _CITIES_PER_REGION)
    return {
        "city": _ids("city ", cities),
        "region": _ids("region ", region),
        "lat": 35.0 + 4 * (region % 3) + 0.5 * (within % 2),
        "lon": -120.0 + 10 * region + 0.5 * (within // 2),
    }
