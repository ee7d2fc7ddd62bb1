"""Options that several `taskset` commands share."""

from pathlib import Path

import click

format_option = click.option(
    "--format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    show_default=True,
    help="How to print the result.",
)
out_option = click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where to write taskset.yaml and its files. Nothing is overwritten.",
)
