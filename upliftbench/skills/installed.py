"""Where each agent keeps the skills and plugins that a user has installed for all projects."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import SKILL_FILE

_MAX_DEPTH = 6
_NOT_ENTERED = ("node_modules", "__pycache__")


class Install(NamedTuple):
    """An installed skill or plugin."""

    folder: Path
    source: Path
    """For a skill, the folder of skills that it is in. For a plugin, its own folder."""
    plugin: str | None = None


class Agent(NamedTuple):
    name: str
    installs: list[Install]
    one_for_each_name: bool = False
    """Whether it lists only the first of two skills with one name."""


def _subfolders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    return sorted(at for at in folder.iterdir() if at.is_dir() and at.name not in _NOT_ENTERED)


def _skills(source: Path, depth: int = 1) -> Iterator[Install]:
    """Installers link to skills as often as they copy them, and the agents follow the links."""
    level = [source]
    seen = {source.resolve()}
    for _ in range(depth):
        inner = [subfolder for folder in level for subfolder in _subfolders(folder)]
        level = []
        for folder in inner:
            # Codex keeps its own skills in .system.
            if folder.resolve() in seen or (folder.name[0] == "." and folder.name != ".system"):
                continue
            seen.add(folder.resolve())
            if (folder / SKILL_FILE).is_file():
                yield Install(folder, source)
            else:
                level.append(folder)


def _version(folder: Path) -> tuple[bool, list[int], str]:
    """Codex prefers the version named "local" to any number."""
    numbers = [int(number) for number in re.findall(r"\d+", folder.name)]
    return folder.name == "local", numbers, folder.name


def _cached_plugins(plugins: Path) -> Iterator[Install]:
    """Yield the latest version of each plugin under cache/MARKETPLACE/PLUGIN/VERSION."""
    for market in _subfolders(plugins / "cache"):
        for plugin in _subfolders(market):
            if latest := max(_subfolders(plugin), key=_version, default=None):
                yield Install(latest, latest, plugin.name)


def _claude_plugins(plugins: Path) -> Iterator[Install]:
    """The cache keeps old versions and removed plugins, so the index says which count."""
    index = plugins / "installed_plugins.json"
    if not index.is_file():
        yield from _cached_plugins(plugins)
        return
    try:
        for name, entries in json.loads(index.read_bytes()).get("plugins", {}).items():
            if not isinstance(entries, list):
                entries = [entries]
            for entry in entries:
                if entry.get("scope") not in ("project", "local"):
                    folder = Path(os.path.normpath(Path(entry["installPath"]).expanduser()))
                    yield Install(folder, folder, name.partition("@")[0])
                    break
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        problem = "this is not a list of plugins as Claude Code writes it; fix or remove the file"
        raise InputError.at(index, getattr(error, "lineno", None), problem) from None


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def installed_agents() -> list[Agent]:
    """The agents that have something installed. Their settings may hold keys, and are not read."""
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = _folder("CODEX_HOME", home / ".codex")
    opencode = _folder("XDG_CONFIG_HOME", home / ".config") / "opencode"
    shared = home / ".agents"
    gemini = home / ".gemini"
    copilot = home / ".copilot"
    cursor = home / ".cursor"

    def skills(*folders: Path, depth: int = 1) -> list[Install]:
        return [found for folder in folders for found in _skills(folder / "skills", depth)]

    agents = []
    if codex.is_dir():
        found = [*skills(shared, codex, depth=_MAX_DEPTH), *_cached_plugins(codex / "plugins")]
        agents.append(Agent("Codex", found))
    if copilot.is_dir():
        agents.append(Agent("Copilot CLI", skills(copilot, shared), one_for_each_name=True))
    if cursor.is_dir():
        found = skills(cursor, shared, home / ".claude", home / ".codex", depth=_MAX_DEPTH)
        agents.append(Agent("Cursor", found))
    if gemini.is_dir():
        extensions = [Install(at, at, at.name) for at in _subfolders(gemini / "extensions")]
        found = [*skills(shared, gemini), *extensions]
        agents.append(Agent("Gemini CLI", found, one_for_each_name=True))
    if opencode.is_dir():
        found = skills(opencode, shared, home / ".claude", depth=_MAX_DEPTH)
        agents.append(Agent("OpenCode", found, one_for_each_name=True))
    if not agents:  # Many more agents read this folder.
        agents.append(Agent("~/.agents", skills(shared)))
    agents.insert(0, Agent("Claude Code", [*skills(claude), *_claude_plugins(claude / "plugins")]))
    return [agent for agent in agents if agent.installs]
