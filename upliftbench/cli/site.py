"""`upliftbench site`: build the static leaderboard from saved cards."""

from pathlib import Path

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import without_gc
from upliftbench.render.plain import counted, one_line
from upliftbench.spec.errors import InputError

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("site")
@click.option("--results", type=FOLDER, default="results", show_default=True, help="The cards.")
@click.option("--out", type=FOLDER, default="site", show_default=True, help="The site's folder.")
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing. Exit 1 if the site is stale, or a card does not follow from its trials.",
)
def command(results: Path, out: Path, check: bool) -> int:
    """Build the leaderboard, with a page and a badge for each saved card.

    \b
    Example:
      upliftbench probe skills/ --save
      upliftbench site
    """
    from upliftbench.render.site.entries import read_entries
    from upliftbench.render.site.folder import stale_files, write_site
    from upliftbench.render.site.pages import site_files

    if out.resolve().is_relative_to(results.resolve()):
        raise InputError.at(out, None, f"is inside {results}; give --out a folder outside it")
    with without_gc():
        entries = read_entries(results)
    site = site_files(entries)
    cards = counted(len(entries), "card")
    if not check:
        write_site(site, out)
        click.echo(f"Built {out / 'index.html'} from {cards}.")
        return 0

    from upliftbench.analysis.audit import audit_file

    faults = []
    for entry in entries:
        if fault := audit_file(entry.card, entry.trials_path):
            faults.append(f"{entry.path}: {fault}")
    if stale := stale_files(site, out):
        more = f", with {len(stale) - 1:,} more files" if len(stale) > 1 else ""
        faults.append(f"{out / stale[0]}: stale{more}; run this command without --check")
    if not faults:
        click.echo(one_line(f"{out} is up to date, and all is well with {cards}."))
        return 0
    for line in faults:
        click.echo(one_line(line))
    return EXIT_GATE_FAILED
