"""Find a package's install scripts, and say what reading them shows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from upliftbench.skills.listing import Listing, parent
from upliftbench.skills.read import Survey
from upliftbench.spec.base import Phrase, phrase
from upliftbench.spec.tree import text_of

# These are in order of preference, for a script that comes in several languages.
INTERPRETERS = {"sh": "bash", "bash": "bash", "": "bash", "zsh": "zsh", "py": "python3"}
INTERPRETERS |= {"js": "node", "mjs": "node", "cjs": "node", "ps1": "pwsh", "bat": "cmd"}
_SCRIPT = re.compile(
    r"(?:^|/)(?:([a-z0-9_-]+)[-_])?(install|uninstall|setup)(?:[-_]([a-z0-9_-]+))?(?:\.(\w+))?$",
    re.I,
)
_AGENT = re.compile("claude|codex|cursor|gemini|copilot|windsurf|aider|opencode|openclaw|hooks?$")
_SCRIPT_FOLDER = re.compile(r"(?:^|/)(?:scripts?|bin|hooks|tools|install|installer|setup)$")
_AGENT_FOLDER = re.compile(r"\.(?!github$|devcontainer$|ci$|circleci$|husky$)[^/]+")
_HOME_PATH = re.compile(r"""(?:~|\$HOME|\$\{HOME\})["']?(/[\w./-]*\w)""")
_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.M)
_SIGNS = {
    "network": r"\b(?:curl|wget|npx|git clone|(?:npm|pip3?|brew|apt-get) install)\b",
    "sudo": r"(?m)(?:^|[;&|])[ \t]*sudo\b",
    "job": r"\b(?:crontab|launchctl|systemctl)\b",
    "settings": r"settings(?:\.local)?\.json|config\.toml",
    "profile": r"\.(?:bashrc|zshrc|bash_profile|zprofile|profile)\b",
}
_MAX_PATHS = 6


class Installer(NamedTuple):
    install: str
    uninstall: str | None
    flag: tuple[str, ...] = ()
    """The arguments that make the install script uninstall."""
    install_flag: tuple[str, ...] = ()

    @property
    def scripts(self) -> list[str]:
        """The path of each script, once."""
        return list(dict.fromkeys(filter(None, (self.install, self.uninstall))))


def home_of(script: str) -> str:
    """Give the folder that a user runs the script from."""
    return _SCRIPT_FOLDER.sub("", parent(script)) or "."


def script_text(listing: Listing, path: str) -> str:
    return text_of(listing.read(listing.follow(path) or path)) or ""


def _scripts(found: Survey) -> dict[tuple[str, str], dict[str, str]]:
    """Choose the best script for each verb.

    Scripts are grouped by what they install, which their folder and the variant in their name tell.
    """
    homes = {".", *found.manifests.plugins, *found.main_files}
    ranked = []
    for path in found.listing.below("."):
        name = path.rpartition("/")[2].lower()
        if "install" not in name and "setup" not in name:
            continue
        match = _SCRIPT.search(name)
        if not match:
            continue
        before, verb, after, suffix = match.groups(default="")
        if suffix not in INTERPRETERS:
            continue
        home = home_of(path)
        is_at_home = home in homes or parent(path) in homes or _AGENT_FOLDER.fullmatch(home)
        if not is_at_home or not found.listing.follow(path):
            continue
        # A bare INSTALL is a document, and setup.py builds a Python package.
        if not suffix and not script_text(found.listing, path).startswith("#!"):
            continue
        if verb == "setup" and INTERPRETERS[suffix] != "bash":
            continue
        preference = list(INTERPRETERS).index(suffix)
        ranked.append((preference, path, home, before + after, verb))
    groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for _, path, home, variant, verb in sorted(ranked):
        groups[home, variant].setdefault(verb, path)
    return groups


def _argument(script: str, verb: str) -> tuple[str, ...]:
    """Find the argument by which a script takes this verb, if it does.

    It stands in a shell's `case`, or is a word that the script compares with.
    """
    word = rf"((?:--)?{verb})"
    label = rf"""(?:^|;;|\bin|\|)[ \t]*\(?["']?{word}["']?[ \t]*(?:\|[^\n()]*)?\)"""
    compared = rf"""(?:[ =!]=|\bcase|add_parser\(|choices=.{{0,80}}?)[ \t]*["']{word}["']"""
    tested = rf"""\$\S{{1,30}} ==? {word} \]"""
    match = re.search(f"{label}|{compared}|{tested}", _COMMENT.sub("", script), re.M)
    return tuple(filter(None, match.groups())) if match else ()


def find_installers(found: Survey) -> list[Installer]:
    groups = _scripts(found)
    installers = []
    for (home, variant), scripts in sorted(groups.items()):
        install, uninstall = scripts.get("install"), scripts.get("uninstall")
        # scripts/setup.sh and install-fonts.sh are more often a skill's tools than its installer.
        setup = scripts.get("setup")
        if setup and not install and (uninstall or parent(setup) == home):
            install = setup
        if not install or (variant and not uninstall and not _AGENT.search(variant)):
            continue
        text = "" if uninstall else script_text(found.listing, install)
        undo = _argument(text, "uninstall")
        if not undo and "--uninstall" in text:
            undo = ("--uninstall",)
        if undo:
            installers.append(Installer(install, install, undo, _argument(text, "install")))
        else:
            shared = groups.get((home, ""), {}).get("uninstall")
            installers.append(Installer(install, uninstall or shared))
    return installers


def read_installer(listing: Listing, installer: Installer) -> Iterator[Phrase]:
    """Say what the scripts appear to touch, for when they cannot be run."""
    for path in installer.scripts:
        text = _COMMENT.sub("", script_text(listing, path))
        signs = [
            phrase(f"script.{sign}") for sign, marks in _SIGNS.items() if re.search(marks, text)
        ]
        if paths := [f"~{name}" for name in dict.fromkeys(_HOME_PATH.findall(text))]:
            more = len(paths) - _MAX_PATHS
            wording = "script.names-more" if more > 0 else "script.names"
            signs.insert(0, phrase(wording, paths=", ".join(paths[:_MAX_PATHS]), n=more))
        said = tuple(signs) if signs else phrase("script.names-nothing")
        yield phrase("script.read", script=path, signs=said)
    if not installer.uninstall:
        yield phrase("script.no-uninstall", script=installer.install)
