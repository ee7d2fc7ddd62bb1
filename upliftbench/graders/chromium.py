"""One offline Chromium for the whole process.

Playwright's objects belong to one thread, and graders are called from many. So the browser
lives on an event loop of its own, and each check is sent there to run in a fresh context.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import shutil
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import wait
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from upliftbench.graders.base import GraderFault, GradingContext
from upliftbench.spec.checks import PageCheck
from upliftbench.spec.errors import InputError, missing_extra
from upliftbench.spec.protocol import NO_SANDBOX

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, Playwright

T = TypeVar("T")

PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
HOW_TO_GET = "install it, run `playwright install chromium`, or set UPLIFT_CHROMIUM to its path"
FEATURES_OFF = (
    # Our list replaces Playwright's, so it repeats those that input and navigation depend on.
    "PaintHolding",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "MediaRouter",
    # Each of these starts a process for every context, which no check uses.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess",
)
FLAGS = (
    f"--disable-features={','.join(FEATURES_OFF)}",
    # Interception misses WebSockets, preconnects and WebRTC. With these, no host resolves,
    # not even a numeric address, and WebRTC sends no UDP.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-gpu",
    "--disable-smooth-scrolling",
)
# The browser runs a model's code, so it gets no keys.
KEPT_VARIABLES = ("PATH", "HOME", "TMPDIR", "TEMP", "SYSTEMROOT", "LD_LIBRARY_PATH", "FONTCONFIG_")
PAGES_AT_ONCE = 4
BROWSER_SECONDS = 120


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


async def in_time(step: Awaitable[T], seconds: float = BROWSER_SECONDS) -> T:
    """Await a step, with a deadline.

    Python 3.11's `wait_for` will not do: it swallows a cancellation that comes just as its step
    fails.
    """
    async with asyncio.timeout(seconds):
        return await step


async def _close(context: BrowserContext) -> None:
    # Only a live browser answers this, so a lost one is never blamed on the page.
    await context.cookies()
    await context.close()


class _Host:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        # A stopped check can still fail as it cleans up. That would print a traceback at Ctrl-C.
        self._loop.set_exception_handler(lambda loop, details: None)
        self._starting = asyncio.Lock()
        self._slots = asyncio.Semaphore(PAGES_AT_ONCE)
        self._playwright: Playwright | None = None
        self._browsers: dict[tuple[str, bool], Browser] = {}
        threading.Thread(target=self._loop.run_forever, name="chromium", daemon=True).start()
        # If we are killed instead, Playwright's driver sees its pipe close and ends the browser.
        atexit.register(self._shut_down)

    def call(self, job: Coroutine[None, None, T], stop: threading.Event | None = None) -> T:
        future = asyncio.run_coroutine_threadsafe(job, self._loop)
        try:
            while not wait([future], timeout=0.2).done:
                if stop and stop.is_set():
                    raise GraderFault("stopped before the page was checked")
            return future.result()
        finally:
            future.cancel()

    async def _driver(self) -> Playwright:
        from playwright.async_api import async_playwright

        if self._playwright:
            # A driver that was killed says nothing until it is asked for something.
            with suppress(Exception):
                requests = await in_time(self._playwright.request.new_context())
                await in_time(requests.dispose())
                return self._playwright
        self._browsers.clear()
        self._playwright = await in_time(async_playwright().start())
        return self._playwright

    async def bundled_path(self) -> str:
        async with self._starting:
            return (await self._driver()).chromium.executable_path

    async def _browser(self, path: str, sandboxed: bool) -> Browser:
        async with self._starting:
            driver = await self._driver()
            browser = self._browsers.get((path, sandboxed))
            if browser and browser.is_connected():
                return browser
            try:
                browser = await driver.chromium.launch(
                    executable_path=path,
                    args=FLAGS,
                    env={k: v for k, v in os.environ.items() if k.startswith(KEPT_VARIABLES)},
                    chromium_sandbox=sandboxed,
                    handle_sigint=False,
                    timeout=BROWSER_SECONDS * 1000,
                )
            except Exception as error:
                fix = "set UPLIFT_CHROMIUM to the path of a Chromium that starts"
                if sandboxed and "sandbox" in str(error).lower():
                    fix = "if this system does not let Chromium sandbox itself, give --no-sandbox"
                raise GraderFault(f"{path} did not start ({_first_line(error)}); {fix}") from None
            self._browsers[path, sandboxed] = browser
            return browser

    async def in_context(
        self, path: str, sandboxed: bool, job: Callable[[BrowserContext], Awaitable[T]]
    ) -> T:
        async with self._slots:
            try:
                browser = await self._browser(path, sandboxed)
                opening = browser.new_context(
                    viewport={"width": 800, "height": 600},
                    service_workers="block",
                    accept_downloads=False,
                    locale="en-US",
                    timezone_id="UTC",
                )
                context = await in_time(opening)
                try:
                    return await job(context)
                finally:
                    await in_time(_close(context))
            except GraderFault:
                raise
            except Exception as error:
                raise GraderFault(f"Chromium failed: {_first_line(error)}") from error

    def _shut_down(self) -> None:
        async def close() -> None:
            async with self._starting:
                if self._playwright:
                    await self._playwright.stop()

        with suppress(Exception):
            self.call(in_time(close()))


_hosts: dict[int, _Host] = {}
_creating = threading.Lock()


def _host() -> _Host:
    # Each process has its own host, because a forked worker inherits the object but not its thread.
    with _creating:
        if os.getpid() not in _hosts:
            _hosts[os.getpid()] = _Host()
        return _hosts[os.getpid()]


def find_chromium() -> str | None:
    """Find the program that UPLIFT_CHROMIUM names, or one on PATH, or else Playwright's own."""
    if chosen := os.environ.get("UPLIFT_CHROMIUM"):
        return shutil.which(chosen)
    for program in PROGRAMS:
        if found := shutil.which(program):
            return found
    if not find_spec("playwright"):
        return None
    bundled = _host().call(_host().bundled_path())
    return bundled if Path(bundled).is_file() else None


def run(job: Callable[[BrowserContext], Awaitable[T]], context: GradingContext) -> T:
    """Run `job` in a fresh browser context. Whatever it raises becomes a GraderFault."""
    path = find_chromium()
    if not path:
        chosen = os.environ.get("UPLIFT_CHROMIUM")
        where = f" at {chosen}" if chosen else ""
        raise GraderFault(f"this task set needs Chromium, and there is none{where}; {HOW_TO_GET}")
    # Chromium refuses to sandbox itself as root.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    sandboxed = context.sandbox != NO_SANDBOX and not is_root
    return _host().call(_host().in_context(path, sandboxed, job), context.stop)


async def _version(fresh: BrowserContext) -> int:
    await in_time(fresh.new_page())
    assert fresh.browser
    return int(fresh.browser.version.partition(".")[0])


def require(checks: Sequence[PageCheck], context: GradingContext) -> None:
    """Open a page, so that a browser that cannot start is found before anything is spent."""
    if not (find_spec("playwright") and find_spec("PIL")):
        raise missing_extra("browser", "grading in a browser")
    try:
        version = run(_version, context)
    except GraderFault as fault:
        raise InputError(str(fault)) from None
    needed = max((check.min_chromium for check in checks), default=0)
    if version < needed:
        raise InputError(f"these tasks need Chromium {needed} or later, not {version}; update it")
