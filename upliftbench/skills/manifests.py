"""What a plugin's or a marketplace's manifest says the package holds."""

import json
import posixpath
from dataclasses import dataclass, field
from typing import Any

from upliftbench.skills.listing import Listing, join
from upliftbench.skills.text import text_of

_PLUGIN_MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
_MARKETPLACE = ".claude-plugin/marketplace.json"


@dataclass
class Manifests:
    name: str | None = None
    skill_folders: set[str] = field(default_factory=set)
    """Each is a skill, or a folder of skills."""
    whole_folders: set[str] = field(default_factory=set)
    """Skills at any depth in these are shipped."""
    plugins: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each plugin's settings, by its folder."""
    invalid: dict[str, int | None] = field(default_factory=dict)
    """The line at which a file stops being JSON."""

    def read_json(self, listing: Listing, path: str) -> dict[str, Any]:
        if not (target := listing.follow(path)):
            return {}
        try:
            data = json.loads(text_of(listing.read(target)) or "")
        except (ValueError, RecursionError) as error:
            self.invalid[path] = getattr(error, "lineno", None)
            return {}
        return data if isinstance(data, dict) else {}


def paths_in(folder: str, value: object) -> list[str]:
    """A manifest gives one path or a list of them."""
    values = value if isinstance(value, list) else [value]
    return [posixpath.normpath(join(folder, path)) for path in values if isinstance(path, str)]


def read_manifests(listing: Listing) -> Manifests:
    found = Manifests()
    market = found.read_json(listing, _MARKETPLACE)
    entries: list[tuple[str, dict[str, Any]]] = []
    for entry in market["plugins"] if isinstance(market.get("plugins"), list) else ():
        if isinstance(entry, dict):
            entries += [(folder, entry) for folder in paths_in(".", entry.get("source"))]
    if not any(folder == "." for folder, _ in entries):
        entries.append((".", {}))
    for folder, entry in entries:
        own = (found.read_json(listing, join(folder, name)) for name in _PLUGIN_MANIFESTS)
        if not (plugin := {**entry, **next(filter(None, own), {})}):
            continue
        found.plugins[folder] = plugin
        named = paths_in(folder, plugin.get("skills")) + paths_in(folder, entry.get("skills"))
        # A plugin's list adds to its skills/ folder; a marketplace's list chooses from it.
        default = [] if entry.get("skills") else [join(folder, "skills")]
        for path in named + default:
            path = path.removesuffix("/SKILL.md")
            found.skill_folders.add(listing.links.get(path) or path)
        # Where skills are named one by one, deeper ones that go unnamed are left out on purpose.
        found.whole_folders.update(named or default)
    name = market.get("name") if len(entries) > 1 else found.plugins.get(".", {}).get("name")
    found.name = name if isinstance(name, str) else None
    return found
