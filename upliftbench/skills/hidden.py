"""Which of a skill's files an agent never sees."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from upliftbench.spec.errors import InputError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

TASKSET_FILE = re.compile(r"(?:^|/)taskset\.ya?ml$", re.I)

_SECRET = re.compile(
    r"(?:^|/)\.(?:env(?!\.(?:example|sample|template)$)(?:\.[^/]*|rc)?|netrc|pypirc|git-credentials)$",
    re.I,
)
_HIDDEN = re.compile(
    r"""
    # Deeper down, folders with these names are usually what the skill teaches.
    ^(?: eval | evaluations? | tests? | benchmarks? | graders? | results | task-?sets?
       | \.github | \.claude-plugin | \.codex-plugin )/
    | (?:^|/) \.?evals/
    | (?:^|/) (?: (?:[^/]*[._-])? (?:evals?|eval[_-](?:set|queries)|triggers|test-prompts)
                  \.(?:jsonl?|ya?ml)
                | (?:taskset|upliftbench|promptfooconfig)\.(?:ya?ml|lock)
                | [^/]*\.pyc | \._[^/]* | \.DS_Store | Thumbs\.db | desktop\.ini )$
    """,
    re.I | re.X,
)


def is_secret(path: str) -> bool:
    return bool(_SECRET.search(path))


def is_hidden(path: str) -> bool:
    """Evaluations, secrets and litter, by the path within the skill's folder."""
    return is_secret(path) or bool(_HIDDEN.search(path))


def globs(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except (ValueError, re.error) as error:
        raise InputError(f"--exclude: {error}; write globs as in .gitignore") from None
