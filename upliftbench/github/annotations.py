"""Workflow commands that pin a finding to its line."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from upliftbench.render.plain import one_line, without_log_commands
from upliftbench.spec.protocol import Severity
from upliftbench.spec.tier0 import Finding

MOST_OF_A_KIND = 10
_COMMANDS: dict[Severity, str] = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Annotation(NamedTuple):
    severity: Severity
    message: str
    title: str = "UpliftBench"
    file: str | None = None
    line: int | None = None


def annotate(finding: Finding, folder: str) -> Annotation:
    file = str(PurePosixPath(folder, finding.file))
    return Annotation(finding.severity, finding.message, finding.rule, file, finding.line)


def commands(annotations: Iterable[Annotation]) -> Iterator[str]:
    """GitHub shows only the first few of each kind, so put the weightiest first."""
    room = dict.fromkeys(_COMMANDS, MOST_OF_A_KIND)
    for severity, message, title, file, line in annotations:
        room[severity] -= 1
        if room[severity] >= 0:
            given = {"file": file, "line": line, "title": title}
            properties = ",".join(
                f"{name}={str(value).translate(_IN_PROPERTY)}"
                for name, value in given.items()
                if value
            )
            text = f"{properties}::{one_line(message).translate(_IN_MESSAGE)}"
            yield f"::{_COMMANDS[severity]} {without_log_commands(text)}"
