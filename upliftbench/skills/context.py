"""Read a context file, such as AGENTS.md, with the files that it imports."""

import posixpath
import re
from collections.abc import Iterator

from upliftbench.skills.listing import (
    MAX_SKILL_FILE_BYTES,
    Listing,
    join,
    not_text,
    parent,
)
from upliftbench.skills.sections import prose_lines
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import text_of

MOST_IMPORTS = 100
_IMPORT = re.compile(r"`[^`]*`|(?<!\S)@([\w./-]*\w)")


def imports_in(text: str, folder: str) -> Iterator[str]:
    """The paths that a context file in this folder imports, whether or not they exist."""
    for _, line in prose_lines(text):
        for name in filter(None, _IMPORT.findall(line)):
            yield posixpath.normpath(join(folder, name))


def read_context(listing: Listing, name: str) -> tuple[str | None, list[str]]:
    """Return the file's text, followed by that of each file that it imports as `@path`.

    If the agent did the importing, only the treatment would get that text and the twin would be
    too short. The second result lists the imports that are left out as private.
    """
    if not (first := listing.follow(name)):
        return None, []
    paths = [first]  # grows as imports are found
    texts = []
    private: list[str] = []
    for path in paths:
        if len(paths) > MOST_IMPORTS:
            problem = f"imports more than {MOST_IMPORTS} files; merge some of them"
            raise InputError.at(name, None, problem)
        if (text := text_of(listing.read(path, MAX_SKILL_FILE_BYTES))) is None:
            raise not_text(path)
        for imported in imports_in(text, parent(path)):
            if listing.is_private(listing.resolve(imported) or imported):
                private.append(imported)

        def queue_import(found: re.Match[str], folder: str = parent(path)) -> str:
            """Queue the imported file and drop the @. Any other match is left as it is."""
            as_written, imported = found[0], found[1]
            if not imported:  # inline code
                return as_written
            target = listing.follow(posixpath.normpath(join(folder, imported)))
            if not target:
                return as_written
            if target not in paths:
                paths.append(target)
            return imported

        lines = text.split("\n")
        for number, line in prose_lines(text):
            lines[number - 1] = _IMPORT.sub(queue_import, line)
        texts.append("\n".join(lines))
    *earlier, last = texts
    whole = "\n\n".join([*map(str.rstrip, earlier), last])
    return whole, list(dict.fromkeys(private))
