"""What a plugin adds to every conversation besides its skills, and what cannot be counted."""

from collections.abc import Iterator
from typing import NamedTuple

from upliftbench.probes.static.hooks import added_tokens
from upliftbench.probes.static.rules import finding
from upliftbench.skills.listing import join
from upliftbench.skills.manifests import Plugin
from upliftbench.skills.plugins import definitions, plugin_hooks, plugins_of, servers
from upliftbench.skills.read import Survey
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.tier0 import Finding, PluginPart


def _parts(found: Survey, plugin: Plugin) -> Iterator[PluginPart]:
    for kind, main in definitions(found, plugin):
        if kind == "output-style":  # It costs tokens only once it is chosen.
            yield PluginPart(kind=kind, name=main.name, file=main.path, tokens=None)
        elif main.frontmatter.text("disable-model-invocation").lower() != "true":
            about = main.description or main.parts.body.strip().partition("\n")[0].lstrip("# ")
            tokens = count_tokens(f"{main.name}: {about}")
            yield PluginPart(kind=kind, name=main.name, file=main.path, tokens=tokens)
    for server in servers(found, plugin, "mcp"):
        yield PluginPart(kind="mcp-server", name=server.name, file=server.file, tokens=None)
    extension = found.manifests.read_json(
        found.listing, join(plugin.folder, "gemini-extension.json")
    )
    if not extension:
        return
    context = Plugin(plugin.folder, "", {"contextFileName": "GEMINI.md", **extension})
    for path in filter(found.listing.follow, context.paths("contextFileName")):
        yield PluginPart(kind="context-file", name=path.rpartition("/")[2], file=path, tokens=None)


class PluginCost(NamedTuple):
    parts: tuple[PluginPart, ...]
    hook_tokens: int
    findings: list[Finding]


def plugin_cost(found: Survey) -> PluginCost:
    parts: list[PluginPart] = []
    hook_tokens = 0
    for plugin in plugins_of(found):
        parts += _parts(found, plugin)
        for hook in plugin_hooks(found, plugin):
            if not hook.is_always_on:
                continue
            tokens = added_tokens(found.listing, plugin.folder, hook)
            hook_tokens += tokens
            if not tokens:
                parts.append(PluginPart(kind="hook", name=hook.event, file=hook.file, tokens=None))
    unmeasured = {part.file for part in parts if part.kind == "hook"}
    findings = [finding("hook-unmeasured", path, None) for path in unmeasured]
    return PluginCost(tuple(dict.fromkeys(parts)), hook_tokens, findings)
