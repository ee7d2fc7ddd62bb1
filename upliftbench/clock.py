"""Time that stands still while this process is suspended, and deadlines on it."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
_BEAT_SECONDS, _STALL_SECONDS = 0.1, 0.5


class Overdue(Exception):
    """Work that should have ended by itself did not."""


class _Clock:
    """A monotonic clock that leaves out the time for which the process was suspended.

    A thread reads it ten times a second, so a longer gap means that nothing of ours ran.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._last = self._stalled = 0.0

    def now(self) -> float:
        with self._lock:
            real = time.monotonic()
            if not (self._reader and self._reader.is_alive()):
                self._reader = threading.Thread(
                    target=self._keep_reading, name="clock", daemon=True
                )
                self._reader.start()
            elif real - self._last > _STALL_SECONDS:
                self._stalled += real - self._last - _BEAT_SECONDS
            self._last = real
            return real - self._stalled

    def _keep_reading(self) -> None:
        while True:
            time.sleep(_BEAT_SECONDS)
            self.now()


now = _Clock().now


_Inbox = SimpleQueue[Callable[[], None]]
# Starting a thread is a large part of a quick trial's cost, so each waits for more work.
_idle: list[_Inbox] = []
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)


def _serve(inbox: _Inbox) -> None:
    while True:
        work = inbox.get()
        work()
        del work  # An idle thread must not keep the last result alive.
        _idle.append(inbox)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run the work on a daemon thread.

    A thread pool would join its threads at exit, so one hung call would outlast Ctrl-C.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = _Inbox()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(run)
    return future


def within(seconds: float, work: Callable[[], T], excused: Callable[[], float] = lambda: 0) -> T:
    """Return the work's result, or raise Overdue after `seconds` and leave the work running.

    `excused` returns the seconds so far that do not count toward the deadline.
    """
    began = now()
    future = in_background(work)
    ended = threading.Lock()  # far cheaper to wait on than the future itself
    ended.acquire()
    future.add_done_callback(lambda _: ended.release())
    while not ended.acquire(timeout=_BEAT_SECONDS):
        if now() - began - excused() > seconds:
            raise Overdue(f"no end after {seconds:g} s")
    return future.result()
