"""Fill a study's Markdown templates. Every value is escaped, unless it is `Verbatim`."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from upliftbench.render import figures
from upliftbench.render.markdown import escape, fenced


class Verbatim(str):
    """Markdown that is safe as it stands."""


def code_block(parts: Iterable[str]) -> Verbatim:
    return Verbatim(fenced("\n".join(parts).splitlines()))


def fill(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("upliftbench.studies"),
        finalize=lambda value: value if isinstance(value, Verbatim) else escape(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        name: getattr(figures, name) for name in ("number", "percent", "signed")
    }
    return environment.get_template(template).render(values)
