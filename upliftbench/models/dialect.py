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
    """OpenAI sends calls with one key to one cache."""
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()[:32]


def _without(body: Json, *names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names}


def _renamed(old: str, new: str) -> Callable[[Json, int], Json]:
    return lambda body, _: {new if name == old else name: value for name, value in body.items()}


def _dropped(*names: str) -> Callable[[Json, int], Json]:
    return lambda body, _: _without(body, *names)


def _unmarked(message: Json) -> Json:
    parts = message.get("content")
    if message.get("role") not in ("system", "developer") or not (
        parts and isinstance(parts, list)
    ):
        return message
    if parts[0].get("type") == "text":
        return message | {"content": "".join(part["text"] for part in parts)}
    return message | {"content": [_without(part, *BREAKPOINT) for part in parts]}


def _without_breakpoints(body: Json, _: int) -> Json:
    name = "input" if "input" in body else "messages"
    if name not in body:
        return body
    return _without(body, "prompt_cache_options") | {name: list(map(_unmarked, body[name]))}


def _without_field(name: str) -> Callable[[Json, int], Json]:
    def rewrite(body: Json, _: int) -> Json:
        if "messages" not in body:
            return body
        return body | {"messages": [_without(message, name) for message in body["messages"]]}

    return rewrite


def budget_for(effort: str | None, reasoning_tokens: int) -> int:
    return min(_BUDGETS.get(effort or "", reasoning_tokens), reasoning_tokens)


def _with_budget(body: Json, reasoning_tokens: int) -> Json:
    """Claude models from before adaptive thinking think only within a budget."""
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
    """Where Claude takes no effort, the budget stands for it."""
    body = _with_budget(body, reasoning_tokens)
    if "budget_tokens" not in body.get("thinking", {}):
        return body
    output = _without(body.get("output_config", {}), "effort")
    return _without(body, "output_config") | ({"output_config": output} if output else {})


def _between_tools(body: Json, _: int) -> Json:
    is_off = body.get("thinking") == {"type": "disabled"}
    return body | {"thinking": {"type": "between_tools"}} if is_off else body


class Rule(NamedTuple):
    """`rewrite` takes a request's body and its allowance for reasoning."""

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


class Dialect:
    """What we have learnt of the parameters that one server takes. All calls to it share this."""

    def __init__(self, spec: ModelSpec) -> None:
        self._learnt: dict[Rule, None] = {}
        self.cache_mark: Mapping[str, object] = {}
        """What must end a prefix for it to be cached. Most servers cache with no mark."""
        self._is_openai = spec.provider == "openai"
        if self._is_openai:
            self._notice(spec.id)

    def send(self, body: Json, reasoning_tokens: int, post: Callable[[Json], Reply]) -> Reply:
        """A refused call is free, so it is sent again at once, each rule at most once."""
        rules = list(self._learnt)
        while True:
            sent = body
            for rule in rules:
                sent = rule.rewrite(sent, reasoning_tokens)
            try:
                reply = post(sent)
            except Fault as fault:
                fitting = (
                    rule
                    for rule in _RULES
                    if fault.kind == "rejected" and rule not in rules
                    if re.search(rule.error, str(fault), re.IGNORECASE)
                    if rule.rewrite(sent, reasoning_tokens) != sent
                )
                if not (remedy := next(fitting, None)):
                    raise
                rules.append(remedy)
            else:
                # Rules are kept only once a call has worked, since an error may have misled us.
                self._learnt |= dict.fromkeys(rules)
                # A deployment's own name says nothing of its model, and its replies do.
                if self._is_openai and not self.cache_mark:
                    self._notice(reply.model, bool(reply.usage and reply.usage.cache_write_tokens))
                return reply

    def _notice(self, model: str | None, wrote_cache: bool = False) -> None:
        if model and "claude" in model.lower():
            self.cache_mark = CACHE_CONTROL
        elif wrote_cache or (model and charges_cache_writes(model)):
            self.cache_mark = BREAKPOINT
