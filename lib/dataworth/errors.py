"""The errors that are the user's to fix (exit code 2), and keeping secrets out of messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

QUOTES_ADVICE = (
    'Close the quote, or set `quotes = "plain"` on the table if its quotes are ordinary text, or '
    '`quotes = "backslash"` if it writes a quote inside a cell as \\".'
)

_SECRETS = [
    # user:password@host. A lone name@host is an Azure container, and stays.
    re.compile(r"(?<=://)[^/\s:@]+:(?!\d+/)[^\s@]+(?:@[^/\s@]+)*(?=@)"),
    re.compile(r"(://[^\s?'\"]*\?)[^\s'\"]+"),
    re.compile(
        r"((?:password|passwd|pwd|secret|token|credential|(?:access|account|api)[._-]?key)"
        r"[\w.-]*['\"]?\s*=\s*)(?:'[^']*'|\"[^\"]*\"|[^\s;&,'\"]+)",
        re.IGNORECASE,
    ),
]


def redact(text: str) -> str:
    """Hide passwords in URIs, signed query strings, and values of keys that name a secret."""
    for pattern in _SECRETS:
        text = pattern.sub(r"\1***" if pattern.groups else "***", text)
    return text


class StudyError(Exception):
    """A bad study or input. Each problem names its cause and the fix."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(redact(problem) for problem in problems)
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Problems:
    """Gathers the errors of independent checks, so that the user sees them all at once."""

    def __init__(self) -> None:
        self.found: list[str] = []

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except StudyError as error:
            self.found.extend(error.problems)

    def raise_any(self) -> None:
        if self.found:
            raise StudyError(*dict.fromkeys(self.found))
