"""Probe a package in a job, and report it everywhere that GitHub shows results."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from upliftbench.github import comments
from upliftbench.github import markdown as md
from upliftbench.github.annotations import Annotation, annotate, commands
from upliftbench.github.api import ApiError
from upliftbench.github.base import base_commit, fetch_commit
from upliftbench.github.job import Job, write_outputs, write_summary
from upliftbench.probes.tier0 import StaticOptions, static_card
from upliftbench.render import render
from upliftbench.render.labels import Labels
from upliftbench.render.markdown import escape
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import Severity
from upliftbench.spec.skill import SKILL_FILE
from upliftbench.spec.tier0 import Finding, Tier0


@dataclass(frozen=True)
class Reporter:
    job: Job
    t: Labels
    log: Callable[[str], None]

    def report_package(
        self, path: Path, options: StaticOptions, fail_on: Severity | None, comment: bool
    ) -> Tier0:
        folder = path.parent if path.name.lower() == SKILL_FILE.lower() else path
        base, notes = self._base(folder)
        card = static_card(folder, replace(options, against=base))
        static = card.tier0
        assert static
        where = self.job.locate(folder)
        write_outputs({"card": _save(card), **_totals(static)})
        card = _with_short_base(card)
        self.log(render(card, "text", self.t.lang, width=100))
        if comment and (number := self.job.event.pull_request):
            text = md.fit_card(card, self.t, md.COMMENT_ROWS, md.COMMENT_BYTES, self._see_summary)
            notes += self._comment(number, where, text + _quoted(notes))
        cut = self.t("github.cut_summary")
        write_summary(md.fit_card(card, self.t, md.SUMMARY_ROWS, md.SUMMARY_BYTES, cut))
        write_summary(_quoted(notes))
        pinned = [annotate(finding, where) for finding in _worth_pinning(static, fail_on)]
        for command in commands([*notes, *pinned]):
            self.log(command)
        return static

    def post_markdown(self, text: str, number: int, name: str) -> None:
        """Posting is the whole job here, so a failure is an error."""
        text = md.fit_text(text, md.COMMENT_BYTES, self._see_summary)
        try:
            url = comments.post(self.job, number, comments.marker("file", name), text)
        except ApiError as error:
            raise InputError(comments.explain(error, self.t)) from None
        self.log(self.t("github.posted", url=url))

    @property
    def _see_summary(self) -> str:
        summary = self.t("github.summary")
        link = f"[{summary}]({self.job.url})" if self.job.url else summary
        return self.t("github.cut_comment", summary=link)

    def _base(self, folder: Path) -> tuple[str | None, list[Annotation]]:
        # The change may have deleted the folder.
        checkout = next(above for above in (folder, *folder.parents) if above.is_dir())
        base = base_commit(self.job.event, checkout)
        if base and not fetch_commit(base, checkout):
            return None, [Annotation("warning", self.t("github.no_base", commit=base[:7]))]
        return base, []

    def _comment(self, number: int, where: str, text: str) -> list[Annotation]:
        """Only the gate fails a job: a pull request is no worse because GitHub refused us."""
        try:
            url = comments.post(self.job, number, comments.marker("probe", where), text)
        except ApiError as error:
            if comments.is_forbidden(error) and self.job.from_fork:
                return [Annotation("note", self.t("github.fork"))]
            return [Annotation("warning", comments.explain(error, self.t))]
        self.log(self.t("github.posted", url=url))
        write_outputs({"comment-url": url})
        return []


def _save(card: Card) -> Path:
    """Outside the checkout, in a folder for each use of the Action."""
    folder = tempfile.mkdtemp(prefix="upliftbench-", dir=os.environ.get("RUNNER_TEMP") or None)
    path = Path(folder, "card.json")
    path.write_text(render(card, "json"), "utf-8")
    return path


def _totals(static: Tier0) -> dict[str, object]:
    severities, change = [finding.severity for finding in static.findings], static.change
    return {
        "skills": len(static.skills),
        **{f"{kind}-tokens": tokens for kind, tokens in static.totals},
        "hook-tokens": static.hook_tokens,
        "tokens-added": sum(dict(change.tokens).values()) + change.hook_tokens if change else "",
        "errors": severities.count("error"),
        "warnings": severities.count("warning"),
    }


def _with_short_base(card: Card) -> Card:
    if not card.tier0 or not (change := card.tier0.change):
        return card
    change = change.model_copy(update={"against": change.against[:7]})
    return card.model_copy(update={"tier0": card.tier0.model_copy(update={"change": change})})


def _worth_pinning(static: Tier0, fail_on: Severity | None) -> list[Finding]:
    """What the change brought, then the older findings that fail the job."""
    new = static.change.new_findings if static.change else static.findings
    gated = {"error", fail_on} if fail_on else set()
    return list(dict.fromkeys([*new, *(f for f in static.findings if f.severity in gated)]))


def _quoted(notes: list[Annotation]) -> str:
    return "".join(f"\n> {escape(note.message)}\n" for note in notes)
