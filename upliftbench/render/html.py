"""Draw a view as one self-contained page."""

from collections.abc import Iterator

from upliftbench.render.figures import added_tokens, interval, number, signed
from upliftbench.render.labels import Labels, labels
from upliftbench.render.plain import without_log_commands
from upliftbench.render.sections import card_view
from upliftbench.render.templating import fill
from upliftbench.render.transcripts import TaskTranscripts
from upliftbench.render.view import Facts, View
from upliftbench.spec.card import Card
from upliftbench.spec.tier1 import Tier1

MAX_PAGE_ROWS = 500
_FIRST = ("change", "verdict", "arms", "uplift", "next", "flags")


def draw_html(view: View, lang: str = "en", transcripts: TaskTranscripts | None = None) -> str:
    page = fill("card.html", view=view, t=labels(lang), transcripts=transcripts)
    return without_log_commands(page)


def page_view(card: Card, lang: str) -> View:
    """The card's view with room for every task, and its key figures beside the verdict."""
    view = card_view(card, lang, MAX_PAGE_ROWS)
    if not (run := card.tier1):
        return view
    glance = Facts(list(_at_a_glance(card, run, labels(lang))))
    sections = [
        section._replace(blocks=[*section.blocks, glance]) if section.key == "verdict" else section
        for section in view.sections
    ]
    # A terminal is read from its last line, and a page from its first.
    sections.sort(key=lambda section: section.key not in _FIRST)
    return view._replace(sections=sections)


def _at_a_glance(card: Card, run: Tier1, t: Labels) -> Iterator[tuple[str, str]]:
    if run.verdict in ("invalid", "not-activated"):
        pass  # a large figure would read as a result
    elif run.uplift_pp is not None:
        scope = "page.interval_these" if run.leads_with_these_tasks else "page.interval"
        yield t("page.uplift"), signed(run.uplift_pp)
        yield t(scope), interval(run.leading_interval)
    elif run.raw_gain_pp is not None:
        yield t("page.raw_gain"), signed(run.raw_gain_pp)
        yield t("page.interval"), interval(run.raw_gain_ci95)
    yield t("page.size"), f"{number(run.n_tasks)} × {number(run.repeats)}"
    if (added := added_tokens(run)) is not None:
        yield t("page.added_tokens"), signed(added, 0)
    elif card.tier0 and card.tier0.skills:
        yield t("page.loaded_tokens"), number(card.tier0.totals.activation)
