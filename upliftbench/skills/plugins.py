"""Read what a plugin has besides skills: hooks, commands, agent definitions and servers."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from upliftbench.skills.discover import MainFile
from upliftbench.skills.listing import MAX_SKILL_FILE_BYTES, ancestors, is_hidden, is_within, join
from upliftbench.skills.manifests import MARKETPLACE, Plugin, paths_in
from upliftbench.skills.read import Survey
from upliftbench.spec.base import as_utf8
from upliftbench.spec.skill import PLUGIN_HOOKS, PLUGIN_MANIFEST, PluginFiles, Skill
from upliftbench.spec.tier0 import PartKind
from upliftbench.spec.tree import File, text_of

# For each kind: the manifest key that names its files, and the folder to use without that key.
_DEFINED_IN: dict[PartKind, tuple[str, str]] = {
    "command": ("commands", "commands"),
    "agent": ("agents", "agents"),
    "output-style": ("outputStyles", "output-styles"),
}
# What a manifest may say of a command, and the key of the frontmatter that it overrides.
_IN_FRONTMATTER = {
    "description": "description",
    "argumentHint": "argument-hint",
    "model": "model",
    "allowedTools": "allowed-tools",
}


def plugins_of(found: Survey) -> list[Plugin]:
    """A package with no manifest counts as one plugin, since it may still have hooks."""
    return list(found.manifests.plugins.values()) or [Plugin(".", "", {})]


def _in_files(
    found: Survey, plugin: Plugin, kind: PartKind, named: Sequence[str]
) -> Iterator[MainFile]:
    places = filter(None, map(found.listing.resolve, named))
    for path in sorted({path for at in places for path in (at, *found.listing.below(at))}):
        if not path.endswith(".md") or not (target := found.listing.follow(path)):
            continue
        skill = found.skill_of(path) or plugin.folder
        name = path.rpartition("/")[2].removesuffix(".md")
        main = MainFile(path, found.listing.read(target, MAX_SKILL_FILE_BYTES), name)
        is_in_a_skill = len(skill) > len(plugin.folder)
        if not is_in_a_skill and (kind != "agent" or main.description):
            yield main


def _with_frontmatter(values: dict[str, object], body: str) -> File:
    lines = ["---"]
    for key, value in values.items():
        as_yaml = json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)
        lines.append(f"{key}: {as_yaml}")
    return File(as_utf8("\n".join([*lines, "---", body])))


def _commands_by_name(found: Survey, plugin: Plugin) -> Iterator[MainFile]:
    """Yield the commands that a manifest gives by name, each as the file that it stands for."""
    for manifest, settings in ((plugin.manifest, plugin.settings), (MARKETPLACE, plugin.added)):
        by_name = settings.get("commands")
        if not isinstance(by_name, dict):
            continue
        for name, command in by_name.items():
            if not isinstance(command, dict):
                continue
            source = paths_in(plugin.folder, command.get("source"))
            main = next(_in_files(found, plugin, "command", source), None)
            if isinstance(command.get("content"), str):
                main = MainFile(manifest, File(as_utf8(command["content"])), name)
            if not main:
                continue
            file = main.file
            given = {
                key: command[in_manifest]
                for in_manifest, key in _IN_FRONTMATTER.items()
                if in_manifest in command
            }
            if given:
                file = _with_frontmatter({**main.frontmatter.values, **given}, main.parts.body)
            yield MainFile(main.path, file, name)


def _definitions_in_files(found: Survey, plugin: Plugin) -> Iterator[tuple[PartKind, MainFile]]:
    for kind, (key, usual) in _DEFINED_IN.items():
        named = plugin.paths(key) if plugin.settings.get(key) else [join(plugin.folder, usual)]
        named += paths_in(plugin.folder, plugin.added.get(key))
        for main in _in_files(found, plugin, kind, named):
            yield kind, main


def definitions(found: Survey, plugin: Plugin) -> Iterator[tuple[PartKind, MainFile]]:
    """The Markdown files that define its commands, agents and output styles."""
    if not plugin.manifest:
        return
    for main in _commands_by_name(found, plugin):
        yield "command", main
    yield from _definitions_in_files(found, plugin)


class Server(NamedTuple):
    name: str
    file: str
    settings: dict[str, Any]


def servers(found: Survey, plugin: Plugin, protocol: str) -> Iterator[Server]:
    """The servers that the plugin declares. `protocol` is "mcp" or "lsp"."""
    key = f"{protocol}Servers"
    paths = []
    if plugin.manifest:
        paths = [join(plugin.folder, f".{protocol}.json"), *plugin.paths(key)]
    files = [(at, found.manifests.read_json(found.listing, at)) for at in dict.fromkeys(paths)]
    inline = plugin.settings.get(key)
    for settings in _items(inline if isinstance(inline, list) else [inline]):
        files.append((plugin.manifest, settings))
    for path, settings in files:
        listed = settings.get(key, settings)
        if not isinstance(listed, dict):
            continue
        for name, server in listed.items():
            if isinstance(server, dict):
                yield Server(name, path, server)


def _items(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class Hook(NamedTuple):
    event: str
    matcher: str
    settings: dict[str, Any]
    file: str

    @property
    def command(self) -> str:
        return str(self.settings.get("command", ""))

    @property
    def is_always_on(self) -> bool:
        at_start = self.event == "SessionStart" and (
            "startup" in self.matcher or "*" in self.matcher
        )
        return at_start or self.event == "UserPromptSubmit"


def hooks_in(settings: object, file: str) -> Iterator[Hook]:
    if not isinstance(settings, dict):
        return
    events = settings.get("hooks", settings)
    if not isinstance(events, dict):
        return
    for event, groups in events.items():
        for group in _items(groups):
            matcher = str(group.get("matcher") or "*")
            # Cursor and Copilot give a hook with no group around it.
            for hook in _items(group.get("hooks", [group])):
                yield Hook(str(event), matcher, hook, file)


def _own_hooks(found: Survey, plugin: Plugin) -> Iterator[Hook]:
    for path in dict.fromkeys([join(plugin.folder, PLUGIN_HOOKS), *plugin.paths("hooks")]):
        yield from hooks_in(found.manifests.read_json(found.listing, path), path)
    inline = plugin.settings.get("hooks")
    if not isinstance(inline, list):
        inline = [inline]
    for settings in inline:
        yield from hooks_in(settings, plugin.manifest)


def plugin_hooks(found: Survey, plugin: Plugin) -> Iterator[Hook]:
    """The hooks of a marketplace's entry replace the plugin's own for the same event."""
    added = list(hooks_in(plugin.added.get("hooks"), MARKETPLACE))
    replaced = {hook.event for hook in added}
    yield from (hook for hook in _own_hooks(found, plugin) if hook.event not in replaced)
    yield from added


def _plugins_with(found: Survey, skills: Sequence[Skill]) -> Iterator[Plugin]:
    """Yield the plugins that hold one of the skills.

    If the skills are the whole package, every plugin that it lists is yielded too.
    """
    holding = {found.plugin_of(skill.path) for skill in skills}
    is_whole = len(skills) == len(found.package.skills)
    for plugin in plugins_of(found):
        if plugin.folder in holding or (is_whole and plugin.is_listed):
            yield plugin


def parts_of(found: Survey, skills: Sequence[Skill], *, installed: bool) -> dict[str, list[str]]:
    """Name, by kind, the parts that come with these skills and that a run does not install."""
    names = defaultdict(list)
    paths = {skill.path for skill in skills}
    for skill in found.package.skills:
        if skill.path in paths and "hooks" in skill.frontmatter:
            names["skill-hook"].append(skill.name)
    for plugin in _plugins_with(found, skills):
        for hook in plugin_hooks(found, plugin):
            if not (installed and hook.command):
                names["hook"].append(hook.event)
        for kind, main in definitions(found, plugin):
            if not installed or kind == "output-style":
                names[kind].append(main.name)
        for protocol in ("mcp", "lsp"):
            names[f"{protocol}-server"] += (one.name for one in servers(found, plugin, protocol))
    return {kind: list(dict.fromkeys(some)) for kind, some in names.items() if some}


def _as_json(value: object) -> File:
    return File(json.dumps(value, indent=1).encode())


def hooks_file(hooks: Sequence[Hook]) -> File:
    events = defaultdict(list)
    for hook in hooks:
        events[hook.event].append({"matcher": hook.matcher, "hooks": [hook.settings]})
    return _as_json({"hooks": events})


# Claude Code would act on these, so they are not copied. `read_plugins` writes a new hooks file.
_REPLACED = re.compile(
    r"^(?:\.(?:mcp|lsp)\.json|settings\.json|hooks/hooks\.json|(?:output-styles|monitors)/.*)$"
)


def _files(found: Survey, plugin: Plugin, seeds: Sequence[str], commands: str) -> dict[str, File]:
    """Read the plugin's hooks, programs and `seeds`, and each top folder or file that they name."""
    listing = found.listing
    by_top_name = defaultdict(list)
    for path in listing.below(plugin.folder):
        name = path.removeprefix(f"{plugin.folder}/")
        in_skill = any(at in found.main_files for at in ancestors(path) if at != plugin.folder)
        is_own = found.plugin_of(path) == plugin.folder and not in_skill
        if is_own and listing.follow(path) and not (is_hidden(name) or _REPLACED.match(name)):
            by_top_name[name.partition("/")[0]].append(name)
    files: dict[str, File] = {}
    wanted = {"hooks", "bin", "package.json", *(seed.partition("/")[0] for seed in seeds)}
    texts = [commands]  # grows with each file read, since that may name further files
    for text in texts:
        wanted.update(re.findall(r"""(?<=[/'"])[\w.-]*\w""", text))
        for top in sorted(wanted & by_top_name.keys()):
            for name in by_top_name.pop(top):
                files[name] = listing.read(str(listing.follow(join(plugin.folder, name))))
                texts.append(text_of(files[name]) or "")
    return files


def plugin_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text)


def read_plugins(found: Survey, skills: Sequence[Skill]) -> tuple[PluginFiles, ...]:
    """The files of each of the skills' plugins that has hooks, commands or agent definitions."""
    read = []
    for plugin in _plugins_with(found, skills):
        hooks = [hook for hook in plugin_hooks(found, plugin) if hook.command]
        listed = defaultdict(list)
        in_files = _definitions_in_files(found, plugin) if plugin.manifest else ()
        for kind, main in in_files:
            if kind != "output-style" and is_within(main.path, plugin.folder):
                listed[f"{kind}s"].append(main.path.removeprefix(f"{plugin.folder}/"))
        # A command that is given by name is installed as a file of that name.
        by_name = {}
        for main in _commands_by_name(found, plugin):
            path = f"commands/{plugin_name(main.folder_name)}.md"
            by_name[path] = main.file
            if path not in listed["commands"]:
                listed["commands"].append(path)
        if not (hooks or listed):
            continue
        seeds = [path for paths in listed.values() for path in paths]
        texts = [str(hook.settings) for hook in hooks]
        texts += [text_of(file) or "" for file in by_name.values()]
        files = _files(found, plugin, seeds, "\n".join(texts)) | by_name
        name = plugin_name(str(plugin.settings.get("name") or found.package.name))
        manifest = {
            key: [f"./{path}" for path in paths if path in files] for key, paths in listed.items()
        }
        files[PLUGIN_MANIFEST] = _as_json({"name": name, **manifest})
        if hooks:
            files[PLUGIN_HOOKS] = hooks_file(hooks)
        read.append(PluginFiles(name, plugin.folder, files))
    return tuple(read)


def installed_tree(plugin: PluginFiles, skills: Sequence[Skill]) -> dict[str, File]:
    """Lay out the plugin and its own skills among `skills`, as a hook or the agent finds them."""
    places = {place: skill for skill in skills if (place := plugin.place_of(skill))}
    manifest = json.loads(plugin.files[PLUGIN_MANIFEST].data)
    manifest["skills"] = ["./" if place == "." else f"./{place}" for place in places]
    tree = dict(plugin.files)
    for place, skill in places.items():
        for name, file in skill.files.items():
            tree[join(place, name)] = file
    tree[PLUGIN_MANIFEST] = _as_json(manifest)
    return tree
