"""What changed in a workspace, as a unified diff for people to read."""

import io
from collections.abc import Iterator
from difflib import unified_diff

from upliftbench.spec.tree import File, Tree

# Matching lines takes quadratic time at worst. The store keeps the files themselves whole.
MAX_DIFF_LINES = 5_000
MAX_DIFF_BYTES = 500_000
_MODES = {"file": "100644", "executable": "100755", "symlink": "120000"}


def _lines(file: File | None) -> list[str] | None:
    data = file.data if file else b""
    if b"\0" in data or len(data) > MAX_DIFF_BYTES or data.count(b"\n") > MAX_DIFF_LINES:
        return None
    return list(io.StringIO(data.decode(errors="replace"), newline="\n"))


def _diff(name: str, old: File | None, new: File | None) -> Iterator[str]:
    yield f"diff --git a/{name} b/{name}\n"
    if old and new:
        if old.kind != new.kind:
            yield f"old mode {_MODES[old.kind]}\nnew mode {_MODES[new.kind]}\n"
        if old.data == new.data:
            return
    elif file := old or new:
        yield f"{'deleted' if old else 'new'} file mode {_MODES[file.kind]}\n"
    source, target = f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null"
    before, after = _lines(old), _lines(new)
    if before is None or after is None:
        yield f"Binary or large files {source} and {target} differ\n"
        return
    for line in unified_diff(before, after, source, target):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _files(tree: Tree) -> Tree:
    return {n: f for n, f in tree.items() if f.kind != "folder" and ".git" not in n.split("/")}


def patch(before: Tree, after: Tree) -> str:
    """Empty folders and git's own files are left out."""
    old, new = _files(before), _files(after)
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    text = "".join(line for name in changed for line in _diff(name, old.get(name), new.get(name)))
    return text.encode(errors="replace").decode()
