"""The one error that users see."""

from os import PathLike

from upliftbench.spec.protocol import REPOSITORY


class InputError(Exception):
    """Something the user can put right. The message says what, where and how, on one line."""

    @classmethod
    def at(cls, file: str | PathLike[str], line: int | None, message: str) -> "InputError":
        return cls(f"{file}:{line}: {message}" if line else f"{file}: {message}")


def missing_extra(extra: str, needed_for: str) -> InputError:
    return InputError(
        f"{needed_for} needs the '{extra}' extra; install it with: "
        f"pip install 'upliftbench[{extra}] @ git+{REPOSITORY}'"
    )
