"""The errors that users see."""

from os import PathLike
from typing import TYPE_CHECKING

from upliftbench.spec.protocol import REPOSITORY

if TYPE_CHECKING:
    from upliftbench.spec.card import Card


class InputError(Exception):
    """Something the user can put right. The message says what, where and how, on one line."""

    @classmethod
    def at(cls, file: str | PathLike[str], line: int | None, message: str) -> "InputError":
        return cls(f"{file}:{line}: {message}" if line else f"{file}: {message}")


class TaskError(InputError):
    """An error that may be one task's or the whole run's.

    It stops a run only if it hits every task.
    """


class IncompleteRunError(Exception):
    """A cap or faults ended the work early; it can be resumed. `card` covers what was done."""

    def __init__(
        self,
        reason: str,
        card: "Card | None" = None,
        next_step: str = "run the same command again.",
    ) -> None:
        super().__init__(reason)
        self.card = card
        self.next_step = next_step


def missing_extra(extra: str, needed_for: str) -> InputError:
    return InputError(
        f"{needed_for} needs the '{extra}' extra; install it with: "
        f"pip install 'upliftbench[{extra}] @ git+{REPOSITORY}'"
    )
