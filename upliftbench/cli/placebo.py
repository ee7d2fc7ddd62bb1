"""`upliftbench placebo`: write a skill's twin."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import require_empty, say
from upliftbench.placebo import Twin, build_twin, require_own_wording, summarize
from upliftbench.skills.private import left_out_line
from upliftbench.skills.read import read_package
from upliftbench.spec.errors import InputError
from upliftbench.workspace.trees import write_tree


@click.command("placebo")
@click.argument("skill", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The twin's folder, new or empty. Several skills get a folder each inside it.",
)
@click.option(
    "--exclude",
    multiple=True,
    metavar="GLOB",
    help="Leave these files out; !GLOB brings back one that git ignores. Repeatable.",
)
@click.option("--seed", default=0, show_default=True, help="Another seed gives other prose.")
def command(skill: Path, out: Path, exclude: tuple[str, ...], seed: int) -> int:
    """Write a skill's twin: the same shape and token count, in neutral prose.

    \b
    Example:
      upliftbench placebo skills/release-notes --out twins/release-notes
    """
    package = read_package(skill, exclude)
    _check_free(out)
    twins = [build_twin(one, seed=seed) for one in package.skills]
    for original, twin in zip(package.skills, twins, strict=True):
        require_own_wording(original, twin.skill)
    if package.private:
        say(f"note: {left_out_line(package.private)}")
    for twin, original, folder in zip(twins, package.skills, _folders(twins, out), strict=True):
        write_tree(twin.skill.files_as_named, folder)
        click.echo("\n".join(_report(twin, folder)))
        if "hooks" in original.frontmatter:
            click.echo("  left out: its hooks, which a run removes from the skill too")
    summary = summarize(twins)
    click.echo(
        f"{'Matched' if summary.matched else 'Not matched'}: {summary.twin_tokens:,} tokens for "
        f"{summary.skill_tokens:,} ({summary.tokenizer}); largest gap {summary.worst_gap_pct:.1f}%."
    )
    return 0 if summary.matched else EXIT_GATE_FAILED


def _check_free(out: Path) -> None:
    require_empty(out)
    for parent in out.resolve().parents:
        if parent.is_dir() and any(parent.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")):
            message = f"is inside the skill at {parent}; give --out a folder outside it"
            raise InputError.at(out, None, message)


def _folders(twins: Sequence[Twin], out: Path) -> list[Path]:
    """Name each twin's folder after its skill's or, where two share a name, after its path."""
    if len(twins) == 1:
        return [out]
    paths = [PurePosixPath(twin.skill.path) for twin in twins]
    names = [path.name or out.resolve().name for path in paths]
    return [
        out / (name if names.count(name) == 1 else path)
        for name, path in zip(names, paths, strict=True)
    ]


def _report(twin: Twin, folder: Path) -> Iterator[str]:
    yield f"{twin.skill.name} → {folder}"
    yield f"  {'skill':>8} {'twin':>8} {'gap':>6}"
    if twin.skill.is_context:
        rows = [(twin.skill.path, twin.body)]
    else:
        rows = [(f"{twin.body.path}, body alone", twin.body)]
        rows += [(file.path, file) for file in twin.files]
    for name, file in rows:
        counts = f"{file.skill_tokens:>8,} {file.twin_tokens:>8,} {file.gap_pct:>5.1f}%"
        note = "" if file.matched else "  (not matched)"
        yield f"  {counts}  {name}{note}"
    for path in twin.summary.left_out:
        yield f"  left out: {path}, which is not text"
