"""Find where a text names the skill's own files, so that its twin names them too."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

_MENTION = re.compile(
    r"""\[(?P<text>[^\[\]\n]*)\]\((?P<target><[^<>\n]*>|[^()\s]*+)[^()\n]*\)
      | `(?P<code>[^`\n]+)`
      | ://\S+
      | (?<![\w./-])(?P<bare>[\w/-]*+\.[\w./-]*\w)""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Reference:
    start: int
    end: int
    markup: str


class OwnFiles:
    """Paths match in any letter case, and by their ending, as a reader would match them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._endings: set[str] = set()
        self._whole: set[str] = set()
        for path in map(str.lower, paths):
            parts = path.split("/")
            self._endings |= {"/".join(parts[i:]) for i in range(len(parts))}
            self._endings |= {f"{folder}/" for folder in PurePosixPath(path).parents[:-1]}
            self._whole.add(path)

    def named_in(self, text: str) -> list[Reference]:
        """Links lose their wording and anchor, and commands all but the path."""
        found = []
        for match in _MENTION.finditer(text):
            if markup := self._markup(match):
                found.append(Reference(match.start(), match.end(), markup))
        return found

    def _markup(self, match: re.Match[str]) -> str | None:
        if match["target"]:
            target = match["target"].strip("<>").partition("#")[0]
            if "://" in target or not (path := self._own(target)):
                return None
            name = match["text"] if self._own(match["text"].strip("`")) else None
            name = name or posixpath.basename(unquote(path).rstrip("/"))
            return f"[{name}](<{path}>)" if " " in path else f"[{name}]({path})"
        if match["code"]:
            words = [word.strip("\"'@") for word in match["code"].split() if "." in word]
            if " " not in match["code"] or match["code"].lower() in self._endings:
                words = [match["code"]]
            return " ".join(f"`{path}`" for word in words if (path := self._own(word)))
        return self._own(match["bare"]) if match["bare"] else None

    def _own(self, written: str) -> str | None:
        """The path as written, less any lead such as `$SKILL_DIR/`."""
        if re.sub(r"^(\.\.?/)+", "", unquote(written).lower()) in self._endings:
            return written
        parts = written.split("/")[-16:]
        endings = ("/".join(parts[i:]) for i in range(1, len(parts)))
        return next((ending for ending in endings if ending.lower() in self._whole), None)
