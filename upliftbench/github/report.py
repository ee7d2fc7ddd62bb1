"""Probe a package in a job, and report it everywhere that GitHub shows results."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt

from upliftbench.github import api
from upliftbench.github.api import ApiError
from upliftbench.github.job import (
    Job,
    base_commit,
    fetch_commit,
    is_checked_out,
    write_outputs,
    write_summary,
)
from upliftbench.probes.gate import fails, gates_new_findings, unchecked
from upliftbench.probes.tier0 import StaticOptions, static_card
from upliftbench.render import render
from upliftbench.render.labels import Labels
from upliftbench.render.markdown import draw_markdown, escape
from upliftbench.render.plain import one_line, without_log_commands
from upliftbench.render.sections import card_view
from upliftbench.skills.read import names_a_file
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import Severity
from upliftbench.spec.skill import is_context_file
from upliftbench.spec.tier0 import Finding, Tier0, part_tokens

# GitHub allows 65,536 characters and 1 MiB. We count bytes, and leave room for a note or two.
COMMENT_BYTES = 64_000
SUMMARY_BYTES = 1_000_000
COMMENT_ROWS, SUMMARY_ROWS = 50, 5_000


def fit_card(card: Card, t: Labels, rows: int, limit: int, note: str) -> str:
    """Halve the rows of every table and list until the card fits. `note` follows any cut."""
    while True:
        view = card_view(card, t.lang, rows)
        text = draw_markdown(view)
        if len(text.encode()) <= limit or not rows:
            is_whole = view == card_view(card, t.lang, rows + 1)
            return text if is_whole else f"{text}\n{note}\n"
        rows //= 2


def fit_text(text: str, limit: int, note: str) -> str:
    """Keep whole lines, and close a code block or fold that the cut leaves open."""
    if len(text.encode()) <= limit:
        return text
    kept = text.encode()[:limit].decode(errors="ignore")
    kept = (kept.rpartition("\n")[0] or kept) + "\n"
    last = MarkdownIt().parse(f"{kept}\n{note}")[-1]
    fence = f"{last.markup}\n" if last.type == "fence" else ""
    folds = "\n</details>\n" * min(kept.count("<details") - kept.count("</details>"), 10)
    return f"{kept}{fence}{folds}\n{note}\n"


MOST_OF_A_KIND = 10
_COMMANDS: dict[Severity, str] = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Annotation(NamedTuple):
    severity: Severity
    message: str
    title: str = "UpliftBench"
    file: str | None = None
    line: int | None = None


def annotate(finding: Finding, folder: str) -> Annotation:
    file = str(PurePosixPath(folder, finding.file))
    return Annotation(finding.severity, finding.message, finding.rule, file, finding.line)


def commands(annotations: Iterable[Annotation]) -> Iterator[str]:
    """Yield the workflow command for each annotation that GitHub will show.

    It shows only the first few of each kind, so the most important should come first.
    """
    room = dict.fromkeys(_COMMANDS, MOST_OF_A_KIND)
    for severity, message, title, file, line in annotations:
        room[severity] -= 1
        if room[severity] >= 0:
            given = {"file": file, "line": line, "title": title}
            properties = ",".join(
                f"{name}={str(value).translate(_IN_PROPERTY)}"
                for name, value in given.items()
                if value
            )
            text = f"{properties}::{one_line(message).translate(_IN_MESSAGE)}"
            yield f"::{_COMMANDS[severity]} {without_log_commands(text)}"


@dataclass(frozen=True)
class Reporter:
    job: Job
    t: Labels
    log: Callable[[str], None]

    def report_package(
        self, path: Path, options: StaticOptions, fail_on: Collection[str], comment: bool
    ) -> bool:
        """Probe and report the package, and return whether the gate failed.

        If the gate could not tell, this raises InputError after all is reported.
        """
        folder = path.parent if names_a_file(path) else path
        # The change may have deleted the folder.
        checkout = next(above for above in (folder, *folder.parents) if above.is_dir())
        base, notes = self._base(checkout)
        probed = path if is_context_file(path.name) else folder
        options = replace(options, against=base)
        card = static_card(probed, options)
        static = card.tier0
        assert static
        has_failed = fails(card, fail_on)
        doubt = None
        if fail_on and not has_failed:
            if self._lacks_the_pull_request(checkout):
                doubt = self.t("github.not_checked_out")
            elif gates_new_findings(fail_on) and not base:
                doubt = self.t("github.unfetched" if notes else "github.no_change")
            else:
                doubt = next(unchecked(card, fail_on, probed, options), None)
        if doubt:
            notes.append(Annotation("error", self.t("github.ungated", reason=doubt)))
        where = self.job.locate(folder)
        write_outputs({**_save(card, self.t.lang, where), **_totals(static)})
        card = _with_short_base(card)
        self.log(render(card, "text", self.t.lang, width=100))
        number = self.job.event.pull_request
        if comment and number:
            text = fit_card(card, self.t, COMMENT_ROWS, COMMENT_BYTES, self._see_summary)
            notes += self._comment(number, self.job.locate(probed), text + _quoted(notes))
        cut = self.t("github.cut_summary")
        write_summary(fit_card(card, self.t, SUMMARY_ROWS, SUMMARY_BYTES, cut))
        write_summary(_quoted(notes))
        findings = [annotate(finding, where) for finding in _findings_to_annotate(static, fail_on)]
        for command in commands([*notes, *findings]):
            self.log(command)
        if doubt:
            raise InputError(f"cannot gate: {doubt}")
        return has_failed

    def post_markdown(self, text: str, number: int, name: str) -> None:
        """Post the text as a comment. Posting is the whole job here, so a failure is an error."""
        text = fit_text(text, COMMENT_BYTES, self._see_summary)
        try:
            url = api.post(self.job, number, api.marker("file", name), text)
        except ApiError as error:
            raise InputError(api.explain(error, self.t)) from None
        self.log(self.t("github.posted", url=url))

    @property
    def _see_summary(self) -> str:
        summary = self.t("github.summary")
        link = f"[{summary}]({self.job.url})" if self.job.url else summary
        return self.t("github.cut_comment", summary=link)

    def _lacks_the_pull_request(self, checkout: Path) -> bool:
        """Whether the checkout lacks the pull request's commits.

        Under pull_request_target, what is checked out by default is the target branch.
        """
        head = self.job.event.head
        if not head or os.environ.get("GITHUB_EVENT_NAME") != "pull_request_target":
            return False
        return not is_checked_out(head, checkout)

    def _base(self, checkout: Path) -> tuple[str | None, list[Annotation]]:
        base = base_commit(self.job.event, checkout)
        if base and not fetch_commit(base, checkout):
            return None, [Annotation("warning", self.t("github.no_base", commit=base[:7]))]
        return base, []

    def _comment(self, number: int, where: str, text: str) -> list[Annotation]:
        """Post the comment. If GitHub refuses it, give a note or a warning, and never fail."""
        try:
            url = api.post(self.job, number, api.marker("probe", where), text)
        except ApiError as error:
            if api.is_forbidden(error) and self.job.from_fork:
                return [Annotation("note", self.t("github.fork"))]
            return [Annotation("warning", api.explain(error, self.t))]
        self.log(self.t("github.posted", url=url))
        write_outputs({"comment-url": url})
        return []


def _save(card: Card, lang: str, where: str) -> dict[str, Path]:
    """Save the card and SARIF outside the checkout, in a folder for each use of the Action."""
    folder = tempfile.mkdtemp(prefix="upliftbench-", dir=os.environ.get("RUNNER_TEMP") or None)
    paths = {"card": Path(folder, "card.json"), "sarif": Path(folder, "findings.sarif")}
    paths["card"].write_text(render(card, "json"), "utf-8")
    paths["sarif"].write_text(render(card, "sarif", lang, folder=where), "utf-8")
    return paths


def _totals(static: Tier0) -> dict[str, object]:
    severities = [finding.severity for finding in static.findings]
    change = static.change
    return {
        "skills": len(static.skills),
        **{f"{kind}-tokens": tokens for kind, tokens in static.totals},
        "hook-tokens": static.hook_tokens,
        "plugin-tokens": part_tokens(static.plugin_parts),
        "tokens-added": change.total if change else "",
        "errors": severities.count("error"),
        "warnings": severities.count("warning"),
    }


def _with_short_base(card: Card) -> Card:
    if not card.tier0 or not card.tier0.change:
        return card
    change = card.tier0.change
    change = change.model_copy(update={"against": change.against[:7]})
    return card.model_copy(update={"tier0": card.tier0.model_copy(update={"change": change})})


def _findings_to_annotate(static: Tier0, fail_on: Collection[str]) -> list[Finding]:
    """List what the change brought, and then the older findings that fail the job."""
    new = static.change.new_findings if static.change else static.findings
    gated = {"error", *fail_on} if {"error", "warning"}.intersection(fail_on) else set()
    failing = [finding for finding in static.findings if finding.severity in gated]
    return list(dict.fromkeys([*new, *failing]))


def _quoted(notes: list[Annotation]) -> str:
    return "".join(f"\n> {escape(note.message)}\n" for note in notes)
