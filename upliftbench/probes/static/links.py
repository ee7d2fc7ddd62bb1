"""skill-shape's rules for Markdown links: each should end at a file of the skill."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from upliftbench.probes.static.prose import documents
from upliftbench.probes.static.rules import finding
from upliftbench.skills.discover import MainFile
from upliftbench.skills.listing import Listing, ancestors, is_within, join, parent
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier0 import Finding

# A Markdown parser takes longer than all the rest of a probe, so links are found by pattern.
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(`{3,}(?!.*`)|~{3,})(.*)")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_CODE_SPAN = re.compile(r"``.{1,500}?``|`[^`]*`")
_LINK = re.compile(
    r"""(?<!\\)\[(?:[^\[\]]|\[[^\[\]]*\])*\]
        \([ \t]*(?:<([^<>]{1,300})>|((?:[^\s()]|\([^\s()]{0,50}\)){1,300}))
        (?:[ \t]+["'][^)]{0,300})?[ \t]*\)
    | ^[ ]{0,3}\[(?!\^)[^\]]+\]:[ \t]+(\S{1,300})(?:[ \t]+["'].*)?$""",
    re.X,
)
_SKILL_VARIABLE = re.compile(r"^(?:\$\{?CLAUDE_SKILL_DIR\}?|\{baseDir\})/")
_NOT_A_FILE = re.compile(r"^(?:[a-z][a-z0-9+.-]*:|[/~@]|www\.)|[<>{}$*\[\]|…]|\.\.\.|path/to", re.I)
_LOOKS_LIKE_A_FILE = re.compile(r"\.[A-Za-z]\w{0,7}$|/$|^\.\.?/")
# Links in these belong to the document that the agent will write.
_SPECIMEN = re.compile(r"template|example|sample|(?:^|/)assets/", re.I)


def prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, outside code blocks and comments."""
    fence, in_comment, in_list, after_text = "", False, False, False
    for number, line in enumerate(text.split("\n"), 1):
        marker = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if fence:
            if marker and marker[1].startswith(fence) and not marker[2].strip():
                fence = ""
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        elif marker:
            fence = marker[1]
        elif not line.strip():
            after_text = False
        elif in_list or after_text or not line.startswith(("    ", "\t")):
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and (after_text or line[0] in " \t"))
            after_text = True
            yield number, line


def _targets(text: str) -> Iterator[tuple[int, str]]:
    if "](" not in text and "]:" not in text:
        return
    for number, line in prose_lines(text):
        if "](" in line or "]:" in line:
            for groups in _LINK.findall(_CODE_SPAN.sub("code", line)):
                address = _SKILL_VARIABLE.sub("./", "".join(groups))
                target = unquote(re.split("[#?]", address)[0])
                if _LOOKS_LIKE_A_FILE.search(target) and not _NOT_A_FILE.search(target):
                    yield number, target


def _problem(listing: Listing, skill: str, file: str, target: str) -> tuple[str, str] | None:
    # Agents also try a path from the skill's own folder.
    paths = [posixpath.normpath(join(folder, target)) for folder in (parent(file), skill)]
    ends = {path: listing.resolve(path) for path in paths}
    # What lies outside the package is never looked at.
    reached = [path for path, end in ends.items() if end and listing.exists(end)]
    if any(is_within(path, skill) for path in reached):
        return None
    if reached or paths[0].startswith("../") or paths[0] == "..":
        fix = "Move the file into the skill."
        return "link-outside-skill", f"{target} is lost when this skill is installed alone. {fix}"
    if ends[paths[0]] is None:  # through a symlink, which has its own finding
        return None
    return "link-broken", f"{target} does not exist. Add the file, or mend the path and its case."


def check_links(listing: Listing, main: MainFile, skill: Skill) -> Iterator[Finding]:
    """A target is reported once in each skill."""
    texts = {main.path: "\n" * main.parts.head.count("\n") + main.parts.body}
    for path, text in documents(skill):
        if path.lower().endswith(".md") and not _SPECIMEN.search(path):
            texts[join(skill.path, path)] = text
    seen = set()
    for file, text in texts.items():
        for line, target in _targets(text):
            problem = _problem(listing, skill.path, file, target)
            if problem and problem not in seen:
                seen.add(problem)
                yield finding(problem[0], file, line, problem[1])


def check_symlinks(listing: Listing, folders: set[str]) -> Iterator[Finding]:
    """Those in a skill, and those that stand for one."""
    for path, end in listing.links.items():
        is_skill = "skills" in (parent(path).rpartition("/")[2], path.rpartition("/")[2])
        if not is_skill and folders.isdisjoint(ancestors(path)):
            continue
        if end is None:
            message = "This symlink leaves the package, so it is not read. Copy its target here."
            yield finding("symlink-outside", path, None, message)
        elif not listing.exists(end):
            message = "This symlink leads nowhere. Mend it or remove it."
            yield finding("symlink-broken", path, None, message)
