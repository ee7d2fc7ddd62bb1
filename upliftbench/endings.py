"""Decide whether a failure is the agent's, for every harness and grader.

A trial scores 0 only on evidence that the agent caused the failure. Any other failure loses it.
"""

from upliftbench.models.faults import Fault, Halt, PromptTooLong, Stopped
from upliftbench.spec.errors import InputError, TaskError
from upliftbench.spec.transcript import Cap, Ending
from upliftbench.workspace.guard import MachineFault, OverBound
from upliftbench.workspace.process import SandboxError, StoppedError
from upliftbench.workspace.trees import TreeTooLargeError

# Our count of a prompt is rough, and the server's includes tools and a template.
NEAR_CONTEXT = 0.5


class Ended(Exception):
    """The agent did not finish. `again` asks for a new attempt now, rather than on resume."""

    def __init__(self, ending: Ending, detail: str, *, again: bool = False) -> None:
        super().__init__(detail)
        self.ending = ending
        self.again = again
        self.cap: Cap | None = None


class Capped(Ended):
    """The agent reached a cap, so the trial scores 0."""

    def __init__(self, cap: Cap) -> None:
        super().__init__("capped", str(cap))
        self.cap = cap


def ending_of(error: Exception, turns: int = 0) -> Ended:
    """Return how an error ends an attempt or a check.

    An error that concerns the whole run or task is raised.
    """
    match error:
        case Ended():
            return error
        case OverBound():
            return Capped(error.cap)
        case TreeTooLargeError():
            # The limit is on what we store. No flag sets it, and the agent was not told of it.
            return Ended("fault", f"the workspace is too large to store: {error}")
        case PromptTooLong(context=context):
            is_near = context is not None and error.tokens >= NEAR_CONTEXT * context
            if not turns:
                # The agent had no part in the first prompt.
                if is_near:
                    raise error
                raise TaskError(str(error))
            if is_near:
                return Capped(Cap(kind="context"))
            return Ended("fault", str(error))
        case StoppedError():
            raise Stopped from None
        case Stopped() | Halt() | InputError():
            raise error
        case Fault() | SandboxError():
            return Ended("fault", str(error), again=isinstance(error, MachineFault))
    return Ended("fault", f"{type(error).__name__}: {error}")
