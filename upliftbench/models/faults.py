"""Sort a provider's errors: try again, give the trial up, or stop the run."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from upliftbench.models.base import Endpoint
from upliftbench.models.names import key_variable
from upliftbench.spec.base import valid_unicode
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.transcript import Usage

LONGEST_WAIT = 600


class Halt(IncompleteRunError):
    """The run stops here, and can go on later: the cap is reached, or the quota is spent."""


class OverBudget(Halt):
    """The worst that the next call could cost would pass --max-cost."""


class Stopped(Exception):
    """The run is ending, so this trial is dropped without a record."""


class Fault(Exception):
    """A call failed through no choice of the model's.

    `billed` means that it may have been charged. `usage` says how much, if the provider told us.
    `server_words` is what the server said of it, with no words of ours, for code to look in.
    """

    def __init__(
        self,
        kind: str,
        detail: str,
        *,
        retry: bool = True,
        wait: float = 0,
        billed: bool = False,
        usage: Usage | None = None,
        server_words: str = "",
    ) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind
        self.retry = retry
        self.wait = wait
        self.billed = billed
        self.usage = usage
        self.server_words = server_words


class EmptyReply(Fault):
    def __init__(self, usage: Usage | None) -> None:
        super().__init__("empty-reply", "no text and no tool call", billed=True, usage=usage)


class NeedsResponsesApi(Fault):
    """OpenAI serves some models, and newer models' tools, only through its Responses API."""


class CarriedError(Exception):
    """An HTTP 200 reply or its stream held an error. The one argument is the error's JSON."""


class Refused(Exception):
    """The provider's filter turned the prompt down."""


class PromptTooLong(InputError):
    """The prompt does not fit in the context. Some servers count the output cap too.

    `context` is the context's size, if we are told it.
    """

    context: int | None = None
    tokens = 0
    """This is our count of the prompt or, if higher, the server's count of the one before."""


class CapTooLarge(InputError):
    most: int | None = None


class CapTooSmall(Exception):
    """The provider reports as an error that reasoning used up the output cap."""


# Gemini says "exceeded your current quota" of its per-minute limits too, so those words are absent.
_QUOTA = re.compile(
    r"insufficient_quota|billing_error|billing_hard_limit|credit.balance|spend(ing)?.(limit|cap)"
    r"|api usage limits|usage_limit_reached|usage_not_included|PerDay|credits are depleted"
    r'|key limit exceeded|error_type": ?"token_limit_exceeded',
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|api key (not valid|expired)|valid api key", re.IGNORECASE)
_NO_MODEL = re.compile(r"model_not_found|model.{0,80}(not found|does not exist)", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|(prompt|input) is too long|request_too_large"
    r"|exceeds the maximum number of tokens|string_above_max_length"
    r'|error_type": ?"string_too_long',
    re.IGNORECASE,
)
# This is the account's limit and not the model's. Scoring it 0 would punish longer prompts.
_OVER_MINUTE_LIMIT = re.compile(r"request too large.{0,300}tokens per min", re.IGNORECASE)
_FILTERED = re.compile(
    r"content.filter|(content|misalignment)_policy_violation|(bio|cyber)_policy|flagged_input"
    # As OpenAI's code this means a filter. As OpenRouter's error_type it means a malformed message.
    r'|(?<!error_type":")(?<!error_type": ")invalid_prompt'
)
# OpenRouter holds back credit for the calls under way, and answers 402 until some have ended.
_CREDIT_HELD = "in_flight_budget_exhausted"
_RESPONSES_ONLY = re.compile(
    r"(supported in|use) /?v1/responses|not a chat model"
    r"|chatCompletion operation does not work"
)
_CONTEXT_SIZE = re.compile(
    r"maximum context length (?:is|of) (\d+)|context limit: \d+ \+ \d+ > (\d+)"
    r"|max_model_len\D*(\d+)|\"n_ctx\": ?(\d+)|\d+ tokens > (\d+) maximum"
    r"|maximum number of tokens allowed \(?(\d+)|configured limit of (\d+) tokens"
)
_MOST_OUTPUT = re.compile(
    r"supports at most (\d+) (?:completion|output)|> (\d+), which is the maximum allowed number of"
    r"|range of max_tokens [^\[]*\[1, (\d+)\]|max_\w*tokens.{0,40}less than or equal to \W?(\d+)",
    re.IGNORECASE,
)
_CAP_TOO_LARGE = re.compile(r"max_\w*tokens.{0,60}(exceed|too (large|high)|range|less than)")
_CAP_TOO_SMALL = re.compile(
    r'max_tokens or model output limit was reached|error_type": ?"max_tokens_exceeded'
)
_GEMINI_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"')
_OPENAI_DELAY = re.compile(r"try again in (\d+(?:\.\d+)?) ?(ms|s)")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_STATUSES = {
    **dict.fromkeys(("invalid_request_error", "context_length_exceeded"), 400),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "slow_down"), 429),
    **dict.fromkeys(("overloaded_error", "server_is_overloaded"), 503),
}


def retry_after(headers: Mapping[str, str], body: str) -> float:
    if delay := _GEMINI_DELAY.search(body):
        return float(delay[1])
    milliseconds = headers.get("retry-after-ms", "")
    if _NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    seconds_or_date = headers.get("retry-after", "")
    if _NUMBER.fullmatch(seconds_or_date):
        return float(seconds_or_date)
    if not seconds_or_date:
        delay = _OPENAI_DELAY.search(body)
        if delay:
            amount, unit = float(delay[1]), delay[2]
            return amount / 1000 if unit == "ms" else amount
    try:
        return max(0, parsedate_to_datetime(seconds_or_date).timestamp() - time.time())
    except ValueError:
        return 0


def _words(error: object) -> list[str]:
    """Return the messages that an error holds.

    A router wraps the provider's own error, as text, in one of its own.
    """
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            if error.lstrip().startswith(("{", "[")):
                return _words(json.loads(error)) or [error]
        return [error]
    if isinstance(error, list):
        return [words for item in error for words in _words(item)]
    if not isinstance(error, dict):
        return []
    said = _words([error.get(name) for name in ("error", "message", "detail", "msg", "metadata")])
    said += _words(error.get("raw"))
    where = ".".join(_words(error.get("param") or error.get("loc")))
    if where and said and where not in " ".join(said):
        said.append(f"({where})")
    return said


def _without_the_request(body: str) -> str:
    """Remove our request from an error's body.

    A server that checks requests with pydantic quotes them, with all that the agent read.
    """

    def unquoted(fields: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in fields.items() if name != "input"}

    with suppress(ValueError, RecursionError):
        kept = json.loads(body, object_hook=unquoted)
        if kept != json.loads(body):
            return json.dumps(kept)
    return body


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    """Return the number that was captured by whichever of the pattern's alternatives matched."""
    found = pattern.search(text)
    return int(found[found.lastindex or 0]) if found else None


def from_status(
    endpoint: Endpoint, status: int, body: str, headers: Mapping[str, str]
) -> Exception:
    """Return the exception that an HTTP error stands for. Header names must be lower case."""
    host = urlsplit(endpoint.base_url).netloc
    spec = endpoint.spec
    body = _without_the_request(body)
    message = valid_unicode(endpoint.redact(" ".join(_words(body))))
    words = " ".join(message.split())[:500]
    said = f"HTTP {status}: {words}"
    wait = retry_after(headers, body)
    if status in (400, 403) and _FILTERED.search(body):
        return Refused(said)
    if status == 402 and _CREDIT_HELD in body and wait <= LONGEST_WAIT:
        return Fault("throttled", said, wait=wait)
    if status == 402 or (status < 500 and _QUOTA.search(body)):
        return Halt(f"{host} says that the quota or credit is spent ({said})")
    if status in (401, 403) or _BAD_KEY.search(body):
        # Their words are left out of a 401, which often quotes a part of the key.
        why = said if status == 403 else f"HTTP {status}"
        if spec.is_in_a_cloud and not endpoint.key:
            return InputError(f"{host} refused the account ({why}); give it access to {spec.id}")
        return InputError(
            f"{host} refused the key ({why}); set {key_variable(spec)} to a valid one"
        )
    if status in (400, 404) and _RESPONSES_ONLY.search(body):
        return NeedsResponsesApi("rejected", said, retry=False, server_words=words)
    if _OVER_MINUTE_LIMIT.search(body):
        return Fault("rejected", said, retry=False, server_words=words)
    if status == 404 or (status == 400 and _NO_MODEL.search(body)):
        return InputError(f'{host} has no model "{spec.id}" ({said}); check --model and --base-url')
    if status == 400 and _CAP_TOO_SMALL.search(f"{words} {body}"):
        return CapTooSmall(said)
    most = _number(_MOST_OUTPUT, words)
    context = _number(_CONTEXT_SIZE, f"{words} {body}")
    about_context = bool(context or _TOO_LONG.search(body))
    about_cap = bool(most or (_CAP_TOO_LARGE.search(words) and not about_context))
    if status in (400, 422) and about_cap:
        too_large = CapTooLarge(
            f"{host} refused the output cap ({said}); lower --max-output-tokens"
        )
        too_large.most = most
        return too_large
    if status in (400, 413, 422, 500) and about_context:
        too_long = PromptTooLong(
            f"the prompt is too long for {spec.id} ({said}); "
            "shorten the skill or the task, or use a model with a longer context"
        )
        too_long.context = context
        return too_long
    if wait > LONGEST_WAIT:
        return Halt(f"{host} asks for a wait of {wait / 60:.0f} minutes ({said})")
    retry = headers.get("x-should-retry") != "false"
    if status in (429, 503, 529):
        return Fault("throttled", said, retry=retry, wait=wait)
    if status in (408, 504, 524):
        return Fault("timeout", said, retry=retry, wait=wait, billed=True)
    if status >= 500 or status == 409:
        return Fault("server-error", said, retry=retry, wait=wait, server_words=words)
    return Fault("rejected", said, retry=False, server_words=words)


def from_carried(endpoint: Endpoint, carried: CarriedError) -> Exception:
    """Return the exception that this error would stand for if it had an HTTP status of its own."""
    error = carried.args[0]
    if not isinstance(error, dict):
        error = {"message": error}
    body = json.dumps(error)
    code = str(error.get("code"))
    kind = str(error.get("type"))
    if re.fullmatch(r"[45]\d\d", code):
        status = int(code)
    else:
        unlisted = 400 if _QUOTA.search(body) or _FILTERED.search(body) else 500
        status = _STATUSES.get(code) or _STATUSES.get(kind) or unlisted
    problem = from_status(endpoint, status, body, {})
    if isinstance(problem, Fault):
        problem.billed = True
    return problem


def from_transport(error: BaseException) -> Fault:
    """Return the fault of a call that got no HTTP answer.

    Both SDKs chain the HTTP client's error as the cause.
    """
    cause = type(error.__cause__ or error).__name__
    if cause in ("ConnectError", "ConnectTimeout"):
        return Fault("unreachable", str(error.__cause__))
    return Fault("timeout" if "Timeout" in cause else "connection-lost", cause, billed=True)
