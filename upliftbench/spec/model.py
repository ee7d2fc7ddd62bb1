"""Which model to call, and how."""

import re
from pathlib import PureWindowsPath
from typing import Literal, get_args
from urllib.parse import urlsplit

from pydantic import Field

from upliftbench.spec.base import Value
from upliftbench.spec.protocol import Effort

Provider = Literal["openai", "anthropic", "google", "local", "bedrock", "vertex"]
CLOUDS = ("bedrock", "vertex")

LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ROOTED_PATH = re.compile(r"[/\\~.]|[A-Za-z]:[/\\]")


def without_folders(name: str) -> str:
    """Drop the folders from a model that is named by its path, since cards are published."""
    is_a_path = _ROOTED_PATH.match(name) or name.lower().endswith(".gguf")
    return PureWindowsPath(name).name if is_a_path else name


def public_model(name: str) -> str:
    """Return what a user typed after --model, in a form that may be published."""
    provider, colon, rest = name.partition(":")
    prefix = f"{provider}:"
    if not (colon and provider.lower() in get_args(Provider)):
        prefix, rest = "", name
    # A server needs an id such as org/q.gguf whole, so only a path on this machine is cut.
    if prefix.lower() == "local:" or _ROOTED_PATH.match(rest):
        rest = without_folders(rest)
    return prefix + rest


class ModelSpec(Value):
    """A model and its settings. It never holds a key, because it is stored."""

    provider: Provider
    id: str
    base_url: str | None = None
    temperature: float | None = None
    effort: Effort | None = None
    source: str | None = Field(None, description="What followed `local:`, such as a GGUF's path.")
    price: tuple[float, float] | None = Field(None, description="USD a million tokens, in and out.")
    own_key: bool = Field(False, description="UPLIFT_API_KEY is another host's; do not send it.")
    login: bool = Field(False, description="It is called through its maker's CLI, signed in.")
    served_by: str | None = Field(
        None,
        description="The model that answers at its loopback address. Set only where stored trials "
        "or grades under the same name came from another, so that the two get different ids.",
    )

    @property
    def identity(self) -> dict[str, object]:
        url = urlsplit(self.base_url or "")
        host = "localhost" if self.is_on_loopback else url.netloc
        settings = {"provider", "id", "temperature", "effort", "served_by"}
        return {**self.model_dump(include=settings, exclude_none=True), "at": host + url.path}

    @property
    def is_on_loopback(self) -> bool:
        """Whether it is served on this machine.

        Its identity then has no port, so two servers can have the same one.
        """
        return urlsplit(self.base_url or "").hostname in LOOPBACK

    @property
    def may_be_self_hosted(self) -> bool:
        return self.provider == "local" or (self.provider == "openai" and bool(self.base_url))

    @property
    def is_in_a_cloud(self) -> bool:
        return self.provider in CLOUDS

    @property
    def takes_anthropics_api(self) -> bool:
        return self.provider == "anthropic" or self.is_in_a_cloud

    @property
    def is_at_openai(self) -> bool:
        return self.provider == "openai" and not self.base_url

    @property
    def may_have_flex(self) -> bool:
        return self.provider in ("openai", "google")

    @property
    def asks_to_think(self) -> bool:
        return self.effort not in (None, "none")

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.id}"
