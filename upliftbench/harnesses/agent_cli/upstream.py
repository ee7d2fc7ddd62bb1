"""Send a CLI's request on to the provider, with the real key and under the run's rules."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from urllib.parse import urlsplit

import httpx2

from upliftbench.harnesses.agent_cli.logins import Login
from upliftbench.harnesses.agent_cli.wire import Api, Json, json_lines
from upliftbench.models.base import TOOL_PREAMBLE_TOKENS, Endpoint, Reply
from upliftbench.models.caller import Caller
from upliftbench.models.exchange import parsed, read_body, timeout_of
from upliftbench.models.faults import Fault, Halt, from_status, from_transport
from upliftbench.spec.errors import InputError
from upliftbench.spec.transcript import Usage

_NOT_PASSED_ON = {
    *("authorization", "x-api-key", "host", "connection", "keep-alive", "content-length"),
    *("accept-encoding", "content-encoding", "transfer-encoding", "upgrade", "expect", "cookie"),
}
# Each would bill the call at another rate or model, or for a prompt that we cannot see.
_OFF_THE_METER = {
    *("service_tier", "speed", "inference_geo", "fallbacks"),
    *("previous_response_id", "conversation", "prompt"),
}


@cache
def _client() -> httpx2.Client:
    return httpx2.Client(limits=httpx2.Limits(max_connections=None))


def _post(endpoint: Endpoint, path: str, headers: Mapping[str, str], body: bytes) -> str:
    """The whole stream, so that a reply that breaks off can be asked for again unseen."""
    began, timeout = time.monotonic(), timeout_of(endpoint)
    try:
        with _client().stream(
            "POST", endpoint.base_url + path, headers=headers, content=body, timeout=timeout
        ) as answer:
            text = read_body(endpoint, answer, began)
    except httpx2.RequestError as error:
        raise from_transport(error) from None
    if not answer.is_success:
        raise _HttpError(answer.status_code, text, answer.headers)
    return text


@dataclass
class _HttpError(Exception):
    status: int
    text: str
    headers: Mapping[str, str]


def _reply(api: Api, stream: str) -> Reply:
    lines = (line[5:] for line in stream.split("\n") if line.startswith("data:"))
    reply = api.reply(json_lines(lines))
    if reply is None:
        raise Fault("connection-lost", "the reply broke off", billed=True)
    return reply


@dataclass(frozen=True)
class Upstream:
    api: Api
    caller: Caller
    output_tokens: int
    login: Callable[[], Login] | None

    def call(self, request: Json, query: str, headers: Mapping[str, str]) -> tuple[Reply, str]:
        """The reply, and the stream that carried it. Raises as `Caller.call` does."""
        login = self._login()
        endpoint, credentials = self._credentials(login)
        passed = {k: v for k, v in headers.items() if k not in _NOT_PASSED_ON} | credentials
        request = {k: v for k, v in request.items() if k not in _OFF_THE_METER}
        # A skill can ask for another model, and then its arm would differ in more than the skill.
        request = request | {"model": endpoint.spec.id}
        if not login or login.takes_output_cap:
            request = self.api.capped(request, self.output_tokens)
        body = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        stream = ""

        def send() -> Reply:
            nonlocal stream
            try:
                stream = _post(endpoint, self.api.PATH + query, passed, body)
            except _HttpError as error:
                if login and error.status == 401:
                    host = urlsplit(endpoint.base_url).netloc
                    raise Halt(f"{host} refused the login; {login.renew}") from None
                raise from_status(endpoint, error.status, error.text, error.headers) from None
            return parsed(endpoint, stream, partial(_reply, self.api))

        most = len(body) + TOOL_PREAMBLE_TOKENS
        reply = self.caller.retrying(
            send, Usage(input_tokens=most, output_tokens=self.output_tokens)
        )
        return reply, stream

    def _login(self) -> Login | None:
        try:
            return self.login() if self.login else None
        except InputError as error:  # It was there when the run began.
            raise Halt(str(error)) from None

    def _credentials(self, login: Login | None) -> tuple[Endpoint, dict[str, str]]:
        endpoint = self.caller.connection.endpoint
        if login:
            url = endpoint.spec.base_url or login.base_url or endpoint.base_url
            bearer = {"authorization": f"Bearer {login.token}", **login.headers}
            return replace(endpoint, base_url=url, key=login.token), bearer
        scheme = "Bearer " if self.api.KEY_HEADER == "authorization" else ""
        return endpoint, {self.api.KEY_HEADER: scheme + (endpoint.key or "none")}
