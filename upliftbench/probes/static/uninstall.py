"""uninstall-clean: what stays behind after the package's scripts install and uninstall it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from upliftbench.probes.static.installers import (
    Installer,
    find_installers,
    read_installer,
    script_text,
)
from upliftbench.probes.static.rules import finding
from upliftbench.skills.listing import Listing
from upliftbench.skills.read import Survey, survey
from upliftbench.spec.base import Phrase, phrase
from upliftbench.spec.tier0 import Finding, UninstallReason

_MAX_TOLD = 10


class Uninstall(NamedTuple):
    result: Literal["clean", "residue", "not-run"] = "not-run"
    reason: UninstallReason = "not-asked"
    details: Sequence[Phrase] = ()
    findings: Sequence[Finding] = ()


def has_install_scripts(path: Path) -> bool:
    """Whether probing this package needs the sandbox."""
    return path.exists() and bool(find_installers(survey(path)))


def _read(listing: Listing, installers: Iterable[Installer]) -> list[Phrase]:
    return list(dict.fromkeys(line for one in installers for line in read_installer(listing, one)))


def _findings(installer: Installer, left: Sequence[Phrase]) -> Iterator[Finding]:
    if not installer.uninstall:
        yield finding("uninstall-residue", installer.install, None, "no-uninstall")
        return
    for what in left:
        yield finding(
            "uninstall-residue", installer.uninstall, None, what=what, script=installer.install
        )


def _run(listing: Listing, installers: Sequence[Installer]) -> Uninstall:
    from upliftbench.probes.static.residue import UnfinishedError, script_runner

    details, unfinished = [], []
    findings: list[Finding] = []
    try:
        with script_runner(listing) as runner:
            for installer in installers:
                try:
                    left = runner.residue(installer)
                except UnfinishedError as error:
                    unfinished += [error.why, *_read(listing, [installer])]
                    continue
                told = left[:_MAX_TOLD]
                if len(left) > _MAX_TOLD:
                    told.append(phrase("residue.more", n=len(left) - _MAX_TOLD))
                details += [phrase("script.of", script=installer.install, what=x) for x in told]
                if left:
                    findings += _findings(installer, left[:_MAX_TOLD])
    except UnfinishedError as error:
        unfinished = [error.why, *_read(listing, installers)]
    if findings:
        return Uninstall("residue", "ran", details + unfinished, findings)
    if unfinished:
        return Uninstall("not-run", "did-not-finish", unfinished)
    return Uninstall("clean", "ran")


def same_scripts(one: Survey, other: Survey) -> bool:
    def scripts(found: Survey) -> dict[str, str]:
        paths = {path for installer in find_installers(found) for path in installer.scripts}
        return {path: script_text(found.listing, path) for path in paths}

    return scripts(one) == scripts(other)


def check_uninstall(found: Survey, run_scripts: bool) -> Uninstall:
    if not (installers := find_installers(found)):
        return Uninstall("clean", "no-scripts")
    if not run_scripts:
        return Uninstall("not-run", "not-asked", _read(found.listing, installers))
    from upliftbench.workspace.sandbox import sandbox_problem

    if problem := sandbox_problem():
        return Uninstall(
            "not-run",
            "no-sandbox",
            [phrase("script.no-sandbox", problem=problem), *_read(found.listing, installers)],
        )
    return _run(found.listing, installers)
