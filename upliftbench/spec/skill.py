"""A skill, a context file, a plugin, and a package of them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from upliftbench.spec.base import content_hash
from upliftbench.spec.tree import Tree, tree_digest

SKILL_FILE = "SKILL.md"
CONTEXT_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


def is_context_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() in map(str.lower, CONTEXT_FILES)


@dataclass(frozen=True)
class Skill:
    """What an agent can see of one skill.

    `files` holds regular files only, the main one always under the name SKILL.md. `hidden` names
    the files kept from the agent, such as the skill's own evaluations.

    A context file is held in the same way. Its `path` is the file's, and all of it is `body`.
    """

    name: str
    description: str
    path: str
    frontmatter: Mapping[str, object]
    body: str
    files: Tree
    hidden: tuple[str, ...] = ()

    @property
    def aliases(self) -> tuple[str, str]:
        """What a user may call it: its name, or its folder's."""
        return self.name, self.path.rpartition("/")[2]

    @property
    def is_context(self) -> bool:
        return is_context_file(self.path)

    @property
    def main_name(self) -> str:
        """What people call the file that `files` holds as SKILL.md."""
        return self.path if self.is_context else SKILL_FILE

    @property
    def files_as_named(self) -> Tree:
        return {self.main_name: self.files[SKILL_FILE], **self.resources}

    @cached_property
    def digest(self) -> str:
        return tree_digest(self.files)

    @property
    def resources(self) -> Tree:
        return {path: file for path, file in self.files.items() if path != SKILL_FILE}


PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
PLUGIN_HOOKS = "hooks/hooks.json"


@dataclass(frozen=True)
class PluginFiles:
    """A plugin without its skills, in Claude Code's form. `folder` is its place in the package."""

    name: str
    folder: str
    files: Tree

    def place_of(self, skill: Skill) -> str | None:
        """Return the skill's folder within the plugin, or None if it lies outside."""
        path = PurePosixPath(skill.path)
        return str(path.relative_to(self.folder)) if path.is_relative_to(self.folder) else None

    def listed(self, kind: str) -> list[str]:
        """Return the files that the manifest lists under "commands" or "agents"."""
        paths = json.loads(self.files[PLUGIN_MANIFEST].data).get(kind, [])
        return [path.removeprefix("./") for path in paths]


@dataclass(frozen=True)
class Package:
    """A package's skills, in the order of their paths and each counted once."""

    name: str
    skills: tuple[Skill, ...]
    private: tuple[str, ...] = ()
    """The key files and git-ignored files that would otherwise be part of it."""

    @property
    def digest(self) -> str:
        return content_hash(sorted(skill.digest for skill in self.skills))
