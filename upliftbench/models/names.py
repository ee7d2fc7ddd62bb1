"""Turn what a user types after --model into a provider, an address and a key."""

import os
import re
from typing import cast
from urllib.parse import parse_qsl, unquote, urlsplit

from upliftbench.spec.errors import InputError
from upliftbench.spec.model import CLOUDS, ModelSpec, Provider, without_folders

DEFAULT_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com/v1beta/openai",
}
BEARER_TOKEN = "ANTHROPIC_AUTH_TOKEN"
AZURE_KEY = "AZURE_OPENAI_API_KEY"
KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", BEARER_TOKEN),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "local": (),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "vertex": (),
}
SHARED_KEY = "UPLIFT_API_KEY"
JUDGE_KEY = "UPLIFT_JUDGE_API_KEY"
# A shorter key is a dummy, such as "ollama", and may well be part of an address.
SHORTEST_KEY = 16
# llama.cpp's own default, 0.8, makes models this small ramble.
LOCAL_TEMPERATURE = 0.2


def _checked_url(url: str, provider: str) -> str | None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("--base-url must look like http://localhost:8080/v1")
    queried = {name.lower() for name, _ in parse_qsl(parts.query, keep_blank_values=True)}
    keys = (
        os.environ.get(name, "").strip()
        for name in (SHARED_KEY, JUDGE_KEY, *KEY_VARIABLES[provider])
    )
    holds_key = any(len(key) >= SHORTEST_KEY and key in unquote(url) for key in keys)
    has_other_query = bool(queried - {"api-version"})
    if parts.username or parts.password or parts.fragment or holds_key or has_other_query:
        raise InputError(f"--base-url is stored, so it cannot hold a key; use {SHARED_KEY}")
    # Azure's portal shows the address of one call, not the base.
    url = re.sub(r"/(chat/completions|responses|messages)$", "", url.partition("?")[0].rstrip("/"))
    if provider == "anthropic":
        url = url.removesuffix("/v1")  # Anthropic's SDK adds it
    if parts.query:
        url += f"?{parts.query}"
    return None if url == DEFAULT_URLS.get(provider) else url


def parse_model(name: str, base_url: str | None = None) -> ModelSpec:
    prefix, _, rest = name.partition(":")
    provider = prefix.lower()
    if provider == "local":
        from upliftbench.models.local import identify

        source = rest or None
        return ModelSpec(
            provider="local", id=identify(source), source=source, temperature=LOCAL_TEMPERATURE
        )
    if provider not in (*DEFAULT_URLS, *CLOUDS):
        families = {"claude": "anthropic", "gemini": "google"}
        provider = "openai" if base_url else families.get(name.split("-")[0].lower(), "openai")
        rest = name
    if not rest.strip():
        raise InputError(f'--model "{name}" names no model; write it as {provider}:MODEL-ID')
    url = base_url
    if not url and provider not in CLOUDS:
        url = os.environ.get(f"{provider.upper()}_BASE_URL")
    checked = _checked_url(url, provider) if url else None
    spec = ModelSpec(provider=cast(Provider, provider), id=rest, base_url=checked)
    if spec.is_in_a_cloud and checked and not spec.is_on_loopback:
        raise InputError(
            f"--base-url would get your cloud's credentials, so {provider}: takes none; "
            f"set ANTHROPIC_{provider.upper()}_BASE_URL for a proxy that you trust"
        )
    return spec


def parse_second_model(name: str, first: ModelSpec, base_url: str | None = None) -> ModelSpec:
    """Parse the name of a judge or counterpart.

    If it has the first model's provider, it shares that model's address and key.
    """
    prefix = name.partition(":")[0].lower()
    is_in_another_cloud = prefix in CLOUDS and prefix != first.provider
    if base_url is None and first.base_url and not is_in_another_cloud:
        beside = parse_model(name, first.base_url)
        if beside.provider == first.provider:
            price = first.price if beside.id == first.id else None
            return beside.model_copy(update={"price": price})
    spec = parse_model(name, base_url)
    same_host = (spec.provider, spec.base_url) == (first.provider, first.base_url)
    price = first.price if same_host and spec.id == first.id else None
    own_key = not same_host and first.provider != "local"
    return spec.model_copy(update={"own_key": own_key, "price": price})


def answering_model(name: str | None) -> str | None:
    """Return the model that a reply names, as it may be published."""
    return without_folders(name) if name else name


def _gets_providers_key(spec: ModelSpec) -> bool:
    """Whether the address is the provider's, on this machine, or set in the provider's variable."""
    if not spec.base_url or spec.is_on_loopback:
        return True
    host = urlsplit(spec.base_url).hostname or ""
    own = urlsplit(DEFAULT_URLS[spec.provider]).hostname
    chosen = urlsplit(os.environ.get(f"{spec.provider.upper()}_BASE_URL", "")).hostname
    return host in (own, chosen) or host.endswith(f".{own}")


def _key_variables(spec: ModelSpec) -> tuple[str, ...]:
    """List the variables whose key may go to this address, in order of preference."""
    if spec.own_key and not spec.base_url:
        return KEY_VARIABLES[spec.provider] or (JUDGE_KEY,)
    ours = JUDGE_KEY if spec.own_key else SHARED_KEY
    names = [ours]
    azure = urlsplit(os.environ.get("AZURE_OPENAI_ENDPOINT", "")).hostname
    if azure and urlsplit(spec.base_url or "").hostname == azure:
        names.append(AZURE_KEY)
    if _gets_providers_key(spec):
        names += KEY_VARIABLES[spec.provider]
    return tuple(names)


def key_variable(spec: ModelSpec) -> str:
    """Return the variable that holds the key or, if none does, the one that should."""
    names = _key_variables(spec)
    for name in names:
        if os.environ.get(name, "").strip():
            return name
    return next((name for name in names if name in KEY_VARIABLES[spec.provider]), names[0])


def find_key(spec: ModelSpec) -> str | None:
    name = key_variable(spec)
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds a character that no key has; copy the key again")
    return key or None


def environment_headers(sdk: str) -> dict[str, str]:
    """Return the headers that the SDK of "openai" or "anthropic" takes from its variables."""
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
    pairs = [line.partition(":")[::2] for line in lines if ":" in line]
    if sdk == "openai":
        pairs.append(("OpenAI-Organization", os.environ.get("OPENAI_ORG_ID", "")))
        pairs.append(("OpenAI-Project", os.environ.get("OPENAI_PROJECT_ID", "")))
    return {name.strip(): value.strip() for name, value in pairs if value.strip()}


def find_headers(spec: ModelSpec) -> dict[str, str]:
    """Return the user's headers. They may hold a key, so they go only where the provider's does."""
    sdk = "anthropic" if spec.takes_anthropics_api else spec.provider
    if sdk not in ("openai", "anthropic") or not _gets_providers_key(spec):
        return {}
    headers = environment_headers(sdk)
    if not all(
        f"{name}{value}".isascii() and value.isprintable() for name, value in headers.items()
    ):
        raise InputError(f"{sdk.upper()}_CUSTOM_HEADERS holds a character that no header has")
    return headers
