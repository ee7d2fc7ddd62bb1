"""Requests that a model drafts once, kept in files for the author to edit."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from upliftbench.render.save import slug, write_file
from upliftbench.spec.base import content_hash
from upliftbench.spec.skill import Skill

ROLE = (
    "You write test requests for an AI assistant, in the words of its users and in the language "
    "of the description that you are given. Each is one or two sentences, stands alone, and "
    'differs from the others. Reply with JSON alone: {"requests": ["...", "..."]}'
)
SCHEMA = {
    "type": "object",
    "properties": {"requests": {"type": "array", "items": {"type": "string"}}},
    "required": ["requests"],
    "additionalProperties": False,
}


@dataclass
class Drafts:
    """With no `ask`, what is missing gets placeholders, so that a plan can be priced."""

    folder: Path
    say: Callable[[str], None]
    ask: Callable[[str], str] | None = None
    missing: int = 0

    def path(self, skill: Skill, kind: str) -> Path:
        name = slug(skill.name, limit=64)
        mark = "" if name == skill.name else f"-{content_hash(skill.name)[:6]}"
        return self.folder / f"{name}{mark}.{kind}.json"

    def requests(self, count: int, brief: str) -> list[str]:
        if self.ask is None:
            self.missing += count
            return [f"Request {self.missing - n}, still to be drafted." for n in range(count)]
        return _requests_in(self.ask(f"{brief}\n\nWrite {count} such requests."))[:count]

    def keep(self, path: Path, lists: Mapping[str, list[str]]) -> None:
        if self.ask:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_file(path, json.dumps(lists, indent=2, ensure_ascii=False) + "\n")
            self.say(f"Drafted {path}. Read it, and edit it if need be: the next run uses it.")


def _requests_in(reply: str) -> list[str]:
    """The whole strings of the list, even when the reply was fenced or cut off."""
    decoder, rest, found = json.JSONDecoder(), reply.partition("[")[2], []
    while (rest := rest.lstrip(", \t\r\n")).startswith('"'):
        try:
            text, end = decoder.raw_decode(rest)
        except ValueError:
            break
        found.append(text.strip().encode(errors="replace").decode())
        rest = rest[end:]
    return list(dict.fromkeys(filter(None, found)))
