"""Take a check's steps in one browser tab, and tell a bad page from a bad machine."""

from __future__ import annotations

import asyncio
import json
import mimetypes
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import quote, unquote, urlsplit

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from upliftbench.files.documents import YamlLimitError, check_yaml_limits, describe, first_problem
from upliftbench.graders import chromium
from upliftbench.graders.base import SLOWEST_MACHINE, GraderFault, GradingContext
from upliftbench.graders.chromium import in_time
from upliftbench.spec.checks import PageCheck, Point, Step
from upliftbench.spec.tasks import LoadedTask
from upliftbench.spec.tree import Tree

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, CDPSession, Page, Route

ORIGIN = "https://workspace.test/"
_STANDARD_TYPES = 1  # `types_map` is a pair, with the non-standard types first.
# This is Python's own table, since the system's differs from one machine to the next.
TYPES = mimetypes.MimeTypes().types_map[_STANDARD_TYPES] | {".js": "text/javascript"}
NAVIGATED = re.compile("target navigated|context was destroyed|Cannot find context")
TRIES = 5
FRAMES_A_SECOND = 60


class PageFailed(Exception):
    """The page is to blame, so the check scores 0."""


class InvalidStep(Exception):
    """The check is to blame."""


class _Navigated(Exception):
    pass


@cache
def _helpers() -> str:
    return files("upliftbench.graders").joinpath("page_helpers.js").read_text(encoding="utf-8")


class Tab:
    page: Page
    cdp: CDPSession
    frame: str

    def __init__(self, check: PageCheck, tree: Tree) -> None:
        self.check = check
        self.tree = tree
        self.asked = self.served = 0
        self.crashed = False

    async def open(self, context: BrowserContext) -> None:
        await context.route("**/*", self._serve)
        self.page = await context.new_page()
        self.page.on("crash", lambda _: setattr(self, "crashed", True))
        await self._resize(self.check.viewport)
        self.cdp = await context.new_cdp_session(self.page)
        self.frame = (await self.cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        await self.cdp.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def load(self) -> None:
        await self.page.goto(ORIGIN + quote(self.check.page), wait_until="commit", timeout=0)

    async def watch(self) -> NoReturn:
        """End a page that hangs. This counts processor time, so a busy machine does no harm."""
        from playwright.async_api import Error

        while not self.crashed:
            await asyncio.sleep(0.25)
            with suppress(Error, TimeoutError):  # between two documents, or just crashed
                reply = await in_time(self.cdp.send("Performance.getMetrics"), 5)
                used = {metric["name"]: metric["value"] for metric in reply["metrics"]}
                if used.get("ThreadTime", 0) > self.check.seconds:
                    raise PageFailed(f"the page was not done in {self.check.seconds:g} s")
        raise GraderFault("Chromium's tab crashed")

    async def _serve(self, route: Route) -> None:
        from playwright.async_api import Error

        self.asked += 1
        with suppress(Error):  # the page may be gone by now
            if route.request.url.startswith(ORIGIN):
                await self._answer(route)
            else:
                await route.abort()
        self.served += 1

    async def _answer(self, route: Route) -> None:
        path = unquote(urlsplit(route.request.url).path)[1:]
        if not path or path.endswith("/"):
            path += "index.html"
        file = self.tree.get(path)
        if not file or file.kind in ("symlink", "folder"):
            return await route.fulfill(status=404, body="Not found")
        kind = TYPES.get("." + path.rpartition(".")[2].lower(), "application/octet-stream")
        headers = {"content-type": f"{kind}; charset=utf-8"}
        if not self.check.scripts:
            # Turning JavaScript off would also stop the check's own frame callbacks.
            headers["content-security-policy"] = "script-src 'none'"
        return await route.fulfill(headers=headers, body=file.data)

    async def _resize(self, size: tuple[int, int]) -> None:
        await self.page.set_viewport_size({"width": size[0], "height": size[1]})

    async def _evaluate(self, call: str) -> Any:
        """Run code in an isolated world, where the page can neither read it nor patch its tools."""
        from playwright.async_api import Error

        limit = round(self.check.seconds * FRAMES_A_SECOND)
        code = f"(async () => {{ {_helpers()}\nreturn _within({limit}, {call}) }})()"
        try:
            world = await self.cdp.send(
                "Page.createIsolatedWorld", {"frameId": self.frame, "worldName": "check"}
            )
            reply = await self.cdp.send(
                "Runtime.evaluate",
                {
                    "expression": code,
                    "contextId": world["executionContextId"],
                    "awaitPromise": True,
                    "returnByValue": True,
                },
            )
        except Error as error:
            if NAVIGATED.search(str(error)):
                raise _Navigated from None
            raise
        if "exceptionDetails" in reply:  # the helpers catch all but code that does not parse
            raise InvalidStep(reply["result"].get("description", "invalid JavaScript"))
        if "problem" in reply["result"]["value"]:
            raise PageFailed(reply["result"]["value"]["problem"])
        return reply["result"]["value"].get("value")

    async def _wait_for(self, test: str) -> Any:
        failure = PageFailed("the page keeps navigating")
        for _ in range(TRIES):
            served = self.served
            try:
                return await self._evaluate(f"_poll({self.check.frames}, {test})")
            except _Navigated:
                continue
            except PageFailed as error:
                failure = error
                if self.asked == served:  # otherwise the page was waiting for us
                    break
        raise failure

    async def _aim(self, target: str | Point) -> Point:
        if isinstance(target, str):
            x, y = await self._wait_for(f"_aim({json.dumps(target)})")
            return x, y
        return target

    async def take(self, step: Step) -> None:
        if step.expect:
            await self._wait_for(f"async () => ({step.expect.rstrip().rstrip(';')}\n)")
            return
        await self.settle()
        if step.run:
            with suppress(_Navigated):
                await self._evaluate(f"_attempt(async () => {{{step.run}\n}})")
        elif step.click:
            await self.page.mouse.click(*await self._aim(step.click))
        elif step.hover:
            await self.page.mouse.move(*await self._aim(step.hover))
        elif step.press:
            await self.page.keyboard.press(step.press)
        elif step.type:
            await self.page.keyboard.type(step.type)
        elif step.scroll:
            await self.page.mouse.wheel(*step.scroll)
        elif step.viewport:
            await self._resize(step.viewport)
        elif step.animations:
            await self.cdp.send("Animation.enable")
            rate = 1 if step.animations == "release" else 0
            await self.cdp.send("Animation.setPlaybackRate", {"playbackRate": rate})
        elif step.media is not None:
            await self.page.emulate_media(
                media="print" if "print" in step.media else "screen",
                color_scheme="dark" if "dark" in step.media else "light",
                reduced_motion="reduce" if "reduced-motion" in step.media else "no-preference",
                contrast="more" if "more-contrast" in step.media else "no-preference",
                forced_colors="active" if "forced-colors" in step.media else "none",
            )

    async def settle(self) -> None:
        """Let the page load and draw, which any wait does before it tests anything."""
        await self._wait_for("() => true")


@dataclass(frozen=True)
class Visit:
    failure: str | None
    browser: str
    screenshot: bytes = b""


def steps_of(check: PageCheck, task: LoadedTask) -> tuple[Step, ...]:
    if not check.steps_file:
        return check.steps
    try:
        (file,) = task.files[check.steps_file].values()
        text = file.data.decode("utf-8-sig")
        if check.steps_file.lower().endswith(".json"):
            data = json.loads(text)
        else:
            check_yaml_limits(text)
            data = YAML(typ="base", pure=True).load(text)
        return TypeAdapter(tuple[Step, ...]).validate_python(data)
    except ValidationError as error:
        problem = first_problem(error)
        where = f"step {int(problem['loc'][0]) + 1}: " if problem["loc"] else ""
        reason = where + describe(problem, Step)
    except (ValueError, YAMLError, YamlLimitError) as error:
        reason = " ".join(str(error).split())
    raise GraderFault(f"{check.steps_file} is not a list of steps: {reason}")


async def _visit(
    context: BrowserContext, check: PageCheck, steps: tuple[Step, ...], tree: Tree, shoot: bool
) -> Visit:
    from playwright.async_api import Error

    assert context.browser
    browser = f"Chromium {context.browser.version}"
    needed = check.min_chromium
    if int(context.browser.version.partition(".")[0]) < needed:
        raise GraderFault(f"{browser} is too old for this task; install {needed} or later")
    tab = Tab(check, tree)
    await in_time(tab.open(context))
    doing = f"opening {check.page}"

    async def walk() -> bytes:
        nonlocal doing
        await tab.load()
        for number, step in enumerate(steps, 1):
            ((verb, value),) = step.model_dump(mode="json", exclude_none=True).items()
            doing = f"step {number} ({verb}: {' '.join(str(value).split())})"
            await tab.take(step)
        if not shoot:
            return b""
        doing = "the screenshot"
        await tab.settle()
        return await tab.page.screenshot(animations="disabled", timeout=0)

    jobs = [asyncio.create_task(walk()), asyncio.create_task(tab.watch())]
    try:
        async with asyncio.timeout(chromium.BROWSER_SECONDS + check.seconds * SLOWEST_MACHINE):
            done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        return Visit(None, browser, next(job for job in jobs if job in done).result())
    except PageFailed as error:
        return Visit(f"{doing} failed: {error}", browser)
    except InvalidStep as error:
        raise GraderFault(f"{doing} is invalid: {error}") from None
    except TimeoutError:
        raise GraderFault(f"Chromium stalled at {doing}; is the machine overloaded?") from None
    except Error as error:
        if "Unknown key" in str(error):
            raise GraderFault(f"{doing} is invalid: unknown key") from None
        raise
    finally:
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)


def visit(
    check: PageCheck,
    steps: tuple[Step, ...],
    tree: Tree,
    context: GradingContext,
    screenshot: bool = False,
) -> Visit:
    file = tree.get(check.page)
    if not file or file.kind in ("symlink", "folder"):
        return Visit(f"{check.page} is missing", "not opened")
    return chromium.run(lambda fresh: _visit(fresh, check, steps, tree, screenshot), context)
