"""Adapt requests to a server that refuses a parameter and says which.

No rule changes what is measured: a refused temperature or effort stays an error.
"""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from upliftbench.models.base import Json, Reply
from upliftbench.models.faults import Fault
from upliftbench.models.prices import charges_cache_writes
from upliftbench.spec.errors import InputError
from upliftbench.spec.model import ModelSpec

BREAKPOINT: Json = {"prompt_cache_breakpoint": {"mode": "explicit"}}
CACHE_CONTROL: Json = {"cache_control": {"type": "ephemeral"}}
THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
LEAST_BUDGET = 1024
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384}


def cache_key(*prefix: object) -> str:
    """Return a key for this prefix. OpenAI sends calls with the same key to the same cache."""
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()[:32]


def _without(body: Json, *names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names}


def _renamed(old: str, new: str) -> Callable[[Json, int], Json]:
    return lambda body, _: {new if name == old else name: value for name, value in body.items()}


def _dropped(*names: str) -> Callable[[Json, int], Json]:
    return lambda body, _: _without(body, *names)


def _unmarked(message: Json) -> Json:
    """Return the message without cache marks, if it is a system prompt."""
    parts = message.get("content")
    is_system = message.get("role") in ("system", "developer")
    if not (is_system and parts and isinstance(parts, list)):
        return message
    if parts[0].get("type") == "text":
        return message | {"content": "".join(part["text"] for part in parts)}
    return message | {"content": [_without(part, *BREAKPOINT) for part in parts]}


def _without_breakpoints(body: Json, _: int) -> Json:
    name = "input" if "input" in body else "messages"
    if name not in body:
        return body
    # Bedrock and Vertex may refuse the mark that caches a whole conversation.
    unmarked = _without(body, "prompt_cache_options", *CACHE_CONTROL)
    return unmarked | {name: list(map(_unmarked, body[name]))}


def _without_field(name: str) -> Callable[[Json, int], Json]:
    def rewrite(body: Json, _: int) -> Json:
        if "messages" not in body:
            return body
        return body | {"messages": [_without(message, name) for message in body["messages"]]}

    return rewrite


def budget_for(effort: str | None, reasoning_tokens: int) -> int:
    return min(_BUDGETS.get(effort or "", reasoning_tokens), reasoning_tokens)


def _with_budget(body: Json, reasoning_tokens: int) -> Json:
    """Give a budget in place of adaptive thinking, since older Claude models need one."""
    if (body.get("thinking") or {}).get("type") != "adaptive":
        return body
    if reasoning_tokens < LEAST_BUDGET:
        raise InputError(
            f"{body['model']} cannot think in under {LEAST_BUDGET:,} tokens; "
            "raise --max-reasoning-tokens, or give --effort none"
        )
    budget = budget_for(body.get("output_config", {}).get("effort"), reasoning_tokens)
    return body | {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _without_effort(body: Json, reasoning_tokens: int) -> Json:
    """Replace the effort with a thinking budget, for a Claude model that takes no effort."""
    body = _with_budget(body, reasoning_tokens)
    if "budget_tokens" not in body.get("thinking", {}):
        return body
    output = _without(body.get("output_config", {}), "effort")
    body = _without(body, "output_config")
    if output:
        body["output_config"] = output
    return body


def _between_tools(body: Json, _: int) -> Json:
    if body.get("thinking") == {"type": "disabled"}:
        return body | {"thinking": {"type": "between_tools"}}
    return body


class Rule(NamedTuple):
    """A rule says how to change a request whose error matches the pattern `error`.

    `rewrite` takes the request's body and its allowance for reasoning.
    """

    error: str
    rewrite: Callable[[Json, int], Json]


_RULES = (
    Rule(r"max_completion_tokens", _renamed("max_tokens", "max_completion_tokens")),
    Rule(r"max_(completion_)?tokens", _renamed("max_completion_tokens", "max_tokens")),
    Rule(r"prompt_cache_key", _dropped("prompt_cache_key")),
    Rule(r"prompt_cache|cache_control|content.{0,40}string", _without_breakpoints),
    Rule(r"service.tier|\bflex\b", _dropped("service_tier")),
    Rule(r"chat_template", _dropped("chat_template_kwargs")),
    Rule(r"between_tools", _between_tools),
    Rule(r"adaptive", _with_budget),
    Rule(r"not support.{0,20}effort|output_config\.effort: Extra", _without_effort),
    *(Rule(rf"messages.*\b{name}\b", _without_field(name)) for name in THINKING_FIELDS),
)


def _remedy(fault: Fault, sent: Json, reasoning_tokens: int, applied: list[Rule]) -> Rule | None:
    """Return the first new rule that matches the refusal and would change the request."""
    if fault.kind != "rejected":
        return None
    for rule in _RULES:
        if rule in applied or not re.search(rule.error, fault.server_words, re.IGNORECASE):
            continue
        if rule.rewrite(sent, reasoning_tokens) != sent:
            return rule
    return None


class Dialect:
    """This holds what we have learnt of one server's parameters. All calls to it share this."""

    def __init__(self, spec: ModelSpec) -> None:
        self._learnt: dict[Rule, None] = {}
        self.cache_mark: Mapping[str, object] = {}
        """A prefix is cached only if it ends in this mark. Most servers cache with no mark."""
        self._is_openai = spec.provider == "openai"
        if self._is_openai:
            self._choose_cache_mark(spec.id)

    def send(self, body: Json, reasoning_tokens: int, post: Callable[[Json], Reply]) -> Reply:
        """Post the body, and rewrite it if the server refuses a parameter.

        A refused call is free, so it is sent again at once. Each rule is applied at most once.
        """
        rules = list(self._learnt)
        while True:
            sent = body
            for rule in rules:
                sent = rule.rewrite(sent, reasoning_tokens)
            try:
                reply = post(sent)
            except Fault as fault:
                remedy = _remedy(fault, sent, reasoning_tokens, rules)
                if remedy is None:
                    raise
                rules.append(remedy)
            else:
                # Rules are kept only once a call has worked, since an error may have misled us.
                self._learnt |= dict.fromkeys(rules)
                # A deployment's own name says nothing of its model, and its replies do.
                if self._is_openai and not self.cache_mark:
                    wrote_cache = bool(reply.usage and reply.usage.cache_write_tokens)
                    self._choose_cache_mark(reply.model, wrote_cache)
                return reply

    def _choose_cache_mark(self, model: str | None, wrote_cache: bool = False) -> None:
        if model and "claude" in model.lower():
            self.cache_mark = CACHE_CONTROL
        elif wrote_cache or (model and charges_cache_writes(model)):
            self.cache_mark = BREAKPOINT
