"""case.json: name, workspace, prompt, exclude, artifacts and verify."""

import re
import shlex
from pathlib import Path

from upliftbench.authoring.importers.base import (
    Foreign,
    Found,
    NewTask,
    Prompt,
    Source,
    Strings,
    folded_keys,
)
from upliftbench.authoring.importers.finder import Finder, root_of
from upliftbench.files.documents import Document
from upliftbench.spec.tree import Tree


class Case(Foreign):
    name: str | None = None
    skill: str | None = None
    workspace: str | None = None
    prompt: Prompt
    exclude: Strings = []
    artifacts: Strings = []
    verify: str | list[str | list[str]] = []


def recognizes(document: Document) -> bool:
    keys = folded_keys(document.data).keys()
    return document.path.name.lower() == "case.json" or bool(keys & {"workspace", "verify"})


def _command(verify: str | list[str | list[str]]) -> str:
    if isinstance(verify, str):
        return verify.strip()
    words = [item for item in verify if isinstance(item, str)]
    is_all_words = len(words) == len(verify)
    if is_all_words and len(words) > 1 and " " not in words[0]:
        return shlex.join(words)
    commands = [item if isinstance(item, str) else shlex.join(item) for item in verify]
    if len(commands) == 1:
        return commands[0]
    return " && ".join(f"({command})" for command in commands)


def _unseen_files(command: str, fixture: Tree, folders: list[Path], finder: Finder) -> Tree:
    """Gather the files that the command names and the agent lacks, such as an excluded test."""
    holder = NewTask("", "")
    for word in re.findall(r"[\w./-]*\w", command):
        name = word.removeprefix("./")
        folder = next((f for f in folders if finder.find(name, [f], f)), None)
        if folder and not any(Path(path).is_relative_to(name) for path in fixture):
            holder.copy(finder, name, [folder], folder)
    return holder.fixture or {}


def read(document: Source) -> Found:
    case = document.validate(Case)
    folder = document.path.resolve().parent
    task = NewTask(case.name or folder.name, case.prompt, case.skill)
    task.fields |= {"artifacts": case.artifacts, "exclude": case.exclude}
    task.lack_unread_keys(case)
    workspace = (folder / Path((case.workspace or ".").replace("\\", "/")).expanduser()).resolve()
    finder = document.finder
    # Only a file named case.json may have its workspace anywhere. `run` finds and reads a skill's
    # other eval files by itself, so those may take files only from the usual folders.
    is_in_reach = bool(root_of(workspace, document.roots))
    if document.path.name.lower() == "case.json":
        is_in_reach = True
        finder.wanted += [pattern for pattern in case.exclude if pattern.startswith("!")]
    if case.workspace and not (workspace.is_dir() and is_in_reach):
        task.lacks.append(f'the folder "{case.workspace}"')
    elif case.workspace:
        path = folder / document.path.name
        itself = path.relative_to(workspace).as_posix() if workspace in path.parents else None
        files = finder.tree(workspace, exclude=case.exclude)
        task.put(".", {name: file for name, file in files.items() if name != itself})
    if command := _command(case.verify):
        task.check("tests", command=command)
        folders = [workspace, folder] if is_in_reach else [folder]
        task.grader_files = _unseen_files(command, task.fixture or {}, folders, finder)
    return Found([task], case.name, case)
