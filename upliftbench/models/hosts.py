"""Find where each model of a run answers, and ask its server for its tokenizer and context."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from upliftbench import clock
from upliftbench.models.base import Endpoint
from upliftbench.models.connection import remote_endpoint
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.errors import InputError
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import TOKENIZER

if TYPE_CHECKING:
    from upliftbench.models.local import LocalServer

ASKING_SECONDS = 20
# Falling back to our own tokenizer makes another experiment, so a lost request is sent again.
RETRIES = 2
# Counting has a rate limit of its own, which a large package reaches.
COUNTING_RETRIES = 8


@dataclass(frozen=True)
class ServerFacts:
    tokenizer: str = TOKENIZER
    count: Callable[[str], int] = count_tokens
    context: int | None = None


def server_facts(endpoint: Endpoint) -> ServerFacts:
    seconds = min(ASKING_SECONDS, endpoint.timeout) * (RETRIES + 2)
    try:
        return clock.within(seconds, lambda: _ask(endpoint))
    except clock.Overdue:
        return ServerFacts()


def _ask(endpoint: Endpoint) -> ServerFacts:
    spec = endpoint.spec
    endpoint = replace(endpoint, timeout=ASKING_SECONDS)
    if spec.may_be_self_hosted:
        return _self_hosted(endpoint)
    is_claude = spec.provider == "anthropic" and "claude" in spec.id.lower()
    if spec.is_in_a_cloud or (is_claude and (endpoint.key or spec.base_url)):
        return _claude(endpoint)
    return ServerFacts()


def _claude(endpoint: Endpoint) -> ServerFacts:
    import anthropic

    from upliftbench.models.anthropic_messages import client_for
    from upliftbench.models.clouds import NotSignedIn, signing_in

    client = client_for(endpoint)
    model = endpoint.spec.id

    def as_message(text: str, retries: int) -> int:
        messages = client.with_options(max_retries=retries).messages
        user: Any = {"role": "user", "content": text}
        with signing_in(endpoint.spec):
            return int(messages.count_tokens(model=model, messages=[user]).input_tokens)

    @cache
    def count(text: str) -> int:
        if not text.strip():  # Anthropic refuses to count a blank text.
            return count_tokens(text)
        try:
            return as_message(text, COUNTING_RETRIES) - overhead()
        except anthropic.APIError as error:
            said = endpoint.redact(str(error))
            raise InputError(f"could not count tokens for {model} ({said}); try again") from None

    @cache
    def overhead() -> int:
        return as_message("a", COUNTING_RETRIES) - 1

    try:
        as_message("a", RETRIES)
    except anthropic.APIStatusError as error:
        # A proxy may lack the endpoint. A wrong key or model is for the first real call to name.
        if error.status_code in (400, 401, 403, 404, 405, 501):
            return ServerFacts()
    except (anthropic.AnthropicError, NotSignedIn, AttributeError, TypeError, ValueError):
        return ServerFacts()
    return ServerFacts(model, count)


def _self_hosted(endpoint: Endpoint) -> ServerFacts:
    """Ask llama.cpp or vLLM for its tokenizer and its context.

    These two name themselves in their list of models. Other servers offer neither fact.
    """
    import openai

    from upliftbench.models.openai_chat import client_for

    client = client_for(endpoint).with_options(max_retries=RETRIES)
    root = endpoint.address[0].removesuffix("/v1")
    try:
        listing: Any = client.get("/models", cast_to=object)
        models = listing["data"]
        model = next((one for one in models if one["id"] == endpoint.spec.id), models[0])
        if model["owned_by"] == "llamacpp":
            props: Any = client.get(f"{root}/props", cast_to=object)
            context = props["default_generation_settings"]["n_ctx"]
            text_field = "content"
        elif model["owned_by"] == "vllm":
            # A LoRA adapter is listed with no context of its own.
            base = next((one for one in models if one["id"] == model.get("parent")), model)
            context = base["max_model_len"]
            text_field = "prompt"
        else:
            return ServerFacts()
    except (openai.APIError, LookupError, TypeError, ValueError):
        return ServerFacts()

    def count(text: str) -> int:
        body = {"model": model["id"], text_field: text, "add_special_tokens": False}
        try:
            answer: Any = client.post(f"{root}/tokenize", cast_to=object, body=body)
        except openai.APIError as error:
            said = endpoint.redact(str(error))
            raise InputError(f"{root}/tokenize failed ({said}); check the server") from None
        return len(answer["tokens"])

    return ServerFacts(PureWindowsPath(model["id"]).name, count, context)


class Hosts(ExitStack):
    """Gives each model's endpoint, and keeps the embedded models running until it is closed."""

    def __init__(
        self,
        options: RunOptions,
        say: Callable[[str], None],
        warn: Callable[[str], None],
        keyless: bool,
    ) -> None:
        super().__init__()
        self._use_login = options.use_login
        self._timeout = options.call_timeout
        self._flex = options.flex
        self._say = say
        self._warn = warn
        self._keyless = keyless
        self._servers: dict[str, LocalServer] = {}
        self._facts: dict[tuple[str, str], ServerFacts] = {}
        self._announced: set[str] = set()

    def endpoint(self, spec: ModelSpec) -> Endpoint:
        if spec.provider == "local":
            if spec.id not in self._servers:
                from upliftbench.models.local import serve

                self._servers[spec.id] = self.enter_context(serve(spec.source, say=self._say))
            server = self._servers[spec.id]
            return Endpoint(
                spec, server.base_url, server.api_key, self._timeout, context=server.context
            )
        endpoint = remote_endpoint(spec, self._timeout, self._flex)
        if self._keyless:
            endpoint = replace(endpoint, key=None, headers={})
        line = f"Model {spec.id} at {urlsplit(endpoint.base_url).netloc}"
        if self._use_login:
            line += ", or at the host that your login is for"
        if line not in self._announced:
            self._announced.add(line)
            self._say(line)
            if self._flex and not endpoint.flex:
                self._warn(
                    f"warning: {spec.label} has no flex service, so it costs the usual price"
                )
        return endpoint

    def facts(self, spec: ModelSpec) -> ServerFacts:
        endpoint = self.endpoint(spec)
        key = (endpoint.base_url, spec.id)
        if key not in self._facts:
            self._facts[key] = server_facts(endpoint)
        return self._facts[key]
