"""Decide which frontmatter a twin shares with its skill."""

import re
from dataclasses import replace

from upliftbench.placebo.skeleton import Skeleton, block, slot
from upliftbench.skills.read import parse_skill
from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tree import text_of

# The agent's catalog shows these keys. The twin keeps them, so that both arms are discovered alike.
LISTED = ("name", "description", "when-to-use")
# These keys change how an agent loads or runs a skill. Codex keeps `policy` and `dependencies` in
# a file of its own.
ACTING = (
    *("allowed-tools", "disallowed-tools", "model", "effort", "context", "agent", "background"),
    *("disable-model-invocation", "user-invocable", "paths", "shell", "policy", "dependencies"),
    *("tools", "disallowedtools", "skills", "maxturns"),  # of an agent's definition
)
CODEX_SETTINGS = "agents/openai.yaml"

_FENCED = re.compile(r"^---[ \t]*\n(.*?)^(---[ \t]*(?:\n|\Z).*)", re.MULTILINE | re.DOTALL)
_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)
_COMMENT = re.compile(r"""^[ \t]*#.*\n|[ \t]#[^"'\n]*$""", re.MULTILINE)
_OUTER_COMMENT = re.compile(r"^#.*\n", re.MULTILINE)


def split_main(skill: Skill) -> tuple[str, str]:
    """Return the text of SKILL.md that comes before its body, and the text that comes after."""
    text = text_of(skill.files[SKILL_FILE]) or ""
    if not skill.body:
        return text, ""
    head, _, tail = text.rpartition(skill.body)
    return head, tail


def without_hooks(skill: Skill) -> Skill:
    """Remove the skill's hooks. They run its own commands, which no twin can match.

    So no arm gets a hook.
    """
    head, tail = split_main(skill)
    fenced = _FENCED.search(head)
    if "hooks" not in skill.frontmatter or not fenced:
        return skill
    kept = "".join(text for key, text in _entries(fenced[1]) if key != "hooks")
    text = head[: fenced.start(1)] + kept + fenced[2] + skill.body + tail
    return _with_main(skill, text)


def with_body(skill: Skill, body: str) -> Skill:
    head, tail = split_main(skill)
    return _with_main(skill, head + body + tail)


def _with_main(skill: Skill, text: str) -> Skill:
    main = replace(skill.files[SKILL_FILE], data=text.encode())
    parsed = parse_skill({**skill.files, SKILL_FILE: main}, skill.path)
    return replace(parsed, name=skill.name, hidden=skill.hidden)


def head_skeletons(head: str) -> list[Skeleton]:
    if not (fenced := _FENCED.search(head)):
        return [[head]]
    # Text above the frontmatter stops some agents from reading it, in both arms alike.
    above = head[: fenced.start()]
    lead: Skeleton = ["<!-- ", slot(above), " -->\n"] if above.strip() else [above]
    return [[*lead, "---\n", *yaml, fenced[2]] for yaml in settings_skeletons(fenced[1])]


def settings_skeletons(yaml: str) -> list[Skeleton]:
    """Keep the LISTED and ACTING keys as typed, and replace the rest with comments as long."""
    kept, dropped = "", ""
    for key, text in _entries(yaml if yaml.endswith("\n") else f"{yaml}\n"):
        if key in LISTED or key in ACTING:
            comment = _OUTER_COMMENT if key in LISTED else _COMMENT
            kept += comment.sub("", text)
            dropped += "".join(comment.findall(text))
        else:
            dropped += text
    if not dropped.strip():
        return [[kept]]
    return [[kept, *block(dropped, "# ")], [kept]]


def _entries(yaml: str) -> list[tuple[str, str]]:
    """List each top-level key with its lines.

    The text is cut and not parsed, since agents also load invalid YAML.
    """
    start = re.match(r"\n*( *)", yaml)
    indent = start[1] if start else ""
    pattern = _KEY.pattern.replace("^", f"^{indent}", 1)
    keys = list(re.finditer(pattern, yaml, re.MULTILINE))
    if not keys:
        return [("name", yaml)] if yaml.lstrip().startswith("{") else [("", yaml)]
    names = ["", *(key[1].lower().replace("_", "-") for key in keys)]
    edges = [0, *(key.start() for key in keys), len(yaml)]
    return [(name, yaml[edges[i] : edges[i + 1]]) for i, name in enumerate(names)]
