"""Give a CLI its own login, and nothing else of its configuration.

The CLI signs its own calls, which the gateway passes on as they are. It gets no refresh token:
renewing replaces the stored one, which would sign the user out.
"""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from upliftbench.harnesses.agent_cli.wire import Json
from upliftbench.spec.errors import InputError

CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
TOKEN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"


@dataclass(frozen=True)
class Login:
    """A login holds what a CLI needs to be signed in.

    `renew` says how to get a new one. `base_url` replaces the provider's usual one.
    """

    renew: str
    secrets: tuple[str, ...] = field(repr=False)
    files: Mapping[str, Json] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    base_url: str | None = None

    @property
    def key(self) -> str | None:
        """Return the API key, if the login is one and not a subscription. The CLI never gets it."""
        return None if self.files or self.env else self.secrets[0]


def _stored(variable: str, usual: str, name: str) -> tuple[Path, Json]:
    path = Path(os.environ.get(variable) or Path.home() / usual, name)
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError):
        data = {}
    if not isinstance(data, dict):
        data = {}
    return path, data


def claude_login() -> Login:
    renew = f"run `claude setup-token` and set {TOKEN_VARIABLE} to what it prints"
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return Login(renew, (token,), env={TOKEN_VARIABLE: token})
    path, data = _stored("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json")
    match data.get("claudeAiOauth"):
        case {"expiresAt": int(milliseconds)} if milliseconds < time.time() * 1000:
            raise InputError(f"{path}: the login has expired; start `claude` once, or {renew}")
        case {"accessToken": str(token), **rest} if token:
            own = {"claudeAiOauth": {**rest, "accessToken": token, "refreshToken": None}}
            return Login(f"start `claude` once, or {renew}", (token,), {path.name: own})
    raise InputError(f"{path}: --use-login found no login; sign in to `claude`, or {renew}")


def codex_login() -> Login:
    renew = "run `codex login`"
    path, data = _stored("CODEX_HOME", ".codex", "auth.json")
    match data:
        case {"auth_mode": "apikey", "OPENAI_API_KEY": str(key)} if key:
            return Login(renew, (key,))
        case {"tokens": {"access_token": str(token), **rest}} if token:
            tokens = {**rest, "access_token": token, "refresh_token": ""}
            own = {
                "auth_mode": "chatgpt",
                "tokens": tokens,
                "last_refresh": data.get("last_refresh"),
            }
            id_token = rest.get("id_token")
            secrets = (token, str(id_token)) if id_token else (token,)
            return Login(renew, secrets, {path.name: own}, base_url=CHATGPT_URL)
        case {"OPENAI_API_KEY": str(key)} if key:
            return Login(renew, (key,))
    raise InputError(
        f"{path}: --use-login found no login; {renew}, "
        'with cli_auth_credentials_store = "file" in its config.toml'
    )
