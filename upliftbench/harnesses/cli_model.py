"""Call a model through its maker's CLI, so that a subscriber can judge and draft."""

import json
from dataclasses import replace

from upliftbench.endings import Ended
from upliftbench.harnesses.base import Assignment, Recording, harness_for
from upliftbench.models.base import Endpoint, Reply, Request, Stop
from upliftbench.models.caller import Caller, CallRules
from upliftbench.models.connection import connect, require_key
from upliftbench.models.faults import Fault
from upliftbench.spec.experiment import Payload, Setup
from upliftbench.spec.limits import Limits
from upliftbench.spec.protocol import DEFAULT_REASONING_TOKENS
from upliftbench.spec.transcript import Message
from upliftbench.workspace.process import SandboxError
from upliftbench.workspace.sandbox import sandbox_problem
from upliftbench.workspace.trial import open_workspace

LOGIN_HARNESSES = {"anthropic": "claude-code", "openai": "codex"}


def _setup(endpoint: Endpoint) -> Setup:
    """Return the CLI's setup. It gets no tools, so it can do without a sandbox."""
    return Setup(
        model=endpoint.spec.model_copy(update={"temperature": None}),
        harness=LOGIN_HARNESSES[endpoint.spec.provider],
        sandboxed=not sandbox_problem(),
        use_login=True,
        reasoning_tokens=DEFAULT_REASONING_TOKENS,
    )


def require_access(endpoint: Endpoint) -> None:
    """Raise an InputError unless there is a key, or a CLI that is signed in."""
    if endpoint.spec.login:
        setup = _setup(endpoint)
        harness_for(setup.harness).require(setup)
    else:
        require_key(endpoint)


def _as_one_message(request: Request) -> str:
    first, *later = request.messages
    texts = [request.system, first.text]
    for message in later:
        if message.role == "assistant":
            texts.append(f"You replied:\n{message.text}")
        else:
            texts.append(message.text)
    if request.json_schema:
        texts.append(f"Reply with JSON alone, in this schema: {json.dumps(request.json_schema)}")
    return "\n\n".join(filter(None, texts))


class CliModel:
    """This model answers by running a CLI.

    Its own caller meters and retries each call, so the inner caller has no price and no retries.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = replace(endpoint, key=None)
        self._setup = _setup(endpoint)

    def reserve(self, usd: float) -> str:
        return ""

    def settle(self, charge: str, usd: float | None) -> None:
        pass

    def complete(self, request: Request) -> Reply:
        setup = self._setup
        seconds = self._endpoint.timeout
        limits = Limits(turns=1, seconds=seconds, output_tokens=request.output_tokens)
        connection = connect(self._endpoint, price=None, concurrency=1)
        caller = Caller(connection, CallRules(ledger=self, retries=0), setup)
        recording = Recording(limits, caller)
        assignment = Assignment(setup, Payload(), tools=(), limits=limits)
        stop: Stop = "done"
        try:
            with (
                open_workspace({}, sandbox=setup.sandbox_name) as workspace,
                harness_for(setup.harness).start(assignment, workspace, recording) as agent,
            ):
                agent.send(_as_one_message(request))
        except (Ended, SandboxError) as error:
            cap = error.cap if isinstance(error, Ended) else None
            if isinstance(error, Ended) and error.ending == "refused":
                stop = "refusal"
            elif cap and cap.kind in ("tokens", "output_tokens", "reasoning_tokens"):
                stop = "length"
            else:
                raise Fault(
                    "server-error", str(error), billed=True, usage=recording.usage
                ) from None
        answer = Message(role="assistant", text=recording.transcript().answer)
        return Reply(answer, stop, recording.usage, recording.model)
