"""Messages and progress, on standard error: a live bar in a terminal, and occasional lines in a log."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 20
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


class Bar:
    """`note` is shown beside the count."""

    def __init__(self, title: str, total: int, done: int, display: Progress) -> None:
        self.note = ""
        self._title, self._total, self._done, self._display = title, total, done, display
        self._done_before = done
        self._task = display.add_task(title, total=total, completed=done, note="")
        self._started = self._last_line = time.monotonic()

    def advance(self) -> None:
        self._done += 1
        self._display.update(self._task, completed=self._done, note=self.note)
        now = time.monotonic()
        if self._display.disable and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            left = timedelta(
                seconds=round((now - self._started) * (self._total - self._done) / (self._done - self._done_before))
            )
            say(f"{self._title}: {self._done}/{self._total}, {left} left" + (self.note and f", {self.note}"))


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Bar]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left  {task.fields[note]}", markup=False),
    )
    display = Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_interactive
    )
    with display:
        yield Bar(title, total, done, display)


def tracked[Item](title: str, items: Sequence[Item]) -> Iterator[Item]:
    with progress(title, len(items)) as bar:
        for item in items:
            yield item
            bar.advance()
