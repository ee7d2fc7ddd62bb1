"""`upliftbench init`: set a repository up, and overwrite nothing."""

import json
import os
from pathlib import Path
from string import Template

import click

from upliftbench.authoring.new_taskset import DRAFTS
from upliftbench.cli.options import say
from upliftbench.scope.tasks import EVALS
from upliftbench.skills.git import GitError, git
from upliftbench.skills.read import survey
from upliftbench.spec.options import DEFAULT_DB
from upliftbench.spec.protocol import CONFIG
from upliftbench.spec.skill import CONTEXT_FILES
from upliftbench.tasks.read import FILE_NAMES

TEMPLATES = Path(__file__).with_name("starter")
STARTER_AT = "evals/taskset.yaml"
FILES = {
    CONFIG.name: "config.yaml",
    STARTER_AT: "tasks.yaml",
    ".github/workflows/upliftbench.yml": "pull-request.yml",
    ".github/workflows/upliftbench-run.yml": "dispatch.yml",
}
NEXT = """
Next, have a strong model draft tasks (or write your own in {tasks}), and measure the skill:
  upliftbench taskset draft --model anthropic:claude-sonnet-5-5
  upliftbench run --model anthropic:claude-sonnet-5-5 --max-cost 5
With no key, install the skill that teaches your coding agent to write tasks for the free local:3B:
  npx skills add upliftbench/upliftbench --skill upliftbench
Commit the workflows, and each pull request gets a comment with what `upliftbench probe` finds."""


@click.command("init")
def command() -> None:
    """Write upliftbench.yaml, a starter task set and the workflows here. Overwrites nothing.

    \b
    Example:
      cd my-skills && upliftbench init
    """
    skills = survey(Path()).package.skills
    found = [one.path for one in skills]
    if not found:
        context_files = list(filter(os.path.isfile, CONTEXT_FILES))
        found = context_files[:1]
    skill = found[0] if len(found) == 1 else "."
    values = {"skill": json.dumps(skill, ensure_ascii=False), "taskset": "taskset: evals"}
    files = dict(FILES)
    # The starter's two tasks must not take the place of the skill's own.
    has_evals = any(EVALS in one.hidden for one in skills) or Path(EVALS).is_file()
    is_drafted = (DRAFTS / FILE_NAMES[0]).is_file()
    if has_evals:
        values["taskset"] = f"# Without this, {EVALS} is run:\n# taskset: evals"
    elif is_drafted and not os.path.lexists(STARTER_AT):
        values["taskset"] = f"taskset: {DRAFTS}"
        del files[STARTER_AT]
    for name, template in files.items():
        text = Template((TEMPLATES / template).read_text("utf-8")).safe_substitute(values)
        if _create(Path(name), text):
            click.echo(f"Wrote {name}")
        else:
            click.echo(f"Kept  {name}, which exists")
    if _ignore_runs(Path(".gitignore")):
        click.echo(f"Added {DEFAULT_DB.parent}/ to .gitignore")
    click.echo(NEXT.format(tasks=STARTER_AT if STARTER_AT in files else DRAFTS / FILE_NAMES[0]))
    if not found:
        say("warning: there is no SKILL.md in or below this folder yet")
    if _is_below_the_top():
        say("warning: GitHub reads workflows only at a repository's top; run init there")


def _create(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(text.encode())
    return True


def _ignore_runs(gitignore: Path) -> bool:
    before = gitignore.read_bytes() if gitignore.exists() else b""
    patterns = before.decode("utf-8-sig", "replace").splitlines()
    if str(DEFAULT_DB.parent) in (pattern.rstrip().strip("/") for pattern in patterns):
        return False
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    added = f"{DEFAULT_DB.parent}/".encode() + newline
    if before and not before.endswith(b"\n"):
        added = newline + added
    with gitignore.open("ab") as file:
        file.write(added)
    return True


def _is_below_the_top() -> bool:
    try:
        return bool(git(Path(), "rev-parse", "--show-prefix").strip())
    except GitError:
        return False
