"""How kernels are compiled, and the keyed randomness that they share."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's default cache locations fail on read-only or zipped installs, so caching is opt-in.
_CACHE_FOLDER = os.environ.get("NUMBA_CACHE_DIR")


class _OneCompilerAtATime(event.Listener):
    """numba's disk cache has no lock, and racing writers can file code under the wrong types."""

    def __init__(self, folder: str) -> None:
        # A lock does not survive a fork.
        self._lock_of = cache(lambda _pid: FileLock(Path(folder) / "compile.lock"))

    def on_start(self, _: event.Event) -> None:
        self._lock_of(os.getpid()).acquire()

    def on_end(self, _: event.Event) -> None:
        self._lock_of(os.getpid()).release()


if _CACHE_FOLDER:
    event.register("numba:compiler_lock", _OneCompilerAtATime(_CACHE_FOLDER))


def kernel(function: Function) -> Function:
    """Compile on first call: serial, and without fastmath so that results repeat on any CPU."""
    return cast(Function, numba.njit(cache=bool(_CACHE_FOLDER), error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A helper that becomes part of the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@inlined
def mix(seed: Any, key: Any) -> np.uint64:
    """64 well-mixed bits from (seed, key), by the SplitMix64 finaliser. For use in kernels."""
    bits = np.uint64(seed) + (np.uint64(key) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(seed: Any, key: Any) -> float:
    """A number in [0, 1) from (seed, key). For use in kernels."""
    return float(np.int64(mix(seed, key) >> np.uint64(11))) * 2.0**-53


@kernel
def uniforms(seed: int, keys: np.ndarray) -> np.ndarray:
    """`uniform` for each of an array of keys."""
    numbers = np.empty(len(keys))
    for position in range(len(keys)):
        numbers[position] = uniform(seed, keys[position])
    return numbers


def derive_seed(*parts: object) -> int:
    """An independent 63-bit seed for one purpose, such as (seed, "negatives")."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
