"""What side data is worth to a recommender, and recommendations for brand-new items."""

import importlib
from typing import TYPE_CHECKING, Any

from dataworth.errors import StudyError

if TYPE_CHECKING:
    from dataworth.jobs.check import check
    from dataworth.jobs.coldstart import coldstart
    from dataworth.jobs.price import price
    from dataworth.jobs.prune import prune
    from dataworth.jobs.recommend import recommend
    from dataworth.jobs.report import report
    from dataworth.jobs.value import value
    from dataworth.study import load_study

__version__ = "0.1.0"
__all__ = [
    "StudyError",
    "check",
    "coldstart",
    "load_study",
    "price",
    "prune",
    "recommend",
    "report",
    "value",
]


def __getattr__(name: str) -> Any:
    """Jobs load on first use, so that importing the package does not load Spark or numba."""
    if name not in __all__:
        raise AttributeError(f"module 'dataworth' has no attribute {name!r}")
    module = "study" if name == "load_study" else f"jobs.{name}"
    return getattr(importlib.import_module(f"dataworth.{module}"), name)
