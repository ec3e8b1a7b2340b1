"""Features of a user and an item together. Each gives a pair a small code, 0 if it cannot tell."""

from typing import NamedTuple

import numpy as np

from dataworth.compiled import kernel

SAME_CODES = 2
FRIEND_COUNTS = np.array([0, 1, 2, 3, 5, 9, 17, 33])
KILOMETRES = np.array([0, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096])
_EARTH_RADIUS_KM = 6371.0


class Lists(NamedTuple):
    """Key k's values are values[starts[k]:starts[k + 1]], sorted."""

    starts: np.ndarray
    values: np.ndarray


def grouped(keys: np.ndarray, values: np.ndarray, size: int) -> Lists:
    order = np.lexsort((values, keys))
    return Lists(np.searchsorted(keys[order], np.arange(size + 1)), values[order])


@kernel
def same_codes(
    left: Lists, left_keys: np.ndarray, right: Lists, right_keys: np.ndarray
) -> np.ndarray:
    """1 if the two sides share no value, 2 if they do."""
    codes = np.zeros(len(left_keys), np.uint8)
    for pair in range(len(codes)):
        a, a_end = left.starts[left_keys[pair]], left.starts[left_keys[pair] + 1]
        b, b_end = right.starts[right_keys[pair]], right.starts[right_keys[pair] + 1]
        code = 1 if a < a_end and b < b_end else 0
        while a < a_end and b < b_end and code == 1:
            if left.values[a] == right.values[b]:
                code = 2
            elif left.values[a] < right.values[b]:
                a += 1
            else:
                b += 1
        codes[pair] = code
    return codes


def unit_vectors(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    north, east = np.radians(latitudes), np.radians(longitudes)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], 1)


@kernel
def distance_codes(
    left: np.ndarray, left_keys: np.ndarray, right: np.ndarray, right_keys: np.ndarray
) -> np.ndarray:
    """How many of `KILOMETRES` the great-circle distance between two unit vectors reaches."""
    squared_chords = (2 * np.sin(KILOMETRES / (2 * _EARTH_RADIUS_KM))) ** 2
    codes = np.zeros(len(left_keys), np.uint8)
    for pair in range(len(codes)):
        squared = 0.0
        for axis in range(3):
            squared += (left[left_keys[pair], axis] - right[right_keys[pair], axis]) ** 2
        reached = 0
        for edge in squared_chords:
            reached += squared >= edge  # Never true of NaN, a missing position.
        codes[pair] = reached
    return codes


@kernel
def friend_codes(
    users: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    friends: Lists,
    likes: Lists,
    like_times: np.ndarray,
    item_count: int,
) -> np.ndarray:
    """How many of `FRIEND_COUNTS` the number of friends who liked the item earlier reaches.

    A user's pairs are adjacent. `likes` lists each friend's items, in step with `like_times`.
    """
    codes = np.zeros(len(users), np.uint8)
    latest_pair = np.full(item_count, -1, np.int64)
    start = 0
    while start < len(users):
        user, end = users[start], start
        while end < len(users) and users[end] == user:
            end += 1
        if friends.starts[user] < friends.starts[user + 1]:
            counts = np.zeros(end - start, np.int32)
            previous_pair = np.empty(end - start, np.int64)
            for pair in range(start, end):
                previous_pair[pair - start] = latest_pair[items[pair]]
                latest_pair[items[pair]] = pair
            for friend in friends.values[friends.starts[user] : friends.starts[user + 1]]:
                for like in range(likes.starts[friend], likes.starts[friend + 1]):
                    pair = latest_pair[likes.values[like]]
                    while pair >= start:
                        counts[pair - start] += like_times[like] < times[pair]
                        pair = previous_pair[pair - start]
            for pair in range(start, end):
                reached = 0
                for edge in FRIEND_COUNTS:
                    reached += counts[pair - start] >= edge
                codes[pair] = reached
        start = end
    return codes
