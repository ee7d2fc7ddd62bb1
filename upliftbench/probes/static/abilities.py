"""What a package's skills and plugins are able to do, and which of that a change brought."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast, get_args

from upliftbench.probes.static.documents import SCRIPT, is_for_programs
from upliftbench.probes.static.hooks import named_files
from upliftbench.probes.static.installers import find_installers
from upliftbench.probes.static.patterns import (
    hosts_in,
    invisible_runs,
    piped_downloads,
    unpinned_packages,
    with_lines,
)
from upliftbench.probes.static.rules import finding
from upliftbench.probes.static.secrets import secrets_in
from upliftbench.skills.discover import MainFile
from upliftbench.skills.listing import NO_LIMIT, Listing, is_hidden, join
from upliftbench.skills.manifests import MARKETPLACE, Plugin
from upliftbench.skills.plugins import (
    Hook,
    definitions,
    hooks_in,
    plugin_hooks,
    plugins_of,
    servers,
)
from upliftbench.skills.read import Survey
from upliftbench.spec.skill import SKILL_FILE
from upliftbench.spec.tier0 import Ability, AbilityKind, Finding
from upliftbench.spec.tree import File, text_of


class Fact(NamedTuple):
    """One thing that the scan found in a file.

    `kind` is a rule or a kind of Ability. `key` is never shown, since it may be a secret.
    """

    kind: str
    key: str
    what: str
    line: int | None = None
    file: str = ""
    owner: str = ""
    """The folder of its skill or plugin; for a command's grant, the command's file."""
    name: str = ""
    plugin: str | None = None
    """The folder of the plugin that brings it, unless it is a skill's own."""

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """A key that is equal for one owner's same fact, in whichever file or line it stands."""
        return self.owner, self.kind, self.key, self.what


_GRANT = re.compile(r"([\w*][\w*.:-]*)(?:\(((?:[^()]|\([^()]*\))*)\))?")
# A grant is shown without the value of a variable, header or password flag, or an address's login.
_VALUE = re.compile(
    r"(=|\b(?:bearer|basic) |(?:key|token|password)\w*:? |://(?=[^\s/]*@))[^\s*)@]{6,}", re.I
)
_SHELLS = {"bash", "shell", "powershell", "*"}
_READ_ONLY = {"read", "grep", "glob", "ls", "todowrite", "askuserquestion"}
# Claude Code runs these as it loads the text, before the model sees it.
_RUN_ON_LOAD = re.compile(r"(?<!\S)!`([^`\n]+)`|^```!\n([^`]+)", re.M)
_PROGRAM = re.compile(r"""\s*(?:\w+=(?:"[^"]*"|'[^']*'|\S)*\s+)*(\S*)""")
_BINARIES = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90")
_MAX_OTHER_BYTES = 2_000_000


def _program(command: str) -> str:
    """Give the name of a command's program alone, since its arguments may hold a password."""
    match = _PROGRAM.match(command)
    if not match:
        return ""
    return match[1].replace('"', "").replace("'", "").rpartition("/")[2]


def _hook(hook: Hook, line: int | None = None) -> Fact:
    what = f"{hook.event}: {_program(hook.command) or hook.settings.get('type', '')}"
    handler = [str(hook.settings.get(key, "")) for key in ("command", "url", "prompt")]
    return Fact("hook", repr([hook.event, hook.matcher, *handler]), what, line, hook.file)


def _grant(tool: str, scope: str) -> str:
    """Spell a grant in one way.

    `Bash(git:*)` is an older spelling of `Bash(git *)`, and `Bash(*)` is all of Bash.
    """
    scope = " ".join(re.sub(r":\*$", " *", scope).split())
    return tool if scope in ("", "*") else f"{tool}({scope})"


def _declared(main: MainFile) -> Iterator[Fact]:
    """Yield what a skill's or a command's own file asks of the agent's program."""
    values = main.frontmatter.values
    tools = values.get("allowed-tools") or ""
    allowed = " ".join(map(str, tools)) if isinstance(tools, list) else str(tools)
    for tool, scope in _GRANT.findall(allowed):
        grant = _grant(tool, scope)
        yield Fact("tool-grant", grant, _VALUE.sub(r"\1…", grant), main.line_of("allowed-tools"))
    for hook in hooks_in(values.get("hooks"), main.path):
        yield _hook(hook, main.line_of("hooks"))
    body = main.parts.body
    if "!`" in body or "```!" in body:
        above = main.parts.head.count("\n")
        for line, match in with_lines(body, _RUN_ON_LOAD.finditer(body)):
            command = match[1] or match[2]
            yield Fact("command", command, _program(command), above + line)


class Scanner:
    """Reads each file once, however many skills or revisions hold it."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._seen: dict[File, list[Fact]] = {}

    def _in_text(self, file: File) -> Iterator[Fact]:
        for issuer, secret, line in secrets_in(file.data):
            self.secrets.add(secret)
            yield Fact("secret", secret, issuer, line)
        for line, run in invisible_runs(file.data):
            yield Fact("hidden-characters", run, f"U+{ord(run[0]):04X}", line)
        for line, address in piped_downloads(file.data):
            url = address if "://" in address else f"://{address}"
            host = next((name for _, name in hosts_in(url)), "")
            yield Fact("piped-installer", address, host, line)
        for line, package in unpinned_packages(file.data):
            yield Fact("unpinned-package", package, package, line)
        if b"://" in file.data:
            mentions = list(hosts_in(text_of(file) or ""))
            # Going backwards leaves each host with the first line that names it.
            first_lines = {host: line for line, host in reversed(mentions)}
            for host, line in first_lines.items():
                yield Fact("host", host, host, line)

    def _in_file(self, path: str, name: str, file: File, is_read: bool = True) -> Iterator[Fact]:
        """Yield a file's facts, or only its secrets if no agent reads it.

        `name` is its path within its skill or plugin.
        """
        if file not in self._seen:
            self._seen[file] = [] if b"\0" in file.data else list(self._in_text(file))
        is_read = is_read and not is_for_programs(name)
        for fact in self._seen[file]:
            if is_read or fact.kind == "secret":
                yield fact._replace(file=path)
        if is_read and (SCRIPT.search(name) or file.data.startswith((b"#!", *_BINARIES))):
            yield Fact("script", file.digest, name, None, path)

    def _in_others(
        self, listing: Listing, folder: str, paths: Iterable[str], is_read: bool = True
    ) -> Iterator[Fact]:
        """Scan files that the survey did not read, and whose size it has not checked."""
        for path in paths:
            at = listing.links.get(path, path) or ""
            is_there = at in listing.files or at in listing.key_files
            if is_there and listing.size(at, NO_LIMIT) <= _MAX_OTHER_BYTES:
                name = path.removeprefix(f"{folder}/")
                yield from self._in_file(path, name, listing.read(at), is_read)

    def _in_skills(self, found: Survey) -> Iterator[tuple[str, str, Iterable[Fact]]]:
        for skill in found.package.skills:
            main = found.main_files[skill.path]
            facts = [fact._replace(file=main.path) for fact in _declared(main)]
            for name, file in skill.files.items():
                path = main.path if name == SKILL_FILE else join(skill.path, name)
                facts += self._in_file(path, name, file)
            # Installers copy evaluations and key files too. One that git ignores goes nowhere.
            for name in skill.hidden:
                path = join(skill.path, name)
                facts += self._in_others(found.listing, skill.path, [path], name in skill.body)
            yield skill.path, skill.name, facts
        # A copy is not counted, but it is what some agent installs.
        # Nor is our own skill, but anybody can give a skill our name.
        under_our_name = [(main, main) for main in found.ours]
        for copy, main in (*found.copies, *under_our_name):
            facts = [fact._replace(file=copy.path) for fact in _declared(copy)]
            inside = [copy.path] if copy.folder == "." else found.listing.below(copy.folder)
            shown = (path for path in inside if not is_hidden(path.removeprefix(f"{copy.folder}/")))
            facts += self._in_others(found.listing, copy.folder, shown)
            yield main.folder, main.name, facts

    def _in_plugin(
        self, found: Survey, plugin: Plugin
    ) -> Iterator[tuple[str, str, Iterable[Fact]]]:
        listing = found.listing
        name = str(plugin.settings.get("name") or found.package.name)
        facts: list[Fact] = []
        for kind, main in definitions(found, plugin):
            facts += self._in_file(main.path, main.path, main.file)
            if kind == "command":
                yield main.path, main.name, [x._replace(file=main.path) for x in _declared(main)]
        commands = []
        paths = set()
        for hook in plugin_hooks(found, plugin):
            facts.append(_hook(hook))
            commands.append(hook.command)
            paths.add(hook.file)
        for server in (*servers(found, plugin, "mcp"), *servers(found, plugin, "lsp")):
            started = [str(server.settings.get(key, "")) for key in ("command", "args", "url")]
            facts.append(
                Fact("server", repr([server.name, *started]), server.name, None, server.file)
            )
            commands.append(" ".join(started))
            paths.add(server.file)
        paths.update(named_files(listing, "\n".join(commands), (plugin.folder,)))
        if plugin.manifest:
            for inner in ("hooks", "bin"):
                paths.update(listing.below(join(plugin.folder, inner)))
        paths = {path for path in paths if found.skill_of(path) in (None, plugin.folder)}
        facts += self._in_others(listing, plugin.folder, sorted(paths - {MARKETPLACE}))
        yield plugin.folder, name, facts

    def facts(self, found: Survey) -> list[Fact]:
        groups = list(self._in_skills(found))
        for plugin in plugins_of(found):
            for owner, name, group in self._in_plugin(found, plugin):
                groups.append((owner, name, [x._replace(plugin=plugin.folder) for x in group]))
        scripts = {path for installer in find_installers(found) for path in installer.scripts}
        outside = sorted(path for path in scripts if found.skill_of(path) is None)
        installed = self._in_others(found.listing, ".", outside)
        groups.append((".", found.package.name, [x._replace(plugin=".") for x in installed]))
        # A fact that a skill's own files gave is not repeated for each copy of the skill.
        facts: list[Fact] = []
        known: set[tuple[str, str, str, str]] = set()
        for owner, name, group in groups:
            owned = (fact._replace(owner=owner, name=name) for fact in group)
            fresh = [fact for fact in owned if fact.identity not in known]
            known.update(fact.identity for fact in fresh)
            facts += fresh
        return facts


def _covers(old: str, new: str) -> bool:
    """Whether one grant allows all that another does."""
    old, new = old.lower(), new.lower()
    if "(" not in old and "*" not in old:
        return new.partition("(")[0] == old
    start, star, rest = old.removesuffix(")").partition("*")
    return bool(star) and not rest and (new.removesuffix(")") + " ").startswith(start)


def only_in(these: Sequence[Fact], others: Sequence[Fact]) -> list[Fact]:
    """List the facts that `others` lacks. An edited or renamed script is the same script."""
    keys = Counter((fact.owner, fact.kind, fact.key) for fact in others)
    scripts = {(fact.owner, fact.what) for fact in others if fact.kind == "script"}
    grants = defaultdict(list)
    for fact in others:
        if fact.kind == "tool-grant":
            grants[fact.owner].append(fact.key)
    extra = []
    for fact in these:
        key = (fact.owner, fact.kind, fact.key)
        if keys[key] > 0:
            # One more run of hidden characters is new, but one more mention of a host is not.
            if fact.kind == "hidden-characters":
                keys[key] -= 1
            continue
        if fact.kind == "script" and (fact.owner, fact.what) in scripts:
            continue
        if fact.kind == "tool-grant" and any(_covers(old, fact.key) for old in grants[fact.owner]):
            continue
        extra.append(fact)
    return extra


def abilities(facts: Iterable[Fact], *, with_grants: bool) -> tuple[Ability, ...]:
    first: dict[tuple[str, str, str, str], Fact] = {}
    for fact in facts:
        if fact.kind in get_args(AbilityKind):
            first.setdefault(fact.identity, fact)
        elif fact.kind == "tool-grant" and with_grants:
            first.setdefault(fact.identity, fact._replace(kind="grant"))
    return tuple(
        Ability(
            kind=cast(AbilityKind, fact.kind),
            owner=fact.name,
            what=fact.what,
            file=fact.file,
            line=fact.line,
            skill=None if fact.plugin else fact.owner,
            plugin=fact.plugin or ".",
        )
        for fact in first.values()
    )


def _finding(rule: str, facts: Sequence[Fact], is_new: bool) -> Finding | None:
    at = (facts[0].file, facts[0].line)
    named = list(dict.fromkeys(fact.what for fact in facts))
    if rule == "secret":
        return finding(rule, *at, kind=named[0])
    if rule == "hidden-characters":
        return finding(rule, *at, n=sum(len(fact.key) for fact in facts), first=named[0])
    if rule == "piped-installer":
        host = named[0]
        wording = None if host else "piped-unknown"
        found = finding(rule, *at, wording, host=host)
        return found if is_new else found.as_note()
    if rule == "unpinned-package":
        found = finding(rule, *at, package=named[0])
        return found if is_new else found.as_note()
    if not is_new:
        shells = [grant for grant in named if grant.lower() in _SHELLS]
        return finding(rule, *at, "shell-grant", tools=shells[0]).as_note() if shells else None
    found = finding(rule, *at, tools=", ".join(named))
    only_reads = {grant.partition("(")[0].lower() for grant in named} <= _READ_ONLY
    return found.as_note() if only_reads else found


def findings_of(facts: Iterable[Fact], *, are_new: bool) -> list[Finding]:
    """Turn facts into findings.

    A grant or a download that is run is a warning in the change that brings it, and then a note.
    """
    groups: Mapping[tuple[str, str, str], list[Fact]] = defaultdict(list)
    for fact in facts:
        if fact.kind in ("tool-grant", "hidden-characters"):
            groups[fact.kind, fact.file, ""].append(fact)
        elif fact.kind in ("piped-installer", "unpinned-package"):
            groups[fact.kind, fact.owner, fact.key].append(fact)
        elif fact.kind == "secret":
            groups[fact.kind, fact.file, fact.key].append(fact)
    found = (_finding(rule, group, are_new) for (rule, _, _), group in groups.items())
    return [one for one in found if one]
