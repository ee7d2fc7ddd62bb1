"""Call GitHub's API, try again where that can help, and keep one comment up to date."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import httpx2

from upliftbench import __version__
from upliftbench.github.job import Job
from upliftbench.render.labels import Labels
from upliftbench.render.plain import one_line
from upliftbench.spec.base import content_hash
from upliftbench.spec.errors import InputError

T = TypeVar("T")

TIMEOUT_SECONDS = 30
TRIES = 4
RATE_LIMIT_SECONDS = 60
LONGEST_WAIT_SECONDS = 120


class ApiError(Exception):
    """A call to GitHub failed.

    `wait` is the least pause before another try, or None if another would fail too.
    """

    def __init__(self, reason: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(one_line(reason, 200))
        self.status = status
        self.wait = wait


def _wait(response: httpx2.Response) -> float | None:
    """Give the seconds until another try can work, or None if none can.

    A 403 may be a rate limit or a missing permission.
    """
    headers, status = response.headers, response.status_code
    after = headers.get("retry-after", "")
    if after.isdigit():
        return int(after)
    if status in (403, 429):
        reset = headers.get("x-ratelimit-reset", "")
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
            return int(reset) - time.time()
        if status == 429 or "rate limit" in response.text.lower():
            return RATE_LIMIT_SECONDS
    return 0 if status >= 500 else None


def _error(response: httpx2.Response) -> ApiError:
    message = response.reason_phrase
    with suppress(ValueError, LookupError, TypeError):
        message = response.json()["message"]
    return ApiError(f"{response.status_code} {message}", response.status_code, _wait(response))


def retrying(action: Callable[[], T]) -> T:
    for attempt in range(TRIES - 1):
        try:
            return action()
        except ApiError as error:
            if error.wait is None or error.wait > LONGEST_WAIT_SECONDS:
                raise
            time.sleep(max(error.wait, 2**attempt))
    return action()


class Api:
    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise InputError("GITHUB_TOKEN holds a character that no token has; copy it again")
        self.url = url
        self._token = token

    def call(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        return self._send(method, self.url + path, body)[0]

    def graphql(self, query: str) -> Any:
        # An Enterprise server has /api/v3 and /api/graphql.
        return self._send("POST", self.url.removesuffix("/v3") + "/graphql", {"query": query})[0]

    def every(self, path: str) -> Iterator[Any]:
        url: str | None = f"{self.url}{path}?per_page=100"
        while url:
            if not url.startswith(self.url + "/"):
                raise ApiError("the next page is not at GITHUB_API_URL")
            page, url = self._send("GET", url)
            yield from page

    def _send(
        self, method: str, url: str, body: dict[str, str] | None = None
    ) -> tuple[Any, str | None]:
        """Make one request, and return its answer and the address of its next page."""
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "User-Agent": f"upliftbench/{__version__}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        try:
            response = httpx2.request(
                method,
                url,
                json=body,
                headers=headers,
                timeout=TIMEOUT_SECONDS,
                follow_redirects=True,
            )
            if not response.is_success:
                raise _error(response)
            return response.json(), response.links.get("next", {}).get("url")
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise ApiError(f"{type(error).__name__} at {self.url}", wait=0) from None


ACTIONS_BOT = "github-actions[bot]"


def marker(kind: str, name: str) -> str:
    """Make the comment's hidden first line. A name could end an HTML comment, so it is hashed."""
    return f"<!-- upliftbench:{kind}:{content_hash(name)[:16]} -->"


def _our_login(api: Api, authors: list[dict[str, Any]]) -> str:
    try:
        return str(api.call("GET", "/user")["login"])
    except ApiError as error:
        if error.wait is not None:
            raise
    # The job's token and an app's belong to no user. Only GraphQL names them.
    if any(user.get("type") == "Bot" and user["login"] != ACTIONS_BOT for user in authors):
        data = api.graphql("{viewer{login}}").get("data") or {}
        viewer = data.get("viewer") or {}
        return str(viewer.get("login", ACTIONS_BOT))
    return ACTIONS_BOT


def _write(api: Api, issues: str, number: int, mark: str, markdown: str) -> str:
    thread = f"{issues}/{number}/comments"
    body = f"{mark}\n{markdown}"
    # Anyone can paste the marker, so the author counts too. A deleted account has no user.
    marked = [
        comment
        for comment in api.every(thread)
        if comment.get("user") and (comment["body"] or "").startswith(mark)
    ]
    ours = []
    if marked:
        login = _our_login(api, [comment["user"] for comment in marked])
        ours = [comment for comment in marked if comment["user"]["login"] == login]
    if ours:
        written = api.call("PATCH", f"{issues}/comments/{ours[0]['id']}", {"body": body})
    else:
        written = api.call("POST", thread, {"body": body})
    return str(written.get("html_url", ""))


def post(job: Job, number: int, mark: str, markdown: str) -> str:
    """Write or rewrite the comment, and return its address."""
    if not (token := os.environ.get("GITHUB_TOKEN", "").strip()):
        raise ApiError("GITHUB_TOKEN is not set")
    api = Api(job.api_url, token)
    issues = f"/repos/{job.repository}/issues"
    # Each try looks again, since a call that failed may still have made the comment.
    return retrying(lambda: _write(api, issues, number, mark, markdown))


def is_forbidden(error: ApiError) -> bool:
    return error.status == 403 and error.wait is None


def explain(error: ApiError, t: Labels) -> str:
    if is_forbidden(error):
        return t("github.permission", reason=error)
    if error.status == 401:
        return t("github.token", reason=error)
    if error.status == 404:
        return t("github.not_found", reason=error)
    return t("github.failed", reason=error)
