"""`[coldstart]` and `[recommend]`."""

from dataworth.study.base import Count, Location, Section


class ColdStart(Section):
    min_items: Count = 5


class Recommend(Section):
    items: Location | None = None
    n: Count = 10
