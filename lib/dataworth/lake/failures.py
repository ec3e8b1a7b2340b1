"""Carrying a user's error from inside a Spark task back to the driver."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import Column
from pyspark.sql import functions as F

from dataworth.errors import QUOTES_ADVICE, StudyError

_OPEN, _CLOSE = "<dataworth>", "</dataworth>"
# Spark's CSV parser gives up on a quote inside a quoted cell, and on a cell past its limit.
_BAD_QUOTE = re.compile(
    r"reading file (\S+?)\.\s.*?TextParsingException.*?Internal state[^\n]*?line=(\d+)", re.DOTALL
)


def refuse(*message: str | Column) -> Column:
    """An expression that stops the job with a `StudyError`, without a pass of its own."""
    pieces = [_OPEN, *message, _CLOSE]
    return F.raise_error(F.concat(*(F.lit(one) if isinstance(one, str) else one for one in pieces)))


@contextmanager
def errors_to_driver() -> Iterator[None]:
    """Around code in a task: Spark passes on only the text of an exception."""
    try:
        yield
    except StudyError as error:
        raise RuntimeError(f"{_OPEN}{error}{_CLOSE}") from None


@contextmanager
def errors_from_tasks() -> Iterator[None]:
    """Around Spark actions: raise what `refuse` or `errors_to_driver` sent."""
    try:
        yield
    except StudyError:
        raise
    except Exception as error:
        if sent := re.search(f"{_OPEN}(.*?){_CLOSE}", str(error), re.DOTALL):
            raise StudyError(*sent[1].split("\n")) from None
        if quote := _BAD_QUOTE.search(str(error)):
            raise StudyError(
                f"{quote[1]} has a quoted cell that does not end properly, at or above line "
                f"{int(quote[2]) + 1}. {QUOTES_ADVICE}"
            ) from None
        raise
