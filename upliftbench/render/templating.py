"""The templates, with autoescaping always on."""

import re
from collections.abc import Callable, Hashable
from functools import cache, lru_cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from upliftbench.render.figures import Axis, signed
from upliftbench.render.plain import OUR_COMMAND, printable


def _with_code(text: str) -> Markup:
    return Markup(re.sub(OUR_COMMAND, r"<code>\1</code>", str(escape(text))))


@lru_cache(maxsize=4096)
def _once(arguments: tuple[Hashable, ...], macro: Callable[..., Markup]) -> Markup:
    """Most tasks have one of a few rows of scores, which are dear to draw anew on every page."""
    return macro(*arguments)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("upliftbench.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "on": lambda value, axis: f"{100 * axis.share(value):.1f}%",
        "once": lambda arguments, macro: _once(tuple(arguments), macro),
        "pairs": lambda mapping: tuple(mapping.items()),
        "tuple": tuple,
        "signed": signed,
        "with_code": _with_code,
    }
    environment.globals |= {"Axis": Axis, "SCORES": Axis(0, 100, 50)}
    return environment


def fill(template: str, **values: object) -> str:
    return printable(_environment().get_template(template).render(values)) + "\n"
