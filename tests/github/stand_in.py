"""GitHub's comment API on loopback, with its paging, permissions and size limit."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

REPOSITORY = "acme/skills"
TOKEN = "dummy-job-token"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}
NOT_FOUND = 404, {"message": "Not Found"}, {}


class GitHub(ThreadingHTTPServer):
    """Pull request 7 exists. `faults` answer the next writes, which `lossy` still carries out."""

    def __init__(self, prefix=""):
        super().__init__(("127.0.0.1", 0), Handler)
        self.prefix, self.url = prefix, f"http://127.0.0.1:{self.server_port}{prefix}"
        self.comments, self.calls, self.faults = [], [], []
        self.user, self.read_only, self.lossy = BOT, False, False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, body, user):
        number = len(self.comments) + 1
        url = f"https://github.example/{REPOSITORY}/pull/7#issuecomment-{number}"
        self.comments.append({"id": number, "body": body, "user": user, "html_url": url})
        return self.comments[-1]

    def chatter(self, count):
        for number in range(count):
            self.add(f"Remark {number}", {"login": "someone", "type": "User"})

    @property
    def ours(self):
        return [comment["body"] for comment in self.comments if comment["user"] == self.user]

    def answer(self, method, target, body):
        url = urlsplit(target)
        self.calls.append((method, url.path))
        if url.path == self.prefix.removesuffix("/v3") + "/graphql":
            return 200, {"data": {"viewer": {"login": self.user["login"]}}}, {}
        if url.path == f"{self.prefix}/user":
            return FORBIDDEN if self.user["type"] == "Bot" else (200, self.user, {})
        path = url.path.removeprefix(f"{self.prefix}/repos/{REPOSITORY}/issues/")
        if (method, path) == ("GET", "7/comments"):
            return self._page({name: int(value) for name, [value] in parse_qs(url.query).items()})
        if self.faults:
            if self.lossy:
                self._write(method, path, body)
            return self.faults.pop(0)
        return self._write(method, path, body)

    def _page(self, query):
        page, size = query.get("page", 1), min(query.get("per_page", 30), 100)
        following = f"{self.url}/repos/{REPOSITORY}/issues/7/comments?page={page + 1}"
        link = {"Link": f'<{following}&per_page={size}>; rel="next"'}
        rows = self.comments[(page - 1) * size : page * size]
        return 200, rows, link if page * size < len(self.comments) else {}

    def _write(self, method, path, body):
        edited = re.fullmatch(r"comments/(\d+)", path) if method == "PATCH" else None
        if not edited and (method, path) != ("POST", "7/comments"):
            return NOT_FOUND
        if self.read_only:
            return FORBIDDEN
        if len(body["body"]) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if not edited:
            return 201, self.add(body["body"], self.user), {}
        self.comments[int(edited[1]) - 1].update(body)
        return 200, self.comments[int(edited[1]) - 1], {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, reply, headers = 401, {"message": "Bad credentials"}, {}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, reply, headers = self.server.answer(self.command, self.path, body)
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass
