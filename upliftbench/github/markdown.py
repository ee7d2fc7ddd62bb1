"""Markdown within GitHub's limits. What does not fit is dropped, and the text says so."""

from markdown_it import MarkdownIt

from upliftbench.render.labels import Labels
from upliftbench.render.markdown import draw_markdown
from upliftbench.render.sections import card_view
from upliftbench.spec.card import Card

# GitHub allows 65,536 characters and 1 MiB. We count bytes, and leave room for a note or two.
COMMENT_BYTES = 64_000
SUMMARY_BYTES = 1_000_000
COMMENT_ROWS, SUMMARY_ROWS = 50, 5_000


def fit_card(card: Card, t: Labels, rows: int, limit: int, note: str) -> str:
    """Halve the rows of every table and list until the card fits. `note` follows any cut."""
    while True:
        view = card_view(card, t.lang, rows)
        text = draw_markdown(view)
        if len(text.encode()) <= limit or not rows:
            return text if view == card_view(card, t.lang, rows + 1) else f"{text}\n{note}\n"
        rows //= 2


def fit_text(text: str, limit: int, note: str) -> str:
    """Keep whole lines, and close a code block or fold that the cut leaves open."""
    if len(text.encode()) <= limit:
        return text
    kept = text.encode()[:limit].decode(errors="ignore")
    kept = (kept.rpartition("\n")[0] or kept) + "\n"
    last = MarkdownIt().parse(f"{kept}\n{note}")[-1]
    fence = f"{last.markup}\n" if last.type == "fence" else ""
    folds = "\n</details>\n" * min(kept.count("<details") - kept.count("</details>"), 10)
    return f"{kept}{fence}{folds}\n{note}\n"
