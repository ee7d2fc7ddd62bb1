"""Commands that are forked from one process, so that dozens of them pay for the imports once.

Each is a real process, with its caller's arguments, folder, variables and streams.
"""

import gc
import json
import os
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from socketserver import BaseRequestHandler, ForkingMixIn, UnixStreamServer
from tempfile import TemporaryDirectory

_CLIENT = """#!{python} -IS
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\\n")
    sys.exit(int(server.recv(8)))
"""


def preload():
    """Import what `run`, `pool` and `card` need."""
    import httpx2
    from openai.types.chat import ChatCompletion
    from pydantic import BaseModel

    from upliftbench.skills.tokens import count_tokens

    gc.disable()
    for name in ("cli.run", "cli.pool", "cli.card", "models.openai_chat", "probes.tier0"):
        import_module(f"upliftbench.{name}")
    for name in ("openai.resources.chat", "httpcore2", "genai_prices.data", "scipy.special"):
        import_module(name)
    import_module("upliftbench.graders.exact")
    count_tokens("")
    # Each command would also read the root certificates and build pydantic's validators again.
    ssl.create_default_context = cache(ssl.create_default_context)
    httpx2.Client().close()
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model is ChatCompletion or model.__module__.startswith("upliftbench."):
            model.model_rebuild(raise_errors=False)
    gc.freeze()
    gc.enable()


class _Command(BaseRequestHandler):
    def handle(self):
        from upliftbench.cli import main

        for number, stream in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(stream, number)
        # The old objects remember whether their streams could seek.
        sys.stdin, sys.stdout, sys.stderr = os.fdopen(0), os.fdopen(1, "w"), os.fdopen(2, "w", 1)
        sys.argv, folder, variables = json.loads(self.request.makefile().readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        try:
            main()
        except SystemExit as ending:
            sys.stdout.flush()
            self.request.sendall(str(ending.code).encode())


class _Server(ForkingMixIn, UnixStreamServer):
    pass


@contextmanager
def forked_commands():
    """Gives a folder for PATH, whose `upliftbench` asks for a fork."""
    with TemporaryDirectory() as folder:  # tmp_path is too long for a socket
        address, program = f"{folder}/socket", Path(folder, "upliftbench")
        program.write_text(_CLIENT.format(python=sys.executable, address=address))
        program.chmod(0o755)
        command = [sys.executable, "-P", __file__, address]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout.readline() == b"ready\n"
                yield folder
            finally:
                server.kill()


if __name__ == "__main__":
    preload()
    with _Server(sys.argv[1], _Command) as listener:
        print("ready", flush=True)
        listener.serve_forever()
