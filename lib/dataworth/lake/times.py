"""Text read as seconds since 1970.

Every spelling is rewritten to ISO 8601 with a zone, and cast. Spark's own date patterns would
depend on the session's time zone and parser policy.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F

from dataworth.lake.expressions import let
from dataworth.lake.spellings import DAY_AND_MONTH
from dataworth.study.dimensions import MONTHS

_DATE, _CLOCK = r"\d{4}-\d\d?-\d\d?", r"\d\d?:\d\d:\d\d(\.\d+)?"
_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)"
_COMPACT = r"((?:18|19|20)\d\d)(\d\d)(\d\d)"
# 1980 to 2100. Outside these years a number is more likely something else.
_EPOCH_FROM, _EPOCH_UNTIL = 315_532_800, 4_102_444_800
_SPREADSHEET_1970 = 25_569
# Appended to a text, so that one pattern can look a month's name up.
_MONTH_NUMBERS = ";" + "".join(f"{name[:3]}{at + 1:02}" for at, name in enumerate(MONTHS))
_MONTH = r"([a-z]{3})[a-z]{0,6}\.?"

_NAMED_MONTHS = [
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),
    (rf"^{_MONTH} +(\d\d?) ({_CLOCK}.*) (\d{{4}});", "$2 $1 $5 $3;"),  # Twitter, and `date`
    (rf"^{_MONTH} +(\d\d?)(?:st|nd|rd|th)?,? ", "$2 $1 "),
    (rf"^(\d\d?)(?:st|nd|rd|th|\.)?[ /-]?{_MONTH}[ ,/-]*(\d{{4}})(.*);.*\2(\d\d).*", "$3-$5-$1$4"),
    (f"{_MONTH_NUMBERS}$", ""),
]
_YEAR_FIRST = [
    (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", "$1-$2-$3"),
    (rf"^{_COMPACT}[T ]?(\d\d)$", "$1-$2-$3 $4:00"),
    (rf"^{_COMPACT}[T ]?(\d\d):?(\d\d)$", "$1-$2-$3 $4:$5"),
    (rf"^{_COMPACT}[T ]?(\d\d):?(\d\d):?(\d\d)(?!\d)", "$1-$2-$3 $4:$5:$6"),
    (rf"^{_COMPACT}(\.0+)?$", "$1-$2-$3"),
    (r"^((?:18|19|20)\d\d)(\.0+)?$", "$1-01"),
    (r"^(\d{4}-\d\d)$", "$1-01"),
]
_TO_ISO = [
    (rf"^({_DATE})$", "$1 00:00"),
    (rf"^({_DATE})(?:T|,? +)(\d\d?:\d\d)(?![:\d])", "$1 $2:00"),
    (rf"^({_DATE})(?:T|,? +)(\d\d?:\d\d:\d\d),(?=\d)", "$1 $2."),
    (rf"^({_DATE})(?:T|,? +)", "$1 "),
    (r" 12(:[\d:.]+)(?=\h?[ap]m)", " 0$1"),
    (r" (0?\d|1[01])(:[\d:.]+)\h?[ap]m", " $1$2"),
    (r" ?(UTC|GMT|Z)$", ""),
    (r" ?(UTC|GMT)?(?=[+-]\d\d(:?\d\d)?$)", ""),
    (r"( [\d:.]+)$", "$1Z"),
]


def parse_time(text: Column, time_format: str | None = None) -> Column:
    """Seconds since 1970, or null if the text is no time or could be several."""
    seconds = let(text, lambda one: _parsed(one, time_format))
    if time_format is not None:
        return seconds
    # A short cut for the commonest case: epoch seconds from 2001 to 2033.
    is_epoch = (F.octet_length(text) == 10) & text.startswith("1") & ~text.contains("-")
    whole = F.when(is_epoch & ~text.contains("."), text.try_cast("bigint"))
    return F.coalesce(whole.cast("double"), seconds)


def _parsed(text: Column, time_format: str | None) -> Column:
    """The usual spellings come first, and cost one match and one cast."""
    counted = let(text.try_cast("double"), lambda number: _counted(number, time_format))
    usual = (
        # Excel's 1.70673E+12 has lost its last digits, and does not match.
        F.when(text.rlike(r"^-?\d++(\.\d+)?(E\d+)?$"), counted)
        .when(text.rlike(f"^{_DATE}[ T]{_CLOCK}$"), _seconds(F.concat(text, F.lit("Z"))))
        .when(text.rlike(f"^{_DATE}$"), _seconds(F.concat(text, F.lit(" 00:00:00Z"))))
        .when(text.rlike(f"^{_DATE}[ T]{_CLOCK}{_ZONE}$"), _seconds(text))
    )
    return F.coalesce(usual, F.when(text.isNotNull(), _respelled(text, time_format)))


def _seconds(iso: Column) -> Column:
    return F.unix_micros(iso.try_cast("timestamp")) / 1e6


def _counted(number: Column, time_format: str | None) -> Column:
    if time_format == "spreadsheet":
        return F.round((number - _SPREADSHEET_1970) * 86400)
    if time_format in ("seconds", "milliseconds"):
        return number / (1 if time_format == "seconds" else 1000)
    if time_format == "compact":
        return F.lit(None).cast("double")
    # The units are a thousand apart and the years a factor of 13, so at most one unit fits.
    units = [number / per_second for per_second in (1, 1e3, 1e6, 1e9)]
    return F.coalesce(*(F.when(one.between(_EPOCH_FROM, _EPOCH_UNTIL), one) for one in units))


def _respelled(text: Column, time_format: str | None) -> Column:
    afternoon = F.when(text.rlike(r"(?i)\d\h?pm"), 12 * 3600).otherwise(0)
    text = F.concat(text, F.lit(_MONTH_NUMBERS))
    for pattern, replacement in (*_NAMED_MONTHS, *_year_last(time_format), *_YEAR_FIRST, *_TO_ISO):
        text = F.regexp_replace(text, f"(?i){pattern}", replacement)
    return _seconds(F.regexp_extract(text, f"^{_DATE} {_CLOCK}{_ZONE}$", 0)) + afternoon


def _year_last(time_format: str | None) -> list[tuple[str, str]]:
    dotted = r"^(\d\d?)\.(\d\d?)\.(\d{4})"
    if time_format in ("day_first", "month_first"):
        iso = "$3-$2-$1" if time_format == "day_first" else "$3-$1-$2"
        before_year = r"^(\d\d?[/.-]\d\d?[/.-])"
        return [
            (rf"{before_year}([0-6]\d)(?!\d)", "$1\\20$2"),
            (rf"{before_year}([7-9]\d)(?!\d)", "$1\\19$2"),
            (DAY_AND_MONTH, iso),
            (dotted, iso),
        ]
    past_twelve = r"(1[3-9]|[23]\d)"
    return [
        (rf"^{past_twelve}[/-](\d\d?)[/-](\d{{4}})", "$3-$2-$1"),
        (rf"^(\d\d?)[/-]{past_twelve}[/-](\d{{4}})", "$3-$1-$2"),
        (r"^0?(\d\d?)[/-]0?\1[/-](\d{4})", "$2-$1-$1"),
        (dotted, "$3-$2-$1"),  # Those who write dots put the day first.
    ]
