"""The embedded model: llama.cpp behind an OpenAI-compatible address on loopback."""

from upliftbench.models.local.names import identify
from upliftbench.models.local.server import LocalServer, serve

__all__ = ["LocalServer", "identify", "serve"]
