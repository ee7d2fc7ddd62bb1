"""Serve a tree to a browser page, and take a check's steps on it."""

from __future__ import annotations

import asyncio
import json
import mimetypes
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from upliftbench.graders import chromium
from upliftbench.graders.base import GraderFault, GradingContext
from upliftbench.spec.checks import PageCheck, Point, Step
from upliftbench.spec.documents import YamlLimitError, check_yaml_limits, describe, first_problem
from upliftbench.spec.tasks import LoadedTask
from upliftbench.spec.tree import Tree

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, CDPSession, Page, Route

ORIGIN = "https://workspace.test/"
# Python's own table: the system's differs from one machine to the next.
TYPES = mimetypes.MimeTypes().types_map[True]
TRIES = 3


@dataclass(frozen=True)
class Visit:
    failure: str | None
    browser: str
    screenshot: bytes = b""


class _StepFailed(Exception):
    pass


@cache
def _helpers() -> str:
    return files("upliftbench.graders").joinpath("page_helpers.js").read_text(encoding="utf-8")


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


class _Tab:
    page: Page
    cdp: CDPSession
    frame: str

    def __init__(self, check: PageCheck, tree: Tree) -> None:
        self.check, self.tree, self.served = check, tree, 0

    async def open(self, context: BrowserContext) -> None:
        await context.route("**/*", self._serve)
        self.page = await context.new_page()
        await self._resize(self.check.viewport)
        self.cdp = await context.new_cdp_session(self.page)
        self.frame = (await self.cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]

    async def _serve(self, route: Route) -> None:
        from playwright.async_api import Error

        path = unquote(urlsplit(route.request.url).path)[1:]
        path += "index.html" if not path or path.endswith("/") else ""
        file = self.tree.get(path)
        with suppress(Error):  # the page may be gone by now
            if not route.request.url.startswith(ORIGIN):
                return await route.abort()
            self.served += 1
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
        """In an isolated world, where the page can neither read the code nor patch what it uses."""
        world = await self.cdp.send(
            "Page.createIsolatedWorld", {"frameId": self.frame, "worldName": "check"}
        )
        reply = await self.cdp.send(
            "Runtime.evaluate",
            {
                "expression": f"(async () => {{ {_helpers()}\nreturn {call} }})()",
                "contextId": world["executionContextId"],
                "awaitPromise": True,
                "returnByValue": True,
            },
        )
        if "exceptionDetails" in reply:  # the helpers catch all but code that does not parse
            raise GraderFault(reply["result"].get("description", "invalid JavaScript"))
        if "problem" in reply["result"]["value"]:
            raise _StepFailed(reply["result"]["value"]["problem"])
        return reply["result"]["value"].get("value")

    async def _wait_for(self, test: str) -> Any:
        from playwright.async_api import Error

        call = f"_poll({self.check.frames}, {test})"
        for _ in range(TRIES - 1):
            served = self.served
            try:
                return await self._evaluate(call)
            except Error:  # a navigation took the document away
                continue
            except _StepFailed:
                if self.served == served:  # otherwise the page was waiting for us
                    raise
        return await self._evaluate(call)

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
            rate = int(step.animations == "release")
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
        await self._wait_for("() => document.readyState === 'complete'")


async def _visit(
    context: BrowserContext, check: PageCheck, steps: tuple[Step, ...], tree: Tree, shoot: bool
) -> Visit:
    from playwright.async_api import Error

    assert context.browser
    browser = f"Chromium {context.browser.version}"
    if int(context.browser.version.partition(".")[0]) < check.min_chromium:
        raise GraderFault(f"{browser} is too old for this task; install {check.min_chromium}+")
    tab = _Tab(check, tree)
    await asyncio.wait_for(tab.open(context), chromium.BROWSER_SECONDS)
    context.set_default_timeout(0)
    doing = f"opening {check.page}"
    try:
        async with asyncio.timeout(check.seconds):
            await tab.page.goto(ORIGIN + quote(check.page))
            for number, step in enumerate(steps, 1):
                ((verb, value),) = step.model_dump(mode="json", exclude_none=True).items()
                doing = f"step {number} ({verb}: {' '.join(str(value).split())})"
                await tab.take(step)
            if not shoot:
                return Visit(None, browser)
            doing = "the screenshot"
            await tab.settle()
            return Visit(None, browser, await tab.page.screenshot(animations="disabled"))
    except GraderFault as fault:
        raise GraderFault(f"{doing} is invalid: {fault}") from None
    except TimeoutError:
        reason = f"the page was not done in {check.seconds:g} s"
    except (_StepFailed, Error) as error:
        reason = str(error).partition("\n")[0]
        if isinstance(error, Error) and "Unknown key" in reason:
            raise GraderFault(f"{doing} is invalid: unknown key") from None
    return Visit(f"{doing} failed: {reason}", browser)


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
