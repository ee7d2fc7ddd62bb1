"""Start and stop the embedded model's server."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from urllib.request import ProxyHandler, Request, build_opener

from upliftbench.models.local.names import SIZES, HubModel, plain_name, resolve
from upliftbench.spec.errors import InputError, missing_extra

# Every slot holds this many tokens in memory from the start.
MAX_CONTEXT = 8192
# Small models gain nothing from more.
MAX_THREADS = 8

_HERE = Path(__file__).parent
# These models' own templates cannot carry tool calls.
_TEMPLATES = {HubModel(SIZES["1.7B"]): "smollm2.jinja", HubModel(SIZES["3B"]): "smollm3.jinja"}
_EXTRA_MODULES = ("xllamacpp", "gguf", "huggingface_hub")


@dataclass(frozen=True)
class LocalServer:
    base_url: str
    api_key: str = field(repr=False)
    model: str
    context: int
    """One request may use this many tokens, prompt and reply together."""


@contextmanager
def serve(name: str | None, *, slots: int = 3, say: Callable[[str], None]) -> Iterator[LocalServer]:
    """Serve a model on loopback for the length of the block. Give each arm a slot."""
    source = resolve(name)
    if not all(map(find_spec, _EXTRA_MODULES)):
        raise missing_extra("local", "the embedded model")
    from upliftbench.models.local.cache import cached_model

    path = source if isinstance(source, Path) else cached_model(source, say)
    model = plain_name(source)
    api_key = secrets.token_urlsafe(24)
    template = _TEMPLATES.get(source) if isinstance(source, HubModel) else None
    settings = {
        "path": str(path),
        "model": model,
        "api_key": api_key,
        "template": (_HERE / template).read_text("utf-8") if template else "",
        "slots": slots,
        "context": MAX_CONTEXT,
        "threads": min(_usable_cores(), MAX_THREADS),
    }
    with _child(settings) as address:
        yield LocalServer(f"{address}/v1", api_key, model, _context(address, api_key))


def _usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    if affinity:
        return len(affinity(0))
    return os.cpu_count() or 1


@contextmanager
def _child(settings: dict[str, object]) -> Iterator[str]:
    with (
        TemporaryFile("w+", encoding="utf-8", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, "-P", _HERE / "child.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            # Threads that spin while they wait slow to a crawl once the cores are shared.
            env={"OMP_WAIT_POLICY": "passive", **os.environ},
            start_new_session=True,
        ) as process,
    ):
        try:
            assert process.stdin and process.stdout
            # The settings go on stdin, because other users can read a command line.
            print(json.dumps(settings), file=process.stdin, flush=True)
            address = process.stdout.readline().strip()
            if not address:
                code = process.wait()
                log.seek(0)
                raise _did_not_start(str(settings["path"]), log.read(), code)
            yield address
        finally:
            process.kill()


def _did_not_start(path: str, log: str, code: int) -> InputError:
    if "libgomp" in log:
        return InputError("llama.cpp needs OpenMP; install it with: apt-get install libgomp1")
    lines = log.strip().splitlines() or [f"exit code {code}"]
    reason = next((line for line in lines if "error" in line.lower()), lines[-1])
    return InputError.at(
        path,
        None,
        f"llama.cpp could not load this model ({reason.strip()}); "
        "check that the file is whole and fits in memory",
    )


def _context(address: str, api_key: str) -> int:
    """Ask for the server's context, which is less than ours if the model was trained on less."""
    request = Request(f"{address}/props", headers={"Authorization": f"Bearer {api_key}"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        return int(json.load(reply)["default_generation_settings"]["n_ctx"])
