"""Ask a self-hosted server for its tokenizer and context size. Neither is a model call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

from upliftbench.models.base import Endpoint
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import TOKENIZER

ASKING_SECONDS = 20


@dataclass(frozen=True)
class ServerFacts:
    tokenizer: str = TOKENIZER
    count: Callable[[str], int] = count_tokens
    context: int | None = None


def server_facts(endpoint: Endpoint) -> ServerFacts:
    """llama.cpp and vLLM name themselves in their list of models; other servers offer neither."""
    spec = endpoint.spec
    if not spec.may_be_self_hosted:
        return ServerFacts()
    import openai

    from upliftbench.models.openai_chat import client_for

    client = client_for(replace(endpoint, timeout=ASKING_SECONDS))
    root = endpoint.base_url.removesuffix("/v1")
    try:
        listing: Any = client.get("/models", cast_to=object)
        models = listing["data"]
        model = next((m for m in models if m["id"] == spec.id), models[0])
        if model["owned_by"] == "llamacpp":
            props: Any = client.get(f"{root}/props", cast_to=object)
            context, field = props["default_generation_settings"]["n_ctx"], "content"
        elif model["owned_by"] == "vllm":
            context, field = model["max_model_len"], "prompt"
        else:
            return ServerFacts()
    except (openai.APIError, LookupError, TypeError, ValueError):
        return ServerFacts()

    def count(text: str) -> int:
        body = {"model": model["id"], field: text, "add_special_tokens": False}
        try:
            answer: Any = client.post(f"{root}/tokenize", cast_to=object, body=body)
        except openai.APIError as error:
            raise InputError(f"{root}/tokenize failed: {endpoint.redact(str(error))}") from None
        return len(answer["tokens"])

    return ServerFacts(PureWindowsPath(model["id"]).name, count, context)
