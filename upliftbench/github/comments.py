"""Keep one comment up to date on a pull request."""

import os
from typing import Any

from upliftbench.github.api import Api, ApiError, retrying
from upliftbench.github.job import Job
from upliftbench.render.labels import Labels
from upliftbench.spec.base import content_hash

ACTIONS_BOT = "github-actions[bot]"


def marker(kind: str, name: str) -> str:
    """The comment's hidden first line. A name could end an HTML comment, so it is hashed."""
    return f"<!-- upliftbench:{kind}:{content_hash(name)[:16]} -->"


def _our_login(api: Api, authors: list[dict[str, Any]]) -> str:
    try:
        return str(api.call("GET", "/user")["login"])
    except ApiError as error:
        if error.wait is not None:
            raise
    # The job's token and an app's belong to no user. Only GraphQL names them.
    if any(user.get("type") == "Bot" and user["login"] != ACTIONS_BOT for user in authors):
        viewer = (api.graphql("{viewer{login}}").get("data") or {}).get("viewer") or {}
        return str(viewer.get("login", ACTIONS_BOT))
    return ACTIONS_BOT


def _write(api: Api, issues: str, number: int, mark: str, markdown: str) -> str:
    thread, body = f"{issues}/{number}/comments", f"{mark}\n{markdown}"
    # Anyone can paste the marker, so the author counts too. A deleted account has no user.
    marked = [c for c in api.every(thread) if c.get("user") and (c["body"] or "").startswith(mark)]
    login = marked and _our_login(api, [comment["user"] for comment in marked])
    if ours := [comment for comment in marked if comment["user"]["login"] == login]:
        written = api.call("PATCH", f"{issues}/comments/{ours[0]['id']}", {"body": body})
    else:
        written = api.call("POST", thread, {"body": body})
    return str(written.get("html_url", ""))


def post(job: Job, number: int, mark: str, markdown: str) -> str:
    """Write or rewrite the comment, and return its address."""
    if not (token := os.environ.get("GITHUB_TOKEN", "").strip()):
        raise ApiError("GITHUB_TOKEN is not set")
    api, issues = Api(job.api_url, token), f"/repos/{job.repository}/issues"
    # Each try looks again, since a call that failed may still have made the comment.
    return retrying(lambda: _write(api, issues, number, mark, markdown))


def is_forbidden(error: ApiError) -> bool:
    return error.status == 403 and error.wait is None


def explain(error: ApiError, t: Labels) -> str:
    by_status = {401: "token", 404: "not_found"}.get(error.status or 0, "failed")
    return t(f"github.{'permission' if is_forbidden(error) else by_status}", reason=error)
