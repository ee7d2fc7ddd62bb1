"""What all trials share of one model: its client, its price and its throttle."""

from dataclasses import dataclass

from upliftbench.models.base import Endpoint, Model
from upliftbench.models.names import DEFAULT_URLS, find_key, key_variable
from upliftbench.models.prices import Price
from upliftbench.models.throttle import Throttle
from upliftbench.spec.errors import InputError
from upliftbench.spec.model import ModelSpec


@dataclass
class Connection:
    endpoint: Endpoint
    model: Model
    price: Price | None
    throttle: Throttle
    has_answered: bool = False


def remote_endpoint(spec: ModelSpec, timeout: float) -> Endpoint:
    return Endpoint(spec, spec.base_url or DEFAULT_URLS[spec.provider], find_key(spec), timeout)


def require_key(endpoint: Endpoint) -> None:
    """A server of the user's own may need none."""
    if not endpoint.key and not endpoint.spec.base_url:
        raise InputError(
            f"{endpoint.spec.label} needs a key; set {key_variable(endpoint.spec)}, "
            "or try --model local, which needs none"
        )


def connect(endpoint: Endpoint, price: Price | None, concurrency: int) -> Connection:
    # Each SDK takes about half a second to import.
    model: Model
    if endpoint.spec.provider == "anthropic":
        from upliftbench.models.anthropic_messages import AnthropicMessages

        model = AnthropicMessages(endpoint)
    else:
        from upliftbench.models.openai_chat import OpenAIChat

        model = OpenAIChat(endpoint)
    return Connection(endpoint, model, price, Throttle(concurrency))
