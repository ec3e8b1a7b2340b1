"""Keeping long Spark expressions cheap."""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F


def let(value: Column, body: Callable[[Column], Column]) -> Column:
    """`body(value)`, with `value` computed once a row.

    Inline, Spark computes it anew in each branch that mentions it, and generates a method too
    long for Java to compile.
    """
    return F.transform(F.array(value), lambda bound: body(bound))[0]
