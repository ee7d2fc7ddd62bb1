"""`upliftbench badge`: write a card's badge, and print the line that shows it."""

from pathlib import Path

import click

from upliftbench.cli.options import experiment_option, lang_option, say
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import REPOSITORY


@click.command("badge")
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The SVG (NAME.badge.svg). The shields.io endpoint goes beside it, as .shields.json.",
)
@click.option("--link", default=REPOSITORY, metavar="URL", help="Where a click leads: the card.")
@experiment_option
@lang_option
def command(source: Path, out: Path | None, link: str, experiment: str | None, lang: str) -> None:
    """Write a badge from a run database, a card or a trial CSV, and print its Markdown.

    \b
    Example:
      upliftbench badge .uplift/runs.db --out docs/uplift.svg --link docs/uplift.md
    """
    from upliftbench.analysis.sources import load_source
    from upliftbench.cli.selection import note_failed_runs
    from upliftbench.render.badge import ENDPOINT_SUFFIX, badge_of
    from upliftbench.render.save import slug, write_file

    if out and out.suffix.lower() != ".svg":
        fix = (
            f"give --out a name that ends in .svg; the endpoint goes beside it ({ENDPOINT_SUFFIX})"
        )
        raise InputError.at(out, None, f"a badge is an SVG; {fix}")
    found = load_source(source, experiment)
    note_failed_runs(found)
    card = found.card
    badge = badge_of(card, lang)
    out = out or Path(f"{slug(card.package.name)}.badge.svg")
    out.parent.mkdir(parents=True, exist_ok=True)
    say(badge.text)
    say(f"Saved {write_file(out, badge.svg())}")
    say(f"Saved {write_file(out.with_suffix(ENDPOINT_SUFFIX), badge.endpoint())}")
    click.echo(badge.markdown(out.as_posix(), link))
