"""A scriptable model on loopback, in OpenAI's, Gemini's and Anthropic's wire formats.

    with StandIn(lambda call: "42" if "rule" in call.system else "no idea") as server:
        cli("run", ..., *server.flags())

A script gets a Call, and returns text, Say(...), tool(...), Error(...) or a whole JSON reply.
"""

import json
import socket
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-dummy-0123456789abcdef"
PATHS = {"openai": "/v1", "anthropic": "", "google": "/v1beta/openai"}
# A run knows a server by its address, so a new stand-in must not get an earlier one's port.
# These are the ports of the runs in tests/compatibility.
_STORED_PORTS = {33245, 35753, 35819, 37441, 38153, 38735, 39919, 41583, 41957, 42491, 44245, 45171}
_recent_ports = deque(maxlen=500)


@dataclass
class Call:
    """`messages` holds (role, text), with the roles user, assistant and tool."""

    provider: str
    body: dict
    headers: dict
    system: str
    messages: list
    tools: list
    number: int = 0
    path: str = ""

    @property
    def cap(self):
        return self.body.get("max_tokens") or self.body["max_completion_tokens"]

    @property
    def prompt(self):
        return self.messages[0][1]

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def tool_results(self):
        return [text for role, text in self.messages if role == "tool"]

    @property
    def tokens(self):
        offered = json.dumps(self.body["tools"]) if self.tools else ""
        return 4 + len(self.system + offered + "".join(text for _, text in self.messages)) // 4


@dataclass
class Say:
    """`stop` is done, length or refusal. `more` joins the message, or leads Anthropic's blocks."""

    text: str = ""
    calls: tuple = ()
    stop: str = "done"
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int = 10
    cached: int = 0
    thinking: int = 0
    more: dict | None = None


@dataclass
class Error:
    status: int
    message: str = "something went wrong"
    code: str = "error"
    headers: dict = field(default_factory=dict)
    body: object = None


def tool(name, /, **arguments):
    return Say(calls=((name, arguments),))


def reasoning(call, tokens, answer, **fields):
    """Think for `tokens` and then answer, as far as the call's cap allows."""
    if call.cap < tokens + 10:
        return Say(stop="length", thinking=call.cap, **fields | {"output_tokens": 0})
    return Say(answer, thinking=tokens, **fields)


def _text(content):
    if isinstance(content, list):
        return "".join(_text(block.get("text") or block.get("content")) for block in content)
    return content or ""


def _read(provider, body, headers):
    system, messages = _text(body.get("system")), []
    for message in body["messages"]:
        content = message.get("content")
        if message["role"] == "system":
            system = _text(content)
        elif isinstance(content, list) and content[0]["type"] == "tool_result":
            messages += [("tool", _text([block])) for block in content]
        else:
            messages.append((message["role"], _text(content)))
    tools = [item.get("function", item)["name"] for item in body.get("tools", ())]
    return Call(provider, body, headers, system, messages, tools)


def chat_completion(call, say):
    message = {"role": "assistant", "content": say.text or None, **(say.more or {})}
    if say.calls:
        signed = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
        message["tool_calls"] = [
            {
                "id": f"call_{len(call.messages)}_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
                **(signed if call.provider == "google" else {}),
            }
            for index, (name, arguments) in enumerate(say.calls)
        ]
    reasons = {"done": "tool_calls" if say.calls else "stop", "refusal": "content_filter"}
    read = say.input_tokens or call.tokens
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": say.model or call.body["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": reasons.get(say.stop, say.stop)}
        ],
        "usage": {
            "prompt_tokens": read,
            # Gemini counts thinking in the total alone.
            "completion_tokens": say.output_tokens + say.thinking * (call.provider != "google"),
            "total_tokens": read + say.output_tokens + say.thinking,
            "prompt_tokens_details": {"cached_tokens": say.cached},
        },
    }


def anthropic_message(call, say):
    content = [say.more] if say.more else []
    content += [{"type": "text", "text": say.text}] if say.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{len(call.messages)}_{i}", "name": name, "input": given}
        for i, (name, given) in enumerate(say.calls)
    ]
    reasons = {"done": "tool_use" if say.calls else "end_turn", "length": "max_tokens"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": say.model or call.body.get("model"),
        "content": content,
        "stop_reason": reasons.get(say.stop, say.stop),
        "stop_sequence": None,
        "usage": {
            "input_tokens": (say.input_tokens or call.tokens) - say.cached,
            "cache_read_input_tokens": say.cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": say.output_tokens + say.thinking,
        },
    }


def _error_body(provider, error):
    if error.body is not None:
        return error.body
    if provider == "anthropic":
        return {"type": "error", "error": {"type": error.code, "message": error.message}}
    if provider == "google":
        return [{"error": {"code": error.status, "message": error.message, "status": error.code}}]
    return {"error": {"message": error.message, "type": error.code, "code": error.code}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._page(self.path, None)

    def _page(self, path, body):
        """Anything but a model call. A page may be a function of the request's body."""
        self.server.asked.append(dict(self.headers))
        page = self.server.pages.get(path, Error(404, "not found"))
        page = page(body) if callable(page) else page
        if isinstance(page, Error):
            self._send(page.status, _error_body("openai", page), page.headers)
        else:
            self._send(200, page)

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        is_counting = "count-tokens" in path or path.endswith(("/count_tokens", "/tokenize"))
        if is_counting or path in server.pages:
            self._page(path, body)
            return
        provider = "google" if path.startswith(PATHS["google"]) else "openai"
        provider = (
            "anthropic" if path.endswith(("/messages", "/invoke", ":rawPredict")) else provider
        )
        call = _read(provider, body, {name.lower(): value for name, value in self.headers.items()})
        with server.lock:
            server.calls.append(call)
            call.number, call.path = len(server.calls), self.path
        time.sleep(server.delay)
        answer = server.script(call)
        if isinstance(answer, Error):
            self._send(answer.status, _error_body(provider, answer), answer.headers)
        elif isinstance(answer, dict | bytes):
            self._send(200, answer)
        else:
            wire = anthropic_message if provider == "anthropic" else chat_completion
            self._send(200, wire(call, Say(answer) if isinstance(answer, str) else answer))

    def _send(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name, str(value))
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        if not self.server.drip or status == 200:
            self.wfile.write(data)
            return
        for byte in data:
            self.wfile.write(bytes([byte]))
            time.sleep(self.server.drip)


class StandIn(ThreadingHTTPServer):
    request_queue_size = 256
    drip = 0
    """Seconds between the bytes of an error's body."""

    def __init__(self, script, delay=0, pages=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.asked = pages or {}, []
        self.script, self.delay, self.calls, self.lock = script, delay, [], threading.Lock()

    def server_bind(self):
        super().server_bind()
        while self.server_port in _STORED_PORTS or self.server_port in _recent_ports:
            self.socket.close()
            self.socket, self.server_address = socket.socket(), ("127.0.0.1", 0)
            super().server_bind()
        _recent_ports.append(self.server_port)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that was killed is no error of ours; a broken script is."""
        if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):
            super().handle_error(request, client_address)

    def url(self, provider="openai"):
        return f"http://127.0.0.1:{self.server_port}{PATHS[provider]}"

    def options(self, provider="openai", model="stand-in"):
        """For `upliftbench.run(**server.options())`."""
        return {"model": f"{provider}:{model}", "base_url": self.url(provider)}

    def flags(self, provider="openai", model="stand-in"):
        return ["--model", f"{provider}:{model}", "--base-url", self.url(provider)]
