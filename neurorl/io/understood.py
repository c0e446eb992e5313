"""What the readers understood of a file, for a command to print and to keep in `run.json`.

A plain fact goes to the log. A guess or a doubt is a warning, so that Python shows it too.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_LOG = logging.getLogger("neurorl.understood")


def say(line: str) -> None:
    _LOG.info(line)


def lead(line: str) -> None:
    """Say what comes before all else, such as the number of animals."""
    _LOG.info(line, extra={"leads": True})


def warn(line: str) -> None:
    warnings.warn(line, stacklevel=3)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.leads: list[str] = []
        self.facts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        (self.leads if hasattr(record, "leads") else self.facts).append(record.getMessage())


@contextmanager
def understood() -> Iterator[list[str]]:
    """Collect the facts and then the warnings, each once, and print them at the end."""
    lines: list[str] = []
    level = _LOG.level
    _LOG.addHandler(collector := _Collector())
    _LOG.setLevel(logging.INFO)
    _LOG.propagate = False
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield lines
    finally:
        _LOG.removeHandler(collector)
        _LOG.setLevel(level)
        _LOG.propagate = True
        notes = [f"Note: {x.message}" for x in caught]
        lines += dict.fromkeys([*collector.leads, *collector.facts, *notes])
        if lines:
            print(*lines, sep="\n", end="\n\n", flush=True)
