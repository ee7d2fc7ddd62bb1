"""Move the time on, so that a test of a deadline neither waits for it nor races it."""

import time

from upliftbench import clock


class FastForward:
    """Adds to `time.monotonic`. Our own clock counts the jump, unless it is a suspension."""

    def __init__(self, monkeypatch, *, as_suspension=False):
        self.skipped = 0
        real = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: real() + self.skipped)
        if not as_suspension:
            monkeypatch.setattr(clock, "now", time.monotonic)

    def skip(self, seconds):
        self.skipped += seconds
