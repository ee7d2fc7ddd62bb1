"""`upliftbench pr-comment`: what the Action calls."""

from pathlib import Path

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import lang_option
from upliftbench.github.job import current_job
from upliftbench.github.report import Reporter
from upliftbench.probes.tier0 import StaticOptions
from upliftbench.render.labels import labels
from upliftbench.spec.documents import read_text
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import DEFAULT_BUDGET, Severity


def _names(values: tuple[str, ...]) -> list[str]:
    return ",".join(values).lower().replace(",", " ").split()


@click.command("pr-comment")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--only", multiple=True, metavar="A,B", help="Run only these static probes.")
@click.option(
    "--budget",
    type=click.IntRange(min=1),
    default=DEFAULT_BUDGET,
    show_default=True,
    metavar="TOKENS",
    help="The most that one skill should hold, body plus resources.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning"], case_sensitive=False),
    help="Exit 1 if there is a finding this grave.",
)
@click.option("--ignore", multiple=True, metavar="RULE", help="Turn a rule off. Repeatable.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these files out. Repeatable.")
@click.option(
    "--comment",
    type=click.BOOL,
    default=True,
    metavar="true|false",
    help="With false, write only the summary, annotations and outputs.",
)
@click.option(
    "--markdown",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Probe nothing, and post this file. Each file name keeps a comment of its own.",
)
@click.option(
    "--pull-request",
    type=click.IntRange(min=1),
    metavar="NUMBER",
    help="Where --markdown goes. By default the event's pull request.",
)
@lang_option
def command(
    path: Path,
    only: tuple[str, ...],
    budget: int,
    fail_on: Severity | None,
    ignore: tuple[str, ...],
    exclude: tuple[str, ...],
    comment: bool,
    markdown: Path | None,
    pull_request: int | None,
    lang: str,
) -> int:
    """In GitHub Actions, probe PATH and keep one comment on the pull request up to date.

    Reads the GITHUB_* variables, and GITHUB_TOKEN to comment.

    \b
    Examples:
      upliftbench pr-comment skills --fail-on error
      upliftbench pr-comment --markdown compare.md --pull-request 12
    """
    job = current_job()
    reporter = Reporter(job, labels(lang), click.echo)
    if markdown:
        if not (number := pull_request or job.event.pull_request):
            raise InputError("this event has no pull request; name one with --pull-request")
        if not (text := read_text(markdown)).strip():
            raise InputError.at(markdown, None, "is empty; give a file with text to post")
        reporter.post_markdown(text, number, markdown.name)
        return 0
    if pull_request:
        raise InputError("--pull-request says where --markdown goes; add --markdown FILE")
    options = StaticOptions(_names(only), budget, ignore_rules=_names(ignore), exclude=exclude)
    static = reporter.report_package(path, options, fail_on, comment)
    return EXIT_GATE_FAILED if fail_on and static.fails(fail_on) else 0
