"""Progress on long work: a spinner on a terminal, and log lines with stage timings."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from dataworth.errors import redact

log = logging.getLogger("dataworth")
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(redact(self.format(record)), soft_wrap=True)


def log_to_stderr() -> None:
    """For the commands. Python callers configure the `dataworth` logger as they like."""
    handler = _ConsoleHandler()
    if not console.is_terminal:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s dataworth: %(message)s"))
    log.handlers = [handler]
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def stage(name: str) -> Iterator[Callable[[str], None]]:
    """Time one stage of a job. Yields a function that reports how far the stage has got."""
    started = time.monotonic()
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    spinner = Progress(*columns, console=console, transient=True)
    task = spinner.add_task(name)

    def report(detail: str) -> None:
        spinner.update(task, description=f"{name}: {detail}")
        if not console.is_terminal:
            log.info("%s: %s", name, detail)

    if console.is_terminal:
        with spinner:
            yield report
    else:
        log.info("%s ...", name)
        yield report
    log.info("%s: done in %.1f s", name, time.monotonic() - started)
