"""The gateway is the one address that a CLI can reach.

It forwards model calls, so the CLI needs no real key.
"""

import json
import secrets
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import IO

from upliftbench.harnesses.agent_cli.conversation import Conversation, Forbidden
from upliftbench.harnesses.agent_cli.upstream import Call
from upliftbench.harnesses.agent_cli.wire import Api
from upliftbench.spec.base import as_utf8
from upliftbench.workspace.bubblewrap import RUNTIME
from upliftbench.workspace.container import Container
from upliftbench.workspace.process import SandboxError
from upliftbench.workspace.trial import Workspace

MAX_REQUEST_BYTES = 64_000_000
_SANDBOX_PORT = 18_742
_POLL_SECONDS = 0.05
# Runs inside a sandbox that has no network: it listens on the sandbox's own loopback, hands the
# socket out to us, and becomes the CLI. So no relay is left inside for the agent to kill.
_LAUNCHER = f"""
import os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel:
    with socket.create_server(("127.0.0.1", {_SANDBOX_PORT})) as listener:
        socket.send_fds(channel, [b"."], [listener.fileno()])
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execvp(sys.argv[2], sys.argv[2:])
"""


# No socket leaves a container, so there each request and its answer travel as a line of JSON.
_RELAY = """
const waiting = [];
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const [id, status, kind, text] = JSON.parse(line);
  waiting[id].writeHead(status, {"content-type": kind, connection: "close"}).end(text);
}).on("close", () => process.exit());
const server = require("http").createServer((request, answer) => {
  const chunks = [], {url, headers} = request;
  request.on("data", chunk => chunks.push(chunk)).on("end", () => console.log(
    JSON.stringify([waiting.push(answer) - 1, url, headers, Buffer.concat(chunks).toString()])));
}).listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


@dataclass(frozen=True)
class Gateway:
    """The CLI is run behind `launcher`, with `descriptors` open. It takes any key."""

    url: str
    launcher: tuple[str, ...] = ()
    descriptors: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Route:
    """`secret` begins every path, so that no other user of the machine can call."""

    conversation: Conversation
    apis: Sequence[Api]
    secret: str

    def answer(self, target: str, headers: Mapping[str, str], body: bytes) -> tuple[int, str, str]:
        """Return the status, the content type and the text of the answer."""
        path, question_mark, query = target.partition("?")
        try:
            first_segment = path.encode()[1:].partition(b"/")[0]
            if not secrets.compare_digest(first_segment, self.secret.encode()):
                raise Forbidden("wrong address")
            api = next((api for api in self.apis if path.endswith(api.PATH)), None)
            if api is None:
                raise Forbidden("only model calls are forwarded")
            text = self.conversation.answer(Call(api, question_mark + query, headers, body))
        except (Forbidden, ValueError, RecursionError) as problem:
            error = {"type": "invalid_request_error", "message": f"gateway: {problem}"}
            return 400, "application/json", json.dumps({"error": error})
        return 200, "text/event-stream", text


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, connection: socket.socket, route: _Route) -> None:
        self._route = route
        with connection, suppress(OSError):
            super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = headers.get("content-length", "")
        if not (size.isdecimal() and int(size) <= MAX_REQUEST_BYTES):
            self.send_error(400, f"a request states its length, of at most {MAX_REQUEST_BYTES:,}")
            return
        status, kind, text = self._route.answer(self.path, headers, self.rfile.read(int(size)))
        body = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _serve(listener: socket.socket, route: _Route, closed: threading.Event) -> None:
    with listener:
        listener.settimeout(_POLL_SECONDS)
        while not closed.is_set():
            with suppress(TimeoutError, ConnectionError):
                connection, _ = listener.accept()
                threading.Thread(target=_Handler, args=(connection, route), daemon=True).start()


def _receive_and_serve(channel: socket.socket, route: _Route, closed: threading.Event) -> None:
    with channel:
        _, descriptors, _, _ = socket.recv_fds(channel, bufsize=1, maxfds=1)
    if descriptors:
        _serve(socket.socket(fileno=descriptors[0]), route, closed)


def _relay(requests: IO[bytes], answers: IO[bytes], route: _Route) -> None:
    with suppress(OSError, ValueError):
        while line := requests.readline(2 * MAX_REQUEST_BYTES):
            number, target, headers, body = json.loads(line)
            answer = route.answer(target, headers, as_utf8(body))
            answers.write(json.dumps([number, *answer]).encode() + b"\n")
            answers.flush()


@contextmanager
def open_gateway(
    conversation: Conversation, apis: Sequence[Api], workspace: Workspace | None = None
) -> Iterator[Gateway]:
    """Serve one run of the CLI, on the loopback that this workspace's commands have."""
    route = _Route(conversation, apis, secrets.token_hex(16))
    closed = threading.Event()
    launcher: tuple[str, ...] = ()
    descriptors: tuple[int, ...] = ()
    with ExitStack() as stack:
        stack.callback(closed.set)
        if isinstance(workspace, Container):
            relay = stack.enter_context(workspace.start_helper("node", "-e", _RELAY))
            assert relay.stdin and relay.stdout
            first_line = relay.stdout.readline().strip()
            if not first_line.isdigit():
                raise SandboxError("the gateway's relay did not start; the image needs `node`")
            port = int(first_line)
            serve = partial(_relay, relay.stdout, relay.stdin, route)
        elif workspace and workspace.sandboxed and not workspace.conditions.network:
            ours, theirs = socket.socketpair()
            descriptors = (stack.enter_context(theirs).fileno(),)
            launcher = (f"{RUNTIME}/bin/python", "-IS", "-c", _LAUNCHER, str(descriptors[0]))
            port = _SANDBOX_PORT
            serve = partial(_receive_and_serve, ours, route, closed)
        else:
            ours = socket.create_server(("127.0.0.1", 0))
            port = ours.getsockname()[1]
            serve = partial(_serve, ours, route, closed)
        threading.Thread(target=serve, daemon=True).start()
        yield Gateway(f"http://127.0.0.1:{port}/{route.secret}", launcher, descriptors)
