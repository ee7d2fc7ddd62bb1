"""The templates, with autoescaping always on."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from upliftbench.render.figures import Axis, signed
from upliftbench.render.plain import OUR_COMMAND, printable


def _with_code(text: str) -> Markup:
    return Markup(re.sub(OUR_COMMAND, r"<code>\1</code>", str(escape(text))))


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
        "signed": signed,
        "with_code": _with_code,
    }
    environment.globals |= {"Axis": Axis, "SCORES": Axis(0, 100, 50)}
    return environment


def fill(template: str, **values: object) -> str:
    return printable(_environment().get_template(template).render(values)) + "\n"
