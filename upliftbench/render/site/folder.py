"""Write the site's folder. A list of our files keeps us from touching anyone else's."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from upliftbench.render.save import write_file
from upliftbench.spec.errors import InputError

MANIFEST = ".upliftbench-files"
_OUR_KIND_OF_PATH = re.compile(r"([\w-]+/)*[\w-]+\.[a-z]+", re.ASCII)


def stale_files(site: Mapping[str, str], out: Path) -> list[str]:
    """The files that `write_site` would write or remove."""
    wanted = {**site, MANIFEST: _listing(set(site))}
    changed = [name for name, text in wanted.items() if not _holds(out / name, text)]
    return sorted({*changed, *(_listed(out) - set(site))}, key=lambda x: (x == MANIFEST, x))


def write_site(site: Mapping[str, str], out: Path) -> None:
    ours = _listed(out)
    changed = [name for name, text in site.items() if not _holds(out / name, text)]
    _check_free(out, ours, changed)
    out.mkdir(parents=True, exist_ok=True)
    # Listed before they are written, so that a build that is cut short can be run again.
    write_file(out / MANIFEST, _listing(ours | set(site)))
    for folder in {(out / name).parent for name in changed}:
        folder.mkdir(parents=True, exist_ok=True)
    for name in changed:
        write_file(out / name, site[name])
    for name in ours - set(site):
        (out / name).unlink(missing_ok=True)
        if "/" in name:
            with suppress(OSError):  # not empty
                (out / name).parent.rmdir()
    write_file(out / MANIFEST, _listing(set(site)))


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _listing(names: set[str]) -> str:
    return "".join(f"{name}\n" for name in sorted(names))


def _listed(out: Path) -> set[str]:
    if not (out / MANIFEST).is_file():
        return set()
    lines = (out / MANIFEST).read_text("utf-8", errors="replace").splitlines()
    return set(filter(_OUR_KIND_OF_PATH.fullmatch, lines))


def _check_free(out: Path, ours: set[str], changed: list[str]) -> None:
    if out.is_dir() and not (out / MANIFEST).is_file():
        # A fresh Pages checkout holds .git, .nojekyll or CNAME.
        others = sorted(p.name for p in out.iterdir() if p.name[0] != "." and p.name != "CNAME")
        if others:
            problem = f"holds {others[0]}, and is not a site that UpliftBench built"
            raise InputError.at(out, None, f"{problem}; give --out a new or empty folder")
    for name in changed:
        if name not in ours and os.path.lexists(out / name):
            raise InputError.at(out / name, None, "was not written by UpliftBench; move it away")
    folders = {name.rpartition("/")[0] for name in (*ours, *changed)}
    for folder in sorted(folders):
        if (out / folder).resolve() != out.resolve() / folder:
            raise InputError.at(out / folder, None, "is behind a symlink; remove the link")
