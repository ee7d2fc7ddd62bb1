"""Fewer calls at once while a provider throttles: halve on a refusal, then add one at a time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from upliftbench.models.faults import Stopped

POLL_SECONDS = 0.1


class Throttle:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._in_flight = 0
        self._paused_until = 0.0
        self._last_cut = 0.0
        self._changed = threading.Condition()

    @property
    def limit(self) -> int:
        return int(self._limit)

    @contextmanager
    def slot(self, stop: threading.Event) -> Iterator[None]:
        with self._changed:
            while not stop.is_set() and (
                self._in_flight >= self.limit or time.monotonic() < self._paused_until
            ):
                self._changed.wait(POLL_SECONDS)
            if stop.is_set():
                raise Stopped
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify()

    def succeeded(self) -> None:
        with self._changed:
            self._limit = min(self._most, self._limit + 1 / self._limit)

    def throttled(self, began: float, wait: float) -> None:
        """Calls that began before the last cut belong to the burst that caused it."""
        with self._changed:
            self._paused_until = max(self._paused_until, time.monotonic() + wait)
            if began >= self._last_cut:
                self._limit = max(1, self._limit / 2)
                self._last_cut = time.monotonic()
