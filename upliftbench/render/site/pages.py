"""Every file of the site, as a path and its text. The same results give the same text."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from typing import get_args

from upliftbench.files.documents import read_text
from upliftbench.files.tables import MAX_TABLE_BYTES
from upliftbench.files.trial_csv import read_run, trials_csv
from upliftbench.render.badge import badge_of
from upliftbench.render.figures import VERDICT_TONES
from upliftbench.render.html import fill, page_view
from upliftbench.render.labels import LANGUAGES, Labels, labels
from upliftbench.render.plain import card_json, json_text
from upliftbench.render.site.boards import cost_parts, probe_parts, skill_parts, uplift_parts
from upliftbench.render.site.entries import Entry
from upliftbench.render.site.package_page import package_view
from upliftbench.render.site.packages import Package, packages_of
from upliftbench.render.site.ranking import Placing, standings
from upliftbench.render.view import IntervalRow
from upliftbench.spec.protocol import PROTOCOL_VERSION, REPOSITORY, Verdict

# With this many cards, several processes save more time than it takes to start them.
MANY_CARDS = 100

_FORMULA = re.compile(r"""[\r\n,;\t|][ "]*[=+\-@]""")
_EXAMPLES: dict[Verdict, tuple[float, float, float]] = {
    "helps": (22, 9, 35),
    "inconclusive": (12, -6, 30),
    "no-effect": (0.5, -3, 4),
    "hurts": (-14, -24, -4),
}


def site_files(entries: Sequence[Entry]) -> dict[str, str]:
    # A check has no uplift, and its score is that of an edit which may never have been kept.
    entries = [one for one in entries if not (one.card.tier1 and one.card.tier1.is_a_check)]
    site = {
        "assets/site.css": _assets("base.css", "card.css", "site/site.css"),
        "assets/site.js": _assets("site/site.js"),
    }
    for own in _of_each_card(entries):
        site |= own
    site["index.json"] = _index(entries, site)
    packages = packages_of(entries)
    for lang in LANGUAGES:
        site |= dict(_shared_pages(entries, packages, labels(lang)))
    return site


def _of_each_card(entries: Sequence[Entry]) -> Iterable[dict[str, str]]:
    if len(entries) < MANY_CARDS:
        return map(_card_files, entries)
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return list(pool.map(_card_files, entries, chunksize=25))


def _assets(*names: str) -> str:
    folder = files("upliftbench.render") / "templates"
    return "\n".join(folder.joinpath(name).read_text("utf-8") for name in names)


def _folder(lang: str) -> str:
    return "" if lang == LANGUAGES[0] else f"{lang}/"


def _data(entry: Entry) -> dict[str, str]:
    data = {f"cards/{entry.name}.json": card_json(entry.card)}
    if entry.card.tier1 and entry.trials_path.exists():
        text = read_text(entry.trials_path, MAX_TABLE_BYTES)
        # Our own CSV is safe as it is. One that a spreadsheet might run is written afresh.
        if _FORMULA.search(f"\n{text}"):
            text = trials_csv(*read_run(entry.trials_path))
        data[f"cards/{entry.name}.csv"] = text
    return data


def _page(path: str, template: str, t: Labels, **values: object) -> tuple[str, str]:
    home = _folder(t.lang)
    values |= {
        "root": "../" * (home + path).count("/"),
        "languages": [(lang, _folder(lang), labels(lang)("site.language")) for lang in LANGUAGES],
        "repository": REPOSITORY,
        "protocol": PROTOCOL_VERSION,
    }
    return home + path, fill(f"site/{template}", t=t, home=home, path=path, **values)


def _shared_pages(
    entries: Sequence[Entry], packages: Sequence[Package], t: Labels
) -> Iterator[tuple[str, str]]:
    parts = [
        *skill_parts(packages, t),
        *uplift_parts(entries, t),
        *probe_parts(entries, t),
        *cost_parts(packages, t),
    ]
    given = {row.verdict for part in parts for board in part.boards for row in board.rows}
    verdicts = [verdict for verdict in get_args(Verdict) if verdict in given]
    yield _page("index.html", "index.html", t, parts=parts, verdicts=verdicts)
    for package in packages:
        yield _page(package.page, "package.html", t, view=package_view(package, t))
    yield _page("guide.html", "guide.html", t, examples=list(_examples(t)), tones=VERDICT_TONES)


def _card_files(entry: Entry) -> dict[str, str]:
    own = _data(entry)
    for lang in LANGUAGES:
        badge = badge_of(entry.card, lang)
        stem = f"{_folder(lang)}badges/{entry.name}"
        link = f"SITE_URL/{_folder(lang)}{entry.page}"
        view = page_view(entry.card, lang)
        # Its advice is for the skill's author, and a visitor is somebody else.
        view = view._replace(sections=[one for one in view.sections if one.key != "next"])
        path, page = _page(
            entry.page,
            "card.html",
            labels(lang),
            view=view,
            entry=entry,
            badge=badge,
            markdown=badge.markdown(f"SITE_URL/{stem}.svg", link),
            has_trials=f"cards/{entry.name}.csv" in own,
        )
        own |= {path: page, f"{stem}.svg": badge.svg(), f"{stem}.json": badge.endpoint()}
    return own


def _examples(t: Labels) -> Iterator[IntervalRow]:
    for verdict, (point, low, high) in _EXAMPLES.items():
        yield IntervalRow(t(f"verdict.{verdict}"), point, low, high, "", VERDICT_TONES[verdict])


def _index(entries: Sequence[Entry], data: dict[str, str]) -> str:
    groups = (group for part in standings(entries) for group in part)
    placed = {one.entry.name: one for group in groups for one in group}
    cards = []
    for entry in entries:
        card = entry.card
        trials = f"cards/{entry.name}.csv"
        cards.append(
            {
                "name": entry.name,
                "page": entry.page,
                "package_page": entry.package_page,
                "card": f"cards/{entry.name}.json",
                "trials": trials if trials in data else None,
                "badge": f"badges/{entry.name}.svg",
                "endpoint": f"badges/{entry.name}.json",
                "package": card.package.model_dump(),
                "published": card.published.model_dump() if card.published else None,
                "tokens": card.tier0.totals.model_dump() if card.tier0 else None,
                "tier1": _summary(placed[entry.name]) if entry.name in placed else None,
            }
        )
    return json_text({"format": 1, "protocol": PROTOCOL_VERSION, "cards": cards})


def _summary(placing: Placing) -> dict[str, object]:
    fields = {
        *("model", "harness", "activation", "taskset", "taskset_digest", "grade", "n_tasks"),
        *("repeats", "uplift_pp", "ci95", "ci95_these_tasks", "verdict", "verdict_these_tasks"),
        *("flags", "cost"),
    }
    figures = placing.run.model_dump(include=fields, exclude={"cost": {"by_task"}})
    return figures | {"rank": placing.rank, "not_ranked": placing.reasons}
