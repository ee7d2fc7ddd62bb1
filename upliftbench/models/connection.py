"""All trials share one model's client, price and throttle, and what it has shown so far."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from upliftbench.models.base import Endpoint, Model
from upliftbench.models.dialect import Dialect
from upliftbench.models.faults import Stopped
from upliftbench.models.names import (
    BEARER_TOKEN,
    DEFAULT_URLS,
    find_headers,
    find_key,
    key_variable,
)
from upliftbench.models.prices import Price, listed_model
from upliftbench.models.truncation import PromptCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.model import ModelSpec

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
        """Pause all calls for `wait` seconds, and halve the limit.

        A call that began before the last cut belongs to the burst that caused it, so it does not
        cut the limit again.
        """
        with self._changed:
            self._paused_until = max(self._paused_until, time.monotonic() + wait)
            if began >= self._last_cut:
                self._limit = max(1, self._limit / 2)
                self._last_cut = time.monotonic()


@dataclass
class Connection:
    endpoint: Endpoint
    model: Model
    price: Price | None
    throttle: Throttle
    dialect: Dialect
    close: Callable[[], None] = lambda: None
    has_answered: bool = False
    answering: str | None = None
    """This is the model that the latest reply named."""
    reasons: bool = False
    context: int | None = None
    most_output: int | None = None
    has_tried_longer: bool = False
    """A reply that was cut off has been asked for with a higher cap, to see if it was thinking."""
    trying_longer: threading.Lock = field(default_factory=threading.Lock)
    prompt_check: PromptCheck = field(default_factory=PromptCheck)

    @property
    def known_context(self) -> int | None:
        listing = listed_model(self.endpoint.spec)
        listed = listing.context_window if listing else None
        return self.context or self.endpoint.context or listed or None


def remote_endpoint(spec: ModelSpec, timeout: float, flex: bool = False) -> Endpoint:
    key = find_key(spec)
    if spec.is_in_a_cloud:
        from upliftbench.models.clouds import cloud_client

        url = str(cloud_client(spec, key).base_url)
    else:
        url = spec.base_url or DEFAULT_URLS[spec.provider]
    return Endpoint(
        spec,
        url,
        key,
        timeout,
        flex and spec.may_have_flex,
        headers=find_headers(spec),
        is_bearer=key_variable(spec) == BEARER_TOKEN,
    )


def require_key(endpoint: Endpoint, otherwise: str = "try the free --model local:3B") -> None:
    """Raise an InputError if there is no key. A server of the user's own may need none."""
    if not (endpoint.key or endpoint.spec.base_url or endpoint.spec.is_in_a_cloud):
        variable = key_variable(endpoint.spec)
        raise InputError(f"{endpoint.spec.label} needs a key; set {variable}, or {otherwise}")


def connect(endpoint: Endpoint, price: Price | None, concurrency: int) -> Connection:
    # Each SDK takes about half a second to import, so only the one in use is imported.
    dialect = Dialect(endpoint.spec)
    throttle = Throttle(concurrency)
    if endpoint.spec.takes_anthropics_api:
        from upliftbench.models.anthropic_messages import AnthropicMessages

        claude = AnthropicMessages(endpoint, dialect)
        return Connection(endpoint, claude, price, throttle, dialect, claude.close)
    from upliftbench.models.openai_chat import OpenAIChat

    chat = OpenAIChat(endpoint, dialect)
    return Connection(endpoint, chat, price, throttle, dialect, chat.close)
