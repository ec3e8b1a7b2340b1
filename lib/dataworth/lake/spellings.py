"""The spellings of numbers and dates that a value cannot settle alone, but its column can.

The patterns mean the same to Python and to Spark.
"""

import re
from collections.abc import Sequence

_SPACES = " \u00a0\u202f'"
GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
# 1.234 and 1,234: a thousand and more, or a little over one.
EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
DAY_AND_MONTH = r"^([0-9]{1,2})[/-]([0-9]{1,2})[/-]([0-9]{4})"
_DATE_AND_HOUR = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])"


def number_pattern(decimal: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{GROUPING[decimal]}][0-9]{{3}})+)"
    return f"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?$"


_NUMBERS = {decimal: re.compile(number_pattern(decimal)) for decimal in GROUPING}


def is_number(text: str) -> bool:
    return any(pattern.match(text) for pattern in _NUMBERS.values())


def decimal_shown(values: Sequence[str]) -> str | None:
    """The mark of values such as 4,5 or 1,234.5, if they agree."""
    marks = set()
    for value in values:
        fitting = [decimal for decimal, pattern in _NUMBERS.items() if pattern.match(value)]
        marks |= set(fitting) if len(fitting) == 1 else set()
    return marks.pop() if len(marks) == 1 else None


def time_format_shown(values: Sequence[str]) -> str | None:
    """The order of dates such as 31/01/2024 or 1/31/2024, if they agree."""
    if values and all(re.fullmatch(_DATE_AND_HOUR, value) for value in values):
        return "compact"  # 2024013118 would pass for seconds.
    dates = [date for value in values if (date := re.match(DAY_AND_MONTH, value))]
    day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 2))
    return None if day_first == month_first else "day_first" if day_first else "month_first"


def na_may_be_a_code(values: Sequence[str]) -> bool:
    """Among codes such as DE and US, NA may be Namibia or North America."""
    regions = {"APAC", "EMEA", "LATAM"}
    return bool(values) and all(re.fullmatch("[A-Z]{2}", one) or one in regions for one in values)
