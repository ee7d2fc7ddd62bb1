"""Find out whether tools reach a model, and what to do if not. Some templates drop them."""

from collections.abc import Callable
from dataclasses import dataclass

from upliftbench.harnesses.base import harness_for
from upliftbench.models.base import Reply, Request, Tool
from upliftbench.models.caller import Caller
from upliftbench.models.faults import Fault
from upliftbench.runner.executors import Executor
from upliftbench.runner.trial import Services
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.transcript import Message
from upliftbench.store.database import Database
from upliftbench.store.plans import TAKES_TOOLS, get_fact, put_fact

_TOOL = Tool("today", "Give today's date.", {"type": "object", "properties": {}})
_QUESTION = "What is today's date?"


def takes_tools(caller: Caller) -> bool:
    """Whether tools reach the model.

    This is told from the prompt's size with and without a tool, since a model may decline to call
    one.
    """

    def ask(text: str, *tools: Tool) -> Reply:
        request = Request("", (Message(role="user", text=text),), 16, tools)
        model = caller.connection.model
        return caller.retrying(lambda: model.complete(request), request.prompt, request.cap)

    def size(reply: Reply) -> int | None:
        return reply.usage.input_tokens if reply.usage else None

    try:
        plain = size(ask(_QUESTION))
        try:
            offered = ask(_QUESTION, _TOOL)
        except Fault as fault:
            # The same call has just worked without the tool. llama.cpp refuses with a 500.
            if fault.kind in ("rejected", "server-error") and "tool" in fault.server_words.lower():
                return False
            raise
        if offered.message.tool_calls or size(offered) != plain:
            return True
        # Equal counts prove nothing if the server reports the same count for any prompt.
        return size(ask(_QUESTION * 5)) == plain
    except Fault as fault:
        raise InputError(
            f"{caller.connection.endpoint.spec.id} is not answering: {fault}"
        ) from None


class NoToolsError(InputError):
    pass


@dataclass(frozen=True)
class ToolSupportJob:
    model: ModelSpec

    def __call__(self, services: Services) -> bool:
        return takes_tools(services.caller(self.model))


def is_body_only(db: Database, plan: Plan, executor: Executor, warn: Callable[[str], None]) -> bool:
    """Whether the model gets the skill's body alone, because it takes no tools.

    The answer is stored, so that a resumed run treats every trial alike.
    """
    experiment = plan.experiment
    setup = experiment.setup
    model = setup.model
    tasks = [loaded.task for loaded in experiment.taskset.tasks]
    offers_tools = any(map(experiment.tools_for, tasks))
    own_program = harness_for(setup.harness).CAPABILITIES.own_program
    if own_program or not model.may_be_self_hosted or not offers_tools:
        return False
    answer = get_fact(db, experiment.id, TAKES_TOOLS)
    if not answer:
        answer = "yes" if executor.submit(ToolSupportJob(model)).result() else "no"
    if answer == "no":
        if setup.activation != "forced" or any(task.offered_tools for task in tasks):
            raise NoToolsError(
                f"{model.id} cannot take tools, and this run needs them; use a model that can, "
                "such as local:3B, or --activation forced on tasks that need no tools"
            )
        warn(f"warning: {model.id} cannot take tools, so it gets the skill's body alone")
    put_fact(db, experiment.id, TAKES_TOOLS, answer)
    return answer == "no"
