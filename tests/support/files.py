"""Write the files that a test needs."""

import os
import subprocess
from pathlib import Path

from tests.support.needs import program

DESCRIPTION = (
    "Gives the team's conventions for naming and tagging releases. "
    "Use when the user asks how a release is named."
)


def about(name):
    """A description that collides with no other skill's."""
    return f"{DESCRIPTION} Covers {', '.join(f'{name}{n}' for n in range(12))}."


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_skill(folder, body, files=None, description=DESCRIPTION):
    main = f"---\nname: {folder.name}\ndescription: {description}\n---\n\n{body}\n"
    return write(folder, {"SKILL.md": main, **(files or {})})


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    command = [program("git"), "-C", folder, *identity, *arguments]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(command, env=env, text=True).strip()


def commit(folder=Path()):
    """Commit everything, in a new repository if need be, and return the commit's hash."""
    if not Path(folder, ".git").exists():
        git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change", "--allow-empty")
    return git(folder, "rev-parse", "HEAD")
