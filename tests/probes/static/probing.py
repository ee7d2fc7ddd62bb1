"""Short ways to probe a folder, and to keep one in git."""

import os
import subprocess

from upliftbench.probes.tier0 import StaticOptions, static_card


def probe(path, **options):
    return static_card(path, StaticOptions(**options)).tier0


def rules(path, **options):
    return [finding.rule for finding in probe(path, **options).findings]


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(command, env=env, text=True).strip()


def commit(folder):
    if not (folder / ".git").exists():
        git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change", "--allow-empty")
    return git(folder, "rev-parse", "HEAD")
