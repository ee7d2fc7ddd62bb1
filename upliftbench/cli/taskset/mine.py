"""`upliftbench taskset mine`: make tasks from a repository's commits."""

from pathlib import Path
from typing import Any

import click

from upliftbench.cli.options import say
from upliftbench.cli.taskset import count_option, out_option


@click.command("mine")
@click.argument("repo", type=click.Path(path_type=Path))
@out_option("mined-tasks")
@count_option
@click.option(
    "--scan",
    type=click.IntRange(1, 100_000),
    default=200,
    show_default=True,
    help="Look at this many commits, newest first.",
)
@click.option("--revision", default="HEAD", metavar="REF", help="A branch, or a range: v1..v2.")
@click.option(
    "--command",
    metavar="COMMAND",
    help="Runs the tests; {tests} stands for the commit's test files. "
    "By default pytest, node --test or go test.",
)
@click.option(
    "--seconds",
    type=click.IntRange(1),
    default=120,
    show_default=True,
    help="Cap on one run of the tests.",
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out of the fixtures.")
def command(repo: Path, out: Path, **settings: Any) -> None:
    """Make tasks from commits whose tests fail before the change and pass after it.

    The tests run only in the sandbox, with no network. No model is called.

    \b
    Example:
      upliftbench taskset mine . --out tasks --command "python -m pytest -q {tests}"
    """
    from upliftbench.authoring.mine import ADVICE, MineOptions, mine
    from upliftbench.authoring.new_taskset import require_free, write_taskset
    from upliftbench.files.writing import require_writable
    from upliftbench.render.plain import counted

    require_free(out)
    require_writable(out, "give --out another folder")
    new = mine(repo, out, MineOptions(**settings), say)
    wrote = counted(len(new.taskset.tasks), "task")
    file = write_taskset(new, out)
    click.echo(f"Wrote {wrote} to {file}.\n{ADVICE}")
