"""Show how a run is going: a bar in a terminal, and a line now and then in a log."""

import math
import sys
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Self

from upliftbench.models.caller import CallOutcome

LOG_EVERY = 20
THROTTLED_FOR = 10
HUNG_AFTER = 60
PLANNING_QUIET_FOR = 4
PLANNING_EVERY = 10


class Planning:
    """Says what planning is doing while it is entered, once that has taken a few seconds."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._doing = "reading the plan"

    def step(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._report, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _report(self) -> None:
        wait = PLANNING_QUIET_FOR
        while not self._done.wait(wait):
            self._say(f"Planning: {self._doing}")
            wait = PLANNING_EVERY


class _Bar:
    """Only a terminal gets one, so only then is rich's slow console imported."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self.live = Live(console=Console(stderr=True), transient=True)

    def show(self, total: int, done: int, line: str) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 2))
        row.add_row(ProgressBar(total, done, width=20), Text(line))
        self.live.update(row)


class Progress:
    def __init__(
        self, total: int, timeout: float, say: Callable[[str], None], bar: bool, slow: bool = False
    ) -> None:
        """With `slow`, a call may rightly take minutes."""
        self.total = total
        self.done = 0
        self.lost = 0
        self.spent = 0.0
        self.has_heard = False
        self._hung_after = min(math.inf if slow else HUNG_AFTER, timeout / 2)
        self.say = say
        self._began = self._last_sign = self._last_line = time.monotonic()
        self._last_throttle = -float("inf")
        self._logged_state = "working"
        self._bar = _Bar() if bar and sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        self._began = self._last_sign = time.monotonic()
        self.has_heard = False
        if self._bar:
            self._bar.live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.live.stop()
        self.say(f"{self._counts()} in {timedelta(seconds=round(self.seconds))}")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def report(self, outcome: CallOutcome) -> None:
        self.has_heard = True
        self._last_sign = time.monotonic()
        if outcome == "throttled":
            self._last_throttle = self._last_sign

    def advance(self, *, lost: bool) -> None:
        self.done += 1
        if lost:
            self.lost += 1
        self.has_heard = True
        self._last_sign = time.monotonic()

    def refresh(self) -> None:
        state = self._state()
        now = time.monotonic()
        if self._bar:
            self._bar.show(self.total, self.done, self._line(state))
        elif state != self._logged_state or now - self._last_line > LOG_EVERY:
            self._logged_state = state
            self._last_line = now
            self.say(self._line(state))

    def _state(self) -> str:
        now = time.monotonic()
        still_waiting = self._last_throttle == self._last_sign
        if still_waiting or now - self._last_throttle < THROTTLED_FOR:
            return "throttled"
        return "hung" if now - self._last_sign > self._hung_after else "working"

    def _counts(self) -> str:
        lost = f", {self.lost} lost" if self.lost else ""
        spent = f", ${self.spent:.2f}" if self.spent else ""
        return f"{self.done}/{self.total} trials{lost}{spent}"

    def _line(self, state: str) -> str:
        if state == "hung":
            state = f"hung? no reply for {time.monotonic() - self._last_sign:.0f} s"
        elif state == "throttled":
            state = "throttled: backing off"
        elif not self.has_heard:
            state = "waiting for the first reply"
        pace = ""
        if self.done:
            left = round(self.seconds / self.done * (self.total - self.done))
            pace = f", {timedelta(seconds=left)} left"
        return f"{self._counts()}{pace}, {state}"
