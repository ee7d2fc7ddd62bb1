"""Run a workflow on this machine with act, which reaches no server but the stand-in."""

import json
import os
import subprocess
from dataclasses import dataclass

from tests.github.stand_in import REPOSITORY, TOKEN
from tests.support.needs import program


@dataclass
class Run:
    code: int
    records: list

    @property
    def log(self):
        return "\n".join(record["msg"].rstrip("\n") for record in self.records)

    @property
    def summary(self):
        return "".join(r["content"] for r in self.records if r.get("command") == "summary")

    @property
    def outputs(self):
        return {r["name"]: r["arg"] for r in self.records if r.get("command") == "set-output"}


def act(folder, name, event, github, cache, actions, *flags, env=None):
    """`actions` maps each `uses` to a folder. Runs that share `cache` share their installs."""
    (payload := folder.parent / "event.json").write_text(json.dumps(event))
    variables = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY, **(env or {})}
    command = [
        *(program("act"), name, "--json", "--platform", "ubuntu-latest=-self-hosted"),
        *("--action-offline-mode", "--no-cache-server", "--action-cache-path", cache),
        *("--eventpath", payload, "--secret", f"GITHUB_TOKEN={TOKEN}", *flags),
        *(f"--env={key}={value}" for key, value in variables.items()),
        *(f"--local-repository={uses}={path}" for uses, path in actions.items()),
    ]
    done = subprocess.run(
        command,
        cwd=folder,
        # Without bytecode, each step would compile every library again.
        env={**os.environ, "ACT_DISABLE_VERSION_CHECK": "1", "PYTHONDONTWRITEBYTECODE": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=900,
    )
    lines = done.stdout.split("\n")
    return Run(done.returncode, [json.loads(x) if x[:1] == "{" else {"msg": x} for x in lines])
