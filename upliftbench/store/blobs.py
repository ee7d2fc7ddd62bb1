"""Bytes and trees, stored once under their hash."""

import hashlib
import json
import zlib
from collections import defaultdict
from typing import cast

from upliftbench.spec.tree import File, FileKind, Tree, manifest
from upliftbench.store.database import Database

MOST_IN_A_NODE = 48


def put_blob(db: Database, data: bytes, digest: str | None = None) -> str:
    digest = digest or hashlib.sha256(data).hexdigest()
    if not db.rows("SELECT 1 FROM blobs WHERE digest = ?", digest):
        db.insert("blobs", {"digest": digest, "data": zlib.compress(data)}, once=True)
    return digest


def get_blob(db: Database, digest: str) -> bytes:
    try:
        [(data,)] = db.rows("SELECT data FROM blobs WHERE digest = ?", digest)
        return zlib.decompress(data)
    except (ValueError, TypeError, zlib.error):
        raise db.damaged(f"the stored file {str(digest)[:12]} cannot be read") from None


def put_tree(db: Database, tree: Tree) -> str:
    return _put_node(db, tree, 0)


def _put_node(db: Database, tree: Tree, depth: int) -> str:
    """Store a tree.

    A large one is split by its paths' hashes, so that a small change stores little.
    """
    if len(tree) <= MOST_IN_A_NODE:
        for file in tree.values():
            put_blob(db, file.data, file.digest)
        return put_blob(db, json.dumps(manifest(tree)).encode())
    parts: defaultdict[str, dict[str, File]] = defaultdict(dict)
    for path, file in tree.items():
        digit = hashlib.sha256(ascii(path).encode()).hexdigest()[depth]
        parts[digit][path] = file
    children = [_put_node(db, parts[digit], depth + 1) for digit in sorted(parts)]
    return put_blob(db, json.dumps(children).encode())


def get_tree(db: Database, digest: str) -> Tree:
    node = json.loads(get_blob(db, digest))
    if isinstance(node, list):
        return dict(sorted(item for child in node for item in get_tree(db, child).items()))
    return {path: File(get_blob(db, blob), kind) for path, (kind, blob) in node.items()}


# A manifest as JSON gives it back: each path's kind and the digest of its data.
_Entries = dict[str, list[str]]


def _read_level(db: Database, digests: set[str], entries: _Entries) -> set[str]:
    """Add the files that these nodes list to `entries`, and return the nodes' children."""
    children: set[str] = set()
    for digest in digests:
        node = json.loads(get_blob(db, digest))
        if isinstance(node, list):
            children.update(node)
        elif isinstance(node, dict):
            entries.update(node)
    return children


def _files_that_differ(db: Database, own: _Entries, other: _Entries) -> Tree:
    return {
        path: File(get_blob(db, blob), cast(FileKind, kind))
        for path, (kind, blob) in own.items()
        if other.get(path) != [kind, blob]
    }


def get_changes(db: Database, before: str, after: str) -> tuple[Tree, Tree]:
    """Return two trees with only the files that differ. Parts that they share are never read."""
    old: _Entries = {}
    new: _Entries = {}
    old_nodes, new_nodes = {before}, {after}
    while old_nodes or new_nodes:
        shared = old_nodes & new_nodes
        old_nodes = _read_level(db, old_nodes - shared, old)
        new_nodes = _read_level(db, new_nodes - shared, new)
    return _files_that_differ(db, old, new), _files_that_differ(db, new, old)
