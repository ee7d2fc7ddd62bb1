"""`upliftbench pr-comment`: what the Action calls."""

from pathlib import Path

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import lang_option
from upliftbench.cli.probe import static_options
from upliftbench.cli.run_options import typed
from upliftbench.files.documents import read_text
from upliftbench.github.job import current_job
from upliftbench.github.report import Reporter
from upliftbench.probes.tier0 import StaticOptions
from upliftbench.render.labels import labels
from upliftbench.spec.errors import InputError


@click.command("pr-comment")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@static_options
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
    static: StaticOptions,
    fail_on: tuple[str, ...],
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
        if fail_on and typed("fail_on"):
            raise InputError("--markdown probes nothing, so there is no gate; leave out --fail-on")
        number = pull_request or job.event.pull_request
        if not number:
            raise InputError("this event has no pull request; name one with --pull-request")
        text = read_text(markdown)
        if not text.strip():
            raise InputError.at(markdown, None, "is empty; give a file with text to post")
        reporter.post_markdown(text, number, markdown.name)
        return 0
    if pull_request:
        raise InputError("--pull-request says where --markdown goes; add --markdown FILE")
    has_failed = reporter.report_package(path, static, fail_on, comment)
    return EXIT_GATE_FAILED if has_failed else 0
