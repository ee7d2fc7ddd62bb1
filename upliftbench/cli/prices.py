"""`upliftbench prices`: show or update the prices that estimates and caps use."""

from datetime import UTC, datetime

import click

from upliftbench.cli.options import say
from upliftbench.models.names import DEFAULT_URLS, parse_model
from upliftbench.models.prices import Price, price_of, price_table, update_prices
from upliftbench.spec.errors import InputError
from upliftbench.spec.transcript import Usage

# This is below every long-context tier, and large enough for exact rates.
SAMPLE_TOKENS = 1000


@click.command("prices")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("--update", is_flag=True, help="Fetch the latest genai-prices table, and keep it.")
@click.option("--url", metavar="URL", help="Where --update fetches it from.")
def command(models: tuple[str, ...], update: bool, url: str | None) -> None:
    """Show models' prices in USD for a million tokens.

    \b
    Example:
      upliftbench prices anthropic:claude-haiku-5-5
    """
    if update:
        update_prices(url)
        say("Updated the prices.")
        if not models:
            return
    rows = [(name, _named(name)) for name in models] or _listed()
    width = max(len(name) for name, _ in rows)
    click.echo(f"{'Model':<{width}}  {'In':>8}  {'Cached':>8}  {'Out':>8}")
    samples = (
        Usage(input_tokens=SAMPLE_TOKENS),
        Usage(input_tokens=SAMPLE_TOKENS, cache_read_tokens=SAMPLE_TOKENS),
        Usage(output_tokens=SAMPLE_TOKENS),
    )
    for name, price in rows:
        rates = "  ".join(f"{price.cost(usage) * 1e6 / SAMPLE_TOKENS:>8.4g}" for usage in samples)
        click.echo(f"{name:<{width}}  {rates}")


def _named(name: str) -> Price:
    if price := price_of(parse_model(name)):
        return price
    raise InputError(f"no price is listed for {name}; try --update, or give `run` --price IN,OUT")


def _listed() -> list[tuple[str, Price]]:
    rows = []
    for provider in price_table().providers:
        if provider.id not in DEFAULT_URLS:
            continue
        for model in provider.models:
            rates = model.get_prices(datetime.now(UTC))
            if rates.output_mtok is not None:
                rows.append((f"{provider.id}:{model.id}", Price(rates)))
    return rows
